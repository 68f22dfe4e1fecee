#pragma once

// The nodes of a reader's HistoryCache: samples, instances and the registrations of writers.

#include <cstring>
#include <rtpskit/core/cdr_dialect.hpp>
#include <rtpskit/core/change.hpp>
#include <rtpskit/core/list.hpp>
#include <rtpskit/history/cache.hpp>
#include <rtpskit/history/instance_table.hpp>
#include <rtpskit/history/sample_info.hpp>

namespace rtpskit::detail {

struct Generations {
  std::uint32_t disposed = 0;
  std::uint32_t no_writers = 0;
};

struct ReaderInstance;

/// A sample, whose payload follows it in memory or is in a buffer, or its instance's notice.
struct StoredSample : Link<> {
  Guid writer;
  SequenceNumber sequence_number;
  [[no_unique_address]] IfAnyEnabled<timestamp_capabilities, Timestamp> source_timestamp{};
  ReaderInstance* instance = nullptr;
  StoredSample* next_of_instance = nullptr;
  StoredSample* previous_of_instance = nullptr;
  [[no_unique_address]] OptionalBufferRef buffer{};
  [[no_unique_address]] IfEnabled<Capability::keys, Generations> generations{};
  std::uint32_t size = 0;
  bool has_timestamp = false;
  bool was_read = false;
  /// Its writer has a lifespan, so its annex has an `Expiry`.
  bool expires = false;
  /// That of its writer, which may have left before the payload is decoded.
  CdrDialect dialect{};

  ByteView payload() const {
    return buffer.get() != nullptr ? ByteView{buffer.get()->bytes} : ByteView{trailing_bytes(*this), size};
  }
};

/// When a stored sample's lifespan ends. It leaves its list when the sample leaves the cache.
struct Expiry : Link<> {
  Instant time = never;
  StoredSample* sample = nullptr;
};

/// Says that a matched writer has written an instance and not unregistered it.
struct Registration {
  const void* writer = nullptr;
  Registration* next = nullptr;
};

/// An instance of a reader. It lasts as long as something of it is queued, and while it has writers unless
/// the cache needs the room. Its serialized key follows it in memory, where the hash does not give the key
/// back.
struct ReaderInstance : Hashed, Link<struct Idle> {
  KeyHash hash;
  InstanceQueue<StoredSample> changes;
  Registration* writers = nullptr;
  Generations generations;
  std::uint32_t key_size = 0;
  InstanceState state = InstanceState::alive;
  /// What the notice says, which a later sample may have outdated.
  InstanceState noticed = InstanceState::alive;
  bool is_new = true;
  /// It was used again since it joined the idle instances.
  bool is_recent = false;
  // A sample touches nothing below, which spares it cache misses among many instances.
  /// The hash that came with its last sample, which a vendor may work out differently.
  KeyHash foreign_hash;
  /// Part of the instance, so that the notice of its end needs no room and displaces no sample.
  StoredSample notice;

  /// Only its writers' registrations keep it, and their next sample would make it anew.
  bool is_idle() const { return changes.count == 0 && !notice.linked(); }

  const KeyHash& key() const { return hash; }
  ByteView key_payload() const { return {trailing_bytes(*this), key_size}; }
  ByteSpan key_payload() { return {trailing_bytes(*this), key_size}; }
};

/// Finds instances by their writer and by a foreign hash without a search. It needs the heap; a fixed history
/// is small enough to be searched.
class InstanceIndex {
 public:
  struct IndexedRegistration : Registration, Link<> {
    ReaderInstance* instance = nullptr;
  };

  /// False if there is no memory. The registration leaves the index when it is destroyed.
  bool add(IndexedRegistration& registration) {
    auto* writer = by_writer_.find_or_add(key_of(registration.writer));
    if (writer != nullptr) writer->registrations.push_back(registration);
    return writer != nullptr;
  }

  /// `unregister(instance)` must destroy that writer's registration.
  template <class Unregister>
  void remove_writer(const void* writer, Unregister unregister) {
    auto* entry = by_writer_.find(key_of(writer));
    if (entry == nullptr) return;
    while (const IndexedRegistration* first = entry->registrations.front()) unregister(*first->instance);
    by_writer_.erase(*entry);
  }

  void add_foreign_hash(ReaderInstance& instance) {
    if (auto* entry = by_foreign_hash_.find_or_add(instance.foreign_hash)) entry->named = &instance;
  }

  void remove_foreign_hash(const ReaderInstance& instance) {
    if (find_by_foreign_hash(instance.foreign_hash) == &instance)
      by_foreign_hash_.erase(instance.foreign_hash);
  }

  ReaderInstance* find_by_foreign_hash(const KeyHash& hash) const {
    const auto* entry = by_foreign_hash_.find(hash);
    return entry != nullptr ? entry->named : nullptr;
  }

 private:
  struct OfWriter {
    List<IndexedRegistration> registrations;
  };
  struct OfHash {
    ReaderInstance* named = nullptr;
  };

  static KeyHash key_of(const void* writer) {
    KeyHash key;
    std::memcpy(key.bytes.data(), &writer, sizeof writer);
    return key;
  }

  InstanceTable<OfWriter, Heap, 1> by_writer_;
  InstanceTable<OfHash, Heap, 1> by_foreign_hash_;
};

}  // namespace rtpskit::detail
