#pragma once

#include <fcntl.h>
#include <rtpskit/transport/udp/batch_sender.hpp>
#include <rtpskit/transport/udp/inbox.hpp>
#include <rtpskit/transport/udp/reach.hpp>

namespace rtpskit::udp {

struct Channel {
  explicit Channel(const asio::any_io_executor& executor) : socket{executor} {}

  Socket socket;
  Inbox inbox;
  /// False from when a read comes up short until the loop sees the socket ready.
  bool readable = false;
  /// The loop has a wait on it.
  bool watched = false;
};

/// A participant's sockets: opens them, and moves datagrams within the range. It never blocks.
class Sockets {
 public:
  Sockets(const asio::any_io_executor& executor, Range range, const UdpOptions& options)
      : reach_{range, options, list_interfaces()},
        channels_{Channel{executor}, Channel{executor}, Channel{executor}} {
    if (options.receive_buffer_size <= 0 || options.send_buffer_size <= 0) {
      throw std::invalid_argument{"a socket buffer size must be above zero"};
    }
    bind_first_free_id(options);
    if (!reach_.multicast_interfaces().empty() && options.multicast_group) {
      join_group(*options.multicast_group, options);
    }
    list_locators(options);
    Socket::receive_buffer_size granted;
    user().socket.get_option(granted);
    receive_buffer_size_ = static_cast<std::size_t>(granted.value());
#ifdef __linux__
    if (options.tuned) batch_.emplace(user().socket, options.ports);
#endif
  }

  const Reach& reach() const { return reach_; }
  const UdpCounters& counters() const { return counters_; }
  std::uint32_t participant_id() const { return participant_id_; }
  std::size_t receive_buffer_size() const { return receive_buffer_size_; }

  /// The user socket, which also sends; the metatraffic socket; and the multicast one, if there is one.
  std::span<Channel> channels() { return {channels_.data(), group_ ? 3U : 2U}; }
  std::span<Channel> all_channels() { return channels_; }
  Channel& user() { return channels_[0]; }

  TransportLocators locators() const {
    return {.metatraffic_unicast = metatraffic_locators_,
            .metatraffic_multicast = group_ ? std::span{&*group_, 1} : std::span<const Locator>{},
            .default_unicast = user_locators_,
            .default_multicast = {},
            .announce_to = announce_to_,
            .self = Locator::udp_v4(loopback_address, user_port_)};
  }

  /// From a send that found the socket full, until `unblock`.
  bool blocked() const { return blocked_; }

  /// Sends what was kept back. If that all leaves, the socket is no longer taken to be full.
  bool unblock() {
    blocked_ = false;
    return flush();
  }

  std::size_t send(std::span<const OutgoingDatagram> batch) {
    if (!flush()) return 0;
    std::size_t taken = 0;
    while (taken < batch.size()) {
      const OutgoingDatagram& datagram = batch[taken];
      if (datagram.bytes.size() > max_datagram_size) {
        ++counters_.send_failures;
      } else if (reach_.may_unicast(datagram.destination)) {
        if (!send_unicast(datagram, batch.size() == 1)) return taken;
      } else if (datagram.destination == group_) {
        if (!flush()) return taken;
        send_multicast(datagram);
      } else {
        ++counters_.unsent_out_of_range;
      }
      ++taken;
    }
    flush();
    return taken;
  }

  bool has_input() const {
    return std::any_of(channels_.begin(), channels_.end(),
                       [](const Channel& channel) { return channel.readable || !channel.inbox.empty(); });
  }

  /// Reads the sockets that are marked readable. A callback may clear `client`, which ends the delivery.
  ///
  /// A peer's last samples and its farewell come through different sockets. So metatraffic is read first, and
  /// then held until all that was in the user socket at that moment has been delivered.
  void receive(TransportClient* const& client) {
    if (!holds_metatraffic()) {
      fill(multicast());
      fill(metatraffic());
      if (holds_metatraffic()) {
        user().readable = true;
        // Linux doubles the size that it reports through Asio, and lets one datagram pass the limit.
        to_drain_ = 2 * receive_buffer_size_ + 65536;
      }
    }
    if (user().inbox.empty()) {
      fill(user());
      to_drain_ -= user().readable ? std::min(to_drain_, user().inbox.buffer_freed()) : to_drain_;
    }
    deliver(user(), client);
    if (to_drain_ != 0 || !user().inbox.empty()) return;
    deliver(metatraffic(), client);
    deliver(multicast(), client);
  }

