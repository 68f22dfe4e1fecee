#pragma once

// Help for the compiler on the path that every sample takes.

#include <array>
#include <bit>
#include <cstdint>
#include <rtpskit/core/capabilities.hpp>

/// `RTPSKIT_HOT` marks a function on the path of every sample. All that it calls is inlined, unless the build
/// is for size or for debugging: compilers stop inlining long before the field readers and writers are gone.
#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#define RTPSKIT_HOT [[gnu::flatten]]
#else
#define RTPSKIT_HOT
#endif

namespace rtpskit::detail {

/// Compares two arrays word by word. For `==`, g++ calls `memcmp`, which is slow in the middle of a search.
template <std::size_t Size>
[[gnu::always_inline]] constexpr bool same_bytes(const std::array<std::uint8_t, Size>& one,
                                                 const std::array<std::uint8_t, Size>& other) {
  if constexpr (!enabled<Capability::fast_paths>) return one == other;
  struct Words {
    std::uint32_t at[Size / 4];  // NOLINT(*-avoid-c-arrays): fast in unoptimized builds too.
  };
  const auto ones = std::bit_cast<Words>(one);
  const auto others = std::bit_cast<Words>(other);
  std::uint32_t difference = 0;
  for (std::size_t index = 0; index < Size / 4; ++index) difference |= ones.at[index] ^ others.at[index];
  return difference == 0;
}

}  // namespace rtpskit::detail
