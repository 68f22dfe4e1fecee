// Scenes that the simulator has found, cut down to their cause.

#include "samples.hpp"

TEST_CASE("after a stall, best-effort samples reach a participant that withholds an acknowledgement") {
  SimulatedNetwork network;
  Node source{Simulated{network}};
  Participant<Simulated, FixedConfig<ParticipantCapacity{.participants = 2, .writers = 1, .readers = 2}>>
      board{Simulated{network}};
  CountWriter<> writer{source, "wanted"};
  CountReader<KeepAll<>, BestEffort> reader{board, "wanted"};
  const CountWriter<> first{source, "crowded"};
  const CountWriter<> second{source, "crowded"};
  const CountReader<KeepLast<1, Fixed<Capacity{.instances = 1, .matches = 1}>>> full{board, "crowded"};
  network.run_for(1s);
  REQUIRE(full.status().refused_matches > 0);

  source.transport().sleep_for(30s);
  network.run_for(1s);
  write_all(writer, {1});
  network.run_for(1s);
  CHECK(take_all(reader) == Values{1});
}

TEST_CASE_METHOD(TwoHosts,
                 "a wait finds its reader though discovery has callbacks, which run in the next poll") {
  std::vector<std::string> events;
  CountWriter<> writer{a, "topic"};
  const CountReader<> reader{b, "topic"};
  const BlobReader<> other_type{b, "topic"};
  a.on_participant_discovered([&](const ParticipantInfo& peer) {
    CHECK(peer.guid == b.guid());
    events.emplace_back("participant");
  });
  a.on_endpoint_discovered([&](const EndpointData& endpoint) { events.emplace_back(endpoint.type_name); });
  writer.on_mismatch(
      [&](const Mismatch& mismatch) { events.push_back("not " + std::string{mismatch.reader.type_name}); });
  writer.on_match([&](const MatchEvent&) { events.emplace_back("match"); });

  CHECK(writer.wait_matched(1s).error() == Error::none);
  CHECK(events.empty());
  a.poll();
  CHECK(events ==
        std::vector<std::string>{"participant", "test::Count", "not test::Blob", "test::Blob", "match"});
}

TEST_CASE_METHOD(TwoHosts, "a peer that is lost and found between two polls is reported in that order") {
  CountWriter<> writer{a, "topic"};
  const CountReader<> reader{b, "topic"};
  await_match(writer, reader);
  std::vector<std::string> participant_events;
  std::vector<bool> matches;
  a.on_participant_discovered([&](const ParticipantInfo&) { participant_events.emplace_back("found"); });
  a.on_participant_lost([&](const ParticipantInfo&, LossReason) { participant_events.emplace_back("lost"); });
  writer.on_match([&](const MatchEvent& event) { matches.push_back(event.matched); });

  network.partition(a.transport().host(), b.transport().host());
  REQUIRE(writer.wait_matched(30s, 2).error() == Error::timed_out);
  network.heal();
  REQUIRE(writer.wait_matched(30s).error() == Error::none);
  a.poll();
  CHECK(participant_events == std::vector<std::string>{"lost", "found"});
  CHECK(matches == std::vector{false, true});
}

TEST_CASE_METHOD(TwoHosts, "behind a slow callback, a sample whose key has no room is still shown") {
  CountWriter<> writer{a, "topic"};
  Reader<Count, KeepAll<Fixed<Capacity{.instances = 1, .samples = 4}>>, Reliable, Simulated> reader{b,
                                                                                                    "topic"};
  Values shown;
  reader.on_sample([&](const Count& count, const SampleInfo&) {
    shown.push_back(count.value);
    b.transport().sleep_for(20ms);
  });
  await_match(writer, reader);
  for (std::uint32_t key = 1; key <= 3; ++key) write_all(writer, {key}, key);
  network.run_for(1s);
  CHECK(shown == Values{1, 2, 3});
  CHECK(reader.status().no_room == 0);
}

TEST_CASE_METHOD(TwoHosts, "a wait does not succeed for samples whose only reader never answered") {
  CountReader<KeepLast<1, Fixed<Capacity{.instances = 1, .matches = 1}>>> full{b, "topic"};
  const CountWriter<> first{a, "topic"};
  await_match(full);
  network.run_for(1s);
  CountWriter<> writer{a, "topic"};
  write_all(writer, {1});
  CHECK(writer.wait_acknowledged(60s).error() == Error::no_reader);
  CHECK(take_all(full).empty());
}

