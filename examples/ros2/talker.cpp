#include <boost/asio/steady_timer.hpp>
#include "program.hpp"

int main(int argc, char** argv) {
  Program program{"Publishes a std_msgs/msg/String on chatter every second.", "rtpskit-talker", "talker"};
  return program.run(argc, argv, [&](ros2::Node<>& node) {
    ros2::Publisher<std_msgs::msg::String> chatter{node, "chatter"};
    boost::asio::steady_timer timer{program.io, std::chrono::seconds{0}};
    std::uint64_t count = 0;
    const std::function<void(boost::system::error_code)> talk = [&](boost::system::error_code cancelled) {
      if (cancelled) return;
      const std::string text = fmt::format("Hello World: {}", ++count);
      if (const auto sent = chatter.publish({text}); !sent) throw std::runtime_error{message(sent.error())};
      fmt::print("Publishing: '{}'\n", text);
      timer.expires_after(std::chrono::seconds{1});
      timer.async_wait(talk);
    };
    timer.async_wait(talk);
    program.io.run();
    return 0;
  });
}
