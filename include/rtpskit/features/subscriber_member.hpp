#pragma once

#include <rtpskit/features/group.hpp>
#include <rtpskit/features/staged_stream.hpp>

namespace rtpskit::detail {

/// A reader's part in a subscriber: it takes changes from the machine and holds them in their streams.
class SubscriberMember : public Link<>, protected ReaderPart {
 public:
  using PerMatch = StagedStream;
  /// Its place in the order of all that the subscriber has shown.
  using PerChange = std::uint64_t;

  SubscriberMember(const SubscriberMember&) = delete;
  SubscriberMember& operator=(const SubscriberMember&) = delete;

  const ReaderHost& host() const { return host_; }

  /// Of the oldest sample that waits in its reader.
  std::optional<std::uint64_t> oldest_arrival() const {
    const StoredSample* oldest = arrivals_ ? host_.cache()->oldest() : nullptr;
    return oldest != nullptr ? std::optional{(*arrivals_)[*oldest]} : std::nullopt;
  }

  void drop_front(StagedStream& stream) {
    StagedChange& dropped = stream.pop();
    if (!dropped.is_marker()) host_.machine().count_lost(1, LossCause::incomplete_set);
    pool_.destroy(&dropped);
    host_.note_events();
    host_.resume_machine();
  }

  /// It is freed later, since a callback may still be looking at it.
  void front_was_shown(StagedStream& stream) { shown_.push_back(stream.pop()); }

 protected:
  /// Each stream holds changes until either limit is reached.
  struct Room {
    Pool& pool;
    std::size_t changes;
    std::size_t bytes;
  };

  SubscriberMember(ReaderHost host, const Room& room)
      : host_{host},
        streams_{host.machine()},
        pool_{room.pool},
        max_count_{room.changes},
        max_bytes_{room.bytes} {
    if (host.cache() != nullptr) arrivals_.emplace(*host.cache());
    // The other writers of its publisher go on, so what a lost one brought later would be out of order.
    host.machine().set_awaits_lost_writers(false);
    host.add(*this);
  }
  ~SubscriberMember() { free_shown(); }

  /// False if there were none.
  bool free_shown() {
    const bool any = !shown_.empty();
    while (StagedChange* staged = shown_.front()) pool_.destroy(staged);
    return any;
  }

  Staging hold(StagedStream& stream, const IncomingChange& change, bool coherent) {
    if (!stream.changes.empty() && (stream.count >= max_count_ || stream.bytes >= max_bytes_)) {
      const SequenceNumber set = stream.changes.front()->set;
      if (set.value == 0 || stream.is_past(set)) return Staging::no_room;
      // All that it holds is one open set. What ends that gets in, and what adds to it shows that it can
      // never fit.
      if (!change.is_marker() && change.group->coherent_set == stream.open_set) {
        host_.machine().count_lost(1, LossCause::incomplete_set);
        stream.changes.back()->is_broken = true;
        return Staging::taken;
      }
    }
    auto* staged = HeldChange::create<StagedChange>(pool_, change, change.payload.size());
    if (staged == nullptr) return Staging::no_room;
    copy_bytes(change.payload, trailing_bytes(*staged));
    stream.append(*staged, coherent,
                  host_.machine().expects_gaps(*stream.writer) &&
                      !stream.writer->peer->quirks->sends_coherent_sets_whole);
    return Staging::taken;
  }

  ReaderHost host_;
  Annex<PerMatch> streams_;
  std::optional<Annex<PerChange>> arrivals_;

 private:
  Pool& pool_;
  std::size_t max_count_;
  std::size_t max_bytes_;
  List<StagedChange> shown_;
};

}  // namespace rtpskit::detail
