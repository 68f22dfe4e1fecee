// The UDP transport between hosts, which are network namespaces that this program makes.

#define CATCH_CONFIG_RUNNER

#include <iostream>
#include "two_hosts.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace rtpskit::test;
using namespace std::chrono_literals;

namespace {

const Locator user_group = Locator::udp_v4(default_multicast_group, 7401);

void announce(UdpClient& client, std::uint8_t mark) {
  for (const Locator& destination : first_announced_to(client.transport)) client.send(destination, {mark});
}

std::optional<Locator> way_to(UdpClient& peer, const UdpClient& from) {
  return from.transport.select(peer.transport.locators().default_unicast, from.received.back().source);
}

}  // namespace

TEST_CASE_METHOD(TwoHosts, "multicast finds the hosts of each link, in the same domain") {
  const Host host_c;
  host_a.link(host_c, "net1", "10.78.0");
  UdpClient a{open(host_a, Range::subnet)};
  UdpClient b{open(host_b, Range::subnet)};
  UdpClient c{open(host_c, Range::subnet)};
  UdpClient other_domain{open(host_b, Range::subnet, {.domain = 1})};
  UdpClient local{open(host_b, Range::localhost)};
  announce(a, 1);
  REQUIRE((receives(b, 1) && receives(c, 1)));
  CHECK(b.received[0].multicast);
  CHECK(way_to(a, b) == Locator::udp_v4({10, 77, 0, 1}, 7411));
  CHECK(way_to(a, c) == Locator::udp_v4({10, 78, 0, 1}, 7411));
  CHECK(a.transport.locators().default_unicast.size() == 2);

  a.received.clear();
  announce(c, 2);
  CHECK(run_until(io, [&] { return !a.received.empty() && a.received.back().bytes == Bytes{2}; }));
  CHECK(other_domain.received.empty());
  CHECK(local.received.empty());
}

TEST_CASE_METHOD(TwoHosts, "user multicast reaches those who have joined, on each link and on this host") {
  const Host host_c;
  host_a.link(host_c, "net1", "10.78.0");
  UdpClient b{open(host_b, Range::subnet)};
  b.transport.join_user_multicast();
  b.transport.join_user_multicast();
  UdpClient never_asked{open(host_b, Range::subnet)};
  UdpClient other_domain{open(host_b, Range::subnet, {.domain = 1})};
  other_domain.transport.join_user_multicast();
  UdpClient c{open(host_c, Range::subnet)};
  c.transport.join_user_multicast();
  UdpClient neighbour{open(host_a, Range::subnet, {.interfaces = {"net1"}})};
  neighbour.transport.join_user_multicast();
  UdpClient a{open(host_a, Range::subnet)};
  CHECK(a.transport.user_multicast() == user_group);
  CHECK(b.transport.locators().default_multicast.empty());
  CHECK(b.transport.native_handles().size() == 5);
  CHECK(never_asked.transport.native_handles().size() == 4);

  Batch batch;
  for (int count = 0; count <= 50; ++count) batch.add(user_group, count < 50 ? 1472 : 99);
  REQUIRE(a.transport.send(batch.datagrams()) == 51);
  for (const UdpClient* member : {&b, &c, &neighbour}) {
    REQUIRE(receives(*member, 51));
    CHECK((member->payloads() == batch.payloads()));
    CHECK(member->received.back().multicast);
  }
  CHECK(a.transport.counters().sent == 102);
  CHECK(a.transport.counters().sent_segmented == (tuned ? 102 : 0));
  CHECK(never_asked.received.empty());
  CHECK(other_domain.received.empty());
}

