#pragma once

#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/slots.hpp>
#include <utility>

namespace rtpskit::detail {

/// In 32-bit steps, which suit microcontrollers too.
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

/// Base of what can be in a `HashIndex`.
struct Hashed {
  Hashed* next_in_bucket = nullptr;
};

using Buckets = Slots<Hashed*>;

/// The part of a `HashIndex` whose code all of them share.
class HashChains {
 public:
  explicit HashChains(Buckets& buckets) : buckets_{buckets} {}

  std::size_t size() const { return size_; }

 protected:
  struct Cursor {
    Hashed* next = nullptr;
    std::size_t bucket = 0;
  };

  Hashed*& bucket(std::uint32_t hash) {
    if (buckets_.size() == 0) return only_bucket_;
    // Scales the hash to the range, which is cheaper than dividing.
    return buckets_[static_cast<std::size_t>(std::uint64_t{hash} * buckets_.size() >> 32U)];
  }

  void insert(Hashed& node, std::uint32_t hash) {
    node.next_in_bucket = std::exchange(bucket(hash), &node);
    ++size_;
  }

  void erase(Hashed& node, std::uint32_t hash) {
    Hashed** place = &bucket(hash);
    while (*place != &node) place = &(*place)->next_in_bucket;
    *place = node.next_in_bucket;
    --size_;
  }

  Cursor start() const { return {only_bucket_}; }

  /// Null at the end. The cursor is already past the node that is returned.
  Hashed* advance(Cursor& cursor) const {
    while (cursor.next == nullptr) {
      if (cursor.bucket == buckets_.size()) return nullptr;
      cursor.next = buckets_[cursor.bucket++];
    }
    return std::exchange(cursor.next, cursor.next->next_in_bucket);
  }

  void rebalance(std::uint32_t (*hash_of_node)(const Hashed&)) {
    if (size_ <= 4 || size_ <= buckets_.size() || !buckets_.grow_to(2 * size_)) return;
    Hashed* all = nullptr;
    Cursor cursor = start();
    while (Hashed* node = advance(cursor)) node->next_in_bucket = std::exchange(all, node);
    for (Hashed*& first : buckets_.span()) first = nullptr;
    only_bucket_ = nullptr;
    size_ = 0;
    while (Hashed* node = all) {
      all = node->next_in_bucket;
      insert(*node, hash_of_node(*node));
    }
  }

 private:
  Buckets& buckets_;
  Hashed* only_bucket_ = nullptr;
  std::size_t size_ = 0;
};

/// An intrusive hash table of `Hashed` nodes that have a `key()`. Keys may repeat. It works with whatever
/// buckets it gets, even none, so inserting never fails.
template <class Node>
class HashIndex : public HashChains {
 public:
  using HashChains::HashChains;

  template <class Key>
  Node* find(const Key& key) {
    return find_from(bucket(hash_of(key)), key);
  }

  /// The first node with that key, in a bucket from `node` on.
  template <class Key>
  static Node* find_from(Hashed* node, const Key& key) {
    while (node != nullptr && static_cast<Node&>(*node).key() != key) node = node->next_in_bucket;
    return static_cast<Node*>(node);
  }

  /// Puts it before every other node of its key, and moves none of them.
  void insert(Node& node) { HashChains::insert(node, hash_of_node(node)); }
  void erase(Node& node) { HashChains::erase(node, hash_of_node(node)); }

  /// Adds buckets if they are crowded and storage allows. This reorders them, so it is apart from `insert`.
  void rebalance() { HashChains::rebalance(&hash_of_node); }

  /// `visit` may erase the node that it is given.
  template <class Visit>
  void for_each(Visit visit) {
    Cursor cursor = start();
    while (Hashed* node = advance(cursor)) visit(static_cast<Node&>(*node));
  }

 private:
  static std::uint32_t hash_of_node(const Hashed& node) {
    return hash_of(static_cast<const Node&>(node).key());
  }
};

/// How many fixed buckets so many nodes deserve. A short list beats hashing.
constexpr std::size_t buckets_for(std::size_t nodes) { return nodes <= 16 ? 0 : nodes; }

template <class Storage, std::size_t Nodes>
using BucketsIn = typename Storage::template Slots<Hashed*, buckets_for(Nodes)>;

}  // namespace rtpskit::detail
