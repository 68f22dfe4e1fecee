#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/core/vendor_quirks.hpp>
#include <rtpskit/reliability/send_window.hpp>
#include <span>

namespace rtpskit::detail {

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
  explicit Flight(const VendorQuirks& of) : quirks{of}, window{of.receive_buffer_bytes} {}

  VendorQuirks quirks;
  SendWindow window;

  std::size_t bytes() const { return static_cast<std::size_t>(sent_ - landed_.sent); }
  std::size_t bytes_since_mark() const { return static_cast<std::size_t>(sent_ - newest().sent); }
  bool awaits_answer() const { return count_ > 0; }
  /// A timer that was set to nothing does not count.
  bool is_answered_on_timer() const { return quirks.answers_on_timer && window.is_long(); }
  /// Whether an answer at that time has shown the reader further than before.
  bool has_advanced_at(Instant now) const { return advanced_ == now; }

  /// All that left up to this time, and before this position, has landed.
  Instant landed_time() const { return landed_.time; }
  StreamPosition landed_position() const { return std::max(landed_.position, seen_); }
  Instant marked_time() const { return newest().time; }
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
  /// The position has moved.
  void note_pushed(Instant now) { pushed_ = now; }

  void note_repair(SequenceNumber number) {
    has_repairs_ = true;
    repairs_[slot_of(number)] = static_cast<std::uint8_t>(std::min(count_ + 1, marks_.size()));
  }

  /// Then a request for it has crossed it.
  bool has_repair_of(SequenceNumber number) const { return count_ > 0 && repairs_[slot_of(number)] > 0; }

  void mark(StreamPosition position, Instant now) {
    if (count_ > 0 && bytes_since_mark() == 0 && position == newest().position) {
      marks_[count_ - 1].repeated = std::min(marks_[count_ - 1].repeated, now);
      return;
    }
    count_early_answers();
    if (count_ < marks_.size()) ++count_;
    marks_[count_ - 1] = {position, sent_, now, pushed_ < now};
  }

  /// How an answer tells of a position: the reader has all before it, has seen no more, or may have seen
  /// more.
  enum class Extent : std::uint8_t { complete, exact, at_least };

  /// False if that tells of no further mark.
  bool land_by_position(StreamPosition seen, Extent extent, Instant now) {
    if (seen > seen_) advanced_ = now;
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
    covered_ = std::max(sure.time - marks_[0].time, covered_ - covered_ / 4);
    if (is_answered_on_timer()) {
      // Marks much older than the timer's run were lost, or their answer was.
      std::size_t first = 0;
      while (sure.time - marks_[first].time > window.shortest()) ++first;
      time_answer(marks_[first], true, now);
    } else if ((first_at_furthest > 0 && !sure.is_late) || is_plausible(sure, now)) {
      time_answer(sure, is_exact, now);
    }
    land(landed, now);
    return true;
  }

  /// A repair that is no longer missing shows that the mark behind it has landed. Where several have left and
  /// none has come, the answer is older than they are. False if it tells neither.
  bool land_by_repairs(SequenceNumber acknowledged, const SequenceNumberSet& missing, Instant now) {
    // A long path reorders, so that many a repair is needless and its original passes for it.
    if (!has_repairs_ || (window.is_long() && !quirks.answers_on_timer)) return false;
    std::size_t landed = 0;
    std::size_t absent = 0;
    const SequenceNumber end = std::min(missing.end(), acknowledged + 1 + SequenceNumberSet::width);
    for (SequenceNumber number = acknowledged + 1; number < end; ++number) {
      const std::size_t marks = std::min<std::size_t>(repairs_[slot_of(number)], count_);
      if (missing.contains(number)) {
        absent += marks == 1 ? 1U : 0U;
      } else if (marks > landed && is_plausible(marks_[marks - 1], now)) {
        // Any sooner, it was an earlier copy that came.
        landed = marks;
      }
    }
    if (landed == 0) return absent >= 3 && now - marks_[0].time < 2 * window.timeout();
    time_answer(marks_[is_answered_on_timer() ? 0 : landed - 1], landed == count_, now);
    land(landed, now);
    return true;
  }

  /// For an answer that shows no more than earlier ones did. It is to none of the marks past `furthest`.
  void land_by_time(StreamPosition furthest, Instant now) {
    const auto may_be = [&](std::size_t mark, Duration age) {
      return mark < count_ && marks_[mark].position <= furthest && now - marks_[mark].time >= age;
    };
    // To wait for a later answer to a lone mark would time that, and so confirm a round trip that is too
    // long.
    const Duration least =
        count_ == 1 ? std::min(window.shortest(), window.round_trip() / 2) : window.round_trip() / 2;
    if (!may_be(0, least) || (!quirks.answers_in_full && landed_at_ == now)) return;
    std::size_t landed = 1;
    const Duration age = is_answered_on_timer()
                             ? std::min(window.round_trip(), now - marks_[0].time - covered_)
                         : quirks.delays_requests ? window.round_trip()
                                                  : window.timeout();
    while (may_be(landed, age)) ++landed;
    if ((count_ == 1 || is_answered_on_timer()) && is_plausible(marks_[0], now))
      time_answer(marks_[0], true, now);
    land(landed, now);
  }

