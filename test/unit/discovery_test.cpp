#include <deque>
#include "script.hpp"

namespace {

template <class>
constexpr bool is_public_writer = false;
template <class Sample, class History, class Reliability, class Transport, class... Features>
constexpr bool is_public_writer<Writer<Sample, History, Reliability, Transport, Features...>> = true;
template <class>
constexpr bool is_public_reader = false;
template <class Sample, class History, class Reliability, class Transport, class... Features>
constexpr bool is_public_reader<Reader<Sample, History, Reliability, Transport, Features...>> = true;

using Lines = std::vector<std::string>;

struct Events {
  template <class AnyNode>
  explicit Events(AnyNode& node) {
    node.on_participant_discovered([this](const ParticipantInfo& info) {
      lines.emplace_back("found");
      last = info;
    });
    node.on_participant_lost([this](const ParticipantInfo& info, LossReason reason) {
      lines.push_back(to_string(reason));
      last = info;
    });
    node.on_participant_unreachable([this](const ParticipantInfo&) { lines.emplace_back("unreachable"); });
  }

  Lines lines;
  ParticipantInfo last;
};

bool is_announcement(ByteView datagram) {
  wire::MessageReceiver receiver{datagram};
  const wire::Submessage* first = receiver.next();
  return first != nullptr && first->route.writer == EntityId::spdp_writer;
}

/// A participant that is only its announcements.
struct Phantom {
  Phantom() {
    info.guid = {{{1, 2, 3}}, EntityId::participant};
    info.lease = 5s;
    info.metatraffic_unicast = info.default_unicast = LocatorView{{&home, 1}};
  }

  void announce(SimulatedNetwork& network, std::uint64_t number, const GuidPrefix* sender = nullptr) const {
    std::array<std::uint8_t, 1000> buffer{};
    wire::MessageBuilder message{buffer, sender != nullptr ? *sender : info.guid.prefix};
    message.add({EntityId::unknown, EntityId::spdp_writer},
                wire::OutgoingData{{number}, {}, {}, serialized(info)});
    network.inject(address, Locator::udp_v4({239, 255, 0, 1}, 7400), message.bytes());
    network.run_for(1ms);
  }

  static constexpr Locator home = Locator::udp_v4({10, 9, 9, 9}, 7410);
  Locator address = home;
  ParticipantData info;
};

}  // namespace

TEMPLATE_TEST_CASE("the built-in endpoints are the public Writer and Reader", "", HeapConfig, FixedConfig<>) {
  using Discovery = typename Participant<Simulated, TestType>::Discovery;
  using Spdp = typename Discovery::ParticipantDiscovery;
  using Sedp = typename Discovery::EndpointDiscovery;
  STATIC_REQUIRE(is_public_writer<typename Spdp::AnnouncementWriter>);
  STATIC_REQUIRE(is_public_reader<typename Spdp::AnnouncementReader>);
  STATIC_REQUIRE(is_public_writer<typename Sedp::AnnouncementWriter>);
  STATIC_REQUIRE(is_public_reader<typename Sedp::AnnouncementReader>);

  // And those types are what a participant really runs.
  SimulatedNetwork network;
  Participant<Simulated, TestType> node{Simulated{network}};
  std::vector<const std::type_info*> running;
  for (const Endpoint& endpoint : node.dispatcher().endpoints()) running.push_back(&typeid(endpoint));
  if constexpr (HasTypeLookup<TestType>) {
    using Lookup = xtypes::detail::LookupTopic<Simulated>;
    STATIC_REQUIRE(is_public_writer<Lookup::MessageWriter>);
    STATIC_REQUIRE(is_public_reader<Lookup::MessageReader>);
    REQUIRE(running.size() == 12);
    const std::vector of_topic{&typeid(Lookup::MessageReader), &typeid(Lookup::MessageWriter::Body)};
    CHECK(std::vector(running.begin() + 8, running.begin() + 10) == of_topic);
    CHECK(std::vector(running.begin() + 10, running.end()) == of_topic);
    running.resize(8);
  }
  if constexpr (TestType::capacity.liveliness) {
    using Wlp = typename Discovery::WriterLiveliness;
    STATIC_REQUIRE(is_public_writer<typename Wlp::MessageWriter>);
    STATIC_REQUIRE(is_public_reader<typename Wlp::MessageReader>);
    REQUIRE(running.size() == 8);
    CHECK(running[6] == &typeid(typename Wlp::MessageWriter::Body));
    CHECK(running[7] == &typeid(typename Wlp::MessageReader));
    running.resize(6);
  }
  CHECK(running ==
        std::vector{
            &typeid(typename Spdp::AnnouncementWriter::Body), &typeid(typename Spdp::AnnouncementReader),
            &typeid(typename Sedp::AnnouncementWriter::Body), &typeid(typename Sedp::AnnouncementReader),
            &typeid(typename Sedp::AnnouncementWriter::Body), &typeid(typename Sedp::AnnouncementReader)});
}

