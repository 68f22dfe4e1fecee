#pragma once

// The descriptions of the messages within those of ros2/standard_types.hpp. No endpoint has one of these as
// its type, so they need no DDS name or hash.

#include <rtpskit/ros2/type_description/description.hpp>

namespace rtpskit::ros2::detail::standard {

struct ParameterValue {
  static constexpr std::array<FieldDescription, 10> ros_fields{{
      {"type", 3},
      {"bool_value", 15},
      {"integer_value", 8},
      {"double_value", 11},
      {"string_value", 17},
      {"byte_array_value", 160},
      {"bool_array_value", 159},
      {"integer_array_value", 152},
      {"double_array_value", 155},
      {"string_array_value", 161},
  }};
  static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/msg/ParameterValue", ros_fields};
};

struct Parameter {
  static constexpr std::array<FieldDescription, 2> ros_fields{{
      {"name", 17},
      {"value", 1, 0, 0, &ParameterValue::ros_description},
  }};
  static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/msg/Parameter", ros_fields};
};

struct GoalInfo {
  static constexpr std::array<FieldDescription, 2> ros_fields{{
      {"goal_id", 1, 0, 0, &UUID::ros_description},
      {"stamp", 1, 0, 0, &Time::ros_description},
  }};
  static constexpr IndividualTypeDescription ros_description{"action_msgs/msg/GoalInfo", ros_fields};
};

struct GoalStatus {
  static constexpr std::array<FieldDescription, 2> ros_fields{{
      {"goal_info", 1, 0, 0, &GoalInfo::ros_description},
      {"status", 2},
  }};
  static constexpr IndividualTypeDescription ros_description{"action_msgs/msg/GoalStatus", ros_fields};
};

struct SetParametersResult {
  static constexpr std::array<FieldDescription, 2> ros_fields{{
      {"successful", 15},
      {"reason", 17},
  }};
  static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/msg/SetParametersResult",
                                                             ros_fields};
};

struct FloatingPointRange {
  static constexpr std::array<FieldDescription, 3> ros_fields{{
      {"from_value", 11},
      {"to_value", 11},
      {"step", 11},
  }};
  static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/msg/FloatingPointRange",
                                                             ros_fields};
};

struct IntegerRange {
  static constexpr std::array<FieldDescription, 3> ros_fields{{
      {"from_value", 8},
      {"to_value", 8},
      {"step", 9},
  }};
  static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/msg/IntegerRange", ros_fields};
};

struct ParameterDescriptor {
  static constexpr std::array<FieldDescription, 8> ros_fields{{
      {"name", 17},
      {"type", 3},
      {"description", 17},
      {"additional_constraints", 17},
      {"read_only", 15, 0, 0, nullptr, "False"},
      {"dynamic_typing", 15, 0, 0, nullptr, "False"},
      {"floating_point_range", 97, 1, 0, &FloatingPointRange::ros_description},
      {"integer_range", 97, 1, 0, &IntegerRange::ros_description},
  }};
  static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/msg/ParameterDescriptor",
                                                             ros_fields};
};

struct ListParametersResult {
  static constexpr std::array<FieldDescription, 2> ros_fields{{
      {"names", 161},
      {"prefixes", 161},
  }};
  static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/msg/ListParametersResult",
                                                             ros_fields};
};

struct Transition {
  static constexpr std::array<FieldDescription, 2> ros_fields{{
      {"id", 3},
      {"label", 17},
  }};
  static constexpr IndividualTypeDescription ros_description{"lifecycle_msgs/msg/Transition", ros_fields};
};

struct State {
  static constexpr std::array<FieldDescription, 2> ros_fields{{
      {"id", 3},
      {"label", 17},
  }};
  static constexpr IndividualTypeDescription ros_description{"lifecycle_msgs/msg/State", ros_fields};
};

struct TransitionDescription {
  static constexpr std::array<FieldDescription, 3> ros_fields{{
      {"transition", 1, 0, 0, &Transition::ros_description},
      {"start_state", 1, 0, 0, &State::ros_description},
      {"goal_state", 1, 0, 0, &State::ros_description},
  }};
  static constexpr IndividualTypeDescription ros_description{"lifecycle_msgs/msg/TransitionDescription",
                                                             ros_fields};
};

struct FieldType {
  static constexpr std::array<FieldDescription, 4> ros_fields{{
      {"type_id", 3, 0, 0, nullptr, "0"},
      {"capacity", 9},
      {"string_capacity", 9},
      {"nested_type_name", 21, 0, 255},
  }};
  static constexpr IndividualTypeDescription ros_description{"type_description_interfaces/msg/FieldType",
                                                             ros_fields};
};

struct Field {
  static constexpr std::array<FieldDescription, 3> ros_fields{{
      {"name", 17},
      {"type", 1, 0, 0, &FieldType::ros_description},
      {"default_value", 17},
  }};
  static constexpr IndividualTypeDescription ros_description{"type_description_interfaces/msg/Field",
                                                             ros_fields};
};

struct IndividualTypeDescriptionMessage {
  static constexpr std::array<FieldDescription, 2> ros_fields{{
      {"type_name", 21, 0, 255},
      {"fields", 145, 0, 0, &Field::ros_description},
  }};
  static constexpr IndividualTypeDescription ros_description{
      "type_description_interfaces/msg/IndividualTypeDescription", ros_fields};
};

struct TypeDescription {
  static constexpr std::array<FieldDescription, 2> ros_fields{{
      {"type_description", 1, 0, 0, &IndividualTypeDescriptionMessage::ros_description},
      {"referenced_type_descriptions", 145, 0, 0, &IndividualTypeDescriptionMessage::ros_description},
  }};
  static constexpr IndividualTypeDescription ros_description{
      "type_description_interfaces/msg/TypeDescription", ros_fields};
};

struct TypeSource {
  static constexpr std::array<FieldDescription, 3> ros_fields{{
      {"type_name", 17},
      {"encoding", 17},
      {"raw_file_contents", 17},
  }};
  static constexpr IndividualTypeDescription ros_description{"type_description_interfaces/msg/TypeSource",
                                                             ros_fields};
};

struct KeyValue {
  static constexpr std::array<FieldDescription, 2> ros_fields{{
      {"key", 17},
      {"value", 17},
  }};
  static constexpr IndividualTypeDescription ros_description{"type_description_interfaces/msg/KeyValue",
                                                             ros_fields};
};

}  // namespace rtpskit::ros2::detail::standard
