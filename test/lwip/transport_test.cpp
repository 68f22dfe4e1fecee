#include <lwip/stats.h>
#include <numeric>
#include "catch.hpp"
#include "rtos.hpp"
#include "transport_client.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace rtpskit::test;

namespace {

using Transport = Lwip<RtosBoard, LwipCapacity{.receive_bytes = 600, .waiting = 2}>;
static_assert(TransportPolicy<Transport>);

constexpr Locator own = Locator::udp_v4(board_address, 7410);
constexpr Locator group = Locator::udp_v4(default_multicast_group, 7400);
constexpr Locator near = Locator::udp_v4(neighbour, 7412);

Bytes counting(std::size_t size) {
  Bytes bytes(size);
  std::iota(bytes.begin(), bytes.end(), std::uint8_t{1});
  return bytes;
}

/// Holds the lock throughout, so lwIP's thread does nothing. In the end lwIP must have all its memory back.
struct Bench {
  Bench() {
    board.on_output = [this](const Packet& packet) { (is_udp(packet) ? sent : igmp).push_back(packet); };
    client.emplace(Transport{board, board.interface});
  }
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  ~Bench() {
    client.reset();
    board.on_output = [](const Packet& /*packet*/) {};
    for (const memp_t pool : {MEMP_PBUF_POOL, MEMP_PBUF, MEMP_UDP_PCB})
      CHECK(lwip_stats.memp[pool]->used == 0);
    CHECK(lwip_stats.mem.used == 0);
    CHECK(port_take_violations() == 0);
  }

  void arrive(const Locator& from, const Locator& to, const Bytes& bytes) {
    ip4_input(udp_packet(from, to, bytes), &board.interface);
  }

  const LwipCounters& counters() { return client->transport.counters(); }

  RtosBoard board;
  std::scoped_lock<RtosBoard> core{board};
  std::vector<Packet> sent;
  std::vector<Packet> igmp;
  std::optional<FakeClient<Transport>> client;
};

}  // namespace

TEST_CASE_METHOD(Bench, "datagrams wait for a poll, and arrive whole from one pbuf or a chain") {
  arrive(near, own, counting(20));
  arrive(near, group, counting(600));
  CHECK(client->received.empty());
  CHECK(board.sleep_until(long_ago));

  client->poll();
  REQUIRE(client->payloads() == std::vector<Bytes>{counting(20), counting(600)});
  CHECK(client->received[0].source == near);
  CHECK_FALSE(client->received[0].multicast);
  CHECK(client->received[1].multicast);
}

TEST_CASE_METHOD(Bench, "what cannot be taken is counted by cause") {
  arrive(Locator::udp_v4({198, 51, 100, 1}, 7410), own, counting(1));
  arrive(near, own, counting(601));
  for (const std::size_t size : {300U, 3U, 4U}) arrive(near, own, counting(size));
  pbuf* hog = pbuf_alloc(PBUF_RAW, MEM_SIZE - 200, PBUF_RAM);
  client->poll();
  pbuf_free(hog);

  CHECK(client->payloads() == std::vector<Bytes>{counting(3)});
  CHECK(counters().out_of_range == 1);
  CHECK(counters().too_large == 1);
  CHECK(counters().overrun == 1);
  CHECK(counters().no_memory == 1);
}

TEST_CASE_METHOD(Bench, "it sends only to hosts of its subnet and to applications' groups, with a TTL of 1") {
  for (const Locator& to : {Locator::udp_v4({198, 51, 100, 1}, 7410), Locator::udp_v4({192, 0, 2, 255}, 7410),
                            Locator::udp_v4({192, 0, 2, 0}, 7410), Locator::udp_v4(loopback_address, 7410),
                            Locator::udp_v4({224, 0, 0, 251}, 7400), Locator::udp_v4(board_address, 53)}) {
    CHECK(client->send(to, counting(8)) == 1);
    CHECK_FALSE(client->transport.select({&to, 1}, near));
  }
  CHECK(counters().out_of_range == 6);

  for (const Locator& to : {near, group, Locator::udp_v4({239, 255, 0, 2}, 7900)}) {
    client->send(to, counting(8));
    CHECK(destination(sent.back()) == to);
    CHECK(sent.back()[8] == 1);
    CHECK(Bytes(sent.back().begin() + ip_and_udp, sent.back().end()) == counting(8));
  }
  CHECK(sent.size() == 3);

  const std::array announced{Locator::udp_v4({192, 0, 2, 7}, 7412), near,
                             Locator::udp_v4({192, 0, 2, 8}, 7412)};
  CHECK(client->transport.select(announced, near) == near);
}

