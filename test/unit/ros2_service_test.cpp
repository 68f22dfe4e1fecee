#include "ros2_types.hpp"

namespace {

using Adder = ros2::Service<Adding, Heap, Simulated>;
using SmallAdder = ros2::Service<Adding, Fixed<Capacity{.samples = 2, .name_bytes = 80}>, Simulated>;
using Asker = ros2::Client<Adding, Heap, Simulated>;
using Sums = std::vector<std::int64_t>;

Adding::Response add(const Adding::Request& request) { return {request.a + request.b}; }

constexpr std::int64_t timed_out = -1;

template <class AnyClient>
void ask(AnyClient& client, std::int64_t a, Sums& sums, Duration timeout = 60s) {
  REQUIRE(client.call({a, 1000}, timeout, [&sums](const Result<Adding::Response>& response) {
    CHECK((response || response.error() == Error::timed_out));
    sums.push_back(response ? response->sum : timed_out);
  }));
}

struct Scene {
  SimulatedNetwork network;
  RosHost server{network, "server"};
  RosHost caller{network, "caller"};
  Sums sums;
};

}  // namespace

TEST_CASE_METHOD(Scene, "a call waits for a server, and one that has timed out is never served") {
  Asker client{caller.node, "add"};
  ask(client, 1, sums);
  ask(client, 2, sums, 1s);
  network.run_for(999ms);
  CHECK(sums.empty());
  network.run_for(2ms);
  CHECK(sums == Sums{timed_out});
  CHECK_FALSE(client.is_available());

  Adder service{server.node, "add"};
  int served = 0;
  service.on_request([&](const Adding::Request& request) { return ++served, add(request); });
  network.run_for(100ms);
  CHECK(sums == Sums{timed_out, 1001});
  CHECK(served == 1);
  CHECK(client.is_available());
}

TEST_CASE_METHOD(Scene, "calls that wait together share datagrams") {
  Adder service{server.node, "add"};
  service.on_request([](const Adding::Request& /*request*/, const ros2::RequestId& /*id*/) {});
  Asker client{caller.node, "add"};
  network.run_for(1s);
  std::size_t datagrams = 0;
  std::size_t requests = 0;
  network.set_tap([&](const SimulatedDatagram& datagram) {
    const std::size_t before = requests;
    wire::MessageReceiver receiver{datagram.bytes};
    while (const wire::Submessage* submessage = receiver.next()) {
      const auto* data = submessage->as<wire::Data>();
      if (data != nullptr && data->change.payload.size() == 20) ++requests;
    }
    if (requests > before) ++datagrams;
  });
  for (std::int64_t a = 0; a < 20; ++a) ask(client, a, sums, 1s);
  network.run_for(2s);
  network.set_tap(nullptr);
  CHECK(requests == 20);
  CHECK(datagrams <= 4);
}

TEST_CASE_METHOD(Scene, "under loss each client gets its own replies, once, from the first of two servers") {
  network.set_faults({.loss = 0.2});
  Adder service{server.node, "add"};
  Adder local{caller.node, "add"};
  service.on_request(&add);
  local.on_request(&add);
  std::array<Asker, 3> clients{{{caller.node, "add"}, {caller.node, "add"}, {server.node, "add"}}};
  network.run_for(1s);
  std::array<Sums, 3> got;
  std::array<Sums, 3> expected;
  for (std::size_t i = 0; i < 600; ++i) {
    ask(clients[i % 3], static_cast<std::int64_t>(i), got[i % 3]);
    expected[i % 3].push_back(static_cast<std::int64_t>(i) + 1000);
  }
  network.run_for(70s);
  for (Sums& each : got) std::ranges::sort(each);
  CHECK(got == expected);
}

TEST_CASE_METHOD(Scene, "scenario 24: the reply waits until the client's reader is discovered") {
  Adder service{server.node, "add"};
  service.on_request(&add);
  // A client that does not wait for the service, and whose reader comes late.
  using Request = Adding::Request;
  Writer<Request, KeepAll<>, Reliable, Simulated> requests{caller.context.participant(), "rq/addRequest"};
  network.run_for(100ms);
  REQUIRE(requests.write({1, 2}));
  REQUIRE(requests.write({3, 4}));
  network.run_for(5s);
  Reader<Adding::Response, KeepAll<>, Reliable, Simulated> replies{caller.context.participant(),
                                                                   "rr/addReply"};
  network.run_for(1s);
  while (const auto reply = replies.take()) sums.push_back(reply->sample.sum);
  CHECK(sums == Sums{3, 7});
}

