#pragma once

// Detects drops in this host's own transmit queues, the queueing disciplines (qdiscs) of Linux.

#include <rtpskit/transport/udp/socket.hpp>
#include <string_view>

namespace rtpskit::detail::udp {

/// Makes a send fail if a qdisc drops it, which Linux otherwise reports as success. The socket then also gets
/// the ICMP errors of earlier datagrams: see `past_icmp_errors`.
inline void report_queue_drops([[maybe_unused]] int socket, [[maybe_unused]] LocatorKind kind) {
#ifdef __linux__
  set_option(socket, level_of(kind), kind == LocatorKind::udp_v4 ? IP_RECVERR : IPV6_RECVERR, 1);
#endif
}

/// Returns whether a send failed for lack of room, in the socket's buffer or in the interface's queue.
inline bool is_full(int code) { return code == EAGAIN || code == ENOBUFS; }

/// Empties the socket's error queue. Errors that stay there take up the receive buffer, and keep `poll` from
/// sleeping.
inline void discard_icmp_errors([[maybe_unused]] int socket) {
#ifdef __linux__
  // The bound keeps a flood of errors from stalling the loop. If any are left, the kernel fails another call.
  constexpr int most = 1024;
  for (int count = 0; count < most && ::recv(socket, nullptr, 0, MSG_ERRQUEUE | MSG_DONTWAIT) >= 0;) ++count;
#endif
}

/// Makes a system call that sends or receives, and returns its result. An ICMP error fails the socket's next
/// call, whichever peer that is for, so the call is tried again, and only a failure that repeats is its own.
template <class Call>
auto past_icmp_errors(int socket, Call call) {
  constexpr int most_tries = 4;
  for (int tries = 1;; ++tries) {
    const auto result = call();
    if (result >= 0 || is_full(errno)) return result;
    const int code = errno;
    discard_icmp_errors(socket);
    errno = code;
    if (tries == most_tries) return result;
  }
}

#ifdef __linux__
/// Returns whether a netlink message describes a qdisc that `has_splitting_qdisc` looks for.
inline bool is_splitting_qdisc(ByteView message) {
  constexpr std::size_t first_attribute = sizeof(nlmsghdr) + sizeof(tcmsg);
  rtattr attribute{};
  for (std::size_t at = first_attribute; at + sizeof attribute <= message.size();
       at += RTA_ALIGN(attribute.rta_len)) {
    std::memcpy(&attribute, &message[at], sizeof attribute);
    if (attribute.rta_len <= sizeof attribute || attribute.rta_len > message.size() - at) return false;
    if (attribute.rta_type != TCA_KIND) continue;
    const std::string_view kind{reinterpret_cast<const char*>(&message[at + sizeof attribute]),
                                attribute.rta_len - sizeof attribute - 1};
    return kind == "tbf" || kind == "taprio";
  }
  return false;
}
#endif

/// Returns whether some interface has a qdisc that splits a segmented send, and reports success if any one
/// segment fitted its queue. Drops there are only seen if datagrams are sent one by one.
inline bool has_splitting_qdisc() {
  bool found = false;
#ifdef __linux__
  std::vector<std::uint8_t> answer(32768);
  const int socket = ::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
  if (socket < 0) return false;
  struct {
    nlmsghdr header;
    tcmsg body;
  } request{{sizeof request, RTM_GETQDISC, NLM_F_REQUEST | NLM_F_DUMP, 0, 0}, {}};
  ::send(socket, &request, sizeof request, 0);
  // The kernel prepares each part of its answer during the previous call, so there is no need to wait.
  for (ssize_t size = 0; !found && (size = ::recv(socket, answer.data(), answer.size(), 0)) > 0;) {
    nlmsghdr header{};
    for (ByteView rest{answer.data(), static_cast<std::size_t>(size)}; !found && rest.size() >= sizeof header;
         rest = rest.subspan(std::min<std::size_t>(NLMSG_ALIGN(header.nlmsg_len), rest.size()))) {
      std::memcpy(&header, rest.data(), sizeof header);
      if (header.nlmsg_len < sizeof header || header.nlmsg_len > rest.size()) break;
      found = header.nlmsg_type == RTM_NEWQDISC && is_splitting_qdisc(rest.first(header.nlmsg_len));
    }
  }
  ::close(socket);
#endif
  return found;
}

}  // namespace rtpskit::detail::udp
