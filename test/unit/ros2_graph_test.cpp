#include <deque>
#include <rtpskit/qos/text.hpp>
#include "ros2_types.hpp"
#include "scripted_participant.hpp"

namespace {

using Lines = std::vector<std::string>;
using TextPublisher = ros2::Publisher<Text, ros2::DefaultQos<>, Simulated>;
using TextSubscription = ros2::Subscription<Text, ros2::DefaultQos<>, Simulated>;
using RawGraphWriter = Writer<Raw<>, KeepLast<1, TransientLocal>, Reliable, Simulated>;

template <class Storage = Heap>
struct NodeLog {
  explicit NodeLog(SimulatedNetwork& network) : participant{Simulated{network}} {
    watcher.on_node_discovered([this](const ros2::NodeInfo& node) { note('+', node); });
    watcher.on_node_lost([this](const ros2::NodeInfo& node) { note('-', node); });
  }
  void note(char sign, const ros2::NodeInfo& node) { lines.push_back(sign + std::string{node.full_name}); }
  Lines take() { return std::exchange(lines, {}); }

  Node participant;
  ros2::NodeWatcher<Simulated, Storage> watcher{participant};
  Lines lines;
};

/// Big-endian, with one node `/n` that has the writer 0x103.
Bytes graph_message(const GuidPrefix& prefix, std::size_t gid_size) {
  Bytes bytes{0, 0, 0, 0};
  const auto add = [&](const Bytes& more) { bytes.insert(bytes.end(), more.begin(), more.end()); };
  const auto add_gid = [&](std::uint8_t kind) {
    add({prefix.bytes.begin(), prefix.bytes.end()});
    add({0, 0, 1, kind});
    add(Bytes(gid_size - 16));
  };
  add_gid(0xc1);
  add({0, 0, 0, 1, 0, 0, 0, 2, '/', 0, 0, 0, 0, 0, 0, 2, 'n', 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1});
  add_gid(3);
  return bytes;
}

std::string user_data_of(const EndpointData& data) { return {data.user_data.begin(), data.user_data.end()}; }

}  // namespace

TEST_CASE("a message goes from one node to another, whose owner the watcher knows") {
  const auto distro = GENERATE(ros2::Distro::humble, ros2::Distro::jazzy);
  SimulatedNetwork network;
  RosHost one{network, "one", distro};
  RosHost other{network, "other", distro};
  ros2::NodeWatcher watcher{other.context};
  TextPublisher publisher{one.node, "~/chatter"};
  TextSubscription subscription{other.node, "one/chatter"};
  Lines heard;
  subscription.on_message([&](const Text& text, const SampleInfo& info) {
    heard.push_back(std::string{watcher.node_of(info.writer).value_or(ros2::NodeInfo{}).full_name} +
                    text.data);
  });
  network.run_for(100ms);
  REQUIRE(publisher.publish({": hello"}));
  network.run_for(10ms);
  CHECK(heard == Lines{"/one: hello"});

  const EndpointData announced = publisher.dds().description();
  CHECK(announced.topic_name == "rt/one/chatter");
  CHECK(user_data_of(announced) ==
        (distro == ros2::Distro::humble ? "" : std::string{"typehash="} + Topic<Text>::type_hash + ';'));
}

TEST_CASE("nodes are reported when they come, are withdrawn, or go with their participant") {
  SimulatedNetwork network;
  NodeLog log{network};
  RosHost host{network, "first", ros2::Distro::humble};
  std::optional<ros2::Node<Simulated>> second{std::in_place, host.context, "second", "deep/er"};
  const ros2::Node third{host.context, "third"};
  network.run_for(100ms);
  CHECK(log.take() == Lines{"+/first", "+/deep/er/second", "+/third"});

  std::optional<TextPublisher> publisher{std::in_place, host.node, "x"};
  const Guid writer = publisher->dds().guid();
  const TextSubscription orphan{*second, "y"};
  network.run_for(100ms);
  CHECK(log.watcher.node_of(writer));
  CHECK(log.take().empty());

  publisher.reset();
  second.reset();
  network.run_for(100ms);
  CHECK_FALSE(log.watcher.node_of(writer));
  CHECK(log.take() == Lines{"-/deep/er/second"});

  network.kill(host.address());
  network.run_for(3s);
  CHECK(log.take() == Lines{"-/first", "-/third"});
}

