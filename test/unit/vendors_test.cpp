#include "scripted_participant.hpp"

TEST_CASE("samples flow both ways with every implementation") {
  const Personality as = GENERATE(personality::rtpskit, personality::cyclone_0_10, personality::opendds);
  CAPTURE(as);
  Meeting scene{as};
  CountWriter<> writer{scene.node, "out"};
  CountReader<> reader{scene.node, "in"};
  scene.other.announce(scene.other.endpoint(EntityKind::reader_with_key, "out"));
  const EntityId theirs = scene.other.announce(scene.other.endpoint(EntityKind::writer_with_key, "in"));
  scene.other.heartbeat(theirs, 1, 0);
  scene.network.run_for(1s);

  write_all(writer, from_to(1, 3));
  for (const std::uint32_t value : from_to(1, 3)) scene.other.write(theirs, value, value);
  scene.network.run_for(1s);
  CHECK(scene.other.values == from_to(1, 3));
  CHECK(take_all(reader) == from_to(1, 3));
}
