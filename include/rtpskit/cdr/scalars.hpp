#pragma once

#include <bit>
#include <boost/describe/enumerators.hpp>
#include <rtpskit/cdr/reader.hpp>
#include <rtpskit/cdr/writer.hpp>

namespace rtpskit::cdr {

/// The layout of a field that is one number of `Size` bytes.
template <std::size_t Size>
struct ScalarField {
  using Parts = boost::mp11::mp_list<>;
  static constexpr std::size_t min_size(Representation /*as*/) { return Size; }
  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    return end_of_numbers(offset, 1, Size, as);
  }
};

template <Number T>
struct Field<T> : ScalarField<sizeof(T)> {
  static void write(auto& out, T value) { out.number(std::bit_cast<Bits<sizeof(T)>>(value)); }
  static void read(Reader& in, T& value) { value = std::bit_cast<T>(in.number<Bits<sizeof(T)>>()); }
};

template <>
struct Field<bool> : ScalarField<1> {
  static void write(auto& out, bool value) { out.number(static_cast<std::uint8_t>(value)); }
  static void read(Reader& in, bool& value) {
    const auto byte = in.number<std::uint8_t>();
    if (byte > 1) in.fail(Error::invalid_payload);
    value = byte == 1;
  }
};

template <class T>
concept Enum = std::is_enum_v<T> && !std::is_const_v<T> && !Number<T>;

/// 32 bits, whatever the underlying type. A described enum allows only its enumerators.
template <Enum T>
struct Field<T> : ScalarField<4> {
  static void write(auto& out, T value) {
    const auto number = static_cast<Wire>(value);
    if (static_cast<Underlying>(number) != static_cast<Underlying>(value) || !allows(number)) {
      out.fail(Error::invalid_payload);
    }
    out.write(number);
  }

  static void read(Reader& in, T& value) {
    const auto number = static_cast<Wire>(in.number<std::uint32_t>());
    if (!allows(number)) return in.fail(Error::invalid_payload);
    value = static_cast<T>(number);
  }

 private:
  using Underlying = std::underlying_type_t<T>;
  using Wire = std::conditional_t<std::is_signed_v<Underlying>, std::int32_t, std::uint32_t>;
  static constexpr bool described = boost::describe::has_describe_enumerators<T>::value;

  // Without either, a number from the wire could be outside the enum's range, which is undefined behaviour.
  static_assert(
      described || requires { T{Underlying{}}; },
      "give this enum an underlying type, or describe it with BOOST_DESCRIBE_ENUM");

  static constexpr bool allows(Wire number) {
    if (static_cast<Wire>(static_cast<Underlying>(number)) != number) return false;
    if constexpr (described) {
      return [number]<template <class...> class List, class... Enumerators>(List<Enumerators...>) {
        return ((static_cast<Underlying>(Enumerators::value) == static_cast<Underlying>(number)) || ...);
      }(boost::describe::describe_enumerators<T>{});
    }
    return true;
  }
};

}  // namespace rtpskit::cdr
