#pragma once

#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/threads/handover.hpp>

namespace rtpskit::detail {

/// Takes changes from any thread into a ledger, which has the policy and the room of the writer's history and
/// keeps each change for as long as that does. So the ledger's verdict and number are the writer's, and the
/// loop only has to copy.
class WriteHandover : public Handover {
 public:
  struct Change {
    ChangeKind kind;
    KeyHash key;
    std::optional<Timestamp> timestamp;
  };

  void open(Udp& transport, Dispatcher& dispatcher, std::size_t max_sample_bytes) {
    const auto largest = [&](ChangeKind kind) {
      return std::min(max_sample_bytes, host_.machine().max_payload_size(dispatcher.sink(), kind));
    };
    max_sample_bytes_ = largest(ChangeKind::alive);
    max_key_bytes_ = largest(ChangeKind::disposed);
    delivered_ = host_.cache().last();
    ledger_.start_after(delivered_);
    Handover::open(transport, dispatcher);
    host_.waiting_for_room().push_back(turns_);
  }

  /// From any thread. `fill(ByteSpan)` gives the payload.
  template <class Fill>
  Result<SequenceNumber> accept(const Change& change, Result<std::size_t> size, Fill fill) {
    std::unique_lock lock{mutex_};
    const Result<CacheChange*> added = add(change, size);
    if (!added) return added.error();
    fill((*added)->payload());
    const SequenceNumber number = ledger_.last();
    lock.unlock();
    wake_loop();
    return number;
  }

  /// From any thread.
  bool is_delivered(std::optional<SequenceNumber> number) const {
    const std::lock_guard lock{mutex_};
    return number.value_or(ledger_.last()) <= delivered_;
  }

  /// From the loop's thread.
  void copy_accepted() { on_ring(); }

 protected:
  /// `buffer` has room for the largest payload.
  WriteHandover(WriterHost host, WriterCache& ledger, ByteSpan buffer)
      : Handover{host.endpoint()}, host_{host}, ledger_{ledger}, buffer_{buffer} {}
  ~WriteHandover() = default;

 private:
  struct Turns final : detail::Waiter {
    explicit Turns(WriteHandover& of) : owner{of} {}

    bool retry() override {
      owner.free_room();
      return false;
    }

    /// The writer is about to send for the last time.
    void cancel() override {
      unlink();
      owner.refuse_calls();
      owner.on_ring();
    }

    WriteHandover& owner;
  };

  Result<CacheChange*> add(const Change& change, Result<std::size_t> size) {
    if (error() != Error::none) return error();
    if (!size) return size.error();
    if (*size > (change.kind == ChangeKind::alive ? max_sample_bytes_ : max_key_bytes_))
      return Error::sample_too_large;
    const Result<CacheChange*> added = ledger_.add(change.key, *size);
    if (added) {
      (*added)->kind = change.kind;
      (*added)->has_timestamp = change.timestamp.has_value();
      (*added)->source_timestamp = change.timestamp.value_or(Timestamp{});
    }
    return added;
  }

  /// No more than the ledger has room for, however fast the threads write. What they add rings again.
  void on_ring() final {
    if (host_.endpoint().error() != Error::none) return;
    std::unique_lock lock{mutex_};
    const SequenceNumber last = ledger_.last();
    while (host_.cache().last() < last) {
      const CacheChange* next = ledger_.find_from(host_.cache().last() + 1);
      if (next == nullptr) return;
      const SequenceNumber number = next->sequence_number;
      Change change{next->kind, next->instance->hash, {}};
      if (next->has_timestamp) change.timestamp = next->source_timestamp;
      // Writing may send, and meanwhile a thread may replace this change.
      const ByteView payload = buffer_.first(next->size);
      copy_bytes(next->payload(), buffer_.data());
      lock.unlock();
      if (!write(number, change, payload)) return;
      lock.lock();
    }
  }

  bool write(SequenceNumber number, const Change& change, ByteView payload) {
    WriterCache& history = host_.cache();
    // Those that were replaced in the ledger leave a gap, which readers count as lost.
    if (const std::uint64_t skipped = number - 1 - history.last();
        skipped > 0 && host_.endpoint().matched() > 0)
      host_.count_replaced_unsent(skipped,
                                  "threads wrote more than the depth before the loop ran: keep more");
    history.start_after(number - 1);
    if (host_.write(change.kind, change.key, payload, change.timestamp)) return true;
    // The history has not seen every replacement, so it may hold what the ledger has freed.
    forget_replaced();
    history.allow_overdraft(true);
    const bool written{host_.write(change.kind, change.key, payload, change.timestamp)};
    history.allow_overdraft(false);
    return written;
  }

  void forget_replaced() {
    WriterCache& history = host_.cache();
    const std::lock_guard lock{mutex_};
    for (CacheChange* next = history.find_from(history.first()); next != nullptr;) {
      CacheChange& change = *std::exchange(next, history.find_from(next->sequence_number + 1));
      if (ledger_.find(change.sequence_number) == nullptr) history.remove(change);
    }
  }

  /// Drops from the ledger what the history has let go of. That is mostly the oldest, so the search ends as
  /// soon as the counts agree.
  void free_room() {
    const WriterCache& history = host_.cache();
    const SequenceNumber delivered = std::min(host_.machine().delivered_through(), history.last());
    const std::lock_guard lock{mutex_};
    delivered_ = delivered;
    const std::uint64_t needed = history.size() + (ledger_.last() - history.last());
    for (CacheChange* next = ledger_.find_from(ledger_.first()); next != nullptr;) {
      const SequenceNumber number = next->sequence_number;
      if (number > history.last() || (number >= history.first() && ledger_.size() <= needed)) return;
      CacheChange& change = *std::exchange(next, ledger_.find_from(number + 1));
      if (history.find(number) == nullptr) ledger_.remove(change);
    }
  }

  WriterHost host_;
  WriterCache& ledger_;
  ByteSpan buffer_;
  Turns turns_{*this};
  std::size_t max_sample_bytes_ = 0;
  std::size_t max_key_bytes_ = 0;
  SequenceNumber delivered_;
};

/// The feature that gives a writer its handover.
template <class History>
struct WithLedger {
  History history;

  template <class Traits>
  struct Memory {
    using Storage = typename Traits::Storage;

    Memory(const History& chosen, const HistoryLimits& limits)
        : policy{chosen},
          ledger{{changes, instances, buckets},
                 index,
                 AdmissionRule{policy},
                 Traits::limits(limits, false, 0),
                 false} {}

    History policy;
    PoolIn<Storage, CacheChange, Traits::samples, Traits::change_bytes(0)> changes;
    PoolIn<Storage, WriterInstance, Traits::instances> instances;
    BucketsIn<Storage, Traits::instances> buckets;
    SlotsIn<Storage, WriterCache::Entry, WriterCache::entries_for(Traits::samples)> index;
    WriterCache ledger;
    std::array<std::uint8_t, Traits::sample_bytes> buffer;
  };

  template <class Traits>
  struct InWriter final : private Memory<Traits>, WriteHandover {
    InWriter(WriterHost host, const WriterOptions& options, const WithLedger& settings)
        : Memory<Traits>{settings.history, options.limits}, WriteHandover{host, this->ledger, this->buffer} {}
  };
};

}  // namespace rtpskit::detail
