#pragma once

// The values that a filter compares, and the comparisons themselves: exact ordering across integers and
// floating-point numbers, and LIKE.

#include <array>
#include <bit>
#include <bitset>
#include <compare>
#include <cstdint>
#include <rtpskit/filter/error.hpp>
#include <string_view>
#include <type_traits>

namespace rtpskit::detail::filter {

/// The value of a field or a literal. Booleans and enums are integers, and a character is a text.
struct Value {
  /// `natural` and `negative` together hold every `std::int64_t` and `std::uint64_t`.
  enum class Form : std::uint8_t { natural, negative, real, text };

  /// An integer in two's complement, a `double`, or a text's length.
  std::uint64_t bits = 0;
  const char* chars = nullptr;
  Form form = Form::natural;

  template <class Integer>
  static constexpr Value of_integer(Integer number) {
    if constexpr (std::is_signed_v<Integer>) {
      if (number < 0) return {static_cast<std::uint64_t>(number), nullptr, Form::negative};
    }
    return {static_cast<std::uint64_t>(number)};
  }
  static constexpr Value of_real(double number) {
    return {std::bit_cast<std::uint64_t>(number), nullptr, Form::real};
  }
  static constexpr Value of_text(std::string_view text) { return {text.size(), text.data(), Form::text}; }

  double real() const { return std::bit_cast<double>(bits); }
  std::string_view text() const { return {chars, static_cast<std::size_t>(bits)}; }
};

inline std::strong_ordering compare_integers(const Value& a, const Value& b) {
  if (a.form == b.form) return a.bits <=> b.bits;
  return a.form == Value::Form::negative ? std::strong_ordering::less : std::strong_ordering::greater;
}

/// Compares exactly, which converting the integer to `double` would not.
inline std::partial_ordering compare_with_real(const Value& integer, double real) {
  const bool in_range = real >= -0x1p63 && real < 0x1p64;
  if (!in_range) return 0.0 <=> real;
  const auto by_parts = [&](auto whole) -> std::partial_ordering {
    const auto order = compare_integers(integer, Value::of_integer(whole));
    if (std::is_neq(order)) return order;
    return static_cast<double>(whole) <=> real;
  };
  return real < 0 ? by_parts(static_cast<std::int64_t>(real)) : by_parts(static_cast<std::uint64_t>(real));
}

/// Compares two texts, or two numbers.
inline std::partial_ordering compare(const Value& a, const Value& b) {
  using Form = Value::Form;
  if (a.form == Form::text) return a.text() <=> b.text();
  if (a.form == Form::real && b.form == Form::real) return a.real() <=> b.real();
  // NOLINTNEXTLINE(modernize-use-nullptr): this is how an ordering is reversed.
  if (a.form == Form::real) return 0 <=> compare_with_real(b, a.real());
  if (b.form == Form::real) return compare_with_real(a, b.real());
  return compare_integers(a, b);
}

/// Matches a LIKE pattern of at most `max_string_bytes`. `%` matches any run of bytes and `_` any one byte;
/// so do `*` and `?`, as in Fast DDS. It is the bit-parallel Shift-And algorithm, which follows all ways to
/// match at once, and so is linear in `text`.
inline bool is_like(std::string_view text, std::string_view pattern) {
  // Bit i stands for the state in which i of the pattern's single bytes have been matched.
  using Places = std::bitset<max_string_bytes + 1>;
  // For each value of each half of a byte, the states from which it advances. A table for whole bytes would
  // take 8 KiB of stack.
  std::array<Places, 16> high{};
  std::array<Places, 16> low{};
  Places any_byte;
  Places any_run;
  std::size_t last = 0;
  for (const char c : pattern) {
    const auto byte = static_cast<std::uint8_t>(c);
    if (c == '%' || c == '*') {
      any_run[last] = true;
    } else if (c == '_' || c == '?') {
      any_byte[last++] = true;
    } else {
      high[byte / 16][last] = true;
      low[byte % 16][last++] = true;
    }
  }

  Places reached{1};
  for (const char c : text) {
    if (reached.none() || (reached[last] && any_run[last])) break;
    const auto byte = static_cast<std::uint8_t>(c);
    reached = ((reached & ((high[byte / 16] & low[byte % 16]) | any_byte)) << 1) | (reached & any_run);
  }
  return reached[last];
}

}  // namespace rtpskit::detail::filter
