// The shortest node: it shouts back what it hears on /chatter.

#include <iostream>
#include <rtpskit/ros2.hpp>
#include <rtpskit/ros2/environment.hpp>
#include "interfaces.hpp"

namespace ros2 = rtpskit::ros2;
using std_msgs::msg::String;

int main() {
  boost::asio::io_context io;
  ros2::Context context{ros2::udp_from_environment(io), ros2::Distro::jazzy};
  ros2::Node node{context, "parrot"};
  ros2::Publisher<String> shouts{node, "~/shouts"};
  ros2::Subscription<String> chatter{node, "chatter"};
  chatter.on_message([&](const String& heard) {
    if (auto sent = shouts.publish({heard.data + "!"}); !sent) std::cerr << sent.error() << '\n';
  });
  io.run();
}
