#include <rtpskit/cdr/described_codec.hpp>
#include "../cdr_peers/samples.hpp"
#include "../cdr_peers/types.hpp"
#include "catch.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace samples;

namespace {

/// A struct around one field. It also shows `Fields` standing in for Boost.Describe.
template <class T>
struct One {
  T value;
  bool operator==(const One&) const = default;
};

enum class Sparse { low = -2, high = 7 };
BOOST_DESCRIBE_ENUM(Sparse, low, high)
enum class Narrow : std::uint8_t {};
enum class Wide : std::uint64_t {};

struct Tree {
  std::vector<Tree> children;
};
BOOST_DESCRIBE_STRUCT(Tree, (), (children))

template <int MaxDepth>
struct Forest {
  std::vector<Tree> children;
};

struct Settings {
  std::uint8_t id = 0;
  std::uint32_t rate = 50;
  std::string name = "unnamed";
  std::int16_t gains[2] = {3, 4};
  bool operator==(const Settings&) const = default;
};
BOOST_DESCRIBE_STRUCT(Settings, (), (id, rate, name, gains))

struct Tag {};
struct Tagged : Tag {
  std::int32_t value;
};
BOOST_DESCRIBE_STRUCT(Tagged, (), (value))

struct Cached {
  std::int32_t value;
  std::int32_t cache;
};
BOOST_DESCRIBE_STRUCT(Cached, (), (value))

struct Extended : ours::Older {
  std::int32_t extra;
};
BOOST_DESCRIBE_STRUCT(Extended, (ours::Older), (extra))

struct Celsius {
  double degrees;
};
BOOST_DESCRIBE_STRUCT(Celsius, (), (degrees))

}  // namespace

template <int MaxDepth>
struct rtpskit::Topic<Forest<MaxDepth>> {
  using fields = Fields<&Forest<MaxDepth>::children>;
  static constexpr int max_depth = MaxDepth;
};
template <class T>
struct rtpskit::Topic<One<T>> {
  using fields = Fields<&One<T>::value>;
};
template <>
struct rtpskit::Topic<Settings> : ours::Appendable {};

namespace {

template <std::uint64_t Allowance>
struct Pages {
  std::vector<BoundedString<65'000>> texts;
};

// None of these is an aggregate of few fields, and none has an unlisted one.
struct Constructed {
  Constructed() = default;
  char a = 0;
  alignas(8) char b = 0;
  double c = 0;
};
BOOST_DESCRIBE_STRUCT(Constructed, (), (c, a, b))

struct Derived : Constructed {
  char d = 0;
};
BOOST_DESCRIBE_STRUCT(Derived, (Constructed), (d))

struct Scan : Constructed {
  float ranges[360];
};
BOOST_DESCRIBE_STRUCT(Scan, (Constructed), (ranges))

struct Virtual {
  virtual ~Virtual() = default;
  char a = 0;
};
BOOST_DESCRIBE_STRUCT(Virtual, (), (a))

class Private {
  char a_ = 0;
  BOOST_DESCRIBE_CLASS(Private, (), (), (), (a_))
};

}  // namespace

static_assert(max_payload_size<Constructed> == 16 && max_payload_size<Derived> == 16 &&
              max_payload_size<Scan> == 1456 && max_payload_size<Virtual> == 8 &&
              max_payload_size<Private> == 8);

template <std::uint64_t Allowance>
struct rtpskit::Topic<Pages<Allowance>> {
  using fields = Fields<&Pages<Allowance>::texts>;
  static constexpr std::uint64_t memory_allowance = Allowance;
};
template <>
struct rtpskit::Topic<Cached> {
  static constexpr bool omits_fields = true;
};

// The example in docs/types.md.
template <>
struct rtpskit::Codec<Celsius> {
  static constexpr std::size_t max_size = 8;

  static auto put(auto out, const Celsius& sample) {
    out.write(static_cast<std::int32_t>(sample.degrees * 1000));
    return out.finish();
  }
  static Result<std::size_t> size(const Celsius& sample, Representation as) {
    return put(cdr::Sizer{as}, sample);
  }
  static void serialize(const Celsius& sample, Representation as, ByteSpan out) {
    put(cdr::Writer{out, as}, sample);
  }

