// Our client, which calls add_two_ints again and again.

#include <iostream>
#include <rtpskit/ros2.hpp>
#include <rtpskit/transport/udp.hpp>
#include "../../../examples/ros2/interfaces.hpp"

using namespace rtpskit;
using namespace std::chrono_literals;
using example_interfaces::srv::AddTwoInts;

int main() {
  boost::asio::io_context io;
  ros2::Context context{Udp{io, Range::subnet}, ros2::Distro::jazzy};
  ros2::Node node{context, "caller"};
  ros2::Client<AddTwoInts> client{node, "add_two_ints"};
  // Ten minutes at the most.
  for (std::int64_t number = 1; number <= 30'000; ++number) {
    std::optional<Result<AddTwoInts::Response>> outcome;
    if (!client.call({number, 1000}, 40s, [&](const auto& response) { outcome = response; })) return 1;
    while (!outcome) io.run_one();
    if (!*outcome) return 1;
    std::cout << "sum " << number << ' ' << (*outcome)->sum << std::endl;
    io.run_for(20ms);
  }
}
