#pragma once

// ROS's log levels.

#include <array>
#include <cstdint>
#include <string_view>

namespace rtpskit::ros2 {

/// The level of a line in a node's log, with the numbers of `rcl_interfaces/msg/Log`.
enum class Severity : std::uint8_t {
  debug = 10,  ///< Details, which are left out by default.
  info = 20,   ///< The normal course of things.
  warn = 30,   ///< Something unexpected, which the node can work with.
  error = 40,  ///< Something that has failed.
  fatal = 50,  ///< Something that ends the node.
};

namespace detail {

inline constexpr std::array<std::string_view, 5> severity_names{"DEBUG", "INFO", "WARN", "ERROR", "FATAL"};

constexpr std::string_view name_of(Severity severity) {
  return severity_names[static_cast<std::size_t>(severity) / 10 - 1];
}

}  // namespace detail
}  // namespace rtpskit::ros2
