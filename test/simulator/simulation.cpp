#include "simulation.hpp"
#include "recovery.hpp"
#include "scene.hpp"
#include "storm.hpp"

namespace simulator {
namespace {

void storm_and_recover(World& world) {
  Storm{world}.run();
  if (!world.report.has_failed()) Recovery{world}.run();
}

/// The scenes are programs for an operating system.
void play_scene([[maybe_unused]] World& world) {
  if constexpr (has<Capability::hosted>) Scene{world}.run();
}

std::string run(void (*part)(World&), std::uint64_t seed, bool traces, Capture* capture, Totals& totals) {
  World world{seed, traces, capture};
  try {
    part(world);
  } catch (const std::exception& error) {
    world.monitor.observer = nullptr;
    world.meddler = nullptr;
    world.report.require(false, "an exception was thrown: {}", error.what());
  }
  totals.participants += world.cast.members.size();
  totals.endpoints += world.cast.actors.size();
  totals.deliveries += world.ledger.deliveries();
  totals.datagrams += world.network.totals().datagrams;
  return world.report.failure();
}

}  // namespace

std::string simulate(std::uint64_t seed, bool traces, const std::string& capture_path, Totals& totals) {
  std::optional<Capture> capture;
  if (!capture_path.empty()) capture.emplace(capture_path);
  const HeapUse before = heap_in_use();
  std::string failure;
  for (const auto part : {storm_and_recover, play_scene}) {
    if (failure.empty()) failure = run(part, seed, traces, capture ? &*capture : nullptr, totals);
  }
  const std::int64_t leaked = heap_in_use().blocks - before.blocks;
  return failure.empty() && leaked != 0 ? fmt::format("{} blocks were never freed", leaked) : failure;
}

}  // namespace simulator
