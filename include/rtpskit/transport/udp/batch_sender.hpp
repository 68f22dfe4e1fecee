#pragma once

// Sends a batch of datagrams on one socket in few system calls. On Linux it uses `sendmmsg`, and joins each
// run of equal-sized datagrams to one destination into one message, which the kernel or the device splits
// again (generic segmentation offload, `UDP_SEGMENT`).

#include <rtpskit/transport/transport.hpp>
#include <rtpskit/transport/udp/address_filter.hpp>
#include <rtpskit/transport/udp/drops.hpp>
#include <rtpskit/transport/udp/qdisc.hpp>

namespace rtpskit::detail::udp {

/// The UDP payload of an Ethernet frame over IPv4, so that IP never has to fragment.
inline constexpr std::size_t max_datagram_size = 1472;
/// Room for two full segmented sends.
inline constexpr std::size_t max_batch = 128;

/// The ancillary data of one message.
class ControlMessages {
 public:
  /// The kernel or the device cuts the message into datagrams of that size.
  void add_segment_size([[maybe_unused]] msghdr& header, [[maybe_unused]] std::size_t size) {
#ifdef __linux__
    add(header, SOL_UDP, UDP_SEGMENT, static_cast<std::uint16_t>(size));
#endif
  }

  /// The DSCP is the upper six bits of IPv4's type of service, and of IPv6's traffic class.
  void add_dscp(msghdr& header, LocatorKind kind, std::uint8_t dscp) {
    const bool is_v4 = kind == LocatorKind::udp_v4;
    add(header, is_v4 ? int{IPPROTO_IP} : int{IPPROTO_IPV6}, is_v4 ? IP_TOS : IPV6_TCLASS, int{dscp} << 2U);
  }

 private:
  template <class Value>
  void add(msghdr& header, int level, int type, Value value) {
    cmsghdr note{};
    note.cmsg_level = level;
    note.cmsg_type = type;
    note.cmsg_len = CMSG_LEN(sizeof value);
    char* const place = bytes_.data() + header.msg_controllen;
    std::memcpy(place, &note, sizeof note);
    std::memcpy(place + CMSG_LEN(0), &value, sizeof value);
    header.msg_control = bytes_.data();
    header.msg_controllen += CMSG_SPACE(sizeof value);
  }

  alignas(cmsghdr) std::array<char, 2 * CMSG_SPACE(sizeof(int))> bytes_{};
};

/// As `send_one`, for a datagram with a DSCP.
[[gnu::noinline]] inline bool send_marked(int socket, const OutgoingDatagram& datagram) {
  SocketAddress to{datagram.destination};
  iovec bytes{const_cast<std::uint8_t*>(datagram.bytes.data()), datagram.bytes.size()};
  msghdr header{};
  header.msg_name = to.data();
  header.msg_namelen = to.size();
  header.msg_iov = &bytes;
  header.msg_iovlen = 1;
  ControlMessages control;
  control.add_dscp(header, datagram.destination.kind, datagram.dscp);
  return past_icmp_errors(socket, [&] { return ::sendmsg(socket, &header, MSG_DONTWAIT); }) >= 0;
}

/// Sends one datagram. Returns false if the system refuses, with the reason in `errno`.
inline bool send_one(int socket, const OutgoingDatagram& datagram) {
  if (datagram.dscp != 0) return send_marked(socket, datagram);
  const SocketAddress to{datagram.destination};
  const auto send = [&] {
    return ::sendto(socket, datagram.bytes.data(), datagram.bytes.size(), MSG_DONTWAIT, to.data(), to.size());
  };
  return past_icmp_errors(socket, send) >= 0;
}

/// Sends batches with `sendmmsg` and segmentation offload if `UdpOptions::tuned` is set, and otherwise one
/// datagram at a time.
class BatchSender {
 public:
  BatchSender([[maybe_unused]] int socket, const AddressFilter& filter,
              [[maybe_unused]] const UdpOptions& options)
      : filter_{filter} {
#ifdef __linux__
    tuned_ = options.tuned;
    sibling_distance_ = std::abs(options.ports.d3 - options.ports.d1);
    // A kernel that does not know the option would ignore it in a message, and send one large datagram.
    segments_unicast_ = segments_multicast_ = tuned_ && set_option(socket, SOL_UDP, UDP_SEGMENT, 0);
#endif
  }

