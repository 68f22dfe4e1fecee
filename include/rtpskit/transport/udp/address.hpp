#pragma once

// IP addresses and networks of either version, and their conversion to and from the system's socket
// addresses.

#include <netinet/in.h>
#include <algorithm>
#include <bit>
#include <cstring>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/locator.hpp>

namespace rtpskit::detail::udp {

/// An IPv4 or IPv6 address as a 128-bit number, for masks and comparisons. IPv4 takes the lowest 32 bits.
///
/// A locator has no field for the interface of a link-local IPv6 address. Within this transport, the index of
/// the interface therefore takes bytes 4 to 7 of such an address, which are otherwise zero. It is never
/// announced.
struct Ip {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  static Ip of(const Locator& locator) {
    const WireAddress bytes = wire_address(locator);
    return {load<std::uint64_t>(bytes.data(), ByteOrder::big),
            load<std::uint64_t>(&bytes[8], ByteOrder::big)};
  }

  Locator at(LocatorKind kind, std::uint16_t port) const {
    WireAddress bytes{};
    store(bytes.data(), high, ByteOrder::big);
    store(&bytes[8], low, ByteOrder::big);
    return make_locator(kind, port, bytes);
  }

  bool is_link_local() const { return high >> 32U == 0xfe800000; }
  std::uint32_t scope() const { return is_link_local() ? static_cast<std::uint32_t>(high) : 0; }
  /// Returns the address scoped to that interface, if it is link-local. Index 0 removes the scope.
  Ip on(std::uint32_t interface) const {
    return is_link_local() ? Ip{(high >> 32U << 32U) | interface, low} : *this;
  }

  friend bool operator==(Ip, Ip) = default;
};

/// A range of addresses, given by a prefix.
struct Network {
  Ip address;
  Ip mask{~0ULL, ~0ULL};

  /// Returns the network with a prefix of `bits` bits, counted from the start of an address of that kind.
  static Network of(Ip address, LocatorKind kind, unsigned bits) {
    if (kind == LocatorKind::udp_v4) bits += 96;
    const auto ones = [](unsigned count) { return count == 0 ? 0 : ~0ULL << (64 - std::min(count, 64U)); };
    return {address, {ones(bits), ones(bits - std::min(bits, 64U))}};
  }

  bool contains(Ip ip) const {
    return (((ip.high ^ address.high) & mask.high) | ((ip.low ^ address.low) & mask.low)) == 0;
  }

  /// Returns whether `ip` is this IPv4 network's broadcast address. A network of one or two addresses has
  /// none (RFC 3021).
  bool has_broadcast(Ip ip) const { return ~mask.low > 1 && ip.low == (address.low | ~mask.low); }

  friend bool operator==(const Network&, const Network&) = default;
};

inline int family_of(LocatorKind kind) { return kind == LocatorKind::udp_v4 ? AF_INET : AF_INET6; }
inline int level_of(LocatorKind kind) { return kind == LocatorKind::udp_v4 ? IPPROTO_IP : IPPROTO_IPV6; }

/// A locator in the form that the socket calls take and return.
class SocketAddress {
 public:
  SocketAddress() = default;

  explicit SocketAddress(const Locator& locator) {
    if (locator.kind == LocatorKind::udp_v4) {
      sockaddr_in narrow{};
      narrow.sin_family = AF_INET;
      narrow.sin_port = htons(locator.port);
      std::memcpy(&narrow.sin_addr, &locator.address[Locator::ip_v4_offset], sizeof narrow.sin_addr);
      std::memcpy(&wide_, &narrow, sizeof narrow);
      return;
    }
    const Ip ip = Ip::of(locator);
    wide_.sin6_family = AF_INET6;
    wide_.sin6_port = htons(locator.port);
    wide_.sin6_scope_id = ip.scope();
    std::memcpy(&wide_.sin6_addr, wire_address(ip.on(0).at(locator.kind, 0)).data(), sizeof wide_.sin6_addr);
  }

  SocketAddress(const sockaddr* address, LocatorKind kind) {
    std::memcpy(&wide_, address, kind == LocatorKind::udp_v4 ? sizeof(sockaddr_in) : sizeof wide_);
    wide_.sin6_family = static_cast<sa_family_t>(family_of(kind));
  }

  sockaddr* data() { return reinterpret_cast<sockaddr*>(&wide_); }
  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&wide_); }
  socklen_t size() const { return wide_.sin6_family == AF_INET ? sizeof(sockaddr_in) : sizeof wide_; }

  Locator locator() const {
    Locator found{LocatorKind::udp_v4, ntohs(wide_.sin6_port), {}};
    if (wide_.sin6_family == AF_INET) {
      sockaddr_in narrow{};
      std::memcpy(&narrow, &wide_, sizeof narrow);
      std::memcpy(&found.address[Locator::ip_v4_offset], &narrow.sin_addr, sizeof narrow.sin_addr);
      return found;
    }
    found = make_locator(LocatorKind::udp_v6, found.port, std::bit_cast<WireAddress>(wide_.sin6_addr));
    return Ip::of(found).on(wide_.sin6_scope_id).at(LocatorKind::udp_v6, found.port);
  }

 private:
  /// It holds a `sockaddr_in` too, since family and port have the same offsets in both.
  sockaddr_in6 wide_{};
};

}  // namespace rtpskit::detail::udp
