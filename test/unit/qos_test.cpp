#include <rtpskit/features.hpp>
#include "script.hpp"

namespace {

using Lines = std::vector<std::string>;

// One type of each, with every feature and neutral settings, keeps the compile time down.
using Small = KeepAll<Fixed<Capacity{.instances = 2, .samples = 16}>>;
template <class History = RuntimeHistory>
using FullWriter = CountWriter<History, RuntimeReliability, Deadline, Lifespan, Liveliness, Ownership,
                               DestinationOrder, Metadata>;
template <class History = RuntimeHistory>
using FullReader = CountReader<History, RuntimeReliability, Deadline, Lifespan, Liveliness, Ownership,
                               DestinationOrder, Metadata>;

constexpr RuntimeHistory keep_all{HistoryKind::keep_all};
constexpr RuntimeHistory durable{HistoryKind::keep_all, 1, DurabilityKind::transient_local};
constexpr Ownership shared{.kind = OwnershipKind::shared};
constexpr DestinationOrder by_arrival{DestinationOrderKind::by_reception_timestamp};

}  // namespace

TEST_CASE_METHOD(TwoHosts, "a deadline is missed once a period, for each instance, until it ends") {
  FullWriter<Small> writer{a, "t", {}, Deadline{100ms}};
  FullReader<Small> reader{b, "t", {}, Deadline{150ms}};
  Lines missed;
  Instant start;
  const auto noting = [&](const char* who) {
    return [&missed, &start, this, who](const DeadlineMissed& miss) {
      missed.push_back(who + std::to_string(miss.instance.bytes[3]) + "@" +
                       std::to_string((network.now() - start) / 1ms));
    };
  };
  writer.feature<Deadline>().on_missed(noting("w"));
  reader.feature<Deadline>().on_missed(noting("r"));
  network.run_for(1s);
  start = network.now();
  write_all(writer, {0}, 1);
  for (int i = 0; i < 4; ++i) {
    write_all(writer, {0}, 2);
    network.run_for(80ms);
  }
  CHECK(writer.write({3, 0}).error() == Error::too_many_instances);
  REQUIRE(writer.dispose({1, 0}));
  network.run_for(80ms);
  REQUIRE(writer.unregister({2, 0}));
  network.run_for(5s);
  CHECK(missed == Lines{"w1@100", "r1@150", "w1@200", "w1@300", "r1@300", "w2@340", "r2@390"});
  CHECK(reader.feature<Deadline>().missed() == 3);
}

TEST_CASE_METHOD(TwoHosts, "samples expire at the writer and at the reader, but disposals do not") {
  FullWriter<> writer{a, "t", {}, durable, Lifespan{250ms}};
  FullReader<> early{b, "t", {}, keep_all};
  await_match(writer);
  REQUIRE(writer.dispose({7, 0}));
  for (const std::uint32_t value : from_to(1, 5)) {
    write_all(writer, {value});
    network.run_for(100ms);
  }
  FullReader<> late{b, "t", {}, durable};
  network.run_for(10ms);
  CHECK(early.size() == 2);
  CHECK(take_all(early) == Values{4, 5});
  CHECK(early.feature<Lifespan>().expired() == 3);
  CHECK(late.instance_state(instance_of(Count{7, 0})) == InstanceState::disposed);
  // The age that they came with counts.
  network.run_for(50ms);
  CHECK(take_all(late) == Values{5});
  network.run_for(1s);
  CHECK(writer.size() == 1);

  REQUIRE(writer.write({0, 6}, *a.transport().wall_time() - 1s));
  settle();
  CHECK(early.size() == 0);
  CHECK(setup_error([&] { FullReader<>{b, "t", {}, Lifespan{1s}}; }) == Error::setting_of_other_role);
}

