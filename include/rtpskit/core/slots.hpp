#pragma once

// Arrays for buffers and tables. The protocol sees only `Slots`, so it is the same code whether the array has
// a fixed size (`FixedSlots`) or grows on the heap (`HeapSlots`).

#include <array>
#include <cstddef>
#include <new>
#include <rtpskit/core/optional_members.hpp>
#include <span>
#include <utility>

namespace rtpskit::detail {

/// An array that is never used. Any `Slots` can be passed in its place.
struct UnusedSlots {};

/// An array that may be able to grow.
template <class T>
class Slots : public UnusedSlots {
 public:
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;

  /// Makes the array at least this long, and keeps its contents. Returns false, and changes nothing, if it
  /// cannot.
  bool grow_to(std::size_t size) {
    return size <= size_ || (grow_ != nullptr && static_cast<Grow>(grow_)(*this, size));
  }

  std::size_t size() const { return size_; }
  T* data() const { return items_; }
  std::span<T> span() const { return {items_, size_}; }
  T& operator[](std::size_t index) const { return items_[index]; }

 protected:
  using Grow = bool (*)(Slots&, std::size_t);
  Slots(std::size_t size, Grow grow) : size_{size}, grow_{grow} {}
  ~Slots() = default;

  T* items_ = nullptr;
  std::size_t size_;

 private:
  [[no_unique_address]] IfEnabled<Capability::heap, Grow> grow_;
};

template <class T, std::size_t Size>
class FixedSlots final : public Slots<T> {
 public:
  FixedSlots() : Slots<T>{Size, nullptr} {
    this->items_ = memory_.data();
    if constexpr (std::is_pointer_v<T>) memory_.fill(nullptr);
  }

 private:
  /// Pointers start as null. Other items are written before they are read.
  std::array<T, Size> memory_;
};

template <class T>
class FixedSlots<T, 0> final : public Slots<T> {
 public:
  FixedSlots() : Slots<T>{0, nullptr} {}
};

/// An array on the heap. `std::vector` is not used, since it throws, and is slow to compile for so many
/// types.
template <class T>
class HeapSlots final : public Slots<T> {
 public:
  HeapSlots() : Slots<T>{0, &grow} {
    static_assert(enabled<Capability::heap, T>,
                  "this uses Heap storage: use Fixed<...>, or add `heap` to RTPSKIT_CAPABILITIES");
  }
  HeapSlots(const HeapSlots&) = delete;
  HeapSlots& operator=(const HeapSlots&) = delete;
  ~HeapSlots() { delete[] this->items_; }

 private:
  static bool grow(Slots<T>& base, std::size_t size) {
    auto& self = static_cast<HeapSlots&>(base);
    T* larger = new (std::nothrow) T[size]();
    if (larger == nullptr) return false;
    for (std::size_t i = 0; i < self.size_; ++i) larger[i] = self.items_[i];
    delete[] self.items_;
    self.items_ = larger;
    self.size_ = size;
    return true;
  }
};

}  // namespace rtpskit::detail
