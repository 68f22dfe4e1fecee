// A ROS 2 service, client and node watcher in fixed storage, for the size report and its check for a heap. It
// is linked for Cortex-M4, and not run.

#include <rtpskit/ros2.hpp>
#include <rtpskit/transport/lwip.hpp>
#include "../../examples/ros2/interfaces.hpp"
#include "board.hpp"

using namespace rtpskit;
using example_interfaces::srv::AddTwoInts;

namespace {

using Network = Lwip<Board>;
using Calls = Fixed<Capacity{.samples = 2, .matches = 2, .reordered = 1, .name_bytes = 80}>;

Board board;
ros2::Context<Network, FixedConfig<ParticipantCapacity{.participants = 4, .writers = 2, .readers = 3}>>
    context{Network{board, board.interface()}, ros2::Distro::jazzy};
ros2::Node node{context, "adder"};
ros2::Service<AddTwoInts, Calls, Network> service{node, "first"};
ros2::Client<AddTwoInts, Calls, Network> client{node, "second"};
ros2::NodeWatcher<Network, Fixed<Capacity{.samples = 4, .sample_bytes = 1024}>> nodes{context};

}  // namespace

int main() {
  service.on_request([](const AddTwoInts::Request& request) { return AddTwoInts::Response{request.a}; });
  nodes.on_node_lost([](const ros2::NodeInfo& lost) { Board::print(lost.full_name); });
  if (!client.call({1, 2}, std::chrono::seconds{1}, [](const Result<AddTwoInts::Response>& response) {
        Board::print(response ? "yes" : "no");
      }))
    return 1;
  for (;;) Board::sleep_until(context.participant().transport().poll());
}
