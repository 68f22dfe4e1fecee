// A viewer on a slow or dead link must not hold up the writer's other readers.

#include "two_hosts.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace rtpskit::test;
using namespace std::chrono_literals;

namespace {

/// A writes, B is healthy, and C is a viewer on a second link.
struct Viewer : TwoHosts {
  Viewer() { host_a.link(host_c, "net1", "10.78.0"); }

  void kill_link() const {
    host_a.run("ip ntable change name arp_cache dev net1 retrans 100 mcast_probes 1000");
    host_c.run("ip link set net1 arp off");
  }

  void slow_link(const std::string& name, const std::string& rate) const {
    host_a.run("tc qdisc replace dev " + name + " root tbf rate " + rate + " burst 4k limit 8m");
  }

  Udp open_writer() { return open(host_a, Range::subnet, {.send_buffer_size = 32768}); }

  /// Offers what was refused again when it is polled, as the participant does.
  bool offer(UdpClient& writer, const Batch& batch) {
    auto unsent = batch.datagrams();
    writer.on_poll = [&] { unsent = unsent.subspan(writer.transport.send(unsent)); };
    writer.on_poll();
    const bool taken = run_until(io, [&] { return unsent.empty(); });
    writer.on_poll = nullptr;
    return taken;
  }

  Host host_c;
};

Batch frame(std::initializer_list<Locator> destinations, int fragments = 64) {
  Batch batch;
  for (int count = 0; count < fragments; ++count) {
    for (const Locator& destination : destinations) batch.add(destination, 1472);
  }
  return batch;
}

}  // namespace

TEST_CASE_METHOD(Viewer, "a viewer on a dead or slow link does not hold up a healthy reader") {
  const bool dead = GENERATE(true, false);
  const bool interleaved = GENERATE(true, false);
  CAPTURE(tuned, dead, interleaved);
  const UdpLog log;
  dead ? kill_link() : slow_link("net1", "2mbit");
  UdpClient remote{open(host_b, Range::subnet)};
  UdpClient viewer{open(host_c, Range::subnet)};
  UdpClient local{open(host_a, Range::localhost)};
  UdpClient writer{open_writer()};
  UdpClient& healthy = interleaved ? remote : local;

  std::vector<Bytes> expected;
  for (int count = 0; count < 40; ++count) {
    if (!interleaved) REQUIRE(offer(writer, frame({viewer.user()})));
    const Batch batch = interleaved ? frame({viewer.user(), healthy.user()}) : frame({healthy.user()});
    REQUIRE(offer(writer, batch));
    std::ranges::move(batch.sent_to(healthy.user()), std::back_inserter(expected));
    REQUIRE(receives(healthy, expected.size()));
  }
  CHECK((healthy.payloads() == expected));
  CHECK(viewer.received.size() < expected.size() / 2);
  CHECK(writer.transport.counters().unsent_congested > expected.size() / 4);
  CHECK(log.count(LogLevel::warning, "to 10.78.0.2 was dropped") > 0);
  CHECK(writer.transport.counters().send_failures == 0);
}

TEST_CASE_METHOD(Viewer, "a slow link does not hold up multicast on another") {
  slow_link("net1", "2mbit");
  UdpClient healthy{open(host_b, Range::subnet)};
  healthy.transport.join_user_multicast();
  UdpClient writer{open_writer()};
  const Batch batch = frame({writer.transport.user_multicast().value_or(Locator{})});
  for (std::size_t count = 1; count <= 40; ++count) {
    REQUIRE(offer(writer, batch));
    REQUIRE(receives(healthy, 64 * count));
  }
  CHECK(writer.transport.counters().unsent_congested > 640);
}

