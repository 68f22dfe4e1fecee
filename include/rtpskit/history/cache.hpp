#pragma once

// What the HistoryCache of a writer and that of a reader have in common (RTPS 2.3 §8.2.2): the count of what
// is held, the instances by key, and the loop that asks the history policy how to make room.

#include <rtpskit/core/assert.hpp>
#include <rtpskit/core/hash_index.hpp>
#include <rtpskit/core/payload_buffer.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/history/history_policy.hpp>

namespace rtpskit::detail {

/// Whether any writer's history has instances. Discovery needs them to replace or dispose of an announcement,
/// even where the user's topics have no keys, and a publisher keeps its markers in one.
inline constexpr bool has_writer_instances =
    enabled_any<Capability::keys | Capability::groups> ||
    (enabled<Capability::discovery> &&
     enabled_any<Capability::closing | Capability::address_changes | Capability::heap | Capability::filters |
                 Capability::transcoding | Capability::liveliness>);

/// The changes of one instance, oldest first, chained through their `next_of_instance` and
/// `previous_of_instance`.
template <class Change>
struct InstanceQueue {
  Change* oldest = nullptr;
  Change* newest = nullptr;
  std::uint32_t count = 0;

  void push(Change& change) {
    (count++ == 0 ? oldest : newest->next_of_instance) = &change;
    change.previous_of_instance = std::exchange(newest, &change);
  }

  void remove(Change& change) {
    RTPSKIT_ASSERT(count > 0);
    (&change == oldest ? oldest : change.previous_of_instance->next_of_instance) = change.next_of_instance;
    (&change == newest ? newest : change.next_of_instance->previous_of_instance) =
        change.previous_of_instance;
    --count;
  }
};

/// Counts a cache's changes and bytes against its limits, and asks the history policy about each new one. It
/// is no template, so that a program has its code once.
class CacheAccount {
 public:
  std::size_t size() const { return samples_; }
  void set_admission_rule(AdmissionRule admit) { admit_ = admit; }

  /// Whether half of the room is used, in samples or in bytes.
  bool is_half_full() const {
    return samples_ > (limits_.max_samples - 1) / 2 || bytes_ >= limits_.max_bytes / 2;
  }

  /// Whether so many more changes, with so many bytes of payload, stay within the limits.
  bool has_room_for(std::size_t changes, std::size_t payload_bytes) const {
    return samples_ + changes <= limits_.max_samples &&
           bytes_ + changes * header_bytes_ + payload_bytes <= limits_.max_bytes;
  }

  /// While set, the cache is never full, as far as its storage lasts.
  void allow_overdraft(bool allowed) { overdraws_ = allowed; }

  /// While set, an instance may pass the policy's depth until the history is full. Samples whose key is
  /// unknown share one instance, and must not replace each other as if their keys were equal.
  void waive_depth(bool waived) { waives_depth_ = waived; }

 protected:
  /// Each change is charged `header_bytes` besides its payload.
  RTPSKIT_INLINE CacheAccount(AdmissionRule admit, const HistoryLimits& limits, std::size_t header_bytes)
      : admit_{admit}, limits_{limits}, header_bytes_{header_bytes} {}

  void count(std::size_t payload_bytes) {
    ++samples_;
    bytes_ += header_bytes_ + payload_bytes;
  }

  void uncount(std::size_t payload_bytes) {
    RTPSKIT_ASSERT(samples_ > 0 && bytes_ >= header_bytes_ + payload_bytes);
    --samples_;
    bytes_ -= header_bytes_ + payload_bytes;
  }

  Admission ask_policy(std::size_t of_instance, std::size_t size) const {
    const bool full =
        (samples_ > 0 && !has_room_for(1, size)) || of_instance >= limits_.max_samples_per_instance;
    return admit_({samples_, waives_depth_ && !full ? 0 : of_instance, bytes_, size, full && !overdraws_});
  }

  const HistoryLimits& limits() const { return limits_; }

 private:
  AdmissionRule admit_;
  HistoryLimits limits_;
  std::size_t header_bytes_;
  std::size_t samples_ = 0;
  std::size_t bytes_ = 0;
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, bool> overdraws_{};
  [[no_unique_address]] IfEnabled<Capability::keys, bool> waives_depth_{};
};

/// Makes and frees the changes and instances of a cache. `Derived` removes changes. Without `HasInstances` it
/// is a plain queue, and every pointer to an instance is null.
template <class Derived, class Change, class Instance, bool HasInstances>
class Cache : public CacheAccount {
 public:
  struct Memory {
    Pool& changes;
    [[no_unique_address]] std::conditional_t<HasInstances, Pool&, NoPool> instances;
    Buckets& buckets;
  };

