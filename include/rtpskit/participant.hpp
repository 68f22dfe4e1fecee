#pragma once

// `Participant`: a transport, the dispatcher on it, and simple discovery. It is a handle for a body that
// holds those. On a host with `HeapConfig` the body is on the heap, so that it can outlive the handle and
// linger.

#include <rtpskit/discovery/simple_discovery.hpp>
#include <rtpskit/dispatch/participant_core.hpp>
#include <rtpskit/type_lookup/lookup_endpoints.hpp>

namespace rtpskit {

namespace detail {

template <class Transport, class Config>
using DiscoveryOf = SimpleDiscovery<
    Transport, Config,
    std::conditional_t<HasTypeLookup<Config>, xtypes::detail::TypeLookupService<Transport>, NoTypeLookup>>;

/// A base of `ParticipantBody`, so that it exists before the dispatcher that refers to it.
template <class Config>
struct DispatchTables {
  static constexpr ParticipantCapacity room = Config::capacity;
  using Storage = typename Config::template Storage<Capacity{}>;

  BucketsIn<Storage, room.participants * 2> buckets;
  std::array<Schedule::Level, Storage::is_fixed ? Schedule::fewest_levels : Schedule::all_levels> levels;
};

/// All that a `Participant` owns.
template <class Transport, class Config>
struct ParticipantBody final : private DispatchTables<Config>, ParticipantCore<Transport> {
  ParticipantBody(Transport&& transport, const ParticipantOptions& options)
      : ParticipantCore<Transport>{std::move(transport), this->buckets, this->levels},
        discovery{*this, options},
        error{discovery.start(options).error()} {
    if (error != Error::none) this->dispatcher().close_unused();
  }
  ParticipantBody(const ParticipantBody&) = delete;
  ParticipantBody& operator=(const ParticipantBody&) = delete;
  ~ParticipantBody() { this->dispatcher().close_now(); }

  DiscoveryOf<Transport, Config> discovery;
  Error error;
};

/// Holds a body inside the handle.
template <class Body, bool CanOutliveHandle>
class ParticipantBodyHolder {
 public:
  template <class Transport>
  ParticipantBodyHolder(Transport&& transport, const ParticipantOptions& options)
      : body_{std::forward<Transport>(transport), options} {}
  Body* operator->() const { return &body_; }

 private:
  mutable Body body_;
};

/// Holds it on the heap, where it can finish the poll whose callback has destroyed the handle, and linger.
template <class Body>
class ParticipantBodyHolder<Body, true> {
 public:
  template <class Transport>
  ParticipantBodyHolder(Transport&& transport, const ParticipantOptions& options)
      : body_{std::make_shared<Body>(std::forward<Transport>(transport), options)} {}
  ParticipantBodyHolder(const ParticipantBodyHolder&) = delete;
  ParticipantBodyHolder& operator=(const ParticipantBodyHolder&) = delete;
  ~ParticipantBodyHolder() { body_->dispatcher().close_later(body_); }

  Body* operator->() const { return body_.get(); }

 private:
  std::shared_ptr<Body> body_;
};

}  // namespace detail

/// A member of a DDS domain, which finds the others by itself. It starts no thread: it runs on its
/// transport's loop, or when you call `poll`. Its callbacks and those of its endpoints may do anything, but
/// with `FixedConfig` they may not destroy it.
template <TransportPolicy Transport, class Config = HeapConfig>
class Participant final : public ParticipantBase<Transport> {
  static constexpr bool may_allocate = !Config::template Storage<Capacity{}>::is_fixed;

 public:
  /// The type of its options.
  using Options = ParticipantOptions;
  /// The type of `discovery()`.
  using Discovery = detail::DiscoveryOf<Transport, Config>;

  /// Takes the transport over. The participant first announces itself in its first poll.
  explicit Participant(Transport transport, const ParticipantOptions& options = {})
      : body_{std::move(transport), options} {
    this->bind(body_->transport(), body_->dispatcher());
    this->raise(error(), "participant");
  }

  /// Why it could not be set up, with a transport that does not throw.
  Error error() const { return body_->error; }

  /// What discovery has refused or could not use so far.
  DiscoveryCounters discovery_counters() const { return body_->discovery.counters(); }

  /// `function(const ParticipantInfo&)`, before any of that participant's endpoints is matched.
  template <class Function>
  void on_participant_discovered(Function function) {
    assign(callbacks().participant_discovered, std::move(function));
  }

  /// `function(const ParticipantInfo&, LossReason)`, after all its endpoints are unmatched.
  template <class Function>
  void on_participant_lost(Function function) {
    assign(callbacks().participant_lost, std::move(function));
  }

  /// `function(const ParticipantInfo&)`, for a participant that is heard but has no locator in range.
  template <class Function>
  void on_participant_unreachable(Function function) {
    assign(callbacks().participant_unreachable, std::move(function));
  }

  /// `function(const EndpointData&)`, for each announcement of a remote endpoint, whatever its topic: when it
  /// is found, and when it changes. This is where its user, topic and group data show.
  template <class Function>
  void on_endpoint_discovered(Function function) {
    callbacks().endpoint_discovered.template assign<may_allocate>(std::move(function));
  }

  /// `function(const EndpointData&)`, after that, if none of the endpoint's locators is in range.
  template <class Function>
  void on_endpoint_unreachable(Function function) {
    callbacks().endpoint_unreachable.template assign<may_allocate>(std::move(function));
  }

  /// Calls `visit(const ParticipantInfo&)` for each one that is discovered and not lost. It must not poll.
  template <class Visit>
  void for_each_participant(Visit visit) const {
    // A write in `visit` must read no input, which could end a peer.
    const detail::Dispatcher::NonBlocking scope{body_->dispatcher()};
    for (const detail::RemoteParticipant& peer : body_->discovery.peers().alive()) {
      if (peer.is_reachable()) visit(ParticipantInfo{peer.data()});
    }
  }

  /// The part that the graph reads. It is not for applications.
  Discovery& discovery() { return body_->discovery; }

 private:
  detail::DiscoveryCallbacks& callbacks() { return body_->discovery.callbacks(); }

  /// A `ParticipantInfo` is large, so it is made only in programs that ask for one.
  template <template <class...> class Callback, class Event, class Function>
  static void assign(Callback<const Event&>& callback, Function function) {
    if constexpr (std::is_null_pointer_v<Function>) {
      callback.template assign<may_allocate>(nullptr);
    } else {
      callback.template assign<may_allocate>([function = std::move(function)](const Event& event) mutable {
        if constexpr (std::same_as<Event, detail::RemoteParticipant>) {
          (void)function(ParticipantInfo{event.data()}, event.loss_reason);
        } else {
          (void)function(ParticipantInfo{event});
        }
      });
    }
  }

  detail::ParticipantBodyHolder<detail::ParticipantBody<Transport, Config>, detail::is_hosted && may_allocate>
      body_;
};

}  // namespace rtpskit
