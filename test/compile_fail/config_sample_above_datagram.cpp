// expect: this writer's largest sample does not fit one datagram
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

static_assert(sizeof(Writer<Raw<>, KeepLast<1, Fixed<Capacity{.sample_bytes = 2000}>>, Reliable, Simulated>) >
              0);
