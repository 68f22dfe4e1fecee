#pragma once

// The TypeInformation in an endpoint's announcement (XTypes 1.3 §7.6.3.2), as far as firmware needs it. It is
// a mutable struct in XCDR2 with no encapsulation header, in the byte order of the announcement. Its two
// members identify the endpoint's type, once minimal and once complete.

#include <algorithm>
#include <array>
#include <bit>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/capabilities.hpp>
#include <string_view>

namespace rtpskit::detail {

/// The capabilities with which an endpoint announces its type.
inline constexpr Capability type_capabilities = Capability::hosted | Capability::type_ids;
/// A host fetches and compares the types themselves. Firmware compares only their ids.
inline constexpr bool compares_type_ids = enabled<Capability::type_ids> && !is_hosted;

inline constexpr std::uint32_t minimal_member_id = 0x1001;
inline constexpr std::uint32_t complete_member_id = 0x1002;

/// 0xf1 for minimal or 0xf2 for complete, and then the start of the MD5 of the type object.
using TypeIdBytes = std::array<std::uint8_t, 15>;

struct TypeWithDependencies {
  TypeIdBytes id{};
  std::uint32_t object_size = 0;
  /// How many other type objects it uses, or -1 if that is unknown.
  std::int32_t dependencies = -1;
};

/// The dependencies are counted but not listed, so it has one size for any type. A peer that fetches the type
/// finds their ids in it.
using TypeInformation = std::array<std::uint8_t, 100>;

constexpr TypeInformation write_type_information(const TypeWithDependencies& minimal,
                                                 const TypeWithDependencies& complete,
                                                 ByteOrder order = native_order) {
  TypeInformation bytes{};
  auto* next = bytes.data();
  const auto write = [&](std::initializer_list<std::uint32_t> words) {
    for (const std::uint32_t word : words) {
      for (unsigned i = 0; i < 4; ++i)
        *next++ = static_cast<std::uint8_t>(word >> 8 * (order == ByteOrder::little ? i : 3 - i));
    }
  };
  const auto write_member = [&](std::uint32_t id, const TypeWithDependencies& type) {
    constexpr std::uint32_t has_length = std::uint32_t{4} << 28U;
    // The EMHEADER and its length, and the DHEADERs of the member and of its id with the size.
    write({id | has_length, 40, 36, 20});
    next = std::ranges::copy(type.id, next).out + 1;
    // The last two are the DHEADER and the length of the empty list.
    write({type.object_size, static_cast<std::uint32_t>(type.dependencies), 4, 0});
  };
  write({sizeof(TypeInformation) - 4});
  write_member(minimal_member_id, minimal);
  write_member(complete_member_id, complete);
  return bytes;
}

/// Not defined, so that a call stops the compilation with this name.
void type_ids_must_be_the_60_hex_digits_that_type_ids_of_returns();

/// For `Topic::type_ids`, which has the minimal id and then the complete one.
consteval TypeInformation type_information_of(std::string_view ids) {
  constexpr std::string_view digits = "0123456789abcdef";
  if (ids.size() != 60 || ids.find_first_not_of(digits) != std::string_view::npos || !ids.starts_with("f1") ||
      ids.substr(30, 2) != "f2")
    type_ids_must_be_the_60_hex_digits_that_type_ids_of_returns();
  std::array<TypeWithDependencies, 2> types;
  for (std::size_t i = 0; i < 30; ++i) {
    types.at(i / 15).id.at(i % 15) =
        static_cast<std::uint8_t>(digits.find(ids[2 * i]) * 16 + digits.find(ids[2 * i + 1]));
  }
  return write_type_information(types[0], types[1]);
}

/// Empty if there is none. Every implementation puts it first, with or without a length after the EMHEADER.
inline ByteView minimal_id_in(ByteView information) {
  for (const std::size_t offset : {16U, 20U}) {
    if (information.size() >= offset + sizeof(TypeIdBytes) && information[offset] == 0xf1)
      return information.subspan(offset, sizeof(TypeIdBytes));
  }
  return {};
}

}  // namespace rtpskit::detail
