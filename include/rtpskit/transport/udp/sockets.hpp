#pragma once

#include <fcntl.h>
#include <poll.h>
#include <rtpskit/transport/udp/diagnosis.hpp>
#include <rtpskit/transport/udp/inbox.hpp>
#include <rtpskit/transport/udp/sender.hpp>

namespace rtpskit::udp {

struct Channel {
  explicit Channel(const asio::any_io_executor& executor) : socket{executor} {}

  Socket socket;
  Inbox inbox;
  /// False from when a read comes up short until the loop sees the socket ready.
  bool readable = false;
  /// The loop has a wait on it.
  bool watched = false;
  /// Bytes of the socket's buffer that may still hold datagrams older than those that another channel holds.
  std::size_t to_drain = 0;

  bool drained() const { return to_drain == 0 && inbox.empty(); }

  void drain(std::size_t bytes) {
    if (!socket.is_open()) return;
    readable = true;
    to_drain = std::max(to_drain, bytes);
  }
};

/// A participant's sockets: opens them, and moves datagrams within the range. Only `wait` blocks.
class Sockets {
 public:
  static constexpr std::size_t max_channels = 4;
  static constexpr std::size_t max_handles = max_channels + 1;

  Sockets(const asio::any_io_executor& executor, Range range, const UdpOptions& options)
      : reach_{range, options, list_interfaces()},
        channels_{Channel{executor}, Channel{executor}, Channel{executor}, Channel{executor}},
        buffers_{options.receive_buffer_size, options.send_buffer_size, options.tuned} {
    if (options.receive_buffer_size <= 0 || options.send_buffer_size <= 0) {
      throw std::invalid_argument{"a socket buffer size must be above zero"};
    }
    require_network(reach_, range, options);
    bind_first_free_id(options);
    add_channel();
    add_channel();
    if (!reach_.multicast_interfaces().empty() && options.multicast_group) {
      set_up_multicast(*options.multicast_group, options);
    }
    list_locators(options);
    Socket::receive_buffer_size granted;
    user().socket.get_option(granted);
    receive_buffer_size_ = static_cast<std::size_t>(granted.value());
    if (granted.value() < options.receive_buffer_size)
      warnings_.push_back(capped_buffer_warning(receive_buffer_size_, options.receive_buffer_size));
    if (lacks_multicast(reach_, range, options)) warnings_.push_back(no_multicast_warning(reach_));
    // Where the two groups have one port, the discovery socket serves both.
    sender_ = std::make_unique<Sender>(
        reach_, counters_, options,
        Sender::Routes{handles_[0], handles_[1], group_, user_group_ != group_ ? user_group_ : std::nullopt,
                       announce_to_});
  }

  const Reach& reach() const { return reach_; }
  const UdpCounters& counters() const { return counters_; }
  std::uint32_t participant_id() const { return participant_id_; }
  std::size_t receive_buffer_size() const { return receive_buffer_size_; }
  std::span<const std::string> warnings() const { return warnings_; }

  Sender& sender() const { return *sender_; }

  /// The user socket, the metatraffic socket, and those of the discovery and user groups once they are
  /// joined.
  std::span<Channel> channels() { return {channels_.data(), channel_count_}; }
  std::span<const int> handles() const { return {handles_.data(), handle_count_}; }
  std::span<Channel> all_channels() { return channels_; }

  /// One more for the user's own loop to wait on. It stays behind those of the channels.
  void set_extra_handle(std::optional<int> handle) {
    handle_count_ = channel_count_;
    if (handle) handles_[handle_count_++] = *handle;
  }

  TransportLocators locators() const {
    return {.metatraffic_unicast = metatraffic_locators_,
            .metatraffic_multicast = group_ ? std::span{&*group_, 1} : std::span<const Locator>{},
            .default_unicast = user_locators_,
            .default_multicast = {},
            .announce_to = announce_to_,
            .self = Locator::udp_v4(loopback_address, user_port_)};
  }

  std::optional<Locator> user_group() const { return user_group_; }

  void join_user_group() {
    if (!user_group_ || user_group_ == group_ || channel_count_ == max_channels) return;
    join(user_multicast(), *user_group_);
  }

