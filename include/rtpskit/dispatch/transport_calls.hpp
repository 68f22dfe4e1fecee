#pragma once

// A transport behind virtual functions, so that the dispatcher and its parts need not be templates.

#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/delivery/host_transport.hpp>
#include <rtpskit/transport/transport.hpp>

namespace rtpskit::detail {

/// Whether a participant can end. One with discovery is also closed if its options are refused.
inline constexpr bool can_close = enabled<Capability::closing> || enabled<Capability::discovery>;

/// The calls that every transport has. `transport/transport.hpp` describes them.
class TransportCalls {
 public:
  virtual Instant now() = 0;
  virtual std::optional<Timestamp> wall_time() = 0;
  virtual std::size_t send(std::span<const OutgoingDatagram> batch) = 0;
  virtual bool receive() = 0;
  virtual void wake_at(Instant deadline) = 0;
  virtual void detach() = 0;

  /// The optional calls, which only a host uses.
  HostTransport& host() const { return **host_; }
  /// Null unless the transport can pass payloads by reference.
  PayloadSharing* payload_sharing() const { return has_payload_buffers ? host().payload_sharing() : nullptr; }

 protected:
  ~TransportCalls() = default;

  [[no_unique_address]] HostOnly<HostTransport*> host_;
};

/// Owns a transport.
template <class Transport>
class TransportHolder final : public TransportCalls {
 public:
  explicit TransportHolder(Transport&& transport) : transport_{std::move(transport)} {
    if constexpr (is_hosted) *host_ = &optional_calls_->bind(transport_);
  }

  Transport& get() { return transport_; }

 private:
  Instant now() override { return transport_.now(); }
  std::optional<Timestamp> wall_time() override { return transport_.wall_time(); }
  std::size_t send(std::span<const OutgoingDatagram> batch) override { return transport_.send(batch); }
  bool receive() override { return transport_.receive(); }
  void wake_at(Instant deadline) override { transport_.wake_at(deadline); }
  void detach() override {
    if constexpr (can_close) transport_.detach();
  }

  [[no_unique_address]] HostOnly<HostTransportFor<Transport>> optional_calls_;
  Transport transport_;
};

}  // namespace rtpskit::detail