  /// Checks whether the host's qdiscs allow segmentation. Call it at the start, and whenever they may have
  /// changed.
  void follow_qdiscs() { has_splitting_qdisc_ = !filter_.loopback_only() && has_splitting_qdisc(); }

  /// Sends up to `max_batch` datagrams, which are all unicast or all multicast. Those for which the socket
  /// had no room stay in `datagrams`, in order. They need not be its tail, since a run may be sent ahead of
  /// other datagrams.
  void send(int socket, std::vector<OutgoingDatagram>& datagrams, UdpCounters& counters) {
#ifdef __linux__
    if (tuned_ && datagrams.size() > 1) return send_together(socket, datagrams, counters);
#endif
    auto next = datagrams.begin();
    for (; next != datagrams.end(); ++next) {
      if (send_one(socket, *next)) {
        ++counters.sent;
      } else if (is_full(errno)) {
        break;
      } else {
        count_send_failures(counters, 1, next->destination, errno);
      }
    }
    datagrams.erase(datagrams.begin(), next);
  }

 private:
  const AddressFilter& filter_;
  bool has_splitting_qdisc_ = false;

#ifdef __linux__
  // The kernel's UDP_MAX_SEGMENTS was at first 64, and a whole run must fit the largest IPv4 datagram.
  static constexpr std::size_t max_segments = 64;
  static constexpr std::size_t max_run_bytes = 65507;
  static constexpr std::size_t unplanned = max_batch;

  struct Queued {
    Locator to;
    ByteView bytes;
    std::uint8_t dscp = 0;
    std::size_t message = unplanned;
  };

  struct Message {
    SocketAddress destination;
    std::size_t datagrams;
    std::size_t segment;
    ControlMessages control;
  };

  void send_together(int socket, std::vector<OutgoingDatagram>& datagrams, UdpCounters& counters) {
    multicast_ = datagrams.front().destination.is_multicast();
    queue_refused_run_ = false;
    for (bool full = false; !full && !datagrams.empty();) {
      count_ = datagrams.size();
      for (std::size_t i = 0; i < count_; ++i)
        queue_[i] = {datagrams[i].destination, datagrams[i].bytes, datagrams[i].dscp};
      const std::size_t planned = plan();
      full = !send_planned(socket, planned, counters);
      if (done_ == planned) return datagrams.clear();
      std::size_t left = 0;
      for (std::size_t index = 0; index < count_; ++index) {
        if (queue_[index].message >= done_) datagrams[left++] = datagrams[index];
      }
      datagrams.resize(left);
    }
  }

  bool& segmenting() { return multicast_ ? segments_multicast_ : segments_unicast_; }

  bool may_segment(const Locator& destination) {
    return segmenting() && !queue_refused_run_ &&
           (!has_splitting_qdisc_ || filter_.is_this_host(Ip::of(destination)));
  }

  /// Groups the queued datagrams into messages, and returns the number of those.
  std::size_t plan() {
    std::size_t planned = 0;
    iovec* free_piece = pieces_.data();
    for (std::size_t index = 0; index < count_; ++index) {
      const Queued& first = queue_[index];
      if (first.message != unplanned) continue;
      Message& message = messages_[planned] = {SocketAddress{first.to}, 0, first.bytes.size(), {}};
      msghdr& header = headers_[planned].msg_hdr = {};
      header.msg_name = message.destination.data();
      header.msg_namelen = message.destination.size();
      header.msg_iov = free_piece;
      gather_run(index, planned++);
      if (message.datagrams > 1) message.control.add_segment_size(header, message.segment);
      if (first.dscp != 0) message.control.add_dscp(header, first.to.kind, first.dscp);
      free_piece += header.msg_iovlen;
    }
    return planned;
  }

