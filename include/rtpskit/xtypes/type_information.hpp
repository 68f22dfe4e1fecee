#pragma once

// Makes the TypeInformation of a type, and reads that of any peer. qos/type_information.hpp has its layout.

#include <rtpskit/cdr/members.hpp>
#include <rtpskit/qos/type_information.hpp>
#include <rtpskit/xtypes/type_object_writer.hpp>

namespace rtpskit::xtypes {
namespace detail {

/// The first object of each list is the endpoint's own type. Empty if there are none.
inline Bytes type_information_for(std::span<const TypeObject> minimal, std::span<const TypeObject> complete,
                                  ByteOrder order = native_order) {
  if (minimal.empty()) return {};
  const auto summary_of = [](std::span<const TypeObject> objects) {
    const TypeObject& own = objects.front();
    return TypeWithDependencies{own.id.bytes(), static_cast<std::uint32_t>(own.bytes.size()),
                                static_cast<std::int32_t>(objects.size() - 1)};
  };
  const TypeInformation bytes = write_type_information(summary_of(minimal), summary_of(complete), order);
  return {bytes.begin(), bytes.end()};
}

/// What rtpskit sends its own kind, in a third of the bytes: the complete id alone. It is still a
/// TypeInformation, whose mutable struct lacks a member, and whose appendable ones end early.
inline Bytes short_type_information_for(const TypeId& complete) {
  // With this length code, the member's DHEADER is its length too.
  constexpr std::uint32_t starts_with_length = std::uint32_t{5} << 28U;
  ByteWriter out;
  out.delimited([&] {
    out.write(complete_member_id | starts_with_length);
    out.delimited([&] {
      out.delimited([&] {
        complete.write(out);
        out.align(4);
      });
    });
  });
  return out.take();
}

/// The identifiers of an endpoint's own type. Both are empty if its information cannot be read.
struct AnnouncedIds {
  std::optional<TypeId> minimal;
  std::optional<TypeId> complete;

  /// The one to fetch.
  const std::optional<TypeId>& best() const { return complete ? complete : minimal; }
};

inline AnnouncedIds read_type_information(ByteView information) {
  if (information.size() < sizeof(std::uint32_t)) return {};
  // A stored announcement has lost its byte order. The DHEADER shows it, since a parameter is below 64 KiB.
  const bool is_little = load<std::uint32_t>(information.data(), ByteOrder::little) <= UINT16_MAX;
  cdr::Reader in{information, Representation::xcdr2, is_little ? ByteOrder::little : ByteOrder::big};
  AnnouncedIds ids;
  in.delimited([&] {
    cdr::detail::read_members(in, [&](std::uint32_t member) {
      if (member != minimal_member_id && member != complete_member_id) return false;
      std::optional<TypeId>& id = member == minimal_member_id ? ids.minimal : ids.complete;
      in.delimited([&] { in.delimited([&] { id = TypeId::read(in); }); });
      return true;
    });
  });
  return in.ok() ? ids : AnnouncedIds{};
}

/// As `Topic::type_ids` has them. Empty unless both are known.
inline std::string to_text(const AnnouncedIds& ids) {
  return ids.minimal && ids.complete ? hex(ids.minimal->bytes()) + hex(ids.complete->bytes()) : "";
}

}  // namespace detail

/// Returns what `Topic::type_ids` must be for that type. It is empty for a type that is not announced.
inline std::string type_ids_of(const Type& type) {
  using detail::TypeObjectWriter;
  return to_text(detail::read_type_information(
      detail::type_information_for(TypeObjectWriter::objects_of(type, detail::Equivalence::minimal),
                                   TypeObjectWriter::objects_of(type, detail::Equivalence::complete))));
}

}  // namespace rtpskit::xtypes
