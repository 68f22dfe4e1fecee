#pragma once

#include <rtpskit/transport/udp/reach.hpp>

/// Why a host cannot give a transport what it asks for, and what to do about it.
namespace rtpskit::udp {

[[noreturn]] inline void refuse(int code, const std::string& cause, const std::string& cure) {
  throw std::system_error{code, std::generic_category(), cause + " (" + cure + ")"};
}

inline bool lacks_multicast(const Reach& reach, Range range, const UdpOptions& options) {
  return range == Range::subnet && options.multicast_group && reach.multicast_interfaces().empty();
}

/// Interfaces are read only once, so a participant that started without them would stay alone for good.
inline void require_network(const Reach& reach, Range range, const UdpOptions& options) {
  if (!reach.has_loopback()) {
    refuse(ENETDOWN, "the loopback interface is down, or has no IPv4 address", "run: ip link set lo up");
  }
  if (range == Range::subnet && reach.links().empty()) {
    refuse(ENETDOWN, "the subnet range needs an interface beside loopback that is up and has an IPv4 address",
           options.interfaces.empty() ? "start after the network is up, or use the localhost range"
                                      : "name one in UdpOptions::interfaces");
  }
  if (lacks_multicast(reach, range, options) && options.peers.empty()) {
    refuse(ENODEV, "no interface in use has multicast, so no other host would be found",
           "run: ip link set " + reach.links().front() +
               " multicast on; or list hosts in UdpOptions::peers; or clear UdpOptions::multicast_group");
  }
}

[[noreturn]] inline void refuse_domain(const UdpOptions& options) {
  throw std::invalid_argument{
      "domain " + std::to_string(options.domain) +
      " puts the ports past 65535: use a lower one (0 to 232 with the default ports)"};
}

/// `is_at_last_port` says that it is 65535, and not the next domain, that leaves no room for more ids.
[[noreturn]] inline void refuse_taken_ports(const UdpOptions& options, std::uint32_t ids,
                                            bool is_at_last_port) {
  refuse(EADDRINUSE,
         "the ports of all " + std::to_string(ids) + " participant ids of domain " +
             std::to_string(options.domain) + " are taken",
         is_at_last_port
             ? "end some participants, or use a lower domain, which has room for more"
             : "end some participants, use another domain, or raise PortMapping::domain_gain on every host");
}

[[noreturn]] inline void refuse_membership(int code, const std::string& interface) {
  refuse(code, "cannot join the multicast group on " + interface,
         std::string{code == ENOBUFS ? "raise the sysctl net.ipv4.igmp_max_memberships, or " : ""} +
             "name the interfaces to use in UdpOptions::interfaces");
}

inline std::string capped_buffer_warning(std::size_t granted, int asked) {
  return "the kernel capped the receive buffer at " + std::to_string(granted) + " of " +
         std::to_string(asked) +
         " bytes, so bursts and large samples may overflow it (run: sysctl -w net.core.rmem_max=" +
         std::to_string(asked) + ")";
}

inline std::string no_multicast_warning(const Reach& reach) {
  return "no interface in use has multicast, so only the listed peers are sought (run: ip link set " +
         reach.links().front() + " multicast on; or clear UdpOptions::multicast_group)";
}

}  // namespace rtpskit::udp
