#pragma once

// Counts the datagrams that the UDP transport drops, with one function for each cause. The first drop is
// logged with its remedy, and then each tenfold increase.

#include <arpa/inet.h>
#include <rtpskit/core/log.hpp>
#include <rtpskit/transport/udp/address.hpp>
#include <rtpskit/transport/udp/options.hpp>
#include <system_error>

namespace rtpskit::detail::udp {

template <class Describe>
void count_drops(std::uint64_t& counter, std::uint64_t count, LogLevel level, Describe describe) {
  const std::uint64_t before = std::exchange(counter, counter + count);
  if (is_worth_logging(before, counter))
    log(level, [&] { return "UDP: " + describe() + "; " + std::to_string(counter) + " so far"; });
}

inline std::string host_of(const Locator& locator) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const Locator unscoped = Ip::of(locator).on(0).at(locator.kind, 0);
  ::inet_ntop(family_of(locator.kind),
              &unscoped.address[locator.kind == LocatorKind::udp_v4 ? Locator::ip_v4_offset : 0], text.data(),
              text.size());
  return text.data();
}

/// Counts datagrams that the system refused with the error `code`.
[[gnu::cold]] inline void count_send_failures(UdpCounters& counters, std::size_t count, const Locator& to,
                                              int code) {
  count_drops(counters.send_failures, count, LogLevel::warning, [&] {
    const std::string remedy = code == EPERM                       ? "let it through this host's firewall"
                               : code == EMSGSIZE                  ? "send no more than datagram_size()"
                               : code == EAGAIN || code == ENOBUFS ? "send less, since the link is full"
                               : code == EBADF ? "if this process has too many files, raise ulimit -n"
                                               : "see: ip route get " + host_of(to);
    return "a datagram to " + host_of(to) + " could not be sent: " + std::generic_category().message(code) +
           " (" + remedy + ")";
  });
}

[[gnu::cold]] inline void count_congested(UdpCounters& counters, const Locator& to) {
  count_drops(counters.unsent_congested, 1, LogLevel::warning, [&] {
    return "a datagram to " + host_of(to) +
           " was dropped, since the link there is too slow or is dead (send less that way, or use a reliable "
           "writer, which retransmits)";
  });
}

[[gnu::cold]] inline void count_unsent_out_of_range(UdpCounters& counters, const Locator& to) {
  count_drops(counters.unsent_out_of_range, 1, LogLevel::info, [&] {
    return "a datagram to " + host_of(to) +
           " was not sent, since that is out of range (to talk to it, list it in UdpOptions::peers)";
  });
}

[[gnu::cold]] inline void count_dropped_out_of_range(UdpCounters& counters, const Locator& from) {
  count_drops(counters.dropped_out_of_range, 1, LogLevel::info, [&] {
    return "a datagram from " + host_of(from) +
           " was dropped, since that is out of range (to talk to it, list it in UdpOptions::peers)";
  });
}

[[gnu::cold]] inline void count_overflows(UdpCounters& counters, std::size_t count, std::size_t buffer_size) {
  count_drops(counters.receive_overflows, count, LogLevel::warning, [&] {
    return "the receive buffer of " + std::to_string(buffer_size) +
           " bytes overflowed, which loses one datagram or a coalesced run each time (poll more often, or "
           "raise the sysctl net.core.rmem_max and UdpOptions::receive_buffer_size)";
  });
}

[[gnu::cold]] inline void count_truncated(UdpCounters& counters, const Locator& from) {
  count_drops(counters.truncated, 1, LogLevel::warning, [&] {
    return "a coalesced run from " + host_of(from) +
           " was cut off at 64 KiB (lower the interface's gro_max_size, or clear UdpOptions::tuned)";
  });
}

[[gnu::cold]] inline void count_receive_failure(UdpCounters& counters, int code) {
  count_drops(counters.receive_failures, 1, LogLevel::warning, [&] {
    return "a socket could not be read: " + std::generic_category().message(code) +
           " (see that no other code closes or reads native_handles())";
  });
}

}  // namespace rtpskit::detail::udp
