#include "heap_meter.hpp"
#include <malloc.h>
#include <cstdlib>
#include <new>

namespace {
simulator::HeapUse in_use;
}

simulator::HeapUse simulator::heap_in_use() { return in_use; }

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  void* block = std::malloc(size);
  if (block == nullptr) return nullptr;
  ++in_use.blocks;
  in_use.bytes += static_cast<std::int64_t>(malloc_usable_size(block));
  return block;
}

void* operator new(std::size_t size) {
  void* block = operator new(size, std::nothrow);
  if (block == nullptr) throw std::bad_alloc{};
  return block;
}

void operator delete(void* block) noexcept {
  if (block == nullptr) return;
  --in_use.blocks;
  in_use.bytes -= static_cast<std::int64_t>(malloc_usable_size(block));
  std::free(block);
}

// A sanitizer would otherwise put in its own.
void* operator new[](std::size_t size) { return operator new(size); }
void* operator new[](std::size_t size, const std::nothrow_t& tag) noexcept { return operator new(size, tag); }
void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }
void operator delete[](void* block) noexcept { operator delete(block); }
void operator delete[](void* block, std::size_t /*size*/) noexcept { operator delete(block); }
