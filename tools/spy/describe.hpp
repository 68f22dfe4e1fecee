#pragma once

#include <fmt/chrono.h>
#include "console.hpp"
#include "names.hpp"
#include "node_interfaces.hpp"
#include "ros_nodes.hpp"

/// Participants and endpoints, as text and as JSON.
namespace rtpskit::spy {

inline double seconds_in(Duration length) { return std::chrono::duration<double>{length}.count(); }
inline Json json_of(Duration length) { return length == infinite ? Json{} : Json(seconds_in(length)); }

inline std::string text_of(Duration length) {
  return length == infinite ? "infinite" : fmt::format("{:.9g} s", seconds_in(length));
}

/// The local time of day, to the millisecond.
inline std::string clock_text(std::chrono::system_clock::time_point time) {
  const auto since_1970 = std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch());
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm local{};
  ::localtime_r(&seconds, &local);
  return fmt::format("{:%T}.{:03}", local, since_1970.count() % 1000);
}

inline std::vector<std::string> texts_of(const LocatorView& locators) {
  std::vector<std::string> texts;
  locators.for_each([&](const Locator& locator) { texts.push_back(to_string(locator)); });
  return texts;
}

inline const char* role_of(const GraphEndpoint& endpoint) {
  return endpoint.is_writer() ? "writer" : "reader";
}

inline const char* text_of(Contact contact) {
  if (contact == Contact::unanswering) return "unanswering";
  return contact == Contact::out_of_range ? "out_of_range" : "answering";
}

/// Of one that is not `answering`.
inline const char* trouble_with(const GraphParticipant& participant) {
  return participant.contact == Contact::unanswering ? "does not answer" : "out of range";
}

/// Empty for keep-last 1, which is also how a history looks that is not announced, as in Fast DDS.
inline std::string history_of(const Qos& qos) {
  if (qos.history == HistoryKind::keep_all) return "keep-all";
  return qos.depth == 1 ? "" : fmt::format("keep-last {}", qos.depth);
}

/// The reliability, the durability, and whatever else is not the default.
inline std::string qos_text(const GraphEndpoint& endpoint) {
  const Qos& qos = endpoint.qos;
  std::vector parts{to_string(QosPolicyId::reliability, endpoint),
                    to_string(QosPolicyId::durability, endpoint)};
  if (!history_of(qos).empty()) parts.push_back(history_of(qos));
  if (has_key(endpoint.guid.entity)) parts.emplace_back("keyed");
  if (!endpoint.partitions.empty()) parts.push_back("partition " + partitions_label(endpoint));
  using enum QosPolicyId;
  for (const QosPolicyId policy :
       {deadline, latency_budget, liveliness, ownership, destination_order, presentation}) {
    if (const std::string value = to_string(policy, endpoint); value != to_string(policy, EndpointData{}))
      parts.push_back(to_string(policy) + ' ' + value);
  }
  if (endpoint.is_writer() && qos.ownership == OwnershipKind::exclusive)
    parts.push_back(fmt::format("strength {}", qos.ownership_strength));
  if (qos.lifespan != infinite) parts.push_back("lifespan " + text_of(qos.lifespan));
  if (qos.minimum_separation != Duration::zero())
    parts.push_back("time filter " + text_of(qos.minimum_separation));
  if (!endpoint.content_filter.expression.empty())
    parts.push_back("filter \"" + printable(endpoint.content_filter.expression) + '"');
  if (qos.representations != Representation::xcdr1) parts.push_back(to_string(data_representation, endpoint));
  return fmt::format("{}", fmt::join(parts, ", "));
}

inline std::string endpoint_text(const GraphEndpoint& endpoint) {
  return fmt::format("{} [{}] {}", topic_label(endpoint.topic_name), type_label(endpoint.type_name),
                     qos_text(endpoint));
}

