// Wide strings in services and actions, whose form on the wire depends on the peer's version of Cyclone DDS.

#include "ros2_types.hpp"
#include "scripted_participant.hpp"

namespace {

/// A peer on Cyclone DDS, whose payloads the test spells out.
struct Scene {
  explicit Scene(bool is_lyrical)
      : peer{network, is_lyrical ? personality::cyclone_11 : personality::cyclone_0_10},
        hi{is_lyrical ? words({4, 'H' | 'i' << 16U}) : words({2, 'H', 'i'})} {
    peer.announce();
  }

  static Bytes words(std::initializer_list<std::uint32_t> numbers) {
    Bytes bytes(4 * numbers.size());
    wire::FieldWriter out{bytes};
    for (const std::uint32_t number : numbers) out.u32(number);
    return bytes;
  }

  /// Returns the fields with an encapsulation header, and the wide string after them.
  Bytes with_hi(const Bytes& fields) const {
    Bytes payload{0, native_order == ByteOrder::little ? 1 : 0, 0, 0};
    for (const Bytes* part : {&fields, &hi}) payload.insert(payload.end(), part->begin(), part->end());
    return payload;
  }

  EntityId open(EntityKind kind, std::string_view topic, std::string_view type) {
    const EntityId id = peer.announce(peer.endpoint(kind, topic, type));
    if (is_writer(id)) peer.heartbeat(id, 1, 0);
    network.run_for(300ms);
    return id;
  }

  void send(EntityId writer, const Bytes& payload) {
    peer.send(peer.their_user, {EntityId::unknown, writer}, wire::OutgoingData{{1}, {}, {}, payload});
    network.run_for(300ms);
  }

  bool has_got(const Bytes& payload) const {
    return std::ranges::count(peer.sent, payload, &ScriptedParticipant::Sent::payload) > 0;
  }

  SimulatedNetwork network;
  RosHost host{network, "host", ros2::Distro::lyrical};
  ScriptedParticipant peer;
  /// The wide string "Hi".
  Bytes hi;
};

}  // namespace

TEST_CASE("a service reads and answers wide strings in its client's form") {
  Scene scene{GENERATE(false, true)};
  ros2::Service<Greet, Heap, Simulated> service{scene.host.node, "greet"};
  std::u16string heard;
  service.on_request([&](const WideText& request) { return heard = request.text, request; });
  scene.open(EntityKind::reader_no_key, "rr/greetReply", Topic<WideText>::type_name);
  const Bytes request = scene.with_hi(Scene::words({7, 0, 1, 0}));
  scene.send(scene.open(EntityKind::writer_no_key, "rq/greetRequest", Topic<WideText>::type_name), request);
  CHECK(heard == u"Hi");
  CHECK(scene.has_got(request));
}

TEST_CASE("an action client sends and reads wide strings in its server's form") {
  Scene scene{GENERATE(false, true)};
  ros2::ActionClient<Greet, Heap, Simulated> client{scene.host.node, "greet"};
  std::u16string heard;
  client.on_feedback([&](const ros2::GoalId&, const WideText& feedback) { heard = feedback.text; });
  const std::string type = Topic<Greet>::type_name;
  const EntityId feedback =
      scene.open(EntityKind::writer_no_key, "rt/greet/_action/feedback", type + "FeedbackMessage_");
  scene.open(EntityKind::reader_no_key, "rq/greet/_action/send_goalRequest", type + "SendGoal_Request_");
  scene.open(EntityKind::writer_no_key, "rr/greet/_action/send_goalReply", type + "SendGoal_Response_");
  const auto id = client.send_goal({{u"Hi"}}, 10s, [](const auto&) {});
  REQUIRE(id);
  scene.network.run_for(300ms);

  const Bytes goal = scene.with_hi({id->uuid.begin(), id->uuid.end()});
  // The client's id and the call's number come between the encapsulation header and the goal.
  const auto is_goal = [&](const ScriptedParticipant::Sent& sent) {
    return sent.payload.size() == goal.size() + 16 &&
           std::equal(goal.begin() + 4, goal.end(), sent.payload.begin() + 20);
  };
  CHECK(std::ranges::any_of(scene.peer.sent, is_goal));
  scene.send(feedback, goal);
  CHECK(heard == u"Hi");
}

TEST_CASE("an action server publishes wide strings in its client's form") {
  Scene scene{GENERATE(false, true)};
  ros2::ActionServer<Greet, Heap, Simulated> server{scene.host.node, "greet"};
  server.on_goal(
      [](ros2::ServerGoal<Greet>& goal) { CHECK((goal.publish_feedback(*goal) && goal.succeed(*goal))); });
  const std::string type = Topic<Greet>::type_name;
  scene.open(EntityKind::reader_no_key, "rt/greet/_action/feedback", type + "FeedbackMessage_");
  scene.open(EntityKind::reader_no_key, "rr/greet/_action/send_goalReply", type + "SendGoal_Response_");
  scene.open(EntityKind::reader_no_key, "rr/greet/_action/get_resultReply", type + "GetResult_Response_");
  scene.send(
      scene.open(EntityKind::writer_no_key, "rq/greet/_action/send_goalRequest", type + "SendGoal_Request_"),
      scene.with_hi(Scene::words({7, 0, 1, 0, 5, 5, 5, 5})));
  CHECK(scene.has_got(scene.with_hi(Scene::words({5, 5, 5, 5}))));

  Bytes request = scene.with_hi(Scene::words({7, 0, 2, 0, 5, 5, 5, 5}));
  request.resize(request.size() - scene.hi.size());
  scene.send(scene.open(EntityKind::writer_no_key, "rq/greet/_action/get_resultRequest",
                        type + "GetResult_Request_"),
             request);
  Bytes result = scene.with_hi(Scene::words({7, 0, 2, 0, 0}));
  result[20] = static_cast<std::uint8_t>(ros2::GoalStatus::succeeded);
  CHECK(scene.has_got(result));
}
