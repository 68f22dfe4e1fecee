// Programs that seldom or never run their loop, and what they rely on by default.

#include "programs.hpp"

TEST_CASE_METHOD(Programs, "a keep-last stream arrives whole though the loop never runs again") {
  const auto [size, pause] =
      GENERATE(std::pair{4096U, 10ms}, std::pair{900'000U, 33ms}, std::pair{4096U, 0ms});
  BlobWriter<KeepLast<10>> writer{*a, "t"};
  BlobReader<> reader{b, "t"};
  std::size_t shown = 0;
  reader.on_sample([&](const Blob&, const SampleInfo&) { ++shown; });
  await_match(writer);
  network.set_faults({.bits_per_second = 1e9});
  const std::size_t count = size > 4096 ? 20 : 1500;
  for (std::size_t written = 1; written <= count; ++written) {
    write_blobs(writer, 1, size);
    if (pause == 0ms) continue;
    sleep(pause);
    REQUIRE(shown == written);
  }
  sleep(10ms);
  CHECK(shown == count);
  CHECK(writer.status().replaced == 0);
  CHECK(log.empty());
}

TEST_CASE_METHOD(Programs, "a program that never runs its loop finds its reader, which misses nothing") {
  CountReader<> reader{b, "t"};
  CountWriter<KeepLast<1>> writer{*a, "t"};
  const Duration pause = GENERATE(0ms, 10ms, 1000ms);
  for (const std::uint32_t value : from_to(1, 100)) {
    write_all(writer, {value});
    sleep(pause);
  }
  CHECK(writer.matched() == 1);
  CountReader<> later{b, "t"};
  sleep(1s);
  write_all(writer, {101});
  sleep(1ms);
  CHECK(take_all(reader) == from_to(1, 101));
  CHECK(take_all(later) == Values{101});

  // No event was used up meanwhile.
  int events = 0;
  writer.on_match([&](const MatchEvent&) { ++events; });
  network.run_for(1ms);
  CHECK(events == 2);
}

TEST_CASE_METHOD(Programs,
                 "a program that only takes and sleeps gets the samples of one writer after another") {
  CountReader<> reader{*a, "t"};
  Values taken;
  const auto take_for = [&](Duration duration) {
    for (const Instant end = network.now() + duration; network.now() < end; sleep(20ms))
      std::ranges::copy(take_all(reader), std::back_inserter(taken));
  };
  for (const std::uint32_t value : from_to(1, 3)) {
    CountWriter<> writer{b, "t"};
    take_for(15s);
    write_all(writer, {value});
  }
  take_for(1s);
  CHECK(taken == from_to(1, 3));
  CHECK_FALSE(a->dispatcher().has_departed_proxies());
}

TEST_CASE_METHOD(Programs, "a reader that comes later gets nothing of a volatile writer's start") {
  CountWriter<> writer{*a, "t"};
  network.run_for(GENERATE(50ms, 2000ms));
  write_all(writer, {1});
  CountReader<> reader{b, "t"};
  await_match(writer);
  write_all(writer, {2});
  network.run_for(1s);
  CHECK(take_all(reader) == Values{2});
  CHECK(writer.size() == 0);
}

TEST_CASE_METHOD(Programs, "a durable keep-last writer forgets old disposed instances, and keeps live ones") {
  CountWriter<KeepLast<1, TransientLocal>> writer{*a, "t"};
  write_all(writer, {7}, 0);
  for (const std::uint32_t key : from_to(1, 12'000)) {
    write_all(writer, {0}, key);
    REQUIRE(writer.dispose({key, 0}));
  }
  CHECK(writer.size() == 10'001);
  CHECK(writer.first() == SequenceNumber{1});
}

TEST_CASE_METHOD(Programs, "a mismatch is logged, with names from the network as text") {
  const CountWriter<> writer{*a, "t", {.type_name = "one\x1b[2J"}};
  const CountReader<> reader{b, "t"};
  network.run_for(1s);
  CHECK(log.size() == 2);
  CHECK(has_logged(
      "reader of \"t\": 1 mismatch(es), the latest on topic t: type name is one\\x1b[2J at the writer"));
  set_log_level(LogLevel::error);
  const CountReader<> unlogged{b, "t"};
  network.run_for(1s);
  set_log_level(LogLevel::warning);
  CHECK(unlogged.status().mismatches == 1);
  CHECK(log.size() == 2);
}
