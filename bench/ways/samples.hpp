#pragma once

// The sample types of the benchmark. Each has a key field, a number and marked bytes, and they differ only in
// what the way under test needs.

#include <rtpskit/rtpskit.hpp>

namespace ways {

struct Sample {
  std::uint32_t key = 0;
  std::uint32_t number = 0;
  std::vector<std::uint8_t> bytes;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (key, number, bytes))

/// A `Sample` whose bytes are borrowed.
struct View {
  std::uint32_t key = 0;
  std::uint32_t number = 0;
  std::span<const std::uint8_t> bytes;
};
BOOST_DESCRIBE_STRUCT(View, (), (key, number, bytes))

struct NumberKeyed {
  std::uint32_t key = 0;
  std::uint32_t number = 0;
  std::vector<std::uint8_t> bytes;
};
BOOST_DESCRIBE_STRUCT(NumberKeyed, (), (key, number, bytes))

struct StringKeyed {
  std::string key;
  std::uint32_t number = 0;
  std::vector<std::uint8_t> bytes;
};
BOOST_DESCRIBE_STRUCT(StringKeyed, (), (key, number, bytes))

/// A ROS service that answers with the bytes of the request.
struct Echo {
  struct Request {
    std::uint32_t key = 0;
    std::uint32_t number = 0;
    std::vector<std::uint8_t> bytes;
  };
  struct Response {
    std::uint32_t key = 0;
    std::uint32_t number = 0;
    std::vector<std::uint8_t> bytes;
  };
};
BOOST_DESCRIBE_STRUCT(Echo::Request, (), (key, number, bytes))
BOOST_DESCRIBE_STRUCT(Echo::Response, (), (key, number, bytes))

}  // namespace ways

template <>
struct rtpskit::Topic<ways::Sample> {
  static constexpr auto type_name = "ways::msg::dds_::Sample_";
};

template <>
struct rtpskit::Topic<ways::View> : Topic<ways::Sample> {};

template <>
struct rtpskit::Topic<ways::NumberKeyed> {
  static constexpr auto type_name = "ways::NumberKeyed";
  using key = Key<&ways::NumberKeyed::key>;
};

template <>
struct rtpskit::Topic<ways::StringKeyed> {
  static constexpr auto type_name = "ways::StringKeyed";
  using key = Key<&ways::StringKeyed::key>;
};

template <>
struct rtpskit::Topic<ways::Echo::Request> {
  static constexpr auto type_name = "ways::srv::dds_::Echo_Request_";
};

template <>
struct rtpskit::Topic<ways::Echo::Response> {
  static constexpr auto type_name = "ways::srv::dds_::Echo_Response_";
};
