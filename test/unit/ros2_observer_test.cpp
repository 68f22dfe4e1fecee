// Readers that only look must change nothing for clients, services and other nodes.

#include <rtpskit/features/metadata.hpp>
#include "ros2_types.hpp"

namespace {

/// A third host that reads both topics of the service `/add`.
template <class Reliability>
struct Onlooker {
  Onlooker(SimulatedNetwork& network, std::string_view user_data)
      : host{network, "onlooker"},
        requests{host.context.participant(), "rq/addRequest", {}, Metadata{bytes_of(user_data)}},
        replies{host.context.participant(), "rr/addReply", {}, Metadata{bytes_of(user_data)}} {}

  RosHost host;
  Reader<Adding::Request, KeepAll<>, Reliability, Simulated, Metadata> requests;
  Reader<Adding::Response, KeepAll<>, Reliability, Simulated, Metadata> replies;
};

struct ObservedService {
  void serve() {
    service.emplace(server.node, "add").on_request([](const Adding::Request& request) {
      return Adding::Response{request.a + request.b};
    });
  }

  void call(ros2::Client<Adding, Heap, Simulated>& client, int times) {
    for (int i = 0; i < times; ++i)
      REQUIRE(client.call({40, 2}, 60s, [this](const auto& response) { answered += response ? 1 : 0; }));
  }

  SimulatedNetwork network;
  RosHost server{network, "server"};
  RosHost caller{network, "caller"};
  std::optional<ros2::Service<Adding, Heap, Simulated>> service;
  int answered = 0;
};

}  // namespace

TEST_CASE_METHOD(ObservedService, "an observer is taken for no server, and sees requests and replies") {
  Onlooker<BestEffort> onlooker{network, ros2::detail::observer_user_data};
  ros2::Client<Adding, Heap, Simulated> client{caller.node, "add"};
  call(client, 1);
  network.run_for(1s);
  CHECK_FALSE(client.is_available());
  CHECK_FALSE(onlooker.requests.take());

  serve();
  network.run_for(1s);
  call(client, 1);
  network.run_for(100ms);
  CHECK(answered == 2);
  const auto request = onlooker.requests.take();
  const auto reply = onlooker.replies.take();
  REQUIRE((request && reply));
  CHECK(request->sample.a == 40);
  CHECK(reply->sample.sum == 42);
}

TEST_CASE_METHOD(ObservedService, "an observer in a client's participant is not taken for its reply reader") {
  serve();
  auto& participant = caller.context.participant();
  Writer<Adding::Request, KeepAll<>, Reliable, Simulated> requests{participant, "rq/addRequest"};
  const Reader<Adding::Response, KeepAll<>, BestEffort, Simulated, Metadata> observer{
      participant, "rr/addReply", {}, Metadata{bytes_of(ros2::detail::observer_user_data)}};
  network.run_for(100ms);
  REQUIRE(requests.write({1, 2}));
  network.run_for(1s);
  Reader<Adding::Response, KeepAll<>, Reliable, Simulated> replies{participant, "rr/addReply"};
  network.run_for(1s);
  CHECK(replies.take());
}

TEST_CASE_METHOD(ObservedService,
                 "a reliable reader that has stopped holds up no call, and no reply counts as lost") {
  Onlooker<Reliable> onlooker{network, GENERATE(std::string_view{}, ros2::detail::observer_user_data)};
  serve();
  ros2::Client<Adding, Heap, Simulated> staying{caller.node, "add"};
  {
    RosHost visitor{network, "visitor"};
    ros2::Client<Adding, Heap, Simulated> leaving{visitor.node, "add"};
    network.run_for(500ms);
    network.kill(onlooker.host.address());
    call(leaving, 1);
    network.run_for(300ms);
    REQUIRE(answered == 1);
  }
  // These are more than the service keeps for all of its clients.
  call(staying, 4200);
  network.run_for(500ms);
  CHECK(answered == 4201);
  CHECK(service->status().displaced_replies == 0);
}

TEST_CASE("a watcher on a plain participant has the user data without which ROS warns") {
  const auto user_data_in = [](auto& participant) {
    std::string all;
    for (const Endpoint& endpoint : participant.dispatcher().endpoints()) {
      const ByteView user_data = endpoint.description().user_data;
      if (!is_builtin(endpoint.guid().entity)) all.append(user_data.begin(), user_data.end());
    }
    return all;
  };
  SimulatedNetwork network;
  Node host{Simulated{network}};
  const ros2::NodeWatcher watcher{host};
  CHECK(user_data_in(host) ==
        "typehash=RIHS01_91a0593bacdcc50ea9bdcf849a938b128412cc1ea821245c663bcd26f83c295e;");

  Participant<Simulated, FixedConfig<>> board{Simulated{network}};
  const ros2::NodeWatcher<Simulated, Fixed<Capacity{.samples = 1, .sample_bytes = 256}>> small{board};
  const RosHost other{network, "other"};
  network.run_for(1s);
  CHECK(user_data_in(board) == "observer=1;");
  int nodes = 0;
  small.for_each_node([&](const ros2::NodeInfo&) { ++nodes; });
  CHECK(nodes == 1);
}
