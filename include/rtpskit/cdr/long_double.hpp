#pragma once

// Encodes IDL's `long double` in 16 bytes. XTypes prescribes IEEE 754's binary128, but Fast CDR copies the
// memory of the host's type, which on x86-64 is the 80-bit format of the x87. The C++ type chooses the form.
// Values are converted by arithmetic, so the format of this host's `long double` does not matter.

#include <cmath>
#include <limits>
#include <rtpskit/cdr/scalars.hpp>

namespace rtpskit {

/// A `long double` as Fast DDS sends it on x86-64.
struct X87LongDouble {
  /// Takes a number.
  constexpr X87LongDouble(long double number = 0) : value{number} {}
  /// Converts to the number.
  constexpr operator long double() const { return value; }

  long double value;  ///< The number.
};

namespace cdr::detail {

/// A number in the terms that both formats share: a sign, a biased exponent of 15 bits, and a significand.
struct SplitReal {
  static constexpr int bias = 16383;
  /// The exponent of infinity, whose significand is 1, and of NaN, which has any other.
  static constexpr int special = 0x7fff;

  static SplitReal of(long double number) {
    const std::uint64_t sign = std::signbit(number) ? 0x8000 : 0;
    if (!std::isfinite(number)) return {sign | special, std::isnan(number) ? 1.5L : 1.0L};
    const int exponent = number == 0 ? 0 : std::max(std::ilogb(number) + bias, 0);
    return {sign | static_cast<unsigned>(exponent), std::ldexp(std::fabs(number), -scale(exponent))};
  }

  /// Fails `in` if the number is too large for this host's `long double`.
  long double join(Reader& in) const {
    using Limits = std::numeric_limits<long double>;
    long double magnitude = significand == 1 ? Limits::infinity() : Limits::quiet_NaN();
    if (exponent() != special) {
      magnitude = std::ldexp(significand, scale(exponent()));
      if (std::isinf(magnitude)) in.fail(Error::invalid_payload);
    }
    return sign_and_exponent > special ? -magnitude : magnitude;
  }

  int exponent() const { return static_cast<int>(sign_and_exponent & special); }

  /// Subnormal numbers, whose exponent is 0, have the scale of the smallest normal one.
  static int scale(int exponent) { return std::max(exponent, 1) - bias; }

  std::uint64_t sign_and_exponent;
  long double significand;  ///< Below 2, and at least 1 unless the number is subnormal.
};

/// The two halves of a 128-bit word.
struct Word128 {
  std::uint64_t high, low;
};

/// 16 bits of sign and exponent, and 112 of fraction. The significand's leading bit is implied.
struct Binary128 {
  static constexpr int high_bits = 48;
  static constexpr std::uint64_t leading_bit = std::uint64_t{1} << unsigned{high_bits};

  static Word128 pack(const SplitReal& real) {
    long double upper = 0;
    const long double lower = std::modf(std::ldexp(real.significand, high_bits), &upper);
    return {real.sign_and_exponent * leading_bit + static_cast<std::uint64_t>(upper) % leading_bit,
            static_cast<std::uint64_t>(std::ldexp(lower, 64))};
  }

  static SplitReal unpack(Word128 word) {
    SplitReal real{word.high / leading_bit, 0};
    const std::uint64_t fraction = word.high % leading_bit;
    // Rounding could lose the only bits that tell a NaN from infinity.
    if (real.exponent() == SplitReal::special)
      return {real.sign_and_exponent, (fraction | word.low) == 0 ? 1.0L : 1.5L};
    const auto upper = static_cast<long double>(real.exponent() == 0 ? fraction : leading_bit + fraction);
    real.significand = std::ldexp(upper + std::ldexp(static_cast<long double>(word.low), -64), -high_bits);
    return real;
  }
};

/// 48 bits of padding, 16 of sign and exponent, and 64 of significand with its leading bit.
struct X87Extended {
  static Word128 pack(const SplitReal& real) {
    return {real.sign_and_exponent, static_cast<std::uint64_t>(std::ldexp(real.significand, 63))};
  }

  static SplitReal unpack(Word128 word) {
    SplitReal real{word.high & 0xffffU, std::ldexp(static_cast<long double>(word.low), -63)};
    // As above, rounding must not turn a NaN into infinity.
    if (real.exponent() == SplitReal::special) real.significand = word.low << 1U == 0 ? 1.0L : 1.5L;
    return real;
  }
};

template <class T, class Format>
struct LongDoubleField {
  using Parts = mp::mp_list<>;
  static constexpr std::size_t min_size(Representation /*as*/) { return 16; }
  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    return end_of_numbers(offset, 2, 8, as);
  }

  template <class Stream>
  static void write(Stream& out, long double value) {
    const Word128 word = Format::pack(SplitReal::of(value));
    Stream::order == ByteOrder::big ? out.write(word.high, word.low) : out.write(word.low, word.high);
  }

  static void read(Reader& in, T& value) {
    Word128 word{};
    in.order() == ByteOrder::big ? in.read(word.high, word.low) : in.read(word.low, word.high);
    value = Format::unpack(word).join(in);
  }
};

}  // namespace cdr::detail

namespace cdr {

/// @cond INTERNAL
template <>
struct Field<long double> : detail::LongDoubleField<long double, detail::Binary128> {};

template <>
struct Field<X87LongDouble> : detail::LongDoubleField<X87LongDouble, detail::X87Extended> {};
/// @endcond

}  // namespace cdr
}  // namespace rtpskit
