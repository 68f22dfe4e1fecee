#pragma once

// ROS's standard interfaces as plain described structs. The library writes and reads their fields by hand, so
// the tests check it against the general codec.

#include <list>
#include "ros2_types.hpp"

#define ROS_TYPE(Type, name)                  \
  template <>                                 \
  struct rtpskit::Topic<Type> {               \
    static constexpr auto type_name = (name); \
  }

struct Stamp {
  std::int32_t sec = 0;
  std::uint32_t nanosec = 0;
};
BOOST_DESCRIBE_STRUCT(Stamp, (), (sec, nanosec))
ROS_TYPE(Stamp, "rosgraph_msgs::msg::dds_::Clock_");

namespace rcl_interfaces {

struct Value {
  std::uint8_t type = 0;
  bool bool_value = false;
  std::int64_t integer_value = 0;
  double double_value = 0;
  std::string string_value{};
  std::vector<std::uint8_t> byte_array_value{};
  std::vector<bool> bool_array_value{};
  std::vector<std::int64_t> integer_array_value{};
  std::vector<double> double_array_value{};
  std::vector<std::string> string_array_value{};
  friend bool operator==(const Value&, const Value&) = default;
};
BOOST_DESCRIBE_STRUCT(Value, (),
                      (type, bool_value, integer_value, double_value, string_value, byte_array_value,
                       bool_array_value, integer_array_value, double_array_value, string_array_value))

struct NamedValue {
  std::string name;
  Value value;
};
BOOST_DESCRIBE_STRUCT(NamedValue, (), (name, value))

struct Event {
  Stamp stamp;
  std::string node;
  std::vector<NamedValue> added, changed, deleted;
};
BOOST_DESCRIBE_STRUCT(Event, (), (stamp, node, added, changed, deleted))

struct Log {
  Stamp stamp;
  std::uint8_t level = 0;
  std::string name, msg, file, function;
  std::uint32_t line = 0;
};
BOOST_DESCRIBE_STRUCT(Log, (), (stamp, level, name, msg, file, function, line))

struct Get {
  struct Request {
    std::vector<std::string> names;
  };
  struct Response {
    std::vector<Value> values;
  };
};
BOOST_DESCRIBE_STRUCT(Get::Request, (), (names))
BOOST_DESCRIBE_STRUCT(Get::Response, (), (values))

struct GetTypes {
  struct Request {
    std::vector<std::string> names;
  };
  struct Response {
    std::vector<std::uint8_t> types;
  };
};
BOOST_DESCRIBE_STRUCT(GetTypes::Request, (), (names))
BOOST_DESCRIBE_STRUCT(GetTypes::Response, (), (types))

struct Verdict {
  bool successful = false;
  std::string reason;
};
BOOST_DESCRIBE_STRUCT(Verdict, (), (successful, reason))

struct Set {
  struct Request {
    std::vector<NamedValue> parameters;
  };
  struct Response {
    std::vector<Verdict> results;
  };
};
BOOST_DESCRIBE_STRUCT(Set::Request, (), (parameters))
BOOST_DESCRIBE_STRUCT(Set::Response, (), (results))

struct Listing {
  struct Request {
    std::vector<std::string> prefixes;
    std::uint64_t depth = 0;
  };
  struct Response {
    std::vector<std::string> names, prefixes;
  };
};
BOOST_DESCRIBE_STRUCT(Listing::Request, (), (prefixes, depth))
BOOST_DESCRIBE_STRUCT(Listing::Response, (), (names, prefixes))

}  // namespace rcl_interfaces

ROS_TYPE(rcl_interfaces::Event, "rcl_interfaces::msg::dds_::ParameterEvent_");
ROS_TYPE(rcl_interfaces::Log, "rcl_interfaces::msg::dds_::Log_");
ROS_TYPE(rcl_interfaces::Get::Request, "rcl_interfaces::srv::dds_::GetParameters_Request_");
ROS_TYPE(rcl_interfaces::Get::Response, "rcl_interfaces::srv::dds_::GetParameters_Response_");
ROS_TYPE(rcl_interfaces::GetTypes::Request, "rcl_interfaces::srv::dds_::GetParameterTypes_Request_");
ROS_TYPE(rcl_interfaces::GetTypes::Response, "rcl_interfaces::srv::dds_::GetParameterTypes_Response_");
ROS_TYPE(rcl_interfaces::Set::Request, "rcl_interfaces::srv::dds_::SetParameters_Request_");
ROS_TYPE(rcl_interfaces::Set::Response, "rcl_interfaces::srv::dds_::SetParameters_Response_");
ROS_TYPE(rcl_interfaces::Listing::Request, "rcl_interfaces::srv::dds_::ListParameters_Request_");
ROS_TYPE(rcl_interfaces::Listing::Response, "rcl_interfaces::srv::dds_::ListParameters_Response_");

