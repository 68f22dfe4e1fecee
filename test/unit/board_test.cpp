// What firmware needs: a crowded network, and no discovery at all.

#include <deque>
#include <set>
#include "samples.hpp"

namespace {

using BoardHistory = KeepLast<4, Fixed<Capacity{.instances = 1, .matches = 1}>>;
using Board = Participant<Simulated, FixedConfig<ParticipantCapacity{.participants = 8}>>;

}  // namespace

TEST_CASE("among 30 others with 600 endpoints, a board with 8 slots finds its partner and keeps it") {
  const std::uint64_t seed = GENERATE(1U, 2U, 3U);
  SimulatedNetwork network{seed};
  Board board{Simulated{network}};
  CountReader<BoardHistory> commands{board, "commands"};
  std::set<Guid> had_a_turn;
  std::set<Guid> displaced;
  board.on_participant_discovered([&](const ParticipantInfo& info) { had_a_turn.insert(info.guid); });
  board.on_participant_lost([&](const ParticipantInfo& info, LossReason reason) {
    if (reason == LossReason::displaced) displaced.insert(info.guid);
  });
  // They hear only the board, which keeps the run short.
  const Ipv4Address host = board.transport().host();
  const SimulatedOptions apart{.multicast = false, .peers = {host}, .probed_ids = 1};
  std::deque<Node> others;
  std::deque<CountWriter<KeepLast<1>, BestEffort>> noise;
  for (int i = 0; i < 600; ++i) {
    if (i % 20 == 0) others.emplace_back(Simulated{network, apart});
    noise.emplace_back(others.back(), "noise" + std::to_string(i));
  }
  network.set_faults({.loss = seed == 1 ? 0 : 0.1});
  network.run_for(seed * 2100ms);

  Node partner{Simulated{network, apart}, {.announcement_period = 8s}};
  CountWriter<> writer{partner, "commands"};
  REQUIRE(network.run_until([&] { return writer.matched() == 1 && commands.matched() == 1; }, 30s));
  CHECK(board.discovery_counters().refused_participants > 0);

  for (const std::uint32_t value : from_to(1, 30)) {
    write_all(writer, {value});
    network.run_for(1s);
    REQUIRE(take_all(commands) == Values{value});
  }
  CHECK(had_a_turn.size() == 31);
  CHECK(displaced.size() >= 31 - 8);
  CHECK_FALSE(displaced.contains(partner.guid()));
}

TEST_CASE_METHOD(TwoHosts,
                 "an announcement too large for a board is skipped and counted, and the next is heard") {
  Board board{Simulated{network}};
  const CountReader<BoardHistory> commands{board, "commands"};
  const std::string name(255, 'p');
  const CountWriter<> verbose{a, "other", {.partitions = {name, name, name, name, name, name}}};
  const CountWriter<> wanted{a, "commands"};
  settle();
  CHECK(board.discovery_counters().rejected_announcements == 1);
  CHECK(commands.matched() == 1);
}

TEMPLATE_TEST_CASE("statically matched endpoints deliver with no discovery, across a restart too", "",
                   Reliable, BestEffort) {
  constexpr ReliabilityKind kind = detail::fixed_qos<TestType>().reliability;
  constexpr EntityId writer_id = make_entity_id(1, EntityKind::writer_with_key);
  constexpr EntityId reader_id = make_entity_id(2, EntityKind::reader_with_key);
  static constexpr StaticPeer sensor{{{0, 0, 1}}, Locator::udp_v4({10, 0, 0, 1}, 7411)};
  static constexpr StaticPeer station{{{0, 0, 2}}, Locator::udp_v4({10, 0, 0, 2}, 7411)};
  SimulatedNetwork network;
  StaticParticipant receiver{Simulated{network, {.address = station.locator.ip_v4()}}, {station.prefix}};
  CountReader<KeepAll<>, TestType> reader{receiver, "t", {.entity_id = reader_id}};
  REQUIRE(receiver.match(reader, sensor, {writer_id, kind}));

  for (const std::uint16_t boot : {std::uint16_t{0}, std::uint16_t{1}}) {
    StaticParticipant sender{Simulated{network, {.address = sensor.locator.ip_v4()}}, {sensor.prefix, boot}};
    CountWriter<BoardHistory, TestType> writer{sender, "t", {.entity_id = writer_id}};
    CHECK(sender.match(writer, station, {writer_id, kind}).error() == Error::invalid_entity_id);
    CHECK(sender.match(writer, station, {reader_id, kind, DurabilityKind::transient_local}).error() ==
          Error::incompatible_qos);
    REQUIRE(sender.match(writer, station, {reader_id, kind}));
    CHECK(sender.match(writer, sensor, {reader_id, kind}).error() == Error::too_many_matches);
    write_all(writer, {1, 2, 3});
    network.run_for(1s);
    CHECK(take_all(reader) == Values{1, 2, 3});
    network.reset_totals();
    network.run_for(1min);
    CHECK(network.totals().datagrams == 0);
    network.kill(sensor.locator.ip_v4());
  }
  CHECK(reader.status().lost == 0);
  receiver.unmatch(reader, sensor, writer_id);
  network.run_for(1ms);
  CHECK(reader.matched() == 0);
}
