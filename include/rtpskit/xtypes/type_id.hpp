#pragma once

// How XTypes 1.3 names a type on the wire (§7.3.4). A TypeIdentifier spells out a primitive, a string or a
// plain collection. Any other type has a TypeObject, and its identifier is the hash of that.

#include <compare>
#include <optional>
#include <rtpskit/core/text.hpp>
#include <rtpskit/xtypes/byte_writer.hpp>

namespace rtpskit::xtypes::detail {

/// A minimal type object has what matching needs. A complete one has the names too.
enum class Equivalence : std::uint8_t { minimal = 0xf1, complete = 0xf2, both = 0xf3 };

/// The first byte of the identifiers that spell out a string or collection. Each has a large form, which is
/// one higher and has bounds of 32 bits in place of 8.
namespace identifier {
inline constexpr std::uint8_t string8 = 0x70;
inline constexpr std::uint8_t string16 = 0x72;
inline constexpr std::uint8_t sequence = 0x80;
inline constexpr std::uint8_t array = 0x90;
inline constexpr std::uint8_t map = 0xa0;
inline constexpr std::uint8_t large = 1;
}  // namespace identifier

/// MemberFlag and TypeFlag. The lowest three bits of the latter are one for each `Extensibility`.
namespace flag {
inline constexpr std::uint16_t discards_invalid = 1U << 0U;
inline constexpr std::uint16_t external = 1U << 2U;
inline constexpr std::uint16_t optional = 1U << 3U;
inline constexpr std::uint16_t must_understand = 1U << 4U;
inline constexpr std::uint16_t key = 1U << 5U;
inline constexpr std::uint16_t default_case = 1U << 6U;
inline constexpr std::uint16_t nested = 1U << 3U;
inline constexpr std::uint16_t autoid_hash = 1U << 4U;
}  // namespace flag

template <std::size_t Size>
std::array<std::uint8_t, Size> start_of_md5(ByteView bytes) {
  cdr::detail::Md5 md5;
  md5.update(bytes);
  std::array<std::uint8_t, Size> start{};
  std::copy_n(md5.finish().begin(), Size, start.begin());
  return start;
}

/// All that a minimal type object has of a member's name. Names are compared by it.
using NameHash = std::array<std::uint8_t, 4>;

inline NameHash name_hash_of(const Member& member) {
  return member.name_hash ? *member.name_hash : start_of_md5<4>(bytes_of(member.name));
}

/// The identifier of a type that has a type object.
struct TypeId {
  Equivalence kind{};
  std::array<std::uint8_t, 14> hash{};

  static TypeId of(Equivalence kind, ByteView object) { return {kind, start_of_md5<14>(object)}; }

  /// Empty for another kind of identifier, whose length is unknown. So `in` cannot be used after that.
  static std::optional<TypeId> read(cdr::Reader& in) { return read_after(in.number<std::uint8_t>(), in); }

  static std::optional<TypeId> read_after(std::uint8_t first, cdr::Reader& in) {
    TypeId id{Equivalence{first}};
    if (id.kind != Equivalence::minimal && id.kind != Equivalence::complete) return std::nullopt;
    in.read(id.hash);
    return in.ok() ? std::optional{id} : std::nullopt;
  }

  std::array<std::uint8_t, 15> bytes() const {
    std::array<std::uint8_t, 15> all{static_cast<std::uint8_t>(kind)};
    std::ranges::copy(hash, all.begin() + 1);
    return all;
  }

  void write(ByteWriter& out) const { out.write(bytes()); }

  friend auto operator<=>(const TypeId&, const TypeId&) = default;
};

struct TypeObject {
  TypeId id;
  /// In little-endian XCDR2, from its DHEADER on.
  Bytes bytes;
};

}  // namespace rtpskit::xtypes::detail
