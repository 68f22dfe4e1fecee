#pragma once

// The types of time. The protocol never reads a clock: the transport passes the time in.
// This file does not depend on the capabilities, so a board's own sources may include it without them.

#include <chrono>
#include <rtpskit/core/inlining.hpp>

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

/// The standard library orders times through `<=>`, which g++ calls out of line when it optimizes for size.
/// That call costs more than the comparison, and keeps constant options from being folded. These overloads
/// are a better match, and are always inlined.
#define RTPSKIT_ORDER_TIMES(op)                                               \
  [[gnu::always_inline]] constexpr bool operator op(Duration a, Duration b) { \
    return a.count() op b.count();                                            \
  }                                                                           \
  [[gnu::always_inline]] constexpr bool operator op(Instant a, Instant b) {   \
    return a.time_since_epoch().count() op b.time_since_epoch().count();      \
  }
RTPSKIT_ORDER_TIMES(<)
RTPSKIT_ORDER_TIMES(<=)
RTPSKIT_ORDER_TIMES(>)
RTPSKIT_ORDER_TIMES(>=)
#undef RTPSKIT_ORDER_TIMES

/// Returns `length / Divisor`, for a length that is not negative. Unsigned, a power of two takes one shift.
template <std::uint64_t Divisor>
constexpr Duration part_of(Duration length) {
  return Duration{static_cast<Duration::rep>(static_cast<std::uint64_t>(length.count()) / Divisor)};
}

/// Returns `from + wait`, or `never` if that would overflow. `wait` must not be negative.
RTPSKIT_SHARED constexpr Instant after(Instant from, Duration wait) {
  Duration::rep sum = 0;
  const bool overflows = __builtin_add_overflow(from.time_since_epoch().count(), wait.count(), &sum);
  return overflows || wait.count() == infinite.count() ? never : Instant{Duration{sum}};
}

}  // namespace detail
}  // namespace rtpskit
