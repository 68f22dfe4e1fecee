// Streams that share the path to one peer.

#include <numeric>
#include <optional>
#include "../simulator/personality_transport.hpp"
#include "link.hpp"

namespace {

constexpr double link_rate = 20e6;
constexpr Faults slow_link{.delay = 1ms, .bits_per_second = link_rate};

/// Bulk streams, and beside them a control topic at 100 Hz.
struct BusyLink : LinkScene {
  explicit BusyLink(const Faults& faults = slow_link, const WriterOptions& control = {})
      : LinkScene{faults}, writer{a, "control", control} {
    await_match(writer, reader);
    reader.on_sample([this](const Blob&, const SampleInfo& info) {
      delays.push_back(network.now() - written.at(info.sequence_number.value - 1));
    });
  }

  void add_streams(int count, std::size_t size = 1024) {
    for (int i = 0; i < count; ++i) add_stream(size);
  }

  Outcome run_with_control(Duration duration, std::size_t control_bytes = 32) {
    delays.clear();
    unsigned millisecond = 0;
    return run(duration, [&] {
      if (millisecond++ % 10 != 0) return;
      written.push_back(network.now());
      REQUIRE(writer.write(make_blob(control_bytes)));
    });
  }

  Duration control_p99() {
    std::ranges::sort(delays);
    return delays.at(delays.size() * 99 / 100);
  }

  /// What that stream has delivered, as a share of all.
  double share_of(const Stream& stream) const {
    std::size_t all = 0;
    for (const Stream& each : streams) all += each.delivered;
    return static_cast<double>(stream.delivered) / static_cast<double>(all);
  }

  /// What the slowest stream has delivered, as a share of the mean.
  double slowest() const {
    return share_of(*std::ranges::min_element(streams, {}, &Stream::delivered)) *
           static_cast<double>(streams.size());
  }

  std::vector<Instant> written;
  std::vector<Duration> delays;
  BlobWriter<KeepLast<10>> writer;
  BlobReader<KeepLast<10>> reader{b, "control"};
};

/// Topics whose histories are full of samples for readers that take none.
struct UnreadTopics {
  UnreadTopics(LinkScene& scene, int count, const ReaderOptions& options = {}) {
    for (int i = 0; i < count; ++i) {
      const std::string topic = "unread" + std::to_string(i);
      scene.await_match(writers.emplace_back(scene.a, topic), readers.emplace_back(scene.b, topic, options));
    }
  }

  void write(int samples) {
    for (auto& writer : writers) {
      for (int i = 0; i < samples; ++i) REQUIRE(writer.write(make_blob(1000)));
    }
  }

  std::deque<BlobWriter<>> writers;
  std::deque<BlobReader<>> readers;
};

}  // namespace

TEST_CASE_METHOD(BusyLink, "many bulk topics fill a link with new data, and a control topic stays prompt") {
  add_streams(GENERATE(30, 100));
  run_with_control(500ms);
  const Outcome outcome = run_with_control(3s);
  CHECK(outcome.bits_per_second > 0.85 * link_rate);
  CHECK(outcome.sent_twice < 0.01);
  CHECK(slowest() > 0.6);
  CHECK(delays.size() >= 299);
  CHECK(control_p99() < 15ms);
}

TEST_CASE("topics share the path to a reader that answers on a timer") {
  using Foreign = simulator::PersonalityTransport;
  const auto [bulk_topics, has_light_topic] =
      GENERATE(std::pair{1, true}, std::pair{5, false}, std::pair{30, false});
  CAPTURE(bulk_topics);
  SimulatedNetwork network;
  network.set_faults({.delay = 5ms, .bits_per_second = link_rate});
  Node ours{Simulated{network}};
  Participant theirs{Foreign{network, {}, personality::fast_dds_2, {}}};
  std::deque<BlobWriter<>> writers;
  std::deque<Reader<Blob, KeepAll<>, Reliable, Foreign>> readers;
  std::size_t delivered = 0;
  for (int i = 0; i <= bulk_topics; ++i) {
    const std::string topic = "t" + std::to_string(i);
    writers.emplace_back(ours, topic, WriterOptions{.limits = {.max_samples = 300}, .max_blocking_time = {}});
    readers.emplace_back(theirs, topic).on_sample([&](const Blob&, const SampleInfo&) { ++delivered; });
  }
  network.run_for(3s);
  const Blob blob = make_blob(1024);
  for (int step = 0; step < 600; ++step, network.run_for(5ms)) {
    if (step == 200) delivered = 0;
    if (has_light_topic && step % 10 == 0) REQUIRE(writers.back().write(make_blob(5000)));
    const auto batch = ours.batch();
    for (std::size_t i = 0; i + 1 < writers.size(); ++i) {
      while (writers[i].write(blob)) {
      }
    }
  }
  CHECK(static_cast<double>(delivered) * 1024 * 8 / 2 > 0.65 * link_rate);
}

