// The rules that depend on the representation, and their bounds. The interop tests compare the verdicts for
// many more changes with those of Cyclone DDS.

#include <deque>
#include <rtpskit/xtypes/layout_rules.hpp>
#include <rtpskit/xtypes/strict_rules.hpp>
#include <rtpskit/xtypes/type_assembler.hpp>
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

TEST_CASE("keys must have one order by id, since their hash has that") {
  const auto with_ids = [](std::uint32_t first, std::uint32_t second) {
    Type type = struct_of(Extensibility::final, {&number, &number});
    type.members = {{"a", &number, first, 0, {}, true}, {"b", &number, second, 0, {}, true}};
    return type;
  };
  CHECK(subject_of(with_ids(0, 1), with_ids(5, 9), Representation::xcdr2).empty());
  CHECK(subject_of(with_ids(0, 1), with_ids(2, 1), Representation::xcdr2) == "id of member a");
}

TEST_CASE("a struct that is a key as a whole cannot grow") {
  const Type small = struct_of(Extensibility::appendable, {&number});
  const Type large = struct_of(Extensibility::appendable, {&number, &number});
  Type written = struct_of(Extensibility::final, {&large});
  Type read = struct_of(Extensibility::final, {&small});
  written.members[0].is_key = read.members[0].is_key = true;
  CHECK(subject_of(written, read, Representation::xcdr2) == "member a.b");
}

TEST_CASE("maps, bitsets and mutable unions are compared by their parts") {
  const auto subject = [](const Type& written, const Type& read) {
    return subject_of(struct_of(Extensibility::final, {&written}), struct_of(Extensibility::final, {&read}),
                      Representation::xcdr2);
  };
  const auto map_of = [](const Type& key, const Type& value, std::uint32_t bound) {
    return Type{.kind = TypeKind::map, .bound = bound, .element = &value, .key = &key};
  };
  CHECK(subject(map_of(number, real, 0), map_of(number, real, 4)).empty());
  CHECK(subject(map_of(number, real, 0), map_of(number, number, 0)) == "member a[]");
  CHECK(subject(map_of(number, real, 0), map_of(real, real, 0)) == "member a[key]");

  const auto bitset_of = [](std::uint8_t width) {
    return Type{.kind = TypeKind::bitset,
                .name = "B",
                .bound = 32,
                .members = {{.name = "x", .type = &number, .width = width}}};
  };
  CHECK(subject(bitset_of(3), number).empty());
  CHECK(subject(bitset_of(3), bitset_of(4)) == "member a.x");

  const auto union_of = [](std::uint32_t id) {
    return Type{.kind = TypeKind::union_,
                .name = "U",
                .extensibility = Extensibility::mutable_,
                .discriminator = &number,
                .members = {{"x", &real, id, 0, {1}}}};
  };
  CHECK(subject(union_of(1), union_of(1)).empty());
  CHECK(subject(union_of(1), union_of(2)) == "id of member a.x");
}

TEST_CASE("a minimal type object shows a moved member by the hash of its name") {
  const Type plain = struct_of(Extensibility::final, {&number, &number});
  Type swapped = plain;
  std::swap(swapped.members[0].name, swapped.members[1].name);
  const auto object =
      xtypes::detail::TypeObjectWriter::objects_of(plain, xtypes::detail::Equivalence::minimal).at(0);
  xtypes::detail::TypeAssembler minimal{object.id};
  REQUIRE(minimal.add(object.id, object.bytes));
  CHECK(subject_of(*minimal.type(), plain, Representation::xcdr1).empty());
  CHECK(subject_of(*minimal.type(), swapped, Representation::xcdr1) == "member a");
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
