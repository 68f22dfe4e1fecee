#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <rtpskit/ros2/threads.hpp>
#include <set>
#include "../../examples/ros2/interfaces.hpp"
#include "threaded_support.hpp"

struct Word {
  std::string_view text;
};
BOOST_DESCRIBE_STRUCT(Word, (), (text))

template <>
struct rtpskit::Topic<Word> {
  static constexpr auto type_name = "test::srv::dds_::Word_";
};

/// It counts from zero to `goal.target`. Without a target it runs until it is cancelled.
struct Counting {
  struct Goal {
    std::uint32_t target = 0;
  };
  struct Result {
    std::string remark;
  };
  struct Feedback {
    std::uint32_t count = 0;
  };
};
BOOST_DESCRIBE_STRUCT(Counting::Goal, (), (target))
BOOST_DESCRIBE_STRUCT(Counting::Result, (), (remark))
BOOST_DESCRIBE_STRUCT(Counting::Feedback, (), (count))

template <>
struct rtpskit::Topic<Counting> {
  static constexpr auto type_name = "test::action::dds_::Counting_";
};

struct ChangeState {
  struct Request {
    std::uint8_t id = 0;
    std::string label;
  };
  struct Response {
    bool success = false;
  };
};
BOOST_DESCRIBE_STRUCT(ChangeState::Request, (), (id, label))
BOOST_DESCRIBE_STRUCT(ChangeState::Response, (), (success))

template <>
struct rtpskit::Topic<ChangeState::Request> {
  static constexpr auto type_name = "lifecycle_msgs::srv::dds_::ChangeState_Request_";
};

template <>
struct rtpskit::Topic<ChangeState::Response> {
  static constexpr auto type_name = "lifecycle_msgs::srv::dds_::ChangeState_Response_";
};

namespace {

namespace asio = boost::asio;
using ros2::CallbackReturn;
using ros2::GoalId;
using ros2::GoalStatus;
using ros2::LifecycleState;
using CountingGoal = ros2::ThreadedServerGoal<Counting>;
using CountingOutcome = Result<ros2::GoalResult<Counting>>;
using Text = std_msgs::msg::String;

/// Its request has a view, and its response has none.
struct Shout {
  using Request = Word;
  using Response = Text;
};

struct TwoRosNodes {
  ros2::ThreadedContext first{Range::localhost, ros2::Distro::jazzy, ports()};
  ros2::ThreadedContext second{Range::localhost, ros2::Distro::jazzy, ports()};
  ros2::ThreadedNode robot{first, "robot", "/fleet"};
  ros2::ThreadedNode station{second, "station"};
};

Text shout(const Word& word) { return {std::string{word.text} + '!'}; }

/// Returns the goal's last state and its remark, or the client's error.
std::string text_of(const CountingOutcome& outcome) {
  return outcome ? to_string(outcome->status) + ' ' + outcome->result.remark : to_string(outcome.error());
}

/// An action server whose handler loops and sleeps on the callback thread.
struct CountingRobot : TwoRosNodes {
  CountingRobot() {
    server->on_goal([this](CountingGoal goal) {
      started.add(goal.id());
      for (std::uint32_t count = 1; count <= goal->target; ++count) (void)goal.publish_feedback({count});
      while (goal->target == 0 && !goal.is_canceling()) std::this_thread::sleep_for(1ms);
      (void)(goal->target == 0 ? goal.canceled({"stopped"}) : goal.succeed({"done"}));
      ended.add(goal.status());
    });
  }

  Record<GoalId> started;
  Record<GoalStatus> ended;
  std::optional<ros2::ThreadedActionServer<Counting>> server{std::in_place, robot, "/count"};
};

struct CountingScene : CountingRobot {
  ros2::ThreadedActionClient<Counting> client{station, "/count"};
};

/// Plain clients on an `io_context`, for the servers of a threaded node.
struct AsioScene : CountingRobot {
  /// Runs the loop until `holds()`.
  bool run_until(const std::function<bool()>& holds) {
    return eventually([&] { return io->poll(), holds(); });
  }

