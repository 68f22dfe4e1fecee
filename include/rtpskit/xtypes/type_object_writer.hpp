#pragma once

// Serializes a type, and each named type within it, as TypeObjects (XTypes 1.3 §7.3.4.9 and Annex B).
//
// Peers compare the hashes, so every bit counts. Where the standard leaves a choice, this makes that of
// Cyclone DDS.

#include <map>
#include <numeric>
#include <rtpskit/xtypes/type_id.hpp>

namespace rtpskit::xtypes::detail {

class TypeObjectWriter {
 public:
  /// The first object is that of `type` itself. There are none for a type that holds itself, whose hash would
  /// depend on itself, or that holds one of no kind.
  static std::vector<TypeObject> objects_of(const Type& type, Equivalence kind) {
    TypeObjectWriter writer{kind};
    if (type.name.empty()) return {};
    writer.id_of(type);
    if (writer.has_no_hash_) return {};
    // Types that differ only in name have one minimal object.
    std::vector<TypeObject> distinct;
    for (TypeObject& object : writer.objects_) {
      if (std::ranges::count(distinct, object.id, &TypeObject::id) == 0)
        distinct.push_back(std::move(object));
    }
    return distinct;
  }

  explicit TypeObjectWriter(Equivalence kind) : kind_{kind} {}

  /// The serialized TypeIdentifier of any type.
  Bytes identifier_of(const Type& type) {
    ByteWriter out;
    write_identifier(out, type);
    return out.take();
  }

 private:
  bool is_complete() const { return kind_ == Equivalence::complete; }

  TypeId id_of(const Type& type) {
    const auto [known, is_new] = places_.try_emplace(&type, objects_.size());
    const std::size_t place = known->second;
    if (is_new) {
      objects_.emplace_back();
      ByteWriter out;
      out.delimited([&] { write_object(out, type); });
      Bytes bytes = out.take();
      objects_[place] = {TypeId::of(kind_, bytes), std::move(bytes)};
    }
    has_no_hash_ = has_no_hash_ || objects_[place].bytes.empty();
    return objects_[place].id;
  }

  // Identifiers.

  static bool needs_no_object(const Type& type) {
    return type.name.empty() && (type.element == nullptr || needs_no_object(*type.element)) &&
           (type.key == nullptr || needs_no_object(*type.key));
  }

  void write_identifier(ByteWriter& out, const Type& type) {
    using enum TypeKind;
    if (!type.name.empty()) return id_of(type).write(out);
    if (type.element != nullptr) return write_collection(out, type);
    if (type.kind == string8 || type.kind == string16) {
      const bool is_large = type.bound > UINT8_MAX;
      write_kind(out, type.kind == string8 ? identifier::string8 : identifier::string16, is_large);
      return write_bound(out, type.bound, is_large);
    }
    has_no_hash_ = has_no_hash_ || type.kind == none;
    // Cyclone DDS 0.10 knows neither kind of 8-bit integer, and announces these in their place.
    const TypeKind known = type.kind == int8 ? char8 : type.kind == uint8 ? byte : type.kind;
    out.write(static_cast<std::uint8_t>(known));
  }

  void write_collection(ByteWriter& out, const Type& type) {
    const bool is_array = type.kind == TypeKind::array;
    const bool is_large =
        UINT8_MAX < (is_array ? std::reduce(type.dimensions.begin(), type.dimensions.end(), std::uint64_t{1},
                                            std::multiplies<std::uint64_t>{})
                              : type.bound);
    const std::uint8_t counted = type.key != nullptr ? identifier::map : identifier::sequence;
    write_kind(out, is_array ? identifier::array : counted, is_large);
    out.write(static_cast<std::uint8_t>(needs_no_object(type) ? Equivalence::both : kind_),
              flag::discards_invalid);
    if (is_array) {
      out.write(static_cast<std::uint32_t>(type.dimensions.size()));
      for (const std::uint32_t dimension : type.dimensions) write_bound(out, dimension, is_large);
    } else {
      write_bound(out, type.bound, is_large);
    }
    write_identifier(out, *type.element);
    if (type.key == nullptr) return;
    out.write(flag::discards_invalid);
    write_identifier(out, *type.key);
  }

  static void write_kind(ByteWriter& out, std::uint8_t small, bool is_large) {
    out.write(static_cast<std::uint8_t>(is_large ? small | identifier::large : small));
  }

  static void write_bound(ByteWriter& out, std::uint32_t bound, bool is_large) {
    is_large ? out.write(bound) : out.write(static_cast<std::uint8_t>(bound));
  }

  // Objects.

