#pragma once

#include <algorithm>
#include <cstddef>
#include <rtpskit/core/time.hpp>
#include <utility>

namespace rtpskit::detail {

/// How many bytes may be on their way to one reader. It follows the queue, which shows as the round trip's
/// excess over the shortest one: enough to keep the link busy, and too little to delay others. A loss counts
/// only as far as there is a queue, so random loss leaves the rate alone.
class SendWindow {
 public:
  static constexpr std::size_t min_size = 1024;
  static constexpr std::size_t max_size = 4096 * 1024;
  /// A few datagrams can pass a full queue together. So many bytes do not.
  static constexpr std::size_t least_batch = 8192;
  /// From this round trip on, a window is spread over time.
  static constexpr Duration long_trip = std::chrono::milliseconds{2};

  /// `buffer` is how many bytes the reader's socket is taken to hold.
  explicit SendWindow(std::size_t buffer) : buffer_{buffer} {}

  std::size_t size() const { return draining_rounds_ > 0 ? min_size : size_; }

  /// Smoothed. Zero while unknown.
  Duration round_trip() const { return smoothed_; }

  Duration shortest() const { return shortest_; }

  bool is_batched() const { return batches_ >= 2; }
  bool is_long() const { return shortest_ >= long_trip; }

  /// After this an answer is overdue.
  Duration timeout() const {
    return smoothed_ + std::max<Duration>({smoothed_ / 4, 3 * deviation_, std::chrono::microseconds{100}});
  }

  /// Unless it `is_exact`, the round trip may have been shorter.
  void note_round_trip(Duration sample, bool is_exact, Instant now) {
    shortest_ = std::min(shortest_, sample);
    shortest_of_round_ = std::min(shortest_of_round_, sample);
    if (sample - shortest_ <= std::max<Duration>(shortest_ / 8, std::chrono::milliseconds{1}))
      confirmed_ = now;
    // An answer that comes after a pause or an outage must not slow all that follows.
    sample = std::min<Duration>(sample, 2 * smoothed_ + std::chrono::milliseconds{200});
    const bool is_first = smoothed_ == Duration::zero();
    if (is_first) {
      smoothed_ = sample;
    } else if (is_exact || sample < smoothed_) {
      deviation_ += (std::chrono::abs(sample - smoothed_) - deviation_) / 4;
      smoothed_ += (sample - smoothed_) / (sample < smoothed_ / 2 ? 2 : 8);
    }
    if (!is_first) smoothed_ = std::max(smoothed_, shortest_);
  }

  /// For a round trip that has proved too long, by how much is not known.
  void halve_round_trip() {
    for (Duration* time : {&shortest_, &smoothed_, &deviation_}) *time /= 2;
  }

  /// Multicast is lossier, and may have gone past this window.
  void note_loss(std::size_t bytes, bool continues_run, bool may_be_multicast) {
    lost_ += bytes;
    if (!may_be_multicast) lost_alone_ += bytes;
    run_ = (continues_run ? run_ : 0) + bytes;
    // A window far above the buffer overflows it a little at a time.
    overflowed_ = overflowed_ || run_ >= (size_ / 2 > buffer_ ? overflow_run / 4 : overflow_run);
  }

  /// The window has held the writer back.
  void note_full() { was_full_ = true; }

  /// Most of the flight was answered at one instant, which a link would have spread out. So the delay is that
  /// of an end that polls seldom, and a smaller window would not shorten it.
  void note_batch() { was_batched_ = true; }

  /// Once in each round trip.
  void end_round(Instant now) {
    // A queue that others keep full shows neither as a longer round trip nor as runs of loss.
    overflowed_ = overflowed_ || (lost_alone_ > 3 * min_size && lost_alone_ > size_ / 5 * 2);
    overflows_ = overflowed_ ? std::min(overflows_ + 3, 6) : std::max(overflows_ - 1, 0);
    batches_ = std::clamp(batches_ + (was_batched_ ? 1 : -1), 0, 5);
    // After an overflow one answer also covers much of the flight, though both ends poll promptly.
    if (was_batched_ && overflows_ == 0) batched_ = now;
    const bool has_shrunk = std::exchange(has_shrunk_, false);
    if (draining_rounds_ > 0) {
      if (--draining_rounds_ > 0) return;
      // Answers that come sooner than the shortest round trip are not timed, so with none it is too long.
      shortest_ = shortest_of_round_ != infinite ? shortest_of_round_ : shortest_ / 2;
      confirmed_ = now;
    } else if (overflowed_ && (overflows_ > 3 || shortest_of_round_ == infinite) &&
               (!has_shrunk || 2 * lost_ > size_)) {
      // Again and again, so it is a buffer that is too small to show as a delay.
      shrink(share_kept());
    } else if (!was_full_ || smoothed_ == Duration::zero()) {
      // This round says nothing of the size.
    } else if (after(confirmed_, memory) <= now) {
      draining_rounds_ = 2;
    } else if (!has_shrunk && shortest_of_round_ != infinite) {
      follow_queue(now);
    }
    if (!is_long()) fit_buffer();
    shortest_of_round_ = infinite;
    lost_ = lost_alone_ = 0;
    was_full_ = was_batched_ = overflowed_ = false;
  }

