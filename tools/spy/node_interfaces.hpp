#pragma once

#include <rtpskit/ros2/node_watcher.hpp>
#include "ros_service.hpp"

/// A node's endpoints as ROS sees them: topics, services and actions.
namespace rtpskit::spy {

struct NodeInterface {
  enum class Kind : std::uint8_t { topic, service, standard_service, action };

  std::string name;
  std::string type;
  Kind kind;
  /// True for a publisher too.
  bool is_server;
  std::vector<Guid> endpoints{};
};

/// Whether it is one of the services that ROS's client libraries give every node.
inline bool is_standard_service(std::string_view service, std::string_view node) {
  constexpr std::array<std::string_view, 9> names{
      "/describe_parameters",  "/get_parameter_types", "/get_parameters",
      "/list_parameters",      "/set_parameters",      "/set_parameters_atomically",
      "/get_type_description", "/get_logger_levels",   "/set_logger_levels"};
  return service.starts_with(node) && std::ranges::count(names, service.substr(node.size())) > 0;
}

/// The endpoint of the goals shows an action. A node without it only watches the action's topics. The results
/// list no endpoints yet.
inline std::vector<NodeInterface> actions_of(const ros2::NodeInfo& node,
                                             const std::vector<GraphEndpoint>& endpoints) {
  std::vector<NodeInterface> found;
  for (const GraphEndpoint& endpoint : endpoints) {
    if (!node.owns(endpoint.guid) || !carries_requests(endpoint.topic_name)) continue;
    const ros2::RosTopic ros = *ros2::ros_topic_of(endpoint.topic_name);
    if (action_of(ros).empty() || !ros.name.ends_with(action_services.front())) continue;
    found.push_back({std::string{action_of(ros)}, service_type_label(endpoint), NodeInterface::Kind::action,
                     is_server_side(endpoint)});
  }
  return found;
}

/// `endpoints` are those of the node's participant. Actions come first, then services, and then topics.
inline std::vector<NodeInterface> interfaces_of(const ros2::NodeInfo& node,
                                                std::vector<GraphEndpoint> endpoints) {
  using enum NodeInterface::Kind;
  // The prefixes put requests before replies, and those before topics.
  std::ranges::stable_sort(endpoints, {}, &GraphEndpoint::topic_name);
  std::vector<NodeInterface> found = actions_of(node, endpoints);
  for (const GraphEndpoint& endpoint : endpoints) {
    const auto ros = ros2::ros_topic_of(endpoint.topic_name);
    if (!ros || !node.owns(endpoint.guid)) continue;
    const bool is_server = is_server_side(endpoint);
    const bool is_standard = is_server && is_standard_service(ros->name, node.full_name);
    const NodeInterface::Kind kind = ros->channel == ros2::Channel::topic ? topic
                                     : is_standard                        ? standard_service
                                                                          : service;
    auto whole = std::ranges::find_if(found, [&](const NodeInterface& each) {
      if (each.is_server != is_server) return false;
      if (each.kind == action) return each.name == action_of(*ros);
      return ros->channel == ros2::Channel::reply && each.kind == kind && each.name == ros->name;
    });
    if (whole == found.end())
      whole = found.insert(whole, {std::string{ros->name}, ros_type_label(endpoint), kind, is_server});
    whole->endpoints.push_back(endpoint.guid);
  }
  return found;
}

}  // namespace rtpskit::spy
