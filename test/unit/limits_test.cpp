#include <map>
#include "script.hpp"

namespace {

constexpr Locator forger_address = Locator::udp_v4({10, 6, 6, 6}, 5000);
constexpr Locator victim_address = Locator::udp_v4({10, 7, 7, 7}, 7410);

/// One participant, and others that exist only as the datagrams that the test invents.
template <class Config = HeapConfig>
struct Besieged {
  explicit Besieged(const DiscoveryLimits& limits = {}) : node{Simulated{network}, {.limits = limits}} {
    network.set_tap([this](const SimulatedDatagram& datagram) {
      bytes_to[datagram.destination.ip_v4()] += datagram.bytes.size();
      bytes_to_port[datagram.destination.port] += datagram.bytes.size();
      wire::MessageReceiver receiver{datagram.bytes};
      while (const wire::Submessage* submessage = receiver.next()) {
        if (submessage->as<wire::AckNack>() != nullptr &&
            submessage->route.writer == EntityId::sedp_publications_writer)
          last_acknack = notation(*submessage);
      }
    });
  }

  static GuidPrefix prefix_of(std::uint32_t who) {
    return {{1, 2, static_cast<std::uint8_t>(who >> 8U), static_cast<std::uint8_t>(who)}};
  }

  template <class Submessage>
  void send(std::uint32_t who, wire::Route route, const Submessage& submessage) {
    std::vector<std::uint8_t> buffer(65000);
    wire::MessageBuilder message{buffer, prefix_of(who)};
    message.add(route, submessage);
    bytes_sent += message.bytes().size();
    network.inject(source, node.transport().locators().metatraffic_unicast[0], message.bytes());
    network.run_for(200us);
  }

  void announce(std::uint32_t who, std::span<const Locator> at = {&forger_address, 1},
                std::uint64_t revision = 1) {
    ParticipantData info;
    info.guid = {prefix_of(who), EntityId::participant};
    info.lease = infinite;
    info.builtin_endpoints = 0xc3f;
    if (at.front().is_multicast()) {
      info.metatraffic_multicast = info.default_multicast = LocatorView{at};
    } else {
      info.metatraffic_unicast = info.default_unicast = LocatorView{at};
    }
    send(who, {EntityId::unknown, EntityId::spdp_writer},
         wire::OutgoingData{{revision}, {}, {}, serialized(info)});
  }

  void heartbeat(std::uint32_t who) {
    send(who, {EntityId::unknown, EntityId::sedp_publications_writer},
         wire::Heartbeat{{1}, {announced[{who, true}]}, ++count});
  }

  void join(std::uint32_t who) {
    announce(who);
    heartbeat(who);
  }

  EndpointData endpoint(std::uint32_t who, bool writes, std::string_view topic) {
    EndpointData data;
    data.guid = {prefix_of(who),
                 make_entity_id(++count, writes ? EntityKind::writer_with_key : EntityKind::reader_with_key)};
    data.topic_name = topic;
    data.type_name = Topic<Count>::type_name;
    if (writes) data.qos.reliability = ReliabilityKind::reliable;
    return data;
  }

  void announce(std::uint32_t who, const EndpointData& data) {
    const bool writes = is_writer(data.guid.entity);
    send(who,
         {EntityId::unknown,
          writes ? EntityId::sedp_publications_writer : EntityId::sedp_subscriptions_writer},
         wire::OutgoingData{{++announced[{who, writes}]}, {}, {}, serialized(data)});
  }

  std::size_t known() const {
    std::size_t participants = 0;
    node.for_each_participant([&](const ParticipantInfo&) { ++participants; });
    return participants;
  }

  std::size_t victim_bytes() { return bytes_to[victim_address.ip_v4()]; }

  std::map<Ipv4Address, std::size_t> bytes_to;
  std::map<std::uint16_t, std::size_t> bytes_to_port;
  std::string last_acknack;
  SimulatedNetwork network;
  Participant<Simulated, Config> node;
  Locator source = forger_address;
  std::size_t bytes_sent = 0;
  std::uint32_t count = 0;
  std::map<std::pair<std::uint32_t, bool>, std::uint64_t> announced;
};

}  // namespace

