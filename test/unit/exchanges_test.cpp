// Exchanges with peers that answer less than they might, or more, and with those that reboot.

#include "scripted_participant.hpp"

namespace {

/// Since this was last asked.
template <class Body>
std::size_t take_count(ScriptedParticipant& other) {
  return static_cast<std::size_t>(std::ranges::count_if(std::exchange(other.sent, {}), [](const auto& one) {
    return one.submessage.template as<Body>() != nullptr;
  }));
}

constexpr Personality never_final{.name = "never sets Final", .never_sets_final = true};

}  // namespace

TEST_CASE("a reader that never sets Final is matched, and an empty writer falls silent") {
  Meeting scene{never_final};
  scene.network.set_faults({.delay = GENERATE(Duration{100us}, Duration{170ms})});
  CountWriter<> writer{scene.node, "t"};
  scene.other.announce(scene.other.endpoint(EntityKind::reader_with_key, "t"));
  scene.network.run_for(5s);
  CHECK(writer.matched() == 1);
  CHECK(take_count<wire::Heartbeat>(scene.other) < 40);
  scene.network.run_for(10s);
  CHECK(take_count<wire::Heartbeat>(scene.other) == 0);
  write_all(writer, {1, 2});
  scene.network.run_for(1s);
  CHECK(scene.other.values == Values{1, 2});
}

TEST_CASE_METHOD(Script, "a reader that repeats its pre-emptive ACKNACK gets another HEARTBEAT") {
  CountWriter<> writer{node, "t"};
  match(writer, {.as = never_final});
  CHECK(ack(1) == "HB(1..0)?");
  // Both HEARTBEATs were lost, so this only looks like their answer.
  CHECK(ack(1).empty());
  CHECK(advance(2s).empty());
  CHECK(ack(1) == "HB(1..0)?");
}

TEST_CASE("pre-emptive ACKNACKs that answer each HEARTBEAT do not keep a writer busy") {
  Personality as = GENERATE(personality::rtpskit, personality::fast_dds_2);
  as.never_sets_final = true;
  Meeting scene{as};
  CountWriter<> writer{scene.node, "t"};
  scene.other.announce(scene.other.endpoint(EntityKind::reader_with_key, "t"));
  scene.network.run_for(2s);
  CHECK(take_count<wire::Heartbeat>(scene.other) < 100);
}

TEST_CASE_METHOD(Script, "a stateless writer answers one pre-emptive ACKNACK in each period") {
  CountWriter<KeepLast<1>, StatelessReliable> writer{node, "t"};
  match(writer, {.as = never_final});
  CHECK(ack(1) == "HB(1..0)");
  CHECK(ack(1).empty());
  CHECK(advance(100ms) == "HB(1..0)");
  CHECK(ack(1) == "HB(1..0)");
}

TEST_CASE_METHOD(Script, "a writer that answers each ACKNACK with a HEARTBEAT is not answered for ever") {
  CountReader<> reader{node, "t"};
  match(reader, {.as = personality::embedded_rtps});
  const std::uint64_t last_number = GENERATE(0U, 1U);
  std::size_t answers = 0;
  while (answers < 100 && !heartbeat(1, last_number).empty()) ++answers;
  CHECK(answers < 10);
  // Each later HEARTBEAT of its own timer is answered, and the echo of that answer is not.
  for (int period = 0; period < 3; ++period) {
    CHECK_FALSE(heartbeat(1, last_number).empty());
    CHECK(heartbeat(1, last_number).empty());
  }
  CHECK_FALSE(heartbeat(1, last_number).empty());
  advance(1s);
  CHECK_FALSE(heartbeat(1, last_number).empty());
  CHECK(heartbeat(1, 2) == "ACK(1: 1 2)?");
}

TEST_CASE_METHOD(Script, "every HEARTBEAT of rtpskit is answered, since its flow control times them") {
  CountReader<> reader{node, "t"};
  match(reader);
  for (int i = 0; i < 30; ++i) CHECK(heartbeat(1, 0) == "ACK(1)");
}

TEST_CASE("a reader that ignores an empty HEARTBEAT gets the stream") {
  Meeting scene{personality::unregistered};
  // Our SEDP writer is empty too when they meet.
  scene.network.run_for(GENERATE(0s, 30s));
  CountWriter<> writer{scene.node, "t"};
  std::size_t reported = 0;
  writer.on_match([&](const MatchEvent&) { ++reported; });
  scene.other.announce(scene.other.endpoint(EntityKind::reader_with_key, "t"));
  SECTION("written at once") {}
  SECTION("written when the match is reported") {
    REQUIRE(scene.network.run_until([&] { return reported == 1; }, 2s));
  }
  SECTION("written after a long pause") { scene.network.run_for(60s); }
  write_all(writer, from_to(1, 5));
  scene.network.run_for(2s);
  CHECK(scene.other.values == from_to(1, 5));
  CHECK(writer.is_acknowledged());
  CHECK(reported == 1);
}

