#include "scripted_participant.hpp"

namespace {

using LocatorId = wire::ParameterId;

constexpr Locator users_group = Locator::udp_v4({239, 255, 0, 1}, 7401);
constexpr Locator foreign_group = Locator::udp_v4({239, 1, 2, 3}, 7900);
constexpr Locator mdns_group = Locator::udp_v4({224, 0, 0, 251}, 5353);

/// A participant with a writer, and a scripted one that has yet to announce itself.
template <class Config = HeapConfig>
struct LocatorScene {
  explicit LocatorScene(const Personality& as = personality::fast_dds_2, const SimulatedOptions& options = {})
      : other{network, as}, node{Simulated{network, options}} {
    other.announce_to = node.transport().locators().metatraffic_unicast[0];
  }

  /// Replaces a unicast locator of its announcement, and it listens only at the replacement.
  void replace(LocatorId unicast, LocatorId id, const Locator& locator) {
    other.announcement.remove(unicast).add_locator(id, locator);
    std::erase(other.listens_at,
               unicast == LocatorId::default_unicast_locator ? other.user : other.metatraffic);
    other.listens_at.push_back(locator);
  }

  Parameters reader_at(const Locator& locator, std::string_view topic = "counts") {
    return other.endpoint(EntityKind::reader_with_key, topic)
        .add_locator(locator.is_multicast() ? LocatorId::multicast_locator : LocatorId::unicast_locator,
                     locator);
  }

  void add_reader() { other.announce(other.endpoint(EntityKind::reader_with_key, "counts")); }

  /// Writes three samples, and returns where they were sent.
  std::vector<Locator> stream() {
    network.run_for(1s);
    other.sent.clear();
    write_all(writer, from_to(1, 3));
    network.run_for(1s);
    std::vector<Locator> destinations;
    for (const ScriptedParticipant::Sent& one : other.sent) {
      if (!one.payload.empty() && !is_builtin(one.submessage.route.writer) && !is_among(one.to, destinations))
        destinations.push_back(one.to);
    }
    return destinations;
  }

  bool has_sent_to(const Locator& locator) const {
    return std::ranges::find(other.sent, locator, &ScriptedParticipant::Sent::to) != other.sent.end();
  }

  SimulatedNetwork network;
  ScriptedParticipant other;
  Participant<Simulated, Config> node;
  CountWriter<> writer{node, "counts"};
};

}  // namespace

TEMPLATE_TEST_CASE("an endpoint's own locator is used where the default one is a dummy", "", HeapConfig,
                   FixedConfig<>) {
  LocatorScene<TestType> scene{personality::opendds};
  scene.other.announce();
  scene.add_reader();
  CHECK(scene.stream() == std::vector{scene.other.user});
  CHECK(scene.other.values == from_to(1, 3));
}

TEMPLATE_TEST_CASE("an endpoint's own locator is on the host that answers, and moves with it", "", HeapConfig,
                   FixedConfig<>) {
  LocatorScene<TestType> scene;
  ScriptedParticipant& other = scene.other;
  const Locator bystander = Locator::udp_v4({10, 7, 7, 7}, 9000);
  const Locator moved = Locator::udp_v4({10, 9, 9, 10}, 7410);
  other.listens_at.insert(other.listens_at.end(), {other.user.with_port(9000), moved, moved.with_port(9000)});
  other.announce();
  other.announce(scene.reader_at(bystander));
  CHECK(scene.stream() == std::vector{other.user.with_port(9000)});

  other.source = moved;
  other.announcement.remove(LocatorId::metatraffic_unicast_locator)
      .add_locator(LocatorId::metatraffic_unicast_locator, moved);
  other.announce(2);
  CHECK(scene.stream() == std::vector{moved.with_port(9000)});
}

TEST_CASE("in fixed storage an endpoint waits for room for its locator") {
  LocatorScene<FixedConfig<ParticipantCapacity{.writers = 2}>> scene;
  std::optional<CountWriter<>> brief{std::in_place, scene.node, "brief"};
  ScriptedParticipant& other = scene.other;
  const auto at = [&](std::size_t index) {
    return other.user.with_port(static_cast<std::uint16_t>(9000 + index));
  };
  constexpr std::size_t room = ParticipantCapacity{}.endpoint_locators;
  for (std::size_t index = 0; index <= room; ++index) other.listens_at.push_back(at(index));
  other.announce();
  // Neither an endpoint without a match, nor one at a locator that is known, takes room.
  other.announce(scene.reader_at(at(room), "other"));
  other.announce(scene.reader_at(at(0), "brief"));
  for (std::size_t index = 1; index < room; ++index) other.announce(scene.reader_at(at(index)));
  other.announce(scene.reader_at(at(1)));
  other.announce(scene.reader_at(other.user));
  CHECK(scene.node.discovery_counters().refused_endpoints == 0);

  other.announce(scene.reader_at(at(room)));
  CHECK(scene.node.discovery_counters().refused_endpoints == 1);
  CHECK(scene.stream().size() == room);
  CHECK(!scene.has_sent_to(at(room)));

  brief.reset();
  scene.network.run_for(3s);
  CHECK(is_among(at(room), scene.stream()));
}

