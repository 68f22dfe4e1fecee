#pragma once

// The state that `Sender` keeps for each destination: a queue of datagrams that wait for room, and possibly a
// socket of its own.

#include <fcntl.h>
#include <rtpskit/core/list.hpp>
#include <rtpskit/transport/udp/batch_sender.hpp>

namespace rtpskit::detail::udp {

/// A socket that only sends. Nothing waits on it, so it needs no executor.
class SendSocket {
 public:
  SendSocket() = default;
  SendSocket(const SendSocket&) = delete;
  SendSocket& operator=(const SendSocket&) = delete;
  ~SendSocket() { close(); }

  bool is_open() const { return handle_ >= 0; }
  int handle() const { return handle_; }

  /// Opens and binds the socket. It stays closed if the system refuses.
  void open(const Locator& local, int buffer_size) {
    handle_ = ::socket(family_of(local.kind), SOCK_DGRAM, 0);
    if (!is_open()) return;
    ::fcntl(handle_, F_SETFD, FD_CLOEXEC);
    set_option(handle_, SOL_SOCKET, SO_SNDBUF, buffer_size);
    set_option(handle_, SOL_SOCKET, SO_RCVBUF, 1);
    prefer_lasting_source(handle_, local.kind);
    report_queue_drops(handle_, local.kind);
    const SocketAddress address{local};
    if (::bind(handle_, address.data(), address.size()) != 0) close();
  }

  /// Opens a socket that multicasts on one interface, with a TTL of 1. For IPv6 the system picks the source
  /// address, by the scope of the group.
  void open_multicast(LocatorKind kind, const Interface& interface, int buffer_size) {
    open((kind == LocatorKind::udp_v4 ? interface.address : Ip{}).at(kind, 0), buffer_size);
    const in_addr narrow{htonl(static_cast<std::uint32_t>(interface.address.low))};
    const bool is_set = kind == LocatorKind::udp_v4
                            ? set_option(handle_, IPPROTO_IP, IP_MULTICAST_TTL, std::uint8_t{1}) &&
                                  set_option(handle_, IPPROTO_IP, IP_MULTICAST_IF, narrow)
                            : set_option(handle_, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, 1) &&
                                  set_option(handle_, IPPROTO_IPV6, IPV6_MULTICAST_IF, interface.index);
    if (!is_set) close();
  }

  /// Opens a socket that multicasts to an IPv4 group over loopback only. Linux delivers that only if some
  /// socket has joined the group on loopback, but then also to sockets that joined it on another interface.
  /// This socket joins for their sake, and receives nothing itself, since it has another port.
  void open_on_loopback(const Locator& group, int buffer_size) {
    Interface loopback;
    loopback.address = {0, INADDR_LOOPBACK};
    open_multicast(group.kind, loopback, buffer_size);
    const ip_mreq membership{{htonl(static_cast<std::uint32_t>(Ip::of(group).low))},
                             {htonl(INADDR_LOOPBACK)}};
    if (!is_open() || !set_option(handle_, IPPROTO_IP, IP_ADD_MEMBERSHIP, membership)) close();
  }

 private:
  void close() {
    if (is_open()) ::close(std::exchange(handle_, -1));
  }

  int handle_ = -1;
};

/// A copy of a datagram that found its socket full. Its bytes follow it.
struct HeldDatagram : Link<> {
  Locator destination;
  Instant since;
  std::size_t size = 0;
  std::uint8_t dscp = 0;
};

/// The outgoing datagrams for one host, or for the user data group on one interface. They leave in order.
struct DestinationQueue : Link<>, Link<struct Staging> {
  /// While this is closed, the queue of a host uses the socket that all hosts share.
  SendSocket socket;
  bool multicast = false;
  /// The address of the interface for a multicast queue, and otherwise of the host.
  Ip address;
  /// The datagrams of the batch that is being sent, whose bytes are borrowed.
  std::vector<OutgoingDatagram> staged;
  List<HeldDatagram> backlog;
  std::size_t backlog_size = 0;
  /// When the backlog began, or when a datagram last left it.
  Instant moved = long_ago;
  Instant used = long_ago;
  /// When the queue last carried more than SPDP announcements, which are sent whether or not anyone listens.
  Instant busy = long_ago;
};

}  // namespace rtpskit::detail::udp
