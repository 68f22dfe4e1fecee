#pragma once

#include <rtpskit/reliability/machine.hpp>

namespace rtpskit::detail {

/// A token bucket for the stream to one best-effort reader. That reader gives no feedback, and on a stock
/// kernel its socket holds less than one camera frame, so it must get time to read while a frame arrives.
///
/// The rate starts at that of gigabit Ethernet. It doubles for as long as the bucket is in use, and halves as
/// fast while that is full. So it spreads bursts, and caps no stream.
class BestEffortPacer {
 public:
  /// `send(sink)` returns whether all has gone. This returns when to call again.
  template <class Send>
  Instant run(MessageSink& sink, Instant now, Send send) {
    if (full_at_ <= now) count_idle_time(now);
    const Duration spent = full_at_ - now;
    const Duration depth = time_for(burst_bytes, now);
    // Waiting for half of the bucket keeps the sends large.
    if (spent > depth * 7 / 8) return full_at_ - depth / 2;
    MeteredSink meter{sink, static_cast<std::size_t>((depth - spent) * burst_bytes / depth)};
    const bool is_done = send(meter);
    full_at_ += time_for(meter.used + datagram_cost, now);
    if (is_done) return never;
    return meter.ran_dry ? full_at_ - depth / 2 : more_to_send;
  }

 private:
  /// Under half of what a socket of 212,992 bytes holds in full datagrams.
  static constexpr Duration::rep burst_bytes = 64 * 1024;
  /// What a socket charges for a datagram beyond its bytes, at least.
  static constexpr std::size_t datagram_cost = 512;
  static constexpr Duration first_byte_time{8};
  static constexpr Duration doubling_time = std::chrono::milliseconds{10};
  static constexpr Duration::rep max_doublings = 10;

  void count_idle_time(Instant now) {
    const Duration busy = std::min(full_at_ - busy_since_, max_doublings * doubling_time);
    busy_since_ = full_at_ + busy <= now ? now : now - (full_at_ + busy - now);
    full_at_ = now;
  }

  Duration time_for(std::size_t bytes, Instant now) const {
    const Duration::rep doublings =
        std::clamp<Duration::rep>((now - busy_since_) / doubling_time, 0, max_doublings);
    return first_byte_time * static_cast<Duration::rep>(bytes) / (Duration::rep{1} << doublings);
  }

  /// When the bucket will be full again.
  Instant full_at_ = long_ago;
  Instant busy_since_ = long_ago;
};

}  // namespace rtpskit::detail