TEMPLATE_TEST_CASE("a reader that has only a multicast locator gets its samples there", "", HeapConfig,
                   FixedConfig<>) {
  LocatorScene<TestType> scene;
  const Locator group = GENERATE(users_group, foreign_group);
  SECTION("as its participant's default") {
    scene.replace(LocatorId::default_unicast_locator, LocatorId::default_multicast_locator, group);
    scene.other.announce();
    scene.add_reader();
  }
  SECTION("as its own") {
    scene.other.listens_at.push_back(group);
    scene.other.announce();
    scene.other.announce(scene.reader_at(group));
  }
  CHECK(scene.stream() == std::vector{group});
  CHECK(scene.other.values == from_to(1, 3));
}

TEMPLATE_TEST_CASE("a participant that has only a multicast locator for discovery is matched", "", HeapConfig,
                   FixedConfig<>) {
  LocatorScene<TestType> scene;
  scene.replace(LocatorId::metatraffic_unicast_locator, LocatorId::metatraffic_multicast_locator,
                GENERATE(as<Locator>{}, ScriptedParticipant::discovery_group, foreign_group));
  scene.other.announce();
  scene.add_reader();
  CHECK(scene.stream() == std::vector{scene.other.user});
  CHECK(scene.other.values == from_to(1, 3));
}

TEST_CASE("unicast is preferred to multicast") {
  LocatorScene scene;
  scene.other.announcement.add_locator(LocatorId::metatraffic_multicast_locator, foreign_group)
      .add_locator(LocatorId::default_multicast_locator, foreign_group);
  scene.other.announce();
  scene.add_reader();
  scene.other.announce(
      scene.reader_at(foreign_group).add_locator(LocatorId::unicast_locator, scene.other.user));
  CHECK(!scene.has_sent_to(foreign_group));
  CHECK(scene.stream() == std::vector{scene.other.user});
}

TEMPLATE_TEST_CASE("a container is reached at the ports that its host forwards", "", HeapConfig,
                   FixedConfig<>) {
  LocatorScene<TestType> scene{personality::cyclone_0_10};
  const Locator published = Locator::udp_v4(scene.node.transport().host(), 17411);
  scene.replace(LocatorId::metatraffic_unicast_locator, LocatorId::metatraffic_unicast_locator,
                published.with_port(17410));
  scene.replace(LocatorId::default_unicast_locator, LocatorId::default_unicast_locator, published);
  scene.other.announce();
  scene.add_reader();
  CHECK(scene.stream() == std::vector{published});
  CHECK(scene.other.values == from_to(1, 3));
}

TEMPLATE_TEST_CASE("an endpoint with no locator in range is reported, and its group gets nothing", "",
                   HeapConfig, FixedConfig<>) {
  const bool has_multicast = GENERATE(false, true);
  const Locator group = has_multicast ? mdns_group : users_group;
  LocatorScene<TestType> scene{personality::fast_dds_2, {.multicast = has_multicast}};
  std::vector<std::string> topics;
  scene.node.on_endpoint_unreachable([&](const EndpointData& data) { topics.emplace_back(data.topic_name); });
  SECTION("if it inherits them") {
    scene.replace(LocatorId::default_unicast_locator, LocatorId::default_multicast_locator, group);
    scene.other.announce();
    scene.add_reader();
  }
  SECTION("if they are its own") {
    scene.other.announce();
    scene.other.announce(scene.reader_at(group));
  }
  scene.other.announce(scene.reader_at(scene.other.user, "in range"));
  CHECK(topics == std::vector<std::string>{"counts"});
  CHECK(scene.node.discovery_counters().unreachable_endpoints == 1);
  CHECK(!scene.has_sent_to(group));
  CHECK(!is_among(group, scene.stream()));
}
