#pragma once

// Views of bytes, numbers in either byte order, and small stand-ins for library routines that are large on a
// microcontroller.

#include <boost/endian/conversion.hpp>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <rtpskit/core/hot.hpp>
#include <span>
#include <string_view>

namespace rtpskit {

/// Bytes that are borrowed for reading.
using ByteView = std::span<const std::uint8_t>;
/// Bytes that are borrowed for writing.
using ByteSpan = std::span<std::uint8_t>;

/// A size or count that has no bound.
inline constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

namespace detail {

enum class ByteOrder : std::uint8_t { little, big };

inline constexpr ByteOrder native_order =
    boost::endian::order::native == boost::endian::order::little ? ByteOrder::little : ByteOrder::big;

/// Rounds `size` up to a multiple of `alignment`, which must be a power of two.
constexpr std::size_t align_up(std::size_t size, std::size_t alignment) {
  return (size + alignment - 1) & ~(alignment - 1);
}

/// Divides bit by bit. That is slow, but a twentieth of the size of the compiler's routine for 64-bit
/// division on a 32-bit target.
[[gnu::noinline]] constexpr std::uint64_t long_division(std::uint64_t dividend, std::uint32_t divisor) {
  std::uint64_t rest = 0;
  for (int bit = 0; bit < 64; ++bit) {
    rest = rest << 1U | dividend >> 63U;
    dividend <<= 1U;
    if (rest < divisor) continue;
    rest -= divisor;
    ++dividend;
  }
  return dividend;
}

/// Returns `dividend / divisor`, without linking the compiler's 64-bit division into firmware.
constexpr std::uint64_t quotient(std::uint64_t dividend, std::uint32_t divisor) {
  if constexpr (!enabled<Capability::fast_paths> && sizeof(void*) < 8)
    return long_division(dividend, divisor);
  return dividend / divisor;
}

/// Returns the first index of `wanted` at or after `from`, or the size of the text if there is none. It
/// avoids `memchr`, which in newlib is ten times as large.
constexpr std::size_t position_of(char wanted, std::string_view text, std::size_t from = 0) {
  while (from < text.size() && text[from] != wanted) ++from;
  return from < text.size() ? from : text.size();
}

constexpr bool has_char(std::string_view text, char wanted) {
  return position_of(wanted, text) < text.size();
}

/// Copies `from` to `to`, and returns the end of the copy. Unlike `memcpy`, it accepts an empty, null view.
RTPSKIT_INLINE inline std::uint8_t* copy_bytes(ByteView from, std::uint8_t* to) {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
  return to + from.size();
}

inline ByteView bytes_of(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

/// As `==`, through `same_bytes`.
inline bool same_text(std::string_view one, std::string_view other) {
  return one.size() == other.size() && same_bytes(bytes_of(one).data(), bytes_of(other).data(), one.size());
}

/// Reads a number from memory of any alignment.
template <class Number>
Number load(const std::uint8_t* from, ByteOrder order) {
  using boost::endian::endian_load;
  return order == ByteOrder::little ? endian_load<Number, sizeof(Number), boost::endian::order::little>(from)
                                    : endian_load<Number, sizeof(Number), boost::endian::order::big>(from);
}

/// Writes a number to memory of any alignment.
template <class Number>
void store(std::uint8_t* to, Number value, ByteOrder order) {
  if (order == ByteOrder::little) {
    boost::endian::endian_store<Number, sizeof(Number), boost::endian::order::little>(to, value);
  } else {
    boost::endian::endian_store<Number, sizeof(Number), boost::endian::order::big>(to, value);
  }
}

}  // namespace detail
}  // namespace rtpskit
