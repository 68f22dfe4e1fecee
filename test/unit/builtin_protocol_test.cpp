// A made-up protocol joins the list of built-in protocols, and the states of a peer.

#include <map>
#include <optional>
#include "script.hpp"

namespace {

/// Vendor-specific built-in ids, and the two highest bits of the set.
constexpr BuiltinTopic beacon_topic{EntityId{0x00ff01c2}, EntityId{0x00ff01c7}, 1U << 30U, 1U << 31U};

/// Sends one message each second, and counts those that it hears.
template <class Transport>
class Beacon final : public BuiltinProtocol {
  using Storage = Fixed<Capacity{.instances = 1, .reordered = 0, .name_bytes = 0}>;

 public:
  Beacon(ParticipantBase<Transport>& participant, BuiltinProtocols& protocols,
         const ParticipantOptions& /*options*/)
      : guid_{participant.guid()},
        writer_{participant, {}, {.entity_id = beacon_topic.writer}},
        reader_{participant, {}, {.entity_id = beacon_topic.reader}} {
    join(protocols, beacon_topic, WriterHost{writer_}.endpoint(), reader_);
    reader_.on_sample([this](const ParticipantMessage& /*message*/, const SampleInfo& /*info*/) { ++heard; });
  }

  Instant run(Instant now) override {
    if (next_ <= now && writer_.write({guid_})) next_ = now + 1s;
    return next_;
  }

  std::size_t proxies() const {
    const auto any = [](const Proxy& /*proxy*/) { return true; };
    return local_writer().machine().proxies().count_if(any) +
           local_reader().machine().proxies().count_if(any);
  }

  std::size_t heard = 0;

 private:
  Guid guid_;
  Instant next_ = long_ago;
  Writer<ParticipantMessage, KeepLast<1, TransientLocal, Storage>, Reliable, Transport, FixedWindow> writer_;
  Reader<ParticipantMessage, KeepNone<TransientLocal, Storage>, Reliable, Transport> reader_;
};

template <class Config>
struct WithBeacon : Config {
  template <class Transport>
  using Protocols = Beacon<Transport>;
};

}  // namespace

TEMPLATE_TEST_CASE("a protocol that joins the list is announced, connected, run and unmatched", "",
                   HeapConfig, FixedConfig<>) {
  using WithProtocol = Participant<Simulated, WithBeacon<TestType>>;
  SimulatedNetwork network;
  WithProtocol one{Simulated{network}};
  std::optional<WithProtocol> other{std::in_place, Simulated{network}};
  const Participant<Simulated, TestType> plain{Simulated{network}};
  const auto& beacon = one.discovery().further_protocols();
  network.run_for(3500ms);

  constexpr std::uint32_t bits = beacon_topic.writer_bit | beacon_topic.reader_bit;
  std::map<Guid, std::uint32_t> announced;
  one.for_each_participant(
      [&](const ParticipantInfo& peer) { announced[peer.guid] = peer.builtin_endpoints; });
  REQUIRE(announced.size() == 2);
  CHECK((announced[plain.guid()] & bits) == 0);
  CHECK(announced[other->guid()] == (announced[plain.guid()] | bits));
  CHECK(beacon.proxies() == 2);
  CHECK(beacon.heard == 4);

  other.reset();
  network.run_for(100ms);
  CHECK(beacon.proxies() == 0);
}

TEMPLATE_TEST_CASE("a peer is connected only once it has responded", "", HeapConfig, FixedConfig<>) {
  SimulatedNetwork network;
  Participant<Simulated, TestType> node{Simulated{network}};
  const PeerTable& peers = node.discovery().peers();
  std::optional<PeerState> when_discovered;
  node.on_participant_discovered(
      [&](const ParticipantInfo& /*info*/) { when_discovered = peers.alive().front()->state; });
  std::optional<PeerState> when_lost;
  node.on_participant_lost([&](const ParticipantInfo& /*info*/, LossReason /*reason*/) {
    when_lost = peers.departed().front()->state;
  });
  {
    const Node other{Simulated{network}};
    network.run_for(1s);
    CHECK(when_discovered == PeerState::unvalidated);
    REQUIRE(peers.size() == 1);
    CHECK(peers.alive().front()->state ==
          (std::same_as<TestType, HeapConfig> ? PeerState::confirmed : PeerState::connected));
  }
  network.run_for(100ms);
  CHECK(when_lost == PeerState::departed);
  CHECK(peers.size() == 0);
  CHECK(peers.departed().empty());
}