TEST_CASE("a reader that has never answered holds up no writer, and is served once it hears") {
  Meeting scene{personality::unregistered};
  CountWriter<> writer{scene.node, "t", {.limits = {.max_samples = 2}}};
  for (int readers = 0; readers < 2; ++readers)
    scene.other.announce(scene.other.endpoint(EntityKind::reader_with_key, "t"));
  const std::vector<Locator> open = std::exchange(scene.other.listens_at, {scene.other.metatraffic});
  write_all(writer, {1, 2});
  // So far its participant may only be stalled.
  scene.network.run_for(30s);
  CHECK(writer.size() == 2);
  scene.other.announce();
  scene.network.run_for(6s);
  CHECK(writer.size() == 0);
  CHECK(writer.status().left_behind == 2);
  CHECK(writer.wait_acknowledged(1s).error() == Error::reader_left);
  for (int i = 0; i < 400; ++i) {
    write_all(writer, {0});
    scene.network.run_for(10ms);
  }
  scene.other.listens_at = open;
  scene.network.run_for(2s);
  write_all(writer, {3});
  scene.network.run_for(1s);
  CHECK(scene.other.values == Values{3});
}

TEMPLATE_TEST_CASE("a peer that has forgotten us and asks for nothing learns our endpoints again", "",
                   HeapConfig, FixedConfig<>) {
  SimulatedNetwork network;
  ScriptedParticipant other{network, personality::unregistered};
  Participant<Simulated, TestType> node{Simulated{network}};
  CountReader<> reader{node, "t"};
  for (int life = 0; life < 2; ++life) {
    for (int seconds = 0; seconds < 7; ++seconds) {
      other.announce();
      network.run_for(1s);
    }
    CHECK(other.discovered.contains(reader.guid().entity));
    other.forget();
  }
}

TEST_CASE_METHOD(Script,
                 "a reader that is known to answer an empty HEARTBEAT is named nothing until it has") {
  CountWriter<> writer{node, "t"};
  match(writer, {.as = GENERATE(personality::rtpskit, personality::cyclone_0_10, personality::cyclone_11,
                                personality::fast_dds_2)});
  write_all(writer, {1});
  advance(5s);
  CHECK(advance(100ms) == "HB(1..0)?");
  CHECK(writer.matched() == 0);
  CHECK(ack(1) == "DATA(1) HB(1..1)");
}

TEST_CASE_METHOD(Script, "a half-sent sample is named in a HEARTBEAT, unless HEARTBEAT_FRAG gets an answer") {
  const auto [as, is_named] = GENERATE(table<Personality, bool>({{personality::unregistered, true},
                                                                 {personality::fast_dds_2, true},
                                                                 {personality::cyclone_11, false},
                                                                 {personality::rtpskit, false}}));
  BlobWriter<> writer{node, "t"};
  match(writer, {.as = as});
  ack(1);
  REQUIRE(writer.write(make_blob(1'000'000)));
  const std::string sent = advance();
  CHECK((sent.find("HB(1..1)?") != std::string::npos) == is_named);
  CHECK((sent.find("HBFRAG") == std::string::npos) == is_named);
}

TEST_CASE_METHOD(Script, "a volatile reader skips the history of a writer that may resend anything") {
  CountReader<> reader{node, "t"};
  match(reader,
        {.durable = true,
         .as = GENERATE(personality::opensplice, personality::unregistered, personality::cyclone_11)});
  CHECK(heartbeat(1, 3) == "ACK(4)");
  data(4);
  CHECK(take_all(reader) == Values{4});
  CHECK(reader.status().lost == 0);
}

TEST_CASE_METHOD(Script, "a writer that pushes samples but is slow to send a HEARTBEAT is not waited for") {
  CountReader<> reader{node, "t"};
  match(reader, {.durable = true, .as = personality::embedded_rtps});
  data(7);
  data(8);
  CHECK(take_all(reader) == Values{7, 8});
  // Base 1 would make some writers send their whole history again.
  CHECK(advance(500ms) == "ACK(9)?");
  CHECK(heartbeat(1, 9) == "ACK(9: 9)?");
  CHECK(reader.status().lost == 0);
}

TEST_CASE_METHOD(Script, "samples that overtake the first HEARTBEAT and each other are all shown") {
  CountReader<> reader{node, "t"};
  match(reader, {.durable = true, .as = personality::unregistered});
  data(2);
  data(1);
  heartbeat(1, 2);
  CHECK(take_all(reader) == Values{1, 2});
}

