// Programs that sleep, block, burst and exit, on virtual time.

#include <deque>
#include <optional>
#include "catch.hpp"
#include "samples.hpp"

namespace {

/// A writer's program that runs as a process of its own, and a reader's, with a stock kernel's socket
/// buffers.
struct Programs {
  static constexpr std::size_t stock_buffer = 2 * 212'992;

  Programs() {
    set_log_handler([this](LogLevel /*level*/, std::string_view line) { log.emplace_back(line); });
  }
  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs() { set_log_handler(nullptr); }

  Simulated transport(bool own_process) {
    return Simulated{network, {.own_process = own_process, .receive_buffer_size = stock_buffer}};
  }

  template <class... Endpoints>
  void await_match(const Endpoints&... endpoints) {
    REQUIRE(network.run_until([&] { return ((endpoints.matched() > 0) && ...); }, 5s));
    network.run_for(1s);
  }

  /// The writer's program sleeps, and its loop does not run.
  void sleep(Duration duration) { a->transport().sleep_for(duration); }

  bool has_logged(std::string_view text) const {
    return std::ranges::any_of(log,
                               [&](const std::string& line) { return line.find(text) != std::string::npos; });
  }

  std::vector<std::string> log;
  SimulatedNetwork network;
  std::optional<Node> a{std::in_place, transport(true)};
  Node b{transport(false)};
  Ipv4Address writing_host = a->transport().host();
  Ipv4Address reading_host = b.transport().host();
};

template <class AnyWriter>
void write_blobs(AnyWriter& writer, std::size_t count, std::size_t size) {
  const Blob blob = make_blob(size);
  for (std::size_t i = 0; i < count; ++i) REQUIRE(writer.write(blob));
}

/// Runs `work` inside a handler of that writer's loop, after one write of its own.
template <class AnyWriter, class Sample, class Work>
void in_handler(AnyWriter& writer, const Sample& first, Work work) {
  writer.async_write(first, [work](Result<SequenceNumber> /*written*/) mutable { work(); });
}

}  // namespace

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
                 "after a stall past its lease a writer sends only into matches that are made anew") {
  const auto check = [&](auto&& writer, auto&& reader) {
    int lost_peers = 0;
    a->on_participant_lost([&](const ParticipantInfo&, LossReason) { ++lost_peers; });
    await_match(writer, reader);
    for (const std::uint32_t value : from_to(1, 3)) {
      sleep(12s);
      REQUIRE(reader.matched() == 0);
      const Instant start = network.now();
      write_all(writer, {value});
      CAPTURE(writer.description().topic_name);
      CHECK((network.now() - start) / 1ms < 20);
      sleep(1ms);
      CHECK(take_all(reader) == Values{value});
    }
    network.run_for(20s);
    CHECK(lost_peers == 0);
    a->on_participant_lost(nullptr);
  };
  check(CountWriter<>{*a, "reliable"}, CountReader<>{b, "reliable"});
  check(CountWriter<KeepLast<1>, BestEffort>{*a, "plain"}, CountReader<KeepAll<>, BestEffort>{b, "plain"});
}

