#pragma once

#include <cstdint>
#include <rtpskit/core/time.hpp>
#include <utility>

namespace rtpskit::detail {

/// Watches a counter that rises throughout a writer's life, to tell a writer that has rebooted under the same
/// GUID from copies that the network has reordered. RTPS has no other sign of a reboot.
class RestartDetector {
 public:
  /// True if the writer counts from the start again: a lower value has come long after the highest, and a
  /// while later another that is not higher.
  bool shows_restart(std::uint32_t value, Instant now) {
    const auto ahead = static_cast<std::int32_t>(value - highest_);
    if (ahead > 0 || ignores_until_ == never) {
      *this = {};
      highest_ = value;
      ignores_until_ = now + longest_reordering;
      return false;
    }
    if (now < ignores_until_ || (ahead == 0 && !is_suspected_)) return false;
    ignores_until_ = now + longest_burst;
    return std::exchange(is_suspected_, true);
  }

 private:
  /// A queue can delay datagrams for longer, but it keeps their order.
  static constexpr Duration longest_reordering = std::chrono::seconds{1};
  /// Copies that were held up for longer still, on the way or in our socket, are released together.
  static constexpr Duration longest_burst = std::chrono::milliseconds{50};

  Instant ignores_until_ = never;
  std::uint32_t highest_ = 0;
  bool is_suspected_ = false;
};

}  // namespace rtpskit::detail