TEMPLATE_TEST_CASE("an address that does not answer gets at most eight bytes for each byte", "", HeapConfig,
                   FixedConfig<>) {
  Besieged<TestType> scene;
  CountWriter<KeepLast<1>, BestEffort> writer{scene.node, "counts"};
  scene.source = GENERATE(forger_address, victim_address);
  const int announcements = GENERATE(1, 50);
  for (int i = 0; i < announcements; ++i) {
    scene.announce(1, {&victim_address, 1});
    scene.network.run_for(1s);
  }
  scene.network.run_for(10min);
  scene.node.close();
  CHECK(scene.victim_bytes() > 0);
  CHECK(scene.victim_bytes() <= 8 * scene.bytes_sent);
}

TEMPLATE_TEST_CASE("a group, or a port of our own host, gets no more for a peer that does not answer", "",
                   HeapConfig, FixedConfig<>) {
  Besieged<TestType> scene;
  CountWriter<KeepLast<1>, BestEffort> writer{scene.node, "counts"};
  const Locator target = Locator::udp_v4(
      GENERATE(false, true) ? Ipv4Address{239, 1, 2, 3} : scene.node.transport().host(), 9000);
  const int announcements = GENERATE(1, 50);
  for (int i = 0; i < announcements; ++i) {
    scene.announce(1, {&target, 1});
    write_all(writer, {1});
    scene.network.run_for(1s);
  }
  scene.network.run_for(10min);
  scene.node.close();
  CHECK(scene.bytes_to_port[target.port] > 0);
  CHECK(scene.bytes_to_port[target.port] <= 8 * scene.bytes_sent);
}

TEST_CASE("a forger that answers gets the traffic itself, whatever locators it names") {
  Besieged scene;
  CountWriter<KeepLast<1>, BestEffort> writer{scene.node, "counts"};
  EndpointData reader = scene.endpoint(1, false, "counts");
  SECTION("for its participant") { scene.announce(1, {&victim_address, 1}); }
  SECTION("for an endpoint") {
    scene.announce(1);
    reader.unicast_locators = LocatorView{{&victim_address, 1}};
  }
  SECTION("in a later announcement") {
    scene.join(1);
    scene.announce(1, {&victim_address, 1}, 2);
  }
  const std::size_t greeting = scene.victim_bytes();
  scene.announce(1, reader);
  REQUIRE(writer.matched() == 1);
  for (std::uint32_t value = 0; value < 1000; ++value) {
    write_all(writer, {value});
    scene.network.run_for(10ms);
  }
  CHECK(scene.victim_bytes() == greeting);
  CHECK(scene.bytes_to[forger_address.ip_v4()] > 1000 * datagram_overhead);
}

TEST_CASE("a participant moves only once its new address has answered") {
  Besieged scene;
  scene.join(1);
  scene.source = victim_address;
  scene.bytes_sent = 0;
  scene.announce(1, {&victim_address, 1}, 2);
  scene.network.run_for(5s);
  CHECK(scene.victim_bytes() > 0);
  CHECK(scene.victim_bytes() <= scene.bytes_sent);
  scene.heartbeat(1);
  scene.bytes_to.clear();
  scene.network.run_for(5s);
  CHECK(scene.victim_bytes() > 0);
  CHECK(scene.bytes_to[forger_address.ip_v4()] == 0);
}

TEST_CASE("a participant that does not answer is counted, and one behind an INFO_SRC can") {
  Besieged scene;
  scene.announce(1);
  CHECK(scene.node.discovery_counters().unanswering_participants == 1);
  std::array<std::uint8_t, 200> first{};
  std::array<std::uint8_t, 200> second{};
  const wire::Route route{EntityId::unknown, EntityId::sedp_publications_writer};
  wire::MessageBuilder relay{first, Besieged<>::prefix_of(2)};
  wire::MessageBuilder relayed{second, Besieged<>::prefix_of(1)};
  relay.add(route, wire::Heartbeat{{1}, {0}, 1});
  relayed.add(route, wire::Heartbeat{{1}, {0}, 1});
  // An INFO_SRC is a message's header behind a submessage's.
  std::vector<std::uint8_t> bytes{relay.bytes().begin(), relay.bytes().end()};
  bytes.insert(bytes.end(), {0x0c, 0, 0, 20});
  bytes.insert(bytes.end(), relayed.bytes().begin(), relayed.bytes().end());
  scene.network.inject(forger_address, scene.node.transport().locators().self, bytes);
  scene.network.run_for(1ms);
  CHECK(scene.node.discovery_counters().unanswering_participants == 0);
}

