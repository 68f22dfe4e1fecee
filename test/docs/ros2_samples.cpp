// The samples of the manual's page on ROS 2 nodes. They are compiled, and never run.

#include <boost/asio/awaitable.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <rtpskit/ros2.hpp>
#include <rtpskit/ros2/arguments.hpp>
#include <rtpskit/ros2/environment.hpp>
#include "../../examples/ros2/interfaces.hpp"

namespace ros2 = rtpskit::ros2;
using namespace std::chrono_literals;
using boost::asio::use_awaitable;
using example_interfaces::action::Fibonacci;

void declare_parameters(ros2::Node<>& node, const ros2::Logger& log) {
  ros2::Parameter<double> speed{node, "max_speed", 0.5, {.description = "In m/s", .range = {0, 2}}};
  speed.on_change([&](double value) { log.info("The limit is now ", value, " m/s"); });

  const auto is_device = [](const std::string& path) {
    return path.starts_with("/dev/") ? "" : "it is no device";
  };
  const ros2::Parameter<std::string> port{node, "port", "/dev/ttyS0", {}, is_device};
}

boost::asio::awaitable<void> slow_down(ros2::Node<>& node, const ros2::Logger& log) {
  ros2::ParameterClient driver{node, "/robot/driver"};
  const auto speed = co_await driver.async_get<double>("max_speed", 5s, use_awaitable);
  if (!speed) co_return log.error("No speed: ", speed.error());
  const auto answer = co_await driver.async_set("max_speed", *speed / 2, 5s, use_awaitable);
  if (answer && !answer->successful) log.warn("Refused: ", answer->reason);
}

boost::asio::awaitable<void> send_goal(ros2::Node<>& node, const ros2::Logger& log) {
  ros2::ActionClient<Fibonacci> client{node, "fibonacci"};
  client.on_feedback([&](const ros2::GoalId&, const Fibonacci::Feedback& feedback) {
    log.info("It has ", feedback.sequence.size(), " numbers");
  });
  const Fibonacci::Goal goal{.order = 10};
  const auto outcome = co_await client.async_send_goal(goal, 5s, use_awaitable);
  if (!outcome) co_return log.error("No result: ", outcome.error());
  log.info("The goal has ", outcome->succeeded() ? "succeeded" : "failed");
}

void run_greeter(int argc, char** argv) {
  boost::asio::io_context io;
  ros2::Context context{ros2::udp_from_environment(io), ros2::Arguments{argc, argv}};
  ros2::Node node{context, "greeter"};
  ros2::Parameter<std::string> greeting{node, "greeting", "Hello"};
  ros2::Publisher<std_msgs::msg::String> chatter{node, "chatter"};
  ros2::Logger log{node};
  const auto greet = [&] {
    if (chatter.publish({*greeting})) log.info("Published ", *greeting);
  };
  ros2::Timer timer{node, 100ms, greet};
  io.run();
}
