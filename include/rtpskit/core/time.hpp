#pragma once

#include <chrono>

namespace rtpskit {

using Duration = std::chrono::nanoseconds;

/// Monotonic time, for leases and timers. It comes from the transport, and may be virtual.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

/// Wall-clock time, which only stamps samples.
using Timestamp = std::chrono::time_point<std::chrono::system_clock, Duration>;

inline constexpr Duration infinite = Duration::max();
inline constexpr Instant never = Instant::max();

namespace detail {

inline constexpr Instant long_ago = Instant::min();

/// `from + wait` that saturates at `never`. `wait` is not negative.
constexpr Instant after(Instant from, Duration wait) {
  return wait == infinite || from > never - wait ? never : from + wait;
}

}  // namespace detail
}  // namespace rtpskit
