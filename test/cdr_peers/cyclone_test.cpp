// Our payloads and keys against Cyclone DDS's serializer, on the types that idlc generates.

#include "cyclone.hpp"
#include <cyclone_list.hpp>

using namespace samples;

namespace {

constexpr unsigned seeds = 50;

template <class T>
T random_sample(unsigned seed) {
  fuzz::Random random{seed};
  return fuzz::random_sample<T>(random);
}

template <class T>
void check_keys(const T& sample) {
  const Cyclone cyclone{sample};
  REQUIRE(rtpskit::detail::KeyFitsHash<T> == cyclone.key_fits_hash());
  REQUIRE(hash_of(sample) == cyclone.key_hash());
  for (const Representation as : cyclone.representations()) {
    CAPTURE(as);
    REQUIRE(key_payload_of(sample, as) == cyclone.key_payload(as));
    REQUIRE(hash_of(key_from<T>(cyclone.key_payload(as))) == cyclone.key_hash());
    Cyclone receiver{T{}};
    receiver.read(key_payload_of(sample, as), as, /*just_key=*/true);
    REQUIRE(receiver.key_hash() == cyclone.key_hash());
  }
}

template <class T>
void check_payloads(const T& sample) {
  const Cyclone cyclone{sample};
  CHECK(rtpskit::detail::default_representation<T> == (cyclone.allows_xcdr1() ? xcdr1 : xcdr2));
  for (const Representation as : cyclone.representations()) {
    CAPTURE(as);
    // A mutable struct's writer may choose among several ways to give a member's length.
    if (!rtpskit::cdr::detail::holds<T, rtpskit::cdr::detail::IsMutable>)
      REQUIRE(payload_of(sample, as) == cyclone.payload(as));
    REQUIRE((sample_from<T>(cyclone.payload(as)) == sample));
    REQUIRE((sample_from<T>(cyclone.big_endian_payload(as)) == sample));
    Cyclone receiver{T{}};
    receiver.read(payload_of(sample, as), as);
    REQUIRE(receiver.payload(as) == cyclone.payload(as));
  }
}

/// Each side reads the other's `sent` as `expected`.
template <class Sent, class Received>
void check_versions(const Sent& sent, const Received& expected) {
  REQUIRE((sample_from<Received>(Cyclone{sent}.payload(xcdr2)) == expected));
  Cyclone receiver{Received{}};
  receiver.read(payload_of(sent, xcdr2), xcdr2);
  REQUIRE(receiver.payload(xcdr2) == Cyclone{expected}.payload(xcdr2));
}

ours::Part older_version(const ours::NewerPart& part) { return {part.tag, part.value}; }
ours::NewerPart newer_version(const ours::Part& part) { return {part.tag, part.value, ""}; }

}  // namespace

TEMPLATE_TEST_CASE("payloads equal Cyclone's, and each side reads the other's", "", ours::Everything,
                   ours::Older, ours::Newer, ours::Holder) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    check_payloads(Random{seed}.make<TestType>());
  }
}

TEMPLATE_TEST_CASE("key payloads and XCDR1 key hashes equal Cyclone's", "", ours::ShortKey, ours::WideKey,
                   ours::TextKey, ours::BoundedKey, ours::NestedKey, ours::Older, ours::Holder) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    check_keys(Random{seed}.make<TestType>());
  }
}

TEMPLATE_LIST_TEST_CASE("a type from rtpskit-gen crosses to and from that of idlc", "", GeneratedTypes) {
  const std::string name = rtpskit::Topic<TestType>::type_name;
  CAPTURE(name);
  const dds_topic_descriptor_t& theirs = ToCyclone::descriptor(TestType{});
  CHECK(theirs.m_typename == (name.starts_with("fleet::") ? "peer::" + name : name));
  REQUIRE(rtpskit::detail::Keyed<TestType> == (theirs.m_nkeys > 0));
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    check_payloads(random_sample<TestType>(seed));
    if constexpr (rtpskit::detail::Keyed<TestType>) check_keys(random_sample<TestType>(seed));
  }
}

TEST_CASE("older and newer versions of an appendable type cross to and from Cyclone") {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    const auto newer = Random{seed}.make<ours::Newer>();
    ours::Older older{newer.group, newer.id, older_version(newer.piece), {}, newer.last};
    for (const auto& part : newer.parts) older.parts.push_back(older_version(part));
    ours::Newer widened{older.group, older.id, newer_version(older.piece), {}, older.last, 0, {}};
    for (const auto& part : older.parts) widened.parts.push_back(newer_version(part));
    check_versions(newer, older);
    check_versions(older, widened);

    const auto derived = random_sample<fleet::Sparser>(seed);
    const fleet::Sparse& base = derived;
    check_versions(derived, base);
    check_versions(base, fleet::Sparser{base});
  }
}

TEST_CASE("older and newer versions of a mutable type cross to and from Cyclone") {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    const auto before = random_sample<fleet::Before>(seed);
    check_versions(before, fleet::After{.spot = before.spot, .name = before.name, .id = before.id});
    const auto after = random_sample<fleet::After>(seed);
    check_versions(after, fleet::Before{.id = after.id, .name = after.name, .spot = after.spot});
  }
}
