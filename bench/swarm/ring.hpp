#pragma once

#include <deque>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>
#include "beat.hpp"

namespace swarm {

/// Simulated members that start together. Each writes a topic that the next five read, and so shares topics
/// with ten others.
class Ring {
 public:
  static constexpr std::size_t readers_each = 5;

  Ring(std::size_t size, double loss, std::uint64_t seed = 1) : network{seed}, size_{size} {
    network.set_faults(
        {.loss = loss, .delay = std::chrono::milliseconds{1}, .jitter = std::chrono::milliseconds{2}});
    const auto count = [this](const rtpskit::MatchEvent& event) { matches_ += event.matched ? 1 : -1; };
    for (std::size_t index = 0; index < size; ++index) {
      auto& node = nodes.emplace_back(rtpskit::Simulated{network});
      node.on_endpoint_discovered([this](const rtpskit::EndpointData& /*endpoint*/) { ++endpoints_heard_; });
      node.on_participant_lost(
          [this](const auto& /*participant*/, rtpskit::LossReason /*reason*/) { ++lost_; });
      writers_.emplace_back(node, std::to_string(index)).on_match(count);
      for (std::size_t back = 1; back <= readers_each; ++back)
        readers_.emplace_back(node, std::to_string((index + size - back) % size)).on_match(count);
    }
  }

  bool is_matched() const { return matches_ == static_cast<std::int64_t>(2 * readers_each * size_); }
  /// Each also knows every endpoint of every other.
  bool has_converged() const {
    return is_matched() && endpoints_heard_ >= size_ * (size_ - 1) * (1 + readers_each);
  }
  /// Reports of members that were alive.
  std::size_t lost() const { return lost_; }

  rtpskit::SimulatedNetwork network;
  std::deque<rtpskit::Participant<rtpskit::Simulated>> nodes;

 private:
  std::size_t size_;
  std::int64_t matches_ = 0;
  std::size_t endpoints_heard_ = 0;
  std::size_t lost_ = 0;
  std::deque<rtpskit::Writer<Beat, rtpskit::KeepLast<1>, rtpskit::Reliable, rtpskit::Simulated>> writers_;
  std::deque<rtpskit::Reader<Beat, rtpskit::KeepLast<1>, rtpskit::Reliable, rtpskit::Simulated>> readers_;
};

}  // namespace swarm