  void run(asio::awaitable<void> coroutine) {
    const auto is_done = std::make_shared<bool>(false);
    asio::co_spawn(*io, std::move(coroutine), [is_done](const std::exception_ptr& thrown) {
      *is_done = true;
      if (thrown) std::rethrow_exception(thrown);
    });
    REQUIRE(run_until([&] { return *is_done; }));
  }

  /// Completes once the server has begun a goal.
  asio::awaitable<void> goal_started() {
    for (asio::steady_timer timer{*io}; started.items().empty();) {
      timer.expires_after(1ms);
      co_await timer.async_wait(asio::use_awaitable);
    }
  }

  std::optional<asio::io_context> io{std::in_place};
  ros2::Context<Udp> context{Udp{*io, Range::localhost, ports()}, ros2::Distro::jazzy};
  ros2::Node<Udp> pilot{context, "pilot", "/", ros2::bare};
  std::optional<ros2::Client<Shout>> shouter{std::in_place, pilot, "/shout"};
  std::optional<ros2::ActionClient<Counting>> counter{std::in_place, pilot, "/count"};
};

/// Stands in for `ros2::Arguments`, which would need yaml-cpp. It renames every node, and silences the
/// console.
struct QuietArguments final : ros2::detail::NodeArguments {
  void log_unused(std::string_view /*node*/) const override {}
  QuietArguments() { logs_to_console = false; }

  static std::shared_ptr<const NodeArguments> for_nodes() { return std::make_shared<QuietArguments>(); }

  void remap_node(std::string_view& name, std::string_view& /*space*/) const override { name = "renamed"; }
  Result<> remap(std::string_view /*node*/, ros2::Channel /*channel*/, ros2::Name& /*name*/) const override {
    return {};
  }
  const ros2::detail::ParameterOverride* parameter(std::string_view /*node*/,
                                                   std::string_view /*name*/) const override {
    return nullptr;
  }
  ros2::Severity log_level(std::string_view /*logger*/) const override { return ros2::Severity::warn; }
};

}  // namespace

/// The fields of `rcl_interfaces/msg/Log` up to the message.
struct LogLine {
  ros2::Time stamp;
  std::uint8_t level = 0;
  std::string name;
  std::string msg;
};
BOOST_DESCRIBE_STRUCT(LogLine, (), (stamp, level, name, msg))

template <>
struct rtpskit::Topic<LogLine> {
  static constexpr auto type_name = "rcl_interfaces::msg::dds_::Log_";
};

TEST_CASE_METHOD(TwoRosNodes, "a threaded subscription takes or is called with what is published") {
  Record<std::string> heard;
  ros2::ThreadedPublisher<Text> publisher{robot, "chatter"};
  ros2::ThreadedSubscription<Text> subscription{station, "/fleet/chatter"};
  CHECK(robot.full_name() == "/fleet/robot");
  CHECK_THROWS_AS((ros2::ThreadedPublisher<Text>{robot, "no name"}), SetupError);
  REQUIRE(publisher.wait_matched(patience));
  REQUIRE(publisher.publish({"first"}));
  const auto received = subscription.take(patience);
  REQUIRE(received);
  CHECK(received->sample.data == "first");

  subscription.on_message([&](const Text& text) { heard.add(text.data); });
  std::vector<std::string> said;
  while (said.size() < 100) REQUIRE(publisher.publish({said.emplace_back(std::to_string(said.size()))}));
  CHECK(heard.await(said.size()) == said);
}

