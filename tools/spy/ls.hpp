#pragma once

#include "advice.hpp"

namespace rtpskit::spy {

inline const char* verb_for(const NodeInterface& interface) {
  using enum NodeInterface::Kind;
  if (interface.kind == topic) return interface.is_server ? "publishes" : "subscribes to";
  if (interface.kind == action) return interface.is_server ? "serves action" : "calls action";
  return interface.is_server ? "serves" : "calls";
}

/// Unless it `lists_all`, it adds the endpoints of the node's actions and standard services to `left_out`.
inline void print_node(const ros2::NodeInfo& node, const std::vector<GraphEndpoint>& endpoints,
                       bool lists_all, std::set<Guid>& left_out) {
  using enum NodeInterface::Kind;
  print_line("  node " + printable(node.full_name));
  std::size_t standard = 0;
  for (const NodeInterface& each : interfaces_of(node, endpoints)) {
    if (!lists_all && (each.kind == action || each.kind == standard_service))
      left_out.insert(each.endpoints.begin(), each.endpoints.end());
    if (!lists_all && each.kind == standard_service) {
      ++standard;
    } else {
      print_line(fmt::format("    {} {} [{}]", verb_for(each), each.name, each.type));
    }
  }
  if (standard > 0) print_line("    serves " + count_of(standard, "standard service"));
}

inline void print_participant(const GraphParticipant& participant, std::vector<GraphEndpoint> endpoints,
                              const RosNodes& nodes, bool lists_all) {
  print_line(
      fmt::format("participant {} {}", to_string(participant.guid.prefix), participant_label(participant)));
  print_line(fmt::format("  lease {}, discovery at {}, data at {}", text_of(participant.lease),
                         fmt::join(texts_of(participant.metatraffic_unicast), " "),
                         fmt::join(texts_of(participant.default_unicast), " ")));
  if (participant.contact != Contact::answering) print_line(fmt::format("  {}", trouble_with(participant)));
  std::ranges::stable_sort(endpoints, {}, &GraphEndpoint::topic_name);
  std::set<Guid> left_out;
  for (const ros2::NodeInfo& node : nodes.of(participant.guid.prefix))
    print_node(node, endpoints, lists_all, left_out);
  for (const GraphEndpoint& endpoint : endpoints) {
    if (!left_out.contains(endpoint.guid))
      print_line(fmt::format("  {} {}", role_of(endpoint), endpoint_text(endpoint)));
  }
  if (!left_out.empty()) {
    print_line(fmt::format("  and {} of actions and standard services, which --all lists",
                           count_of(left_out.size(), "endpoint")));
  }
}

inline int ls(Session& session) {
  const Graph graph = session.survey();
  const Notes notes = network_notes(session, graph);
  if (session.request.json) {
    print_json({{"participants", participants_json(graph, session.nodes)}, {"notes", notes}});
    return 0;
  }
  for (const auto& [prefix, participant] : graph.participants())
    print_participant(participant, graph.endpoints_of(prefix), session.nodes, session.request.lists_all);
  std::ranges::for_each(notes, print_note);
  return 0;
}

}  // namespace rtpskit::spy