  /// Fills message `number` with the datagram at `start`, and the later ones that can be segments of the same
  /// send.
  void gather_run(std::size_t start, std::size_t number) {
    const Queued& first = queue_[start];
    Message& message = messages_[number];
    const std::size_t most = may_segment(first.to) && message.segment != 0
                                 ? std::min(max_segments, max_run_bytes / message.segment)
                                 : 1;
    for (std::size_t index = start; index < count_ && message.datagrams < most; ++index) {
      Queued& next = queue_[index];
      if (!same_bytes(next.to.address, first.to.address) || next.message < number) continue;
      // A run ends at a datagram to the other port of the same participant, so that its samples and the
      // announcement of its end stay in order.
      if (next.to.port != first.to.port && std::abs(next.to.port - first.to.port) == sibling_distance_)
        return;
      if (next.to.port != first.to.port) continue;
      if (index != start &&
          (next.bytes.size() > message.segment || next.bytes.empty() || next.dscp != first.dscp))
        return;
      next.message = number;
      ++message.datagrams;
      append(headers_[number].msg_hdr, next.bytes);
      if (next.bytes.size() < message.segment) return;
    }
  }

  static void append(msghdr& header, ByteView bytes) {
    if (header.msg_iovlen != 0) {
      iovec& last = header.msg_iov[header.msg_iovlen - 1];
      if (static_cast<const std::uint8_t*>(last.iov_base) + last.iov_len == bytes.data()) {
        last.iov_len += bytes.size();
        return;
      }
    }
    header.msg_iov[header.msg_iovlen++] = {const_cast<std::uint8_t*>(bytes.data()), bytes.size()};
  }

  /// Sends the planned messages, and counts in `done_` those that are sent or dropped. Returns false if the
  /// socket is full.
  bool send_planned(int socket, std::size_t planned, UdpCounters& counters) {
    for (done_ = 0; done_ < planned;) {
      const auto offered = static_cast<unsigned>(planned - done_);
      int sent = past_icmp_errors(
          socket, [&] { return ::sendmmsg(socket, &headers_[done_], offered, MSG_DONTWAIT); });
      if (sent < 0) {
        const int code = errno;
        const Message& failed = messages_[done_];
        if (is_full(code)) {
          // A qdisc with a limit in bytes may never have room for a whole run, so the rest is sent
          // unsegmented.
          queue_refused_run_ = code == ENOBUFS && failed.datagrams > 1;
          return queue_refused_run_;
        }
        if (failed.datagrams > 1 && (code == EIO || code == EINVAL || code == EMSGSIZE) &&
            (multicast_ || is_reachable(failed.destination))) {
          segmenting() = false;
          return true;
        }
        count_send_failures(counters, failed.datagrams, failed.destination.locator(), code);
        ++done_;
      } else if (static_cast<unsigned>(sent) < offered) {
        // `sendmmsg` does not say why it stopped early, and an ICMP error that stopped it is not reported
        // again.
        discard_icmp_errors(socket);
      }
      for (; sent > 0; --sent) {
        const std::size_t datagrams = messages_[done_++].datagrams;
        counters.sent += datagrams;
        if (datagrams > 1) counters.sent_segmented += datagrams;
      }
    }
    return true;
  }

  /// Returns whether there is a route. A blackhole route also fails with EINVAL, and must not switch off
  /// segmentation for every other peer.
  static bool is_reachable(const SocketAddress& destination) {
    const int probe = ::socket(destination.data()->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0) return true;
    const bool routed = ::connect(probe, destination.data(), destination.size()) == 0;
    ::close(probe);
    return routed;
  }

  /// The distance between the two unicast ports of one participant.
  int sibling_distance_ = 0;
  bool tuned_ = false;
  bool segments_unicast_ = false;
  bool segments_multicast_ = false;
  bool multicast_ = false;
  bool queue_refused_run_ = false;
  std::size_t count_ = 0;
  std::size_t done_ = 0;
  std::array<Queued, max_batch> queue_;
  std::array<Message, max_batch> messages_{};
  std::array<mmsghdr, max_batch> headers_{};
  std::array<iovec, max_batch> pieces_{};
#endif
};

}  // namespace rtpskit::detail::udp
