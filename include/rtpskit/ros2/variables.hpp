#pragma once

// Reads environment variables, and ROS_DISTRO among them. It is apart from ros2/environment.hpp, since a
// context needs it whatever its transport. An empty variable counts as unset.

#include <cstdlib>
#include <rtpskit/core/text.hpp>
#include <rtpskit/ros2/distro.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <stdexcept>
#include <string>

namespace rtpskit::ros2 {

namespace detail {

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return std::string{trimmed(value != nullptr ? value : "")};
}

}  // namespace detail

/// Returns the distribution that ROS_DISTRO names, or `if_unset`. Throws `std::invalid_argument` if there is
/// neither, or if the variable names no `Distro`.
inline Distro distro_from_environment(std::optional<Distro> if_unset = std::nullopt) {
  const std::string name = detail::variable("ROS_DISTRO");
  if (const std::optional<Distro> distro = name.empty() ? if_unset : distro_named(name)) return *distro;
  std::string problem = name.empty() ? "ROS_DISTRO is not set" : "ROS_DISTRO is \"" + printable(name) + '"';
  problem += ", but must name the distribution of the other nodes:";
  for (const std::string_view each : distro_names) problem.append(" ").append(each).append(",");
  problem.pop_back();
  throw std::invalid_argument{problem};
}

}  // namespace rtpskit::ros2
