// expect: add `liveliness` to RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES peer
#include <rtpskit/participant.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

static_assert(sizeof(Participant<Simulated, FixedConfig<ParticipantCapacity{.liveliness = true}>>) > 0);