TEST_CASE_METHOD(TwoRosNodes, "threads call a threaded service at once, and each gets its own response") {
  ros2::ThreadedClient<Shout> client{station, "/shout"};
  CHECK(!client.is_available());
  CHECK(client.call({"nobody"}, 10ms).error() == Error::timed_out);
  ros2::ThreadedService<Shout> service{robot, "/shout"};
  service.on_request(shout);
  REQUIRE(client.wait_for_service(patience));
  std::atomic<int> right = 0;
  on_threads(4, [&](std::uint32_t index) {
    for (const std::uint32_t value : from_to(1, 50)) {
      const std::string word = std::to_string(index * 100 + value);
      const Result<Text> response = client.call({word}, patience);
      right += response && response->data == word + '!' ? 1 : 0;
    }
  });
  CHECK(right == 200);
}

TEST_CASE_METHOD(TwoRosNodes, "requests wait for a stuck handler, and a callback may call a service") {
  Gate gate;
  Record<std::string> responses;
  ros2::ThreadedService<Shout> service{robot, "/shout"};
  ros2::ThreadedClient<Shout> client{station, "/shout"};
  service.on_request([&](const Word& word) { return gate.pass(), shout(word); });
  std::vector<std::string> expected;
  for (const std::uint32_t value : from_to(1, 50)) {
    expected.push_back(std::to_string(value) + "!!");
    CHECK(client.call({std::to_string(value)}, patience, [&](const Result<Text>& once) {
      const Result<Text> twice = once ? client.call({once->data}, patience) : once;
      responses.add(twice ? twice->data : message(twice.error()));
    }));
  }
  CHECK(gate.was_reached());
  gate.open();
  CHECK(responses.await(expected.size()) == expected);
}

TEST_CASE_METHOD(TwoRosNodes, "any thread may reply later, and a call that waits gets closed") {
  const bool closes_context = GENERATE(false, true);
  Record<ros2::RequestId> open;
  ros2::ThreadedService<Shout> service{robot, "/shout"};
  ros2::ThreadedClient<Shout> client{station, "/shout"};
  service.on_request([&](const Word&, const ros2::RequestId& id) { open.add(id); });
  auto answered = blocked_in([&] { return client.call({"a"}, patience); });
  CHECK(service.reply(open.await(1).at(0), {"late"}));
  const Result<Text> response = answered.get();
  REQUIRE(response);
  CHECK(response->data == "late");

  auto unanswered = blocked_in([&] { return client.call({"b"}, infinite).error(); });
  closes_context ? second.close() : client.close();
  CHECK(unanswered.get() == Error::closed);
  CHECK(client.call({"c"}, patience).error() == Error::closed);
}

TEST_CASE_METHOD(CountingScene, "threads send goals at once, and each gets its own feedback and result") {
  std::atomic<int> right = 0;
  on_threads(3, [&](std::uint32_t index) {
    Values counts;
    const CountingOutcome outcome =
        client.send_goal({index + 1}, patience, patience,
                         [&](const Counting::Feedback& step) { counts.push_back(step.count); });
    // Feedback is a topic of its own, so the result may overtake its end.
    const bool is_own = counts.size() <= index + 1 && counts == from_to(1, std::uint32_t(counts.size()));
    right += text_of(outcome) == "succeeded done" && is_own ? 1 : 0;
  });
  CHECK(right == 3);
  CHECK(client.open_goals() == 0);
}

TEST_CASE_METHOD(CountingScene, "a handler that loops and sleeps sees a cancel from another thread") {
  Record<GoalId> cancels;
  server->on_cancel([&](const GoalId& id) { cancels.add(id); });
  auto waiting = blocked_in([&] { return text_of(client.send_goal({0}, patience)); });
  const std::vector<GoalId> ids = started.await(1);
  CHECK(client.cancel_all());
  CHECK(waiting.get() == "canceled stopped");
  CHECK(cancels.await(1) == ids);
}

