#pragma once

#include <rtpskit/features/subscriber_member.hpp>

namespace rtpskit::detail {

/// Decides what a subscriber's readers show next: it merges the streams of each publisher by group sequence
/// number, and lets a coherent set through only whole. Each decision is linear in the streams.
class Sequencer final : ChangeSource {
 public:
  void add(StagedStream& stream) { streams_.push_back(stream); }

  /// What it still holds is lost.
  void remove(StagedStream& stream) {
    for (StagedChange* next = ready_.front(); next != nullptr;) {
      StagedChange& staged = *std::exchange(next, ready_.next(*next));
      if (staged.stream == &stream) drop(staged);
    }
    while (StagedChange* staged = stream.changes.front()) drop(*staged);
    stream.unlink();
    is_blocked_ = false;
  }

  /// True if it was waiting for that.
  bool on_room() { return std::exchange(is_blocked_, false); }

  /// Shows one change, which may run the user's code. False if there is none to show.
  bool step(Instant now) {
    for (auto stream = streams_.begin(); stream != streams_.end() && ready_.empty() && !is_blocked_;
         ++stream) {
      while (!(*stream).changes.empty() && ready_.empty() && release(*stream, now)) {
      }
    }
    StagedChange* next = is_blocked_ ? nullptr : ready_.front();
    if (next == nullptr) return false;
    next->stream->member->host().replay(*next->stream->writer, next->change, *this);
    return true;
  }

 private:
  void settle(Proxy* /*from*/, SequenceNumber /*number*/) override {
    ready_.front()->stream->member->free_later(*ready_.front());
  }

  bool postpone(Proxy* /*from*/, const IncomingChange& /*change*/) override { return is_blocked_ = true; }

  static void drop(StagedChange& staged) {
    SubscriberMember& member = *staged.stream->member;
    if (!staged.is_marker()) member.host().machine().count_lost(1);
    member.host().has_news();
    member.free(staged);
  }

  template <class Predicate>
  bool all_with(const StagedStream& stream, Predicate holds) const {
    return std::ranges::all_of(streams_,
                               [&](StagedStream& other) { return !other.is_with(stream) || holds(other); });
  }

  /// Of the streams that go with this one, that whose front comes first.
  StagedStream* earliest_with(const StagedStream& stream) const {
    StagedStream* earliest = nullptr;
    all_with(stream, [&](StagedStream& other) {
      if (!other.changes.empty() && (earliest == nullptr || rank(other) < rank(*earliest))) earliest = &other;
      return true;
    });
    return earliest;
  }

  /// Other vendors may give a set's end the number of the change after it.
  static std::pair<SequenceNumber, bool> rank(const StagedStream& stream) {
    return {stream.changes.front()->position(), !stream.changes.front()->is_marker()};
  }

  /// Moves the next change or set of those streams to `ready_`, or drops it. False if that has to wait.
  bool release(const StagedStream& any, Instant now) {
    StagedStream& stream = *earliest_with(any);
    StagedChange& first = *stream.changes.front();
    // A writer that has left cannot be kept waiting, since its proxy is about to go.
    const bool must = !all_with(
        stream, [](const StagedStream& other) { return !other.writer->departed || other.changes.empty(); });
    if (!must &&
        !all_with(stream, [&](const StagedStream& other) { return other.wait_for_writers_until <= now; }))
      return false;
    if (first.set.value != 0) return release_set(stream, first.set, must);

    const auto is_beyond = [&](const StagedStream& other) {
      return !other.changes.empty() || other.has_passed(first.position());
    };
    if (!must && first.position() != stream.released + 1 && !all_with(stream, is_beyond)) return false;
    note_released(stream, first.position());
    ready_.push_back(first);
    return true;
  }

  bool release_set(const StagedStream& stream, SequenceNumber set, bool must) {
    const StagedChange* end = nullptr;
    all_with(stream, [&](const StagedStream& other) {
      const StagedChange* own = other.is_past(set) ? other.share_of(set).end : nullptr;
      if (own != nullptr && (end == nullptr || own->position() < end->position())) end = own;
      return true;
    });
    const auto is_beyond = [&](const StagedStream& other) {
      return other.is_past(set) || other.has_passed(end->position());
    };
    if (!must && (end == nullptr || !all_with(stream, is_beyond))) return false;

    const bool is_whole = end != nullptr && all_with(stream, [&](const StagedStream& other) {
                            return has_its_share(other, set, *end);
                          });
    if (is_whole && !must &&
        !all_with(stream, [&](const StagedStream& other) { return has_room(other, set); })) {
      is_blocked_ = true;
      return false;
    }
    if (end != nullptr && end->set == set) note_released(stream, end->position());
    for (StagedStream* next = earliest_with(stream); next != nullptr && next->changes.front()->set == set;
         next = earliest_with(stream)) {
      if (is_whole) {
        ready_.push_back(*next->changes.front());
      } else {
        drop(*next->changes.front());
      }
    }
    return true;
  }

  static bool has_its_share(const StagedStream& stream, SequenceNumber set, const StagedChange& end) {
    const StagedStream::Share share = stream.share_of(set);
    const bool has_marker = share.end != nullptr && share.end->set == set;
    if (share.is_broken || has_marker) return !share.is_broken;
    // Any later change ends one writer's set, but only a marker ends its part in a group's.
    if (!stream.publisher) return share.end != nullptr && !share.end->follows_hole;
    // Without one it either began after the set, or was not in the publisher then.
    return share.samples == 0 && end.set == set && end.change.group.writer_set != stream.writer_set;
  }

  static bool has_room(const StagedStream& stream, SequenceNumber set) {
    const StagedStream::Share share = stream.share_of(set);
    return stream.member->host().has_room_for(share.samples, share.bytes);
  }

  void note_released(const StagedStream& stream, SequenceNumber position) const {
    all_with(stream, [&](StagedStream& other) { return other.released = position, true; });
  }

  List<StagedStream> streams_;
  List<StagedChange> ready_;
  /// A reader's history has no room for what is next.
  bool is_blocked_ = false;
};

}  // namespace rtpskit::detail
