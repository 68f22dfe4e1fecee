#pragma once

// Encodes the fields that are a single number: integers, floating-point numbers, booleans, enums and
// bitmasks.

#include <algorithm>
#include <bit>
#include <boost/describe/enumerators.hpp>
#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/cdr/reader.hpp>
#include <rtpskit/cdr/writer.hpp>

namespace rtpskit::cdr {

namespace detail {

/// The layout of a field that is one number of `Size` bytes.
template <std::size_t Size>
struct ScalarField {
  using Parts = boost::mp11::mp_list<>;
  static constexpr std::size_t scalar_size = Size;
  static constexpr std::size_t min_size(Representation /*as*/) { return Size; }
  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    return end_of_numbers(offset, 1, Size, as);
  }
};

template <class T>
concept Enum = std::is_enum_v<T> && !std::is_const_v<T> && !Number<T>;

template <class T>
inline constexpr std::size_t enum_size = 4;
template <class T>
  requires requires { Topic<T>::bit_bound; }
inline constexpr std::size_t enum_size<T> = std::bit_ceil((std::size_t{Topic<T>::bit_bound} + 7) / 8);

}  // namespace detail

/// @cond INTERNAL
template <detail::Number T>
struct Field<T> : detail::ScalarField<sizeof(T)> {
  static void write(auto& out, T value) { out.number(std::bit_cast<detail::Bits<sizeof(T)>>(value)); }
  static void read(Reader& in, T& value) { value = std::bit_cast<T>(in.number<detail::Bits<sizeof(T)>>()); }
};

template <>
struct Field<bool> : detail::ScalarField<1> {
  static void write(auto& out, bool value) { out.number(static_cast<std::uint8_t>(value)); }
  /// Any byte but 0 is read as true, as in Cyclone DDS.
  static void read(Reader& in, bool& value) { value = in.number<std::uint8_t>() != 0; }
};

/// An enum has 32 bits whatever its underlying type, unless `Topic<T>::bit_bound` says otherwise. A described
/// enum allows only its enumerators. A bitmask is an enum that is not described.
template <detail::Enum T>
struct Field<T> : detail::ScalarField<detail::enum_size<T>> {
  static_assert(detail::enum_size<T> <= 8, "bit_bound is at most 64");

  static void write(auto& out, T value) {
    const auto number = static_cast<Wire>(value);
    if (static_cast<Underlying>(number) != static_cast<Underlying>(value) || !allows(number)) {
      out.fail(Error::invalid_payload);
    }
    out.write(number);
  }

  static void read(Reader& in, T& value) {
    const auto number = static_cast<Wire>(in.number<Unsigned>());
    if (!allows(number)) return in.fail(Error::invalid_payload);
    value = static_cast<T>(number);
  }

 private:
  using Underlying = std::underlying_type_t<T>;
  using Unsigned = detail::Bits<detail::enum_size<T>>;
  using Wire = std::conditional_t<std::is_signed_v<Underlying>, std::make_signed_t<Unsigned>, Unsigned>;
  static constexpr bool described = boost::describe::has_describe_enumerators<T>::value;

  // With neither, a number from the wire could be outside the enum's range, which is undefined behaviour.
  static_assert(
      described || requires { T{Underlying{}}; },
      "give this enum an underlying type, or describe it with BOOST_DESCRIBE_ENUM");

  static constexpr bool allows(Wire number) {
    if (static_cast<Wire>(static_cast<Underlying>(number)) != number) return false;
    if constexpr (described) {
      return [number]<template <class...> class List, class... Enumerators>(List<Enumerators...>) {
        if constexpr (sizeof...(Enumerators) <= 64) {
          return ((static_cast<Underlying>(Enumerators::value) == static_cast<Underlying>(number)) || ...);
        } else {
          // Clang limits the length of a fold.
          constexpr std::array all{Enumerators::value...};
          return std::find(all.begin(), all.end(), static_cast<T>(number)) != all.end();
        }
      }(boost::describe::describe_enumerators<T>{});
    }
    return true;
  }
};
/// @endcond

}  // namespace rtpskit::cdr

/// Gives a bitmask the operators `|`, `&`, `~`, `|=` and `&=`. Put it in the enum's namespace.
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be in parentheses.
#define RTPSKIT_BITMASK(Mask)                                                           \
  [[maybe_unused]] constexpr Mask operator|(Mask a, Mask b) {                           \
    return Mask(std::uint64_t(a) | std::uint64_t(b));                                   \
  }                                                                                     \
  [[maybe_unused]] constexpr Mask operator&(Mask a, Mask b) {                           \
    return Mask(std::uint64_t(a) & std::uint64_t(b));                                   \
  }                                                                                     \
  [[maybe_unused]] constexpr Mask operator~(Mask a) { return Mask(~std::uint64_t(a)); } \
  [[maybe_unused]] constexpr Mask& operator|=(Mask& a, Mask b) { return a = a | b; }    \
  [[maybe_unused]] constexpr Mask& operator&=(Mask& a, Mask b) { return a = a & b; }
// NOLINTEND(bugprone-macro-parentheses)
