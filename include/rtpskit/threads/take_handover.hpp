#pragma once

#include <rtpskit/endpoint/loan.hpp>
#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/threads/handover.hpp>

namespace rtpskit::detail {

/// Moves what a reader receives to a shelf, from which any thread takes. The shelf has the reader's policy:
/// keep-last replaces there, and what keep-all refuses stays in the reader, which then holds its writers
/// back.
class TakeHandover : public Handover, ReaderPart {
 public:
  /// From any thread. `show(StoredSample&)` gets the oldest that is selected, if there is one.
  template <class Show>
  void take(const Select& select, Show show) {
    std::unique_lock lock{mutex_};
    if (StoredSample* stored = find_oldest(select)) {
      show(*stored);
      shelf_.remove(*stored);
    }
    // Even a search that finds nothing may have dropped notices, and so made room.
    const bool wakes = std::exchange(is_awaited_, false);
    lock.unlock();
    if (wakes) wake_loop();
  }

  /// From any thread.
  std::uint64_t replaced() const {
    const std::lock_guard lock{mutex_};
    return shelf_.replaced();
  }

 protected:
  TakeHandover(ReaderHost host, ReaderCache& shelf) : Handover{host.endpoint()}, host_{host}, shelf_{shelf} {
    host.add(*this);
  }
  ~TakeHandover() = default;

 private:
  StoredSample* next() const { return host_.cache()->queue().front(); }

  void on_ring() final { report_one(); }

  /// Runs after each submessage, so a sample does not wait for the callbacks of those behind it.
  bool report_one() final {
    bool moved = false;
    while (StoredSample* stored = next()) {
      std::unique_lock lock{mutex_};
      is_awaited_ = !shelve(*stored);
      if (is_awaited_) break;
      lock.unlock();
      host_.remove(*stored);
      moved = true;
    }
    return moved;
  }

  StoredSample* find_oldest(const Select& select) {
    StoredSample* stored = shelf_.find_oldest(select);
    // What a closed reader still holds has no loop to move it.
    while (stored == nullptr && error() == Error::closed && next() != nullptr && shelve(*next())) {
      host_.remove(*next());
      stored = shelf_.find_oldest(select);
    }
    return stored;
  }

  /// To the shelf, the reader is the one writer of every instance. False if there is no room.
  bool shelve(const StoredSample& stored) {
    const ReaderInstance& source = *stored.instance;
    ReaderInstance* instance = shelf_.find(source.hash);
    if (instance == nullptr) {
      const auto created = shelf_.create(source.hash, source.key_size);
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
      shelf_.end_instance(*instance, this, change);
      return true;
    }
    change.payload = stored.payload();
    if (!shelf_.add_sample(*instance, this, change, true)) return false;
    instance->generations = instance->changes.newest->generations = stored.generations;
    instance->changes.newest->dialect = stored.dialect;
    return true;
  }

  ReaderHost host_;
  ReaderCache& shelf_;
  /// The reader holds something that the shelf had no room for.
  bool is_awaited_ = false;
};

/// The feature that gives a reader its handover.
template <class History>
struct WithShelf {
  History history;

  template <class Traits>
  struct Memory {
    Memory(const History& chosen, const HistoryLimits& limits)
        : policy{chosen}, shelf{AdmissionRule{policy}, Traits::limits(limits, false, 0)} {}

    History policy;
    ReaderHistory<Traits, 0, 1> shelf;
  };

  template <class Traits>
  struct InReader final : private Memory<Traits>, TakeHandover {
    InReader(ReaderHost host, const ReaderOptions& options, const WithShelf& settings)
        : Memory<Traits>{settings.history, options.limits}, TakeHandover{host, this->shelf.cache} {}
  };
};

}  // namespace rtpskit::detail
