#pragma once

#include <rtpskit/graph/graph.hpp>

/// Which partitions a reader needs to match a given writer.
namespace rtpskit::spy {

/// A name that the pattern matches. Another pattern never would.
inline std::string name_within(std::string_view pattern, bool has_brackets) {
  std::string name;
  while (!pattern.empty()) {
    std::size_t length = 1;
    char chosen = pattern[0] == '*' || pattern[0] == '?' ? 'x' : pattern[0];
    const std::size_t close =
        pattern.find(']', pattern.starts_with("[!") || pattern.starts_with("[^") ? 3 : 2);
    if (has_brackets && pattern[0] == '[' && close != std::string_view::npos) {
      length = close + 1;
      chosen = '~';
      while (chosen > ' ' && !partition_names_match(pattern.substr(0, length), {&chosen, 1})) --chosen;
    }
    name += chosen;
    pattern.remove_prefix(length);
  }
  return name;
}

inline std::array<std::string, 2> partitions_for(const EndpointData& writer) {
  const auto is_plain = [](std::string_view name) { return name.find_first_of("*?[") == std::string::npos; };
  if (writer.partitions.empty() || writer.partitions.any_of(is_plain)) return {"", "*"};
  std::string_view pattern;
  writer.partitions.for_each([&](std::string_view each) { pattern = each; });
  // To Cyclone DDS a bracket is a character like any other.
  return {name_within(pattern, true), name_within(pattern, false)};
}

}  // namespace rtpskit::spy
