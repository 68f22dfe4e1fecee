#pragma once

// Spares a dense stream of writes a wake-up of the loop for each, as interrupt coalescing does in a network
// card. A loop that is woken for each write sends each in a datagram of its own, and wakes the reader too.

#include <algorithm>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/core/time.hpp>
#include <utility>

namespace rtpskit::detail {

/// Decides which writes wake the loop, and when the loop collects the others by itself.
class WakeCoalescing {
 public:
  /// Up to a quarter of `capacity` changes wait together. With zero, every write wakes the loop.
  explicit WakeCoalescing(std::size_t capacity) : quota_{std::min(capacity / 4, max_quota)} {}

  /// Returns whether the write with that number must wake the loop. It needs the history's lock.
  bool wakes(SequenceNumber number) const { return number >= wake_from_; }

  /// The loop calls this under the history's lock, when it collects `count` changes that end with `last`.
  void note_collection(std::uint64_t count, SequenceNumber last, Instant now) {
    const Instant before = std::exchange(collected_at_, now);
    const bool is_dense = count > 0 && now <= before + static_cast<Duration::rep>(count) * dense_gap;
    dense_writes_ = is_dense ? dense_writes_ + count : 0;
    const bool coalesces = quota_ > 1 && dense_writes_ >= long_burst;
    wake_from_ = coalesces ? last + quota_ : SequenceNumber{};
    deadline_ = coalesces ? now + longest_wait : never;
  }

  /// Returns when the loop must collect without being woken. Only the loop may call it.
  Instant deadline() const { return deadline_; }

 private:
  /// A stream is dense if its writes are this close on average, which no control loop's are.
  static constexpr Duration dense_gap = std::chrono::microseconds{5};
  static constexpr std::uint64_t long_burst = 256;
  static constexpr Duration longest_wait = std::chrono::microseconds{100};
  /// So many small samples about fill one batch of datagrams.
  static constexpr std::size_t max_quota = 512;

  std::size_t quota_;
  SequenceNumber wake_from_;
  Instant deadline_ = never;
  Instant collected_at_ = long_ago;
  std::uint64_t dense_writes_ = 0;
};

}  // namespace rtpskit::detail
