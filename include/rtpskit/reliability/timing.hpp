#pragma once

// The tunable times of the reliable protocol.

#include <algorithm>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/time.hpp>

namespace rtpskit {
namespace detail {

template <class... Use>
struct NeedsResponseDelays {
  RTPSKIT_REQUIRE(response_delays, Use...);
};

/// A `Duration`, which is always zero in a program without `Capability::response_delays`.
template <int Distinct>
using ResponseDelay = std::conditional_t<enabled<Capability::response_delays>, Duration,
                                         UnavailableOption<Duration, NeedsResponseDelays, Distinct>>;

/// When a response is to be sent, if one is pending. Without response delays, that is now or never.
class ResponseTimer {
 public:
  Instant due() const {
    if constexpr (enabled<Capability::response_delays>) return due_;
    return is_pending_ ? long_ago : never;
  }
  bool is_due(Instant now) const {
    return enabled<Capability::response_delays> ? due() <= now : is_pending();
  }
  bool is_pending() const {
    return enabled<Capability::response_delays> ? due() != never : bool{is_pending_};
  }

  /// A response that is already pending keeps its time, if that is sooner.
  void start(Instant now, Duration delay) {
    if constexpr (enabled<Capability::response_delays>) due_ = std::min<Instant>(due_, after(now, delay));
    is_pending_ = true;
  }
  void expire() {
    due_ = long_ago;
    is_pending_ = true;
  }
  void cancel() { *this = {}; }

 private:
  [[no_unique_address]] IfEnabled<Capability::response_delays, Instant> due_{never};
  [[no_unique_address]] std::conditional_t<enabled<Capability::response_delays>, Constant<bool>, bool>
      is_pending_{};
};

}  // namespace detail

/// The times of a reliable writer (RTPS 2.3 §8.4.7.1).
struct WriterTiming {
  /// How often a HEARTBEAT goes to a reader that has not acknowledged everything.
  Duration heartbeat_period = std::chrono::milliseconds{100};
  /// How long NACKs are gathered before the changes are retransmitted.
  [[no_unique_address]] detail::ResponseDelay<0> nack_response_delay{};
  /// How long after a change is sent NACKs for it are ignored.
  [[no_unique_address]] detail::ResponseDelay<1> nack_suppression_duration{};
};

/// The times of a reliable reader (RTPS 2.3 §8.4.10.1).
struct ReaderTiming {
  /// How long the answer to a HEARTBEAT is delayed, so that several share one ACKNACK.
  [[no_unique_address]] detail::ResponseDelay<0> heartbeat_response_delay{};
  /// How long after one HEARTBEAT further ones go unanswered.
  [[no_unique_address]] detail::ResponseDelay<1> heartbeat_suppression_duration{};
  /// How soon a NACK that brought nothing is repeated without a HEARTBEAT. After eight times it slows
  /// sixteenfold.
  Duration request_retry_period = std::chrono::milliseconds{250};
  /// How long a keep-all reader waits for a writer whose lease has expired to come back and retransmit what
  /// is missing. After that the gaps count as lost, and the samples behind them are shown. The default is a
  /// writer's `reader_retention`.
  Duration writer_return_timeout = std::chrono::minutes{5};
};

namespace detail {

/// These two are inlined, so that they cost nothing where the times are constants.
[[gnu::always_inline]] constexpr bool is_valid(const WriterTiming& timing) {
  constexpr Duration zero{};
  return timing.heartbeat_period > zero && Duration{timing.nack_response_delay} >= zero &&
         Duration{timing.nack_suppression_duration} >= zero;
}

[[gnu::always_inline]] constexpr bool is_valid(const ReaderTiming& timing) {
  constexpr Duration zero{};
  // The reader waits sixteen times the retry period, which must not overflow.
  constexpr Duration longest_retry_period = std::chrono::hours{24};
  return timing.request_retry_period > zero && timing.request_retry_period <= longest_retry_period &&
         Duration{timing.heartbeat_response_delay} >= zero &&
         Duration{timing.heartbeat_suppression_duration} >= zero && timing.writer_return_timeout >= zero;
}

}  // namespace detail

}  // namespace rtpskit
