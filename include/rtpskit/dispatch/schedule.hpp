#pragma once

// The order in which endpoints send: a round-robin queue of those that are ready, and a hierarchical timer
// wheel of those that wait for a deadline.
//
// The wheel has one level for each power of two of the time left, and a level is searched only when something
// in it is due. So each item is seen at most twice in a level, however many wait. All else takes constant
// time. Without `Capability::fast_paths` one list takes the place of the wheel.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <rtpskit/core/list.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/time.hpp>
#include <span>

namespace rtpskit::detail {

/// Base of what can be in a `Schedule`.
struct Scheduled : Link<Scheduled> {
  /// Only the `Schedule` uses this. It is `long_ago` while the item is ready.
  Instant scheduled_for = never;
};

class Schedule {
  static constexpr bool has_levels = enabled<Capability::fast_paths>;

 public:
  struct Level {
    List<Scheduled, Scheduled> waiting;
    /// None of them is due before this.
    Instant earliest = never;
  };

  /// Enough to tell waits of up to a minute apart. One level works too, in time linear in those that wait.
  static constexpr std::size_t all_levels = has_levels ? 24 : 0;
  /// For a participant with few endpoints.
  static constexpr std::size_t fewest_levels = has_levels ? 1 : 0;

  explicit Schedule(std::span<Level> levels) : levels_{levels} {}

  bool has_ready() const { return !ready_.empty(); }
  /// None is due before this, but the one that was to be due then may have left.
  Instant earliest() const { return earliest_; }

  /// One that is ready already keeps its place.
  void wake(Scheduled& item) {
    if (item.scheduled_for == long_ago) return;
    item.scheduled_for = long_ago;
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
    item.scheduled_for = deadline;
    file(item, now);
  }

  void wake_due(Instant now) {
    earliest_ = never;
    if constexpr (has_levels) {
      for (Level& level : *levels_) {
        if (level.waiting.empty() || level.earliest <= now) {
          level.earliest = never;
          look_through(level.waiting, now);
        }
        earliest_ = std::min(earliest_, level.earliest);
      }
    } else {
      // Those that are not due only return their deadline again.
      while (Scheduled* item = waiting_->front()) wake(*item);
    }
  }

  static void remove(Scheduled& item) {
    item.unlink();
    item.scheduled_for = never;
  }

 private:
  /// The first level is for up to 2^13 ns, since no poll comes much sooner than 8 µs after the last.
  static constexpr unsigned first_level_bits = 13;

  Level& level_for(const Scheduled& item, Instant now) const {
    const auto left = static_cast<std::uint64_t>((std::max(item.scheduled_for, now) - now).count());
    const auto ticks =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(left >> first_level_bits, UINT32_MAX));
    return (*levels_)[std::min(static_cast<std::size_t>(std::bit_width(ticks)), levels_->size() - 1)];
  }

  void file(Scheduled& item, [[maybe_unused]] Instant now) {
    if constexpr (has_levels) {
      Level& level = level_for(item, now);
      level.waiting.push_back(item);
      level.earliest = std::min(level.earliest, item.scheduled_for);
    } else {
      waiting_->push_back(item);
    }
    if (item.scheduled_for < earliest_) earliest_ = item.scheduled_for;
  }

  void look_through(List<Scheduled, Scheduled>& waiting, Instant now) {
    // Some items come back to this list, behind `last`.
    for (Scheduled *last = waiting.back(), *item = nullptr; item != last;) {
      item = waiting.front();
      item->scheduled_for <= now ? wake(*item) : file(*item, now);
    }
  }

  List<Scheduled, Scheduled> ready_;
  [[no_unique_address]] OnlyWith<Capability::fast_paths, std::span<Level>> levels_;
  [[no_unique_address]] OnlyWith<Capability::none, List<Scheduled, Scheduled>, !has_levels> waiting_;
  Instant earliest_ = never;
};

}  // namespace rtpskit::detail
