#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <new>

namespace rtpskit::detail::udp {

/// Room for the loop's few pending handlers. Asio's own recycling works only inside one call of `run`.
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
    alignas(std::max_align_t) std::array<std::byte, 240> bytes;
    // Asio frees a handler's memory before it enters the strand.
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

  std::array<Block, 10> blocks_{};
};

}  // namespace rtpskit::detail::udp
