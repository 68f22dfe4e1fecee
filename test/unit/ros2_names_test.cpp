#include <rtpskit/ros2/environment.hpp>
#include "ros2_types.hpp"

namespace {

std::string expanded(std::string_view name, std::string_view node = "/robot/arm/driver") {
  ros2::Name full;
  return ros2::expand(name, node, full) ? std::string{full.view()} : "invalid";
}

std::string node_named(std::string_view name, std::string_view space) {
  ros2::Name full;
  return ros2::full_node_name(name, space, full) ? std::string{full.view()} : "invalid";
}

/// Sets the five variables for as long as it lasts.
struct Variables {
  static constexpr std::array names{"ROS_DOMAIN_ID", "ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY",
                                    "ROS_STATIC_PEERS", "ROS_DISTRO"};

  explicit Variables(std::array<const char*, 5> values) { set(values); }
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;
  ~Variables() { set({}); }

  static void set(std::array<const char*, 5> values) {
    for (std::size_t i = 0; i < names.size(); ++i)
      (void)(values[i] != nullptr ? ::setenv(names[i], values[i], 1) : ::unsetenv(names[i]));
  }
};

}  // namespace

TEST_CASE("ROS names expand by the node's namespace") {
  CHECK(expanded("scan") == "/robot/arm/scan");
  CHECK(expanded("a/_b1") == "/robot/arm/a/_b1");
  CHECK(expanded("/scan") == "/scan");
  CHECK(expanded("~") == "/robot/arm/driver");
  CHECK(expanded("~/state") == "/robot/arm/driver/state");
  CHECK(expanded("{node}/x") == "/robot/arm/driver/x");
  CHECK(expanded("{ns}/x") == "/robot/arm/x");
  CHECK(expanded("/a{namespace}/{node}_b") == "/a/robot/arm/driver_b");
  CHECK(expanded("scan", "/driver") == "/scan");
  CHECK(expanded("~/scan", "/driver") == "/driver/scan");
  CHECK(expanded('/' + std::string(246, 'a')).size() == 247);
}

TEST_CASE("names that ROS refuses are refused") {
  for (const char* name :
       {"",   "/",   "a/", "a//b", "//a",   "1a", "a/1", "a b",     "a-b",      "a.b",
        "~a", "a/~", "~/", "{",    "{node", "a}", "{}",  "{other}", "{{node}}", "caf\xc3\xa9"}) {
    CAPTURE(name);
    CHECK(expanded(name) == "invalid");
  }
  CHECK(expanded(std::string_view{"a\0b", 3}) == "invalid");
  CHECK(expanded('/' + std::string(247, 'a')) == "invalid");
  CHECK(expanded(std::string(240, 'a')) == "invalid");
  CHECK(expanded(std::string(5000, 'a')) == "invalid");
}

TEST_CASE("a node's name is one part, and its namespace any number") {
  CHECK(node_named("n", "") == "/n");
  CHECK(node_named("n", "/") == "/n");
  CHECK(node_named("n", "a/b") == "/a/b/n");
  CHECK(node_named("n", "/a") == "/a/n");
  for (const char* name : {"", "a/b", "/a", "9", "~", "a b"}) CHECK(node_named(name, "/") == "invalid");
  for (const char* space : {"//", "/a/", "/1", "~", "/a//b"}) CHECK(node_named("n", space) == "invalid");
}

TEST_CASE("ROS names turn into DDS names and back") {
  using enum ros2::Channel;
  for (const auto& [channel, dds] :
       {std::pair{topic, "rt/a/b"}, std::pair{request, "rq/a/bRequest"}, std::pair{reply, "rr/a/bReply"}}) {
    ros2::Name name{"/a/b"};
    ros2::to_dds_topic(name, channel);
    CHECK(name.view() == dds);
    const auto back = ros2::ros_topic_of(dds).value_or(ros2::RosTopic{});
    CHECK(back.name == "/a/b");
    CHECK(back.channel == channel);
  }
  for (const char* other : {"", "rt", "rt/", "rta", "rq/a", "rq/Request", "poses", "rt/a b"})
    CHECK_FALSE(ros2::ros_topic_of(other));

  CHECK(ros2::dds_type_of("std_msgs/msg/String")->view() == "std_msgs::msg::dds_::String_");
  CHECK(ros2::ros_type_of("std_msgs::msg::dds_::String_")->view() == "std_msgs/msg/String");
  for (const char* other : {"", "String", "a/B", "a/msg/B/c", "a/msg/"})
    CHECK_FALSE(ros2::dds_type_of(other));
  for (const char* other :
       {"", "a::B", "a::msg::B_", "a::msg::dds_::B", "a::msg::dds_::B_::c", "a::msg::dds_::_"})
    CHECK_FALSE(ros2::ros_type_of(other));
}

