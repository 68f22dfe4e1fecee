#pragma once

// The DDS names, type hashes and descriptions of the interfaces that a node's own endpoints use, in the form
// of `Topic<T>`. They are apart from the structs with the fields, which differ by storage. Each hash holds
// from Iron on.

#include <rtpskit/ros2/type_description/nested_standard_types.hpp>

namespace rtpskit::ros2::detail::standard {

struct Log {
  static constexpr auto type_name = "rcl_interfaces::msg::dds_::Log_";
  static constexpr auto type_hash = "RIHS01_e28ce254ca8abc06abf92773b74602cdbf116ed34fbaf294fb9f81da9f318eac";
  static constexpr std::array<FieldDescription, 7> ros_fields{{
      {"stamp", 1, 0, 0, &Time::ros_description},
      {"level", 3},
      {"name", 17},
      {"msg", 17},
      {"file", 17},
      {"function", 17},
      {"line", 7},
  }};
  static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/msg/Log", ros_fields};
};

struct ParameterEvent {
  static constexpr auto type_name = "rcl_interfaces::msg::dds_::ParameterEvent_";
  static constexpr auto type_hash = "RIHS01_043e627780fcad87a22d225bc2a037361dba713fca6a6b9f4b869a5aa0393204";
  static constexpr std::array<FieldDescription, 5> ros_fields{{
      {"stamp", 1, 0, 0, &Time::ros_description},
      {"node", 17},
      {"new_parameters", 145, 0, 0, &Parameter::ros_description},
      {"changed_parameters", 145, 0, 0, &Parameter::ros_description},
      {"deleted_parameters", 145, 0, 0, &Parameter::ros_description},
  }};
  static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/msg/ParameterEvent", ros_fields};
};

struct Clock {
  static constexpr auto type_name = "rosgraph_msgs::msg::dds_::Clock_";
  static constexpr auto type_hash = "RIHS01_692f7a66e93a3c83e71765d033b60349ba68023a8c689a79e48078bcb5c58564";
  static constexpr std::array<FieldDescription, 1> ros_fields{{
      {"clock", 1, 0, 0, &Time::ros_description},
  }};
  static constexpr IndividualTypeDescription ros_description{"rosgraph_msgs/msg/Clock", ros_fields};
};

struct GoalStatusArray {
  static constexpr auto type_name = "action_msgs::msg::dds_::GoalStatusArray_";
  static constexpr auto type_hash = "RIHS01_6c1684b00f177d37438febe6e709fc4e2b0d4248dca4854946f9ed8b30cda83e";
  static constexpr std::array<FieldDescription, 1> ros_fields{{
      {"status_list", 145, 0, 0, &GoalStatus::ros_description},
  }};
  static constexpr IndividualTypeDescription ros_description{"action_msgs/msg/GoalStatusArray", ros_fields};
};

/// It has no hash, since Lyrical replaced its first field, `uint64 timestamp`, with
/// `builtin_interfaces/Time stamp`. Both take eight bytes, so the other fields stay in place.
struct TransitionEvent {
  static constexpr auto type_name = "lifecycle_msgs::msg::dds_::TransitionEvent_";
};

struct GetParameters {
  struct Request {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::GetParameters_Request_";
    static constexpr auto type_hash =
        "RIHS01_135a9e1c3d7cebef792f6687d7ddf99949b21a0bd9a320d863a9110a3f5cf4d6";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"names", 161},
    }};
    static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/srv/GetParameters_Request",
                                                               ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::GetParameters_Response_";
    static constexpr auto type_hash =
        "RIHS01_9fa773b46e39cc5d02db6224d8fd520bb9caeeffc2b27c96c1e59431baba9f2a";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"values", 145, 0, 0, &ParameterValue::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/srv/GetParameters_Response",
                                                               ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_bf9803d5c74cf989a5de3e0c2e99444599a627c7ff75f97b8c05b01003675cbc";
};

struct GetParameterTypes {
  struct Request {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::GetParameterTypes_Request_";
    static constexpr auto type_hash =
        "RIHS01_87d7ec5ef545d4daa289d500025d31fb2437bc8b8365ca367161c4dac4be33fd";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"names", 161},
    }};
    static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/srv/GetParameterTypes_Request",
                                                               ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::GetParameterTypes_Response_";
    static constexpr auto type_hash =
        "RIHS01_ac1335dce67c478e669434f6ac2fbff34fcd529580f272d3006785ba8b54e47f";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"types", 147},
    }};
    static constexpr IndividualTypeDescription ros_description{
        "rcl_interfaces/srv/GetParameterTypes_Response", ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_da199c878688b3e530bdfe3ca8f74cb9fa0c303101e980a9e8f260e25e1c80ca";
};

