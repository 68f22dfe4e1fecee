#pragma once

// The states and transitions of a managed node, with the ids and labels of `lifecycle_msgs`.

#include <array>
#include <cstdint>
#include <iosfwd>
#include <rtpskit/ros2/namespace.hpp>
#include <string_view>

namespace rtpskit::ros2 {

/// The state of a managed node. The first four last, and the others hold while a callback runs.
enum class LifecycleState : std::uint8_t {
  unconfigured = 1,       ///< The state of a new node.
  inactive = 2,           ///< It is configured, and does no work.
  active = 3,             ///< It does its work.
  finalized = 4,          ///< It has ended.
  configuring = 10,       ///< `on_configure` runs.
  cleaning_up = 11,       ///< `on_cleanup` runs.
  shutting_down = 12,     ///< `on_shutdown` runs.
  activating = 13,        ///< `on_activate` runs.
  deactivating = 14,      ///< `on_deactivate` runs.
  error_processing = 15,  ///< `on_error` runs.
};

/// How a callback of a managed node has ended.
enum class CallbackReturn : std::uint8_t {
  success,  ///< The node goes on to the state that was asked for.
  failure,  ///< The node returns to its former state, unless it is shutting down.
  error,    ///< `on_error` decides.
};

namespace detail {

constexpr std::string_view label_of(LifecycleState state) {
  constexpr std::array<std::string_view, 10> labels{
      "unconfigured", "inactive",     "active",     "finalized",    "configuring",
      "cleaningup",   "shuttingdown", "activating", "deactivating", "errorprocessing"};
  const auto id = static_cast<std::size_t>(state);
  return labels[state < LifecycleState::configuring ? id - 1 : id - 6];
}

}  // namespace detail

/// Prints ROS's label for the state.
template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, LifecycleState state) {
  return out << detail::label_of(state);
}

namespace detail {

struct LifecycleTransition {
  std::uint8_t id;
  std::string_view label;
  LifecycleState start;
  LifecycleState goal;
};

/// The labels of the transitions that end a callback, in the order of `CallbackReturn`.
inline constexpr std::array<std::string_view, 3> outcome_labels{"transition_success", "transition_failure",
                                                                "transition_error"};

inline constexpr auto lifecycle_transitions = [] {
  using enum LifecycleState;
  const auto [success, failure, error] = outcome_labels;
  return std::to_array<LifecycleTransition>({
      {1, "configure", unconfigured, configuring},   {10, success, configuring, inactive},
      {11, failure, configuring, unconfigured},      {12, error, configuring, error_processing},
      {2, "cleanup", inactive, cleaning_up},         {20, success, cleaning_up, unconfigured},
      {21, failure, cleaning_up, inactive},          {22, error, cleaning_up, error_processing},
      {3, "activate", inactive, activating},         {30, success, activating, active},
      {31, failure, activating, inactive},           {32, error, activating, error_processing},
      {4, "deactivate", active, deactivating},       {40, success, deactivating, inactive},
      {41, failure, deactivating, active},           {42, error, deactivating, error_processing},
      {5, "shutdown", unconfigured, shutting_down},  {6, "shutdown", inactive, shutting_down},
      {7, "shutdown", active, shutting_down},        {50, success, shutting_down, finalized},
      {51, failure, shutting_down, finalized},       {52, error, shutting_down, error_processing},
      {60, success, error_processing, unconfigured}, {61, failure, error_processing, finalized},
      {62, error, error_processing, finalized},
  });
}();

/// Returns the transition from that state with that label, or with that id if the label is empty. Null if
/// there is none.
constexpr const LifecycleTransition* find_transition(LifecycleState start, std::string_view label,
                                                     std::uint8_t id = 0) {
  for (const LifecycleTransition& each : lifecycle_transitions) {
    if (each.start == start && (label.empty() ? each.id == id : each.label == label)) return &each;
  }
  return nullptr;
}

}  // namespace detail
}  // namespace rtpskit::ros2
