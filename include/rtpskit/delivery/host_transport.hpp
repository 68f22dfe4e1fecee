#pragma once

// The calls that a transport on a host may have, such as waiting for input, each with a default.

#include <rtpskit/core/guid.hpp>
#include <rtpskit/transport/transport.hpp>

namespace rtpskit::detail {

/// The optional calls of a transport, for code that is no template. `transport.hpp` describes them.
class HostTransport {
 public:
  virtual bool can_wait() const = 0;
  virtual bool receive_now() = 0;
  virtual void wait_for_input(Instant limit) = 0;
  virtual bool has_backlog() const = 0;
  virtual bool has_loop() const = 0;
  virtual bool is_in_handler() const = 0;
  virtual Instant coarse_now() const = 0;
  virtual bool shares_thread_with(const GuidPrefix& participant) const = 0;
  virtual bool has_own_thread() const = 0;
  virtual bool is_inherited() const = 0;
  virtual PayloadSharing* payload_sharing() const = 0;

 protected:
  ~HostTransport() = default;
};

/// Gives a default for each call that `Transport` lacks.
template <class Transport>
class HostTransportFor final : public HostTransport {
 public:
  HostTransport& bind(Transport& transport) {
    transport_ = &transport;
    return *this;
  }

 private:
  bool can_wait() const override { return TransportWaiting<Transport>; }

  bool receive_now() override {
    if constexpr (TransportWaiting<Transport>) return transport_->receive_now();
    return false;
  }

  void wait_for_input([[maybe_unused]] Instant limit) override {
    if constexpr (TransportWaiting<Transport>) transport_->wait_for_input(limit);
  }

  bool has_backlog() const override {
    if constexpr (TransportWaiting<Transport>) return transport_->has_backlog();
    return false;
  }

  bool has_loop() const override {
    if constexpr (TransportHandlers<Transport>) return transport_->has_loop();
    return false;
  }

  bool is_in_handler() const override {
    if constexpr (TransportHandlers<Transport>) return transport_->is_in_handler();
    return false;
  }

  Instant coarse_now() const override {
    if constexpr (requires { transport_->coarse_now(); }) return transport_->coarse_now();
    return transport_->now();
  }

  bool shares_thread_with([[maybe_unused]] const GuidPrefix& participant) const override {
    if constexpr (requires { transport_->shares_thread_with(participant); })
      return transport_->shares_thread_with(participant);
    return false;
  }

  bool has_own_thread() const override {
    return requires { requires Transport::has_own_thread; };
  }

  bool is_inherited() const override {
    if constexpr (requires { transport_->is_inherited(); }) return transport_->is_inherited();
    return false;
  }

  PayloadSharing* payload_sharing() const override {
    if constexpr (requires { transport_->payload_sharing(); }) return transport_->payload_sharing();
    return nullptr;
  }

  Transport* transport_ = nullptr;
};

}  // namespace rtpskit::detail
