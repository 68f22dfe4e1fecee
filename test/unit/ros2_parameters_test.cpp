#include "ros2_standard_messages.hpp"

namespace {

using ros2::Parameter;
using ros2::ParameterValue;
using Strings = std::vector<std::string>;
using namespace rcl_interfaces;

struct Scene {
  SimulatedNetwork network;
  FullHost robot{network, "robot"};
  RosHost tool{network, "tool"};
  ros2::ParameterClient<Heap, Simulated> client{tool.node, "/robot"};

  template <class T, class Start>
  Result<T> await(Start start) {
    return await_outcome<T>(network, start);
  }

  template <class T>
  Result<T> get(std::string_view name) {
    return await<T>([&](auto done) { REQUIRE(client.get<T>(name, 5s, done)); });
  }

  /// Returns the reason for a refusal, or nothing.
  std::string set(std::string_view name, const ParameterValue& value) {
    const auto result =
        await<ros2::SetResult>([&](auto done) { REQUIRE(client.set(name, value, 5s, done)); });
    REQUIRE(result);
    CHECK(result->successful == result->reason.empty());
    return result->reason;
  }

  template <class Type>
  typename Type::Response call(std::string_view service, const typename Type::Request& request) {
    return call_once<Type>(network, tool.node, service, request);
  }
};

Value integer(std::int64_t number) { return {.type = 2, .integer_value = number}; }

}  // namespace

