// Maps, bitsets, long doubles, mutable unions, external members and keys within collections. Bytes that name
// a peer are from a run of its serializer: Cyclone DDS 11.0 or Fast CDR 2.3.

#include "../cdr_peers/dialects.hpp"
#include "../cdr_peers/extended_types.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace samples;
using namespace ours;

namespace {

template <class T>
struct Only {
  T value{};
  bool operator==(const Only&) const = default;
  BOOST_DESCRIBE_CLASS(Only, (), (value), (), ())
};

template <class T>
Error error_on_reading(std::string_view payload) {
  T sample{};
  return Codec<T>::deserialize(hex(payload), sample).error();
}

template <class T>
Error error_on_writing(const T& sample) {
  return Codec<T>::size(sample, xcdr2).error();
}

long double binary128(const std::string& big_endian) {
  return sample_from<Only<long double>>(hex("00000000" + big_endian)).value;
}

Plan plan_with_text() {
  Plan plan{{}, 2.0};
  plan.first.set<"text">("hi");
  return plan;
}

Chain chain_of(std::size_t links) {
  Chain chain;
  for (; links > 0; --links) chain = Chain{1, chain};
  return chain;
}

Bytes hash_in(KeyHashForm form, const Cart& cart) {
  const KeyHash hash = Codec<Cart>::KeyHashes::hash(form, cart);
  return {hash.bytes.begin(), hash.bytes.end()};
}

Bytes md5(std::string_view digits) {
  cdr::detail::Md5 state;
  state.update(hex(digits));
  const auto digest = state.finish();
  return {digest.begin(), digest.end()};
}

const Cart cart{{{{1, 2, 3}, {4, 5, 6}}}, 7, {{8, 9}}};
const Cart key_of_cart{{{{1, 0, 3}, {4, 0, 6}}}, 0, {{0, 9}}};

}  // namespace

static_assert(HasDialects<Tables> && HasDialects<Plan>);
static_assert(!HasDialects<Only<std::map<int, int>>> && !HasDialects<Only<std::map<int, std::string>>>);

TEST_CASE("a map has a DHEADER unless its key and value are primitive, or for Fast CDR 2 its value") {
  const Tables tables{{{1, 2}}, {{"a", 3}}, {{4, "b"}}, {{5, Color::green}}};
  const std::string numbers = "01000000 01000000 02000000 ";
  const std::string by_name = "01000000 02000000 61000000 03000000 ";
  const std::string texts = "01000000 04000000 02000000 62000000 ";
  const std::string colors = "01000000 05000000 01000000";
  check_form(fast_cdr, tables, xcdr1, "00010000" + numbers + by_name + texts + colors);
  check_form(fast_cdr, tables, xcdr2, "00070000" + numbers + by_name + "0e000000" + texts + colors);
  check_form(standard, tables, xcdr2,
             "00070000" + numbers + "10000000" + by_name + "0e000000" + texts + "0c000000" + colors);
}

TEST_CASE("a map's keys may come in any order, but not twice, and its bound holds") {
  using Small = Only<BoundedMap<std::uint8_t, std::uint8_t, 2>>;
  CHECK((sample_from<Small>(hex("00010000 02000000 0506 0304")) == Small{{{3, 4}, {5, 6}}}));
  CHECK(error_on_reading<Small>("00010000 02000000 0506 0504") == Error::invalid_payload);
  CHECK(error_on_reading<Small>("00010000 03000000 0102 0304 0506") == Error::bound_exceeded);
  CHECK(error_on_writing(Small{{{1, 2}, {3, 4}, {5, 6}}}) == Error::bound_exceeded);
  CHECK(error_on_reading<Tables>("00010000 ffffff7f 01000000") == Error::truncated_payload);
}

TEST_CASE("a map's entries count towards the memory allowance before they are allocated") {
  using Large = Only<std::map<std::uint8_t, BoundedString<1'000'000>>>;
  CHECK(error_on_reading<Large>("00010000 14000000" + std::string(320, '0')) == Error::sample_too_large);
  Large sample;
  for (std::uint8_t key = 0; key < 20; ++key) sample.value[key];
  CHECK(error_on_writing(sample) == Error::sample_too_large);
}

TEST_CASE("a bitset is the smallest number that holds it, as in Fast CDR 2") {
  const Only<Register> sample{{5, true, -2}};
  check_form(fast_cdr, sample, xcdr1, "00010000 0dfe0f00");
  check_form(standard, sample, xcdr2, "00070000 0dfe0f00");
  // The bits that belong to no field are set here.
  CHECK((sample_from<Only<Register>>(hex("00000000 fffffefd")) == sample));
}

