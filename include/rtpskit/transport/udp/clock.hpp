#pragma once

// The clocks of the UDP transport, and the conversion of the kernel's receive timestamps.

#include <ctime>
#include <rtpskit/core/time.hpp>

namespace rtpskit::detail::udp {

/// What `now` has last returned on this thread. The participant reads the clock just before it has the
/// transport send or receive, and to read it again would take a tenth of a small sample's time in shared
/// memory.
inline thread_local Instant last_now = long_ago;

inline Instant now() { return last_now = std::chrono::steady_clock::now(); }

inline Duration duration_of(const timespec& time) {
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

/// Returns the time of the kernel's last tick, which is several times cheaper to read than `now`.
inline Instant coarse_now() {
#ifdef __linux__
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return Instant{duration_of(time)};
#else
  return now();
#endif
}

/// Converts one socket's receive timestamps, which the kernel takes from the wall clock, to monotonic time.
class ArrivalClock {
 public:
  /// Both clocks, read one after the other.
  struct Reading {
    Instant monotonic = now();
    Duration wall = std::chrono::system_clock::now().time_since_epoch();

    Duration offset() const { return wall - monotonic.time_since_epoch(); }
  };

  /// Call this after each read that returned datagrams. `is_drained` says that the socket held no more.
  void note_batch(const Reading& reading, bool is_drained) {
    const bool has_stepped = std::chrono::abs(reading.offset() - last_.offset()) > least_step;
    is_doubtful_ = has_stepped || holds_doubtful_;
    holds_doubtful_ = is_doubtful_ && !is_drained;
    last_ = reading;
  }

  /// Returns the monotonic time of a timestamp. A datagram that may have been stamped before a step of the
  /// wall clock counts as having just arrived.
  Instant arrival(Duration stamp) const {
    return is_doubtful_ || stamp > last_.wall ? last_.monotonic : last_.monotonic - (last_.wall - stamp);
  }

 private:
  /// A larger change of the offset is a step. Slewing moves both clocks alike, so otherwise the offset varies
  /// only by the time between the two reads.
  static constexpr Duration least_step = std::chrono::milliseconds{1};

  Reading last_;
  /// The present batch, and the socket's buffer, may hold timestamps from before a step.
  bool is_doubtful_ = false;
  bool holds_doubtful_ = false;
};

}  // namespace rtpskit::detail::udp