TEST_CASE("a newcomer is answered at once, and sees all that was announced") {
  SimulatedNetwork network;
  const PortMapping ports{.port_base = 9000, .domain_gain = 100, .d0 = 2, .d1 = 20, .d3 = 31};
  Node old{Simulated{network, {.domain = 3, .ports = ports}}, {.name = "old", .lease = 1h + 1ns}};
  network.run_for(1s);
  Node young{Simulated{network, {.domain = 3, .ports = ports}}};
  const Events events{young};
  network.run_for(200us);

  REQUIRE(events.lines == Lines{"found"});
  const ParticipantInfo& info = events.last;
  CHECK(info.guid == old.guid());
  CHECK(info.version == ProtocolVersion{2, 3});
  CHECK(info.vendor == VendorId::unknown);
  CHECK(info.name == "old");
  CHECK(info.lease == 1h + 1ns);
  CHECK(info.metatraffic_unicast == LocatorList{Locator::udp_v4(old.transport().host(), 9320)});
  CHECK(info.metatraffic_multicast == LocatorList{Locator::udp_v4({239, 255, 0, 1}, 9302)});
  CHECK(info.default_unicast == LocatorList{Locator::udp_v4(old.transport().host(), 9331)});
  std::vector<Guid> listed;
  young.for_each_participant([&](const ParticipantInfo& known) { listed.push_back(known.guid); });
  CHECK(listed == std::vector{old.guid()});
}

TEST_CASE("the announcement period can be set, and follows the lease if it is not") {
  SimulatedNetwork network;
  std::vector<Instant> times;
  network.set_tap([&](const SimulatedDatagram& datagram) { times.push_back(datagram.time); });
  const bool explicit_period = GENERATE(true, false);
  const Node node{Simulated{network}, explicit_period ? ParticipantOptions{.announcement_period = 700ms}
                                                      : ParticipantOptions{.lease = 3500ms}};
  network.run_for(5s);
  REQUIRE(times.size() >= 10);
  CHECK(times[1] - times[0] == 150ms);
  // Each participant has a phase of its own.
  CHECK(times[4] - times[3] > 350ms);
  CHECK(times[4] - times[3] <= 700ms);
  for (std::size_t i = 5; i < times.size(); ++i) CHECK(times[i] - times[i - 1] == 700ms);
}

TEST_CASE("a participant that cannot work is refused with the cause") {
  SimulatedNetwork network;
  const auto error = [&](const ParticipantOptions& options) {
    return setup_error([&] { Node{Simulated{network}, options}; });
  };
  CHECK(error({.lease = infinite}) == Error::none);
  CHECK(error({.lease = 0s}) == Error::invalid_timing);
  CHECK(error({.lease = 1s, .announcement_period = 1s}) == Error::invalid_timing);
  CHECK(error({.sedp_writer_timing = {.heartbeat_period = 0s}}) == Error::invalid_timing);
  CHECK(error({.name = std::string(64, 'n')}) == Error::invalid_participant_name);
}

