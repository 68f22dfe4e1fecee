#pragma once

#include "advice.hpp"

namespace rtpskit::spy {

/// A participant, ROS node or endpoint that has joined, or has left if there is a `reason`.
struct Movement {
  std::string_view entity;
  Json details;
  std::string subject;
  std::string description;
  std::optional<std::string> reason;
};

inline void print_movement(const Movement& movement, bool as_json) {
  const auto now = std::chrono::system_clock::now();
  if (!as_json) {
    return print_line(fmt::format("{} {} {}: {}", clock_text(now), movement.subject,
                                  movement.reason ? "left, " + *movement.reason : "joined",
                                  movement.description));
  }
  Json line{{"event", fmt::format("{}_{}", movement.entity, movement.reason ? "lost" : "discovered")},
            {"time", seconds_in(now.time_since_epoch())}};
  if (movement.reason) line["reason"] = *movement.reason;
  line.update(movement.details);
  print_json(line);
}

inline int watch(Session& session) {
  const bool as_json = session.request.json;
  session.on_participant = [as_json](const ParticipantEvent& event) {
    if (event.change == GraphChange::changed) return;
    const GraphParticipant& participant = event.participant;
    print_movement({"participant", json_of(participant), "participant " + to_string(participant.guid.prefix),
                    participant_label(participant) + ", lease " + text_of(participant.lease),
                    event.reason ? std::optional{to_string(*event.reason)} : std::nullopt},
                   as_json);
  };
  session.on_endpoint = [as_json](const EndpointEvent& event) {
    if (event.change == GraphChange::changed) return;
    const GraphEndpoint& endpoint = event.endpoint;
    std::optional<std::string> reason;
    if (event.change == GraphChange::lost) reason = event.reason ? to_string(*event.reason) : "withdrawn";
    print_movement(
        {"endpoint", json_of(endpoint), fmt::format("{} {}", role_of(endpoint), to_string(endpoint.guid)),
         endpoint_text(endpoint), reason},
        as_json);
  };
  session.nodes.on_change = [as_json](const ros2::NodeInfo& node, bool is_present) {
    print_movement(
        {"node",
         {{"guid", to_string(Guid{node.participant, EntityId::participant})}, {"name", node.full_name}},
         "node " + printable(node.full_name),
         "in participant " + to_string(node.participant),
         is_present ? std::nullopt : std::optional<std::string>{"no longer announced"}},
        as_json);
  };
  Adviser{session}.run([] { return true; });
  return 0;
}

}  // namespace rtpskit::spy
