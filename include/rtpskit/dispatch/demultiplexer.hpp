#pragma once

#include <rtpskit/dispatch/input_backlog.hpp>
#include <rtpskit/dispatch/registry.hpp>
#include <rtpskit/wire/message_receiver.hpp>

namespace rtpskit {

struct TrafficCounters {
  std::uint32_t datagrams_received = 0;
  /// Not RTPS, or of another major version.
  std::uint32_t foreign_datagrams = 0;
  /// With a submessage that was truncated or invalid.
  std::uint32_t malformed_datagrams = 0;
  /// Dropped because 4 MiB of others were still waiting for the user's callbacks.
  std::uint32_t backlog_overflows = 0;
};

namespace detail {

/// Takes datagrams apart, and gives each submessage to its endpoints: at once, or later from a backlog if
/// that could run a callback when none may.
class Demultiplexer {
 public:
  /// The datagram that is being handled.
  struct Arrival {
    const IncomingDatagram& datagram;
    const wire::ReceiverState& state;
    /// Its size, until an announcement in it has been credited with that.
    mutable std::size_t uncredited = datagram.bytes.size();
  };

  explicit Demultiplexer(Registry& registry) : registry_{registry} {}

  const TrafficCounters& counters() const { return counters_; }
  const Arrival& arrival() const { return *arrival_; }

  /// Only on a host.
  bool holds_samples_of(const GuidPrefix& participant) const {
    return backlog_->holds_user_data_of(participant);
  }

  RTPSKIT_HOT void receive(const IncomingDatagram& datagram) {
    ++counters_.datagrams_received;
    wire::MessageReceiver receiver{datagram.bytes};
    if (receiver.error() != wire::MessageError::none) {
      ++counters_.foreign_datagrams;
      return;
    }
    const wire::ReceiverState& state = receiver.state();
    const Arrival arrival{datagram, state};
    // A callback's write may read datagrams too.
    const Arrival* const outer = std::exchange(arrival_, &arrival);
    Discovery* const discovery = registry_.discovery();
    // An INFO_SRC brings another sender.
    std::optional<GuidPrefix> heard;
    Copy copy;
    std::size_t count = 0;
    while (const wire::Submessage* submessage = receiver.next()) {
      const std::size_t index = count++;
      if (!is_for_us(*submessage, state)) continue;
      if (discovery != nullptr && submessage->sender() != EntityId::spdp_writer &&
          heard != state.source_prefix) {
        heard = state.source_prefix;
        discovery->heard(!datagram.multicast);
      }
      if (submessage->is_from_reader()) {
        route_to_writer(*submessage, arrival);
      } else if (!defer(*submessage, index, arrival, copy)) {
        route_to_readers(*submessage, state.source_prefix);
      }
    }
    if (receiver.error() != wire::MessageError::none) note_malformed(datagram.source);
    if (discovery != nullptr && !heard) discovery->heard(false);
    arrival_ = outer;
  }

  /// Routes what was deferred, for as long as callbacks may run. Only on a host.
  void deliver_backlog() {
    if (backlog_->empty()) return;
    const Instant start = registry_.recent_time();
    while (!backlog_->empty() && deliver(backlog_->front())) {
    }
    Duration& busy = backlog_->callback_time;
    busy = backlog_->empty() ? Duration::zero() : busy + (registry_.recent_time() - start);
    if (!backlog_->empty()) registry_.note_postponed();
  }

 private:
  /// Callbacks that have not cleared the backlog in this time are slower than the input, and not only behind
  /// a burst.
  static constexpr Duration overload_time = std::chrono::milliseconds{500};

  /// The datagram's copy in the backlog, which is made once or refused once.
  using Copy = std::optional<InputBacklog::Datagram*>;

  /// A participant that is closing shows no more samples, but its writers may linger.
  bool is_for_us(const wire::Submessage& submessage, const wire::ReceiverState& state) const {
    if (registry_.is_closing() &&
        !(is_hosted && (submessage.is_from_reader() || is_builtin(submessage.sender()))))
      return false;
    return state.destination_prefix == registry_.self().prefix || state.destination_prefix == GuidPrefix{};
  }

  /// The time that an answer has waited in this host is no part of its round trip.
  void route_to_writer(const wire::Submessage& submessage, const Arrival& arrival) {
    const auto* acknack = submessage.as<wire::AckNack>();
    if (registry_.discovery() != nullptr && acknack != nullptr)
      registry_.discovery()->heard_acknack(*acknack);
    registry_.router().route_to_writer(submessage, arrival.state.source_prefix,
                                       std::min(arrival.datagram.arrived, registry_.recent_time()));
    registry_.report();
  }

