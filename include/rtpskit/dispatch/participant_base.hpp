#pragma once

#include <rtpskit/dispatch/dispatcher.hpp>

namespace rtpskit {

/// What an endpoint keeps of its transport to start `async_*` calls, which may come after the transport's
/// end.
template <class Transport>
class Completions {
 public:
  explicit Completions(Transport& transport) : transport_{transport} {}
  Transport* operator->() { return &transport_; }

 private:
  Transport& transport_;
};

template <class Transport>
  requires requires(Transport& transport) { transport.completions(); }
class Completions<Transport> {
 public:
  explicit Completions(Transport& transport) : completions_{transport.completions()} {}
  auto* operator->() { return &completions_; }

 private:
  decltype(std::declval<Transport&>().completions()) completions_;
};

/// A participant as its endpoints see it: a dispatcher on a transport, whatever discovery is built on top.
template <TransportPolicy Transport>
class ParticipantBase {
 public:
  ParticipantBase(const ParticipantBase&) = delete;
  ParticipantBase& operator=(const ParticipantBase&) = delete;

  Guid guid() const { return {self_.prefix, EntityId::participant}; }
  Transport& transport() { return transport_; }
  const TrafficCounters& traffic() const { return dispatcher_.counters(); }

  /// For your own loop: handles a bounded amount of input, runs callbacks and timers, sends, and returns when
  /// to call again. It never blocks. Call it again sooner when a datagram arrives or after you have written.
  Instant poll() { return dispatcher_.poll(); }

  /// Sends the rest of a burst now, instead of when control returns to the loop.
  void flush() {
    if (!dispatcher_.is_closed()) dispatcher_.flush(unlimited);
  }

  /// Sends what was written, says farewell, and leaves its loop with no more work. Callbacks may call it.
  /// Readers keep what they have; everything else answers `Error::closed`.
  void close() { dispatcher_.close(); }

  /// Shows that the writers with `LivelinessKind::manual_by_participant` are alive. Any write does that too.
  void assert_liveliness() {
    if (!dispatcher_.is_closed() && dispatcher_.liveliness() != nullptr)
      dispatcher_.liveliness()->assert_participant(transport_.now());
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
    const auto watch = [this](Endpoint& endpoint) {
      return Dispatcher::Watch{dispatcher_, endpoint.error() == Error::none ? &endpoint : nullptr};
    };
    return transport_.template async_retry<Value>(
        dispatcher_.waiters(),
        [this, check, watches = std::array{watch(endpoints)...},
         deadline =
             after(transport_.now(), std::max(timeout, Duration::zero()))]() -> std::optional<Result<Value>> {
          if (std::ranges::count(watches, nullptr, &Dispatcher::Watch::endpoint) > 0) return Error::closed;
          if (const auto value = check()) return *value;
          if (transport_.now() >= deadline) return Error::timed_out;
          dispatcher_.retry_by(deadline);
          return std::nullopt;
        },
        std::forward<Token>(token));
  }

  /// Where user data can be multicast. Invalid if nowhere.
  Locator user_multicast() const {
    if constexpr (TransportUserMulticast<Transport>) return transport_.user_multicast().value_or(Locator{});
    return {};
  }
  Dispatcher& dispatcher() { return dispatcher_; }

  /// Lets the transport throw, if it is one that does.
  static void raise(Error error, std::string_view subject) {
    if constexpr (requires { Transport::raise(error, subject); }) {
      if (error != Error::none) Transport::raise(error, subject);
    }
  }

 protected:
  ParticipantBase(Transport&& transport, Buckets& buckets, std::span<Schedule::Level> levels,
                  const GuidPrefix& prefix = {})
      : transport_{std::move(transport)},
        outbox_{transport_, outbox_memory_, self_.prefix},
        dispatcher_{*this, buckets, levels} {
    self_.prefix = prefix;
    // A prefix begins with the vendor id (RTPS 2.3 §9.3.1.5), which is all zero.
    if (prefix == GuidPrefix{}) copy_bytes(transport_.unique_id(), &self_.prefix.bytes[2]);
    transport_.attach(dispatcher_);
  }
  ~ParticipantBase() { close(); }

 private:
  struct OutboxMemory {
    std::array<wire::MessageBuilder, Transport::max_batch> builders;
    std::array<OutgoingDatagram, Transport::max_batch> batch;
    std::array<std::uint8_t, Transport::max_batch * Transport::max_datagram_size> bytes;
  };

  class TransportOutbox final : public Outbox {
   public:
    TransportOutbox(Transport& transport, OutboxMemory& memory, const GuidPrefix& source)
        : Outbox{{memory.builders, memory.batch, memory.bytes}, transport.datagram_size(), source},
          transport_{transport} {}

   private:
    std::size_t transmit(std::span<const OutgoingDatagram> batch) override { return transport_.send(batch); }

    Transport& transport_;
  };

  class TransportDispatcher final : public Dispatcher {
   public:
    TransportDispatcher(ParticipantBase& owner, Buckets& buckets, std::span<Schedule::Level> levels)
        : Dispatcher{owner.self_, owner.outbox_, buckets, levels}, transport_{owner.transport_} {}

   private:
    Instant now() override { return transport_.now(); }
    std::optional<Timestamp> wall_time() override { return transport_.wall_time(); }
    bool receive_waiting() override { return transport_.receive(); }
    void wake_at(Instant deadline) override { transport_.wake_at(deadline); }
    void detach_transport() override { transport_.detach(); }

    Transport& transport_;
  };

  Transport transport_;
  Peer self_;
  OutboxMemory outbox_memory_;
  TransportOutbox outbox_;
  TransportDispatcher dispatcher_;
};

}  // namespace rtpskit
