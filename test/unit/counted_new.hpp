#pragma once

// Replaces `operator new`, so only one translation unit of a program may include it.

#include <cstdlib>
#include <new>

inline thread_local std::size_t calls_to_new = 0;

// Not inlined, or g++ warns that `free` is given what `new` returned.
// NOLINTBEGIN(misc-definitions-in-headers,readability-inconsistent-declaration-parameter-name)
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++calls_to_new;
  return std::malloc(size == 0 ? 1 : size);
}

void* operator new(std::size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc{};
}

[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }
// NOLINTEND(misc-definitions-in-headers,readability-inconsistent-declaration-parameter-name)
