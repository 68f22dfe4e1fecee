// expect: keep it in a `Forever`
#define RTPSKIT_CAPABILITIES peer
#include <rtpskit/participant.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

void stop(Participant<Simulated, FixedConfig<>>& node) { node.close(); }
