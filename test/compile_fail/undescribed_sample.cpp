// expect: this sample type has no codec
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Plain {};
static_assert(sizeof(Reader<Plain, KeepAll<>, Reliable, Simulated>) > 0);
