#pragma once

// What every kind of participant owns: a transport, a dispatcher, and the buffers in which datagrams are
// built.

#include <rtpskit/dispatch/participant_base.hpp>

namespace rtpskit::detail {

template <TransportPolicy Transport>
class ParticipantCore : public ParticipantBase<Transport> {
 protected:
  /// Without a `prefix`, it takes one from the transport's `unique_id`.
  [[gnu::always_inline]] ParticipantCore(Transport&& transport, Buckets& buckets,
                                         std::span<Schedule::Level> levels, const GuidPrefix& prefix = {})
      : transport_holder_{std::move(transport)},
        own_dispatcher_{transport_holder_,
                        prefix == GuidPrefix{} ? unique_prefix() : prefix,
                        {{builders_, batch_, bytes_}, buckets, levels},
                        transport_holder_.get().datagram_size()} {
    this->bind(transport_holder_.get(), own_dispatcher_);
    transport_holder_.get().attach(own_dispatcher_);
  }
  ~ParticipantCore() { own_dispatcher_.close_now(); }

 private:
  static constexpr std::size_t datagrams = Outbox::datagrams_for(Transport::max_batch);

  /// A prefix begins with the vendor id (RTPS 2.3 §9.3.1.5), which is all zero.
  GuidPrefix unique_prefix() {
    GuidPrefix prefix;
    copy_bytes(transport_holder_.get().unique_id(), &prefix.bytes[2]);
    return prefix;
  }

  TransportHolder<Transport> transport_holder_;
  std::array<wire::MessageBuilder, datagrams> builders_;
  std::array<OutgoingDatagram, datagrams> batch_;
  std::array<std::uint8_t, datagrams * Transport::max_datagram_size> bytes_;
  Dispatcher own_dispatcher_;
};

}  // namespace rtpskit::detail
