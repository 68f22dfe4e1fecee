// Writers and participants that end, and deliver what they have first.

#include <deque>
#include "programs.hpp"

TEST_CASE_METHOD(Programs, "a program that writes and returns reaches a reader that is slow to find") {
  CountReader<> reader{b, "t"};
  network.run_for(1s);
  network.set_faults({.delay = 40ms});
  {
    Node brief{transport(true)};
    CountWriter<> writer{brief, "t"};
    write_all(writer, {1});
  }
  CHECK(take_all(reader) == Values{1});
}

TEST_CASE_METHOD(Programs, "a writer or participant that ends delivers first") {
  BlobReader<> reader{b, "t"};
  std::optional<BlobWriter<>> writer{std::in_place, *a, "t"};
  await_match(*writer);
  network.set_faults({.loss = 0.05});
  const bool ends_participant = GENERATE(false, true);
  const auto write_and_end = [&] {
    write_blobs(*writer, 1, 1 << 20);
    ends_participant ? a.reset() : writer.reset();
  };
  SECTION("outside the loop, where it waits") {
    write_and_end();
    CHECK(reader.size() == 1);
  }
  SECTION("in a handler, which the loop then finishes") {
    in_handler(*writer, make_blob(1), [&] {
      const Instant start = network.now();
      write_and_end();
      CHECK(network.now() == start);
    });
    network.run_for(1s);
    CHECK(reader.size() == 2);
  }
  network.run_for(15s);
  CHECK(reader.matched() == 0);
  CHECK(log.empty());
}

TEST_CASE_METHOD(Programs,
                 "ending takes no time if all is acknowledged, and one linger if a reader is dead") {
  const auto [is_dead, linger] =
      GENERATE(std::pair{false, 1000ms}, std::pair{true, 1000ms}, std::pair{true, 0ms});
  std::deque<CountWriter<>> writers;
  const CountReader<> reader{b, "t"};
  for (int i = 0; i < 10; ++i) await_match(writers.emplace_back(*a, "t", WriterOptions{.linger = linger}));
  if (is_dead) network.kill(reading_host);
  for (auto& writer : writers) write_all(writer, {1});
  network.run_for(500ms);
  const Instant start = network.now();
  writers.clear();
  a.reset();
  CHECK(network.now() - start == (is_dead ? linger : 0ms));
  CHECK(has_logged("had not acknowledged 1 sample(s) when the writer's linger ended") == is_dead);
}

TEST_CASE_METHOD(Programs,
                 "a callback may destroy its participant, and endpoints and batches may outlive it") {
  CountWriter<> writer{b, "t"};
  CountReader<> reader{*a, "t"};
  CountWriter<> left{*a, "u"};
  int calls = 0;
  reader.on_sample([&](const Count&, const SampleInfo&) {
    const auto batch = a->batch();
    ++calls;
    a.reset();
  });
  await_match(writer);
  write_all(writer, {1, 2});
  network.run_for(1s);
  CHECK(calls == 1);
  CHECK(writer.matched() == 0);
  std::vector<Error> errors;
  left.async_write({}, [&](Result<SequenceNumber> written) { errors.push_back(written.error()); });
  left.async_wait_acknowledged([&](Result<> result) { errors.push_back(result.error()); });
  errors.push_back(left.wait_matched(1s).error());
  network.run_for(1s);
  CHECK(errors == std::vector(3, Error::closed));
}

TEST_CASE_METHOD(Programs, "one writer's short linger does not shorten another's") {
  CountReader<> reader{b, "t"};
  std::optional<CountWriter<>> hasty{std::in_place, *a, "t", WriterOptions{.linger = 1ms}};
  std::optional<CountWriter<>> patient{std::in_place, *a, "t"};
  await_match(*hasty, *patient);
  network.partition(writing_host, reading_host);
  write_all(*hasty, {1});
  write_all(*patient, {2});
  hasty.reset();
  network.heal();
  patient.reset();
  CHECK(take_all(reader) == Values{2});
}
