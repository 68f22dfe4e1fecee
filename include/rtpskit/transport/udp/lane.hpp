#pragma once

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

  /// It stays closed if the system refuses.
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

  /// For IPv6 the system picks the source, by the scope of the group.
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

  /// For an IPv4 group that is sent to over loopback alone. Linux delivers that only if some socket has
  /// joined the group there, and then also to those that joined it on another interface. This socket joins
  /// for their sake, and receives none of it, since it has another port.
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
};

/// The way to one host, or to the user group on one interface. Its datagrams leave in order.
struct Lane : Link<>, Link<struct Staging> {
  /// While it is closed, a host's lane uses the socket that all share.
  SendSocket socket;
  bool multicast = false;
  /// Of the interface if it is for multicast, and else of the host.
  Ip address;
  /// Borrowed from the batch that is being sent.
  std::vector<OutgoingDatagram> staged;
  List<HeldDatagram> backlog;
  std::size_t backlog_size = 0;
  /// When the backlog began or last moved.
  Instant moved = long_ago;
  Instant used = long_ago;
  /// When it last had more to carry than announcements, which go out whether or not anyone listens.
  Instant busy = long_ago;
};

}  // namespace rtpskit::detail::udp
