#pragma once

#include "describe.hpp"
#include "ros_service.hpp"

/// What keeps a writer and a reader apart, and what to change.
namespace rtpskit::spy {

struct Obstacle {
  std::string policy;
  std::string at_writer;
  std::string at_reader;
  std::string cure;
};

inline std::string cure_for(QosPolicyId policy, const std::string& offered, const std::string& requested) {
  switch (policy) {
    case QosPolicyId::type_name:
      return "give both the same type name, with its modules";
    case QosPolicyId::type_hash:
    case QosPolicyId::type_consistency:
      return "build both from the same version of the interface files";
    case QosPolicyId::topic_kind:
      return "give the type the same key fields on both sides";
    case QosPolicyId::reliability:
    case QosPolicyId::durability:
    case QosPolicyId::ownership:
      return fmt::format("make the writer {}, or the reader {}", requested, offered);
    case QosPolicyId::deadline:
    case QosPolicyId::latency_budget:
      return fmt::format("shorten the writer's to {}, or make the reader's {}", requested, offered);
    case QosPolicyId::data_representation:
      return fmt::format("have the writer use {}, or the reader accept {}", requested, offered);
    case QosPolicyId::liveliness:
    case QosPolicyId::destination_order:
    case QosPolicyId::presentation:
      break;
  }
  return fmt::format(R"(have the writer offer "{}", or the reader request "{}")", requested, offered);
}

/// The locators at which an endpoint listens: its own, or else its participant's.
struct ListeningLocators {
  ListeningLocators(const GraphEndpoint& end, const Graph& graph)
      : unicast{end.unicast_locators}, multicast{end.multicast_locators} {
    if (!unicast.empty() || !multicast.empty()) return;
    const GraphParticipant& participant = graph.participants().at(end.guid.prefix);
    unicast = participant.default_unicast;
    multicast = participant.default_multicast;
  }

  std::string label() const {
    std::vector<std::string> texts = texts_of(unicast);
    std::ranges::move(texts_of(multicast), std::back_inserter(texts));
    return texts.empty() ? "none for UDP" : fmt::format("{}", fmt::join(texts, ", "));
  }

  LocatorView unicast;
  LocatorView multicast;
};

/// Whether the announcements show that `sender` cannot send to `receiver`. They do so only where the sender
/// is rtpskit, since other implementations have transports beside UDP.
inline bool lacks_route(const GraphEndpoint& sender, const GraphEndpoint& receiver, const Graph& graph) {
  const GraphParticipant& participant = graph.participants().at(sender.guid.prefix);
  const ListeningLocators locators{receiver, graph};
  if (!participant.is_rtpskit || !locators.unicast.empty()) return false;
  bool has_route = false;
  // A participant that announces no group of its own sends no multicast.
  participant.metatraffic_multicast.for_each([&](const Locator& own) {
    locators.multicast.for_each([&](const Locator& group) {
      has_route = has_route || group.address == own.address ||
                  (group.kind == own.kind && is_application_group(group));
    });
  });
  return !has_route;
}

/// Empty if they match.
inline std::vector<Obstacle> obstacles_of(const GraphPair& pair) {
  std::vector<Obstacle> found;
  if (!pair.shares_partition) {
    found.push_back({"partition", partitions_label(pair.writer), partitions_label(pair.reader),
                     "give both one partition name; a pattern matches names, but never another pattern"});
  }
  for (const QosPolicyId policy : pair.conflicts) {
    if (policy == QosPolicyId::type_consistency) continue;
    const auto value_at = [policy](const GraphEndpoint& end) {
      return policy == QosPolicyId::type_name ? type_label(end.type_name) : to_string(policy, end);
    };
    const std::string offered = value_at(pair.writer);
    const std::string requested = value_at(pair.reader);
    found.push_back({to_string(policy), offered, requested, cure_for(policy, offered, requested)});
  }
  if (const std::optional<TypeConflict>& types = pair.type_conflict)
    found.push_back({types->subject, types->at_writer, types->at_reader, types->cure});
  return found;
}

/// The two ends of a ROS service that differ in this match in DDS, and then misread each other's samples.
/// rtpskit speaks both dialects.
inline std::optional<Obstacle> dialect_obstacle(const GraphPair& pair, const Graph& graph) {
  const GraphParticipant& writing = graph.participants().at(pair.writer.guid.prefix);
  const GraphParticipant& reading = graph.participants().at(pair.reader.guid.prefix);
  const auto dialect_of = [](const GraphParticipant& participant) -> std::string {
    return quirks_of(participant).has_service_header_in_payload ? "rmw_cyclonedds's" : "rmw_fastrtps's";
  };
  if (!service_topic_of(pair.writer.topic_name) || writing.is_rtpskit || reading.is_rtpskit ||
      dialect_of(writing) == dialect_of(reading))
    return std::nullopt;
  return Obstacle{"service dialect", dialect_of(writing), dialect_of(reading),
                  "run the client and the server with the same RMW_IMPLEMENTATION"};
}

/// Those, a service's dialect, and locators by which one end cannot reach the other.
inline std::vector<Obstacle> obstacles_of(const GraphPair& pair, const Graph& graph) {
  std::vector<Obstacle> found = obstacles_of(pair);
  if (const std::optional<Obstacle> dialects = dialect_obstacle(pair, graph)) found.push_back(*dialects);
  const bool needs_acknacks = pair.reader.qos.reliability == ReliabilityKind::reliable;
  const bool misses_reader = lacks_route(pair.writer, pair.reader, graph);
  if (misses_reader || (needs_acknacks && lacks_route(pair.reader, pair.writer, graph))) {
    found.push_back({"locator", ListeningLocators{pair.writer, graph}.label(),
                     ListeningLocators{pair.reader, graph}.label(),
                     fmt::format("give the {} a unicast locator for UDP, or the {} multicast in subnet range",
                                 misses_reader ? "reader" : "writer", misses_reader ? "writer" : "reader")});
  }
  return found;
}

inline Json json_of(const GraphPair& pair, const std::vector<Obstacle>& found) {
  Json obstacles = Json::array();
  for (const auto& [policy, at_writer, at_reader, cure] : found)
    obstacles.push_back({{"policy", policy}, {"writer", at_writer}, {"reader", at_reader}, {"cure", cure}});
  return {{"topic", pair.writer.topic_name},
          {"writer", to_string(pair.writer.guid)},
          {"reader", to_string(pair.reader.guid)},
          {"matches", found.empty()},
          {"obstacles", obstacles}};
}

inline Json json_of(const GraphPair& pair) { return json_of(pair, obstacles_of(pair)); }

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