TEST_CASE_METHOD(Script, "a volatile reader requests all that a writer which withholds its history names") {
  CountReader<> reader{node, "t"};
  match(reader, {.durable = true,
                 .as = GENERATE(personality::rtpskit, personality::fast_dds_2, personality::connext,
                                personality::opendds)});
  CHECK(heartbeat(3, 3) == "ACK(3: 3)?");
}

namespace {

/// A peer with one writer and one reader, which can live twice under one GUID.
struct RebootingPeer : Meeting {
  using Meeting::Meeting;

  void start(const std::vector<std::uint32_t>& reliability, std::uint32_t durability = 0) {
    Parameters described = other.endpoint(EntityKind::writer_with_key, "in");
    described.remove(wire::ParameterId::reliability)
        .add_words(wire::ParameterId::reliability, reliability)
        .add_words(wire::ParameterId::durability, {durability});
    writer = other.announce(described);
    other.announce(other.endpoint(EntityKind::reader_with_key, "out"));
  }

  /// Ten a second, each followed by a HEARTBEAT if it is reliable.
  void stream(std::uint32_t count, std::uint32_t first_value, bool is_reliable) {
    for (std::uint32_t number = 1; number <= count; ++number) {
      other.write(writer, number, first_value + number - 1);
      if (is_reliable) other.heartbeat(writer, number, number);
      network.run_for(100ms);
    }
  }

  EntityId writer{};
};

const std::vector<std::uint32_t> reliable_words{2, 0, 0};
const std::vector<std::uint32_t> best_effort_words{1, 0, 0};

}  // namespace

TEST_CASE("the samples of a peer that reboots under its GUID are shown within seconds") {
  const Personality as = GENERATE(from_range(personality::all));
  const bool is_reliable = GENERATE(true, false);
  // Its SEDP writers may count past their first life before we hear them.
  const bool sedp_tells = GENERATE(true, false);
  CAPTURE(as, is_reliable, sedp_tells);
  RebootingPeer scene{as};
  Values shown;
  CountReader<> reliable{scene.node, is_reliable ? "in" : "unused"};
  CountReader<KeepAll<>, BestEffort> best_effort{scene.node, is_reliable ? "unused" : "in"};
  const auto take = [&] { return is_reliable ? take_all(reliable) : take_all(best_effort); };
  scene.start(is_reliable ? reliable_words : best_effort_words);
  scene.stream(200, 1, is_reliable);
  REQUIRE(take() == from_to(1, 200));

  scene.other.reboot();
  scene.network.run_for(500ms);
  if (sedp_tells) {
    scene.other.announce();
    scene.start(is_reliable ? reliable_words : best_effort_words);
  } else {
    scene.other.their_user = scene.node.transport().locators().self;
  }
  scene.stream(50, 1001, is_reliable);
  shown = take();
  REQUIRE(shown.size() >= 20);
  CHECK(shown == from_to(shown.front(), 1050));
}

TEST_CASE("a peer that reboots is matched anew, even if it writes no more than before") {
  RebootingPeer scene{GENERATE(personality::unregistered, personality::cyclone_11, personality::rtpskit)};
  CountReader<KeepAll<TransientLocal>> reader{scene.node, "in"};
  CountWriter<KeepAll<TransientLocal>> writer{scene.node, "out"};
  for (const std::uint32_t life : {1U, 2U}) {
    scene.start(reliable_words, 1);
    for (int repeat = 0; repeat < 40; ++repeat) {
      scene.other.write(scene.writer, 1, life);
      scene.other.heartbeat(scene.writer, 1, 1);
      scene.network.run_for(100ms);
    }
    write_all(writer, {life});
    scene.network.run_for(2s);
    CHECK(take_all(reader) == Values{life});
    CHECK(std::exchange(scene.other.values, {}) == Values{life});
    scene.other.reboot();
    scene.other.announce();
  }
}

TEST_CASE("reordered copies are not taken for a reboot") {
  const bool is_reliable = GENERATE(true, false);
  RebootingPeer scene{personality::unregistered};
  CountReader<> reliable{scene.node, is_reliable ? "in" : "unused"};
  CountReader<KeepAll<>, BestEffort> best_effort{scene.node, is_reliable ? "unused" : "in"};
  std::vector<std::pair<Locator, Bytes>> copies;
  scene.network.set_arrival_tap([&](Ipv4Address, const SimulatedDatagram& datagram) {
    copies.emplace_back(datagram.destination, Bytes{datagram.bytes.begin(), datagram.bytes.end()});
  });
  scene.start(is_reliable ? reliable_words : best_effort_words);
  scene.stream(3, 1, is_reliable);
  scene.network.set_arrival_tap({});
  std::size_t changes = 0;
  reliable.on_match([&](const MatchEvent&) { ++changes; });
  best_effort.on_match([&](const MatchEvent&) { ++changes; });

  const auto [delay, spacing] =
      GENERATE(table<Duration, Duration>({{0s, 15ms}, {1200ms, 15ms}, {5s, 100us}}));
  scene.network.run_for(delay);
  for (const auto& [to, bytes] : copies) {
    scene.network.inject(scene.other.source, to, bytes);
    scene.network.run_for(spacing);
  }
  scene.network.run_for(5s);
  CHECK((is_reliable ? take_all(reliable) : take_all(best_effort)) == from_to(1, 3));
  CHECK(changes == 0);
}

