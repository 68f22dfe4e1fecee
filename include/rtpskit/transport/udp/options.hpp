#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <rtpskit/core/time.hpp>
#include <rtpskit/transport/ipv4.hpp>
#include <rtpskit/transport/port_mapping.hpp>
#include <string>
#include <vector>

namespace rtpskit {

/// Whom a participant may talk to. RTPS has no authentication, so there is no default.
enum class Range : std::uint8_t {
  localhost,  ///< This host, over the loopback interface.
  subnet,     ///< That, and the networks that this host is on, with multicast that no router forwards.
  off,        ///< Nobody, whatever the options say. The participant's own endpoints still match.
};

struct UdpOptions {
  std::uint32_t domain = 0;
  PortMapping ports{};
  /// In place of IPv4. Participants of the two versions do not meet.
  bool ipv6 = false;
  /// Addresses or names of hosts that are in range, and whose formula ports are probed.
  std::vector<std::string> peers{};
  /// A peer that cannot be looked up, as when it is switched off, is then a warning and no error.
  bool skips_bad_peers = false;
  /// Routed networks that are in range, such as "10.1.0.0/16".
  std::vector<std::string> networks{};
  /// Names of the interfaces to use beside loopback; all that are up if this is empty.
  std::vector<std::string> interfaces{};
  /// For discovery and user data in subnet range. In localhost range, for announcements over loopback alone.
  bool multicast = true;
  /// Empty for 239.255.0.1, or with IPv6 for ff02::ffff:efff:1.
  std::string multicast_group{};
  /// Bytes to ask for. The system may grant less.
  int receive_buffer_size = 4 << 20;
  int send_buffer_size = 4 << 20;
  /// On Linux, batch system calls and use segmentation and receive offload.
  bool tuned = true;
  /// The longest that the loop stays awake after a dense run of datagrams. Zero trades throughput for power.
  Duration linger = std::chrono::microseconds{100};
};

/// In datagrams, unless the name says otherwise.
struct UdpCounters {
  std::uint64_t sent = 0;
  std::uint64_t sent_segmented = 0;  ///< Those of `sent` that shared one trip through the kernel.
  std::uint64_t unsent_out_of_range = 0;
  std::uint64_t unsent_congested = 0;  ///< Dropped, so that a slow or dead link would not hold up others.
  std::uint64_t send_failures = 0;
  std::uint64_t times_send_blocked = 0;
  std::uint64_t received = 0;
  std::uint64_t received_coalesced = 0;  ///< Those of `received` that shared one trip through the kernel.
  std::uint64_t dropped_out_of_range = 0;
  std::uint64_t truncated = 0;
  /// Times that a receive buffer was full. Each lost one datagram, or a whole run of coalesced ones: the
  /// kernel does not tell which.
  std::uint64_t receive_overflows = 0;
  std::uint64_t receive_failures = 0;
};

}  // namespace rtpskit
