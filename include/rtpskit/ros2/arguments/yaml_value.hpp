#pragma once

// Gives a YAML value the type that ROS gives it. Unless it is quoted or tagged as a string, a scalar is a
// bool, an integer or a floating-point number if it reads as one.

#include <yaml-cpp/yaml.h>
#include <boost/locale/encoding_utf.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/parameters/value.hpp>

namespace rtpskit::ros2::detail {

/// Throws what yaml-cpp does for its own errors, so that all have a line.
[[noreturn]] inline void refuse(const YAML::Node& node, const std::string& cause) {
  throw YAML::ParserException{node.Mark(), cause};
}

inline bool is_quoted(const YAML::Node& scalar) {
  return scalar.Tag() == "!" || scalar.Tag() == "tag:yaml.org,2002:str";
}

inline ParameterValue scalar_value(const YAML::Node& node) {
  if (node.IsNull()) refuse(node, "the value is missing: write \"\" for an empty string");
  if (!node.IsScalar()) refuse(node, "a parameter's list holds plain values, and no lists or maps");
  if (node.Scalar().find('\0') != std::string::npos) refuse(node, "a ROS string cannot hold a NUL");
  // The conversion leaves out what is not UTF-8.
  if (boost::locale::conv::utf_to_utf<char>(node.Scalar()) != node.Scalar())
    refuse(node, "the text is not UTF-8: save it in that encoding");
  if (is_quoted(node)) return node.Scalar();
  if (bool flag = false; YAML::convert<bool>::decode(node, flag)) return flag;
  if (std::int64_t integer = 0; YAML::convert<std::int64_t>::decode(node, integer)) return integer;
  if (double number = 0; YAML::convert<double>::decode(node, number)) return number;
  // ROS reads numbers with strtod, so it also knows these.
  if (node.Scalar() == "inf" || node.Scalar() == "-inf" || node.Scalar() == "nan")
    return std::stod(node.Scalar());
  return node.Scalar();
}

/// Returns the elements as an array of `Element`, if each is one. An integer counts as a `double` too.
template <class Element>
std::optional<ParameterValue> array_of_all(const std::vector<ParameterValue>& elements) {
  std::vector<Element> array;
  for (const ParameterValue& each : elements) {
    if (const auto* element = std::get_if<Element>(&each)) array.push_back(*element);
    if constexpr (std::same_as<Element, double>) {
      if (const auto* integer = std::get_if<std::int64_t>(&each))
        array.push_back(static_cast<double>(*integer));
    }
  }
  if (array.size() != elements.size()) return std::nullopt;
  return ParameterValue{std::move(array)};
}

/// `node` is no map.
inline ParameterValue yaml_value(const YAML::Node& node) {
  if (node.Tag() == "tag:yaml.org,2002:binary") return YAML::DecodeBase64(node.Scalar());
  if (!node.IsSequence()) return scalar_value(node);
  std::vector<ParameterValue> elements;
  for (const YAML::Node& element : node) elements.push_back(scalar_value(element));
  for (const auto as_array : {&array_of_all<std::string>, &array_of_all<bool>, &array_of_all<std::int64_t>,
                              &array_of_all<double>}) {
    if (std::optional<ParameterValue> array = as_array(elements)) return *std::move(array);
  }
  refuse(node, "the values of a list must all be of one type: quote those that are meant as strings");
}

}  // namespace rtpskit::ros2::detail
