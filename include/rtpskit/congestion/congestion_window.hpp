#pragma once

// The congestion window: how many bytes may be in flight to one peer.
//
// It is delay-based, like TCP Vegas. Once in each round trip it compares the RTT with the minimum RTT, and
// aims at a queueing delay that keeps the link busy but does not hold up other traffic. Loss alone does not
// shrink it, since Wi-Fi loses datagrams at random. Long runs of loss do, because they come from a buffer
// that overflows. As in BBR, the queue is drained now and then to measure the minimum RTT again.

#include <cstddef>
#include <rtpskit/congestion/rtt_estimator.hpp>
#include <utility>

namespace rtpskit::detail {

class CongestionWindow {
 public:
  /// Less than one full datagram, which is sent all the same.
  static constexpr std::size_t min_size = 1024;
  /// Fills a gigabit link at an RTT of 30 ms.
  static constexpr std::size_t max_size = 4096 * 1024;
  /// The fewest bytes whose joint acknowledgement counts as ACK aggregation. A few datagrams can pass even a
  /// full queue together.
  static constexpr std::size_t min_aggregate = 8192;

  /// `receive_buffer` is how many bytes the reader's socket is taken to hold.
  explicit CongestionWindow(std::size_t receive_buffer) : receive_buffer_{receive_buffer} {}

  std::size_t size() const { return usable_size_; }
  /// The bytes between two requests for an acknowledgement. A small window has only two, since each may cost
  /// a datagram.
  std::size_t ack_interval() const { return ack_interval_; }
  /// Whether recent rounds have shown ACK aggregation.
  bool has_ack_aggregation() const { return aggregation_score_ >= 2; }

  /// `continues_run` says that the change or fragment before this one was lost too. Multicast is lossier than
  /// unicast, and may have been sent beyond this window, so its losses count for less.
  void on_loss(std::size_t bytes, bool continues_run, bool may_be_multicast) {
    round_.lost += bytes;
    if (!may_be_multicast) round_.lost_by_unicast += bytes;
    loss_run_ = (continues_run ? loss_run_ : 0) + bytes;
    // A window far above the receive buffer overflows it a little at a time.
    if (loss_run_ >= (size_ / 2 > receive_buffer_ ? overflow_run / 4 : overflow_run))
      round_.overflowed = true;
  }

  /// The writer had more to send than the window allowed. A round without that says nothing of the path.
  void on_window_limited() { round_.was_window_limited = true; }

  /// The ACKNACKs for most of a window arrived together, where a queue would have spread them out. So one
  /// side polls slowly. That is not congestion, and a smaller window would not shorten the delay.
  void on_ack_aggregation() { round_.had_ack_aggregation = true; }

  /// Resizes the window. It is called once in each round trip.
  void end_round(RttEstimator& rtt, Instant now) {
    resize(rtt, now);
    usable_size_ = draining_rounds_ > 0 ? min_size : size_;
    ack_interval_ = std::max(usable_size_ / 4, std::min<std::size_t>(usable_size_ / 2, 8 * 1024));
  }

 private:
  /// Linux's default socket buffer takes this in one burst.
  static constexpr std::size_t initial_size = 64 * 1024;
  /// Eight full datagrams. Random loss seldom takes so many in a row, and a full buffer does.
  static constexpr std::size_t overflow_run = 11 * 1024;
  /// An overflow adds this to its score and a round without one takes 1, so two within three rounds exceed
  /// it.
  static constexpr int overflow_weight = 3;
  /// The additive increase of each round, by which participants that share a link converge on equal shares.
  static constexpr std::size_t increment = 512;
  /// A path can become longer, so a minimum RTT that has not recurred for this long is measured again. Other
  /// writers that share the queue lose sight of theirs at the same time, and so drain it together.
  static constexpr Duration min_rtt_lifetime = std::chrono::seconds{5};
  /// On a short path the queueing delay is kept between these two. On a long one they are a quarter and a
  /// half of the minimum RTT.
  static constexpr Duration low_queueing_delay = std::chrono::microseconds{500};
  static constexpr Duration high_queueing_delay = std::chrono::milliseconds{5};
  /// Wi-Fi's own jitter, which must not be taken for a queue.
  static constexpr Duration tolerated_jitter = std::chrono::milliseconds{4};

  /// What has happened in the present round trip.
  struct Round {
    std::size_t lost = 0;
    std::size_t lost_by_unicast = 0;
    bool was_window_limited = false;
    bool had_ack_aggregation = false;
    bool overflowed = false;
  };

  void resize(RttEstimator& rtt, Instant now) {
    score_round(now);
    const bool has_just_shrunk = std::exchange(has_shrunk_, false);
    const bool has_rtt_sample = rtt.min_of_round() != infinite;
    if (draining_rounds_ > 0) {
      if (--draining_rounds_ > 0) return;
      rtt.restart_min(now);
    } else if (round_.overflowed && (overflow_score_ > overflow_weight || !has_rtt_sample) &&
               (!has_just_shrunk || 2 * round_.lost > size_)) {
      // Overflows recur, so there is a buffer that is too small to show as a delay.
      shrink(share_delivered());
    } else if (!round_.was_window_limited || rtt.smoothed() == Duration::zero()) {
      // The application set the rate, or no RTT is known yet.
    } else if (after(rtt.min_confirmed_at(), min_rtt_lifetime) <= now) {
      // One round empties the queue, and the next measures the path.
      draining_rounds_ = 2;
    } else if (!has_just_shrunk && has_rtt_sample) {
      follow_queueing_delay(rtt, now);
    }
    if (!rtt.is_long()) fit_receive_buffer(rtt);
    rtt.end_round();
    round_ = {};
  }

