#pragma once

// The receiving end of a connection. It maps the sender's ring and segments, and turns records into
// datagrams. Anything invalid ends the connection, after which the sender uses UDP.

#include <rtpskit/transport/shm/borrowed_payloads.hpp>
#include <rtpskit/transport/shm/control.hpp>

namespace rtpskit::detail::shm {

class Inbound {
 public:
  /// A datagram, and the payload that it refers to.
  struct Input {
    RingReader::Record record;
    BufferRef buffer;
  };

  /// `hello` came through `socket`, with the memory of the ring. `status` tells whether that can be used.
  /// `forks` counts the forks of this process.
  Inbound(ControlSocket socket, const Locator& source, const Descriptor& ring,
          const std::atomic<std::uint64_t>& forks)
      : socket_{std::move(socket)},
        source_{source},
        mapping_{map_foreign(MemoryKind::ring, ring, sizeof(RingMemory))},
        payloads_{std::make_shared<BorrowedPayloads>(forks)} {
    if (mapping_ != nullptr && size_of(mapping_) == sizeof(RingMemory)) {
      ring_.emplace(*reinterpret_cast<RingMemory*>(mapping_.get()));
    } else {
      status_ = Status::no_resources;
    }
  }

  const ControlSocket& socket() const { return socket_; }
  const Locator& source() const { return source_; }

  Status status() const { return status_; }
  bool has_input() const { return ring_ && !ring_->is_empty(); }
  /// What a sender wrote before its end is still delivered.
  bool is_finished() const { return status_ != Status::connected && !has_input(); }

  /// Asks to be woken by the next datagram. Check `has_input` after it.
  void announce_sleep() {
    if (ring_) ring_->announce_sleep();
  }

  /// Reads a bounded number of the sender's messages, and notices its end.
  void read_socket() {
    for (std::size_t count = 0; count < max_messages && status_ == Status::connected; ++count) {
      const ControlSocket::Received received = socket_.receive();
      if (received.has_ended) status_ = Status::ended;
      if (!received.message) return;
      const Message& message = *received.message;
      if (message.kind == Message::Kind::segment_freed) {
        payloads_->remove_segment(message.value);
      } else if (message.kind != Message::Kind::segment) {
        fail(Status::malformed);
      } else if (!ring_ || !ring_->populate_releases() ||
                 !payloads_->add_segment(message.value, received.files[0])) {
        fail(Status::no_resources);
      }
    }
  }

  /// False if there is nothing.
  bool read(Input& input) {
    const RingReader::Outcome outcome = ring_ ? ring_->read(input.record) : RingReader::Outcome::empty;
    if (outcome == RingReader::Outcome::malformed) fail(Status::malformed);
    if (outcome != RingReader::Outcome::record) return false;
    const Reference& reference = input.record.reference;
    if (reference.size == 0) return true;
    // The segment was sent before the record was written.
    if (!payloads_->has_segment(reference.segment)) read_socket();
    if (ring_) input.buffer = payloads_->borrow(reference);
    if (ring_ && input.buffer == nullptr) fail(Status::malformed);
    return input.buffer != nullptr;
  }

  /// Tells the sender of the payloads that have ended here.
  void return_payloads() {
    payloads_->return_ended([this](Release release) {
      if (ring_) ring_->release(release);
    });
  }

 private:
  /// More than a socket's buffer holds, and a bound for a flood.
  static constexpr std::size_t max_messages = 1024;

  void fail(Status cause) {
    status_ = cause;
    ring_.reset();
  }

  ControlSocket socket_;
  Locator source_;
  Mapping mapping_;
  /// Empty once the connection has failed.
  std::optional<RingReader> ring_;
  std::shared_ptr<BorrowedPayloads> payloads_;
  Status status_ = Status::connected;
};

}  // namespace rtpskit::detail::shm
