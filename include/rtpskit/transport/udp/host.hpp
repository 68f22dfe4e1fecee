#pragma once

// Asks the system about this host's interfaces, and resolves the names of other hosts.

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>
#include <cerrno>
#include <memory>
#include <rtpskit/transport/udp/address.hpp>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#ifdef __linux__
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#endif

namespace rtpskit::detail::udp {

/// One address of an interface that is up and has a carrier.
struct Interface {
  /// The name of the device, without a label such as the ":1" of "eth0:1".
  std::string name;
  std::uint32_t index = 0;
  Ip address;
  Network link;
  std::size_t mtu = 1500;
  bool loopback = false;
  bool multicast = true;
  /// True for a Linux bridge, behind which containers and virtual machines usually run.
  bool bridge = false;

  friend bool operator==(const Interface&, const Interface&) = default;
};

/// Whether multicast over loopback reaches sockets that joined the group on another interface, as
/// IP_MULTICAST_ALL has it by default.
#ifdef __linux__
inline constexpr bool shares_loopback_multicast = true;
#else
inline constexpr bool shares_loopback_multicast = false;
#endif

inline const char* version_name(LocatorKind kind) { return kind == LocatorKind::udp_v4 ? "IPv4" : "IPv6"; }

/// Returns whether the interface that `request` names is a bridge. It asks the socket's network namespace,
/// which /sys may not show.
inline bool is_bridge([[maybe_unused]] int socket, [[maybe_unused]] ifreq request) {
#ifdef __linux__
  ethtool_drvinfo info{};
  info.cmd = ETHTOOL_GDRVINFO;
  request.ifr_data = reinterpret_cast<char*>(&info);
  return ::ioctl(socket, SIOCETHTOOL, &request) == 0 && std::strcmp(info.driver, "bridge") == 0;
#else
  return false;
#endif
}

inline std::vector<Interface> list_interfaces(LocatorKind kind) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot list the network interfaces"};
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, ::freeifaddrs};
  const auto ip_of = [&](const sockaddr* address) { return Ip::of(SocketAddress{address, kind}.locator()); };
  std::vector<Interface> found;
  const int probe = ::socket(family_of(kind), SOCK_DGRAM, 0);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const auto is = [&](unsigned flag) { return (entry->ifa_flags & flag) != 0; };
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family_of(kind)) continue;
    if (!is(IFF_UP) || !is(IFF_RUNNING)) continue;
    Interface& added = found.emplace_back();
    added.name.assign(entry->ifa_name, std::strcspn(entry->ifa_name, ":"));
    added.index = ::if_nametoindex(added.name.c_str());
    added.address = ip_of(entry->ifa_addr);
    const bool has_far_end = is(IFF_POINTOPOINT) && entry->ifa_dstaddr != nullptr;
    added.link = {has_far_end ? ip_of(entry->ifa_dstaddr) : added.address, ip_of(entry->ifa_netmask)};
    if (kind == LocatorKind::udp_v4) added.link.mask = {~0ULL, added.link.mask.low | ~0ULL << 32U};
    added.loopback = is(IFF_LOOPBACK);
    added.multicast = is(IFF_MULTICAST);
    ifreq request{};
    added.name.copy(request.ifr_name, IFNAMSIZ - 1);
    added.bridge = is_bridge(probe, request);
    if (::ioctl(probe, SIOCGIFMTU, &request) == 0) added.mtu = static_cast<std::size_t>(request.ifr_mtu);
  }
  ::close(probe);
  return found;
}

/// Tells cheaply whether the interfaces or their qdiscs may have changed. On Linux it listens to netlink.
class InterfaceWatch {
 public:
  InterfaceWatch(const InterfaceWatch&) = delete;
  InterfaceWatch& operator=(const InterfaceWatch&) = delete;

#ifdef __linux__
  InterfaceWatch() : socket_{::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE)} {
    const sockaddr_nl groups{AF_NETLINK, 0, 0,
                             RTMGRP_LINK | RTMGRP_TC | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
    if (::bind(socket_, reinterpret_cast<const sockaddr*>(&groups), sizeof groups) == 0) return;
    const int code = errno;
    ::close(socket_);
    throw std::system_error{code, std::generic_category(), "cannot watch the network interfaces"};
  }
  ~InterfaceWatch() { ::close(socket_); }

  bool take_changes() const {
    bool any = false;
    // Only the arrival of a message matters, not its contents. ENOBUFS means that some were dropped.
    for (char byte = 0; ::recv(socket_, &byte, 1, 0) >= 0 || errno == ENOBUFS;) any = true;
    return any;
  }

 private:
  int socket_;
#else
  InterfaceWatch() = default;
  static bool take_changes() { return true; }
#endif
};

/// Returns the addresses of a peer. It blocks while a name is looked up.
inline std::vector<Ip> resolve(const std::string& peer, LocatorKind kind) {
  addrinfo hints{};
  hints.ai_family = family_of(kind);
  hints.ai_socktype = SOCK_DGRAM;
  addrinfo* first = nullptr;
  if (const int failure = ::getaddrinfo(peer.c_str(), nullptr, &hints, &first); failure != 0) {
    throw std::invalid_argument{"peer \"" + peer + "\": " + ::gai_strerror(failure) + ": give an " +
                                version_name(kind) + " address or a name that has one, without a port"};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, ::freeaddrinfo};
  std::vector<Ip> found;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next)
    found.push_back(Ip::of(SocketAddress{entry->ai_addr, kind}.locator()));
  return found;
}

}  // namespace rtpskit::detail::udp
