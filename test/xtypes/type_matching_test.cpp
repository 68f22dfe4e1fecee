// Matching by type, between participants on the simulated network.

#include <rtpskit/graph.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>
#include <rtpskit/xtypes.hpp>
#include "catch.hpp"

using namespace rtpskit;
using namespace std::chrono_literals;
using Catch::Matchers::Contains;

namespace versions {

struct Old {
  std::uint32_t id;
  std::int32_t count;
};
BOOST_DESCRIBE_STRUCT(Old, (), (id, count))

struct Inserted {
  std::uint32_t id;
  std::int32_t speed;
  std::int32_t count;
};
BOOST_DESCRIBE_STRUCT(Inserted, (), (id, speed, count))

struct Renamed {
  std::uint32_t robot;
  std::int32_t total;
};
BOOST_DESCRIBE_STRUCT(Renamed, (), (robot, total))

struct Hidden : Inserted {};
BOOST_DESCRIBE_STRUCT(Hidden, (Inserted), ())

/// Its bytes are those of `Old`, which its description does not say.
struct OwnCodec {
  double count;
};
BOOST_DESCRIBE_STRUCT(OwnCodec, (), (count))

struct Celsius {
  std::int32_t degrees;
};
struct OwnField {
  std::uint32_t id;
  Celsius count;
};
BOOST_DESCRIBE_STRUCT(OwnField, (), (id, count))

/// Its `Field` derives from that of a sequence, and writes a number.
struct Counted {
  std::int32_t count;
};
struct HoldsCounted {
  std::uint32_t id;
  Counted count;
};
BOOST_DESCRIBE_STRUCT(HoldsCounted, (), (id, count))

struct Tag {};
struct Tagged : Tag {
  std::uint32_t id;
  std::int32_t count;
};
BOOST_DESCRIBE_STRUCT(Tagged, (Tag), (id, count))

enum class Gear : std::int32_t {};
struct Gears {
  Gear one;
  std::vector<Gear> many;
};
BOOST_DESCRIBE_STRUCT(Gears, (), (one, many))

struct Nameless {
  std::int32_t count;
};

}  // namespace versions

using namespace versions;

template <>
struct rtpskit::Topic<Hidden> {
  static constexpr bool announces_type = false;
};

/// These are the ids of another type.
template <>
struct rtpskit::Topic<Renamed> {
  static constexpr auto type_ids = "f1fa0413693f17171633962dcd81a2f2c6e6285a68c8f6cd7c4203c46cb2";
};

template <>
struct rtpskit::Codec<OwnCodec> {
  static Old as_old(const OwnCodec& sample) { return {0, static_cast<std::int32_t>(sample.count)}; }
  static auto size(const OwnCodec& sample, Representation as) { return Codec<Old>::size(as_old(sample), as); }
  static void serialize(const OwnCodec& sample, Representation as, ByteSpan out) {
    Codec<Old>::serialize(as_old(sample), as, out);
  }
  static Result<> deserialize(ByteView /*payload*/, OwnCodec& /*sample*/) { return Error::invalid_payload; }
};

template <>
struct rtpskit::cdr::Field<Celsius> : Field<std::int32_t> {
  static void write(auto& out, Celsius value) { out.write(value.degrees); }
  static void read(Reader& in, Celsius& value) { in.read(value.degrees); }
};

template <>
struct rtpskit::cdr::Field<Counted> : cdr::detail::SequenceField<std::vector<std::int32_t>, unlimited> {
  static void write(auto& out, Counted value) { out.write(value.count); }
  static void read(Reader& in, Counted& value) { in.read(value.count); }
};

template <>
struct rtpskit::Topic<Nameless> {
  using fields = Fields<&Nameless::count>;
  using ids = Ids<Id<&Nameless::count, 7>>;
};

namespace {

template <class Sample>
using Out = Writer<Sample, KeepAll<>, Reliable, Simulated>;

constexpr std::string_view inserted_speed = "member speed is int32 at the writer but absent at the reader";

/// A reader of `Old`, with all that it has been told.
struct OldReader {
  explicit OldReader(ParticipantBase<Simulated>& node) : reader{node, "t", {.type_name = "T"}} {
    reader.on_sample(
        [this](const Old& sample, const SampleInfo& /*info*/) { counts.push_back(sample.count); });
    reader.on_match([this](const MatchEvent& /*event*/) { ++match_events; });
    reader.on_mismatch([this](const Mismatch& mismatch) {
      CHECK(mismatch.policy == QosPolicyId::type_consistency);
      reports.push_back(to_string(mismatch));
    });
  }

  Reader<Old, KeepNone<>, Reliable, Simulated> reader;
  std::vector<std::int32_t> counts;
  std::vector<std::string> reports;
  int match_events = 0;
};

struct TwoRobots {
  template <class Sample>
  Out<Sample> writer() {
    return Out<Sample>{writing, "t", {.type_name = "T"}};
  }

  /// What a reader of `Old` gets of that sample.
  template <class Sample>
  std::vector<std::int32_t> deliver(const Sample& sample) {
    OldReader in{reading};
    Out<Sample> out = writer<Sample>();
    REQUIRE(network.run_until([&] { return out.matched() == 1; }, 1s));
    REQUIRE(out.write(sample));
    network.run_for(1s);
    CHECK(in.reports.empty());
    return in.counts;
  }

  SimulatedNetwork network;
  Participant<Simulated> writing{Simulated{network}};
  Participant<Simulated> reading{Simulated{network}};
};

}  // namespace