TEST_CASE("a full table keeps a silent participant's match only for the default lease") {
  Besieged scene{{.participants = 3}};
  CountReader<> reader{scene.node, "counts"};
  for (std::uint32_t who = 1; who <= 3; ++who) {
    scene.join(who);
    scene.announce(who, scene.endpoint(who, true, "counts"));
  }
  Node newcomer{Simulated{scene.network}};
  CountWriter<> writer{newcomer, "counts"};
  scene.network.run_for(99s);
  CHECK(writer.matched() == 0);
  scene.network.run_for(4s);
  CHECK(writer.matched() == 1);
}

TEST_CASE("a board waits for a participant that is slow to answer") {
  Besieged<FixedConfig<ParticipantCapacity{.participants = 1}>> scene;
  scene.announce(1);
  scene.announce(2);
  scene.network.run_for(2s);
  CHECK(scene.node.discovery_counters().displaced_participants == 0);
  scene.network.run_for(2s);
  CHECK(scene.node.discovery_counters().displaced_participants == 1);
}

TEST_CASE("with unlimited amplification every locator is believed") {
  Besieged scene{{.amplification = unlimited}};
  CountWriter<KeepLast<1>, BestEffort> writer{scene.node, "counts"};
  scene.announce(1, {&victim_address, 1});
  scene.announce(1, scene.endpoint(1, false, "counts"));
  scene.bytes_to.clear();
  write_all(writer, {1});
  CHECK(scene.victim_bytes() > 0);
  CHECK(scene.bytes_to[forger_address.ip_v4()] == 0);
}

TEST_CASE("invented participants neither disturb a match nor lock a newcomer out") {
  Besieged scene{{.participants = 20}};
  const bool they_answer = GENERATE(false, true);
  Node partner{Simulated{scene.network}};
  CountWriter<> writer{partner, "counts"};
  CountReader<> reader{scene.node, "counts"};
  scene.network.run_for(1500ms);
  for (std::uint32_t who = 1; who <= 500; ++who) {
    they_answer ? scene.join(who) : scene.announce(who);
    write_all(writer, {who});
  }
  CHECK(scene.known() == 20);
  const DiscoveryCounters counters = scene.node.discovery_counters();
  CHECK((they_answer ? counters.refused_participants : counters.displaced_participants) == 481);

  Node newcomer{Simulated{scene.network}};
  CountWriter<> late{newcomer, "counts"};
  scene.network.run_for(5s);
  CHECK(reader.matched() == 2);
  CHECK(take_all(reader) == from_to(1, 500));
}

TEST_CASE("no lease outlasts the limit") {
  Besieged scene{{.lease = 1min}};
  scene.announce(1);
  scene.network.run_for(59s);
  CHECK(scene.known() == 1);
  scene.network.run_for(2s);
  CHECK(scene.known() == 0);
}

TEST_CASE("endpoints past a limit are refused, and some room is kept for our own topics") {
  Besieged scene{
      GENERATE(DiscoveryLimits{.endpoints = 40}, DiscoveryLimits{.endpoints_per_participant = 40})};
  CountReader<> reader{scene.node, "counts"};
  scene.join(1);
  for (int i = 0; i < 100; ++i) scene.announce(1, scene.endpoint(1, true, "other"));
  CHECK(scene.node.discovery_counters().refused_endpoints == 70);
  for (int i = 0; i < 100; ++i) scene.announce(1, scene.endpoint(1, true, "counts"));
  CHECK(scene.node.discovery_counters().refused_endpoints == 160);
  CHECK(reader.matched() == 10);
}

