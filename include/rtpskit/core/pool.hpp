#pragma once

// Allocators for the nodes of histories, proxies and tables. The protocol sees only `Pool`, so it is the same
// code whether the nodes are in a fixed array (`FixedPool`) or on the heap (`HeapPool`).

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/capabilities.hpp>
#include <utility>

namespace rtpskit::detail {

/// The two operations of a `Pool`. `allocate` returns at least `size` bytes, or null if there is no room.
class VirtualPool {
 public:
  virtual void* allocate(std::size_t size) = 0;
  virtual void release(void* block) = 0;

 protected:
  ~VirtualPool() = default;
};

/// Without `heap` every pool is a `BlockPool`, so these call it directly and no pool needs a vtable.
template <class Only>
class DirectPool {
 public:
  void* allocate(std::size_t size) { return static_cast<Only*>(this)->allocate(size); }
  void release(void* block) { static_cast<Only*>(this)->release(block); }
};

class BlockPool;

/// An allocator of blocks that are aligned for 64-bit numbers. All blocks must be released before the pool is
/// destroyed.
class Pool : public std::conditional_t<enabled<Capability::heap>, VirtualPool, DirectPool<BlockPool>> {
 public:
  static constexpr std::size_t alignment = alignof(std::uint64_t);

  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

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
  /// For pools of the user's own. It is a template so that the assertion fires only when one is made.
  template <class Dependent = void>
  Pool() {  // NOLINT(modernize-use-equals-default): a template cannot be defaulted.
    static_assert(enabled<Capability::heap, Dependent>,
                  "this uses storage other than Fixed<...>: add `heap` to RTPSKIT_CAPABILITIES");
  }

  struct BuiltIn {};
  explicit Pool(BuiltIn /*tag*/) {}
  ~Pool() = default;
};

/// Takes the place of a pool whose nodes the program never makes. Any pool can be passed for it.
struct NoPool {
  NoPool() = default;
  NoPool(Pool& /*unused*/) {}
};

/// Returns the spare bytes that `Pool::create` left after a node.
template <class Node>
std::uint8_t* trailing_bytes(Node& node) {
  return reinterpret_cast<std::uint8_t*>(&node + 1);
}
template <class Node>
const std::uint8_t* trailing_bytes(const Node& node) {
  return reinterpret_cast<const std::uint8_t*>(&node + 1);
}

/// Divides the memory that it is given into equal blocks, and keeps the free ones in a stack. Allocation and
/// release take constant time.
class BlockPool : public Pool {
 public:
  // NOLINTBEGIN(modernize-use-override): they override only in a program with `heap`.
  void* allocate(std::size_t size) {
    return size <= block_size_ && spare_ != nullptr ? std::exchange(spare_, spare_->next) : nullptr;
  }

  void release(void* block) { spare_ = new (block) Spare{spare_}; }
  // NOLINTEND(modernize-use-override)

  /// Returns the block that `allocate` would give next, or null.
  const void* next_block() const { return spare_; }

 protected:
  /// It is not inlined, since each endpoint constructs many pools.
  [[gnu::noinline]] BlockPool(void* memory, std::size_t block_size, std::size_t count)
      : Pool{BuiltIn{}}, block_size_{block_size} {
    while (count-- > 0) BlockPool::release(static_cast<std::uint8_t*>(memory) + count * block_size);
  }
  ~BlockPool() = default;

 private:
  struct Spare {
    Spare* next;
  };

  std::size_t block_size_;
  Spare* spare_ = nullptr;
};

/// A `BlockPool` that contains its memory.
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

/// Allocates from the heap, and caches a bounded amount of released blocks so that a steady stream of samples
/// allocates nothing. The cache has one stack for each power of two of size, and each call is linear in the
/// number of stacks in use.
class CachingAllocator {
 public:
  CachingAllocator() = default;
  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;
  ~CachingAllocator() {
    while (stacks_ != nullptr) ::operator delete(pop(stacks_));
  }

  void* allocate(std::size_t size) {
    size = align_up(std::max(size, granule), granule);
    if (Spare*& stack = stack_for(size); stack != nullptr) {
      Header* block = pop(stack);
      if (block->size >= size) return block + 1;
      // The cached block is too small. A larger one replaces it, so that samples of varying size soon all
      // fit.
      ::operator delete(block);
    }
    void* memory = ::operator new(sizeof(Header) + size, std::nothrow);
    return memory != nullptr ? new (memory) Header{size} + 1 : nullptr;
  }

  void release(void* block) {
    Header* header = static_cast<Header*>(block) - 1;
    const std::size_t size = header->size;
    if (is_full() && !make_room_for(size)) return ::operator delete(header);
    Spare*& stack = stack_for(size);
    stack = new (header) Spare{size, stack, stack != nullptr ? stack->next_stack : nullptr};
    spare_bytes_ += size;
  }

 private:
  /// Precedes each block. It is padded so that the block keeps the heap's alignment.
  struct alignas(2 * sizeof(std::size_t)) Header {
    std::size_t size;
  };

  /// Overwrites the header and first bytes of a block in the cache.
  struct Spare {
    std::size_t size;
    Spare* below;
    /// Only the block at the top of a stack has a valid `next_stack`.
    Spare* next_stack;
  };

  /// Sizes are rounded up to this, so that every block can hold a `Spare`.
  static constexpr std::size_t granule = 16;
#ifdef RTPSKIT_NO_SPARE_BLOCKS
  // For sanitizer builds: a block that is kept would hide its use after release.
  static constexpr std::size_t max_spare_bytes = 0;
#else
  // The cache holds twice the largest congestion window, so a writer at full speed allocates nothing.
  static constexpr std::size_t max_spare_bytes = std::size_t{8} << 20U;
#endif

  static bool share_highest_bit(std::size_t one, std::size_t other) { return (one ^ other) < (one & other); }

  bool is_full() const { return spare_bytes_ + 1 > max_spare_bytes; }

  /// Returns the stack for blocks of that size, or the null link at the end of the list if there is none.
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

  /// Frees cached blocks of other sizes, so that sizes which are no longer used do not keep out those that
  /// are.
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

/// The pool of `Heap` storage. Shared code may mention it in any program, so the `static_assert` that refuses
/// `Heap` is in `HeapSlots`, which every endpoint with that storage has too.
class HeapPool final : public Pool {
 public:
  HeapPool() : Pool{BuiltIn{}} {
    // Without `heap`, calls through `Pool` would go to a `BlockPool`.
    if constexpr (!enabled<Capability::heap>) __builtin_trap();
  }

  // NOLINTBEGIN(modernize-use-override): they override only in a program with `heap`.
  void* allocate(std::size_t size) { return allocator_.allocate(size); }
  void release(void* block) { allocator_.release(block); }
  // NOLINTEND(modernize-use-override)

 private:
  CachingAllocator allocator_;
};

}  // namespace rtpskit::detail
