#pragma once

#include <rtpskit/wire/fields.hpp>
#include <span>
#include <string_view>

namespace rtpskit {

/// The longest topic, type, partition or participant name. It bounds the work of matching.
inline constexpr std::size_t max_name_size = 255;

/// A view of partition names, as they are serialized. No names at all stand for the one name "".
class Partitions {
 public:
  Partitions() = default;

  /// Checks and borrows a sequence of strings.
  explicit Partitions(wire::FieldReader& in) : count_{in.u32()}, names_{in} {
    for (std::uint32_t i = 0; i < count_ && in.ok(); ++i) in.require(in.string().size() <= max_name_size);
    if (!in.ok()) count_ = 0;
  }

  static void write(wire::FieldWriter& out, std::span<const std::string_view> names) {
    out.u32(static_cast<std::uint32_t>(names.size()));
    for (const std::string_view name : names) out.string(name);
  }

  void write(wire::FieldWriter& out) const {
    out.u32(count_);
    if (!empty()) for_each([&](std::string_view name) { out.string(name); });
  }

  bool empty() const { return count_ == 0; }

  template <class Visit>
  void for_each(Visit visit) const {
    wire::FieldReader names = names_;
    for (std::uint32_t i = 0; i < std::max(count_, std::uint32_t{1}); ++i) {
      visit(empty() ? std::string_view{} : names.string());
    }
  }

 private:
  std::uint32_t count_ = 0;
  wire::FieldReader names_;
};

namespace detail {

/// How much of `pattern`, from `at`, stands for the character `c`: a literal, `?` or `[...]`. 0 if it
/// differs.
constexpr std::size_t match_one(std::string_view pattern, std::size_t at, char c) {
  if (pattern[at] != '[') return pattern[at] == '?' || pattern[at] == c ? 1 : 0;
  const bool negated = at + 1 < pattern.size() && (pattern[at + 1] == '!' || pattern[at + 1] == '^');
  const std::size_t first = at + (negated ? 2 : 1);
  const std::size_t close = pattern.find(']', first + 1);
  if (close == std::string_view::npos) return c == '[' ? 1 : 0;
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

constexpr bool is_pattern(std::string_view name) {
  return name.find_first_of("*?") != std::string_view::npos;
}

}  // namespace detail

/// Either may be a pattern, but two with `*` or `?` never match each other (DDS 1.4 §2.2.3.13).
constexpr bool partition_names_match(std::string_view a, std::string_view b) {
  if (detail::is_pattern(a)) return !detail::is_pattern(b) && detail::glob(a, b);
  return a == b || detail::glob(b, a) || (!detail::is_pattern(b) && detail::glob(a, b));
}

inline bool share_a_partition(const Partitions& these, const Partitions& those) {
  bool shared = false;
  these.for_each([&](std::string_view a) {
    those.for_each([&](std::string_view b) { shared = shared || partition_names_match(a, b); });
  });
  return shared;
}

}  // namespace rtpskit
