#pragma once

#include <rtpskit/features/subscriber_member.hpp>

namespace rtpskit::detail {

/// Decides what a subscriber's readers show next: it merges the streams of each publisher by group sequence
/// number, and lets a coherent set through only whole. Publishers, and streams that stand alone, do not wait
/// for each other.
class Sequencer final : ChangeSource {
 public:
  void add(StagedStream& stream) { streams_.push_back(stream); }

  void take_streams_of(Sequencer& other) {
    while (StagedStream* stream = other.streams_.front()) add(*stream);
  }

  /// What it still holds is lost. `writer_left` is false where it is the reader that goes.
  void remove(StagedStream& stream, bool writer_left) {
    StagedStream::Departure departure{stream.ended, {}, stream.writer_set};
    for_each_with(stream, [&](const StagedStream& other) {
      departure.known = std::max({departure.known, other.horizon, other.promised});
    });
    for_each_with(stream, [&](StagedStream& other) {
      if (writer_left) other.departure = departure;
      other.is_blocked = false;
    });
    while (!stream.changes.empty()) stream.member->drop_front(stream);
    stream.unlink();
  }

  /// True if any of that reader's streams was waiting for room.
  bool on_room(const SubscriberMember& member) {
    bool any = false;
    for (StagedStream& stream : streams_)
      any = (stream.member == &member && std::exchange(stream.is_blocked, false)) || any;
    return any;
  }

  /// Shows one change, which may run the user's code. False if there is none to show.
  bool step(Instant now) {
    current_ = nullptr;
    streams_.find_if([&](const StagedStream& stream) {
      if (!stream.changes.empty()) current_ = next_to_show(stream, now);
      return current_ != nullptr;
    });
    if (current_ == nullptr) return false;
    // What a leaving writer was told is safe must not be lost with it, so it may pass the history's limits.
    current_->member->host().replay(*current_->writer, current_->changes.front()->change, *this,
                                    is_leaving(*current_));
    return true;
  }

 private:
  void settle(Proxy& /*from*/, SequenceNumber /*number*/) override {
    current_->member->front_was_shown(*current_);
  }

  bool postpone(Proxy& /*from*/, const IncomingChange& /*change*/) override {
    current_->is_blocked = !is_leaving(*current_);
    return current_->is_blocked;
  }

  template <class Predicate>
  bool all_with(const StagedStream& stream, Predicate holds) const {
    return streams_.find_if([&](StagedStream& other) { return other.is_with(stream) && !holds(other); }) ==
           nullptr;
  }

  template <class Visit>
  void for_each_with(const StagedStream& stream, Visit visit) const {
    all_with(stream, [&](StagedStream& other) { return visit(other), true; });
  }

  /// One of those writers has left. It cannot be kept waiting, since its proxy is about to go.
  bool is_leaving(const StagedStream& stream) const {
    return !all_with(
        stream, [](const StagedStream& other) { return !other.writer->departed || other.changes.empty(); });
  }

  /// Of the streams that go with this one, that whose front comes first.
  StagedStream* earliest_with(const StagedStream& stream) const {
    // Other vendors may give a set's end the number of the change after it.
    const auto rank = [](const StagedStream& of) {
      return std::pair{of.changes.front()->position(), !of.changes.front()->is_marker()};
    };
    StagedStream* earliest = nullptr;
    for_each_with(stream, [&](StagedStream& other) {
      if (!other.changes.empty() && (earliest == nullptr || rank(other) < rank(*earliest))) earliest = &other;
    });
    return earliest;
  }

  StagedStream* next_to_show(const StagedStream& any, Instant now) {
    while (StagedStream* stream = earliest_with(any)) {
      const bool must = is_leaving(any);
      if (!must && !all_with(any, [](const StagedStream& other) { return !other.is_blocked; })) break;
      if (stream->changes.front()->is_released) return stream;
      if (!must &&
          !all_with(any, [&](const StagedStream& other) { return other.wait_for_writers_until <= now; }))
        break;
      const SequenceNumber set = stream->changes.front()->set;
      if (!(set.value != 0 ? decide_set(*stream, set, must) : release_front(*stream, must))) break;
    }
    return nullptr;
  }

  bool release_front(StagedStream& stream, bool must) const {
    StagedChange& first = *stream.changes.front();
    const auto is_beyond = [&](const StagedStream& other) {
      return !other.changes.empty() || other.has_passed(first.position());
    };
    if (!must && first.position() != stream.released + 1 && !all_with(stream, is_beyond)) return false;
    for_each_with(stream, [&](StagedStream& other) { other.released = first.position(); });
    first.is_released = true;
    return true;
  }

  /// Releases or drops the set. False if that has to wait.
  bool decide_set(const StagedStream& stream, SequenceNumber set, bool must) const {
    const StagedChange* end = nullptr;
    for_each_with(stream, [&](StagedStream& other) {
      const StagedChange* own = other.is_past(set) ? other.share_of(set).end : nullptr;
      if (own != nullptr && (end == nullptr || own->position() < end->position())) end = own;
    });
    const auto is_beyond = [&](const StagedStream& other) {
      return other.is_past(set) || other.has_passed(end->position());
    };
    if (!must && (end == nullptr || !all_with(stream, is_beyond))) return false;

    bool is_shown = end != nullptr &&
                    all_with(stream, [&](StagedStream& other) { return has_its_share(other, set, *end); });
    if (is_shown && !must) {
      const Fit fit = worst_fit(stream, set);
      if (fit == Fit::later) return false;
      is_shown = fit == Fit::now;
    }
    const SequenceNumber last = end != nullptr && end->set == set ? end->position() : stream.released;
    for_each_with(stream, [&](StagedStream& other) {
      other.released = last;
      while (!is_shown && !other.changes.empty() && other.changes.front()->set == set)
        other.member->drop_front(other);
      other.changes.find_if(
          [&](StagedChange& staged) { return staged.set != set || std::exchange(staged.is_released, true); });
    });
    return true;
  }

  static bool has_its_share(StagedStream& stream, SequenceNumber set, const StagedChange& end) {
    const StagedStream::Share& share = stream.share_of(set);
    if (share.is_broken || (stream.departure && stream.departure->casts_doubt_on(set, end))) return false;
    if (share.end != nullptr && share.end->set == set) return true;
    // Any later change ends one writer's set, but only a marker ends its part in a group's.
    if (!stream.publisher) return share.end != nullptr && !share.end->follows_hole;
    // Without one it either began after the set, or was not in the publisher then.
    return share.samples == 0 && end.set == set && end.change.group->writer_set != stream.writer_set;
  }

  Fit worst_fit(const StagedStream& stream, SequenceNumber set) const {
    Fit worst = Fit::now;
    for_each_with(stream, [&](StagedStream& other) {
      const StagedStream::Share& share = other.share_of(set);
      worst = std::max(worst, other.member->host().fit_of(share.samples, share.bytes));
    });
    if (worst == Fit::later) {
      for_each_with(stream, [&](StagedStream& other) {
        other.is_blocked =
            other.member->host().fit_of(other.share_of(set).samples, other.share_of(set).bytes) == Fit::later;
      });
    }
    return worst;
  }

  List<StagedStream> streams_;
  /// Whose front is being shown.
  StagedStream* current_ = nullptr;
};

}  // namespace rtpskit::detail
