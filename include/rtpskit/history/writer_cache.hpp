#pragma once

// The HistoryCache of a writer (RTPS 2.3 §8.2.2). Each change is serialized once, into a node of a pool, and
// an array in the order of sequence numbers finds it.
//
// A change leaves when the history policy replaces it, or in a volatile history when all readers have it. On
// a host, a replaced change may stay in the send queue for the readers that have yet to be sent it.

#include <algorithm>
#include <rtpskit/core/change.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/history/cache.hpp>
#include <rtpskit/history/change_index.hpp>

namespace rtpskit::detail {

struct WriterInstance;

/// A sample, serialized once, or the end of an instance. The payload follows it in memory, unless it
/// is in a buffer.
struct CacheChange {
  SequenceNumber sequence_number;
  [[no_unique_address]] IfAnyEnabled<timestamp_capabilities, Timestamp> source_timestamp{};
  /// When it was last sent, for the nackSuppressionDuration.
  [[no_unique_address]] IfEnabled<Capability::response_delays, Instant> sent_at{long_ago};
  WriterInstance* instance = nullptr;
  CacheChange* next_of_instance = nullptr;
  CacheChange* previous_of_instance = nullptr;
  [[no_unique_address]] OptionalBufferRef buffer{};
  std::uint32_t size = 0;
  /// Its place in the cache's index.
  std::uint32_t entry = 0;
  /// A hash of the reader to which it was last retransmitted, or 0.
  [[no_unique_address]] IfEnabled<Capability::response_delays, std::uint16_t> retransmitted_to{};
  ChangeKind kind = ChangeKind::alive;
  bool has_timestamp : 1 = false;
  /// A reliable writer has sent it to some reader.
  bool was_sent : 1 = false;
  /// The policy has replaced it, but it stays in the send queue for the readers that lack it.
  bool is_replaced : 1 = false;
  /// A reader that could not keep up was not sent it.
  bool was_skipped : 1 = false;

  void note_sent(Instant now) {
    sent_at = now;
    was_sent = true;
  }

  /// The key hash of its instance, which is all zeros in a history without instances.
  const KeyHash& key() const;

  /// Whether the change only ends a coherent set (RTPS 2.3 §8.7.6).
  bool is_marker() const { return enabled<Capability::groups> && kind == ChangeKind::alive && size == 0; }

  ByteView payload() const { return const_cast<CacheChange*>(this)->payload(); }
  ByteSpan payload() {
    return buffer.get() != nullptr ? buffer.get()->bytes : ByteSpan{trailing_bytes(*this), size};
  }
};

/// An instance of a writer. It lasts as long as it has changes.
struct WriterInstance : Hashed {
  KeyHash hash;
  InstanceQueue<CacheChange> changes;
  /// Its replaced changes in the send queue, which need its key.
  [[no_unique_address]] HostOnly<std::uint32_t> queued;

  const KeyHash& key() const { return hash; }
};

inline const KeyHash& CacheChange::key() const {
  static constexpr KeyHash no_key;
  return has_writer_instances ? instance->hash : no_key;
}

/// A writer's history, in the order written.
class WriterCache : public Cache<WriterCache, CacheChange, WriterInstance, has_writer_instances> {
 public:
  using Index = ChangeIndex<CacheChange>;
  using Entry = Index::Entry;

  /// May take over a change that the policy replaces, for as long as its instance lasts.
  class Keeper {
   public:
    virtual bool keep(CacheChange& change) = 0;
    virtual void forget(const WriterInstance& instance) = 0;

   protected:
    ~Keeper() = default;
  };

  /// Decides which replaced changes stay queued. Those keep their numbers, but count neither for the policy
  /// nor for the limits. Only on a host.
  class QueuePolicy {
   public:
    /// Whether it would queue a change that a reader has yet to be sent.
    virtual bool has_room() const = 0;
    virtual bool queues(const CacheChange& replaced) = 0;
    /// A replaced change has left the history and the queue. The `Keeper` may have it.
    virtual void on_dropped(const CacheChange& replaced) = 0;

   protected:
    ~QueuePolicy() = default;
  };

  /// A small history without instances needs no index: its one queue is in the order of the numbers.
  static constexpr bool has_index =
      has_writer_instances || enabled_any<Capability::heap | Capability::fast_paths>;
  using IndexSlots = std::conditional_t<has_index, Slots<Entry>, UnusedSlots>;

  static constexpr std::size_t entries_for(std::size_t samples) { return Index::entries_for(samples); }

  WriterCache(const Memory& memory, IndexSlots& index, AdmissionRule admit, const HistoryLimits& limits,
              bool durable)
      : Cache{memory, admit, limits}, index_{index}, durable_{durable} {}
  WriterCache(const WriterCache&) = delete;
  WriterCache& operator=(const WriterCache&) = delete;
  ~WriterCache() {
    while (CacheChange* change = enabled<Capability::closing> ? front() : nullptr) remove(*change);
  }

  /// Skips the numbers up to this one, which is not below `last()`.
  void start_after(SequenceNumber number) { last_ = number; }

