#pragma once

// The standard ROS types that the examples use. rtpskit-gen writes the like from .msg and .srv files.

#include <rtpskit/cdr/described_codec.hpp>
#include <string>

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
