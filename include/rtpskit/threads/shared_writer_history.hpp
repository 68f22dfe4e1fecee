#pragma once

// The shared history of a `ThreadSafeWriter`. Any thread adds changes to it, and the loop copies them to the
// writer's own history.

#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/threads/shared_history.hpp>
#include <rtpskit/threads/wake_coalescing.hpp>

namespace rtpskit::detail {

/// Takes changes from any thread into a cache that has the policy and the capacity of the writer's history,
/// and keeps each change for as long as that history does. So a change that this cache accepts is one that
/// the writer accepts, with the same sequence number, and the loop only has to copy it.
class SharedWriterHistory : public SharedHistory {
 public:
  struct Change {
    ChangeKind kind;
    KeyHash key;
    std::optional<Timestamp> timestamp;
  };

  void open(Udp& transport, Dispatcher& dispatcher, std::size_t max_sample_bytes) {
    const auto largest = [&](ChangeKind kind) {
      return std::min(max_sample_bytes, host_.machine().sender().max_payload_size(dispatcher.sink(), kind));
    };
    max_sample_bytes_ = largest(ChangeKind::alive);
    max_key_bytes_ = largest(ChangeKind::disposed);
    delivered_ = host_.cache().last();
    shared_cache_.start_after(delivered_);
    SharedHistory::open(transport, dispatcher);
    host_.waiting_for_room().push_back(room_waiter_);
  }

  /// Adds a change, whose payload `fill(ByteSpan)` writes. Any thread may call it.
  template <class Fill>
  Result<SequenceNumber> accept(const Change& change, Result<std::size_t> size, Fill fill) {
    std::unique_lock lock{mutex_};
    const Result<CacheChange*> added = add(change, size);
    if (added) fill((*added)->payload());
    const SequenceNumber number = shared_cache_.last();
    // After a refusal nothing more will join the changes that wait, so the loop is woken for them.
    const bool last_write_wakes = coalescing_.wakes(number);
    const bool wakes = added ? last_write_wakes : !last_write_wakes;
    lock.unlock();
    if (wakes) wake_loop();
    if (!added) return added.error();
    return number;
  }

  /// Returns whether the changes up to `number`, or by default all, are delivered. Any thread may call it.
  bool is_delivered(std::optional<SequenceNumber> number) const {
    const std::lock_guard lock{mutex_};
    return number.value_or(shared_cache_.last()) <= delivered_;
  }

  /// Copies the accepted changes to the writer now. Only the loop's thread may call it.
  void copy_accepted() { on_wake(); }

  /// A change on its way from the shared cache to the writer.
  struct Staged {
    SequenceNumber number;
    Change change;
    ByteView payload;
  };

  /// The loop takes up to so many changes, or bytes of them, each time that it holds the lock. That is a few
  /// microseconds of copying.
  static constexpr std::size_t max_staged_changes = 64;
  static constexpr std::size_t max_staged_bytes = 8192;

 protected:
  /// `staged` has room for at least one change. `buffer` has room for the largest payload, or is empty if the
  /// policy never replaces a change. Only then may changes wait for others, since that loses none.
  SharedWriterHistory(WriterHost host, WriterCache& shared_cache, std::span<Staged> staged, ByteSpan buffer,
                      std::size_t capacity)
      : SharedHistory{host.endpoint()},
        host_{host},
        shared_cache_{shared_cache},
        staged_{staged},
        buffer_{buffer},
        coalescing_{buffer.empty() ? capacity : 0} {}
  ~SharedWriterHistory() = default;

 private:
  /// Waits among the writer's suspended writes, and so learns when the writer's history has made room.
  struct RoomWaiter final : detail::Waiter {
    explicit RoomWaiter(SharedWriterHistory& of) : owner{of} {}

    bool retry() override {
      owner.free_room();
      return false;
    }

    /// Is called when the writer is about to send for the last time.
    void cancel() override {
      unlink();
      owner.refuse_calls();
      owner.on_wake();
    }

    SharedWriterHistory& owner;
  };

  Result<CacheChange*> add(const Change& change, Result<std::size_t> size) {
    if (error() != Error::none) return error();
    if (!size) return size.error();
    if (*size > (change.kind == ChangeKind::alive ? max_sample_bytes_ : max_key_bytes_))
      return Error::sample_too_large;
    const Result<CacheChange*> added = shared_cache_.add(change.key, *size);
    if (added) {
      (*added)->kind = change.kind;
      (*added)->has_timestamp = change.timestamp.has_value();
      (*added)->source_timestamp = change.timestamp.value_or(Timestamp{});
    }
    return added;
  }

  /// Collects the changes for which the loop was not woken.
  void after_poll() final {
    if (coalescing_.deadline() == never || host_.endpoint().error() != Error::none) return;
    if (coalescing_.deadline() <= host_.dispatcher()->recent_time()) on_wake();
    host_.dispatcher()->retry_by(coalescing_.deadline());
  }

  /// Copies the changes that are there at the start, so it ends however fast the threads write. Later changes
  /// wake the loop again. They share datagrams, since no code of the user's runs between them.
  void on_wake() final {
    if (host_.endpoint().error() != Error::none) return;
    const Dispatcher::NonBlocking scope{*host_.dispatcher()};
    std::optional<WriteBatch> batch;
    std::optional<SequenceNumber> last;
    const Instant now = host_.dispatcher()->now();
    while (!last || host_.cache().last() < *last) {
      const std::span<const Staged> changes = stage_changes(last, now);
      if (changes.empty()) return;
      if (!batch && coalescing_.deadline() != never) host_.dispatcher()->retry_by(coalescing_.deadline());
      if (!batch) batch.emplace(*host_.dispatcher());
      for (const Staged& staged : changes) {
        if (!write(staged)) return;
      }
    }
  }

