// What must hold when peers pause, forget each other or cannot take what they ask for.

#include <rtpskit/features/multicast.hpp>
#include "script.hpp"

TEST_CASE("an endpoint that ended while its participant had forgotten us leaves no ghost") {
  const auto check = [](auto config, std::size_t churn) {
    SimulatedNetwork network;
    Participant<Simulated, decltype(config)> sleeper{Simulated{network}};
    Node other{Simulated{network}, {.lease = 1h}};
    CountWriter<KeepAll<Fixed<Capacity{.instances = 1}>>> writer{sleeper, "t"};
    std::optional<CountReader<>> ghost{std::in_place, other, "t"};
    CountReader<> alive{other, "t"};
    network.run_for(1s);
    REQUIRE(writer.matched() == 2);

    network.pause(sleeper.transport().host());
    network.run_for(15s);
    ghost.reset();
    // Enough of this, and the news of its end is no longer kept.
    for (std::size_t i = 0; i < churn; ++i) CountReader<>{other, "u"};
    network.run_for(1s);
    network.resume(sleeper.transport().host());
    network.run_for(5s);
    CHECK(writer.matched() == 1);
    write_all(writer, {1});
    network.run_for(1s);
    CHECK(writer.size() == 0);
    CHECK(take_all(alive) == Values{1});
  };
  const std::size_t churn = GENERATE(0U, 300U);
  check(HeapConfig{}, churn);
  check(FixedConfig<>{}, churn);
}

TEST_CASE_METHOD(TwoHosts,
                 "a reader that forgot its writer is not shown again what it had not acknowledged") {
  Node patient{Simulated{network}, {.lease = 1h}};
  CountWriter<> writer{a, "t"};
  CountReader<> reader{patient, "t"};
  await_match(writer);
  write_all(writer, {1, 2, 3});
  network.run_for(1ms);
  network.partition(a.transport().host(), patient.transport().host());
  network.run_for(15s);
  REQUIRE(reader.matched() == 0);
  write_all(writer, {4});
  network.heal();
  network.run_for(5s);
  CHECK(take_all(reader) == from_to(1, 4));
}

TEST_CASE_METHOD(Script, "a writer that starts anew under its old name is heard from its start") {
  CountReader<> reader{node, "t"};
  match(reader);
  for (const std::uint32_t number : from_to(1, 5)) data(number);
  unmatch();
  match(reader);
  CHECK(heartbeat(1, 1) == "ACK(1: 1)?");
}

TEST_CASE_METHOD(TwoHosts, "a writer that reuses an entity id is not taken for its predecessor") {
  CountReader<> reader{b, "t"};
  const WriterOptions chosen{.entity_id = make_entity_id(77, EntityKind::writer_with_key)};
  std::optional<CountWriter<>> writer{std::in_place, a, "t", chosen};
  await_match(*writer);
  write_all(*writer, {1, 2, 3});
  settle();
  network.partition(a.transport().host(), b.transport().host());
  writer.emplace(a, "t", chosen);
  settle();
  network.heal();
  await_match(*writer);
  write_all(*writer, {4, 5});
  network.run_for(1s);
  CHECK(take_all(reader) == from_to(1, 5));
}

TEST_CASE_METHOD(TwoHosts, "a destroyed writer's last samples reach the readers of its own participant") {
  CountReader<> reader{a, "t"};
  {
    CountWriter<> writer{a, "t"};
    if (GENERATE(true, false)) settle();
    write_all(writer, {1, 2, 3});
  }
  settle();
  CHECK(take_all(reader) == Values{1, 2, 3});
  CHECK(reader.matched() == 0);
}

TEST_CASE_METHOD(TwoHosts,
                 "an awaited write takes the room that an acknowledgement or a departure has just made") {
  CountWriter<> source{b, "in"};
  CountReader<> input{a, "in"};
  CountWriter<> relay{a, "out", {.limits = {.max_samples = 1}}};
  std::optional<CountReader<>> sink{std::in_place, b, "out"};
  int written = 0;
  input.on_sample([&](const Count& sample, const SampleInfo&) {
    relay.async_write(sample, [&](Result<SequenceNumber> result) { written += result ? 1 : 0; });
  });
  sink->on_sample([&](const Count& sample, const SampleInfo&) {
    if (sample.value < 100) write_all(source, {sample.value + 1});
    if (sample.value == 100) write_all(source, {101, 102, 103});
    if (sample.value == 101) sink.reset();
  });
  await_match(source, relay);
  write_all(source, {1});
  network.run_for(5s);
  CHECK(written == 103);
}

