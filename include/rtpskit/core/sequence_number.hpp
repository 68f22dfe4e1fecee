#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <limits>
#include <span>

namespace rtpskit {

/// A position that counts from 1. It is unsigned and wider than any valid number, so adding a set's width to
/// one that came from the network cannot overflow.
template <class Tag, std::uint64_t Largest>
struct Ordinal {
  std::uint64_t value = 0;

  static constexpr Ordinal largest() { return {Largest}; }

  constexpr Ordinal& operator++() {
    ++value;
    return *this;
  }
  friend constexpr Ordinal operator+(Ordinal from, std::uint64_t steps) { return {from.value + steps}; }
  friend constexpr Ordinal operator-(Ordinal from, std::uint64_t steps) { return {from.value - steps}; }
  friend constexpr std::uint64_t operator-(Ordinal later, Ordinal earlier) {
    return later.value - earlier.value;
  }
  friend constexpr auto operator<=>(Ordinal, Ordinal) = default;
};

using SequenceNumber = Ordinal<struct SequenceTag, std::numeric_limits<std::int64_t>::max()>;
using FragmentNumber = Ordinal<struct FragmentTag, std::numeric_limits<std::uint32_t>::max()>;

/// Some of the 256 numbers from `base` on, laid out as on the wire (RTPS 2.3 §9.4.2.6).
template <class Number>
class NumberSet {
 public:
  static constexpr std::uint32_t width = 256;
  using Words = std::array<std::uint32_t, width / 32>;

  constexpr NumberSet() = default;
  constexpr explicit NumberSet(Number base) : base_{base} {}

  /// `num_bits` is at most `width`. Bits past it are cleared, since senders may leave anything there.
  constexpr NumberSet(Number base, std::uint32_t num_bits, const Words& words)
      : base_{base}, num_bits_{num_bits} {
    for (std::uint32_t i = 0; i < word_count(); ++i) words_[i] = words[i];
    if (num_bits % 32 != 0) words_[num_bits / 32] &= ~(0xffffffffU >> (num_bits % 32));
  }

  constexpr Number base() const { return base_; }
  /// One past the last number that the set speaks of.
  constexpr Number end() const { return base_ + num_bits_; }
  constexpr std::uint32_t num_bits() const { return num_bits_; }
  constexpr std::uint32_t word_count() const { return (num_bits_ + 31) / 32; }
  constexpr std::span<const std::uint32_t> words() const { return std::span{words_}.first(word_count()); }

  constexpr bool can_hold(Number number) const {
    return number >= base_ && number - base_ < width && number <= Number::largest();
  }

  constexpr bool contains(Number number) const {
    return number >= base_ && number < end() && (words_[offset(number) / 32] & mask(number)) != 0;
  }

  /// False, and no change, if it cannot hold that number.
  constexpr bool insert(Number number) {
    if (!can_hold(number)) return false;
    words_[offset(number) / 32] |= mask(number);
    if (number >= end()) num_bits_ = offset(number) + 1;
    return true;
  }

  constexpr void erase(Number number) {
    if (contains(number)) words_[offset(number) / 32] &= ~mask(number);
  }

  /// The lowest member that is not below `from`, or `end()`.
  constexpr Number lower_bound(Number from) const {
    if (from >= end()) return end();
    for (std::uint32_t bit = from > base_ ? offset(from) : 0; bit < num_bits_; bit = (bit | 31U) + 1) {
      const std::uint32_t rest = words_[bit / 32] << (bit % 32);
      if (rest != 0) return base_ + (bit + static_cast<std::uint32_t>(std::countl_zero(rest)));
    }
    return end();
  }

  constexpr Number first() const { return lower_bound(base_); }
  constexpr Number after(Number member) const { return lower_bound(member + 1); }
  constexpr bool empty() const { return first() == end(); }

  /// Adds the members of `other` that are not below `from` and that this set can hold.
  constexpr void merge(const NumberSet& other, Number from) {
    for (Number member = other.lower_bound(from); member < other.end(); member = other.after(member)) {
      insert(member);
    }
  }

  friend constexpr bool operator==(const NumberSet&, const NumberSet&) = default;

 private:
  constexpr std::uint32_t offset(Number number) const { return static_cast<std::uint32_t>(number - base_); }
  constexpr std::uint32_t mask(Number number) const { return 0x80000000U >> (offset(number) % 32); }

  Number base_{1};
  std::uint32_t num_bits_ = 0;
  Words words_{};
};

using SequenceNumberSet = NumberSet<SequenceNumber>;
using FragmentNumberSet = NumberSet<FragmentNumber>;

}  // namespace rtpskit