TEST_CASE("when a lease expires the participant is purged, and nothing more is sent to it") {
  SimulatedNetwork network;
  const Ipv4Address doomed_host{10, 0, 0, 99};
  const bool configured = GENERATE(false, true);
  int announcements = 0;
  int others = 0;
  Node survivor{
      Simulated{network, {.peers = configured ? std::vector{doomed_host} : std::vector<Ipv4Address>{}}}};
  Node doomed{Simulated{network, {.address = doomed_host}}, {.name = "doomed", .lease = 3s}};
  const Events events{survivor};
  CountWriter<> writer{survivor, "out"};
  CountReader<> reader{survivor, "in"};
  const CountReader<> its_reader{doomed, "out"};
  const CountWriter<> its_writer{doomed, "in"};
  network.run_for(1min);
  REQUIRE(events.lines == Lines{"found"});

  Instant last_sign;
  network.set_tap([&](const SimulatedDatagram& datagram) {
    if (datagram.source.ip_v4() == doomed_host) last_sign = datagram.time + 100us;
  });
  network.run_for(1s);
  network.kill(doomed_host);
  write_all(writer, {1});
  REQUIRE(network.run_until([&] { return events.lines.size() == 2; }, 1min));
  CHECK(network.now() == last_sign + 3s);
  CHECK(events.lines.back() == "lease expired");
  CHECK(events.last.name == "doomed");
  CHECK(writer.matched() + reader.matched() == 0);

  network.set_tap([&](const SimulatedDatagram& datagram) {
    if (datagram.destination.ip_v4() == doomed_host)
      ++(is_announcement(datagram.bytes) ? announcements : others);
  });
  write_all(writer, {2});
  network.run_for(1min);
  network.set_tap({});
  CHECK(others == 0);
  CHECK((announcements > 0) == configured);
}

TEST_CASE_METHOD(TwoHosts,
                 "a farewell is reported at once, and an announcement that it overtook is ignored") {
  const Events events{a};
  std::vector<std::uint8_t> announcement;
  network.set_tap([&](const SimulatedDatagram& datagram) {
    if (datagram.source.ip_v4() == b.transport().host() && datagram.destination.is_multicast()) {
      announcement.assign(datagram.bytes.begin(), datagram.bytes.end());
    }
  });
  CountWriter<> writer{a, "t"};
  CountReader<> reader{b, "t"};
  await_match(writer);
  network.set_tap({});
  SECTION("by close") { b.close(); }
  SECTION("by close in a callback") {
    reader.on_sample([&](const Count&, const SampleInfo&) { b.close(); });
    write_all(writer, {1});
  }
  network.run_for(200us);
  CHECK(events.lines == Lines{"found", "said farewell"});
  CHECK(writer.matched() == 0);

  network.inject(b.transport().locators().self, a.transport().locators().self, announcement);
  settle();
  CHECK(events.lines.size() == 2);
}

TEST_CASE_METHOD(TwoHosts, "once matched and acknowledged, only announcements and a rare audit are sent") {
  CountWriter<> writer{a, "t"};
  const CountReader<> reader{b, "t"};
  await_match(writer);
  write_all(writer, {1});
  network.run_for(10s);
  network.reset_totals();
  network.run_for(160s);
  CHECK(network.totals().multicast_datagrams == 160);
  // Each asks at most once in eight periods.
  CHECK(network.totals().datagrams <= 160 + 2 * 2 * 10);
}

TEST_CASE("leases hold without multicast, or with multicast one way only") {
  SimulatedNetwork network;
  const Ipv4Address first_host{10, 0, 0, 50};
  const bool multicast = GENERATE(false, true);
  network.set_filter([&](const SimulatedDatagram& datagram) {
    return !datagram.destination.is_multicast() || datagram.source.ip_v4() != first_host;
  });
  Node first{Simulated{network, {.address = first_host, .multicast = multicast}}};
  Node second{Simulated{
      network,
      {.multicast = multicast, .peers = multicast ? std::vector<Ipv4Address>{} : std::vector{first_host}}}};
  const Events at_first{first};
  const Events at_second{second};
  network.run_for(2min);
  CHECK(at_first.lines == Lines{"found"});
  CHECK(at_second.lines == Lines{"found"});
}