TEST_CASE_METHOD(CountingScene, "a goal is cancelled when its caller stops waiting") {
  server->on_goal([&](CountingGoal goal) {
    while (!goal.wait_for_cancel(1ms)) (void)goal.publish_feedback({1});
    ended.add(goal.status());
  });
  REQUIRE(client.wait_for_server(patience));
  const auto give_up = [](const Counting::Feedback&) { throw std::runtime_error{"enough"}; };
  CHECK_THROWS_AS(client.send_goal({0}, patience, patience, give_up), std::runtime_error);
  CHECK(ended.await(1) == std::vector{GoalStatus::canceling});

  // This function is slower than the feedback. On a loaded machine the goal may need a longer limit to begin.
  bool has_begun = false;
  const auto dawdle = [&](const Counting::Feedback&) { has_begun = true, std::this_thread::sleep_for(20ms); };
  for (Duration limit = 100ms; !has_begun && limit < patience; limit *= 2) {
    CHECK(client.send_goal({0}, patience, limit, dawdle).error() == Error::timed_out);
  }
  CHECK(ended.await(2).at(1) == GoalStatus::canceling);

  const auto end_client = [&](const Counting::Feedback&) { client.close(); };
  CHECK(client.send_goal({0}, patience, patience, end_client).error() == Error::closed);
}

TEST_CASE_METHOD(CountingScene, "a goal is worked on in another thread, and reported to functions") {
  Record<std::string> seen;
  std::promise<CountingGoal> handed;
  server->on_goal([&](CountingGoal goal) { handed.set_value(std::move(goal)); });
  client.on_accepted([&](const GoalId&) { seen.add("accepted"); });
  client.on_feedback(
      [&](const GoalId&, const Counting::Feedback& step) { seen.add(std::to_string(step.count)); });
  client.on_cancel_response([&](const GoalId&, ros2::CancelResponse) { seen.add("answered"); });
  const Result<GoalId> id =
      client.send_goal({7}, patience, [&](const CountingOutcome& outcome) { seen.add(text_of(outcome)); });
  REQUIRE(id);
  CountingGoal goal = handed.get_future().get();
  CHECK(goal.id() == *id);
  CHECK(!goal.wait_for_cancel(1ms));
  seen.await(1);
  CHECK(eventually([&] { return goal.publish_feedback({goal->target}) && seen.items().size() > 1; }));
  auto sleeping = blocked_in([&] { return goal.wait_for_cancel(infinite); });
  CHECK(client.cancel(*id));
  CHECK(sleeping.get());
  CHECK(eventually([&] { return std::ranges::count(seen.items(), "answered") == 1; }));
  CHECK(goal.canceled({"as asked"}));
  CHECK(eventually([&] { return seen.items().back() == "canceled as asked"; }));
  CHECK(seen.items().at(0) == "accepted");
  CHECK(seen.items().at(1) == "7");
  client.close();
}

TEST_CASE_METHOD(CountingScene,
                 "functions that decide may read a parameter, and an exception ends the goal") {
  const ros2::ThreadedParameter<std::uint32_t> most{robot, "most", 5};
  server->on_goal_request([&](const Counting::Goal& goal) {
    if (goal.target == 2) throw std::runtime_error{"undecided"};
    return goal.target <= most.get();
  });
  server->on_goal([](CountingGoal&) { throw std::runtime_error{"failed"}; });
  CHECK(client.send_goal({6}, patience).error() == Error::goal_rejected);
  CHECK(client.send_goal({2}, patience).error() == Error::goal_rejected);
  CHECK(text_of(client.send_goal({1}, patience)) == "aborted ");
}

TEST_CASE_METHOD(CountingScene, "the end of a server, a client or a context ends the wait for a goal") {
  auto waiting = blocked_in([&] { return text_of(client.send_goal({0}, patience)); });
  started.await(1);
  SECTION("the server stops its handler") {
    server.reset();
    CHECK_THAT(waiting.get(), Catch::Matchers::StartsWith("aborted") ||
                                  Catch::Matchers::Equals(to_string(Error::server_lost)));
  }
  SECTION("so does the server's context") {
    first.close();
    CHECK(waiting.get() == to_string(Error::server_lost));
  }
  SECTION("the client's context") {
    second.close();
    CHECK(waiting.get() == to_string(Error::closed));
    CHECK(client.cancel_all().error() == Error::closed);
  }
}

