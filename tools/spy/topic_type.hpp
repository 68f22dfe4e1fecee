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

/// Listens until an endpoint of the requested topic has given its type. If none does, it says why.
inline std::optional<TypedEndpoint> await_type(Session& session) {
  std::optional<TypedEndpoint> found;
  session.run([&] {
    bool is_pending = false;
    for (const GraphEndpoint& endpoint : topic_endpoints(session)) {
      const auto [state, type] = session.find_type(endpoint);
      if (type != nullptr && !found) found.emplace(TypedEndpoint{endpoint, type});
      is_pending = is_pending || state == xtypes::Lookup::pending;
    }
    return !found && (is_pending || session.request.duration || session.elapsed() < discovery_time);
  });
  if (found) return found;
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
