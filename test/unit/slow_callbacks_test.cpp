// Callbacks that are slow or throw, and calls in which none may run.

#include "programs.hpp"

TEST_CASE_METHOD(Programs, "a write runs no callback, and what it reads for readers waits for the loop") {
  CountWriter<KeepLast<1>> writer{*a, "there"};
  const CountReader<> far{b, "there"};
  std::optional<CountWriter<>> answers{std::in_place, b, "back"};
  CountReader<KeepLast<1>> near{*a, "back"};
  Values shown;
  near.on_sample([&](const Count& count, const SampleInfo&) { shown.push_back(count.value); });
  await_match(writer, *answers);
  for (const std::uint32_t value : from_to(1, 50)) {
    write_all(*answers, {value});
    if (value == 50) answers.reset();
    sleep(100ms);
    write_all(writer, {value});
  }
  CHECK(shown.empty());
  network.run_for(1s);
  CHECK(shown == from_to(1, 50));
  CHECK(near.matched() == 0);
}

TEST_CASE_METHOD(Programs, "slow callbacks stop neither announcements nor acknowledgements") {
  const auto check = [&](auto&& reader) {
    CountWriter<> writer{*a, reader.description().topic_name};
    Values shown;
    reader.on_sample([&](const Count& count, const SampleInfo&) {
      shown.push_back(count.value);
      b.transport().sleep_for(500ms);
    });
    await_match(writer);
    {
      const auto batch = a->batch();
      write_all(writer, from_to(1, 100));
    }
    network.run_for(60s);
    CHECK(shown == from_to(1, 100));
    CHECK(writer.status().left_behind == 0);
    CHECK(writer.is_acknowledged());
  };
  check(CountReader<>{b, "all"});
  check(CountReader<KeepNone<>>{b, "none"});
}

TEST_CASE_METHOD(Programs,
                 "a keep-last callback gets a whole burst, but the newest if it is too slow for good") {
  CountWriter<> writer{*a, "t"};
  CountReader<KeepLast<1>> reader{b, "t"};
  Values shown;
  reader.on_sample([&](const Count& count, const SampleInfo&) {
    shown.push_back(count.value);
    b.transport().sleep_for(20ms);
  });
  await_match(writer);
  const std::uint32_t count = GENERATE(20U, 500U);
  write_all(writer, from_to(1, count));
  network.run_for(1s);
  CHECK(shown.back() == count);
  CHECK((shown.size() == count) == (count == 20));
  CHECK(shown.size() + reader.status().replaced == count);

  shown.clear();
  write_all(writer, from_to(1, 20));
  network.run_for(1s);
  CHECK(shown == from_to(1, 20));
}

TEST_CASE_METHOD(Programs, "a slow keep-all reader takes all that a writer leaves within its linger") {
  CountReader<> reader{b, "t"};
  Values shown;
  reader.on_sample([&](const Count& count, const SampleInfo&) {
    shown.push_back(count.value);
    b.transport().sleep_for(5ms);
  });
  std::optional<CountWriter<>> writer{std::in_place, *a, "t"};
  await_match(*writer);
  in_handler(*writer, Count{0, 1}, [&] {
    write_all(*writer, from_to(2, 10'000));
    writer.reset();
    a->close();
  });
  network.run_for(60s);
  CHECK(shown == from_to(1, 10'000));
  CHECK(reader.status().lost == 0);
}

TEST_CASE_METHOD(Programs, "a wait for acknowledgement lasts until a slow callback has had the last sample") {
  CountWriter<> writer{*a, "t"};
  CountReader<> reader{b, "t"};
  Values shown;
  reader.on_sample([&](const Count& count, const SampleInfo&) {
    shown.push_back(count.value);
    b.transport().sleep_for(20ms);
  });
  await_match(writer);
  write_all(writer, from_to(1, 500));
  REQUIRE(network.run_until([&] { return writer.is_acknowledged(); }, 11s));
  CHECK(shown == from_to(1, 500));
  CHECK(log.empty());
}

TEST_CASE_METHOD(Programs, "an exception from one callback costs no other sample") {
  CountWriter<KeepAll<>, BestEffort> writer{*a, "t"};
  CountReader<KeepLast<1>, BestEffort> first{b, "t"};
  CountReader<KeepLast<1>, BestEffort> second{b, "t"};
  Values shown;
  for (auto* reader : {&first, &second}) {
    reader->on_sample([&](const Count& count, const SampleInfo&) {
      shown.push_back(count.value);
      throw std::runtime_error{"refused"};
    });
  }
  await_match(writer, first, second);
  {
    const auto batch = a->batch();
    write_all(writer, {1, 2, 3});
  }
  for (int i = 0; i < 6; ++i) CHECK_THROWS_AS(network.run_for(1s), std::runtime_error);
  CHECK_NOTHROW(network.run_for(1s));
  std::ranges::sort(shown);
  CHECK(shown == Values{1, 1, 2, 2, 3, 3});
}

TEST_CASE_METHOD(Programs, "samples that wait for a callback outlast their writer's lease") {
  CountWriter<> idle{*a, "u"};
  CountReader<KeepLast<1>> reader{*a, "t"};
  Values shown;
  reader.on_sample([&](const Count& count, const SampleInfo&) { shown.push_back(count.value); });
  CountWriter<> writer{b, "t"};
  await_match(writer);
  write_all(writer, from_to(1, 5));
  network.kill(reading_host);
  CHECK_FALSE(idle.wait_matched(30s));
  network.run_for(20s);
  CHECK(shown == from_to(1, 5));
  CHECK(reader.matched() == 0);
}

TEST_CASE_METHOD(Programs, "a write inside a visitor leaves alone what is being visited") {
  CountWriter<KeepLast<1>> out{*a, "u"};
  CountReader<KeepLast<1>> reader{*a, "t"};
  CountWriter<> writer{b, "t"};
  await_match(writer);
  write_all(writer, {1});
  network.run_for(1s);
  write_all(writer, {2});
  b.close();
  sleep(5s);
  int visits = 0;
  reader.read([&](const Count&, const SampleInfo&) { write_all(out, {0}), ++visits; });
  a->for_each_participant([&](const ParticipantInfo&) { write_all(out, {0}), ++visits; });
  CHECK(visits == 2);
  CHECK(reader.status().replaced == 0);
}

TEST_CASE_METHOD(Programs, "a callback cannot wait") {
  CountWriter<> writer{*a, "t"};
  const CountReader<> reader{b, "t"};
  Error error = Error::none;
  writer.on_match([&](const MatchEvent&) { error = writer.wait_matched(1s, 2).error(); });
  await_match(writer);
  CHECK(error == Error::would_block);
}
