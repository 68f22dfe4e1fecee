// Type objects and dynamic samples, against what Cyclone DDS's `idlc` makes of the same IDL.

#include <fstream>
#include <rtpskit/xtypes/dialect.hpp>
#include <rtpskit/xtypes/idl.hpp>
#include <rtpskit/xtypes/json.hpp>
#include <rtpskit/xtypes/reflection.hpp>
#include <rtpskit/xtypes/type_information.hpp>
#include <rtpskit/xtypes/type_object_writer.hpp>
#include "../cdr_peers/extended_types.hpp"
#include "../fuzz/random_sample.hpp"
#include "catch.hpp"
#include "declared.h"
#include "declared.hpp"
#include "described.h"
#include "described.hpp"
#include "everything.h"
#include "everything.hpp"
#include "idlc_types.hpp"

using namespace rtpskit;
using namespace rtpskit::xtypes;
using namespace rtpskit::xtypes::detail;

template <>
inline constexpr std::uint64_t fuzz::flags_of<kinds::Flags> = 0x201;

namespace {

/// The two ids, which are hashes of every object that the type uses.
using BothIds = std::pair<TypeId, TypeId>;

BothIds ids_in(ByteView information) {
  const AnnouncedIds ids = read_type_information(information);
  return {ids.minimal.value(), ids.complete.value()};  // NOLINT(bugprone-unchecked-optional-access)
}

BothIds ids_in(const dds_topic_descriptor_t& theirs) {
  return ids_in({theirs.type_information.data, theirs.type_information.sz});
}

Bytes information_of(const Type& type, ByteOrder order = ByteOrder::little) {
  return type_information_for(TypeObjectWriter::objects_of(type, Equivalence::minimal),
                              TypeObjectWriter::objects_of(type, Equivalence::complete), order);
}

BothIds ids_of(const Type& type) { return ids_in(information_of(type)); }

const Type& everything() {
  static const auto assembler = assembled(objects_in(kinds_Everything_desc, Equivalence::complete));
  REQUIRE(assembler->type() != nullptr);
  return *assembler->type();
}

bool is_usable(const Type& type, Equivalence kind = Equivalence::complete) {
  return assembled(TypeObjectWriter::objects_of(type, kind))->type() != nullptr;
}

Json decoded(const Type& type, ByteView payload, const JsonOptions& options = {}) {
  Json sample;
  const auto problem = to_json(type, payload, sample, options);
  return problem ? Json(to_string(*problem)) : sample;
}

std::string refusal(const Type& type, const char* text) {
  Bytes payload;
  const auto problem = from_json(type, Json::parse(text), Representation::xcdr2, payload);
  CHECK(payload.empty() == problem.has_value());
  return problem ? to_string(*problem) : "";
}

/// Structs, each of which has the one before it as all its members. The first is empty.
std::deque<Type> nested_structs(std::size_t depth, std::uint32_t members) {
  std::deque<Type> types{{.kind = TypeKind::structure, .name = "S"}};
  while (types.size() < depth) {
    Type outer{.kind = TypeKind::structure, .name = "S"};
    for (std::uint32_t id = 0; id < members; ++id)
      outer.members.push_back({"m" + std::to_string(id), &types.back(), id});
    types.push_back(outer);
  }
  return types;
}

}  // namespace

TEST_CASE("a described type has the ids that idlc gives its IDL") {
  using namespace described;
  CHECK(ids_of(type_of<Numbers>()) == ids_in(described_Numbers_desc));
  CHECK(ids_of(type_of<Collections>()) == ids_in(described_Collections_desc));
  CHECK(ids_of(type_of<Reading>()) == ids_in(described_Reading_desc));
  CHECK(ids_of(type_of<Paint>()) == ids_in(described_Paint_desc));
  CHECK(ids_of(type_of<Derived>()) == ids_in(described_Derived_desc));
  CHECK(ids_of(type_of<Settings>()) == ids_in(described_Settings_desc));
  CHECK(ids_of(type_of<Whole>()) == ids_in(described_Whole_desc));
}

TEST_CASE("a generated type has the ids that idlc gives its IDL") {
  CHECK(ids_of(type_of<kinds::Everything>()) == ids_in(kinds_Everything_desc));
  // The complete id has the annotations too, and no peer matches by that.
  CHECK(ids_of(type_of<declared::Whole>()).first == ids_in(declared_Whole_desc).first);
  STATIC_REQUIRE_FALSE(AnnouncesType<declared::HoldsTrimmed>);
}