TEST_CASE_METHOD(TwoHosts, "the strongest writer owns an instance, and the next takes over when it fails") {
  Node c{Simulated{network}, {.lease = 2s}};
  FullWriter<> weak{a, "t", {}, Ownership{1}, Deadline{5s}};
  std::optional<FullWriter<>> strong;
  strong.emplace(c, "t", WriterOptions{}, Ownership{9}, Deadline{5s},
                 Liveliness{LivelinessKind::manual_by_topic, GENERATE(Duration::max(), Duration{1s})});
  FullReader<> reader{b, "t", {}, keep_all, Deadline{5s}};
  await_match(weak, *strong);
  const auto both_write = [&] {
    for (FullWriter<>* writer : {&weak, &*strong, &weak}) {
      write_all(*writer, {writer == &weak ? 1U : 9U});
      network.run_for(1ms);
    }
    return take_all(reader);
  };
  CHECK(both_write() == Values{1, 9});
  CHECK(both_write() == Values{9});
  write_all(weak, {2}, 2);
  REQUIRE(weak.dispose({0, 0}));
  settle();
  CHECK(take_all(reader) == Values{2});
  CHECK(reader.instance_state({}) == InstanceState::alive);

  const bool has_lease = strong->description().qos.liveliness_lease != infinite;
  Duration takes{};
  SECTION("by unregistering") { REQUIRE(strong->unregister({0, 0})); }
  SECTION("by leaving") { strong.reset(); }
  SECTION("by dying") {
    network.kill(c.transport().host());
    takes = has_lease ? 1s : 2s;
  }
  SECTION("by falling silent") { takes = has_lease ? 1s : 5s; }
  const Instant start = network.now();
  while (reader.size() == 0 && network.now() < start + 10s) {
    write_all(weak, {3});
    network.run_for(10ms);
  }
  CHECK(network.now() - start <= takes + 20ms);
  CHECK(network.now() - start >= takes - 500ms);
  CHECK(reader.take()->info.no_writers_generations == 0);
}

TEST_CASE_METHOD(TwoHosts,
                 "equal writers are ranked alike by all readers, and shared ownership hides nothing") {
  FullWriter<> first{a, "t"};
  FullWriter<> second{b, "t"};
  FullReader<> here{a, "t", {}, keep_all};
  FullReader<> there{b, "t", {}, keep_all};
  FullWriter<> sharing{a, "s", {}, shared};
  FullWriter<> also_sharing{b, "s", {}, shared};
  FullReader<> open{b, "s", {}, keep_all, shared};
  settle();
  for (int round = 0; round < 2; ++round) {
    for (auto* reader : {&here, &there, &open}) take_all(*reader);
    for (auto* writer : {&first, &sharing}) write_all(*writer, {1});
    settle();
    for (auto* writer : {&second, &also_sharing}) write_all(*writer, {2});
    settle();
  }
  const Values winner{first.guid() < second.guid() ? 1U : 2U};
  CHECK(take_all(here) == winner);
  CHECK(take_all(there) == winner);
  CHECK(take_all(open) == Values{1, 2});
}

TEST_CASE_METHOD(TwoHosts, "by source timestamp a late sample is dropped, and by reception it is not") {
  FullWriter<> writer{a, "t", {}, keep_all};
  FullReader<> ordered{b, "t", {}, keep_all};
  FullReader<> unordered{b, "t", {}, keep_all, by_arrival};
  settle();
  for (const std::uint32_t second : {5U, 3U, 5U, 6U})
    REQUIRE(writer.write({0, second}, Timestamp{second * 1s}));
  REQUIRE(writer.write({1, 1}, Timestamp{1s}));
  settle();
  CHECK(take_all(ordered) == Values{5, 5, 6, 1});
  CHECK(ordered.feature<DestinationOrder>().dropped() == 1);
  CHECK(take_all(unordered) == Values{5, 3, 5, 6, 1});
}

TEST_CASE_METHOD(TwoHosts, "a writer whose clock is set back goes on being shown, and rejoins that clock") {
  FullWriter<> writer{a, "t", {}, keep_all};
  FullReader<> reader{b, "t", {}, keep_all};
  await_match(writer);
  for (const std::uint32_t value : from_to(1, 50)) {
    write_all(writer, {value});
    network.run_for(1s);
    if (value == 5) network.step_wall_clock(a.transport().host(), -10s);
  }
  CHECK(take_all(reader) == from_to(1, 50));
  const auto now = a.transport().wall_time();
  write_all(writer, {51});
  settle();
  CHECK(std::chrono::abs(*reader.take()->info.source_timestamp - *now) < 1us);
}

