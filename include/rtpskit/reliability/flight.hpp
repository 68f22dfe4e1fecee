#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/reliability/send_window.hpp>
#include <span>

namespace rtpskit {

/// A place in a writer's stream: after the changes below `number`, and so many fragments of that.
struct StreamPosition {
  std::uint64_t number = 0;
  std::uint64_t fragments = 0;
  static constexpr StreamPosition end() { return {UINT64_MAX, 0}; }
  friend constexpr auto operator<=>(const StreamPosition&, const StreamPosition&) = default;
};

/// What is on its way to one reader. Each HEARTBEAT that asks is a mark in the stream, and its answer shows
/// that all before the mark has landed: it has arrived or is lost. An ACKNACK does not name its HEARTBEAT, so
/// that is told from how far the reader has seen, or else from the time.
class Flight {
 public:
  SendWindow window;

  std::size_t bytes() const { return static_cast<std::size_t>(sent_ - landed_.sent); }
  std::size_t bytes_since_mark() const { return static_cast<std::size_t>(sent_ - newest().sent); }
  bool awaits_answer() const { return count_ > 0; }

  /// All that left up to this time, and before this position, has landed.
  Instant landed_time() const { return landed_.time; }
  StreamPosition landed_position() const { return std::max(landed_.position, seen_); }
  StreamPosition marked_position() const { return newest().position; }

  /// Whether an answer can still be to a mark at that position. One that has landed may be answered twice,
  /// but not long after the next was due.
  bool has_mark_at(StreamPosition position, Instant now) const {
    if (position == landed_.position && (count_ == 0 || now - marks_[0].time < 4 * window.timeout()))
      return true;
    return std::ranges::any_of(std::span{marks_}.first(count_),
                               [&](const Mark& mark) { return mark.position == position; });
  }

  void note_sent(std::size_t count) { sent_ += count; }

  void note_repair(SequenceNumber number) {
    repairs_[slot_of(number)] = static_cast<std::uint8_t>(std::min(count_ + 1, marks_.size()));
  }

  /// Then a request for it has crossed it.
  bool has_repair_of(SequenceNumber number) const { return count_ > 0 && repairs_[slot_of(number)] > 0; }

  void mark(StreamPosition position, Instant now) {
    if (count_ > 0 && bytes_since_mark() == 0 && position == newest().position) {
      marks_[count_ - 1].is_repeated = true;
      return;
    }
    if (count_ < marks_.size()) ++count_;
    marks_[count_ - 1] = {position, sent_, now};
  }

  /// How an answer tells of a position: the reader has all before it, has seen no more, or may have seen
  /// more.
  enum class Extent : std::uint8_t { complete, exact, at_least };

  /// False if that tells of no further mark.
  bool land_by_position(StreamPosition seen, Extent extent, Instant now) {
    seen_ = std::max(seen_, seen);
    // Marks behind repairs alone share a position, and only the first of them is sure.
    std::size_t first_at_furthest = 0;
    std::size_t passed = 0;
    for (; passed < count_ && marks_[passed].position <= seen; ++passed) {
      if (marks_[passed].position > (passed > 0 ? marks_[passed - 1] : landed_).position)
        first_at_furthest = passed + 1;
    }
    const std::size_t landed = extent == Extent::complete ? passed : first_at_furthest;
    if (landed == 0) return false;
    const Mark& sure = marks_[std::max(first_at_furthest, std::size_t{1}) - 1];
    const bool is_exact = count_ == 1 || (passed == first_at_furthest && extent != Extent::at_least);
    window.note_round_trip(now - sure.time, is_exact && !sure.is_repeated, now);
    land(landed, now);
    return true;
  }

  /// For an answer that shows no more than earlier ones did. It is to none of the marks past `furthest`.
  void land_by_time(StreamPosition furthest, Instant now) {
    const auto may_be = [&](std::size_t mark, Duration age) {
      return mark < count_ && marks_[mark].position <= furthest && now - marks_[mark].time >= age;
    };
    if (!may_be(0, window.round_trip() / 2)) return;
    std::size_t landed = 1;
    while (may_be(landed, window.timeout())) ++landed;
    if (count_ == 1) window.note_round_trip(now - marks_[0].time, !marks_[0].is_repeated, now);
    land(landed, now);
  }

 private:
  struct Mark {
    StreamPosition position;
    /// All bytes before it, repairs included.
    std::uint64_t sent = 0;
    Instant time = long_ago;
    /// Then its answer may be to either HEARTBEAT, and times nothing.
    bool is_repeated = false;
  };

  static std::size_t slot_of(SequenceNumber number) {
    return static_cast<std::size_t>(number.value % SequenceNumberSet::width);
  }
  const Mark& newest() const { return count_ > 0 ? marks_[count_ - 1] : landed_; }

  void land(std::size_t marks, Instant now) {
    landed_ = marks_[marks - 1];
    count_ -= marks;
    for (std::uint8_t& before : repairs_)
      before = static_cast<std::uint8_t>(before - std::min(before, static_cast<std::uint8_t>(marks)));
    for (std::size_t i = 0; i < count_; ++i) marks_[i] = marks_[i + marks];

    if (landed_.sent <= round_end_) return;
    // The first answer says nothing of what a whole window does to the queue.
    if (round_end_ > 0 || count_ == 0) window.end_round(now);
    round_end_ = sent_;
  }

  /// The oldest first.
  std::array<Mark, 8> marks_;
  std::size_t count_ = 0;
  /// For each number that can be requested, how many marks must land before its repair has.
  std::array<std::uint8_t, SequenceNumberSet::width> repairs_{};
  Mark landed_;
  StreamPosition seen_;
  std::uint64_t sent_ = 0;
  std::uint64_t round_end_ = 0;
};

}  // namespace rtpskit
