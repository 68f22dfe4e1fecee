#pragma once

// What cdr/dialect.hpp tells of a C++ type, for a type that is known only at run time.

#include <rtpskit/xtypes/type.hpp>
#include <set>

namespace rtpskit::xtypes::detail {

/// Looks at that type alone, and not at those within it.
inline bool itself_differs_in(const Type& type, CdrDialect dialect, Representation as) {
  if (as == Representation::xcdr1) {
    return (dialect != CdrDialect::standard && type.extensibility == Extensibility::mutable_) ||
           (dialect == CdrDialect::cyclone && std::ranges::any_of(type.members, &Member::is_optional));
  }
  if (dialect != CdrDialect::fast_cdr || type.element == nullptr || type.kind == TypeKind::alias)
    return false;
  const Type& element = without_aliases(*type.element);
  return is_enumerated(element) || (type.key != nullptr && primitive_size(element.kind) != 0 &&
                                    primitive_size(without_aliases(*type.key).kind) == 0);
}

/// Returns false if every standard payload of the type means the same in `dialect`, and the reverse.
inline bool differs_in(const Type& root, CdrDialect dialect, Representation as) {
  std::set<const Type*> seen{nullptr};
  for (std::vector<const Type*> open{&root}; !open.empty();) {
    const Type* type = open.back();
    open.pop_back();
    if (!seen.insert(type).second) continue;
    if (itself_differs_in(*type, dialect, as)) return true;
    open.insert(open.end(), {type->element, type->key});
    for (const Member& member : type->members) open.push_back(member.type);
  }
  return false;
}

}  // namespace rtpskit::xtypes::detail
