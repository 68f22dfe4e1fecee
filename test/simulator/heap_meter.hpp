#pragma once

#include <cstdint>

namespace simulator {

struct HeapUse {
  std::int64_t blocks = 0;
  std::int64_t bytes = 0;
};

/// All that `operator new` has given and `operator delete` has not got back.
HeapUse heap_in_use();

/// What an object held, found by destroying it.
template <class Pointer>
HeapUse freed_by(Pointer& owner) {
  const HeapUse before = heap_in_use();
  owner.reset();
  const HeapUse after = heap_in_use();
  return {before.blocks - after.blocks, before.bytes - after.bytes};
}

}  // namespace simulator
