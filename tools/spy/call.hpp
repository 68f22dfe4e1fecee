#pragma once

#include "awaiting.hpp"
#include "json_fields.hpp"

namespace rtpskit::spy {

/// Calls a ROS service once, and prints the response.
inline int call(Session& session) {
  const std::string& name = session.request.ros_name;
  const Json value = parse_json(session.request.sample);
  const std::optional<ClientsAndServers> service =
      await_server(session, name, ClientsAndServers::Kind::service);
  if (!service) return 1;
  const GraphEndpoint& requests = *service->whole_server()->on(dds_topic_of(name, ros2::Channel::request));
  const GraphEndpoint& replies = *service->whole_server()->on(dds_topic_of(name, ros2::Channel::reply));
  const auto types = await_message_types(session, {requests, replies});
  if (types.empty()) return 1;
  const JsonFields request{*types.front(), value};

  UnlistedNode node{session.node};
  const ros2::detail::Interface request_interface{requests.type_name, {}};
  const ros2::detail::Interface response_interface{replies.type_name, {}};
  ServiceClient client{node, name, {request_interface, response_interface}};
  const auto is_available = [&] { return client.is_available(); };
  if (!await_match(session, *service, is_available)) return 1;

  std::optional<Result<GuidPrefix>> server;
  std::optional<Json> response;
  const auto started = client.call<true>(request, reply_timeout(session), [&](ros2::detail::Reply& reply) {
    if (!reply.fields.ok()) return void(server.emplace(reply.fields.finish().error()));
    server.emplace(reply.server);
    response = decode_fields(*types.back(), reply.fields, "response");
  });
  if (!started) throw std::runtime_error{to_string(started.error())};
  if (!await_reply(session, name, server, is_available)) {
    client.abandon(*started);
    return 1;
  }
  if (!*server) throw std::runtime_error{to_string(server->error())};
  if (!response) return 1;
  if (session.request.json) {
    print_json({{"service", name},
                {"server", to_string(Guid{**server, EntityId::participant})},
                {"value", *response}});
  } else {
    print_line(value_text(*response));
  }
  return 0;
}

}  // namespace rtpskit::spy
