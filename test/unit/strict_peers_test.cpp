#include <rtpskit/features.hpp>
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

TEST_CASE("embeddedRTPS is sent a short announcement where the whole would not fit its buffer") {
  SimulatedNetwork network;
  ScriptedParticipant board{network, personality::embedded_rtps};
  const Bytes user_data(500);
  const Node node{Simulated{network}, {.name = "station", .user_data = user_data}};
  const auto short_ones = [&] {
    return std::ranges::count_if(std::exchange(board.sent, {}), [&](const ScriptedParticipant::Sent& sent) {
      return sent.to == board.metatraffic && sent.submessage.route.writer == EntityId::spdp_writer &&
             sent.payload.size() <= 400 && Parameters{sent.payload}.find(wire::ParameterId::entity_name);
    });
  };
  network.run_for(1s);
  board.announce();
  CHECK(short_ones() >= 1);
  // Only those renew our lease of 10 s there.
  network.run_for(10s);
  CHECK(short_ones() >= 4);
}

TEST_CASE("a short announcement keeps the locators that are nearest to its peer") {
  std::vector<Locator> own;
  for (std::uint8_t subnet = 0; subnet < 8; ++subnet)
    own.push_back(Locator::udp_v4({10, 0, 0, static_cast<std::uint8_t>(32 * subnet + 1)}, 7410));
  ParticipantData data;
  data.guid.entity = EntityId::participant;
  data.metatraffic_unicast = data.default_unicast = LocatorView{own};
  const detail::ShortAnnouncement shortened{data, Locator::udp_v4({10, 0, 0, 127}, 7410)};
  REQUIRE(Codec<ParticipantData>::deserialize(shortened.payload(), data));
  CHECK(data.metatraffic_unicast.list() == LocatorList{own[3]});
  CHECK(data.default_unicast.list() == LocatorList{own[3]});
  CHECK(data.default_multicast.empty());
}

