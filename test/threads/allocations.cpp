#include "allocations.hpp"
#include <cstdlib>
#include <new>

namespace {
thread_local std::size_t calls = 0;
}  // namespace

std::size_t rtpskit::test::heap_calls() { return calls; }

#ifdef RTPSKIT_TEST_TSAN

// Clang's ThreadSanitizer does not let `operator new` be replaced. Its hooks see `malloc` as well.
#include <sanitizer/allocator_interface.h>

void __sanitizer_malloc_hook(const volatile void* /*ptr*/, std::size_t /*size*/) { ++calls; }
void __sanitizer_free_hook(const volatile void* /*ptr*/) { ++calls; }

#else

namespace {

void* allocate(std::size_t size) {
  ++calls;
  return std::malloc(size + (size == 0 ? 1 : 0));
}

void release(void* block) {
  ++calls;
  std::free(block);
}

}  // namespace

// Every form is here, since a sanitizer's own do not forward to the plain one.
void* operator new(std::size_t size) {
  if (void* block = allocate(size)) return block;
  throw std::bad_alloc{};
}
void* operator new[](std::size_t size) { return operator new(size); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return allocate(size); }
void* operator new[](std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return allocate(size); }
void operator delete(void* block) noexcept { release(block); }
void operator delete[](void* block) noexcept { release(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { release(block); }
void operator delete[](void* block, std::size_t /*size*/) noexcept { release(block); }

#endif
