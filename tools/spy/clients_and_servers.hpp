#pragma once

#include "obstacles.hpp"

/// The clients and servers of a ROS service or action, and what keeps them apart.
namespace rtpskit::spy {

/// The endpoints that one participant has on one side of a service or action.
struct ClientOrServer {
  /// Null if it has none on that topic.
  const GraphEndpoint* on(std::string_view topic) const {
    const auto found = std::ranges::find(endpoints, topic, &GraphEndpoint::topic_name);
    return found != endpoints.end() ? &*found : nullptr;
  }

  const Guid& first_guid() const { return endpoints.front().guid; }

  std::vector<GraphEndpoint> endpoints;
};

/// Why a client cannot call a server, and what to change.
struct CallObstacle {
  std::string cause;
  std::string cure;
};

class ClientsAndServers {
 public:
  enum class Kind : std::uint8_t { service, action };

  /// `full_name` is valid. The graph outlives this.
  ClientsAndServers(std::string full_name, Kind which, const Graph& graph)
      : name{std::move(full_name)}, kind{which}, graph_{graph} {
    if (kind == Kind::service) {
      add_service(name);
    } else {
      for (const std::string_view suffix : action_services) add_service(name + std::string{suffix});
      for (const std::string_view suffix : action_topics)
        topics.push_back(dds_topic_of(name + std::string{suffix}, ros2::Channel::topic));
    }
    for (const std::string& topic : topics) {
      const auto found = graph.topics().find(topic);
      if (found == graph.topics().end()) continue;
      for (const auto* guids : {&found->second.writers, &found->second.readers}) {
        for (const Guid& guid : *guids) {
          const GraphEndpoint& endpoint = graph.endpoints().at(guid);
          (is_server_side(endpoint) ? servers : clients)[guid.prefix].endpoints.push_back(endpoint);
        }
      }
    }
    // A participant that only reads replies or feedback is watching, and is no client.
    std::erase_if(clients, [](const auto& each) {
      return std::ranges::none_of(each.second.endpoints, &GraphEndpoint::is_writer);
    });
  }

  const char* noun() const { return kind == Kind::service ? "Service" : "Action"; }

  /// The topic of the requests or goals, whose type names that of the whole.
  const std::string& request_topic() const { return topics.front(); }

  /// The first server that has all its endpoints, or null.
  const ClientOrServer* whole_server() const {
    for (const auto& [prefix, server] : servers) {
      if (missing_endpoints(server).empty()) return &server;
    }
    return nullptr;
  }

  std::vector<CallObstacle> missing_endpoints(const ClientOrServer& side) const {
    const bool is_server = is_server_side(side.endpoints.front());
    const char* const role = is_server ? "server" : "client";
    std::vector<std::string> missing;
    for (const std::string& topic : topics) {
      // Goals need no statuses: the result says how one has ended.
      if (side.on(topic) != nullptr || topic.ends_with(action_topics.back())) continue;
      missing.push_back(
          fmt::format("no {} of {}", is_server == carries_requests(topic) ? "reader" : "writer", topic));
    }
    if (missing.empty()) return {};
    return {{fmt::format("the {} has {}", role, fmt::join(missing, ", ")),
             fmt::format("give it all the endpoints of a ROS {}; if it is still starting, ask again", role)}};
  }

  /// Empty if that client can call that server. Of obstacles with the same cure, only the first is named.
  std::vector<CallObstacle> obstacles_between(const ClientOrServer& client,
                                              const ClientOrServer& server) const {
    std::vector<CallObstacle> found = missing_endpoints(client);
    std::ranges::move(missing_endpoints(server), std::back_inserter(found));
    const auto is_theirs = [&](const GraphEndpoint& end) {
      return end.guid.prefix == (is_server_side(end) ? server : client).first_guid().prefix;
    };
    for (const std::string& topic : topics) {
      for (const GraphPair& pair : graph_.pairs_on(topic)) {
        if (is_theirs(pair.writer) && is_theirs(pair.reader)) add_obstacles(pair, found);
      }
    }
    if (kind == Kind::action && client.on(topics.back()) != nullptr && server.on(topics.back()) == nullptr)
      found.push_back(
          {"the server has no writer of " + topics.back(), "give it one, since ROS's clients wait for it"});
    if (found.empty()) found = unequal_matches(client);
    return found;
  }

  std::string name;
  Kind kind;
  /// Each service's requests and then its replies, and last an action's feedback and statuses.
  std::vector<std::string> topics;
  std::map<GuidPrefix, ClientOrServer> clients;
  std::map<GuidPrefix, ClientOrServer> servers;

 private:
  void add_service(const std::string& service) {
    for (const ros2::Channel channel : {ros2::Channel::request, ros2::Channel::reply})
      topics.push_back(dds_topic_of(service, channel));
  }

  void add_obstacles(const GraphPair& pair, std::vector<CallObstacle>& found) const {
    const auto role_at = [](const GraphEndpoint& end) { return is_server_side(end) ? "server" : "client"; };
    for (const auto& [policy, at_writer, at_reader, cure] : obstacles_of(pair, graph_)) {
      if (std::ranges::count(found, cure, &CallObstacle::cure) > 0) continue;
      found.push_back(
          {fmt::format("on {}, {} is {} at the {}'s writer but {} at the {}'s reader", pair.writer.topic_name,
                       policy, at_writer, role_at(pair.writer), at_reader, role_at(pair.reader)),
           cure});
    }
  }

  /// rmw_fastrtps finds a service available only with as many request readers as reply writers.
  std::vector<CallObstacle> unequal_matches(const ClientOrServer& client) const {
    const GraphParticipant& participant = graph_.participants().at(client.first_guid().prefix);
    if (participant.is_rtpskit || quirks_of(participant).pairs_service_endpoints_by_id) return {};
    const auto matches_on = [&](const std::string& topic) {
      const std::vector<GraphPair> pairs = graph_.pairs_with(*client.on(topic));
      return static_cast<std::size_t>(std::ranges::count_if(pairs, &GraphPair::matches));
    };
    for (std::size_t index = 0; index < topics.size() && carries_requests(topics[index]); index += 2) {
      const std::size_t readers = matches_on(topics[index]);
      const std::size_t writers = matches_on(topics[index + 1]);
      if (readers == writers) continue;
      return {
          {fmt::format(
               "the client matches {} of {} but {} of the replies, and rmw_fastrtps wants as many of each",
               count_of(readers, "reader"), topics[index], count_of(writers, "writer")),
           "stop the program that has only one of the two"}};
    }
    return {};
  }

  const Graph& graph_;
};

inline void print_obstacles(const std::vector<CallObstacle>& obstacles,
                            const std::function<void(const std::string&)>& print) {
  for (const auto& [cause, cure] : obstacles) {
    print("  " + cause);
    print("    to mend it, " + cure);
  }
}

}  // namespace rtpskit::spy