  static Result<> deserialize(ByteView payload, Celsius& target) {
    cdr::Reader in{payload};
    std::int32_t millidegrees = 0;
    in.read(millidegrees);
    target.degrees = millidegrees / 1000.0;
    return in.finish();
  }
};

static_assert(Serializable<ours::Point> && !Keyed<ours::Point> && !Serializable<int> && !Serializable<Tag>);
static_assert(Serializable<Tree> && max_payload_size<Tree> == unlimited);
static_assert(max_payload_size<ours::Point> == 24 && max_payload_size<One<std::string>> == unlimited);
static_assert(max_payload_size<One<std::array<std::array<std::string, 2>, 9>>> == unlimited);
static_assert(max_payload_size<One<BoundedSequence<std::uint8_t, 10'000'000>>> == 10'000'008);
static_assert(max_payload_size<Tagged> == 8 && max_payload_size<Cached> == 8 &&
              max_payload_size<Celsius> == 8);
static_assert(default_representation<Tree> == xcdr1 && default_representation<ours::Everything> == xcdr1);
static_assert(default_representation<One<std::vector<std::array<ours::Holder, 2>>>> == xcdr2);
static_assert(Keyed<Extended> && cdr::Field<Extended>::appendable);
static_assert(cdr::detail::has_unlisted_field<Settings>(
    boost::mp11::mp_pop_front<cdr::detail::Description<Settings>::Members>{}));

namespace {

template <class T>
void check_bytes(const T& sample, Representation as, std::string_view little, std::string_view big) {
  CHECK(payload_of(sample, as) == hex(native_order == ByteOrder::little ? little : big));
  CHECK(sample_from<T>(hex(little)) == sample);
  CHECK(sample_from<T>(hex(big)) == sample);
}

template <class T>
Error error_of(const Bytes& payload) {
  T sample{};
  return Codec<T>::deserialize(payload, sample).error();
}

void append(Bytes& payload, std::size_t number) {
  payload.resize(payload.size() + 4);
  store(&payload[payload.size() - 4], static_cast<std::uint32_t>(number), ByteOrder::little);
}

}  // namespace

TEST_CASE("numbers align to 8 in XCDR1 and to 4 in XCDR2, and the header counts the final padding") {
  const ours::Point point{1, 1.0, -2};
  check_bytes(point, xcdr1, "00010002 01 00000000000000 000000000000f03f feff 0000",
              "00000002 01 00000000000000 3ff0000000000000 fffe 0000");
  check_bytes(point, xcdr2, "00070002 01 000000 000000000000f03f feff 0000",
              "00060002 01 000000 3ff0000000000000 fffe 0000");
}

TEST_CASE("a base's fields come first") {
  check_bytes(ours::Marker{{1, 0.0, 2}, "a"}, xcdr2,
              "00070002 01000000 0000000000000000 0200 0000 02000000 6100 0000",
              "00060002 01000000 0000000000000000 0002 0000 00000002 6100 0000");
}

TEST_CASE("strings keep every byte") {
  check_bytes(One<std::string>{""}, xcdr1, "00010003 01000000 00 000000", "00000003 00000001 00 000000");
  check_bytes(One<std::string>{{"a\0b", 3}}, xcdr1, "00010000 04000000 61006200",
              "00000000 00000004 61006200");
  CHECK(sample_from<One<std::string>>(hex("00010000 00000000")).value.empty());
}

TEST_CASE("only collections of non-primitives are delimited, and only in XCDR2") {
  check_bytes(One<std::vector<bool>>{{true, false}}, xcdr2, "00070002 02000000 0100 0000",
              "00060002 00000002 0100 0000");
  check_bytes(One<std::vector<Sparse>>{{Sparse::low}}, xcdr2, "00070000 08000000 01000000 feffffff",
              "00060000 00000008 00000001 fffffffe");
  check_bytes(One<std::vector<Sparse>>{{Sparse::low}}, xcdr1, "00010000 01000000 feffffff",
              "00000000 00000001 fffffffe");
  check_bytes(One<std::vector<std::byte>>{{std::byte{9}}}, xcdr2, "00070003 01000000 09 000000",
              "00060003 00000001 09 000000");
}

