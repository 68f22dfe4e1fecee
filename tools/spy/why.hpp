#pragma once

#include "advice.hpp"
#include "obstacles.hpp"
#include "paths.hpp"
#include "why_service.hpp"

namespace rtpskit::spy {

/// All that is known of one topic, or of the topics of one service or action.
struct Findings {
  Findings(const std::vector<std::string>& topics, const Graph& graph) {
    for (const std::string& topic : topics) {
      if (!graph.topics().contains(topic)) continue;
      const Graph::TopicEndpoints& ends = graph.topics().at(topic);
      for (const Guid& guid : ends.writers) writers.push_back(graph.endpoints().at(guid));
      for (const Guid& guid : ends.readers) readers.push_back(graph.endpoints().at(guid));
      std::ranges::move(graph.pairs_on(topic), std::back_inserter(pairs));
    }
    // What is wrong comes last, where a terminal leaves it in sight.
    const auto can_talk = [&](const GraphPair& pair) { return obstacles_of(pair, graph).empty(); };
    matching = pairs.size() - std::ranges::stable_partition(pairs, can_talk).size();
  }

  bool is_absent() const { return writers.empty() && readers.empty(); }
  bool is_well() const { return !is_absent() && matching == pairs.size(); }

  const char* lacking() const {
    if (is_absent()) return "writer and no reader";
    if (!writers.empty() && !readers.empty()) return "writer and reader for the same direction";
    return writers.empty() ? "writer" : "reader";
  }

  std::vector<GraphEndpoint> writers;
  std::vector<GraphEndpoint> readers;
  std::vector<GraphPair> pairs;
  std::size_t matching = 0;
};

template <class Value>
Json json_of(const std::vector<Value>& values) {
  Json all = Json::array();
  for (const Value& value : values) all.push_back(json_of(value));
  return all;
}

inline void print_findings(const Findings& findings, const Graph& graph, const RosNodes& nodes,
                           PathFinder& paths) {
  const auto print_end = [&](const GraphEndpoint& end) {
    print_line(fmt::format("  {} {} of {}{}", role_of(end), to_string(end.guid), nodes.owner_label(end.guid),
                           participant_label(graph.participants().at(end.guid.prefix))));
  };
  for (const GraphPair& pair : findings.pairs) {
    const std::vector<Obstacle> obstacles = obstacles_of(pair, graph);
    print_line(obstacles.empty() ? "match" : "NO MATCH");
    print_end(pair.writer);
    print_end(pair.reader);
    if (obstacles.empty()) {
      const auto& [path, cause] = paths.path_of(pair);
      print_line(fmt::format("  path: {}{}", path, cause.empty() ? "" : ", since " + cause));
    }
    for (const auto& [policy, at_writer, at_reader, cure] : obstacles) {
      print_line(fmt::format("  {} is {} at the writer but {} at the reader", policy, at_writer, at_reader));
      print_line("    to mend it, " + cure);
    }
  }
  if (!findings.pairs.empty()) {
    print_line(fmt::format("{}, {}; {} of {} can talk.", count_of(findings.writers.size(), "writer"),
                           count_of(findings.readers.size(), "reader"), findings.matching,
                           count_of(findings.pairs.size(), "pair")));
  } else if (!findings.is_absent()) {
    print_line("alone");
    std::ranges::for_each(findings.writers, print_end);
    std::ranges::for_each(findings.readers, print_end);
  }
}

/// For those of `ends` that the spy itself could not send to.
inline Notes range_notes(Session& session, const std::vector<GraphEndpoint>& ends, const Graph& graph) {
  Notes notes;
  for (const GraphEndpoint& end : ends) {
    if (!session.node.discovery().is_unreachable(end)) continue;
    notes.push_back(fmt::format(
        "The {} {} announces no locator in range ({}), so a program with the spy's range may not reach it.",
        role_of(end), to_string(end.guid), ListeningLocators{end, graph}.label()));
  }
  return notes;
}

inline int why(Session& session) {
  const std::string& asked = session.request.topic;
  const Graph graph = without_spies(session.survey());
  const std::optional<ClientsAndServers> service = service_meant(asked, graph);
  const Findings findings{service ? service->topics : topics_meant(asked, graph), graph};
  std::optional<ServiceFindings> of_service;
  if (service) of_service.emplace(*service, graph, session.nodes);
  const bool is_well = of_service ? of_service->is_well() : findings.is_well();
  Notes notes;
  if (of_service) {
    notes = of_service->notes(session.request);
  } else if (findings.pairs.empty()) {
    notes = topic_notes(session.request, asked, graph, findings.lacking());
  }
  for (const auto* ends : {&findings.writers, &findings.readers})
    std::ranges::move(range_notes(session, *ends, graph), std::back_inserter(notes));
  std::ranges::move(network_notes(session, graph), std::back_inserter(notes));
  PathFinder paths{graph, session.node.transport().locators().self.kind};
  if (session.request.json) {
    Json pairs = Json::array();
    for (const GraphPair& pair : findings.pairs) {
      const std::vector<Obstacle> obstacles = obstacles_of(pair, graph);
      pairs.push_back(json_of(pair, obstacles));
      if (!obstacles.empty()) continue;
      pairs.back()["path"] = paths.path_of(pair).name;
      pairs.back()["path_cause"] = paths.path_of(pair).cause;
    }
    Json answer{{"topic", asked},
                {"kind", "topic"},
                {"ok", is_well},
                {"writers", json_of(findings.writers)},
                {"readers", json_of(findings.readers)},
                {"pairs", pairs},
                {"near_topics", topics_near(asked, graph)},
                {"notes", notes}};
    if (of_service) of_service->add_to(answer);
    print_json(answer);
  } else {
    of_service ? of_service->print() : print_findings(findings, graph, session.nodes, paths);
    std::ranges::for_each(notes, print_line);
  }
  return is_well ? 0 : 1;
}

}  // namespace rtpskit::spy
