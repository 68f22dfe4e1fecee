#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <span>

namespace rtpskit {

/// An array that may be able to grow, as logic sees it in either kind of storage.
template <class T>
class Slots {
 public:
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;

  /// Makes it at least this long, keeping the contents. False, and no change, if it cannot.
  bool grow_to(std::size_t size) { return size <= items_.size() || (grow_ != nullptr && grow_(*this, size)); }

  std::size_t size() const { return items_.size(); }
  T* data() const { return items_.data(); }
  std::span<T> span() const { return items_; }
  T& operator[](std::size_t index) const { return items_[index]; }

 protected:
  using Grow = bool (*)(Slots&, std::size_t);
  Slots(std::span<T> items, Grow grow) : items_{items}, grow_{grow} {}
  ~Slots() = default;

  std::span<T> items_;

 private:
  Grow grow_;
};

template <class T, std::size_t Size>
class FixedSlots final : public Slots<T> {
 public:
  FixedSlots() : Slots<T>{{}, nullptr} { this->items_ = memory_; }

 private:
  std::array<T, Size> memory_{};
};

template <class T>
class HeapSlots final : public Slots<T> {
 public:
  HeapSlots() : Slots<T>{{}, &grow} {}

 private:
  static bool grow(Slots<T>& base, std::size_t size) {
    auto& self = static_cast<HeapSlots&>(base);
    Memory larger{new (std::nothrow) T[size]()};
    if (!larger) return false;
    std::copy(self.items_.begin(), self.items_.end(), larger.get());
    self.memory_ = std::move(larger);
    self.items_ = {self.memory_.get(), size};
    return true;
  }

  using Memory = std::unique_ptr<T[]>;  // NOLINT(modernize-avoid-c-arrays)
  Memory memory_;
};

}  // namespace rtpskit
