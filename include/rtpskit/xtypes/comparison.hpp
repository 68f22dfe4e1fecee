#pragma once

// What the two sets of rules for types share: they walk a writer's type beside a reader's, and stop at the
// first conflict.

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <rtpskit/qos/type_conflict.hpp>
#include <rtpskit/xtypes/spelling.hpp>
#include <rtpskit/xtypes/type_id.hpp>
#include <set>
#include <tuple>

namespace rtpskit::xtypes::detail {

using Conflict = std::optional<TypeConflict>;

/// The types that the two ends have at one place.
struct TypePair {
  const Type& written;
  const Type& read;
  /// As in `pose.points[].x`. It is empty for the sample itself.
  std::string path{};

  TypePair unaliased() const { return {without_aliases(written), without_aliases(read), path}; }
  TypePair elements() const { return {*written.element, *read.element, path + "[]"}; }
  TypePair keys() const { return {*written.key, *read.key, path + "[key]"}; }
  TypePair discriminators() const {
    return {*written.discriminator, *read.discriminator, path_to("$discriminator")};
  }
  TypePair members(const Member& at_writer, const Member& at_reader) const {
    return {*at_writer.type, *at_reader.type, path_to(at_reader.name_hash ? at_writer.name : at_reader.name)};
  }

  std::string path_to(const std::string& name) const { return path.empty() ? name : path + '.' + name; }

  // Conflicts. Their cure is added by the rules.

  TypeConflict types_differ() const {
    return {path.empty() ? "the type" : "member " + path, spelling_of(written), spelling_of(read), {}};
  }

  TypeConflict extensibility_differs() const {
    return {"extensibility of " + read.name,
            keyword_of(written.extensibility),
            keyword_of(read.extensibility),
            {}};
  }

  TypeConflict lacks(const Member& member, bool is_written) const {
    const std::string present = member.type != nullptr ? spelling_of(*member.type) : "present";
    return {"member " + path_to(member.name),
            is_written ? present : "absent",
            is_written ? "absent" : present,
            {}};
  }

  /// For an annotation that only one end has.
  TypeConflict only_one_is(const std::string& quality, const Member& member, bool is_written) const {
    return {"member " + path_to(member.name),
            is_written ? quality : "not " + quality,
            is_written ? "not " + quality : quality,
            {}};
  }
};

/// Finds members by one of their fields. A type from the network may have thousands.
template <class Key>
class MemberIndex {
 public:
  MemberIndex(const Type& type, const auto& key_of) {
    for (const Member& member : type.members) members_.emplace(std::invoke(key_of, member), &member);
  }

  const Member* operator[](const Key& key) const {
    const auto found = members_.find(key);
    return found != members_.end() ? found->second : nullptr;
  }

 private:
  std::map<Key, const Member*> members_;
};

template <class KeyOf>
MemberIndex(const Type&, const KeyOf&)
    -> MemberIndex<std::decay_t<std::invoke_result_t<KeyOf, const Member&>>>;

/// Keeps a walk from comparing a pair of named types twice, which could take exponential time, and bounds the
/// pairs that a hostile type can cause.
class VisitedPairs {
 public:
  /// `mode` tells apart the ways in which the rules may compare one pair.
  bool is_new(const TypePair& types, unsigned mode) {
    if (++steps_ > max_steps) return false;
    if (types.written.members.empty() && types.read.members.empty()) return true;
    if (!pairs_.emplace(&types.written, &types.read, mode).second) return false;
    for (const Type* type : {&types.written, &types.read}) {
      for (const Member& member : type->members) steps_ += 1 + member.labels.size();
    }
    return true;
  }

  /// Set if some pair was left out.
  Conflict overflow() const {
    if (steps_ <= max_steps) return {};
    return TypeConflict{"the type", "too large to compare", "too large to compare", {}};
  }

 private:
  /// A step is a pair, a member or a label. The largest type that is fetched takes about a quarter of these.
  static constexpr std::size_t max_steps = std::size_t{1} << 19U;

  std::set<std::tuple<const Type*, const Type*, unsigned>> pairs_;
  std::size_t steps_ = 0;
};

}  // namespace rtpskit::xtypes::detail
