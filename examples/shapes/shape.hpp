#pragma once

#include <fmt/format.h>
#include <rtpskit/rtpskit.hpp>
#include <string>
#include <vector>

namespace shapes {

struct Shape {
  rtpskit::BoundedString<128> color;
  std::int32_t x = 0;
  std::int32_t y = 0;
  std::int32_t shapesize = 0;
  std::vector<std::uint8_t> additional_payload_size;
};
BOOST_DESCRIBE_STRUCT(Shape, (), (color, x, y, shapesize, additional_payload_size))

}  // namespace shapes

template <>
struct rtpskit::Topic<shapes::Shape> {
  static constexpr auto type_name = "ShapeType";
  static constexpr auto extensibility = Extensibility::appendable;
  using key = Key<&shapes::Shape::color>;
};

namespace shapes {

/// Further topics and instances are told apart by a number: Square, Square1, Square2.
inline std::string numbered(const std::string& name, std::size_t index) {
  return index == 0 ? name : name + std::to_string(index);
}

/// The start of every line about a sample or an instance.
inline std::string label(std::string_view topic, const Shape& shape) {
  return fmt::format("{:10} {:10}", rtpskit::printable(topic), rtpskit::printable(shape.color));
}

inline std::string sample_line(std::string_view topic, const Shape& shape) {
  const auto& payload = shape.additional_payload_size;
  return fmt::format("{} {:03} {:03} [{}]{}", label(topic, shape), shape.x, shape.y, shape.shapesize,
                     payload.empty() ? "" : fmt::format(" {{{}}}", payload.back()));
}

}  // namespace shapes
