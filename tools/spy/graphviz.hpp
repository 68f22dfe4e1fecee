#pragma once

#include "advice.hpp"
#include "obstacles.hpp"

namespace rtpskit::spy {

/// Lines of printable ASCII as a label. Graphviz gives a meaning to backslashes, and to HTML's entities.
inline std::string dot_label(const std::vector<std::string>& lines) {
  std::string label;
  for (const std::string& line : lines) {
    if (!label.empty()) label += "\\n";
    for (const char c : line) {
      if (c == '"' || c == '\\') label += '\\';
      label += c;
      if (c == '&') label += "amp;";
    }
  }
  return "label=\"" + label + '"';
}

/// Graphviz refuses a string of more than 16 KiB, and a label of that size would help nobody.
inline std::vector<std::string> first_few(const std::set<std::string>& lines) {
  constexpr std::size_t most = 4;
  std::vector<std::string> few{lines.begin(), lines.end()};
  if (few.size() > most) {
    few.resize(most);
    few.push_back(fmt::format("and {} more", lines.size() - most));
  }
  return few;
}

inline std::string dot_id(const GuidPrefix& participant) { return 'p' + to_string(participant); }

inline void draw_participant(const GraphParticipant& participant, const RosNodes& nodes) {
  std::vector lines{participant_name(participant), vendor_label(participant), host_label(participant)};
  std::set<std::string> names;
  for (const ros2::NodeInfo& node : nodes.of(participant.guid.prefix))
    names.insert(printable(node.full_name.substr(0, max_name_size)));
  std::ranges::move(first_few(names), std::back_inserter(lines));
  const bool is_known = participant.contact == Contact::answering;
  if (!is_known) lines.emplace_back(trouble_with(participant));
  print_line(fmt::format("  {} [shape=box, {}, tooltip=\"{}\"{}];", dot_id(participant.guid.prefix),
                         dot_label(lines), to_string(participant.guid.prefix),
                         is_known ? "" : ", style=dashed, color=darkorange"));
}

/// Its edge is marked with each writer that it cannot hear, and why.
inline void draw_reader(const std::string& topic_id, const GraphEndpoint& reader, const Graph& graph) {
  std::set<std::string> faults;
  for (const GraphPair& pair : graph.pairs_with(reader)) {
    std::vector<std::string> policies;
    for (const Obstacle& obstacle : obstacles_of(pair)) policies.push_back(obstacle.policy);
    const GraphParticipant& writing = graph.participants().at(pair.writer.guid.prefix);
    if (!policies.empty()) {
      faults.insert(fmt::format("not from {} at {}: {}", participant_name(writing), host_label(writing),
                                fmt::join(policies, ", ")));
    }
  }
  const std::string mark =
      faults.empty() ? "" : " [color=red, fontcolor=red, style=dashed, " + dot_label(first_few(faults)) + ']';
  print_line(fmt::format("  {} -> {}{};", topic_id, dot_id(reader.guid.prefix), mark));
}

inline void draw(const Graph& graph, const RosNodes& nodes) {
  print_line("digraph rtps {");
  print_line("  rankdir=LR;");
  print_line("  node [fontname=Helvetica, fontsize=11];");
  print_line("  edge [fontname=Helvetica, fontsize=10];");
  for (const auto& [prefix, participant] : graph.participants()) draw_participant(participant, nodes);
  std::size_t drawn = 0;
  for (const auto& [topic, ends] : graph.topics()) {
    const std::string id = fmt::format("t{}", ++drawn);
    std::set<std::string> types;
    for (const auto* side : {&ends.writers, &ends.readers}) {
      for (const Guid& end : *side) types.insert(type_label(graph.endpoints().at(end).type_name));
    }
    std::vector<std::string> lines = first_few(types);
    lines.insert(lines.begin(), topic_label(topic));
    print_line(fmt::format("  {} [{}];", id, dot_label(lines)));
    for (const Guid& writer : ends.writers) print_line(fmt::format("  {} -> {};", dot_id(writer.prefix), id));
    for (const Guid& reader : ends.readers) draw_reader(id, graph.endpoints().at(reader), graph);
  }
  print_line("}");
}

inline int topology(Session& session) {
  const Graph graph = without_spies(session.survey());
  const Notes notes = network_notes(session, graph);
  if (!session.request.json) {
    draw(graph, session.nodes);
    std::ranges::for_each(notes, print_note);
    return 0;
  }
  Json pairs = Json::array();
  for (const auto& [topic, ends] : graph.topics()) {
    for (const GraphPair& pair : graph.pairs_on(topic)) pairs.push_back(json_of(pair));
  }
  print_json({{"participants", participants_json(graph, session.nodes)},
              {"pairs", std::move(pairs)},
              {"notes", notes}});
  return 0;
}

}  // namespace rtpskit::spy
