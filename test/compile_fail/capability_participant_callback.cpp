// expect: add `status_callbacks` to RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES peer
#include <rtpskit/participant.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

void watch(Participant<Simulated, FixedConfig<>>& node) {
  node.on_participant_discovered([](const ParticipantInfo&) {});
}