  /// The highest number written, which may be gone.
  SequenceNumber last() const { return last_; }
  /// The lowest number held, or `last() + 1`.
  SequenceNumber first() const {
    const CacheChange* change = front();
    return change != nullptr ? change->sequence_number : last_ + 1;
  }

  bool is_durable() const { return durable_; }

  /// Whether acknowledgements would free room that it will soon need.
  bool needs_acknowledgements() const { return !durable_ && is_half_full(); }

  /// The change with that number, else the next that is held, else null.
  CacheChange* find_from(SequenceNumber number) const {
    if constexpr (has_index) return index_->find_from(number);
    CacheChange* change = front();
    while (change != nullptr && change->sequence_number < number) change = change->next_of_instance;
    return change;
  }

  CacheChange* find(SequenceNumber number) const {
    if constexpr (has_index) return index_->find(number);
    CacheChange* change = find_from(number);
    return change != nullptr && change->sequence_number == number ? change : nullptr;
  }

  /// The change that `add` would replace first, if any.
  const CacheChange* displaced_by(const KeyHash& key, std::size_t payload_size) {
    WriterInstance* instance = find_instance(key);
    const InstanceQueue<CacheChange> changes =
        instance != nullptr || !has_writer_instances ? changes_of(instance) : InstanceQueue<CacheChange>{};
    const Admission admission = ask_policy(changes.count, payload_size);
    if (admission == Admission::replace_oldest) return oldest();
    return admission == Admission::replace_oldest_of_instance ? changes.oldest : nullptr;
  }

  /// Gives the change the next number; the caller fills in the rest. A refusal changes nothing.
  RTPSKIT_HOT Result<CacheChange*> add(const KeyHash& key, std::size_t payload_size,
                                       BufferPointer buffer = {}) {
    if (has_index && !index_->reserve()) return Error::out_of_memory;
    WriterInstance* instance = find_instance(key);
    if (has_writer_instances && instance == nullptr) {
      const auto created = create_instance(key, 0);
      if (!created) return created.error();
      instance = *created;
    }
    const auto change = create_change(instance, payload_size, buffer);
    if (!change) {
      if (has_writer_instances) drop_if_unused(*instance);
      return change.error();
    }
    (*change)->sequence_number = ++last_;
    if constexpr (has_index) index_->append(**change);
    return *change;
  }

  void set_queue_policy(QueuePolicy* policy) { host_->policy = policy; }
  bool can_queue() const { return host_->policy != nullptr && host_->policy->has_room(); }
  /// The replaced change that has been queued longest, or null.
  CacheChange* oldest_queued() const { return host_->queue.count > 0 ? host_->queue.oldest : nullptr; }
  std::size_t queued_bytes() const { return host_->queued_bytes; }

  void drop_oldest_queued() {
    WriterInstance& instance = *oldest_queued()->instance;
    erase(*oldest_queued(), keeper_);
    drop_if_unused(instance);
  }

  /// Makes a durable history forget the disposed instances before the latest `count`, once no reader needs
  /// them.
  void keep_disposed(std::size_t count) {
    if constexpr (is_hosted) host_->max_disposals = count;
  }

  void set_keeper(Keeper* keeper) { keeper_ = keeper; }
  void free_kept(CacheChange& change) { free(change); }

  /// Markers have an instance and a pool of their own, and neither the policy nor the limits count them.
  void keep_markers_in(Pool& pool, WriterInstance& instance) {
    marker_pool_ = &pool;
    markers_ = &instance;
  }

  Result<CacheChange*> add_marker() {
    auto* marker = index_->reserve() ? marker_pool_->create<CacheChange>(annex_bytes()) : nullptr;
    if (marker == nullptr) return Error::history_full;
    marker->instance = markers_;
    marker->sequence_number = ++last_;
    markers_->changes.push(*marker);
    index_->append(*marker);
    return marker;
  }

  void remove(CacheChange& change) {
    WriterInstance* instance = change.instance;
    erase(change, nullptr);
    if (has_writer_instances) drop_if_unused(*instance);
  }

  /// The oldest change that the policy counts, or null. It is linear in the send queue.
  CacheChange* oldest() const {
    CacheChange* change = front();
    while (is_hosted && change != nullptr && change->is_replaced)
      change = find_from(change->sequence_number + 1);
    return change;
  }

  /// False if `release_through` would forget nothing.
  bool awaits_release() const {
    return !durable_ || (has_writer_instances && unregistrations_->released < unregistrations_->last) ||
           has_surplus_disposals();
  }

  /// For a change that was just added.
  void set_kind(CacheChange& change, ChangeKind kind) {
    change.kind = kind;
    if (has_writer_instances && unregisters(kind)) unregistrations_->last = change.sequence_number;
    if constexpr (is_hosted) host_->disposals += kind == ChangeKind::disposed ? 1U : 0U;
  }