TEST_CASE_METHOD(Scene, "a server is not available until its reply writer has matched the client's reader") {
  network.run_for(1s);
  Adder service{server.node, "add"};
  network.run_for(1s);
  // No HEARTBEAT of the reply writer arrives, as if the server had yet to hear of the reader.
  const Guid replies = service.reply_writer().guid();
  network.set_filter([&](const SimulatedDatagram& datagram) {
    wire::MessageReceiver receiver{datagram.bytes};
    while (const wire::Submessage* submessage = receiver.next()) {
      if (submessage->as<wire::Heartbeat>() != nullptr && submessage->sender() == replies.entity)
        return false;
    }
    return true;
  });
  const Asker client{caller.node, "add"};
  network.run_for(1s);
  CHECK_FALSE(client.is_available());
  network.set_filter(nullptr);
  network.run_for(1s);
  CHECK(client.is_available());
}

TEST_CASE_METHOD(Scene, "a malformed request is counted, and a malformed reply fails its call") {
  Adder service{server.node, "add"};
  service.on_request(&add);
  Asker client{caller.node, "add"};
  Writer<Raw<>, KeepAll<>, Reliable, Simulated> junk{
      caller.context.participant(), "rq/addRequest", {.type_name = Topic<Adding::Request>::type_name}};
  network.run_for(100ms);
  REQUIRE(junk.write({{0, 1, 0, 0, 1, 2, 3, 4}}));
  network.run_for(100ms);
  CHECK(service.status().rejected_requests == 1);

  // The reply comes to say that its payload is a parameter list.
  network.set_tap([](const SimulatedDatagram& datagram) {
    wire::MessageReceiver receiver{datagram.bytes};
    while (const wire::Submessage* submessage = receiver.next()) {
      const auto* data = submessage->as<wire::Data>();
      if (data != nullptr && data->change.payload.size() == 12)
        const_cast<std::uint8_t&>(data->change.payload[1]) = 3;
    }
  });
  Error error = Error::none;
  REQUIRE(client.call({1, 2}, 1s, [&](const auto& response) { error = response.error(); }));
  network.run_for(100ms);
  CHECK(error == Error::invalid_payload);
}

TEST_CASE_METHOD(Scene, "replies may come later and in any order, and a late one is dropped") {
  Adder service{server.node, "add"};
  std::vector<std::pair<ros2::RequestId, Adding::Request>> open;
  service.on_request(
      [&](const Adding::Request& request, const ros2::RequestId& id) { open.emplace_back(id, request); });
  Asker client{caller.node, "add"};
  ask(client, 1, sums);
  ask(client, 2, sums, 1s);
  ask(client, 3, sums);
  network.run_for(2s);
  REQUIRE(open.size() == 3);
  for (; !open.empty(); open.pop_back()) REQUIRE(service.reply(open.back().first, add(open.back().second)));
  network.run_for(100ms);
  CHECK(sums == Sums{timed_out, 1003, 1001});
}