namespace action_msgs {

struct GoalInfo {
  std::array<std::uint8_t, 16> uuid{};
  Stamp stamp{};
};
BOOST_DESCRIBE_STRUCT(GoalInfo, (), (uuid, stamp))

struct Status {
  GoalInfo goal_info;
  std::int8_t status = 0;
};
BOOST_DESCRIBE_STRUCT(Status, (), (goal_info, status))

struct Statuses {
  std::vector<Status> status_list;
};
BOOST_DESCRIBE_STRUCT(Statuses, (), (status_list))

struct Cancel {
  using Request = GoalInfo;
  struct Response {
    std::int8_t return_code = 0;
    std::vector<GoalInfo> goals_canceling;
  };
};
BOOST_DESCRIBE_STRUCT(Cancel::Response, (), (return_code, goals_canceling))

/// The result service of `Counting`.
struct GetResult {
  struct Request {
    std::array<std::uint8_t, 16> uuid{};
  };
  struct Response {
    std::int8_t status = 0;
    Counting::Result result;
  };
};
BOOST_DESCRIBE_STRUCT(GetResult::Request, (), (uuid))
BOOST_DESCRIBE_STRUCT(GetResult::Response, (), (status, result))

}  // namespace action_msgs

ROS_TYPE(action_msgs::Statuses, "action_msgs::msg::dds_::GoalStatusArray_");
ROS_TYPE(action_msgs::GoalInfo, "action_msgs::srv::dds_::CancelGoal_Request_");
ROS_TYPE(action_msgs::Cancel::Response, "action_msgs::srv::dds_::CancelGoal_Response_");
ROS_TYPE(action_msgs::GetResult::Request, "test::action::dds_::Counting_GetResult_Request_");
ROS_TYPE(action_msgs::GetResult::Response, "test::action::dds_::Counting_GetResult_Response_");

namespace lifecycle_msgs {

/// A `State` or a `Transition`.
struct Labelled {
  std::uint8_t id = 0;
  std::string label{};
};
BOOST_DESCRIBE_STRUCT(Labelled, (), (id, label))

struct Description {
  Labelled transition, start_state, goal_state;
};
BOOST_DESCRIBE_STRUCT(Description, (), (transition, start_state, goal_state))

struct TransitionEvent {
  std::uint64_t timestamp = 0;
  Description description;
};
BOOST_DESCRIBE_STRUCT(TransitionEvent, (), (timestamp, description))

struct ChangeState {
  using Request = Labelled;
  struct Response {
    bool success = false;
  };
};
BOOST_DESCRIBE_STRUCT(ChangeState::Response, (), (success))

struct GetTransitions {
  struct Request {
    std::uint8_t structure_needs_at_least_one_member = 0;
  };
  struct Response {
    std::vector<Description> available_transitions;
  };
};
BOOST_DESCRIBE_STRUCT(GetTransitions::Request, (), (structure_needs_at_least_one_member))
BOOST_DESCRIBE_STRUCT(GetTransitions::Response, (), (available_transitions))

}  // namespace lifecycle_msgs

ROS_TYPE(lifecycle_msgs::TransitionEvent, "lifecycle_msgs::msg::dds_::TransitionEvent_");
ROS_TYPE(lifecycle_msgs::Labelled, "lifecycle_msgs::srv::dds_::ChangeState_Request_");
ROS_TYPE(lifecycle_msgs::ChangeState::Response, "lifecycle_msgs::srv::dds_::ChangeState_Response_");
ROS_TYPE(lifecycle_msgs::GetTransitions::Request,
         "lifecycle_msgs::srv::dds_::GetAvailableTransitions_Request_");
ROS_TYPE(lifecycle_msgs::GetTransitions::Response,
         "lifecycle_msgs::srv::dds_::GetAvailableTransitions_Response_");

/// Runs the network until the function that `start` is given has been called, and returns what it got.
template <class Value, class Start>
Result<Value> await_outcome(SimulatedNetwork& network, Start start) {
  std::optional<Result<Value>> outcome;
  start(keep_in(outcome));
  REQUIRE(network.run_until([&] { return outcome.has_value(); }, 60s));
  return outcome.value_or(Error::timed_out);
}

/// Calls a service from a client of its own, and returns the response.
template <class Type>
typename Type::Response call_once(SimulatedNetwork& network, ros2::Node<Simulated>& node,
                                  std::string_view service, const typename Type::Request& request) {
  ros2::Client<Type, Heap, Simulated> caller{node, service};
  const auto response = await_outcome<typename Type::Response>(
      network, [&](auto done) { REQUIRE(caller.call(request, 5s, done)); });
  REQUIRE(response);
  return *response;
}
