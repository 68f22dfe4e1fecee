// The DSCP of a writer's datagrams, as a socket on loopback receives it.

#include <poll.h>
#include <deque>
#include <map>
#include <rtpskit/static_participant.hpp>
#include <rtpskit/transport/udp.hpp>
#include <set>
#include "samples.hpp"
#include "udp_support.hpp"

namespace {

/// A socket on loopback that stands for a peer.
class DscpListener {
 public:
  explicit DscpListener(bool ipv6) : socket_{io_} {
    namespace ip = boost::asio::ip;
    const ip::udp::endpoint loopback{
        ipv6 ? ip::address{ip::address_v6::loopback()} : ip::address_v4::loopback(), 0};
    boost::system::error_code error;
    if (socket_.open(loopback.protocol(), error) || socket_.bind(loopback, error)) return;
    REQUIRE((ipv6 ? udp::set_option(socket_.native_handle(), IPPROTO_IPV6, IPV6_RECVTCLASS, 1)
                  : udp::set_option(socket_.native_handle(), IPPROTO_IP, IP_RECVTOS, 1)));
    udp::SocketAddress bound;
    socklen_t size = sizeof(sockaddr_in6);
    REQUIRE(::getsockname(socket_.native_handle(), bound.data(), &size) == 0);
    locator = bound.locator();
  }

  /// Reads until so many samples have come, and returns the DSCPs that each writer's came with.
  std::map<EntityId, std::set<unsigned>> receive(std::size_t samples) {
    std::map<EntityId, std::set<unsigned>> seen;
    for (pollfd input{socket_.native_handle(), POLLIN, 0}; samples > 0 && ::poll(&input, 1, 5000) == 1;) {
      std::array<std::uint8_t, 1500> bytes{};
      alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
      iovec piece{bytes.data(), bytes.size()};
      msghdr header{};
      header.msg_iov = &piece;
      header.msg_iovlen = 1;
      header.msg_control = control.data();
      header.msg_controllen = control.size();
      const auto size = static_cast<std::size_t>(::recvmsg(input.fd, &header, 0));
      REQUIRE(header.msg_controllen > 0);
      // IPv4 gives one byte, and IPv6 an int.
      int traffic_class = static_cast<unsigned char>(control[CMSG_LEN(0)]);
      if (locator.kind == LocatorKind::udp_v6)
        std::memcpy(&traffic_class, &control[CMSG_LEN(0)], sizeof traffic_class);

      wire::MessageReceiver receiver{ByteView{bytes}.first(size)};
      while (const wire::Submessage* submessage = receiver.next()) {
        seen[submessage->route.writer].insert(static_cast<unsigned>(traffic_class) >> 2U);
        if (submessage->as<wire::Data>() != nullptr) --samples;
      }
    }
    CHECK(samples == 0);
    return seen;
  }

  /// Invalid if the host has no such address.
  Locator locator;

 private:
  boost::asio::io_context io_;
  udp::Socket socket_;
};

}  // namespace

TEST_CASE("UDP marks each writer's datagrams with its priority") {
  const bool ipv6 = GENERATE(false, true);
  const bool tuned = GENERATE(true, false);
  // Small samples of several writers would share a datagram, and large ones a segmented send.
  const std::size_t size = GENERATE(10U, 1000U);
  const bool is_batched = GENERATE(false, true);
  CAPTURE(ipv6, tuned, size, is_batched);
  DscpListener listener{ipv6};
  if (ipv6 && listener.locator.kind == LocatorKind::invalid) {
    WARN("loopback has no IPv6 address");
    return;
  }

  const StaticPeer peer{{{2}}, listener.locator};
  StaticParticipant node{
      Udp{Range::localhost, {.ports = test::private_ports(), .ipv6 = ipv6, .tuned = tuned}},
      {.prefix = {{1}}}};
  std::deque<Writer<Blob, KeepAll<>, BestEffort, Udp>> writers;
  std::map<EntityId, std::set<unsigned>> expected;
  for (const auto& [priority, dscp] :
       {std::pair{46, 46U}, {0, 0U}, {1000, 63U}, {-5, 0U}, {8, 0U}, {24, 24U}}) {
    auto& writer = writers.emplace_back(node, "t", WriterOptions{.transport_priority = priority});
    REQUIRE(node.match(writer, peer, {make_entity_id(1, EntityKind::reader_with_key)}));
    expected[writer.guid().entity] = {dscp};
  }

  const auto write_three_each = [&] {
    for (auto& writer : writers) {
      for (int i = 0; i < 3; ++i) REQUIRE(writer.write(make_blob(size)));
    }
  };
  if (is_batched) {
    const auto batch = node.batch();
    write_three_each();
  } else {
    write_three_each();
  }
  CHECK(listener.receive(3 * writers.size()) == expected);
}