TEST_CASE_METHOD(Viewer, "one slow destination holds the writer back and loses nothing") {
  slow_link("net1", "50mbit");
  UdpClient viewer{open(host_c, Range::subnet)};
  UdpClient writer{open_writer()};
  Batch batch = frame({viewer.user()}, 256);
  for (const Locator& destination : first_announced_to(writer.transport)) batch.add(destination, 1);
  for (int count = 0; count < 6; ++count) REQUIRE(offer(writer, batch));
  REQUIRE(receives(viewer, std::size_t{6} * 257));
  CHECK(writer.transport.counters().unsent_congested == 0);
  CHECK(writer.transport.counters().times_send_blocked >= 6);
  CHECK(std::ranges::all_of(viewer.received,
                            [&](const auto& one) { return one.multicast || one.source.port == 7411; }));
}

TEST_CASE_METHOD(Viewer, "two hosts behind one slow link hold the writer back and lose nothing") {
  slow_link("net1", "50mbit");
  host_c.run("ip address add 10.78.0.3/24 dev net1");
  UdpClient viewer{open(host_c, Range::subnet)};
  UdpClient writer{open_writer()};
  const Batch batch = frame({viewer.user(), Locator::udp_v4({10, 78, 0, 3}, 7411)}, 256);
  for (int count = 0; count < 3; ++count) REQUIRE(offer(writer, batch));
  CHECK(receives(viewer, std::size_t{3} * 512));
  CHECK(writer.transport.counters().unsent_congested == 0);
}

TEST_CASE_METHOD(Viewer,
                 "a burst above the socket's buffer reaches a slower reader too, in the user's loop") {
  slow_link("net1", "100mbit");
  UdpClient healthy{open(host_b, Range::subnet)};
  UdpClient viewer{open(host_c, Range::subnet)};
  host_a.enter();
  UdpClient writer{Udp{Range::subnet, on_kernel(is_stock, {.send_buffer_size = 32768, .tuned = tuned})}};
  const Batch batch = frame({viewer.user(), healthy.user()}, 150);
  auto unsent = batch.datagrams();
  writer.on_poll = [&] { unsent = unsent.subspan(writer.transport.send(unsent)); };
  writer.poll();
  const UdpCounters& counters = writer.transport.counters();
  // Only its deadlines end these waits, and those of a backlog are far sooner than a look at the interfaces.
  while (counters.sent + counters.unsent_congested + counters.send_failures < 300) {
    REQUIRE(writer.transport.next_deadline() < Udp::now() + std::chrono::milliseconds{10});
    writer.transport.wait_until(never);
    writer.poll();
    io.poll();
  }
  REQUIRE((receives(healthy, 150) && receives(viewer, 150)));
  CHECK((viewer.payloads() == batch.sent_to(viewer.user())));
}

TEST_CASE_METHOD(Viewer, "a dead link does not keep a newcomer waiting, and is used again when it is back") {
  kill_link();
  UdpClient newcomer{open(host_b, Range::subnet)};
  UdpClient viewer{open(host_c, Range::subnet)};
  UdpClient writer{open_writer()};
  const UdpCounters& counters = writer.transport.counters();
  for (int count = 0; count < 4; ++count) REQUIRE(offer(writer, frame({viewer.user()}, 256)));
  CHECK(counters.times_send_blocked != 0);
  REQUIRE(offer(writer, frame({newcomer.user()})));
  REQUIRE(receives(newcomer, 64));
  REQUIRE(run_until(io, [&] { return counters.sent + counters.unsent_congested == 4 * 256 + 64; }));
  CHECK(counters.unsent_congested > 512);

  host_c.run("ip link set net1 arp on");
  host_a.enter();
  writer.send(viewer.user(), {7});
  CHECK(run_until(io, [&] { return !viewer.received.empty() && viewer.received.back().bytes == Bytes{7}; }));
}

