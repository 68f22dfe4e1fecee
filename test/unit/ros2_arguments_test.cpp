#include <filesystem>
#include <rtpskit/ros2/arguments.hpp>
#include "ros2_standard_messages.hpp"

namespace {

using ros2::ParameterValue;
using Words = std::vector<std::string>;

ros2::Arguments ros_arguments(Words words) {
  words.insert(words.begin(), {"program", "--ros-args"});
  return ros2::Arguments{words};
}

/// Returns why those words are refused.
std::string refusal_of(const Words& words) {
  try {
    ros_arguments(words);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "";
}

struct Launched {
  explicit Launched(const Words& words, std::string_view space = "/")
      : context{Simulated{network}, ros_arguments(words), ros2::Distro::jazzy},
        node{context, "driver", space} {}

  ParameterValue value_of(std::string_view name) { return *ros2::Parameter<ParameterValue>{node, name, {}}; }

  std::string topic_for(std::string_view name) {
    return std::string{
        ros2::Publisher<Text, ros2::DefaultQos<>, Simulated>{node, name}.dds().description().topic_name};
  }

  SimulatedNetwork network;
  ros2::Context<Simulated> context;
  ros2::Node<Simulated> node;
};

class File {
 public:
  explicit File(std::string_view text) { std::ofstream{path, std::ios::binary} << text; }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { (void)std::remove(path.c_str()); }

  const std::string path =
      std::filesystem::temp_directory_path() /
      ("parameters-" + std::to_string(::getpid()) + '-' + std::to_string(++files) + ".yaml");

 private:
  static inline int files = 0;
};

/// Returns the line and the cause for which a file is refused.
std::string refusal_of_file(std::string_view text) {
  const File file{text};
  const std::string refusal = refusal_of({"--params-file", file.path});
  CHECK(refusal.starts_with(file.path + ':'));
  return refusal.substr(std::min(refusal.size(), file.path.size() + 1));
}

}  // namespace

TEST_CASE("the words outside --ros-args remain") {
  const std::array words{"program", "a", "--ros-args", "-r", "x:=y", "--", "--", "b:=0.5", "--ros-args"};
  CHECK(ros2::Arguments{static_cast<int>(words.size()), words.data()}.remaining() ==
        Words{"program", "a", "--", "b:=0.5"});
}

TEST_CASE("a bad argument is refused with its cause") {
  CHECK(refusal_of({"a:=b"}).starts_with("\"a:=b\" is no ROS argument"));
  CHECK(refusal_of({"--enable-\x1b"}).starts_with("\"--enable-\\x1b\" is no ROS argument"));
  CHECK(refusal_of({"-r"}) == "-r needs a value");
  CHECK(refusal_of({"-r", "a=b"}) == "-r a=b: it must be like name:=value");
  CHECK(refusal_of({"-r", "a:=1b"}).starts_with("-r a:=1b: a ROS name is"));
  CHECK(refusal_of({"-r", "__ns:=robot"}) ==
        "-r __ns:=robot: a namespace begins with a slash, like /robot/arm");
  CHECK(refusal_of({"-r", "__node:=a/b"}).starts_with("-r __node:=a/b: a node's name"));
  CHECK(refusal_of({"-p", "/a/b:c:=1"}).ends_with("must be a node's name, without its namespace"));
  CHECK(refusal_of({"-p", "a:="}) == "-p a:=: the value is missing: write \"\" for an empty string");
  CHECK(refusal_of({"-p", "a:=[1, x]"}).ends_with("quote those that are meant as strings"));
  CHECK(refusal_of({"-p", "a:=b: c"}).ends_with("put it in quotes that reach the program"));
  CHECK(refusal_of({"--log-level", "loud"}).ends_with("must be debug, info, warn, error or fatal"));
  CHECK(refusal_of({"-e", "a;b=c"}).ends_with("an enclave is named like /robot/arm"));
  CHECK(refusal_of({"--params-file", "/no/such.yaml"}) == "/no/such.yaml: No such file or directory");
  CHECK(refusal_of({"--params-file", "/"}) == "/: Is a directory");
  CHECK(refusal_of({"--params-file", "/dev/zero"}) == "/dev/zero: the file is larger than 16 MiB");
}

TEST_CASE("rules remap the node, its namespace, and its topics, services and actions") {
  Launched launched{{"-r", "other:__node:=wrong", "-r", "__node:=left", "-r", "left:__ns:=/arm", "--remap",
                     "driver:a:=wrong", "-r", "a:=~/b", "-r", "/arm/a:=wrong", "-r", "rosservice://add:=/sum",
                     "-r", "~/b:=/c", "-r", "count:=/tally"}};
  CHECK(launched.node.full_name() == "/arm/left");
  CHECK(launched.topic_for("a") == "rt/arm/left/b");
  CHECK(launched.topic_for("/arm/left/b") == "rt/c");
  CHECK(launched.topic_for("add") == "rt/arm/add");

  RosHost peer{launched.network, "peer"};
  const ros2::Service<Adding, Heap, Simulated> service{launched.node, "add"};
  const ros2::ActionServer<Counting, Heap, Simulated> server{launched.node, "count"};
  const ros2::Client<Adding, Heap, Simulated> caller{peer.node, "/sum"};
  const ros2::ActionClient<Counting, Heap, Simulated> client{peer.node, "/tally"};
  const ros2::ParameterClient<Heap, Simulated> parameters{peer.node, "/arm/left"};
  launched.network.run_for(1s);
  CHECK((caller.is_available() && client.is_available() && parameters.is_available()));
}

TEST_CASE("a value has the type that ROS reads in it") {
  using Integers = std::vector<std::int64_t>;
  const std::vector<std::pair<std::string, ParameterValue>> cases{
      {"yes", true},
      {"False", false},
      {"'true'", "true"},
      {"!!str 7", "7"},
      {"-12", std::int64_t{-12}},
      {"0x10", std::int64_t{16}},
      {"1e3", 1000.0},
      {"-.inf", -HUGE_VAL},
      {"[1, inf]", std::vector{1.0, HUGE_VAL}},
      {"1.2.3", "1.2.3"},
      {"/dev/ttyS0", "/dev/ttyS0"},
      {"a:=b", "a:=b"},
      {"\"\"", ""},
      {"[1, 2]", Integers{1, 2}},
      {"[0, 0.5]", std::vector{0.0, 0.5}},
      {"[on, off]", std::vector{true, false}},
      {"[a, '1']", Words{"a", "1"}},
      {"!!binary AQI=", std::vector<std::uint8_t>{1, 2}}};
  for (const auto& [text, value] : cases) {
    CAPTURE(text);
    CHECK(Launched{{"-p", "x:=" + text}}.value_of("x") == value);
  }
}

TEST_CASE("the last value that is given for a node counts") {
  const File file{R"(
/**:
  ros__parameters: {all: 1, own: 1, flag: 1, use_sim_time: true}
robot:
  /arm/driver:
    ros__parameters:
      own: 2
      pid:
        gains: {p: 3}
/*/arm/*: {ros__parameters: {star: 4}}
/**/arm/**/driver: {ros__parameters: {stars: 5}}
/*/driver: {ros__parameters: {own: 9}}
driver: {ros__parameters: {own: 9}}
)"};
  Launched launched{
      {"-p", "all:=9", "--params-file", file.path, "-p", "driver:flag:=6", "-p", "other:flag:=9"},
      "/robot/arm"};
  std::int64_t expected = 0;
  for (const char* name : {"all", "own", "pid.gains.p", "star", "stars", "flag"})
    CHECK(launched.value_of(name) == ParameterValue{++expected});
  CHECK(ros2::Clock{launched.node}.is_simulated());
  CHECK(*ros2::Parameter<double>{launched.node, "own", ros2::no_default, {.read_only = true}} == 2);
  CHECK_THROWS_WITH((ros2::Parameter<int>{launched.node, "own", 0, {.range = {0, 1}}}),
                    "parameter own of /robot/arm/driver, from " + file.path +
                        ":7 (the value is outside the parameter's range, 0 to 1): " +
                        to_string(Error::invalid_parameter_value));
}

TEST_CASE("a rule outside --ros-args is obeyed, with a warning") {
  const LogCapture log;
  CHECK(Launched{{"--", "__ns:=/old"}}.node.full_name() == "/old/driver");
  CHECK(log.has("the rule __ns:=/old is obeyed"));
}

TEST_CASE("a value that no parameter takes is logged, and a missing one is refused where it is declared") {
  const File file{
      "driver:\n  ros__parameters:\n    rate:\n    spede: 1\n/**: {ros__parameters: {shared: 1}}\n"};
  const LogCapture log;
  Launched launched{{"--params-file", file.path, "-p", "gian:=1", "-p", "gain:=1"}};
  const ros2::Parameter<int> gain{launched.node, "gain", 0};
  CHECK_THROWS_WITH(
      (ros2::Parameter<int>{launched.node, "rate", 0}),
      "parameter rate of /driver, from " + file.path +
          ":3 (the value must be an integer, but is missing): " + to_string(Error::invalid_parameter_value));
  launched.network.run_for(4s);
  CHECK(log.has(file.path + ":4 sets \"spede\", but /driver has declared no such parameter so far"));
  CHECK(log.has("the command line sets \"gian\""));
  CHECK_FALSE((log.has("gain") || log.has("rate") || log.has("shared")));
}

TEST_CASE("a file or a value for another node, and arguments without --ros-args, are logged") {
  const File file{"drivr: {ros__parameters: {gain: 1}}\n/**: {ros__parameters: {use_sim_time: true}}\n"};
  const LogCapture log;
  Launched launched{{"--params-file", file.path, "-p", "drivr:gain:=1", "--", "-p", "gain:=1"}};
  launched.network.run_for(4s);
  CHECK(log.has(file.path + " has values for other nodes, but none for /driver"));
  CHECK(log.has("-p drivr:gain:=1 has values for other nodes"));
  CHECK(log.has("gain:=1 is left to the program"));
}

TEST_CASE("a file as editors save it gives the same values") {
  const std::string clean = "driver:\n  ros__parameters:\n    name: \"caf\xc3\xa9\"\n    rate: 5\n";
  std::string utf16 = "\xff\xfe";
  for (const char16_t unit :
       std::u16string_view{u"driver:\r\n  ros__parameters:\r\n    name: caf\u00e9\r\n    rate: 5"})
    utf16 += {static_cast<char>(unit), 0};
  const Words forms{clean,
                    "\xef\xbb\xbf" + clean,
                    "---\n# note\n" + clean + "\n\n...\n",
                    "other: {}\n---\n" + clean,
                    utf16,
                    "# note\rdriver:\r  ros__parameters:\r    name: caf\xc3\xa9\r    rate: 5\r",
                    "driver:  \r\n  ros__parameters:\r\n\r\n    name: caf\xc3\xa9 \r\n    rate:\t5 # Hz"};
  for (const std::string& text : forms) {
    CAPTURE(text);
    const File file{text};
    Launched launched{{"--params-file", file.path}};
    CHECK(launched.value_of("name") == ParameterValue{"caf\xc3\xa9"});
    CHECK(launched.value_of("rate") == ParameterValue{std::int64_t{5}});
  }
}

TEST_CASE("a bad file is refused with the line and the cause") {
  const std::string head = "driver:\n  ros__parameters:\n";
  CHECK(refusal_of_file("driver:\n  ros_parameters:\n    rate: 5\n") ==
        "3: \"rate\" is not under ros__parameters, which has two underscores");
  CHECK(refusal_of_file("ros__parameters:\n  rate: 5\n").starts_with("1: ros__parameters must be under"));
  CHECK(refusal_of_file("- a\n").starts_with("1: a parameter file begins with"));
  CHECK(refusal_of_file("my-node:\n  ros__parameters:\n").starts_with("1: \"my-node\" is no node's name"));
  CHECK(refusal_of_file(head + "    rate:5\n").starts_with("2: ros__parameters must have lines"));
  CHECK(refusal_of_file(head + "    rate:5\n    x: 1\n")
            .starts_with("4: illegal map value: this line and the one before"));
  CHECK(
      refusal_of_file(head + "    x: [[1], [2]]\n").starts_with("3: a parameter's list holds plain values"));
  CHECK(refusal_of_file(head + "    x: 1\n\ty: 2\n").starts_with("4: a tab"));
  CHECK(refusal_of_file(head + "    x: caf\xe9\n").starts_with("3: the text is not UTF-8"));
  CHECK(refusal_of_file(head + "    x: [1, 2\n").starts_with("4: end of sequence"));
  CHECK(refusal_of_file(head + "    x: &x {y: *x}\n").starts_with("3: names are nested"));
}

TEST_CASE("levels apply to a logger and its children, and /rosout can be turned off") {
  Launched launched{{"--log-level", "WARN", "--log-level", "arm.driver:=debug", "--log-level",
                     "arm.driver.motor:=error", "--disable-rosout-logs", "--enclave", "/arm"},
                    "/arm"};
  ros2::Node other{launched.context, "driver2", "/arm"};
  CHECK(ros2::Logger{other}.level() == ros2::Severity::warn);
  CHECK(ros2::Logger{launched.node, "brake"}.level() == ros2::Severity::debug);
  CHECK(ros2::Logger{launched.node, "motor.left"}.level() == ros2::Severity::error);

  RosHost tool{launched.network, "tool"};
  std::string enclave;
  tool.context.participant().on_participant_discovered([&](const ParticipantInfo& peer) {
    enclave = ros2::detail::user_data_value(peer.user_data, "enclave");
  });
  const ros2::Subscription<rcl_interfaces::Log, ros2::RosoutQos<>, Simulated> lines{tool.node, "/rosout"};
  launched.network.run_for(1s);
  CHECK(lines.matched() == 0);
  CHECK(enclave == "/arm");
}
