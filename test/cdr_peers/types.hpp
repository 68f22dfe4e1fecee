#pragma once

// conformance.idl, as a user of rtpskit writes it.

#include <rtpskit/cdr/described_codec.hpp>

namespace ours {

using rtpskit::BoundedSequence;
using rtpskit::BoundedString;

enum class Color : std::uint8_t { red, green, blue };
BOOST_DESCRIBE_ENUM(Color, red, green, blue)

struct Point {
  std::uint8_t tag;
  double x;
  std::int16_t y;
  bool operator==(const Point&) const = default;
};

struct Marker : Point {
  std::string label;
  bool operator==(const Marker&) const = default;
};

struct Everything {
  bool flag;
  std::int64_t i64;
  char letter;
  std::int16_t i16;
  std::uint8_t u8;
  std::int32_t i32;
  std::int8_t i8;
  std::uint16_t u16;
  std::uint32_t u32;
  std::uint64_t u64;
  float f32;
  double f64;
  Color hue;
  std::string text;
  BoundedString<8> name;
  std::vector<std::uint8_t> blob;
  std::vector<double> doubles;
  std::vector<bool> flags;
  std::vector<Color> colors;
  std::vector<std::string> texts;
  std::vector<Point> points;
  std::vector<std::vector<std::int32_t>> rows;
  std::vector<std::array<std::int16_t, 2>> pairs;
  BoundedSequence<std::int16_t, 3> few;
  BoundedSequence<Point, 2> few_points;
  std::array<bool, 3> flag_array;
  double matrix[2][3];
  std::array<Color, 2> color_array;
  std::array<Point, 2> point_array;
  std::array<std::vector<std::int32_t>, 2> row_array;
  Point spot;
  Marker pin;
  std::string text_array[2];
  std::array<std::array<std::string, 2>, 2> text_grid;
  bool operator==(const Everything&) const = default;
};

struct ShortKey {
  std::uint8_t group;
  std::string note;
  std::int32_t id;
  Color hue;
  std::array<std::int16_t, 2> cell;
  bool operator==(const ShortKey&) const = default;
};

struct WideKey {
  std::int32_t group;
  std::int64_t id;
  std::int32_t slot;
  double value;
  bool operator==(const WideKey&) const = default;
};

struct TextKey {
  std::int32_t value;
  std::string name;
  std::int64_t id;
  bool operator==(const TextKey&) const = default;
};

struct BoundedKey {
  BoundedString<11> name;
  std::int32_t value;
  bool operator==(const BoundedKey&) const = default;
};

struct NestedKey {
  std::int32_t value;
  BoundedKey inner;
  Point spot;
  bool operator==(const NestedKey&) const = default;
};

struct Part {
  std::uint8_t tag;
  double value;
  bool operator==(const Part&) const = default;
};

struct Older {
  std::uint8_t group;
  std::int64_t id;
  Part piece;
  std::vector<Part> parts;
  std::uint8_t last;
  bool operator==(const Older&) const = default;
};

struct NewerPart {
  std::uint8_t tag;
  double value;
  std::string unit;
  bool operator==(const NewerPart&) const = default;
};

struct Newer {
  std::uint8_t group;
  std::int64_t id;
  NewerPart piece;
  std::vector<NewerPart> parts;
  std::uint8_t last;
  std::int16_t added;
  std::vector<std::string> more;
  bool operator==(const Newer&) const = default;
};

struct Holder {
  std::uint8_t first;
  Part piece;
  std::array<Part, 2> part_array;
  std::uint8_t last;
  bool operator==(const Holder&) const = default;
};

// Each struct without a base, and its fields. The peer tests copy by these names into the generated types.
// clang-format off
#define CONFORMANCE_STRUCTS(X)                                                                                \
  X(Point, tag, x, y)                                                                                         \
  X(Everything, flag, i64, letter, i16, u8, i32, i8, u16, u32, u64, f32, f64, hue, text, name, blob, doubles, \
    flags, colors, texts, points, rows, pairs, few, few_points, flag_array, matrix, color_array, point_array, \
    row_array, spot, pin, text_array, text_grid)                                                              \
  X(ShortKey, group, note, id, hue, cell)                                                                     \
  X(WideKey, group, id, slot, value)                                                                          \
  X(TextKey, value, name, id)                                                                                 \
  X(BoundedKey, name, value)                                                                                  \
  X(NestedKey, value, inner, spot)                                                                            \
  X(Part, tag, value)                                                                                         \
  X(Older, group, id, piece, parts, last)                                                                     \
  X(NewerPart, tag, value, unit)                                                                              \
  X(Newer, group, id, piece, parts, last, added, more)                                                        \
  X(Holder, first, piece, part_array, last)
// clang-format on

#define CONFORMANCE_DESCRIBE(Name, ...) BOOST_DESCRIBE_STRUCT(Name, (), (__VA_ARGS__))
CONFORMANCE_STRUCTS(CONFORMANCE_DESCRIBE)
BOOST_DESCRIBE_STRUCT(Marker, (Point), (label))

struct Appendable {
  static constexpr auto extensibility = rtpskit::Extensibility::appendable;
};

}  // namespace ours

namespace rtpskit {

template <>
struct Topic<ours::ShortKey> {
  using key = Key<&ours::ShortKey::group, &ours::ShortKey::id, &ours::ShortKey::hue, &ours::ShortKey::cell>;
};
template <>
struct Topic<ours::WideKey> {
  // Out of order on purpose: the order of the fields counts.
  using key = Key<&ours::WideKey::slot, &ours::WideKey::group, &ours::WideKey::id>;
};
template <>
struct Topic<ours::TextKey> {
  using key = Key<&ours::TextKey::name, &ours::TextKey::id>;
};
template <>
struct Topic<ours::BoundedKey> {
  using key = Key<&ours::BoundedKey::name>;
};
template <>
struct Topic<ours::NestedKey> {
  using key = Key<&ours::NestedKey::inner, &ours::NestedKey::spot>;
};
template <>
struct Topic<ours::Part> : ours::Appendable {};
template <>
struct Topic<ours::Older> : ours::Appendable {
  using key = Key<&ours::Older::group, &ours::Older::id>;
};
template <>
struct Topic<ours::NewerPart> : ours::Appendable {};
template <>
struct Topic<ours::Newer> : ours::Appendable {
  using key = Key<&ours::Newer::group, &ours::Newer::id>;
};
template <>
struct Topic<ours::Holder> {
  using key = Key<&ours::Holder::piece>;
};

}  // namespace rtpskit
