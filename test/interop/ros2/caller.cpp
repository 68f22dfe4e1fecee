// Usage: ros-caller add|echo. Our client, which calls again and again.

#include <iostream>
#include <rtpskit/ros2.hpp>
#include <rtpskit/transport/udp.hpp>
#include "../../../examples/ros2/interfaces.hpp"

using namespace rtpskit;
using namespace std::chrono_literals;
using example_interfaces::srv::AddTwoInts;
using std_msgs::msg::String;

namespace {

constexpr std::int64_t calls = 30'000;

struct Echo {
  using Request = String;
  using Response = String;
};

template <class Type>
Result<typename Type::Response> call(boost::asio::io_context& io, ros2::Client<Type>& client,
                                     const typename Type::Request& request, Duration timeout) {
  Result<typename Type::Response> outcome = Error::none;
  const Result<> started = client.call(request, timeout, [&](const auto& response) { outcome = response; });
  if (!started) return started.error();
  while (!outcome && outcome.error() == Error::none) io.run_one();
  io.run_for(20ms);
  return outcome;
}

void add(boost::asio::io_context& io, ros2::Node<>& node) {
  ros2::Client<AddTwoInts> client{node, "add_two_ints"};
  for (std::int64_t number = 1; number <= calls; ++number) {
    const auto response = call(io, client, {number, 1000}, 40s);
    if (!response) return;
    std::cout << "sum " << number << ' ' << response->sum << std::endl;
  }
}

void echo(boost::asio::io_context& io, ros2::Node<>& node) {
  ros2::Service<Echo> service{node, "our_echo"};
  service.on_request([](const String& text) { return text; });
  ros2::Client<Echo> client{node, "their_echo"};
  const String text{std::string(20'000, 'y')};
  for (std::int64_t number = 1; number <= calls; ++number) {
    const auto response = call(io, client, text, 2s);
    if (response && response->data == text.data) std::cout << "echoed" << std::endl;
  }
}

}  // namespace

int main(int argc, char** argv) {
  boost::asio::io_context io;
  ros2::Context context{Udp{io, Range::subnet}, ros2::Distro::jazzy};
  ros2::Node node{context, "caller"};
  (argc > 1 && std::string_view{argv[1]} == "echo" ? echo : add)(io, node);
}
