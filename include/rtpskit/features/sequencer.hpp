#pragma once

// The readers' side of group ordering and coherent sets (RTPS 2.3 §8.7.5, §8.7.6).
//
// The streams of one publisher are merged by group sequence number. The earliest change is released once no
// other stream can still bring an earlier one, and a coherent set once every stream has its complete portion
// of it. An incomplete set is dropped. Different publishers do not wait for each other.

#include <rtpskit/features/subscriber_member.hpp>

namespace rtpskit::detail {

/// Decides which change a subscriber's readers deliver next.
class Sequencer final : ChangeSource {
 public:
  void add(StagedStream& stream) { streams_.push_back(stream); }

  void take_streams_of(Sequencer& other) {
    while (StagedStream* stream = other.streams_.front()) add(*stream);
  }

  /// Removes a stream, whose changes are lost. `writer_left` is false if it is the reader that closes.
  void remove(StagedStream& stream, bool writer_left) {
    StagedStream::Departure departure{stream.ended, {}, stream.writer_set};
    for_each_in_group(stream, [&](const StagedStream& other) {
      departure.known = std::max({departure.known, other.complete_through, other.announced});
    });
    for_each_in_group(stream, [&](StagedStream& other) {
      if (writer_left) other.departure = departure;
      other.is_blocked = false;
    });
    while (!stream.changes.empty()) stream.member->drop_front(stream);
    stream.unlink();
  }

  /// Unblocks that reader's streams. Returns true if any was waiting for room.
  bool on_room(const SubscriberMember& member) {
    bool any = false;
    for (StagedStream& stream : streams_)
      any = (stream.member == &member && std::exchange(stream.is_blocked, false)) || any;
    return any;
  }

  /// Delivers one change, which may run the user's code. Returns false if none is ready.
  bool step(Instant now) {
    current_ = nullptr;
    streams_.find_if([&](const StagedStream& stream) {
      if (!stream.changes.empty()) current_ = next_to_deliver(stream, now);
      return current_ != nullptr;
    });
    if (current_ == nullptr) return false;
    // A departing writer's changes are acknowledged and cannot be sent again, so they may exceed the
    // history's limits.
    current_->member->host().replay(*current_->writer, current_->changes.front()->change, *this,
                                    is_leaving(*current_));
    return true;
  }

 private:
  void settle(Proxy& /*from*/, SequenceNumber /*number*/) override {
    current_->member->on_front_delivered(*current_);
  }

  bool postpone(Proxy& /*from*/, const IncomingChange& /*change*/) override {
    current_->is_blocked = !is_leaving(*current_);
    return current_->is_blocked;
  }

  template <class Predicate>
  bool all_in_group(const StagedStream& stream, Predicate holds) const {
    return streams_.find_if(
               [&](StagedStream& other) { return other.is_in_group_of(stream) && !holds(other); }) == nullptr;
  }

  template <class Visit>
  void for_each_in_group(const StagedStream& stream, Visit visit) const {
    all_in_group(stream, [&](StagedStream& other) { return visit(other), true; });
  }

  /// Whether a departed writer of this stream's publisher still has changes here. They cannot wait, since its
  /// proxy is about to be freed.
  bool is_leaving(const StagedStream& stream) const {
    return !all_in_group(
        stream, [](const StagedStream& other) { return !other.writer->departed || other.changes.empty(); });
  }

  /// Returns the stream of the same publisher whose first change has the lowest group sequence number.
  StagedStream* earliest_in_group(const StagedStream& stream) const {
    // Other vendors may give a set's end the number of the change after it.
    const auto rank = [](const StagedStream& of) {
      return std::pair{of.changes.front()->position(), !of.changes.front()->is_marker()};
    };
    StagedStream* earliest = nullptr;
    for_each_in_group(stream, [&](StagedStream& other) {
      if (!other.changes.empty() && (earliest == nullptr || rank(other) < rank(*earliest))) earliest = &other;
    });
    return earliest;
  }

