// A robot's base as a ROS 2 node. It obeys cmd_vel up to the parameter top_speed, and stops when its
// commander is lost or falls silent.

#include <cmath>
#include <rtpskit/core/forever.hpp>
#include <rtpskit/ros2.hpp>
#include <rtpskit/transport/lwip.hpp>
#include "../ros2/interfaces.hpp"
#include "board.hpp"

using namespace rtpskit;
using namespace std::literals;
using geometry_msgs::msg::Twist;

namespace {

/// With a type that is local to this file, the compiler sees every use of the templates below, and inlines
/// the set-up code that runs once. That saves over 1 KB of flash.
struct Robot : Board {};
using Network = Lwip<Robot>;
using Room = FixedConfig<ParticipantCapacity{.participants = 4, .writers = 7, .readers = 7}>;
using Commands = ros2::Profile<KeepNone<Fixed<Capacity{}>>, BestEffort>;
using Requests =
    Fixed<Capacity{.samples = 2, .sample_bytes = 192, .matches = 3, .reordered = 1, .name_bytes = 8}>;

Robot board;
Forever<ros2::Context<Network, Room>> context{Network{board, board.interface()}, ros2::Distro::jazzy};
Forever<ros2::Node<Network>> node{*context, "base"sv};
Forever<ros2::Subscription<Twist, Commands, Network>> cmd_vel{*node, "cmd_vel"sv};
Forever<ros2::ParameterService<Requests, Network>> parameters{*node};
Forever<ros2::Parameter<std::int32_t>> top_speed{
    *node, "top_speed"sv, 2000,
    ros2::ParameterDescriptor<std::int32_t>{.description = "In mm/s", .range = {0, 2000}}};

/// A crash shows only when the commander's lease ends, which in ROS takes 10 to 20 s.
constexpr Duration longest_silence = 1s;
constexpr float half_track_mm = 150;

Guid commander;
Instant stop_at = never;

void put_speed(std::int32_t mm_per_s) {
  const std::int32_t limited = std::clamp(mm_per_s, -top_speed->get(), top_speed->get());
  Board::put(limited < 0 ? " -" : " ");
  Board::put(static_cast<std::uint32_t>(std::abs(limited)));
}

/// The emulator has no motors, so this prints their speeds in mm/s.
void set_motors(std::int32_t left, std::int32_t right) {
  Board::put("motors");
  put_speed(left);
  put_speed(right);
  Board::put("\n");
}

void stop(std::string_view why) {
  Board::print("stop: ", why);
  set_motors(0, 0);
  stop_at = never;
}

/// Floating point is done in software here, so the speeds are mixed as integers, whose sum must not overflow.
std::int32_t to_integer(float speed) { return static_cast<std::int32_t>(std::clamp(speed, -1e9F, 1e9F)); }

void obey(const Twist& twist, const SampleInfo& info) {
  commander = info.writer;
  const auto linear = static_cast<float>(twist.linear.x);
  const auto angular = static_cast<float>(twist.angular.z);
  if (!std::isfinite(linear) || !std::isfinite(angular)) return stop("the command is not a number");
  const std::int32_t forward = to_integer(linear * 1000);
  const std::int32_t turn = to_integer(angular * half_track_mm);
  set_motors(forward - turn, forward + turn);
  stop_at = Board::now() + longest_silence;
}

}  // namespace

int main() {
  auto& network = context->participant().transport();
  if (network.error() != ERR_OK || node->error() != Error::none || cmd_vel->error() != Error::none ||
      parameters->error() != Error::none)
    board_panic("the node could not be set up");
  cmd_vel->on_message([](const Twist& twist, const SampleInfo& info) { obey(twist, info); });
  // A publisher goes with its node, whether that is destroyed, says farewell or lets its lease run out.
  cmd_vel->on_match([](const MatchEvent& event) {
    if (!event.matched && event.remote == commander) stop("the commander is lost");
  });
  Board::print("up");

  for (;;) {
    if (Board::now() >= stop_at) stop("the commander is silent");
    const Instant deadline = network.poll();
    Board::sleep_until(std::min(deadline, stop_at));
  }
}
