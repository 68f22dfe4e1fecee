#pragma once

// The values of parameters: which C++ types stand for ROS's nine, and how they are read from and written as
// an `rcl_interfaces/msg/ParameterValue`. That message has a field for each type, and says which one counts.

#include <cmath>
#include <limits>
#include <rtpskit/core/text.hpp>
#include <rtpskit/ros2/body.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <utility>
#include <variant>

namespace rtpskit::ros2 {

/// The type of a parameter's value, with the numbers of `rcl_interfaces/msg/ParameterType`.
enum class ParameterType : std::uint8_t {
  not_set,         ///< There is no value.
  boolean,         ///< A `bool`.
  integer,         ///< An integer of up to 64 bits.
  floating,        ///< A `double` or `float`.
  string,          ///< A `std::string` or `BoundedString`.
  byte_array,      ///< A sequence or array of `std::uint8_t`.
  boolean_array,   ///< A sequence or array of `bool`.
  integer_array,   ///< A sequence or array of other integers.
  floating_array,  ///< A sequence or array of `double` or `float`.
  string_array,    ///< A sequence or array of strings.
};

/// A value of any `ParameterType`, whose number is the `index()`.
using ParameterValue =
    std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<std::uint8_t>,
                 std::vector<bool>, std::vector<std::int64_t>, std::vector<double>, std::vector<std::string>>;

namespace detail {

template <class T>
concept IsText = std::convertible_to<const T&, std::string_view>;

template <class T>
concept IsArray = !IsText<T> && requires(const T& array) {
  typename T::value_type;
  array.size();
};

/// A value itself, or each of its elements.
template <class T>
struct ScalarOf : std::type_identity<T> {};
template <IsArray T>
struct ScalarOf<T> : std::type_identity<typename T::value_type> {};

constexpr bool is_array(ParameterType type) { return type >= ParameterType::byte_array; }

/// The arrays are in the order of their elements' types, after that of bytes.
inline constexpr int array_type_offset = 5;

constexpr ParameterType array_of(ParameterType scalar) {
  return static_cast<ParameterType>(static_cast<int>(scalar) + array_type_offset);
}

/// The elements of a byte array count as integers.
constexpr ParameterType scalar_of(ParameterType type) {
  if (type == ParameterType::byte_array) return ParameterType::integer;
  return is_array(type) ? static_cast<ParameterType>(static_cast<int>(type) - array_type_offset) : type;
}

template <class T>
constexpr ParameterType type_for() {
  if constexpr (std::same_as<T, std::monostate>) {
    return ParameterType::not_set;
  } else if constexpr (std::same_as<T, bool>) {
    return ParameterType::boolean;
  } else if constexpr (std::integral<T>) {
    return ParameterType::integer;
  } else if constexpr (std::floating_point<T>) {
    return ParameterType::floating;
  } else if constexpr (IsText<T>) {
    return ParameterType::string;
  } else {
    using Element = typename ScalarOf<T>::type;
    static_assert(IsArray<T> && !IsArray<Element>,
                  "a parameter is a bool, a number, a string, a sequence or array of one of those, or a "
                  "ParameterValue");
    return std::same_as<Element, std::uint8_t> ? ParameterType::byte_array : array_of(type_for<Element>());
  }
}

template <class T>
ParameterType type_of(const T& /*value*/) {
  return type_for<T>();
}
inline ParameterType type_of(const ParameterValue& value) {
  return static_cast<ParameterType>(value.index());
}

/// Why a value is refused, or null if it is not.
using Refusal = const char*;

constexpr Refusal wrong_type(ParameterType wanted) {
  constexpr std::array<Refusal, 10> texts{"",
                                          "the value must be true or false",
                                          "the value must be an integer",
                                          "the value must be a number",
                                          "the value must be a string",
                                          "the value must be an array of bytes",
                                          "the value must be an array of true or false",
                                          "the value must be an array of integers",
                                          "the value must be an array of numbers",
                                          "the value must be an array of strings"};
  return texts[static_cast<std::size_t>(wanted)];
}

/// Returns what follows `wrong_type` on a host.
template <class Wanted>
std::string what_is_given(ParameterType given) {
  const std::string text =
      ", but is " + rtpskit::detail::name_of(given, "missing", "true or false", "an integer",
                                             "a floating-point number", "a string", "an array of bytes",
                                             "an array of true or false", "an array of integers",
                                             "an array of floating-point numbers", "an array of strings");
  const bool needs_quotes = IsText<Wanted> && given != ParameterType::not_set && !is_array(given);
  return needs_quotes ? text + ": put it in quotes" : text;
}

inline constexpr Refusal number_too_large = "the number does not fit the parameter's type";

/// A checked `ParameterValue` in a payload.
struct ValueView {
  /// Reads past the value. If that fails, `in` has the error.
  explicit ValueView(cdr::Reader& in) : type{in.number<std::uint8_t>()}, field{in} {
    using enum ParameterType;
    if (type > string_array) in.fail(Error::invalid_payload);
    for (auto each = static_cast<std::uint8_t>(boolean); each <= static_cast<std::uint8_t>(string_array);
         ++each) {
      if (ParameterType{each} == type) field = in;
      skip(in, ParameterType{each});
    }
  }

  ParameterType type;
  /// A reader at the field that `type` selects.
  cdr::Reader field;