TEST_CASE("scenarios 7 to 9: data resumes after an outage that only one side's lease outlasts") {
  const bool writer_forgets = GENERATE(true, false);
  const std::uint64_t seed = GENERATE(range(1U, 11U));
  CAPTURE(writer_forgets, seed);
  SimulatedNetwork network{seed};
  Node sender{Simulated{network}, {.lease = writer_forgets ? 60s : 10s}};
  Node receiver{Simulated{network}, {.lease = writer_forgets ? 10s : 60s}};
  CountWriter<> writer{sender, "stream"};
  CountReader<> reader{receiver, "stream"};
  CountWriter<KeepAll<TransientLocal>> idle{sender, "history"};
  CountReader<KeepAll<TransientLocal>> historian{receiver, "history"};
  network.run_for(1s);
  write_all(writer, {1});
  write_all(idle, from_to(1, 100));
  network.run_for(1s);
  REQUIRE(take_all(reader) == Values{1});
  REQUIRE(take_all(historian).size() == 100);

  network.partition(sender.transport().host(), receiver.transport().host());
  network.run_for(30s);
  REQUIRE(writer.matched() == (writer_forgets ? 0 : 1));
  REQUIRE(reader.matched() == (writer_forgets ? 1 : 0));
  network.heal();
  network.set_faults({.loss = seed == 1 ? 0 : 0.3});
  REQUIRE(network.run_until([&] { return writer.matched() == 1 && reader.matched() == 1; }, 60s));
  network.run_for(5s);
  write_all(writer, {2, 3});
  network.set_faults({});
  network.run_for(15s);
  CHECK(take_all(reader) == Values{2, 3});
  CHECK(take_all(historian) == (writer_forgets ? Values{} : from_to(1, 100)));
}

TEST_CASE_METHOD(TwoHosts,
                 "scenario 10: a board with no clock reboots within its lease, and is matched at once") {
  CountReader<> reader{a, "t"};
  const SimulatedOptions board{.address = Ipv4Address{10, 0, 0, 77}, .wall_clock = false};
  std::deque<Participant<Simulated, FixedConfig<>>> lives;
  std::deque<CountWriter<KeepLast<1, Fixed<Capacity{.instances = 1}>>>> writers;
  for (const std::uint32_t life : from_to(1, 3)) {
    auto& writer = writers.emplace_back(lives.emplace_back(Simulated{network, board}), "t");
    CHECK(network.run_until([&] { return writer.matched() == 1; }, 5ms));
    write_all(writer, {life});
    settle();
    const auto received = reader.take();
    REQUIRE(received);
    CHECK(received->sample.value == life);
    CHECK_FALSE(received->info.source_timestamp);
    network.kill(*board.address);
  }
  CHECK(lives[0].guid() != lives[1].guid());
}

TEST_CASE_METHOD(TwoHosts,
                 "scenario 11: reordered copies of announcements neither restart nor undo anything") {
  settle();
  const Events events{a};
  Phantom phantom;
  const Phantom stale = phantom;
  phantom.info.lease = 20s;
  phantom.announce(network, 2);
  stale.announce(network, 1);
  phantom.address = Locator::udp_v4({10, 8, 8, 8}, 7410);
  phantom.announce(network, 2);
  network.run_for(19s);
  CHECK(events.lines == Lines{"found"});
  phantom.info.lease = 1s;
  phantom.announce(network, 3);
  network.run_for(1s);
  CHECK(events.lines == Lines{"found", "lease expired"});
}

