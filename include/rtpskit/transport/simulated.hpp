#pragma once

#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/transport/setup_error.hpp>
#include <rtpskit/transport/simulated/network.hpp>
#include <tuple>

namespace rtpskit {

/// A participant's place on a `SimulatedNetwork`.
class Simulated {
 public:
  static constexpr std::size_t max_datagram_size = 1472;
  static constexpr std::size_t max_batch = 16;

  explicit Simulated(SimulatedNetwork& network, SimulatedOptions options = {})
      : network_{&network}, node_{&network.open(std::move(options))} {}

  Simulated(Simulated&& other) noexcept
      : network_{other.network_}, node_{std::exchange(other.node_, nullptr)} {}
  Simulated& operator=(Simulated&&) = delete;

  ~Simulated() {
    if (node_ == nullptr) return;
    node_->closed = true;
    node_->paused = false;
    node_->inbox = {};
    detach();
    while (!node_->waiting.empty()) node_->waiting.front()->cancel();
  }

  /// The address by which the network's calls name this transport's host.
  Ipv4Address host() const { return node_->address; }

  Instant now() const { return network_->now(); }

  std::optional<Timestamp> wall_time() const {
    if (!node_->options.wall_clock) return std::nullopt;
    return wall_clock_start + now().time_since_epoch() + network_->host_at(host()).wall_offset;
  }

  std::uint32_t domain() const { return node_->options.domain; }
  std::array<std::uint8_t, 10> unique_id() const { return node_->unique_id; }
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

  /// A datagram above `max_datagram_size` is the caller's bug, and throws `std::length_error`.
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
    } else if (node_->is_in_turn && node_->is_timer_poll) {
      return !node_->inbox.empty();
    }
    return receive_now();
  }

  bool receive_now() {
    if (node_->options.reads_like_udp) node_->inbox.put_user_data_first();
    if (node_->client != nullptr && std::exchange(node_->has_moved, false)) node_->client->on_new_locators();
    for (std::size_t count = 0; count < max_batch; ++count) {
      if (node_->client == nullptr || node_->inbox.empty()) return false;
      const auto [packet, arrived, is_user_data] = node_->inbox.pop();
      if (network_->arrival_tap_)
        network_->arrival_tap_(host(),
                               {now(), packet->source, packet->destination, packet->bytes, now() - arrived});
      node_->client->receive({packet->source, packet->bytes, packet->destination.is_multicast(), arrived});
    }
    return !node_->inbox.empty();
  }

  /// As a program that sleeps or computes, in a callback or outside: the network runs all but this transport.
  void sleep_for(Duration duration) {
    network_->block(
        *node_, [] { return false; }, detail::after(now(), duration));
  }

  void wait_for_input(Instant limit) {
    if (node_->refusing_until > now()) limit = std::min(limit, node_->refusing_until);
    network_->block(
        *node_, [this] { return !node_->inbox.empty(); }, limit);
  }

  bool has_backlog() const { return is_own_process() && node_->was_refused && now() < node_->refusing_until; }
  static bool has_loop() { return true; }
  bool is_in_handler() const { return node_->is_in_turn; }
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

  /// Starts `async_*` calls. The network keeps what it points to, so it may outlive the transport.
  struct Starter {
    /// `callback(Result<Value>)` is called from the network's run, never from within this call.
    template <class Value, class Attempt, class Callback>
    void async_retry(detail::WaitList& list, Attempt attempt, Callback callback) {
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

 private:
  static constexpr Timestamp wall_clock_start{std::chrono::seconds{1'700'000'000}};
  static constexpr Duration full_read_period = std::chrono::milliseconds{10};

  /// A process that is killed waits for nobody.
  bool is_own_process() const { return node_->options.own_process && !node_->killed; }

  template <class Value, class Attempt, class Callback>
  class Retry final : public detail::simulated::Operation {
   public:
    Retry(SimulatedNetwork& network, detail::simulated::Node& node, Attempt attempt, Callback callback)
        : network_{network}, node_{node}, attempt_{std::move(attempt)}, callback_{std::move(callback)} {}

    bool retry() override {
      std::optional<Result<Value>> outcome = attempt_();
      if (!outcome) return false;
      result_ = *std::move(outcome);
      settle();
      return true;
    }

    void cancel() override { settle(); }
    void complete() override { std::move(callback_)(std::move(result_)); }

   private:
    void settle() {
      detail::WaitList::remove(*this);
      node_.settled.push_back(*this);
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