TEST_CASE_METHOD(Viewer, "a full queue on this host holds the writer back and loses nothing") {
  // A tbf splits a segmented send, a pfifo takes it as one packet, and this bfifo never has room for one.
  const std::string htb =
      "handle 1: htb default 1 && tc class add dev net1 parent 1: classid 1:1 htb rate 40mbit "
      "quantum 1500 && tc qdisc add dev net1 parent 1:1 ";
  const std::string qdisc = GENERATE_COPY(std::string{"tbf rate 40mbit burst 16k limit 40k"},
                                          htb + "pfifo limit 3", htb + "bfifo limit 20k");
  CAPTURE(tuned, is_stock, qdisc);
  host_a.run("tc qdisc add dev net1 root " + qdisc);
  UdpClient viewer{open(host_c, Range::subnet)};
  viewer.transport.join_user_multicast();
  UdpClient writer{open(host_a, Range::subnet, {.interfaces = {"net1"}})};
  // The system tells nothing of what has waited for ARP, so this stands for discovery.
  writer.send(viewer.user(), {1});
  REQUIRE(receives(viewer, 1));
  for (const Locator& destination : {viewer.user(), writer.transport.user_multicast().value_or(Locator{})}) {
    const Batch batch = frame({destination}, 400);
    viewer.received.clear();
    REQUIRE(offer(writer, batch));
    REQUIRE(receives(viewer, 400));
    CHECK((viewer.payloads() == batch.payloads()));
    CHECK(!writer.transport.has_backlog());
  }
  CHECK(writer.transport.counters().times_send_blocked > 0);
}

TEST_CASE_METHOD(Viewer, "datagrams that are sent one at a time keep their order at a full queue") {
  host_a.run("tc qdisc add dev net1 root tbf rate 40mbit burst 16k limit 40k");
  UdpClient viewer{open(host_c, Range::subnet)};
  UdpClient writer{open(host_a, Range::subnet)};
  const Batch batch = frame({viewer.user()}, 150);
  for (auto unsent = batch.datagrams(); !unsent.empty();)
    unsent = unsent.subspan(writer.transport.send(unsent.first(1)));
  REQUIRE(receives(viewer, 150));
  CHECK((viewer.payloads() == batch.payloads()));
  CHECK(writer.transport.counters().sent == 150);
}

TEST_CASE_METHOD(Viewer, "a backlog drains outside the loop, behind a queue that came after the start") {
  UdpClient viewer{open(host_c, Range::subnet)};
  UdpClient writer{open(host_a, Range::subnet)};
  host_a.run("tc qdisc add dev net1 root tbf rate 20mbit burst 16k limit 40k");
  io.run_for(300ms);
  const Batch batch = frame({viewer.user()}, 90);
  REQUIRE(writer.transport.send(batch.datagrams()) == 90);
  for (const Instant end = Udp::now() + 5s; writer.transport.has_backlog() && Udp::now() < end;) {
    writer.transport.wait_for_input(end);
    writer.transport.receive_now();
  }
  CHECK(writer.transport.counters().sent == 90);
  REQUIRE(receives(viewer, 90));
  CHECK((viewer.payloads() == batch.payloads()));
}

TEST_CASE_METHOD(TwoHosts, "ICMP errors fail no other datagram, and leave the loop asleep") {
  UdpClient b{open(host_b, Range::subnet)};
  UdpClient a{open(host_a, Range::subnet)};
  // This host answers every datagram to a closed port, and the sizes keep the datagrams from forming runs.
  const Locator closed = Locator::udp_v4(loopback_address, 9000);
  Batch batch;
  for (std::size_t size = 10; size < 60; ++size) {
    batch.add(closed, size);
    batch.add(b.user(), size);
  }
  const auto is_quiet = [&] {
    pollfd watched{a.transport.native_handles()[0], POLLIN, 0};
    return ::poll(&watched, 1, 0) == 0;
  };
  REQUIRE(a.transport.send(batch.datagrams()) == 100);
  CHECK(is_quiet());
  REQUIRE(receives(b, 50));
  CHECK((b.payloads() == batch.sent_to(b.user())));

  a.send(closed, {1});
  b.send(a.user(), {2});
  REQUIRE(receives(a, 1));
  CHECK(is_quiet());
  CHECK(a.transport.counters().sent == 101);
  CHECK(a.transport.counters().send_failures + a.transport.counters().receive_failures == 0);
}
