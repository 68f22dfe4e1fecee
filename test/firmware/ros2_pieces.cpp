// A ROS 2 node in fixed storage with its optional pieces, or the one that a macro chooses, for the size
// report and its check for a heap. It is linked for Cortex-M4, and not run.

#include <rtpskit/core/forever.hpp>
#include <rtpskit/ros2.hpp>
#include <rtpskit/transport/lwip.hpp>
#include "../../examples/ros2/interfaces.hpp"
#include "board.hpp"

// The function that adds the piece, and the endpoints that it makes.
#ifndef PIECE
#define PIECE add_all
#define WRITERS 27
#define READERS 24
#endif

using namespace rtpskit;
using namespace std::literals;
using geometry_msgs::msg::Twist;

struct Move {
  struct Goal {
    float distance;
  };
  using Result = Goal;
  using Feedback = Goal;
};
BOOST_DESCRIBE_STRUCT(Move::Goal, (), (distance))

template <>
struct rtpskit::Topic<Move> {
  static constexpr auto type_name = "robot::action::dds_::Move_";
};

namespace {

struct Robot : Board {};
using Network = Lwip<Robot>;
using Room = FixedConfig<ParticipantCapacity{.participants = 4, .writers = WRITERS, .readers = READERS + 1}>;
using Small =
    Fixed<Capacity{.samples = 2, .sample_bytes = 192, .matches = 2, .reordered = 1, .name_bytes = 16}>;
using Commands = ros2::Profile<KeepNone<Fixed<Capacity{}>>, BestEffort>;

Robot board;
Forever<ros2::Context<Network, Room>> context{Network{board, board.interface()}, ros2::Distro::jazzy};
Forever<ros2::Node<Network>> node{*context, "base"sv};
Forever<ros2::Subscription<Twist, Commands, Network>> cmd_vel{*node, "cmd_vel"sv};

// These are templates, so that only the chosen one needs its capabilities.

template <class Transport>
void add_nothing(ros2::Node<Transport>& /*owner*/) {}

template <class Transport>
void add_parameters(ros2::Node<Transport>& owner) {
  static Forever<ros2::ParameterService<Small, Transport>> service{owner};
  static Forever<ros2::Parameter<int>> speed{owner, "speed"sv, 1};
  speed->on_change([](int value) { Board::put(static_cast<std::uint32_t>(value)); });
}

template <class Transport>
void add_parameter_client(ros2::Node<Transport>& owner) {
  static Forever<ros2::ParameterClient<Small, Transport>> client{owner, "/other"sv};
  (void)client->template get<int>("speed", 1s,
                                  [](const Result<int>& value) { Board::print(value ? "yes" : "no"); });
}

template <class Transport>
void add_action_server(ros2::Node<Transport>& owner) {
  static Forever<ros2::ActionServer<Move, Small, Transport>> server{owner, "move"sv};
  server->on_goal([](ros2::ServerGoal<Move>& goal) {
    if (goal.publish_feedback(*goal)) (void)goal.succeed(*goal);
  });
}

template <class Transport>
void add_action_client(ros2::Node<Transport>& owner) {
  static Forever<ros2::ActionClient<Move, Small, Transport>> client{owner, "move"sv};
  const auto id = client->send_goal({1}, 1s, [](const auto& result) { Board::print(result ? "yes" : "no"); });
  if (id) (void)client->cancel(*id);
}

template <class Transport>
void add_lifecycle(ros2::Node<Transport>& owner) {
  static Forever<ros2::Lifecycle<Small, Transport>> lifecycle{owner};
  lifecycle->on_activate([] { Board::print("active"); });
}

template <class Transport>
void add_rosout(ros2::Node<Transport>& owner) {
  static Forever<ros2::Rosout<Small, Transport>> rosout{owner};
  static Forever<ros2::Logger> log{owner};
  log->info("matched ", cmd_vel->matched());
}

template <class Transport>
void add_time(ros2::Node<Transport>& owner) {
  static Forever<ros2::SimTime<Small, Transport>> sim_time{owner, true};
  static Forever<ros2::Timer> timer{owner, 1s, [] { Board::print("tick"); }};
}

template <class Transport>
void add_type_descriptions(ros2::Node<Transport>& owner) {
  static Forever<ros2::TypeDescriptionService<Small, Transport>> service{owner, ros2::TypeList<Twist>{}};
}

template <class Transport>
void add_all(ros2::Node<Transport>& owner) {
  add_parameters(owner);
  add_parameter_client(owner);
  add_action_server(owner);
  add_action_client(owner);
  add_lifecycle(owner);
  add_rosout(owner);
  add_time(owner);
  add_type_descriptions(owner);
}

}  // namespace

int main() {
  cmd_vel->on_message([](const Twist& twist) { Board::print(twist.linear.x > 0 ? "go" : "stop"); });
  PIECE(*node);
  for (;;) Board::sleep_until(context->participant().transport().poll());
}
