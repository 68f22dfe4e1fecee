#include <boost/asio/bind_executor.hpp>
#include <rtpskit/transport/udp/loop_waker.hpp>
#include <thread>
#include "udp_pair.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace rtpskit::test;
using namespace std::chrono_literals;

namespace {

/// Counts the times that two threads were inside `visit` together.
struct OverlapCheck final : udp::LoopWaker::Listener {
  void visit() {
    if (is_inside.exchange(true, std::memory_order_relaxed)) ++overlaps;
    std::this_thread::yield();
    ++visits;
    is_inside.store(false, std::memory_order_relaxed);
  }

  void on_wake() override {
    visit();
    ++rings;
  }

  std::atomic<bool> is_inside = false;
  std::atomic<int> overlaps = 0;
  /// These are plain, so that ThreadSanitizer can judge the order of turns.
  int visits = 0;
  int rings = 0;
};

}  // namespace

TEST_CASE_METHOD(UdpPair,
                 "a UDP client is entered by one thread at a time, however many run its io_context") {
  constexpr std::size_t round_trips = 2000;
  OverlapCheck check;
  const auto waker = udp::LoopWaker::join(a.transport, check);
  WaitList list;
  std::size_t completions = 0;
  const auto on_completion = [&](Result<>) {
    check.visit();
    if (++completions == round_trips) io.stop();
  };
  // Every kind of event takes part: both sockets, the timer, completions, and another thread's ring.
  a.on_receive = [&](const IncomingDatagram& datagram) {
    check.visit();
    a.send(b.user(), {datagram.bytes[0]});
    a.transport.async_retry<void>(
        list, [] { return std::optional{Result<>{}}; }, boost::asio::bind_executor(io, on_completion));
  };
  a.on_poll = [&] { a.deadline = Udp::now() + 20us; };
  b.on_receive = [&](const IncomingDatagram& datagram) {
    waker->wake();
    b.send(datagram.bytes[0] % 2 == 0 ? a.user() : a.metatraffic(), {datagram.bytes[0]});
  };
  for (std::uint8_t ball = 0; ball < 8; ++ball) a.send(b.user(), {ball});
  std::array<std::thread, 4> pool;
  for (std::thread& thread : pool) thread = std::thread{[&] { io.run_for(30s); }};
  for (std::thread& thread : pool) thread.join();
  waker->leave(check);
  CHECK(completions >= round_trips);
  CHECK(check.rings > 0);
  CHECK(check.overlaps == 0);
}

TEST_CASE_METHOD(UdpPair, "a UDP wait for input sleeps through another thread's ring") {
  OverlapCheck check;
  const auto waker = udp::LoopWaker::join(a.transport, check);
  waker->wake();
  const Instant end = Udp::now() + 5ms;
  a.transport.wait_for_input(end);
  CHECK(Udp::now() >= end);
  CHECK(run_until(io, [&] { return check.rings == 1; }));
  waker->leave(check);
}

TEST_CASE_METHOD(UdpPair, "a forked process that ends leaves the other's UDP loop open to rings") {
  OverlapCheck check;
  const auto waker = udp::LoopWaker::join(a.transport, check);
  io.poll();
  CHECK(holds_in_child([&] {
    waker->leave(check);
    return a.transport.is_inherited();
  }));
  waker->wake();
  CHECK(run_until(io, [&] { return check.rings == 1; }));
  waker->leave(check);
}
