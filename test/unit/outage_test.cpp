// Stalls and outages that outlast a lease, and restarts.

#include "programs.hpp"
#include "script.hpp"

TEST_CASE_METHOD(Programs,
                 "after a stall past its lease a writer sends only into matches that are made anew") {
  const auto check = [&](auto&& writer, auto&& reader) {
    int lost_peers = 0;
    a->on_participant_lost([&](const ParticipantInfo&, LossReason) { ++lost_peers; });
    await_match(writer, reader);
    for (const std::uint32_t value : from_to(1, 3)) {
      sleep(12s);
      REQUIRE(reader.matched() == 0);
      const Instant start = network.now();
      write_all(writer, {value});
      CAPTURE(writer.description().topic_name);
      CHECK((network.now() - start) / 1ms < 20);
      sleep(1ms);
      CHECK(take_all(reader) == Values{value});
    }
    network.run_for(20s);
    CHECK(lost_peers == 0);
    a->on_participant_lost(nullptr);
  };
  check(CountWriter<>{*a, "reliable"}, CountReader<>{b, "reliable"});
  check(CountWriter<KeepLast<1>, BestEffort>{*a, "plain"}, CountReader<KeepAll<>, BestEffort>{b, "plain"});
}

TEST_CASE_METHOD(Programs, "a peer is asked before it is lost, when a stall has overflowed the socket") {
  const CountWriter<> writer{*a, "t"};
  const CountReader<> reader{b, "t"};
  await_match(writer);
  a->on_participant_lost([](const ParticipantInfo&, LossReason) { FAIL("the peer is alive"); });
  const std::vector<std::uint8_t> noise(1000);
  for (int i = 0; i < 500; ++i) network.inject({}, a->transport().locators().self, noise);
  sleep(12s);
  network.run_for(20s);
  CHECK(writer.matched() == 1);
}

TEST_CASE_METHOD(Programs, "an outage past the lease loses only what the history has no room for") {
  const auto [room, retention, kept] =
      GENERATE(std::tuple{5000U, 60s, 1500U}, std::tuple{1200U, 60s, 1200U}, std::tuple{5000U, 1s, 0U});
  CountWriter<> writer{*a, "t", {.limits = {.max_samples = room}, .reader_retention = retention}};
  CountReader<> reader{b, "t"};
  await_match(writer);
  write_all(writer, {0});
  REQUIRE(writer.wait_acknowledged(1s));
  network.partition(writing_host, reading_host);
  for (const std::uint32_t value : from_to(1, 1500)) {
    write_all(writer, {value});
    network.run_for(10ms);
  }
  REQUIRE(writer.matched() + reader.matched() == 0);
  network.heal();
  await_match(writer, reader);
  write_all(writer, {1501});
  CHECK(bool{writer.wait_acknowledged(5s)} == (kept == 1500));
  // The last write finds the history empty again, and so displaces nothing.
  Values expected = from_to(1501 - kept, 1501);
  expected.insert(expected.begin(), 0);
  CHECK(take_all(reader) == expected);
  CHECK(reader.status().lost == 1500 - kept);
  CHECK(writer.size() == 0);
}

TEST_CASE_METHOD(Programs,
                 "a link that fails again before the reader has answered costs no retained sample") {
  CountWriter<> writer{*a, "t"};
  CountReader<> reader{b, "t"};
  await_match(writer);
  network.partition(writing_host, reading_host);
  network.run_for(12s);
  write_all(writer, from_to(1, 20));
  const Locator user_port = a->transport().locators().self;
  network.set_filter([&](const SimulatedDatagram& datagram) { return datagram.destination != user_port; });
  network.heal();
  await_match(reader);
  network.partition(writing_host, reading_host);
  network.set_filter({});
  network.run_for(15s);
  network.heal();
  await_match(writer, reader);
  CHECK(take_all(reader) == from_to(1, 20));
}

TEST_CASE_METHOD(Programs, "a wait fails if a lost reader is matched again and never answers") {
  // The shorter retention ends before the reader has become inactive.
  CountWriter<> writer{*a, "t", {.reader_retention = GENERATE(as<Duration>{}, 8s, 300s)}};
  const CountReader<> reader{b, "t"};
  await_match(writer);
  network.partition(writing_host, reading_host);
  write_all(writer, {1});
  REQUIRE(network.run_until([&] { return writer.matched() == 0; }, 12s));
  const Locator user_port = a->transport().locators().self;
  network.set_filter([&](const SimulatedDatagram& datagram) { return datagram.destination != user_port; });
  network.heal();
  network.run_for(30s);
  CHECK(writer.wait_acknowledged(1s).error() == Error::reader_left);
  network.set_filter({});
}

TEST_CASE_METHOD(Script, "a reader that has every change and asks for a HEARTBEAT gets one") {
  auto& writer = add_writer();
  const Personality as = GENERATE(personality::rtpskit, personality::embedded_rtps);
  match(writer, {.as = as});
  ack(1);
  ack(1);
  write_all(writer, {1});
  advance(1ms);
  ack(2);
  REQUIRE(advance(1s).empty());
  // A reader that never sets the Final flag has not asked.
  CHECK(receive(wire::AckNack{set_of(2), ++count, false}) == (as.never_sets_final ? "" : "HB(2..1)"));
  CHECK(advance(1s).empty());
}

TEMPLATE_TEST_CASE("a static writer that restarts is heard without a boot count", "", Reliable, BestEffort) {
  constexpr EntityId writer_id = make_entity_id(1, EntityKind::writer_with_key);
  constexpr EntityId reader_id = make_entity_id(1, EntityKind::reader_with_key);
  const StaticPeer board{GuidPrefix{{0, 0, 1}}, Locator::udp_v4({10, 0, 0, 1}, 7411)};
  const StaticPeer station{GuidPrefix{{0, 0, 2}}, Locator::udp_v4({10, 0, 0, 2}, 7411)};
  const bool has_clock = GENERATE(true, false);
  const ReliabilityKind kind = detail::fixed_qos<TestType>().reliability;
  SimulatedNetwork network;
  network.set_faults({.duplication = 0.5});
  StaticParticipant display{Simulated{network, {.address = station.locator.ip_v4()}},
                            {.prefix = station.prefix}};
  CountReader<KeepAll<>, TestType> reader{display, "t", {.entity_id = reader_id}};
  REQUIRE(display.match(reader, board, {writer_id, kind}));
  for (const Values& life : {from_to(1, 20), from_to(21, 21), from_to(31, 70)}) {
    StaticParticipant sensor{Simulated{network, {.address = board.locator.ip_v4(), .wall_clock = has_clock}},
                             {.prefix = board.prefix}};
    CountWriter<KeepAll<>, TestType> writer{sensor, "t", {.entity_id = writer_id}};
    REQUIRE(sensor.match(writer, station, {reader_id, kind}));
    write_all(writer, life);
    network.run_for(1s);
    CHECK(take_all(reader) == life);
  }
}
