#pragma once

#include <rtpskit/transport/simulated/network.hpp>
#include "plan.hpp"
#include "random.hpp"

/// What a seed decides. Each seed leaves out many faults and policies, so that the others get far.
namespace simulator {

/// Shares are in percent.
struct WorldPlan {
  std::uint32_t hosts = 2;
  std::uint32_t topics = 1;
  std::uint32_t steps = 0;
  Duration longest_step{};
  Duration delay{};
  /// How long pauses, partitions and the like may last.
  Duration longest_outage{};
  std::uint32_t longest_filling = 0;
  std::uint32_t longest_burst = 1;
  std::uint32_t most_loss = 0;
  std::uint32_t fixed_share = 0;
  std::uint32_t unicast_share = 0;
  /// Of endpoints that are reliable and keep all, which is where most is promised.
  std::uint32_t lossless_share = 0;
  std::uint32_t durable_share = 0;
  std::uint32_t slow_share = 0;
  std::uint32_t limited_share = 0;
  /// Of callbacks that write, or make or destroy endpoints.
  std::uint32_t meddling_share = 0;
  /// Of participants that are processes of their own, whose writes and ends may wait.
  std::uint32_t process_share = 0;
  /// Of callbacks that sleep or throw.
  std::uint32_t unruly_share = 0;
};

inline WorldPlan draw_world(Random& random) {
  WorldPlan plan;
  const std::uint32_t size = random.below(100);
  plan.hosts = size < 80 ? random.between(2, 4) : random.between(5, size < 98 ? 8 : 20);
  plan.topics = random.between(1 + plan.hosts / 5, 1 + plan.hosts / 2);
  plan.steps = random.between(40, 400);
  plan.longest_step = random.one_of<Duration>({2ms, 20ms, 20ms, 60ms});
  plan.delay = random.one_of<Duration>({100us, 1ms, 5ms, 30ms});
  plan.longest_outage = random.one_of<Duration>({200ms, 2s, 4s});
  plan.longest_filling = random.one_of({40U, 40U, 300U, 1600U, 1600U, 5000U, 5000U, 30'000U});
  if (random.percent(1)) plan.longest_filling = longest_filling_ever;
  plan.longest_burst = random.one_of({1U, 4U, 4U, 20U, 20U, 400U});
  plan.most_loss = random.one_of({0U, 5U, 20U, 50U, 50U});
  plan.fixed_share = random.one_of({0U, 0U, 30U, 100U});
  plan.unicast_share = random.one_of({0U, 0U, 0U, 30U, 100U});
  plan.lossless_share = random.one_of({0U, 30U, 90U});
  plan.durable_share = random.one_of({0U, 50U, 90U});
  plan.slow_share = random.one_of({0U, 30U, 80U});
  plan.limited_share = random.one_of({0U, 10U, 40U});
  plan.meddling_share = random.one_of({0U, 0U, 3U, 20U});
  plan.process_share = random.one_of({0U, 70U, 100U});
  plan.unruly_share = random.one_of({0U, 0U, 2U, 10U});
  if constexpr (!has<Capability::heap>) plan.fixed_share = 100;
  if constexpr (!has<Capability::hosted>) plan.process_share = plan.unruly_share = 0;
  return plan;
}

inline rtpskit::Faults draw_faults(Random& random, const WorldPlan& world) {
  rtpskit::Faults faults{.loss = random.between(world.most_loss / 4, world.most_loss) / 100.0,
                         .delay = world.delay};
  faults.jitter = world.delay * random.one_of({0, 0, 1, 5});
  faults.duplication = random.one_of({0.0, 0.0, 0.05, 0.3});
  faults.reordering = random.one_of({0.0, 0.0, 0.05, 0.5});
  faults.burst = random.one_of({0.0, 0.0, 0.5, 0.9});
  faults.refusal = random.one_of({0.0, 0.0, 0.0, 0.1});
  return faults;
}

inline ParticipantPlan draw_participant(Random& random, const WorldPlan& world) {
  ParticipantPlan plan;
  plan.is_fixed = random.percent(world.fixed_share);
  plan.multicast = !random.percent(world.unicast_share);
  plan.wall_clock = random.percent(90);
  plan.hosts = world.hosts;
  // Announcements cost the square of the participants.
  plan.lease = random.one_of<Duration>({600ms, 1s, 2s, 3s}) * (1 + world.hosts / 6);
  if (random.percent(3)) plan.lease = 10s;
  plan.announcement_period = plan.lease / random.between(3, 5);
  plan.heartbeat_period = random.one_of<Duration>({30ms, 100ms, 100ms, 300ms});
  plan.response_delay = random.one_of<Duration>({0ms, 0ms, 10ms});
  plan.retry_period = random.one_of<Duration>({50ms, 250ms});
  plan.own_process = random.percent(world.process_share);
  plan.reads_like_udp = random.percent(70);
  plan.receive_buffer_size =
      random.one_of({no_limit, stock_buffer_size, stock_buffer_size, stock_buffer_size / 4});
  if constexpr (!has<Capability::response_delays>) plan.response_delay = {};
  return plan;
}

inline void draw_limits(Random& random, const WorldPlan& world, EndpointPlan& plan) {
  if (random.percent(world.limited_share)) plan.max_samples = random.between(plan.depth.value_or(1), 12);
  if (random.percent(world.limited_share / 2)) plan.max_instances = random.between(1, key_count);
  if (random.percent(world.limited_share / 2)) plan.max_bytes = random.between(1000, 20'000);
  if (random.percent(world.limited_share / 2)) plan.max_sample_bytes = random.between(8, 1000) * 4;
  if (random.percent(world.limited_share)) plan.max_reorder_bytes = random.one_of({0U, 2000U, 20'000U});
}

/// Takes out what needs a capability that the program lacks.
inline EndpointPlan within_capabilities(EndpointPlan plan) {
  if constexpr (!has<Capability::partitions>) plan.partitions = 1;
  if constexpr (!has<Capability::response_delays>) plan.response_delay = plan.suppression = {};
  if constexpr (!has<Capability::features>) plan.expects_inline_qos = false;
  if constexpr (!has<Capability::local_matches>) plan.ignores_own_participant = true;
  if constexpr (!has<Capability::hosted>) plan.reader_retention = plan.max_blocking_time = plan.linger = {};
  return plan;
}

inline EndpointPlan draw_endpoint(Random& random, const WorldPlan& world, bool writes) {
  EndpointPlan plan{.writes = writes};
  const bool is_lossless = random.percent(world.lossless_share);
  const bool prefers_fixed = random.percent(world.fixed_share);
  for (int tries = 0; tries < 3 || (is_lossless && !plan.hears_acknowledgements()); ++tries) {
    if (tries > 0 && tries < 3 && (plan.room().matches != no_limit) == prefers_fixed) continue;
    plan.kind_index = random.below(writes ? writer_kinds.size() : reader_kinds.size());
  }
  plan.topic = random.below(world.topics);
  if (random.percent(10)) plan.partitions = random.between(2, 3);
  if (plan.is_stateless_reliable() || (!is_lossless && random.percent(60))) plan.depth = random.between(1, 4);
  plan.durable = random.percent(writes ? world.durable_share : world.durable_share * 2 / 3);
  draw_limits(random, world, plan);
  plan.period = random.one_of<Duration>({20ms, 100ms, 100ms, 250ms});
  plan.response_delay = random.one_of<Duration>({0ms, 0ms, 0ms, 2ms, 50ms});
  plan.suppression = random.one_of<Duration>({0ms, 0ms, 0ms, 2ms, 50ms});
  if (writes) {
    plan.xcdr2 = random.percent(20);
    plan.keys = random.between(1, key_count);
    plan.longest_filling = random.percent(70) ? world.longest_filling : 40;
    plan.reader_retention = random.one_of<Duration>({0s, 1s, 5min});
    plan.max_blocking_time = random.one_of<Duration>({0ms, 5ms, 100ms, 100ms});
    plan.linger = random.one_of<Duration>({0ms, 100ms, 1s, 1s});
  } else {
    plan.is_slow = random.percent(world.slow_share);
    plan.expects_inline_qos = random.percent(10);
    plan.ignores_own_participant = random.percent(20);
  }
  return within_capabilities(plan);
}

/// Often near the size at which a sample no longer fits one datagram.
inline std::uint32_t draw_filling(Random& random, const EndpointPlan& writer) {
  if (writer.longest_filling > 1500 && random.percent(20)) return random.between(1250, 1450);
  return random.between(0, random.percent(50) ? writer.longest_filling : 40);
}

}  // namespace simulator