TEST_CASE("type information has idlc's bytes, and is read in either byte order") {
  const Type& type = type_of<described::Numbers>();
  const dds_type_meta_ser& theirs = described_Numbers_desc.type_information;
  CHECK(information_of(type) == fuzz::copy_of({theirs.data, theirs.sz}));
  CHECK(information_of(type, ByteOrder::big) != information_of(type));
  CHECK(ids_in(information_of(type, ByteOrder::big)) == ids_of(type));
}

TEST_CASE("a type that is read from idlc's objects has its ids, and prints as the IDL that it came from") {
  CHECK(ids_of(everything()) == ids_in(kinds_Everything_desc));
  CHECK(ids_in(kinds_Everything_desc).second ==
        objects_in(kinds_Everything_desc, Equivalence::complete).front().id);
  std::ifstream file{EVERYTHING_IDL};
  CHECK(to_idl(everything()) == std::string{std::istreambuf_iterator<char>{file}, {}});
}

TEST_CASE("a type that holds itself has no objects, but has IDL and JSON") {
  const Type& tree = type_of<described::Tree>();
  CHECK(TypeObjectWriter::objects_of(tree, Equivalence::minimal).empty());
  CHECK_THAT(to_idl(tree),
             Catch::Matchers::StartsWith("module described {\n  struct Tree;\n  @final struct Tree {"));
  const Bytes payload = fuzz::payload_of(described::Tree{u"h\u00e9", {{u"\U0001f916", {}}}});
  const Json sample = decoded(tree, payload);
  CHECK(sample ==
        Json::parse(R"({"name": "h\u00e9", "children": [{"name": "\ud83e\udd16", "children": []}]})"));
  Bytes again;
  CHECK(!from_json(tree, sample, Representation::xcdr1, again));
  CHECK(decoded(tree, again) == sample);
}

TEST_CASE("random samples go from the codec through JSON and back, in each encoding") {
  const auto minimal = assembled(objects_in(kinds_Everything_desc, Equivalence::minimal));
  REQUIRE(minimal->type() != nullptr);
  fuzz::Random random{1};
  for (int round = 0; round < 40; ++round) {
    const auto sample = fuzz::random_sample<kinds::Everything>(random);
    const Type& type = round % 2 == 0 ? everything() : *minimal->type();
    for (const Bytes& payload : fuzz::payloads_of(sample)) {
      const Json json = decoded(type, payload);
      CAPTURE(round, json.dump(-1, ' ', true, Json::error_handler_t::replace));
      for (const Representation as : {Representation::xcdr1, Representation::xcdr2}) {
        Bytes encoded;
        kinds::Everything again;
        REQUIRE(!from_json(type, json, as, encoded));
        REQUIRE(Codec<kinds::Everything>::deserialize(encoded, again));
        REQUIRE(fuzz::payload_of(again) == fuzz::payload_of(sample));
      }
    }
  }
}

TEMPLATE_TEST_CASE("what Cyclone DDS 0.10 lacks goes through type objects and JSON too", "", ours::Tables,
                   ours::Plan, described::Gauges) {
  const auto fetched = assembled(TypeObjectWriter::objects_of(type_of<TestType>(), Equivalence::complete));
  REQUIRE(fetched->type() != nullptr);
  CHECK(ids_of(*fetched->type()) == ids_of(type_of<TestType>()));
  fuzz::Random random{1};
  for (int round = 0; round < 40; ++round) {
    auto sample = fuzz::random_sample<TestType>(random);
    // JSON has no more than a double.
    if constexpr (requires { sample.exact; }) sample.exact = round / 8.0L;
    for (const Bytes& payload : fuzz::payloads_of(sample)) {
      const Json json = decoded(*fetched->type(), payload);
      CAPTURE(round, json.dump(-1, ' ', true, Json::error_handler_t::replace));
      for (const Representation as : {Representation::xcdr1, Representation::xcdr2}) {
        Bytes encoded;
        TestType again;
        REQUIRE(!from_json(*fetched->type(), json, as, encoded));
        REQUIRE(Codec<TestType>::deserialize(encoded, again));
        REQUIRE(fuzz::payload_of(again) == fuzz::payload_of(sample));
      }
    }
  }
}

