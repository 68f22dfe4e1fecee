#pragma once

// `Locator`, the address and port of a UDP socket (RTPS 2.3 §9.3.2).

#include <algorithm>
#include <array>
#include <cstdint>
#include <rtpskit/core/hot.hpp>
#include <span>

namespace rtpskit {

/// The kinds of locator that rtpskit's transports can use.
enum class LocatorKind : std::uint8_t {
  invalid = 0,  ///< No locator, or one of a kind that is not supported.
  udp_v4 = 1,   ///< UDP over IPv4.
  udp_v6 = 2,   ///< UDP over IPv6.
};

/// Where a datagram can be sent. Locators of other kinds are dropped when they are parsed.
struct alignas(4) Locator {
  /// Where an IPv4 address starts in `address`.
  static constexpr std::size_t ip_v4_offset = detail::enabled<Capability::ipv6> ? 12 : 0;

  LocatorKind kind = LocatorKind::invalid;  ///< The version of IP.
  std::uint16_t port = 0;                   ///< The UDP port.
  /// The address in network order, of which IPv4 takes the last four bytes. Without the capability `ipv6`
  /// there are only those four.
  std::array<std::uint8_t, ip_v4_offset + 4> address{};

  /// Returns the locator of an IPv4 address and port.
  static constexpr Locator udp_v4(std::array<std::uint8_t, 4> ip, std::uint16_t port) {
    Locator locator{LocatorKind::udp_v4, port, {}};
    for (std::size_t i = 0; i < ip.size(); ++i) locator.address[ip_v4_offset + i] = ip[i];
    return locator;
  }

  /// Returns the address of an IPv4 locator.
  RTPSKIT_INLINE constexpr std::array<std::uint8_t, 4> ip_v4() const {
    return {address[ip_v4_offset], address[ip_v4_offset + 1], address[ip_v4_offset + 2],
            address[ip_v4_offset + 3]};
  }

  /// Returns whether the address is that of a multicast group.
  constexpr bool is_multicast() const {
    if (kind == LocatorKind::udp_v4) return (address[ip_v4_offset] & 0xf0U) == 0xe0U;
    return detail::enabled<Capability::ipv6> && address[0] == 0xff;
  }

  /// Returns whether the address is a link-local one of IPv6. When `Udp` selects such an address, it keeps
  /// the index of the interface in bytes 4 to 7.
  constexpr bool is_link_local() const {
    return detail::enabled<Capability::ipv6> && address[0] == 0xfe && address[1] == 0x80;
  }

  /// Returns a locator with the same address and another port.
  constexpr Locator with_port(std::uint16_t other) const { return {kind, other, address}; }

  /// Compares kind, port and address.
  RTPSKIT_HOT_INLINE friend constexpr bool operator==(const Locator& one, const Locator& other) {
    return one.kind == other.kind && one.port == other.port && detail::same_bytes(one.address, other.address);
  }
};

namespace detail {

/// An address as RTPS sends it: 16 bytes, whatever the version of IP.
using WireAddress = std::array<std::uint8_t, 16>;

constexpr WireAddress wire_address(const Locator& locator) {
  WireAddress address{};
  std::copy(locator.address.begin(), locator.address.end(), address.end() - locator.address.size());
  return address;
}

/// The inverse of `wire_address`. `kind` is one that the program's capabilities include.
constexpr Locator make_locator(LocatorKind kind, std::uint16_t port, const WireAddress& address) {
  Locator locator{kind, port, {}};
  std::copy(address.end() - locator.address.size(), address.end(), locator.address.begin());
  return locator;
}

inline bool is_among(const Locator& wanted, std::span<const Locator> locators) {
  // `std::find` is unrolled, which makes it five times as large as this loop.
  bool found = false;
  for (const Locator& locator : locators) found = found || locator == wanted;
  return found;
}

}  // namespace detail
}  // namespace rtpskit
