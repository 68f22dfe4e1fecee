// Our payloads and key hashes against Fast DDS's serializer, on the types that fastddsgen generates.

#include <fastcdr/Cdr.h>
#include <fastdds_generatedPubSubTypes.h>
#include <fastdds_typesPubSubTypes.h>
#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <fastdds_list.hpp>
#include "../fuzz/random_sample.hpp"
#include "samples.hpp"
#include "types.hpp"

using namespace samples;

namespace {

using eprosima::fastcdr::Cdr;
using eprosima::fastrtps::rtps::SerializedPayload_t;

constexpr unsigned seeds = 50;
constexpr std::uint32_t room = 1U << 17U;

/// Fills Fast DDS's classes from our structs, field by field.
struct ToFast {
#define COPY_FIELD(r, data, field) copy(from.field, to.field());
#define COPY_STRUCT(Name, ...)                                                  \
  static void copy(const ours::Name& from, peer::Name& to) {                    \
    BOOST_PP_SEQ_FOR_EACH(COPY_FIELD, _, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__)) \
  }                                                                             \
  static peer::Name##PubSubType support(const ours::Name&) { return {}; }
  CONFORMANCE_STRUCTS(COPY_STRUCT)

  static void copy(const ours::Marker& from, peer::Marker& to) {
    copy(static_cast<const ours::Point&>(from), static_cast<peer::Point&>(to));
    to.label(from.label);
  }

#include <fastdds_bridge.inc>

  static void copy(const std::string& from, boxed::text& to) { to.boxed_value(from); }
  static void copy(const rtpskit::RosWString<>& from, boxed::wtext& to) { copy(from, to.boxed_value()); }

  template <class T>
  static void copy(const T& from, T& to) {
    to = from;
    // Fast CDR calls through an empty vector's data(), which UBSan refuses if it is null.
    if constexpr (requires { to.reserve(1); }) to.reserve(1);
  }

  template <std::size_t Bound>
  static void copy(const rtpskit::BoundedString<Bound>& from, eprosima::fastrtps::fixed_string<Bound>& to) {
    to = from.c_str();
  }

  template <class From, class To>
    requires(!std::same_as<From, To>)
  static void copy(const From& from, To& to) {
    if constexpr (std::is_enum_v<From> || std::same_as<To, wchar_t>) {
      to = static_cast<To>(from);
    } else if constexpr (std::same_as<To, std::wstring>) {
      to.assign(from.data(), from.data() + from.size());
    } else if constexpr (std::same_as<To, long double>) {
      to = from;
    } else if constexpr (requires { typename To::mapped_type; }) {
      for (const auto& [key, value] : from) copy(value, to[key]);
    } else if constexpr (std::derived_from<From, To>) {
      copy<To>(from, to);
    } else {
      if constexpr (requires { to.resize(0); }) to.resize(from.size());
      for (std::size_t i = 0; i < to.size(); ++i) copy(from[i], to[i]);
    }
  }
};

/// One sample in Fast DDS's hands.
template <class T>
struct Fast {
  explicit Fast(const T& from) : support{ToFast::support(from)} { ToFast::copy(from, sample); }

  /// Fast DDS neither pads the end nor clears padding within, but it starts from zeroed memory.
  Bytes payload() {
    SerializedPayload_t out{room};
    REQUIRE(support.serialize(&sample, &out));
    return {out.data, out.data + out.length};
  }

  Bytes big_endian_payload() const {
    std::vector<char> memory(room);
    eprosima::fastcdr::FastBuffer buffer{memory.data(), memory.size()};
    Cdr out{buffer, Cdr::BIG_ENDIANNESS, Cdr::DDS_CDR};
    out.serialize_encapsulation();
    sample.serialize(out);
    return {memory.data(), memory.data() + out.getSerializedDataLength()};
  }

  void read(const Bytes& payload) {
    SerializedPayload_t in{static_cast<std::uint32_t>(payload.size())};
    std::copy(payload.begin(), payload.end(), in.data);
    in.length = in.max_size;
    REQUIRE(support.deserialize(&in, &sample));
  }

  Bytes key_hash() {
    eprosima::fastrtps::rtps::InstanceHandle_t handle;
    REQUIRE(support.getKey(&sample, &handle, false));
    Bytes hash(16);
    for (std::size_t i = 0; i < hash.size(); ++i) hash[i] = handle.value[i];
    return hash;
  }

  using Support = decltype(ToFast::support(T{}));
  Support support;
  typename Support::type sample;
};

template <class T>
void check_payloads(Fast<T>& fast, const T& sample) {
  REQUIRE(payload_of(sample, xcdr1) == padded(fast.payload()));
  REQUIRE((sample_from<T>(fast.payload()) == sample));
  REQUIRE((sample_from<T>(fast.big_endian_payload()) == sample));
  Fast receiver{T{}};
  receiver.read(payload_of(sample, xcdr1));
  REQUIRE(receiver.payload() == fast.payload());
}

/// The others have test cases of their own.
using CommonTypes =
    boost::mp11::mp_set_difference<GeneratedTypes, boost::mp11::mp_list<fleet::Trailer, fleet::Survey>>;

}  // namespace

