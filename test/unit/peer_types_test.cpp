// What peers of each implementation are told of our types, and what follows when theirs cannot be had.

#include <rtpskit/xtypes.hpp>
#include "programs.hpp"
#include "scripted_participant.hpp"

namespace {

using Id = wire::ParameterId;
using xtypes::detail::Equivalence;
using xtypes::detail::TypeObjectWriter;

/// A peer that has the endpoints of the type lookup service, unless it is a board, but never answers.
struct TypedMeeting {
  explicit TypedMeeting(const Personality& as, bool has_lookup = true) : other{network, as} {
    if (has_lookup)
      other.announcement.remove(Id::builtin_endpoint_set).add_words(Id::builtin_endpoint_set, {0xf03f});
    other.announce();
    changed.members.back().type = &real;
  }

  EntityId announce_writer(const Bytes& information) {
    return other.announce(
        other.endpoint(EntityKind::writer_with_key, "t")
            .add(Id::type_information, [&](wire::FieldWriter& out) { out.bytes(information); }));
  }

  static Bytes information_of(const xtypes::Type& type) {
    return type_information_for(TypeObjectWriter::objects_of(type, Equivalence::minimal),
                                TypeObjectWriter::objects_of(type, Equivalence::complete));
  }

  SimulatedNetwork network;
  ScriptedParticipant other;
  Node node{Simulated{network}};
  CountReader<KeepAll<>, BestEffort> reader{node, "t"};
  const xtypes::Type real{.kind = xtypes::TypeKind::float32};
  xtypes::Type changed = xtypes::type_of<Count>();
};

}  // namespace

TEST_CASE("only a peer that can use it is sent type information") {
  const Personality as = GENERATE(from_range(personality::all));
  const bool has_lookup = GENERATE(true, false);
  CAPTURE(as, has_lookup);
  TypedMeeting scene{as, has_lookup};
  const CountReader<> of_ros{scene.node, "rt/t", {.type_name = "std_msgs::msg::dds_::Count_"}};
  scene.network.run_for(1s);
  const bool is_old_cyclone = as.vendor == VendorId::cyclone_dds && as.version.minor < 5;
  const Parameters& plain = scene.other.discovered.at(scene.reader.guid().entity);
  CHECK(plain.find(Id::type_information).has_value() == (has_lookup && (as.is_rtpskit || is_old_cyclone)));
  CHECK(plain.find(Id::type_consistency_enforcement).has_value() == (has_lookup && is_old_cyclone));
  CHECK(scene.other.discovered.at(of_ros.guid().entity).find(Id::type_information).has_value() ==
        (has_lookup && as.is_rtpskit));
}

TEST_CASE("a peer whose type cannot be had is matched by name, and that is logged") {
  const Programs programs;
  TypedMeeting scene{personality::cyclone_11};
  SECTION("its information is malformed") {
    scene.announce_writer(Bytes(40, 0xee));
    CHECK(scene.reader.matched() == 1);
    CHECK_THAT(programs.log.at(0), Catch::Matchers::Contains("its type information cannot be read"));
  }
  SECTION("it never answers") {
    scene.announce_writer(TypedMeeting::information_of(scene.changed));
    scene.network.run_for(9s);
    CHECK(scene.reader.matched() == 0);
    scene.network.run_for(2s);
    CHECK(scene.reader.matched() == 1);
    CHECK_THAT(programs.log.at(0), Catch::Matchers::Contains("does not answer the type lookup"));

    // An answer that comes late ends the match.
    const auto objects = TypeObjectWriter::objects_of(scene.changed, Equivalence::complete);
    const wire::Route route{xtypes::detail::reply_topic.reader, xtypes::detail::reply_topic.writer};
    scene.other.send(scene.other.their_metatraffic, route, wire::Heartbeat{{1}, {0}, 1});
    scene.other.send(scene.other.their_metatraffic, route,
                     wire::OutgoingData{{1}, {}, {}, write_reply({}, std::array{&objects.front()})});
    scene.network.run_for(1s);
    CHECK(scene.reader.matched() == 0);
    CHECK(scene.reader.status().mismatches == 1);
  }
}

TEST_CASE("a board that announces ids is matched only if they are ours") {
  TypedMeeting scene{personality::rtpskit, false};
  scene.announce_writer(TypedMeeting::information_of(xtypes::type_of<Count>()));
  CHECK(scene.reader.matched() == 1);
  scene.announce_writer(TypedMeeting::information_of(scene.changed));
  CHECK(scene.reader.matched() == 1);
  CHECK(scene.reader.status().mismatches == 1);
}
