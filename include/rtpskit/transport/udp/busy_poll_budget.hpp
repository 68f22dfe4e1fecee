#pragma once

// Adaptive busy polling. In a dense stream, the next datagram comes sooner than a thread can sleep and wake.
// So each datagram earns the loop a little time in which it polls without sleeping, and sparse traffic earns
// none.

#include <sched.h>
#include <unistd.h>
#include <algorithm>
#include <rtpskit/transport/udp/options.hpp>
#include <utility>

namespace rtpskit::detail::udp {

/// Returns the number of cores that this process may run on. It asks about the main thread, since a loop's
/// thread is often pinned to one core.
inline long usable_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (::sched_getaffinity(::getpid(), sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return ::sysconf(_SC_NPROCESSORS_ONLN);
}

/// Decides from recent traffic how long a loop busy-polls, and from recent polls which sockets it may skip.
class BusyPollBudget {
 public:
  /// On a single core the budget is zero, since busy polling would only keep the peer from running.
  explicit BusyPollBudget(const UdpOptions& options)
      : longest_{options.linger > Duration::zero() && usable_cores() > 1
                     ? std::min<Duration>(options.linger, std::chrono::seconds{1}) + threshold
                     : Duration::zero()} {}

  /// Adds the time that new datagrams have earned, and returns when busy polling ends.
  Instant awake_until(const UdpCounters& counters, Instant now) {
    const std::uint64_t moved = counters.sent + counters.received;
    const auto fresh = static_cast<Duration::rep>(moved - std::exchange(moved_, moved));
    earned_ = std::min(std::max(earned_, now) + fresh * per_datagram, now + longest_);
    return earned_ - threshold;
  }

  /// Notes that the system has just reported which sockets are readable.
  void note_readiness(Instant now) { informed_ = now; }

  /// The sockets to read: those reported as readable, none, those of user data, or all.
  enum class ReadSet : std::uint8_t { known, none, user_data, all };

  /// Returns which sockets a poll from the user's own loop must read. A loop that spins reads metatraffic in
  /// only 3 polls of 16. While user data comes through shared memory, a system call takes longer than a
  /// sample. So with `may_skip_all`, the sockets are read only once in each `socket_period`.
  ReadSet read_set(Instant now, bool may_skip_all) {
    quick_polls_ = now < std::exchange(polled_, now) + spin_gap ? quick_polls_ + 1 : 0;
    if (now < std::exchange(informed_, long_ago) + stale_after) return ReadSet::known;
    if (may_skip_all) return are_sockets_due(now) ? ReadSet::all : ReadSet::none;
    return quick_polls_ % 16 > 2 ? ReadSet::user_data : ReadSet::all;
  }

  bool is_spinning() const { return quick_polls_ > 2; }

  /// True once in each `socket_period`.
  bool are_sockets_due(Instant now) {
    if (now < sockets_read_ + socket_period) return false;
    sockets_read_ = now;
    return true;
  }

 private:
  /// A stream with datagrams closer than this gains time. It is roughly the cost of a sleep and a wake-up.
  static constexpr Duration per_datagram = std::chrono::microseconds{4};
  /// Busy polling starts after a burst of eight datagrams, so a request and its reply cause none.
  static constexpr Duration threshold = 8 * per_datagram;
  /// A report of readable sockets is trusted for this long.
  static constexpr Duration stale_after = std::chrono::microseconds{100};
  /// Polls that follow each other this closely come from a loop that never waits.
  static constexpr Duration spin_gap = std::chrono::microseconds{3};
  /// It is about the time that a sleeping thread takes to wake for a datagram.
  static constexpr Duration socket_period = std::chrono::microseconds{20};

  Duration longest_;
  Instant earned_ = long_ago;
  Instant informed_ = long_ago;
  Instant polled_ = long_ago;
  Instant sockets_read_ = long_ago;
  std::uint64_t moved_ = 0;
  std::uint32_t quick_polls_ = 0;
};

}  // namespace rtpskit::detail::udp