TEST_CASE("durations mean the same at both ends, with OpenDDS too") {
  using Id = wire::ParameterId;
  const auto [vendor, flags, counts_nanoseconds] =
      GENERATE(table<Personality, std::uint32_t, bool>({{personality::opendds, 0, true},
                                                        {personality::opendds, 0x3, true},
                                                        {personality::opendds, 0xb, false},
                                                        {personality::connext, 0x3, false}}));
  CAPTURE(vendor, flags);
  Personality as = vendor;
  as.has_nanosecond_fractions = counts_nanoseconds;
  SimulatedNetwork network;
  ScriptedParticipant other{network, as};
  if (flags != 0) other.announcement.add_words(0xb005, {flags});
  // Its lease has the fraction of RTPS in any case.
  other.announcement.remove(Id::participant_lease_duration)
      .add_words(Id::participant_lease_duration, {100, 0x80000000});
  Node node{Simulated{network}};
  Duration lease{};
  Qos theirs;
  node.on_participant_discovered([&](const ParticipantInfo& info) { lease = info.lease; });
  node.on_endpoint_discovered([&](const EndpointData& data) { theirs = data.qos; });
  other.announce();
  CHECK(lease == 100500ms);

  std::vector<std::uint32_t> liveliness = other.duration(2750ms);
  liveliness.insert(liveliness.begin(), 0);
  other.announce(other.endpoint(EntityKind::writer_with_key, "in")
                     .add_words(Id::lifespan, other.duration(900ms))
                     .add_words(Id::deadline, other.duration(1'000'000'001ns))
                     .add_words(Id::latency_budget, other.duration(10ms))
                     .add_words(Id::time_based_filter, other.duration(20ms))
                     .add_words(Id::liveliness, liveliness));
  CHECK(theirs == Qos{.deadline = 1'000'000'001ns,
                      .latency_budget = 10ms,
                      .liveliness_lease = 2750ms,
                      .reliability = ReliabilityKind::reliable,
                      .lifespan = 900ms,
                      .minimum_separation = 20ms});

  const CountWriter<KeepAll<>, Reliable, Deadline, Liveliness> writer{
      node, "out", {}, Deadline{500ms}, Liveliness{.lease = 2750ms}};
  network.run_for(1s);
  const auto words_of = [&](Id id) {
    std::vector<std::uint32_t> words;
    for (auto value = other.discovered.at(writer.guid().entity).find(id); value && !value->rest().empty();)
      words.push_back(value->u32());
    return words;
  };
  CHECK(words_of(Id::deadline) == other.duration(500ms));
  CHECK(words_of(Id::liveliness) == liveliness);
}

TEST_CASE("an endpoint is discovered whose GUID is only in the inline key hash") {
  Meeting scene{personality::connext};
  Guid discovered;
  scene.node.on_endpoint_discovered([&](const EndpointData& data) { discovered = data.guid; });
  Parameters described = scene.other.endpoint(EntityKind::reader_with_key, "out");
  const Guid guid = described.find(wire::ParameterId::endpoint_guid)->guid();
  described.remove(wire::ParameterId::endpoint_guid);
  const Bytes inline_qos =
      Parameters{}
          .add(wire::ParameterId::key_hash, [&](wire::FieldWriter& out) { out.guid(guid); })
          .payload();
  scene.other.send(scene.other.their_metatraffic,
                   {EntityId::sedp_subscriptions_reader, EntityId::sedp_subscriptions_writer},
                   wire::OutgoingData{{1}, {}, ByteView{inline_qos}.subspan(4), described.payload()});
  scene.network.run_for(1s);
  CHECK(discovered == guid);
}

TEST_CASE("mROS 2 discovers the endpoints that follow one that is gone") {
  SimulatedNetwork network;
  ScriptedParticipant board{network, personality::embedded_rtps};
  Node node{Simulated{network}};
  const CountWriter<> first{node, "first"};
  for (int gone = 0; gone < 40; ++gone) const CountWriter<> writer{node, "gone"};
  const CountWriter<> last{node, "last"};
  board.announce();

  // Its reader takes only the next number, and requests only that, whatever else it is told.
  const wire::Route publications{EntityId::sedp_publications_reader, EntityId::sedp_publications_writer};
  SequenceNumber next{1};
  std::vector<std::string> topics;
  for (std::uint32_t count = 1000; count < 1100; ++count) {
    for (const ScriptedParticipant::Sent& sent : std::exchange(board.sent, {})) {
      const auto* data = sent.submessage.as<wire::Data>();
      if (data == nullptr || sent.submessage.route != publications || data->change.sequence_number != next)
        continue;
      ++next;
      // Without a payload it would read its last announcement again.
      if (data->change.kind == ChangeKind::alive) CHECK_FALSE(sent.payload.empty());
      if (EndpointData read; Codec<EndpointData>::deserialize(sent.payload, read))
        topics.emplace_back(read.topic_name);
    }
    board.listens_at.clear();
    board.send(board.their_metatraffic, publications, wire::AckNack{set_of(next.value, {next.value}), count});
    network.run_for(100ms);
  }
  CHECK(topics == std::vector<std::string>{"first", "last"});
}

TEST_CASE("a burst reaches embeddedRTPS in datagrams that fit one of its buffers") {
  Meeting scene{personality::embedded_rtps};
  CountWriter<KeepAll<TransientLocal>> writer{scene.node, "out"};
  write_all(writer, from_to(1, 100));
  std::size_t longest = 0;
  std::size_t samples = 0;
  scene.network.set_tap([&](const SimulatedDatagram& datagram) {
    longest = std::max(longest, datagram.bytes.size());
    wire::MessageReceiver receiver{datagram.bytes};
    while (const wire::Submessage* submessage = receiver.next())
      samples += submessage->route.writer == writer.guid().entity ? 1U : 0U;
  });
  // A best-effort reader, which would lose what it did not read, is sent the history.
  scene.other.announce(scene.other.endpoint(EntityKind::reader_with_key, "out")
                           .add_words(wire::ParameterId::reliability, {1, 0, 0})
                           .add_words(wire::ParameterId::durability, {1}));
  scene.network.run_for(1s);
  CHECK(samples == 100);
  // A pbuf of 1,024 bytes also holds the headers of Ethernet, IP and UDP.
  CHECK(longest <= 1024 - 42);
  CHECK(longest > 900);
  // The participant sends as it ends, when what the tap points to is gone.
  scene.network.set_tap({});
}
