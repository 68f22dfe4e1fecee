#include "ros2_type_description_types.hpp"

namespace {

using described::Get;
using geometry_msgs::msg::Twist;
using Lines = std::vector<std::string>;
namespace standard = ros2::detail::standard;

static_assert(!ros2::detail::is_describable<described::Tree>());

/// Each field as `name id capacity string_capacity nested_type`.
Lines fields_of(const described::Type& type) {
  Lines lines;
  for (const described::Field& field : type.fields) {
    lines.push_back(field.name + ' ' + std::to_string(field.type_id) + ' ' + std::to_string(field.capacity) +
                    ' ' + std::to_string(field.string_capacity) + ' ' + field.nested_type_name);
  }
  return lines;
}

Lines names_of(const std::vector<described::Type>& types) {
  Lines names;
  for (const described::Type& type : types) names.push_back(type.type_name);
  return names;
}

struct Scene {
  Get::Response ask(const char* type_hash, bool with_sources = false) {
    std::optional<Result<Get::Response>> outcome;
    REQUIRE(client.call({"", type_hash, with_sources}, 30s,
                        [&](const Result<Get::Response>& response) { outcome = response; }));
    while (!outcome) network.run_for(10ms);
    REQUIRE(outcome->error() == Error::none);
    CHECK((*outcome)->successful == (*outcome)->failure_reason.empty());
    return **outcome;
  }

  SimulatedNetwork network;
  RosHost tool{network, "tool"};
  ros2::Client<Get, Heap, Simulated> client{tool.node, "/robot/get_type_description"};
};

}  // namespace

TEST_CASE_METHOD(Scene, "a node describes the type of each endpoint for as long as it has that endpoint") {
  FullHost robot{network, "robot"};
  CHECK(ask(Topic<Text>::type_hash).failure_reason == "this node knows no type with that hash");
  {
    const ros2::Publisher<Text, ros2::DefaultQos<>, Simulated> publisher{robot.node, "chatter"};
    const Get::Response text = ask(Topic<Text>::type_hash, true);
    CHECK(text.type.type_name == "std_msgs/msg/String");
    CHECK(fields_of(text.type) == Lines{"data 17 0 0 "});
    CHECK(text.sources.at(0).encoding == "dynamic");
  }
  CHECK_FALSE(ask(Topic<Text>::type_hash).successful);
  CHECK_FALSE(ask("").successful);

  const Get::Response log = ask(standard::Log::type_hash);
  CHECK(names_of(log.referenced) == Lines{"builtin_interfaces/msg/Time"});
  CHECK(log.sources.empty());
}

TEST_CASE_METHOD(Scene, "a service is described by its request, its response, and as a whole") {
  FullHost robot{network, "robot"};
  const ros2::Service<Adding, Heap, Simulated> adder{robot.node, "add"};
  CHECK(fields_of(ask(Topic<Adding::Request>::type_hash).type) == Lines{"a 8 0 0 ", "b 8 0 0 "});
  CHECK(fields_of(ask(Topic<Adding::Response>::type_hash).type) == Lines{"sum 8 0 0 "});
  const Get::Response whole = ask(Topic<Adding>::type_hash);
  CHECK(whole.type.type_name == "example_interfaces/srv/AddTwoInts");
  CHECK(names_of(whole.referenced) ==
        Lines{"builtin_interfaces/msg/Time", "example_interfaces/srv/AddTwoInts_Event",
              "example_interfaces/srv/AddTwoInts_Request", "example_interfaces/srv/AddTwoInts_Response",
              "service_msgs/msg/ServiceEventInfo"});
}

TEST_CASE_METHOD(Scene,
                 "a struct that is written by hand is described by reflection, or the reply says why not") {
  RosHost robot{network, "robot"};
  const ros2::TypeDescriptionService<Heap, Simulated> service{robot.node};
  const ros2::Service<described::Rename, Heap, Simulated> renamer{robot.node, "rename"};
  const Get::Response mixed = ask(Topic<described::Mixed>::type_hash);
  CHECK(fields_of(mixed.type) == Lines{"time 8 0 0 ", "flag 15 0 0 ", "mode 6 0 0 ", "matrix 58 6 0 ",
                                       "labels 117 4 5 ", "points 145 0 0 geometry_msgs/msg/Vector3",
                                       "title 18 0 0 "});
  CHECK(names_of(mixed.referenced) == Lines{"geometry_msgs/msg/Vector3"});

  CHECK_THAT(ask(Topic<described::Anonymous>::type_hash).failure_reason,
             Catch::Matchers::StartsWith("this type is written by hand"));
}

