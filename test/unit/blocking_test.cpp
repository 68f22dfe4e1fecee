// Writes that wait for the link, for room or for acknowledgements.

#include "programs.hpp"

TEST_CASE_METHOD(Programs, "a burst in a handler arrives whole without blocking it") {
  BlobWriter<KeepLast<1>> writer{*a, "t"};
  BlobReader<> reader{b, "t"};
  await_match(writer);
  for (std::size_t burst = 1; burst <= 3; ++burst) {
    in_handler(writer, make_blob(1), [&] {
      const Instant start = network.now();
      write_blobs(writer, 499, 4096);
      CHECK(network.now() == start);
      CHECK(writer.size() == 1);
    });
    network.run_for(200ms);
    CHECK(reader.size() == 500 * burst);
  }
  CHECK(writer.status().replaced == 0);
}

TEST_CASE_METHOD(Programs,
                 "on a slow link keep-last soon sends the newest, counts the rest, and seldom blocks") {
  BlobWriter<KeepLast<1>> writer{*a, "t"};
  BlobReader<> reader{b, "t"};
  SequenceNumber newest;
  reader.on_sample([&](const Blob&, const SampleInfo& info) { newest = info.sequence_number; });
  await_match(writer);
  network.set_faults({.delay = 1ms, .bits_per_second = 2e6});
  Duration blocked{};
  for (int i = 0; i < 1000; ++i) {
    const Instant start = network.now();
    write_blobs(writer, 1, 10'000);
    blocked += network.now() - start;
    network.run_for(10ms);
  }
  CHECK(writer.last() - newest < 20);
  CHECK(blocked < 1s);
  CHECK(writer.wait_acknowledged(5s).error() == Error::samples_replaced);
  CHECK(writer.status().replaced > 600);
  CHECK(writer.status().replaced <= reader.status().lost);
  CHECK(has_logged("writer of \"t\": 1 sample(s) replaced before they were sent"));
}

TEST_CASE_METHOD(Programs, "a dead reader costs a live one no burst, and the writer one wait") {
  Node doomed{transport(false)};
  BlobWriter<KeepLast<1>> writer{*a, "t"};
  BlobReader<> reader{b, "t"};
  const BlobReader<> dead{doomed, "t"};
  await_match(writer, reader, dead);
  network.kill(doomed.transport().host());
  const Instant start = network.now();
  write_blobs(writer, 300, 4096);
  CHECK(network.now() - start < 120ms);
  network.run_for(500ms);
  in_handler(writer, make_blob(1), [&] { write_blobs(writer, 299, 4096); });
  network.run_for(100ms);
  CHECK(reader.size() == 600);
}

TEST_CASE_METHOD(Programs, "a keep-all write waits for room, but no longer than it may") {
  CountWriter<> writer{*a, "t", {.limits = {.max_samples = 10}, .max_blocking_time = 30ms}};
  CountReader<> reader{b, "t"};
  await_match(writer);
  write_all(writer, from_to(1, 500));
  REQUIRE(writer.wait_acknowledged(1s));
  CHECK(take_all(reader) == from_to(1, 500));

  network.pause(reading_host);
  write_all(writer, from_to(1, 10));
  const Instant start = network.now();
  CHECK(writer.write({}).error() == Error::history_full);
  CHECK(network.now() - start == 30ms);
  writer.async_write({}, [](Result<SequenceNumber> /*written*/) {});
  CHECK(network.now() - start == 30ms);
}

TEST_CASE_METHOD(Programs, "best-effort frames fit a stock socket, though the reader wakes late") {
  BlobWriter<KeepLast<5>, BestEffort> writer{*a, "t"};
  BlobReader<KeepAll<>, BestEffort> reader{b, "t"};
  await_match(writer, reader);
  for (int frame = 0; frame < 5; ++frame) {
    in_handler(writer, make_blob(1), [&] { write_blobs(writer, 1, 921'600); });
    for (int step = 0; step < 33; ++step) b.transport().sleep_for(1ms), network.run_for(1us);
  }
  CHECK(reader.size() == 10);
}

TEST_CASE_METHOD(Programs,
                 "a wait for acknowledgement reports samples that had no reader, until the next write") {
  CountWriter<> writer{*a, "t"};
  CountWriter<KeepAll<TransientLocal>> durable{*a, "u"};
  write_all(writer, {1});
  write_all(durable, {1});
  CHECK(writer.wait_acknowledged(5s).error() == Error::no_reader);
  CHECK(writer.wait_acknowledged(5s).error() == Error::no_reader);
  CHECK(writer.wait_matched(1s).error() == Error::timed_out);
  const CountReader<> reader{b, "t"};
  REQUIRE(writer.wait_matched(1s));
  CHECK(writer.wait_acknowledged(5s).error() == Error::no_reader);
  write_all(writer, {2});
  CHECK(writer.wait_acknowledged(5s));

  CountReader<KeepAll<TransientLocal>> late{b, "u"};
  REQUIRE(durable.wait_matched(1s));
  CHECK(durable.matched() == 1);
  CHECK(durable.wait_acknowledged(1s));
  CHECK(take_all(late) == Values{1});
}

TEST_CASE_METHOD(Programs, "a blocking wait covers the writes that wait for room") {
  CountWriter<> writer{*a, "t", {.limits = {.max_samples = 4}}};
  CountReader<> reader{b, "t"};
  await_match(writer);
  for (const std::uint32_t value : from_to(1, 10))
    writer.async_write({0, value}, [](Result<SequenceNumber>) {});
  CHECK(writer.wait_acknowledged(5s));
  CHECK(take_all(reader) == from_to(1, 10));
}

TEST_CASE_METHOD(Programs, "a waiting async_write has its own copy of what the sample borrowed") {
  Writer<Raw<>, KeepAll<>, Reliable, Simulated> writer{
      *a, "t", {.type_name = "Bytes", .limits = {.max_samples = 1}}};
  Reader<Raw<>, KeepAll<>, Reliable, Simulated> reader{b, "t", {.type_name = "Bytes"}};
  Values shown;
  reader.on_sample([&](const Raw<>& raw, const SampleInfo&) { shown.push_back(raw.bytes.back()); });
  await_match(writer);
  for (const std::uint32_t value : from_to(1, 5)) {
    const std::vector<std::uint8_t> payload{0, 1, 0, 0, 0, 0, 0, static_cast<std::uint8_t>(value)};
    writer.async_write({payload}, [](Result<SequenceNumber> written) { CHECK(written); });
  }
  network.run_for(1s);
  CHECK(shown == from_to(1, 5));
}
