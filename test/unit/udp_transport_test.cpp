#include <boost/asio/strand.hpp>
#include <numeric>
#include <rtpskit/transport/udp.hpp>
#include "catch.hpp"
#include "udp_pair.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace rtpskit::test;
using namespace std::chrono_literals;

TEST_CASE_METHOD(UdpPair, "UDP takes the first id of which both ports are free") {
  CHECK(a.transport.participant_id() == 0);
  CHECK(b.metatraffic() == Locator::udp_v4(loopback_address, options.ports.port_base + 12));
  CHECK(b.user() == Locator::udp_v4(loopback_address, options.ports.port_base + 13));
  CHECK(a.transport.unique_id() != b.transport.unique_id());

  const udp::Socket squatter{io, asio_endpoint(Locator::udp_v4(loopback_address, b.user().port + 2))};
  const Udp third{io, Range::localhost, options};
  CHECK(third.participant_id() == 3);
  CHECK(std::ranges::count(first_announced_to(third), loopback_address, &Locator::ip_v4) == 31);
  CHECK(third.locators().metatraffic_multicast.empty());
  std::vector<Ipv4Address> addresses;
  // After the sockets comes the handle of shared memory.
  for (const int handle : third.native_handles().first(third.native_handles().size() - 1)) {
    udp::SocketAddress bound;
    socklen_t size = sizeof(sockaddr_in);
    REQUIRE(::getsockname(handle, bound.data(), &size) == 0);
    addresses.push_back(bound.locator().ip_v4());
  }
  // The last one only listens to what this host multicasts.
  CHECK(addresses == std::vector{loopback_address, loopback_address, default_multicast_group});
}

TEST_CASE("UDP says why it cannot be set up") {
  const auto failure = [](const UdpOptions& options) -> std::string {
    try {
      const Udp transport{Range::localhost, options};
    } catch (const std::exception& error) {
      return error.what();
    }
    return "none";
  };
  CHECK(failure({.domain = 233}).starts_with("domain 233 puts the ports past 65535"));
  CHECK(failure({.networks = {"10.0.0.0/33"}}).starts_with("network \"10.0.0.0/33\" is not"));
  CHECK(failure({.interfaces = {"absent0"}}).starts_with("there is no interface \"absent0\""));
  CHECK(
      failure({.multicast_group = "127.0.0.1"}).starts_with("multicast_group \"127.0.0.1\" is not an IPv4"));
  CHECK(failure({.ipv6 = true, .multicast_group = "239.255.0.1"}).starts_with("multicast_group"));
  CHECK(failure({.mtu = 575}).starts_with("mtu must be at least 576"));
  CHECK(failure({.ipv6 = true, .mtu = 1279}).starts_with("mtu must be at least 1280"));
  CHECK(failure({.receive_buffer_size = 0}).starts_with("a socket buffer size"));

  UdpOptions one_id{.ports = private_ports()};
  one_id.ports.domain_gain = 12;
  const Udp only{Range::localhost, one_id};
  CHECK(failure(one_id).starts_with("the ports of all 1 participant ids of domain 0 are taken"));
  CHECK_THROWS_AS(Udp::raise(Error::invalid_name, "topic"), SetupError);
}

TEST_CASE("UDP sizes its datagrams by the MTU that it is given, up to that of Ethernet") {
  const auto [mtu, size] =
      GENERATE(table<std::size_t, std::size_t>({{576, 548}, {1280, 1252}, {9000, 1472}}));
  CHECK(Udp{Range::localhost, {.ports = private_ports(), .mtu = mtu}}.datagram_size() == size);
}

TEST_CASE_METHOD(UdpPair, "UDP carries a datagram to either port, and to itself") {
  a.send(b.user(), {1});
  a.send(b.metatraffic(), {2});
  a.send(a.transport.locators().self, {3});
  REQUIRE((receives(b, 2) && receives(a, 1)));
  CHECK(b.payloads() == std::vector<Bytes>{{1}, {2}});
  CHECK(b.received[0].source == a.user());
  CHECK(!b.received[1].multicast);
  CHECK(a.transport.counters().sent == 3);
  CHECK(b.transport.counters().received == 2);
}