namespace {

struct Watched : TwoHosts {
  Watched() {
    reader.feature<Liveliness>().on_changed([this](const LivelinessChanged& event) {
      events.push_back((event.alive ? "+" : "-") + std::to_string(event.alive_count) +
                       std::to_string(event.not_alive_count));
      last = event.writer;
    });
  }

  FullReader<> reader{b, "t"};
  Lines events;
  Guid last;
};

}  // namespace

TEST_CASE_METHOD(Watched, "scenario 19: of two automatic writers only the dead one expires, on time") {
  Node c{Simulated{network}};
  const Liveliness automatic{.lease = 400ms};
  const FullWriter<> survivor{a, "t", {}, automatic};
  FullWriter<> doomed{c, "t", {}, automatic};
  const FullWriter<> local{b, "t", {}, automatic};
  network.run_for(1min);
  CHECK(events == Lines{"+10", "+20", "+30"});
  write_all(doomed, {1});
  network.kill(c.transport().host());
  network.run_for(400ms);
  CHECK(events.size() == 3);
  network.run_for(1ms);
  CHECK(events.back() == "-21");
  CHECK(last == doomed.guid());
  CHECK(reader.instance_state({}) == InstanceState::no_writers);
  network.run_for(1min);
  CHECK(events.size() == 4);
  CHECK(reader.feature<Liveliness>().not_alive_count() == 0);
}

TEST_CASE_METHOD(Watched, "a manual writer lives by what asserts its kind, and lapses without it") {
  const LivelinessKind kind =
      GENERATE(LivelinessKind::manual_by_participant, LivelinessKind::manual_by_topic);
  Node& home = GENERATE(true, false) ? a : b;
  FullWriter<> writer{home, "t", {}, Liveliness{kind, 400ms}};
  const FullWriter<> automatic{home, "u", {}, Liveliness{.lease = 100ms}};
  CountWriter<> neighbour{home, "u"};
  int lapses = 0;
  writer.feature<Liveliness>().on_lost([&] { ++lapses; });
  const auto stays_alive = [&](auto assert_it) {
    writer.feature<Liveliness>().assert_liveliness();
    settle();
    events.clear();
    lapses = 0;
    for (int i = 0; i < 5; ++i) {
      assert_it();
      network.run_for(390ms);
    }
    CHECK(events == (lapses == 0 ? Lines{} : Lines{"-01"}));
    return lapses == 0;
  };
  settle();
  CHECK(stays_alive([&] { writer.feature<Liveliness>().assert_liveliness(); }));
  CHECK(stays_alive([&] { write_all(writer, {1}); }));
  CHECK_FALSE(stays_alive([] {}));
  CHECK(stays_alive([&] { home.assert_liveliness(); }) == (kind == LivelinessKind::manual_by_participant));
  CHECK(stays_alive([&] { write_all(neighbour, {1}); }) == (kind == LivelinessKind::manual_by_participant));
}

TEST_CASE_METHOD(TwoHosts,
                 "scenario 20: a flagged HEARTBEAT renews the lease, and an ordinary one does not") {
  const RuntimeReliability reliability{GENERATE(ReliabilityKind::reliable, ReliabilityKind::best_effort)};
  FullWriter<> writer{a, "t", {}, reliability, Liveliness{LivelinessKind::manual_by_topic, 500ms}};
  FullReader<> reader{b, "t", {}, reliability};
  settle();
  int flagged = 0;
  network.set_tap([&](const SimulatedDatagram& datagram) {
    wire::MessageReceiver receiver{datagram.bytes};
    while (const auto* submessage = receiver.next()) {
      const auto* heartbeat = submessage->as<wire::Heartbeat>();
      if (heartbeat != nullptr && heartbeat->liveliness && heartbeat->final) ++flagged;
    }
  });
  for (int i = 0; i < 10; ++i) {
    writer.feature<Liveliness>().assert_liveliness();
    network.run_for(400ms);
    REQUIRE(reader.feature<Liveliness>().alive_count() == 1);
  }
  network.set_tap({});
  CHECK(flagged == 10);
  // Unacknowledged, it keeps sending ordinary ones.
  network.partition_one_way(b.transport().host(), a.transport().host());
  write_all(writer, {1});
  network.run_for(600ms);
  CHECK(reader.feature<Liveliness>().not_alive_count() == 1);
}