TEST_CASE_METHOD(TwoHosts, "user multicast keeps to the range") {
  UdpClient local{open(host_a, Range::localhost)};
  UdpClient unicast_only{open(host_a, Range::subnet, {.multicast = false})};
  for (UdpClient* client : {&local, &unicast_only}) {
    CHECK(!client->transport.user_multicast());
    client->transport.join_user_multicast();
    // Localhost range has a socket that listens to the discovery group.
    CHECK(client->transport.native_handles().size() == (client == &local ? 4 : 3));
    client->send(user_group, {1});
    CHECK(client->transport.counters().unsent_out_of_range == 1);
  }

  UdpClient a{open(host_a, Range::subnet)};
  a.transport.join_user_multicast();
  auto stranger = plain_socket(host_b, Locator::udp_v4({10, 99, 0, 2}, 9000));
  REQUIRE(udp::set_option(stranger.native_handle(), IPPROTO_IP, IP_MULTICAST_IF, in_addr{htonl(0x0a4d0002)}));
  stranger.send_to(boost::asio::buffer("x"), asio_endpoint(user_group));
  CHECK(run_until(io, [&] { return a.transport.counters().dropped_out_of_range == 1; }));
  CHECK(a.received.empty());
}

TEST_CASE_METHOD(TwoHosts, "user multicast can be joined from a callback, in either loop") {
  const bool own_loop = GENERATE(true, false);
  UdpClient a{open(host_a, Range::subnet)};
  host_b.enter();
  UdpClient b{own_loop ? Udp{Range::subnet, {.tuned = tuned}} : open(host_b, Range::subnet)};
  const auto arrives = [&](std::size_t count) {
    if (!own_loop) return receives(b, count);
    const Instant limit = Udp::now() + 5s;
    b.transport.wait_until(limit);
    b.poll();
    return Udp::now() < limit && b.received.size() == count;
  };
  b.on_receive = [&](const IncomingDatagram&) { b.transport.join_user_multicast(); };
  a.send(b.metatraffic(), {1});
  REQUIRE(arrives(1));
  host_a.enter();
  a.send(user_group, {2});
  REQUIRE(arrives(2));
  CHECK(b.received[1].multicast);
}

TEST_CASE_METHOD(TwoHosts, "a user group's port that is held is reported, and can be tried again") {
  UdpClient a{open(host_a, Range::subnet)};
  auto holder = plain_socket(host_a, Locator::udp_v4({0, 0, 0, 0}, user_group.port));
  CHECK_THROWS_AS(a.transport.join_user_multicast(), std::system_error);
  CHECK(a.transport.native_handles().size() == 4);
  holder.close();
  a.transport.join_user_multicast();
  a.send(user_group, {1});
  CHECK(receives(a, 1));
}

TEST_CASE_METHOD(TwoHosts, "neither a heartbeat nor a farewell overtakes multicast samples") {
  UdpClient b{open(host_b, Range::subnet)};
  b.transport.join_user_multicast();
  UdpClient a{open(host_a, Range::subnet)};
  for (const Locator& last : {b.user(), b.metatraffic(), b.transport.locators().metatraffic_multicast[0]}) {
    // Growing sizes are not coalesced, so they take many reads.
    Batch batch;
    for (std::size_t size = 10; size < 110; ++size) batch.add(user_group, size);
    batch.add(last, 1);
    b.received.clear();
    REQUIRE(a.transport.send(batch.datagrams()) == 101);
    REQUIRE(receives(b, 101));
    CHECK((b.payloads() == batch.payloads()));
  }
}

TEST_CASE_METHOD(TwoHosts, "a flood of multicast samples keeps neither unicast nor metatraffic out") {
  UdpClient b{open(host_b, Range::subnet, {.receive_buffer_size = 65536})};
  b.transport.join_user_multicast();
  UdpClient a{open(host_a, Range::subnet)};
  int others = 0;
  b.on_receive = [&](const IncomingDatagram& datagram) {
    others += datagram.multicast ? 0 : 1;
    a.send(user_group, {1});
  };
  for (int count = 0; count < 64; ++count) a.send(user_group, {1});
  a.send(b.user(), {2});
  CHECK(run_until(io, [&] { return others == 1; }));
  a.send(b.metatraffic(), {3});
  CHECK(run_until(io, [&] { return others == 2; }));
}

TEST_CASE_METHOD(TwoHosts, "a localhost and a subnet participant of one host find each other") {
  UdpClient wide{open(host_a, Range::subnet)};
  UdpClient local{open(host_a, Range::localhost)};
  CHECK(local.transport.participant_id() == 1);
  announce(local, 1);
  REQUIRE(receives(wide, 1));
  CHECK(way_to(local, wide) == Locator::udp_v4(loopback_address, 7413));
  announce(wide, 2);
  REQUIRE(receives(local, 1));
  CHECK(way_to(wide, local) == Locator::udp_v4(loopback_address, 7411));
}

