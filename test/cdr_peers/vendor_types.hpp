#pragma once

// The types of payloads in which implementations differ.

#include "xtypes.hpp"

namespace ours {

struct Octets {
  std::vector<std::uint8_t> octets;
  bool operator==(const Octets&) const = default;
};
BOOST_DESCRIBE_STRUCT(Octets, (), (octets))

/// A later, appendable `Octets`.
struct FlaggedOctets {
  std::vector<std::uint8_t> octets;
  std::uint8_t flags = 7;
  bool operator==(const FlaggedOctets&) const = default;
};
BOOST_DESCRIBE_STRUCT(FlaggedOctets, (), (octets, flags))

enum class Lamps : std::uint8_t {};

struct Palette {
  std::vector<Color> list;
  std::array<Color, 2> pair;
  std::vector<Lamps> masks;
  std::array<Lamps, 2> spare;
  std::vector<std::array<Color, 2>> rows;
  std::int32_t last;
  bool operator==(const Palette&) const = default;
};
BOOST_DESCRIBE_STRUCT(Palette, (), (list, pair, masks, spare, rows, last))

struct Gauge {
  std::uint8_t serial;
  std::string unit;
  std::int16_t raw;
  bool operator==(const Gauge&) const = default;
};
BOOST_DESCRIBE_STRUCT(Gauge, (), (serial, unit, raw))

struct Dial {
  std::optional<std::uint8_t> tag;
  double level;
  bool operator==(const Dial&) const = default;
};
BOOST_DESCRIBE_STRUCT(Dial, (), (tag, level))

struct Mount {
  std::int32_t slot;
  Gauge meter;
  double level;
  bool operator==(const Mount&) const = default;
};
BOOST_DESCRIBE_STRUCT(Mount, (), (slot, meter, level))

struct Switches {
  std::optional<std::uint8_t> tag;
  bool main;
  std::vector<bool> others;
  bool operator==(const Switches&) const = default;
};
BOOST_DESCRIBE_STRUCT(Switches, (), (tag, main, others))

/// XCDR1 gives the end of each of these members: by a header, or by the end of the payload.
template <class Content, rtpskit::Extensibility Kind>
struct Parcel {
  std::optional<Content> first;
  Content last;
  bool operator==(const Parcel&) const = default;
  BOOST_DESCRIBE_CLASS(Parcel, (), (first, last), (), ())
};

}  // namespace ours

namespace rtpskit {

template <>
struct Topic<ours::FlaggedOctets> : ours::Appendable {};
template <>
struct Topic<ours::Lamps> {
  static constexpr unsigned bit_bound = 8;
};
template <>
struct Topic<ours::Palette> {
  static constexpr auto type_name = "more::Palette";
};
template <>
struct Topic<ours::Gauge> {
  static constexpr auto extensibility = Extensibility::mutable_;
  using key = Key<&ours::Gauge::serial>;
  using ids = Ids<Id<&ours::Gauge::serial, 1>>;
  using must_understand = Fields<&ours::Gauge::unit>;
};
template <class Content, Extensibility Kind>
struct Topic<ours::Parcel<Content, Kind>> {
  static constexpr auto extensibility = Kind;
};

}  // namespace rtpskit
