#pragma once

#include <rtpskit/ros2/actions/untyped_action_client.hpp>
#include "awaiting.hpp"
#include "json_fields.hpp"

namespace rtpskit::spy {

/// Sends one goal to a ROS action's server, and prints what becomes of it.
class Goal {
 public:
  /// The structs that ROS derives from an action, each with the user's fields as its second member.
  struct Types {
    const xtypes::Type& goal_request;
    const xtypes::Type& result_response;
    const xtypes::Type& feedback_message;
  };

  /// `action` has a whole server. The references outlive this.
  Goal(Session& session, const ClientsAndServers& action, const Types& types)
      : session_{session},
        action_{action},
        types_{types},
        feedback_hash_{type_hash_entry_of(endpoint_of(action, action_topics[0], ros2::Channel::topic))},
        // From Iron on, rmw_cyclonedds warns of a subscription without its type's hash.
        node_{session.node, ros2::Distro::jazzy},
        client_{node_,
                ros2::detail::ActionName{node_.entry(), action.name},
                {{interface_of(action_services[0], ros2::Channel::request),
                  interface_of(action_services[0], ros2::Channel::reply)},
                 {interface_of(action_services[1], ros2::Channel::request),
                  interface_of(action_services[1], ros2::Channel::reply)},
                 {interface_of(action_topics[0], ros2::Channel::topic).type_name, feedback_hash_}},
                [this](const ros2::GoalId& id, cdr::Reader& in) { print_feedback(id, in); }} {
    client_.on_accepted.assign<true>([this](const ros2::GoalId& id) { print("accepted", id); });
    client_.on_cancel_response.assign<true>([](const ros2::GoalId& /*id*/, ros2::CancelResponse response) {
      if (response == ros2::CancelResponse::rejected) print_note("The server refuses to cancel the goal.");
    });
  }

  /// The server's endpoint for one part of the action.
  static const GraphEndpoint& endpoint_of(const ClientsAndServers& action, std::string_view part,
                                          ros2::Channel channel) {
    return *action.whole_server()->on(dds_topic_of(action.name + std::string{part}, channel));
  }

  /// Returns whether the goal has succeeded.
  bool run(const JsonFields& fields) {
    if (!await_match(session_, action_, [this] { return client_.is_available(); })) return false;
    const Result<ros2::GoalId> id = client_.send<true>(
        fields, reply_timeout(session_),
        [this](const ros2::GoalId& ended, ros2::detail::Reply& reply) { print_end(ended, reply); });
    if (!id) throw std::runtime_error{to_string(id.error())};
    const auto is_open = [this] { return client_.size() > 0; };
    session_.run(is_open);
    if (is_open()) {
      print_note("Cancelling the goal.");
      if (const Result<> asked = client_.cancel(*id); !asked)
        throw std::runtime_error{to_string(asked.error())};
      session_.run_on(cancel_timeout, is_open);
    }
    if (is_open()) print_note(fmt::format("The goal has not ended within {}.", text_of(cancel_timeout)));
    // The client asks a server that has not answered in time to cancel the goal, and that request must leave.
    if (has_timed_out_) session_.run_on(settling_time, [] { return true; });
    return has_succeeded_;
  }

 private:
  static constexpr Duration cancel_timeout = std::chrono::seconds{3};

  /// On the heap, no size depends on an action's types.
  struct AnyAction {
    using Goal = ros2::GoalId;
    using Result = ros2::GoalId;
    using Feedback = ros2::GoalId;
  };

  ros2::detail::Interface interface_of(std::string_view part, ros2::Channel channel) const {
    return {endpoint_of(action_, part, channel).type_name, {}};
  }

  void print(const std::string& event, const ros2::GoalId& id, const Json* value = nullptr) const {
    const auto now = std::chrono::system_clock::now();
    if (!session_.request.json)
      return print_line(fmt::format("{} {}{}", clock_text(now), event,
                                    value != nullptr ? ": " + value_text(*value) : " " + to_string(id)));
    Json line{{"event", event}, {"time", seconds_in(now.time_since_epoch())}, {"goal_id", to_string(id)}};
    if (value != nullptr) line["value"] = *value;
    print_json(line);
  }

  void print_feedback(const ros2::GoalId& id, const cdr::Reader& in) const {
    if (const auto value = decode_fields(*types_.feedback_message.members.back().type, in, "feedback"))
      print("feedback", id, &*value);
  }

  void print_end(const ros2::GoalId& id, ros2::detail::Reply& reply) {
    // The result is aligned from before the status, so both are decoded together.
    const cdr::Reader whole = reply.fields;
    const Result<ros2::GoalStatus> status = ros2::detail::outcome_of<&ros2::detail::read_final_status>(reply);
    if (status.error() == Error::goal_rejected) return print("rejected", id);
    has_timed_out_ = status.error() == Error::timed_out;
    if (has_timed_out_)
      return print_note("The server has not answered in time, and is asked to cancel the goal.");
    if (!status) return print_note(fmt::format("The goal has no result: {}.", to_string(status.error())));
    const std::optional<Json> response = decode_fields(types_.result_response, whole, "result");
    print(to_string(*status), id, response ? &response->back() : nullptr);
    has_succeeded_ = response && *status == ros2::GoalStatus::succeeded;
  }

  Session& session_;
  const ClientsAndServers& action_;
  Types types_;
  std::string feedback_hash_;
  bool has_succeeded_ = false;
  bool has_timed_out_ = false;
  UnlistedNode node_;
  ros2::detail::UntypedActionClient<ros2::detail::ActionSizes<AnyAction, Heap>, Heap, Udp> client_;
};

inline int goal(Session& session) {
  using enum ros2::Channel;
  const Json value = parse_json(session.request.sample);
  const std::optional<ClientsAndServers> action =
      await_server(session, session.request.ros_name, ClientsAndServers::Kind::action);
  if (!action) return 1;
  const auto types = await_message_types(session, {Goal::endpoint_of(*action, action_services[0], request),
                                                   Goal::endpoint_of(*action, action_services[1], reply),
                                                   Goal::endpoint_of(*action, action_topics[0], topic)});
  if (types.empty()) return 1;
  for (const auto& type : types) {
    if (type->members.size() != 2 || type->members.back().type == nullptr)
      throw std::runtime_error{type->name + " does not have the two fields that ROS derives from an action"};
  }
  const JsonFields fields{*types[0]->members.back().type, value};
  return Goal{session, *action, {*types[0], *types[1], *types[2]}}.run(fields) ? 0 : 1;
}

}  // namespace rtpskit::spy
