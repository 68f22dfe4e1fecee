#pragma once

// The parameter values of a command line and of its files. A file maps names of nodes, which may be nested
// and may hold wildcards, to `ros__parameters`. Below that, nested names are joined by dots.

#include <atomic>
#include <deque>
#include <fstream>
#include <map>
#include <rtpskit/core/log.hpp>
#include <rtpskit/ros2/arguments/node_arguments.hpp>
#include <rtpskit/ros2/arguments/remap_rule.hpp>
#include <rtpskit/ros2/arguments/yaml_value.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <system_error>

namespace rtpskit::ros2::detail {

/// Returns whether a node's full name matches a pattern, in which `*` is one part and `**` any number of
/// them. Neither has its first slash.
inline bool matches_node(std::string_view pattern, std::string_view node) {
  // After a mismatch, the latest `**` takes one more part.
  std::optional<std::pair<std::string_view, std::string_view>> retry;
  while (!pattern.empty() || !node.empty()) {
    const std::string_view wanted = pop_part(pattern, '/');
    if (wanted == "**") {
      retry = {pattern, node};
    } else if (const std::string_view part = pop_part(node, '/');
               part.empty() || (wanted != "*" && wanted != part)) {
      if (!retry || retry->second.empty()) return false;
      pop_part(retry->second, '/');
      std::tie(pattern, node) = *retry;
    }
  }
  return true;
}

/// The errors are `std::invalid_argument`.
class ParameterOverrides {
 public:
  /// Adds the `[node:]name:=value` of `--param`. As in a remapping rule, a node that is named there is in any
  /// namespace.
  void add_assignment(std::string_view text) {
    const Assignment assignment{text};
    const std::string pattern = assignment.node.empty() ? "**" : "**/" + std::string{assignment.node};
    sources_.emplace_back("-p " + printable(text));
    try {
      const YAML::Node value = YAML::Load(std::string{assignment.right});
      if (value.IsMap())
        refuse(value, "the value reads as a YAML map: put it in quotes that reach the program");
      add(pattern, std::string{assignment.left}, yaml_value(value), std::string{command_line});
    } catch (const YAML::Exception& error) {
      throw std::invalid_argument{printable(error.msg)};
    }
  }

  /// The errors name the file, and the line where there is one.
  void add_file(const std::string& path) {
    path_ = printable(path);
    entries_left_ = max_entries;
    std::string text = read(path);
    // yaml-cpp does not know the line ends of the classic Mac OS. A NUL shows UTF-16.
    if (!has_char(text, '\n') && !has_char(text, '\0')) std::ranges::replace(text, '\r', '\n');
    sources_.emplace_back(path_);
    try {
      for (const YAML::Node& document : YAML::LoadAll(text)) {
        if (!document.IsNull()) add_nodes(document, "", 0);
      }
    } catch (const YAML::Exception& error) {
      refuse_tabs(text);
      const char* hint = error.msg == YAML::ErrorMsg::MAP_VALUE
                             ? ": this line and the one before must be like `name: value`, with a plain "
                               "space after the colon, and be indented alike"
                             : "";
      throw std::invalid_argument{place_of(error.mark) + ": " + printable(error.msg) + hint};
    }
  }

  /// Returns the last that was given for that node, or null.
  const ParameterOverride* find(std::string_view node, std::string_view name) const {
    const ParameterOverride* last = nullptr;
    const auto [first, end] = by_name_.equal_range(name);
    for (auto each = first; each != end; ++each) {
      if (!matches_node(each->second.pattern, node.substr(1))) continue;
      last = &each->second.value;
      each->second.account_for();
    }
    return last;
  }

  /// It leaves out a file's values for `/**`, which are often meant for other programs.
  void log_unused(std::string_view node) const {
    for (const auto& [name, entry] : by_name_) {
      const bool is_meant = (entry.pattern != "**" || entry.value.origin == command_line) &&
                            matches_node(entry.pattern, node.substr(1));
      if (!is_meant || !entry.account_for()) continue;
      log(LogLevel::warning, [&, &parameter = name, &origin = entry.value.origin] {
        return origin + " sets \"" + printable(parameter) + "\", but " + std::string{node} +
               " has declared no such parameter so far";
      });
    }
    for (Source& source : sources_) {
      if (!source.names_nodes || source.is_accounted_for.exchange(true)) continue;
      log(LogLevel::warning,
          [&] { return source.name + " has values for other nodes, but none for " + std::string{node}; });
    }
  }

 private:
  /// An alias can repeat a map any number of times, or within itself, so a small file needs these limits too.
  static constexpr std::size_t max_file_bytes = std::size_t{16} << 20U;
  static constexpr std::size_t max_entries = 1'000'000;
  static constexpr std::size_t max_depth = 32;
  static constexpr std::string_view parameters_key = "ros__parameters";

  static constexpr std::string_view command_line = "the command line";

  /// A file, or one `--param`.
  struct Source {
    explicit Source(std::string text) : name{std::move(text)} {}

    std::string name;
    /// It has values that are not for all nodes.
    bool names_nodes = false;
    /// One of those is accounted for, or it is logged that none is.
    std::atomic<bool> is_accounted_for = false;
  };

  struct Entry {
    Entry(Source& from, std::string nodes, ParameterOverride given)
        : source{from}, pattern{std::move(nodes)}, value{std::move(given)} {
      source.names_nodes = source.names_nodes || pattern != "**";
    }

    /// Returns false if it was accounted for already.
    bool account_for() const {
      if (pattern != "**") source.is_accounted_for = true;
      return !is_accounted_for.exchange(true);
    }

