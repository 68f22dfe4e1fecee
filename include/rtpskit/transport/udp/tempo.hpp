#pragma once

#include <sched.h>
#include <unistd.h>
#include <algorithm>
#include <rtpskit/transport/udp/options.hpp>
#include <utility>

namespace rtpskit::detail::udp {

/// The cores that this process may run on. The main thread stands for it, since a loop's thread is often
/// pinned to a core of its own.
inline long usable_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (::sched_getaffinity(::getpid(), sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return ::sysconf(_SC_NPROCESSORS_ONLN);
}

/// Tells from recent traffic and polls which system calls a loop can spare.
class Tempo {
 public:
  /// On one core, to stay awake only keeps the peer from running.
  explicit Tempo(const UdpOptions& options)
      : longest_{options.linger > Duration::zero() && usable_cores() > 1
                     ? std::min<Duration>(options.linger, std::chrono::seconds{1}) + threshold
                     : Duration::zero()} {}

  /// In a dense stream the next datagram comes sooner than a sleep and its waking take. So each datagram
  /// earns a little time awake, and sparse ones earn none. Returns when that time ends.
  Instant awake_until(const UdpCounters& counters, Instant now) {
    const std::uint64_t moved = counters.sent + counters.received;
    const auto fresh = static_cast<Duration::rep>(moved - std::exchange(moved_, moved));
    earned_ = std::min(std::max(earned_, now) + fresh * per_datagram, now + longest_);
    return earned_ - threshold;
  }

  /// The system has just said which sockets are readable.
  void note_readiness(Instant now) { informed_ = now; }

  enum class Look : std::uint8_t { known, user_data, all };

  /// Which sockets a poll from the user's own loop has to try.
  Look look(Instant now) {
    quick_polls_ = now < std::exchange(polled_, now) + spin_gap ? quick_polls_ + 1 : 0;
    if (now < std::exchange(informed_, long_ago) + stale_after) return Look::known;
    return quick_polls_ % 16 > 2 ? Look::user_data : Look::all;
  }

 private:
  static constexpr Duration per_datagram = std::chrono::microseconds{4};
  static constexpr Duration threshold = 8 * per_datagram;
  static constexpr Duration stale_after = std::chrono::microseconds{100};
  /// Polls that follow each other this closely are those of a loop that never waits.
  static constexpr Duration spin_gap = std::chrono::microseconds{3};

  Duration longest_;
  Instant earned_ = long_ago;
  Instant informed_ = long_ago;
  Instant polled_ = long_ago;
  std::uint64_t moved_ = 0;
  std::uint32_t quick_polls_ = 0;
};

}  // namespace rtpskit::detail::udp
