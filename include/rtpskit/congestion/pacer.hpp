#pragma once

// Spreads a congestion window over its round trip, since a link's queue or the reader's socket may hold less
// than a whole window. Each byte moves the time of the next send by its share of the RTT. A short RTT is not
// paced, because timers are too coarse for it.

#include <rtpskit/congestion/congestion_window.hpp>
#include <rtpskit/core/vendor_quirks.hpp>

namespace rtpskit::detail {

class Pacer {
 public:
  Instant next_send_time() const { return next_send_time_; }

  /// The most bytes to send before the pacer is asked again.
  static std::size_t quantum(const RttEstimator& rtt, const VendorQuirks& peer) {
    return rtt.smoothed() < RttEstimator::long_rtt ? max_burst(peer) : paced_quantum;
  }

  /// A third of the peer's socket buffer, which leaves room for other participants.
  static std::size_t max_burst(const VendorQuirks& peer) { return peer.receive_buffer_bytes / 3; }

  void on_sent(std::size_t bytes, const RttEstimator& estimate, const CongestionWindow& congestion_window,
               const VendorQuirks& peer, Instant now) {
    const Duration rtt = estimate.smoothed();
    if (rtt < RttEstimator::long_rtt) return;
    const std::size_t window = congestion_window.size();
    const auto time_for = [&](std::size_t count) {
      const double share = (peer.answers_on_timer && estimate.is_long() ? share_of_timer : share_of_rtt) *
                           static_cast<double>(count) / static_cast<double>(window);
      return std::chrono::duration_cast<Duration>(rtt * std::min(share, 1.0));
    };
    // After a pause a burst may go at once: what a timer's millisecond is worth, or as much as possible for a
    // side that polls slowly, since that has no other chance to send.
    const std::size_t per_millisecond = window / static_cast<std::size_t>(rtt / std::chrono::milliseconds{1});
    const std::size_t burst =
        congestion_window.has_ack_aggregation() ? window : std::max(paced_quantum, per_millisecond);
    next_send_time_ =
        std::max(next_send_time_, now - time_for(std::min({window / 3, burst, max_burst(peer)})));
    next_send_time_ = std::min(next_send_time_ + time_for(bytes), now + rtt / 2);
  }

 private:
  /// Large enough for segmentation offload to pay, and small enough for a home router's queue.
  static constexpr std::size_t paced_quantum = 16 * 1024;
  /// A window is sent in this part of the RTT, so that the window limits the rate and the pacer does not.
  static constexpr double share_of_rtt = 0.7;
  /// Where the RTT is mostly the reader's ACKNACK timer, the reader is busy for all of it.
  static constexpr double share_of_timer = 0.95;

  Instant next_send_time_ = long_ago;
};

}  // namespace rtpskit::detail
