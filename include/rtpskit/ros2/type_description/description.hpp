#pragma once

// ROS's description of a message type (REP 2016), as constants. `rtpskit-gen` puts one in the `Topic` of each
// message. A description points to those of its nested types, so each is stored once, and only in a program
// that serves it.

#include <array>
#include <cstdint>
#include <span>

namespace rtpskit::ros2 {

struct IndividualTypeDescription;

/// One field of a message, as in `type_description_interfaces/msg/Field`.
struct FieldDescription {
  /// The name in the interface file.
  const char* name = "";
  /// One of the constants of `type_description_interfaces/msg/FieldType`.
  std::uint8_t type_id = 0;
  /// The size of an array, or the bound of a sequence.
  std::uint32_t capacity = 0;
  /// The bound of a string.
  std::uint32_t string_capacity = 0;
  /// The description of the field's message type, if it has one.
  const IndividualTypeDescription* nested_type = nullptr;
  /// The default as Python prints it, or empty.
  const char* default_value = "";
};

/// A message type, as in `type_description_interfaces/msg/IndividualTypeDescription`.
struct IndividualTypeDescription {
  /// The ROS name, such as `std_msgs/msg/String`.
  const char* type_name = "";
  /// The fields, in their order on the wire.
  std::span<const FieldDescription> fields;
};

// ROS adds fields of these three types to every service or action, so no interface file names them.

namespace detail::standard {

struct Time {
  static constexpr std::array<FieldDescription, 2> ros_fields{{{"sec", 6}, {"nanosec", 7}}};
  static constexpr IndividualTypeDescription ros_description{"builtin_interfaces/msg/Time", ros_fields};
};

struct UUID {
  static constexpr std::array<FieldDescription, 1> ros_fields{{{"uuid", 51, 16}}};
  static constexpr IndividualTypeDescription ros_description{"unique_identifier_msgs/msg/UUID", ros_fields};
};

struct ServiceEventInfo {
  static constexpr std::array<FieldDescription, 4> ros_fields{{
      {"event_type", 3},
      {"stamp", 1, 0, 0, &Time::ros_description},
      {"client_gid", 51, 16},
      {"sequence_number", 8},
  }};
  static constexpr IndividualTypeDescription ros_description{"service_msgs/msg/ServiceEventInfo", ros_fields};
};

}  // namespace detail::standard
}  // namespace rtpskit::ros2
