#pragma once

#include "advice.hpp"

namespace rtpskit::spy {

inline void print_node(const ros2::NodeInfo& node, const std::vector<GraphEndpoint>& endpoints) {
  print_line("  node " + printable(node.full_name));
  for (const GraphEndpoint& endpoint : endpoints) {
    const auto ros = ros2::ros_topic_of(endpoint.topic_name);
    // A service's request topic stands for both.
    if (!ros || ros->channel == ros2::Channel::reply || !node.owns(endpoint.guid)) continue;
    const auto verbs = ros->channel == ros2::Channel::topic
                           ? std::pair<const char*, const char*>{"publishes", "subscribes to"}
                           : std::pair<const char*, const char*>{"calls", "serves"};
    print_line(fmt::format("    {} {} [{}]", endpoint.is_writer() ? verbs.first : verbs.second, ros->name,
                           ros_type_label(endpoint)));
  }
}

inline void print_participant(const GraphParticipant& participant, std::vector<GraphEndpoint> endpoints,
                              const RosNodes& nodes) {
  print_line(
      fmt::format("participant {} {}", to_string(participant.guid.prefix), participant_label(participant)));
  print_line(fmt::format("  lease {}, discovery at {}, data at {}", text_of(participant.lease),
                         fmt::join(texts_of(participant.metatraffic_unicast), " "),
                         fmt::join(texts_of(participant.default_unicast), " ")));
  if (participant.contact != Contact::answering) print_line(fmt::format("  {}", trouble_with(participant)));
  std::ranges::stable_sort(endpoints, {}, &GraphEndpoint::topic_name);
  for (const ros2::NodeInfo& node : nodes.of(participant.guid.prefix)) print_node(node, endpoints);
  for (const GraphEndpoint& endpoint : endpoints)
    print_line(fmt::format("  {} {}", role_of(endpoint), endpoint_text(endpoint)));
}

inline int ls(Session& session) {
  const Graph graph = session.survey();
  const Notes notes = network_notes(session, graph);
  if (session.request.json) {
    print_json({{"participants", participants_json(graph, session.nodes)}, {"notes", notes}});
    return 0;
  }
  for (const auto& [prefix, participant] : graph.participants())
    print_participant(participant, graph.endpoints_of(prefix), session.nodes);
  std::ranges::for_each(notes, print_note);
  return 0;
}

}  // namespace rtpskit::spy
