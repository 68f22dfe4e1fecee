#pragma once

// The standard ROS types that the examples use. rtpskit-gen writes the like from interface files.

#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/ros2/type_description/description.hpp>
#include <string>
#include <vector>

namespace std_msgs::msg {
struct String {
  std::string data;
};
BOOST_DESCRIBE_STRUCT(String, (), (data))
}  // namespace std_msgs::msg

template <>
struct rtpskit::Topic<std_msgs::msg::String> {
  static constexpr auto type_name = "std_msgs::msg::dds_::String_";
  static constexpr auto type_hash = "RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18";
};

namespace geometry_msgs::msg {
struct Vector3 {
  double x, y, z;
};
BOOST_DESCRIBE_STRUCT(Vector3, (), (x, y, z))

struct Twist {
  Vector3 linear, angular;
};
BOOST_DESCRIBE_STRUCT(Twist, (), (linear, angular))
}  // namespace geometry_msgs::msg

template <>
struct rtpskit::Topic<geometry_msgs::msg::Vector3> {
  static constexpr auto type_name = "geometry_msgs::msg::dds_::Vector3_";
};

template <>
struct rtpskit::Topic<geometry_msgs::msg::Twist> {
  static constexpr auto type_name = "geometry_msgs::msg::dds_::Twist_";
  static constexpr auto type_hash = "RIHS01_9c45bf16fe0983d80e3cfe750d6835843d265a9a6c46bd2e609fcddde6fb8d2a";
};

namespace example_interfaces::srv {
struct AddTwoInts {
  struct Request {
    std::int64_t a, b;
  };
  struct Response {
    std::int64_t sum;
  };
};
BOOST_DESCRIBE_STRUCT(AddTwoInts::Request, (), (a, b))
BOOST_DESCRIBE_STRUCT(AddTwoInts::Response, (), (sum))
}  // namespace example_interfaces::srv

template <>
struct rtpskit::Topic<example_interfaces::srv::AddTwoInts::Request> {
  static constexpr auto type_name = "example_interfaces::srv::dds_::AddTwoInts_Request_";
  static constexpr auto type_hash = "RIHS01_000c5fd92d6b2e1a05949348f584d6d652adea1e92d691792011ac2273508302";
};

template <>
struct rtpskit::Topic<example_interfaces::srv::AddTwoInts::Response> {
  static constexpr auto type_name = "example_interfaces::srv::dds_::AddTwoInts_Response_";
  static constexpr auto type_hash = "RIHS01_de5c030d4af33cba2749310b249737b631594703f9300495f48bffb2b44dcc2f";
};

template <>
struct rtpskit::Topic<example_interfaces::srv::AddTwoInts> {
  static constexpr auto type_hash = "RIHS01_e118de6bf5eeb66a2491b5bda11202e7b68f198d6f67922cf30364858239c81a";
};

namespace example_interfaces::action {
struct Fibonacci {
  struct Goal {
    std::int32_t order;
  };
  struct Result {
    std::vector<std::int32_t> sequence;
  };
  struct Feedback {
    std::vector<std::int32_t> sequence;
  };
};
BOOST_DESCRIBE_STRUCT(Fibonacci::Goal, (), (order))
BOOST_DESCRIBE_STRUCT(Fibonacci::Result, (), (sequence))
BOOST_DESCRIBE_STRUCT(Fibonacci::Feedback, (), (sequence))
}  // namespace example_interfaces::action

template <>
struct rtpskit::Topic<example_interfaces::action::Fibonacci::Goal> {
  static constexpr auto type_name = "example_interfaces::action::dds_::Fibonacci_Goal_";
  static constexpr auto type_hash = "RIHS01_226cb437e4355dcd3e914f930382a3b0cc1da81545bd319ed554e95a03255f51";
  static constexpr std::array<ros2::FieldDescription, 1> ros_fields{{
      {"order", 6},
  }};
  static constexpr ros2::IndividualTypeDescription ros_description{"example_interfaces/action/Fibonacci_Goal",
                                                                   ros_fields};
};

template <>
struct rtpskit::Topic<example_interfaces::action::Fibonacci::Result> {
  static constexpr auto type_name = "example_interfaces::action::dds_::Fibonacci_Result_";
  static constexpr auto type_hash = "RIHS01_fea81394f25aa4502217953f1a021fb750e79c10bbd43f13dd94632da6569649";
  static constexpr std::array<ros2::FieldDescription, 1> ros_fields{{
      {"sequence", 150},
  }};
  static constexpr ros2::IndividualTypeDescription ros_description{
      "example_interfaces/action/Fibonacci_Result", ros_fields};
};