TEST_CASE("a value that is too wide for its bitfield is refused") {
  CHECK(error_on_writing(Only<Register>{{7, false, -2048}}) == Error::none);
  CHECK(error_on_writing(Only<Register>{{0, false, 2047}}) == Error::none);
  CHECK(error_on_writing(Only<Register>{{8, false, 0}}) == Error::invalid_payload);
  CHECK(error_on_writing(Only<Register>{{0, false, 2048}}) == Error::invalid_payload);
  CHECK(error_on_writing(Only<Register>{{0, false, -2049}}) == Error::invalid_payload);
}

TEST_CASE("a long double is binary128, and a sequence of them has no DHEADER") {
  check_form(standard, Only<std::vector<long double>>{{-1.5L}}, xcdr1,
             "00010000 01000000 00000000 00000000 00000000 00000000 0080ffbf");
  check_form(standard, Only<std::vector<long double>>{{-1.5L}}, xcdr2,
             "00070000 01000000 00000000 00000000 00000000 0080ffbf");
  CHECK(binary128("40000000 00000000 10000000 00000000") == 2 + 0x1p-51L);
  CHECK(std::isinf(binary128("7fff0000 00000000 00000000 00000000")));
  CHECK(std::isnan(binary128("7fff0000 00000000 00000000 00000001")));
  CHECK(std::signbit(binary128("80000000 00000000 00000000 00000000")));
  const bool is_narrower = std::numeric_limits<long double>::digits < 113;
  CHECK(error_on_reading<Only<long double>>("00000000 7ffeffff ffffffff ffffffff ffffffff") ==
        (is_narrower ? Error::invalid_payload : Error::none));
}

#ifdef __x86_64__
TEST_CASE(
    "a long double has the bytes of the compiler's __float128, and an X87LongDouble those of its memory") {
  using Limits = std::numeric_limits<long double>;
  const long double value =
      GENERATE(0.0L, -0.0L, 1.0L / 3, -1e4000L, Limits::max(), Limits::min(), Limits::min() / 3,
               Limits::denorm_min(), -Limits::infinity(), Limits::quiet_NaN());
  const auto check = [&]<class T>(Only<T> sample, const void* memory, std::size_t size) {
    Bytes expected = hex("00010000 00000000 00000000 00000000 00000000");
    std::memcpy(&expected[4], memory, size);
    CHECK(payload_of(sample, xcdr1) == expected);
    CHECK(payload_of(sample_from<Only<T>>(expected), xcdr1) == expected);
  };
  const __float128 wide = value;
  check(Only<long double>{value}, &wide, 16);
  check(Only<X87LongDouble>{value}, &value, 10);
}
#endif

TEST_CASE("the padding that Fast CDR leaves in an x87 number is ignored") {
  CHECK(sample_from<Only<X87LongDouble>>(hex("00070000 00000000 000000c0 ffbf0000 02000000")).value == -1.5L);
}

TEST_CASE("a mutable union of Cyclone DDS and of Fast CDR is read") {
  const Plan plan = plan_with_text();
  CHECK(
      (sample_in<Plan>(cyclone, hex("00010000 017f0800 00000040 02000000 02000000 017f0800 07000000 07000000 "
                                    "03000000 68690000 027f0000 00000000 00000040")) == plan));
  CHECK(
      (sample_in<Plan>(cyclone, hex("00070000 1b000000 000000c0 02000000 02000000 07000040 07000000 03000000 "
                                    "68690000 00000000 00000040")) == plan));
  CHECK((
      sample_in<Plan>(fast_cdr, hex("00010000 00000200 02000000 07000700 03000000 68690000 023f0000 00000000 "
                                    "00000000 00000040")) == plan));
  CHECK((
      sample_in<Plan>(fast_cdr, hex("00070000 13000000 00000010 02000000 07000050 03000000 68690000 00000000 "
                                    "00000040")) == plan));
  CHECK(sample_in<Plan>(cyclone, hex("00070000 0a000000 000000c0 02000000 09000000 00000000 00000040"))
            .first.discriminator() == 9);
}

