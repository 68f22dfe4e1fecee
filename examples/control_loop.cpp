// A robot runs a 1 kHz control loop on one thread, and streams camera frames as fast as it can on another.
// Both share one participant, whose loop is on a third. After two seconds it prints what the control loop
// felt.

#include <algorithm>
#include <boost/asio/post.hpp>
#include <iostream>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/threads.hpp>
#include <thread>

using namespace rtpskit;
using namespace std::chrono_literals;

/// The robot's state, and the station's answer to it.
struct Joint {
  std::uint32_t cycle;
  double angle;
};
BOOST_DESCRIBE_STRUCT(Joint, (), (cycle, angle))

template <>
struct rtpskit::Topic<Joint> {
  static constexpr auto type_name = "robot::Joint";
};

struct Frame {
  std::span<const std::uint8_t> pixels;
};
BOOST_DESCRIBE_STRUCT(Frame, (), (pixels))

template <>
struct rtpskit::Topic<Frame> {
  static constexpr auto type_name = "robot::Frame";
};

namespace {

constexpr std::uint32_t cycles = 2000;
constexpr std::size_t frame_bytes = 64 << 10;

using Newest = KeepLast<1, Fixed<>>;
using Frames = KeepAll<Fixed<Capacity{.samples = 8, .sample_bytes = frame_bytes + 8}>>;

/// It keeps two runs apart.
const std::string partition = "control-loop-" + std::to_string(::getpid());

/// Has one thread, and so uses plain endpoints.
struct Station {
  Station() {
    states.on_sample([this](const Joint& state, const SampleInfo&) {
      if (!commands.write({state.cycle, -state.angle})) throw std::runtime_error{"a command was refused"};
    });
    frames.on_sample([this](const Frame&, const SampleInfo&) { ++frames_seen; });
  }

  boost::asio::io_context io;
  Participant<Udp> node{Udp{io, Range::localhost}};
  Reader<Joint, KeepNone<>, BestEffort, Udp> states{node, "state", {.partitions = {partition}}};
  Writer<Joint, KeepLast<1>, BestEffort, Udp> commands{node, "command", {.partitions = {partition}}};
  Reader<Frame, KeepNone<>, Reliable, Udp> frames{node, "camera", {.partitions = {partition}}};
  std::size_t frames_seen = 0;
};

struct Robot {
  boost::asio::io_context io;
  Participant<Udp> node{Udp{io, Range::localhost}};
  ThreadSafeWriter<Joint, Newest, BestEffort, Udp> state{node, "state", {.partitions = {partition}}};
  ThreadSafeReader<Joint, Newest, BestEffort, Udp> command{node, "command", {.partitions = {partition}}};
  ThreadSafeWriter<Frame, Frames, Reliable, Udp, Fragmentation> camera{
      node, "camera", {.partitions = {partition}}};
};

struct Measured {
  /// Of one take and one write.
  std::vector<Duration> call_times = std::vector<Duration>(cycles);
  /// Cycles that began with the answer to the one before.
  std::uint32_t answered = 0;
  std::uint32_t refused = 0;
};

Measured control(Robot& robot) {
  Measured measured;
  const Instant start = Udp::now();
  Joint state{0, 1.0};
  for (; state.cycle < cycles; ++state.cycle) {
    std::this_thread::sleep_until(start + state.cycle * 1ms);
    const Instant woken = Udp::now();
    if (const auto command = robot.command.take()) {
      state.angle += 0.01 * command->sample.angle;
      if (command->sample.cycle + 1 == state.cycle) ++measured.answered;
    }
    if (!robot.state.write(state)) ++measured.refused;
    measured.call_times[state.cycle] = Udp::now() - woken;
  }
  return measured;
}

/// Returns how many frames were accepted.
std::size_t stream(Robot& robot, const std::atomic<bool>& stop) {
  const std::vector<std::uint8_t> pixels(frame_bytes);
  std::size_t accepted = 0;
  while (!stop) {
    if (robot.camera.write({pixels})) {
      ++accepted;
    } else {
      std::this_thread::sleep_for(100us);  // The history is full until the station acknowledges.
    }
  }
  return accepted;
}

template <class Predicate>
bool wait_for(Predicate holds) {
  for (const Instant end = Udp::now() + 30s; !holds() && Udp::now() < end;) std::this_thread::sleep_for(1ms);
  return holds();
}

void print(Measured measured, std::size_t accepted, std::size_t seen, std::chrono::duration<double> time) {
  std::ranges::sort(measured.call_times);
  const auto micros = [&](std::size_t rank) {
    return static_cast<double>(measured.call_times[rank].count()) / 1e3;
  };
  std::cout.precision(1);
  std::cout << std::fixed << "control: " << cycles << " cycles, " << measured.refused << " writes refused, "
            << measured.answered << " answered within the cycle\n"
            << "take and write: median " << micros(cycles / 2) << " us, 99% " << micros(cycles * 99 / 100)
            << " us, longest " << micros(cycles - 1) << " us\n"
            << "camera: " << seen << " of " << accepted << " frames arrived, "
            << static_cast<double>(seen * frame_bytes) / 1e6 / time.count() << " MB/s\n";
}

}  // namespace

int main() {
  // Fixed storage lies inside the endpoints, which makes them too large for a stack.
  const auto robot = std::make_unique<Robot>();
  const auto station = std::make_unique<Station>();
  std::thread robot_loop{[&] { robot->io.run(); }};
  std::thread station_loop{[&] { station->io.run(); }};
  const bool met = wait_for([&] { return robot->state.matched() > 0 && robot->camera.matched() > 0; });

  const Instant start = Udp::now();
  std::atomic<bool> stop = false;
  std::size_t accepted = 0;
  std::thread camera{[&] { accepted = stream(*robot, stop); }};
  const Measured measured = control(*robot);
  stop = true;
  camera.join();
  const bool delivered = wait_for([&] { return robot->camera.is_acknowledged(); });
  const Duration time = Udp::now() - start;

  // Only its own thread may close a participant. Its loop then runs out of work.
  boost::asio::post(robot->io, [&] { robot->node.close(); });
  boost::asio::post(station->io, [&] { station->node.close(); });
  robot_loop.join();
  station_loop.join();

  print(measured, accepted, station->frames_seen, time);
  return met && delivered && measured.refused == 0 && station->frames_seen == accepted ? 0 : 1;
}
