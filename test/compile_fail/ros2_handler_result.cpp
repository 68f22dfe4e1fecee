// expect: a handler returns its Response
#include <rtpskit/ros2.hpp>
#include <rtpskit/transport/simulated.hpp>
#include "../../examples/ros2/interfaces.hpp"

using namespace rtpskit;
using example_interfaces::srv::AddTwoInts;

void serve(ros2::Service<AddTwoInts, Heap, Simulated>& service) {
  service.on_request([](const AddTwoInts::Request& request, const ros2::RequestId&) { return request; });
}
