#pragma once

// Lists the types that a node's endpoints announce for some messages, services and actions.

#include <rtpskit/ros2/standard_types.hpp>
#include <rtpskit/ros2/type_description/known_types.hpp>

namespace rtpskit::ros2 {

/// Names messages, services and actions for a `TypeDescriptionService`, as in `TypeList<Twist,
/// AddTwoInts>{}`.
template <class... Types>
struct TypeList {};

namespace detail {

template <std::size_t... Sizes>
constexpr auto in_one_array(const std::array<KnownType, Sizes>&... parts) {
  std::array<KnownType, (Sizes + ... + 0)> all{};
  [[maybe_unused]] auto* end = all.data();
  ((end = std::ranges::copy(parts, end).out), ...);
  return all;
}

template <class Whole, class Request = typename Whole::Request, class Response = typename Whole::Response>
constexpr std::array<KnownType, 3> known_types_of_service() {
  return {known_message<Request>, known_message<Response>, known_service<Whole, Request, Response>};
}

template <class Type>
constexpr auto known_types_of() {
  using Facts = Topic<Type>;
  if constexpr (requires { typename Type::Feedback; }) {
    static_assert(
        requires { typename Facts::SendGoal; },
        "only an action from rtpskit-gen has the hashes that it is asked for by");
    return in_one_array(
        known_types_of_service<typename Facts::SendGoal>(),
        known_types_of_service<typename Facts::GetResult>(), known_types_of_service<standard::CancelGoal>(),
        std::array{known_message<typename Facts::FeedbackMessage>, known_message<standard::GoalStatusArray>});
  } else if constexpr (requires { typename Type::Request; }) {
    return known_types_of_service<Facts, Topic<typename Type::Request>, Topic<typename Type::Response>>();
  } else {
    static_assert(StatesHash<Facts>, "a type is asked for by its hash: give its Topic a type_hash");
    static_assert(
        is_described<Facts>,
        "ROS cannot describe this struct: each struct in it needs a ROS type_name in its Topic, and "
        "fields of ROS's types");
    return std::array{known_message<Facts>};
  }
}

template <class... Types>
inline constexpr auto known_types = in_one_array(known_types_of<Types>()...);

}  // namespace detail
}  // namespace rtpskit::ros2
