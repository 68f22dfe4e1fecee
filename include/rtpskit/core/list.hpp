#pragma once

// An intrusive, circular, doubly linked list. An item derives from `Link`, and so can join and leave lists
// without allocating.

#include <cstddef>

namespace rtpskit::detail {

/// The part of `Link` that does not depend on its tag, so that all lists share its code.
struct ListNode {
  ListNode() = default;
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;
  ~ListNode() { unlink(); }

  void unlink() {
    previous_node->next_node = next_node;
    next_node->previous_node = previous_node;
    previous_node = next_node = this;
  }

  void move_before(ListNode& successor) {
    unlink();
    next_node = &successor;
    previous_node = successor.previous_node;
// g++ 12 warns of a dangling pointer to a node on the stack, but the node's destructor unlinks it.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wdangling-pointer"
#endif
    successor.previous_node->next_node = this;
    successor.previous_node = this;
#pragma GCC diagnostic pop
  }

  ListNode* previous_node = this;
  ListNode* next_node = this;
};

/// The base class of an item that can be in a `List`. An item in several lists has a `Link` with a different
/// `Tag` for each. It leaves its list when it is destroyed.
template <class Tag = void>
class Link : ListNode {
 public:
  bool linked() const { return next_node != this; }
  using ListNode::unlink;

 private:
  template <class, class>
  friend class List;

  Link* next_link() const { return static_cast<Link*>(next_node); }
  Link* previous_link() const { return static_cast<Link*>(previous_node); }
};

/// An intrusive list, which neither allocates nor owns its items. Operations take constant time unless they
/// say otherwise. Boost.Intrusive is not used, because its assertions link the allocator into firmware.
template <class Item, class Tag = void>
class List {
  using Node = Link<Tag>;

 public:
  class Iterator {
   public:
    using value_type = Item;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(Node* node) : node_{node} {}
    Item& operator*() const { return static_cast<Item&>(*node_); }
    Iterator& operator++() {
      node_ = node_->next_link();
      return *this;
    }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    friend bool operator==(Iterator, Iterator) = default;

   private:
    Node* node_ = nullptr;
  };

  Iterator begin() const { return Iterator{head_.next_link()}; }
  Iterator end() const { return Iterator{&head_}; }
  bool empty() const { return !head_.linked(); }
  /// `find_if` and `count_if` take linear time. The standard algorithms would take many times as long to
  /// compile.
  template <class Predicate>
  Item* find_if(Predicate holds) const {
    Item* found = front();
    while (found != nullptr && !holds(*found)) found = next(*found);
    return found;
  }

  template <class Predicate>
  std::size_t count_if(Predicate holds) const {
    std::size_t count = 0;
    for (Item* at = front(); at != nullptr; at = next(*at)) count += holds(*at) ? 1U : 0U;
    return count;
  }

  /// `front`, `back`, `next` and `previous` return null where there is no such item.
  Item* front() const { return item(head_.next_link()); }
  Item* back() const { return item(head_.previous_link()); }
  Item* next(const Item& of) const { return item(static_cast<const Node&>(of).next_link()); }
  Item* previous(const Item& of) const { return item(static_cast<const Node&>(of).previous_link()); }

  /// Moves `added` into this list, from any that it was in: before `place`, or to the end if `place` is null.
  void insert(Item* place, Item& added) {
    static_cast<Node&>(added).move_before(place != nullptr ? static_cast<Node&>(*place) : head_);
  }

  /// Moves `added` before `place`, in whichever list `place` is.
  static void insert_before(Item& place, Item& added) {
    static_cast<Node&>(added).move_before(static_cast<Node&>(place));
  }

  void push_back(Item& added) { insert(nullptr, added); }

  /// Appends `added`, unless it is in a list already.
  void push_back_once(Item& added) {
    if (!static_cast<Node&>(added).linked()) push_back(added);
  }

  Item* pop_front() {
    Item* first = front();
    if (first != nullptr) remove(*first);
    return first;
  }

  static void remove(Item& removed) { static_cast<Node&>(removed).unlink(); }

 private:
  Item* item(Node* node) const { return node == &head_ ? nullptr : static_cast<Item*>(node); }

  mutable Node head_;
};

}  // namespace rtpskit::detail