  void close() {
    flush();
    ErrorCode ignored;
    for (Channel& channel : channels()) channel.socket.close(ignored);
  }

 private:
  static constexpr std::uint32_t least_probed_id = 31;
  static constexpr std::size_t max_deliveries = 256;

  Channel& metatraffic() { return channels_[1]; }
  Channel& multicast() { return channels_[2]; }
  bool holds_metatraffic() { return !metatraffic().inbox.empty() || !multicast().inbox.empty(); }

  static void open(Channel& channel, const UdpOptions& options) {
    Socket& socket = channel.socket;
    ErrorCode error;
    socket.close(error);
    socket.open(asio::ip::udp::v4(), error);
    if (error) throw std::system_error{error.value(), std::generic_category(), "cannot open a UDP socket"};
    ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);  // A child process must not keep our ports.
    socket.non_blocking(true);
    set_option(socket, SOL_SOCKET, SO_RCVBUF, options.receive_buffer_size);
    set_option(socket, SOL_SOCKET, SO_SNDBUF, options.send_buffer_size);
    if (options.tuned) channel.inbox.tune(socket);
  }

  /// False if the port is taken.
  static bool bind(Socket& socket, Ip ip, std::uint16_t port) {
    ErrorCode error;
    socket.bind({asio::ip::address_v4{ip}, port}, error);
    if (!error || error == asio::error::address_in_use) return !error;
    const bool no_loopback = error.value() == EADDRNOTAVAIL;
    throw std::system_error{
        error.value(), std::generic_category(),
        "cannot bind UDP port " + std::to_string(port) +
            (no_loopback ? " (bring the loopback interface up)" : " (try another domain or port_base)")};
  }

  /// Past this, ports would be those of the next domain.
  static std::uint32_t id_limit(const PortMapping& ports) {
    const int room = ports.domain_gain - std::max(ports.d1, ports.d3);
    if (ports.participant_gain == 0) return 1;
    return room <= 0 ? 0x10000 : static_cast<std::uint32_t>((room - 1) / ports.participant_gain + 1);
  }

  void bind_first_free_id(const UdpOptions& options) {
    const Ip ip = reach_.loopback_only() ? INADDR_LOOPBACK : INADDR_ANY;
    const std::string domain = "domain " + std::to_string(options.domain);
    if (options.ports.d1 == options.ports.d3)
      throw std::invalid_argument{"the offsets d1 and d3 must differ"};
    for (; participant_id_ < id_limit(options.ports); ++participant_id_) {
      const auto first = options.ports.metatraffic_unicast(options.domain, participant_id_);
      const auto second = options.ports.user_unicast(options.domain, participant_id_);
      if (!first || !second) break;
      metatraffic_port_ = *first;
      user_port_ = *second;
      open(metatraffic(), options);
      if (!bind(metatraffic().socket, ip, *first)) continue;
      open(user(), options);
      if (bind(user().socket, ip, *second)) return;
    }
    if (participant_id_ == 0) throw domain_too_high(options);
    throw std::system_error{EADDRINUSE, std::generic_category(),
                            "the ports of all " + std::to_string(participant_id_) + " participant ids of " +
                                domain + " are taken (use another domain, or a larger domain_gain)"};
  }

  static std::invalid_argument domain_too_high(const UdpOptions& options) {
    return std::invalid_argument{
        "domain " + std::to_string(options.domain) +
        " puts the ports past 65535: use a lower one (0 to 232 with the default ports)"};
  }

  void join_group(Ipv4Address group, const UdpOptions& options) {
    const auto port = options.ports.metatraffic_multicast(options.domain);
    if (!port) throw domain_too_high(options);
    Socket& socket = multicast().socket;
    open(multicast(), options);
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
#ifdef __linux__
    set_option(socket, IPPROTO_IP, IP_MULTICAST_ALL, 0);
#endif
    if (!bind(socket, to_ip(group), *port)) {
      throw std::system_error{EADDRINUSE, std::generic_category(),
                              "a program holds UDP port " + std::to_string(*port) +
                                  " without sharing it (stop it, or use another domain)"};
    }
    for (const Interface& interface : reach_.multicast_interfaces()) {
      const ip_mreq membership{{htonl(to_ip(group))}, {htonl(interface.address)}};
      // EADDRINUSE: two interfaces have the same address, and the first has joined.
      if (!set_option(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, membership) && errno != EADDRINUSE) {
        const int cause = errno;
        throw std::system_error{cause, std::generic_category(),
                                "cannot join the discovery group on " + interface.name +
                                    " (name the interfaces to use in UdpOptions::interfaces)"};
      }
    }
    set_option(metatraffic().socket, IPPROTO_IP, IP_MULTICAST_TTL, std::uint8_t{1});
    group_ = Locator::udp_v4(group, *port);
  }

