#pragma once

// A token bucket for the stream to one best-effort reader. That reader gives no feedback, and on a stock
// kernel its socket holds less than one camera frame, so it must get time to read while a frame arrives.
//
// The rate starts at that of gigabit Ethernet. It doubles for as long as the bucket is in use, and halves as
// fast while the bucket is full. So it spreads bursts, and caps no stream.

#include <algorithm>
#include <rtpskit/core/time.hpp>

namespace rtpskit::detail {

class TokenBucket {
 public:
  /// How many bytes may be sent now. It is 0 while the bucket is nearly empty, which keeps the sends large.
  std::size_t allowance(Instant now) {
    if (full_at_ <= now) count_idle_time(now);
    const Duration spent = full_at_ - now;
    const Duration depth = time_for(depth_bytes, now);
    return spent > depth * 7 / 8 ? 0 : static_cast<std::size_t>((depth - spent) * depth_bytes / depth);
  }

  void on_sent(std::size_t bytes, Instant now) { full_at_ += time_for(bytes + datagram_cost, now); }

  Instant half_full_at(Instant now) const { return full_at_ - time_for(depth_bytes, now) / 2; }

 private:
  /// Under half of what a socket of 212,992 bytes holds in full datagrams.
  static constexpr Duration::rep depth_bytes = 64 * 1024;
  /// The least that a socket charges for a datagram beyond its bytes.
  static constexpr std::size_t datagram_cost = 512;
  /// A byte takes this long at 1 Gbit/s.
  static constexpr Duration initial_byte_time{8};
  /// A frame of a megabyte is sent before the rate first doubles.
  static constexpr Duration doubling_time = std::chrono::milliseconds{10};
  /// That makes 1 Tbit/s, which is no limit.
  static constexpr Duration::rep max_doublings = 10;

  void count_idle_time(Instant now) {
    const Duration busy = std::min(full_at_ - busy_since_, max_doublings * doubling_time);
    busy_since_ = full_at_ + busy <= now ? now : now - (full_at_ + busy - now);
    full_at_ = now;
  }

  Duration time_for(std::size_t bytes, Instant now) const {
    const Duration::rep doublings =
        std::clamp<Duration::rep>((now - busy_since_) / doubling_time, 0, max_doublings);
    return initial_byte_time * static_cast<Duration::rep>(bytes) / (Duration::rep{1} << doublings);
  }

  /// When the bucket will be full again.
  Instant full_at_ = long_ago;
  Instant busy_since_ = long_ago;
};

}  // namespace rtpskit::detail
