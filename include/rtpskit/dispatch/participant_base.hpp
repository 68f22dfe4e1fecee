#pragma once

// The calls that `Participant` and `StaticParticipant` share, and what an endpoint's constructor takes.

#include <rtpskit/dispatch/completions.hpp>
#include <rtpskit/dispatch/dispatcher.hpp>

namespace rtpskit {

/// A participant as its users and endpoints see it, whatever discovery is built on top. It owns nothing.
template <TransportPolicy Transport>
class ParticipantBase {
 public:
  /// A participant cannot be copied or moved, since its endpoints refer to it.
  ParticipantBase(const ParticipantBase&) = delete;
  /// A participant cannot be assigned.
  ParticipantBase& operator=(const ParticipantBase&) = delete;

  /// The name by which peers know it.
  Guid guid() const { return {dispatcher_->self().prefix, EntityId::participant}; }
  /// The transport that it was given.
  Transport& transport() { return *transport_; }
  /// What it has received so far.
  const TrafficCounters& traffic() const { return dispatcher_->counters(); }

  /// For your own loop: handles a bounded amount of input, runs callbacks and timers, sends, and returns when
  /// to call again. Call it again sooner when a datagram arrives or after you have written.
  Instant poll() { return dispatcher_->poll(); }

  /// Opens a batch, which lasts as long as the value that is returned.
  WriteBatch batch() { return WriteBatch{*dispatcher_}; }

  /// Sends what waits in a batch now.
  void flush() {
    if (!dispatcher_->is_closed()) dispatcher_->flush(unlimited);
  }

  /// Lets its writers linger, announces its departure, and leaves its loop with no more work. Callbacks may
  /// call it. Readers keep what they have; everything else answers `Error::closed`.
  void close() {
    static_assert(detail::enabled<Capability::closing, Transport>,
                  "this program cannot close a participant: keep it in a `Forever`, or add `closing` to "
                  "RTPSKIT_CAPABILITIES");
    dispatcher_->close();
  }

  /// Shows that the writers with `LivelinessKind::manual_by_participant` are alive. Any write does that too.
  void assert_liveliness() {
    if (!dispatcher_->is_closed() && dispatcher_->liveliness() != nullptr)
      dispatcher_->liveliness()->assert_participant(transport_->now());
  }

  /// Completes with `Result<std::size_t>`: the position of the first of these readers that has a sample to
  /// take, as soon as one has. Otherwise it is `timed_out`, or `closed` if one of them is.
  template <class Token, class... Readers>
  auto async_wait_any(Duration timeout, Token&& token, Readers&... readers) {
    return async_wait<std::size_t>(
        timeout,
        [&readers...]() -> std::optional<std::size_t> {
          const std::array has_sample{(readers.size() > 0)...};
          const auto first =
              static_cast<std::size_t>(std::ranges::find(has_sample, true) - has_sample.begin());
          return first < has_sample.size() ? std::optional{first} : std::nullopt;
        },
        std::forward<Token>(token), readers...);
  }

  // For endpoints and discovery.

  /// Completes with the first value that `check` returns. That is asked after every poll, while `endpoints`
  /// last.
  template <class Value, class Check, class Token, class... Endpoints>
  auto async_wait(Duration timeout, Check check, Token&& token, Endpoints&... endpoints) {
    detail::Completions<Transport> completions{*transport_};
    return detail::async_wait<Value>(completions, dispatcher_, dispatcher_->waiters(), timeout,
                                     std::move(check), std::forward<Token>(token), endpoints...);
  }

  /// Where user data can be multicast. Invalid if nowhere.
  Locator user_multicast() const {
    if constexpr (detail::TransportUserMulticast<Transport>)
      return transport_->user_multicast().value_or(Locator{});
    return {};
  }

  /// The part that endpoints and discovery work with. It is not for applications.
  detail::Dispatcher& dispatcher() { return *dispatcher_; }

  /// Lets the transport throw, if it is one that does.
  static void raise(Error error, std::string_view subject) {
    if constexpr (requires { Transport::raise(error, subject); }) {
      if (error != Error::none) Transport::raise(error, subject);
    }
  }

 protected:
  ParticipantBase() = default;
  ~ParticipantBase() = default;

  /// Gives it what the derived class owns.
  void bind(Transport& transport, detail::Dispatcher& dispatcher) {
    transport_ = &transport;
    dispatcher_ = &dispatcher;
  }

 private:
  Transport* transport_ = nullptr;
  detail::Dispatcher* dispatcher_ = nullptr;
};

}  // namespace rtpskit
