// Known bytes for unions, optional members, mutable structs, bitmasks and wide strings.

#include "../cdr_peers/samples.hpp"
#include "../cdr_peers/xtypes.hpp"
#include "catch.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace samples;
using ours::Tagged;

namespace {

template <class T>
struct One {
  T value;
  bool operator==(const One&) const = default;
  BOOST_DESCRIBE_CLASS(One, (), (value), (), ())
};

struct Maybe {
  std::optional<std::uint8_t> tag;
  double level;
  bool operator==(const Maybe&) const = default;
};
BOOST_DESCRIBE_STRUCT(Maybe, (), (tag, level))

/// A later `Tagged`: reordered, without `limit`, and with two more fields.
struct Later {
  std::optional<std::uint8_t> vital;
  std::vector<double> added;
  std::optional<BoundedString<5>> note;
  std::int16_t id;
  bool operator==(const Later&) const = default;
};
BOOST_DESCRIBE_STRUCT(Later, (), (vital, added, note, id))

template <class Name>
struct Named {
  Name name;
  BOOST_DESCRIBE_CLASS(Named, (), (name), (), ())
};

/// A later `Tagged`, with one more field that must be understood.
template <class Value, std::uint32_t ValueId>
struct Guarded {
  std::int16_t id;
  std::optional<Value> condition;
  BOOST_DESCRIBE_CLASS(Guarded, (), (id, condition), (), ())
};

template <class T>
Error error_of(std::string_view payload) {
  T sample{};
  return Codec<T>::deserialize(hex(payload), sample).error();
}

template <class T>
void check_bytes(const T& sample, Representation as, std::string_view little, std::string_view big) {
  CHECK(payload_of(sample, as) == hex(native_order == ByteOrder::little ? little : big));
  CHECK((sample_from<T>(hex(little)) == sample));
  CHECK((sample_from<T>(hex(big)) == sample));
}

}  // namespace

template <>
struct rtpskit::Topic<Later> {
  static constexpr auto extensibility = Extensibility::mutable_;
  static constexpr auto representation = Representation::xcdr1;
  using key = Key<&Later::id>;
  using ids = Ids<Id<&Later::note, 0x12345>, Id<&Later::id, 10>>;
  using must_understand = Fields<&Later::vital>;
};

template <class Name>
struct rtpskit::Topic<Named<Name>> {
  using key = Key<&Named<Name>::name>;
  static constexpr bool unbounded_key = true;
};

template <class Value, std::uint32_t ValueId>
struct rtpskit::Topic<Guarded<Value, ValueId>> {
  using T = Guarded<Value, ValueId>;
  static constexpr auto extensibility = Extensibility::mutable_;
  using ids = Ids<Id<&T::id, 10>, Id<&T::condition, ValueId>>;
  using must_understand = Fields<&T::condition>;
};

static_assert(default_representation<ours::Reading> == xcdr1 && default_representation<Maybe> == xcdr2);
static_assert(default_representation<Tagged> == xcdr2 && default_representation<Later> == xcdr1);

TEST_CASE("a union holds the one member that its discriminator selects") {
  ours::Reading reading;
  CHECK(reading.discriminator() == 1);
  reading.set<"count">(9);
  CHECK(reading.discriminator() == 3);
  CHECK(reading.get<"level">() == nullptr);
  reading.select(1);
  CHECK(*reading.get<"count">() == 9);
  reading.select(7);
  CHECK(reading.get<"count">() == nullptr);
  CHECK(ours::Choice{}.discriminator() == ours::Color::green);
}

TEST_CASE("a union is its discriminator and then its member, if any") {
  ours::Reading reading;
  reading.set<"level">(2.0);
  check_bytes(reading, xcdr1, "00010000 0200 000000000000 0000000000000040",
              "00000000 0002 000000000000 4000000000000000");
  reading.select(7);
  check_bytes(reading, xcdr2, "00070002 0700 0000", "00060002 0007 0000");
  ours::Choice choice;
  choice.set<"name">("abc");
  check_bytes(choice, xcdr2, "00090000 0c000000 01000000 04000000 61626300",
              "00080000 0000000c 00000001 00000004 61626300");
  CHECK(error_of<ours::Choice>("00090000 04000000 03000000") == Error::invalid_payload);
}

TEST_CASE("an optional member has a flag in XCDR2, and in XCDR1 a header from which alignment counts") {
  check_bytes(Maybe{5, 2.0}, xcdr2, "00070000 01050000 0000000000000040",
              "00060000 01050000 4000000000000000");
  check_bytes(Maybe{{}, 2.0}, xcdr2, "00070000 00000000 0000000000000040",
              "00060000 00000000 4000000000000000");
  check_bytes(Maybe{5, 2.0}, xcdr1, "00010000 00000100 0500000000000000 0000000000000040",
              "00000000 00000001 0500000000000000 4000000000000000");
  check_bytes(Maybe{{}, 2.0}, xcdr1, "00010000 00000000 0000000000000040",
              "00000000 00000000 4000000000000000");
}

TEST_CASE("each member of a mutable struct has a header with its id") {
  const Tagged sample{3, 4, "abc"};
  check_bytes(
      sample, xcdr2,
      "000b0000 24000000 0a000010 03000000 0b000030 0400000000000000 45230140 08000000 04000000 61626300",
      "000a0000 00000024 1000000a 00030000 3000000b 0000000000000004 40012345 00000008 00000004 61626300");
  check_bytes(sample, xcdr1,
              "00030000 0a000400 03000000 0b000800 0400000000000000 017f0800 45230100 08000000 04000000 "
              "61626300 027f0000",
              "00020000 000a0004 00030000 000b0008 0000000000000004 7f010008 00012345 00000008 00000004 "
              "61626300 7f020000");
}

