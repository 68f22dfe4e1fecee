#include "ros2_standard_messages.hpp"

namespace {

using rcl_interfaces::Log;
using Lines = ros2::Subscription<Log, ros2::RosoutQos<>, Simulated>;

std::string printed(std::string_view pattern, std::string_view message) {
  return ros2::detail::console_line(
      pattern, {Timestamp{12s + 5ns}, ros2::Severity::warn, "arm.driver", message, std::source_location{}});
}

}  // namespace

TEST_CASE("a line is printed in ROS's format, and stays text") {
  CHECK(printed("[{severity}] [{time}] [{name}]: {message}", "hot {name}") ==
        "[WARN] [0000000012.000000005] [arm.driver]: hot {name}\n");
  CHECK(printed("{{time_as_nanoseconds}} {other} {line_number} {name", "") ==
        "{0000000012000000005} {other} 0 {name\n");
  CHECK(printed("{message}", std::string_view{"\x1b[2J\r\0 \xc2\x9b \xc2\xb0\t\n", 14}) ==
        "\\x1b[2J\\x0d\\x00 \\xc2\\x9b \xc2\xb0\t\n\n");
}

TEST_CASE("lines of the logged levels reach /rosout, and a late subscription for ten seconds") {
  SimulatedNetwork network;
  FullHost robot{network, "robot"};
  RosHost tool{network, "tool"};
  ros2::Node node{robot.context, "driver", "/arm"};
  ros2::Logger log{node, "motor"};
  log.info("forgotten");
  network.run_for(11s);
  log.debug("left out");
  log.warn("at ", 1.5, " A, stalled: ", true);
  const auto line = std::source_location::current().line() - 1;
  log.set_level(ros2::Severity::debug);
  log.debug(std::string{"shown"});

  Lines lines{tool.node, "/rosout"};
  std::vector<Log> got;
  lines.on_message([&](const Log& each) { got.push_back(each); });
  network.run_for(1s);
  REQUIRE(got.size() == 2);
  CHECK((got[0].level == 30 && got[0].name == "arm.driver.motor" && got[0].line == line));
  CHECK(got[0].msg == "at 1.5 A, stalled: true");
  CHECK(got[0].file.ends_with("ros2_logging_test.cpp"));
  CHECK(ros2::timestamp_of(got[0].stamp) + 1s == ros2::Clock{node}.now());
  CHECK((got[1].level == 10 && got[1].msg == "shown"));
}

TEST_CASE("the line of a node that ends at its start reaches /rosout") {
  SimulatedNetwork network;
  RosHost tool{network, "tool"};
  Lines lines{tool.node, "/rosout"};
  network.run_for(1s);
  const LogCapture own;
  {
    FullHost robot{network, "robot"};
    ros2::Logger{robot.node}.fatal("motor %d: ", std::uint8_t{65}, ' ', ros2::GoalStatus::aborted, ' ',
                                   ros2::LifecycleState::active);
  }
  network.run_for(1s);
  const auto line = lines.take();
  CHECK((line && line->sample.msg == "motor %d: 65 aborted active"));
  CHECK(own.has("looks like a format"));
}

TEST_CASE("a board cuts a line to its room") {
  SimulatedNetwork network;
  RosHost tool{network, "tool"};
  ros2::Context<Simulated, FixedConfig<ParticipantCapacity{.participants = 2, .writers = 1, .readers = 0}>>
      board{Simulated{network}, ros2::Distro::jazzy};
  ros2::Node node{board, "board"};
  const ros2::Rosout<Fixed<Capacity{.samples = 2, .sample_bytes = 64}>, Simulated> rosout{node};
  Lines lines{tool.node, "/rosout"};
  network.run_for(1s);
  ros2::Logger{node}.error("the battery is empty");
  network.run_for(1s);
  const auto line = lines.take();
  CHECK((line && line->sample.name == "board" && line->sample.msg == "the bat"));
}