TEST_CASE("nested arrays are one array") {
  check_bytes(
      One<std::array<Narrow, 1>[2]> {}, xcdr2, "00070000 08000000 00000000 00000000",
      "00060000 00000008 00000000 00000000");
  check_bytes(One<std::int16_t[2][2]>{{{1, 2}, {3, 4}}}, xcdr2, "00070000 0100 0200 0300 0400",
              "00060000 0001 0002 0003 0004");
}

TEST_CASE("an empty sequence does not align for its elements") {
  check_bytes(One<std::vector<std::int64_t>>{}, xcdr1, "00010000 00000000", "00000000 00000000");
  check_bytes(One<std::vector<std::int64_t>>{{5}}, xcdr1, "00010000 01000000 00000000 0500000000000000",
              "00000000 00000001 00000000 0000000000000005");
}

TEST_CASE("an appendable struct is delimited in XCDR2 alone") {
  const ours::Part part{1, 1.0};
  check_bytes(part, xcdr2, "00090000 0c000000 01000000 000000000000f03f",
              "00080000 0000000c 01000000 3ff0000000000000");
  check_bytes(part, xcdr1, "00010000 0100000000000000 000000000000f03f",
              "00000000 0100000000000000 3ff0000000000000");
}

TEST_CASE("fields that an older version lacks get their defaults, even in a used sample") {
  const auto payload = GENERATE(as<std::string_view>{}, "00090003 01000000 09 000000", "00010003 09 000000",
                                "00010000 09 000000", "00010000 09");
  CAPTURE(payload);
  Settings settings{1, 2, "used", {5, 6}};
  REQUIRE(Codec<Settings>::deserialize(hex(payload), settings));
  CHECK(settings == Settings{.id = 9});
}

TEST_CASE("fields that a newer version adds are skipped") {
  using Parts = One<std::array<ours::Part, 2>>;
  CHECK(sample_from<Parts>(
            hex("00070003 19000000 0d000000 01000000 000000000000f03f ff 000000 01000000 02 000000")) ==
        Parts{{{{1, 1.0}, {2, 0.0}}}});
  CHECK(sample_from<ours::Part>(hex("00010000 0100000000000000 000000000000f03f ffffffff")) ==
        ours::Part{1, 1.0});
}

TEST_CASE("an appendable struct may not end inside a field, nor in XCDR1 before something else") {
  CHECK(error_of<ours::Part>(hex("00090000 08000000 01000000 00000000 0000f03f")) ==
        Error::truncated_payload);
  CHECK(error_of<ours::Part>(hex("00090000 0d000000 01000000 000000000000f03f")) == Error::truncated_payload);
  CHECK(error_of<ours::Holder>(hex("00010002 01 02 0000")) == Error::truncated_payload);
}

TEST_CASE("a header that does not suit the type is refused") {
  using Byte = One<std::uint8_t>;
  CHECK(error_of<Byte>({}) == Error::truncated_payload);
  CHECK(error_of<Byte>(hex("000100")) == Error::truncated_payload);
  CHECK(error_of<Byte>(hex("00010003")) == Error::truncated_payload);
  for (const char* header : {"00030000", "00050000", "00090000", "000b0000", "01010000"}) {
    CHECK(error_of<Byte>(hex(header + std::string{"01000000 01000000"})) == Error::unsupported_encoding);
  }
  CHECK(error_of<ours::Part>(hex("00070000 01000000 000000000000f03f")) == Error::unsupported_encoding);
  CHECK(Codec<Byte>::size({}, Representation::xml).error() == Error::unsupported_encoding);
}

TEST_CASE("values that the type does not allow are neither read nor written") {
  CHECK(error_of<One<Sparse>>(hex("00010000 01000000")) == Error::invalid_payload);
  CHECK(error_of<One<Narrow>>(hex("00010000 ff000000")) == Error::none);
  CHECK(error_of<One<Narrow>>(hex("00010000 00010000")) == Error::invalid_payload);
  CHECK(error_of<One<ours::Color>>(hex("00010000 01010000")) == Error::invalid_payload);
  CHECK(error_of<One<std::string>>(hex("00010000 02000000 6162")) == Error::invalid_payload);
  CHECK(error_of<One<BoundedString<1>>>(hex("00010000 03000000 616200")) == Error::bound_exceeded);
  CHECK(error_of<One<BoundedSequence<char, 1>>>(hex("00010000 02000000 6162")) == Error::bound_exceeded);
  CHECK(error_of<One<BoundedSequence<std::int16_t, 1>>>(hex("00010000 02000000 01000200")) ==
        Error::bound_exceeded);
  CHECK(Codec<One<Sparse>>::size({Sparse{1}}, xcdr1).error() == Error::invalid_payload);
  CHECK(Codec<One<Wide>>::size({Wide{1ULL << 32U}}, xcdr1).error() == Error::invalid_payload);
}