TEST_CASE_METHOD(BusyLink, "topics of large samples share a link") {
  add_streams(10, 65'536);
  run_with_control(500ms);
  const Outcome outcome = run_with_control(4s);
  CHECK(outcome.bits_per_second > 0.85 * link_rate);
  CHECK(outcome.sent_twice < 0.01);
  CHECK(slowest() > 0.6);
  CHECK(control_p99() < 15ms);
}

TEST_CASE("one bulk topic that fills the window by itself does not keep a queue before a control topic") {
  // The buffer holds the first window, so no loss shrinks that.
  BusyLink scene{{.delay = 50us, .bits_per_second = link_rate, .queue = 100ms}};
  scene.add_streams(1, GENERATE(1024U, 65'536U));
  scene.run_with_control(300ms);
  CHECK(scene.run_with_control(1s).bits_per_second > 0.85 * link_rate);
  CHECK(scene.control_p99() < 15ms);
}

TEST_CASE("many topics recover from overfilling the deep buffer of a very slow link") {
  BusyLink scene{{.delay = 1ms, .bits_per_second = 1e6, .queue = 500ms}};
  scene.add_streams(30);
  scene.run_with_control(3s);
  // The control topic and the periodic HEARTBEATs take a fifth of this link.
  CHECK(scene.run_with_control(3s).bits_per_second > 0.55e6);
}

TEST_CASE("the periodic HEARTBEATs of waiting topics do not hide a queue that is longer than their period") {
  BusyLink scene{{.delay = 1ms, .bits_per_second = 5e6, .queue = 500ms}};
  scene.add_streams(60);
  scene.run_with_control(3s);
  CHECK(scene.run_with_control(3s).sent_twice < 0.01);
  CHECK(scene.control_p99() < 30ms);
}

TEST_CASE("many topics share a link like Wi-Fi") {
  BusyLink scene{{.loss = 0.02,
                  .delay = 18ms,
                  .jitter = 4ms,
                  .burst = 0.5,
                  .bits_per_second = link_rate,
                  .queue = 50ms}};
  scene.add_streams(30);
  scene.run(1s);
  const auto outcome = scene.run(4s);
  CHECK(outcome.bits_per_second > 0.7 * link_rate);
  CHECK(outcome.sent_twice < 0.12);
  CHECK(scene.slowest() > 0.4);
}

TEST_CASE_METHOD(BusyLink, "many topics share a link though their participant polls seldom") {
  add_streams(30);
  unsigned millisecond = 0;
  const auto poll_seldom = [&] {
    if (++millisecond % 15 == 0) {
      network.resume(a.transport().host());
      network.run_for(10us);
    }
    network.pause(a.transport().host());
  };
  run(1s, poll_seldom);
  const Outcome outcome = run(2s, poll_seldom);
  network.resume(a.transport().host());
  CHECK(outcome.bits_per_second > 0.75 * link_rate);
  CHECK(outcome.sent_twice < 0.05);
  CHECK(slowest() > 0.5);
}

TEST_CASE_METHOD(BusyLink, "no topic is passed over though its bursts overflow the link's buffer") {
  add_streams(100);
  const auto poll_at_20_hz = [&](Duration duration) {
    for (const Instant end = network.now() + duration; network.now() < end;) {
      for (Stream& stream : streams) {
        while (stream.writer.write(stream.sample)) {
        }
      }
      network.pause(a.transport().host());
      network.run_for(50ms);
      network.resume(a.transport().host());
      network.run_for(1us);
    }
  };
  poll_at_20_hz(5s);
  for (Stream& stream : streams) stream.delivered = 0;
  poll_at_20_hz(20s);
  CHECK(slowest() > 0.3);
}

TEST_CASE_METHOD(BusyLink, "readers that stop answering do not hold the window against other topics") {
  add_streams(2);
  UnreadTopics unread{*this, GENERATE(1, 10)};
  // The filter cannot drop part of a datagram, so it sends the other topics' ACKNACKs on in one of its own.
  const auto is_unread = [&](EntityId id) {
    return std::ranges::any_of(unread.writers, [id](const auto& each) { return each.guid().entity == id; });
  };
  network.set_filter([&](const SimulatedDatagram& datagram) {
    wire::MessageReceiver receiver{datagram.bytes};
    std::array<std::uint8_t, 1500> buffer{};
    wire::MessageBuilder rest{buffer, b.guid().prefix};
    bool drops = false;
    while (const wire::Submessage* submessage = receiver.next()) {
      const auto* acknack = submessage->as<wire::AckNack>();
      if (acknack == nullptr) continue;
      if (is_unread(submessage->route.writer)) {
        drops = true;
      } else {
        rest.add(submessage->route, *acknack);
      }
    }
    if (drops) network.inject(datagram.source, datagram.destination, rest.bytes());
    return !drops;
  });
  unread.write(200);
  run_with_control(1500ms);
  CHECK(run_with_control(1s).bits_per_second > 0.75 * link_rate);
  CHECK(control_p99() < 15ms);
  network.set_filter({});
  run(2s);
  for (const auto& each : unread.readers) CHECK(each.size() == 200);
}

TEST_CASE_METHOD(BusyLink, "readers that are full do not hold the window against other topics") {
  add_streams(2);
  UnreadTopics unread{*this,
                      GENERATE(1, 10),
                      {.limits = {.max_samples = 10}, .max_reorder_bytes = GENERATE(4096U, 1U << 20U)}};
  unread.write(200);
  run_with_control(3s);
  CHECK(run_with_control(1s).bits_per_second > 0.75 * link_rate);
  CHECK(control_p99() < 30ms);

  std::size_t samples = 0;
  run(3s, [&] {
    for (auto& each : unread.readers) {
      while (each.take()) ++samples;
    }
  });
  CHECK(samples == 200 * unread.readers.size());
}

TEST_CASE_METHOD(BusyLink, "a reader that delays its answers is not taken for a queue beside a prompt one") {
  UnreadTopics delayed{*this, 1, {.timing = {.heartbeat_response_delay = 50ms}}};
  std::size_t samples = 0;
  delayed.readers[0].on_sample([&](const Blob&, const SampleInfo&) { ++samples; });
  delayed.write(3000);
  const std::size_t control_bytes = GENERATE(32U, 1000U);
  run_with_control(1500ms, control_bytes);
  samples = 0;
  run_with_control(1s, control_bytes);
  // With the least window it would be 20.
  CHECK(samples > 500);
}

TEST_CASE_METHOD(BusyLink, "the path goes on to the next writer when one ends") {
  add_streams(12);
  run(200ms);
  // One of them is being served when it ends.
  while (streams.size() > 1) {
    run(3ms);
    streams.pop_back();
  }
  run(1500ms);
  CHECK(run(500ms).bits_per_second > 0.8 * link_rate);
}

TEST_CASE_METHOD(BusyLink, "many topics resume at once after an outage") {
  add_streams(30);
  run(500ms);
  network.partition(a.transport().host(), b.transport().host());
  run(2s);
  network.heal();
  run(300ms);
  CHECK(run(1s).bits_per_second > 0.8 * link_rate);
  CHECK(slowest() > 0.5);
}

TEST_CASE_METHOD(BusyLink, "a writer of higher priority takes most of a full path, and none starves") {
  const auto [low, high] = GENERATE(table<std::int32_t, std::int32_t>({{0, 10}, {-1, 0}}));
  for (int i = 0; i < 5; ++i) add_stream(1024, {.transport_priority = low});
  add_stream(1024, {.transport_priority = high});
  run_with_control(500ms);
  CHECK(run_with_control(2s).bits_per_second > 0.85 * link_rate);
  CHECK(share_of(streams.back()) > 0.85);
  CHECK(slowest() > 0.03);
  CHECK(control_p99() < 15ms);
}

TEST_CASE("a topic that needs more than an equal share stays prompt by its priority") {
  BusyLink scene{slow_link, {.transport_priority = 1}};
  scene.add_streams(30);
  scene.run_with_control(500ms, 8000);
  scene.run_with_control(2s, 8000);
  CHECK(scene.delays.size() >= 199);
  CHECK(scene.control_p99() < 30ms);
}

namespace {

/// The controllers of two streams with a backlog. `bulk` is served, and has bytes in flight.
struct TwoControllers {
  struct Owner final : FlowOwner {
    void wake() override {}
  };

  TwoControllers() {
    bulk.on_sent(1000, now);
    bulk.on_window_limited(stream, false, now);
  }

  Owner owner;
  Path path;
  CongestionController bulk{quirks::own, {.owner = &owner}, &path};
  CongestionController waiting{quirks::own, {.owner = &owner}, &path};
  StreamState stream{.acknowledged = {}, .unsent = {2, 0}, .has_unacked = true, .has_requests = true};
  Instant now{1s};
};

}  // namespace

TEST_CASE_METHOD(TwoControllers,
                 "a reader that repeats its NACK while it waits for the path keeps its place in the queue") {
  SequenceNumberSet missing{{1}};
  missing.insert({1});
  const auto nack = [&] {
    now += 20ms;
    waiting.on_acknack(missing, stream, now);
    waiting.on_window_limited(stream, false, now);
  };

  for (int i = 0; i < 100; ++i) nack();
  CHECK(waiting.waits_for_other_streams());
  // A NACK after a retransmission does show a full reader, whose next retry is delayed.
  waiting.on_sent(100, now);
  nack();
  CHECK(waiting.on_window_limited(stream, false, now) == now + 10ms);
}
