// The rules that depend on the representation, and their bounds. The interop tests compare the verdicts for
// many more changes with those of Cyclone DDS.

#include <deque>
#include <rtpskit/xtypes/layout_rules.hpp>
#include <rtpskit/xtypes/strict_rules.hpp>
#include "catch.hpp"

using namespace rtpskit;
using namespace rtpskit::xtypes;

namespace {

const Type number{.kind = TypeKind::int32};
const Type real{.kind = TypeKind::float32};

/// Its members are named `a`, `b` and so on.
Type struct_of(Extensibility extensibility, const std::vector<const Type*>& members) {
  Type type{.kind = TypeKind::structure, .name = "S", .extensibility = extensibility};
  for (const Type* member : members) {
    const auto id = static_cast<std::uint32_t>(type.members.size());
    type.members.push_back({std::string(1, static_cast<char>('a' + id)), member, id});
  }
  return type;
}

/// Empty if they match.
std::string subject_of(const Type& written, const Type& read, Representation as) {
  return xtypes::detail::LayoutRules::check(written, read, as).value_or(TypeConflict{}).subject;
}

}  // namespace

TEST_CASE("final and appendable are one layout in XCDR1 alone") {
  const Type fixed = struct_of(Extensibility::final, {&number});
  const Type open = struct_of(Extensibility::appendable, {&number});
  CHECK(subject_of(fixed, open, Representation::xcdr1).empty());
  CHECK(subject_of(open, fixed, Representation::xcdr1).empty());
  CHECK(subject_of(fixed, open, Representation::xcdr2) == "extensibility of S");
  CHECK(subject_of(fixed, struct_of(Extensibility::mutable_, {&number}), Representation::xcdr1) ==
        "extensibility of S");
}

TEST_CASE("in XCDR1 only the struct that ends a sample can grow") {
  const Type small = struct_of(Extensibility::appendable, {&number});
  const Type large = struct_of(Extensibility::appendable, {&number, &number});
  const auto first = [](const Type& inner) { return struct_of(Extensibility::final, {&inner, &number}); };
  const auto last = [](const Type& inner) { return struct_of(Extensibility::final, {&number, &inner}); };
  CHECK(subject_of(last(large), last(small), Representation::xcdr1).empty());
  CHECK(subject_of(first(large), first(small), Representation::xcdr1) == "member a.b");
  CHECK(subject_of(first(large), first(small), Representation::xcdr2).empty());
  // What the outer struct gains would be read as part of the inner one.
  CHECK(subject_of(struct_of(Extensibility::appendable, {&small, &number}),
                   struct_of(Extensibility::appendable, {&large}), Representation::xcdr1) == "member a.b");
}

TEST_CASE("a sequence of numbers stands for one of enums in XCDR1 alone") {
  const Type hue{.kind = TypeKind::enumeration, .name = "Hue", .bound = 32, .members = {{"red"}}};
  const Type hues{.kind = TypeKind::sequence, .element = &hue};
  const Type numbers{.kind = TypeKind::sequence, .element = &number};
  const Type written = struct_of(Extensibility::final, {&hues});
  const Type read = struct_of(Extensibility::final, {&numbers});
  CHECK(subject_of(written, read, Representation::xcdr1).empty());
  CHECK(subject_of(written, read, Representation::xcdr2) == "member a");
}

TEST_CASE("types that repeat each other are compared in linear time") {
  // Each has 2^60 numbers, and its last member is the one that differs.
  const auto tower = [](const Type& last, const char* name) {
    std::deque<Type> types{struct_of(Extensibility::appendable, {&number})};
    types.front().members.front().name = name;
    while (types.size() < 60)
      types.push_back(struct_of(Extensibility::appendable, {&types.back(), &types.back()}));
    types.push_back(struct_of(Extensibility::appendable, {&types.back(), &last}));
    return types;
  };
  const std::deque<Type> written = tower(number, "x");
  CHECK(subject_of(written.back(), tower(real, "x").back(), Representation::xcdr2) == "member b");
  CHECK_FALSE(xtypes::detail::StrictRules::check(written.back(), tower(number, "y").back(), true));
}
