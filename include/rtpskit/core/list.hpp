#pragma once

#include <cstddef>

namespace rtpskit {

/// Base of what can be in a `List`; `Tag` tells several memberships apart. It leaves its list when destroyed.
template <class Tag = void>
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { unlink(); }

  bool linked() const { return next_ != this; }

  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  template <class, class>
  friend class List;

  Link* previous_ = this;
  Link* next_ = this;
};

/// An intrusive list, which neither allocates nor owns. Operations take constant time.
/// Boost.Intrusive would do, but its assertions link the allocator into firmware.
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
      node_ = node_->next_;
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

  Iterator begin() const { return Iterator{head_.next_}; }
  Iterator end() const { return Iterator{&head_}; }
  bool empty() const { return !head_.linked(); }
  /// These two are linear. The standard algorithms would do, but take many times as long to compile.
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

  /// These four return null at the ends.
  Item* front() const { return item(head_.next_); }
  Item* back() const { return item(head_.previous_); }
  Item* next(const Item& of) const { return item(static_cast<const Node&>(of).next_); }
  Item* previous(const Item& of) const { return item(static_cast<const Node&>(of).previous_); }

  /// Moves `added` here from wherever it was: before `place`, or last if that is null.
  void insert(Item* place, Item& added) {
    Node& node = added;
    node.unlink();
    Node& successor = place != nullptr ? static_cast<Node&>(*place) : head_;
    node.next_ = &successor;
    node.previous_ = successor.previous_;
    successor.previous_->next_ = &node;
    successor.previous_ = &node;
  }

  void push_back(Item& added) { insert(nullptr, added); }

  /// One that is listed already keeps its place.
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

}  // namespace rtpskit
