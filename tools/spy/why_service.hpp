#pragma once

#include "advice.hpp"
#include "clients_and_servers.hpp"

/// What `why` says of a ROS service or action.
namespace rtpskit::spy {

/// Empty if `asked` is no service or action, or is also the name of a topic.
inline std::optional<ClientsAndServers> service_meant(const std::string& asked, const Graph& graph) {
  using enum ClientsAndServers::Kind;
  const std::vector<std::string> topics = topics_meant(asked, graph);
  const auto is_of_service = [&](const std::string& topic) {
    return !is_dds_name(asked, topic) && service_topic_of(topic);
  };
  if (!ros2::is_full_name(asked) || !std::ranges::all_of(topics, is_of_service)) return std::nullopt;
  ClientsAndServers found{asked, topics.empty() ? action : service, graph};
  if (found.clients.empty() && found.servers.empty()) return std::nullopt;
  return found;
}

/// Each client of a service or action, against each of its servers.
class ServiceFindings {
 public:
  /// The references outlive this.
  ServiceFindings(const ClientsAndServers& service, const Graph& graph, const RosNodes& nodes)
      : service_{service}, graph_{graph}, nodes_{nodes} {
    for (const auto& [client_prefix, client] : service.clients) {
      for (const auto& [server_prefix, server] : service.servers)
        pairs_.push_back({&client, &server, service.obstacles_between(client, server)});
    }
    // What is wrong comes last, where a terminal leaves it in sight.
    const auto can_talk = [](const Pair& pair) { return pair.obstacles.empty(); };
    matching_ = pairs_.size() - std::ranges::stable_partition(pairs_, can_talk).size();
  }

  bool is_well() const { return service_.whole_server() != nullptr && matching_ == pairs_.size(); }

  Notes notes(const Request& request) const {
    if (!pairs_.empty()) return {};
    return topic_notes(request, service_.name, graph_, service_.servers.empty() ? "server" : "client",
                       service_.noun());
  }

  void print() const {
    for (const Pair& pair : pairs_) {
      print_line(pair.obstacles.empty() ? "match" : "NO MATCH");
      print_side("client", *pair.client);
      print_side("server", *pair.server);
      print_obstacles(pair.obstacles, print_line);
    }
    if (!pairs_.empty()) {
      return print_line(fmt::format("{}, {}; {} of {} can talk.", count_of(service_.clients.size(), "client"),
                                    count_of(service_.servers.size(), "server"), matching_,
                                    count_of(pairs_.size(), "pair")));
    }
    print_line("alone");
    for (const auto& [prefix, client] : service_.clients) print_side("client", client);
    for (const auto& [prefix, server] : service_.servers) {
      print_side("server", server);
      print_obstacles(service_.missing_endpoints(server), print_line);
    }
  }

  void add_to(Json& answer) const {
    const auto guid_of = [](const ClientOrServer& side) {
      return to_string(Guid{side.first_guid().prefix, EntityId::participant});
    };
    answer["kind"] = service_.kind == ClientsAndServers::Kind::service ? "service" : "action";
    for (const char* key : {"clients", "servers", "client_server_pairs"}) answer[key] = Json::array();
    for (const auto& [prefix, client] : service_.clients) answer["clients"].push_back(guid_of(client));
    for (const auto& [prefix, server] : service_.servers) answer["servers"].push_back(guid_of(server));
    for (const Pair& pair : pairs_) {
      Json obstacles = Json::array();
      for (const auto& [cause, cure] : pair.obstacles)
        obstacles.push_back({{"cause", cause}, {"cure", cure}});
      answer["client_server_pairs"].push_back({{"client", guid_of(*pair.client)},
                                               {"server", guid_of(*pair.server)},
                                               {"matches", pair.obstacles.empty()},
                                               {"obstacles", obstacles}});
    }
  }

 private:
  struct Pair {
    const ClientOrServer* client;
    const ClientOrServer* server;
    std::vector<CallObstacle> obstacles;
  };

  void print_side(const char* role, const ClientOrServer& side) const {
    const Guid& guid = side.first_guid();
    print_line(fmt::format("  {} {} [{}] of {}{}", role, to_string(guid.prefix),
                           service_type_label(side.endpoints.front()), nodes_.owner_label(guid),
                           participant_label(graph_.participants().at(guid.prefix))));
  }

  const ClientsAndServers& service_;
  const Graph& graph_;
  const RosNodes& nodes_;
  std::vector<Pair> pairs_;
  std::size_t matching_ = 0;
};

}  // namespace rtpskit::spy
