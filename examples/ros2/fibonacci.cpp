// A managed ROS node that serves the action /fibonacci, and adds one number to each goal in each period.
// It takes ROS's command line:
//
//   rtpskit-fibonacci --ros-args -r __ns:=/lab -p max_order:=10 --log-level debug

#include <boost/asio/signal_set.hpp>
#include <iostream>
#include <rtpskit/ros2.hpp>
#include <rtpskit/ros2/arguments.hpp>
#include <rtpskit/ros2/environment.hpp>
#include "interfaces.hpp"

namespace ros2 = rtpskit::ros2;
using example_interfaces::action::Fibonacci;

namespace {

struct Job {
  ros2::ServerGoal<Fibonacci> goal;
  std::vector<std::int32_t> sequence{0, 1};
};

/// Adds a number to the sequence, or ends the goal.
rtpskit::Result<> step(Job& job) {
  auto& [goal, sequence] = job;
  if (goal.is_canceling()) return goal.canceled({sequence});
  if (std::ssize(sequence) > goal->order) return goal.succeed({sequence});
  sequence.push_back(sequence.back() + sequence[sequence.size() - 2]);
  return goal.publish_feedback({sequence});
}

void serve(ros2::Node<>& node, boost::asio::io_context& io) {
  const ros2::Logger log{node};

  // The 47th number does not fit in an int32.
  const ros2::Parameter<int> max_order{
      node, "max_order", 46, {.description = "The highest order that a goal may ask for", .range = {1, 46}}};
  const ros2::Parameter<int> period_ms{node, "period_ms", 200, {.read_only = true, .range = {1, 60'000}}};
  const ros2::Parameter<bool> autostart{node, "autostart", true, {.read_only = true}};

  // A goal that is destroyed before its end is aborted.
  std::vector<Job> jobs;
  ros2::Lifecycle lifecycle{node};
  lifecycle.on_activate([&] { log.info("Taking goals up to order ", *max_order); });
  lifecycle.on_deactivate([&] { jobs.clear(); });
  lifecycle.on_shutdown([&] { jobs.clear(); });

  ros2::ActionServer<Fibonacci> server{node, "fibonacci"};
  server.on_goal_request([&](const Fibonacci::Goal& goal) {
    const bool accepts = lifecycle.is_active() && goal.order >= 1 && goal.order <= *max_order;
    if (!accepts) log.warn("Rejecting a goal of order ", goal.order);
    return accepts;
  });
  server.on_goal([&](ros2::ServerGoal<Fibonacci> goal) {
    log.debug("Starting a goal of order ", goal->order);
    jobs.push_back({std::move(goal)});
  });

  const auto step_all = [&] {
    for (Job& job : jobs) {
      if (const auto done = step(job); !done) log.error("A step has failed: ", done.error());
      if (!job.goal.is_active())
        log.info("A goal of order ", job.goal->order, " has ended: ", to_string(job.goal.status()));
    }
    std::erase_if(jobs, [](const Job& job) { return !job.goal.is_active(); });
  };
  const ros2::Timer timer{node, std::chrono::milliseconds{*period_ms}, step_all};

  if (*autostart && !(lifecycle.configure() && lifecycle.activate())) log.error("The node could not start");
  io.run();
}

}  // namespace

int main(int argc, char** argv) try {
  const ros2::Arguments arguments{argc, argv};
  boost::asio::io_context io;
  boost::asio::signal_set signals{io, SIGINT, SIGTERM};
  signals.async_wait([&](auto, int) { io.stop(); });
  ros2::Context context{ros2::udp_from_environment(io), arguments,
                        ros2::distro_from_environment(ros2::Distro::jazzy)};
  ros2::Node node{context, "fibonacci_server"};
  serve(node, io);
} catch (const std::exception& error) {
  std::cerr << "rtpskit-fibonacci: " << error.what() << '\n';
  return 1;
}