TEST_CASE("older and newer versions of a mutable struct read each other") {
  for (const Representation as : {xcdr1, xcdr2}) {
    Tagged older{1, 2, "stale"};
    REQUIRE(Codec<Tagged>::deserialize(payload_of(Later{{}, {1.5, 2.5}, {}, 3}, as), older));
    CHECK(older == Tagged{3, 7, {}});
    CHECK(sample_from<Later>(payload_of(Tagged{3, 4, "abc"}, as)) == Later{{}, {}, "abc", 3});
    CHECK(Codec<Tagged>::deserialize(payload_of(Later{1, {}, {}, 3}, as), older).error() ==
          Error::invalid_payload);
  }
}

TEST_CASE("an unknown member that must be understood is refused behind XCDR1's long header too") {
  const auto check = []<class T>(T sample) {
    Tagged older;
    CHECK(Codec<Tagged>::deserialize(payload_of(sample, xcdr1), older).error() == Error::invalid_payload);
    CHECK(sample_from<T>(payload_of(sample, xcdr1)).condition == sample.condition);
    sample.condition.reset();
    CHECK(Codec<Tagged>::deserialize(payload_of(sample, xcdr1), older));
  };
  check(Guarded<std::string, 20>{3, "unbounded"});
  check(Guarded<std::uint8_t, 0x4000>{3, 1});

  // A writer that flags the list's end flags every long header, and has the member's own flag in the id.
  const std::string start = "00030000 0a400200 03000000 017f0800 ";
  CHECK(error_of<Tagged>(start + "14000000 04000000 01000000 027f0000") == Error::none);
  CHECK(error_of<Tagged>(start + "14000040 04000000 01000000 027f0000") == Error::invalid_payload);
  CHECK(error_of<Tagged>(start + "14000000 04000000 01000000 023f0000") == Error::invalid_payload);
}

TEST_CASE("a member that comes twice, or is longer than its struct, is refused") {
  CHECK(error_of<Tagged>("000b0000 08000000 0a000010 03000000") == Error::none);
  CHECK(error_of<Tagged>("000b0000 10000000 0a000010 03000000 0a000010 04000000") == Error::invalid_payload);
  CHECK(error_of<Tagged>("000b0000 08000000 63000070 ffffffff") == Error::truncated_payload);
  CHECK(error_of<Tagged>("00030000 0a000400 03000000 023f0000") == Error::none);
  CHECK(error_of<Tagged>("00030000 0a000400 03000000") == Error::truncated_payload);
  CHECK(error_of<Tagged>("00070000 08000000 0a000010 03000000") == Error::unsupported_encoding);
}

TEST_CASE("a mutable struct without its key is refused, not given to the default key's instance") {
  CHECK(error_of<Tagged>("000b0000 0c000000 0b000030 0400000000000000") == Error::invalid_payload);
}

TEST_CASE("a mutable struct's key is in the order of its ids, and is read with member headers or without") {
  ours::Evolving sample{};
  sample.id = 1;
  sample.owner.id = 2;
  CHECK(hash_of(sample) == hex("0002 0001 00000000 00000000 00000000"));
  CHECK(key_from<Tagged>(hex("000b0002 0300 0000")).id == 3);
  CHECK(key_from<Tagged>(hex("000b0002 06000000 0a000090 0300 0000")).id == 3);
  CHECK(key_from<Tagged>(hex("00030000 0a400200 03000000 023f0000")).id == 3);
}

TEST_CASE("a key of fixed capacity can hash as the unbounded one that it stands for") {
  CHECK(hash_of(Named<BoundedString<4>>{"abc"}) == hash_of(Named<std::string>{"abc"}));
}

TEST_CASE("bitmasks and enums take the bytes that their bit_bound needs") {
  check_bytes(One<ours::Lights>{ours::Lights::rear & ~ours::Lights::front}, xcdr1, "00010002 0001 0000",
              "00000002 0100 0000");
  check_bytes(One<ours::Gear>{ours::Gear::reverse}, xcdr1, "00010003 ff000000", "00000003 ff000000");
  CHECK(error_of<One<ours::Gear>>("00010003 00000000") == Error::invalid_payload);
}

TEST_CASE("a wide string has the form that its type names") {
  check_bytes(One<std::u16string>{u"a\u30cf"}, xcdr1, "00010000 04000000 6100cf30",
              "00000000 00000004 006130cf");
  check_bytes(One<std::u32string>{U"\u30cf"}, xcdr1, "00010000 01000000 cf300000",
              "00000000 00000001 000030cf");
  check_bytes(One<RosWString<>>{u"\u30cf"}, xcdr1, "00010000 01000000 cf300000",
              "00000000 00000001 000030cf");
  check_bytes(One<FastCdr2WString<>>{u"a\u30cf"}, xcdr1, "00010000 02000000 6100cf30",
              "00000000 00000002 006130cf");
  CHECK(error_of<One<std::u16string>>("00010000 03000000 6100cf30") == Error::invalid_payload);
  CHECK(error_of<One<BoundedString<1, char16_t>>>("00010000 04000000 6100cf30") == Error::bound_exceeded);
  CHECK(error_of<One<RosWString<>>>("00010000 01000000 00000100") == Error::invalid_payload);
}

TEST_CASE("a bounded sequence on the heap is neither written nor read past its bound") {
  using Few = One<BoundedVector<std::uint8_t, 2>>;
  CHECK(Codec<Few>::size({{1, 2, 3}}, xcdr1).error() == Error::bound_exceeded);
  CHECK(error_of<Few>("00010000 03000000 01020300") == Error::bound_exceeded);
  CHECK(error_of<Few>("00010000 02000000 01020000") == Error::none);
}
