#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <rtpskit/core/hot.hpp>
#include <span>

namespace rtpskit {

enum class LocatorKind : std::uint8_t { invalid = 0, udp_v4 = 1, udp_v6 = 2 };

/// Where a datagram can be sent. Kinds that no transport here can use are dropped when they are parsed.
struct alignas(4) Locator {
  LocatorKind kind = LocatorKind::invalid;
  std::uint16_t port = 0;
  /// In network order. An IPv4 address takes the last four bytes.
  std::array<std::uint8_t, 16> address{};

  static constexpr Locator udp_v4(std::array<std::uint8_t, 4> ip, std::uint16_t port) {
    Locator locator{LocatorKind::udp_v4, port, {}};
    std::copy(ip.begin(), ip.end(), locator.address.begin() + 12);
    return locator;
  }

  constexpr std::array<std::uint8_t, 4> ip_v4() const {
    return {address[12], address[13], address[14], address[15]};
  }

  constexpr bool is_multicast() const {
    return kind == LocatorKind::udp_v4 ? (address[12] & 0xf0U) == 0xe0U : address[0] == 0xff;
  }

  /// Of IPv6. `Udp` keeps the index of the interface in bytes 4 to 7 of such an address that it has selected.
  constexpr bool is_link_local() const { return address[0] == 0xfe && address[1] == 0x80; }

  /// This host, at another port.
  constexpr Locator with_port(std::uint16_t other) const { return {kind, other, address}; }

  friend constexpr bool operator==(const Locator& one, const Locator& other) {
    return one.kind == other.kind && one.port == other.port && detail::same_bytes(one.address, other.address);
  }
};

namespace detail {

inline bool is_among(const Locator& wanted, std::span<const Locator> locators) {
  // std::find is unrolled, to five times the size.
  bool found = false;
  for (const Locator& locator : locators) found = found || locator == wanted;
  return found;
}

}  // namespace detail
}  // namespace rtpskit
