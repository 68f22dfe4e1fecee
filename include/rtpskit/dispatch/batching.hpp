#pragma once

#include <optional>
#include <rtpskit/core/hot.hpp>
#include <rtpskit/core/time.hpp>

namespace rtpskit::detail {

/// Follows a participant's writes, to tell which may wait for others to share their datagrams.
struct Batching {
  /// Writes that follow each other this closely are a burst.
  static constexpr Duration burst_gap = std::chrono::microseconds{10};
  /// So many writes of a burst leave one by one. A handler that publishes on a few topics and then computes
  /// thus delays none of them.
  static constexpr std::uint8_t short_burst = 32;

  bool is_in_burst(Instant time) const { return time <= last_write + burst_gap; }

  /// Counts a write, and returns whether it is past the start of a burst.
  bool extends_long_burst(Instant time) {
    if (!is_in_burst(time)) burst_length = 0;
    if (burst_length == short_burst) return true;
    ++burst_length;
    return false;
  }

  /// When the last write returned.
  Instant last_write = long_ago;
  /// From the monotonic clock to the wall clock, until the next flush.
  std::optional<Duration> wall_offset;
  std::size_t unsent_bytes = 0;
  std::uint8_t burst_length = 0;
};

}  // namespace rtpskit::detail
