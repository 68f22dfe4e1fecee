#pragma once

// Estimates the round-trip time (RTT) to one peer, from the time between a HEARTBEAT and its ACKNACK.
//
// The smoothed RTT and its deviation are moving averages with the gains of TCP (RFC 6298). The minimum RTT
// stands for the path without a queue, so an RTT's excess over it is the queueing delay.

#include <algorithm>
#include <rtpskit/core/time.hpp>

namespace rtpskit::detail {

class RttEstimator {
 public:
  /// From this RTT on, a window is paced. Below it, timers are too coarse for that.
  static constexpr Duration long_rtt = std::chrono::milliseconds{2};

  /// Zero until the first sample.
  Duration smoothed() const { return smoothed_; }
  Duration deviation() const { return deviation_; }
  /// Both minimums are `infinite` until their first sample.
  Duration min() const { return min_; }
  Duration min_of_round() const { return min_of_round_; }
  /// When a sample was last close to the minimum.
  Instant min_confirmed_at() const { return min_confirmed_at_; }
  bool is_long() const { return min_ >= long_rtt; }

  /// The time after which an ACKNACK is overdue.
  Duration timeout() const { return timeout_; }

  /// Unless the sample `is_exact`, it is only an upper bound, and so cannot raise the smoothed RTT.
  void add_sample(Duration sample, bool is_exact, Instant now) {
    min_ = std::min(min_, sample);
    min_of_round_ = std::min(min_of_round_, sample);
    if (sample - min_ <= std::max(min_ / 8, scheduling_noise)) min_confirmed_at_ = now;
    sample = std::min(sample, 2 * smoothed_ + largest_jump);
    if (smoothed_ == Duration::zero()) {
      smoothed_ = sample;
      return update_timeout();
    }
    if (is_exact || sample < smoothed_) {
      deviation_ += (std::chrono::abs(sample - smoothed_) - deviation_) / 4;
      // A sample under half the average shows that the average is from a bad spell, which it leaves faster.
      smoothed_ += (sample - smoothed_) / (sample < smoothed_ / 2 ? 2 : 8);
    }
    smoothed_ = std::max(smoothed_, min_);
    update_timeout();
  }

  /// For an estimate that has proved too long by an unknown amount.
  void halve() {
    for (Duration* time : {&min_, &smoothed_, &deviation_}) *time /= 2;
    update_timeout();
  }

  /// Replaces the minimum by that of this round, in which the queue was drained. An ACKNACK that comes sooner
  /// than the minimum gives no sample, so a round without any shows that the minimum is too long.
  void restart_min(Instant now) {
    min_ = min_of_round_ != infinite ? min_of_round_ : min_ / 2;
    min_confirmed_at_ = now;
  }

  void end_round() { min_of_round_ = infinite; }

 private:
  /// Timers fire about this late, so a smaller margin would make every ACKNACK overdue.
  static constexpr Duration timer_granularity = std::chrono::microseconds{100};
  /// A sample that exceeds the minimum by no more than this shows no queue.
  static constexpr Duration scheduling_noise = std::chrono::milliseconds{1};
  /// Caps a sample, so that an ACKNACK that comes after a pause or an outage does not slow all that follows.
  static constexpr Duration largest_jump = std::chrono::milliseconds{200};

  /// The timeout is read for each sample that is sent, and so is kept.
  void update_timeout() {
    timeout_ = smoothed_ + std::max({smoothed_ / 4, 3 * deviation_, timer_granularity});
  }

  Duration min_ = infinite;
  Duration min_of_round_ = infinite;
  Instant min_confirmed_at_ = long_ago;
  Duration smoothed_{};
  Duration deviation_{};
  Duration timeout_ = timer_granularity;
};

}  // namespace rtpskit::detail
