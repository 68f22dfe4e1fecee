#include <rtpskit/features/multicast.hpp>
#include "link.hpp"
#include "script.hpp"

namespace {

constexpr double link_rate = 20e6;
constexpr Faults slow_link{.bits_per_second = link_rate};
/// A round trip of 40 ms, with jitter and bursts of loss.
constexpr Faults wifi{.loss = 0.02,
                      .delay = 18ms,
                      .jitter = 4ms,
                      .burst = 0.5,
                      .multicast_loss = 0.2,
                      .bits_per_second = link_rate,
                      .queue = 50ms};

LinkScene::Outcome run_polling_every(unsigned milliseconds, LinkScene& scene, Node& node) {
  unsigned count = 0;
  return scene.run(2s, [&] {
    if (++count % milliseconds == 0) {
      scene.network.resume(node.transport().host());
      scene.network.run_for(10us);
    }
    scene.network.pause(node.transport().host());
  });
}

}  // namespace

TEST_CASE("a writer finds the rate of a slow link, and sends little twice") {
  LinkScene scene{slow_link};
  scene.add_stream(GENERATE(1024U, 65'536U, 200'000U));
  const auto outcome = scene.run(3s);
  CHECK(outcome.bits_per_second > 0.87 * link_rate);
  CHECK(outcome.sent_twice < 0.02);
}