 private:
  static void skip(cdr::Reader& in, ParameterType of) {
    using enum ParameterType;
    if (of == string_array) return (void)SequenceView<std::string_view>{in};
    if (of == string) return (void)in.string();
    if (of == byte_array || of == boolean_array) return (void)in.bytes(in.length(1));
    if (of == boolean) return (void)in.number<std::uint8_t>();
    for (std::size_t count = is_array(of) ? in.length(8) : 1; count > 0; --count)
      (void)in.number<std::uint64_t>();
  }
};

/// A checked `rcl_interfaces/msg/Parameter` in a payload.
struct NamedValueView {
  explicit NamedValueView(cdr::Reader& in) : name{in.string()}, value{in} {}

  std::string_view name;
  ValueView value;
};

/// Reads a scalar of a field of the type `given`, whose kind the caller has checked.
template <class T>
Refusal read_scalar(cdr::Reader& in, [[maybe_unused]] ParameterType given, T& value) {
  if constexpr (std::same_as<T, bool>) {
    in.read(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    const std::uint64_t bits =
        given == ParameterType::byte_array ? in.number<std::uint8_t>() : in.number<std::uint64_t>();
    const auto integer = static_cast<std::int64_t>(bits);
    if constexpr (std::integral<T>) {
      if (!std::in_range<T>(integer)) return number_too_large;
      value = static_cast<T>(integer);
    } else {
      const bool is_integer = scalar_of(given) == ParameterType::integer;
      const double number = is_integer ? static_cast<double>(integer) : std::bit_cast<double>(bits);
      if constexpr (sizeof(T) < sizeof(double)) {
        if (std::isfinite(number) && std::abs(number) > double{std::numeric_limits<T>::max()})
          return number_too_large;
      }
      value = static_cast<T>(number);
    }
  } else {
    const std::string_view text = in.string();
    if (text.size() > value.max_size()) return "the string is longer than the parameter has room for";
    (void)value.assign(text);
  }
  return nullptr;
}

/// Returns whether the scalars of a value of the type `given` can be those of one that is `wanted`. Unlike in
/// ROS an integer can be a floating-point number, since people write `speed: 1`.
constexpr bool converts(ParameterType given, ParameterType wanted) {
  return scalar_of(given) == scalar_of(wanted) ||
         (scalar_of(given) == ParameterType::integer && scalar_of(wanted) == ParameterType::floating);
}

/// An empty array of any type is taken, since `[]` shows none.
template <class Array>
Refusal read_array(cdr::Reader& in, ParameterType given, Array& array) {
  // In XCDR2 the size in bytes comes before an array of strings.
  if (given == ParameterType::string_array && in.representation() == Representation::xcdr2) in.length(1);
  const std::size_t count = in.length(1);
  if (count > 0 && !converts(given, type_for<Array>())) return wrong_type(type_for<Array>());
  if constexpr (requires { array.resize(count); }) {
    if (count > array.max_size()) return "the array is longer than the parameter has room for";
    (void)array.resize(count);
  }
  if (count != array.size()) return "the array does not have the parameter's number of elements";
  for (std::size_t index = 0; index < count; ++index) {
    typename Array::value_type element{};
    if (const Refusal refusal = read_scalar(in, given, element)) return refusal;
    array[index] = std::move(element);
  }
  return nullptr;
}

/// Sets `value` from a view.
template <class T>
Refusal read_value(const ValueView& view, T& value) {
  constexpr ParameterType wanted = type_for<T>();
  if (is_array(view.type) != is_array(wanted)) return wrong_type(wanted);
  cdr::Reader in = view.field;
  if constexpr (std::same_as<T, std::monostate>) {
    return nullptr;
  } else if constexpr (IsArray<T>) {
    return read_array(in, view.type, value);
  } else {
    return converts(view.type, wanted) ? read_scalar(in, view.type, value) : wrong_type(wanted);
  }
}

template <std::same_as<ParameterValue> Variant>
Refusal read_value(const ValueView& view, Variant& value) {
  return boost::mp11::mp_with_index<std::variant_size_v<Variant>>(
      static_cast<std::size_t>(view.type),
      [&](auto index) { return read_value(view, value.template emplace<index>()); });
}

template <class T>
void write_field(Output& out, const T& value) {
  if constexpr (std::same_as<T, ParameterValue>) {
    std::visit([&](const auto& held) { write_field(out, held); }, value);
  } else if constexpr (IsArray<T>) {
    using Element = typename T::value_type;
    out.length(value.size());
    if constexpr (std::same_as<Element, std::uint8_t> || std::same_as<Element, std::int64_t> ||
                  std::same_as<Element, double>) {
      out.numbers(value.data(), value.size());
    } else {
      for (std::size_t index = 0; index < value.size(); ++index) write_field<Element>(out, value[index]);
    }
  } else if constexpr (IsText<T>) {
    out.write(std::string_view{value});
  } else if constexpr (std::same_as<T, bool>) {
    out.write(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    out.write(static_cast<std::conditional_t<std::integral<T>, std::int64_t, double>>(value));
  }
}

/// Writes a `ParameterValue` in which `field` is the one of that type, and the others are empty.
inline void write_fields(Output& out, ParameterType type, Body field) {
  using enum ParameterType;
  out.write(static_cast<std::uint8_t>(type));
  for (auto number = static_cast<std::uint8_t>(boolean); number <= static_cast<std::uint8_t>(string_array);
       ++number) {
    const ParameterType each{number};
    if (each == type) {
      field.write(out);
    } else if (is_array(each)) {
      out.length(0);
    } else if (each == string) {
      out.write(std::string_view{""});
    } else {
      each == boolean ? out.write(false) : out.write(std::uint64_t{0});
    }
  }
}

template <class T>
void write_value(Output& out, const T& value) {
  write_fields(out, type_of(value), [&](Output& field) { write_field(field, value); });
}

}  // namespace detail
}  // namespace rtpskit::ros2