TEST_CASE("a goal, a parameter, a clock, a logger and a timer outlive their node and its context") {
  std::optional<ros2::ThreadedContext> context{std::in_place, Udp{Range::localhost, ports()},
                                               QuietArguments{}, ros2::Distro::jazzy};
  std::optional<ros2::ThreadedNode> node{std::in_place, *context, "robot"};
  CHECK(node->full_name() == "/renamed");
  std::promise<CountingGoal> handed;
  ros2::ThreadedActionServer<Counting> server{*node, "count"};
  server.on_goal([&](CountingGoal goal) { handed.set_value(std::move(goal)); });
  ros2::ThreadedActionClient<Counting> client{*node, "count"};
  REQUIRE(client.send_goal({0}, patience, [](const CountingOutcome&) {}));
  CountingGoal goal = handed.get_future().get();
  ros2::ThreadedParameter<std::uint32_t> speed{*node, "speed", 1};
  const ros2::ThreadedClock clock{*node};
  const ros2::ThreadedLogger logger{*node};
  ros2::ThreadedTimer timer{*node, 1ms, [&] { logger.error("speed ", speed.get()); }};
  const Timestamp before = clock.now();
  CHECK(goal.is_active());

  if (GENERATE(false, true)) node.reset();
  context.reset();
  node.reset();
  CHECK(!goal.is_active());
  CHECK(goal.wait_for_cancel(patience));
  server.close();
  CHECK(goal.succeed().error() == Error::unknown_goal);
  CHECK(speed.set(2));
  CHECK(speed.get() == 2);
  CHECK(clock.now() > before);
  logger.error("late");
  timer.reset();
}

TEST_CASE_METHOD(TwoRosNodes, "a threaded parameter is read, validated and set while a callback is stuck") {
  Gate gate;
  Record<std::uint32_t> changes;
  ros2::ThreadedParameter<std::uint32_t> low{robot, "low", 1};
  const auto is_above_low = [&](std::uint32_t value) {
    if (value == 13) throw std::runtime_error{"unlucky"};
    return value > low.proposed() ? "" : "too low";
  };
  ros2::ThreadedParameter<std::uint32_t> high{robot, "high", 5, {.range = {0, 1000}}, is_above_low};
  CHECK_THROWS_AS((ros2::ThreadedParameter<std::uint32_t>{robot, "needed", ros2::no_default}), SetupError);
  high.on_change([&](std::uint32_t value) { gate.pass(), changes.add(value); });
  ros2::ThreadedParameterClient client{station, "/fleet/robot"};
  const auto answer = [](const Result<ros2::SetResult>& result) {
    return result ? result->reason : to_string(result.error());
  };

  CHECK(answer(client.set("high", 6, patience)).empty());
  CHECK(gate.was_reached());
  CHECK(answer(client.set("high", 1, patience)) == "too low");
  CHECK(answer(client.set("high", 13, patience)) == "the node's validator has failed");
  CHECK(answer(client.set_atomically({{"high", 8}, {"low", 9}}, patience)) == "high: too low");
  for (const std::uint32_t value : from_to(101, 400)) (void)high.set(value);
  const Result<std::uint32_t> value = client.get<std::uint32_t>("high", patience);
  const auto names = client.list(patience);
  const auto description = client.describe("high", patience);
  CHECK((value && *value == 400));
  CHECK((names && *names == std::vector<std::string>{"high", "low", "use_sim_time"}));
  CHECK((description && description->integer_range && description->integer_range->to == 1000));
  CHECK(client.get("none", patience).error() == Error::parameter_not_set);

  gate.open();
  Values kept = from_to(144, 400);
  kept.front() = 6;
  CHECK(changes.await(kept.size()) == kept);
  client.close();
  CHECK(client.list(patience).error() == Error::closed);
}

