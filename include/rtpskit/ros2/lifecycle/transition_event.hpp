#pragma once

// The type of a managed node's events, whose first field depends on the distribution.

#include <rtpskit/ros2/interface.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/standard_types.hpp>

namespace rtpskit::ros2::detail {

namespace standard {

/// The layout up to Kilted. If an endpoint announces no hash there, every node on Cyclone DDS logs a warning.
struct TransitionEventWithNanoseconds : TransitionEvent {
  static constexpr auto type_hash = "RIHS01_d5f8873a2f0146498f812d7885c7327ce27e463d36811d8792f35ee38c0d6c38";
  static constexpr std::array<FieldDescription, 4> ros_fields{{
      {"timestamp", 9},
      {"transition", 1, 0, 0, &Transition::ros_description},
      {"start_state", 1, 0, 0, &State::ros_description},
      {"goal_state", 1, 0, 0, &State::ros_description},
  }};
  static constexpr IndividualTypeDescription ros_description{"lifecycle_msgs/msg/TransitionEvent",
                                                             ros_fields};
};

}  // namespace standard

constexpr const Interface& transition_event_interface(bool is_stamped) {
  return is_stamped ? interface_from<standard::TransitionEvent>
                    : interface_from<standard::TransitionEventWithNanoseconds>;
}

}  // namespace rtpskit::ros2::detail
