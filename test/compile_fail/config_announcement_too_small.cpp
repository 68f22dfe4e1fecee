// expect: raise ParticipantCapacity::announcement_bytes
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

static_assert(sizeof(Participant<Simulated, FixedConfig<ParticipantCapacity{.announcement_bytes = 64}>>) > 0);
