#pragma once

#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/reliability/machine.hpp>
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
};

/// The sample type of a service's topics. A received one keeps its payload undecoded, since the layout
/// depends on its writer's vendor.
template <class Body>
struct Envelope {
  Address address{};
  const Body* body = nullptr;
  ByteView payload{};

  /// Decodes the payload. Returns false if it is malformed.
  bool open(Dialect dialect, CycloneHeader& header, Body& into) const {
    cdr::Reader in{payload};
    cdr::detail::apply_memory_allowance<Body>(in);
    if (dialect == Dialect::cyclone) in.read(header.client, header.number);
    in.read(into);
    return in.ok();
  }
};

}  // namespace rtpskit::ros2::detail

template <class Body>
struct rtpskit::Codec<rtpskit::ros2::detail::Envelope<Body>> {
  using Envelope = ros2::detail::Envelope<Body>;

  static constexpr bool borrows = true;
  static constexpr std::size_t max_size =
      cdr::end_of(max_payload_size<Body>, 1, sizeof(ros2::detail::CycloneHeader));

  static Result<std::size_t> size(const Envelope& envelope, Representation /*as*/) {
    cdr::Sizer out{Representation::xcdr1};
    cdr::detail::apply_memory_allowance<Body>(out);
    write(out, envelope);
    return out.finish();
  }

  static void serialize(const Envelope& envelope, Representation /*as*/, ByteSpan payload) {
    cdr::Writer out{payload, Representation::xcdr1};
    write(out, envelope);
    out.finish();
  }

  static Result<> deserialize(ByteView payload, Envelope& envelope) {
    envelope.payload = payload;
    return {};
  }

 private:
  static void write(auto& out, const Envelope& envelope) {
    const ros2::detail::Address& address = envelope.address;
    if (address.dialect == ros2::detail::Dialect::cyclone)
      out.write(address.header.client, address.header.number);
    out.write(*envelope.body);
  }
};
