#pragma once

// The types of described.idl, as a user would write them by hand.

#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/cdr/long_double.hpp>
#include <rtpskit/cdr/maps.hpp>

namespace described {

using namespace rtpskit;

enum class Hue { red, green, blue = 7 };
BOOST_DESCRIBE_ENUM(Hue, red, green, blue)
enum class Level { low, high };
BOOST_DESCRIBE_ENUM(Level, low, high)

struct Point {
  float x;
  double y;
};
BOOST_DESCRIBE_STRUCT(Point, (), (x, y))

/// Its minimal type object is that of `Point`.
struct Twin {
  float x;
  double y;
};
BOOST_DESCRIBE_STRUCT(Twin, (), (x, y))

struct Reading : Union<std::int16_t, Case<"count", std::uint8_t, 3, -1>, Case<"where", Point, 2>,
                       DefaultCase<"note", BoundedString<4>>> {};
struct Paint : Union<Hue, Case<"depth", std::int64_t, Hue::red>, Case<"mix", std::vector<Hue>, Hue::blue>> {};

struct Base {
  std::uint32_t id;
  std::optional<double> weight;
};
BOOST_DESCRIBE_STRUCT(Base, (), (id, weight))

struct Derived : Base {
  std::optional<std::string> label;
};
BOOST_DESCRIBE_STRUCT(Derived, (Base), (label))

struct Settings {
  BoundedString<8> station;
  std::int64_t ticks;
  std::optional<Point> origin;
};
BOOST_DESCRIBE_STRUCT(Settings, (), (station, ticks, origin))

struct Numbers {
  bool flag;
  char letter;
  std::uint8_t small;
  std::int8_t i8;
  std::uint8_t u8;
  std::int16_t i16;
  std::uint16_t u16;
  std::int32_t i32;
  std::uint32_t u32;
  std::int64_t i64;
  std::uint64_t u64;
  float f32;
  double f64;
};
BOOST_DESCRIBE_STRUCT(Numbers, (), (flag, letter, small, i8, u8, i16, u16, i32, u32, i64, u64, f32, f64))

struct Collections {
  std::string text;
  BoundedString<255> longest_small;
  BoundedString<256> shortest_large;
  std::vector<std::uint8_t> blob;
  BoundedSequence<std::int16_t, 255> few;
  BoundedVector<Point, 256> many;
  std::vector<std::vector<Twin>> rows;
  std::int32_t matrix[2][3];  // NOLINT(modernize-avoid-c-arrays)
  std::array<std::array<std::uint8_t, 16>, 16> block;
  std::array<Level, 2> levels;
};
BOOST_DESCRIBE_STRUCT(Collections, (),
                      (text, longest_small, shortest_large, blob, few, many, rows, matrix, block, levels))

struct Whole {
  Numbers numbers;
  Collections collections;
  Reading reading;
  Paint paint;
  Derived derived;
  Settings settings;
};
BOOST_DESCRIBE_STRUCT(Whole, (), (numbers, collections, reading, paint, derived, settings))

// The rest is not in the IDL, since Cyclone DDS 0.10 lacks it.

struct Dial {
  std::uint8_t level;
  std::int16_t trim;
};

struct Order : Union<std::uint8_t, Case<"speed", float, 1>, Case<"goal", Point, 2>> {};

struct Gauges {
  Dial dial;
  long double exact;
  std::map<std::int16_t, std::string> labels;
  Order order;
};
BOOST_DESCRIBE_STRUCT(Gauges, (), (dial, exact, labels, order))

struct Tree {
  std::u16string name;
  std::vector<Tree> children;
};
BOOST_DESCRIBE_STRUCT(Tree, (), (name, children))

}  // namespace described

template <>
struct rtpskit::Topic<described::Dial> {
  using bitfields =
      Bitfields<Bitfield<&described::Dial::level, 0, 3>, Bitfield<&described::Dial::trim, 4, 4>>;
  static constexpr unsigned bit_bound = 12;
  static constexpr std::array idl_names{"level", "trim"};
};
template <>
struct rtpskit::Topic<described::Order> {
  static constexpr auto extensibility = Extensibility::mutable_;
};
template <>
struct rtpskit::Topic<described::Level> {
  static constexpr int bit_bound = 8;
};
template <>
struct rtpskit::Topic<described::Paint> {
  static constexpr auto extensibility = Extensibility::appendable;
};
template <>
struct rtpskit::Topic<described::Base> {
  static constexpr auto extensibility = Extensibility::appendable;
  using key = Key<&described::Base::id>;
};
template <>
struct rtpskit::Topic<described::Settings> {
  using Settings = described::Settings;
  static constexpr auto extensibility = Extensibility::mutable_;
  using key = Key<&Settings::station>;
  using ids = Ids<Id<&Settings::station, 10>, Id<&Settings::origin, 20000>>;
  using must_understand = Fields<&Settings::ticks>;
};