  void list_locators(const UdpOptions& options) {
    for (const Ip ip : reach_.announced()) {
      metatraffic_locators_.push_back(Locator::udp_v4(to_address(ip), metatraffic_port_));
      user_locators_.push_back(Locator::udp_v4(to_address(ip), user_port_));
    }
    if (group_) announce_to_.push_back(*group_);
    const std::uint32_t last =
        std::min(std::max(least_probed_id, participant_id_), id_limit(options.ports) - 1);
    for (const Ip ip : reach_.probed_hosts()) {
      for (std::uint32_t id = 0; id <= last; ++id) {
        const auto port = options.ports.metatraffic_unicast(options.domain, id);
        if (!port || (ip == INADDR_LOOPBACK && id == participant_id_)) continue;
        announce_to_.push_back(Locator::udp_v4(to_address(ip), *port));
      }
    }
  }

  bool block() {
    if (!std::exchange(blocked_, true)) ++counters_.times_send_blocked;
    return false;
  }

  bool flush() {
#ifdef __linux__
    if (batch_ && !batch_->flush(user().socket, counters_)) return block();
#endif
    return true;
  }

  /// False if the socket is full.
  bool send_unicast(const OutgoingDatagram& datagram, [[maybe_unused]] bool alone) {
#ifdef __linux__
    if (batch_ && !alone) {
      if (batch_->size() == max_batch && !flush()) return false;
      batch_->add(datagram);
      return true;
    }
#endif
    const ErrorCode error = send_one(user().socket, datagram);
    if (error == asio::error::would_block) return block();
    ++(error ? counters_.send_failures : counters_.sent);
    return true;
  }

  void send_multicast(const OutgoingDatagram& datagram) {
    Socket& socket = metatraffic().socket;
    for (const Interface& interface : reach_.multicast_interfaces()) {
      const bool sent = set_option(socket, IPPROTO_IP, IP_MULTICAST_IF, in_addr{htonl(interface.address)}) &&
                        !send_one(socket, datagram);
      ++(sent ? counters_.sent : counters_.send_failures);
    }
  }

  static ErrorCode send_one(Socket& socket, const OutgoingDatagram& datagram) {
    ErrorCode error;
    socket.send_to(asio::buffer(datagram.bytes.data(), datagram.bytes.size()),
                   to_socket_address(datagram.destination), 0, error);
    return error;
  }

  void fill(Channel& channel) {
    if (channel.readable) channel.readable = channel.inbox.fill(channel.socket, counters_);
  }

  void deliver(Channel& channel, TransportClient* const& client) {
    for (std::size_t count = 0; count < max_deliveries && client != nullptr && !channel.inbox.empty();
         ++count) {
      const bool coalesced = channel.inbox.coalesced();
      IncomingDatagram datagram = channel.inbox.pop();
      if (!reach_.hears(to_ip(datagram.source.ip_v4()))) {
        ++counters_.dropped_out_of_range;
      } else if (!datagram.bytes.empty()) {
        ++counters_.received;
        if (coalesced) ++counters_.received_coalesced;
        datagram.multicast = &channel == &multicast();
        client->receive(datagram);
      }
    }
  }

  Reach reach_;
  std::array<Channel, 3> channels_;
#ifdef __linux__
  std::optional<BatchSender> batch_;
#endif
  UdpCounters counters_;
  std::uint32_t participant_id_ = 0;
  std::uint16_t metatraffic_port_ = 0;
  std::uint16_t user_port_ = 0;
  std::optional<Locator> group_;
  std::vector<Locator> metatraffic_locators_;
  std::vector<Locator> user_locators_;
  std::vector<Locator> announce_to_;
  std::size_t receive_buffer_size_ = 0;
  /// Bytes of the user socket's buffer that may still hold datagrams older than the held metatraffic.
  std::size_t to_drain_ = 0;
  bool blocked_ = false;
};

}  // namespace rtpskit::udp