  bool has_input() const {
    return std::any_of(channels_.begin(), channels_.end(),
                       [](const Channel& channel) { return channel.readable || !channel.inbox.empty(); });
  }

  void assume_readable(bool metatraffic_too) {
    if (!metatraffic_too) user().inbox.hurry();
    for (Channel& channel : channels()) {
      if (metatraffic_too || &channel == &user() || &channel == &user_multicast()) channel.readable = true;
    }
  }

  /// Marks the sockets that are readable, or become so in that time. Returns as `poll` does.
  int wait(Duration time) {
    std::array<pollfd, max_handles> watched{};
    for (std::size_t index = 0; index < handle_count_; ++index) watched[index] = {handles_[index], POLLIN, 0};
    time = std::min<Duration>(time, std::chrono::hours{24});
#ifdef __linux__
    const timespec timeout{static_cast<time_t>(time.count() / std::nano::den),
                           static_cast<long>(time.count() % std::nano::den)};
    const int ready = ::ppoll(watched.data(), handle_count_, &timeout, nullptr);
#else
    const int ready = ::poll(watched.data(), handle_count_,
                             static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(time).count()));
#endif
    for (std::size_t index = 0; index < channel_count_; ++index) {
      if (watched[index].revents != 0) channels_[index].readable = true;
    }
    return ready;
  }

  /// Reads the sockets that are marked readable. A callback may clear `client`, which ends the delivery.
  ///
  /// A peer's last samples and its farewell come through different sockets. So metatraffic is read first, and
  /// then held until all that was in the user sockets at that moment has been delivered. In the same way,
  /// unicast gives multicast a lead, since a heartbeat that overtakes its samples draws needless repairs.
  void receive(TransportClient* const& client) {
    if (!holds_metatraffic()) {
      fill(multicast());
      fill(metatraffic());
      if (holds_metatraffic()) {
        // Linux doubles the size that it reports through Asio, and lets one datagram pass the limit.
        const std::size_t whole_buffer = 2 * receive_buffer_size_ + 65536;
        user().drain(whole_buffer);
        user_multicast().drain(whole_buffer);
      }
    }
    if (user().inbox.empty()) {
      fill(user());
      if (!user().inbox.empty() && !holds_metatraffic()) user_multicast().drain(multicast_lead);
    }
    if (user_multicast().inbox.empty()) fill(user_multicast());
    deliver(user_multicast(), client);
    if (!user_multicast().drained()) return;
    deliver(user(), client);
    if (!user().drained()) return;
    deliver(metatraffic(), client);
    deliver(multicast(), client);
  }

  void close() {
    sender_->close();
    ErrorCode ignored;
    for (Channel& channel : channels()) channel.socket.close(ignored);
  }

 private:
  static constexpr std::uint32_t least_probed_id = 31;
  static constexpr std::size_t max_deliveries = 256;
  static constexpr std::size_t multicast_lead = std::size_t{256} * 1024;

  struct Buffers {
    int receive_size;
    int send_size;
    bool tuned;
  };

  Channel& user() { return channels_[0]; }
  Channel& metatraffic() { return channels_[1]; }
  Channel& multicast() { return channels_[2]; }
  Channel& user_multicast() { return channels_[3]; }
  bool holds_metatraffic() { return !metatraffic().inbox.empty() || !multicast().inbox.empty(); }

  void add_channel() {
    handles_[handle_count_++] = handles_[channel_count_];
    handles_[channel_count_] = channels_[channel_count_].socket.native_handle();
    ++channel_count_;
  }

