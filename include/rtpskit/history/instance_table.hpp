#pragma once

// A table by key hash, in an endpoint's kind of storage, for features that keep state for each instance.

#include <rtpskit/core/hash_index.hpp>
#include <rtpskit/core/storage.hpp>

namespace rtpskit::detail {

/// What a feature knows of each instance. Fixed storage has room for `Count`.
template <class State, class Storage, std::size_t Count>
class InstanceTable {
  static_assert(Count > 0,
                "this feature needs to know the instances: use KeepLast<1> in place of KeepNone, and with a "
                "key set Capacity::instances");

 public:
  struct Entry : Hashed, State {
    KeyHash instance;
    const KeyHash& key() const { return instance; }
  };

  InstanceTable() = default;
  InstanceTable(const InstanceTable&) = delete;
  InstanceTable& operator=(const InstanceTable&) = delete;
  ~InstanceTable() {
    for_each([&](Entry& entry) { erase(entry); });
  }

  Entry* find(const KeyHash& instance) const { return index_.find(instance); }

  std::size_t size() const { return index_.size(); }

  /// Null when there is no room.
  Entry* find_or_add(const KeyHash& instance) {
    Entry* entry = find(instance);
    if (entry != nullptr) return entry;
    entry = pool_.template create<Entry>(0);
    if (entry == nullptr) return nullptr;
    entry->instance = instance;
    index_.insert(*entry);
    index_.rebalance();
    return entry;
  }

  bool has_room_for(const KeyHash& instance) const {
    return !Storage::is_fixed || index_.size() < Count || find(instance) != nullptr;
  }

  void erase(Entry& entry) {
    index_.erase(entry);
    pool_.destroy(&entry);
  }

  void erase(const KeyHash& instance) {
    if (Entry* entry = find(instance)) erase(*entry);
  }

  /// `visit` may erase the entry that it is given.
  template <class Visit>
  void for_each(Visit visit) {
    index_.for_each(visit);
  }

 private:
  PoolIn<Storage, Entry, Count> pool_;
  BucketsIn<Storage, Count> buckets_;
  mutable HashIndex<Entry> index_{buckets_};
};

template <class State, class Traits>
using InstanceTableOf = InstanceTable<State, typename Traits::Storage, Traits::instances>;

}  // namespace rtpskit::detail
