#pragma once

// An allocator for the loop's Asio handlers, so that waiting for a socket or a timer does not use the heap.

#include <array>
#include <atomic>
#include <cstddef>
#include <new>

namespace rtpskit::detail::udp {

/// A few blocks for the loop's pending handlers, with the heap as a fallback. Asio's own recycling works only
/// inside one call of `run`.
class HandlerMemory {
 public:
  template <class Item>
  struct Allocator {
    using value_type = Item;

    explicit Allocator(HandlerMemory& from) : memory{&from} {}
    template <class Other>
    Allocator(const Allocator<Other>& other) : memory{other.memory} {}

    Item* allocate(std::size_t count) { return static_cast<Item*>(memory->allocate(count * sizeof(Item))); }
    void deallocate(Item* item, std::size_t /*count*/) { memory->deallocate(item); }
    friend bool operator==(Allocator, Allocator) = default;

    HandlerMemory* memory;
  };

 private:
  struct Block {
    // 240 bytes hold any of Asio's operations with the loop's handler.
    alignas(std::max_align_t) std::array<std::byte, 240> bytes;
    // The flag is atomic, since Asio frees a handler's memory before it enters a strand.
    std::atomic<bool> used;
  };

  void* allocate(std::size_t size) {
    for (Block& block : blocks_) {
      if (size <= block.bytes.size() && !block.used.load(std::memory_order_relaxed) &&
          !block.used.exchange(true, std::memory_order_acquire)) {
        return block.bytes.data();
      }
    }
    return ::operator new(size);
  }

  void deallocate(void* pointer) {
    for (Block& block : blocks_) {
      if (pointer == block.bytes.data()) return block.used.store(false, std::memory_order_release);
    }
    ::operator delete(pointer);
  }

  /// One block for each socket, the timer, the waker and a posted handler, and some for cancelled waits.
  std::array<Block, 10> blocks_{};
};

}  // namespace rtpskit::detail::udp
