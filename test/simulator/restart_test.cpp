#include "catch.hpp"
#include "heap_meter.hpp"
#include "subjects.hpp"

namespace simulator {
namespace {

using namespace std::chrono_literals;

struct Tally final : Listener {
  void on_discovered(std::uint32_t /*id*/, const GuidPrefix& /*peer*/) override {}
  void on_lost(std::uint32_t id, const GuidPrefix& /*peer*/, Departure /*reason*/) override { ++lost.at(id); }
  void on_match(std::uint32_t /*id*/, const Guid& /*remote*/, bool /*matched*/,
                std::size_t /*count*/) override {}
  void on_mismatch(std::uint32_t /*id*/, const Guid& /*writer*/, const Guid& /*reader*/) override {}
  void on_delivery(std::uint32_t id, const Delivery& delivery) override {
    shown.at(id) += delivery.is_sample ? 1 : 0;
  }

  /// By the host.
  std::array<std::uint32_t, 2> lost{};
  std::array<std::uint32_t, 2> shown{};
};

/// Reliable, keeping all, and on the heap. A history's tables keep the size that its retained samples once
/// needed, so retention is short enough for twenty lives to reach that size.
EndpointPlan endpoint(bool writes, std::uint32_t topic, bool durable) {
  return {.writes = writes, .topic = topic, .durable = durable, .period = 100ms, .reader_retention = 300ms};
}

struct Holdings {
  HeapUse writer;
  HeapUse durable_reader;
  HeapUse volatile_reader;
  HeapUse participant;
};

/// What a participant holds once a peer has come and gone that often.
Holdings after_lives(std::uint32_t lives) {
  const ParticipantPlan plan{
      .lease = 1s, .announcement_period = 300ms, .heartbeat_period = 100ms, .retry_period = 250ms};
  rtpskit::SimulatedNetwork network;
  Tally tally;
  auto survivor = make_participant(network, 0, 0, plan, tally);
  auto writer = survivor->make_writer(0, endpoint(true, 0, false));
  auto durable_reader = survivor->make_reader(0, endpoint(false, 1, true));
  auto volatile_reader = survivor->make_reader(0, endpoint(false, 1, false));
  // A reader that is found at a participant's start also gets what was written before.
  network.run_for(1s);

  for (std::uint32_t life = 0; life < lives; ++life) {
    const auto peer = make_participant(network, 1, 1, plan, tally);
    const auto reader = peer->make_reader(1, endpoint(false, 0, false));
    const auto source = peer->make_writer(1, endpoint(true, 1, true));
    network.run_for(100ms);
    const Sample sample{.key = life, .filling = std::vector<std::uint8_t>(2000)};
    writer->write(Act::write, sample);
    source->write(Act::write, sample);
    network.run_for(10ms);
    // Every other one dies without a word, and in the middle of a sample.
    if (life % 2 == 0) continue;
    network.set_filter(
        [sent = 0](const rtpskit::SimulatedDatagram& /*datagram*/) mutable { return ++sent == 1; });
    source->write(Act::write, sample);
    network.run_for(10ms);
    network.kill(address_of(1));
    network.set_filter({});
  }
  network.run_for(3s + EndpointPlan{}.reader_retention);
  CHECK(tally.lost[0] == lives);
  CHECK(tally.shown == std::array{2 * lives, lives});

  // What is sent from here on would stay on the heap.
  network.kill(address_of(0));
  Holdings held;
  held.writer = freed_by(writer);
  held.durable_reader = freed_by(durable_reader);
  held.volatile_reader = freed_by(volatile_reader);
  held.participant = freed_by(survivor);
  return held;
}

void check_same(HeapUse late, HeapUse early) {
  CHECK(early.blocks > 0);
  CHECK(late.blocks == early.blocks);
  // `malloc` may round a block up differently.
  CHECK(late.bytes <= early.bytes + 16 * early.blocks);
}

TEST_CASE("scenario 26: after a peer has restarted a thousand times, memory is where it was") {
  const Holdings early = after_lives(20);
  const Holdings late = after_lives(1000);
  check_same(late.participant, early.participant);
  check_same(late.writer, early.writer);
  check_same(late.durable_reader, early.durable_reader);
  // It keeps its place with the last 256 writers, which may only have been out of reach.
  check_same(late.volatile_reader, after_lives(256).volatile_reader);
}

}  // namespace
}  // namespace simulator