TEST_CASE("an endpoint that was refused is matched once there is room") {
  Besieged scene{GENERATE(DiscoveryLimits{.endpoints = 40, .lease = 20s},
                          DiscoveryLimits{.remembered_bytes = 8000, .lease = 20s})};
  CountReader<> reader{scene.node, "counts"};
  scene.join(1);
  scene.join(2);
  for (int i = 0; i < 100; ++i) scene.announce(2, scene.endpoint(2, true, "other"));
  for (int i = 0; i < 200; ++i) scene.announce(1, scene.endpoint(1, true, "counts"));
  Node newcomer{Simulated{scene.network}};
  CountWriter<> writer{newcomer, "counts"};
  scene.network.run_for(10s);
  CHECK(writer.matched() == 0);
  scene.heartbeat(2);
  scene.network.run_for(11s);
  CHECK(writer.matched() == 1);
  CHECK(reader.matched() == 1);
}

TEST_CASE("announcements past a limit of their own are rejected") {
  Besieged scene{{.announcement_bytes = 600, .locators = 4, .name_bytes = 20}};
  std::size_t endpoints = 0;
  scene.node.on_endpoint_discovered([&](const EndpointData&) { ++endpoints; });
  const std::vector<Locator> many(5, forger_address);
  const std::vector<std::uint8_t> bulk(600);
  scene.announce(2, many);
  CHECK(scene.known() == 0);
  scene.join(1);
  EndpointData data = scene.endpoint(1, true, "twenty bytes exactly");
  data.unicast_locators = LocatorView{std::span{many}.first(4)};
  scene.announce(1, data);
  SECTION("locators") { data.unicast_locators = LocatorView{many}; }
  SECTION("name") { data.type_name = "twenty bytes and more"; }
  SECTION("size") { data.user_data = bulk; }
  scene.announce(1, data);
  CHECK(endpoints == 1);
  CHECK(scene.node.discovery_counters().rejected_announcements == 2);
}

TEST_CASE("in fixed storage an announcement whose match has no room stays unacknowledged") {
  Besieged<FixedConfig<>> scene;
  std::optional<CountReader<KeepLast<1, Fixed<Capacity{.instances = 1, .matches = 1}>>>> reader;
  reader.emplace(scene.node, "counts");
  scene.join(1);
  scene.announce(1, scene.endpoint(1, true, "counts"));
  scene.heartbeat(1);
  const EndpointData surplus = scene.endpoint(1, true, "counts");
  scene.announce(1, surplus);
  scene.announce(1, scene.endpoint(1, true, "other"));
  ++scene.announced[{1, true}];
  scene.heartbeat(1);
  CHECK(reader->status().refused_matches == 1);
  CHECK(scene.last_acknack == "ACK(2: 4)?");

  SECTION("until the local endpoint goes") { reader.reset(); }
  SECTION("or the remote one") {
    std::array<std::uint8_t, 64> buffer{};
    wire::ParameterListWriter list{buffer};
    list.add(wire::ParameterId::key_hash).guid(surplus.guid);
    list.add(wire::ParameterId::status_info).bytes(std::array<std::uint8_t, 4>{0, 0, 0, 3});
    scene.send(1, {EntityId::unknown, EntityId::sedp_publications_writer},
               wire::OutgoingData{{4}, {}, list.finish().written(), {}});
  }
  scene.network.run_for(1ms);
  // If the first shows a loss, the reader starts anew.
  for (int i = 0; i < 2; ++i)
    scene.send(1, {EntityId::unknown, EntityId::sedp_publications_writer},
               wire::Heartbeat{{5}, {4}, ++scene.count});
  CHECK(scene.last_acknack == "ACK(5)");
}