    Source& source;
    std::string pattern;
    ParameterOverride value;
    /// A parameter has asked for it, or its disuse is logged. Contexts on several threads may share it.
    mutable std::atomic<bool> is_accounted_for = false;
  };

  std::string read(const std::string& path) const {
    std::ifstream file{path, std::ios::binary};
    std::string text;
    for (std::array<char, 65536> block{}; file && text.size() <= max_file_bytes;) {
      file.read(block.data(), block.size());
      text.append(block.data(), static_cast<std::size_t>(file.gcount()));
    }
    if (text.size() > max_file_bytes) throw std::invalid_argument{path_ + ": the file is larger than 16 MiB"};
    if (!file.eof()) throw std::invalid_argument{path_ + ": " + std::generic_category().message(errno)};
    return text;
  }

  /// A line that is indented with a tab makes the parser fail in many ways, few of which name the tab.
  void refuse_tabs(std::string_view text) const {
    for (YAML::Mark mark; !text.empty(); ++mark.line) {
      const std::string_view line = pop_part(text, '\n');
      const std::size_t start = line.find_first_not_of(" \t\r");
      if (start != std::string_view::npos && line[start] != '#' && line.find('\t') < start)
        throw std::invalid_argument{place_of(mark) +
                                    ": a tab indents this line, and YAML allows only spaces"};
    }
  }

  std::string place_of(const YAML::Mark& mark) const {
    return mark.is_null() ? path_ : path_ + ':' + std::to_string(mark.line + 1);
  }

  void count(const YAML::Node& node, std::size_t entries, std::size_t depth) {
    if (depth > max_depth) refuse(node, "names are nested more than 32 deep");
    if (entries > entries_left_) refuse(node, "the file has more than 1,000,000 values");
    entries_left_ -= entries;
  }

  static std::string name_in(const YAML::Node& key) {
    if (!key.IsScalar() || key.Scalar().empty()) refuse(key, "a name must be plain text");
    if (key.Scalar() == "<<") refuse(key, "ROS has no merge keys: give the values to /** instead");
    return key.Scalar();
  }

  // NOLINTBEGIN(misc-no-recursion): `count` bounds the depth.
  void add_nodes(const YAML::Node& map, const std::string& pattern, std::size_t depth) {
    if (!map.IsMap()) refuse(map, "a parameter file begins with a node's name, and then ros__parameters");
    for (const auto& entry : map) {
      count(entry.first, 1, depth);
      const std::string name = name_in(entry.first);
      if (name == parameters_key) {
        if (pattern.empty()) refuse(entry.first, "ros__parameters must be under a node's name, or under /**");
        if (entry.second.IsNull()) continue;
        if (!entry.second.IsMap())
          refuse(entry.first, "ros__parameters must have lines like `name: value` below it");
        add_parameters(entry.second, pattern, "", depth + 1);
      } else if (entry.second.IsMap()) {
        add_nodes(entry.second, extended(pattern, entry.first), depth + 1);
      } else {
        refuse(entry.first, '"' + name + "\" is not under ros__parameters, which has two underscores");
      }
    }
  }

  void add_parameters(const YAML::Node& map, const std::string& pattern, const std::string& prefix,
                      std::size_t depth) {
    for (const auto& entry : map) {
      count(entry.first, 1 + entry.second.size(), depth);
      const std::string name = prefix + name_in(entry.first);
      if (entry.second.IsNull()) {
        // It may be for another program, so only a parameter that is declared refuses it.
        add(pattern, name, {}, place_of(entry.first.Mark()));
      } else if (entry.second.IsMap()) {
        add_parameters(entry.second, pattern, name + '.', depth + 1);
      } else {
        add(pattern, name, yaml_value(entry.second), place_of(entry.first.Mark()));
      }
    }
  }
  // NOLINTEND(misc-no-recursion)

  /// Returns a pattern with the parts of a key added.
  static std::string extended(std::string pattern, const YAML::Node& key) {
    for (std::string_view rest = key.Scalar(); !rest.empty();) {
      const std::string_view part = pop_part(rest, '/');
      if (part.empty()) continue;
      if (part != "*" && part != "**" && !is_identifier(part))
        refuse(key, '"' + key.Scalar() + "\" is no node's name: " + message(Error::invalid_node_name));
      pattern.append(pattern.empty() ? "" : "/").append(part);
    }
    return pattern;
  }

  void add(const std::string& pattern, const std::string& name, const ParameterValue& value,
           std::string origin) {
    const auto fields = [&](Output& out) { write_value(out, value); };
    const Body body{fields};
    const Result<std::size_t> size = body.payload_size();
    bytes_ += size ? *size : unlimited / 2;
    if (bytes_ > 4 * max_file_bytes)
      throw std::invalid_argument{origin + ": the values take more than 64 MiB"};
    std::vector<std::uint8_t> payload(*size);
    body.serialize(payload);
    by_name_.emplace(std::piecewise_construct, std::tie(name),
                     std::forward_as_tuple(sources_.back(), pattern,
                                           ParameterOverride{std::move(payload), std::move(origin)}));
  }

  mutable std::deque<Source> sources_;
  /// Those of one name stay in the order in which they were given.
  std::multimap<std::string, Entry, std::less<>> by_name_;
  std::size_t bytes_ = 0;
  // These are for the file that is being read.
  std::string path_;
  std::size_t entries_left_ = 0;
};

}  // namespace rtpskit::ros2::detail
