#pragma once

// An intrusive hash table with chaining, which finds proxies, participants and instances by GUID or key hash.
// Without the capability `fast_paths` it has no buckets and computes no hashes: it is then one linked list.

#include <rtpskit/core/assert.hpp>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/slots.hpp>
#include <utility>

namespace rtpskit::detail {

/// Mixes one word into a hash. It works in 32 bits, which suits microcontrollers too. The factor is the prime
/// nearest to 2^32 divided by the golden ratio, as in Knuth's multiplicative hashing.
constexpr std::uint32_t mix(std::uint32_t hash, std::uint32_t word) {
  hash = (hash ^ word) * 0x9e3779b1U;
  return hash ^ (hash >> 15U);
}

inline std::uint32_t hash_words(ByteView bytes) {
  std::uint32_t hash = 0;
  for (std::size_t i = 0; i < bytes.size(); i += 4)
    hash = mix(hash, load<std::uint32_t>(&bytes[i], native_order));
  return mix(hash, 0);
}

inline std::uint32_t hash_of(const KeyHash& key) { return hash_words(key.bytes); }
inline std::uint32_t hash_of(const GuidPrefix& prefix) { return hash_words(prefix.bytes); }
inline std::uint32_t hash_of(const Guid& guid) {
  return mix(hash_of(guid.prefix), static_cast<std::uint32_t>(guid.entity));
}

/// The base class of a node that can be in a `HashIndex`.
struct Hashed {
  Hashed* next_in_bucket = nullptr;
};

inline constexpr bool has_buckets = enabled<Capability::fast_paths>;

using Buckets = std::conditional_t<has_buckets, Slots<Hashed*>, UnusedSlots>;

/// The part of `HashIndex` that does not depend on the type of node, so that all indexes share its code.
class HashChains {
 public:
  explicit HashChains(Buckets& buckets) : buckets_{&buckets} {}

  std::size_t size() const { return size_; }

 protected:
  struct Cursor {
    Hashed* next = nullptr;
    std::size_t bucket = 0;
  };

  Hashed*& bucket(std::uint32_t hash) {
    if (bucket_count() == 0) return only_bucket_;
    // Multiplying scales the hash to the number of buckets, and is cheaper than a remainder.
    return buckets()[static_cast<std::size_t>(std::uint64_t{hash} * bucket_count() >> 32U)];
  }

  void insert(Hashed& node, std::uint32_t hash) {
    node.next_in_bucket = std::exchange(bucket(hash), &node);
    ++size_;
  }

  void erase(Hashed& node, std::uint32_t hash) {
    Hashed** place = &bucket(hash);
    for (; *place != &node; place = &(*place)->next_in_bucket) RTPSKIT_ASSERT(*place != nullptr);
    *place = node.next_in_bucket;
    --size_;
  }

  Cursor start() const { return {only_bucket_}; }

  /// Returns the next node, or null at the end. The cursor is already past that node, so it may be erased.
  Hashed* advance(Cursor& cursor) const {
    while (cursor.next == nullptr) {
      if (!has_buckets || cursor.bucket == bucket_count()) return nullptr;
      cursor.next = buckets()[cursor.bucket++];
    }
    return std::exchange(cursor.next, cursor.next->next_in_bucket);
  }

  void rebalance(std::uint32_t (*hash_of_node)(const Hashed&)) {
    // Up to four nodes are found faster in one chain. Doubling keeps the cost of an insertion constant.
    if (size_ <= 4 || size_ <= bucket_count() || !grow(buckets_, 2 * size_)) return;
    Hashed* all = nullptr;
    Cursor cursor = start();
    while (Hashed* node = advance(cursor)) node->next_in_bucket = std::exchange(all, node);
    for (Hashed*& first : buckets()) first = nullptr;
    only_bucket_ = nullptr;
    size_ = 0;
    while (Hashed* node = all) {
      all = node->next_in_bucket;
      insert(*node, hash_of_node(*node));
    }
  }

 private:
  static std::span<Hashed*> span_of(Slots<Hashed*>* buckets) { return buckets->span(); }
  static std::span<Hashed*> span_of(UnusedSlots* /*buckets*/) { return {}; }
  static bool grow(Slots<Hashed*>* buckets, std::size_t size) { return buckets->grow_to(size); }
  static bool grow(UnusedSlots* /*buckets*/, std::size_t /*size*/) { return false; }

  std::span<Hashed*> buckets() const { return span_of(buckets_); }
  std::size_t bucket_count() const { return buckets().size(); }

  [[no_unique_address]] IfEnabled<Capability::fast_paths, Buckets*> buckets_;
  /// The chain of all nodes, while there are no buckets.
  Hashed* only_bucket_ = nullptr;
  std::size_t size_ = 0;
};

/// An intrusive hash table of `Hashed` nodes that have a `key()`. Keys may repeat. It works with any number
/// of buckets, even none, so an insertion never fails.
template <class Node>
class HashIndex : public HashChains {
 public:
  using HashChains::HashChains;

  template <class Key>
  Node* find(const Key& key) {
    return find_from(bucket(hash_if_needed(key)), key);
  }

  /// Returns the first node with that key in a chain, starting at `node`, or null.
  template <class Key>
  static Node* find_from(Hashed* node, const Key& key) {
    while (node != nullptr && static_cast<Node&>(*node).key() != key) node = node->next_in_bucket;
    return static_cast<Node*>(node);
  }

  /// Inserts `node` before every other node with its key, and keeps the order of those.
  void insert(Node& node) { HashChains::insert(node, hash_of_node(node)); }
  void erase(Node& node) { HashChains::erase(node, hash_of_node(node)); }

  /// Adds buckets if there are more nodes than buckets and the storage can grow. That reorders the nodes,
  /// which is why `insert` does not do it.
  void rebalance() {
    if constexpr (has_buckets) HashChains::rebalance(&hash_of_node);
  }

  /// Calls `visit` with each node. `visit` may erase the node that it is given.
  template <class Visit>
  void for_each(Visit visit) {
    Cursor cursor = start();
    while (Hashed* node = advance(cursor)) visit(static_cast<Node&>(*node));
  }

 private:
  template <class Key>
  [[gnu::always_inline]] static std::uint32_t hash_if_needed(const Key& key) {
    return has_buckets ? hash_of(key) : 0;
  }

  static std::uint32_t hash_of_node(const Hashed& node) {
    return hash_if_needed(static_cast<const Node&>(node).key());
  }
};

/// Returns how many buckets fixed storage gives to that many nodes. Up to 16, a list is faster than hashing.
constexpr std::size_t buckets_for(std::size_t nodes) { return nodes <= 16 ? 0 : nodes; }

template <class Storage, std::size_t Nodes>
using BucketsIn =
    std::conditional_t<has_buckets, typename Storage::template Slots<Hashed*, buckets_for(Nodes)>,
                       UnusedSlots>;

}  // namespace rtpskit::detail
