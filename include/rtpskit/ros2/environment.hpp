#pragma once

#include <strings.h>
#include <charconv>
#include <rtpskit/core/text.hpp>
#include <rtpskit/ros2/names.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/variables.hpp>
#include <rtpskit/transport/udp.hpp>

// ROS's environment variables. An empty one counts as unset.

namespace rtpskit::ros2 {

namespace detail {

inline bool is_localhost_only() { return variable("ROS_LOCALHOST_ONLY") == "1"; }

inline bool has_range(const char* range) {
  return ::strcasecmp(variable("ROS_AUTOMATIC_DISCOVERY_RANGE").c_str(), range) == 0;
}

}  // namespace detail

/// Returns ROS_DOMAIN_ID, or 0 if that is unset. Throws `std::invalid_argument` unless it is from 0 to 232.
inline std::uint32_t domain_from_environment() {
  const std::string text = detail::variable("ROS_DOMAIN_ID");
  const char* const end = text.data() + text.size();
  std::uint32_t domain = 0;
  const auto [stop, failure] = std::from_chars(text.data(), end, domain);
  if (!text.empty() && (failure != std::errc{} || stop != end || domain > 232))
    throw std::invalid_argument{"ROS_DOMAIN_ID must be a number from 0 to 232"};
  return domain;
}

/// Returns the range that the variables ask for. Unlike in ROS, the network is opt-in: only
/// ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET opens it. As in ROS, ROS_LOCALHOST_ONLY=1 overrides that variable.
/// Throws `std::invalid_argument` for a range that ROS lacks.
inline Range range_from_environment() {
  if (std::ranges::none_of(std::array{"", "OFF", "LOCALHOST", "SUBNET", "SYSTEM_DEFAULT"},
                           detail::has_range)) {
    throw std::invalid_argument{"ROS_AUTOMATIC_DISCOVERY_RANGE is \"" +
                                printable(detail::variable("ROS_AUTOMATIC_DISCOVERY_RANGE")) +
                                "\", but must be OFF, LOCALHOST, SUBNET or SYSTEM_DEFAULT"};
  }
  if (detail::is_localhost_only()) return Range::localhost;
  if (detail::has_range("OFF")) return Range::off;
  return detail::has_range("SUBNET") ? Range::subnet : Range::localhost;
}

/// Returns the hosts in ROS_STATIC_PEERS, or none if the other variables make ROS ignore it.
inline std::vector<std::string> peers_from_environment() {
  std::vector<std::string> peers;
  if (detail::is_localhost_only() || detail::has_range("OFF") || detail::has_range("SYSTEM_DEFAULT"))
    return peers;
  const std::string list = detail::variable("ROS_STATIC_PEERS");
  for (std::string_view rest = list; !rest.empty();) {
    const std::string_view peer = detail::trimmed(detail::pop_part(rest, ';'));
    if (!peer.empty()) peers.emplace_back(peer);
  }
  return peers;
}

/// The transport that the variables ask for: on an `io_context` or executor, or with none for your own loop.
template <class... Executor>
Udp udp_from_environment(Executor&&... executor) {
  return Udp{
      std::forward<Executor>(executor)...,
      range_from_environment(),
      {.domain = domain_from_environment(), .peers = peers_from_environment(), .skips_bad_peers = true}};
}

}  // namespace rtpskit::ros2
