// expect: fixed storage needs a bound on this sample type
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

static_assert(sizeof(Writer<Raw<>, KeepLast<1, Fixed<>>, Reliable, Simulated>) > 0);
