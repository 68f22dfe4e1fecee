#pragma once

#include <rtpskit/xtypes/idl.hpp>
#include "advice.hpp"

/// Finding the type of the requested topic, and the command `type`.
namespace rtpskit::spy {

struct TypedEndpoint {
  GraphEndpoint endpoint;
  std::shared_ptr<const xtypes::Type> type;
};

/// Of the requested topic, readers first.
inline std::vector<GraphEndpoint> topic_endpoints(const Session& session) {
  const Graph& graph = session.whole_graph();
  std::vector<GraphEndpoint> endpoints;
  for (const std::string& name : topics_meant(session.request.topic, graph)) {
    const Graph::TopicEndpoints& topic = graph.topics().at(name);
    for (const auto* guids : {&topic.readers, &topic.writers}) {
      for (const Guid& guid : *guids) endpoints.push_back(graph.endpoints().at(guid));
    }
  }
  return endpoints;
}

/// The distinct types of the requested topic, as far as they are known.
inline std::vector<TypedEndpoint> known_types(Session& session, bool& is_pending) {
  std::vector<TypedEndpoint> versions;
  std::set<std::string> seen;
  for (const GraphEndpoint& endpoint : topic_endpoints(session)) {
    const auto [state, type] = session.find_type(endpoint);
    if (type != nullptr && seen.insert(xtypes::to_idl(*type)).second) versions.push_back({endpoint, type});
    is_pending = is_pending || state == xtypes::Lookup::pending;
  }
  return versions;
}

/// Listens until the endpoints of the requested topic have given their type. If none does, it says why. Of
/// several versions it takes the one with the most members, since a type evolves by gaining them.
inline std::optional<TypedEndpoint> await_type(Session& session) {
  std::vector<TypedEndpoint> versions;
  session.run([&] {
    bool is_pending = false;
    versions = known_types(session, is_pending);
    if (!versions.empty()) return session.elapsed() < (is_pending ? discovery_time : settling_time);
    return is_pending || session.request.duration || session.elapsed() < discovery_time;
  });
  if (!versions.empty()) {
    const TypedEndpoint& largest = *std::ranges::max_element(
        versions, {}, [](const TypedEndpoint& each) { return each.type->members.size(); });
    if (versions.size() > 1) {
      print_note(
          fmt::format("The topic has {} versions of its type. That of {} has the most members, and is used.",
                      versions.size(), to_string(largest.endpoint.guid)));
    }
    return largest;
  }
  const Graph graph = session.graph();
  const std::vector<GraphEndpoint> endpoints = topic_endpoints(session);
  if (endpoints.empty())
    std::ranges::for_each(topic_notes(session.request, session.request.topic, graph, "endpoint"), print_note);
  for (const GraphEndpoint& each : endpoints) print_note(session.no_type_note(each));
  std::ranges::for_each(network_notes(session, graph), print_note);
  return std::nullopt;
}

inline int show_type(Session& session) {
  const std::optional<TypedEndpoint> found = await_type(session);
  if (!found) return 1;
  std::string idl = xtypes::to_idl(*found->type);
  if (session.request.json) {
    print_json({{"endpoint", to_string(found->endpoint.guid)}, {"type", found->type->name}, {"idl", idl}});
  } else {
    idl.pop_back();
    print_line(idl);
  }
  return 0;
}

}  // namespace rtpskit::spy
