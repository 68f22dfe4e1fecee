#pragma once

#include <fmt/format.h>
#include <algorithm>
#include <cctype>
#include <numeric>
#include <rtpskit/graph/graph.hpp>
#include <rtpskit/text.hpp>

/// What topics, types and participants are called. Every label is printable ASCII.
namespace rtpskit::spy {

inline constexpr std::string_view spy_name = "rtpskit-spy";

inline std::string topic_label(std::string_view topic) { return printable(topic); }
inline std::string type_label(std::string_view type) { return printable(type); }

/// A user may give a topic's name, or its label.
inline bool is_meant(std::string_view asked, std::string_view topic) {
  return topic == asked || topic_label(topic) == asked;
}

/// What a user gave may be a label already.
inline std::string asked_label(std::string_view asked) {
  const bool is_label = std::ranges::all_of(asked, [](char c) { return c >= ' ' && c <= '~'; });
  return is_label ? std::string{asked} : topic_label(asked);
}

inline std::string vendor_label(VendorId vendor) {
  return vendor == VendorId::unknown ? "rtpskit or unregistered" : to_string(vendor);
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
  return fmt::format("{} ({}, at {})", participant_name(participant), vendor_label(participant.vendor),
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
  if (topic.starts_with("rt/")) topic.remove_prefix(2);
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

/// The other topics that may have been meant, the nearest first.
inline std::vector<std::string> topics_near(std::string_view asked, const Graph& graph) {
  constexpr std::size_t most = 5;
  const std::string wanted = stem_of(asked);
  const std::size_t tolerance = wanted.size() < 4 ? 1 : std::max<std::size_t>(2, wanted.size() / 4);
  std::multimap<std::size_t, std::string> ranked;
  for (const auto& [topic, endpoints] : graph.topics()) {
    const std::string stem = stem_of(topic);
    const std::size_t distance = edit_distance(wanted, stem);
    const bool overlaps = std::min(stem.size(), wanted.size()) >= 3 &&
                          (stem.find(wanted) != std::string::npos || wanted.find(stem) != std::string::npos);
    if (!is_meant(asked, topic) && (distance <= tolerance || overlaps)) ranked.emplace(distance, topic);
  }
  std::vector<std::string> near;
  for (const auto& [distance, topic] : ranked) {
    if (near.size() < most) near.push_back(topic);
  }
  return near;
}

}  // namespace rtpskit::spy
