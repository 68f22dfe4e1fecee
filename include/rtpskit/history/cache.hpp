#pragma once

#include <rtpskit/core/hash_index.hpp>
#include <rtpskit/core/pool.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/history/history_policy.hpp>

namespace rtpskit {

/// The changes of one instance, oldest first, chained through their `next_of_instance`.
template <class Change>
struct InstanceQueue {
  Change* oldest = nullptr;
  Change* newest = nullptr;
  std::uint32_t count = 0;

  void push(Change& change) {
    (count++ == 0 ? oldest : newest->next_of_instance) = &change;
    newest = &change;
  }

  Change& pop() {
    --count;
    return *std::exchange(oldest, oldest->next_of_instance);
  }
};

/// What the caches of writers and readers share: instances by key, the count of what is held, and the
/// conversation with the history policy. `Derived` removes changes, always the oldest of an instance.
template <class Derived, class Change, class Instance>
class Cache {
 public:
  using Admit = Admission (*)(const Occupancy&);

  struct Memory {
    Pool& changes;
    Pool& instances;
    Slots<Instance*>& buckets;
  };

  std::size_t size() const { return samples_; }
  std::size_t instance_count() const { return instances_.size(); }

  /// Whether half of its room is used, in samples or in bytes.
  bool is_half_full() const {
    return samples_ > (limits_.max_samples - 1) / 2 || bytes_ >= limits_.max_bytes / 2;
  }

 protected:
  Cache(const Memory& memory, Admit admit, const HistoryLimits& limits)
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
    auto* change = change_pool_.template create<Change>(size);
    if (change == nullptr) return Error::out_of_memory;
    change->instance = &instance;
    change->size = static_cast<std::uint32_t>(size);
    instance.changes.push(*change);
    ++samples_;
    bytes_ += sizeof(Change) + size;
    return change;
  }

  void destroy_oldest_change(Instance& instance) {
    Change& change = instance.changes.pop();
    --samples_;
    bytes_ -= sizeof(Change) + change.size;
    change_pool_.destroy(&change);
  }

  Admission ask_policy(const Instance* instance, std::size_t size) const {
    const bool full = samples_ >= limits_.max_samples ||
                      (samples_ > 0 && bytes_ + sizeof(Change) + size > limits_.max_bytes);
    return admit_({samples_, instance != nullptr ? instance->changes.count : 0U, bytes_, full});
  }

  HashIndex<Instance>& instances() { return instances_; }

 private:
  Result<> make_room(Instance& instance, std::size_t size) {
    auto& derived = static_cast<Derived&>(*this);
    for (bool replaced = false;; replaced = true) {
      const Admission admission = ask_policy(&instance, size);
      if (admission == Admission::replace_oldest_of_instance && instance.changes.count > 0) {
        derived.remove_oldest_of(instance);
      } else if (admission == Admission::replace_oldest && samples_ > 0) {
        Instance& other = derived.instance_of_oldest();
        derived.remove_oldest_of(other);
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
  Admit admit_;
  HistoryLimits limits_;
  std::size_t samples_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace rtpskit