 private:
  /// Eight full datagrams. Random loss seldom takes so many in a row, and a full buffer does.
  static constexpr std::size_t overflow_run = 11 * 1024;
  static constexpr std::size_t step = 512;

  /// A path can become longer. So when the shortest round trip has not been seen for this long, the queue is
  /// drained to measure it again. Others that share the queue see that too, and so drain together.
  static constexpr Duration memory = std::chrono::seconds{5};

  double share_kept() const {
    return std::clamp(1 - static_cast<double>(lost_) / static_cast<double>(size_), 0.4, 0.7);
  }

  /// Should the reader pause, all but what is on the way waits in its socket.
  void fit_buffer() {
    const Duration recent =
        shortest_of_round_ != infinite ? std::max(shortest_of_round_, smoothed_) : smoothed_;
    if (recent <= shortest_) return;
    const double on_the_way =
        static_cast<double>(size_) * (std::chrono::duration<double>{shortest_} / recent);
    size_ = std::min(size_, buffer_ + static_cast<std::size_t>(on_the_way));
  }

  void follow_queue(Instant now) {
    if (was_batched_ && !overflowed_) return grow();
    // Now and then such an end polls in the middle of a flight.
    if (is_batched() && !overflowed_) return;
    const Duration recent = shortest_of_round_;
    using namespace std::chrono_literals;
    const Duration jitter = std::min(3 * deviation_ / 2, std::max<Duration>(shortest_, 4ms));
    const Duration queue = recent - shortest_;
    const Duration enough = std::max<Duration>(500us, shortest_ / 4) + jitter;
    const Duration too_much = std::max<Duration>(5ms, shortest_ / 2) + jitter;
    const auto share = [&](Duration part) { return std::chrono::duration<double>{part} / recent; };
    const bool has_room = queue < enough && smoothed_ - shortest_ < too_much;
    if (queue > too_much && size_ <= 4 * least_batch && now < after(batched_, memory)) {
      // Any smaller, and an end that polls seldom could no longer be told from a queue.
    } else if (queue > too_much) {
      shrink(std::max(0.5, share(shortest_ + too_much * 3 / 4)));
    } else if (overflowed_ && smoothed_ - shortest_ > shortest_ / 4) {
      shrink(std::max(share_kept(), std::chrono::duration<double>{shortest_} / smoothed_));
    } else if (has_room) {
      grow();
    } else if (lost_ > 0) {
      shrink(0.9);
    } else {
      is_starting_ = false;
      if (size_ < max_size / 16) size_ += step;
    }
  }

  void grow() {
    const bool is_near_ceiling = size_ >= ceiling_ && size_ < ceiling_ + ceiling_ / 2;
    size_ = std::min(max_size, size_ + step + size_ / (is_starting_ ? 2 : is_near_ceiling ? 128 : 8));
  }

  void shrink(double factor) {
    if (overflowed_) ceiling_ = size_ - size_ / 4;
    size_ = std::max(min_size, static_cast<std::size_t>(static_cast<double>(size_) * factor));

    is_starting_ = false;
    has_shrunk_ = true;
  }

  std::size_t buffer_;
  Duration shortest_ = infinite;
  Duration shortest_of_round_ = infinite;
  Instant confirmed_ = long_ago;
  Instant batched_ = long_ago;
  Duration smoothed_{};
  Duration deviation_{};
  std::size_t size_ = 64 * 1024;
  /// Somewhat below the size at the last overflow. It grows only slowly from there.
  std::size_t ceiling_ = 0;
  /// In this round.
  std::size_t lost_ = 0;
  std::size_t lost_alone_ = 0;
  std::size_t run_ = 0;
  int overflows_ = 0;
  int batches_ = 0;
  int draining_rounds_ = 0;
  bool has_shrunk_ = false;
  bool is_starting_ = true;
  bool was_full_ = false;
  bool was_batched_ = false;
  bool overflowed_ = false;
};

}  // namespace rtpskit::detail
