#include <sys/resource.h>
#include <sys/wait.h>
#include <boost/asio/strand.hpp>
#include <rtpskit/transport/udp.hpp>
#include <thread>
#include "catch.hpp"
#include "udp_pair.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace rtpskit::test;
using namespace std::chrono_literals;

namespace {

GuidPrefix prefix_of(const Udp& transport) {
  GuidPrefix prefix;
  copy_bytes(transport.unique_id(), &prefix.bytes[2]);
  return prefix;
}

/// A client that owns its transport, and destroys it at the first chance.
struct EndingClient final : TransportClient {
  explicit EndingClient(Udp moved) : transport{std::move(moved)} { transport->attach(*this); }
  void receive(const IncomingDatagram& /*datagram*/) override {}

  Instant poll() override {
    transport.reset();
    return never;
  }

  void on_loop_end() override {
    had_loop = transport->has_loop();
    const Bytes bytes{7};
    const OutgoingDatagram last{farewell_to, bytes};
    transport->send({&last, 1});
    transport.reset();
  }

  std::optional<Udp> transport;
  Locator farewell_to;
  bool had_loop = true;
};

}  // namespace

TEST_CASE_METHOD(UdpPair, "UDP reads on from within a delivery, in order, and leaves that datagram intact") {
  const std::size_t reading_one = GENERATE(0U, 7U, 15U);
  Batch batch;
  for (std::size_t index = 0; index < 60; ++index)
    batch.add(index < 59 ? b.user() : b.metatraffic(), 20 + index);
  a.transport.send(batch.datagrams());
  b.on_receive = [&](const IncomingDatagram& datagram) {
    if (b.received.size() != reading_one + 1) return;
    while (b.transport.receive_now()) {
    }
    CHECK(b.received.size() == 60);
    CHECK(Bytes(datagram.bytes.begin(), datagram.bytes.end()) == batch.payloads()[reading_one]);
  };
  REQUIRE(receives(b, 60));
  CHECK(b.payloads() == batch.payloads());
}

TEST_CASE_METHOD(UdpPair, "a farewell that UDP reads from within a delivery does not overtake samples") {
  b.on_receive = [&](const IncomingDatagram&) {
    if (b.received.size() != 1) return;
    for (int count = 0; count < 100; ++count) a.send(b.user(), {1});
    a.send(b.metatraffic(), {2});
    b.transport.receive_now();
  };
  a.send(b.metatraffic(), {0});
  REQUIRE(receives(b, 102));
  CHECK(b.received.back().bytes == Bytes{2});
}

TEST_CASE_METHOD(UdpPair, "UDP waits and reads outside its loop, which then wakes for the rest") {
  io.poll();
  bool has_completed = false;
  WaitList list;
  b.transport.async_retry<void>(
      list, [] { return std::optional{Result<>{}}; }, [&](Result<>) { has_completed = true; });
  const Instant start = Udp::now();
  b.transport.wait_for_input(start + 5ms);
  CHECK(Udp::now() >= start + 5ms);
  for (int count = 0; count < 40; ++count) a.send(b.user(), {1});
  b.transport.wait_for_input(never);
  CHECK(b.transport.receive_now());
  CHECK((!b.received.empty() && b.polls == 0 && !has_completed));
  CHECK(receives(b, 40));
  CHECK(has_completed);
  CHECK(!b.transport.receive_now());
  a.send(b.metatraffic(), {2});
  CHECK(receives(b, 41));
}

TEST_CASE_METHOD(UdpPair, "UDP reads its sockets before the timers of a late poll") {
  io.poll();
  std::optional<std::size_t> seen_by_first_poll;
  b.on_poll = [&] { seen_by_first_poll = seen_by_first_poll.value_or(b.received.size()); };
  // The poll is queued while the sockets are empty, and then the user's own handler keeps the loop.
  boost::asio::post(io, [&] {
    a.send(b.metatraffic(), {1});
    std::this_thread::sleep_for(30ms);
  });
  b.wake_at(long_ago);
  REQUIRE(receives(b, 1));
  CHECK(seen_by_first_poll == 1);
}

TEST_CASE_METHOD(UdpPair, "UDP tells when a datagram arrived, however long it has waited") {
  Instant arrived = never;
  b.on_receive = [&](const IncomingDatagram& datagram) { arrived = datagram.arrived; };
  // The kernel starts to take timestamps a moment after the first socket has asked for them.
  bool is_early = false;
  for (std::size_t count = 1; count < 100 && !is_early; ++count) {
    const Instant before = Udp::now();
    a.send(b.user(), {1});
    std::this_thread::sleep_for(20ms);
    REQUIRE(receives(b, count));
    CHECK((arrived >= before - 1ms && arrived <= b.received.back().time));
    is_early = arrived < b.received.back().time - 15ms;
  }
  CHECK(is_early);
}