TEST_CASE_METHOD(TwoHosts, "liveliness works in fixed storage, where the participant has the protocol") {
  Participant<Simulated, FixedConfig<>> without{Simulated{network}};
  CHECK(setup_error([&] { FullWriter<Small>{without, "t"}; }) == Error::no_liveliness_protocol);
  Participant<Simulated, FixedConfig<ParticipantCapacity{.liveliness = true}>> board{Simulated{network}};
  const FullWriter<Small> writer{board, "t", {}, Liveliness{.lease = 200ms}};
  FullReader<> reader{b, "t"};
  network.run_for(10s);
  CHECK(reader.feature<Liveliness>().alive_count() == 1);
}

TEST_CASE("user, topic and group data reach peers whole, in fragments if need be") {
  SimulatedNetwork network;
  const auto large = make_blob(20'000).bytes;
  const std::vector<std::uint8_t> small{1, 2, 3};
  Node listener{Simulated{network}};
  Node speaker{Simulated{network}, {.user_data = ByteView{large}.first(1000)}};
  // Other vendors do not reassemble a participant's announcement.
  CHECK(setup_error([&] {
          Node{Simulated{network}, {.user_data = large}};
        }) == Error::announcement_too_large);
  const FullWriter<> writer{speaker, "t", {}, Metadata{small, large, ByteView{small}.first(1)}};
  int checked = 0;
  listener.on_endpoint_discovered([&](const EndpointData& data) {
    CHECK(std::ranges::equal(data.user_data, small));
    CHECK(std::ranges::equal(data.topic_data, large));
    CHECK(data.group_data.size() == 1);
    ++checked;
  });
  listener.on_participant_lost([&](const ParticipantInfo& info, LossReason) {
    checked += std::ranges::equal(info.user_data, ByteView{large}.first(1000)) ? 1 : 0;
  });
  network.set_faults({.loss = 0.05});
  REQUIRE(network.run_until([&] { return checked == 1; }, 1min));
  speaker.close();
  network.run_for(11s);
  CHECK(checked == 2);
  CHECK(setup_error([&] {
          FullReader<Small>{listener, "t", {}, Metadata{large}};
        }) == Error::metadata_too_long);
  CHECK(setup_error([&] { FullReader<>{listener, "t", {}, Deadline{0s}}; }) == Error::invalid_timing);
}

TEST_CASE_METHOD(Script, "scenario 18: another vendor's hash does not split an instance") {
  CountReader<> reader{node, "t"};
  match(reader, {.as = personality::connext});
  std::array<std::uint8_t, 64> buffer{};
  const auto inline_qos = [&](bool with_hash, std::uint8_t status) {
    wire::ParameterListWriter list{buffer};
    if (with_hash) list.add(wire::ParameterId::key_hash).bytes(KeyHash{{0xaa}}.bytes);
    list.add(wire::ParameterId::status_info).bytes(std::array<std::uint8_t, 4>{0, 0, 0, status});
    return list.finish().written();
  };
  receive(wire::OutgoingData{{1}, {}, inline_qos(true, 0), serialized(Count{5, 1})});
  SECTION("by its hash") { receive(wire::OutgoingData{{2}, {}, inline_qos(true, 1), {}}); }
  SECTION("by its key") {
    receive(wire::OutgoingData{{2}, {}, inline_qos(false, 1), serialized(Count{5, 0}), true});
  }
  CHECK(reader.take()->info.instance == instance_of(Count{5, 0}));
  const auto notice = reader.take({.notices = true});
  REQUIRE(notice);
  CHECK(notice->info.instance == instance_of(Count{5, 0}));
  CHECK(notice->sample.key == 5);
}
