#pragma once

#include <rtpskit/dispatch/participant_base.hpp>

namespace rtpskit::detail {

/// Owns a transport, and the outbox and dispatcher on it.
template <TransportPolicy Transport>
class ParticipantCore : public ParticipantBase<Transport> {
 protected:
  ParticipantCore(Transport&& transport, Buckets& buckets, std::span<Schedule::Level> levels,
                  const GuidPrefix& prefix = {})
      : own_transport_{std::move(transport)},
        outbox_{own_transport_, outbox_memory_, self_.prefix},
        own_dispatcher_{*this, buckets, levels} {
    this->bind(own_transport_, own_dispatcher_);
    self_.prefix = prefix;
    // A prefix begins with the vendor id (RTPS 2.3 §9.3.1.5), which is all zero.
    if (prefix == GuidPrefix{}) copy_bytes(own_transport_.unique_id(), &self_.prefix.bytes[2]);
    own_transport_.attach(own_dispatcher_);
  }
  ~ParticipantCore() { own_dispatcher_.close_now(); }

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

  class TransportDispatcher final : public Lifecycle {
   public:
    TransportDispatcher(ParticipantCore& owner, Buckets& buckets, std::span<Schedule::Level> levels)
        : Lifecycle{owner.self_, owner.outbox_, buckets, levels}, transport_{owner.own_transport_} {
      if constexpr (is_hosted) *host_transport_ = &optional_calls_->bind(transport_);
    }

   private:
    Instant now() override { return transport_.now(); }
    std::optional<Timestamp> wall_time() override { return transport_.wall_time(); }
    bool receive_waiting() override { return transport_.receive(); }
    void wake_at(Instant deadline) override { transport_.wake_at(deadline); }
    void detach_transport() override { transport_.detach(); }

    Transport& transport_;
    [[no_unique_address]] HostOnly<HostTransportFor<Transport>> optional_calls_;
  };

  Transport own_transport_;
  Peer self_;
  OutboxMemory outbox_memory_;
  TransportOutbox outbox_;
  TransportDispatcher own_dispatcher_;
};

}  // namespace rtpskit::detail
