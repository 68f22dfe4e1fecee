#pragma once

#include <rtpskit/reliability/machine.hpp>
#include <rtpskit/ros2/body.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/wire/parameter_list.hpp>

// ROS's two ways to tie a reply to its request. They share topic and type names, so each would misparse the
// other's samples.

namespace rtpskit::ros2::detail {

enum class Dialect : std::uint8_t {
  /// rmw_fastrtps: a related sample identity in the inline QoS, as in DDS-RPC, and a plain payload.
  fast_dds,
  /// rmw_cyclonedds: a client's id and a number before the body.
  cyclone,
};

/// Returns a peer's dialect. Every implementation but Cyclone DDS, rtpskit included, gets that of DDS-RPC.
inline Dialect dialect_of(const Proxy& remote) {
  return remote.peer->quirks->has_service_header_in_payload ? Dialect::cyclone : Dialect::fast_dds;
}

struct CycloneHeader {
  std::uint64_t client = 0;
  std::uint64_t number = 0;
};

struct SampleIdentity {
  Guid guid;
  /// Zero stands for SEQUENCENUMBER_UNKNOWN.
  SequenceNumber number;
};

/// Writes the related sample identity under both parameter ids. Fast DDS 2.6 knows only the early one, and
/// 2.14 ignores that from other vendors.
inline void write_related_identity(const SampleIdentity& related, wire::ParameterListWriter& list) {
  using enum wire::ParameterId;
  constexpr SequenceNumber unknown{std::uint64_t{0xffffffffU} << 32U};
  for (const wire::ParameterId id : {related_sample_identity, early_related_sample_identity}) {
    wire::FieldWriter& value = list.add(id);
    value.guid(related.guid);
    value.sequence_number(related.number.value != 0 ? related.number : unknown);
  }
}

/// Returns the related sample identity in an inline QoS, or all zeros.
inline SampleIdentity related_identity_in(const wire::FieldReader& inline_qos) {
  using enum wire::ParameterId;
  for (wire::ParameterListReader list{inline_qos}; list.next();) {
    if (list.id() != related_sample_identity && list.id() != early_related_sample_identity) continue;
    const SampleIdentity related{list.value().guid(), list.value().sequence_number_or_zero()};
    if (list.value().ok()) return related;
  }
  return {};
}

/// The addressee of a request or reply, and its identity in either dialect.
struct Address {
  Dialect dialect = Dialect::fast_dds;
  /// The participant that is sent it. The unknown prefix stands for all of that dialect.
  GuidPrefix participant{};
  CycloneHeader header{};
  SampleIdentity related{};

  /// Whether the two replies go to the same client.
  bool has_client_of(const Address& other) const {
    return related.guid == other.related.guid && header.client == other.header.client;
  }
};

/// The sample type of a service's topics, whose payloads have up to `MaxSize` bytes. A received one keeps its
/// payload undecoded, since the layout depends on its writer's vendor.
template <std::size_t MaxSize>
struct Envelope {
  Address address{};
  Body body{};
  ByteView payload{};
};

/// Returns a reader at the body of a received payload, and sets the header if the dialect has one.
inline cdr::Reader open_envelope(ByteView payload, Dialect dialect, HostDialect cdr_dialect,
                                 CycloneHeader& header) {
  cdr::Reader in = fields_of(payload, cdr_dialect);
  if (dialect == Dialect::cyclone) in.read(header.client, header.number);
  return in;
}

/// Writes a request or reply in the dialect of its address.
struct AddressedFields {
  const Address& address;
  const Body& body;

  void operator()(Output& out) const {
    if (address.dialect == Dialect::cyclone) out.write(address.header.client, address.header.number);
    body.write(out);
  }
};

/// The longest payload of a service's topic whose bodies are `Message`s.
template <class Storage, class Message>
inline constexpr std::size_t envelope_bytes = sample_bytes_for<Storage, Message, sizeof(CycloneHeader)>;

}  // namespace rtpskit::ros2::detail

template <std::size_t MaxSize>
struct rtpskit::Codec<rtpskit::ros2::detail::Envelope<MaxSize>> {
  using Envelope = ros2::detail::Envelope<MaxSize>;
  using Fields = ros2::detail::AddressedFields;

  static constexpr bool borrows = true;
  static constexpr std::size_t max_size = MaxSize;

  static Result<std::size_t> size(const Envelope& envelope, Representation /*as*/) {
    return ros2::detail::Body{Fields{envelope.address, envelope.body}}.payload_size();
  }

  static void serialize(const Envelope& envelope, Representation /*as*/, ByteSpan payload) {
    ros2::detail::Body{Fields{envelope.address, envelope.body}}.serialize(payload);
  }

  static Result<> deserialize(ByteView payload, Envelope& envelope) {
    envelope.payload = payload;
    return {};
  }
};