TEST_CASE_METHOD(TwoRosNodes, "calls of a timer do not pile up behind a slow one") {
  Gate gate;
  Record<std::string> calls;
  std::optional<ros2::ThreadedTimer> timer;
  CHECK_THROWS_AS(timer.emplace(robot, 0ms, [] {}), SetupError);
  // Simulated time stands still without `/clock`, so after that only a call that has piled up can come.
  ros2::ThreadedParameterClient parameters{robot, "/fleet/robot"};
  const ros2::ThreadedClock clock{robot};
  timer.emplace(robot, 1ms, [&] { gate.pass(), calls.add("tick"); });
  CHECK(gate.was_reached());
  std::this_thread::sleep_for(50ms);
  CHECK(parameters.set("use_sim_time", true, patience));
  CHECK(clock.is_simulated());
  CHECK(clock.stamp() == ros2::Time{});
  const bool cancels = GENERATE(false, true);
  if (cancels) timer->cancel();
  CHECK(timer->is_cancelled() == cancels);
  gate.open();
  const ros2::ThreadedTimer steady{robot, 1ms, [&] { calls.add("steady"); }, ros2::TimerClock::steady};
  CHECK(std::ranges::count(calls.await(20), "tick") == (cancels ? 1 : 2));
}

TEST_CASE("threads log to /rosout at the level of the command line") {
  ros2::ThreadedContext context{Udp{Range::localhost, ports()}, QuietArguments{}, ros2::Distro::jazzy};
  ros2::ThreadedNode node{context, "robot"};
  ros2::ThreadedLogger logger{node, "arm"};
  ThreadedReader<LogLine> rosout{context, "rt/rosout"};
  REQUIRE(rosout.wait_matched(patience));
  logger.info("left out");
  logger.set_level(ros2::Severity::info);
  on_threads(2, [&](std::uint32_t index) { logger.info("thread ", index); });
  std::set<std::string> lines;
  for (int count = 0; count < 2; ++count) {
    if (const auto line = rosout.take(patience)) lines.insert(line->sample.name + ": " + line->sample.msg);
  }
  CHECK(lines == std::set<std::string>{"renamed.arm: thread 0", "renamed.arm: thread 1"});
}

TEST_CASE_METHOD(TwoRosNodes, "a lifecycle callback may block and throw, whoever asks for its transition") {
  Gate gate;
  Record<std::thread::id> threads;
  ros2::ThreadedLifecycle life{robot,
                               {.on_configure = [&] { threads.add(std::this_thread::get_id()), gate.pass(); },
                                .on_activate = [] { throw std::runtime_error{"no power"}; },
                                .on_cleanup = [] { return false; }}};
  ros2::ThreadedClient<ChangeState> manager{station, "/fleet/robot/change_state"};
  const auto ask = [&](const char* label) {
    const auto response = manager.call({0, label}, patience);
    return response && response->success;
  };
  auto configuring = blocked_in([&] { return ask("configure"); });
  CHECK(gate.was_reached());
  CHECK(life.state() == LifecycleState::configuring);
  CHECK(ros2::ThreadedParameterClient{station, "/fleet/robot"}.list(patience));
  gate.open();
  CHECK(configuring.get());
  CHECK(!ask("cleanup"));
  CHECK(life.configure().error() == Error::invalid_transition);
  const Result<CallbackReturn> activated = life.activate();
  CHECK((activated && *activated == CallbackReturn::error));
  CHECK(life.configure());
  CHECK(threads.items() == std::vector(2, threads.items().at(0)));
  life.close();
  CHECK(life.shutdown().error() == Error::closed);
}

