#pragma once

// Puts a type together from the type objects that a peer sends, in as many rounds as that takes.
//
// An object is taken only if it is wanted and its hash is its id, so no other peer can falsify it, and no
// type can hold itself. Each object may name further ones. When none is missing, the rules that span several
// are checked.

#include <map>
#include <rtpskit/xtypes/type_object_reader.hpp>
#include <set>

namespace rtpskit::xtypes::detail {

class TypeAssembler {
 public:
  /// Of all the objects of one type together. A complete struct of 1,000 fields takes about 50 KiB.
  static constexpr std::size_t max_bytes = std::size_t{256} << 10U;
  /// How deeply named types may nest. Every walk over a type is recursive.
  static constexpr std::size_t max_depth = 64;
  /// Of all its types together, counting an inherited member for each struct that has it.
  static constexpr std::size_t max_members = 16384;

  explicit TypeAssembler(const TypeId& id) : root_{refer(id)} {}
  TypeAssembler(const TypeAssembler&) = delete;
  TypeAssembler& operator=(const TypeAssembler&) = delete;
  ~TypeAssembler() = default;

  /// Empty once the type is whole, or has proved unusable.
  const std::set<TypeId>& missing() const { return missing_; }

  /// Null unless it is whole and usable.
  const Type* type() const { return missing_.empty() && is_usable_ ? &root_.type : nullptr; }

  /// Of the objects that it has taken.
  std::size_t bytes() const { return bytes_; }

  /// Returns whether the object was a missing one.
  bool add(const TypeId& id, ByteView object) {
    if (!missing_.contains(id) || TypeId::of(id.kind, object) != id) return false;
    missing_.erase(id);
    bytes_ += object.size();
    Named& named = named_[id];
    is_usable_ =
        bytes_ <= max_bytes &&
        TypeObjectReader::read(id, object, named.type, anonymous_, [&](const TypeId& inner) -> Type& {
          return named.dependencies.emplace_back(&refer(inner))->type;
        });
    if (!is_usable_) missing_.clear();
    if (is_usable_ && missing_.empty())
      is_usable_ = link(root_, 1) && is_aggregate(without_aliases(root_.type));
    return true;
  }

 private:
  struct Named {
    Type type;
    std::vector<Named*> dependencies;
    /// The levels of named types in it, itself included. Zero until it is linked.
    std::size_t height = 0;
  };

  Named& refer(const TypeId& id) {
    const auto [place, is_new] = named_.try_emplace(id);
    if (is_new) missing_.insert(id);
    return place->second;
  }

  /// Checks a type after those within it, and gives a struct the members of its base.
  bool link(Named& named, std::size_t depth) {
    if (named.height != 0 || depth > max_depth)
      return depth + named.height <= max_depth + 1 && depth <= max_depth;
    std::size_t below = 0;
    for (Named* inner : named.dependencies) {
      if (!link(*inner, depth + 1)) return false;
      below = std::max(below, inner->height);
    }
    named.height = below + 1;
    Type& type = named.type;
    if (type.base != nullptr) {
      const Type& base = without_aliases(*type.base);
      if (base.kind != TypeKind::structure) return false;
      type.members.insert(type.members.begin(), base.members.begin(), base.members.end());
    }
    members_ += type.members.size();
    return members_ <= max_members && has_distinct_members(type) &&
           (type.discriminator == nullptr || can_discriminate(without_aliases(*type.discriminator)));
  }

  static bool is_aggregate(const Type& type) {
    return type.kind == TypeKind::structure || type.kind == TypeKind::union_;
  }

  static bool can_discriminate(const Type& type) {
    return scalar_size(type) != 0 && !is_floating(type) && type.kind != TypeKind::bitset;
  }

  static bool has_distinct_members(const Type& type) {
    std::set<std::string_view> names;
    // The rules of assignability know a member by this hash, which is all that a minimal type has of a name.
    std::set<NameHash> hashes;
    std::set<std::uint32_t> ids;
    const bool is_mutable_union =
        type.kind == TypeKind::union_ && type.extensibility == Extensibility::mutable_;
    const bool has_ids = type.kind == TypeKind::structure || is_mutable_union;
    if (is_mutable_union) ids.insert(discriminator_id);
    return std::ranges::all_of(type.members, [&](const Member& member) {
      return names.insert(member.name).second && hashes.insert(name_hash_of(member)).second &&
             (!has_ids || ids.insert(member.id).second);
    });
  }

  std::map<TypeId, Named> named_;
  std::deque<Type> anonymous_;
  std::set<TypeId> missing_;
  Named& root_;
  std::size_t bytes_ = 0;
  std::size_t members_ = 0;
  bool is_usable_ = true;
};

}  // namespace rtpskit::xtypes::detail
