#pragma once

#include "advice.hpp"
#include "clients_and_servers.hpp"

/// The steps that `call`, `param` and `goal` wait for. Each that fails says why, on standard error.
namespace rtpskit::spy {

/// How long a server may take to answer, without `--seconds`.
inline constexpr Duration default_reply_timeout = std::chrono::seconds{10};

/// The timeout of a call that begins now. It ends just before the run does, so the call ends by itself.
inline Duration reply_timeout(const Session& session) {
  constexpr Duration margin = std::chrono::milliseconds{10};
  const std::optional<Duration>& limit = session.request.duration;
  return limit ? *limit - session.elapsed() - margin : default_reply_timeout;
}

/// Runs until `holds` does: for `discovery_time`, or with `--seconds` until those have passed.
inline bool await_discovery(Session& session, const std::function<bool()>& holds) {
  const Duration limit = session.elapsed() + discovery_time;
  session.run([&] { return !holds() && (session.request.duration || session.elapsed() < limit); });
  return holds();
}

/// Waits for a server that has all its endpoints. If none comes, `absence` gives the first notes.
inline std::optional<ClientsAndServers> await_server(Session& session, const std::string& name,
                                                     ClientsAndServers::Kind kind,
                                                     const std::function<Notes(const Graph&)>& absence = {}) {
  const auto look = [&] { return ClientsAndServers{name, kind, session.whole_graph()}; };
  if (await_discovery(session, [&] { return look().whole_server() != nullptr; })) return look();
  const ClientsAndServers found = look();
  const Graph graph = session.graph();
  std::ranges::for_each(
      absence ? absence(graph) : topic_notes(session.request, name, graph, "server", found.noun()),
      print_note);
  using enum ClientsAndServers::Kind;
  if (ClientsAndServers{name, kind == service ? action : service, graph}.whole_server() != nullptr)
    print_note(kind == service ? "An action has that name: use `goal`."
                               : "A service has that name: use `call`.");
  for (const auto& [prefix, server] : found.servers) {
    print_note(fmt::format("{} has only a part of one:", participant_label(graph.participants().at(prefix))));
    print_obstacles(found.missing_endpoints(server), print_note);
  }
  std::ranges::for_each(network_notes(session, graph), print_note);
  return std::nullopt;
}

/// The type of the requests, responses or feedback of each of those endpoints. Empty unless all are known.
inline std::vector<std::shared_ptr<const xtypes::Type>> await_message_types(
    Session& session, const std::vector<GraphEndpoint>& endpoints) {
  session.run([&] {
    // Each endpoint is asked for in each round, so that the inquiries run side by side.
    return std::ranges::count_if(endpoints, [&](const GraphEndpoint& each) {
             return session.find_message_type(each).state == xtypes::Lookup::pending;
           }) > 0;
  });
  std::vector<std::shared_ptr<const xtypes::Type>> types;
  for (const GraphEndpoint& endpoint : endpoints) {
    types.push_back(session.find_message_type(endpoint).type);
    if (types.back() != nullptr) continue;
    print_note(session.no_message_type_note(endpoint));
    return {};
  }
  return types;
}

/// Waits for the spy's own client of that service or action to match a server.
inline bool await_match(Session& session, const ClientsAndServers& wanted,
                        const std::function<bool()>& is_available) {
  // Nothing is sent once the run has ended, since nobody would wait for the answer.
  if (await_discovery(session, is_available) && !session.has_ended()) return true;
  if (session.has_ended()) {
    print_note(fmt::format("The run has ended before anything was sent to {}.", wanted.name));
  } else {
    print_note(fmt::format("No server of {} matches the spy's client.", wanted.name));
  }
  const ClientsAndServers found{wanted.name, wanted.kind, session.whole_graph()};
  if (const auto own = found.clients.find(session.node.guid().prefix); own != found.clients.end()) {
    for (const auto& [prefix, server] : found.servers)
      print_obstacles(found.obstacles_between(own->second, server), print_note);
  }
  return false;
}

/// Waits for a call's function to set `outcome`. It gives false if no reply has come. Errors that a reply has
/// caused are left to the caller.
template <class Value>
bool await_reply(Session& session, const std::string& name, const std::optional<Result<Value>>& outcome,
                 const std::function<bool()>& is_available) {
  session.run([&] { return !outcome && is_available(); });
  if (outcome && outcome->error() != Error::timed_out) return true;
  const char* const cause = !is_available()    ? "its server has gone"
                            : is_stopping != 0 ? "the spy was stopped"
                                               : "the time is up, which --seconds sets";
  print_note(
      fmt::format("{} has not answered: {}. It may have handled the request all the same.", name, cause));
  return false;
}

}  // namespace rtpskit::spy
