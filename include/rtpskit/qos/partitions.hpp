#pragma once

// The PARTITION policy (DDS 1.4 §2.2.3.13). Two endpoints share a partition if any name of one matches any
// name of the other, and a name may be a pattern.

#include <rtpskit/core/capabilities.hpp>
#include <rtpskit/qos/string_list.hpp>
#include <string_view>

namespace rtpskit::detail {

/// The longest topic, type, partition or participant name. It bounds the work of matching.
inline constexpr std::size_t max_name_size = 255;

/// How much of `pattern`, from `at`, stands for the character `c`: a literal, `?` or `[...]`. 0 if it
/// differs.
constexpr std::size_t match_one(std::string_view pattern, std::size_t at, char c) {
  if (pattern[at] != '[') return pattern[at] == '?' || pattern[at] == c ? 1 : 0;
  const bool negated = at + 1 < pattern.size() && (pattern[at + 1] == '!' || pattern[at + 1] == '^');
  const std::size_t first = at + (negated ? 2 : 1);
  const std::size_t close = position_of(']', pattern, first + 1);
  if (close == pattern.size()) return c == '[' ? 1 : 0;
  bool found = false;
  for (std::size_t i = first; i < close; ++i) {
    const char low = pattern[i];
    if (i + 2 < close && pattern[i + 1] == '-') i += 2;
    found = found || (low <= c && c <= pattern[i]);
  }
  return found != negated ? close + 1 - at : 0;
}

/// The wildcards of POSIX fnmatch, which firmware lacks. It returns only to the last `*`, so never explodes.
constexpr bool glob(std::string_view pattern, std::string_view name) {
  std::size_t at = 0;
  std::size_t after_star = 0;
  std::size_t star_end = 0;
  for (std::size_t i = 0; i < name.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      after_star = ++at;
      star_end = i;
    } else if (const std::size_t used = at < pattern.size() ? match_one(pattern, at, name[i]) : 0;
               used != 0) {
      at += used;
      ++i;
    } else if (after_star != 0) {
      at = after_star;
      i = ++star_end;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

constexpr bool is_pattern(std::string_view name) { return has_char(name, '*') || has_char(name, '?'); }

/// Either may be a pattern, but two with `*` or `?` never match each other (DDS 1.4 §2.2.3.13).
constexpr bool partition_names_match(std::string_view a, std::string_view b) {
  if (is_pattern(a)) return !is_pattern(b) && glob(a, b);
  return a == b || glob(b, a) || (!is_pattern(b) && glob(a, b));
}

/// Whether both lists in a comparison can have names: those of a local endpoint, or in the graph those of two
/// remote ones.
inline constexpr bool compares_partitions = enabled<Capability::partitions> || enabled<Capability::heap>;

/// Only "" and a pattern of nothing but `*` match the default partition.
inline bool includes_default_partition(const StringList& names) {
  return names.empty() || names.any_of([](std::string_view name) {
    return name.find_first_not_of('*') == std::string_view::npos;
  });
}

inline bool share_a_partition(const StringList& these, const StringList& those) {
  if (!compares_partitions) return includes_default_partition(these.empty() ? those : these);
  const auto any_name = [](const StringList& names, auto matches) {
    return names.empty() ? matches(std::string_view{}) : names.any_of(matches);
  };
  return any_name(these, [&](std::string_view a) {
    return any_name(those, [&](std::string_view b) { return partition_names_match(a, b); });
  });
}

}  // namespace rtpskit::detail
