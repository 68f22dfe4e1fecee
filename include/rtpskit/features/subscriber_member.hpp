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

  const ReaderHost& host() const { return host_; }

  /// Of the oldest sample that waits in its reader.
  std::optional<std::uint64_t> oldest_arrival() const {
    const StoredSample* oldest = arrivals_ ? host_.cache()->oldest() : nullptr;
    return oldest != nullptr ? std::optional{(*arrivals_)[*oldest]} : std::nullopt;
  }

  void free(StagedChange& staged) {
    --count_;
    bytes_ -= sizeof(StagedChange) + staged.change.payload.size();
    pool_.destroy(&staged);
    host_.resume_machine();
  }

  /// A callback may still be looking at it.
  void free_later(StagedChange& staged) { shown_.push_back(staged); }

 protected:
  /// It holds changes until either limit is reached.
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
    host.add(*this);
  }
  ~SubscriberMember() { tidy(); }

  void tidy() {
    while (StagedChange* staged = shown_.front()) {
      --count_;
      bytes_ -= sizeof(StagedChange) + staged->change.payload.size();
      pool_.destroy(staged);
    }
  }

  bool has_shown() const { return !shown_.empty(); }

  Staging hold(StagedStream& stream, const IncomingChange& change, bool coherent) {
    const bool is_marker = change.kind == ChangeKind::alive && !change.has_sample();
    // An empty stream may be what all the others wait for, and a marker is what frees room.
    if ((count_ >= max_count_ || bytes_ >= max_bytes_) && !stream.changes.empty() && !is_marker) {
      const SequenceNumber set = stream.changes.front()->set;
      if (set.value == 0 || stream.is_past(set) || change.group.coherent_set != stream.open_set)
        return Staging::no_room;
      // The set can never fit. The hole that this leaves has it dropped when it ends.
      host_.machine().count_lost(1);
      stream.changes.back()->is_broken = true;
      return Staging::taken;
    }
    auto* staged = HeldChange::create<StagedChange>(pool_, change, change.payload.size());
    if (staged == nullptr) return Staging::no_room;
    copy_bytes(change.payload, trailing_bytes(*staged));
    ++count_;
    bytes_ += sizeof(StagedChange) + change.payload.size();
    stream.append(*staged, coherent, host_.machine().expects_gaps());
    return Staging::taken;
  }

  ReaderHost host_;
  Annex<PerMatch> streams_;
  std::optional<Annex<PerChange>> arrivals_;

 private:
  Pool& pool_;
  std::size_t max_count_;
  std::size_t max_bytes_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
  List<StagedChange> shown_;
};

}  // namespace rtpskit::detail