TEST_CASE("a step of the wall clock gives no datagram a false age") {
  const Duration step = GENERATE(Duration{1h}, Duration{-1h});
  const Instant start{100s};
  udp::ArrivalClock clock;
  clock.note_batch({start, 9h}, true);
  clock.note_batch({start + 1s, 9h + 1s}, true);
  CHECK(clock.arrival(9h + 300ms) == start + 300ms);
  CHECK(clock.arrival(9h + 2s) == start + 1s);
  clock.note_batch({start + 2s, 9h + 2s + step}, false);
  CHECK(clock.arrival(9h + 1500ms) == start + 2s);
  clock.note_batch({start + 3s, 9h + 3s + step}, true);
  CHECK(clock.arrival(9h + 1600ms) == start + 3s);
  clock.note_batch({start + 4s, 9h + 4s + step}, true);
  CHECK(clock.arrival(9h + 3500ms + step) == start + 3500ms);
}

TEST_CASE_METHOD(UdpPair, "UDP knows whether it is called from a handler of its loop") {
  const Udp on_strand{boost::asio::make_strand(io), Range::localhost, options};
  const Udp without_loop{Range::localhost, options};
  CHECK((a.transport.has_loop() && on_strand.has_loop() && !without_loop.has_loop()));
  const auto answers = [&] {
    return std::vector{a.transport.is_in_handler(), on_strand.is_in_handler(), without_loop.is_in_handler()};
  };
  boost::asio::io_context other;
  std::vector<bool> in_ours;
  std::vector<bool> in_other;
  boost::asio::post(io, [&] { in_ours = answers(); });
  boost::asio::post(other, [&] { in_other = answers(); });
  io.poll();
  other.run();
  CHECK(in_ours == std::vector{true, true, false});
  CHECK(in_other == std::vector{false, false, false});
  CHECK(answers() == in_other);
}

TEST_CASE_METHOD(UdpPair, "UDP knows which participants the calling thread runs") {
  CHECK(a.transport.shares_thread_with(prefix_of(b.transport)));
  CHECK(!a.transport.shares_thread_with(GuidPrefix{}));
  std::thread{[&] { a.poll(), b.poll(); }}.join();
  CHECK(a.transport.shares_thread_with(prefix_of(a.transport)));
  CHECK(!a.transport.shares_thread_with(prefix_of(b.transport)));
  b.poll();
  CHECK(a.transport.shares_thread_with(prefix_of(b.transport)));
}

TEST_CASE_METHOD(UdpPair, "a UDP client may destroy its transport in a poll, or when the loop ends") {
  auto context = std::make_unique<boost::asio::io_context>();
  EndingClient client{Udp{*context, Range::localhost, options}};
  SECTION("in a poll") {
    client.transport->wake_at(long_ago);
    context->run_for(5s);
    CHECK(context->stopped());
  }
  SECTION("when the loop ends") {
    client.farewell_to = a.user();
    context.reset();
    CHECK(!client.had_loop);
    CHECK(receives(a, 1));
  }
  CHECK(!client.transport);
}

TEST_CASE("UDP completions outlive their transport") {
  boost::asio::io_context io;
  const auto executor = GENERATE(true, false) ? io.get_executor() : boost::asio::any_io_executor{};
  const auto completions = Udp{executor, Range::localhost, {.ports = private_ports()}}.completions();
  WaitList list;
  Error error = Error::none;
  completions.async_retry<void>(
      list, [] { return std::optional{Result<>{}}; }, [&](Result<> result) { error = result.error(); });
  io.run();
  CHECK(error == Error::closed);
}

TEST_CASE("a forked process that only ends leaves the other's UDP loop working") {
  const UdpOptions options{.ports = private_ports()};
  auto io = std::make_unique<boost::asio::io_context>();
  auto client = std::make_unique<UdpClient>(Udp{*io, Range::localhost, options});
  const bool context_ends_first = GENERATE(true, false);
  io->poll();
  CHECK(!client->transport.is_inherited());
  CHECK(holds_in_child([&] {
    const bool is_inherited = client->transport.is_inherited();
    if (context_ends_first) io.reset();
    client.reset();
    io.reset();
    return is_inherited;
  }));
  CHECK(!client->transport.is_inherited());
  client->send(client->user(), {1});
  CHECK(run_until(*io, [&] { return !client->received.empty(); }));
}

TEST_CASE("after a fork, a UDP transport belongs to the process that uses it") {
  UdpClient client{Udp{Range::localhost, {.ports = private_ports()}}};
  CHECK(holds_in_child([&] {
    client.poll();
    return !client.transport.is_inherited();
  }));
  const pid_t daemon = ::fork();
  if (daemon == 0) ::_exit(::pause());
  REQUIRE(daemon > 0);
  CHECK(client.transport.is_inherited());
  client.send(client.user(), {1});
  CHECK(!client.transport.is_inherited());
  ::kill(daemon, SIGKILL);
  ::waitpid(daemon, nullptr, 0);
}

TEST_CASE("a UDP loop ends in a process that can open no more files") {
  const UdpOptions options{.ports = private_ports()};
  CHECK(holds_in_child([&] {
    auto io = std::make_unique<boost::asio::io_context>();
    UdpClient client{Udp{*io, Range::localhost, options}};
    rlimit files{};
    ::getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = 3;
    ::setrlimit(RLIMIT_NOFILE, &files);
    io.reset();
    client.send(client.user(), {1});
    client.transport.receive_now();
    return client.received.size() == 1;
  }));
}