TEST_CASE("a mutable union is written as Cyclone DDS and Fast CDR read it") {
  const Plan plan = plan_with_text();
  check_form(cyclone, plan, xcdr1,
             "00010000 00400400 02000000 07000800 03000000 68690000 027f0000 00000000 00000040");
  check_form(fast_cdr, plan, xcdr1,
             "00010000 00400200 02000000 07000700 03000000 68690000 023f0000 00000000 00000000 00000040");
  for (const CdrDialect dialect : {cyclone, fast_cdr}) {
    check_form(dialect, plan, xcdr2,
               "00070000 17000000 00000090 02000000 07000040 07000000 03000000 68690000 00000000 00000040");
  }
}

TEST_CASE("a mutable union needs its discriminator first, and the selected member once") {
  const auto error_of = [](const std::string& members) {
    Bytes payload = hex("000b0000 00000000" + members);
    payload[4] = static_cast<std::uint8_t>(payload.size() - 8);
    Step step;
    return Codec<Step>::deserialize(payload, step).error();
  };
  const std::string selects_count = "00000090 01000000";
  const std::string count = "01000000 2a000000";
  CHECK(error_of(selects_count + count) == Error::none);
  CHECK(error_of(selects_count + "09000000 2a000000" + count) == Error::none);
  CHECK(error_of("00000090 04000000 09000000 2a000000") == Error::none);
  CHECK(error_of(selects_count + "09000080 2a000000" + count) == Error::invalid_payload);
  CHECK(error_of(selects_count + "09000000 2a000000") == Error::invalid_payload);
  CHECK(error_of(selects_count + count + count) == Error::invalid_payload);
  CHECK(error_of(selects_count + count + selects_count) == Error::invalid_payload);
  CHECK(error_of(count + selects_count) == Error::invalid_payload);
  CHECK(error_of("") == Error::invalid_payload);
}

TEST_CASE("an external member is copied and compared by value") {
  Chain original = chain_of(2);
  const Chain copy = original;
  CHECK((copy == original));
  (*original.next)->label = 9;
  CHECK_FALSE((copy == original));
  *original.next = *(*original.next)->next;
  CHECK((original == chain_of(1)));
}

TEST_CASE("an external member must have a value, and nests no deeper than max_depth") {
  CHECK(error_on_writing(Chain{1, External<Chain>{}}) == Error::invalid_payload);
  const Chain deepest = chain_of(cdr::default_max_depth);
  CHECK((sample_from<Chain>(payload_of(deepest, xcdr2)) == deepest));
  CHECK(error_on_writing(Chain{1, deepest}) == Error::sample_too_large);
  std::string endless = "00070000";
  for (std::size_t link = 0; link <= cdr::default_max_depth; ++link) endless += "0101";
  CHECK(error_on_reading<Chain>(endless + "0100") == Error::sample_too_large);
}

TEST_CASE("the elements of a key's array or sequence give only their own keys") {
  CHECK(hash_of(cart) == hash_of(key_of_cart));
  CHECK(hash_of(cart) == md5("0300 0001 0600 0004 00000001 00000009"));
  CHECK((key_from<Cart>(key_payload_of(cart, xcdr1)) == key_of_cart));
  Cart overfull = cart;
  overfull.badges.resize(4);
  CHECK(Codec<Cart>::key_size(overfull, xcdr1).error() == Error::bound_exceeded);
}

TEST_CASE("a key within an array or sequence has the payload of Cyclone DDS") {
  const Bytes in_xcdr2 = hex(
      "00070000 0f000000 03000000 01000300 03000000 04000600 10000000 01000000 08000000 01000020 09000000");
  const Bytes in_xcdr1 =
      hex("00010000 01000300 04000600 01000000 017f0800 01000000 04000000 09000000 027f0000");
  for (const Bytes& payload : {in_xcdr1, in_xcdr2}) {
    Cart key = cart;
    REQUIRE(Codec<Cart>::deserialize_xtypes_key(payload, key, cyclone));
    CHECK((key == key_of_cart));
  }
  Bytes written = buffer_for(Codec<Cart>::xtypes_key_size(cart, xcdr2, cyclone));
  Codec<Cart>::serialize_xtypes_key(cart, xcdr2, written, cyclone);
  if (native_order == ByteOrder::little) CHECK(written == in_xcdr2);
}

TEST_CASE("Fast DDS 3 hashes every field of the elements of a key's array") {
  Cart unbadged = cart;
  unbadged.badges.clear();
  CHECK(hash_in(KeyHashForm::fast_dds_3, unbadged) ==
        md5("0000001d 00000009 00010000 00000002 03000000 00000009 00040000 00000005 06000000 00000004 "
            "00000000"));
}
