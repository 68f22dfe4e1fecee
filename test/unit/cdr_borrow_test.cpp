#include <random>
#include <rtpskit/cdr/described_codec.hpp>
#include "catch.hpp"

using namespace rtpskit;

namespace {

using Bytes = std::vector<std::uint8_t>;

struct Owned {
  std::uint32_t id = 0;
  std::string name;
  Bytes bytes;
  std::vector<std::string> tags;
};
BOOST_DESCRIBE_STRUCT(Owned, (), (id, name, bytes, tags))

struct Borrowed {
  std::uint32_t id = 0;
  std::string_view name;
  ByteView bytes;
  std::vector<std::string_view> tags;
};
BOOST_DESCRIBE_STRUCT(Borrowed, (), (id, name, bytes, tags))

struct Derived : Borrowed {};
BOOST_DESCRIBE_STRUCT(Derived, (Borrowed), ())

struct Tree {
  std::vector<Tree> children;
  std::array<BoundedSequence<ByteView, 2>, 2> leaves;
};
BOOST_DESCRIBE_STRUCT(Tree, (), (children, leaves))

struct Outer {
  Borrowed inner;
};
BOOST_DESCRIBE_STRUCT(Outer, (), (inner))

struct Versioned {
  std::uint32_t id = 0;
  std::string_view name = "unnamed";
  ByteView bytes;
};
BOOST_DESCRIBE_STRUCT(Versioned, (), (id, name, bytes))

}  // namespace

template <>
struct rtpskit::Topic<Borrowed> {
  using key = Key<&Borrowed::id>;
};
template <>
struct rtpskit::Topic<Outer> {
  using key = Key<&Outer::inner>;
};
template <>
struct rtpskit::Topic<Versioned> {
  static constexpr auto extensibility = Extensibility::appendable;
};

static_assert(BorrowsPayload<Borrowed> && BorrowsPayload<Derived> && BorrowsPayload<Tree> &&
              BorrowsPayload<Outer>);
static_assert(!BorrowsPayload<Owned> && !BorrowsPayload<int>);
static_assert(max_payload_size<Versioned> == unlimited);

namespace {

template <class T>
Bytes payload_of(const T& sample, Representation as) {
  const auto size = Codec<T>::size(sample, as);
  REQUIRE(size);
  Bytes payload(*size, 0xaa);
  Codec<T>::serialize(sample, as, payload);
  return payload;
}

bool same(const Borrowed& a, const Owned& b) {
  return a.id == b.id && a.name == b.name && std::ranges::equal(a.bytes, b.bytes) &&
         std::ranges::equal(a.tags, b.tags);
}

}  // namespace

TEST_CASE("borrowed fields are written as those that own") {
  const auto as = GENERATE(Representation::xcdr1, Representation::xcdr2);
  const Bytes bytes{1, 2, 3, 4, 5};
  const std::string_view without_nul{"abcdef", 2};
  CHECK(payload_of(Borrowed{7, without_nul, bytes, {"x", {}}}, as) ==
        payload_of(Owned{7, "ab", bytes, {"x", ""}}, as));
  CHECK(payload_of(Borrowed{}, as) == payload_of(Owned{}, as));
}

TEST_CASE("borrowed fields point into the payload, and an empty one replaces what was there") {
  const Bytes big_endian{0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0, 3, 'a', 'b',
                         0, 0, 0, 0, 0, 2, 8, 9, 0, 0, 0, 0, 0,   0};
  Borrowed sample;
  REQUIRE(Codec<Borrowed>::deserialize(big_endian, sample));
  CHECK(same(sample, {7, "ab", {8, 9}, {}}));
  CHECK(static_cast<const void*>(sample.name.data()) == &big_endian[12]);
  CHECK(static_cast<const void*>(sample.bytes.data()) == &big_endian[20]);

  const Bytes empty = payload_of(Owned{}, Representation::xcdr2);
  REQUIRE(Codec<Borrowed>::deserialize(empty, sample));
  CHECK(same(sample, {}));
}

TEST_CASE("borrowed fields that an older version lacks get their defaults") {
  const Bytes older{0, 1, 0, 0, 7, 0, 0, 0};
  Versioned sample{1, "stale", older};
  REQUIRE(Codec<Versioned>::deserialize(older, sample));
  CHECK(sample.name == "unnamed");
  CHECK(sample.bytes.empty());
}

TEST_CASE("a key may be a struct that borrows only outside its own key") {
  CHECK(Codec<Outer>::key_hash({{7, "a", {}, {}}}) == Codec<Borrowed>::key_hash({7, "b", {}, {}}));
}

TEST_CASE("a damaged payload means the same whether it is borrowed or copied") {
  const auto as = GENERATE(Representation::xcdr1, Representation::xcdr2);
  const Bytes intact = payload_of(Owned{7, "name", {1, 2, 3}, {"a", "bc"}}, as);
  std::mt19937 random{1};
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    const std::size_t size = round % 2 == 0 ? intact.size() : 1 + random() % intact.size();
    Bytes payload(intact.data(), intact.data() + size);
    payload[random() % size] = static_cast<std::uint8_t>(random() % (round % 3 == 0 ? 256 : 12));
    Owned owned;
    Borrowed borrowed;
    const Error error = Codec<Owned>::deserialize(payload, owned).error();
    REQUIRE(Codec<Borrowed>::deserialize(payload, borrowed).error() == error);
    if (error != Error::none) continue;
    REQUIRE(same(borrowed, owned));
    ++accepted;
  }
  CHECK(accepted > 500);
}
