#pragma once

// Parses one TypeObject from the network (XTypes 1.3 Annex B). Annotations are skipped. A minimal object has
// no names, so its type and members get names that are made from its hash and their places.

#include <deque>
#include <functional>
#include <rtpskit/cdr/members.hpp>
#include <rtpskit/xtypes/type_id.hpp>

namespace rtpskit::xtypes::detail {

class TypeObjectReader {
 public:
  /// How deeply collections may nest within one member, and how many dimensions an array may have.
  static constexpr std::uint16_t max_nesting = 16;
  /// Of the types without a name, each of which takes few bytes on the wire and many in memory.
  static constexpr std::size_t max_anonymous = 32768;

  /// Gives the place of the type with that id, which need not have arrived yet.
  using Refer = std::function<const Type&(const TypeId&)>;

  /// The types without a name are added to `anonymous`. False if the object is malformed, or uses a kind of
  /// type that `TypeKind` lacks.
  static bool read(const TypeId& id, ByteView object, Type& type, std::deque<Type>& anonymous,
                   const Refer& refer) {
    TypeObjectReader reader{id, object, anonymous, refer};
    reader.in_.delimited([&] { reader.read_object(type); });
    return reader.in_.ok();
  }

 private:
  TypeObjectReader(const TypeId& id, ByteView object, std::deque<Type>& anonymous, const Refer& refer)
      : id_{id},
        in_{object, Representation::xcdr2, ByteOrder::little},
        anonymous_{anonymous},
        refer_{refer} {}

  bool is_complete() const { return id_.kind == Equivalence::complete; }

  void require(bool holds) {
    if (!holds) in_.fail(Error::invalid_payload);
  }

  // Identifiers.

  const Type* read_identifier(std::uint16_t depth = 0) {
    const auto first = in_.number<std::uint8_t>();
    if (const std::optional<TypeId> id = TypeId::read_after(first, in_)) return &refer_(*id);
    require(depth < max_nesting && anonymous_.size() < max_anonymous);
    if (!in_.ok()) return nullptr;
    Type& type = anonymous_.emplace_back();
    const auto inner_depth = static_cast<std::uint16_t>(depth + 1);
    const bool is_large = (first & identifier::large) != 0;
    const auto small = static_cast<std::uint8_t>(first & ~unsigned{identifier::large});
    if (small == identifier::string8 || small == identifier::string16) {
      type.kind = small == identifier::string8 ? TypeKind::string8 : TypeKind::string16;
      type.bound = read_bound(is_large);
    } else if (small == identifier::sequence || small == identifier::array) {
      type.kind = small == identifier::array ? TypeKind::array : TypeKind::sequence;
      read_collection_header(type, is_large);
      type.element = read_identifier(inner_depth);
    } else if (small == identifier::map) {
      type.kind = TypeKind::map;
      read_collection_header(type, is_large);
      type.element = read_identifier(inner_depth);
      in_.number<std::uint16_t>();  // The key's flags.
      type.key = read_identifier(inner_depth);
    } else {
      type.kind = TypeKind{first};
      require(primitive_size(type.kind) != 0);
    }
    return &type;
  }

  void read_collection_header(Type& type, bool is_large) {
    in_.number<std::uint8_t>();   // The kind of equivalence.
    in_.number<std::uint16_t>();  // The element's flags.
    if (type.kind != TypeKind::array) {
      type.bound = read_bound(is_large);
      return;
    }
    const std::size_t dimensions = in_.length(1);
    require(dimensions > 0 && dimensions <= max_nesting);
    for (std::uint64_t elements = 1; type.dimensions.size() < dimensions && in_.ok();) {
      elements *= type.dimensions.emplace_back(read_bound(is_large));
      require(elements > 0 && elements <= UINT32_MAX);
    }
  }

  std::uint32_t read_bound(bool is_large) {
    return is_large ? in_.number<std::uint32_t>() : in_.number<std::uint8_t>();
  }

  // Objects.

  void read_object(Type& type) {
    require(Equivalence{in_.number<std::uint8_t>()} == id_.kind);
    type.kind = TypeKind{in_.number<std::uint8_t>()};
    if (type.kind == TypeKind::structure) return read_struct(type);
    if (type.kind == TypeKind::union_) return read_union(type);
    if (type.kind == TypeKind::alias) return read_alias(type);
    if (type.kind == TypeKind::enumeration) return read_enumerated(type);
    if (type.kind == TypeKind::bitset) return in_.delimited([&] { read_bitset(type); });
    require(type.kind == TypeKind::bitmask);
    in_.delimited([&] { read_enumerated(type); });
  }

  void read_struct(Type& type) {
    read_flags(type);
    in_.delimited([&] {
      if (cdr::Reader ahead = in_; TypeKind{ahead.number<std::uint8_t>()} == TypeKind::none) {
        in_ = ahead;
      } else {
        type.base = read_identifier();
      }
      read_name(type);
    });
    read_members(type, [&](Member& member) { read_typed_member(member); });
  }

