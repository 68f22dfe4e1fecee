#pragma once

// Unions, optional members, mutable structs, bitmasks and wide strings, as a user of rtpskit writes them.

#include "types.hpp"

namespace ours {

using rtpskit::Case;
using rtpskit::DefaultCase;

enum class Lights : std::uint16_t { front = 1, rear = 0x100 };
RTPSKIT_BITMASK(Lights)

enum class Gear : std::int8_t { reverse = -1, drive = 4 };
BOOST_DESCRIBE_ENUM(Gear, reverse, drive)

struct Reading : rtpskit::Union<std::int16_t, Case<"count", std::uint8_t, 3, 1>, Case<"level", double, 2>> {};

struct Choice
    : rtpskit::Union<Color, Case<"reading", Reading, Color::red>, DefaultCase<"name", std::string>> {};

/// It has a longest payload, which the shifting alignment of XCDR1's members must not exceed.
struct Sparse {
  std::optional<std::uint8_t> tag;
  double level;
  BoundedSequence<Reading, 2> readings;
  std::optional<Point> spot;
  BoundedString<3, char16_t> unit;
  std::int64_t last;
  bool operator==(const Sparse&) const = default;
};
BOOST_DESCRIBE_STRUCT(Sparse, (), (tag, level, readings, spot, unit, last))

struct Tagged {
  std::int16_t id;
  std::int64_t limit = 7;
  std::optional<BoundedString<5>> note;
  bool operator==(const Tagged&) const = default;
};
BOOST_DESCRIBE_STRUCT(Tagged, (), (id, limit, note))

struct Evolving : Tagged {
  Tagged owner;
  std::array<Sparse, 2> sparse;
  Lights lights;
  Gear gear = Gear::drive;
  bool operator==(const Evolving&) const = default;
};
BOOST_DESCRIBE_STRUCT(Evolving, (Tagged), (owner, sparse, lights, gear))

struct Open {
  std::vector<Choice> choices;
  rtpskit::BoundedVector<Open, 3> children;
  std::u16string text;
  std::u32string wider;
  rtpskit::RosWString<> from_ros;
  rtpskit::FastCdr2WString<BoundedString<4, char16_t>> counted;
  std::optional<std::vector<Tagged>> more;
  bool operator==(const Open&) const = default;
};
BOOST_DESCRIBE_STRUCT(Open, (), (choices, children, text, wider, from_ros, counted, more))

}  // namespace ours

namespace rtpskit {

template <>
struct Topic<ours::Lights> {
  static constexpr unsigned bit_bound = 9;
};
template <>
struct Topic<ours::Gear> {
  static constexpr unsigned bit_bound = 8;
};
template <>
struct Topic<ours::Choice> : ours::Appendable {};
template <>
struct Topic<ours::Tagged> {
  static constexpr auto extensibility = Extensibility::mutable_;
  using key = Key<&ours::Tagged::id>;
  using ids = Ids<Id<&ours::Tagged::id, 10>, Id<&ours::Tagged::note, 0x12345>>;
};
template <>
struct Topic<ours::Evolving> {
  using key = Key<&ours::Evolving::owner>;
  using ids = Ids<Id<&ours::Evolving::owner, 1>>;
};
template <>
struct Topic<ours::Open> : ours::Appendable {};

}  // namespace rtpskit
