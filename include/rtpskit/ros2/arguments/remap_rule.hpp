#pragma once

// The rules of `--remap`, as in `[node:][rostopic://|rosservice://]from:=to`.

#include <rtpskit/ros2/names.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <stdexcept>
#include <string>

namespace rtpskit::ros2::detail {

/// The two sides of `left:=right`, and the node that a `node:` before them names.
struct Assignment {
  /// Throws `std::invalid_argument` with the cause alone.
  explicit Assignment(std::string_view text) {
    const std::size_t sign = text.find(":=");
    if (sign == std::string_view::npos || sign == 0)
      throw std::invalid_argument{"it must be like name:=value"};
    left = text.substr(0, sign);
    right = text.substr(sign + 2);
    const std::size_t colon = left.find(':');
    if (colon == std::string_view::npos || left.substr(colon).starts_with("://")) return;
    node = left.substr(0, colon);
    left.remove_prefix(colon + 1);
    if (!is_identifier(node) || left.empty())
      throw std::invalid_argument{"what comes before a colon must be a node's name, without its namespace"};
  }

  std::string_view node;
  std::string_view left;
  std::string_view right;
};

struct RemapRule {
  enum class Target : std::uint8_t { node_name, node_namespace, topics, services, topics_and_services };

  /// Throws `std::invalid_argument` with the cause alone.
  explicit RemapRule(std::string_view text) {
    auto [only_node, left, right] = Assignment{text};
    if (left == "__node" || left == "__name") {
      target = Target::node_name;
      require(is_identifier(right), message(Error::invalid_node_name));
    } else if (left == "__ns") {
      target = Target::node_namespace;
      require(right == "/" || is_full_name(right), "a namespace begins with a slash, like /robot/arm");
    } else {
      if (remove_prefix(left, "rostopic://")) target = Target::topics;
      if (remove_prefix(left, "rosservice://")) target = Target::services;
      Name full;
      require(expand(left, "/a/b", full) && expand(right, "/a/b", full), message(Error::invalid_ros_name));
    }
    node = only_node;
    from = left;
    to = right;
  }

  /// `node_name` lacks its namespace.
  bool applies(Target wanted, std::string_view node_name) const {
    const bool covers =
        target == wanted || (target == Target::topics_and_services && wanted >= Target::topics);
    return covers && (node.empty() || node == node_name);
  }

  Target target = Target::topics_and_services;
  /// Empty for a rule of all nodes.
  std::string node;
  std::string from;
  std::string to;

 private:
  static void require(bool holds, const char* cause) {
    if (!holds) throw std::invalid_argument{cause};
  }

  static bool remove_prefix(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
  }
};

}  // namespace rtpskit::ros2::detail
