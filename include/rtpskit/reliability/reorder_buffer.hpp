#pragma once

// Holds the changes that arrive before an earlier one, until the reader can be shown them in order. Each
// writer's are in a sorted list of its proxy, and all share one pool and one allowance of bytes.

#include <optional>
#include <rtpskit/reliability/reader_machine.hpp>

namespace rtpskit::detail {

/// One writer's held changes, in order.
struct HeldChanges : List<HeldChange> {
  [[no_unique_address]] IfEnabled<Capability::heap, std::size_t> bytes{};

  /// The first change that is not below `number`, or null for the end. New changes come last and
  /// retransmissions early, so it looks only near both ends, and is empty for a place far from either.
  std::optional<HeldChange*> lower_bound(SequenceNumber number) const {
    if constexpr (!enabled<Capability::heap>)
      return find_if([&](const HeldChange& held) { return held.change.sequence_number >= number; });
    HeldChange* early = front();
    HeldChange* after_late = nullptr;
    HeldChange* late = back();
    for (std::size_t step = 0; step < 2 * max_set_width; ++step) {
      if (late == nullptr || late->change.sequence_number < number) return after_late;
      if (early->change.sequence_number >= number) return early;
      after_late = std::exchange(late, previous(*late));
      early = next(*early);
    }
    return std::nullopt;
  }

  bool contains(SequenceNumber number) const {
    const HeldChange* held = lower_bound(number).value_or(nullptr);
    return held != nullptr && held->change.sequence_number == number;
  }

  /// 0 if there is none.
  SequenceNumber highest() const { return empty() ? SequenceNumber{} : back()->change.sequence_number; }

  void take_all(HeldChanges& other) {
    while (HeldChange* held = other.front()) push_back(*held);
    bytes = std::exchange(other.bytes, 0);
  }
};

class ReorderBuffer {
 public:
  ReorderBuffer(Pool& pool, Allowance bytes)
      : pool_{pool}, free_bytes_{bytes.total}, bytes_per_writer_{bytes.per_writer} {}

  /// Without room the change is dropped. It is not acknowledged, and so will be requested again.
  void hold(HeldChanges& changes, const IncomingChange& change) {
    const std::optional<HeldChange*> place = changes.lower_bound(change.sequence_number);
    const std::size_t cost = cost_of(change);
    // Fixed storage is bounded by its pool.
    if (!place || (enabled<Capability::heap> &&
                   cost > std::min<std::size_t>(free_bytes_, bytes_per_writer_ - changes.bytes)))
      return;
    HeldChange* held = HeldChange::copy_of(pool_, change);
    if (held == nullptr) return;
    free_bytes_ = free_bytes_ - cost;
    changes.bytes = changes.bytes + cost;
    changes.insert(*place, *held);
  }

  void free(HeldChanges& changes, HeldChange& held) {
    free_bytes_ = free_bytes_ + cost_of(held.change);
    changes.bytes = changes.bytes - cost_of(held.change);
    pool_.destroy(&held);
  }

  void free_all(HeldChanges& changes) {
    while (HeldChange* held = changes.front()) free(changes, *held);
    RTPSKIT_ASSERT(changes.bytes == 0);
  }

 private:
  static std::size_t cost_of(const IncomingChange& change) {
    return sizeof(HeldChange) + change.payload.size();
  }

  Pool& pool_;
  [[no_unique_address]] IfEnabled<Capability::heap, std::size_t> free_bytes_;
  [[no_unique_address]] IfEnabled<Capability::heap, std::size_t> bytes_per_writer_;
};

}  // namespace rtpskit::detail
