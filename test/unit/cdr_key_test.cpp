#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/cdr/md5.hpp>
#include <rtpskit/cdr/raw.hpp>
#include "../cdr_peers/samples.hpp"
#include "../cdr_peers/types.hpp"
#include "catch.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace samples;

static_assert(KeyFitsHash<ours::ShortKey> && KeyFitsHash<ours::BoundedKey> && KeyFitsHash<ours::Older>);
static_assert(Keyed<ours::WideKey> && !KeyFitsHash<ours::WideKey> && !KeyFitsHash<ours::TextKey>);
static_assert(max_key_payload_size<ours::ShortKey> == 20 && max_key_payload_size<ours::WideKey> == 24);
static_assert(max_key_payload_size<ours::TextKey> == unlimited);

namespace {

Bytes md5(const Bytes& bytes, std::size_t piece = unlimited) {
  cdr::detail::Md5 state;
  for (ByteView rest = bytes; !rest.empty();) {
    const std::size_t size = std::min(piece, rest.size());
    state.update(rest.first(size));
    rest = rest.subspan(size);
  }
  const auto digest = state.finish();
  return {digest.begin(), digest.end()};
}

template <class T>
Error error_of(std::string_view payload) {
  T sample{};
  return Codec<T>::deserialize_key(hex(payload), sample).error();
}

struct Named {
  std::string name;
};
BOOST_DESCRIBE_STRUCT(Named, (), (name))

struct Labelled {
  std::array<BoundedString<1>, 2> labels;
  std::array<ours::Color, 1> colors{};
};
BOOST_DESCRIBE_STRUCT(Labelled, (), (labels, colors))

struct Unit {
  std::uint32_t id = 0;
  std::uint32_t load = 0;
};
BOOST_DESCRIBE_STRUCT(Unit, (), (id, load))

struct Slot {
  Unit unit;
  std::uint32_t place = 0;
};
BOOST_DESCRIBE_STRUCT(Slot, (), (unit, place))

template <class T>
Bytes hash_in(KeyHashForm form, const T& sample) {
  const KeyHash hash = Codec<T>::KeyHashes::hash(form, sample);
  return {hash.bytes.begin(), hash.bytes.end()};
}

}  // namespace

template <>
struct rtpskit::Topic<Named> : ours::Appendable {
  using key = Key<&Named::name>;
};

template <>
struct rtpskit::Topic<Labelled> {
  using key = Key<&Labelled::labels, &Labelled::colors>;
};

template <>
struct rtpskit::Topic<Unit> {
  using key = Key<&Unit::id>;
};

template <>
struct rtpskit::Topic<Slot> {
  using key = Key<&Slot::unit, &Slot::place>;
};

// Most keys have one form, and their endpoints no code for any other.
static_assert(!HasKeyHashForms<Unit> && !HasXTypesKey<Unit> && !HasPaddedKey<Unit>);
static_assert(!HasKeyHashForms<Named> && HasXTypesKey<Named> && !HasPaddedKey<Named>);

TEST_CASE("MD5 agrees with md5sum around the ends of blocks, in pieces of any size") {
  const auto [length, digest] = GENERATE(table<std::size_t, const char*>({
      {0, "d41d8cd98f00b204e9800998ecf8427e"},
      {1, "0cc175b9c0f1b6a831c399e269772661"},
      {55, "ef1772b6dff9a122358552954ad0df65"},
      {56, "3b0c8ac703f828b04c6c197006d17218"},
      {63, "b06521f39153d618550606be297466d5"},
      {64, "014842d480b571495a4a0363793f7367"},
      {65, "c743a45e0d2e6a95cb859adae0248435"},
      {200, "887f30b43b2867f4a9accceee7d16e6c"},
  }));
  for (const std::size_t piece : {1U, 7U, 64U, 1000U}) CHECK(md5(Bytes(length, 'a'), piece) == hex(digest));
}

TEST_CASE("a key of at most 16 bytes is its own hash") {
  CHECK(hash_of(ours::ShortKey{1, "no key", 2, ours::Color::blue, {3, 4}}) ==
        hex("01000000 00000002 00000002 0003 0004"));
  CHECK(hash_of(ours::BoundedKey{"ab", 9}) == hex("00000003 616200 000000000000000000"));
  CHECK(hash_of(ours::Older{1, 2, {}, {}, 3}) == hex("0100000000000000 0000000000000002"));
}

TEST_CASE("a key that could be longer is digested, however short it is") {
  CHECK(hash_of(ours::TextKey{9, "", 1}) == md5(hex("00000001 00 000000 0000000000000001")));
  CHECK(hash_of(ours::WideKey{1, 2, 3, 9.0}) == md5(hex("00000001 00000000 0000000000000002 00000003")));
}

TEST_CASE("a nested struct gives its key fields, or all if it has none") {
  CHECK(hash_of(ours::NestedKey{9, {"a", 9}, {1, 1.0, 2}}) ==
        md5(hex("00000002 6100 01 00 3ff0000000000000 0002")));
}