  StagedStream* next_to_deliver(const StagedStream& any, Instant now) {
    while (StagedStream* stream = earliest_in_group(any)) {
      const bool cannot_wait = is_leaving(any);
      if (!cannot_wait && !all_in_group(any, [](const StagedStream& other) { return !other.is_blocked; }))
        break;
      if (stream->changes.front()->is_released) return stream;
      if (!cannot_wait &&
          !all_in_group(any, [&](const StagedStream& other) { return other.wait_for_writers_until <= now; }))
        break;
      const SequenceNumber set = stream->changes.front()->set;
      if (!(set.value != 0 ? decide_set(*stream, set, cannot_wait) : release_front(*stream, cannot_wait)))
        break;
    }
    return nullptr;
  }

  bool release_front(StagedStream& stream, bool cannot_wait) const {
    StagedChange& first = *stream.changes.front();
    const auto is_beyond = [&](const StagedStream& other) {
      return !other.changes.empty() || other.has_passed(first.position());
    };
    if (!cannot_wait && first.position() != stream.released + 1 && !all_in_group(stream, is_beyond))
      return false;
    for_each_in_group(stream, [&](StagedStream& other) { other.released = first.position(); });
    first.is_released = true;
    return true;
  }

  /// Releases or drops a coherent set. Returns false if the decision has to wait.
  bool decide_set(const StagedStream& stream, SequenceNumber set, bool cannot_wait) const {
    const StagedChange* end = nullptr;
    for_each_in_group(stream, [&](StagedStream& other) {
      const StagedChange* own = other.is_past(set) ? other.portion_of(set).end : nullptr;
      if (own != nullptr && (end == nullptr || own->position() < end->position())) end = own;
    });
    const auto is_beyond = [&](const StagedStream& other) {
      return other.is_past(set) || other.has_passed(end->position());
    };
    if (!cannot_wait && (end == nullptr || !all_in_group(stream, is_beyond))) return false;

    bool is_delivered = end != nullptr && all_in_group(stream, [&](StagedStream& other) {
                          return has_whole_portion(other, set, *end);
                        });
    if (is_delivered && !cannot_wait) {
      const Fit fit = worst_fit(stream, set);
      if (fit == Fit::later) return false;
      is_delivered = fit == Fit::now;
    }
    const SequenceNumber last = end != nullptr && end->set == set ? end->position() : stream.released;
    for_each_in_group(stream, [&](StagedStream& other) {
      other.released = last;
      while (!is_delivered && !other.changes.empty() && other.changes.front()->set == set)
        other.member->drop_front(other);
      other.changes.find_if(
          [&](StagedChange& staged) { return staged.set != set || std::exchange(staged.is_released, true); });
    });
    return true;
  }

  static bool has_whole_portion(StagedStream& stream, SequenceNumber set, const StagedChange& end) {
    const StagedStream::Portion& portion = stream.portion_of(set);
    if (portion.is_broken || (stream.departure && stream.departure->may_have_had_part_in(set, end)))
      return false;
    if (portion.end != nullptr && portion.end->set == set) return true;
    // Any later change ends one writer's set, but only a marker ends its part in a group's.
    if (!stream.publisher) return portion.end != nullptr && !portion.end->follows_hole;
    // A writer without a marker either was matched after the set, or was not in the publisher then.
    return portion.samples == 0 && end.set == set && end.change.group->writer_set != stream.writer_set;
  }

  Fit worst_fit(const StagedStream& stream, SequenceNumber set) const {
    Fit worst = Fit::now;
    for_each_in_group(stream, [&](StagedStream& other) {
      const StagedStream::Portion& portion = other.portion_of(set);
      worst = std::max(worst, other.member->host().fit_of(portion.samples, portion.bytes));
    });
    if (worst == Fit::later) {
      for_each_in_group(stream, [&](StagedStream& other) {
        other.is_blocked = other.member->host().fit_of(other.portion_of(set).samples,
                                                       other.portion_of(set).bytes) == Fit::later;
      });
    }
    return worst;
  }

  List<StagedStream> streams_;
  /// The stream whose first change is being delivered.
  StagedStream* current_ = nullptr;
};

}  // namespace rtpskit::detail