TEST_CASE_METHOD(Scene, "a value of each type crosses in both directions") {
  const std::vector<ParameterValue> values{true,
                                           std::int64_t{-5'000'000'000},
                                           0.25,
                                           std::string{"text"},
                                           std::vector<std::uint8_t>{1, 255},
                                           std::vector<bool>{true, false, true},
                                           std::vector<std::int64_t>{1, -2},
                                           std::vector<double>{0.5},
                                           Strings{"a", "", "bc"}};
  Parameter<ParameterValue> any{robot.node, "any", {}};
  CHECK(get<ParameterValue>("any").error() == Error::parameter_not_set);
  for (const ParameterValue& value : values) {
    CHECK(set("any", value).empty());
    CHECK(*any == value);
    CHECK(*get<ParameterValue>("any") == value);
  }
  CHECK(get<double>("any").error() == Error::invalid_parameter_value);
  CHECK(get<double>("absent").error() == Error::parameter_not_set);
}

TEST_CASE_METHOD(Scene, "values have the fields of ROS's message") {
  const Parameter<float> gain{robot.node, "gain", 1.5F};
  const Parameter<std::array<int, 2>> size{robot.node, "size", {640, 480}};
  const Parameter<BoundedSequence<BoundedString<4>, 3>> joints{robot.node, "joints", {"a", "bc"}};
  const auto got = call<Get>("/robot/get_parameters", {{"gain", "absent", "size", "joints", "use_sim_time"}});
  CHECK(got.values == std::vector<Value>{{.type = 3, .double_value = 1.5},
                                         {},
                                         {.type = 7, .integer_array_value = {640, 480}},
                                         {.type = 9, .string_array_value = {"a", "bc"}},
                                         {.type = 1}});
  CHECK(call<GetTypes>("/robot/get_parameter_types", {{"joints", "absent", "gain"}}).types ==
        std::vector<std::uint8_t>{9, 0, 3});
}

TEST_CASE_METHOD(Scene, "a value that does not fit is refused with the cause, and changes nothing") {
  const Parameter<std::uint16_t> port{robot.node, "port", 80};
  const Parameter<float> gain{robot.node, "gain", 1};
  const Parameter<BoundedString<4>> frame{robot.node, "frame", "map"};
  const Parameter<std::array<double, 2>> origin{robot.node, "origin", {1, 2}};
  const Parameter<BoundedSequence<int, 2>> ids{robot.node, "ids", {7}, {.range = {0, 9}}};
  const Parameter<bool> fixed{robot.node, "fixed", true, {.read_only = true}};
  using Integers = std::vector<std::int64_t>;

  CHECK(set("port", 1.0) == "the value must be an integer, but is a floating-point number");
  CHECK(set("port", Integers{1}) == "the value must be an integer, but is an array of integers");
  CHECK(set("port", {}) == "the value must be an integer, but is missing");
  CHECK(set("frame", true) == "the value must be a string, but is true or false: put it in quotes");
  CHECK(set("port", std::int64_t{65536}) == "the number does not fit the parameter's type");
  CHECK(set("port", std::int64_t{-1}) == "the number does not fit the parameter's type");
  CHECK(set("gain", 1e39) == "the number does not fit the parameter's type");
  CHECK(set("frame", std::string{"world"}) == "the string is longer than the parameter has room for");
  CHECK(set("origin", std::vector{1.0}) == "the array does not have the parameter's number of elements");
  CHECK(set("origin", Strings{"a", "b"}) ==
        "the value must be an array of numbers, but is an array of strings");
  CHECK(set("ids", Integers{1, 2, 3}) == "the array is longer than the parameter has room for");
  CHECK(set("ids", Integers{1, 10}) == "the value is outside the parameter's range, 0 to 9");
  CHECK(set("fixed", false) == "the parameter is read-only");
  CHECK(set("absent", false) == "the node has no parameter of that name");
  CHECK((*port == 80 && *gain == 1 && *frame == "map" && (*origin)[1] == 2 && ids->size() == 1 && *fixed));

  CHECK(set("gain", std::int64_t{3}).empty());
  CHECK(set("origin", Integers{3, 4}).empty());
  CHECK(set("ids", Strings{}).empty());
  CHECK((*gain == 3 && (*origin)[1] == 4 && ids->empty()));
}

TEST_CASE("a range allows its ends and its steps") {
  const ros2::ParameterRange<double> tenths{0, 0.95, 0.1};
  for (const double value : {0.0, 0.3, 0.1 + 0.2, 0.95}) CHECK(tenths.contains(value));
  CHECK((tenths.contains(0.7F) && tenths.contains(0.95F)));
  for (const double value : {-1e-8, double{0.7F}, -0.1, 0.31, 1.0, std::nan(""), HUGE_VAL})
    CHECK_FALSE(tenths.contains(value));
  CHECK(ros2::ParameterRange<double>{0, HUGE_VAL}.contains(HUGE_VAL));
  CHECK_FALSE(ros2::ParameterRange<double>{0, HUGE_VAL}.contains(-1.0));

  const ros2::ParameterRange<std::int64_t> wide{INT64_MIN, INT64_MAX, 4};
  for (const std::int64_t value : {INT64_MIN, std::int64_t{8}, INT64_MAX}) CHECK(wide.contains(value));
  CHECK_FALSE(wide.contains(9));
}

TEST_CASE_METHOD(Scene, "a validator sees every value, and on_change those that are taken") {
  std::vector<int> changes;
  Parameter<int> even{robot.node, "even", 2, {}, [](int value) { return value % 2 == 0 ? "" : "it is odd"; }};
  even.on_change([&](int value) { changes.push_back(value); });
  CHECK(set("even", std::int64_t{3}) == "it is odd");
  CHECK(set("even", std::int64_t{4}).empty());
  CHECK(even.set(5).reason == "it is odd");
  CHECK(even.set(6));
  CHECK(changes == std::vector{4, 6});

  CHECK_THROWS_WITH((Parameter<int>{robot.node, "odd", 1, {}, [](int) { return false; }}),
                    "parameter odd of /robot (the node has refused the value): " +
                        to_string(Error::invalid_parameter_value));
  CHECK_THROWS_AS((Parameter<int>{robot.node, "even", 2}), SetupError);
  CHECK_THROWS_AS((Parameter<int>{robot.node, "", 2}), SetupError);
  CHECK_THROWS_WITH((Parameter<int>{robot.node, "needed", ros2::no_default}),
                    "parameter needed of /robot: " + to_string(Error::parameter_not_set));
  CHECK(*get<int>("even") == 6);
}

TEST_CASE_METHOD(Scene, "parameters that depend on each other are set together or not at all") {
  std::optional<Parameter<int>> high;
  const Parameter<int> low{
      robot.node, "low", 0, {}, [&](int value) { return !high || value < high->proposed(); }};
  high.emplace(robot.node, "high", 5, ros2::ParameterDescriptor<int>{},
               [&](int value) { return value > low.proposed(); });
  const auto set_both = [&](std::int64_t from, std::int64_t to) {
    return *await<ros2::SetResult>([&](auto done) {
      client.async_set_atomically({{"low", from}, {"high", to}}, 5s, done);
    });
  };
  CHECK(set_both(10, 20));
  CHECK(set_both(12, 11).reason == "low: the node has refused the value");
  CHECK((*low == 10 && **high == 20));

  const auto each =
      call<Set>("/robot/set_parameters", {{{"low", integer(30)}, {"high", integer(40)}}}).results;
  REQUIRE(each.size() == 2);
  CHECK((!each[0].successful && each[1].successful && *low == 10 && **high == 40));
}

TEST_CASE_METHOD(Scene, "the list obeys prefixes and depth") {
  std::list<Parameter<int>> declared;
  for (const char* name : {"b.y", "a", "b.x.deep", "b.x", "bc.z"}) declared.emplace_back(robot.node, name, 0);
  const auto list = [&](Strings prefixes, std::uint64_t depth) {
    return call<Listing>("/robot/list_parameters", {std::move(prefixes), depth});
  };
  CHECK(list({}, 0).names == Strings{"a", "b.x", "b.x.deep", "b.y", "bc.z", "use_sim_time"});
  CHECK(list({}, 0).prefixes == Strings{"b", "b.x", "bc"});
  CHECK(list({}, 1).names == Strings{"a", "use_sim_time"});
  CHECK(list({"b"}, 0).names == Strings{"b.x", "b.x.deep", "b.y"});
  CHECK(list({"b", "a"}, 1).names == Strings{"a", "b.x", "b.y"});
  declared.clear();
  CHECK(*await<Strings>([&](auto done) { client.async_list(5s, done); }) == Strings{"use_sim_time"});
}

TEST_CASE_METHOD(Scene, "a descriptor reaches the client") {
  const Parameter<double> speed{
      robot.node,
      "speed",
      1,
      {.description = "In m/s", .additional_constraints = "slow", .range = {0, 2, 0.5}}};
  const Parameter<int> count{robot.node, "count", 1, {.read_only = true, .range = {1, 9}}};
  const auto describe = [&](std::string_view name) {
    return await<ros2::ParameterDescription>([&](auto done) { client.async_describe(name, 5s, done); });
  };
  const ros2::ParameterDescription first = *describe("speed");
  CHECK((first.type == ros2::ParameterType::floating && first.description == "In m/s"));
  CHECK((first.additional_constraints == "slow" && !first.read_only && !first.integer_range));
  CHECK(first.floating_point_range.value_or(ros2::ParameterRange<double>{}).step == 0.5);
  const ros2::ParameterDescription second = *describe("count");
  CHECK((second.read_only && !second.dynamic_typing && !second.floating_point_range));
  CHECK(second.integer_range.value_or(ros2::ParameterRange<std::int64_t>{}).to == 9);
  CHECK(describe("absent").error() == Error::parameter_not_set);
}

TEST_CASE_METHOD(Scene, "each declaration, change and end of a parameter is an event") {
  ros2::Subscription<Event, ros2::ParameterEventsQos<>, Simulated> events{tool.node, "/parameter_events"};
  network.run_for(1s);
  {
    Parameter<int> count{robot.node, "count", 1};
    CHECK(set("count", std::int64_t{2}).empty());
    CHECK_FALSE(set("count", true).empty());
    CHECK(count.set(3));
  }
  network.run_for(1s);
  Strings seen;
  while (const auto event = events.take()) {
    CHECK(event->sample.node == "/robot");
    for (const auto& [sign, list] :
         {std::pair{'+', &Event::added}, {'=', &Event::changed}, {'-', &Event::deleted}}) {
      for (const NamedValue& each : event->sample.*list)
        seen.push_back(sign + each.name + std::to_string(each.value.integer_value));
    }
  }
  CHECK(seen == Strings{"+count1", "=count2", "=count3", "-count0"});
}

TEST_CASE_METHOD(Scene, "a malformed request changes nothing") {
  const Parameter<int> count{robot.node, "count", 1};
  const LogCapture log;
  ros2::Client<Set, Heap, Simulated> caller{tool.node, "/robot/set_parameters"};
  const Set::Request request{{{"count", integer(2)}, {"count", {.type = 10}}}};
  CHECK(await<Set::Response>([&](auto done) { caller.async_call(request, 1s, done); }).error() ==
        Error::timed_out);
  CHECK(*count == 1);
  CHECK(log.has("1 requests were rejected"));
}

TEST_CASE_METHOD(Scene, "an exception in a validator is a refusal, and one in on_change stops no other") {
  const LogCapture log;
  const Parameter<std::string> digits{
      robot.node, "digits", "1", {}, [](const std::string& text) { return std::stoi(text) > 0; }};
  CHECK(set("digits", std::string{"x"}) == "the node's validator has failed");
  CHECK(log.has("the validator of \"digits\" threw"));

  Parameter<int> first{robot.node, "first", 0};
  Parameter<int> second{robot.node, "second", 0};
  int seen = 0;
  first.on_change([](int) { throw std::runtime_error{"a bug"}; });
  second.on_change([&](int value) { seen = value; });
  CHECK(client.set_atomically({{"first", std::int64_t{1}}, {"second", std::int64_t{2}}}, 5s,
                              [](const auto&) {}));
  CHECK_THROWS_WITH(network.run_for(1s), "a bug");
  CHECK(seen == 2);
  network.run_for(1s);
}

TEST_CASE_METHOD(Scene,
                 "a reply that does not fit is an empty one, and a request of too many names is rejected") {
  const ros2::ParameterService<Fixed<Capacity{.sample_bytes = 128}>, Simulated> small{tool.node};
  const Parameter<int> count{
      tool.node, "n", 1, {}, [](int value) { return std::string(value == 1 ? 0 : 200, 'x'); }};
  CHECK(call<Get>("/tool/get_parameters", {{"n", "n"}}).values.size() == 2);
  CHECK(call<Get>("/tool/get_parameters", {{"n", "n", "n"}}).values.empty());
  const auto results = call<Set>("/tool/set_parameters", {{{"n", integer(2)}}}).results;
  CHECK((results.size() == 1 && !results[0].successful));
  CHECK(small.status().failed_replies == 2);

  CHECK(call<GetTypes>("/robot/get_parameter_types", {Strings(4096, "n")}).types.size() == 4096);
  ros2::Client<Get, Heap, Simulated> greedy{tool.node, "/robot/get_parameters"};
  CHECK(await<Get::Response>([&](auto done) { greedy.async_call({Strings(4097, "n")}, 1s, done); }).error() ==
        Error::timed_out);
}

TEST_CASE_METHOD(Scene, "on_change may destroy other parameters, and the node") {
  std::optional<ros2::Node<Simulated>> node{std::in_place, robot.context, "brief"};
  Parameter<int> first{*node, "first", 0};
  std::optional<Parameter<int>> second{std::in_place, *node, "second", 0};
  second->on_change([](int) { FAIL("it has been destroyed"); });
  first.on_change([&](int) {
    second.reset();
    node.reset();
  });
  CHECK(
      call<Set>("/brief/set_parameters", {{{"first", integer(1)}, {"second", integer(2)}}}).results.size() ==
      2);
  CHECK((*first == 1 && !node));
  first.on_change(nullptr);
  CHECK(first.set(2));
}

TEST_CASE_METHOD(Scene, "parameters work with fixed storage at both ends, under loss") {
  using Room = Fixed<Capacity{.samples = 2, .matches = 2, .reordered = 1, .name_bytes = 8}>;
  ros2::Context<Simulated, FixedConfig<ParticipantCapacity{.participants = 3, .writers = 7, .readers = 6}>>
      board{Simulated{network}, ros2::Distro::jazzy};
  ros2::Node node{board, "board"};
  const ros2::ParameterService<Room, Simulated> service{node};
  const Parameter<BoundedString<8>> frame{node, "frame", "map"};
  ros2::ParameterClient<Room, Simulated> small{tool.node, "/board"};
  network.set_faults({.loss = 0.1});
  for (const char* text : {"one", "two", "three", "four", "five", "six"}) {
    CHECK(*await<ros2::SetResult>([&](auto done) { REQUIRE(small.set("frame", text, 30s, done)); }));
    CHECK(*await<BoundedString<8>>(
              [&](auto done) { REQUIRE(small.get<BoundedString<8>>("frame", 30s, done)); }) == text);
  }
  using Names = BoundedSequence<BoundedString<8>, 2>;
  CHECK(*await<Names>([&](auto done) { REQUIRE(small.list<Names>(30s, done)); }) == Names{"frame"});
  CHECK(*frame == "six");
}

TEST_CASE_METHOD(Scene, "a node that nobody listens to logs nothing, and a bare one has no services") {
  const LogCapture log;
  {
    FullHost quiet{network, "quiet"};
    Parameter<int> count{quiet.node, "count", 1};
    network.run_for(1s);
    CHECK(count.set(2));
  }
  const ros2::ParameterClient<Heap, Simulated> of_bare{robot.node, "/tool"};
  network.run_for(5s);
  CHECK_FALSE(log.has(" "));
  CHECK((client.is_available() && !of_bare.is_available()));
}
