// expect: raise Capacity::matches
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

using History = KeepLast<1, Fixed<Capacity{.sample_bytes = 8, .matches = 0}>>;
static_assert(sizeof(Reader<Raw<>, History, Reliable, Simulated>) > 0);