  void note_answer(Instant now) {
    if (count_ > 0 && now > newest().time && now - newest().time < window.shortest() / 16)
      was_answered_early_ = true;
  }

  /// For any answer. What left so long before it has landed, whether or not an answer could show that.
  void land_overdue(Instant now) {
    const Instant long_before =
        now -
        std::min<Duration>(4 * window.timeout() + std::chrono::milliseconds{200}, std::chrono::seconds{1});
    std::size_t overdue = 0;
    while (overdue < count_ && marks_[overdue].time < long_before) ++overdue;
    if (overdue > 0) land(overdue, now);
  }

 private:
  struct Mark {
    StreamPosition position;
    /// All bytes before it, repairs included.
    std::uint64_t sent = 0;
    Instant time = long_ago;
    /// It left after the data before it, so an earlier HEARTBEAT's answer can show its position.
    bool is_late = false;
    /// When another HEARTBEAT first left at the same place.
    Instant repeated = never;
  };

  static std::size_t slot_of(SequenceNumber number) {
    return static_cast<std::size_t>(number.value % SequenceNumberSet::width);
  }
  const Mark& newest() const { return count_ > 0 ? marks_[count_ - 1] : landed_; }

  /// A guess that an answer is to that mark must not undercut the shortest round trip, which all is judged
  /// by.
  bool is_plausible(const Mark& mark, Instant now) const {
    return window.shortest() == infinite || now - mark.time >= window.shortest();
  }

  /// Answers that come sooner than the shortest round trip are not timed, so one that was measured in a bad
  /// spell could keep a small window slow for good. It is too long if mark after mark is answered at once.
  void count_early_answers() {
    const bool counts = std::exchange(was_answered_early_, false) && quirks.answers_in_full &&
                        window.shortest() != infinite && window.size() < SendWindow::least_batch;
    early_answers_ = counts ? early_answers_ + 1 : 0;
    if (early_answers_ < marks_.size()) return;
    early_answers_ = 0;
    window.halve_round_trip();
  }

  void time_answer(const Mark& mark, bool is_exact, Instant now) {
    // An answer can have waited in our socket since before the mark left.
    if (now < mark.time) return;
    Duration trip = now - mark.time;
    if (is_answered_on_timer() && landed_at_ != long_ago) {
      // One datagram can land marks in several steps.
      if (landed_at_ == now) return;
      // A HEARTBEAT whose mark had landed may have started the timer, but not before the previous answer.
      trip = std::max(trip, std::min(now - landed_at_, window.round_trip()));
    }
    // The answer may be to the second HEARTBEAT, and the wait for that is no queue.
    if (mark.repeated != never && now - mark.repeated >= window.shortest() && trip > window.round_trip())
      return;
    window.note_round_trip(trip, is_exact, now);
  }

  void find_batch(std::size_t marks, Instant now) {
    const bool goes_on = now < batch_.time + std::chrono::microseconds{100};
    if (!goes_on) batch_ = {now, landed_.sent};
    const std::uint64_t bytes = marks_[marks - 1].sent - batch_.start;
    if ((goes_on || marks > 1) && bytes >= SendWindow::least_batch && bytes > (sent_ - batch_.start) / 8 * 5)
      window.note_batch();
  }

  void land(std::size_t marks, Instant now) {
    find_batch(marks, now);
    landed_ = marks_[marks - 1];
    landed_at_ = now;
    count_ -= marks;
    if (has_repairs_) {
      for (std::uint8_t& before : repairs_)
        before = static_cast<std::uint8_t>(before - std::min(before, static_cast<std::uint8_t>(marks)));
      has_repairs_ = repairs_ != decltype(repairs_){};
    }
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
  bool has_repairs_ = false;
  bool was_answered_early_ = false;
  unsigned early_answers_ = 0;
  Mark landed_;
  StreamPosition seen_;
  Instant pushed_ = long_ago;
  Instant advanced_ = long_ago;
  Instant landed_at_ = long_ago;
  /// How far apart the marks have been that one answer covered.
  Duration covered_{};
  std::uint64_t sent_ = 0;
  std::uint64_t round_end_ = 0;
  /// The first of the answers that came together, and what had landed before it.
  struct {
    Instant time = long_ago;
    std::uint64_t start = 0;
  } batch_;
};

}  // namespace rtpskit::detail
