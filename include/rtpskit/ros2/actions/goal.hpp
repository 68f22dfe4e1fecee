#pragma once

// What the clients and servers of ROS actions share: the ids and states of goals, and the names and sizes of
// an action's three services and two topics.

#include <iosfwd>
#include <rtpskit/core/text.hpp>
#include <rtpskit/ros2/dialects.hpp>
#include <rtpskit/ros2/membership.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/standard_types.hpp>

namespace rtpskit::ros2 {

/// The UUID that a client gives its goal.
struct GoalId {
  /// The bytes, as in `unique_identifier_msgs/msg/UUID`.
  std::array<std::uint8_t, 16> uuid{};

  /// Orders ids, so that they can be the keys of a map.
  friend constexpr auto operator<=>(const GoalId&, const GoalId&) = default;
};
/// @cond INTERNAL
BOOST_DESCRIBE_STRUCT(GoalId, (), (uuid))
/// @endcond

/// The state of a goal, with the numbers of `action_msgs/msg/GoalStatus`.
enum class GoalStatus : std::uint8_t {
  unknown,    ///< The server does not know the goal.
  accepted,   ///< The server has accepted it, and has not begun.
  executing,  ///< The server works on it.
  canceling,  ///< The server has agreed to cancel it, and has not ended it.
  succeeded,  ///< It has been reached.
  canceled,   ///< It has ended at a client's request.
  aborted,    ///< The server has given it up.
};

/// A server's answer to a request to cancel, with the numbers of `action_msgs/srv/CancelGoal`.
enum class CancelResponse : std::uint8_t {
  accepted,      ///< The goal is being cancelled. It may yet succeed or be aborted.
  rejected,      ///< The goal goes on.
  unknown_goal,  ///< The server does not know the goal.
  goal_ended,    ///< The goal has ended already.
};

/// Returns the id in hexadecimal, as ROS prints it.
inline std::string to_string(const GoalId& id) { return detail::hex(id.uuid); }

/// Returns the name of the state.
inline std::string to_string(GoalStatus status) {
  return rtpskit::detail::name_of(status, "unknown", "accepted", "executing", "canceling", "succeeded",
                                  "canceled", "aborted");
}

/// Returns the answer in a few words.
inline std::string to_string(CancelResponse response) {
  return rtpskit::detail::name_of(response, "accepted", "rejected", "unknown goal", "goal ended");
}

/// Prints the same text as `to_string`.
template <class Traits, rtpskit::detail::OneOf<GoalId, GoalStatus, CancelResponse> Value>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Value& value) {
  return out << to_string(value);
}

namespace detail {

constexpr bool has_ended(GoalStatus status) { return status >= GoalStatus::succeeded; }

enum class ActionPart : std::uint8_t {
  goal_request,
  goal_response,
  result_request,
  result_response,
  feedback
};

/// The facts of one of the types that ROS derives from an action, where its `Topic` states only its own name.
template <class Action, ActionPart Part>
struct DerivedFacts {
  static constexpr std::string_view base = Topic<Action>::type_name;
  static constexpr std::string_view suffix =
      std::array{"SendGoal_Request_", "SendGoal_Response_", "GetResult_Request_", "GetResult_Response_",
                 "FeedbackMessage_"}[static_cast<std::size_t>(Part)];
  static constexpr auto name = [] {
    BoundedString<base.size() + suffix.size()> joined;
    (void)joined.assign(concatenated(base, suffix));
    return joined;
  }();
  static constexpr std::string_view type_name = name.view();
};

template <class Action>
struct ActionFacts {
  static_assert(
      requires { Topic<Action>::type_name; },
      "an action needs a Topic with a type_name like \"example_interfaces::action::dds_::Fibonacci_\"");
  struct SendGoal {
    using Request = DerivedFacts<Action, ActionPart::goal_request>;
    using Response = DerivedFacts<Action, ActionPart::goal_response>;
  };
  struct GetResult {
    using Request = DerivedFacts<Action, ActionPart::result_request>;
    using Response = DerivedFacts<Action, ActionPart::result_response>;
  };
  using FeedbackMessage = DerivedFacts<Action, ActionPart::feedback>;
};

/// A generated action states them all, with their hashes.
template <class Action>
  requires requires { typename Topic<Action>::SendGoal; }
struct ActionFacts<Action> : Topic<Action> {};

/// The types that differ from one action to another.
struct ActionInterface {
  const ServiceInterface& send_goal;
  const ServiceInterface& get_result;
  const Interface& feedback;
};

/// The types of a user's action.
template <class Action>
class ActionTypes {
  using SendGoal = typename ActionFacts<Action>::SendGoal;
  using GetResult = typename ActionFacts<Action>::GetResult;

  static constexpr ServiceInterface send_goal{
      interface_from<typename SendGoal::Request, GoalId, typename Action::Goal>,
      interface_from<typename SendGoal::Response>, service_interface_from<SendGoal>.known};
  static constexpr ServiceInterface get_result{
      interface_from<typename GetResult::Request>,
      interface_from<typename GetResult::Response, std::uint8_t, typename Action::Result>,
      service_interface_from<GetResult>.known};

 public:
  static constexpr ActionInterface all{
      send_goal, get_result,
      interface_from<typename ActionFacts<Action>::FeedbackMessage, GoalId, typename Action::Feedback>};
};

/// The longest payloads of an action's endpoints. On the heap they have no limit.
template <class Action, class Storage>
struct ActionSizes {
  static constexpr std::size_t header = sizeof(CycloneHeader);
  /// An id and a time, and in a list of statuses four bytes more.
  static constexpr std::size_t goal_info = sizeof(GoalId) + 8;

  static constexpr std::size_t fixed(std::size_t fields) {
    return Storage::is_fixed ? cdr::header_size + header + fields : unlimited;
  }

  static constexpr std::size_t goal_request =
      sample_bytes_for<Storage, typename Action::Goal, header + sizeof(GoalId)>;
  static constexpr std::size_t goal_response = fixed(12);
  static constexpr std::size_t result_request = fixed(sizeof(GoalId));
  /// The status and the padding after it take up to eight bytes.
  static constexpr std::size_t result_response =
      sample_bytes_for<Storage, typename Action::Result, header + 8>;
  static constexpr std::size_t cancel_request = fixed(goal_info);
  static constexpr std::size_t cancel_response = fixed(8 + Storage::capacity.samples * goal_info);
  static constexpr std::size_t feedback =
      sample_bytes_for<Storage, typename Action::Feedback, sizeof(GoalId)>;
  static constexpr std::size_t status = fixed(4 + Storage::capacity.samples * (goal_info + 4));
};

/// The names of an action's services and topics. A rule may remap the action as a whole, or each of these.
class ActionName {
 public:
  /// A bad name is kept as it is, so that the first endpoint refuses it.
  ActionName(const LocalNode& node, std::string_view name) {
    if (resolve(node, name, Channel::topic, full_) != Error::none) full_ = concatenated(name, "");
  }

  Name send_goal() const { return concatenated(full_, "/_action/send_goal"); }
  Name get_result() const { return concatenated(full_, "/_action/get_result"); }
  Name cancel_goal() const { return concatenated(full_, "/_action/cancel_goal"); }
  Name feedback() const { return concatenated(full_, "/_action/feedback"); }
  Name status() const { return concatenated(full_, "/_action/status"); }

 private:
  Name full_;
};

}  // namespace detail
}  // namespace rtpskit::ros2
