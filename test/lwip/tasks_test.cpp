#include <atomic>
#include <rtpskit/rtpskit.hpp>
#include <thread>
#include "catch.hpp"
#include "rtos.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace rtpskit::test;
using namespace std::chrono_literals;

struct Count {
  std::uint32_t value;
};
BOOST_DESCRIBE_STRUCT(Count, (), (value))

template <>
struct rtpskit::Topic<Count> {
  static constexpr auto type_name = "test::Count";
};

namespace {

using Transport = Lwip<RtosBoard>;
using History = KeepAll<Fixed<Capacity{}>>;

/// A participant with a task that polls it, and otherwise sleeps until its deadline or its wake hook.
struct Node {
  Node(RtosBoard& owner, std::string_view writes, std::string_view reads, const LwipOptions& ports = {})
      : board{owner} {
    const std::scoped_lock core{board};
    participant.emplace(Transport{board, board.interface, ports});
    writer.emplace(*participant, writes);
    reader.emplace(*participant, reads);
    task = std::thread{[this] {
      while (!stopping) board.sleep_until(participant->transport().poll());
    }};
  }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  ~Node() {
    stopping = true;
    board.wake();
    task.join();
    const std::scoped_lock core{board};
    reader.reset();
    writer.reset();
    participant.reset();
  }

  /// Tries under the lock until it succeeds. False if that takes too long.
  template <class Attempt>
  bool eventually(Attempt attempt) {
    const Instant limit = Alarm::now() + 30s;
    while (!participant->transport().locked(attempt)) {
      if (Alarm::now() > limit) return false;
      std::this_thread::sleep_for(100us);
    }
    return true;
  }

  void write(std::uint32_t count) {
    std::uint32_t next = 0;
    if (!eventually([&] { return writer->matched() > 0; })) return;
    while (next < count && eventually([&] { return static_cast<bool>(writer->write({next})); })) ++next;
  }

  /// Returns how many came in order.
  std::uint32_t take(std::uint32_t count) {
    std::uint32_t next = 0;
    const auto take_next = [&] {
      const auto received = reader->take();
      return received && received->sample.value == next;
    };
    while (next < count && eventually(take_next)) ++next;
    return next;
  }

  RtosBoard& board;
  std::optional<Participant<Transport, FixedConfig<>>> participant;
  std::optional<Writer<Count, History, Reliable, Transport>> writer;
  std::optional<Reader<Count, History, Reliable, Transport>> reader;
  std::atomic<bool> stopping = false;
  std::thread task;
};

/// lwIP binds a port once for all its interfaces, so the second board has other ports, and the wire between
/// the two turns one discovery port into the other.
constexpr LwipOptions other_ports{.ports = {.port_base = 8400}};

void link_up(RtosBoard& from, const Locator& source, RtosBoard& to, std::uint16_t discovery_port) {
  const std::scoped_lock core{from};
  from.on_output = [source, &to, discovery_port](const Packet& packet) {
    if (!is_udp(packet)) return;
    Locator target = destination(packet);
    if (target.is_multicast()) target.port = discovery_port;
    pbuf* bytes = udp_packet(source, target, ByteView{packet}.subspan(ip_and_udp));
    if (bytes != nullptr && to.interface.input(bytes, &to.interface) != ERR_OK) pbuf_free(bytes);
  };
}

}  // namespace

TEST_CASE("tasks write and take on two boards at once, and lwIP always finds its lock held") {
  RtosBoard one;
  RtosBoard other;
  {
    const std::scoped_lock core{other};
    const ip4_addr_t address = IPADDR4_INIT_BYTES(192, 0, 2, 1);
    netif_set_ipaddr(&other.interface, &address);
  }
  link_up(one, Locator::udp_v4(board_address, 7410), other, 8400);
  link_up(other, Locator::udp_v4(neighbour, 8410), one, 7400);
  {
    Node left{one, "east", "west"};
    Node right{other, "west", "east", other_ports};
    std::uint32_t taken_right = 0;
    std::array tasks{std::thread{[&] { left.write(300); }}, std::thread{[&] { right.write(300); }},
                     std::thread{[&] { taken_right = right.take(300); }}};
    const std::uint32_t taken_left = left.take(300);
    for (std::thread& task : tasks) task.join();
    CHECK(taken_left == 300);
    CHECK(taken_right == 300);
  }
  CHECK(port_take_violations() == 0);
}

TEST_CASE("endpoints of one participant reach each other") {
  RtosBoard board;
  {
    Node node{board, "loop", "loop"};
    std::thread writing{[&] { node.write(300); }};
    const std::uint32_t taken = node.take(300);
    writing.join();
    CHECK(taken == 300);
  }
  CHECK(port_take_violations() == 0);
}

TEST_CASE("work for the loop wakes it, and the assertions notice a task that does not lock") {
  RtosBoard board;
  std::unique_lock core{board};
  Participant<Transport, FixedConfig<>> participant{Transport{board, board.interface}};
  core.unlock();
  while (participant.transport().poll() <= Alarm::now()) {
  }
  board.sleep_until(long_ago);
  CHECK(port_take_violations() == 0);

  // This only asks for a poll, so it is safe beside lwIP's thread.
  const Writer<Count, History, Reliable, Transport> writer{participant, "unlocked"};
  CHECK(port_take_violations() > 0);
  CHECK(board.sleep_until(long_ago));

  // lwIP's own assertions are on as well.
  CHECK(netif_get_by_index(netif_get_index(&board.interface)) == &board.interface);
  CHECK(port_take_violations() == 1);
  core.lock();
}

TEST_CASE("a datagram that the transport refuses does not hold back the farewell") {
  RtosBoard board;
  std::unique_lock core{board};
  Participant<Transport, FixedConfig<>> participant{Transport{board, board.interface}};
  Writer<Count, History, Reliable, Transport> writer{participant, "loop"};
  const Reader<Count, History, Reliable, Transport> reader{participant, "loop"};
  while (writer.matched() == 0) {
    core.unlock();
    participant.transport().poll();
    core.lock();
  }
  // The transport holds one datagram to itself, and refuses the next until a poll.
  for (const std::uint32_t value : {1U, 2U, 3U}) {
    REQUIRE(writer.write({value}));
    participant.flush();
  }
  int sent = 0;
  board.on_output = [&](const Packet& packet) { sent += is_udp(packet) ? 1 : 0; };
  participant.close();
  board.on_output = [](const Packet& /*packet*/) {};
  CHECK(sent == 1);
}
