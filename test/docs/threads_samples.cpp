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

namespace threads_samples {

void apply(const Joint& /*joint*/) {}
void report(Error /*error*/) {}
void raise_alarm() {}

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

void real_time(ThreadedParticipant& node, const Joint& joint) {
  using Newest = KeepLast<1, Fixed<>>;
  RealTimeWriter<Joint, Newest, BestEffort> state{node, "state"};
  RealTimeReader<Joint, Newest, BestEffort> command{node, "command"};

  if (const auto received = command.take()) apply(received->sample);
  if (const auto written = state.write(joint); !written) report(written.error());
}

}  // namespace threads_samples
