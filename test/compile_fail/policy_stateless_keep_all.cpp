// expect: so it cannot keep all
// at most: 12 lines
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

static_assert(sizeof(Writer<Raw<>, KeepAll<>, StatelessReliable, Simulated>) > 0);
