#pragma once

// All the sockets of a participant. It has up to four that receive: unicast and multicast, each for user data
// and for metatraffic. `Sockets` opens them, follows changes of the interfaces, and delivers their datagrams
// and those of the shared-memory path in an order that suits the protocol.

#include <poll.h>
#include <rtpskit/transport/udp/channel.hpp>
#include <rtpskit/transport/udp/same_host.hpp>

namespace rtpskit::detail::udp {

/// Opens a participant's sockets, and sends and receives within its range. Only `wait` blocks.
class Sockets {
 public:
  static constexpr std::size_t max_channels = 4;
  static constexpr std::size_t max_handles = max_channels + 2;

  Sockets(const ProcessEntry& process, const asio::any_io_executor& executor, Range range,
          const UdpOptions& options)
      : range_{range},
        options_{options},
        follows_interfaces_{range != Range::localhost || !options.peers.empty() || !options.networks.empty()},
        // The watch starts before the interfaces are listed, so that no change is missed.
        watch_{open_watch(follows_interfaces_)},
        filter_{checked_filter(range, options)},
        channels_{Channel{executor}, Channel{executor}, Channel{executor}, Channel{executor}},
        locators_{filter_, options, open_unicast(metatraffic(), user(), filter_, options)},
        sender_{filter_, locators_, counters_, options, user().socket.handle()},
        same_host_{process, filter_, locators_, counters_, options} {
    add_channel();
    add_channel();
    if (const auto group = locators_.group()) join(multicast(), *group);
    if (const auto group = locators_.loopback_group(); group && multicast().open_as_listener(*group, options))
      add_channel();
    receive_buffer_size_ = user().socket.receive_buffer_size();
    list_warnings();
    log_warnings();
  }

  const AddressFilter& filter() const { return filter_; }
  const Locators& locators() const { return locators_; }
  const UdpCounters& counters() const { return counters_; }
  std::size_t receive_buffer_size() const { return receive_buffer_size_; }
  std::span<const std::string> warnings() const { return warnings_; }

  Sender& sender() { return sender_; }
  const Sender& sender() const { return sender_; }
  SameHost& same_host() { return same_host_; }

  /// Returns how many datagrams from the front of `batch` were sent, queued or dropped.
  std::size_t send(std::span<const OutgoingDatagram> batch) { return same_host_.send(batch, sender_); }

  /// Returns whether the participant's locators may change, so that the loop must call `follow_interfaces`
  /// periodically.
  bool follows_interfaces() const { return follows_interfaces_; }

  /// Adapts to changed interfaces, and returns true if there were any. Otherwise it makes one system call,
  /// and allocates nothing.
  bool follow_interfaces() {
    if (!watch_->take_changes() && !is_stale_) return false;
    sender_.follow_qdiscs();
    std::vector<Interface> present;
    try {
      present = list_interfaces(filter_.kind());
    } catch (const std::system_error&) {
      is_stale_ = true;
      return false;
    }
    is_stale_ = false;
    if (present == filter_.interfaces() && !sender_.lacks_multicast_socket()) return false;
    const std::vector<Interface> before = filter_.multicast_interfaces();
    filter_.set_interfaces(std::move(present));
    last_heard_ = {};
    locators_.update();
    sender_.reopen_multicast();
    list_warnings();
    rejoin(multicast(), locators_.group(), before);
    rejoin(user_multicast(), locators_.user_group(), before);
    log_warnings();
    return true;
  }

  /// Returns the channels for user data and metatraffic, followed by those of the discovery and user groups
  /// once they are joined.
  std::span<Channel> channels() { return {channels_.data(), channel_count_}; }
  std::span<const int> handles() const { return {handles_.data(), handle_count_}; }

  /// See `ReceiveSocket::leave_executor`.
  void leave_executor(bool is_shared) {
    for (Channel& channel : channels_) channel.socket.leave_executor(is_shared);
    list_handles();
    sender_.set_shared_socket(user().socket.handle());
  }

  /// Sets one more handle for the user's own loop to wait on. It comes last.
  void set_extra_handle(std::optional<int> handle) {
    extra_handle_ = handle;
    list_handles();
  }

  void join_user_group() {
    // If the two groups have the same port, the discovery socket serves both.
    const std::optional<Locator>& group = locators_.user_group();
    if (group && group != locators_.group() && channel_count_ < max_channels) join(user_multicast(), *group);
  }

  bool has_input() const {
    return same_host_.has_input() ||
           std::any_of(channels_.begin(), channels_.begin() + channel_count_,
                       [](const Channel& channel) { return channel.readable || !channel.received.empty(); });
  }

  /// Returns whether the latest user data has come through shared memory.
  bool is_fed_by_shared_memory() const { return is_fed_by_shared_memory_; }

  void assume_readable(bool metatraffic_too) {
    metatraffic_too ? same_host_.note_readable() : user().received.read_one_next();
    for (Channel& channel : channels()) {
      if (metatraffic_too || &channel == &user() || &channel == &user_multicast()) channel.readable = true;
    }
  }

