#pragma once

// The transport for tests: it connects a participant to a `SimulatedNetwork`, which supplies virtual time and
// delivers datagrams in memory. It has the optional members of `Udp` too, so the same library code runs on
// both.

#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/transport/setup_error.hpp>
#include <rtpskit/transport/simulated/network.hpp>
#include <tuple>

namespace rtpskit {

/// A transport that connects one participant to a `SimulatedNetwork`.
class Simulated {
 public:
  /// @cond INTERNAL
  /// As on Ethernet: an MTU of 1500 bytes, less the headers of IPv4 and UDP.
  static constexpr std::size_t max_datagram_size = 1472;
  static constexpr std::size_t max_batch = 16;
  /// @endcond

  /// Opens the participant's ports on `network`, which must outlive the transport.
  explicit Simulated(SimulatedNetwork& network, SimulatedOptions options = {})
      : network_{&network}, node_{&network.open(std::move(options))} {}

  /// Takes over the ports of `other`.
  Simulated(Simulated&& other) noexcept
      : network_{other.network_}, node_{std::exchange(other.node_, nullptr)} {}
  /// A transport cannot be assigned.
  Simulated& operator=(Simulated&&) = delete;

  /// Closes the ports, drops the datagrams that wait in them, and cancels the `async_*` calls.
  ~Simulated() {
    if (node_ == nullptr) return;
    node_->closed = true;
    node_->paused = false;
    node_->received = {};
    detach();
    while (!node_->waiting.empty()) node_->waiting.front()->cancel();
  }

  /// Returns the address of this transport's host, by which the network's functions name it.
  Ipv4Address host() const { return node_->address; }

  /// Returns the network's virtual time.
  Instant now() const { return network_->now(); }

  /// @cond INTERNAL
  std::optional<Timestamp> wall_time() const {
    if (!node_->options.wall_clock) return std::nullopt;
    return wall_clock_start + now().time_since_epoch() + network_->host_at(host()).wall_offset;
  }

  std::uint32_t domain() const { return node_->options.domain; }
  detail::UniqueId unique_id() const { return node_->unique_id; }
  static std::size_t datagram_size() { return max_datagram_size; }

  detail::TransportLocators locators() const {
    return {.metatraffic_unicast = {&node_->metatraffic, 1},
            .metatraffic_multicast = {&node_->group, node_->options.multicast ? 1U : 0U},
            .default_unicast = {&node_->user, 1},
            .default_multicast = {},
            .announce_to = {&node_->group, node_->options.multicast ? 1U : 0U},
            .self = node_->user};
  }

  std::span<const detail::ProbedHost> probed_hosts() const { return node_->probed_hosts; }
  std::optional<Locator> user_multicast() const { return node_->user_group; }
  void join_user_multicast() { node_->joined_user_group = true; }

  bool may_multicast(const Locator& group) const {
    return node_->options.multicast && group.kind == LocatorKind::udp_v4 &&
           detail::is_application_group(group);
  }

  static std::optional<Locator> select(std::span<const Locator> announced, Locator source) {
    std::optional<Locator> first;
    for (const Locator& locator : announced) {
      if (locator.kind != LocatorKind::udp_v4 || locator.port == 0 || locator.is_multicast()) continue;
      if (locator.address == source.address) return locator;
      if (!first && locator.ip_v4()[0] != detail::loopback_address[0]) first = locator;
    }
    return first;
  }

  /// A datagram above `max_datagram_size` is a bug in the caller, and throws `std::length_error`.
  std::size_t send(std::span<const detail::OutgoingDatagram> batch) {
    for (std::size_t taken = 0; taken < batch.size() && !node_->killed; ++taken) {
      if (network_->refuses(*node_)) return taken;
      if (batch[taken].bytes.size() > max_datagram_size) throw std::length_error{"datagram above 1472 bytes"};
      network_->transmit(*node_, batch[taken]);
    }
    return batch.size();
  }

  bool receive() {
    if (now() >= node_->next_full_read) {
      node_->next_full_read = now() + full_read_period;
      node_->is_timer_poll = false;
    } else if (node_->is_in_iteration && node_->is_timer_poll) {
      return !node_->received.empty();
    }
    return receive_now();
  }

  bool receive_now() {
    if (node_->options.reads_like_udp) node_->received.put_user_data_first();
    if (node_->client != nullptr && std::exchange(node_->has_moved, false)) node_->client->on_new_locators();
    for (std::size_t count = 0; count < max_batch; ++count) {
      if (node_->client == nullptr || node_->received.empty()) return false;
      const auto [packet, arrived, is_user_data] = node_->received.pop();
      if (network_->arrival_tap_)
        network_->arrival_tap_(host(),
                               {now(), packet->source, packet->destination, packet->bytes, now() - arrived});
      node_->client->receive({packet->source, packet->bytes, packet->destination.is_multicast(), arrived});
    }
    return !node_->received.empty();
  }
  /// @endcond

