#pragma once

// The shared history of a `ThreadSafeReader`. The loop moves each sample from the reader's own history into
// it, and any thread takes from it.

#include <rtpskit/endpoint/loan.hpp>
#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/threads/shared_history.hpp>

namespace rtpskit::detail {

/// Moves what a reader receives to a cache from which any thread takes. That cache has the reader's history
/// policy: keep-last replaces samples there, and what keep-all refuses stays in the reader, which then holds
/// back its writers.
class SharedReaderHistory : public SharedHistory, ReaderPart {
 public:
  /// Calls `show(StoredSample&)` with the oldest selected sample, if there is one, and removes it. Any thread
  /// may call it.
  template <class Show>
  void take(const Select& select, Show show) {
    std::unique_lock lock{mutex_};
    if (StoredSample* stored = find_oldest(select)) {
      prefetch_node(shared_cache_.queue().next(*stored));
      show(*stored);
      shared_cache_.remove(*stored);
    }
    // Even a search that finds nothing may have dropped notices of an instance's end, and so made room.
    const bool wakes = std::exchange(is_awaited_, false);
    lock.unlock();
    if (wakes) wake_loop();
  }

  /// Returns how many samples keep-last has replaced. Any thread may call it.
  std::uint64_t replaced() const {
    const std::lock_guard lock{mutex_};
    return shared_cache_.replaced();
  }

 protected:
  SharedReaderHistory(ReaderHost host, ReaderCache& shared_cache, const BlockPool& shared_pool)
      : SharedHistory{host.endpoint()}, host_{host}, shared_cache_{shared_cache}, shared_pool_{shared_pool} {
    host.add(*this);
  }
  ~SharedReaderHistory() = default;

 private:
  StoredSample* next() const { return host_.cache()->queue().front(); }

  void on_wake() final { report_one(); }

  /// Runs after each submessage, so that a sample does not wait for the callbacks of those behind it.
  bool report_one() final {
    bool moved = false;
    while (StoredSample* stored = next()) {
      std::unique_lock lock{mutex_};
      is_awaited_ = !share(*stored);
      if (is_awaited_) break;
      prefetch_node(shared_pool_.next_block());
      lock.unlock();
      host_.remove(*stored);
      moved = true;
    }
    return moved;
  }

  // Where it is inlined, g++ 12 warns that the empty members of a default `Select` are uninitialized.
  [[gnu::noinline]] StoredSample* find_oldest(const Select& select) {
    StoredSample* stored = shared_cache_.find_oldest(select);
    // A closed reader has no loop to move the samples that it still holds, so the taking thread moves them.
    while (stored == nullptr && error() == Error::closed && next() != nullptr && share(*next())) {
      host_.remove(*next());
      stored = shared_cache_.find_oldest(select);
    }
    return stored;
  }

  /// Copies a sample to the shared cache, for which the reader counts as the only writer of every instance.
  /// Returns false if there is no room.
  bool share(const StoredSample& stored) {
    const ReaderInstance& source = *stored.instance;
    ReaderInstance* instance = shared_cache_.find(source.hash);
    if (instance == nullptr) {
      const auto created = shared_cache_.create(source.hash, source.key_size);
      if (!created) return false;
      instance = *created;
      copy_bytes(source.key_payload(), instance->key_payload().data());
    }
    IncomingChange change;
    change.writer = stored.writer;
    change.sequence_number = stored.sequence_number;
    if (stored.has_timestamp) change.source_timestamp = stored.source_timestamp;
    if (ReaderCache::is_notice(stored)) {
      const bool is_disposal = source.noticed == InstanceState::disposed;
      change.kind = is_disposal ? ChangeKind::disposed_and_unregistered : ChangeKind::unregistered;
      instance->generations = stored.generations;
      shared_cache_.end_instance(*instance, this, change);
      return true;
    }
    change.payload = stored.payload();
    if (!shared_cache_.add_sample(*instance, this, change, true)) return false;
    instance->generations = instance->changes.newest->generations = stored.generations;
    instance->changes.newest->dialect = stored.dialect;
    return true;
  }

  ReaderHost host_;
  ReaderCache& shared_cache_;
  const BlockPool& shared_pool_;
  /// True if the reader holds a sample for which the shared cache had no room.
  bool is_awaited_ = false;
};

/// The feature that gives a reader its shared history.
template <class History>
struct WithSharedReaderHistory {
  History history;

  template <class Traits>
  struct Memory {
    Memory(const History& chosen, const HistoryLimits& limits)
        : policy{chosen}, shared_cache{AdmissionRule{policy}, Traits::limits(limits, false, 0)} {}

    History policy;
    ReaderHistory<Traits, 0, 1> shared_cache;
  };

  template <class Traits>
  struct InReader final : private Memory<Traits>, SharedReaderHistory {
    InReader(ReaderHost host, const ReaderOptions& options, const WithSharedReaderHistory& settings)
        : Memory<Traits>{settings.history, options.limits},
          SharedReaderHistory{host, this->shared_cache.cache, this->shared_cache.samples} {}
  };
};

}  // namespace rtpskit::detail
