// expect: a writer cannot offer Transient or Persistent
// at most: 12 lines
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

static_assert(sizeof(Writer<Raw<>, KeepLast<1, Transient>, Reliable, Simulated>) > 0);