  /// Acts as a program that sleeps or computes, in a callback or outside one. Meanwhile the network runs
  /// every transport but this one.
  void sleep_for(Duration duration) {
    network_->block(
        *node_, [] { return false; }, detail::after(now(), duration));
  }

  /// @cond INTERNAL
  void wait_for_input(Instant limit) {
    if (node_->refusing_until > now()) limit = std::min(limit, node_->refusing_until);
    network_->block(
        *node_, [this] { return !node_->received.empty(); }, limit);
  }

  bool has_backlog() const { return is_own_process() && node_->was_refused && now() < node_->refusing_until; }
  static bool has_loop() { return true; }
  bool is_in_handler() const { return node_->is_in_iteration; }
  bool shares_thread_with(const GuidPrefix& /*participant*/) const { return !is_own_process(); }

  void attach(detail::TransportClient& client) {
    node_->client = &client;
    network_->schedule(*node_);
  }

  void detach() {
    node_->client = nullptr;
    network_->schedule(*node_);
  }

  void wake_at(Instant deadline) {
    node_->deadline = deadline;
    network_->schedule(*node_);
  }

  /// Starts `async_*` calls. The network owns what this points to, so it may outlive the transport.
  struct Starter {
    /// `callback(Result<Value>)` is called while the network runs, never from within this call.
    template <class Value, class Attempt, class Callback>
    void async_retry(detail::WaitList& list, Attempt attempt, Callback callback) {
      static_assert(detail::enabled<Capability::async_calls, Value>,
                    "this is an async_ call: add `async_calls` to RTPSKIT_CAPABILITIES");
      auto operation = std::make_unique<Retry<Value, Attempt, Callback>>(*network, *node, std::move(attempt),
                                                                         std::move(callback));
      if (!list.empty() || !operation->retry()) {
        list.push_back(*operation);
        node->waiting.push_back(*operation);
      }
      std::ignore = operation.release();  // It is in one of the node's lists now.
    }

    SimulatedNetwork* network;
    detail::simulated::Node* node;
  };

  Starter completions() const { return {network_, node_}; }

  template <class Value, class Attempt, class Callback>
  void async_retry(detail::WaitList& list, Attempt attempt, Callback callback) {
    completions().async_retry<Value>(list, std::move(attempt), std::move(callback));
  }

  [[noreturn]] static void raise(Error error, std::string_view subject) { throw SetupError{error, subject}; }
  /// @endcond

 private:
  /// The simulated wall clock starts at a fixed, realistic date, so that runs repeat exactly.
  static constexpr Timestamp wall_clock_start{std::chrono::seconds{1'700'000'000}};
  /// Like `Udp`, a poll that only a timer caused skips the sockets, unless they were last read this long ago.
  static constexpr Duration full_read_period = std::chrono::milliseconds{10};

  /// Returns whether the participant acts as a process of its own. One that was killed waits for nobody.
  bool is_own_process() const { return node_->options.own_process && !node_->killed; }

  /// An `async_*` call that is tried again until it has a result.
  template <class Value, class Attempt, class Callback>
  class Retry final : public detail::simulated::Operation {
   public:
    Retry(SimulatedNetwork& network, detail::simulated::Node& node, Attempt attempt, Callback callback)
        : network_{network}, node_{node}, attempt_{std::move(attempt)}, callback_{std::move(callback)} {}

    bool retry() override {
      std::optional<Result<Value>> outcome = attempt_();
      if (!outcome) return false;
      result_ = *std::move(outcome);
      finish();
      return true;
    }

    void cancel() override { finish(); }
    void complete() override { std::move(callback_)(std::move(result_)); }

   private:
    void finish() {
      detail::WaitList::remove(*this);
      node_.finished.push_back(*this);
      network_.schedule(node_);
    }

    SimulatedNetwork& network_;
    detail::simulated::Node& node_;
    Attempt attempt_;
    Callback callback_;
    Result<Value> result_{Error::cancelled};
  };

  SimulatedNetwork* network_;
  detail::simulated::Node* node_;
};

static_assert(TransportPolicy<Simulated> && detail::TransportUserMulticast<Simulated> &&
              detail::TransportGroups<Simulated> && detail::TransportProbing<Simulated> &&
              detail::TransportWaiting<Simulated> && detail::TransportHandlers<Simulated>);

}  // namespace rtpskit