TEST_CASE("signs of life are read though many samples for a slow callback wait before them") {
  SimulatedNetwork network;
  Node source{Simulated{network}};
  const Node bystander{Simulated{network}};
  Node sink{Simulated{network, {.reads_like_udp = true}}};
  CountWriter<> writer{source, "topic"};
  CountReader<> reader{sink, "topic"};
  network.run_for(1s);
  std::uint32_t shown = 0;
  int lost = 0;
  reader.on_sample([&](const Count&, const SampleInfo&) {
    ++shown;
    sink.transport().sleep_for(2s);
  });
  sink.on_participant_lost([&](const ParticipantInfo&, LossReason) { ++lost; });
  for (std::uint32_t value = 1; value <= 300; ++value) write_all(writer, {value});
  network.run_until([&] { return shown == 300; }, 1h);
  CHECK(shown == 300);
  CHECK(lost == 0);
}

TEST_CASE_METHOD(TwoHosts, "keep-last holds a replaced sample that a pulling reader has yet to request") {
  CountWriter<KeepLast<1>, ReliablePull> writer{a, "topic"};
  CountReader<> reader{b, "topic"};
  await_match(writer, reader);
  write_all(writer, {1, 2, 3});
  CHECK(writer.wait_acknowledged(1s).error() == Error::none);
  CHECK(take_all(reader) == Values{1, 2, 3});
}

TEST_CASE_METHOD(TwoHosts, "a wait reports a best-effort reader that was lost before its samples had left") {
  CountWriter<> writer{a, "topic"};
  const CountReader<KeepAll<>, BestEffort> reader{b, "topic"};
  network.run_for(1s);
  network.kill(b.transport().host());
  // After a stall past its lease, a participant holds samples back until their readers know it again.
  a.transport().sleep_for(30s);
  write_all(writer, {1});
  CHECK(writer.wait_acknowledged(60s).error() == Error::reader_left);
}

TEST_CASE_METHOD(TwoHosts, "a wait reports a sample that was replaced before its first reader had answered") {
  CountWriter<KeepLast<1>> writer{a, "topic"};
  CountReader<> reader{b, "topic"};
  write_all(writer, {1}, 1);
  write_all(writer, {2, 3}, 2);
  const Error verdict = writer.wait_acknowledged(1s).error();
  REQUIRE(take_all(reader) == Values{1, 3});
  CHECK(verdict == Error::no_reader);
}

TEST_CASE_METHOD(TwoHosts, "after a stall, all that waits is read before a silent peer is judged") {
  settle();
  int lost = 0;
  a.on_participant_lost([&](const ParticipantInfo&, LossReason) { ++lost; });
  // The peer has been asked for a sign of life, and its lease is nearly over.
  network.partition(a.transport().host(), b.transport().host());
  network.run_for(ParticipantOptions{}.lease * 15 / 16);
  const std::array<std::uint8_t, 4> noise{};
  const Locator inbox = a.transport().locators().self;
  for (int count = 0; count < 100; ++count) network.inject(inbox, inbox, noise);
  network.heal();
  a.transport().sleep_for(5s);
  settle();
  CHECK(lost == 0);
}

TEST_CASE_METHOD(TwoHosts, "a take that only drops a notice lets the stream behind it go on") {
  CountWriter<> writer{a, "topic"};
  Reader<Count, KeepAll<Fixed<Capacity{.instances = 1, .samples = 4}>>, Reliable, Simulated> reader{b,
                                                                                                    "topic"};
  await_match(writer, reader);
  write_all(writer, {1}, 1);
  settle();
  REQUIRE(take_all(reader) == Values{1});
  REQUIRE(writer.dispose({1, 0}).error() == Error::none);
  write_all(writer, {2}, 2);
  write_all(writer, {3}, 1);
  Values taken;
  for (int round = 0; round < 3; ++round) {
    settle();
    for (const std::uint32_t value : take_all(reader)) taken.push_back(value);
  }
  CHECK(taken == Values{2});
  CHECK(reader.status().no_room == 1);
}