TEST_CASE("a hash gives back its key, and the other fields' defaults") {
  ours::ShortKey target{9, "used", 9, ours::Color::red, {9, 9}};
  const ours::ShortKey key{1, "", -2, ours::Color::blue, {3, 4}};
  KeyHash hash = Codec<ours::ShortKey>::key_hash(key);
  REQUIRE(Codec<ours::ShortKey>::key_from_hash(hash, target));
  CHECK(target == key);

  hash.bytes.fill(0xff);
  CHECK(Codec<ours::ShortKey>::key_from_hash(hash, target).error() == Error::invalid_payload);
  ours::BoundedKey text{};
  CHECK(Codec<ours::BoundedKey>::key_from_hash(hash, text).error() == Error::truncated_payload);
}

TEST_CASE("a key payload holds the key fields alone, with no DHEADER") {
  const Representation as = GENERATE(xcdr1, xcdr2);
  const Bytes little =
      hex(as == xcdr1 ? "00010000 0100000000000000 0200000000000000" : "00090000 01000000 0200000000000000");
  const Bytes big =
      hex(as == xcdr1 ? "00000000 0100000000000000 0000000000000002" : "00080000 01000000 0000000000000002");
  CHECK(key_payload_of(ours::Older{1, 2, {9, 9.0}, {}, 9}, as) ==
        (native_order == ByteOrder::little ? little : big));
  CHECK(key_from<ours::Older>(little) == ours::Older{1, 2, {}, {}, 0});
  CHECK(key_from<ours::Older>(big) == ours::Older{1, 2, {}, {}, 0});
}

TEST_CASE("a key payload with DHEADERs is not mistaken for one without") {
  CHECK(key_from<ours::Older>(hex("00090000 0c000000 01000000 0200000000000000")) ==
        ours::Older{1, 2, {}, {}, 0});
  CHECK(key_from<ours::Holder>(hex("00070000 0c000000 01000000 000000000000f03f")).piece ==
        ours::Part{1, 1.0});
  CHECK(error_of<ours::Older>("00090000 ff000000 01000000 0200000000000000") == Error::invalid_payload);
}

TEST_CASE("a DHEADER is not mistaken for the length of a key's string") {
  CHECK(key_from<Named>(hex("00090001 07000000 03000000 616200 00")).name == "ab");
  CHECK(key_from<Named>(hex("00090001 03000000 616200 00")).name == "ab");
  CHECK(Codec<Named>::key_size({{"a\0b", 3}}, xcdr2).error() == Error::invalid_payload);
}

TEST_CASE("a sample with a NUL in its key is neither written nor read") {
  CHECK(Codec<Named>::size({{"a\0b", 3}}, xcdr2).error() == Error::invalid_payload);
  Named target;
  CHECK(Codec<Named>::deserialize(hex("00090000 08000000 04000000 61626300"), target));
  CHECK(Codec<Named>::deserialize(hex("00090000 08000000 04000000 61006300"), target).error() ==
        Error::invalid_payload);
}

TEST_CASE("a key is never completed with defaults") {
  CHECK(error_of<ours::Older>("00090003 01 000000") == Error::truncated_payload);
  CHECK(error_of<ours::Older>("00090003 01000000 01 000000") == Error::truncated_payload);
  CHECK(error_of<ours::Older>("00010003 01 000000") == Error::truncated_payload);
  CHECK(error_of<ours::TextKey>("00010000 ffffffff") == Error::truncated_payload);
}

TEMPLATE_TEST_CASE("seeded keys survive a round trip", "", ours::ShortKey, ours::TextKey, ours::NestedKey,
                   ours::Holder) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    const auto sample = Random{seed}.make<TestType>();
    const Bytes payload = key_payload_of(sample, seed % 2 == 0 ? xcdr1 : xcdr2);
    REQUIRE(payload.size() <= max_key_payload_size<TestType>);
    REQUIRE(hash_of(key_from<TestType>(payload)) == hash_of(sample));
  }
}

TEST_CASE("a hash in XCDR2 has the DHEADERs of a key's arrays, but Fast DDS has none for enums") {
  const Labelled sample{{"a", "b"}, {ours::Color::blue}};
  const std::string labels = "0000000e 00000002 6100 0000 00000002 6200 0000 ";
  CHECK(hash_in(KeyHashForm::xcdr2, sample) == md5(hex(labels + "00000004 00000002")));
  CHECK(hash_in(KeyHashForm::fast_dds_3, sample) == md5(hex(labels + "00000002")));
}

TEST_CASE("a field of a nested struct that Fast DDS 2 hashes is not mistaken for the next key field") {
  const Slot sample{{8, 5}, 2};
  CHECK(hash_in(KeyHashForm::fast_dds_2, sample) == hex("00000008 00000005 00000002 00000000"));
  Slot key;
  REQUIRE(Codec<Slot>::KeyHashes::read(KeyHashForm::fast_dds_2, {{0, 0, 0, 8, 0, 0, 0, 5, 0, 0, 0, 2}}, key));
  CHECK(hash_of(key) == hash_of(sample));
}

TEST_CASE("a raw payload is sent with the padding that its header counts") {
  CHECK(payload_of(Raw<>{hex("00010003 07")}, xcdr1) == hex("00010003 07 000000"));
  CHECK(payload_of(Raw<>{hex("00010003 07 000000")}, xcdr1) == hex("00010003 07 000000"));
  CHECK(payload_of(Raw<>{hex("00010000 07")}, xcdr1) == hex("00010000 07"));
}
