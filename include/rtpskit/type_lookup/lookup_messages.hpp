#pragma once

// The request and reply of the type lookup service's operation `getTypes` (XTypes 1.3 §7.6.3.3.3), each
// behind the header of DDS-RPC. A client finds a type's dependencies in its objects, so it needs no other.

#include <rtpskit/cdr/members.hpp>
#include <rtpskit/core/text.hpp>
#include <rtpskit/xtypes/type_id.hpp>

namespace rtpskit::xtypes::detail {

/// The hashes of the names `getTypes`, `type_ids` and `types`.
inline constexpr std::uint32_t get_types_operation = 0x018252d3;
inline constexpr std::uint32_t type_ids_member = 0x0c536065;
inline constexpr std::uint32_t types_member = 0x02804ad1;

/// DDS-RPC's SampleIdentity, by which a reply names its request.
struct RequestId {
  std::array<std::uint8_t, 16> writer{};
  std::uint32_t high = 0;
  std::uint32_t low = 0;
};

struct TypesRequest {
  RequestId id;
  std::vector<TypeId> types;
};

inline std::array<std::uint8_t, 16> octets_of(const Guid& guid) {
  std::array<std::uint8_t, 16> octets{};
  std::ranges::copy(guid.prefix.bytes, octets.begin());
  store(&octets[guid.prefix.bytes.size()], static_cast<std::uint32_t>(guid.entity), ByteOrder::big);
  return octets;
}

/// Reads a mutable struct of which only one member counts: a sequence. `read_one` reads an element, and
/// returns whether the next can be found.
void read_listed(cdr::Reader& in, std::uint32_t wanted, const auto& read_one) {
  const auto read_sequence = [&] {
    for (std::size_t left = in.length(1); left > 0 && read_one();) --left;
  };
  in.delimited([&] {
    cdr::detail::read_members(in, [&](std::uint32_t member) {
      if (member == wanted) in.delimited(read_sequence);
      return member == wanted;
    });
  });
}

inline Bytes write_request(const TypesRequest& request, const GuidPrefix& server) {
  ByteWriter out;
  // The name of the service's instance ends with the GUID of its participant.
  out.write(request.id.writer, request.id.high, request.id.low,
            "dds.builtin.TOS." + to_string(server) + "000001c1");
  out.delimited([&] {
    out.write(get_types_operation);
    out.delimited([&] {
      out.member(type_ids_member,
                 [&] { out.sequence(request.types, [&](const TypeId& id) { id.write(out); }); });
    });
  });
  return out.take_payload(Extensibility::final);
}

/// It has no types if it is malformed, or is for another operation.
inline TypesRequest read_request(ByteView payload) {
  TypesRequest request;
  cdr::Reader in{payload};
  in.read(request.id.writer, request.id.high, request.id.low);
  in.string();
  in.delimited([&] {
    if (in.number<std::uint32_t>() != get_types_operation) return;
    read_listed(in, type_ids_member, [&] {
      const std::optional<TypeId> id = TypeId::read(in);
      if (id) request.types.push_back(*id);
      return id.has_value();
    });
  });
  return in.ok() && in.representation() == Representation::xcdr2 ? request : TypesRequest{};
}

inline Bytes write_reply(const RequestId& request, std::span<const TypeObject* const> objects) {
  constexpr std::uint32_t success = 0;
  ByteWriter out;
  const auto write_pair = [&](const TypeObject* object) {
    object->id.write(out);
    out.align(4);
    out.octets(object->bytes);
  };
  out.write(request.writer, request.high, request.low, success);
  out.delimited([&] {
    out.write(get_types_operation);
    out.delimited([&] {
      out.write(success);
      out.delimited([&] { out.member(types_member, [&] { out.sequence(objects, write_pair); }); });
    });
  });
  return out.take_payload(Extensibility::final);
}

/// Reads a TypeIdentifierTypeObjectPair, and calls `take(id, object)`. False if there is none.
bool read_pair(cdr::Reader& in, const auto& take) {
  const std::optional<TypeId> id = TypeId::read(in);
  if (!id) return false;
  cdr::Reader ahead = in;
  const std::size_t size = ahead.length(1);
  const ByteView object = in.bytes(4 + size, 4);
  if (!in.ok() || !ahead.ok()) return false;
  take(*id, object);
  return true;
}

/// Calls `take(id, object)` for each type object. Their hashes vouch for them, so it does not matter which
/// request they answer.
void read_reply(ByteView payload, const auto& take) {
  cdr::Reader in{payload};
  RequestId request;
  in.read(request.writer, request.high, request.low);
  if (in.number<std::uint32_t>() != 0 || in.representation() != Representation::xcdr2) return;
  in.delimited([&] {
    if (in.number<std::uint32_t>() != get_types_operation) return;
    in.delimited([&] {
      if (in.number<std::uint32_t>() == 0) read_listed(in, types_member, [&] { return read_pair(in, take); });
    });
  });
}

}  // namespace rtpskit::xtypes::detail