TEST_CASE("only SUBNET in the environment opens the network") {
  using Peers = std::vector<std::string>;
  const auto check = [](const char* range, const char* only, Range expected, const Peers& peers) {
    const Variables set{{nullptr, range, only, " a;;b ;"}};
    CHECK(ros2::range_from_environment() == expected);
    CHECK(ros2::peers_from_environment() == peers);
  };
  check(nullptr, nullptr, Range::localhost, {"a", "b"});
  check("localhost", "0", Range::localhost, {"a", "b"});
  check("SUBNET", "0", Range::subnet, {"a", "b"});
  check("SUBNET", "1", Range::localhost, {});
  check("OFF", nullptr, Range::off, {});
  check("SYSTEM_DEFAULT", nullptr, Range::localhost, {});
}

TEST_CASE("with the range OFF a context meets no other, and its own endpoints still match") {
  const Variables set{{"77", "OFF"}};
  boost::asio::io_context io;
  ros2::Context alone{ros2::udp_from_environment(io), ros2::Distro::jazzy};
  ros2::Context also_alone{ros2::udp_from_environment(io), ros2::Distro::jazzy};
  ros2::Context sociable{Udp{io, Range::localhost, {.domain = 77}}, ros2::Distro::jazzy};
  ros2::Context also_sociable{Udp{io, Range::localhost, {.domain = 77}}, ros2::Distro::jazzy};
  std::array<ros2::Node<>, 4> nodes{{{alone, "n"}, {also_alone, "n"}, {sociable, "n"}, {also_sociable, "n"}}};
  std::array<ros2::Publisher<Text>, 4> publishers{
      {{nodes[0], "t"}, {nodes[1], "t"}, {nodes[2], "t"}, {nodes[3], "t"}}};
  ros2::Subscription<Text> own{nodes[0], "t"};
  ros2::Subscription<Text> foreign{nodes[2], "t"};
  // The two that do seek each other show that there was time enough.
  for (int i = 0; i < 100 && (publishers[3].matched() == 0 || publishers[0].matched() == 0); ++i)
    io.run_for(100ms);
  CHECK(publishers[0].matched() == 1);
  CHECK(own.matched() == 1);
  CHECK(foreign.matched() == 2);
}

TEST_CASE("a misspelt range is refused by name") {
  const Variables set{{nullptr, "SUBNTE"}};
  CHECK_THROWS_WITH(ros2::range_from_environment(),
                    "ROS_AUTOMATIC_DISCOVERY_RANGE is \"SUBNTE\", but must be OFF, LOCALHOST, SUBNET or "
                    "SYSTEM_DEFAULT");
}

TEST_CASE("ROS_DOMAIN_ID is a decimal number up to 232") {
  for (const auto& [text, domain] : {std::pair{"", 0U}, std::pair{"010", 10U}, std::pair{"232", 232U}}) {
    const Variables set{{text}};
    CHECK(ros2::domain_from_environment() == domain);
  }
  for (const char* text : {"233", "-1", "1x", "x", "4294967296"}) {
    const Variables set{{text}};
    CHECK_THROWS_AS(ros2::domain_from_environment(), std::invalid_argument);
  }
}

TEST_CASE("ROS_DISTRO is the distribution of a context that is given none") {
  SimulatedNetwork network;
  {
    const Variables set{{nullptr, nullptr, nullptr, nullptr, "lyrical"}};
    CHECK(ros2::distro_from_environment(ros2::Distro::iron) == ros2::Distro::lyrical);
    CHECK(ros2::Context{Simulated{network}}.distro() == ros2::Distro::lyrical);
  }
  {
    const Variables set{{nullptr, nullptr, nullptr, nullptr, "foxy"}};
    CHECK_THROWS_WITH(
        ros2::Context{Simulated{network}},
        "ROS_DISTRO is \"foxy\", but must name the distribution of the other nodes: humble, iron, "
        "jazzy, kilted, lyrical, rolling");
  }
  const Variables unset{{}};
  CHECK(ros2::Context{Simulated{network}}.distro() == ros2::Distro::jazzy);
  CHECK_THROWS_AS(ros2::distro_from_environment(), std::invalid_argument);
}