TEMPLATE_TEST_CASE("JSON is read and written in each dialect as the codec does", "", described::Point,
                   described::Base, described::Settings, described::Paint, ours::Tables, ours::Plan) {
  const Type& type = type_of<TestType>();
  const CdrDialect dialect = GENERATE(CdrDialect::fast_cdr, CdrDialect::cyclone);
  const Representation as = GENERATE(Representation::xcdr1, Representation::xcdr2);
  CHECK(differs_in(type, dialect, as) == Codec<TestType>::differs_in(dialect, as));
  fuzz::Random random{1};
  for (int round = 0; round < 10; ++round) {
    const auto sample = fuzz::random_sample<TestType>(random);
    Bytes payload(*Codec<TestType>::size(sample, as, dialect));
    Codec<TestType>::serialize(sample, as, payload, dialect);
    REQUIRE(!from_json(type, decoded(type, payload, {.dialect = dialect}), as, payload, dialect));
    TestType again{};
    REQUIRE(Codec<TestType>::deserialize(payload, again, dialect));
    REQUIRE(fuzz::payload_of(again) == fuzz::payload_of(sample));
  }
}

TEST_CASE("a map is an object, and a bitset one of its bitfields") {
  const Type& type = type_of<described::Gauges>();
  const described::Gauges sample{{5, -3}, 0.25L, {{7, "seven"}}, {}};
  CHECK(decoded(type, fuzz::payload_of(sample)).dump() ==
        R"({"dial":{"level":5,"trim":-3,"padding_8":0},"exact":0.25,"labels":{"7":"seven"},)"
        R"("order":{"$discriminator":1,"speed":0.0}})");
  CHECK(refusal(type, R"({"dial": {"trim": 8}})") == "dial.trim: expected an integer from -8 to 7, not 8");
  CHECK_THAT(refusal(type, R"({"labels": {"1": "", "x": ""}})"),
             Catch::Matchers::StartsWith("labels[1]: expected an integer"));
  CHECK_THAT(to_idl(type), Catch::Matchers::Contains("bitfield<1>;\n    bitfield<4, int16> trim;") &&
                               Catch::Matchers::Contains("map<int16, string > labels;"));
  CHECK(TypeObjectWriter::objects_of(type_of<ours::Extended>(), Equivalence::minimal).empty());
}

TEST_CASE("each kind of value has its form in JSON") {
  kinds::Everything sample;
  sample.letter = 'x';
  sample.i16 = -2;
  sample.u64 = UINT64_MAX;
  sample.f32 = 0.1F;
  sample.f64 = -HUGE_VAL;
  sample.hue = kinds::Hue::blue;
  sample.flags = kinds::Flags::moving;
  sample.matrix[1][0] = 5;
  sample.reading.set<"where">({1.5F, 2});
  sample.derived.weight = 3;
  sample.texts = {"a", "b", "c", "d", "e"};
  sample.last = 9;
  const Json json = decoded(everything(), fuzz::payload_of(sample), {.max_elements = 3});
  const Json expected = Json::parse(R"({"letter": "x", "i16": -2, "u64": 18446744073709551615, "f32": 0.1,
      "f64": "-Infinity", "hue": "blue", "flags": 512, "matrix": [[0, 0, 0], [5, 0, 0]],
      "reading": {"$discriminator": 2, "where": {"x": 1.5, "y": 2.0}}, "derived": {"id": 0, "weight": 3.0},
      "texts": ["a", "b", "c", "... 2 more"], "last": 9.0})");
  for (const auto& item : expected.items()) CHECK(json.at(item.key()).dump() == item.value().dump());
  CHECK(json.at("block").at(0).dump() == R"([0,0,0,"... 17 more"])");
}

TEST_CASE("JSON may leave fields out, and name a union's member alone") {
  Bytes payload;
  const Json json =
      Json::parse(R"({"i32": -7, "hue": 7, "reading": {"note": "hi"}, "paint": {"mix": ["green"]}})");
  REQUIRE(!from_json(everything(), json, Representation::xcdr2, payload));
  kinds::Everything sample;
  REQUIRE(Codec<kinds::Everything>::deserialize(payload, sample));
  CHECK(sample.i32 == -7);
  CHECK(sample.hue == kinds::Hue::blue);
  REQUIRE(sample.reading.get<"note">() != nullptr);
  CHECK(std::string_view{sample.reading.get<"note">()->c_str()} == "hi");
  CHECK(sample.paint.discriminator() == kinds::Hue::blue);
  CHECK(!sample.derived.weight);
}

