// Each implementation's personality against a participant with default settings, and the quirks that no
// other test is about.

#include "scripted_participant.hpp"

TEMPLATE_TEST_CASE("samples flow both ways with every implementation", "", HeapConfig, FixedConfig<>) {
  const Personality as = GENERATE(from_range(personality::all));
  CAPTURE(as);
  SimulatedNetwork network;
  ScriptedParticipant other{network, as};
  Participant<Simulated, TestType> node{Simulated{network}};
  CountWriter<> writer{node, "out"};
  CountReader<> reader{node, "in"};
  other.announce();
  other.announce(other.endpoint(EntityKind::reader_with_key, "out"));
  const EntityId theirs = other.announce(other.endpoint(EntityKind::writer_with_key, "in"));
  other.heartbeat(theirs, 1, 0);
  network.run_for(1s);

  write_all(writer, from_to(1, 3));
  for (const std::uint32_t value : from_to(1, 3)) other.write(theirs, value, value);
  network.run_for(1s);
  CHECK(other.values == from_to(1, 3));
  CHECK(take_all(reader) == from_to(1, 3));
}

TEST_CASE("rtpskit is told from another implementation without a vendor id") {
  const Personality as = GENERATE(personality::rtpskit, personality::unregistered);
  const Meeting scene{as};
  std::vector<bool> found;
  scene.node.for_each_participant([&](const ParticipantInfo& info) { found.push_back(info.is_rtpskit); });
  CHECK(found == std::vector{as.is_rtpskit});
}

TEST_CASE("after an outage, only rtpskit's reader is told of changes that it may lack") {
  const Personality as = GENERATE(personality::rtpskit, personality::cyclone_11);
  Meeting scene{as};
  CountWriter<> writer{scene.node, "t"};
  const Parameters reader = scene.other.endpoint(EntityKind::reader_with_key, "t");
  scene.other.announce(reader);
  const std::vector<Locator> open = std::exchange(scene.other.listens_at, {});
  write_all(writer, {1, 2});
  REQUIRE(scene.network.run_until([&] { return writer.matched() == 0; }, 200s));
  scene.other.listens_at = open;
  scene.other.sent.clear();
  scene.other.announce();
  scene.network.run_for(3s);
  const auto first = std::ranges::find(scene.other.sent, writer.guid().entity,
                                       [](const auto& one) { return one.submessage.route.writer; });
  REQUIRE(first != scene.other.sent.end());
  // Cyclone DDS would start after them.
  CHECK(notation(first->submessage) == (as.is_rtpskit ? "HB(1..2)?" : "HB(1..0)?"));
  CHECK(scene.other.values == Values{1, 2});
}

TEST_CASE_METHOD(Script, "the data that comes with a disposal is a sample only from Cyclone DDS") {
  const Personality as = GENERATE(personality::cyclone_11, personality::connext);
  CountReader<> reader{node, "t"};
  match(reader, {.as = as});
  std::array<std::uint8_t, 16> buffer{};
  wire::ParameterListWriter list{buffer};
  list.add(wire::ParameterId::status_info).bytes(std::array<std::uint8_t, 4>{0, 0, 0, 1});
  receive(wire::OutgoingData{{1}, {}, list.finish().written(), serialized(Count{4, 7})});
  const auto received = reader.take();
  CHECK((received && received->info.valid_data) == (as.vendor == VendorId::cyclone_dds));
}

TEST_CASE("after an address change, only a peer that keeps to old locators is told farewell") {
  const Personality as = GENERATE(personality::rtpskit, personality::cyclone_11);
  Meeting scene{as};
  // It goes on sending to the old address.
  scene.other.listens_at.clear();
  scene.network.move(scene.node.transport().host(), {10, 0, 0, 77});
  scene.network.run_for(3s);
  const bool said_farewell = std::ranges::any_of(scene.other.sent, [](const ScriptedParticipant::Sent& one) {
    const auto* data = one.submessage.as<wire::Data>();
    return data != nullptr && data->change.kind != ChangeKind::alive;
  });
  CHECK(said_farewell == !as.is_rtpskit);
}

TEST_CASE("another timestamp on the same announcement shows a restart only for Fast DDS") {
  const Personality as = GENERATE(personality::fast_dds_3, personality::embedded_rtps);
  SimulatedNetwork network;
  ScriptedParticipant other{network, as};
  Node node{Simulated{network}};
  std::vector<LossReason> losses;
  node.on_participant_lost([&](const ParticipantInfo&, LossReason reason) { losses.push_back(reason); });
  for (const Duration time : {1s, 1s, 2s}) {
    CHECK(losses.empty());
    other.timestamp = Timestamp{time};
    other.announce();
  }
  CHECK(losses == std::vector(as.vendor == VendorId::fast_dds ? 1 : 0, LossReason::restarted));
}

TEST_CASE("a board with embeddedRTPS that reboots under its GUID is matched anew at once") {
  Meeting scene{personality::embedded_rtps};
  CountReader<KeepAll<>, BestEffort> reader{scene.node, "t"};
  for (const std::uint32_t life : {10U, 20U}) {
    scene.other.announce();
    // This is how it begins with each participant that it finds.
    scene.other.send(scene.other.their_metatraffic,
                     {EntityId::sedp_subscriptions_reader, EntityId::sedp_subscriptions_writer},
                     wire::AckNack{set_of(0), 1});
    scene.network.run_for(10ms);
    const EntityId writer = scene.other.announce(scene.other.endpoint(EntityKind::writer_with_key, "t"));
    for (const std::uint32_t number : from_to(1, 3)) scene.other.write(writer, number, life + number);
    CHECK(take_all(reader) == from_to(life + 1, life + 3));
    scene.network.run_for(1s);
    scene.other.reboot();
    scene.network.run_for(3s);
  }
}

TEST_CASE("a board with mROS 2 that reboots under a new GUID is sent each sample once") {
  const Personality as = GENERATE(personality::embedded_rtps, personality::cyclone_11);
  Meeting scene{as};
  CountWriter<> writer{scene.node, "t"};
  for (int life = 0; life < 2; ++life) {
    scene.other.announce(scene.other.endpoint(EntityKind::reader_with_key, "t"));
    scene.network.run_for(1s);
    if (life == 1) break;
    scene.other.reboot();
    scene.other.prefix.bytes[11] = 9;
    scene.other.announcement.remove(wire::ParameterId::participant_guid)
        .add(wire::ParameterId::participant_guid, [&](wire::FieldWriter& out) {
          out.guid({scene.other.prefix, EntityId::participant});
        });
    scene.other.announce();
  }
  // The participants of one process of Cyclone DDS share their ports.
  CHECK(writer.matched() == (as.vendor == VendorId::cyclone_dds ? 2 : 1));
}