TEST_CASE_METHOD(Bench, "it joins the discovery group and leaves it") {
  const auto message = [](const Packet& packet) { return Bytes(packet.end() - 8, packet.end()); };
  REQUIRE(igmp.size() == 1);
  CHECK(message(igmp[0])[0] == 0x16);
  CHECK(std::ranges::equal(std::span{igmp[0]}.last(4), default_multicast_group));
  arrive(near, own, counting(300));
  client->send(own, counting(8));
  client.reset();
  REQUIRE(igmp.size() == 2);
  CHECK(message(igmp[1])[0] == 0x17);
}

TEST_CASE_METHOD(Bench, "scenario 21: it follows the address that DHCP gives the interface") {
  netif_set_ipaddr(&board.interface, IP4_ADDR_ANY4);
  client->poll();
  CHECK(client->moves == 0);

  Ipv4Address given = board_address;
  given[3] = 99;
  ip4_addr_t address;
  IP4_ADDR(&address, given[0], given[1], given[2], given[3]);
  netif_set_ipaddr(&board.interface, &address);
  const Locator moved = Locator::udp_v4(given, own.port);
  arrive(near, moved, counting(4));
  client->poll();
  client->poll();
  CHECK(client->moves == 1);
  CHECK(client->metatraffic() == moved);
  CHECK(client->payloads() == std::vector<Bytes>{counting(4)});
}

TEST_CASE_METHOD(Bench, "a datagram to itself waits for a poll, and the next is refused until then") {
  CHECK(client->send(own, counting(1)) == 1);
  CHECK(client->send(own, counting(2)) == 0);
  CHECK(client->received.empty());
  CHECK(board.sleep_until(long_ago));
  client->poll();
  CHECK(client->send(own, counting(2)) == 1);
  client->poll();
  CHECK(client->payloads() == std::vector<Bytes>{counting(1), counting(2)});
  CHECK(sent.empty());
}

TEST_CASE_METHOD(Bench, "endless traffic to itself neither holds a poll nor starves the link") {
  client->on_receive = [this](const IncomingDatagram& /*datagram*/) { client->send(own, counting(1)); };
  client->send(own, counting(1));
  arrive(near, own, counting(2));
  CHECK(client->transport.receive());
  CHECK(std::ranges::count(client->payloads(), counting(2)) == 1);
}

TEST_CASE_METHOD(Bench, "an answer that a driver delivers from within a send waits for a poll") {
  board.on_output = [this](const Packet& /*packet*/) { arrive(near, own, counting(5)); };
  client->send(near, counting(8));
  CHECK(client->received.empty());
  client->poll();
  CHECK(client->payloads() == std::vector<Bytes>{counting(5)});
  board.on_output = [](const Packet& /*packet*/) {};
}

TEST_CASE_METHOD(Bench, "a transport that cannot listen says why, and sends nothing") {
  CHECK(client->transport.error() == ERR_OK);
  FakeClient second{Transport{board, board.interface}};
  CHECK(second.transport.error() == ERR_USE);
  CHECK(second.transport.unique_id() != client->transport.unique_id());
  second.send(near, counting(8));
  CHECK(sent.empty());

  CHECK(FakeClient{Transport{board, board.interface, {.domain = 1}}}.transport.error() == ERR_OK);
  CHECK(FakeClient{Transport{board, board.interface, {.domain = 233}}}.transport.error() == ERR_VAL);
  netif without_address{};
  CHECK(FakeClient{Transport{board, without_address}}.transport.error() == ERR_CONN);
}