  /// Marks the sockets that are readable, or become so within `time`. Returns what the system call `poll`
  /// does.
  int wait(Duration time, bool on_extra_handle) {
    if (time > Duration::zero() ? !same_host_.may_sleep() : same_host_.has_datagrams()) return 1;
    const std::size_t count = handle_count_ - (extra_handle_ && !on_extra_handle ? 1U : 0U);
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
    if (watched[channel_count_].revents != 0) same_host_.note_readable();
    return ready;
  }

  /// Reads the sockets that are marked readable, and delivers their datagrams. A callback may clear `client`,
  /// which ends the delivery.
  ///
  /// A peer's last samples and the announcement of its end come through different sockets. So metatraffic is
  /// read first, and then held until all that the user data sockets held at that moment has been delivered.
  /// Likewise multicast is delivered ahead of unicast, since a HEARTBEAT that overtakes its samples causes
  /// needless retransmissions. Shared memory counts as one more socket for user data, and comes after the
  /// others, through which a peer sent before it was connected.
  ///
  /// The client may call this from within its own `receive`. The inner call continues where the outer one
  /// was. The outer one then delivers no more, since what it knew of the order is out of date.
  ///
  /// `coarse_time` is the coarse clock's.
  void receive(TransportClient* const& client, Instant coarse_time) {
    const std::uint64_t call = ++receive_calls_;
    same_host_.serve(std::exchange(served_at_, coarse_time) != coarse_time);
    if (!holds_metatraffic()) {
      multicast().fill(counters_);
      metatraffic().fill(counters_);
      if (!follows_interfaces_) follow_own_addresses(coarse_time);
      if (holds_metatraffic()) {
        drain_user_data();
        same_host_.drain();
      }
    }
    if (same_host_.start_new_rings()) drain_user_data();
    if (user_multicast().socket.is_open() && same_host_.has_datagrams())
      user_multicast().drain(multicast_lead);
    if (user().received.empty()) {
      user().fill(counters_);
      if (!user().received.empty() && !holds_metatraffic()) user_multicast().drain(multicast_lead);
    }
    if (user_multicast().received.empty()) user_multicast().fill(counters_);
    deliver(user_multicast(), client, call);
    if (!user_multicast().drained()) return;
    deliver(user(), client, call);
    if (!user().drained()) return;
    deliver_shared(client, call, coarse_time);
    if (!same_host_.drained()) return;
    deliver(metatraffic(), client, call);
    deliver(multicast(), client, call);
  }

  /// `is_shared` says that the participant lives on in another process.
  void close(bool is_shared) {
    sender_.close();
    same_host_.close(!is_shared);
    for (Channel& channel : channels()) channel.socket.close();
  }

 private:
  /// The most datagrams that one call delivers from one socket, so that timers and output are not starved.
  static constexpr std::size_t max_deliveries = 256;
  /// How much multicast is read ahead of a unicast datagram. The bound keeps a multicast flood from starving
  /// unicast.
  static constexpr std::size_t multicast_lead = std::size_t{256} * 1024;

  static std::unique_ptr<InterfaceWatch> open_watch(bool is_required) try {
    return std::make_unique<InterfaceWatch>();
  } catch (const std::system_error&) {
    if (is_required) throw;
    return nullptr;
  }

  static AddressFilter checked_filter(Range range, const UdpOptions& options) {
    AddressFilter filter{range, options, list_interfaces(kind_of(options))};
    require_interfaces(filter, options);
    return filter;
  }

  Channel& user() { return channels_[0]; }
  Channel& metatraffic() { return channels_[1]; }
  Channel& multicast() { return channels_[2]; }
  Channel& user_multicast() { return channels_[3]; }
  bool holds_metatraffic() { return !metatraffic().received.empty() || !multicast().received.empty(); }

  /// Learns the addresses that this host has gained since the start, which a peer on it may use. The
  /// participant's own locators stay as they are, so the loop does not wake for this.
  void follow_own_addresses(Instant time) {
    if (watch_ == nullptr || (!holds_metatraffic() && time < next_interface_check_)) return;
    next_interface_check_ = time + std::chrono::milliseconds{250};
    follow_interfaces();
  }

  void add_channel() {
    ++channel_count_;
    list_handles();
  }

  void list_handles() {
    handle_count_ = 0;
    for (const Channel& channel : channels()) handles_[handle_count_++] = channel.socket.handle();
    for (const std::optional<int> other : {same_host_.handle(), extra_handle_}) {
      if (other) handles_[handle_count_++] = *other;
    }
  }

  void drain_user_data() {
    // Linux doubles the size that it grants, and lets one datagram pass the limit.
    const std::size_t whole_buffer = 2 * receive_buffer_size_ + 65536;
    user().drain(whole_buffer);
    user_multicast().drain(whole_buffer);
  }

  void join(Channel& channel, const Locator& group) {
    channel.open_for_group(group, options_);
    for (const Interface& interface : filter_.multicast_interfaces()) {
      if (channel.set_member(group, interface, true)) continue;
      const int code = errno;
      channel.socket.close();
      refuse(code, membership_cause(interface), membership_remedy(code));
    }
    add_channel();
  }