TEST_CASE("both Gid sizes are read, and a cut or forged graph message changes nothing") {
  const std::size_t gid_size = GENERATE(16U, 24U);
  SimulatedNetwork network;
  NodeLog log{network};
  Node peer{Simulated{network}};
  RawGraphWriter writer{peer, ros2::detail::graph_topic, {.type_name = ros2::detail::graph_type}};
  const auto send = [&](const Bytes& bytes) {
    REQUIRE(writer.write({bytes}));
    network.run_for(100ms);
  };
  const Bytes whole = graph_message(peer.guid().prefix, gid_size);
  send(whole);
  CHECK(log.take() == Lines{"+/n"});
  CHECK(log.watcher.node_of({peer.guid().prefix, EntityId{0x103}}));

  std::uint32_t bad = 1;
  send(graph_message(log.participant.guid().prefix, gid_size));
  for (std::size_t size = 8 + gid_size; size < whole.size(); size += 4, ++bad)
    send({whole.begin(), whole.begin() + static_cast<std::ptrdiff_t>(size)});
  CHECK(log.take().empty());
  CHECK(log.watcher.status().rejected_messages == bad);

  Bytes empty{whole.begin(), whole.begin() + static_cast<std::ptrdiff_t>(8 + gid_size)};
  empty.back() = 0;
  send(empty);
  CHECK(log.take() == Lines{"-/n"});
}

TEST_CASE("a bad ROS name is refused with its text") {
  SimulatedNetwork network;
  RosHost host{network, "n"};
  CHECK_THROWS_WITH(TextPublisher(host.node, "my topic"),
                    std::string{"my topic: "} + message(Error::invalid_ros_name));
  CHECK_THROWS_WITH(ros2::Node(host.context, "2d"), std::string{"/2d: "} + message(Error::invalid_node_name));
}

TEST_CASE("fixed storage refuses and counts the nodes that do not fit") {
  SimulatedNetwork network;
  NodeLog<Fixed<Capacity{.samples = 1, .sample_bytes = 256}>> log{network};
  ros2::Context<Simulated, FixedConfig<>> context{Simulated{network}, ros2::Distro::jazzy};
  const ros2::Node a{context, "a"};
  const ros2::Node b{context, "b"};
  const ros2::Node c{context, "c"};
  CHECK_THROWS_WITH(ros2::Node(context, std::string(99, 'd')),
                    '/' + std::string(99, 'd') + ": " + message(Error::graph_too_large));
  network.run_for(100ms);
  CHECK(log.take() == Lines{"+/a", "+/b"});
  CHECK(log.watcher.status().refused_nodes == 1);
}

TEST_CASE("with fixed storage new nodes get the room of those that the same message withdraws") {
  SimulatedNetwork network;
  NodeLog<Fixed<Capacity{.samples = 2, .sample_bytes = 256}>> log{network};
  ros2::Context<Simulated> context{Simulated{network}, ros2::Distro::jazzy};
  std::optional<ros2::Node<Simulated>> one{std::in_place, context, "a", "/", ros2::bare};
  std::optional<ros2::Node<Simulated>> other{std::in_place, context, "b", "/", ros2::bare};
  network.run_for(100ms);
  CHECK(log.take() == Lines{"+/a", "+/b"});
  network.set_faults({.loss = 1});
  one.emplace(context, "c", "/", ros2::bare);
  other.emplace(context, "d", "/", ros2::bare);
  network.run_for(10ms);
  network.set_faults({});
  network.run_for(2s);
  Lines lines = log.take();
  std::ranges::sort(lines);
  CHECK(lines == Lines{"+/c", "+/d", "-/a", "-/b"});
  CHECK(log.watcher.status().refused_nodes == 0);
}

