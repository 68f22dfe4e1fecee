#pragma once

// Comparisons and construction in the form that is fastest with `fast_paths`, and otherwise smallest.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <rtpskit/core/capabilities.hpp>
#include <rtpskit/core/inlining.hpp>

namespace rtpskit::detail {

/// A default value of a large type, whose construction a build for size has once.
template <class T>
RTPSKIT_SHARED constexpr T make_default() {
  return T{};
}

/// As `memcmp` with zero. The C library's is four times the size of this loop, and worth that only with
/// `fast_paths`.
RTPSKIT_SHARED constexpr bool same_bytes(const std::uint8_t* one, const std::uint8_t* other,
                                         std::size_t size) {
  if constexpr (enabled<Capability::fast_paths>) return std::equal(one, one + size, other);
  while (size > 0 && one[size - 1] == other[size - 1]) --size;
  return size == 0;
}

/// Compares two arrays word by word. For `==`, g++ calls `memcmp`, which is slow in the middle of a search.
template <std::size_t Size>
[[gnu::always_inline]] constexpr bool same_bytes(const std::array<std::uint8_t, Size>& one,
                                                 const std::array<std::uint8_t, Size>& other) {
  if constexpr (!enabled<Capability::fast_paths>) return same_bytes(one.data(), other.data(), Size);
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
