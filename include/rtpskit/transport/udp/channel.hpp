#pragma once

// The receiving sockets of a participant: how each is opened and joined to a group, and how a free
// participant id is found for the two unicast ones.

#include <rtpskit/transport/udp/locators.hpp>
#include <rtpskit/transport/udp/receive_queue.hpp>

namespace rtpskit::detail::udp {

/// A receiving socket, and the datagrams that have been read from it.
struct Channel {
  explicit Channel(const asio::any_io_executor& executor) : socket{executor} {}

  bool drained() const { return to_drain == 0 && received.empty(); }

  /// Asks for that many bytes of the socket's buffer, or all that it holds, to be read before `drained()` is
  /// true.
  void drain(std::size_t bytes) {
    if (!socket.is_open()) return;
    readable = true;
    to_drain = std::max(to_drain, bytes);
  }

  void fill(UdpCounters& counters) {
    if (readable) readable = received.fill(socket.handle(), counters);
    if (to_drain > 0) to_drain -= readable ? std::min(to_drain, received.buffer_freed()) : to_drain;
  }

  /// Opens the socket and binds it. Returns false if the port is taken, and throws for any other failure.
  bool open(const Locator& bound, const UdpOptions& options, bool is_shared = false) {
    if (const int code = socket.open(bound.kind); code != 0)
      refuse(code, "cannot open a UDP socket", "if this process has too many files, raise ulimit -n");
    set_option(socket.handle(), SOL_SOCKET, SO_RCVBUF, options.receive_buffer_size);
    set_option(socket.handle(), SOL_SOCKET, SO_SNDBUF, options.send_buffer_size);
    if (options.ipv6) set_option(socket.handle(), IPPROTO_IPV6, IPV6_V6ONLY, 1);
    prefer_lasting_source(socket.handle(), bound.kind);
    if (is_shared) set_option(socket.handle(), SOL_SOCKET, SO_REUSEADDR, 1);
    received.prepare(socket.handle(), options.tuned, socket.receive_buffer_size());

    const SocketAddress address{bound};
    if (::bind(socket.handle(), address.data(), address.size()) == 0) return true;
    const int code = errno;
    socket.close();
    if (code == EADDRINUSE) return false;
    refuse(code, "cannot bind UDP port " + std::to_string(bound.port), "try another domain or port_base");
  }

  void open_for_group(const Locator& group, const UdpOptions& options) {
    // IPv6 binds the wildcard address, since a link-local group could be bound on only one interface.
    if (!open(options.ipv6 ? Locator{group.kind, group.port, {}} : group, options, true)) {
      refuse(EADDRINUSE, "a program holds UDP port " + std::to_string(group.port) + " without sharing it",
             "stop it, or use another domain");
    }
#ifdef __linux__
    set_option(socket.handle(), level_of(group.kind), options.ipv6 ? IPV6_MULTICAST_ALL : IP_MULTICAST_ALL,
               0);
#endif
  }

  /// Binds a group's address without joining it, since joining would send an IGMP report to the network.
  /// Linux still gives the socket a copy of what the group's members on this host receive, including their
  /// own multicast. Returns false if the port is taken.
  bool open_as_listener(const Locator& group, const UdpOptions& options) {
    return open(group, options, true);
  }

  /// Joins or leaves a group on one interface. Returns false if the system refuses, with the reason in
  /// `errno`.
  bool set_member(const Locator& group, const Interface& interface, bool is_member) const {
    group_req request{};
    request.gr_interface = interface.index;
    const SocketAddress address{group};
    std::memcpy(&request.gr_group, address.data(), address.size());
    return set_option(socket.handle(), level_of(group.kind), is_member ? MCAST_JOIN_GROUP : MCAST_LEAVE_GROUP,
                      request) ||
           errno == EADDRINUSE;
  }

  ReceiveSocket socket;
  ReceiveQueue received;
  /// False from when a read finds the socket empty, until the loop sees that it is readable.
  bool readable = false;
  /// True while the loop has an asynchronous wait on the socket.
  bool watched = false;
  /// How many bytes of the socket's buffer may still hold datagrams that are older than those in another
  /// channel.
  std::size_t to_drain = 0;
};

/// Opens both unicast channels, on the first participant id whose ports are free. If there is none, the
/// system chooses the ports, provided that multicast can tell peers of them.
inline Locators::Ports open_unicast(Channel& metatraffic, Channel& user, const AddressFilter& filter,
                                    const UdpOptions& options) {
  const PortMapping& ports = options.ports;
  if (ports.d1 == ports.d3) throw std::invalid_argument{"the offsets d1 and d3 must differ"};
  const std::uint32_t ids = ports.id_count(options.domain);
  if (ids == 0) refuse_domain(options);
  const auto open = [&](Channel& channel, std::uint16_t port) {
    return channel.open(filter.bound().at(filter.kind(), port), options);
  };
  // With `Range::off`, a participant avoids the well-known ports, so that nobody probes it.
  for (std::uint32_t id = 0; id < ids && !filter.is_off(); ++id) {
    const auto first = ports.metatraffic_unicast(options.domain, id);
    const auto second = ports.user_unicast(options.domain, id);
    if (first && second && open(metatraffic, *first) && open(user, *second)) return {id, *first, *second};
  }
  // The ports keep their usual distance, by which `BatchSender` knows that they belong to one participant.
  const bool takes_any_port = filter.group() || filter.is_off();
  for (int attempt = 0; takes_any_port && attempt < 64 && open(metatraffic, 0); ++attempt) {
    const std::uint16_t first = metatraffic.socket.port();
    const auto second = static_cast<std::uint16_t>(first + ports.d3 - ports.d1);
    if (second - first == ports.d3 - ports.d1 && open(user, second)) return {ids, first, second};
  }
  refuse_taken_ports(options, ids, !ports.user_unicast(options.domain, ids));
}

}  // namespace rtpskit::detail::udp