TEST_CASE_METHOD(Programs, "a peer is asked before it is lost, when a stall has overflowed the socket") {
  const CountWriter<> writer{*a, "t"};
  const CountReader<> reader{b, "t"};
  await_match(writer);
  a->on_participant_lost([](const ParticipantInfo&, LossReason) { FAIL("the peer is alive"); });
  const std::vector<std::uint8_t> noise(1000);
  for (int i = 0; i < 500; ++i) network.inject({}, a->transport().locators().self, noise);
  sleep(12s);
  network.run_for(20s);
  CHECK(writer.matched() == 1);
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

TEST_CASE_METHOD(Programs, "an outage past the lease loses only what the history has no room for") {
  const auto [room, retention, kept] =
      GENERATE(std::tuple{5000U, 60s, 1500U}, std::tuple{1200U, 60s, 1200U}, std::tuple{5000U, 1s, 0U});
  CountWriter<> writer{*a, "t", {.limits = {.max_samples = room}, .reader_retention = retention}};
  CountReader<> reader{b, "t"};
  await_match(writer);
  write_all(writer, {0});
  REQUIRE(writer.wait_acknowledged(1s));
  network.partition(writing_host, reading_host);
  for (const std::uint32_t value : from_to(1, 1500)) {
    write_all(writer, {value});
    network.run_for(10ms);
  }
  REQUIRE(writer.matched() + reader.matched() == 0);
  network.heal();
  await_match(writer, reader);
  write_all(writer, {1501});
  CHECK(bool{writer.wait_acknowledged(5s)} == (kept == 1500));
  // The last write finds the history empty again, and so displaces nothing.
  Values expected = from_to(1501 - kept, 1501);
  expected.insert(expected.begin(), 0);
  CHECK(take_all(reader) == expected);
  CHECK(reader.status().lost == 1500 - kept);
  CHECK(writer.size() == 0);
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

TEST_CASE_METHOD(Programs,
                 "a link that fails again before the reader has answered costs no retained sample") {
  CountWriter<> writer{*a, "t"};
  CountReader<> reader{b, "t"};
  await_match(writer);
  network.partition(writing_host, reading_host);
  network.run_for(12s);
  write_all(writer, from_to(1, 20));
  const Locator user_port = a->transport().locators().self;
  network.set_filter([&](const SimulatedDatagram& datagram) { return datagram.destination != user_port; });
  network.heal();
  await_match(reader);
  network.partition(writing_host, reading_host);
  network.set_filter({});
  network.run_for(15s);
  network.heal();
  await_match(writer, reader);
  CHECK(take_all(reader) == from_to(1, 20));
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

TEST_CASE_METHOD(Programs, "a callback cannot wait") {
  CountWriter<> writer{*a, "t"};
  const CountReader<> reader{b, "t"};
  Error error = Error::none;
  writer.on_match([&](const MatchEvent&) { error = writer.wait_matched(1s, 2).error(); });
  await_match(writer);
  CHECK(error == Error::would_block);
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

TEMPLATE_TEST_CASE("a static writer that restarts is heard without a boot count", "", Reliable, BestEffort) {
  constexpr EntityId writer_id = make_entity_id(1, EntityKind::writer_with_key);
  constexpr EntityId reader_id = make_entity_id(1, EntityKind::reader_with_key);
  const StaticPeer board{GuidPrefix{{0, 0, 1}}, Locator::udp_v4({10, 0, 0, 1}, 7411)};
  const StaticPeer station{GuidPrefix{{0, 0, 2}}, Locator::udp_v4({10, 0, 0, 2}, 7411)};
  const bool has_clock = GENERATE(true, false);
  const ReliabilityKind kind = detail::fixed_qos<TestType>().reliability;
  SimulatedNetwork network;
  network.set_faults({.duplication = 0.5});
  StaticParticipant display{Simulated{network, {.address = station.locator.ip_v4()}},
                            {.prefix = station.prefix}};
  CountReader<KeepAll<>, TestType> reader{display, "t", {.entity_id = reader_id}};
  REQUIRE(display.match(reader, board, {writer_id, kind}));
  for (const Values& life : {from_to(1, 20), from_to(21, 21), from_to(31, 70)}) {
    StaticParticipant sensor{Simulated{network, {.address = board.locator.ip_v4(), .wall_clock = has_clock}},
                             {.prefix = board.prefix}};
    CountWriter<KeepAll<>, TestType> writer{sensor, "t", {.entity_id = writer_id}};
    REQUIRE(sensor.match(writer, station, {reader_id, kind}));
    write_all(writer, life);
    network.run_for(1s);
    CHECK(take_all(reader) == life);
  }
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
