#pragma once

#include <poll.h>
#include <rtpskit/transport/udp/channel.hpp>
#include <rtpskit/transport/udp/sender.hpp>

namespace rtpskit::detail::udp {

/// A participant's sockets: opens them, and moves datagrams within the range. Only `wait` blocks.
class Sockets {
 public:
  static constexpr std::size_t max_channels = 4;
  static constexpr std::size_t max_handles = max_channels + 1;

  Sockets(const asio::any_io_executor& executor, Range range, const UdpOptions& options)
      : range_{range},
        options_{options},
        follows_interfaces_{range != Range::localhost || !options.peers.empty() || !options.networks.empty()},
        // Before the list is read, so that no change is missed.
        watch_{open_watch(follows_interfaces_)},
        reach_{checked_reach(range, options)},
        channels_{Channel{executor}, Channel{executor}, Channel{executor}, Channel{executor}},
        locators_{reach_, options, open_unicast(metatraffic(), user(), reach_, options)},
        sender_{reach_, locators_, counters_, options, user().socket.handle()} {
    add_channel();
    add_channel();
    if (const auto group = locators_.group()) join(multicast(), *group);
    if (const auto group = locators_.loopback_group(); group && multicast().open_as_listener(*group, options))
      add_channel();
    receive_buffer_size_ = user().socket.receive_buffer_size();
    list_warnings();
    log_warnings();
  }

  const Reach& reach() const { return reach_; }
  const Locators& locators() const { return locators_; }
  const UdpCounters& counters() const { return counters_; }
  std::size_t receive_buffer_size() const { return receive_buffer_size_; }
  std::span<const std::string> warnings() const { return warnings_; }

  Sender& sender() { return sender_; }
  const Sender& sender() const { return sender_; }

  /// Whether its own locators may change, so that the loop must call `follow_interfaces` from time to time.
  bool follows_interfaces() const { return follows_interfaces_; }

  /// True if they have changed. It takes one system call, and allocates nothing, unless the system has news.
  bool follow_interfaces() {
    if (!watch_->take_news() && !is_stale_) return false;
    sender_.follow_qdiscs();
    std::vector<Interface> present;
    try {
      present = list_interfaces(reach_.kind());
    } catch (const std::system_error&) {
      is_stale_ = true;
      return false;
    }
    is_stale_ = false;
    if (present == reach_.interfaces() && !sender_.lacks_multicast_socket()) return false;
    const std::vector<Interface> before = reach_.multicast_interfaces();
    reach_.set_interfaces(std::move(present));
    locators_.update();
    sender_.reopen_multicast();
    list_warnings();
    rejoin(multicast(), locators_.group(), before);
    rejoin(user_multicast(), locators_.user_group(), before);
    log_warnings();
    return true;
  }

  /// The user socket, the metatraffic socket, and those of the discovery and user groups once they are
  /// joined.
  std::span<Channel> channels() { return {channels_.data(), channel_count_}; }
  std::span<const int> handles() const { return {handles_.data(), handle_count_}; }

  /// See `ReceiveSocket::leave_executor`.
  void leave_executor(bool is_shared) {
    for (Channel& channel : channels_) channel.socket.leave_executor(is_shared);
    for (std::size_t index = 0; index < channel_count_; ++index)
      handles_[index] = channels_[index].socket.handle();
    sender_.set_shared_socket(user().socket.handle());
  }

  /// One more for the user's own loop to wait on. It stays behind those of the channels.
  void set_extra_handle(std::optional<int> handle) {
    handle_count_ = channel_count_;
    if (handle) handles_[handle_count_++] = *handle;
  }

