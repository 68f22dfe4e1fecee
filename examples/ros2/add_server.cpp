#include "program.hpp"

using example_interfaces::srv::AddTwoInts;

namespace {

/// Clients choose the numbers, so a sum that overflows must wrap.
std::int64_t sum_of(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

}  // namespace

int main(int argc, char** argv) {
  Program program{"Serves add_two_ints.", "rtpskit-add-server", "add_two_ints_server"};
  return program.run(argc, argv, [&](ros2::Node<>& node) {
    ros2::Service<AddTwoInts> service{node, "add_two_ints"};
    service.on_request([](const AddTwoInts::Request& request) {
      fmt::print("Incoming request: {} + {}\n", request.a, request.b);
      return AddTwoInts::Response{sum_of(request.a, request.b)};
    });
    program.io.run();
    return 0;
  });
}