TEST_CASE_METHOD(Scene, "descriptions are served from fixed storage under loss, as far as they fit") {
  using Room = Fixed<Capacity{.samples = 2, .matches = 2, .reordered = 1, .name_bytes = 8}>;
  ros2::Context<Simulated, FixedConfig<ParticipantCapacity{.participants = 3, .writers = 7, .readers = 6}>>
      board{Simulated{network}, ros2::Distro::lyrical};
  ros2::Node node{board, "robot"};
  const ros2::TypeDescriptionService<Room, Simulated> service{node, ros2::TypeList<Twist>{}};
  network.set_faults({.loss = 0.1});
  const Get::Response twist = ask(Topic<Twist>::type_hash, true);
  CHECK(twist.type.fields.size() == 2);
  CHECK(fields_of(twist.referenced.at(0)) == Lines{"x 11 0 0 ", "y 11 0 0 ", "z 11 0 0 "});
  CHECK(ask(standard::GetTypeDescription::type_hash).failure_reason ==
        "the description does not fit this node's storage");
}

TEST_CASE_METHOD(Scene, "a type description service outlives its node, and a Humble node has none") {
  ros2::Context humble{Simulated{network}, ros2::Distro::humble};
  const ros2::Node without{humble, "robot"};
  network.run_for(1s);
  CHECK_FALSE(client.is_available());

  std::optional<ros2::Node<Simulated>> node{std::in_place, tool.context, "robot", "/", ros2::bare};
  const ros2::TypeDescriptionService<Heap, Simulated> service{*node, ros2::TypeList<Twist>{}};
  node.reset();
  CHECK(ask(Topic<Twist>::type_hash).successful);
  CHECK_FALSE(ask(standard::GetTypeDescription::type_hash).successful);
}

TEST_CASE("a service's endpoints announce the hash of the whole service from Lyrical on") {
  const ros2::Distro distro = GENERATE(ros2::Distro::kilted, ros2::Distro::lyrical, ros2::Distro::rolling);
  SimulatedNetwork network;
  RosHost host{network, "host", distro};
  const RosHost other{network, "other"};
  std::string seen;
  network.set_tap(
      [&](const SimulatedDatagram& datagram) { seen.append(datagram.bytes.begin(), datagram.bytes.end()); });
  const ros2::Service<Adding, Heap, Simulated> service{host.node, "add"};
  network.run_for(1s);
  network.set_tap(nullptr);
  for (const std::string type_hash :
       {Topic<Adding::Request>::type_hash, Topic<Adding::Response>::type_hash}) {
    const std::string entry = "typehash=" + type_hash + ';';
    CHECK(seen.find(entry) != std::string::npos);
    const bool has_whole =
        seen.find(entry + "sertypehash=" + Topic<Adding>::type_hash + ';') != std::string::npos;
    CHECK(has_whole == (distro != ros2::Distro::kilted));
  }
}

TEST_CASE("a fixed context announces a service without the hash of the whole, as firmware does") {
  SimulatedNetwork network;
  ros2::Context<Simulated, FixedConfig<>> board{Simulated{network}, ros2::Distro::lyrical};
  ros2::Node node{board, "board"};
  const RosHost other{network, "other"};
  std::string seen;
  network.set_tap(
      [&](const SimulatedDatagram& datagram) { seen.append(datagram.bytes.begin(), datagram.bytes.end()); });
  const ros2::Service<Adding, Heap, Simulated> service{node, "add"};
  network.run_for(1s);
  network.set_tap(nullptr);
  CHECK(seen.find(std::string{"typehash="} + Topic<Adding::Request>::type_hash) != std::string::npos);
  CHECK(seen.find("sertypehash=") == std::string::npos);
}
