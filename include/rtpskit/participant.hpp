#pragma once

#include <rtpskit/discovery/simple_discovery.hpp>
#include <rtpskit/dispatch/participant_base.hpp>

namespace rtpskit {

namespace detail {
/// A base of `Participant`, so that it exists before the dispatcher that refers to it.
template <class Config>
struct DispatchTables {
  static constexpr ParticipantCapacity room = Config::capacity;
  using Storage = typename Config::template Storage<Capacity{}>;

  BucketsIn<Storage, room.participants * 2> buckets;
  std::array<Schedule::Level, Storage::is_fixed ? 1 : Schedule::all_levels> levels;
};
}  // namespace detail

/// A member of a DDS domain, which finds the others by itself. It starts no thread: it runs on its
/// transport's loop, or when you call `poll`. Its callbacks and those of its endpoints may do anything but
/// destroy it.
template <TransportPolicy Transport, class Config = HeapConfig>
class Participant final : private detail::DispatchTables<Config>, public ParticipantBase<Transport> {
  static constexpr bool may_allocate = !Config::template Storage<Capacity{}>::is_fixed;

 public:
  using Discovery = SimpleDiscovery<Transport, Config>;

  explicit Participant(Transport transport, const ParticipantOptions& options = {})
      : ParticipantBase<Transport>{std::move(transport), this->buckets, this->levels},
        discovery_{*this, options},
        error_{discovery_.start(options).error()} {
    if (error_ != Error::none) this->close();
    this->raise(error_, "participant");
  }

  Participant(const Participant&) = delete;
  Participant& operator=(const Participant&) = delete;
  ~Participant() { this->close(); }

  /// Why it could not be set up, with a transport that does not throw.
  Error error() const { return error_; }

  DiscoveryCounters discovery_counters() const { return discovery_.counters(); }

  /// `function(const ParticipantInfo&)`, before any of that participant's endpoints is matched.
  template <class Function>
  void on_participant_discovered(Function function) {
    assign(discovery_.on_discovered, std::move(function));
  }

  /// `function(const ParticipantInfo&, LossReason)`, after all its endpoints are unmatched.
  template <class Function>
  void on_participant_lost(Function function) {
    assign(discovery_.on_lost, std::move(function));
  }

  /// `function(const ParticipantInfo&)`, for a participant that is heard but has no locator in range.
  template <class Function>
  void on_participant_unreachable(Function function) {
    assign(discovery_.on_out_of_range, std::move(function));
  }

  /// `function(const EndpointData&)`, for each announcement of a remote endpoint, whatever its topic: when it
  /// is found, and when it changes. This is where its user, topic and group data show.
  template <class Function>
  void on_endpoint_discovered(Function function) {
    discovery_.on_endpoint.template assign<may_allocate>(std::move(function));
  }

  /// Calls `visit(const ParticipantInfo&)` for each one that is discovered and not lost. It must not poll.
  template <class Visit>
  void for_each_participant(Visit visit) const {
    for (const RemoteParticipant& peer : discovery_.peers().alive()) {
      if (peer.is_reachable()) visit(ParticipantInfo{peer.data()});
    }
  }

  /// For the graph.
  Discovery& discovery() { return discovery_; }

 private:
  /// A `ParticipantInfo` is large, so it is made only in programs that ask for one.
  template <class Event, class Function>
  static void assign(Callback<const Event&>& callback, Function function) {
    if constexpr (std::is_null_pointer_v<Function>) {
      callback.template assign<may_allocate>(nullptr);
    } else {
      callback.template assign<may_allocate>([function = std::move(function)](const Event& event) mutable {
        if constexpr (std::same_as<Event, RemoteParticipant>) {
          (void)function(ParticipantInfo{event.data()}, event.loss_reason);
        } else {
          (void)function(ParticipantInfo{event});
        }
      });
    }
  }

  Discovery discovery_;
  Error error_;
};

}  // namespace rtpskit
