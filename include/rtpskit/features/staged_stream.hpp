#pragma once

// The changes that one reader of a `Subscriber` has received from one writer, and holds until the `Sequencer`
// releases them. A marker is the End Coherent Set DATA of RTPS 2.3 §8.7.6.

#include <rtpskit/reliability/reader_machine.hpp>

namespace rtpskit::detail {

class SubscriberMember;

/// A change that waits for its place in the order, or for the rest of its set. The payload follows it.
struct StagedChange : HeldChange {
  /// The coherent set that the change belongs to or ends, or 0. In a publisher's stream this is a group
  /// sequence number.
  SequenceNumber set;
  /// True if an earlier change of its set is missing.
  bool is_broken = false;
  /// True if the change just before it is missing, which may have been the end of a set.
  bool follows_hole = false;
  /// True if it may be delivered as soon as those before it are.
  bool is_released = false;

  SequenceNumber position() const { return change.group->group_sequence_number; }
  bool is_marker() const { return change.is_marker(); }
};

/// One writer's changes that one reader may not deliver yet, in the writer's order.
struct StagedStream : Link<> {
  /// The stream's part of one coherent set.
  struct Portion {
    std::size_t samples = 0;
    std::size_t bytes = 0;
    /// The marker, or else the first change after the set; null if neither has come.
    const StagedChange* end = nullptr;
    bool is_broken = false;
  };

  /// A writer of its publisher that has left, and so cannot say whether it had a part in a set.
  struct Departure {
    /// The last set that the writer ended, the highest group sequence number known when it left, and the last
    /// digest that included it.
    SequenceNumber ended;
    SequenceNumber known;
    std::uint32_t writer_set = 0;

    bool may_have_had_part_in(SequenceNumber set, const StagedChange& end) const {
      return set > ended && (set <= known || end.change.group->writer_set == writer_set);
    }
  };

  SubscriberMember* member = nullptr;
  Proxy* writer = nullptr;
  /// The writer's publisher, if group order applies. Otherwise the stream is ordered alone.
  std::optional<Guid> publisher;
  List<StagedChange> changes;
  std::size_t count = 0;
  std::size_t bytes = 0;
  /// True while the reader's history has no room for the next change.
  bool is_blocked = false;

  /// No further change will come with a group sequence number up to this.
  SequenceNumber complete_through;
  /// From the last HEARTBEAT: what `complete_through` becomes once all changes up to the writer's own number
  /// `announced_after` have arrived.
  SequenceNumber announced;
  SequenceNumber announced_after;
  /// The group number that its publisher's streams released last.
  SequenceNumber released;

  /// The writer's numbers for the last staged change and for the set that this left open, and the last set
  /// that the writer ended.
  SequenceNumber last;
  SequenceNumber open_set;
  SequenceNumber ended;
  std::optional<Departure> departure;

  /// The digest of the publisher's writers in the last HEARTBEAT, and until when to wait for discovery to
  /// find those writers.
  std::uint32_t writer_set = 0;
  Instant wait_for_writers_until = long_ago;

  bool is_in_group_of(const StagedStream& other) const {
    return &other == this || (publisher && other.publisher == publisher);
  }

  /// Whether the stream will bring no further change up to that group sequence number.
  bool has_passed(SequenceNumber position) const { return complete_through >= position || writer->departed; }

  /// Whether the end of `set` has arrived. The changes are in order, so only the last is examined.
  bool is_past(SequenceNumber set) const {
    return !changes.empty() && (changes.back()->set != set || changes.back()->is_marker());
  }

  /// Adds a change. If `holes_are_filtered`, a missing sequence number does not break a set.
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
    complete_through = std::max(complete_through, staged.position());
    changes.push_back(staged);
    ++count;
    bytes += sizeof(StagedChange) + change.payload.size();
  }

  StagedChange& pop() {
    StagedChange& front = *changes.pop_front();
    --count;
    bytes -= sizeof(StagedChange) + front.change.payload.size();
    portion_ = {};
    return front;
  }

  /// Returns the stream's part of `set`, which must not be older than its first change. It is linear in that
  /// part, and cached once its end has arrived.
  const Portion& portion_of(SequenceNumber set) {
    if (portion_.end != nullptr && portion_set_ == set) return portion_;
    portion_ = {};
    portion_set_ = set;
    portion_.end = changes.find_if([&](const StagedChange& staged) {
      portion_.is_broken = portion_.is_broken || (staged.set == set && staged.is_broken);
      if (staged.set != set || staged.is_marker()) return true;
      ++portion_.samples;
      portion_.bytes += staged.change.payload.size();
      return false;
    });
    return portion_;
  }

 private:
  Portion portion_;
  SequenceNumber portion_set_;
};

}  // namespace rtpskit::detail