TEST_CASE_METHOD(Script, "one writer cannot take all the room for samples that wait") {
  CountReader<> reader{node, "counts", {.max_reorder_bytes = 3000, .max_reorder_bytes_per_writer = 1200}};
  std::vector<std::size_t> held;
  for (std::uint32_t key = 1; key <= 4; ++key) {
    match(reader, {.key = key});
    for (std::uint64_t number = 2; number <= 50; ++number) data(number);
    data(1);
    held.push_back(take_all(reader).size() - 1);
    for (std::uint64_t number = 100; number <= 150; ++number) data(number);
  }
  constexpr std::size_t cost = sizeof(HeldChange) + 12;
  CHECK(held == std::vector<std::size_t>{1200 / cost, 1200 / cost, 3000 / cost - 2 * (1200 / cost), 0});
}

TEST_CASE_METHOD(Script, "one writer cannot take all the room for half-assembled samples") {
  BlobReader<> reader{
      node,
      "blobs",
      {.max_sample_bytes = 3000, .max_reorder_bytes = 7000, .max_reorder_bytes_per_writer = 3000}};
  const std::vector<std::uint8_t> payload = serialized(make_blob(1900));
  match(reader);
  for (std::uint64_t number = 1; number <= 9; ++number) fragment(number, payload, 1);
  CHECK(heartbeat(1, 4) == "ACK(1: 3 4)? NACKFRAG(1: 2) NACKFRAG(2: 2)");
  match(reader, {.key = 2});
  fragment(1, payload, 1);
  fragment(1, payload, 2);
  CHECK(reader.size() == 1);
}

TEST_CASE_METHOD(Script, "the size that a fragment claims buys neither work nor traffic") {
  BlobReader<> reader{node, "blobs"};
  const std::vector<std::uint8_t> part(1000);
  const auto claim = [&](std::uint64_t number, std::uint16_t fragment_size) {
    receive(wire::OutgoingData{{number}, {}, {}, ByteView{part}.first(fragment_size)},
            wire::FragmentRange{{1}, 1, fragment_size, 60'000'000});
  };
  match(reader);
  claim(1, 32);
  CHECK(reader.status().too_large == 1);
  CHECK(heartbeat(1, 1) == "ACK(2)");
  claim(2, 512);
  datagrams = 0;
  heartbeat(1, 2);
  CHECK(datagrams > 0);
  CHECK(datagrams <= 4);
}

TEST_CASE("no reader's history is unbounded unless it is told a number") {
  using Sizes = EndpointTraits<Count, KeepLast<1>>;
  CHECK(Sizes::reader_limits({}, false).max_instances == 1U << 20U);
  CHECK(Sizes::reader_limits({}, false).max_bytes == 1U << 30U);
  CHECK(Sizes::reader_limits({}, true).max_bytes == 64U << 20U);
  CHECK(Sizes::reader_limits({.max_instances = 5'000'000}, false).max_instances == 5'000'000);
}

TEST_CASE_METHOD(Script, "writers that fill the room with half a sample do not keep another out") {
  BlobReader<> reader{node, "blobs", {.max_sample_bytes = 50'000, .max_reorder_bytes = 51'000}};
  const std::vector<std::uint8_t> large = serialized(make_blob(49'900));
  const std::vector<std::uint8_t> small = serialized(make_blob(1900));
  for (const std::uint32_t key : {1U, 2U}) {
    match(reader, {.key = key});
    fragment(1, large, 1);
  }
  match(reader, {.key = 3});
  fragment(1, small, 1);
  fragment(1, small, 2);
  CHECK(reader.size() == 1);
}

TEST_CASE("a poll takes more input as peers grow in number, since the rest of its work grows with them") {
  const auto taken_by_one_poll = [](std::uint32_t peers) {
    Besieged scene;
    scene.network.set_tap(nullptr);
    for (std::uint32_t who = 1; who <= peers; ++who) scene.join(who);
    scene.network.pause(scene.node.transport().host());
    const std::uint32_t before = scene.node.traffic().foreign_datagrams;
    for (int i = 0; i < 100; ++i)
      scene.network.inject(forger_address, scene.node.transport().locators().self, bytes_of("noise"));
    scene.network.run_for(1ms);
    scene.node.poll();
    return scene.node.traffic().foreign_datagrams - before;
  };
  CHECK(taken_by_one_poll(3) == Simulated::max_batch);
  CHECK(taken_by_one_poll(200) == 5 * Simulated::max_batch);
}
