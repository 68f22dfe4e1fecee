// Shared memory as a path of the UDP transport: who gets it, in which order, and how a loop is woken.

#include <poll.h>
#include "shm_support.hpp"

using namespace rtpskit;
using namespace rtpskit::test;
using namespace std::chrono_literals;

TEST_CASE("one writer reaches a neighbour through shared memory, and one that has none by UDP") {
  Node source;
  Node near;
  Node plain{[](UdpOptions& options) { options.shared_memory = false; }};
  FrameWriter<> writer{source, "frames"};
  FrameReader<> near_reader{near, "frames"};
  FrameReader<> plain_reader{plain, "frames"};
  const Shown by_memory{near_reader};
  const Shown by_udp{plain_reader};
  connect(source, writer, near, near_reader);
  REQUIRE(poll_until({&source, &near, &plain}, [&] { return writer.matched() == 2; }));

  // The sizes are on both sides of the largest that fits a datagram.
  std::uint32_t number = 0;
  for (const std::size_t size : {1U, 1300U, 1376U, 1380U, 1384U, 1420U, 1500U, 70'000U, 1'000'000U})
    REQUIRE(writer.write(make_frame(++number, size)));
  REQUIRE(poll_until({&source, &near, &plain},
                     [&] { return by_memory.numbers.size() + by_udp.numbers.size() == 18; }));
  CHECK(by_memory.are_all_through(9));
  CHECK(by_udp.are_all_through(9));
  CHECK(source.shared().sent_by_reference == 6);
  CHECK(near.shared().received >= 9);
  CHECK(plain.shared().received + plain.shared().sent == 0);
  CHECK(source.shared().overflows + source.shared().pool_fallbacks + source.shared().udp_fallbacks == 0);
}

TEST_CASE("a best-effort stream loses nothing when it moves from UDP to shared memory") {
  Node source;
  Node sink;
  FrameReader<KeepAll<>, BestEffort> reader{sink, "frames"};
  const Shown shown{reader};
  poll_for({&source, &sink}, 200ms);
  FrameWriter<KeepAll<>, BestEffort> writer{source, "frames", {.max_blocking_time = {}}};
  source.participant.poll();
  REQUIRE(poll_until({&sink}, [&] { return reader.matched() == 1; }));

  // The source has yet to read the answer, and the sink reads nothing until all has been sent.
  std::uint32_t number = 0;
  {
    const detail::Dispatcher::NonBlocking reads_nothing{source.participant.dispatcher()};
    while (number < 40) REQUIRE(writer.write(make_frame(++number, 8)));
  }
  REQUIRE(source.shared().sent == 0);
  REQUIRE(poll_until({&source}, [&] { return source.reaches_by_memory(sink.locator()); }));
  while (number < 80) REQUIRE(writer.write(make_frame(++number, 8)));
  REQUIRE(poll_until({&sink}, [&] { return !shown.numbers.empty() && shown.numbers.back() == 80; }));
  CHECK(shown.are_all_through(80));
  CHECK(sink.shared().received == 40);
}

TEST_CASE("a farewell by UDP does not overtake the last samples in shared memory") {
  Node sink;
  FrameReader<KeepAll<>, BestEffort> reader{sink, "frames"};
  const Shown shown{reader};
  {
    Node source;
    FrameWriter<KeepAll<>, BestEffort> writer{source, "frames"};
    connect(source, writer, sink, reader);
    for (std::uint32_t number = 1; number <= 3000; ++number)
      REQUIRE(writer.write(make_frame(number, number % 100 == 0 ? large_frame : 8)));
  }
  REQUIRE(poll_until({&sink}, [&] { return reader.matched() == 0; }));
  CHECK(shown.are_all_through(3000));
}

TEST_CASE("a late joiner gets a durable history through shared memory, though that is on the heap") {
  Node source;
  FrameWriter<KeepAll<TransientLocal>> writer{source, "frames"};
  for (std::uint32_t number = 1; number <= 40; ++number) REQUIRE(writer.write(make_frame(number)));
  CHECK(mapped_bytes() == 0);
  Node sink;
  FrameReader<KeepAll<TransientLocal>> reader{sink, "frames"};
  const Shown shown{reader};
  REQUIRE(poll_until({&source, &sink}, [&] { return shown.numbers.size() == 40; }));
  CHECK(shown.are_all_through(40));
  CHECK(source.shared().sent_by_reference >= 38);
}

TEST_CASE("a full keep-all reader holds its writer back in shared memory too") {
  Node source;
  Node sink;
  FrameWriter<> writer{source, "frames", {.limits = {.max_samples = 4}}};
  FrameReader<> reader{sink, "frames", {.limits = {.max_samples = 2}}};
  connect(source, writer, sink, reader);
  std::uint32_t written = 0;
  for (int round = 0; round < 20; ++round) {
    if (writer.write(make_frame(written + 1))) ++written;
    poll_for({&source, &sink}, 2ms);
  }
  CHECK(written <= 6);
  for (std::uint32_t number = 1; number <= written; ++number) {
    REQUIRE(poll_until({&source, &sink}, [&] { return reader.size() > 0; }));
    const auto loan = reader.loan();
    CHECK((loan && loan->sample.number == number && is_whole(loan->sample) &&
           place_of(loan->sample.pixels.data()).is_in_pool()));
  }
}

TEST_CASE("the endpoints of one participant pass large samples by reference") {
  Node node;
  FrameWriter<> writer{node, "frames"};
  FrameReader<> reader{node, "frames"};
  const Shown shown{reader};
  connect(node, writer, node, reader);
  REQUIRE(writer.write(make_frame(1)));
  REQUIRE(poll_until({&node}, [&] { return shown.are_all_through(1); }));
  CHECK(node.shared().sent_by_reference == 1);
}

TEST_CASE("a sample in shared memory wakes each kind of loop") {
  enum class Waits : std::uint8_t { in_asio, in_wait_until, on_handles_alone };
  const Waits waits = GENERATE(Waits::in_asio, Waits::in_wait_until, Waits::on_handles_alone);
  constexpr std::uint32_t rounds = 300;
  // Best effort has no timer that would hide a wake-up that is lost: the next poll would be seconds away.
  Child echo{[&] {
    boost::asio::io_context io;
    Participant node{waits == Waits::in_asio
                         ? Udp{io, Range::localhost, {.ports = private_ports(), .linger = {}}}
                         : Node::open([](UdpOptions& options) { options.linger = {}; })};
    FrameWriter<KeepAll<>, BestEffort> writer{node, "pong"};
    FrameReader<KeepAll<>, BestEffort> reader{node, "ping"};
    reader.on_sample([&](const FrameView& frame, const SampleInfo& /*info*/) {
      (void)writer.write(make_frame(frame.number, 1));
    });
    if (waits == Waits::in_asio) io.run();
    for (;;) {
      std::vector<pollfd> handles;
      if (waits == Waits::on_handles_alone) {
        for (const int handle : node.transport().native_handles()) handles.push_back({handle, POLLIN, 0});
      }
      const Instant next = node.poll();
      if (waits == Waits::in_wait_until) node.transport().wait_until(next);
      const auto left =
          std::chrono::ceil<std::chrono::milliseconds>(std::clamp<Duration>(next - Udp::now(), 0s, 9s));
      if (!handles.empty()) ::poll(handles.data(), handles.size(), static_cast<int>(left.count()));
    }
    return false;
  }};
  Node node;
  FrameWriter<KeepAll<>, BestEffort> writer{node, "ping"};
  FrameReader<KeepAll<>, BestEffort> reader{node, "pong"};
  const Shown shown{reader};
  REQUIRE(poll_until({&node}, [&] { return writer.matched() == 1 && reader.matched() == 1; }));
  poll_for({&node}, 500ms);
  const Instant limit = Udp::now() + 20s;
  for (std::uint32_t number = 1; number <= rounds && Udp::now() < limit; ++number) {
    REQUIRE(writer.write(make_frame(number, 1)));
    REQUIRE(poll_until({&node}, [&] { return shown.numbers.size() == number; }));
  }
  CHECK(shown.are_all_through(rounds));
  CHECK(node.shared().received >= rounds - 10);
}

TEST_CASE("a pool that is no longer used goes back to the system") {
  Node source;
  Node sink;
  FrameWriter<> writer{source, "frames"};
  FrameReader<> reader{sink, "frames"};
  const Shown shown{reader};
  connect(source, writer, sink, reader);
  REQUIRE(writer.write(make_frame(1)));
  REQUIRE(poll_until({&source, &sink}, [&] { return shown.are_all_through(1); }));
  REQUIRE(mapped_bytes("rtpskit-pool") >= 2 * large_frame);
  CHECK(poll_until({&source, &sink}, [] {
    std::this_thread::sleep_for(50ms);
    return mapped_bytes("rtpskit-pool") == 0;
  }));
}
