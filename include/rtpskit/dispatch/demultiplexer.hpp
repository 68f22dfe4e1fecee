#pragma once

// A participant's input. It takes each datagram apart (RTPS 2.3 §8.3.4), tells discovery who has been heard,
// and routes each submessage to the endpoints that are matched with its sender.

#include <rtpskit/delivery/input_backlog.hpp>
#include <rtpskit/dispatch/match_table.hpp>
#include <rtpskit/wire/message_receiver.hpp>

namespace rtpskit {

/// What a participant has received. The counts wrap around.
struct TrafficCounters {
  /// All datagrams, including those that are counted below.
  std::uint32_t datagrams_received = 0;
  /// Not RTPS, or of another major version.
  std::uint32_t foreign_datagrams = 0;
  /// With a submessage that was truncated or invalid.
  std::uint32_t malformed_datagrams = 0;
  /// Dropped because 4 MiB of others were still waiting for the user's callbacks.
  std::uint32_t backlog_overflows = 0;
};

namespace detail {

/// The datagram that is being handled.
struct Arrival {
  const IncomingDatagram& datagram;
  const wire::ReceiverState& state;
  /// The datagram's size, until that has been added to some peer's amplification budget.
  mutable std::size_t unbudgeted_bytes = datagram.bytes.size();
};

class Demultiplexer {
 public:
  Demultiplexer(WorkQueue& work, MatchTable& matches)
      : work_{work}, matches_{matches}, backlog_{work, matches, counters_.backlog_overflows} {}

  const TrafficCounters& counters() const { return counters_; }
  const Arrival& arrival() const { return *arrival_; }
  const InputBacklog& backlog() const { return *backlog_; }

  /// Null where the participant has none.
  Discovery* discovery() const { return discovery_; }
  void set_discovery(Discovery& discovery) { discovery_ = &discovery; }

  /// `self` is the participant's own prefix.
  RTPSKIT_HOT void receive(const IncomingDatagram& datagram, const GuidPrefix& self) {
    ++counters_.datagrams_received;
    wire::MessageReceiver receiver{datagram.bytes, datagram.buffer};
    if (receiver.error() != wire::MessageError::none) {
      ++counters_.foreign_datagrams;
      return;
    }
    const wire::ReceiverState& state = receiver.state();
    const Arrival arrival{datagram, state};
    // A callback's write may read datagrams too.
    const Arrival* const outer = std::exchange(arrival_, &arrival);
    // The sender whose lease has been renewed. An INFO_SRC brings another.
    std::optional<GuidPrefix> renewed;
    InputBacklog::Position position{datagram};
    for (std::size_t index = 0;; ++index) {
      const wire::Submessage* const submessage = receiver.next();
      if (submessage == nullptr) break;
      position.index = index;
      if (!is_for(self, *submessage, state)) continue;
      if (discovery() != nullptr && submessage->sender() != EntityId::spdp_writer &&
          renewed != state.source_prefix) {
        renewed = state.source_prefix;
        discovery_->renew_lease(!datagram.multicast);
      }
      if (submessage->is_from_reader()) {
        route_to_writer(*submessage, arrival);
      } else if (!is_hosted || !backlog_->defer(*submessage, state.source_prefix, position)) {
        route_to_readers(*submessage, state.source_prefix);
      }
    }
    if (receiver.error() != wire::MessageError::none) note_malformed(datagram.source);
    if (discovery() != nullptr && !renewed) discovery_->renew_lease(false);
    if (is_hosted) arrival_ = outer;
  }

  /// Routes what was deferred, for as long as callbacks may run. Only on a host.
  void deliver_backlog() {
    backlog_->deliver([this](const IncomingDatagram& datagram, const wire::ReceiverState& state,
                             const wire::Submessage& submessage) {
      const Arrival arrival{datagram, state};
      const Arrival* const outer = std::exchange(arrival_, &arrival);
      // A writer's lease must outlast the samples that wait here, as it would if they waited in the socket.
      if (discovery() != nullptr) discovery_->renew_lease(false);
      route_to_readers(submessage, state.source_prefix);
      arrival_ = outer;
    });
  }

 private:
  /// A participant that is closing shows no more samples, but its writers may linger.
  bool is_for(const GuidPrefix& self, const wire::Submessage& submessage,
              const wire::ReceiverState& state) const {
    if (enabled<Capability::closing> && work_.is_closing() &&
        !(is_hosted && (submessage.is_from_reader() || is_builtin(submessage.sender()))))
      return false;
    return state.destination_prefix == self || state.destination_prefix == any_peer.prefix;
  }

  /// The time that an ACKNACK has waited in this host is no part of its round trip.
  void route_to_writer(const wire::Submessage& submessage, const Arrival& arrival) {
    const auto* acknack = submessage.as<wire::AckNack>();
    if (discovery() != nullptr && acknack != nullptr) discovery_->before_acknack(*acknack);
    if (is_hosted && discovery() != nullptr && acknack != nullptr && is_builtin(submessage.sender()))
      discovery_->before_builtin_acknack({arrival.state.source_prefix, submessage.sender()});
    matches_.router().route_to_writer(submessage, arrival.state.source_prefix,
                                      std::min(arrival.datagram.arrived, work_.now));
    matches_.report();
  }

  void route_to_readers(const wire::Submessage& submessage, const GuidPrefix& source) {
    matches_.router().route_to_readers(submessage, source, [&](Endpoint& reader, Proxy& writer) {
      matches_.gate().guard([&] { reader.receive(writer, submessage, work_.now); });
    });
    matches_.gate().check_time_slice();
    matches_.report();
    if (is_builtin(submessage.sender()) && discovery() != nullptr)
      discovery_->after_builtin_submessage({source, submessage.sender()});
    const auto* heartbeat = is_hosted ? submessage.as<wire::Heartbeat>() : nullptr;
    if (heartbeat != nullptr && discovery() != nullptr && !is_builtin(submessage.sender()))
      discovery_->after_heartbeat({source, submessage.sender()}, *heartbeat);
  }

  [[gnu::noinline]] void note_malformed(const Locator& source) {
    log_count(LogLevel::warning, ++counters_.malformed_datagrams,
              [&] { return "datagram(s) malformed, the latest from " + to_string(source); });
  }

  WorkQueue& work_;
  MatchTable& matches_;
  [[no_unique_address]] IfEnabled<Capability::discovery, Discovery*> discovery_ = nullptr;
  const Arrival* arrival_ = nullptr;
  TrafficCounters counters_;
  [[no_unique_address]] HostOnly<InputBacklog> backlog_;
};

}  // namespace detail
}  // namespace rtpskit
