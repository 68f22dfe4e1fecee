#pragma once

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/transport/ipv4.hpp>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace rtpskit::udp {

/// An IPv4 address as a number, for masks and comparisons.
using Ip = std::uint32_t;

inline Ip to_ip(Ipv4Address address) { return load<Ip>(address.data(), ByteOrder::big); }

inline Ip to_ip(const sockaddr* address) {
  sockaddr_in internet{};
  std::memcpy(&internet, address, sizeof internet);
  return ntohl(internet.sin_addr.s_addr);
}

inline Ipv4Address to_address(Ip ip) {
  Ipv4Address address{};
  store(address.data(), ip, ByteOrder::big);
  return address;
}

struct Network {
  Ip address = 0;
  Ip mask = ~Ip{};

  bool contains(Ip ip) const { return ((ip ^ address) & mask) == 0; }

  // Networks of one or two addresses have no broadcast (RFC 3021).
  bool has_broadcast(Ip ip) const { return ~mask > 1 && ip == (address | ~mask); }
};

/// One address of an interface that is up.
struct Interface {
  std::string name;
  Ip address = 0;
  Network link;
  std::size_t mtu = 1500;
  bool loopback = false;
  bool multicast = true;
};

/// Those with a carrier come first, since peers keep only the first few locators.
inline std::vector<Interface> list_interfaces() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot list the network interfaces"};
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, ::freeifaddrs};
  std::vector<Interface> found;
  const int probe = ::socket(AF_INET, SOCK_DGRAM, 0);
  for (const bool running : {true, false}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      const auto is = [&](unsigned flag) { return (entry->ifa_flags & flag) != 0; };
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
      if (!is(IFF_UP) || is(IFF_RUNNING) != running) continue;
      Interface& added = found.emplace_back();
      added.name = entry->ifa_name;
      added.address = to_ip(entry->ifa_addr);
      const bool has_far_end = is(IFF_POINTOPOINT) && entry->ifa_dstaddr != nullptr;
      added.link = {has_far_end ? to_ip(entry->ifa_dstaddr) : added.address, to_ip(entry->ifa_netmask)};
      added.loopback = is(IFF_LOOPBACK);
      added.multicast = is(IFF_MULTICAST);
      ifreq request{};
      added.name.copy(request.ifr_name, IFNAMSIZ - 1);
      if (::ioctl(probe, SIOCGIFMTU, &request) == 0) added.mtu = static_cast<std::size_t>(request.ifr_mtu);
    }
  }
  ::close(probe);
  return found;
}

/// Blocks while a name is looked up.
inline std::vector<Ip> resolve(const std::string& peer) {
  addrinfo hints{};
  hints.ai_family = AF_INET;
  hints.ai_socktype = SOCK_DGRAM;
  addrinfo* first = nullptr;
  if (const int failure = ::getaddrinfo(peer.c_str(), nullptr, &hints, &first); failure != 0) {
    throw std::invalid_argument{"peer \"" + peer + "\": " + ::gai_strerror(failure) +
                                ": give an IPv4 address or a name that has one"};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, ::freeaddrinfo};
  std::vector<Ip> found;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    found.push_back(to_ip(entry->ai_addr));
  }
  return found;
}

}  // namespace rtpskit::udp