TEST_CASE_METHOD(TwoHosts, "a path that drops every large datagram causes no storm") {
  const auto check = [&](auto& writer) {
    BlobReader<> reader{b, "t"};
    settle();
    network.set_filter([](const SimulatedDatagram& datagram) { return datagram.bytes.size() < 1000; });
    REQUIRE(writer.write(make_blob(GENERATE(1200U, 2000U))));
    // The search for the path's MTU ends within this time, and the sample is then cut anew.
    network.run_for(2s);
    network.reset_totals();
    network.run_for(1s);
    CHECK(network.totals().datagrams < 60);
    network.set_filter({});
    network.run_for(200ms);
    CHECK(reader.size() == 1);
  };
  SECTION("from a stateful writer") {
    BlobWriter<> writer{a, "t"};
    check(writer);
  }
  SECTION("from a stateless one") {
    BlobWriter<KeepLast<1>, StatelessReliable> writer{a, "t"};
    check(writer);
  }
}

TEST_CASE_METHOD(TwoHosts,
                 "requests that cross a repair on a long path do not have it sent again and again") {
  CountWriter<> writer{a, "t"};
  CountReader<> reader{b, "t"};
  await_match(writer);
  std::size_t sent = 0;
  network.set_tap([&](const SimulatedDatagram& datagram) {
    wire::MessageReceiver receiver{datagram.bytes};
    while (const auto* submessage = receiver.next())
      sent += submessage->as<wire::Data>() != nullptr ? 1U : 0U;
  });
  network.set_faults({.loss = 0.1, .delay = 20ms});
  for (const std::uint32_t value : from_to(1, 2000)) {
    write_all(writer, {value});
    network.run_for(1ms);
  }
  network.run_for(1s);
  network.set_tap({});
  CHECK(reader.size() == 2000);
  CHECK(sent < 2600);
}

TEST_CASE_METHOD(
    Script,
    "a sample far from both ends of a long queue of early ones is dropped, and requested in its turn") {
  CountReader<> reader{node, "t"};
  match(reader);
  for (const std::uint32_t number : from_to(2, 3000)) {
    if (number != 1500 && number != 2990) data(number);
  }
  for (const unsigned number : {1500U, 1501U, 2990U, 1U}) data(number);
  CHECK(heartbeat(1, 3000) == "ACK(1500: 1500)?");
  data(1500);
  CHECK(take_all(reader) == from_to(1, 3000));
}

TEST_CASE("the timings of endpoint discovery can be set") {
  const auto time_to_match = [](const ParticipantOptions& options, bool lose_first_heartbeats) {
    SimulatedNetwork network;
    Node first{Simulated{network}, options};
    Node second{Simulated{network}, options};
    network.run_for(1s);
    const CountReader<KeepAll<>, BestEffort> reader{second, "t"};
    if (lose_first_heartbeats) network.partition(first.transport().host(), second.transport().host());
    const CountWriter<> writer{first, "t"};
    network.run_for(1ms);
    network.heal();
    const Instant start = network.now();
    REQUIRE(network.run_until([&] { return reader.matched() == 1; }, 5s));
    return (network.now() - start) / 10ms * 10;
  };
  CHECK(time_to_match({}, false) == 0);
  CHECK(time_to_match({}, true) == 90);
  CHECK(time_to_match({.sedp_writer_timing = {.heartbeat_period = 160ms}}, true) == 150);
  CHECK(time_to_match({.sedp_reader_timing = {.heartbeat_response_delay = 41ms}}, true) == 140);
}

TEST_CASE("an end that is missed while the announcements are requested again leaves no ghost") {
  SimulatedNetwork network;
  Participant<Simulated, FixedConfig<>> board{Simulated{network}};
  Participant<Simulated, FixedConfig<>> other{Simulated{network}, {.lease = 1h}};
  CountReader<> reader{board, "t"};
  std::optional<CountWriter<>> ghost{std::in_place, other, "t"};
  network.run_for(1s);
  REQUIRE(reader.matched() == 1);
  network.partition(board.transport().host(), other.transport().host());
  network.run_for(15s);
  ghost.reset();
  const CountWriter<> late{board, "u"};
  network.run_for(1s);
  network.heal();
  network.run_for(10s);
  CHECK(reader.matched() == 0);
}