  void read_union(Type& type) {
    read_flags(type);
    in_.delimited([&] { read_name(type); });
    in_.delimited([&] {
      in_.number<std::uint16_t>();
      type.discriminator = read_identifier();
    });
    read_members(type, [&](Member& member) {
      read_typed_member(member);
      in_.read(member.labels);
      require(member.is_default || !member.labels.empty());
    });
  }

  void read_alias(Type& type) {
    in_.number<std::uint16_t>();
    in_.delimited([&] { read_name(type); });
    in_.delimited([&] {
      in_.number<std::uint16_t>();
      type.element = read_identifier();
    });
  }

  void read_enumerated(Type& type) {
    const bool is_bitmask = type.kind == TypeKind::bitmask;
    read_flags(type);
    in_.delimited([&] {
      type.bound = in_.number<std::uint16_t>();
      read_name(type);
    });
    require(type.bound > 0 && type.bound <= (is_bitmask ? 64 : 32));
    read_members(type, [&](Member& member) {
      if (!is_bitmask) return in_.delimited([&] { in_.read(member.value); });
      member.value = in_.number<std::uint16_t>();
      in_.number<std::uint16_t>();
    });
    require(is_bitmask || !type.members.empty());
  }

  /// Its object does not state its size, which is taken to end with the last bitfield.
  void read_bitset(Type& type) {
    read_flags(type);
    in_.delimited([&] { read_name(type); });
    read_members(type, [&](Member& member) {
      const auto position = in_.number<std::uint16_t>();
      in_.number<std::uint16_t>();
      in_.read(member.width);
      member.id = position;
      member.value = position;
      member.type = read_identifier();
      require(in_.ok() && member.width > 0 && position >= type.bound && !is_floating(*member.type) &&
              member.width <= 8 * primitive_size(member.type->kind));
      type.bound = std::uint32_t{position} + member.width;
    });
    require(type.bound > 0 && type.bound <= 64);
  }

  /// `read_common` reads what comes before a member's name.
  void read_members(Type& type, const auto& read_common) {
    in_.delimited([&] {
      for (std::size_t left = in_.length(4); left > 0 && in_.ok(); --left) {
        in_.delimited([&] {
          Member& member = type.members.emplace_back();
          read_common(member);
          const std::size_t number = member.type != nullptr ? member.id : type.members.size() - 1;
          member.name = is_complete() ? read_text(false) : made_up_name(type, number);
          if (!is_complete()) in_.read(member.name_hash.emplace());
        });
      }
    });
  }

  void read_typed_member(Member& member) {
    member.id = in_.number<std::uint32_t>();
    require(member.id <= cdr::detail::max_member_id);
    const auto flags = in_.number<std::uint16_t>();
    member.is_key = (flags & flag::key) != 0;
    member.is_optional = (flags & flag::optional) != 0;
    // Every key has that flag here, though not in a payload.
    member.must_understand = (flags & flag::must_understand) != 0 && !member.is_key;
    member.is_external = (flags & flag::external) != 0;
    member.is_default = (flags & flag::default_case) != 0;
    member.type = read_identifier();
  }

  void read_flags(Type& type) {
    const auto flags = in_.number<std::uint16_t>();
    // An enum may have none of the three.
    require(std::popcount(flags & 7U) <= 1);
    type.extensibility = static_cast<Extensibility>((flags & 7U) / 2 % 3);
    type.is_nested = (flags & flag::nested) != 0;
    type.hashes_ids = (flags & flag::autoid_hash) != 0;
  }

  void read_name(Type& type) {
    if (!is_complete()) {
      type.name = "Type_" + std::to_string(load<std::uint32_t>(id_.hash.data(), ByteOrder::big));
      return;
    }
    for (int annotations = 0; annotations < 2; ++annotations) {
      if (in_.number<std::uint8_t>() != 0) in_.delimited([] {});
    }
    type.name = read_text(true);
  }

  std::string read_text(bool may_have_modules) {
    std::string_view name = in_.string();
    if (may_have_modules && name.starts_with("::")) name.remove_prefix(2);
    require(name.size() <= max_type_name_size && is_idl_name(name, may_have_modules));
    return std::string{in_.ok() ? name : ""};
  }

  /// Enumerators share the scope of their module, so theirs have the name of the type too.
  static std::string made_up_name(const Type& type, std::size_t number) {
    return is_enumerated(type) ? type.name + '_' + std::to_string(number) : unnamed_member(number);
  }

  TypeId id_;
  cdr::Reader in_;
  std::deque<Type>& anonymous_;
  const Refer& refer_;
};

}  // namespace rtpskit::xtypes::detail
