#pragma once

// IPv4 addresses, and the two that every transport needs.

#include <array>
#include <cstdint>

namespace rtpskit {

/// An IPv4 address, in network order.
using Ipv4Address = std::array<std::uint8_t, 4>;

namespace detail {

inline constexpr Ipv4Address loopback_address{127, 0, 0, 1};

/// The default discovery group of RTPS 2.3 §9.6.1.4.1.
inline constexpr Ipv4Address default_multicast_group{239, 255, 0, 1};

}  // namespace detail
}  // namespace rtpskit
