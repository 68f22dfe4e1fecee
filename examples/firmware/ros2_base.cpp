// A robot's base as a ROS 2 node. It obeys cmd_vel, and stops when its commander is lost or falls silent.

#include <cmath>
#include <rtpskit/ros2.hpp>
#include <rtpskit/transport/lwip.hpp>
#include "../ros2/interfaces.hpp"
#include "board.hpp"

using namespace rtpskit;
using namespace std::chrono_literals;
using geometry_msgs::msg::Twist;

namespace {

using Network = Lwip<Board>;
using Room = FixedConfig<ParticipantCapacity{.participants = 4, .writers = 0, .readers = 1}>;
using Commands = ros2::Profile<KeepNone<Fixed<Capacity{}>>, BestEffort>;

Board board;
ros2::Context<Network, Room> context{Network{board, board.interface()}, ros2::Distro::jazzy};
ros2::Node node{context, "base"};
ros2::Subscription<Twist, Commands, Network> cmd_vel{node, "cmd_vel"};

/// A crash shows only when the commander's lease ends, which in ROS takes 10 to 20 s.
constexpr Duration longest_silence = 1s;
constexpr float half_track_m = 0.15F;
constexpr float top_speed_m_per_s = 2;

Guid commander;
Instant stop_at = never;

void put_speed(float m_per_s) {
  const float limited = std::clamp(m_per_s, -top_speed_m_per_s, top_speed_m_per_s);
  Board::put(limited < 0 ? " -" : " ");
  Board::put(static_cast<std::uint32_t>(std::abs(limited) * 1000));
}

/// The emulator has no motors, so this prints their speeds in mm/s.
void set_motors(float left, float right) {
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

void obey(const Twist& twist, const SampleInfo& info) {
  commander = info.writer;
  const auto forward = static_cast<float>(twist.linear.x);
  const float turn = static_cast<float>(twist.angular.z) * half_track_m;
  if (!std::isfinite(forward) || !std::isfinite(turn)) return stop("the command is not a number");
  set_motors(forward - turn, forward + turn);
  stop_at = Board::now() + longest_silence;
}

}  // namespace

int main() {
  auto& network = context.participant().transport();
  if (network.error() != ERR_OK || node.error() != Error::none || cmd_vel.error() != Error::none)
    board_panic("the node could not be set up");
  cmd_vel.on_message([](const Twist& twist, const SampleInfo& info) { obey(twist, info); });
  // A publisher goes with its node, whether that is destroyed, says farewell or lets its lease run out.
  cmd_vel.on_match([](const MatchEvent& event) {
    if (!event.matched && event.remote == commander) stop("the commander is lost");
  });
  Board::print("up");

  for (;;) {
    if (Board::now() >= stop_at) stop("the commander is silent");
    const Instant deadline = network.poll();
    Board::sleep_until(std::min(deadline, stop_at));
  }
}