TEST_CASE_METHOD(TwoRosNodes,
                 "a transition inside another callback may end its lifecycle, or is waited for") {
  const bool ends_itself = GENERATE(false, true);
  Gate gate;
  Record<Error> outcomes;
  ros2::ThreadedLifecycle life{robot, {.on_shutdown = [&] { ends_itself ? life.close() : gate.pass(); }}};
  const ros2::ThreadedTimer timer{robot, 1ms, [&] { outcomes.add(life.shutdown().error()); }};
  if (!ends_itself) {
    CHECK(gate.was_reached());
    auto closing = blocked_in([&] { life.close(); });
    gate.open();
  }
  const std::vector<Error> errors = outcomes.await(2);
  CHECK(errors.at(0) == Error::none);
  CHECK(errors.at(1) == Error::closed);
}

TEST_CASE_METHOD(AsioScene, "a coroutine awaits a call, a goal and a parameter") {
  ros2::ThreadedService<Shout> service{robot, "/shout"};
  service.on_request(shout);
  const ros2::ThreadedParameter<std::uint32_t> speed{robot, "speed", 4};
  ros2::ParameterClient<> parameters{pilot, "/fleet/robot"};
  const auto script = [&]() -> asio::awaitable<void> {
    const Result<Text> response = co_await shouter->async_call({"go"}, patience, asio::use_awaitable);
    CHECK((response && response->data == "go!"));
    const CountingOutcome outcome = co_await counter->async_send_goal({2}, patience, asio::use_awaitable);
    CHECK(text_of(outcome) == "succeeded done");
    const Result<std::uint32_t> value =
        co_await parameters.async_get<std::uint32_t>("speed", patience, asio::use_awaitable);
    CHECK((value && *value == 4));
    shouter.reset();  // The service would linger for its acknowledgement, which needs the loop.
  };
  run(script());
}

TEST_CASE_METHOD(AsioScene, "cancelling an awaited operation ends its call, and cancels its goal") {
  using namespace asio::experimental::awaitable_operators;
  Record<std::string> requests;
  const auto script = [&]() -> asio::awaitable<void> {
    asio::steady_timer timer{*io, 10ms};
    const auto call = co_await (shouter->async_call({"early"}, infinite, asio::use_awaitable) ||
                                timer.async_wait(asio::use_awaitable));
    CHECK(call.index() == 1);
    ros2::ThreadedService<Shout> service{robot, "/shout"};
    service.on_request([&](const Word& word) { return requests.add(std::string{word.text}), shout(word); });
    const Result<Text> response = co_await shouter->async_call({"late"}, patience, asio::use_awaitable);
    CHECK(response);
    CHECK(requests.items() == std::vector<std::string>{"late"});
    shouter.reset();  // The service would linger for its acknowledgement, which needs the loop.

    const auto goal =
        co_await (counter->async_send_goal({0}, patience, asio::use_awaitable) || goal_started());
    CHECK(goal.index() == 1);
  };
  run(script());
  CHECK(run_until([&] { return counter->open_goals() == 0; }));
  CHECK(ended.await(1) == std::vector{GoalStatus::canceled});
}

TEST_CASE_METHOD(AsioScene, "an operation whose client has gone completes with closed, begun or deferred") {
  std::vector<Error> errors;
  const auto note = [&](const auto& outcome) { errors.push_back(outcome.error()); };
  auto call = shouter->async_call({"deferred"}, patience, asio::deferred);
  auto goal = counter->async_send_goal({1}, patience, asio::deferred);
  shouter->async_call({"begun"}, patience, note);
  counter->async_send_goal({1}, patience, note);
  shouter.reset();
  counter.reset();
  std::move(call)(note);
  std::move(goal)(note);
  CHECK(run_until([&] { return errors.size() == 4; }));
  CHECK(errors == std::vector(4, Error::closed));
}

TEST_CASE_METHOD(AsioScene,
                 "an io_context that ends under an open call frees its handler, and never calls it") {
  auto calls = std::make_shared<int>(0);
  shouter->async_call({"open"}, infinite, [calls](const Result<Text>&) { ++*calls; });
  io.reset();
  CHECK(calls.use_count() == 1);
  CHECK(*calls == 0);
}