// Fast DDS 2.9 treats appendable types as final ones, which is their XCDR1 form.
TEMPLATE_TEST_CASE("XCDR1 payloads equal Fast DDS's, and each side reads the other's", "", ours::Everything,
                   ours::Older, ours::Newer, ours::Holder) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    const auto sample = Random{seed}.make<TestType>();
    Fast fast{sample};
    REQUIRE(payload_of(sample, xcdr1) == padded(fast.payload()));
    REQUIRE(sample_from<TestType>(fast.payload()) == sample);
    REQUIRE(sample_from<TestType>(fast.big_endian_payload()) == sample);
    Fast receiver{TestType{}};
    receiver.read(payload_of(sample, xcdr1));
    if constexpr (std::is_same_v<TestType, ours::Everything>) {
      // Fast DDS does not read these, whoever wrote them: see conformance.idl.
      receiver.sample.text_array(fast.sample.text_array());
      receiver.sample.text_grid(fast.sample.text_grid());
    }
    REQUIRE(receiver.sample == fast.sample);
  }
}

TEMPLATE_LIST_TEST_CASE("a type from rtpskit-gen crosses to and from that of fastddsgen", "", CommonTypes) {
  const std::string name = rtpskit::Topic<TestType>::type_name;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(name, seed);
    fuzz::Random random{seed};
    const auto sample = fuzz::random_sample<TestType>(random);
    Fast fast{sample};
    REQUIRE(fast.support.getName() == (name.starts_with("fleet::") ? "peer::" + name : name));
    check_payloads(fast, sample);
    REQUIRE(rtpskit::detail::Keyed<TestType> == fast.support.m_isGetKeyDefined);
    if constexpr (rtpskit::detail::Keyed<TestType>) REQUIRE(hash_of(sample) == fast.key_hash());
  }
}

TEST_CASE("Fast DDS 2 hashes every field of the elements of a key's array") {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    fuzz::Random random{seed};
    const auto sample = fuzz::random_sample<fleet::Trailer>(random);
    Fast fast{sample};
    check_payloads(fast, sample);
    const auto hash =
        Codec<fleet::Trailer>::KeyHashes::hash(rtpskit::detail::KeyHashForm::fast_dds_2, sample);
    REQUIRE(Bytes(hash.bytes.begin(), hash.bytes.end()) == fast.key_hash());
  }
}

TEST_CASE("an unpacked bitset has the bytes of fastddsgen, and no value that its code would cut") {
  fleet::Switches sample{.level = 7, .is_on = true, .trim = 4095, .count = 0x1abcd};
  peer::fleet::Switches theirs;
  theirs.level(sample.level);
  theirs.is_on(sample.is_on);
  theirs.trim(sample.trim);
  theirs.count(sample.count);
  std::vector<char> memory(room);
  eprosima::fastcdr::FastBuffer buffer{memory.data(), memory.size()};
  Cdr out{buffer, Cdr::DEFAULT_ENDIAN, Cdr::DDS_CDR};
  out.serialize_encapsulation();
  theirs.serialize(out);
  const Bytes payload{memory.data(), memory.data() + out.getSerializedDataLength()};
  CHECK(payload_of(sample, xcdr1) == payload);
  CHECK((sample_from<fleet::Switches>(payload) == sample));

  sample.trim = GENERATE(as<std::int16_t>{}, -1, 4096);
  CHECK(Codec<fleet::Switches>::size(sample, xcdr1).error() == rtpskit::Error::invalid_payload);
}

// The bytes are not compared, since Fast CDR leaves the padding of an x87 number undefined.
TEST_CASE("a long double crosses to and from that of fastddsgen") {
  const fleet::Survey sample{1, 1.0L / 3, {-1e4000L, 0.1L, std::numeric_limits<long double>::denorm_min()}};
  Fast fast{sample};
  CHECK(payload_of(sample, xcdr1).size() == fast.payload().size());
  CHECK((sample_from<fleet::Survey>(fast.payload()) == sample));
  CHECK((sample_from<fleet::Survey>(fast.big_endian_payload()) == sample));
  Fast receiver{fleet::Survey{}};
  receiver.read(payload_of(sample, xcdr1));
  CHECK((receiver.sample == fast.sample));
}

// NestedKey is absent: fastddsgen 2.3 hashes all of a nested struct, even fields that are not its key.
TEMPLATE_TEST_CASE("key hashes equal Fast DDS's", "", ours::ShortKey, ours::WideKey, ours::TextKey,
                   ours::BoundedKey, ours::Older, ours::Holder) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    const auto sample = Random{seed}.make<TestType>();
    const Bytes hash = Fast{sample}.key_hash();
    REQUIRE(hash_of(sample) == hash);
    if constexpr (rtpskit::detail::KeyFitsHash<TestType>) {
      rtpskit::KeyHash received;
      std::copy(hash.begin(), hash.end(), received.bytes.begin());
      TestType key{};
      REQUIRE(Codec<TestType>::key_from_hash(received, key));
      REQUIRE(key_payload_of(key, xcdr1) == key_payload_of(sample, xcdr1));
    }
  }
}
