#pragma once

// Decides whether a reader would get the values that a writer means. These are the rules of assignability
// (XTypes 1.3 §7.2.4.4) that follow from the bytes, and rtpskit applies them to every peer.
//
// They leave out what the bytes do not show, so that a struct written by hand still matches: the names of
// members, bounds, typedefs, and whether a number is an enum. A value past a bound, or an unknown enumerator,
// is refused with its sample. But a name that both types have must mean the same member.

#include <rtpskit/xtypes/comparison.hpp>

namespace rtpskit::xtypes::detail {

class LayoutRules {
 public:
  /// `as` is the representation in which that reader gets the samples.
  static Conflict check(const Type& written, const Type& read, Representation as) {
    LayoutRules rules{as};
    Conflict conflict = rules.compare({written, read}, {.ends_stream = true, .is_in_key = true});
    if (!conflict) conflict = rules.visited_.overflow();
    if (!conflict) return conflict;
    if (conflict->cure.empty()) conflict->cure = "build both ends from one definition";
    conflict->cure += "; or, if the bytes do agree, set `announces_type = false` in the Topic";
    return conflict;
  }

 private:
  struct Place {
    /// Nothing follows, or a length says where the next thing begins.
    bool ends_stream = false;
    /// The keys of a struct here are part of the topic's key.
    bool is_in_key = false;
    /// A struct within a key that marks no member as a key has all of them as keys.
    bool all_are_keys = false;

    bool has_key(const Member& member) const { return is_in_key && (member.is_key || all_are_keys); }
  };

  explicit LayoutRules(Representation as) : is_xcdr2_{as == Representation::xcdr2} {}

  Conflict compare(const TypePair& declared, Place place) {
    using enum TypeKind;
    const TypePair types = declared.unaliased();
    const auto& [written, read, path] = types;
    if (!visited_.is_new(types, (place.ends_stream ? 1U : 0U) | (place.is_in_key ? 2U : 0U))) return {};
    if (scalar_size(written) != 0) return compare_scalars(types);
    if (written.kind != read.kind) return types.types_differ();
    if (written.kind == structure) return compare_structs(types, place);
    if (written.kind == union_) return compare_unions(types);
    if (written.kind == sequence) return compare_elements(types, types.elements(), place);
    if (written.kind == map) {
      const Conflict conflict = compare_elements(types, types.keys(), {});
      return conflict ? conflict : compare_elements(types, types.elements(), {});
    }
    if (written.kind != array) return {};
    std::vector<std::uint32_t> written_sizes;
    std::vector<std::uint32_t> read_sizes;
    const TypePair elements{flatten(written, written_sizes), flatten(read, read_sizes), path + "[]"};
    return written_sizes == read_sizes ? compare_elements(types, elements, place) : types.types_differ();
  }

  /// An array of a typedef of an array has the bytes of one with more dimensions. Returns the element.
  static const Type& flatten(const Type& type, std::vector<std::uint32_t>& dimensions) {
    if (type.kind != TypeKind::array) return type;
    dimensions.insert(dimensions.end(), type.dimensions.begin(), type.dimensions.end());
    return flatten(without_aliases(*type.element), dimensions);
  }

  Conflict compare_elements(const TypePair& collections, const TypePair& elements, Place place) {
    // XCDR2 has a DHEADER before enums, but not before numbers.
    const TypePair plain = elements.unaliased();
    if (is_xcdr2_ && has_holder(plain.written) != has_holder(plain.read)) return collections.types_differ();
    return compare(elements, {.is_in_key = place.is_in_key});
  }

  // Numbers and enums.

  static bool is_integer(const Type& type) { return type.kind != TypeKind::boolean && !is_floating(type); }

  static Conflict compare_scalars(const TypePair& types) {
    const auto& [written, read, path] = types;
    if (scalar_size(written) != scalar_size(read)) return types.types_differ();
    if (written.kind == read.kind)
      return written.kind == TypeKind::bitset ? compare_bitfields(types) : compare_enumerators(types);
    // C++ and Cyclone DDS 0.10 do not tell all the kinds of byte apart.
    const bool is_loose = scalar_size(written) == 1 || has_holder(written) || has_holder(read);
    return is_loose && is_integer(written) && is_integer(read) ? Conflict{} : types.types_differ();
  }

  static Conflict compare_enumerators(const TypePair& types) {
    const MemberIndex by_name{types.read, name_hash_of};
    for (const Member& written : types.written.members) {
      const Member* read = by_name[name_hash_of(written)];
      if (read != nullptr && read->value != written.value) {
        return TypeConflict{"value of " + written.name + " in " + types.read.name,
                            std::to_string(written.value), std::to_string(read->value),
                            "keep each enumerator's value, and add new ones at the end"};
      }
    }
    return {};
  }

