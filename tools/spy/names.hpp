#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <cctype>
#include <numeric>
#include <rtpskit/graph/graph.hpp>
#include <rtpskit/ros2/names.hpp>
#include <rtpskit/text.hpp>
#include <span>

/// What topics, types and participants are called. Every label is printable ASCII.
namespace rtpskit::spy {

// The spy shows what only the protocol knows.
using namespace rtpskit::detail;

inline constexpr std::string_view spy_name = "rtpskit-spy";

inline std::string topic_label(std::string_view topic) { return printable(topic); }
inline std::string type_label(std::string_view type) { return printable(type); }

inline bool is_dds_name(std::string_view asked, std::string_view topic) {
  return topic == asked || topic_label(topic) == asked;
}

/// A user may give a topic's name, its label, or its ROS name. That of a service means both its topics.
inline bool is_meant(std::string_view asked, std::string_view topic) {
  const auto ros = ros2::ros_topic_of(topic);
  return is_dds_name(asked, topic) || (ros && ros->name == asked);
}

/// A DDS topic named `/a` never meets ROS's `/a`, so where both exist the first is meant.
inline std::vector<std::string> topics_meant(std::string_view asked, const Graph& graph) {
  std::vector<std::string> meant;
  for (const auto& [topic, endpoints] : graph.topics()) {
    if (is_meant(asked, topic)) meant.push_back(topic);
  }
  const auto is_ros_only = [asked](const std::string& topic) { return !is_dds_name(asked, topic); };
  if (!std::ranges::all_of(meant, is_ros_only)) std::erase_if(meant, is_ros_only);
  return meant;
}

/// As ROS names it, or else as DDS does. That of a service's request or reply is the service's.
inline std::string ros_type_label(const EndpointData& endpoint) {
  const auto type = ros2::ros_type_of(endpoint.type_name);
  if (!type) return type_label(endpoint.type_name);
  std::string_view name = *type;
  for (const std::string_view suffix : {"_Request", "_Response"}) {
    if (name.ends_with(suffix) && !endpoint.topic_name.starts_with("rt/")) name.remove_suffix(suffix.size());
  }
  return std::string{name};
}

/// What follows an action's name in those of its three services and two topics. The first stands for all.
inline constexpr std::array<std::string_view, 3> action_services{"/_action/send_goal", "/_action/get_result",
                                                                 "/_action/cancel_goal"};
inline constexpr std::array<std::string_view, 2> action_topics{"/_action/feedback", "/_action/status"};

/// The name of the action that a service or topic is a part of, or else empty.
inline std::string_view action_of(const ros2::RosTopic& part) {
  using Suffixes = std::span<const std::string_view>;
  for (const std::string_view suffix :
       part.channel == ros2::Channel::topic ? Suffixes{action_topics} : Suffixes{action_services}) {
    if (part.name.ends_with(suffix)) return part.name.substr(0, part.name.size() - suffix.size());
  }
  return {};
}

/// The type of a service, or for an endpoint of `send_goal` that of its action.
inline std::string service_type_label(const EndpointData& endpoint) {
  constexpr std::string_view suffix = "_SendGoal";
  std::string label = ros_type_label(endpoint);
  if (label.ends_with(suffix)) label.resize(label.size() - suffix.size());
  return label;
}

/// What announces the same type hash as that endpoint, or nothing if it has none.
inline std::string type_hash_entry_of(const EndpointData& endpoint) {
  const std::string_view hash = type_hash_in(endpoint.user_data);
  return hash.empty() ? "" : fmt::format("typehash={};", hash);
}

/// What a user gave may be a label already.
inline std::string asked_label(std::string_view asked) {
  const bool is_label = std::ranges::all_of(asked, [](char c) { return c >= ' ' && c <= '~'; });
  return is_label ? std::string{asked} : topic_label(asked);
}

inline std::string vendor_label(const ParticipantData& participant) {
  if (participant.is_rtpskit) return "rtpskit";
  return participant.vendor == VendorId::unknown ? "unregistered" : to_string(participant.vendor);
}

/// Of the addresses that it announces, the one in use, or else the first.
inline std::string host_label(const GraphParticipant& participant) {
  Locator at = participant.locator;
  LocatorView announced = participant.metatraffic_unicast;
  if (!announced.contains(at) && !announced.pop(at)) return "no address";
  const std::string text = to_string(at);
  return text.substr(0, text.rfind(':'));
}

/// Its name is not unique and often missing, so it goes with the GUID.
inline std::string participant_name(const GraphParticipant& participant) {
  return participant.name.empty() ? "unnamed" : printable(participant.name.substr(0, max_name_size));
}

inline std::string participant_label(const GraphParticipant& participant) {
  return fmt::format("{} ({}, at {})", participant_name(participant), vendor_label(participant),
                     host_label(participant));
}

inline std::string partitions_label(const EndpointData& endpoint) {
  if (endpoint.partitions.empty()) return "the default";
  std::vector<std::string> names;
  endpoint.partitions.for_each([&](std::string_view name) { names.push_back('"' + printable(name) + '"'); });
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Without what is most often got wrong: the case, and the prefix that ROS 2 gives its topics.
inline std::string stem_of(std::string_view topic) {
  if (const auto ros = ros2::ros_topic_of(topic)) topic = ros->name;
  if (topic.starts_with('/')) topic.remove_prefix(1);
  std::string stem{topic};
  for (char& c : stem) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return stem;
}

/// Levenshtein's.
inline std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

/// The other topics, services and actions that may have been meant, the nearest first. The last two have
/// their ROS names.
inline std::vector<std::string> topics_near(std::string_view asked, const Graph& graph) {
  constexpr std::size_t most = 5;
  const std::string wanted = stem_of(asked);
  const std::size_t tolerance = wanted.size() < 4 ? 1 : std::max<std::size_t>(2, wanted.size() / 4);
  const std::vector<std::string> meant = topics_meant(asked, graph);
  std::multimap<std::size_t, std::string> ranked;
  std::set<std::string_view> seen{asked};
  for (const auto& [topic, endpoints] : graph.topics()) {
    std::string_view name = topic;
    if (const auto ros = ros2::ros_topic_of(topic); ros && ros->channel != ros2::Channel::topic)
      name = action_of(*ros).empty() ? ros->name : action_of(*ros);
    if (std::ranges::count(meant, topic) > 0 || !seen.insert(name).second) continue;
    const std::string stem = stem_of(name);
    const std::size_t distance = edit_distance(wanted, stem);
    const bool overlaps = std::min(stem.size(), wanted.size()) >= 3 &&
                          (stem.find(wanted) != std::string::npos || wanted.find(stem) != std::string::npos);
    if (distance <= tolerance || overlaps) ranked.emplace(distance, name);
  }
  std::vector<std::string> near;
  for (const auto& [distance, topic] : ranked) {
    if (near.size() < most) near.push_back(topic);
  }
  return near;
}

}  // namespace rtpskit::spy
