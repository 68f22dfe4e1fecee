#pragma once

// The words of IDL for types.

#include <rtpskit/core/text.hpp>
#include <rtpskit/xtypes/type.hpp>

namespace rtpskit::xtypes::detail {

/// Empty for a kind that has no keyword of its own.
constexpr const char* keyword_of(TypeKind kind) {
  using enum TypeKind;
  // clang-format off
  switch (kind) {
    case boolean: return "boolean";
    case byte: return "octet";
    case int8: return "int8";
    case uint8: return "uint8";
    case int16: return "int16";
    case uint16: return "uint16";
    case int32: return "int32";
    case uint32: return "uint32";
    case int64: return "int64";
    case uint64: return "uint64";
    case float32: return "float";
    case float64: return "double";
    case float128: return "long double";
    case char8: return "char";
    case char16: return "wchar";
    case string8: return "string";
    case string16: return "wstring";
    case alias: return "typedef";
    case enumeration: return "enum";
    case bitmask: return "bitmask";
    case structure: return "struct";
    case union_: return "union";
    case bitset: return "bitset";
    default: return "";
  }
  // clang-format on
}

inline std::string keyword_of(Extensibility extensibility) {
  return name_of(extensibility, "final", "appendable", "mutable");
}

/// A type within a message, as in `sequence<struct swarm::Pose, 8>`.
inline std::string spelling_of(const Type& type) {
  if (!type.name.empty()) return std::string{keyword_of(type.kind)} + ' ' + type.name;
  const std::string bound = std::to_string(type.bound);
  if (type.kind == TypeKind::sequence)
    return "sequence<" + spelling_of(*type.element) + (type.bound != 0 ? ", " + bound : "") + '>';
  if (type.kind == TypeKind::map) {
    return "map<" + spelling_of(*type.key) + ", " + spelling_of(*type.element) +
           (type.bound != 0 ? ", " + bound : "") + '>';
  }
  if (type.kind != TypeKind::array) return keyword_of(type.kind) + (type.bound != 0 ? '<' + bound + '>' : "");
  std::string text = spelling_of(*type.element);
  for (const std::uint32_t size : type.dimensions) text += '[' + std::to_string(size) + ']';
  return text;
}

}  // namespace rtpskit::xtypes::detail
