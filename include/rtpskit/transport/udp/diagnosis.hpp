#pragma once

// The exceptions and warnings of the UDP transport's set-up. Each says why the host cannot give the transport
// what it asks for, and what to do about it.

#include <rtpskit/transport/udp/address_filter.hpp>
#include <utility>

namespace rtpskit::detail::udp {

[[noreturn]] inline void refuse(int code, const std::string& cause, const std::string& remedy) {
  throw std::system_error{code, std::generic_category(), cause + " (" + remedy + ")"};
}

/// Checks the options against the host. An interface that is down or has no address is waited for, but a name
/// that no interface has is more likely a mistake, and throws.
inline void require_interfaces(const AddressFilter& filter, const UdpOptions& options) {
  if (options.receive_buffer_size <= 0 || options.send_buffer_size <= 0)
    throw std::invalid_argument{"a socket buffer size must be above zero"};
  if (!filter.has_loopback()) {
    refuse(
        ENETDOWN,
        std::string{"the loopback interface is down, or has no "} + version_name(filter.kind()) + " address",
        "run: ip link set lo up");
  }
  for (const std::string& name : options.interfaces) {
    if (name.find(':') == std::string::npos && ::if_nametoindex(name.c_str()) != 0) continue;
    std::string text = "there is no interface \"" + name + "\": start after it exists";
    const char* separator = ", or name one of: ";
    for (const Interface& interface : filter.interfaces()) {
      if (!interface.loopback && !text.ends_with(' ' + interface.name))
        text.append(std::exchange(separator, ", ")).append(interface.name);
    }
    throw std::invalid_argument{text};
  }
}

[[noreturn]] inline void refuse_domain(const UdpOptions& options) {
  throw std::invalid_argument{
      "domain " + std::to_string(options.domain) +
      " puts the ports past 65535: use a lower one (0 to 232 with the default ports)"};
}

/// `is_at_last_port` says that the ids end at port 65535, rather than at the ports of the next domain.
[[noreturn]] inline void refuse_taken_ports(const UdpOptions& options, std::uint32_t ids,
                                            bool is_at_last_port) {
  refuse(EADDRINUSE,
         "the ports of all " + std::to_string(ids) + " participant ids of domain " +
             std::to_string(options.domain) + " are taken",
         is_at_last_port
             ? "end some participants, or use a lower domain, which has room for more"
             : "end some participants, use another domain or the subnet range with multicast, or raise "
               "PortMapping::domain_gain on every host");
}

inline std::string membership_cause(const Interface& interface) {
  return "cannot join the multicast group on " + interface.name;
}

inline std::string membership_remedy(int code) {
  return std::string{code == ENOBUFS ? "raise the sysctl net.ipv4.igmp_max_memberships, or " : ""} +
         "name the interfaces to use in UdpOptions::interfaces";
}

inline std::string capped_buffer_warning(std::size_t granted, int asked) {
  return "the kernel capped the receive buffer at " + std::to_string(granted) + " of " +
         std::to_string(asked) +
         " bytes, so bursts and large samples may overflow it (run: sysctl -w net.core.rmem_max=" +
         std::to_string(asked) + ")";
}

inline std::string small_mtu_warning(std::size_t mtu) {
  return "an interface with an MTU of " + std::to_string(mtu) +
         " came after the start, so IP fragments the datagrams on it (start the participant after it is up)";
}

inline constexpr const char* cut_addresses_warning =
    "only the first eight addresses are announced, so other vendors cannot reach the rest (name the "
    "interfaces to use in UdpOptions::interfaces)";

/// Returns what keeps other hosts from being discovered at present, if anything.
inline std::optional<std::string> isolation_warning(const AddressFilter& filter, Range range) {
  if (range != Range::subnet) return std::nullopt;
  if (filter.links().empty()) {
    return std::string{"no interface in use is up with an "} + version_name(filter.kind()) +
           " address, so other hosts are found only once one is (see: ip address)";
  }
  if (!filter.group() || !filter.multicast_interfaces().empty()) return std::nullopt;
  return "no interface in use has multicast, so only the listed peers are sought (run: ip link set " +
         filter.links().front() +
         " multicast on; or list hosts in UdpOptions::peers and clear UdpOptions::multicast)";
}

}  // namespace rtpskit::detail::udp