TEST_CASE_METHOD(UdpPair, "UDP keeps the order and bounds of an interleaved batch") {
  UdpClient c{Udp{io, Range::localhost, options}};
  // Runs that end in a shorter datagram, a longer one, and at the limits of segmentation.
  const auto size_of = [](std::size_t index) -> std::size_t {
    return index < 100 ? 1472 : index < 240 ? 100 : 20 + index % 7;
  };
  Batch batch;
  for (std::size_t index = 0; index < 260; ++index)
    batch.add(index % 2 == 0 ? b.user() : c.user(), size_of(index));
  CHECK(a.transport.send(batch.datagrams()) == 260);
  REQUIRE((receives(b, 130) && receives(c, 130)));
  CHECK(b.payloads() == batch.sent_to(b.user()));
  CHECK(c.payloads() == batch.sent_to(c.user()));
  CHECK((a.transport.counters().sent_segmented >= 240) == tuned);
  CHECK((b.transport.counters().received_coalesced >= 120) == tuned);
}

TEST_CASE_METHOD(UdpPair, "UDP receives the largest datagram, and refuses to send an oversized one") {
  Bytes large(65507);
  std::iota(large.begin(), large.end(), std::uint8_t{});
  udp::Socket other{io, asio_endpoint(Locator::udp_v4(loopback_address, 0))};
  other.send_to(boost::asio::const_buffer{}, asio_endpoint(b.user()));
  other.send_to(boost::asio::buffer(large), asio_endpoint(b.user()));
  REQUIRE(receives(b, 1));
  CHECK(b.received[0].bytes == large);
  CHECK(a.send(b.user(), Bytes(1473)) == 1);
  CHECK(a.transport.counters().send_failures == 1);
}

TEST_CASE_METHOD(UdpPair, "UDP delivers the last samples before the farewell") {
  SECTION("when both wait") {
    for (int count = 0; count < 100; ++count) a.send(b.user(), {1});
    a.send(b.metatraffic(), {2});
    REQUIRE(receives(b, 101));
  }
  SECTION("when both arrive during a poll") {
    b.on_receive = [&](const IncomingDatagram&) {
      if (b.received.size() != 1) return;
      for (int count = 0; count < 100; ++count) a.send(b.user(), {1});
      a.send(b.metatraffic(), {2});
    };
    a.send(b.metatraffic(), {0});
    REQUIRE(receives(b, 102));
  }
  SECTION("when one batch holds them behind other metatraffic") {
    const std::array<Bytes, 3> bytes{{{0}, {1}, {2}}};
    const std::array<OutgoingDatagram, 3> batch{
        {{b.metatraffic(), bytes[0]}, {b.user(), bytes[1]}, {b.metatraffic(), bytes[2]}}};
    a.transport.send(batch);
    REQUIRE(receives(b, 3));
    CHECK(a.transport.counters().sent_segmented == 0);
  }
  CHECK(b.received.back().bytes == Bytes{2});
}

TEST_CASE_METHOD(UdpPair, "a flood of samples does not keep UDP metatraffic out") {
  options.receive_buffer_size = 65536;
  UdpClient c{Udp{io, Range::localhost, options}};
  bool arrived = false;
  c.on_receive = [&](const IncomingDatagram& datagram) {
    arrived = arrived || datagram.bytes[0] == 2;
    a.send(c.user(), {1});
  };
  for (int count = 0; count < 64; ++count) a.send(c.user(), {1});
  a.send(c.metatraffic(), {2});
  CHECK(run_until(io, [&] { return arrived; }));
}

TEST_CASE_METHOD(UdpPair, "UDP wakes for a datagram that arrives after the read") {
  b.on_poll = [&] {
    if (b.received.size() < 500) a.send(b.received.size() % 3 == 0 ? b.metatraffic() : b.user(), {1});
  };
  b.wake_at(long_ago);
  CHECK(b.polls == 0);
  CHECK(receives(b, 500));
}

TEST_CASE_METHOD(UdpPair, "a UDP wake-up replaces the earlier one") {
  const Instant start = Udp::now();
  a.wake_at(start + 1h);
  a.wake_at(start + 1ms);
  a.wake_at(long_ago);
  a.wake_at(start + 20ms);
  REQUIRE(run_until(io, [&] { return a.polls != 0; }));
  CHECK(Udp::now() >= start + 20ms);
  io.poll();
  CHECK(a.polls == 1);
}