TEST_CASE_METHOD(TwoHosts, "datagrams from outside the range are dropped and counted") {
  UdpClient a{open(host_a, Range::subnet)};
  UdpClient widened{open(host_a, Range::subnet, {.networks = {"10.99.0.0/24"}})};
  auto stranger = plain_socket(host_b, Locator::udp_v4({10, 99, 0, 2}, 9000));
  for (const Locator& destination : {a.user(), a.metatraffic(), widened.user()}) {
    stranger.send_to(boost::asio::buffer("x"), asio_endpoint(destination));
  }
  CHECK(run_until(io, [&] { return a.transport.counters().dropped_out_of_range == 2; }));
  CHECK(receives(widened, 1));
  CHECK(a.received.empty());
}

TEST_CASE_METHOD(TwoHosts, "nothing is sent outside the range") {
  UdpClient a{open(host_a, Range::subnet)};
  UdpClient local{open(host_a, Range::localhost)};
  auto witness = plain_socket(host_b, Locator::udp_v4({0, 0, 0, 0}, 9000));
  const Locator neighbour = Locator::udp_v4({10, 77, 0, 2}, 9000);
  Batch batch;
  for (const Ipv4Address address : std::vector<Ipv4Address>{
           {10, 99, 0, 2}, {10, 77, 0, 255}, {255, 255, 255, 255}, {224, 0, 0, 1}, {239, 255, 255, 250}}) {
    batch.add(Locator::udp_v4(address, 9000), 10);
  }
  batch.add(neighbour, 20);
  CHECK(local.transport.send(batch.datagrams()) == 6);
  CHECK(local.transport.counters().unsent_out_of_range == 6);
  CHECK(a.transport.send(batch.datagrams()) == 6);
  CHECK(a.transport.counters().unsent_out_of_range == 5);

  pollfd ready{witness.native_handle(), POLLIN, 0};
  REQUIRE(::poll(&ready, 1, 5000) == 1);
  Bytes first(100);
  CHECK(witness.receive(boost::asio::buffer(first)) == 20);
  CHECK(witness.available() == 0);
}

TEST_CASE_METHOD(TwoHosts, "a group that a peer names is in subnet range, and in no other") {
  UdpClient b{open(host_b, Range::subnet, {.multicast_group = "239.1.2.3"})};
  const Locator group = b.transport.locators().metatraffic_multicast[0];
  UdpClient local{open(host_a, Range::localhost, {.peers = {"10.77.0.2"}})};
  UdpClient unicasting{open(host_a, Range::subnet, {.multicast = false})};
  for (UdpClient* refusing : {&local, &unicasting}) {
    refusing->send(group, {1});
    CHECK(refusing->transport.counters().unsent_out_of_range == 1);
  }
  UdpClient a{open(host_a, Range::subnet)};
  a.send(group, {2});
  REQUIRE(receives(b, 1));
  CHECK(b.payloads() == std::vector<Bytes>{{2}});
}

TEST_CASE_METHOD(TwoHosts, "configured peers find each other without multicast") {
  UdpClient a{open(host_a, Range::localhost, {.peers = {"10.77.0.2"}})};
  UdpClient first{open(host_b, Range::localhost)};
  UdpClient b{open(host_b, Range::subnet, {.multicast = false})};
  CHECK(b.transport.locators().metatraffic_multicast.empty());
  announce(a, 1);
  REQUIRE(receives(b, 1));
  REQUIRE(way_to(a, b) == a.user());
  b.send(a.user(), {2});
  CHECK(receives(a, 1));
  CHECK(first.received.empty());
}

TEST_CASE_METHOD(TwoHosts, "runs arrive whole with the device's offload on and off") {
  UdpClient a{open(host_a, Range::subnet)};
  UdpClient b{open(host_b, Range::subnet)};
  stream(a, b);
  CHECK(a.transport.counters().sent_segmented == (tuned ? 101 : 0));
  const std::uint64_t coalesced = b.transport.counters().received_coalesced;
  CHECK(coalesced == (tuned ? 101 : 0));

  host_a.run("ip link set net0 gso_max_segs 1");
  stream(a, b);
  CHECK(b.transport.counters().received_coalesced == coalesced);
}