template <>
struct rtpskit::Topic<example_interfaces::action::Fibonacci::Feedback> {
  static constexpr auto type_name = "example_interfaces::action::dds_::Fibonacci_Feedback_";
  static constexpr auto type_hash = "RIHS01_2b12e37361da6f408d4c85bc24a18de64333f29082f2ca34b5ee33dc4c8b42a9";
  static constexpr std::array<ros2::FieldDescription, 1> ros_fields{{
      {"sequence", 150},
  }};
  static constexpr ros2::IndividualTypeDescription ros_description{
      "example_interfaces/action/Fibonacci_Feedback", ros_fields};
};

template <>
struct rtpskit::Topic<example_interfaces::action::Fibonacci> {
  static constexpr auto type_name = "example_interfaces::action::dds_::Fibonacci_";
  static constexpr auto type_hash = "RIHS01_9508051da1ea4658de144b09bd0690ff3de52104683d847aed764d2915906f51";
  struct SendGoal {
    struct Request {
      static constexpr auto type_name = "example_interfaces::action::dds_::Fibonacci_SendGoal_Request_";
      static constexpr auto type_hash =
          "RIHS01_3d088942b413247db536576f0286768c6be8fcd5d0c9a5d544f359fba090a238";
      static constexpr std::array<ros2::FieldDescription, 2> ros_fields{{
          {"goal_id", 1, 0, 0, &ros2::detail::standard::UUID::ros_description},
          {"goal", 1, 0, 0, &Topic<example_interfaces::action::Fibonacci::Goal>::ros_description},
      }};
      static constexpr ros2::IndividualTypeDescription ros_description{
          "example_interfaces/action/Fibonacci_SendGoal_Request", ros_fields};
    };
    struct Response {
      static constexpr auto type_name = "example_interfaces::action::dds_::Fibonacci_SendGoal_Response_";
      static constexpr auto type_hash =
          "RIHS01_d8c07bb3d5b766fe4b43159c9a5222af5214e2fcc29229b991d826166c512be1";
      static constexpr std::array<ros2::FieldDescription, 2> ros_fields{{
          {"accepted", 15},
          {"stamp", 1, 0, 0, &ros2::detail::standard::Time::ros_description},
      }};
      static constexpr ros2::IndividualTypeDescription ros_description{
          "example_interfaces/action/Fibonacci_SendGoal_Response", ros_fields};
    };
    static constexpr auto type_hash =
        "RIHS01_d1a57fb2a4afe8c21e34fb10db206f16ce6729b28531141472df92277c55b557";
  };
  struct GetResult {
    struct Request {
      static constexpr auto type_name = "example_interfaces::action::dds_::Fibonacci_GetResult_Request_";
      static constexpr auto type_hash =
          "RIHS01_c8a4f5e7d13b81286ee1043e2ecd084281cecf1ff06aaa799464f5f15479f003";
      static constexpr std::array<ros2::FieldDescription, 1> ros_fields{{
          {"goal_id", 1, 0, 0, &ros2::detail::standard::UUID::ros_description},
      }};
      static constexpr ros2::IndividualTypeDescription ros_description{
          "example_interfaces/action/Fibonacci_GetResult_Request", ros_fields};
    };
    struct Response {
      static constexpr auto type_name = "example_interfaces::action::dds_::Fibonacci_GetResult_Response_";
      static constexpr auto type_hash =
          "RIHS01_6021dc98ab9b4bbe395e48aa4de81ee5f68eb570f88358affcc648146668b24f";
      static constexpr std::array<ros2::FieldDescription, 2> ros_fields{{
          {"status", 2},
          {"result", 1, 0, 0, &Topic<example_interfaces::action::Fibonacci::Result>::ros_description},
      }};
      static constexpr ros2::IndividualTypeDescription ros_description{
          "example_interfaces/action/Fibonacci_GetResult_Response", ros_fields};
    };
    static constexpr auto type_hash =
        "RIHS01_1b0de0d5d29dc955d92f546706568428632771db13ec84c15ec1c1a59f424a57";
  };
  struct FeedbackMessage {
    static constexpr auto type_name = "example_interfaces::action::dds_::Fibonacci_FeedbackMessage_";
    static constexpr auto type_hash =
        "RIHS01_c1de71afd52e49a89c53d8262366884185bc0a02f78ce051c4e46b0a7fe59bb2";
    static constexpr std::array<ros2::FieldDescription, 2> ros_fields{{
        {"goal_id", 1, 0, 0, &ros2::detail::standard::UUID::ros_description},
        {"feedback", 1, 0, 0, &Topic<example_interfaces::action::Fibonacci::Feedback>::ros_description},
    }};
    static constexpr ros2::IndividualTypeDescription ros_description{
        "example_interfaces/action/Fibonacci_FeedbackMessage", ros_fields};
  };
};