TEMPLATE_TEST_CASE("fragments that were cut for several readers fit those that repair them", "", Reliable,
                   StatelessReliable) {
  TwoHosts hosts;
  BlobWriter<KeepLast<1>, TestType, Multicast> writer{hosts.a, "t"};
  BlobReader<KeepAll<>, Reliable, Multicast> plain{hosts.b, "t"};
  BlobReader<KeepAll<>, Reliable, Multicast> curious{hosts.b, "t", {.expects_inline_qos = true}};
  hosts.settle();
  int large = 0;
  hosts.network.set_filter(
      [&](const SimulatedDatagram& datagram) { return datagram.bytes.size() < 1000 || ++large > 2; });
  REQUIRE(writer.write(make_blob(5000)));
  hosts.network.run_for(2s);
  for (auto* reader : {&plain, &curious}) {
    const auto received = reader->take();
    REQUIRE(received);
    CHECK(received->sample == make_blob(5000));
  }
}

TEST_CASE_METHOD(TwoHosts, "what a stateless writer tells a volatile reader costs its neighbour no history") {
  CountWriter<KeepLast<4, TransientLocal>, StatelessReliable> writer{a, "t"};
  write_all(writer, {1, 2});
  const CountReader<> early{b, "t"};
  settle();
  network.partition_one_way(b.transport().host(), a.transport().host());
  CountReader<KeepAll<TransientLocal>> late{b, "t"};
  network.run_for(1s);
  network.heal();
  network.run_for(1s);
  CHECK(take_all(late) == Values{1, 2});
}

TEST_CASE_METHOD(Script, "a stateless writer takes no reader that would leave it no room for a request") {
  CountWriter<KeepLast<1, Fixed<Capacity{.instances = 1, .matches = 1}>>, StatelessReliable> writer{node,
                                                                                                    "t"};
  match(writer, {.key = 1});
  match(writer, {.key = 2});
  match(writer, {.key = 1});
  write_all(writer, {1});
  advance(1ms);
  CHECK(ack(1, {1}) == "DATA(1)");
}

TEST_CASE("a crowded table keeps a former partner until that has heard of the end of their match") {
  SimulatedNetwork network;
  Participant<Simulated, FixedConfig<ParticipantCapacity{.participants = 1}>> board{Simulated{network}};
  Node first{Simulated{network}};
  std::optional<CountReader<>> reader{std::in_place, board, "t"};
  CountWriter<> writer{first, "t"};
  const CountWriter<> output{board, "u"};
  network.run_for(1s);
  Node second{Simulated{network}};
  const CountReader<> input{second, "u"};
  network.run_for(5s);
  REQUIRE(writer.matched() == 1);
  network.partition(board.transport().host(), first.transport().host());
  reader.reset();
  network.run_for(1s);
  network.heal();
  network.run_for(15s);
  CHECK(writer.matched() == 0);
  CHECK(input.matched() == 1);
}

TEST_CASE("the last to be displaced from a crowded table is let in again") {
  SimulatedNetwork network;
  Participant<Simulated, FixedConfig<ParticipantCapacity{.participants = 1}>> board{Simulated{network}};
  const CountReader<> reader{board, "t"};
  {
    const Node first{Simulated{network}};
    const Node refused{Simulated{network}};
    network.run_for(50ms);
  }
  // The table counts as crowded for a minute.
  network.run_for(59s + GENERATE(range(0, 5)) * 200ms);
  Node last{Simulated{network}};
  network.run_for(30s);
  const CountWriter<> writer{last, "t"};
  network.run_for(10s);
  CHECK(reader.matched() == 1);
}

TEST_CASE_METHOD(Script, "a repair for one reader does not suppress the request of another") {
  CountWriter<> writer{node, "t", {.timing = {.nack_suppression_duration = 20ms}}};
  for (const std::uint32_t key : {1U, 2U}) {
    match(writer, {.key = key});
    ack(1);
  }
  write_all(writer, {1});
  advance(30ms);
  for (const std::uint32_t key : {1U, 2U}) {
    match(writer, {.key = key});
    CHECK(ack(1, {1}) == "DATA(1) HB(1..1)?");
    CHECK(ack(1, {1}).empty());
  }
}