  /// A bitfield may be added where the other end has padding.
  static Conflict compare_bitfields(const TypePair& types) {
    const auto bits_of = [](const Member& field) {
      return "bits " + std::to_string(field.value) + " to " + std::to_string(field.value + field.width - 1);
    };
    for (const Member& written : types.written.members) {
      for (const Member& read : types.read.members) {
        const bool overlap =
            written.value < read.value + read.width && read.value < written.value + written.width;
        const bool agree = written.value == read.value && written.width == read.width;
        if (!agree && (overlap || name_hash_of(written) == name_hash_of(read)))
          return TypeConflict{"member " + types.path_to(read.name), bits_of(written), bits_of(read), {}};
      }
    }
    return {};
  }

  // Structs.

  /// XCDR1 has the same bytes for a final and an appendable type.
  bool has_other_headers(const TypePair& types) const {
    const auto [lower, higher] = std::minmax(types.written.extensibility, types.read.extensibility);
    return lower != higher && (is_xcdr2_ || higher == Extensibility::mutable_);
  }

  static Conflict extensibility_conflict(const TypePair& types) {
    TypeConflict conflict = types.extensibility_differs();
    conflict.cure = "state the same extensibility at both ends, since the defaults of IDL compilers differ";
    return conflict;
  }

  Conflict compare_structs(const TypePair& types, Place place) {
    if (has_other_headers(types)) return extensibility_conflict(types);
    place.all_are_keys = !types.path.empty() && std::ranges::none_of(types.read.members, &Member::is_key);
    return types.read.extensibility == Extensibility::mutable_ ? compare_by_id(types, place)
                                                               : compare_in_order(types, place);
  }

  /// A key hash has the keys in the order of their ids, which the payload of such a struct does not show.
  static Conflict compare_key_order(const TypePair& types, Place place) {
    std::map<std::uint32_t, std::size_t> by_read_id;
    for (std::size_t i = 0; i < std::min(types.written.members.size(), types.read.members.size()); ++i) {
      if (place.has_key(types.read.members[i])) by_read_id.emplace(types.read.members[i].id, i);
    }
    const auto is_reversed = [&](const auto& one, const auto& next) {
      return types.written.members[one.second].id > types.written.members[next.second].id;
    };
    auto found = std::ranges::adjacent_find(by_read_id, is_reversed);
    if (found == by_read_id.end()) return {};
    if (types.written.members[found->second].id == found->first) ++found;
    return ids_differ(types, types.written.members[found->second], types.read.members[found->second]);
  }

  Conflict compare_in_order(const TypePair& types, Place place) {
    const std::vector<Member>& written = types.written.members;
    const std::vector<Member>& read = types.read.members;
    const bool is_appendable = types.written.extensibility == Extensibility::appendable &&
                               types.read.extensibility == Extensibility::appendable;
    const auto with_cure = [&](TypeConflict conflict) {
      conflict.cure =
          !is_appendable ? "build both ends from one definition, since a final struct cannot change"
          : is_xcdr2_ || place.ends_stream
              ? "add members only at the end of an appendable struct, and no keys"
              : "have the writer use XCDR2, since in XCDR1 only the last struct of a sample can grow";
      return conflict;
    };
    if (const Conflict moved = find_moved_member(types)) return with_cure(*moved);
    const std::size_t common = std::min(written.size(), read.size());
    for (std::size_t i = 0; i < common; ++i) {
      const bool is_last = place.ends_stream && i + 1 == std::max(written.size(), read.size());
      if (Conflict conflict = compare_members(types, written[i], read[i], place, is_last)) return conflict;
    }
    const bool is_written = written.size() > common;
    const bool can_grow = is_appendable && (is_xcdr2_ || place.ends_stream);
    for (const Member& added : std::span{is_written ? written : read}.subspan(common)) {
      if (!can_grow || is_needed(added, place)) return with_cure(types.lacks(added, is_written));
    }
    return compare_key_order(types, place);
  }

  /// A member that both types have, but at different places, would get the value of another. The report is of
  /// the member that has displaced it, if there is one.
  static Conflict find_moved_member(const TypePair& types) {
    const auto& [written, read, path] = types;
    const MemberIndex at_writer{written, name_hash_of};
    const MemberIndex at_reader{read, name_hash_of};
    for (std::size_t i = 0; i < std::min(written.members.size(), read.members.size()); ++i) {
      const Member* later_read = at_reader[name_hash_of(written.members[i])];
      const Member* later_written = at_writer[name_hash_of(read.members[i])];
      if (later_read == &read.members[i] || (later_read == nullptr && later_written == nullptr)) continue;
      if (later_read == nullptr) return types.lacks(written.members[i], true);
      if (later_written == nullptr) return types.lacks(read.members[i], false);
      return TypeConflict{"member " + types.path_to(later_read->name),
                          "number " + std::to_string(i + 1),
                          "number " + std::to_string(later_read - read.members.data() + 1),
                          {}};
    }
    return {};
  }