  void open(Channel& channel) const {
    Socket& socket = channel.socket;
    ErrorCode error;
    socket.close(error);
    socket.open(asio::ip::udp::v4(), error);
    if (error)
      refuse(error.value(), "cannot open a UDP socket",
             "if this process has too many files, raise ulimit -n");
    ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);  // A child process must not keep our ports.
    socket.non_blocking(true);
    set_option(socket, SOL_SOCKET, SO_RCVBUF, buffers_.receive_size);
    set_option(socket, SOL_SOCKET, SO_SNDBUF, buffers_.send_size);
    if (buffers_.tuned) channel.inbox.tune(socket);
  }

  /// False if the port is taken.
  static bool bind(Socket& socket, Ip ip, std::uint16_t port) {
    ErrorCode error;
    socket.bind({asio::ip::address_v4{ip}, port}, error);
    if (!error || error == asio::error::address_in_use) return !error;
    refuse(error.value(), "cannot bind UDP port " + std::to_string(port), "try another domain or port_base");
  }

  /// Past this, ports would be those of the next domain.
  static std::uint32_t id_limit(const PortMapping& ports) {
    const int room = ports.domain_gain - std::max(ports.d1, ports.d3);
    if (ports.participant_gain == 0) return 1;
    return room <= 0 ? 0x10000 : static_cast<std::uint32_t>((room - 1) / ports.participant_gain + 1);
  }

  void bind_first_free_id(const UdpOptions& options) {
    const Ip ip = reach_.loopback_only() ? INADDR_LOOPBACK : INADDR_ANY;
    if (options.ports.d1 == options.ports.d3)
      throw std::invalid_argument{"the offsets d1 and d3 must differ"};
    for (; participant_id_ < id_limit(options.ports); ++participant_id_) {
      const auto first = options.ports.metatraffic_unicast(options.domain, participant_id_);
      const auto second = options.ports.user_unicast(options.domain, participant_id_);
      if (!first || !second) break;
      metatraffic_port_ = *first;
      user_port_ = *second;
      open(metatraffic());
      if (!bind(metatraffic().socket, ip, *first)) continue;
      open(user());
      if (bind(user().socket, ip, *second)) return;
    }
    if (participant_id_ == 0) refuse_domain(options);
    refuse_taken_ports(options, participant_id_, participant_id_ < id_limit(options.ports));
  }

  void set_up_multicast(Ipv4Address group, const UdpOptions& options) {
    const auto port = options.ports.metatraffic_multicast(options.domain);
    if (!port) refuse_domain(options);
    group_ = Locator::udp_v4(group, *port);
    join(multicast(), *group_);
    set_option(metatraffic().socket, IPPROTO_IP, IP_MULTICAST_TTL, std::uint8_t{1});
    if (const auto user_port = options.ports.user_multicast(options.domain))
      user_group_ = Locator::udp_v4(group, *user_port);
  }

  void join(Channel& channel, const Locator& group) {
    open(channel);
    try {
      bind_to_group(channel.socket, to_ip(group.ip_v4()), group.port);
    } catch (...) {
      channel.socket.close();
      throw;
    }
    add_channel();
  }

  void bind_to_group(Socket& socket, Ip group, std::uint16_t port) const {
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
#ifdef __linux__
    set_option(socket, IPPROTO_IP, IP_MULTICAST_ALL, 0);
#endif
    if (!bind(socket, group, port)) {
      refuse(EADDRINUSE, "a program holds UDP port " + std::to_string(port) + " without sharing it",
             "stop it, or use another domain");
    }
    for (const Interface& interface : reach_.multicast_interfaces()) {
      const ip_mreq membership{{htonl(group)}, {htonl(interface.address)}};
      if (!set_option(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, membership))
        refuse_membership(errno, interface.name);
    }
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

  void fill(Channel& channel) {
    if (channel.readable) channel.readable = channel.inbox.fill(channel.socket, counters_);
    if (channel.to_drain == 0) return;
    channel.to_drain -=
        channel.readable ? std::min(channel.to_drain, channel.inbox.buffer_freed()) : channel.to_drain;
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
        datagram.multicast = &channel == &multicast() || &channel == &user_multicast();
        client->receive(datagram);
      }
    }
  }

  Reach reach_;
  std::array<Channel, max_channels> channels_;
  std::array<int, max_handles> handles_{};
  std::uint8_t handle_count_ = 0;
  std::uint8_t channel_count_ = 0;
  Buffers buffers_;
  UdpCounters counters_;
  std::uint32_t participant_id_ = 0;
  std::uint16_t metatraffic_port_ = 0;
  std::uint16_t user_port_ = 0;
  std::optional<Locator> group_;
  std::optional<Locator> user_group_;
  std::vector<Locator> metatraffic_locators_;
  std::vector<Locator> user_locators_;
  std::vector<Locator> announce_to_;
  std::size_t receive_buffer_size_ = 0;
  std::vector<std::string> warnings_;
  std::unique_ptr<Sender> sender_;
};

}  // namespace rtpskit::udp
