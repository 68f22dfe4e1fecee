#pragma once

#include <rtpskit/dispatch/dispatcher.hpp>

namespace rtpskit {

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

  /// For endpoints and discovery.
  Dispatcher& dispatcher() { return dispatcher_; }

  /// Lets the transport throw, if it is one that does.
  static void raise(Error error, std::string_view subject) {
    if constexpr (requires { Transport::raise(error, subject); }) {
      if (error != Error::none) Transport::raise(error, subject);
    }
  }

 protected:
  ParticipantBase(Transport transport, Slots<Proxy*>& buckets)
      : transport_{std::move(transport)},
        outbox_{transport_, outbox_memory_, self_.prefix},
        dispatcher_{*this, buckets} {
    // The prefix begins with the vendor id (RTPS 2.3 §9.3.1.5), which is all zero.
    std::ranges::copy(transport_.unique_id(), self_.prefix.bytes.begin() + 2);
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
    TransportDispatcher(ParticipantBase& owner, Slots<Proxy*>& buckets)
        : Dispatcher{owner.self_, owner.outbox_, buckets}, transport_{owner.transport_} {}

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