TEST_CASE_METHOD(Script,
                 "a volatile reader counts a gap between two samples, though no HEARTBEAT came first") {
  CountReader<> reader{node, "t"};
  match(reader);
  data(1);
  heartbeat(3, 3);
  data(3);
  CHECK(take_all(reader) == Values{1, 3});
  CHECK(reader.status().lost == 1);
}

TEST_CASE("an announcement is acknowledged once the endpoint that refused it ends, even in a callback") {
  SimulatedNetwork network;
  Participant<Simulated, FixedConfig<>> board{Simulated{network}};
  Node other{Simulated{network}};
  std::optional<CountReader<KeepLast<1, Fixed<Capacity{.instances = 1, .matches = 1}>>>> reader;
  reader.emplace(board, "t").on_match([&](const MatchEvent& event) {
    if (!event.matched) reader.reset();
  });
  std::optional<CountWriter<>> first{std::in_place, other, "t"};
  const CountWriter<> surplus{other, "t"};
  network.run_for(1s);
  first.reset();
  network.run_for(1s);
  REQUIRE(!reader);
  network.reset_totals();
  network.run_for(5s);
  CHECK(network.totals().datagrams == network.totals().multicast_datagrams);
}

TEST_CASE("a reader that overheard a writer's multicast does not take it for restarted") {
  SimulatedNetwork network;
  Node source{Simulated{network}};
  Node audience{Simulated{network}};
  Node mute{Simulated{network}, {.lease = 1h}};
  CountWriter<KeepAll<>, Reliable, Multicast> writer{source, "t"};
  const CountReader<KeepAll<>, Reliable, Multicast> first{audience, "t"};
  const CountReader<KeepAll<>, Reliable, Multicast> second{audience, "t"};
  network.run_for(1s);
  // The writer hears of it, but none of its answers.
  network.set_filter([&](const SimulatedDatagram& datagram) {
    wire::MessageReceiver receiver{datagram.bytes};
    const wire::Submessage* submessage = receiver.next();
    return submessage->as<wire::AckNack>() == nullptr || submessage->route.writer != writer.guid().entity;
  });
  CountReader<KeepAll<>, Reliable, Multicast> reader{mute, "t", {.timing = {.request_retry_period = 1h}}};
  network.run_for(1s);
  write_all(writer, {1, 2, 3});
  network.run_for(1s);
  REQUIRE(take_all(reader) == from_to(1, 3));
  REQUIRE(writer.matched() == 2);
  mute.dispatcher().unmatch_all(writer.guid());
  network.run_for(1ms);
  const Peer peer{source.guid().prefix};
  const Locator locator = source.transport().locators().self;
  const EndpointData description = writer.description();
  mute.dispatcher().match(reader, {&peer, &locator, writer.guid().entity, true}, &description);
  network.set_filter({});
  network.run_for(1s);
  CHECK(writer.matched() == 3);
  CHECK(take_all(reader).empty());
  mute.close();
}

TEST_CASE("a reader that has overheard a neighbour's multicast is not shown it again after an outage") {
  SimulatedNetwork network;
  Node source{Simulated{network}, {.lease = 1s}};
  Node sink{Simulated{network}, {.lease = 60s}};
  CountWriter<KeepAll<>, Reliable, Multicast> writer{source, "t"};
  const CountReader<KeepAll<>, Reliable, Multicast> one{sink, "t"};
  const CountReader<KeepAll<>, Reliable, Multicast> other{sink, "t"};
  network.run_for(1s);
  CountReader<> late{sink, "t"};
  // The writer knows of it, and never hears it answer.
  network.set_filter([&](const SimulatedDatagram& datagram) {
    wire::MessageReceiver receiver{datagram.bytes};
    while (const wire::Submessage* submessage = receiver.next()) {
      if (submessage->is_from_reader() && submessage->sender() == late.guid().entity) return false;
    }
    return true;
  });
  network.run_for(50ms);
  write_all(writer, {1});
  network.run_for(50ms);
  REQUIRE(take_all(late) == Values{1});

  network.partition(source.transport().host(), sink.transport().host());
  REQUIRE(network.run_until([&] { return late.matched() == 0; }, 2s));
  network.heal();
  network.set_filter({});
  network.run_for(3s);
  write_all(writer, {2});
  network.run_for(1s);
  CHECK(take_all(late) == Values{2});
}