  void join_user_group() {
    // Where the two groups have one port, the discovery socket serves both.
    const std::optional<Locator>& group = locators_.user_group();
    if (group && group != locators_.group() && channel_count_ < max_channels) join(user_multicast(), *group);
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
  int wait(Duration time, bool on_extra_handle) {
    const std::size_t count = on_extra_handle ? handle_count_ : channel_count_;
    std::array<pollfd, max_handles> watched{};
    for (std::size_t index = 0; index < count; ++index) watched[index] = {handles_[index], POLLIN, 0};
    time = std::min<Duration>(time, std::chrono::hours{24});
#ifdef __linux__
    const timespec timeout{static_cast<time_t>(time.count() / std::nano::den),
                           static_cast<long>(time.count() % std::nano::den)};
    const int ready = ::ppoll(watched.data(), count, &timeout, nullptr);
#else
    const int ready = ::poll(watched.data(), count,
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
  ///
  /// The client may call this from within its own `receive`. The inner call goes on where the outer one was,
  /// and the outer one then delivers no more, since what it knew of the order is out of date.
  void receive(TransportClient* const& client) {
    const std::uint64_t call = ++receive_calls_;
    if (!holds_metatraffic()) {
      multicast().fill(counters_);
      metatraffic().fill(counters_);
      if (!follows_interfaces_) follow_own_addresses();
      if (holds_metatraffic()) {
        // Linux doubles the size that it grants, and lets one datagram pass the limit.
        const std::size_t whole_buffer = 2 * receive_buffer_size_ + 65536;
        user().drain(whole_buffer);
        user_multicast().drain(whole_buffer);
      }
    }
    if (user().inbox.empty()) {
      user().fill(counters_);
      if (!user().inbox.empty() && !holds_metatraffic()) user_multicast().drain(multicast_lead);
    }
    if (user_multicast().inbox.empty()) user_multicast().fill(counters_);
    deliver(user_multicast(), client, call);
    if (!user_multicast().drained()) return;
    deliver(user(), client, call);
    if (!user().drained()) return;
    deliver(metatraffic(), client, call);
    deliver(multicast(), client, call);
  }

  void close() {
    sender_.close();
    for (Channel& channel : channels()) channel.socket.close();
  }

 private:
  static constexpr std::size_t max_deliveries = 256;
  static constexpr std::size_t multicast_lead = std::size_t{256} * 1024;

  static std::unique_ptr<InterfaceWatch> open_watch(bool is_required) try {
    return std::make_unique<InterfaceWatch>();
  } catch (const std::system_error&) {
    if (is_required) throw;
    return nullptr;
  }

  static Reach checked_reach(Range range, const UdpOptions& options) {
    Reach reach{range, options, list_interfaces(kind_of(options))};
    require_interfaces(reach, options);
    return reach;
  }

  Channel& user() { return channels_[0]; }
  Channel& metatraffic() { return channels_[1]; }
  Channel& multicast() { return channels_[2]; }
  Channel& user_multicast() { return channels_[3]; }
  bool holds_metatraffic() { return !metatraffic().inbox.empty() || !multicast().inbox.empty(); }

  /// A peer on this host may use an address that the host has gained since our start. Our own locators stay
  /// as they are, so the loop does not wake for this.
  void follow_own_addresses() {
    if (watch_ == nullptr || (!holds_metatraffic() && coarse_now() < next_look_)) return;
    next_look_ = coarse_now() + std::chrono::milliseconds{250};
    follow_interfaces();
  }

  void add_channel() {
    handles_[handle_count_++] = handles_[channel_count_];
    handles_[channel_count_] = channels_[channel_count_].socket.handle();
    ++channel_count_;
  }

  void join(Channel& channel, const Locator& group) {
    channel.open_for_group(group, options_);
    for (const Interface& interface : reach_.multicast_interfaces()) {
      if (channel.set_member(group, interface, true)) continue;
      const int code = errno;
      channel.socket.close();
      refuse(code, membership_cause(interface), membership_cure(code));
    }
    add_channel();
  }

  void rejoin(const Channel& channel, const std::optional<Locator>& group,
              const std::vector<Interface>& before) {
    if (!group || !channel.socket.is_open()) return;
    const std::vector<Interface>& present = reach_.multicast_interfaces();
    for (const Interface& old : before) {
      if (std::find(present.begin(), present.end(), old) == present.end())
        channel.set_member(*group, old, false);
    }
    for (const Interface& interface : present) {
      if (channel.set_member(*group, interface, true)) continue;
      const std::string cure = membership_cure(errno);
      warnings_.push_back(membership_cause(interface) + " (" + cure + ")");
    }
  }

  void list_warnings() {
    warnings_ = reach_.skipped();
    if (reach_.is_cut()) warnings_.emplace_back(cut_addresses_warning);
    if (const auto warning = buffer_warning()) warnings_.push_back(*warning);
    if (const auto warning = isolation_warning(reach_, range_)) warnings_.push_back(*warning);
    if (reach_.mtu() < first_mtu_) warnings_.push_back(small_mtu_warning(reach_.mtu()));
  }

  std::optional<std::string> buffer_warning() const {
    if (receive_buffer_size_ >= static_cast<std::size_t>(options_.receive_buffer_size)) return std::nullopt;
    return capped_buffer_warning(receive_buffer_size_, options_.receive_buffer_size);
  }

  /// Logs those that the last call did not have. Every stock kernel caps the buffer, so that is only `info`.
  void log_warnings() {
    for (const std::string& warning : warnings_) {
      if (std::find(logged_.begin(), logged_.end(), warning) != logged_.end()) continue;
      log(warning == buffer_warning() ? LogLevel::info : LogLevel::warning,
          [&] { return "UDP: " + printable(warning); });
    }
    logged_ = warnings_;
  }

  void deliver(Channel& channel, TransportClient* const& client, std::uint64_t call) {
    for (std::size_t count = 0; count < max_deliveries && !channel.inbox.empty(); ++count) {
      if (client == nullptr || call != receive_calls_) return;
      const Inbox::Pin pin{channel.inbox};
      const bool coalesced = channel.inbox.coalesced();
      IncomingDatagram datagram = channel.inbox.pop();
      // What the listener of localhost range overhears was not sent to us, and shows no way by multicast.
      const bool is_overheard = &channel == &multicast() && !locators_.group();
      if (!reach_.hears(Ip::of(datagram.source))) {
        if (!is_overheard) count_dropped_out_of_range(counters_, datagram.source);
      } else if (!datagram.bytes.empty()) {
        ++counters_.received;
        if (coalesced) ++counters_.received_coalesced;
        datagram.multicast = (&channel == &multicast() && !is_overheard) || &channel == &user_multicast();
        client->receive(datagram);
      }
    }
  }

  Range range_;
  UdpOptions options_;
  bool follows_interfaces_;
  /// Null where only loopback is in range, and a sandbox refuses it.
  std::unique_ptr<InterfaceWatch> watch_;
  Reach reach_;
  std::array<Channel, max_channels> channels_;
  Locators locators_;
  UdpCounters counters_;
  Sender sender_;
  std::array<int, max_handles> handles_{};
  Instant next_look_ = long_ago;
  std::uint64_t receive_calls_ = 0;
  std::uint8_t handle_count_ = 0;
  std::uint8_t channel_count_ = 0;
  /// The interfaces could not be read after their last change.
  bool is_stale_ = false;
  std::size_t receive_buffer_size_ = 0;
  /// The participant sized its datagrams by it.
  std::size_t first_mtu_ = reach_.mtu();
  std::vector<std::string> warnings_;
  std::vector<std::string> logged_;
};

}  // namespace rtpskit::detail::udp