TEST_CASE("a node's callback may destroy the watcher, and a context may go before its nodes") {
  SimulatedNetwork network;
  Node observer{Simulated{network}};
  std::optional<ros2::NodeWatcher<Simulated>> watcher{std::in_place, observer};
  watcher->on_node_lost([&](const ros2::NodeInfo&) { watcher.reset(); });
  std::optional<ros2::Context<Simulated>> context{std::in_place, Simulated{network}, ros2::Distro::jazzy};
  ros2::Node one{*context, "one"};
  const ros2::Node two{*context, "two"};
  TextPublisher publisher{one, "x"};
  network.run_for(100ms);
  context.reset();
  network.run_for(100ms);
  CHECK_FALSE(watcher);
  CHECK(publisher.publish({}).error() == Error::closed);
}

TEST_CASE("the profiles announce what ROS's do") {
  SimulatedNetwork network;
  RosHost host{network, "n"};
  ros2::Publisher<Text, ros2::RosoutQos<>, Simulated> rosout{host.node, "/rosout"};
  const Qos logs = rosout.dds().description().qos;
  CHECK((logs.depth == 1000 && logs.lifespan == 10s && logs.durability == DurabilityKind::transient_local));
  ros2::Subscription<Text, ros2::SensorDataQos<>, Simulated> scan{host.node, "scan"};
  const Qos sensor = scan.dds().description().qos;
  CHECK((sensor.depth == 5 && sensor.reliability == ReliabilityKind::best_effort));
}

TEST_CASE("among more ROS participants than a board has room for, all list it and a late partner gets in") {
  SimulatedNetwork network;
  ros2::Context<Simulated, FixedConfig<ParticipantCapacity{.participants = 2}>> context{Simulated{network},
                                                                                        ros2::Distro::jazzy};
  ros2::Node node{context, "board"};
  ros2::Subscription<Text, ros2::DefaultQos<Fixed<Capacity{.sample_bytes = 32}>>, Simulated> orders{node,
                                                                                                    "x"};
  std::deque<NodeLog<>> crowd;
  for (int i = 0; i < 6; ++i) crowd.emplace_back(network);
  network.run_for(20s);
  RosHost partner{network, "partner"};
  const TextPublisher publisher{partner.node, "x"};
  CHECK(network.run_until([&] { return orders.matched() == 1; }, 30s));
  network.run_for(60s);
  CHECK(orders.matched() == 1);
  for (const NodeLog<>& log : crowd) {
    CHECK(std::ranges::count(log.lines, "+/board") == 1);
    CHECK(std::ranges::count(log.lines, "-/board") == 0);
  }
}

TEST_CASE("a node that gives way to one of a like name in the same message is told apart") {
  SimulatedNetwork network;
  NodeLog log{network};
  ros2::Context context{Simulated{network}, ros2::Distro::jazzy};
  std::optional<ros2::Node<Simulated>> node{std::in_place, context, "abc"};
  network.run_for(100ms);
  network.partition(context.participant().transport().host(), log.participant.transport().host());
  node.emplace(context, "c", "/a");
  network.run_for(100ms);
  network.heal();
  network.run_for(2s);
  CHECK(log.take() == Lines{"+/abc", "+/a/c", "-/abc"});
}

TEST_CASE("endpoints that announce different type hashes do not match, and the mismatch shows both") {
  SimulatedNetwork network;
  RosHost one{network, "one"};
  RosHost other{network, "other"};
  RosHost old{network, "old", ros2::Distro::humble};
  const std::string revised = "RIHS01_" + std::string(64, '2');
  const std::string user_data = "typehash=" + revised + ';';
  Writer<Text, KeepLast<10>, Reliable, Simulated, ros2::detail::Membership> writer{
      one.context.participant(), "rt/chatter", {}, ros2::detail::Membership{.user_data = user_data}};
  TextSubscription hashed{other.node, "chatter"};
  TextSubscription hashless{old.node, "chatter"};
  Lines reports;
  hashed.dds().on_mismatch([&](const Mismatch& mismatch) {
    CHECK(mismatch.policy == QosPolicyId::type_hash);
    reports.push_back(to_string(mismatch));
  });
  network.run_for(1s);
  REQUIRE(writer.write({"hello"}));
  network.run_for(1s);
  CHECK_FALSE(hashed.take());
  CHECK(hashless.take());
  CHECK(writer.status().mismatches == 1);
  CHECK(reports == Lines{"topic rt/chatter: type hash is " + revised + " at the writer but " +
                         Topic<Text>::type_hash + " at the reader"});
}

