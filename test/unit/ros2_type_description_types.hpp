#pragma once

// The client's view of `get_type_description`, and hand-written types to ask it about.

#include "ros2_types.hpp"

namespace described {

struct Field {
  std::string name;
  std::uint8_t type_id = 0;
  std::uint64_t capacity = 0;
  std::uint64_t string_capacity = 0;
  std::string nested_type_name;
  std::string default_value;
};
BOOST_DESCRIBE_STRUCT(Field, (), (name, type_id, capacity, string_capacity, nested_type_name, default_value))

struct Type {
  std::string type_name;
  std::vector<Field> fields;
};
BOOST_DESCRIBE_STRUCT(Type, (), (type_name, fields))

struct Source {
  std::string type_name, encoding, raw_file_contents;
};
BOOST_DESCRIBE_STRUCT(Source, (), (type_name, encoding, raw_file_contents))

struct Get {
  struct Request {
    std::string type_name, type_hash;
    bool include_type_sources = false;
  };
  struct Response {
    bool successful = false;
    std::string failure_reason;
    Type type;
    std::vector<Type> referenced;
    std::vector<Source> sources;
    std::vector<std::array<std::string, 2>> extra_information;
  };
};
BOOST_DESCRIBE_STRUCT(Get::Request, (), (type_name, type_hash, include_type_sources))
BOOST_DESCRIBE_STRUCT(Get::Response, (),
                      (successful, failure_reason, type, referenced, sources, extra_information))

enum class Mode : std::int16_t { off, on };
BOOST_DESCRIBE_ENUM(Mode, off, on)

struct Stamped {
  std::int64_t time = 0;
};
BOOST_DESCRIBE_STRUCT(Stamped, (), (time))

/// It has a field of each kind that reflection knows.
struct Mixed : Stamped {
  bool flag = false;
  Mode mode{};
  std::array<std::array<float, 3>, 2> matrix{};
  BoundedSequence<BoundedString<5>, 4> labels;
  std::vector<geometry_msgs::msg::Vector3> points;
  RosWString<> title;
};
BOOST_DESCRIBE_STRUCT(Mixed, (Stamped), (flag, mode, matrix, labels, points, title))

/// The struct within it has no ROS name.
struct Anonymous {
  Stamped inner;
};
BOOST_DESCRIBE_STRUCT(Anonymous, (), (inner))

struct Tree {
  std::vector<Tree> children;
};
BOOST_DESCRIBE_STRUCT(Tree, (), (children))

struct Rename {
  using Request = Mixed;
  using Response = Anonymous;
};

}  // namespace described

template <>
struct rtpskit::Topic<described::Get::Request> : ros2::detail::standard::GetTypeDescription::Request {};
template <>
struct rtpskit::Topic<described::Get::Response> : ros2::detail::standard::GetTypeDescription::Response {};

template <>
struct rtpskit::Topic<described::Mixed> {
  static constexpr auto type_name = "test::msg::dds_::Mixed_";
  static constexpr auto type_hash = "RIHS01_1111111111111111111111111111111111111111111111111111111111111111";
};

template <>
struct rtpskit::Topic<described::Anonymous> {
  static constexpr auto type_name = "test::msg::dds_::Anonymous_";
  static constexpr auto type_hash = "RIHS01_2222222222222222222222222222222222222222222222222222222222222222";
};

template <>
struct rtpskit::Topic<described::Tree> {
  static constexpr auto type_name = "test::msg::dds_::Tree_";
};
