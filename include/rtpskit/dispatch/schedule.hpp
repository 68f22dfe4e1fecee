#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <rtpskit/core/list.hpp>
#include <rtpskit/core/time.hpp>
#include <span>

namespace rtpskit::detail {

/// Base of what can be in a `Schedule`.
class Scheduled : public Link<Scheduled> {
  friend class Schedule;

  /// `long_ago` while it is ready.
  Instant deadline_ = never;
};

/// Whose turn it is: a queue of those that are ready, and behind it those that wait for a deadline.
///
/// These are in one level for each power of two of the time left, and a level is looked through only when one
/// in it is due. So each is seen at most twice in a level, however many wait. All else takes constant time.
class Schedule {
 public:
  struct Level {
    List<Scheduled, Scheduled> waiting;
    /// None of them is due before this.
    Instant earliest = never;
  };

  /// Enough to tell waits of up to a minute apart. One level works too, in time linear in those that wait.
  static constexpr std::size_t all_levels = 24;

  explicit Schedule(std::span<Level> levels) : levels_{levels} {}

  bool has_ready() const { return !ready_.empty(); }
  /// None is due before this, but the one that was to be due then may have left.
  Instant earliest() const { return earliest_; }

  /// One that is ready already keeps its place.
  void wake(Scheduled& item) {
    if (item.deadline_ == long_ago) return;
    item.deadline_ = long_ago;
    ready_.push_back(item);
  }

  /// Only if it `has_ready`.
  Scheduled& take_next() {
    Scheduled& item = *ready_.front();
    remove(item);
    return item;
  }

  /// For the one that was taken. It stays ready if it was woken meanwhile.
  void put_back(Scheduled& item, Instant deadline, Instant now) {
    if (deadline == long_ago) return wake(item);
    if (deadline == never || item.linked()) return;
    item.deadline_ = deadline;
    file(item, now);
  }

  void wake_due(Instant now) {
    earliest_ = never;
    for (Level& level : levels_) {
      if (level.waiting.empty()) level.earliest = never;
      if (level.earliest <= now) look_through(level, now);
      earliest_ = std::min(earliest_, level.earliest);
    }
  }

  static void remove(Scheduled& item) {
    item.unlink();
    item.deadline_ = never;
  }

 private:
  /// The first level is for up to 2^13 ns.
  static constexpr unsigned first_level_bits = 13;

  void file(Scheduled& item, Instant now) {
    const auto left = static_cast<std::uint64_t>((std::max(item.deadline_, now) - now).count());
    const auto ticks =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(left >> first_level_bits, UINT32_MAX));
    Level& level = levels_[std::min(static_cast<std::size_t>(std::bit_width(ticks)), levels_.size() - 1)];
    level.waiting.push_back(item);
    level.earliest = std::min(level.earliest, item.deadline_);
    earliest_ = std::min(earliest_, item.deadline_);
  }

  void look_through(Level& level, Instant now) {
    level.earliest = never;
    // Some come back to this level, behind `last`.
    for (Scheduled *last = level.waiting.back(), *item = nullptr; item != last;) {
      item = level.waiting.front();
      item->deadline_ <= now ? wake(*item) : file(*item, now);
    }
  }

  List<Scheduled, Scheduled> ready_;
  std::span<Level> levels_;
  Instant earliest_ = never;
};

}  // namespace rtpskit::detail