TEST_CASE("random loss costs only what is lost") {
  LinkScene scene{{.loss = 0.1, .bits_per_second = link_rate}};
  scene.add_stream(GENERATE(1024U, 65'536U));
  const auto outcome = scene.run(3s);
  CHECK(outcome.bits_per_second > 0.85 * 0.85 * link_rate);
  CHECK(outcome.sent_twice < 0.13);
}

TEST_CASE("a stream holds on a link like Wi-Fi") {
  LinkScene scene{wifi, GENERATE(1U, 2U)};
  scene.add_stream(GENERATE(1024U, 65'536U));
  const auto outcome = scene.run(5s);
  CHECK(outcome.bits_per_second > 0.55 * link_rate);
  CHECK(outcome.sent_twice < 0.2);
}

TEST_CASE("under loss, small samples are bound by the 256 numbers of an ACKNACK") {
  constexpr unsigned seeds = 5;
  double sum = 0;
  for (unsigned seed = 1; seed <= seeds; ++seed) {
    LinkScene scene{wifi, seed};
    scene.add_stream(32);
    const double samples_per_round_trip = scene.run(3s).bits_per_second / 8 / 32 * 0.04;
    CHECK(samples_per_round_trip > 128);
    sum += samples_per_round_trip;
  }
  // Between losses nothing binds it, so one lucky run may pass this.
  CHECK(sum / seeds < 512);
}

TEST_CASE("one loss of more samples than an ACKNACK can name does not keep the window shut") {
  LinkScene scene{{.delay = 2500us}};
  scene.add_stream(1024);
  scene.run(60ms);
  // A whole window of some thousand samples is lost, as in a socket that overflows.
  scene.network.partition_one_way(scene.a.transport().host(), scene.b.transport().host());
  scene.run(4ms);
  scene.network.heal();
  scene.run(200ms);
  CHECK(scene.run(50ms).bits_per_second > 100e6);
}

TEST_CASE("streams on one link share it") {
  // Which stream loses most in the first overflow depends on the exact rate.
  LinkScene scene{{.bits_per_second = link_rate * GENERATE(1.0, 1.015, 0.985)}};
  for (int i = 0; i < 8; ++i) scene.add_stream(1024);
  scene.run(1s);
  const auto outcome = scene.run(3s);
  CHECK(outcome.bits_per_second > 0.8 * link_rate);
  CHECK(outcome.sent_twice < 0.02);
  for (const auto& stream : scene.streams)
    CHECK(static_cast<double>(stream.delivered) * 8 / 3 > link_rate / 8 / 3);
}

TEST_CASE("many streams that keep a queue full do not drown it in repairs") {
  LinkScene scene{slow_link};
  for (int i = 0; i < 30; ++i) scene.add_stream(1024);
  scene.run(6s);
  CHECK(scene.run(2s).sent_twice < 0.4);
}

TEST_CASE("the rate comes back after the path has become longer") {
  LinkScene scene{slow_link};
  scene.add_stream(1024);
  scene.run(1s);
  scene.network.set_faults({.delay = 20ms, .bits_per_second = link_rate, .queue = 50ms});
  scene.run(7s);
  CHECK(scene.run(1s).bits_per_second > 0.8 * link_rate);
}

TEST_CASE_METHOD(Script, "a first answer that comes after a long pause does not slow the repairs") {
  BlobWriter<> writer{node, "t"};
  match(writer);
  advance(8s);
  ack(1);
  for (int i = 0; i < 3; ++i) REQUIRE(writer.write(make_blob(100)));
  advance(1ms);
  REQUIRE(ack(1, {1, 2, 3}).find("DATA(1)") != std::string::npos);
  advance(150ms);
  CHECK(ack(1, {1, 2, 3}).find("DATA(1)") != std::string::npos);
}

TEST_CASE("a stream keeps its rate where either end polls seldom") {
  LinkScene scene{{.loss = GENERATE(0.0, 0.05), .bits_per_second = 60e6}};
  scene.add_stream(GENERATE(1024U, 200'000U));
  Node& seldom = GENERATE(false, true) ? scene.a : scene.b;
  const unsigned period = GENERATE(4U, 15U);
  CAPTURE(period);
  const auto outcome = run_polling_every(period, scene, seldom);
  // With the least window it would be 3 Mbit/s at most.
  CHECK(outcome.bits_per_second > 25e6);
  CHECK(outcome.sent_twice < 0.15);
}

TEST_CASE("early losses do not make a writer that polls seldom take itself for a queue") {
  LinkScene scene{{.loss = 0.05, .bits_per_second = 60e6}, GENERATE(1U, 4U, 9U)};
  scene.add_stream(200'000);
  CHECK(run_polling_every(15, scene, scene.a).bits_per_second > 20e6);
}

TEST_CASE("a control topic stays prompt beside a stream that fills the link") {
  LinkScene scene{slow_link};
  scene.add_stream(GENERATE(1024U, 200'000U));
  CountWriter<KeepLast<10>> writer{scene.a, "control"};
  CountReader<KeepLast<10>> reader{scene.b, "control"};
  scene.await_match(writer, reader);
  std::vector<Duration> delays;
  const Instant start = scene.network.now();
  reader.on_sample([&](const Count& sample, const SampleInfo&) {
    delays.push_back(scene.network.now() - start - sample.value * 1ms);
  });
  std::uint32_t millisecond = 0;
  scene.run(3s, [&] {
    if (millisecond % 10 == 0) write_all(writer, {millisecond});
    ++millisecond;
  });
  REQUIRE(delays.size() >= 298);
  std::ranges::sort(delays);
  CHECK(delays[delays.size() * 99 / 100] < 30ms);
}

TEST_CASE("after an outage a keep-last-1 reader soon has the newest sample, and no older one") {
  TwoHosts scene;
  scene.network.set_faults({.delay = GENERATE(as<Duration>{}, 100us, 20ms), .bits_per_second = link_rate});
  const bool goes_on_writing = GENERATE(false, true);
  const Duration outage = 2s + GENERATE(range(0, 10)) * 10ms;
  BlobWriter<KeepLast<1>> writer{scene.a, "state"};
  BlobReader<KeepLast<1>> reader{scene.b, "state"};
  scene.await_match(writer, reader);
  const auto write_for = [&](Duration duration, bool writes = true) {
    for (const Instant end = scene.network.now() + duration; scene.network.now() < end;
         scene.network.run_for(10ms)) {
      if (writes) REQUIRE(writer.write(make_blob(1000)));
    }
  };
  write_for(500ms);
  scene.network.partition(scene.a.transport().host(), scene.b.transport().host());
  write_for(outage);
  scene.network.heal();
  const SequenceNumber newest = writer.last();
  std::vector<SequenceNumber> shown;
  (void)reader.take();
  reader.on_sample([&](const Blob&, const SampleInfo& info) { shown.push_back(info.sequence_number); });
  write_for(100ms, goes_on_writing);
  REQUIRE(!shown.empty());
  CHECK(shown.front() >= newest);
}

TEST_CASE_METHOD(TwoHosts, "the loss of a last sample is repaired well within the heartbeat period") {
  CountWriter<> writer{a, "t"};
  CountReader<> reader{b, "t"};
  await_match(writer, reader);
  settle();
  network.partition(a.transport().host(), b.transport().host());
  write_all(writer, {1});
  network.heal();
  network.run_for(25ms);
  CHECK(reader.size() == 1);
}

TEST_CASE_METHOD(TwoHosts, "a sample that the window has cut is finished though it is replaced") {
  network.set_faults({.delay = 10ms});
  BlobWriter<KeepLast<1>> writer{a, "t"};
  BlobReader<> reader{b, "t"};
  await_match(writer, reader);
  REQUIRE(writer.write(make_blob(200'000, 1)));
  network.run_for(5ms);
  REQUIRE(writer.write(make_blob(10)));
  CHECK(writer.size() == 1);
  network.run_for(1s);
  CHECK(reader.size() == 2);
}

TEMPLATE_TEST_CASE("a camera that is faster than its link delivers whole, recent frames", "", Heap,
                   (Fixed<Capacity{.instances = 1, .sample_bytes = 200'100}>)) {
  TwoHosts scene;
  const bool is_lossy = GENERATE(false, true);
  scene.network.set_faults(is_lossy ? wifi : slow_link);
  const auto writer =
      std::make_unique<BlobWriter<KeepLast<1, TestType>, Reliable, Fragmentation>>(scene.a, "t");
  BlobReader<KeepLast<1>> reader{scene.b, "t"};
  scene.await_match(*writer, reader);

  std::size_t frames = 0;
  reader.on_sample([&](const Blob&, const SampleInfo& info) {
    ++frames;
    CHECK(writer->last() - info.sequence_number < 30);
  });
  scene.network.reset_totals();
  for (int frame = 0; frame < 240; ++frame) {
    REQUIRE(writer->write(make_blob(200'000)));
    scene.network.run_for(33ms);
  }
  // The link has room for 90. Fixed storage finishes one replaced frame at a time.
  CHECK(frames > (!is_lossy ? 75U : TestType::is_fixed ? 10U : 40U));
  CHECK(static_cast<double>(scene.network.totals().bytes) < 8 * link_rate / 8 * 1.05);
}

TEST_CASE_METHOD(TwoHosts, "a frame that an outage has cut is not finished after it") {
  BlobWriter<KeepLast<1>> writer{a, "t"};
  BlobReader<> reader{b, "t"};
  await_match(writer, reader);
  network.set_faults(slow_link);
  REQUIRE(writer.write(make_blob(200'000)));
  network.run_for(30ms);
  network.partition(a.transport().host(), b.transport().host());
  REQUIRE(writer.write(make_blob(2000)));
  network.run_for(2s);
  network.heal();
  network.run_for(100ms);
  REQUIRE(reader.size() == 1);
  CHECK(reader.status().lost == 1);
}

TEST_CASE("a stream holds on a very slow link, and on a very long one") {
  const auto [rate, delay] = GENERATE(table<double, Duration>({{250e3, 1ms}, {5e6, 300ms}}));
  LinkScene scene{{.delay = delay, .bits_per_second = rate, .queue = 600ms}};
  scene.add_stream(1024);
  scene.run(15s);
  const auto outcome = scene.run(10s);
  CHECK(outcome.bits_per_second > 0.5 * rate);
  CHECK(outcome.sent_twice < 0.1);
}

TEST_CASE("multicast that loses more than unicast still reaches every reader at a useful rate") {
  SimulatedNetwork network;
  network.set_faults(wifi);
  Node source{Simulated{network}};
  BlobWriter<KeepAll<>, Reliable, Multicast> writer{source, "t"};
  std::deque<Node> nodes;
  std::deque<BlobReader<KeepAll<>, Reliable, Multicast>> readers;
  for (int i = 0; i < 3; ++i) readers.emplace_back(nodes.emplace_back(Simulated{network}), "t");
  REQUIRE(network.run_until([&] { return writer.matched() == 3; }, 60s));
  for (int i = 0; i < 2000; ++i) REQUIRE(writer.write(make_blob(1000)));
  // Three copies by unicast would take 2.7 s on this link, were it clean.
  CHECK(network.run_until([&] { return writer.is_acknowledged(); }, 4s));
  for (const auto& reader : readers) CHECK(reader.size() == 2000);
}

// Cyclone DDS and Fast DDS say nothing of what they have past the change whose fragments they request.
TEST_CASE_METHOD(Script, "a request for a fragment is served though it hides how far the reader has come") {
  const Personality vendor =
      GENERATE(personality::cyclone_0_10, personality::fast_dds_2, personality::opendds);
  const std::uint64_t lost = GENERATE(1U, 12U, 20U, 29U);
  CAPTURE(vendor, lost);
  BlobWriter<> writer{node, "t"};
  match(writer, {.as = vendor});
  advance(1ms);
  ack(1);
  for (int i = 0; i < 100; ++i) REQUIRE(writer.write(make_blob(40'000)));
  REQUIRE(advance(1ms).find("FRAG(2.1)") != std::string::npos);

  // The repairs are lost too.
  std::size_t repairs = 0;
  for (int answer = 0; answer < 40; ++answer) {
    std::string sent = receive(wire::NackFrag{{1}, set_of<FragmentNumber>(lost, {lost}), ++count});
    sent += ack(1);
    sent += advance(1ms);
    if (sent.find("FRAG(1." + std::to_string(lost) + ")") != std::string::npos) ++repairs;
  }
  CHECK(repairs >= 5);
}

TEST_CASE_METHOD(Script,
                 "Fast DDS hears of a change that is half sent, and its request for the rest is no loss") {
  BlobWriter<> writer{node, "t"};
  match(writer, {.as = personality::fast_dds_2});
  advance(1ms);
  ack(1);
  REQUIRE(writer.write(make_blob(300'000)));
  const std::string sent = advance(1ms);
  CHECK(sent.find("HBFRAG") == std::string::npos);
  REQUIRE(sent.ends_with("FRAG(1.46) HB(1..1)?"));
  wire::NackFrag rest{{1}, FragmentNumberSet{{30}}, ++count};
  for (FragmentNumber number{30}; number.value < 200; ++number) rest.missing.insert(number);
  CHECK(receive(rest).starts_with("FRAG(1.47) FRAG(1.48)"));
}

TEST_CASE_METHOD(Script, "a slow reader of Cyclone DDS is never sent more than its socket holds") {
  BlobWriter<> writer{node, "t"};
  match(writer, {.as = personality::cyclone_0_10});
  advance(50us);
  ack(1);
  std::size_t most = 0;
  for (int round = 0; round < 100; ++round) {
    while (writer.write(make_blob(1000))) {
    }
    advance();
    REQUIRE(last.as<wire::Heartbeat>() != nullptr);
    const SequenceNumber sent = last.as<wire::Heartbeat>()->last;
    // The queue never looks long enough to be too long.
    advance(400us);
    const std::size_t before = datagrams;
    ack(sent.value + 1);
    most = std::max(most, datagrams - before);
  }
  CHECK(most > 150);
  CHECK(most < 256);
}

TEST_CASE_METHOD(Script, "a pulled reader's request for fragments is served while other repairs wait") {
  BlobWriter<KeepAll<TransientLocal>, ReliablePull> writer{node, "t"};
  for (int i = 0; i < 3; ++i) REQUIRE(writer.write(make_blob(50'000)));
  match(writer, {.durable = true});
  advance(1ms);
  ack(1, {1, 2, 3});
  advance(1ms);
  std::string sent = receive(wire::NackFrag{{1}, set_of<FragmentNumber>(2, {2}), ++count});
  sent += ack(1, {3});
  sent += advance(2ms);
  CHECK(sent.find("FRAG(1.2)") != std::string::npos);
}

TEST_CASE_METHOD(Script, "a reader that can take nothing it requests is not served as fast as it asks") {
  BlobWriter<> writer{node, "t"};
  match(writer);
  advance(5us);
  ack(1);
  for (int i = 0; i < 20; ++i) REQUIRE(writer.write(make_blob(100'000)));
  std::size_t late = 0;
  for (int answer = 0; answer < 1000; ++answer) {
    const std::size_t before = datagrams;
    advance(5us);
    ack(1, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
    if (answer >= 100) late += datagrams - before;
  }
  CHECK(late < 100);
}
