#pragma once

// Describes sample types at run time, as tables of names and accessors, so that one expression compiler
// serves all types.

#include <rtpskit/filter/value.hpp>
#include <span>

namespace rtpskit::detail::filter {

enum class Kind : std::uint8_t { other, boolean, integer, float32, float64, text, enumeration };

/// Goes from a struct to a field, or from a collection to the element at `index`. Returns null if there is
/// none.
using Enter = const void* (*)(const void* object, std::uint32_t index);
using Load = Value (*)(const void* object);

struct Type;
/// A type is reached through a function rather than a pointer, so that it may contain itself.
using TypeOf = const Type& (*)();

/// A struct's field, or any element of a collection.
struct Part {
  const char* name = nullptr;
  Enter enter = nullptr;
  TypeOf type = nullptr;
};

struct Enumerator {
  const char* name;
  Value value;
};

/// A C++ type, as the expression compiler sees it.
struct Type {
  Kind kind = Kind::other;
  Load load = nullptr;
  Part element{};
  /// A struct's own fields come before those of its bases, which they hide.
  std::span<const Part> fields{};
  std::span<const Enumerator> enumerators{};
};

/// Returns the first item with that name, or null.
template <class Named>
const Named* find_named(std::span<const Named> all, std::string_view name) {
  for (const Named& one : all) {
    if (one.name == name) return &one;
  }
  return nullptr;
}

}  // namespace rtpskit::detail::filter
