#pragma once

// Finds a writer's changes by sequence number. It is an array in the order of the numbers. A change that is
// removed leaves a hole, until the array is full and is compacted.
//
// Adding and removing take amortized constant time. Finding takes constant time among the numbers written
// since the newest hole, and logarithmic time before it.

#include <algorithm>
#include <rtpskit/core/assert.hpp>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/core/slots.hpp>

namespace rtpskit::detail {

/// A `Change` has a `sequence_number`, and keeps its place in the array in `entry`.
template <class Change>
class ChangeIndex {
 public:
  /// A hole has no `change`. An entry is trivial, so that a fixed array need not be cleared.
  struct Entry {
    std::uint64_t number;
    Change* change;
  };

  /// Spare entries keep compaction rare.
  static constexpr std::size_t entries_for(std::size_t changes) { return changes + changes / 2 + 1; }

  explicit ChangeIndex(Slots<Entry>& entries) : entries_{entries} {}

  /// The oldest change, or null.
  Change* front() const { return begin_ < end_ ? entries_[begin_].change : nullptr; }

  /// The change with that number, else the next one, else null.
  Change* find_from(SequenceNumber number) const {
    for (std::size_t i = position(number.value); i < end_; ++i) {
      if (entries_[i].change != nullptr) return entries_[i].change;
    }
    return nullptr;
  }

  Change* find(SequenceNumber number) const {
    const std::size_t i = position(number.value);
    return i < end_ && entries_[i].number == number.value ? entries_[i].change : nullptr;
  }

  /// Makes room for one `append`. False if there is none.
  bool reserve() { return end_ < entries_.size() || compact(); }

  void append(Change& change) {
    RTPSKIT_ASSERT(end_ < entries_.size());
    change.entry = static_cast<std::uint32_t>(end_);
    entries_[end_++] = {change.sequence_number.value, &change};
  }

  void erase(const Change& change) {
    RTPSKIT_ASSERT(entries_[change.entry].change == &change);
    entries_[change.entry].change = nullptr;
    while (begin_ < end_ && entries_[begin_].change == nullptr) ++begin_;
  }

 private:
  /// The position of the first entry that is not below `number`.
  std::size_t position(std::uint64_t number) const {
    if constexpr (!enabled_any<Capability::fast_paths | Capability::heap>) {
      std::size_t first = begin_;
      while (first < end_ && entries_[first].number < number) ++first;
      return first;
    }
    if (begin_ == end_ || number > entries_[end_ - 1].number) return end_;
    if (number <= entries_[begin_].number) return begin_;
    if (const std::uint64_t back = entries_[end_ - 1].number - number; back < end_ - begin_) {
      const std::size_t guess = end_ - 1 - static_cast<std::size_t>(back);
      if (entries_[guess].number == number) return guess;
    }
    const Entry* found = std::partition_point(entries_.data() + begin_, entries_.data() + end_,
                                              [&](const Entry& entry) { return entry.number < number; });
    return static_cast<std::size_t>(found - entries_.data());
  }

  bool compact() {
    const auto used = entries_.span().subspan(begin_, end_ - begin_);
    begin_ = end_ = 0;
    for (const Entry& entry : used) {
      if (entry.change != nullptr) append(*entry.change);
    }
    if (enabled<Capability::heap> && entries_for(end_) > entries_.size())
      entries_.grow_to(std::min<std::size_t>(2 * entries_for(end_), UINT32_MAX));
    return end_ < entries_.size();
  }

  Slots<Entry>& entries_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace rtpskit::detail