TEST_CASE("JSON that does not fit the type is refused, with the place") {
  const auto [text, cause] = GENERATE(table<const char*, const char*>({
      {R"([])", "expected an object, not an array"},
      {R"({"small": 256})", "small: expected an integer from 0 to 255, not 256"},
      {R"({"u64": -1})", "u64: expected an integer from 0 to 18446744073709551615, not -1"},
      {R"({"i16": -32769})", "i16: expected an integer from -32768 to 32767, not -32769"},
      {R"({"i32": 1.5})", "i32: expected an integer from -2147483648 to 2147483647, not 1.5"},
      {R"({"f32": 1e39})", "f32: expected a number that fits a float, not 1e+39"},
      {R"({"flag": 1})", "flag: expected true or false, not 1"},
      {R"({"text": 1})", "text: expected a string, not 1"},
      {R"({"hue": "\u001b[2J"})", R"(hue: expected one of red, green, blue, not "\u001b[2J")"},
      {R"({"path": [{}, {"z": 1}]})", R"(path[1]: there is no field "z"; the fields are x, y)"},
      {R"({"matrix": [[1, 2, 3], [1, 2]]})", "matrix[1]: expected 3 elements, not 2"},
      {R"({"nested": [[true, true, true, true]]})", "nested[0]: its length is 4, and its bound 3"},
      {R"({"settings": {"origin": {"x": "far"}}})", R"(settings.origin.x: expected a number, not "far")"},
      {R"({"reading": {"count": 1, "note": ""}})", "reading: a union holds count or note, not both"},
      {R"({"reading": {"$discriminator": 2, "count": 1}})",
       "reading: the discriminator does not select count"},
  }));
  CHECK(refusal(everything(), text) == cause);
}

TEST_CASE("a payload that does not fit the type is refused, with the place") {
  Bytes payload = fuzz::payload_of(described::Point{1, 2});
  payload.resize(12);
  CHECK(decoded(type_of<described::Point>(), payload) == "y: the payload ends before its type does");
  payload = fuzz::payload_of(described::Paint{});
  payload[4] = payload[7] = 9;
  CHECK(decoded(type_of<described::Paint>(), payload) == "the number is not one of the enum's");
}

TEST_CASE("an object is taken only under its own hash") {
  std::vector<TypeObject> objects = objects_in(described_Numbers_desc, Equivalence::complete);
  objects.front().bytes.back() ^= 1U;
  const auto assembler = assembled(objects);
  CHECK(assembler->type() == nullptr);
  CHECK(assembler->missing().size() == 1);
}

TEST_CASE("a type from the network is bounded, and its names are identifiers") {
  CHECK(is_usable(nested_structs(TypeAssembler::max_depth, 1).back()));
  CHECK_FALSE(is_usable(nested_structs(TypeAssembler::max_depth + 1, 1).back()));
  CHECK(is_usable(nested_structs(2, 1000).back()));
  CHECK_FALSE(is_usable(nested_structs(2, 10000).back()));
  for (const char* name : {"", "m1", "1st", "a b", "\x1b[2J", "a::b"}) {
    std::deque<Type> types = nested_structs(2, 2);
    types.back().members[0].name = name;
    CHECK_FALSE(is_usable(types.back()));
  }
}

TEST_CASE("a minimal type from the network has no name hash twice") {
  std::deque<Type> types = nested_structs(2, 2);
  CHECK(is_usable(types.back(), Equivalence::minimal));
  types.back().members[0].name = types.back().members[1].name;
  CHECK_FALSE(is_usable(types.back(), Equivalence::minimal));
}

TEST_CASE("a type of countless values that take no bytes gets a quick refusal") {
  const std::deque<Type> types = nested_structs(60, 2);
  REQUIRE(is_usable(types.back()));
  CHECK_THAT(decoded(types.back(), Bytes{0, 1, 0, 0}).get<std::string>(),
             Catch::Matchers::EndsWith("its JSON would be far larger than the payload"));
  CHECK_THAT(refusal(types.back(), "{}"), Catch::Matchers::EndsWith("the sample is too large"));
}