TEST_CASE_METHOD(UdpPair, "UDP loses nothing when callbacks throw") {
  Batch batch;
  for (int count = 0; count < 40; ++count) batch.add(count < 35 ? b.user() : b.metatraffic(), 64);
  a.transport.send(batch.datagrams());
  b.on_receive = [](const IncomingDatagram&) { throw std::runtime_error{"from a callback"}; };
  CHECK_THROWS(b.poll());
  for (int count = 1; count < 40; ++count) CHECK_THROWS(io.run_for(5s));
  b.on_receive = nullptr;
  batch.add(b.user(), 1);
  a.transport.send(batch.datagrams().last(1));
  REQUIRE(receives(b, 41));
  CHECK(b.payloads() == batch.payloads());
}

TEST_CASE_METHOD(UdpPair, "a direct poll sees what waits, and the io_context takes over again") {
  io.poll();
  a.send(b.user(), {1});
  b.transport.wait_until(Udp::now() + 5s);
  b.poll();
  CHECK(b.received.size() == 1);
  a.send(b.user(), {2});
  CHECK(receives(b, 2));
}

TEST_CASE_METHOD(UdpPair, "UDP runs without an io_context") {
  UdpClient own{Udp{Range::localhost, options}};
  CHECK(own.transport.native_handles().size() == 4);
  const Instant start = Udp::now();
  own.wake_at(start + 5ms);
  own.transport.wait_until(never);
  CHECK(Udp::now() >= start + 5ms);
  CHECK(own.poll() == never);
  a.send(own.metatraffic(), {1});
  own.transport.wait_until(never);
  own.poll();
  CHECK(own.received.size() == 1);
}

TEST_CASE_METHOD(UdpPair, "UDP runs on a strand") {
  const auto strand = boost::asio::make_strand(io);
  UdpClient c{Udp{strand, Range::localhost, options}};
  bool always_on_strand = true;
  c.on_poll = [&] { always_on_strand = always_on_strand && strand.running_in_this_thread(); };
  c.wake_at(long_ago);
  REQUIRE(run_until(io, [&] { return c.polls == 1; }));
  a.send(c.user(), {1});
  CHECK(receives(c, 1));
  CHECK(always_on_strand);
}

TEST_CASE_METHOD(UdpPair, "UDP counts and logs the overflows of a receive buffer, each once") {
  const UdpLog log;
  options.receive_buffer_size = 4096;
  UdpClient c{Udp{io, Range::localhost, options}};
  for (int count = 0; count < 100; ++count) a.send(c.user(), {1});
  io.poll();
  const std::size_t kept = c.received.size();
  CHECK(kept < 100);
  CHECK(c.transport.counters().receive_overflows == 100 - kept);
  a.send(c.user(), {2});
  REQUIRE(receives(c, kept + 1));
  CHECK(c.transport.counters().receive_overflows == 100 - kept);
  CHECK(log.count(LogLevel::warning, "net.core.rmem_max") == 1);
}

TEST_CASE("a UDP loop stays awake only in a process that has a second core") {
  const auto stays_awake = [] {
    const Instant now = Udp::now();
    return udp::BusyPollBudget{{}}.awake_until({.received = 100}, now) > now;
  };
  cpu_set_t allowed;
  REQUIRE(::sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  CHECK(stays_awake() == (CPU_COUNT(&allowed) > 1));
  cpu_set_t one{};
  CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &one);
  REQUIRE(::sched_setaffinity(0, sizeof one, &one) == 0);
  CHECK(!stays_awake());
  ::sched_setaffinity(0, sizeof allowed, &allowed);
}

TEST_CASE("run returns once the UDP transport is destroyed, and its ports are free at once") {
  boost::asio::io_context io;
  const UdpOptions options{.ports = private_ports()};
  {
    UdpClient client{Udp{io, Range::localhost, options}};
    client.wake_at(Udp::now() + 1h);
    client.wake_at(long_ago);
    client.send(client.user(), {1});
  }
  CHECK(Udp{io, Range::localhost, options}.participant_id() == 0);
  io.run_for(5s);
  CHECK(io.stopped());
}

TEST_CASE("UDP still sends after its io_context is gone") {
  const UdpOptions options{.ports = private_ports()};
  UdpClient listener{Udp{Range::localhost, options}};
  auto io = std::make_unique<boost::asio::io_context>();
  UdpClient leaving{Udp{boost::asio::make_strand(*io), Range::localhost, options}};
  leaving.wake_at(Udp::now() + 1h);
  io.reset();
  leaving.wake_at(long_ago);
  leaving.send(listener.user(), {1});
  listener.transport.wait_until(Udp::now() + 5s);
  listener.poll();
  CHECK(listener.received.size() == 1);
}