  void rejoin(const Channel& channel, const std::optional<Locator>& group,
              const std::vector<Interface>& before) {
    if (!group || !channel.socket.is_open()) return;
    const std::vector<Interface>& present = filter_.multicast_interfaces();
    for (const Interface& old : before) {
      if (std::find(present.begin(), present.end(), old) == present.end())
        channel.set_member(*group, old, false);
    }
    for (const Interface& interface : present) {
      if (channel.set_member(*group, interface, true)) continue;
      const std::string remedy = membership_remedy(errno);
      warnings_.push_back(membership_cause(interface) + " (" + remedy + ")");
    }
  }

  void list_warnings() {
    warnings_ = filter_.skipped();
    if (filter_.is_cut()) warnings_.emplace_back(cut_addresses_warning);
    if (const auto warning = buffer_warning()) warnings_.push_back(*warning);
    if (const auto warning = isolation_warning(filter_, range_)) warnings_.push_back(*warning);
    if (const auto warning = same_host_.warning()) warnings_.push_back(*warning);
    if (filter_.mtu() < first_mtu_) warnings_.push_back(small_mtu_warning(filter_.mtu()));
  }

  std::optional<std::string> buffer_warning() const {
    if (receive_buffer_size_ >= static_cast<std::size_t>(options_.receive_buffer_size)) return std::nullopt;
    return capped_buffer_warning(receive_buffer_size_, options_.receive_buffer_size);
  }

  /// Logs the warnings that are new. Every stock kernel caps the buffer, so that one is only `info`.
  void log_warnings() {
    for (const std::string& warning : warnings_) {
      if (std::find(logged_.begin(), logged_.end(), warning) != logged_.end()) continue;
      log(warning == buffer_warning() ? LogLevel::info : LogLevel::warning,
          [&] { return "UDP: " + printable(warning); });
    }
    logged_ = warnings_;
  }

  /// Datagrams mostly come in runs from one source.
  bool hears(const Locator& source) {
    if (source != last_heard_ && !filter_.hears(Ip::of(source))) return false;
    last_heard_ = source;
    return true;
  }

  void deliver(Channel& channel, TransportClient* const& client, std::uint64_t call) {
    for (std::size_t count = 0; count < max_deliveries && !channel.received.empty(); ++count) {
      if (client == nullptr || call != receive_calls_) return;
      const ReceiveQueue::Pin pin{channel.received};
      const bool coalesced = channel.received.coalesced();
      IncomingDatagram datagram = channel.received.pop();
      // With `Range::localhost`, what the group's listener overhears was not sent to us, and does not show
      // that multicast works.
      const bool is_overheard = &channel == &multicast() && !locators_.group();
      if (!hears(datagram.source)) {
        if (!is_overheard) count_dropped_out_of_range(counters_, datagram.source);
      } else if (!datagram.bytes.empty()) {
        ++counters_.received;
        if (coalesced) ++counters_.received_coalesced;
        if (&channel == &user() || &channel == &user_multicast()) is_fed_by_shared_memory_ = false;
        datagram.multicast = (&channel == &multicast() && !is_overheard) || &channel == &user_multicast();
        client->receive(datagram);
      }
    }
  }

  void deliver_shared(TransportClient* const& client, std::uint64_t call, Instant coarse_time) {
    const auto may_go_on = [&] { return client != nullptr && call == receive_calls_; };
    if (!may_go_on()) return;
    const auto receive = [&](const IncomingDatagram& datagram) {
      ++counters_.received;
      is_fed_by_shared_memory_ = true;
      client->receive(datagram);
      return may_go_on();
    };
    same_host_.deliver(coarse_time, receive,
                       [&](const auto& unique_id) { client->on_peer_ended(unique_id); });
  }

  Range range_;
  UdpOptions options_;
  bool follows_interfaces_;
  /// Null if only loopback is in range and a sandbox refuses the netlink socket.
  std::unique_ptr<InterfaceWatch> watch_;
  AddressFilter filter_;
  std::array<Channel, max_channels> channels_;
  Locators locators_;
  UdpCounters counters_;
  Sender sender_;
  [[no_unique_address]] SameHost same_host_;
  std::array<int, max_handles> handles_{};
  std::optional<int> extra_handle_;
  /// The coarse time of the last `receive`. Connections are served once in each of its ticks, even in a
  /// flood.
  Instant served_at_ = long_ago;
  Instant next_interface_check_ = long_ago;
  Locator last_heard_;
  std::uint64_t receive_calls_ = 0;
  std::uint8_t handle_count_ = 0;
  std::uint8_t channel_count_ = 0;
  /// True if the interfaces could not be listed after their last change.
  bool is_stale_ = false;
  bool is_fed_by_shared_memory_ = false;
  std::size_t receive_buffer_size_ = 0;
  /// The MTU at the start, by which the participant sized its datagrams.
  std::size_t first_mtu_ = filter_.mtu();
  std::vector<std::string> warnings_;
  std::vector<std::string> logged_;
};

}  // namespace rtpskit::detail::udp
