#pragma once

// Follows a participant's writes, to tell which may wait for others to share their datagrams.
//
// Besides the batches that the user opens, a long burst inside a handler of the loop is batched. That only
// saves time, so it needs `Capability::fast_paths`.

#include <optional>
#include <rtpskit/core/time.hpp>
#include <rtpskit/dispatch/transport_calls.hpp>

namespace rtpskit::detail {

class Batching {
 public:
  static constexpr bool detects_bursts = enabled<Capability::fast_paths>;

  /// Counts a write, and returns whether it is past the start of a burst.
  bool extends_long_burst([[maybe_unused]] Instant time) {
    if constexpr (detects_bursts) {
      if (!is_in_burst(time)) burst_->length = 0;
      if (burst_->length == short_burst) return true;
      ++burst_->length;
    }
    return false;
  }

  /// A write has returned at that time.
  void note_return([[maybe_unused]] Instant time) {
    if constexpr (detects_bursts) burst_->last_write = time;
  }
  Instant last_write() const { return burst_->last_write; }

  void note_flush() {
    unsent_bytes = 0;
    if constexpr (detects_bursts) burst_->wall_offset.reset();
  }

  /// Within a batch the wall clock is read once, since that costs as much as the rest of a small write.
  std::optional<Timestamp> wall_time_at(Instant time, TransportCalls& transport) {
    // On virtual time a test may step the wall clock between two writes of one instant.
    if (!detects_bursts || unsent_bytes == 0 || time == last_write() || !is_in_burst(time))
      return transport.wall_time();
    std::optional<Duration>& offset = burst_->wall_offset;
    if (offset) return Timestamp{time.time_since_epoch() + *offset};
    const std::optional<Timestamp> wall = transport.wall_time();
    // With the clocks read in this order, no stamp is ahead of the wall clock.
    if (wall) offset = wall->time_since_epoch() - transport.now().time_since_epoch();
    return wall;
  }

  /// What has been written since the last flush.
  std::size_t unsent_bytes = 0;

 private:
  /// Writes that follow each other this closely are a burst.
  static constexpr Duration burst_gap = std::chrono::microseconds{10};
  /// So many writes of a burst leave one by one. A handler that publishes on a few topics and then computes
  /// thus delays none of them.
  static constexpr std::uint8_t short_burst = 32;

  struct Burst {
    Instant last_write = long_ago;
    /// From the monotonic clock to the wall clock, until the next flush.
    std::optional<Duration> wall_offset;
    std::uint8_t length = 0;
  };

  bool is_in_burst(Instant time) const { return time <= last_write() + burst_gap; }

  [[no_unique_address]] OnlyWith<Capability::fast_paths, Burst> burst_;
};

}  // namespace rtpskit::detail