  void write_object(ByteWriter& out, const Type& type) {
    out.write(static_cast<std::uint8_t>(kind_), static_cast<std::uint8_t>(type.kind));
    if (type.kind == TypeKind::structure) return write_struct(out, type);
    if (type.kind == TypeKind::union_) return write_union(out, type);
    if (type.kind == TypeKind::alias) return write_alias(out, type);
    if (type.kind == TypeKind::enumeration) return write_enumerated(out, type);
    out.delimited(
        [&] { type.kind == TypeKind::bitset ? write_bitset(out, type) : write_enumerated(out, type); });
  }

  void write_struct(ByteWriter& out, const Type& type) {
    out.write(flags_of(type));
    out.delimited([&] {
      type.base != nullptr ? write_identifier(out, *type.base)
                           : out.write(static_cast<std::uint8_t>(TypeKind::none));
      write_name(out, type);
    });
    out.sequence(own_members(type), [&](const Member& member) { write_member(out, member, false); });
  }

  void write_union(ByteWriter& out, const Type& type) {
    out.write(flags_of(type));
    out.delimited([&] { write_name(out, type); });
    out.delimited([&] {
      out.write(std::uint16_t{flag::discards_invalid | flag::must_understand});
      write_identifier(out, *type.discriminator);
      write_no_annotations(out);
    });
    out.sequence(type.members, [&](const Member& member) { write_member(out, member, true); });
  }

  void write_member(ByteWriter& out, const Member& member, bool has_labels) {
    out.delimited([&] {
      out.write(member.id, flags_of(member));
      write_identifier(out, *member.type);
      if (has_labels) out.write(member.labels);
      write_name(out, member);
    });
  }

  void write_alias(ByteWriter& out, const Type& type) {
    out.write(no_flags);
    out.delimited([&] { write_name(out, type); });
    out.delimited([&] {
      out.write(no_flags);
      write_identifier(out, *type.element);
      write_no_annotations(out);
    });
  }

  void write_enumerated(ByteWriter& out, const Type& type) const {
    out.write(flags_of(type));
    out.delimited([&] {
      out.write(static_cast<std::uint16_t>(type.bound));
      write_name(out, type);
    });
    std::vector<Member> by_value = type.members;
    std::ranges::stable_sort(by_value, {}, &Member::value);
    out.sequence(by_value, [&](const Member& member) {
      out.delimited([&] {
        if (type.kind == TypeKind::bitmask) {
          out.write(static_cast<std::uint16_t>(member.value), no_flags);
        } else {
          out.delimited([&] { out.write(member.value, no_flags); });
        }
        write_name(out, member);
      });
    });
  }

  void write_bitset(ByteWriter& out, const Type& type) {
    out.write(flags_of(type));
    out.delimited([&] { write_name(out, type); });
    out.sequence(type.members, [&](const Member& member) {
      out.delimited([&] {
        out.write(static_cast<std::uint16_t>(member.value), no_flags, member.width,
                  static_cast<std::uint8_t>(without_aliases(*member.type).kind));
        write_name(out, member);
      });
    });
  }

  void write_name(ByteWriter& out, const Type& type) const {
    write_no_annotations(out);
    if (is_complete()) out.write(type.name);
  }

  void write_name(ByteWriter& out, const Member& member) const {
    is_complete() ? out.write(member.name) : out.write(name_hash_of(member));
    write_no_annotations(out);
  }

  /// Two optional lists: the built-in annotations, and the user's.
  void write_no_annotations(ByteWriter& out) const {
    if (is_complete()) out.write(false, false);
  }

  static std::uint16_t flags_of(const Type& type) {
    return static_cast<std::uint16_t>(1U << static_cast<unsigned>(type.extensibility) |
                                      (type.is_nested ? flag::nested : 0U) |
                                      (type.hashes_ids ? flag::autoid_hash : 0U));
  }

  static std::uint16_t flags_of(const Member& member) {
    return static_cast<std::uint16_t>(flag::discards_invalid | (member.is_optional ? flag::optional : 0U) |
                                      (member.must_understand || member.is_key ? flag::must_understand : 0U) |
                                      (member.is_key ? flag::key : 0U) |
                                      (member.is_external ? flag::external : 0U) |
                                      (member.is_default ? flag::default_case : 0U));
  }

  static constexpr std::uint16_t no_flags = 0;

  Equivalence kind_;
  std::vector<TypeObject> objects_;
  /// Where in `objects_` each type is. That object is empty while it is being written.
  std::map<const Type*, std::size_t> places_;
  bool has_no_hash_ = false;
};

}  // namespace rtpskit::xtypes::detail
