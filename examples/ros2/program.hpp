#pragma once

#include <boost/asio/signal_set.hpp>
#include <network_flags.hpp>
#include <rtpskit/ros2.hpp>
#include "interfaces.hpp"

namespace ros2 = rtpskit::ros2;

/// What the example programs share: their flags, one node, and a farewell on Ctrl-C.
class Program {
 public:
  Program(const std::string& description, const std::string& name, std::string node_name)
      : app{description, name}, network_{app}, node_name_{std::move(node_name)} {
    app.add_option("--distro", distro_, "The ROS 2 distribution of the other nodes")
        ->envname("ROS_DISTRO")
        ->required()
        ->check(
            CLI::IsMember(std::vector<std::string>{ros2::distro_names.begin(), ros2::distro_names.end()}));
    app.add_option("--name", node_name_, "The node's name")->capture_default_str();
    app.add_option("--namespace", namespace_, "The node's namespace")->capture_default_str();
  }

  /// `body(node)` makes its endpoints, runs `io`, and returns the exit status.
  template <class Body>
  int run(int argc, char** argv, Body body) {
    return rtpskit::tools::run_program(app, argc, argv, [&] {
      if (ros2::Name full; !ros2::full_node_name(node_name_, namespace_, full))
        throw std::invalid_argument{message(rtpskit::Error::invalid_node_name)};
      // A pipe gets each line at once.
      (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
      boost::asio::signal_set signals{io, SIGINT, SIGTERM};
      signals.async_wait([this](auto, int) { io.stop(); });
      ros2::Context context{network_.open(io), ros2::distro_named(distro_).value()};
      ros2::Node node{context, node_name_, namespace_};
      network_.print();
      return body(node);
    });
  }

  CLI::App app;
  boost::asio::io_context io;

 private:
  rtpskit::tools::NetworkFlags network_;
  std::string distro_;
  std::string node_name_;
  std::string namespace_ = "/";
};