  void route_to_readers(const wire::Submessage& submessage, const GuidPrefix& source) {
    registry_.router().route_to_readers(submessage, source, [&](Endpoint& reader, Proxy& writer) {
      registry_.call_guarded([&] { reader.receive(writer, submessage, registry_.recent_time()); });
    });
    registry_.check_time_slice();
    registry_.report();
  }

  /// False if the submessage can be routed now.
  bool defer(const wire::Submessage& submessage, std::size_t index, const Arrival& arrival, Copy& copy) {
    if constexpr (is_hosted) {
      if (!registry_.may_call_back() || !backlog_->empty())
        return defer_if_needed(submessage, index, arrival, copy);
    }
    return false;
  }

  [[gnu::noinline]] bool defer_if_needed(const wire::Submessage& submessage, std::size_t index,
                                         const Arrival& arrival, Copy& copy) {
    const Guid writer{arrival.state.source_prefix, submessage.sender()};
    if (!must_wait(submessage, writer)) return false;
    const bool is_first = !copy;
    if (is_first) copy = backlog_->add(arrival.datagram);
    if (is_first && *copy == nullptr) {
      log_count(LogLevel::warning, ++counters_.backlog_overflows, [] {
        return "datagram(s) dropped, because callbacks are slower than the input or the loop does not run";
      });
    }
    if (*copy != nullptr) backlog_->defer(**copy, {index, writer});
    registry_.note_postponed();
    return true;
  }

  bool must_wait(const wire::Submessage& submessage, const Guid& writer) {
    if (registry_.gate_state() == Registry::GateState::nested) return true;
    if (registry_.is_closing()) return false;
    if (backlog_->holds(writer)) return true;
    if (is_builtin(writer.entity))
      return !registry_.may_discover() ||
             (ends_writers(submessage) && backlog_->holds_user_data_of(writer.prefix));
    bool needs_callback = false;
    if (!registry_.may_call_back()) {
      registry_.router().for_each_of(
          writer, [&](const Proxy& proxy) { needs_callback = needs_callback || !proxy.owner->can_store_; });
    }
    return needs_callback;
  }

  /// A farewell or the withdrawal of a writer, which must not overtake that writer's last samples.
  static bool ends_writers(const wire::Submessage& submessage) {
    const auto* data = submessage.as<wire::Data>();
    return data != nullptr && data->change.kind != ChangeKind::alive &&
           submessage.sender() != EntityId::sedp_subscriptions_writer;
  }

  bool can_deliver_from(const Guid& writer) {
    if (registry_.may_call_back()) return true;
    if (backlog_->callback_time < overload_time || !registry_.may_report_discovery()) return false;
    bool all_store = true;
    registry_.router().for_each_of(writer, [&](Proxy& proxy) {
      all_store = (is_builtin(writer.entity) || proxy.owner->note_overload()) && all_store;
    });
    return all_store;
  }

  /// False if some of it has to wait.
  bool deliver(InputBacklog::Datagram& deferred) {
    const IncomingDatagram datagram{deferred.source, deferred.bytes, deferred.multicast};
    wire::MessageReceiver receiver{datagram.bytes};
    const Arrival arrival{datagram, receiver.state()};
    arrival_ = &arrival;
    for (std::size_t index = 0; deferred.taken < deferred.submessages.size(); ++index) {
      if (!can_deliver_from(deferred.submessages[deferred.taken].writer)) return false;
      const wire::Submessage* submessage = receiver.next();
      if (index != deferred.submessages[deferred.taken].index) continue;
      // A writer's lease must outlast the samples that wait here, as it would if they waited in the socket.
      if (registry_.discovery() != nullptr) registry_.discovery()->heard(false);
      backlog_->take();
      route_to_readers(*submessage, arrival.state.source_prefix);
    }
    backlog_->pop();
    return true;
  }

  [[gnu::noinline]] void note_malformed(const Locator& source) {
    log_count(LogLevel::warning, ++counters_.malformed_datagrams,
              [&] { return "datagram(s) malformed, the latest from " + to_string(source); });
  }

  Registry& registry_;
  const Arrival* arrival_ = nullptr;
  TrafficCounters counters_;
  [[no_unique_address]] HostOnly<InputBacklog> backlog_;
};

}  // namespace detail
}  // namespace rtpskit