struct SetParameters {
  struct Request {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::SetParameters_Request_";
    static constexpr auto type_hash =
        "RIHS01_130d46386b7e84ea9ecf60608a4d83cbe5e5cb7c6cc5b712b7a4e3a6c254e932";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"parameters", 145, 0, 0, &Parameter::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/srv/SetParameters_Request",
                                                               ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::SetParameters_Response_";
    static constexpr auto type_hash =
        "RIHS01_7a0e8140a0b8d98308fa81a5403a766e610af29a239caf54b7553227906fc266";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"results", 145, 0, 0, &SetParametersResult::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/srv/SetParameters_Response",
                                                               ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_56eed9a67e169f9cb6c1f987bc88f868c14a8fc9f743a263bc734c154015d7e0";
};

struct SetParametersAtomically {
  struct Request {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::SetParametersAtomically_Request_";
    static constexpr auto type_hash =
        "RIHS01_db0bd950ed5ed867a0e90b225e44dea382d762c0762ff3e0ee842190042a59e5";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"parameters", 145, 0, 0, &Parameter::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{
        "rcl_interfaces/srv/SetParametersAtomically_Request", ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::SetParametersAtomically_Response_";
    static constexpr auto type_hash =
        "RIHS01_31b1a38c5b0b9d893ee24da45f69638f4561c78461d82d52750f429b534502b8";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"result", 1, 0, 0, &SetParametersResult::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{
        "rcl_interfaces/srv/SetParametersAtomically_Response", ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_0e192ef259c07fc3c07a13191d27002222e65e00ccec653ca05e856f79285fcd";
};

struct DescribeParameters {
  struct Request {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::DescribeParameters_Request_";
    static constexpr auto type_hash =
        "RIHS01_05dd1c2bc87dec2627105c8070d6f9725c781a4f2ab852975bf105462b82b644";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"names", 161},
    }};
    static constexpr IndividualTypeDescription ros_description{
        "rcl_interfaces/srv/DescribeParameters_Request", ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::DescribeParameters_Response_";
    static constexpr auto type_hash =
        "RIHS01_ad6747319613c6131589e062e095b469a46cc764f7d0f12a001a49e6cd893995";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"descriptors", 145, 0, 0, &ParameterDescriptor::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{
        "rcl_interfaces/srv/DescribeParameters_Response", ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_845b484d71eb0673dae682f2e3ba3c4851a65a3dcfb97bddd82c5b57e91e4cff";
};

struct ListParameters {
  struct Request {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::ListParameters_Request_";
    static constexpr auto type_hash =
        "RIHS01_a1b0b5d6b967a5b8ac5bc8563c3ea678f349e312a6a4967227c5a96bc5ce38df";
    static constexpr std::array<FieldDescription, 2> ros_fields{{
        {"prefixes", 161},
        {"depth", 9},
    }};
    static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/srv/ListParameters_Request",
                                                               ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "rcl_interfaces::srv::dds_::ListParameters_Response_";
    static constexpr auto type_hash =
        "RIHS01_31b937b82de3612426be79f231e386259f97e8dc843e3f2845288b4bfa296bdd";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"result", 1, 0, 0, &ListParametersResult::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{"rcl_interfaces/srv/ListParameters_Response",
                                                               ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_3e6062bfbb27bfb8730d4cef2558221f51a11646d78e7bb30a1e83afac3aad9d";
};

struct CancelGoal {
  struct Request {
    static constexpr auto type_name = "action_msgs::srv::dds_::CancelGoal_Request_";
    static constexpr auto type_hash =
        "RIHS01_3d3c84653c1f96918086887e1dcb236faec88b81a5b14fd4cf4840065bcdf8af";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"goal_info", 1, 0, 0, &GoalInfo::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{"action_msgs/srv/CancelGoal_Request",
                                                               ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "action_msgs::srv::dds_::CancelGoal_Response_";
    static constexpr auto type_hash =
        "RIHS01_35e682cf3f510e83c70a82a4aac888496dedee56773bf9d8e5e0aa81f9e1c960";
    static constexpr std::array<FieldDescription, 2> ros_fields{{
        {"return_code", 2},
        {"goals_canceling", 145, 0, 0, &GoalInfo::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{"action_msgs/srv/CancelGoal_Response",
                                                               ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_573d8b0a534451d7bc2ac8c5ffde8ac14b8593b7001175d0cd6516dcbeb8689a";
};

struct ChangeState {
  struct Request {
    static constexpr auto type_name = "lifecycle_msgs::srv::dds_::ChangeState_Request_";
    static constexpr auto type_hash =
        "RIHS01_d74c6f524e14cade7b67e7297190360ed749264af300524fc1456f27cc2a553a";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"transition", 1, 0, 0, &Transition::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{"lifecycle_msgs/srv/ChangeState_Request",
                                                               ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "lifecycle_msgs::srv::dds_::ChangeState_Response_";
    static constexpr auto type_hash =
        "RIHS01_e1ddfed0271fefe63767aa71561926e4d9eac0f1ddf9e71a8873eb46b36deac2";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"success", 15},
    }};
    static constexpr IndividualTypeDescription ros_description{"lifecycle_msgs/srv/ChangeState_Response",
                                                               ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_356fe34f0475a43acf54542013af4167b0e729f77ea22ffb045c6ad8e20668e5";
};

struct GetState {
  struct Request {
    static constexpr auto type_name = "lifecycle_msgs::srv::dds_::GetState_Request_";
    static constexpr auto type_hash =
        "RIHS01_77a9c844e7975f15bc2221e8bbebafc4d118afb78c7f7071eef91f83f940f2f6";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"structure_needs_at_least_one_member", 3},
    }};
    static constexpr IndividualTypeDescription ros_description{"lifecycle_msgs/srv/GetState_Request",
                                                               ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "lifecycle_msgs::srv::dds_::GetState_Response_";
    static constexpr auto type_hash =
        "RIHS01_fe249babab472e42cb5653b5d6a6b0c42a003b0fdfb84851aea3fde08760b4f5";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"current_state", 1, 0, 0, &State::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{"lifecycle_msgs/srv/GetState_Response",
                                                               ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_800a0a5aae599782b02932de0caf563f6dc4e7e94b794eadde075ba2cbef9795";
};

struct GetAvailableStates {
  struct Request {
    static constexpr auto type_name = "lifecycle_msgs::srv::dds_::GetAvailableStates_Request_";
    static constexpr auto type_hash =
        "RIHS01_c2c0c12de6023822f284929577d4ca2862e0501150010966e8a90b632e4424de";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"structure_needs_at_least_one_member", 3},
    }};
    static constexpr IndividualTypeDescription ros_description{
        "lifecycle_msgs/srv/GetAvailableStates_Request", ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "lifecycle_msgs::srv::dds_::GetAvailableStates_Response_";
    static constexpr auto type_hash =
        "RIHS01_223e0dd5bb8a847ebb9532adaf8b5e2a97e6e68e79faeaabd81a45fb32925bd1";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"available_states", 145, 0, 0, &State::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{
        "lifecycle_msgs/srv/GetAvailableStates_Response", ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_00a07d79d2207d71e81a8cbc1880e5d924cc16d4688ea8e8e06e443dc8f8aa1d";
};

struct GetAvailableTransitions {
  struct Request {
    static constexpr auto type_name = "lifecycle_msgs::srv::dds_::GetAvailableTransitions_Request_";
    static constexpr auto type_hash =
        "RIHS01_52a73c0b5d7489bee0df6ddb0aec45c41289d223ff225b58fe11d859ac8109a6";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"structure_needs_at_least_one_member", 3},
    }};
    static constexpr IndividualTypeDescription ros_description{
        "lifecycle_msgs/srv/GetAvailableTransitions_Request", ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "lifecycle_msgs::srv::dds_::GetAvailableTransitions_Response_";
    static constexpr auto type_hash =
        "RIHS01_4711339461aadf02bcfff797a198de911f885074bd3f2fe9f7b677ef87f0741c";
    static constexpr std::array<FieldDescription, 1> ros_fields{{
        {"available_transitions", 145, 0, 0, &TransitionDescription::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{
        "lifecycle_msgs/srv/GetAvailableTransitions_Response", ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_59b7ecefce0982a8a844b9f2c4f14764c1c4543cc55e72924e2aa4adad83e9bc";
};

struct GetTypeDescription {
  struct Request {
    static constexpr auto type_name = "type_description_interfaces::srv::dds_::GetTypeDescription_Request_";
    static constexpr auto type_hash =
        "RIHS01_470f56ccbcf13d55c78c8b735fb12da03e639e5acded994426c89d94778d9e28";
    static constexpr std::array<FieldDescription, 3> ros_fields{{
        {"type_name", 17},
        {"type_hash", 17},
        {"include_type_sources", 15, 0, 0, nullptr, "True"},
    }};
    static constexpr IndividualTypeDescription ros_description{
        "type_description_interfaces/srv/GetTypeDescription_Request", ros_fields};
  };
  struct Response {
    static constexpr auto type_name = "type_description_interfaces::srv::dds_::GetTypeDescription_Response_";
    static constexpr auto type_hash =
        "RIHS01_648c49d976240861a482f961c5621ddd0d2135d8cce6f297a76d4f6376d93b75";
    static constexpr std::array<FieldDescription, 5> ros_fields{{
        {"successful", 15},
        {"failure_reason", 17},
        {"type_description", 1, 0, 0, &TypeDescription::ros_description},
        {"type_sources", 145, 0, 0, &TypeSource::ros_description},
        {"extra_information", 145, 0, 0, &KeyValue::ros_description},
    }};
    static constexpr IndividualTypeDescription ros_description{
        "type_description_interfaces/srv/GetTypeDescription_Response", ros_fields};
  };
  static constexpr auto type_hash = "RIHS01_69b9c19c1021405984cc60dbbb1edceb147a6538b411d812ba6afabeed962cd5";
};

}  // namespace rtpskit::ros2::detail::standard
