// expect: add `discovery` to RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES receiving
#include <rtpskit/participant.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

static_assert(sizeof(Participant<Simulated, FixedConfig<>>) > 0);
