#pragma once

#include "samples.hpp"

/// Types whose keys differ between implementations. `make(a, b)` gives a sample whose key has those two
/// numbers.
namespace keyed {

/// XCDR1 pads its key, and XCDR2 gives it a DHEADER.
struct Padded {
  std::uint32_t a = 0;
  std::uint64_t b = 0;
  std::int32_t value = 0;
  static Padded make(std::uint16_t a, std::uint16_t b) { return {a, b}; }
};
BOOST_DESCRIBE_STRUCT(Padded, (), (a, b, value))

/// Its key takes 20 bytes in XCDR1, and 16 in XCDR2.
struct Borderline {
  std::uint32_t a = 0;
  std::uint64_t b = 0;
  std::uint32_t c = 0;
  static Borderline make(std::uint16_t a, std::uint16_t b) { return {a, b, 7}; }
};
BOOST_DESCRIBE_STRUCT(Borderline, (), (a, b, c))

/// Its member ids are out of order, as are those of the rest.
struct Swapped {
  std::uint32_t a = 0;
  std::uint32_t b = 0;
  static Swapped make(std::uint16_t a, std::uint16_t b) { return {a, b}; }
};
BOOST_DESCRIBE_STRUCT(Swapped, (), (a, b))

struct LongSwapped {
  std::uint64_t a = 0;
  std::uint64_t b = 0;
  std::uint32_t c = 0;
  static LongSwapped make(std::uint16_t a, std::uint16_t b) { return {a, b, 7}; }
};
BOOST_DESCRIBE_STRUCT(LongSwapped, (), (a, b, c))

struct Listed {
  std::int32_t value = 0;
  std::uint16_t a = 0;
  std::uint64_t b = 0;
  std::string name;
  static Listed make(std::uint16_t a, std::uint16_t b) { return {0, a, b, "eighty-8"}; }
};
BOOST_DESCRIBE_STRUCT(Listed, (), (value, a, b, name))

struct ListedPair {
  std::uint32_t a = 0;
  std::int32_t value = 0;
  std::uint32_t b = 0;
};
BOOST_DESCRIBE_STRUCT(ListedPair, (), (a, value, b))

struct Pair {
  std::uint32_t a = 0;
  std::uint32_t b = 0;
};
BOOST_DESCRIBE_STRUCT(Pair, (), (a, b))

struct Nested {
  std::int32_t value = 0;
  ListedPair inner;
  Pair other;
  std::array<std::uint8_t, 3> octets{};
  std::array<std::int32_t, 2> longs{};
  static Nested make(std::uint16_t a, std::uint16_t b) { return {0, {a, 0, b}, {1, 0}, {0, 0, 9}, {0, 4}}; }
};
BOOST_DESCRIBE_STRUCT(Nested, (), (value, inner, other, octets, longs))

/// It has no key, and takes 56 bytes in XCDR2 but 68 in XCDR1.
struct Striped {
  struct Stripe {
    std::uint32_t narrow = 0;
    std::uint64_t wide = 0;
  } a, b, c, d;
};
BOOST_DESCRIBE_STRUCT(Striped::Stripe, (), (narrow, wide))
BOOST_DESCRIBE_STRUCT(Striped, (), (a, b, c, d))

template <Extensibility Kind>
struct Named {
  static constexpr auto type_name = "test::Keyed";
  static constexpr Extensibility extensibility = Kind;
};

}  // namespace keyed

template <>
struct rtpskit::Topic<keyed::Padded> : keyed::Named<Extensibility::appendable> {
  using key = Key<&keyed::Padded::a, &keyed::Padded::b>;
};

template <>
struct rtpskit::Topic<keyed::Borderline> : keyed::Named<Extensibility::final> {
  using T = keyed::Borderline;
  using key = Key<&T::a, &T::b, &T::c>;
};

template <>
struct rtpskit::Topic<keyed::Swapped> : keyed::Named<Extensibility::final> {
  using T = keyed::Swapped;
  using key = Key<&T::a, &T::b>;
  using ids = Ids<Id<&T::a, 2>, Id<&T::b, 1>>;
};

template <>
struct rtpskit::Topic<keyed::LongSwapped> : keyed::Named<Extensibility::appendable> {
  using T = keyed::LongSwapped;
  using key = Key<&T::a, &T::b, &T::c>;
  using ids = Ids<Id<&T::a, 2>, Id<&T::b, 1>, Id<&T::c, 3>>;
};

template <>
struct rtpskit::Topic<keyed::Listed> : keyed::Named<Extensibility::mutable_> {
  using T = keyed::Listed;
  using key = Key<&T::a, &T::b, &T::name>;
  using ids = Ids<Id<&T::value, 7>, Id<&T::a, 5>, Id<&T::b, 2>, Id<&T::name, 3>>;
};

template <>
struct rtpskit::Topic<keyed::ListedPair> : keyed::Named<Extensibility::mutable_> {
  using T = keyed::ListedPair;
  using key = Key<&T::a, &T::b>;
  using ids = Ids<Id<&T::a, 2>, Id<&T::value, 3>, Id<&T::b, 1>>;
};

template <>
struct rtpskit::Topic<keyed::Pair> : keyed::Named<Extensibility::appendable> {
  using key = Key<&keyed::Pair::a, &keyed::Pair::b>;
};

template <>
struct rtpskit::Topic<keyed::Nested> : keyed::Named<Extensibility::mutable_> {
  using T = keyed::Nested;
  using key = Key<&T::inner, &T::other, &T::octets, &T::longs>;
};

template <>
struct rtpskit::Topic<keyed::Striped> : keyed::Named<Extensibility::appendable> {};
