#pragma once

// Sequence numbers, fragment numbers, and the sets of them that ACKNACK, GAP and NACK_FRAG carry.

#include <algorithm>
#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <limits>
#include <rtpskit/core/hot.hpp>
#include <span>

namespace rtpskit {

/// A position that counts from 1. It is unsigned and wider than any valid number, so adding a set's width to
/// one that came from the network cannot overflow.
template <class Tag, std::uint64_t Largest>
struct Ordinal {
  /// The position, or 0 for none.
  std::uint64_t value = 0;

  /// Returns the highest number that the wire can carry.
  static constexpr Ordinal largest() { return {Largest}; }

  /// Moves to the next position.
  constexpr Ordinal& operator++() {
    ++value;
    return *this;
  }
  /// Returns the position that is `steps` later.
  friend constexpr Ordinal operator+(Ordinal from, std::uint64_t steps) { return {from.value + steps}; }
  /// Returns the position that is `steps` earlier.
  friend constexpr Ordinal operator-(Ordinal from, std::uint64_t steps) { return {from.value - steps}; }
  /// Returns the number of steps between two positions.
  friend constexpr std::uint64_t operator-(Ordinal later, Ordinal earlier) {
    return later.value - earlier.value;
  }
  friend constexpr bool operator==(Ordinal, Ordinal) = default;
  // Not `<=>`, which g++ calls out of line when it optimizes for size.
  /// Returns whether `a` is earlier.
  friend constexpr bool operator<(Ordinal a, Ordinal b) { return a.value < b.value; }
  /// Returns whether `a` is later.
  friend constexpr bool operator>(Ordinal a, Ordinal b) { return a.value > b.value; }
  /// Returns whether `a` is not later.
  friend constexpr bool operator<=(Ordinal a, Ordinal b) { return a.value <= b.value; }
  /// Returns whether `a` is not earlier.
  friend constexpr bool operator>=(Ordinal a, Ordinal b) { return a.value >= b.value; }
};

/// The position of a change among all that its writer has written.
using SequenceNumber = Ordinal<struct SequenceTag, std::numeric_limits<std::int64_t>::max()>;

namespace detail {

using FragmentNumber = Ordinal<struct FragmentTag, std::numeric_limits<std::uint32_t>::max()>;

/// The most numbers that a set can name on the wire (RTPS 2.3 §8.3.5.5).
inline constexpr std::uint32_t max_set_width = 256;

/// The code that both kinds of `NumberSet` share.
struct Bitmap {
  /// Small fixed histories never have more than a few changes in flight, so their sets are one word. The rest
  /// of a wider set is ignored, which only makes its sender repeat it.
  static constexpr std::uint32_t width =
      enabled_any<Capability::heap | Capability::fragmentation> ? max_set_width : 32;

  constexpr std::uint32_t word_count() const { return (num_bits + 31) / 32; }

  /// `width` for a number that is out of reach on either side.
  RTPSKIT_SHARED constexpr std::uint32_t offset(std::uint64_t number) const {
    return number - base < width ? static_cast<std::uint32_t>(number - base) : width;
  }

  constexpr bool test(std::uint32_t bit) const {
    return bit < num_bits && (words[bit / 32] & mask(bit)) != 0;
  }

  constexpr void set(std::uint32_t bit) {
    words[bit / 32] |= mask(bit);
    if (bit >= num_bits) num_bits = bit + 1;
  }

  constexpr void reset(std::uint32_t bit) {
    if (bit < num_bits) words[bit / 32] &= ~mask(bit);
  }

  /// The lowest member that is not below `from`, or the end.
  constexpr std::uint64_t lower_bound(std::uint64_t from) const {
    for (std::uint32_t bit = from > base ? offset(from) : 0; bit < num_bits; bit = (bit | 31U) + 1) {
      const std::uint32_t rest = words[bit / 32] << (bit % 32);
      if (rest != 0) return base + bit + static_cast<std::uint32_t>(std::countl_zero(rest));
    }
    return base + num_bits;
  }

  static constexpr std::uint32_t mask(std::uint32_t bit) { return 0x80000000U >> (bit % 32); }
  friend constexpr bool operator==(const Bitmap&, const Bitmap&) = default;

  std::uint64_t base = 1;
  std::uint32_t num_bits = 0;
  /// Zero from `num_bits` on.
  std::array<std::uint32_t, width / 32> words{};
};

/// Some of the `width` numbers from `base` on, laid out as on the wire (RTPS 2.3 §9.4.2.6).
template <class Number>
class NumberSet {
 public:
  static constexpr std::uint32_t width = Bitmap::width;

  constexpr NumberSet() = default;
  constexpr explicit NumberSet(Number base) : bits_{base.value} {}

  constexpr Number base() const { return {bits_.base}; }
  /// One past the last number that the set speaks of.
  constexpr Number end() const { return base() + bits_.num_bits; }
  constexpr std::uint32_t num_bits() const { return bits_.num_bits; }
  constexpr std::uint32_t word_count() const { return bits_.word_count(); }

  constexpr bool can_hold(Number number) const {
    return bits_.offset(number.value) < width && number <= Number::largest();
  }

  constexpr bool contains(Number number) const { return bits_.test(bits_.offset(number.value)); }

  /// False, and no change, if it cannot hold that number.
  constexpr bool insert(Number number) {
    if (!can_hold(number)) return false;
    bits_.set(bits_.offset(number.value));
    return true;
  }

  /// Makes it speak of the numbers up to `last` too, as far as it can hold them.
  constexpr void extend_through(Number last) {
    if (last >= end()) bits_.num_bits = std::min(bits_.offset(last.value) + 1, width);
  }

  constexpr void erase(Number number) { bits_.reset(bits_.offset(number.value)); }

  /// The lowest member that is not below `from`, or `end()`.
  constexpr Number lower_bound(Number from) const { return {bits_.lower_bound(from.value)}; }
  constexpr Number first() const { return lower_bound({0}); }
  constexpr Number after(Number member) const { return lower_bound(member + 1); }
  constexpr bool empty() const {
    std::uint32_t any = 0;
    for (const std::uint32_t word : bits_.words) any |= word;
    return any == 0;
  }

  /// Adds the members of `other` that are not below `from` and that this set can hold.
  constexpr void merge(const NumberSet& other, Number from) {
    for (Number member = other.lower_bound(from); member < other.end(); member = other.after(member)) {
      insert(member);
    }
  }

  /// For the wire.
  constexpr Bitmap& bits() { return bits_; }
  constexpr const Bitmap& bits() const { return bits_; }

  friend constexpr bool operator==(const NumberSet&, const NumberSet&) = default;

 private:
  Bitmap bits_;
};

using SequenceNumberSet = NumberSet<SequenceNumber>;
using FragmentNumberSet = NumberSet<FragmentNumber>;

}  // namespace detail
}  // namespace rtpskit
