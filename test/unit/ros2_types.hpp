#pragma once

#include <rtpskit/ros2.hpp>
#include "../../examples/ros2/interfaces.hpp"
#include "samples.hpp"

struct EchoBody {
  std::vector<std::uint8_t> bytes;
};
BOOST_DESCRIBE_STRUCT(EchoBody, (), (bytes))

/// It has no hash.
template <>
struct rtpskit::Topic<EchoBody> {
  static constexpr auto type_name = "test::srv::dds_::Echo_";
};

struct Echo {
  using Request = EchoBody;
  using Response = EchoBody;
};

struct GreetingBody {
  std::string_view name;
};
BOOST_DESCRIBE_STRUCT(GreetingBody, (), (name))

template <>
struct rtpskit::Topic<GreetingBody> {
  static constexpr auto type_name = "test::srv::dds_::Greeting_";
};

struct Greeting {
  using Request = GreetingBody;
  using Response = GreetingBody;
};

using Adding = example_interfaces::srv::AddTwoInts;
using Text = std_msgs::msg::String;

/// A host with one bare node.
struct RosHost {
  RosHost(SimulatedNetwork& network, std::string_view name, ros2::Distro distro = ros2::Distro::jazzy)
      : context{Simulated{network}, distro, {.lease = 2s}}, node{context, name, "/", ros2::bare} {}

  Ipv4Address address() { return context.participant().transport().host(); }

  ros2::Context<Simulated> context;
  ros2::Node<Simulated> node;
};

/// Collects the log for as long as it lasts.
class LogCapture {
 public:
  LogCapture() {
    set_log_handler([text = text_](LogLevel, std::string_view line) { text->append(line).push_back('\n'); });
  }
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture() { set_log_handler(nullptr); }

  bool has(std::string_view part) const { return text_->find(part) != std::string::npos; }

 private:
  std::shared_ptr<std::string> text_ = std::make_shared<std::string>();
};

/// It counts from zero to `goal.target`. Its `Topic` states no hashes.
struct Counting {
  struct Goal {
    std::int32_t target = 0;
  };
  struct Result {
    double reached = 0;
    BoundedString<8> remark;
  };
  struct Feedback {
    std::int32_t count = 0;
  };
};
BOOST_DESCRIBE_STRUCT(Counting::Goal, (), (target))
BOOST_DESCRIBE_STRUCT(Counting::Result, (), (reached, remark))
BOOST_DESCRIBE_STRUCT(Counting::Feedback, (), (count))

template <>
struct rtpskit::Topic<Counting> {
  static constexpr auto type_name = "test::action::dds_::Counting_";
};

/// A host with a node that has the default parts.
struct FullHost {
  FullHost(SimulatedNetwork& network, std::string_view name)
      : context{Simulated{network}, ros2::Distro::jazzy, {.lease = 2s}}, node{context, name} {}

  Ipv4Address address() { return context.participant().transport().host(); }

  ros2::Context<Simulated> context;
  ros2::Node<Simulated> node;
};

/// Returns a function that keeps what it is given in `place`.
template <class Value>
auto keep_in(std::optional<Value>& place) {
  return [&place](const Value& value) {
    CHECK_FALSE(place.has_value());
    place = value;
  };
}

struct WideText {
  RosWString<> text;
};
BOOST_DESCRIBE_STRUCT(WideText, (), (text))

template <>
struct rtpskit::Topic<WideText> {
  static constexpr auto type_name = "test::srv::dds_::WideText_";
};

/// It serves as a service and as an action.
struct Greet {
  using Request = WideText;
  using Response = WideText;
  using Goal = WideText;
  using Result = WideText;
  using Feedback = WideText;
};

template <>
struct rtpskit::Topic<Greet> {
  static constexpr auto type_name = "test::action::dds_::Greet_";
};