TEST_CASE_METHOD(TwoHosts, "scenario 12: a step of the wall clock moves no lease and drops no sample") {
  const Events events{b};
  CountWriter<> writer{a, "t"};
  CountReader<> reader{b, "t"};
  await_match(writer);
  std::uint32_t value = 0;
  for (const Duration step : {Duration{1h}, Duration{-2h}}) {
    for (Node* node : {&a, &b}) {
      network.step_wall_clock(node->transport().host(), step);
      write_all(writer, {++value});
      network.run_for(15s);
    }
  }
  CHECK(take_all(reader) == from_to(1, 4));

  write_all(writer, {0});
  network.kill(a.transport().host());
  network.step_wall_clock(b.transport().host(), GENERATE(1h, -1h));
  network.run_for(10s);
  CHECK(events.lines == Lines{"found"});
  network.run_for(1ms);
  CHECK(events.lines == Lines{"found", "lease expired"});
}

TEST_CASE_METHOD(TwoHosts, "announcements that are of no use are reported or counted") {
  settle();
  const Events events{a};
  Phantom phantom;
  SECTION("no usable locator, until a later copy has one") {
    const Phantom reachable = phantom;
    const Locator loopback = Locator::udp_v4({127, 0, 0, 1}, 7410);
    phantom.info.metatraffic_unicast = LocatorView{{&loopback, 1}};
    phantom.announce(network, 1);
    phantom.announce(network, 1);
    CHECK(a.discovery_counters().unreachable_participants == 1);
    reachable.announce(network, 1);
    CHECK(events.lines == Lines{"unreachable", "found"});
  }
  SECTION("another domain") {
    phantom.info.domain = 1;
    phantom.announce(network, 1);
    CHECK(a.discovery_counters().foreign_announcements == 1);
    CHECK(events.lines.empty());
  }
  SECTION("sent for another participant") {
    const GuidPrefix impostor{{7}};
    phantom.announce(network, 1, &impostor);
    CHECK(a.discovery_counters().rejected_announcements == 1);
    CHECK(events.lines.empty());
  }
  SECTION("not RTPS") {
    network.inject(phantom.address, a.transport().locators().self, std::array<std::uint8_t, 30>{});
    settle();
    CHECK(a.traffic().foreign_datagrams == 1);
  }
}

TEST_CASE_METHOD(TwoHosts, "a mismatch is reported once at each end, with the policy and both values") {
  Node& other = GENERATE(true, false) ? a : b;
  const bool reader_first = GENERATE(true, false);
  std::optional<CountWriter<KeepAll<>, BestEffort>> writer;
  std::optional<CountReader<KeepAll<TransientLocal>>> reader;
  Lines reports;
  const auto report = [&](const Mismatch& mismatch) {
    CHECK(mismatch.policy == QosPolicyId::type_name);
    CHECK(mismatch.writer.guid == writer->guid());
    reports.push_back(to_string(mismatch));
  };
  for (const bool first : {true, false}) {
    if (first == reader_first)
      reader.emplace(other, "t", ReaderOptions{.type_name = "Odd\x1b[2J"}).on_mismatch(report);
    if (first != reader_first) writer.emplace(a, "t").on_mismatch(report);
    network.run_for(5s);
  }
  CHECK(reports == Lines(2,
                         "topic t: type name is test::Count at the writer but Odd\\x1b[2J at the reader; "
                         "reliability is best-effort at the writer but reliable at the reader; "
                         "durability is volatile at the writer but transient-local at the reader"));
  CHECK(writer->status().mismatches == 1);
  CHECK(writer->matched() + reader->matched() == 0);
}

TEST_CASE_METHOD(TwoHosts, "partitions and topics separate without a mismatch") {
  const CountWriter<> writer{a, "t", {.partitions = {"lab", "field/7"}}};
  const CountReader<> exact{b, "t", {.partitions = {"x", "lab"}}};
  const CountReader<> pattern{b, "t", {.partitions = {"field/*"}}};
  const CountReader<> unnamed{b, "t"};
  const CountReader<> elsewhere{b, "u", {.partitions = {"lab"}}};
  settle();
  CHECK(exact.matched() + pattern.matched() == 2);
  CHECK(writer.matched() == 2);
  CHECK(writer.status().mismatches == 0);
}

