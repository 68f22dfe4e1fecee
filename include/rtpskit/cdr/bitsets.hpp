#pragma once

// Encodes IDL's bitsets (XTypes 1.3 §7.4.3): the bitfields of a struct, packed into the smallest unsigned
// integer that holds them.

#include <rtpskit/cdr/description.hpp>
#include <rtpskit/cdr/scalars.hpp>

namespace rtpskit {

/// One field of a bitset, within `Bitfields`. `Position` is that of its lowest bit.
template <auto Pointer, unsigned Position, unsigned Width>
struct Bitfield {};

/// `using bitfields = Bitfields<Bitfield<&T::a, 0, 3>, ...>;` in `Topic<T>` makes a struct a bitset.
/// `Topic<T>::bit_bound` is then the number of its bits.
template <class... Each>
struct Bitfields {};

namespace cdr::detail {

template <class T>
concept Bitset = std::is_class_v<T> && requires { typename Topic<T>::bitfields; };

template <class Description>
struct PackedBitfield;

template <auto Pointer, unsigned Position, unsigned Width>
struct PackedBitfield<Bitfield<Pointer, Position, Width>> {
  using Value = typename Member<Pointer>::Type;
  static_assert(std::integral<Value> && Width > 0 &&
                    Width <= (std::same_as<Value, bool> ? 1 : 8 * sizeof(Value)),
                "a bitfield must be an integer or bool that has at least its width");

  static constexpr unsigned end = Position + Width;
  static constexpr std::uint64_t ones = ~std::uint64_t{0} >> (64 - Width);
  static constexpr std::uint64_t mask = ones << Position;

  static constexpr std::uint64_t pack(const auto& bitset) {
    return (static_cast<std::uint64_t>(bitset.*Pointer) & ones) << Position;
  }

  /// A signed bitfield is in two's complement, as in C.
  static constexpr Value unpack(std::uint64_t bits) {
    constexpr std::uint64_t sign = std::is_signed_v<Value> ? std::uint64_t{1} << (Width - 1) : 0;
    return static_cast<Value>(((bits >> Position & ones) ^ sign) - sign);
  }

  static constexpr bool fits(const auto& bitset) { return unpack(pack(bitset)) == bitset.*Pointer; }
  static constexpr void assign(auto& bitset, std::uint64_t bits) { bitset.*Pointer = unpack(bits); }
};

template <class T, class List = typename Topic<T>::bitfields>
struct BitsetField;

template <class T, class... Each>
struct BitsetField<T, Bitfields<Each...>> : ScalarField<enum_size<T>> {
  static_assert(Topic<T>::bit_bound <= 64 && ((PackedBitfield<Each>::end <= Topic<T>::bit_bound) && ...),
                "a bitset's bit_bound must cover its bitfields, and be at most 64");
  static_assert((0 + ... + std::popcount(PackedBitfield<Each>::mask)) ==
                    std::popcount((std::uint64_t{0} | ... | PackedBitfield<Each>::mask)),
                "bitfields cannot overlap");

  static void write(auto& out, [[maybe_unused]] const T& value) {
    if (!(PackedBitfield<Each>::fits(value) && ...)) out.fail(Error::invalid_payload);
    out.number(static_cast<Holder>((std::uint64_t{0} | ... | PackedBitfield<Each>::pack(value))));
  }

  static void read(Reader& in, [[maybe_unused]] T& value) {
    [[maybe_unused]] const std::uint64_t bits = in.number<Holder>();
    (PackedBitfield<Each>::assign(value, bits), ...);
  }

 private:
  using Holder = Bits<enum_size<T>>;
};

}  // namespace cdr::detail

namespace cdr {

/// @cond INTERNAL
template <detail::Bitset T>
struct Field<T> : detail::BitsetField<T> {};
/// @endcond

}  // namespace cdr
}  // namespace rtpskit
