#include "scripted_participant.hpp"

// Discovery with the peers that depart most from RTPS: embeddedRTPS, its fork in mROS 2, and OpenDDS.

namespace {

template <class Config>
void check_meets_board(std::uint32_t domain) {
  const auto port = [&](unsigned offset) { return static_cast<std::uint16_t>(7400 + 250 * domain + offset); };
  SimulatedNetwork network;
  ScriptedParticipant board{network, personality::embedded_rtps};
  board.announce_to = ScriptedParticipant::discovery_group.with_port(port(0));
  board.listens_at.push_back(board.announce_to);
  Participant<Simulated, Config> node{Simulated{network, {.domain = domain}}};
  CountWriter<> writer{node, "out"};
  CountReader<> reader{node, "in"};
  board.announce();
  REQUIRE(board.their_metatraffic.port == port(10));
  board.announce(board.endpoint(EntityKind::reader_with_key, "out"));
  const EntityId theirs = board.announce(board.endpoint(EntityKind::writer_with_key, "in"));
  board.heartbeat(theirs, 1, 0);
  network.run_for(1s);
  REQUIRE(board.discovered.size() == 2);
  for (const auto& [id, described] : board.discovered)
    CHECK(described.find(wire::ParameterId::unicast_locator)->locator() == board.their_user);

  write_all(writer, from_to(1, 3));
  for (const std::uint32_t value : from_to(1, 3)) board.write(theirs, value, value);
  network.run_for(1s);
  CHECK(board.values == from_to(1, 3));
  CHECK(take_all(reader) == from_to(1, 3));
}

}  // namespace

TEST_CASE("embeddedRTPS discovers us and our endpoints, with either storage and in any domain") {
  const std::uint32_t domain = GENERATE(0U, 42U);
  CAPTURE(domain);
  check_meets_board<HeapConfig>(domain);
  check_meets_board<FixedConfig<>>(domain);
}

TEST_CASE("two domains on the same ports do not mix, though the domain id may be left out") {
  // The one has the default ports of domain 0, and the other borrows them.
  const PortMapping shared{.domain_gain = 0};
  SimulatedNetwork network;
  ScriptedParticipant other{network, personality::cyclone_11};
  Node zero{Simulated{network}};
  Node one{Simulated{network, {.domain = 1, .ports = shared}}};
  network.run_for(1s);
  for (Node* node : {&zero, &one}) {
    CHECK(node->discovery_counters().foreign_announcements > 0);
    CHECK(node->discovery_counters().unanswering_participants == 0);
  }
  std::set<std::optional<std::uint32_t>> announced;
  for (const ScriptedParticipant::Sent& sent : other.sent) {
    REQUIRE(sent.submessage.route.writer == EntityId::spdp_writer);
    const Parameters parameters{sent.payload};
    auto id = parameters.find(wire::ParameterId::domain_id);
    announced.insert(id ? std::optional{id->u32()} : std::nullopt);
  }
  CHECK(announced == std::set<std::optional<std::uint32_t>>{std::nullopt, 1});
}

TEST_CASE("the locators of endpoints follow their participant to a new address") {
  Meeting scene{personality::rtpskit};
  const CountReader<> reader{scene.node, "in"};
  scene.network.run_for(1s);
  const auto announced = [&] {
    return scene.other.discovered.at(reader.guid().entity)
        .find(wire::ParameterId::unicast_locator)
        ->locator();
  };
  const Locator before = announced();
  Ipv4Address host;
  std::ranges::copy(std::span{before.address}.last(4), host.begin());
  scene.network.move(host, {10, 0, 7, 7});
  scene.network.run_for(1s);
  CHECK(announced() == Locator::udp_v4({10, 0, 7, 7}, before.port));
}

TEST_CASE("what rtpskit adds to announcements is not charged to a fixed capacity") {
  // These names fill the default 256 bytes without the property and the endpoint's locator.
  const std::string topic(143, 't');
  const Bytes user_data(84);
  SimulatedNetwork network;
  ScriptedParticipant other{network, personality::rtpskit};
  Participant<Simulated, FixedConfig<>> node{Simulated{network, {.domain = 1, .ports = {.domain_gain = 0}}},
                                             {.user_data = user_data}};
  REQUIRE(node.error() == Error::none);
  other.announcement.add_words(wire::ParameterId::domain_id, {1});
  other.announce();
  const CountReader<> reader{node, topic};
  REQUIRE(reader.error() == Error::none);
  REQUIRE(serialized(reader.description()).size() == 256);
  network.run_for(1s);
  CHECK(other.discovered.at(reader.guid().entity).find(wire::ParameterId::unicast_locator));
}

TEST_CASE("embeddedRTPS withdraws an endpoint with a payload that is only a sentinel") {
  Meeting scene{personality::embedded_rtps};
  const CountWriter<> writer{scene.node, "out"};
  const EntityId theirs = scene.other.announce(scene.other.endpoint(EntityKind::reader_with_key, "out"));
  scene.network.run_for(1s);
  REQUIRE(writer.matched() == 1);

  Parameters inline_qos;
  inline_qos
      .add(wire::ParameterId::key_hash,
           [&](wire::FieldWriter& out) {
             out.guid({scene.other.prefix, theirs});
           })
      .add(wire::ParameterId::status_info, [](wire::FieldWriter& out) { out.digest(3); });
  scene.other.send(scene.other.their_metatraffic,
                   {EntityId::sedp_subscriptions_reader, EntityId::sedp_subscriptions_writer},
                   wire::OutgoingData{{2}, {}, ByteView{inline_qos.payload()}.subspan(4), Bytes{1, 0, 0, 0}});
  scene.network.run_for(10ms);
  CHECK(writer.matched() == 0);
}

TEST_CASE("embeddedRTPS asks for our readers again from the wrong reader, and is answered") {
  Meeting scene{personality::embedded_rtps};
  const CountReader<> reader{scene.node, "in"};
  scene.network.run_for(1s);
  scene.other.sent.clear();
  scene.other.send(scene.other.their_metatraffic,
                   {EntityId::sedp_publications_reader, EntityId::sedp_subscriptions_writer},
                   wire::AckNack{SequenceNumberSet{{0}}, 1});
  scene.network.run_for(1ms);
  CHECK(std::ranges::any_of(scene.other.sent, [](const ScriptedParticipant::Sent& sent) {
    return sent.submessage.as<wire::Heartbeat>() &&
           sent.submessage.route.writer == EntityId::sedp_subscriptions_writer;
  }));
}