  void score_round(Instant now) {
    // A queue that other traffic keeps full shows neither as a longer RTT nor as runs of loss, only as much
    // loss.
    if (round_.lost_by_unicast > 3 * min_size && round_.lost_by_unicast > size_ / 5 * 2)
      round_.overflowed = true;
    overflow_score_ = round_.overflowed ? std::min(overflow_score_ + overflow_weight, 2 * overflow_weight)
                                        : std::max(overflow_score_ - 1, 0);
    aggregation_score_ = std::clamp(aggregation_score_ + (round_.had_ack_aggregation ? 1 : -1), 0, 5);
    // After an overflow one ACKNACK also covers much of the window, though both sides poll promptly.
    if (round_.had_ack_aggregation && overflow_score_ == 0) aggregation_seen_at_ = now;
  }

  /// The multiplicative decrease after an overflow. It is at least that of CUBIC.
  double share_delivered() const {
    return std::clamp(1 - static_cast<double>(round_.lost) / static_cast<double>(size_), 0.4, 0.7);
  }

  /// If the reader pauses, all of the window that is not on the link waits in its socket, and must fit there.
  void fit_receive_buffer(const RttEstimator& rtt) {
    const Duration recent =
        rtt.min_of_round() != infinite ? std::max(rtt.min_of_round(), rtt.smoothed()) : rtt.smoothed();
    if (recent <= rtt.min()) return;
    const double on_the_link =
        static_cast<double>(size_) * (std::chrono::duration<double>{rtt.min()} / recent);
    size_ = std::min(size_, receive_buffer_ + static_cast<std::size_t>(on_the_link));
  }

  void follow_queueing_delay(const RttEstimator& rtt, Instant now) {
    if (round_.had_ack_aggregation && !round_.overflowed) return grow();
    // A side that polls slowly sometimes polls in the middle of a window, which then looks like a queue.
    if (has_ack_aggregation() && !round_.overflowed) return;

    const Duration jitter = std::min(3 * rtt.deviation() / 2, std::max(rtt.min(), tolerated_jitter));
    const Duration low = std::max(low_queueing_delay, rtt.min() / 4) + jitter;
    const Duration high = std::max(high_queueing_delay, rtt.min() / 2) + jitter;
    const Duration delay = rtt.min_of_round() - rtt.min();
    const Duration smoothed_delay = rtt.smoothed() - rtt.min();
    using Seconds = std::chrono::duration<double>;

    if (delay > high && size_ <= 4 * min_aggregate && now < after(aggregation_seen_at_, min_rtt_lifetime)) {
      // In a smaller window, ACK aggregation could no longer be told from a queue.
    } else if (delay > high) {
      shrink(std::max(0.5, Seconds{rtt.min() + high * 3 / 4} / rtt.min_of_round()));
    } else if (round_.overflowed && smoothed_delay > rtt.min() / 4) {
      shrink(std::max(share_delivered(), Seconds{rtt.min()} / rtt.smoothed()));
    } else if (delay < low && smoothed_delay < high) {
      grow();
    } else if (round_.lost > 0) {
      // There is some queue, so this loss may not be random.
      shrink(0.9);
    } else {
      in_slow_start_ = false;
      if (size_ < max_size / 16) size_ += increment;
    }
  }

  /// Grows by a half in slow start and by an eighth afterwards, but hardly at all near the last overflow.
  void grow() {
    const bool is_near_ceiling = size_ >= ceiling_ && size_ < ceiling_ + ceiling_ / 2;
    size_ = std::min(max_size, size_ + increment + size_ / (in_slow_start_ ? 2 : is_near_ceiling ? 128 : 8));
  }

  void shrink(double factor) {
    if (round_.overflowed) ceiling_ = size_ - size_ / 4;
    size_ = std::max(min_size, static_cast<std::size_t>(static_cast<double>(size_) * factor));
    in_slow_start_ = false;
    has_shrunk_ = true;
  }

  std::size_t receive_buffer_;
  std::size_t size_ = initial_size;
  /// These two follow from `size_`. They are read for each sample that is sent, and so are kept.
  std::size_t usable_size_ = initial_size;
  std::size_t ack_interval_ = initial_size / 4;
  /// Three quarters of the size at the last overflow.
  std::size_t ceiling_ = 0;
  /// The bytes in the latest run of consecutive losses.
  std::size_t loss_run_ = 0;
  Instant aggregation_seen_at_ = long_ago;
  Round round_;
  int overflow_score_ = 0;
  int aggregation_score_ = 0;
  int draining_rounds_ = 0;
  /// The round after a decrease still shows the old queue, so it must not cause another.
  bool has_shrunk_ = false;
  bool in_slow_start_ = true;
};

}  // namespace rtpskit::detail
