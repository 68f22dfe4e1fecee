#pragma once

#include <rtpskit/core/hash_index.hpp>
#include <rtpskit/core/pool.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/history/history_policy.hpp>

namespace rtpskit::detail {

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
    (&change == oldest ? oldest : change.previous_of_instance->next_of_instance) = change.next_of_instance;
    (&change == newest ? newest : change.next_of_instance->previous_of_instance) =
        change.previous_of_instance;
    --count;
  }
};

/// What the caches of writers and readers share: instances by key, the count of what is held, and the
/// conversation with the history policy. `Derived` removes changes.
template <class Derived, class Change, class Instance>
class Cache {
 public:
  struct Memory {
    Pool& changes;
    Pool& instances;
    Buckets& buckets;
  };

  std::size_t size() const { return samples_; }
  std::size_t instance_count() const { return instances_.size(); }

  /// Whether half of its room is used, in samples or in bytes.
  bool is_half_full() const {
    return samples_ > (limits_.max_samples - 1) / 2 || bytes_ >= limits_.max_bytes / 2;
  }

  /// Whether so many more changes, with so many bytes of payload, stay within the limits.
  bool has_room_for(std::size_t changes, std::size_t payload_bytes) const {
    return samples_ + changes <= limits_.max_samples &&
           bytes_ + changes * sizeof(Change) + payload_bytes <= limits_.max_bytes;
  }

  /// While set, it is never full, as far as its storage lasts.
  void allow_overdraft(bool allowed) { overdraws_ = allowed; }

  /// While set, an instance may pass the policy's depth until the history is full. Samples whose key is
  /// unknown share one instance, and must not replace each other as if their keys were equal.
  void waive_depth(bool waived) { waives_depth_ = waived; }

  /// Adds room for a feature behind the payload of every change, and returns its offset in the annex. Changes
  /// that it holds already do not get that room.
  std::size_t reserve_annex(std::size_t size) {
    return std::exchange(annex_bytes_, annex_bytes_ + align_up(size, Pool::alignment));
  }

  static std::uint8_t* annex_of(const Change& change) {
    return trailing_bytes(const_cast<Change&>(change)) + align_up(change.size, Pool::alignment);
  }

 protected:
  Cache(const Memory& memory, AdmissionRule admit, const HistoryLimits& limits)
      : change_pool_{memory.changes},
        instance_pool_{memory.instances},
        instances_{memory.buckets},
        admit_{admit},
        limits_{limits} {}

  Result<Instance*> create_instance(const KeyHash& hash, std::size_t trailing) {
    if (instances_.size() >= limits_.max_instances) return Error::too_many_instances;
    auto* instance = instance_pool_.template create<Instance>(trailing);
    if (instance == nullptr) return Error::out_of_memory;
    instance->hash = hash;
    instances_.insert(*instance);
    instances_.rebalance();
    return instance;
  }

  void destroy_instance(Instance& instance) {
    instances_.erase(instance);
    instance_pool_.destroy(&instance);
  }

  /// Makes room as the policy says, and queues a change with `size` bytes of payload for the caller to fill.
  Result<Change*> create_change(Instance& instance, std::size_t size) {
    if (const Result<> room = make_room(instance, size); !room) return room.error();
    auto* change = change_pool_.template create<Change>(
        annex_bytes_ == 0 ? size : align_up(size, Pool::alignment) + annex_bytes_);
    if (change == nullptr) return Error::out_of_memory;
    change->instance = &instance;
    change->size = static_cast<std::uint32_t>(size);
    instance.changes.push(*change);
    ++samples_;
    bytes_ += sizeof(Change) + size;
    return change;
  }

  /// It has left its instance.
  void destroy_change(Change& change) {
    uncount(change);
    free(change);
  }

  void uncount(const Change& change) {
    --samples_;
    bytes_ -= sizeof(Change) + change.size;
  }
  void free(Change& change) { change_pool_.destroy(&change); }

  Admission ask_policy(const Instance* instance, std::size_t size) const {
    const std::size_t of_instance = instance != nullptr ? instance->changes.count : 0U;
    const bool full =
        (samples_ > 0 && !has_room_for(1, size)) || of_instance >= limits_.max_samples_per_instance;
    return admit_({samples_, waives_depth_ && !full ? 0 : of_instance, bytes_, size, full && !overdraws_});
  }

  HashIndex<Instance>& instances() { return instances_; }
  const HistoryLimits& limits() const { return limits_; }
  std::size_t annex_bytes() const { return annex_bytes_; }

 private:
  Result<> make_room(Instance& instance, std::size_t size) {
    auto& derived = static_cast<Derived&>(*this);
    for (bool replaced = false;; replaced = true) {
      const Admission admission = ask_policy(&instance, size);
      if (admission == Admission::replace_oldest_of_instance && instance.changes.count > 0) {
        derived.replace(*instance.changes.oldest);
      } else if (admission == Admission::replace_oldest && derived.oldest() != nullptr) {
        Instance& other = *derived.oldest()->instance;
        derived.replace(*derived.oldest());
        if (&other != &instance) derived.drop_if_unused(other);
      } else {
        // To refuse after a replacement would lose both samples.
        return admission == Admission::accept || replaced ? Error::none : Error::history_full;
      }
    }
  }

  Pool& change_pool_;
  Pool& instance_pool_;
  HashIndex<Instance> instances_;
  AdmissionRule admit_;
  HistoryLimits limits_;
  std::size_t samples_ = 0;
  std::size_t bytes_ = 0;
  std::size_t annex_bytes_ = 0;
  bool overdraws_ = false;
  bool waives_depth_ = false;
};

}  // namespace rtpskit::detail