TEST_CASE_METHOD(TwoHosts, "segmentation is given up where the kernel refuses it") {
  UdpClient a{open(host_a, Range::subnet)};
  UdpClient b{open(host_b, Range::subnet)};
  host_a.run("ip route add 10.77.0.2/32 dev net0 mtu 1000");
  stream(a, b);
  CHECK(a.transport.counters().sent_segmented == 0);
}

TEST_CASE_METHOD(TwoHosts, "a destination that fails costs the others nothing") {
  UdpClient a{open(host_a, Range::subnet)};
  UdpClient b{open(host_b, Range::subnet)};
  const UdpLog log;
  host_a.run("ip route add blackhole 10.77.0.9");
  Batch batch;
  for (int count = 0; count < 10; ++count) {
    batch.add(Locator::udp_v4({10, 77, 0, 9}, 7411), 100);
    batch.add(b.user(), 100);
  }
  CHECK(a.transport.send(batch.datagrams()) == 20);
  CHECK(receives(b, 10));
  CHECK(a.transport.counters().send_failures == 10);
  CHECK(log.count(LogLevel::warning, "ip route get 10.77.0.9") == (tuned ? 1 : 2));
  CHECK(a.transport.counters().sent_segmented == (tuned ? 10 : 0));
}

TEST_CASE_METHOD(TwoHosts, "datagrams fit the smallest link in range") {
  host_a.run("ip link set net0 mtu 1280");
  UdpClient a{open(host_a, Range::subnet)};
  UdpClient b{open(host_b, Range::subnet)};
  CHECK(a.transport.datagram_size() == 1252);
  CHECK(open(host_a, Range::localhost).datagram_size() == 1472);
  stream(a, b, 1252);
  CHECK(a.transport.counters().sent_segmented == (tuned ? 101 : 0));
}

TEST_CASE_METHOD(TwoHosts, "a full socket refuses, and nothing is lost, doubled or reordered") {
  // Datagrams for a neighbour that does not answer ARP yet stay in the sender's buffer.
  host_a.run("ip ntable change name arp_cache dev net0 retrans 100 mcast_probes 100");
  host_b.run("ip link set net0 arp off");
  UdpClient a{open(host_a, Range::subnet, {.send_buffer_size = 8192})};
  UdpClient b{open(host_b, Range::subnet)};
  UdpClient c{open(host_b, Range::subnet, {.domain = 1})};
  Batch batch;
  for (int count = 0; count < 300; ++count) batch.add(count % 2 == 0 ? b.user() : c.user(), 1472);
  auto unsent = batch.datagrams();
  host_a.enter();
  a.on_poll = [&] {
    // The participant reuses its buffers as soon as they are taken.
    std::vector<OutgoingDatagram> offered{unsent.begin(), unsent.end()};
    std::vector<Bytes> buffers;
    buffers.reserve(offered.size());
    for (auto& [destination, bytes] : offered) bytes = buffers.emplace_back(bytes.begin(), bytes.end());
    unsent = unsent.subspan(a.transport.send(offered));
    for (Bytes& buffer : buffers) std::ranges::fill(buffer, 0);
  };
  a.poll();
  CHECK(!unsent.empty());
  CHECK(a.transport.send_blocked());

  host_b.run("ip link set net0 arp on");
  host_a.enter();
  REQUIRE((receives(b, 150) && receives(c, 150)));
  CHECK(b.payloads() == batch.sent_to(b.user()));
  CHECK(c.payloads() == batch.sent_to(c.user()));
  CHECK(a.transport.counters().sent == 300);
}

int main(int argc, char** argv) {
  try {
    isolate_process();
    const Host one;
    const Host other;
    one.link(other, "net0", "10.77.0");
  } catch (const std::exception& error) {
    std::cerr << "skipped: network namespaces need root or user namespaces, veth and iproute2: "
              << error.what() << '\n';
    return 77;
  }
  return Catch::Session{}.run(argc, argv);
}
