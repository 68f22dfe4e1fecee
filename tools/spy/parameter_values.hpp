#pragma once

#include <rtpskit/ros2/parameters/value.hpp>
#include "values.hpp"

/// The values of ROS parameters, as the user writes and reads them.
namespace rtpskit::spy {

/// As `rcl_interfaces/msg/ParameterType` names them.
inline std::string parameter_type_name(ros2::ParameterType type) {
  return rtpskit::detail::name_of(type, "not_set", "bool", "integer", "double", "string", "byte_array",
                                  "bool_array", "integer_array", "double_array", "string_array");
}

/// A number that JSON lacks is a string, as in a sample.
template <class Held>
Json parameter_json(const Held& value) {
  if constexpr (std::same_as<Held, ros2::ParameterValue>) {
    return std::visit([](const auto& held) { return parameter_json(held); }, value);
  } else if constexpr (std::same_as<Held, std::monostate>) {
    return {};
  } else if constexpr (ros2::detail::IsArray<Held>) {
    Json array = Json::array();
    for (const auto& element : value) array.push_back(parameter_json<typename Held::value_type>(element));
    return array;
  } else {
    if constexpr (std::same_as<Held, double>) {
      if (std::isnan(value)) return "NaN";
      if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
    }
    return value;
  }
}

/// The type that a value shows, for a parameter that declares none. An array with any fraction is one of
/// doubles.
inline ros2::ParameterType parameter_type_shown_by(const Json& value) {
  using enum ros2::ParameterType;
  const auto scalar_type = [](const Json& scalar) {
    if (scalar.is_number()) return scalar.is_number_float() ? floating : integer;
    return scalar.is_boolean() ? boolean : string;
  };
  if (!value.is_array()) return scalar_type(value);
  if (std::any_of(value.begin(), value.end(), [](const Json& each) { return each.is_number_float(); }))
    return floating_array;
  return value.empty() ? string_array : ros2::detail::array_of(scalar_type(value.front()));
}

/// Reads the user's text as a value of that type, or for `not_set` of the type that it shows. Text that is no
/// JSON is a string, and so is any text but a JSON string where a string is wanted. It throws
/// `std::invalid_argument`.
inline ros2::ParameterValue parameter_value_of(const std::string& text, ros2::ParameterType type) {
  using enum ros2::ParameterType;
  Json value = Json::parse(text, nullptr, false);
  // A mistake in an array must not turn it into a string.
  if (value.is_discarded() && type != string && text.starts_with('[')) value = parse_json(text);
  if (value.is_discarded() || (type == string && !value.is_string())) value = text;
  // In a sample, null stands for zero.
  if (std::count(value.begin(), value.end(), nullptr) > 0 || value.is_null())
    throw std::invalid_argument{"a parameter's value cannot be null"};
  if (type == not_set) type = parameter_type_shown_by(value);

  using Kind = xtypes::TypeKind;
  constexpr std::array kinds{Kind::boolean, Kind::int64, Kind::float64, Kind::string8};
  const xtypes::Type scalar{type == byte_array
                                ? Kind::byte
                                : kinds.at(static_cast<std::size_t>(ros2::detail::scalar_of(type)) - 1)};
  const xtypes::Type sequence{.kind = Kind::sequence, .element = &scalar};
  const std::vector<std::uint8_t> payload =
      payload_of(ros2::detail::is_array(type) ? sequence : scalar, value);
  ros2::ParameterValue parsed;
  boost::mp11::mp_with_index<std::variant_size_v<ros2::ParameterValue>>(
      static_cast<std::size_t>(type), [&](auto index) {
        if constexpr (decltype(index)::value > 0)
          cdr::Reader{payload}.read(parsed.emplace<decltype(index)::value>());
      });
  return parsed;
}

}  // namespace rtpskit::spy
