// The samples of docs/threads.md. They are only compiled.

#include <rtpskit/features/deadline.hpp>
#include <rtpskit/ros2/threads.hpp>
#include "../../examples/ros2/interfaces.hpp"

using namespace rtpskit;
using namespace std::chrono_literals;

struct Joint {
  double angle = 0;
};
BOOST_DESCRIBE_STRUCT(Joint, (), (angle))

template <>
struct rtpskit::Topic<Joint> {
  static constexpr auto type_name = "arm::Joint";
};

struct Count {
  struct Goal {
    std::uint32_t target = 0;
  };
  struct Result {
    std::uint32_t reached = 0;
  };
  using Feedback = Result;
};
BOOST_DESCRIBE_STRUCT(Count::Goal, (), (target))
BOOST_DESCRIBE_STRUCT(Count::Result, (), (reached))

template <>
struct rtpskit::Topic<Count> {
  static constexpr auto type_name = "arm::action::dds_::Count_";
};

namespace threads_samples {

void apply(const Joint& /*joint*/) {}
void report(Error /*error*/) {}
void raise_alarm() {}
bool open_device() { return true; }

void threaded(const Joint& joint) {
  ThreadedParticipant node{Range::localhost};
  ThreadedWriter<Joint> state{node, "state"};
  ThreadedReader<Joint, KeepLast<1>, BestEffort> command{node, "command"};

  if (const auto written = state.write(joint); !written) report(written.error());
  if (const auto received = command.take(100ms)) apply(received->sample);
  command.on_sample([](const Joint& wanted) { apply(wanted); });

  ThreadedReader<Joint, KeepLast<1>, Reliable, Deadline> watched{node, "state", {}, Deadline{10ms}};
  const auto alarm = watched.deferred([](const auto&) { raise_alarm(); });
  (void)watched.locked([&](auto& plain) { plain.template feature<Deadline>().on_missed(alarm); });
}

void ros() {
  using Add = example_interfaces::srv::AddTwoInts;
  ros2::ThreadedContext context{Range::localhost, ros2::Distro::jazzy};
  ros2::ThreadedNode node{context, "adder"};
  ros2::ThreadedService<Add> service{node, "add"};
  service.on_request([](const Add::Request& request) { return Add::Response{request.a + request.b}; });
  ros2::ThreadedClient<Add> client{node, "add"};
  if (const auto response = client.call({2, 3}, 1s); !response) report(response.error());
}

void ros_parts(ros2::ThreadedNode& node) {
  ros2::ThreadedLogger logger{node};
  ros2::ThreadedParameter<double> speed{node, "speed", 1.0, {.range = {0, 2}}};
  speed.on_change([&](double value) { logger.info("speed is now ", value); });
  ros2::ThreadedLifecycle life{node, {.on_configure = [] { return open_device(); }}};
  ros2::ThreadedTimer timer{node, 100ms, [&] {
                              if (life.is_active()) apply({speed.get()});
                            }};

  ros2::ThreadedActionServer<Count> server{node, "count"};
  server.on_goal_request([](const Count::Goal& goal) { return goal.target <= 100; });
  server.on_goal([](ros2::ThreadedServerGoal<Count> goal) {
    std::uint32_t count = 0;
    while (count < goal->target && !goal.wait_for_cancel(100ms)) (void)goal.publish_feedback({++count});
    (void)(count == goal->target ? goal.succeed({count}) : goal.canceled({count}));
  });

  ros2::ThreadedActionClient<Count> client{node, "count"};
  const auto show = [&](const Count::Feedback& step) { logger.info("at ", step.reached); };
  if (const auto outcome = client.send_goal({10}, 1s, 30s, show); !outcome) report(outcome.error());
}

void real_time(ThreadedParticipant& node, const Joint& joint) {
  using Newest = KeepLast<1, Fixed<>>;
  RealTimeWriter<Joint, Newest, BestEffort> state{node, "state"};
  RealTimeReader<Joint, Newest, BestEffort> command{node, "command"};

  if (const auto received = command.take()) apply(received->sample);
  if (const auto written = state.write(joint); !written) report(written.error());
}

}  // namespace threads_samples
