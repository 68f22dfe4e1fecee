#pragma once

// The storage of a reader in a `Subscriber`: one `StagedStream` for each matched writer, and the pool of
// their changes.

#include <rtpskit/features/group.hpp>
#include <rtpskit/features/staged_stream.hpp>

namespace rtpskit::detail {

/// A reader's part in a subscriber: it takes changes from the machine and holds them in their streams.
class SubscriberMember : public Link<>, protected ReaderPart {
 public:
  using PerMatch = StagedStream;
  /// A sample's position among all that the subscriber has delivered.
  using PerChange = std::uint64_t;

  SubscriberMember(const SubscriberMember&) = delete;
  SubscriberMember& operator=(const SubscriberMember&) = delete;

  const ReaderHost& host() const { return host_; }

  /// Returns the position of the oldest sample in the reader's history.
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

  /// Removes a stream's first change. It is freed later, since a callback may still be reading it.
  void on_front_delivered(StagedStream& stream) { delivered_.push_back(stream.pop()); }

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
    // The publisher's other writers go on, so the changes of a lost writer that returned would be out of
    // order.
    host.machine().set_awaits_lost_writers(false);
    host.add(*this);
  }
  ~SubscriberMember() { free_delivered(); }

  /// Frees the delivered changes. Returns false if there were none.
  bool free_delivered() {
    const bool any = !delivered_.empty();
    while (StagedChange* staged = delivered_.front()) pool_.destroy(staged);
    return any;
  }

  Staging hold(StagedStream& stream, const IncomingChange& change, bool coherent) {
    if (!stream.changes.empty() && (stream.count >= max_count_ || stream.bytes >= max_bytes_)) {
      const SequenceNumber set = stream.changes.front()->set;
      if (set.value == 0 || stream.is_past(set)) return Staging::no_room;
      // One open set fills the stream. A change that ends the set is accepted, and one that adds to it shows
      // that the set can never fit.
      if (!change.is_marker() && change.group->coherent_set == stream.open_set) {
        host_.machine().count_lost(1, LossCause::incomplete_set);
        stream.changes.back()->is_broken = true;
        return Staging::taken;
      }
    }
    auto* staged = HeldChange::copy_of<StagedChange>(pool_, change);
    if (staged == nullptr) return Staging::no_room;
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
  List<StagedChange> delivered_;
};

}  // namespace rtpskit::detail