TEST_CASE_METHOD(TwoRobots, "a type that has gained a field is never misread, and each end is told once") {
  network.set_faults({.loss = GENERATE(0.0, 0.3)});
  const bool is_local = GENERATE(false, true);
  Out<Inserted> out = writer<Inserted>();
  std::vector<TypeConflict> conflicts;
  out.on_mismatch([&](const Mismatch& mismatch) { conflicts.push_back(*mismatch.type_conflict); });
  network.run_for(GENERATE(0s, 20s));
  const OldReader in{is_local ? writing : reading};
  for (int round = 0; round < 300; ++round) {
    REQUIRE(out.write({1, 5, 0}));
    network.run_for(100ms);
  }
  CHECK(in.match_events == 0);
  CHECK(in.counts.empty());
  REQUIRE(in.reports.size() == 1);
  CHECK_THAT(in.reports[0],
             Contains(std::string{inserted_speed}) && Contains("a final struct cannot change"));
  REQUIRE(conflicts.size() == 1);
  CHECK(conflicts[0].subject == "member speed");
}

TEST_CASE_METHOD(TwoRobots, "what is written while the types are being fetched is delivered") {
  network.set_faults({.delay = 5ms});
  const OldReader in{reading};
  network.run_for(GENERATE(0s, 20s));
  Out<Renamed> out = writer<Renamed>();
  REQUIRE(out.write({1, 42}));
  network.run_for(1s);
  CHECK(in.counts == std::vector{42});
  CHECK(in.match_events == 1);
}

TEST_CASE_METHOD(TwoRobots, "a type that is hidden, or that its description does not tell, matches by name") {
  CHECK(deliver(Hidden{{1, 5, 0}}) == std::vector{5});
  CHECK(deliver(OwnCodec{6}) == std::vector{6});
  CHECK(deliver(OwnField{1, {7}}) == std::vector{7});
  CHECK(deliver(HoldsCounted{1, {8}}) == std::vector{8});
  CHECK(deliver(Tagged{{}, 1, 9}) == std::vector{9});
}

TEST_CASE("what a description leaves open is announced as it travels") {
  const std::vector<xtypes::Member>& gears = xtypes::type_of<Gears>().members;
  CHECK(gears.at(0).type->kind == xtypes::TypeKind::int32);
  CHECK(gears.at(1).type->element->kind == xtypes::TypeKind::bitmask);
  CHECK(xtypes::type_of<Nameless>().members.at(0).name == "member_7");
}

TEST_CASE_METHOD(TwoRobots, "a wait for acknowledgement includes a reader whose type is being fetched") {
  network.set_faults({.delay = 5ms});
  Participant<Simulated> third{Simulated{network}};
  const Reader<Renamed, KeepLast<1>, Reliable, Simulated> alike{third, "t", {.type_name = "T"}};
  Out<Renamed> out = writer<Renamed>();
  network.run_for(20s);
  const OldReader in{reading};
  REQUIRE(network.run_until([&] { return graph_of(writing).endpoints().contains(in.reader.guid()); }, 1s));
  REQUIRE(out.matched() == 1);
  REQUIRE(out.write({1, 42}));
  CHECK(out.wait_acknowledged(5s));
  CHECK(in.counts == std::vector{42});
}

TEST_CASE_METHOD(TwoRobots, "a writer holds nothing for a reader whose type it has refused") {
  const OldReader in{reading};
  network.run_for(20s);
  Out<Inserted> out = writer<Inserted>();
  REQUIRE(out.write({1, 5, 0}));
  network.run_for(1s);
  CHECK(out.size() == 0);
}

TEST_CASE_METHOD(TwoRobots, "a host logs the right ids where those for firmware are out of date") {
  std::string logged;
  set_log_handler([&](LogLevel /*level*/, std::string_view line) { logged += line; });
  const Out<Renamed> out = writer<Renamed>();
  set_log_handler({});
  CHECK_THAT(logged, Contains("set it to \"" + xtypes::type_ids_of(xtypes::type_of<Renamed>()) + '"'));
}

TEST_CASE_METHOD(TwoRobots, "a mismatch of QoS and of types is one report") {
  const Writer<Inserted, KeepLast<1>, BestEffort, Simulated> out{writing, "t", {.type_name = "T"}};
  OldReader in{reading};
  in.reader.on_mismatch([&](const Mismatch& mismatch) { in.reports.push_back(to_string(mismatch)); });
  network.run_for(30s);
  REQUIRE(in.reports.size() == 1);
  CHECK_THAT(in.reports[0], Contains("reliability is best-effort") && Contains(std::string{inserted_speed}));
}

TEST_CASE_METHOD(TwoRobots, "the callback of a type's mismatch may destroy its endpoint") {
  const std::array outs{writer<Inserted>(), writer<Inserted>()};
  std::optional<OldReader> in{reading};
  in->reader.on_mismatch([&](const Mismatch& /*mismatch*/) { in.reset(); });
  network.run_for(1s);
  CHECK_FALSE(in);
}

TEST_CASE_METHOD(TwoRobots, "the graph of a third participant shows a conflict of types") {
  Participant<Simulated> third{Simulated{network}};
  GraphWatcher watcher{third};
  std::vector<GraphPair> events;
  watcher.on_pair([&](const PairEvent& event) { events.push_back(event.pair); });
  const Out<Inserted> out = writer<Inserted>();
  const OldReader in{reading};
  network.run_for(1s);
  REQUIRE(!events.empty());
  for (const GraphPair& pair :
       {events.back(), watcher.graph().pairs_on("t").at(0), graph_of(third).pairs_on("t").at(0)}) {
    CHECK(pair.conflicts == std::vector{QosPolicyId::type_consistency});
    CHECK_THAT(to_string(pair.type_conflict.value_or(TypeConflict{})), Contains(std::string{inserted_speed}));
  }
}
