// Payloads that other implementations send or need. The bytes are from runs of their serializers.

#include "../cdr_peers/dialects.hpp"
#include "../cdr_peers/vendor_types.hpp"
#include "scripted_participant.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace samples;
using namespace ours;

namespace {

const Palette palette{{Color::green, Color::blue}, {Color::blue, Color::red},    {Lamps{3}},
                      {Lamps{1}, Lamps{2}},        {{Color::green, Color::red}}, 9};
constexpr std::string_view palette_of_fast_cdr =
    "00070000 02000000 01000000 02000000 02000000 00000000 01000000 03010200 0c000000 01000000 01000000 "
    "00000000 09000000";
constexpr std::string_view palette_of_cyclone =
    "00070000 0c000000 02000000 01000000 02000000 08000000 02000000 00000000 05000000 01000000 03000000 "
    "02000000 01020000 10000000 01000000 08000000 01000000 00000000 09000000";

struct Wide {
  RosWString<> text;
  bool operator==(const Wide&) const = default;
};
BOOST_DESCRIBE_STRUCT(Wide, (), (text))

}  // namespace

static_assert(HasDialects<Palette> && HasDialects<Gauge> && HasDialects<Dial>);
static_assert(!HasDialects<Octets> && !HasDialects<Older> && !HasDialects<int>);

