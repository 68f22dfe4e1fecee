#include "program.hpp"

int main(int argc, char** argv) {
  Program program{"Prints each std_msgs/msg/String on chatter.", "rtpskit-listener", "listener"};
  return program.run(argc, argv, [&](ros2::Node<>& node) {
    ros2::Subscription<std_msgs::msg::String> chatter{node, "chatter"};
    chatter.on_message([](const std_msgs::msg::String& heard) {
      fmt::print("I heard: [{}]\n", rtpskit::printable(heard.data));
    });

    ros2::NodeWatcher nodes{node.participant()};
    nodes.on_node_discovered([](const ros2::NodeInfo& found) {
      fmt::print(stderr, "{} is here\n", rtpskit::printable(found.full_name));
    });
    nodes.on_node_lost([](const ros2::NodeInfo& lost) {
      fmt::print(stderr, "{} is gone\n", rtpskit::printable(lost.full_name));
    });
    program.io.run();
    return 0;
  });
}
