#pragma once

// The settings and counters of the UDP transport.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <rtpskit/core/time.hpp>
#include <rtpskit/transport/ipv4.hpp>
#include <rtpskit/transport/port_mapping.hpp>
#include <rtpskit/transport/shm/counters.hpp>
#include <string>
#include <vector>

namespace rtpskit {

/// The hosts that a participant may talk to. RTPS has no authentication, so there is no default.
enum class Range : std::uint8_t {
  localhost,  ///< This host, over the loopback interface.
  subnet,     ///< This host and the networks that it is on, with multicast that no router forwards.
  off,        ///< Nobody, whatever the options say. The participant's own endpoints still match.
};

/// The settings of a `Udp` transport.
struct UdpOptions {
  std::uint32_t domain = 0;  ///< The DDS domain id.
  PortMapping ports{};       ///< How the domain id and participant id give the UDP ports.
  /// Uses IPv6 instead of IPv4. Participants with different versions do not discover each other.
  bool ipv6 = false;
  /// The addresses or names of further hosts that are in range, and whose well-known ports are probed.
  std::vector<std::string> peers{};
  /// Makes a peer whose name cannot be resolved, as when it is switched off, a warning instead of an error.
  bool skips_bad_peers = false;
  /// Routed networks that are in range, such as "10.1.0.0/16".
  std::vector<std::string> networks{};
  /// The names of the interfaces to use besides loopback. If it is empty, all that are up are used.
  std::vector<std::string> interfaces{};
  /// With `Range::subnet`, allows multicast for discovery and user data. With `Range::localhost`, allows it
  /// for SPDP announcements over loopback only.
  bool multicast = true;
  /// The multicast address. Empty means 239.255.0.1, or ff02::ffff:efff:1 with IPv6.
  std::string multicast_group{};
  /// The bytes to ask for as each socket's receive buffer. The system may grant less.
  int receive_buffer_size = 4 << 20;
  /// The bytes to ask for as each socket's send buffer. The system may grant less.
  int send_buffer_size = 4 << 20;
  /// On Linux, batches system calls, and uses segmentation and receive offload.
  bool tuned = true;
  /// The longest that the loop busy-polls after a dense run of datagrams. Zero saves power, and costs
  /// throughput.
  Duration linger = std::chrono::microseconds{100};
  /// The largest IP packet to send, headers included, where a path carries less than the interfaces do. It is
  /// at least 576, or 1280 with IPv6. A value above an interface's MTU, or above 1500, changes nothing.
  std::size_t mtu = 1500;
  /// On Linux, sends user data through shared memory to the rtpskit participants of this host and user.
  bool shared_memory = true;
  /// The most shared memory to take for large samples. It is allocated only as it is needed.
  std::size_t shared_pool_size = std::size_t{512} << 20U;
};

/// What a `Udp` transport has sent, received and dropped. The unit is datagrams, unless a member says
/// otherwise.
struct UdpCounters {
  std::uint64_t sent = 0;                  ///< Handed to the system, or put in shared memory.
  std::uint64_t sent_segmented = 0;        ///< Those of `sent` that shared one trip through the kernel.
  std::uint64_t unsent_out_of_range = 0;   ///< Not sent, since the destination is out of range.
  std::uint64_t unsent_congested = 0;      ///< Dropped, so that a slow or dead link would not hold up others.
  std::uint64_t send_failures = 0;         ///< Refused by the system.
  std::uint64_t times_send_blocked = 0;    ///< How often full links held back the participant.
  std::uint64_t received = 0;              ///< Handed to the participant.
  std::uint64_t received_coalesced = 0;    ///< Those of `received` that shared one trip through the kernel.
  std::uint64_t dropped_out_of_range = 0;  ///< Dropped, since the source is out of range.
  std::uint64_t truncated = 0;             ///< Reads that were cut off at 64 KiB.
  /// How often a receive buffer was full. Each time lost one datagram or a whole run of coalesced ones: the
  /// kernel does not say which.
  std::uint64_t receive_overflows = 0;
  std::uint64_t receive_failures = 0;    ///< Reads that the system refused.
  SharedMemoryCounters shared_memory{};  ///< What of all this went through shared memory, and what could not.
};

}  // namespace rtpskit
