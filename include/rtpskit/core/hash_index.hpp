#pragma once

#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/slots.hpp>
#include <utility>

namespace rtpskit {

namespace detail {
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
}  // namespace detail

inline std::uint32_t hash_of(const KeyHash& key) { return detail::hash_words(key.bytes); }
inline std::uint32_t hash_of(const GuidPrefix& prefix) { return detail::hash_words(prefix.bytes); }
inline std::uint32_t hash_of(const Guid& guid) {
  return detail::mix(hash_of(guid.prefix), static_cast<std::uint32_t>(guid.entity));
}

/// An intrusive hash table of nodes that have `key()` and `next_in_bucket`. Keys may repeat. It works with
/// whatever buckets it gets, even none, so inserting never fails.
template <class Node>
class HashIndex {
 public:
  explicit HashIndex(Slots<Node*>& buckets) : buckets_{buckets} {}

  std::size_t size() const { return size_; }

  template <class Key>
  Node* find(const Key& key) {
    return find_from(bucket(key), key);
  }

  /// The first node with that key, in a bucket from `node` on.
  template <class Key>
  static Node* find_from(Node* node, const Key& key) {
    while (node != nullptr && node->key() != key) node = node->next_in_bucket;
    return node;
  }

  /// Puts it before every other node of its key, and moves none of them.
  void insert(Node& node) {
    node.next_in_bucket = std::exchange(bucket(node.key()), &node);
    ++size_;
  }

  void erase(Node& node) {
    Node** place = &bucket(node.key());
    while (*place != &node) place = &(*place)->next_in_bucket;
    *place = node.next_in_bucket;
    --size_;
  }

  /// Adds buckets if they are crowded and storage allows. This reorders them, so it is apart from `insert`.
  void rebalance() {
    if (size_ <= 4 || size_ <= buckets_.size() || !buckets_.grow_to(2 * size_)) return;
    Node* all = nullptr;
    for_each([&](Node& node) { node.next_in_bucket = std::exchange(all, &node); });
    for (std::size_t i = 0; i < buckets_.size(); ++i) buckets_[i] = nullptr;
    only_bucket_ = nullptr;
    size_ = 0;
    while (all != nullptr) insert(*std::exchange(all, all->next_in_bucket));
  }

  /// `visit` may erase the node that it is given.
  template <class Visit>
  void for_each(Visit visit) {
    for (std::size_t i = 0; i <= buckets_.size(); ++i) {
      Node* node = i < buckets_.size() ? buckets_[i] : only_bucket_;
      while (node != nullptr) visit(*std::exchange(node, node->next_in_bucket));
    }
  }

 private:
  template <class Key>
  Node*& bucket(const Key& key) {
    if (buckets_.size() == 0) return only_bucket_;
    // Scales the hash to the range, which is cheaper than dividing.
    return buckets_[static_cast<std::size_t>(std::uint64_t{hash_of(key)} * buckets_.size() >> 32U)];
  }

  Slots<Node*>& buckets_;
  Node* only_bucket_ = nullptr;
  std::size_t size_ = 0;
};

/// How many fixed buckets so many nodes deserve. A short list beats hashing.
constexpr std::size_t buckets_for(std::size_t nodes) { return nodes <= 16 ? 0 : nodes; }

}  // namespace rtpskit