inline Json qos_json(const GraphEndpoint& endpoint) {
  constexpr std::array liveliness{"automatic", "manual by participant", "manual by topic"};
  const Qos& qos = endpoint.qos;
  return {{"reliability", to_string(QosPolicyId::reliability, endpoint)},
          {"durability", to_string(QosPolicyId::durability, endpoint)},
          {"history", history_of(qos).empty() ? Json{} : Json(history_of(qos))},
          {"deadline", json_of(qos.deadline)},
          {"latency_budget", json_of(qos.latency_budget)},
          {"liveliness", liveliness.at(static_cast<std::size_t>(qos.liveliness))},
          {"liveliness_lease", json_of(qos.liveliness_lease)},
          {"ownership", to_string(QosPolicyId::ownership, endpoint)},
          {"ownership_strength", qos.ownership_strength},
          {"destination_order", to_string(QosPolicyId::destination_order, endpoint)},
          {"presentation", to_string(QosPolicyId::presentation, endpoint)},
          {"lifespan", json_of(qos.lifespan)},
          {"minimum_separation", json_of(qos.minimum_separation)},
          {"content_filter", endpoint.content_filter.expression},
          {"data_representation", to_string(QosPolicyId::data_representation, endpoint)}};
}

inline Json json_of(const GraphEndpoint& endpoint) {
  Json partitions = Json::array();
  endpoint.partitions.for_each([&](std::string_view name) { partitions.push_back(name); });
  const auto ros = ros2::ros_topic_of(endpoint.topic_name);
  return {{"guid", to_string(endpoint.guid)},
          {"participant", to_string(Guid{endpoint.guid.prefix, EntityId::participant})},
          {"kind", role_of(endpoint)},
          {"topic", endpoint.topic_name},
          {"type", endpoint.type_name},
          {"ros_name", ros ? Json(ros->name) : Json{}},
          {"ros_type", ros ? Json(ros_type_label(endpoint)) : Json{}},
          {"keyed", has_key(endpoint.guid.entity)},
          {"partitions", partitions},
          {"qos", qos_json(endpoint)}};
}

inline Json json_of(const GraphParticipant& participant) {
  return {{"guid", to_string(participant.guid)},
          {"name", participant.name},
          {"vendor", vendor_label(participant)},
          {"vendor_id", fmt::format("{:04x}", static_cast<unsigned>(participant.vendor))},
          {"lease", json_of(participant.lease)},
          {"metatraffic_unicast", texts_of(participant.metatraffic_unicast)},
          {"metatraffic_multicast", texts_of(participant.metatraffic_multicast)},
          {"default_unicast", texts_of(participant.default_unicast)},
          {"default_multicast", texts_of(participant.default_multicast)},
          {"user_data", hex(participant.user_data)}};
}

/// `endpoints` are those of the node's participant.
inline Json node_json(const ros2::NodeInfo& node, const std::vector<GraphEndpoint>& endpoints) {
  using enum NodeInterface::Kind;
  Json one{{"name", node.full_name},
           {"endpoints", Json::array()},
           {"services", Json::array()},
           {"actions", Json::array()}};
  for (const EntityId id : node.endpoints) one["endpoints"].push_back(to_string(Guid{node.participant, id}));
  for (const NodeInterface& each : interfaces_of(node, endpoints)) {
    if (each.kind == topic) continue;
    one[each.kind == action ? "actions" : "services"].push_back(
        {{"name", each.name}, {"type", each.type}, {"role", each.is_server ? "server" : "client"}});
  }
  return one;
}

/// Every participant, with its nodes and endpoints.
inline Json participants_json(const Graph& graph, const RosNodes& nodes) {
  Json all = Json::array();
  for (const auto& [prefix, participant] : graph.participants()) {
    Json one = json_of(participant);
    one["contact"] = text_of(participant.contact);
    one["nodes"] = Json::array();
    const std::vector<GraphEndpoint> endpoints = graph.endpoints_of(prefix);
    for (const ros2::NodeInfo& node : nodes.of(prefix)) one["nodes"].push_back(node_json(node, endpoints));
    one["endpoints"] = Json::array();
    for (const GraphEndpoint& endpoint : endpoints) one["endpoints"].push_back(json_of(endpoint));
    all.push_back(std::move(one));
  }
  return all;
}

}  // namespace rtpskit::spy