TEST_CASE_METHOD(TwoHosts,
                 "matches are reported as they begin and end, and a late participant sees no dead endpoint") {
  CountWriter<> writer{a, "t"};
  Lines events;
  Guid expected;
  writer.on_match([&](const MatchEvent& event) {
    CHECK(event.remote == expected);
    events.push_back((event.matched ? "+" : "-") + std::to_string(event.count));
  });
  for (int i = 0; i < 2; ++i) {
    {
      const CountReader<> reader{b, "t"};
      expected = reader.guid();
      settle();
    }
    network.run_for(1ms);
  }
  CHECK(events == Lines{"+1", "-0", "+1", "-0"});

  Node late{Simulated{network}};
  CountWriter<KeepAll<>, BestEffort> probe{late, "t"};
  settle();
  CHECK(probe.status().mismatches == 0);
}

TEST_CASE_METHOD(TwoHosts, "a participant with fixed storage matches late endpoints, and refuses a surplus") {
  const CountWriter<> remote{a, "t"};
  using Small = KeepLast<1, Fixed<Capacity{.instances = 1, .name_bytes = 300}>>;
  Participant<Simulated, FixedConfig<ParticipantCapacity{.participants = 2, .writers = 1, .readers = 2}>>
      board{Simulated{network}};
  settle();
  CHECK(setup_error([&] {
          CountReader<Small>{board, std::string(250, 't')};
        }) == Error::announcement_too_large);
  const CountReader<Small> first{board, "t"};
  const CountReader<Small> second{board, "t"};
  const CountWriter<Small> only{board, "u"};
  CHECK(setup_error([&] { CountReader<Small>{board, "t"}; }) == Error::too_many_endpoints);
  CHECK(setup_error([&] { CountWriter<Small>{board, "u"}; }) == Error::too_many_endpoints);
  settle();
  CHECK(first.matched() + second.matched() == 2);

  Node surplus{Simulated{network}};
  const CountReader<> waiting{surplus, "u"};
  settle();
  CHECK(board.discovery_counters().refused_participants > 0);
  CHECK(only.matched() == 0);
  await_match(only, waiting);
  CHECK(first.matched() + second.matched() == 2);
}

TEST_CASE("announcements of endpoints have a timestamp, by which Fast DDS orders them") {
  SimulatedNetwork network;
  std::size_t announcements = 0;
  network.set_tap([&](const SimulatedDatagram& datagram) {
    wire::MessageReceiver receiver{datagram.bytes};
    while (const wire::Submessage* submessage = receiver.next()) {
      const auto* data = submessage->as<wire::Data>();
      if (data == nullptr || data->change.writer.entity == EntityId::spdp_writer) continue;
      ++announcements;
      CHECK(data->change.source_timestamp.has_value());
    }
  });
  Node one{Simulated{network}};
  const Node other{Simulated{network}};
  const CountWriter<> writer{one, "t"};
  const CountReader<> reader{one, "t"};
  network.run_for(1s);
  network.set_tap(nullptr);
  CHECK(announcements >= 2);
}

TEST_CASE("twenty participants converge on a lossy network") {
  SimulatedNetwork network{GENERATE(1U, 2U)};
  network.set_faults({.loss = 0.2, .jitter = 5ms, .duplication = 0.05});
  std::deque<Node> nodes;
  std::deque<CountWriter<>> writers;
  std::deque<CountReader<>> readers;
  for (int i = 0; i < 20; ++i) {
    writers.emplace_back(nodes.emplace_back(Simulated{network}), "t");
    readers.emplace_back(nodes.back(), "t");
  }
  network.run_for(6s);
  for (auto& writer : writers) {
    REQUIRE(writer.matched() == 20);
    write_all(writer, {1});
  }
  network.run_for(3s);
  for (auto& reader : readers) CHECK(reader.size() == 20);
}