TEST_CASE_METHOD(Script, "late repairs for another reader do not make a best-effort reader start anew") {
  CountReader<KeepAll<>, BestEffort> reader{node, "t"};
  const auto [reliable, durable] = GENERATE(table<bool, bool>({{true, false}, {false, true}}));
  match(reader, {.reliable = reliable, .durable = durable, .as = personality::unregistered});
  for (int round = 0; round < 2; ++round) {
    for (const std::uint32_t number : from_to(1, 5)) {
      data(number);
      advance(1s);
    }
  }
  CHECK(take_all(reader) == from_to(1, 5));
}

TEST_CASE_METHOD(Script, "best-effort samples that come again by a slow second path are shown once") {
  CountReader<KeepAll<>, BestEffort> reader{node, "t"};
  match(reader, {.reliable = false});
  for (int path = 0; path < 2; ++path) {
    for (const std::uint32_t number : from_to(1, 5)) {
      data(number);
      advance(100ms);
    }
    advance(5s);
  }
  CHECK(take_all(reader) == from_to(1, 5));
}

TEST_CASE_METHOD(Script, "a reboot is noticed though the new life soon sends more HEARTBEATs than the last") {
  CountReader<> reader{node, "t"};
  match(reader, {.as = personality::unregistered});
  for (const std::uint32_t number : from_to(1, 100)) data(number);
  for (int beats = 0; beats < 3; ++beats) heartbeat(100, 100);
  take_all(reader);
  advance(3s);
  count = 0;
  for (const std::uint32_t number : from_to(1, 20)) {
    data(number);
    heartbeat(number, number);
    advance(100ms);
  }
  CHECK(take_all(reader).size() >= 5);
}

TEST_CASE_METHOD(Script, "fragments of a writer's last life are no part of a sample of its next") {
  BlobReader<> reader{node, "t"};
  const auto before = serialized(make_blob(2500, 1));
  const Blob after = make_blob(2500, 2);
  match(reader);
  count = 100;
  heartbeat(3, 2);
  fragment(3, before, 3);
  advance(3s);
  count = 0;
  for (int beats = 0; beats < 4; ++beats) {
    heartbeat(1, 0);
    advance(500ms);
  }
  heartbeat(3, 3);
  for (const std::uint32_t index : from_to(1, 3)) fragment(3, serialized(after), index);
  CHECK(reader.take().value().sample == after);
}

TEST_CASE("a full table of fixed storage matches a peer anew that has rebooted") {
  SimulatedNetwork network;
  Participant<Simulated, FixedConfig<ParticipantCapacity{.participants = 1}>> node{Simulated{network}};
  ScriptedParticipant other{network, personality::cyclone_11};
  CountReader<> reader{node, "t"};
  for (const std::uint32_t life : {1U, 2U}) {
    for (int repeats = 0; repeats < 8; ++repeats) {
      other.announce();
      network.run_for(250ms);
    }
    other.write(other.announce(other.endpoint(EntityKind::writer_with_key, "t")), 1, life);
    network.run_for(3s);
    CHECK(other.discovered.contains(reader.guid().entity));
    CAPTURE(life);
    CHECK(reader.matched() == 1);
    other.reboot();
  }
}

TEST_CASE_METHOD(Script,
                 "a reader that is behind by changes that are gone is named one, so that it answers") {
  CountWriter<KeepLast<1, TransientLocal>> writer{node, "t"};
  match(writer, {.durable = true, .as = personality::unregistered});
  ack(1);
  write_all(writer, {1});
  REQUIRE(writer.unregister({0, 0}));
  advance();
  ack(3);
  REQUIRE(writer.size() == 0);
  // It has forgotten us.
  CHECK(ack(1).empty());
  CHECK(advance(100ms).ends_with("HB(2..2)?"));
  CHECK(ack(2, {2}).starts_with("GAP"));
  ack(3);
  CHECK(advance(10s).empty());
}

TEST_CASE_METHOD(Script, "a pre-emptive ACKNACK gets a HEARTBEAT within a period, however many came before") {
  CountWriter<> writer{node, "t"};
  match(writer, {.as = personality::unregistered});
  for (int repeats = 0; repeats < 10; ++repeats) {
    std::string sent = receive(wire::AckNack{set_of(0), 0});
    sent += advance(100ms);
    CHECK(sent.starts_with("HB(1..0)?"));
    advance(4s);
  }
}