  Conflict compare_by_id(const TypePair& types, Place place) {
    const MemberIndex read_by_name{types.read, name_hash_of};
    const MemberIndex read_by_id{types.read, &Member::id};
    const MemberIndex written_by_id{types.written, &Member::id};
    for (const Member& written : types.written.members) {
      const Member* namesake = read_by_name[name_hash_of(written)];
      if (namesake != nullptr && namesake->id != written.id) return ids_differ(types, written, *namesake);
    }
    bool has_common = false;
    for (const Member& written : types.written.members) {
      const Member* read = read_by_id[written.id];
      if (read == nullptr && is_needed(written, place)) return types.lacks(written, true);
      if (read == nullptr) continue;
      has_common = true;
      if (Conflict conflict = compare_members(types, written, *read, place, true)) return conflict;
    }
    for (const Member& read : types.read.members) {
      if (written_by_id[read.id] == nullptr && (is_needed(read, place) || !has_common))
        return types.lacks(read, false);
    }
    return {};
  }

  static bool is_needed(const Member& member, Place place) {
    return member.is_key || place.has_key(member) || (member.must_understand && !member.is_optional);
  }

  static TypeConflict ids_differ(const TypePair& types, const Member& written, const Member& read) {
    return {"id of member " + types.path_to(read.name), std::to_string(written.id), std::to_string(read.id),
            "give each member an id of its own with @id, and never change that"};
  }

  Conflict compare_members(const TypePair& types, const Member& written, const Member& read, Place place,
                           bool ends_stream) {
    if (place.is_in_key && written.is_key != read.is_key)
      return types.only_one_is("a key", read, written.is_key);
    // A mutable struct leaves an absent member out. Any other has a flag for it, or in XCDR1 a header.
    if (types.read.extensibility != Extensibility::mutable_ && written.is_optional != read.is_optional)
      return types.only_one_is("optional", read, written.is_optional);
    if (written.is_optional && !is_xcdr2_ && written.id != read.id) return ids_differ(types, written, read);
    return compare(types.members(written, read), {ends_stream || written.is_optional, place.has_key(read)});
  }

  // Unions.

  /// Finds the member that a value of the discriminator selects.
  struct Cases {
    explicit Cases(const Type& type) {
      for (const Member& member : type.members) {
        for (const std::int32_t label : member.labels) by_label.emplace(label, &member);
        if (member.is_default) otherwise = &member;
      }
    }

    const Member* operator[](std::int32_t label) const {
      const auto found = by_label.find(label);
      return found != by_label.end() ? found->second : otherwise;
    }

    std::map<std::int32_t, const Member*> by_label;
    const Member* otherwise = nullptr;
  };

  Conflict compare_unions(const TypePair& types) {
    if (has_other_headers(types)) return extensibility_conflict(types);
    if (Conflict conflict = compare(types.discriminators(), {})) return conflict;
    const Cases written{types.written};
    const Cases read{types.read};
    const MemberIndex read_by_name{types.read, name_hash_of};
    for (const Cases* cases : {&written, &read}) {
      for (const auto& [label, member] : cases->by_label) {
        const Member* namesake =
            written[label] != nullptr ? read_by_name[name_hash_of(*written[label])] : nullptr;
        if (namesake != nullptr && read[label] != nullptr && read[label] != namesake) {
          return TypeConflict{"case " + std::to_string(label) + " of " + types.read.name,
                              written[label]->name,
                              read[label]->name,
                              {}};
        }
        if (Conflict conflict = compare_cases(types, written[label], read[label])) return conflict;
      }
    }
    return compare_cases(types, written.otherwise, read.otherwise);
  }

  /// Each is null if that end selects no member.
  Conflict compare_cases(const TypePair& types, const Member* written, const Member* read) {
    const bool is_mutable = types.read.extensibility == Extensibility::mutable_;
    if (written != nullptr && read != nullptr) {
      if (is_mutable && written->id != read->id) return ids_differ(types, *written, *read);
      return compare(types.members(*written, *read), {.ends_stream = is_mutable});
    }
    const bool is_delimited = is_mutable || (is_xcdr2_ && types.read.extensibility != Extensibility::final);
    if (written == read || is_delimited) return {};
    return types.lacks(written != nullptr ? *written : *read, written != nullptr);
  }

  bool is_xcdr2_;
  VisitedPairs visited_;
};

}  // namespace rtpskit::xtypes::detail
