#pragma once

// A sample type as data (XTypes 1.3 §7.2.2), for programs that learn of a type only when they run.

#include <array>
#include <optional>
#include <rtpskit/cdr/encoding.hpp>
#include <string>
#include <vector>

namespace rtpskit::xtypes {

/// The kinds of type, with their values on the wire (XTypes 1.3 §7.3.4.9.1).
enum class TypeKind : std::uint8_t {
  none = 0x00,         ///< No type, or one that XTypes is not told of.
  boolean = 0x01,      ///< `boolean`
  byte = 0x02,         ///< `octet`
  int16 = 0x03,        ///< `short`
  int32 = 0x04,        ///< `long`
  int64 = 0x05,        ///< `long long`
  uint16 = 0x06,       ///< `unsigned short`
  uint32 = 0x07,       ///< `unsigned long`
  uint64 = 0x08,       ///< `unsigned long long`
  float32 = 0x09,      ///< `float`
  float64 = 0x0a,      ///< `double`
  float128 = 0x0b,     ///< `long double`
  int8 = 0x0c,         ///< `int8`
  uint8 = 0x0d,        ///< `uint8`
  char8 = 0x10,        ///< `char`
  char16 = 0x11,       ///< `wchar`
  string8 = 0x20,      ///< `string`
  string16 = 0x21,     ///< `wstring`
  alias = 0x30,        ///< `typedef`
  enumeration = 0x40,  ///< `enum`
  bitmask = 0x41,      ///< `bitmask`
  structure = 0x51,    ///< `struct`
  union_ = 0x52,       ///< `union`
  bitset = 0x53,       ///< `bitset`
  sequence = 0x60,     ///< `sequence`
  array = 0x61,        ///< An array of one or more dimensions.
  map = 0x62,          ///< `map`
};

struct Type;

/// A field of a struct, a case of a union, an enumerator, a flag of a bitmask, or a bitfield.
struct Member {
  /// An identifier of IDL.
  std::string name;
  /// Null for an enumerator or a flag.
  const Type* type = nullptr;
  /// The member id of a field or case.
  std::uint32_t id = 0;
  /// An enumerator's value, or the position of a flag or of a bitfield's lowest bit.
  std::int32_t value = 0;
  /// The values of the discriminator that select a case.
  std::vector<std::int32_t> labels{};
  /// `@key`
  bool is_key = false;
  /// `@optional`
  bool is_optional = false;
  /// `@must_understand`
  bool must_understand = false;
  /// A union's default case.
  bool is_default = false;
  /// `@external`, which does not change the bytes.
  bool is_external = false;
  /// The bits of a bitfield.
  std::uint8_t width = 0;
  /// Set if `name` is made up, because a peer has given only this hash of the real one.
  std::optional<std::array<std::uint8_t, 4>> name_hash{};
};

/// One type. It borrows the types within it, which last as long as the outermost one does.
struct Type {
  /// Tells which of the other members have a meaning.
  TypeKind kind = TypeKind::none;
  /// With its modules, as in `swarm::Pose`. Primitives, strings and collections have none.
  std::string name{};
  /// Of a struct, union, enum or bitmask.
  Extensibility extensibility = Extensibility::final;
  /// `@nested`: the type is not for a topic.
  bool is_nested = false;
  /// `@autoid(HASH)`: the ids of its members are made from their names.
  bool hashes_ids = false;
  /// The longest string, sequence or map, where 0 means no limit; or the bits of an enum, bitmask or bitset.
  std::uint32_t bound = 0;
  /// Of an array.
  std::vector<std::uint32_t> dimensions{};
  /// The element of a sequence or array, the value of a map, or what an alias stands for.
  const Type* element = nullptr;
  /// Of a map.
  const Type* key = nullptr;
  /// Of a union.
  const Type* discriminator = nullptr;
  /// The struct from which this one inherits, if any.
  const Type* base = nullptr;
  /// In the order of the payload, so a base's come first.
  std::vector<Member> members{};
};

/// Why a type or a sample cannot be used.
struct Problem {
  /// The path to the member, as in `pose.points[3].x`. It is empty for the sample as a whole.
  std::string place;
  /// What is wrong there.
  std::string cause;
};

/// Returns the place and the cause in one line.
inline std::string to_string(const Problem& problem) {
  return problem.place.empty() ? problem.cause : problem.place + ": " + problem.cause;
}

namespace detail {

using namespace rtpskit::detail;

using Bytes = std::vector<std::uint8_t>;

/// The limit of XTypes on the name of a type or member.
inline constexpr std::size_t max_type_name_size = 256;

/// The member id of a mutable union's discriminator.
inline constexpr std::uint32_t discriminator_id = 0;

/// An identifier of IDL, or with `may_have_modules` several that are joined by `::`. So a name from the
/// network can be printed as it is.
inline bool is_idl_name(std::string_view name, bool may_have_modules) {
  const std::size_t end = may_have_modules ? name.find("::") : std::string_view::npos;
  if (end != std::string_view::npos)
    return is_idl_name(name.substr(0, end), false) && is_idl_name(name.substr(end + 2), true);
  constexpr std::string_view allowed = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";
  return !name.empty() && name.front() > '9' && name.find_first_not_of(allowed) == std::string_view::npos;
}

/// Stands for a name that is unknown.
inline std::string unnamed_member(std::size_t number) { return "member_" + std::to_string(number); }

inline const Type& without_aliases(const Type& type) {
  return type.kind == TypeKind::alias ? without_aliases(*type.element) : type;
}

/// Zero for any other kind than a primitive.
constexpr std::size_t primitive_size(TypeKind kind) {
  using enum TypeKind;
  // clang-format off
  switch (kind) {
    case boolean: case byte: case int8: case uint8: case char8: return 1;
    case int16: case uint16: case char16: return 2;
    case int32: case uint32: case float32: return 4;
    case int64: case uint64: case float64: return 8;
    case float128: return 16;
    default: return 0;
  }
  // clang-format on
}

inline bool is_enumerated(const Type& type) {
  return type.kind == TypeKind::enumeration || type.kind == TypeKind::bitmask;
}

inline bool is_floating(const Type& type) {
  return type.kind == TypeKind::float32 || type.kind == TypeKind::float64 || type.kind == TypeKind::float128;
}

/// A named type that travels as an integer.
inline bool has_holder(const Type& type) { return is_enumerated(type) || type.kind == TypeKind::bitset; }

/// The size of a primitive, enum, bitmask or bitset. Zero for any other type.
inline std::size_t scalar_size(const Type& type) {
  return has_holder(type) ? std::bit_ceil((std::size_t{type.bound} + 7) / 8) : primitive_size(type.kind);
}

/// The members that a struct does not inherit.
inline std::span<const Member> own_members(const Type& type) {
  return std::span{type.members}.subspan(type.base != nullptr ? without_aliases(*type.base).members.size()
                                                              : 0);
}

}  // namespace detail
}  // namespace rtpskit::xtypes