TEST_CASE("final padding that the header counts may be missing, and is never read as a member") {
  const std::size_t size = GENERATE(70'001U, 70'002U, 70'003U);
  const Octets blob{Bytes(size - 8, 0x5a)};
  // Fast CDR 2.3 sends it all in a DATA, and none of it in a DATA_FRAG.
  for (Bytes payload = payload_of(blob, xcdr1); payload.size() >= size; payload.pop_back()) {
    CAPTURE(size, payload.size());
    CHECK((sample_from<Octets>(payload) == blob));
    CHECK((sample_from<FlaggedOctets>(payload) == FlaggedOctets{blob.octets}));
  }
}

TEST_CASE("a last member is not taken for the padding that is missing") {
  CHECK(sample_from<FlaggedOctets>(hex("00010002 01000000 5a 01")) == FlaggedOctets{{0x5a}, 1});
  CHECK(sample_from<FlaggedOctets>(hex("00090002 06000000 01000000 5a 01")) == FlaggedOctets{{0x5a}, 1});
}

TEST_CASE("a collection of enums or bitmasks has a DHEADER for all but Fast CDR 2") {
  check_form(fast_cdr, palette, xcdr2, palette_of_fast_cdr);
  check_form(cyclone, palette, xcdr2, palette_of_cyclone);
  check_form(standard, palette, xcdr2, palette_of_cyclone);
}

TEST_CASE("a key is not flagged must-understand unless its type asks for that") {
  const Gauge gauge{5, "m", 7};
  check_form(standard, gauge, xcdr2,
             "000b0002 1e000000 01000000 05000000 020000c0 06000000 02000000 6d000000 03000010 07000000");
  // Cyclone DDS 11, then Fast CDR 2.3.
  CHECK(sample_from<Gauge>(hex(
            "000b0002 1a000000 01000000 05000000 020000d0 02000000 6d000000 03000010 07000000")) == gauge);
  CHECK(sample_from<Gauge>(
            hex("000b0002 1a000000 01000000 05000000 02000050 02000000 6d000000 03000010 0700")) == gauge);
}

TEST_CASE("the length of an XCDR1 member is padded for all but Fast CDR 2") {
  const Gauge gauge{5, "m", 7};
  for (const CdrDialect dialect : {standard, cyclone}) {
    check_form(
        dialect, gauge, xcdr1,
        "00030000 01000400 05000000 017f0800 02000040 08000000 02000000 6d000000 03000400 07000000 027f0000");
  }
  check_form(
      fast_cdr, gauge, xcdr1,
      "00030000 01000100 05000000 017f0800 02000000 06000000 02000000 6d000000 03000200 07000000 023f0000");
  // Cyclone DDS 11 writes only long headers, and Fast CDR 2.3 prefers short ones.
  CHECK(sample_from<Gauge>(
            hex("00030000 017f0800 01000000 04000000 05000000 017f0800 02000040 08000000 02000000 "
                "6d000000 017f0800 03000000 04000000 07000000 027f0000")) == gauge);
  CHECK(sample_from<Gauge>(hex(
            "00030000 01000100 05000000 02000600 02000000 6d000000 03000200 07000000 023f0000")) == gauge);
}

TEST_CASE("after an XCDR1 member header's value, only Cyclone DDS aligns as it did before") {
  const Dial dial{5, 2.0};
  check_form(cyclone, dial, xcdr1, "00010000 00000100 05000000 0000000000000040");
  check_form(fast_cdr, dial, xcdr1, "00010000 00000100 05000000 00000000 0000000000000040");
  CHECK(sample_in<Dial>(cyclone, hex("00010000 017f0800 00000000 01000000 05000000 0000000000000040")) ==
        dial);

  const Mount mount{9, {5, "m", 7}, 2.0};
  CHECK(sample_in<Mount>(
            cyclone, hex("00010000 09000000 017f0800 01000000 04000000 05000000 017f0800 02000040 08000000 "
                         "02000000 6d000000 017f0800 03000000 04000000 07000000 027f0000 00000000 "
                         "0000000000000040")) == mount);
  CHECK(sample_in<Mount>(fast_cdr,
                         hex("00010000 09000000 01000100 05000000 02000600 02000000 6d000000 03000200 "
                             "07000000 023f0000 0000000000000040")) == mount);
}

TEST_CASE("any other byte than 0 is true, also as the flag of an optional member") {
  CHECK(sample_from<Switches>(hex("00070002 0205ff00 02000000 00800000")) ==
        Switches{5, true, {false, true}});
}

TEMPLATE_TEST_CASE_SIG("XCDR1 has an older version of a nested appendable struct wherever its end is known",
                       "", ((Extensibility Kind), Kind), Extensibility::final, Extensibility::appendable,
                       Extensibility::mutable_) {
  const Part part{1, 2.0};
  const NewerPart newer{1, 2.0, ""};
  CHECK((sample_from<Parcel<NewerPart, Kind>>(payload_of(Parcel<Part, Kind>{part, part}, xcdr1)) ==
         Parcel<NewerPart, Kind>{newer, newer}));
}

TEST_CASE("a reader decodes each sample in the dialect of its writer") {
  const Personality as = GENERATE(personality::fast_dds_3, personality::cyclone_11, personality::connext);
  CAPTURE(as);
  Meeting scene{as};
  Reader<Palette, KeepAll<>, Reliable, Simulated> keeping{scene.node, "in"};
  Reader<Palette, KeepAll<>, Reliable, Simulated> calling{scene.node, "in"};
  std::vector<Palette> read;
  calling.on_sample([&](const Palette& sample, const SampleInfo& /*info*/) { read.push_back(sample); });
  const EntityId writer =
      scene.other.announce(scene.other.endpoint(EntityKind::writer_no_key, "in", "more::Palette"));
  scene.other.heartbeat(writer, 1, 0);

  const Bytes payload = hex(as.vendor == VendorId::fast_dds ? palette_of_fast_cdr : palette_of_cyclone);
  scene.other.send(scene.other.their_user, {EntityId::unknown, writer},
                   wire::OutgoingData{{1}, {}, {}, payload});
  scene.network.run_for(1s);
  if (const auto taken = keeping.take()) read.push_back(taken->sample);
  CHECK(read == std::vector(2, palette));
}

TEST_CASE("ROS's wide string has the form of XTypes only with Cyclone DDS 11") {
  const Personality as =
      GENERATE(personality::fast_dds_3, personality::cyclone_0_10, personality::cyclone_11);
  CAPTURE(as);
  const Wide sample{u"a\u30cf"};
  const bool is_lyrical = as.vendor == VendorId::cyclone_dds && as.version.minor >= 5;
  const Bytes payload =
      hex(is_lyrical ? "00010000 04000000 6100cf30" : "00010000 02000000 61000000 cf300000");
  Meeting scene{as};

  Reader<Wide, KeepAll<>, Reliable, Simulated> reader{scene.node, "in", {.type_name = "Wide"}};
  const EntityId theirs = scene.other.announce(scene.other.endpoint(EntityKind::writer_no_key, "in", "Wide"));
  scene.other.heartbeat(theirs, 1, 0);
  scene.other.send(scene.other.their_user, {EntityId::unknown, theirs},
                   wire::OutgoingData{{1}, {}, {}, payload});

  Writer<Wide, KeepLast<1>, Reliable, Simulated> writer{scene.node, "out", {.type_name = "Wide"}};
  scene.other.announce(scene.other.endpoint(EntityKind::reader_no_key, "out", "Wide"));
  REQUIRE(writer.write(sample));
  scene.network.run_for(1s);

  const auto taken = reader.take();
  CHECK((taken && taken->sample == sample));
  const auto sent = std::ranges::find_if(scene.other.sent, [&](const ScriptedParticipant::Sent& one) {
    return one.submessage.route.writer == writer.guid().entity && !one.payload.empty();
  });
  REQUIRE(sent != scene.other.sent.end());
  if (std::endian::native == std::endian::little) CHECK(sent->payload == payload);
}

TEST_CASE("a writer sends each reader the dialect that it needs") {
  const Personality as = GENERATE(personality::fast_dds_3, personality::cyclone_11, personality::connext);
  CAPTURE(as);
  Meeting scene{as};
  const auto check = [&]<class T>(const T& sample, Representation in, std::string_view topic) {
    Writer<T, KeepLast<1>, Reliable, Simulated> writer{
        scene.node, topic, {.type_name = topic, .representation = in}};
    Parameters reader = scene.other.endpoint(
        Keyed<T> ? EntityKind::reader_with_key : EntityKind::reader_no_key, topic, topic);
    // It accepts XCDR1 and XCDR2.
    scene.other.announce(reader.add(wire::ParameterId::data_representation, [](wire::FieldWriter& out) {
      out.u32(2);
      out.u16(0);
      out.u16(2);
    }));
    REQUIRE(writer.write(sample));
    scene.network.run_for(1s);
    const auto sent = std::ranges::find_if(scene.other.sent, [&](const ScriptedParticipant::Sent& one) {
      return one.submessage.route.writer == writer.guid().entity && !one.payload.empty();
    });
    REQUIRE(sent != scene.other.sent.end());
    CHECK(sent->payload == payload_in(as.vendor == VendorId::fast_dds ? fast_cdr : standard, sample, in));
  };
  check(palette, xcdr2, "palette");
  check(Gauge{5, "m", 7}, xcdr1, "gauge");
}
