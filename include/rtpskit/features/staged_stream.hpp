#pragma once

#include <rtpskit/reliability/reader_machine.hpp>

namespace rtpskit::detail {

class SubscriberMember;

/// A change that waits for its place in the order, or for the rest of its set. The payload follows it.
struct StagedChange : HeldChange {
  /// The set that it is in or ends, as its stream numbers them; 0 for none.
  SequenceNumber set;
  /// Something of its own set is missing.
  bool is_broken = false;
  /// Something is missing at the end of the set before it.
  bool follows_hole = false;
  /// It may be shown, as soon as those before it are.
  bool is_released = false;

  SequenceNumber position() const { return change.group->group_sequence_number; }
  bool is_marker() const { return change.is_marker(); }
};

/// What one reader of a subscriber has from one writer and may not show yet, in the writer's order.
struct StagedStream : Link<> {
  /// What it holds of one set.
  struct Share {
    std::size_t samples = 0;
    std::size_t bytes = 0;
    /// The marker, or else the first change after the set; null if neither has come.
    const StagedChange* end = nullptr;
    bool is_broken = false;
  };

  /// A writer of its publisher that has left, and so cannot say whether it had a part in a set.
  struct Departure {
    /// The last set that it ended, the highest group number known when it left, and the digest that named it.
    SequenceNumber ended;
    SequenceNumber known;
    std::uint32_t writer_set = 0;

    bool casts_doubt_on(SequenceNumber set, const StagedChange& end) const {
      return set > ended && (set <= known || end.change.group->writer_set == writer_set);
    }
  };

  SubscriberMember* member = nullptr;
  Proxy* writer = nullptr;
  /// Its publisher, if that is what orders it. Otherwise it stands alone.
  std::optional<Guid> publisher;
  List<StagedChange> changes;
  std::size_t count = 0;
  std::size_t bytes = 0;
  /// Its reader has no room for what is next.
  bool is_blocked = false;

  /// Nothing more comes with a group number up to this.
  SequenceNumber horizon;
  /// The horizon once everything up to the writer's own number `promised_after` is here.
  SequenceNumber promised;
  SequenceNumber promised_after;
  /// The group number that its publisher's streams released last.
  SequenceNumber released;

  /// The last that was staged, the writer's own number for the set that this left open, and the last set that
  /// it ended.
  SequenceNumber last;
  SequenceNumber open_set;
  SequenceNumber ended;
  std::optional<Departure> departure;

  /// The digest of the publisher's writers that it last gave, and until when to wait for discovery to agree.
  std::uint32_t writer_set = 0;
  Instant wait_for_writers_until = long_ago;

  bool is_with(const StagedStream& other) const {
    return &other == this || (publisher && other.publisher == publisher);
  }

  /// Whether it is sure to bring nothing new up to that group number.
  bool has_passed(SequenceNumber position) const { return horizon >= position || writer->departed; }

  /// Constant time: the changes are in order, so only the last can tell.
  bool is_past(SequenceNumber set) const {
    return !changes.empty() && (changes.back()->set != set || changes.back()->is_marker());
  }

  /// `holes_are_filtered` says that missing numbers prove nothing.
  void append(StagedChange& staged, bool coherent, bool holes_are_filtered) {
    const IncomingChange& change = staged.change;
    const SequenceNumber own_set = coherent ? change.group->coherent_set : SequenceNumber{};
    const bool is_next = holes_are_filtered || change.sequence_number == last + 1;
    const bool is_first = holes_are_filtered || change.sequence_number == own_set;
    staged.is_broken = own_set.value != 0 && !(own_set == open_set ? is_next : is_first);
    staged.follows_hole = !is_next;
    if (publisher) {
      staged.set = coherent ? change.group->group_coherent_set : SequenceNumber{};
    } else {
      staged.set = staged.is_marker() && own_set.value == 0 && is_next ? open_set : own_set;
    }
    if (staged.is_marker()) ended = staged.set;
    open_set = staged.is_marker() ? SequenceNumber{} : own_set;
    last = change.sequence_number;
    horizon = std::max(horizon, staged.position());
    changes.push_back(staged);
    ++count;
    bytes += sizeof(StagedChange) + change.payload.size();
  }

  StagedChange& pop() {
    StagedChange& front = *changes.pop_front();
    --count;
    bytes -= sizeof(StagedChange) + front.change.payload.size();
    share_ = {};
    return front;
  }

  /// `set` is not older than its front. Linear in the share, but only until its end is here.
  const Share& share_of(SequenceNumber set) {
    if (share_.end != nullptr && shared_set_ == set) return share_;
    share_ = {};
    shared_set_ = set;
    share_.end = changes.find_if([&](const StagedChange& staged) {
      share_.is_broken = share_.is_broken || (staged.set == set && staged.is_broken);
      if (staged.set != set || staged.is_marker()) return true;
      ++share_.samples;
      share_.bytes += staged.change.payload.size();
      return false;
    });
    return share_;
  }

 private:
  Share share_;
  SequenceNumber shared_set_;
};

}  // namespace rtpskit::detail
