#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>
#include <rtpskit/core/bytes.hpp>
#include <utility>

namespace rtpskit::detail {

/// Where nodes come from. Logic sees only this, so it is the same code on the heap and in fixed storage.
/// Blocks are aligned for 64-bit numbers, and all of them are released before the pool is destroyed.
class Pool {
 public:
  static constexpr std::size_t alignment = alignof(std::uint64_t);

  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  /// Null when there is no room.
  virtual void* allocate(std::size_t size) = 0;
  virtual void release(void* block) = 0;

  /// Makes a node that is followed by `trailing` spare bytes, or returns null.
  template <class Node, class... Arguments>
  Node* create(std::size_t trailing, Arguments&&... arguments) {
    static_assert(alignof(Node) <= alignment);
    void* block = allocate(sizeof(Node) + trailing);
    return block != nullptr ? new (block) Node(std::forward<Arguments>(arguments)...) : nullptr;
  }

  template <class Node>
  void destroy(Node* node) {
    if (node == nullptr) return;
    node->~Node();
    release(node);
  }

 protected:
  Pool() = default;
  ~Pool() = default;
};

/// The spare bytes that `Pool::create` left after a node.
template <class Node>
std::uint8_t* trailing_bytes(Node& node) {
  return reinterpret_cast<std::uint8_t*>(&node + 1);
}
template <class Node>
const std::uint8_t* trailing_bytes(const Node& node) {
  return reinterpret_cast<const std::uint8_t*>(&node + 1);
}

/// Equal blocks in memory that it is given. Constant time.
class BlockPool : public Pool {
 public:
  void* allocate(std::size_t size) final {
    return size <= block_size_ && spare_ != nullptr ? std::exchange(spare_, spare_->next) : nullptr;
  }

  void release(void* block) final { spare_ = new (block) Spare{spare_}; }

 protected:
  /// Out of line, since an endpoint has many pools.
  [[gnu::noinline]] BlockPool(void* memory, std::size_t block_size, std::size_t count)
      : block_size_{block_size} {
    while (count-- > 0) release(static_cast<std::uint8_t*>(memory) + count * block_size);
  }
  ~BlockPool() = default;

 private:
  struct Spare {
    Spare* next;
  };

  std::size_t block_size_;
  Spare* spare_ = nullptr;
};

template <std::size_t BlockSize, std::size_t Count>
class FixedPool final : public BlockPool {
  static constexpr std::size_t block_size = align_up(std::max(BlockSize, sizeof(void*)), alignment);

 public:
  FixedPool() : BlockPool{&memory_, block_size, Count} {}

 private:
  alignas(alignment) std::array<std::uint8_t, block_size * Count> memory_;
};

template <std::size_t BlockSize>
class FixedPool<BlockSize, 0> final : public BlockPool {
 public:
  FixedPool() : BlockPool{nullptr, 0, 0} {}
};

/// The heap, behind a bounded store of released blocks, so that a steady stream allocates nothing. They are
/// in one stack for each power of two, and each call is linear in the stacks that are in use.
class HeapPool final : public Pool {
 public:
  HeapPool() = default;
  HeapPool(const HeapPool&) = delete;
  HeapPool& operator=(const HeapPool&) = delete;
  ~HeapPool() {
    while (stacks_ != nullptr) ::operator delete(pop(stacks_));
  }

  void* allocate(std::size_t size) override {
    size = align_up(std::max(size, granule), granule);
    if (Spare*& stack = stack_for(size); stack != nullptr) {
      Header* block = pop(stack);
      if (block->size >= size) return block + 1;
      // A larger one takes its place, so sizes that vary soon all fit.
      ::operator delete(block);
    }
    void* memory = ::operator new(sizeof(Header) + size, std::nothrow);
    return memory != nullptr ? new (memory) Header{size} + 1 : nullptr;
  }

  void release(void* block) override {
    Header* header = static_cast<Header*>(block) - 1;
    const std::size_t size = header->size;
    if (is_full() && !make_room_for(size)) return ::operator delete(header);
    Spare*& stack = stack_for(size);
    stack = new (header) Spare{size, stack, stack != nullptr ? stack->next_stack : nullptr};
    spare_bytes_ += size;
  }

 private:
  /// Its size keeps the heap's own alignment.
  struct alignas(2 * sizeof(std::size_t)) Header {
    std::size_t size;
  };

  /// Takes the place of a released block's header and first bytes.
  struct Spare {
    std::size_t size;
    Spare* below;
    /// Valid at the top of a stack.
    Spare* next_stack;
  };

  static constexpr std::size_t granule = 16;
#ifdef RTPSKIT_NO_SPARE_BLOCKS
  // For sanitizer builds: a block that is kept would hide its use after release.
  static constexpr std::size_t max_spare_bytes = 0;
#else
  static constexpr std::size_t max_spare_bytes = std::size_t{8} << 20U;
#endif

  static bool share_highest_bit(std::size_t one, std::size_t other) { return (one ^ other) < (one & other); }

  bool is_full() const { return spare_bytes_ + 1 > max_spare_bytes; }

  /// The end of the list, if there is none.
  Spare*& stack_for(std::size_t size) {
    Spare** stack = &stacks_;
    while (*stack != nullptr && !share_highest_bit((*stack)->size, size)) stack = &(*stack)->next_stack;
    return *stack;
  }

  Header* pop(Spare*& stack) {
    const Spare top = *stack;
    if (top.below != nullptr) top.below->next_stack = top.next_stack;
    spare_bytes_ -= top.size;
    return new (std::exchange(stack, top.below != nullptr ? top.below : top.next_stack)) Header{top.size};
  }

  /// Traits that have gone out of use must not keep out those that are in use.
  bool make_room_for(std::size_t size) {
    for (Spare** stack = &stacks_; *stack != nullptr && is_full();) {
      if (share_highest_bit((*stack)->size, size)) {
        stack = &(*stack)->next_stack;
      } else {
        ::operator delete(pop(*stack));
      }
    }
    return !is_full();
  }

  Spare* stacks_ = nullptr;
  std::size_t spare_bytes_ = 0;
};

}  // namespace rtpskit::detail
