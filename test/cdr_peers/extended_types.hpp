#pragma once

// Maps, bitsets, long doubles, mutable unions, external members and keys within collections, as a user of
// rtpskit writes them.

#include <rtpskit/cdr/external.hpp>
#include <rtpskit/cdr/long_double.hpp>
#include <rtpskit/cdr/maps.hpp>
#include "types.hpp"

namespace ours {

struct Tables {
  std::map<std::int16_t, std::int32_t> numbers;
  std::map<std::string, std::int32_t> by_name;
  rtpskit::BoundedMap<std::int32_t, std::string, 2> texts;
  std::map<std::int32_t, Color> colors;
  bool operator==(const Tables&) const = default;
};
BOOST_DESCRIBE_STRUCT(Tables, (), (numbers, by_name, texts, colors))

struct Register {
  std::uint8_t level = 0;
  bool is_on = false;
  std::int16_t trim = 0;
  bool operator==(const Register&) const = default;
};

struct Step : rtpskit::Union<std::int16_t, rtpskit::Case<"count", std::uint8_t, 1>,
                             rtpskit::Case<"text", BoundedString<5>, 2>, rtpskit::Case<"level", double, 3>> {
};

struct Plan {
  Step first;
  double after = 0;
  bool operator==(const Plan&) const = default;
};
BOOST_DESCRIBE_STRUCT(Plan, (), (first, after))

struct Chain {
  std::uint8_t label = 0;
  std::optional<rtpskit::External<Chain>> next;
  bool operator==(const Chain&) const = default;
};
BOOST_DESCRIBE_STRUCT(Chain, (), (label, next))

struct Wheel {
  std::int16_t axle = 0;
  std::int32_t wear = 0;
  std::uint8_t side = 0;
  bool operator==(const Wheel&) const = default;
};
BOOST_DESCRIBE_STRUCT(Wheel, (), (axle, wear, side))

struct Badge {
  std::int32_t weight = 0;
  std::int32_t id = 0;
  bool operator==(const Badge&) const = default;
};
BOOST_DESCRIBE_STRUCT(Badge, (), (weight, id))

struct Cart {
  std::array<Wheel, 2> wheels;
  std::int32_t load = 0;
  rtpskit::BoundedVector<Badge, 3> badges;
  bool operator==(const Cart&) const = default;
};
BOOST_DESCRIBE_STRUCT(Cart, (), (wheels, load, badges))

/// It has a longest payload.
struct Extended {
  Register flags;
  BoundedSequence<Step, 2> steps;
  rtpskit::BoundedMap<BoundedString<2>, double, 3> levels;
  long double standard = 0;
  BoundedSequence<rtpskit::X87LongDouble, 2> x87;
  bool operator==(const Extended&) const = default;
};
BOOST_DESCRIBE_STRUCT(Extended, (), (flags, steps, levels, standard, x87))

}  // namespace ours

template <>
struct rtpskit::Topic<ours::Register> {
  using T = ours::Register;
  using bitfields =
      Bitfields<Bitfield<&T::level, 0, 3>, Bitfield<&T::is_on, 3, 1>, Bitfield<&T::trim, 8, 12>>;
  static constexpr unsigned bit_bound = 20;
};

template <>
struct rtpskit::Topic<ours::Step> {
  static constexpr auto extensibility = Extensibility::mutable_;
  static constexpr std::array<std::uint32_t, 3> case_ids{1, 7, 8};
};

template <>
struct rtpskit::Topic<ours::Wheel> : ours::Appendable {
  using key = Key<&ours::Wheel::axle, &ours::Wheel::side>;
  using ids = Ids<Id<&ours::Wheel::axle, 2>, Id<&ours::Wheel::side, 1>>;
};

template <>
struct rtpskit::Topic<ours::Badge> {
  static constexpr auto extensibility = Extensibility::mutable_;
  using key = Key<&ours::Badge::id>;
};

template <>
struct rtpskit::Topic<ours::Cart> {
  using key = Key<&ours::Cart::wheels, &ours::Cart::badges>;
};
