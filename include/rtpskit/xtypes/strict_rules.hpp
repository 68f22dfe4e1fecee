#pragma once

// The rules of assignability (XTypes 1.3 §7.2.4.4) that go beyond `LayoutRules`, as Cyclone DDS 0.10 applies
// them. It refuses a match without a word to us, so we refuse too, and can say why.
//
// The hardest is strong assignability: a final struct or union that is nested with no length before it must
// have the same minimal type object at both ends. That covers its names, bounds, typedefs and annotations.

#include <rtpskit/xtypes/comparison.hpp>
#include <rtpskit/xtypes/type_object_writer.hpp>

namespace rtpskit::xtypes::detail {

class StrictRules {
 public:
  /// For types that `LayoutRules` accept. The flag is that of the reader's TYPE_CONSISTENCY_ENFORCEMENT.
  static Conflict check(const Type& written, const Type& read, bool ignores_member_names) {
    StrictRules rules{ignores_member_names};
    Conflict conflict = rules.compare({written, read}, Need::assignable);
    if (conflict) {
      conflict->cure =
          "declare both alike, or set `announces_type = false` in rtpskit's Topic, since Cyclone DDS refuses "
          "this though the bytes agree";
    }
    return conflict;
  }

 private:
  enum class Need : std::uint8_t { assignable, strongly_assignable, equivalent };

  explicit StrictRules(bool ignores_member_names) : ignores_member_names_{ignores_member_names} {}

  static bool is_delimited(const Type& type) {
    if (type.element != nullptr) return is_delimited(*type.element);
    const bool is_aggregate = type.kind == TypeKind::structure || type.kind == TypeKind::union_;
    return !is_aggregate || type.extensibility != Extensibility::final;
  }

  Conflict compare(const TypePair& declared, Need need) {
    if (need == Need::equivalent && is_declared_otherwise(declared)) return declared.types_differ();
    const TypePair types = declared.unaliased();
    if (!visited_.is_new(types, static_cast<unsigned>(need)) || are_equivalent(types)) return {};
    if (need == Need::strongly_assignable && !is_delimited(types.written)) need = Need::equivalent;
    Conflict conflict = compare_kinds(types, need);
    if (conflict || need != Need::equivalent) return conflict;
    if (types.written.is_nested != types.read.is_nested) {
      return TypeConflict{types.read.name,
                          types.written.is_nested ? "@nested" : "not @nested",
                          types.read.is_nested ? "@nested" : "not @nested",
                          {}};
    }
    if (spelling_of(types.written) != spelling_of(types.read) && types.read.name.empty())
      return types.types_differ();
    return TypeConflict{spelling_of(types.read), "declared in one way", "in another", {}};
  }

  static bool is_declared_otherwise(const TypePair& types) {
    return types.written.kind != types.read.kind || types.written.bound != types.read.bound;
  }

  bool are_equivalent(const TypePair& types) {
    return minimal_.identifier_of(types.written) == minimal_.identifier_of(types.read);
  }

  Conflict compare_kinds(const TypePair& types, Need need) {
    using enum TypeKind;
    const auto& [written, read, path] = types;
    if (written.kind == bitmask || read.kind == bitmask) {
      const Type& other = written.kind == bitmask ? read : written;
      const bool is_unsigned = other.kind == uint16 || other.kind == uint32 || other.kind == uint64;
      const bool agrees = other.kind == bitmask ? written.bound == read.bound : is_unsigned;
      return agrees && (need != Need::equivalent || other.kind == bitmask) ? Conflict{}
                                                                           : types.types_differ();
    }
    if (written.kind != read.kind || written.dimensions != read.dimensions) return types.types_differ();
    if (written.element != nullptr)
      return compare(types.elements(), std::max(need, Need::strongly_assignable));
    if (written.extensibility != read.extensibility) return types.extensibility_differs();
    if (written.kind == enumeration) return compare_enums(types);
    if (written.kind == union_) {
      if (Conflict conflict = compare(types.discriminators(), std::max(need, Need::strongly_assignable)))
        return conflict;
    }
    return compare_members(types, need);
  }

  static Conflict compare_enums(const TypePair& types) {
    const MemberIndex at_writer{types.written, &Member::value};
    const MemberIndex at_reader{types.read, &Member::value};
    const auto name_of = [](const Member* member) { return member != nullptr ? member->name : "absent"; };
    for (const Type* type : {&types.written, &types.read}) {
      for (const Member& member : type->members) {
        const Member* written = at_writer[member.value];
        const Member* read = at_reader[member.value];
        const bool is_common = written != nullptr && read != nullptr;
        if (is_common ? name_hash_of(*written) == name_hash_of(*read)
                      : type->extensibility != Extensibility::final)
          continue;
        return TypeConflict{"enumerator " + std::to_string(member.value) + " of " + types.read.name,
                            name_of(written),
                            name_of(read),
                            {}};
      }
    }
    return {};
  }

  Conflict compare_members(const TypePair& types, Need need) {
    const bool is_in_order =
        types.read.kind == TypeKind::structure && types.read.extensibility != Extensibility::mutable_;
    const Need of_members = is_in_order                ? std::max(need, Need::strongly_assignable)
                            : need == Need::equivalent ? need
                                                       : Need::assignable;
    const MemberIndex by_id{types.written, &Member::id};
    for (std::size_t i = 0; i < types.read.members.size(); ++i) {
      const Member& read = types.read.members[i];
      const Member* written = by_id[read.id];
      if (is_in_order && i < types.written.members.size() && written != &types.written.members[i]) {
        return TypeConflict{"id of member " + types.path_to(read.name),
                            std::to_string(types.written.members[i].id),
                            std::to_string(read.id),
                            {}};
      }
      if (written == nullptr) continue;
      if (name_hash_of(*written) != name_hash_of(read) &&
          (need == Need::equivalent || !ignores_member_names_))
        return TypeConflict{"name of member " + types.path_to(read.name), written->name, read.name, {}};
      if (need == Need::equivalent && written->is_key != read.is_key)
        return types.only_one_is("a key", read, written->is_key);
      const TypePair members = types.members(*written, read);
      if (written->is_key && shortens(members.unaliased())) return members.types_differ();
      // The cases of a union are paired by their labels, which need not go with their ids.
      if (written->labels != read.labels) continue;
      if (Conflict conflict = compare(members, of_members)) return conflict;
    }
    return {};
  }

  /// Whether some string or sequence of the writer would not fit the reader's.
  static bool shortens(const TypePair& types) {
    const auto& [written, read, path] = types;
    return !is_enumerated(read) && read.bound != 0 && (written.bound == 0 || written.bound > read.bound);
  }

  bool ignores_member_names_;
  TypeObjectWriter minimal_{Equivalence::minimal};
  VisitedPairs visited_;
};

}  // namespace rtpskit::xtypes::detail