  std::size_t instance_count() const {
    if constexpr (HasInstances) return instances_->index.size();
    return 0;
  }

  /// Adds room for a feature behind the payload of every change, and returns its offset in the annex. Changes
  /// that it holds already do not get that room.
  std::size_t reserve_annex(std::size_t size) {
    const std::size_t offset = annex_bytes_;
    annex_bytes_ = offset + align_up(size, Pool::alignment);
    return offset;
  }

  static std::uint8_t* annex_of(const Change& change) {
    const std::size_t own_bytes = change.buffer.get() != nullptr ? 0 : change.size;
    return trailing_bytes(const_cast<Change&>(change)) + align_up(own_bytes, Pool::alignment);
  }

 protected:
  Cache(const Memory& memory, AdmissionRule admit, const HistoryLimits& limits)
      : CacheAccount{admit, limits, sizeof(Change)},
        change_pool_{memory.changes},
        instances_{memory.instances, memory.buckets} {}

  Result<Instance*> create_instance(const KeyHash& hash, std::size_t trailing) {
    if (instance_count() >= limits().max_instances) return Error::too_many_instances;
    auto* instance = instances_->pool.template create<Instance>(trailing);
    if (instance == nullptr) return Error::out_of_memory;
    instance->hash = hash;
    instances().insert(*instance);
    instances().rebalance();
    return instance;
  }

  void destroy_instance(Instance& instance) {
    instances().erase(instance);
    instances_->pool.destroy(&instance);
  }

  /// Makes room as the policy says, and queues a change with `size` bytes of payload for the caller to fill.
  /// With a `buffer`, the change refers to that for its payload.
  Result<Change*> create_change(Instance* instance, std::size_t size, BufferPointer buffer) {
    if (const Result<> room = make_room(instance, size); !room) return room.error();
    const std::size_t own_bytes = buffer != nullptr ? 0 : size;
    auto* change = change_pool_.template create<Change>(
        annex_bytes_ == 0 ? own_bytes : align_up(own_bytes, Pool::alignment) + annex_bytes_);
    if (change == nullptr) return Error::out_of_memory;
    if (buffer != nullptr) change->buffer = buffer;
    change->instance = instance;
    change->size = static_cast<std::uint32_t>(size);
    changes_of(instance).push(*change);
    count(size);
    return change;
  }

  InstanceQueue<Change>& changes_of([[maybe_unused]] Instance* instance) {
    if constexpr (HasInstances) {
      return instance->changes;
    } else {
      return *all_;
    }
  }

  /// All changes, in a cache without instances.
  const InstanceQueue<Change>& only_queue() const { return *all_; }

  /// The change has left its instance.
  void destroy_change(Change& change) {
    uncount(change.size);
    free(change);
  }

  void free(Change& change) { change_pool_.destroy(&change); }

  HashIndex<Instance>& instances() { return instances_->index; }
  std::size_t annex_bytes() const { return annex_bytes_; }

 private:
  struct Instances {
    Instances(Pool& memory, Buckets& buckets) : pool{memory}, index{buckets} {}
    Pool& pool;
    HashIndex<Instance> index;
  };

  Result<> make_room(Instance* instance, std::size_t size) {
    const InstanceQueue<Change>& changes = changes_of(instance);
    auto& derived = static_cast<Derived&>(*this);
    for (bool replaced = false;; replaced = true) {
      const Admission admission = ask_policy(changes.count, size);
      if (admission == Admission::replace_oldest_of_instance && changes.count > 0) {
        derived.replace(*changes.oldest);
      } else if (admission == Admission::replace_oldest && derived.oldest() != nullptr) {
        Instance* other = derived.oldest()->instance;
        derived.replace(*derived.oldest());
        if (HasInstances && other != instance) derived.drop_if_unused(*other);
      } else {
        // To refuse after a replacement would lose both samples.
        if (admission == Admission::accept || replaced) return {};
        return admission == Admission::discard ? Error::sample_discarded : Error::history_full;
      }
    }
  }

  Pool& change_pool_;
  [[no_unique_address]] OnlyIf<HasInstances, Instances> instances_;
  [[no_unique_address]] OnlyIf<!HasInstances, InstanceQueue<Change>> all_;
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, std::size_t> annex_bytes_{};
};

}  // namespace rtpskit::detail