  /// Says that no reader needs the changes up to `number`. A volatile history forgets them. A durable one
  /// forgets only the instances that they unregister.
  RTPSKIT_HOT void release_through(SequenceNumber number) {
    if (!durable_) {
      while (first() <= std::min(number, last_)) remove(*front());
      return;
    }
    while (has_writer_instances && unregistrations_->released < number) {
      const CacheChange* change = find_from(unregistrations_->released + 1);
      if (change == nullptr || change->sequence_number > number) break;
      unregistrations_->released = change->sequence_number;
      if (!unregisters(change->kind)) continue;
      WriterInstance& instance = *change->instance;
      while (instance.changes.count > 0 &&
             instance.changes.oldest->sequence_number <= unregistrations_->released) {
        erase(*instance.changes.oldest, nullptr);
      }
      drop_if_unused(instance);
    }
    if constexpr (is_hosted) forget_disposed_through(number);
  }

 private:
  friend Cache;

  struct Unregistrations {
    SequenceNumber released;
    SequenceNumber last;
  };

  struct HostState {
    QueuePolicy* policy = nullptr;
    /// In the order of their replacement.
    InstanceQueue<CacheChange> queue;
    std::size_t queued_bytes = 0;
    /// How many disposals it holds after `examined`.
    std::size_t disposals = 0;
    std::size_t max_disposals = unlimited;
    SequenceNumber examined;
  };

  bool has_surplus_disposals() const {
    if constexpr (is_hosted) return host_->disposals > host_->max_disposals;
    return false;
  }

  void forget_disposed_through(SequenceNumber number) {
    while (has_surplus_disposals()) {
      const CacheChange* change = find_from(host_->examined + 1);
      if (change == nullptr || change->sequence_number > number) return;
      host_->examined = change->sequence_number;
      if (change->kind != ChangeKind::disposed) continue;
      --host_->disposals;
      WriterInstance& instance = *change->instance;
      if (change->is_replaced || instance.changes.newest != change) continue;
      while (instance.changes.count > 0) erase(*instance.changes.oldest, nullptr);
      drop_if_unused(instance);
    }
  }

  WriterInstance* find_instance(const KeyHash& key) {
    return has_writer_instances ? instances().find(key) : nullptr;
  }

  CacheChange* front() const { return has_index ? index_->front() : only_queue().oldest; }

  void replace(CacheChange& change) {
    if constexpr (is_hosted) {
      if (host_->policy != nullptr && !is_markers(change.instance)) {
        if (host_->policy->queues(change)) return enqueue(change);
        return erase(change, keeper_, true);
      }
    }
    erase(change, keeper_);
  }

  void enqueue(CacheChange& change) {
    change.instance->changes.remove(change);
    uncount(change.size);
    change.is_replaced = true;
    ++*change.instance->queued;
    host_->queue.push(change);
    host_->queued_bytes += sizeof(CacheChange) + change.size;
  }

  /// Takes a change out of the send queue. False unless it was there.
  bool dequeue([[maybe_unused]] CacheChange& change) {
    if constexpr (is_hosted) {
      if (change.kind == ChangeKind::disposed && change.sequence_number > host_->examined &&
          host_->disposals > 0)
        --host_->disposals;
      if (!change.is_replaced) return false;
      --*change.instance->queued;
      host_->queue.remove(change);
      host_->queued_bytes -= sizeof(CacheChange) + change.size;
      return true;
    }
    return false;
  }

  /// Takes a change out of the history, and leaves its instance in place.
  void erase(CacheChange& change, Keeper* keeper, [[maybe_unused]] bool is_replaced = false) {
    if constexpr (has_index) index_->erase(change);
    if (!dequeue(change)) {
      changes_of(change.instance).remove(change);
      if (is_markers(change.instance)) return marker_pool_->destroy(&change);
      uncount(change.size);
    }
    const bool is_kept = enabled<Capability::fragmentation> && keeper != nullptr && keeper->keep(change);
    if constexpr (is_hosted) {
      if ((is_replaced || change.is_replaced) && host_->policy != nullptr) host_->policy->on_dropped(change);
    }
    if (!is_kept) free(change);
  }

  bool is_markers(const WriterInstance* instance) const {
    return enabled<Capability::groups> && instance == markers_;
  }

  void drop_if_unused(WriterInstance& instance) {
    if (instance.changes.count > 0 || is_markers(&instance)) return;
    if constexpr (is_hosted) {
      if (*instance.queued > 0) return;
    }
    if (keeper_ != nullptr) keeper_->forget(instance);
    destroy_instance(instance);
  }

  [[no_unique_address]] OnlyIf<has_index, Index> index_;
  SequenceNumber last_;
  /// How far a durable history has forgotten unregistered instances, and how far it must.
  [[no_unique_address]] OnlyIf<has_writer_instances, Unregistrations> unregistrations_;
  [[no_unique_address]] IfEnabled<Capability::groups, Pool*> marker_pool_{};
  [[no_unique_address]] IfEnabled<Capability::groups, WriterInstance*> markers_{};
  [[no_unique_address]] IfEnabled<Capability::fragmentation, Keeper*> keeper_{};
  bool durable_;
  [[no_unique_address]] HostOnly<HostState> host_;
};

}  // namespace rtpskit::detail
