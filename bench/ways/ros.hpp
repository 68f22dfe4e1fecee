#pragma once

// The ends that are ROS 2 nodes.

#include <rtpskit/ros2.hpp>
#include "trial.hpp"

namespace ways {

struct RosNode {
  RosNode(const Trial& trial, std::string_view name)
      : context{Udp{Range::localhost, trial.udp}, ros2::Distro::jazzy}, node{context, name} {}

  ros2::Context<Udp> context;
  ros2::Node<Udp> node;
};

inline void publish(Trial& trial) {
  RosNode ros{trial, "publisher"};
  ros2::Publisher<Sample> publisher{ros.node, topic};
  poll_until(trial, ros.context.participant(), [&] { return publisher.matched() > 0; });
  Sample sample = trial.make_sample();
  trial.expect(write_batches(trial, ros.context.participant(), [&](std::uint64_t number) {
    return publisher.publish(numbered(sample, number));
  }));
  poll_to_end(trial, ros.context.participant());
}

inline void subscribe(Trial& trial) {
  RosNode ros{trial, "subscriber"};
  ros2::Subscription<Sample> subscription{ros.node, topic};
  subscription.on_message([&](const Sample& sample) { trial.receive(sample); });
  poll_to_end(trial, ros.context.participant());
}

/// Starts calls in batches and keeps up to three batches open, as a stream keeps samples in flight.
inline void call_service(Trial& trial) {
  const std::uint64_t batch = trial.size == small_size ? 256 : 4;
  RosNode ros{trial, "client"};
  ros2::Client<Echo> client{ros.node, topic};
  auto request = trial.make_sample<Echo::Request>();
  std::uint64_t called = 0;
  std::uint64_t answered = 0;
  const auto on_response = [&](const Result<Echo::Response>& response) {
    if (!response) throw std::runtime_error{to_string(response.error())};
    trial.receive(*response, answered++);
  };
  poll_until(trial, ros.context.participant(), [&] { return client.is_available(); });
  while (trial.is_writing()) {
    for (const std::uint64_t end = called + batch; called < end; ++called) {
      if (const Result<> started = client.call(numbered(request, called), 10s, on_response); !started)
        throw std::runtime_error{to_string(started.error())};
    }
    poll_until(trial, ros.context.participant(), [&] { return called <= answered + 2 * batch; });
  }
  trial.expect(called);
  poll_to_end(trial, ros.context.participant());
}

inline void serve(Trial& trial) {
  RosNode ros{trial, "server"};
  ros2::Service<Echo> service{ros.node, topic};
  service.on_request([](const Echo::Request& request) {
    return Echo::Response{request.key, request.number, request.bytes};
  });
  // The replies of one poll share datagrams.
  const auto batch = ros.context.participant().batch();
  poll_to_end(trial, ros.context.participant());
}

}  // namespace ways
