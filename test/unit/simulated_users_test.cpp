// Scenes that the simulator has found, cut down to their cause.

#include "samples.hpp"

TEST_CASE("after a stall, best-effort samples reach a participant that withholds an acknowledgement") {
  SimulatedNetwork network;
  Node source{Simulated{network}};
  Participant<Simulated, FixedConfig<ParticipantCapacity{.participants = 2, .writers = 1, .readers = 2}>>
      board{Simulated{network}};
  CountWriter<> writer{source, "wanted"};
  CountReader<KeepAll<>, BestEffort> reader{board, "wanted"};
  const CountWriter<> first{source, "crowded"};
  const CountWriter<> second{source, "crowded"};
  const CountReader<KeepLast<1, Fixed<Capacity{.instances = 1, .matches = 1}>>> full{board, "crowded"};
  network.run_for(1s);
  REQUIRE(full.status().refused_matches > 0);

  source.transport().sleep_for(30s);
  network.run_for(1s);
  write_all(writer, {1});
  network.run_for(1s);
  CHECK(take_all(reader) == Values{1});
}