TEST_CASE("a type hash is found only as a whole entry of a known version") {
  const std::string hash = Topic<Text>::type_hash;
  const auto found_in = [](const std::string& text) { return std::string{type_hash_in(bytes_of(text))}; };
  CHECK(found_in("typehash=" + hash) == hash);
  CHECK(found_in("clientid=1.2;typehash=" + hash + ";more=1;") == hash);
  CHECK(found_in("sertypehash=" + hash + ';').empty());
  CHECK(found_in("typehash=RIHS02_" + hash.substr(7) + ';').empty());
  CHECK(found_in("typehash=" + hash.substr(0, 70)).empty());
}

TEST_CASE("a publisher can wait for a subscription, and for its acknowledgement") {
  SimulatedNetwork network;
  RosHost one{network, "one"};
  RosHost other{network, "other"};
  TextPublisher publisher{one.node, "chatter"};
  CHECK(publisher.wait_matched(1s).error() == Error::timed_out);
  TextSubscription subscription{other.node, "chatter"};
  REQUIRE(publisher.wait_matched(1s));
  CHECK(publisher.wait_matched(1s, 2).error() == Error::timed_out);
  REQUIRE(publisher.publish({"hello"}));
  REQUIRE(publisher.wait_acknowledged(1s));
  CHECK(subscription.take());
}

TEST_CASE("only rtpskit is sent the graph message of a later distribution than its own") {
  const Personality as = GENERATE(personality::rtpskit, personality::fast_dds_2);
  SimulatedNetwork network;
  ScriptedParticipant humble{network, as};
  humble.announcement.add(wire::ParameterId::user_data,
                          [](wire::FieldWriter& out) { out.string("enclave=/;"); });
  ros2::Context<Simulated> context{Simulated{network}, ros2::Distro::jazzy};
  humble.announce();
  humble.announce(
      humble.endpoint(EntityKind::reader_no_key, ros2::detail::graph_topic, ros2::detail::graph_type));
  const ros2::Node node{context, "n"};
  network.run_for(1s);
  const bool was_sent = std::ranges::any_of(humble.sent, [](const ScriptedParticipant::Sent& one) {
    return !one.payload.empty() && !is_builtin(one.submessage.route.writer);
  });
  CHECK(was_sent == as.is_rtpskit);
}

TEST_CASE("the log names a node whose version of DDS belongs to another distribution") {
  using enum ros2::Distro;
  const auto [as, ours, cause] = GENERATE(table<Personality, ros2::Distro, std::string>({
      {personality::cyclone_11, kilted, "Cyclone DDS 11, as Lyrical and later do, and this context has"},
      {personality::cyclone_11, lyrical, ""},
      {personality::cyclone_0_10, rolling, "Cyclone DDS 0.10"},
      {personality::fast_dds_2, kilted, "Fast DDS 2"},
      {personality::fast_dds_2, jazzy, ""},
      {personality::fast_dds_3, jazzy, "Fast DDS 3"},
      {personality::rtpskit, lyrical, ""},
  }));
  CAPTURE(as, ours);
  const LogCapture log;
  SimulatedNetwork network;
  ScriptedParticipant other{network, as};
  other.announcement.add(wire::ParameterId::user_data,
                         [](wire::FieldWriter& out) { out.string("enclave=/;"); });
  const ros2::Context<Simulated> context{Simulated{network}, ours};
  other.announce();
  other.announce(
      other.endpoint(EntityKind::reader_no_key, ros2::detail::graph_topic, ros2::detail::graph_type)
          .add(wire::ParameterId::user_data,
               [](wire::FieldWriter& out) { out.string(ros2::detail::graph_user_data); }));
  network.run_for(1s);
  CHECK(log.has("of another distribution, since they run " + cause) == !cause.empty());
}
