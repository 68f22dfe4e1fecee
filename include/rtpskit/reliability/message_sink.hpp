#pragma once

// Where machines write their submessages. They do no I/O: a sink lends them room in a message, and refuses
// when the endpoint has used its share or the link is full. A machine then stops where it is and loses
// nothing.

#include <rtpskit/core/time.hpp>
#include <rtpskit/reliability/proxy.hpp>
#include <rtpskit/wire/message_builder.hpp>

namespace rtpskit::detail {

/// What a datagram holds beside the payload of one DATA, if that has no inline QoS.
inline constexpr std::size_t datagram_overhead =
    wire::header_size + wire::info_dst_size + wire::stamped_data_size;

/// What `Machine::produce` returns when the sink refused before its work was done.
inline constexpr Instant more_to_send = long_ago;

/// What became of a DATA whose payload was to be passed by reference.
enum class ByReference : std::uint8_t { sent, refused, unavailable };

/// A DATA that is too large for a datagram, and the buffer that holds its payload, if one does.
struct LargeData {
  wire::Route route;
  const wire::OutgoingData& data;
  PayloadBuffer* buffer = nullptr;
};

/// Lends a machine room in an outgoing message.
class MessageSink {
 public:
  /// A message to that participant with room for `size` more bytes, valid until the next call. Null if
  /// refused.
  virtual wire::MessageBuilder* open(const Locator& locator, const GuidPrefix& prefix, std::size_t size) = 0;
  /// Sends a DATA of any size in one message, if the path to that locator can carry a reference.
  RTPSKIT_HOST_VIRTUAL ByReference send_by_reference(const Locator& /*locator*/, const GuidPrefix& /*prefix*/,
                                                     const LargeData& /*large*/) {
    return ByReference::unavailable;
  }
  /// The largest size that `open` takes.
  std::size_t capacity() const { return capacity_; }

  template <class Submessage>
  bool send(const Locator& locator, const GuidPrefix& prefix, wire::Route route,
            const Submessage& submessage) {
    wire::MessageBuilder* message = open(locator, prefix, wire::size_of(submessage));
    if (message != nullptr) message->add(route, submessage);
    return message != nullptr;
  }

 protected:
  /// Submessages are aligned to four bytes, and their lengths have 16 bits.
  static constexpr std::size_t usable_size(std::size_t datagram_size) {
    return std::min<std::size_t>(datagram_size, 0xffff) & ~std::size_t{3};
  }

  explicit MessageSink(std::size_t datagram_size)
      : capacity_{usable_size(datagram_size) - wire::header_size - wire::info_dst_size} {}
  ~MessageSink() = default;

 private:
  std::size_t capacity_;
};

/// Lets so many bytes through to another sink, and the rest of the submessage that exceeds them.
class MeteredSink final : public MessageSink {
 public:
  MeteredSink(MessageSink& sink, std::size_t allowance)
      : MessageSink{sink}, sink_{sink}, allowance_{allowance} {}

  wire::MessageBuilder* open(const Locator& locator, const GuidPrefix& prefix, std::size_t size) override {
    is_exhausted = used >= allowance_;
    wire::MessageBuilder* message = is_exhausted ? nullptr : sink_.open(locator, prefix, size);
    if (message != nullptr) used += size;
    return message;
  }

  ByReference send_by_reference(const Locator& locator, const GuidPrefix& prefix,
                                const LargeData& large) RTPSKIT_HOST_OVERRIDE {
    is_exhausted = used >= allowance_;
    const ByReference outcome =
        is_exhausted ? ByReference::refused : sink_.send_by_reference(locator, prefix, large);
    if (outcome == ByReference::sent) used += PayloadBuffer::cost_of(large.data.payload.size());
    return outcome;
  }

  std::size_t used = 0;
  /// The last refusal was this sink's own, and not that of the one behind it.
  bool is_exhausted = false;

 private:
  MessageSink& sink_;
  std::size_t allowance_;
};

/// Where one of a writer's submessages goes. The prefix and the reader are unknown where several may hear it.
struct Addressee {
  const Locator& locator;
  const Peer& peer;
  EntityId reader = EntityId::unknown;
  bool reliable = false;
  bool expects_inline_qos = false;
  bool lacks_xcdr2 = false;

  /// What is left for RTPS in the 1,024 bytes of a peer that `reads_one_buffer`, with a margin for link
  /// headers.
  static constexpr std::size_t one_buffer_bytes = 960;

  static Addressee of(const Proxy& remote) { return at(*remote.locator, remote); }
  RTPSKIT_SHARED static Addressee at(const Locator& where, const Proxy& remote) {
    return {where,
            *remote.peer,
            remote.entity,
            enabled<Capability::fragmentation> && remote.reliable,
            remote.expects_inline_qos,
            enabled<Capability::transcoding> && !remote.has_xcdr2};
  }

  template <class Submessage>
  bool send(MessageSink& sink, EntityId writer, const Submessage& submessage) const {
    wire::MessageBuilder* message = sink.open(locator, peer.prefix, wire::size_of(submessage));
    if (message == nullptr) return false;
    message->add({reader, writer}, submessage);
    if (enabled<Capability::other_vendors> && peer.quirks->reads_one_buffer)
      message->limit_to(one_buffer_bytes);
    return true;
  }
};

}  // namespace rtpskit::detail