TEST_CASE_METHOD(Scene, "large requests and replies cross in fragments, under loss") {
  network.set_faults({.loss = 0.1});
  ros2::Service<Echo, Heap, Simulated> service{server.node, "echo"};
  service.on_request([](const EchoBody& body) { return body; });
  ros2::Client<Echo, Heap, Simulated> client{caller.node, "echo"};
  unsigned echoed = 0;
  for (unsigned salt = 0; salt < 5; ++salt) {
    const EchoBody body{make_blob(50'000, salt).bytes};
    REQUIRE(client.call(body, 30s, [&echoed, body](const Result<EchoBody>& response) {
      echoed += response && response->bytes == body.bytes ? 1U : 0U;
    }));
  }
  network.run_for(10s);
  CHECK(echoed == 5);
}

TEST_CASE_METHOD(Scene, "with fixed storage calls are bounded, and a dead client holds up no other") {
  using Room = Fixed<Capacity{.samples = 2, .name_bytes = 80}>;
  ros2::Context<Simulated, FixedConfig<>> board{Simulated{network}, ros2::Distro::jazzy};
  ros2::Node node{board, "board"};
  ros2::Service<Adding, Room, Simulated> service{node, "add"};
  service.on_request(&add);
  ros2::Client<Adding, Room, Simulated> client{caller.node, "add"};
  const Asker doomed{server.node, "add"};
  network.run_for(500ms);
  network.kill(server.address());
  for (std::int64_t round = 0; round < 10; ++round) {
    ask(client, round, sums);
    ask(client, -round, sums);
    CHECK(client.call({}, 1s, [](const auto&) {}).error() == Error::history_full);
    network.run_for(20ms);
    CHECK(std::exchange(sums, {}) == Sums{1000 + round, 1000 - round});
  }
}

TEST_CASE_METHOD(Scene, "a handler may destroy its service, and a call's function its client") {
  std::optional<Adder> service{std::in_place, server.node, "add"};
  service->on_request([&](const Adding::Request& request) {
    if (request.a == 2) service.reset();
    return add(request);
  });
  std::optional<Asker> client{std::in_place, caller.node, "add"};
  ask(*client, 1, sums);
  REQUIRE(client->call({2, 0}, 1s, [&](const auto&) { client.reset(); }));
  ask(*client, 3, sums);
  network.run_for(100s);
  CHECK((!service && !client));
  CHECK(sums == Sums{1001});
}

TEST_CASE_METHOD(Scene, "requests wait while a service has no handler") {
  Adder service{server.node, "add"};
  service.on_request(&add);
  service.on_request(nullptr);
  Asker client{caller.node, "add"};
  ask(client, 1, sums);
  ask(client, 2, sums);
  network.run_for(1s);
  CHECK(sums.empty());
  service.on_request(&add);
  network.run_for(1s);
  CHECK(sums == Sums{1001, 1002});
}

TEST_CASE_METHOD(Scene, "a burst of calls under loss does not displace its own replies at a small service") {
  ros2::Service<Adding, Fixed<Capacity{.samples = 2, .name_bytes = 80}>, Simulated> service{server.node,
                                                                                            "add"};
  service.on_request(&add);
  Asker client{caller.node, "add"};
  network.run_for(500ms);
  network.set_faults({.loss = 0.2});
  Sums expected;
  for (std::int64_t i = 0; i < 100; ++i) {
    ask(client, i, sums);
    expected.push_back(i + 1000);
  }
  network.run_for(61s);
  CHECK(sums == expected);
}

TEST_CASE_METHOD(Scene, "a call keeps a copy of what its request borrows") {
  ros2::Service<Greeting, Heap, Simulated> service{server.node, "greet"};
  service.on_request([](const GreetingBody& body) { return body; });
  std::string heard;
  const auto greet = [&](auto& client) {
    std::string name = "Ada";
    REQUIRE(client.call({name}, 1s, [&heard](const auto& response) { heard += response->name; }));
    name = "Bob";
    network.run_for(2s);
  };
  ros2::Client<Greeting, Heap, Simulated> roomy{caller.node, "greet"};
  greet(roomy);
  ros2::Client<Greeting, Fixed<Capacity{.sample_bytes = 32, .name_bytes = 80}>, Simulated> small{caller.node,
                                                                                                 "greet"};
  greet(small);
  CHECK(heard == "AdaAda");
  CHECK(small.call({std::string(99, 'x')}, 1s, [](const auto&) {}).error() == Error::sample_too_large);
}

TEST_CASE_METHOD(Scene, "a late reply that finds no room is refused, and displaces none") {
  SmallAdder service{server.node, "add"};
  std::vector<ros2::RequestId> open;
  service.on_request([&](const Adding::Request&, const ros2::RequestId& id) { open.push_back(id); });
  Asker client{caller.node, "add"};
  for (std::int64_t i = 0; i < 3; ++i) ask(client, i, sums);
  network.run_for(500ms);
  network.set_faults({.loss = 1});
  REQUIRE(service.reply(open.at(0), {7}));
  REQUIRE(service.reply(open.at(1), {8}));
  CHECK(service.reply(open.at(2), {9}).error() == Error::history_full);
  network.run_for(1ms);
  network.set_faults({});
  network.run_for(1s);
  REQUIRE(service.reply(open.at(2), {9}));
  network.run_for(1s);
  CHECK(sums == Sums{7, 8, 9});
  CHECK(service.status().displaced_replies == 0);
}

TEST_CASE_METHOD(Scene, "clients of several participants share a small service under loss") {
  SmallAdder service{server.node, "add"};
  service.on_request(&add);
  RosHost second{network, "second"};
  RosHost third{network, "third"};
  std::array<Asker, 3> clients{{{caller.node, "add"}, {second.node, "add"}, {third.node, "add"}}};
  network.run_for(500ms);
  network.set_faults({.loss = 0.1});
  Sums expected;
  for (std::size_t i = 0; i < 150; ++i) {
    ask(clients[i % 3], static_cast<std::int64_t>(i), sums);
    expected.push_back(static_cast<std::int64_t>(i) + 1000);
  }
  network.run_for(61s);
  std::ranges::sort(sums);
  CHECK(sums == expected);
}

TEST_CASE_METHOD(Scene, "a client that dies without its replies holds up no other") {
  const auto check = [&](auto&& service, std::int64_t calls) {
    int served = 0;
    RosHost doomed{network, "doomed"};
    service.on_request([&](const Adding::Request& request) {
      if (served++ == 0) network.kill(doomed.address());
      return add(request);
    });
    Asker client{caller.node, "add"};
    Asker victim{doomed.node, "add"};
    network.run_for(500ms);
    Sums unanswered;
    for (int i = 0; i < 5; ++i) ask(victim, i, unanswered);
    network.run_for(10ms);
    REQUIRE(served > 0);
    REQUIRE(unanswered.empty());
    for (std::int64_t i = 0; i < calls; ++i) ask(client, i, sums);
    network.run_for(500ms);
    CHECK(std::ssize(std::exchange(sums, {})) == calls);
  };
  check(SmallAdder{server.node, "add"}, 20);
  check(Adder{server.node, "add"}, 4200);
}

TEST_CASE_METHOD(Scene, "requests wait while their client has yet to acknowledge 64 MiB of replies") {
  ros2::Service<Echo, Heap, Simulated> service{server.node, "echo"};
  const EchoBody large{std::vector<std::uint8_t>(std::size_t{24} << 20U)};
  std::vector<ros2::RequestId> served;
  service.on_request([&](const EchoBody&, const ros2::RequestId& id) {
    served.push_back(id);
    CHECK(service.reply(id, large));
  });
  ros2::Client<Echo, Heap, Simulated> client{caller.node, "echo"};
  int answered = 0;
  for (int i = 0; i < 4; ++i)
    REQUIRE(client.call({}, 60s, [&](const Result<EchoBody>& response) { answered += response ? 1 : 0; }));
  REQUIRE(network.run_until([&] { return answered > 0; }, 60s));
  CHECK(served.size() == 3);
  network.run_for(61s);
  CHECK(answered == 4);
}

TEST_CASE_METHOD(Scene, "a handler with a RequestId may return its response, or put it off") {
  Adder service{server.node, "add"};
  service.on_request([](const Adding::Request& request, const ros2::RequestId&) { return add(request); });
  Asker client{caller.node, "add"};
  ask(client, 1, sums);
  network.run_for(1s);
  std::vector<ros2::RequestId> open;
  service.on_request([&](const Adding::Request& request, const ros2::RequestId& id) {
    if (request.a == 2) open.push_back(id);
    return request.a == 2 ? std::nullopt : std::optional{add(request)};
  });
  ask(client, 2, sums);
  ask(client, 3, sums);
  network.run_for(1s);
  REQUIRE(service.reply(open.at(0), {7}));
  network.run_for(1s);
  CHECK(sums == Sums{1001, 1003, 7});
}

TEST_CASE_METHOD(Scene, "cancelling tells the open calls, and a client that ends with some logs that") {
  const LogCapture log;
  std::optional<Asker> client{std::in_place, caller.node, "add"};
  std::vector<Error> outcomes;
  const auto note = [&](const Result<Adding::Response>& response) { outcomes.push_back(response.error()); };
  REQUIRE(client->call({}, 1s, note));
  REQUIRE(client->call({}, 2s, [&](const auto& response) {
    note(response);
    CHECK(client->call({}, 1s, note));
  }));
  client->cancel();
  CHECK(outcomes == std::vector{Error::cancelled, Error::cancelled});
  CHECK_FALSE(log.has("open calls"));

  REQUIRE(client->call({}, 1ms, [&](const auto&) { client.reset(); }));
  client->cancel();
  CHECK(outcomes.size() == 2);
  CHECK(log.has("1 open calls ended with their client"));
}

TEST_CASE_METHOD(Scene, "a service that has ended still delivers its last reply, while new clients come") {
  auto service = std::make_unique<Adder>(server.node, "add");
  service->on_request([&](const Adding::Request& request, const ros2::RequestId& id) {
    network.set_faults({.loss = 1});
    CHECK(service->reply(id, add(request)));
    service.reset();
  });
  Asker client{caller.node, "add"};
  ask(client, 1, sums);
  REQUIRE(network.run_until([&] { return !service; }, 1s));
  const Asker newcomer{server.node, "add"};
  network.run_for(10ms);
  CHECK(sums.empty());
  network.set_faults({});
  network.run_for(1s);
  CHECK(sums == Sums{1001});
}

TEST_CASE_METHOD(Scene, "replies to other clients and replaced graph messages are not logged as lost") {
  const LogCapture log;
  const ros2::NodeWatcher watcher{caller.context};
  network.run_for(500ms);
  network.set_faults({.loss = 0.2});
  Adder service{server.node, "add"};
  service.on_request(&add);
  std::array<Asker, 2> clients{{{caller.node, "add"}, {server.node, "add"}}};
  for (std::size_t i = 0; i < 40; ++i, network.run_for(100ms)) {
    const ros2::Node passing{server.context, "passing"};
    ask(clients[i % 2], 1, sums);
  }
  network.run_for(10s);
  CHECK(sums == Sums(40, 1001));
  CHECK_FALSE(log.has("lost"));
}
