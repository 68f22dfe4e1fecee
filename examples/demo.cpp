// Three robot processes find each other and exchange poses. Then one is killed, and the others report it
// lost.

#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <boost/asio/steady_timer.hpp>
#include <cmath>
#include <csignal>
#include <network_flags.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/udp.hpp>
#include <set>

using namespace rtpskit;
using namespace std::chrono_literals;

struct Pose {
  std::uint32_t robot;
  double x, y;
};
BOOST_DESCRIBE_STRUCT(Pose, (), (robot, x, y))

template <>
struct rtpskit::Topic<Pose> {
  static constexpr auto type_name = "swarm::Pose";
  using key = Key<&Pose::robot>;
};

namespace {

constexpr std::uint32_t robots = 3;

class Robot {
 public:
  /// `swarm` is a partition, which keeps two runs of the demo apart. A byte on `ready` says that it has heard
  /// everyone.
  Robot(boost::asio::io_context& io, const tools::NetworkFlags& network, const std::string& swarm,
        std::uint32_t id, int ready)
      : id_{id},
        ready_{ready},
        node_{network.open(io), {.name = fmt::format("robot {}", id), .lease = 1s}},
        mine_{node_, "poses", {.partitions = {swarm}}},
        others_{node_, "poses", {.partitions = {swarm}, .ignore_own_participant = true}},
        timer_{io} {
    others_.on_sample([this](const Pose& pose, const SampleInfo& info) { on_pose(pose, info); });
    node_.on_participant_lost(
        [this](const ParticipantInfo& info, LossReason reason) { on_lost(info, reason); });
    move();
  }

  bool saw_a_death() const { return saw_a_death_; }

 private:
  void move() {
    const double angle = id_ * 2.0 + 0.1 * steps_;
    if (const auto written = mine_.write({id_, std::cos(angle), std::sin(angle)}); !written)
      throw std::runtime_error{to_string(written.error())};
    // It stays a little after the news, so that the other survivor has it too; and it gives up after 20 s.
    if (++steps_ >= last_step_) return node_.close();
    timer_.expires_after(100ms);
    timer_.async_wait([this](boost::system::error_code /*never cancelled*/) { move(); });
  }

  void on_pose(const Pose& pose, const SampleInfo& info) {
    if (!neighbours_.insert(info.writer.prefix).second) return;
    fmt::print("robot {}: robot {} is at ({:.2f}, {:.2f})\n", id_, pose.robot, pose.x, pose.y);
    if (neighbours_.size() == robots - 1 && ::write(ready_, "!", 1) != 1)
      throw std::runtime_error{"the parent is gone"};
  }

  void on_lost(const ParticipantInfo& info, LossReason reason) {
    if (!neighbours_.contains(info.guid.prefix)) return;
    fmt::print("robot {}: lost {} ({})\n", id_, printable(info.name), to_string(reason));
    if (reason != LossReason::lease_expired) return;
    saw_a_death_ = true;
    last_step_ = steps_ + 5;
  }

  std::uint32_t id_;
  int ready_;
  Participant<Udp> node_;
  Writer<Pose, KeepLast<8>, Reliable, Udp> mine_;
  Reader<Pose, KeepLast<1>, BestEffort, Udp> others_;
  boost::asio::steady_timer timer_;
  std::set<GuidPrefix> neighbours_;
  int steps_ = 0;
  int last_step_ = 200;
  bool saw_a_death_ = false;
};

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), call};
  return result;
}

int run_swarm(const tools::NetworkFlags& network) {
  const std::string swarm = fmt::format("demo-{}", ::getpid());
  std::array<int, 2> ready{};
  checked(::pipe(ready.data()), "pipe");
  std::array<pid_t, robots> processes{};
  for (std::uint32_t id = 1; id <= robots; ++id) {
    processes[id - 1] = checked(::fork(), "fork");
    if (processes[id - 1] != 0) continue;
    boost::asio::io_context io;
    Robot robot{io, network, swarm, id, ready[1]};
    io.run();
    return robot.saw_a_death() ? 0 : 1;
  }

  ::close(ready[1]);
  std::uint32_t acquainted = 0;
  for (char byte = 0; acquainted < robots && ::read(ready[0], &byte, 1) == 1;) ++acquainted;
  if (acquainted == robots) fmt::print("killing robot {}; its lease is 1 s\n", robots);
  ::kill(processes.back(), SIGKILL);

  std::uint32_t witnesses = 0;
  for (int status = 0; ::wait(&status) > 0;) witnesses += status == 0 ? 1 : 0;
  if (acquainted < robots) throw std::runtime_error{"the robots did not find each other"};
  if (witnesses < robots - 1) throw std::runtime_error{"not every robot noticed the loss"};
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app{"Three robots exchange poses; one is killed; the others report it lost.", "rtpskit-demo"};
  const tools::NetworkFlags network{app};
  return tools::run_program(app, argc, argv, [&] {
    // Four processes share the output, so each line must leave whole.
    (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
    network.print();
    return run_swarm(network);
  });
}
