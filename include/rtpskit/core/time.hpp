#pragma once

// The types of time. The protocol never reads a clock: the transport passes the time in.

#include <chrono>

namespace rtpskit {

/// A length of time.
using Duration = std::chrono::nanoseconds;

/// Monotonic time, for leases and timers. It comes from the transport, and may be virtual.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

/// Wall-clock time, which is used only for the source timestamps of samples.
using Timestamp = std::chrono::time_point<std::chrono::system_clock, Duration>;

/// A duration that never ends, as DURATION_INFINITE.
inline constexpr Duration infinite = Duration::max();
/// A deadline that never comes.
inline constexpr Instant never = Instant::max();

namespace detail {

/// A deadline that is always due.
inline constexpr Instant long_ago = Instant::min();

/// Returns `from + wait`, or `never` if that would overflow. `wait` must not be negative.
constexpr Instant after(Instant from, Duration wait) {
  Duration::rep sum = 0;
  const bool overflows = __builtin_add_overflow(from.time_since_epoch().count(), wait.count(), &sum);
  return overflows || wait.count() == infinite.count() ? never : Instant{Duration{sum}};
}

}  // namespace detail
}  // namespace rtpskit