TEMPLATE_TEST_CASE("a length beyond the payload reserves nothing", "", std::string, std::vector<std::byte>,
                   std::vector<std::int64_t>, std::vector<bool>, std::vector<ours::Point>) {
  for (const char* length : {"ffffffff", "00000080", "00000020", "00010000"}) {
    One<TestType> sample{};
    const Bytes payload = hex(std::string{"00010000"} + length + "00000000 0000000000000000");
    CHECK(Codec<One<TestType>>::deserialize(payload, sample).error() == Error::truncated_payload);
    CHECK(sample.value.capacity() == TestType{}.capacity());
  }
}

TEST_CASE("elements that are small on the wire and large in memory cannot exhaust it") {
  using Roomy = One<std::vector<std::vector<BoundedString<65'000>>>>;
  const auto empty_strings = [](std::size_t rows, std::size_t columns) {
    Bytes payload = hex("00010000");
    append(payload, rows);
    for (std::size_t row = 0; row < rows; ++row) {
      append(payload, columns);
      payload.resize(payload.size() + 4 * columns);
    }
    return payload;
  };
  CHECK(error_of<Roomy>(empty_strings(2, 100)) == Error::none);
  CHECK(error_of<Roomy>(empty_strings(1, 16'000)) == Error::sample_too_large);
  CHECK(error_of<Roomy>(empty_strings(160, 100)) == Error::sample_too_large);
}

TEST_CASE("a sample that readers would refuse for its memory is not written, unless its type allows more") {
  using Usual = Pages<cdr::memory_allowance>;
  using Generous = Pages<2 * cdr::memory_allowance>;
  const auto texts = [](std::size_t count) { return std::vector<BoundedString<65'000>>(count); };
  for (const std::size_t count : {259U, 260U}) {
    const Bytes payload = payload_of(Generous{texts(count)}, xcdr1);
    CHECK(error_of<Generous>(payload) == Error::none);
    const Error expected = count == 259 ? Error::none : Error::sample_too_large;
    CHECK(error_of<Usual>(payload) == expected);
    CHECK(Codec<Usual>::size({texts(count)}, xcdr1).error() == expected);
  }
}

TEMPLATE_TEST_CASE("samples that each fill another element do not pile up in a reused one", "", std::string,
                   std::vector<char>, std::vector<std::int16_t>) {
  constexpr std::size_t rows = 40;
  constexpr std::size_t row_bytes = cdr::memory_allowance / 16;
  constexpr std::size_t width = sizeof(typename TestType::value_type);
  using Rows = One<std::vector<TestType>>;
  Rows target;
  for (std::size_t row = 0; row < rows; ++row) {
    Rows sample{std::vector<TestType>(rows)};
    sample.value[row].resize(row_bytes / width);
    REQUIRE(Codec<Rows>::deserialize(payload_of(sample, xcdr1), target));
  }
  std::size_t held = 0;
  for (const TestType& row : target.value) held += row.capacity() * width;
  CHECK(held <= cdr::memory_allowance + 2 * row_bytes);
}

TEMPLATE_TEST_CASE_SIG("a recursive type nests to the same limit when written and read", "",
                       ((class T, int Limit), T, Limit), (Tree, 100), (Forest<0>, 0), (Forest<3>, 3),
                       (Forest<300>, 300)) {
  const auto chain = [](int depth) {
    Bytes payload = hex(native_order == ByteOrder::little ? "00010000" : "00000000");
    payload.resize(8 + 4 * static_cast<std::size_t>(depth));
    for (std::size_t at = 4; at + 4 < payload.size(); at += 4) store(&payload[at], 1U, native_order);
    return payload;
  };
  T deepest = sample_from<T>(chain(Limit));
  CHECK(payload_of(deepest, xcdr1) == chain(Limit));
  T deeper;
  deeper.children.push_back({std::move(deepest.children)});
  CHECK(Codec<T>::size(deeper, xcdr1).error() == Error::sample_too_large);
  CHECK(error_of<T>(chain(Limit + 1)) == Error::sample_too_large);
  CHECK(error_of<T>(chain(100'000)) == Error::sample_too_large);
}

TEST_CASE("max_size is what the fullest sample takes") {
  using Nested = One<BoundedSequence<std::array<ours::Holder, 3>, 5>>;
  Nested nested{};
  REQUIRE(nested.value.resize(5));
  CHECK(max_payload_size<Nested> ==
        std::max(payload_of(nested, xcdr1).size(), payload_of(nested, xcdr2).size()));
  using Points = One<std::array<ours::Point, 7>>;
  CHECK(max_payload_size<Points> ==
        std::max(payload_of(Points{}, xcdr1).size(), payload_of(Points{}, xcdr2).size()));
  CHECK(max_payload_size<ours::BoundedKey> == payload_of(ours::BoundedKey{"eleven char", 0}, xcdr1).size());
}

TEST_CASE("a reused sample keeps its memory") {
  ours::Everything large{};
  large.text.assign(100, 'x');
  large.blob.resize(100);
  large.doubles.resize(100);
  large.texts = {large.text};
  ours::Everything small{};
  small.texts = {""};

  auto target = sample_from<ours::Everything>(payload_of(large, xcdr1));
  const auto memory = [&] {
    return std::vector<const void*>{target.text.data(), target.blob.data(), target.doubles.data(),
                                    target.texts[0].data()};
  };
  const auto before = memory();
  for (const auto* sample : {&small, &large}) {
    REQUIRE(Codec<ours::Everything>::deserialize(payload_of(*sample, xcdr1), target));
    CHECK(memory() == before);
  }
}

TEMPLATE_TEST_CASE("seeded samples survive a round trip into a used sample", "", ours::Everything,
                   ours::Newer) {
  TestType target{};
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const auto sample = Random{seed}.make<TestType>();
    REQUIRE(Codec<TestType>::deserialize(payload_of(sample, seed % 2 == 0 ? xcdr1 : xcdr2), target));
    REQUIRE(target == sample);
  }
}

TEST_CASE("a final type refuses every cut-off payload") {
  for (const Representation as : {xcdr1, xcdr2}) {
    Bytes payload = payload_of(Random{1}.make<ours::Everything>(), as);
    payload.resize(payload.size() - std::exchange(payload[3], 0));
    while (!payload.empty()) {
      payload = Bytes{payload.begin(), payload.end() - 1};  // A block of its own, for the sanitizer.
      CAPTURE(as, payload.size());
      REQUIRE(error_of<ours::Everything>(payload) == Error::truncated_payload);
    }
  }
}

TEMPLATE_TEST_CASE("a damaged payload is refused, or gives a sample that can be sent on", "",
                   ours::Everything, ours::Newer) {
  unsigned refused = 0;
  constexpr unsigned seeds = 2000;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    Random random{seed};
    Bytes payload = payload_of(random.make<TestType>(), seed % 2 == 0 ? xcdr1 : xcdr2);
    payload[random.below(payload.size())] = random.make<std::uint8_t>();
    TestType target{};
    if (Codec<TestType>::deserialize(payload, target)) {
      const Bytes again = payload_of(target, xcdr2);
      REQUIRE(payload_of(sample_from<TestType>(again), xcdr2) == again);
    } else {
      ++refused;
    }
  }
  CHECK(refused > 0);
  CHECK(refused < seeds);
}

TEST_CASE("a type's own codec wins over its description") {
  CHECK(payload_of(Celsius{1.5}, xcdr1) == payload_of(One<std::int32_t>{1500}, xcdr1));
  CHECK(sample_from<Celsius>(hex("00000000 000005dc")).degrees == 1.5);
  CHECK(error_of<Celsius>(hex("00000000 00")) == Error::truncated_payload);
}