  /// Lists the next changes up to `last`, since writing may send, which needs the lock released. Their
  /// payloads are copied if a thread could replace them meanwhile. An empty `last` is set to the newest
  /// change.
  std::span<const Staged> stage_changes(std::optional<SequenceNumber>& last, Instant now) {
    const std::lock_guard lock{mutex_};
    if (!last) {
      last = shared_cache_.last();
      coalescing_.note_collection(*last - host_.cache().last(), *last, now);
    }
    ByteSpan room = buffer_;
    std::size_t count = 0;
    for (SequenceNumber number = host_.cache().last(); number < *last && count < staged_.size(); ++count) {
      const CacheChange* next = shared_cache_.find_from(number + 1);
      if (next == nullptr) break;
      ByteView payload = next->payload();
      if (!buffer_.empty()) {
        if (payload.size() > room.size()) break;
        copy_bytes(payload, room.data());
        payload = std::exchange(room, room.subspan(payload.size())).first(payload.size());
      }
      number = next->sequence_number;
      staged_[count] = {number, {next->kind, next->key(), {}}, payload};
      if (next->has_timestamp) staged_[count].change.timestamp = next->source_timestamp;
    }
    return staged_.first(count);
  }

  bool write(const Staged& staged) {
    const auto& [number, change, payload] = staged;
    WriterCache& history = host_.cache();
    // Changes that were replaced in the shared cache leave a gap, which readers count as lost.
    if (const std::uint64_t skipped = number - 1 - history.last();
        skipped > 0 && host_.endpoint().matched() > 0)
      host_.count_replaced_unsent(skipped,
                                  "threads wrote more than the depth before the loop ran: keep more");
    history.start_after(number - 1);
    if (host_.write(change.kind, change.key, payload, change.timestamp)) return true;
    // The history has not seen every replacement, so it may still hold changes that the shared cache has
    // freed.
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
      if (shared_cache_.find(change.sequence_number) == nullptr) history.remove(change);
    }
  }

  /// Removes from the shared cache the changes that the history has released. Those are mostly the oldest, so
  /// the search ends as soon as the counts agree.
  void free_room() {
    const WriterCache& history = host_.cache();
    const SequenceNumber delivered = std::min(host_.machine().delivered_through(), history.last());
    const std::lock_guard lock{mutex_};
    delivered_ = delivered;
    const std::uint64_t needed = history.size() + (shared_cache_.last() - history.last());
    for (CacheChange* next = shared_cache_.find_from(shared_cache_.first()); next != nullptr;) {
      const SequenceNumber number = next->sequence_number;
      if (number > history.last() || (number >= history.first() && shared_cache_.size() <= needed)) return;
      CacheChange& change = *std::exchange(next, shared_cache_.find_from(number + 1));
      if (history.find(number) == nullptr) shared_cache_.remove(change);
    }
  }

  WriterHost host_;
  WriterCache& shared_cache_;
  std::span<Staged> staged_;
  ByteSpan buffer_;
  WakeCoalescing coalescing_;
  RoomWaiter room_waiter_{*this};
  std::size_t max_sample_bytes_ = 0;
  std::size_t max_key_bytes_ = 0;
  SequenceNumber delivered_;
};

/// Whether only the loop removes changes under that policy. One that derives from `KeepAll` may decide
/// otherwise.
template <class History>
inline constexpr bool never_replaces = false;
template <class... Options>
inline constexpr bool never_replaces<KeepAll<Options...>> = true;

/// The feature that gives a writer its shared history.
template <class History>
struct WithSharedWriterHistory {
  History history;

  template <class Traits>
  struct Memory {
    using Storage = typename Traits::Storage;
    static constexpr std::size_t buffer_size = std::clamp(
        SharedWriterHistory::max_staged_bytes, Traits::sample_bytes, Traits::samples* Traits::sample_bytes);

    Memory(const History& chosen, const HistoryLimits& limits)
        : policy{chosen},
          shared_cache{{changes, instances, buckets},
                       index,
                       AdmissionRule{policy},
                       Traits::limits(limits, false, 0),
                       false} {}

    History policy;
    PoolIn<Storage, CacheChange, Traits::samples, Traits::change_bytes(0)> changes;
    PoolIn<Storage, WriterInstance, Traits::instances> instances;
    BucketsIn<Storage, Traits::instances> buckets;
    SlotsIn<Storage, WriterCache::Entry, WriterCache::entries_for(Traits::samples)> index;
    WriterCache shared_cache;
    std::array<SharedWriterHistory::Staged,
               std::min(Traits::samples, SharedWriterHistory::max_staged_changes)>
        staged;
    std::array<std::uint8_t, never_replaces<History> ? 0 : buffer_size> buffer;
  };

  template <class Traits>
  struct InWriter final : private Memory<Traits>, SharedWriterHistory {
    InWriter(WriterHost host, const WriterOptions& options, const WithSharedWriterHistory& settings)
        : Memory<Traits>{settings.history, options.limits},
          SharedWriterHistory{host, this->shared_cache, this->staged, this->buffer, Traits::samples} {}
  };
};

}  // namespace rtpskit::detail
