#pragma once

#include "describe.hpp"

/// What keeps a writer and a reader apart, and what to change.
namespace rtpskit::spy {

struct Obstacle {
  std::string policy;
  std::string at_writer;
  std::string at_reader;
  std::string cure;
};

inline std::string cure_for(Policy policy, const std::string& offered, const std::string& requested) {
  switch (policy) {
    case Policy::type_name:
      return "give both the same type name, with its modules";
    case Policy::type_hash:
      return "build both from the same version of the interface files";
    case Policy::topic_kind:
      return "give the type the same key fields on both sides";
    case Policy::reliability:
    case Policy::durability:
    case Policy::ownership:
      return fmt::format("make the writer {}, or the reader {}", requested, offered);
    case Policy::deadline:
    case Policy::latency_budget:
      return fmt::format("shorten the writer's to {}, or make the reader's {}", requested, offered);
    case Policy::data_representation:
      return fmt::format("have the writer use {}, or the reader accept {}", requested, offered);
    case Policy::liveliness:
    case Policy::destination_order:
    case Policy::presentation:
      break;
  }
  return fmt::format(R"(have the writer offer "{}", or the reader request "{}")", requested, offered);
}

/// Empty if they match.
inline std::vector<Obstacle> obstacles_of(const GraphPair& pair) {
  std::vector<Obstacle> found;
  if (!pair.shares_partition) {
    found.push_back({"partition", partitions_label(pair.writer), partitions_label(pair.reader),
                     "give both one partition name; a pattern matches names, but never another pattern"});
  }
  for (const Policy policy : pair.conflicts) {
    const auto value_at = [policy](const GraphEndpoint& end) {
      return policy == Policy::type_name ? type_label(end.type_name) : to_string(policy, end);
    };
    const std::string offered = value_at(pair.writer);
    const std::string requested = value_at(pair.reader);
    found.push_back({to_string(policy), offered, requested, cure_for(policy, offered, requested)});
  }
  return found;
}

inline Json json_of(const GraphPair& pair) {
  Json obstacles = Json::array();
  for (const auto& [policy, at_writer, at_reader, cure] : obstacles_of(pair))
    obstacles.push_back({{"policy", policy}, {"writer", at_writer}, {"reader", at_reader}, {"cure", cure}});
  return {{"topic", pair.writer.topic_name},
          {"writer", to_string(pair.writer.guid)},
          {"reader", to_string(pair.reader.guid)},
          {"matches", pair.matches()},
          {"obstacles", obstacles}};
}

/// Another spy has a reader for each kind of writer, which need not fit the other kinds. That is no fault.
inline Graph without_spies(Graph graph) {
  std::vector<GuidPrefix> spies;
  for (const auto& [prefix, participant] : graph.participants()) {
    if (participant.name == spy_name) spies.push_back(prefix);
  }
  for (const GuidPrefix& prefix : spies) graph.erase(prefix);
  return graph;
}

}  // namespace rtpskit::spy
