// expect: add `static_readers` to RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES receiving
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Tick {
  std::uint32_t number;
};
BOOST_DESCRIBE_STRUCT(Tick, (), (number))

Result<> match(StaticParticipant<Simulated>& node,
               Reader<Tick, KeepLast<1, Fixed<>>, BestEffort, Simulated>& reader, const StaticPeer& peer) {
  return node.match(reader, peer, {});
}
