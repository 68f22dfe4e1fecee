#include <deque>
#include "ros2_standard_messages.hpp"

namespace {

using ros2::CancelResponse;
using ros2::GoalId;
using ros2::GoalStatus;
using Server = ros2::ActionServer<Counting, Heap, Simulated>;
using Client = ros2::ActionClient<Counting, Heap, Simulated>;
using Goal = ros2::ServerGoal<Counting>;
using Outcome = std::optional<Result<ros2::GoalResult<Counting>>>;

/// Returns the goal's last state, the client's error, or that it is open.
std::string text_of(const Outcome& outcome) {
  if (!outcome) return "open";
  return *outcome ? to_string((*outcome)->status) : to_string(outcome->error());
}

struct Scene {
  Scene() { start_server(); }

  void start_server(const ros2::ActionServerOptions& options = {}) {
    server.reset();
    server.emplace(robot.node, "count", options);
    server->on_goal([this](Goal goal) { goals.push_back(std::move(goal)); });
  }

  GoalId send(Outcome& place, std::int32_t target = 3) {
    const Result<GoalId> id = client->send_goal({target}, 10s, keep_in(place));
    REQUIRE(id);
    return *id;
  }

  /// Sends a goal, and lets the server take it.
  GoalId begin(Outcome& place) {
    const GoalId id = send(place);
    network.run_for(1s);
    REQUIRE((!goals.empty() && goals.back().id() == id));
    return id;
  }

  action_msgs::Cancel::Response cancel(const action_msgs::GoalInfo& which) {
    return call_once<action_msgs::Cancel>(network, pilot.node, "count/_action/cancel_goal", which);
  }

  GoalStatus result_status(const GoalId& id) {
    const auto reply =
        call_once<action_msgs::GetResult>(network, robot.node, "count/_action/get_result", {id.uuid});
    return static_cast<GoalStatus>(reply.status);
  }

  SimulatedNetwork network;
  RosHost robot{network, "robot"};
  RosHost pilot{network, "pilot"};
  std::deque<Goal> goals;
  std::optional<Server> server;
  Outcome outcome;
  std::optional<Client> client{std::in_place, pilot.node, "count"};
};

}  // namespace

TEST_CASE_METHOD(Scene, "a goal is accepted, gives feedback, and ends with its result") {
  std::vector<std::string> seen;
  server->on_goal([](Goal& goal) {
    for (std::int32_t count = 1; count <= goal->target; ++count) CHECK(goal.publish_feedback({count}));
    CHECK(goal.succeed({0.5 * goal->target, "done"}));
    CHECK(goal.abort().error() == Error::unknown_goal);
    CHECK(goal.status() == GoalStatus::succeeded);
  });
  Client bystander{pilot.node, "count"};
  bystander.on_feedback([](const GoalId&, const Counting::Feedback&) { FAIL("that is another's goal"); });
  client->on_accepted([&](const GoalId&) { seen.emplace_back("accepted"); });
  client->on_feedback(
      [&](const GoalId&, const Counting::Feedback& now) { seen.push_back(std::to_string(now.count)); });
  const GoalId id = send(outcome);
  network.run_for(1s);
  CHECK(seen == std::vector<std::string>{"accepted", "1", "2", "3"});
  REQUIRE(text_of(outcome) == "succeeded");
  const ros2::GoalResult<Counting> got = *outcome.value_or(Error::closed);
  CHECK((got.id == id && got.succeeded() && got.result.reached == 1.5 && got.result.remark == "done"));
  CHECK((client->open_goals() == 0 && client->is_available()));
}

TEST_CASE_METHOD(Scene, "the statuses show each step of the state machine") {
  ros2::Subscription<action_msgs::Statuses, ros2::DefaultQos<>, Simulated> statuses{pilot.node,
                                                                                    "count/_action/status"};
  std::vector<int> steps;
  statuses.on_message([&](const action_msgs::Statuses& all) {
    steps.push_back(all.status_list.empty() ? 0 : all.status_list.back().status);
  });
  server->on_goal_request([](const Counting::Goal&) { return ros2::GoalResponse::accept_and_defer; });
  const GoalId id = begin(outcome);
  Goal& goal = goals.back();
  CHECK(goal.canceled().error() == Error::invalid_transition);
  CHECK(goal.execute());
  CHECK(goal.execute().error() == Error::invalid_transition);
  CHECK(client->cancel(id));
  network.run_for(1s);
  CHECK(goal.is_canceling());
  CHECK(goal.canceled({1, "half"}));
  network.run_for(12s);
  CHECK(text_of(outcome) == "canceled");
  CHECK(steps == std::vector{1, 2, 3, 5, 0});
  CHECK(client->cancel(id).error() == Error::unknown_goal);
}

TEST_CASE_METHOD(Scene, "a rejected goal, and one without a server, end with an error") {
  server->on_goal_request([](const Counting::Goal& goal) { return goal.target > 0; });
  send(outcome, -1);
  network.run_for(1s);
  CHECK(text_of(outcome) == to_string(Error::goal_rejected));

  server.reset();
  network.run_for(1s);
  Outcome waiting;
  Outcome withdrawn;
  send(waiting);
  CHECK(client->cancel(send(withdrawn)));
  CHECK(text_of(withdrawn) == "open");
  network.run_for(1ms);
  CHECK(text_of(withdrawn) == to_string(Error::cancelled));
  const LogCapture log;
  network.run_for(10s);
  CHECK(text_of(waiting) == to_string(Error::timed_out));
  CHECK(log.has("1 calls have timed out, since no server of that name and type was found"));
  start_server();
  network.run_for(1s);
  CHECK(goals.empty());
}

TEST_CASE_METHOD(Scene, "a goal that its user drops or loses to an exception is aborted") {
  const LogCapture log;
  begin(outcome);
  goals.clear();
  network.run_for(1s);
  CHECK(log.has("1 goals were aborted, since their ServerGoal was destroyed"));
  CHECK(text_of(outcome) == "aborted");

  Outcome thrown;
  server->on_goal([](Goal&) { throw std::runtime_error{"a bug"}; });
  send(thrown);
  CHECK_THROWS_WITH(network.run_for(1s), "a bug");
  network.run_for(1s);
  CHECK(text_of(thrown) == "aborted");
}

TEST_CASE_METHOD(Scene, "the server may refuse to cancel, or end the goal in on_cancel") {
  std::vector<CancelResponse> answers;
  client->on_cancel_response([&](const GoalId&, CancelResponse answer) { answers.push_back(answer); });
  bool agrees = false;
  server->on_cancel_request([&](const GoalId&) { return agrees; });
  server->on_cancel([&](const GoalId&) { CHECK(goals.back().canceled()); });
  const GoalId id = begin(outcome);
  CHECK(client->cancel(id));
  network.run_for(1s);
  CHECK(text_of(outcome) == "open");
  agrees = true;
  CHECK(client->cancel_all());
  network.run_for(1s);
  CHECK(text_of(outcome) == "canceled");
  CHECK(answers == std::vector{CancelResponse::rejected, CancelResponse::accepted});
}

TEST_CASE_METHOD(Scene, "a request to cancel names one goal, those up to a time, or all") {
  std::array<Outcome, 4> outcomes;
  for (Outcome& each : outcomes) begin(each);
  const auto canceling = [&] {
    std::string marks;
    for (const Goal& goal : goals) marks += goal.is_canceling() ? 'x' : '-';
    return marks;
  };
  const auto second = cancel({goals[1].id().uuid});
  REQUIRE((second.return_code == 0 && second.goals_canceling.size() == 1));
  CHECK(canceling() == "-x--");
  CHECK(cancel({goals[3].id().uuid, second.goals_canceling[0].stamp}).goals_canceling.size() == 3);
  CHECK(canceling() == "xx-x");
  CHECK(goals[0].succeed());
  CHECK(cancel({goals[0].id().uuid}).return_code == 3);
  CHECK(cancel({{9}}).return_code == 2);
  CHECK(cancel({}).goals_canceling.size() == 3);
  CHECK(canceling() == "-xxx");
  goals.clear();
  network.run_for(1s);
  CHECK(text_of(outcomes[0]) == "succeeded");
  CHECK(text_of(outcomes[2]) == "canceled");
}

TEST_CASE_METHOD(Scene, "under loss, a cancel that races the result gives both ends the same outcome") {
  network.run_for(1s);
  network.set_faults({.loss = 0.1, .delay = 2ms, .jitter = 2ms});
  std::map<std::string, int> counts;
  for (int round = 0; round < 200; ++round) {
    Outcome raced;
    const GoalId id = send(raced);
    network.run_for(round % 10 * 1ms);
    CHECK(client->cancel(id));
    REQUIRE(network.run_until([&] { return !goals.empty() || raced; }, 20s));
    network.run_for(round % 7 * 2ms);
    if (!goals.empty())
      CHECK((goals.back().is_canceling() ? goals.back().canceled() : goals.back().succeed()));
    REQUIRE(network.run_until([&] { return raced.has_value(); }, 20s));
    CHECK(text_of(raced) == (goals.empty() ? to_string(Error::cancelled) : to_string(goals.back().status())));
    ++counts[text_of(raced)];
    goals.clear();
  }
  CHECK((counts["succeeded"] > 20 && counts["canceled"] > 20));
}

TEST_CASE_METHOD(Scene, "a server that ends aborts its goals, and its successor takes new ones") {
  begin(outcome);
  start_server();
  CHECK((goals.back().status() == GoalStatus::aborted && !goals.back().is_active()));
  CHECK(goals.back().succeed().error() == Error::unknown_goal);
  network.run_for(1s);
  CHECK(text_of(outcome) == "aborted");
  Outcome next;
  begin(next);
  CHECK(goals.back().succeed());
  network.run_for(1s);
  CHECK(text_of(next) == "succeeded");
}

TEST_CASE_METHOD(Scene, "a server that crashes and restarts ends the goal as lost") {
  // The crash comes while the goal runs, or while the request for its result or the goal itself is on its
  // way.
  const Duration crash_after = GENERATE(1'000'000us, 250us, 50us);
  network.run_for(1s);
  send(outcome);
  network.run_for(crash_after);
  network.kill(robot.address());
  RosHost restarted{network, "robot"};
  Server successor{restarted.node, "count"};
  successor.on_goal([](Goal& goal) { CHECK(goal.succeed()); });
  network.run_for(4s);
  CHECK(text_of(outcome) == to_string(Error::server_lost));
  Outcome next;
  send(next);
  network.run_for(1s);
  CHECK(text_of(next) == "succeeded");
}

TEST_CASE_METHOD(Scene, "with two servers, the result comes from the one that accepted") {
  RosHost far{network, "far"};
  Server other{far.node, "count"};
  other.on_goal_request([](const Counting::Goal&) { return false; });
  network.run_for(1s);
  begin(outcome);
  other.on_goal([](Goal&) { FAIL("it rejects all"); });
  network.run_for(1s);
  network.kill(far.address());
  network.run_for(5s);
  CHECK(text_of(outcome) == "open");
  CHECK(goals.back().succeed());
  network.run_for(1s);
  CHECK(text_of(outcome) == "succeeded");
}

TEST_CASE_METHOD(Scene, "the goal of a client that dies goes on, and its result is kept for a time") {
  start_server({.result_timeout = 60s});
  const GoalId id = begin(outcome);
  network.kill(pilot.address());
  network.run_for(10s);
  CHECK(goals.back().status() == GoalStatus::executing);
  CHECK(goals.back().succeed());
  network.run_for(30s);
  CHECK(result_status(id) == GoalStatus::succeeded);
  network.run_for(12s);
  CHECK(result_status(id) == GoalStatus::unknown);
}

TEST_CASE_METHOD(Scene, "a server can have the goals of a lost client cancelled") {
  start_server({.cancels_without_client = true});
  int told = 0;
  server->on_cancel([&](const GoalId&) { ++told; });
  begin(outcome);
  Client local{robot.node, "count"};
  Outcome own;
  CHECK(local.send_goal({1}, 1s, keep_in(own)));
  network.run_for(1s);
  network.kill(pilot.address());
  network.run_for(4s);
  REQUIRE(goals.size() == 2);
  CHECK((told == 1 && goals[0].is_canceling() && !goals[1].is_canceling()));
}

TEST_CASE_METHOD(Scene, "a goal whose acceptance comes too late is cancelled at the server") {
  network.run_for(1s);
  network.partition_one_way(robot.address(), pilot.address());
  CHECK(client->send_goal({1}, 500ms, keep_in(outcome)));
  network.run_for(1s);
  network.heal();
  network.run_for(1s);
  CHECK(text_of(outcome) == to_string(Error::timed_out));
  REQUIRE(goals.size() == 1);
  CHECK(goals.back().is_canceling());
}

TEST_CASE_METHOD(Scene, "a cancel is delivered though its client ends at once") {
  const bool is_accepted = GENERATE(true, false);
  const LogCapture log;
  network.run_for(1s);
  send(outcome);
  network.run_for(is_accepted ? 1s : Duration{50us});
  CHECK(client->cancel_all());
  client.reset();
  network.run_for(1s);
  REQUIRE(goals.size() == 1);
  CHECK(goals.back().is_canceling());
  CHECK_FALSE(log.has("open goals"));
}

TEST_CASE_METHOD(Scene,
                 "a goal that has timed out before the server has a function is cancelled as it begins") {
  server.emplace(robot.node, "count");
  send(outcome);
  network.run_for(11s);
  CHECK(text_of(outcome) == to_string(Error::timed_out));
  server->on_goal([this](Goal goal) { goals.push_back(std::move(goal)); });
  network.run_for(1s);
  REQUIRE(goals.size() == 1);
  CHECK(goals.back().is_canceling());
}

TEST_CASE_METHOD(Scene, "a goal of any length gets its result, even at a client that was suspended") {
  start_server({.max_goals = 1});
  begin(outcome);
  network.run_for(20min);
  CHECK(text_of(outcome) == "open");
  network.pause(pilot.address());
  network.run_for(10s);
  CHECK(goals.back().succeed());
  network.run_for(400s);
  network.resume(pilot.address());
  network.run_for(10s);
  CHECK(text_of(outcome) == "succeeded");
}

TEST_CASE_METHOD(Scene, "the loss of one server does not end a goal that another has yet to accept") {
  RosHost far{network, "far"};
  const Server silent{far.node, "count"};
  server.emplace(robot.node, "count");
  network.run_for(1s);
  send(outcome);
  network.kill(far.address());
  network.run_for(5s);
  server->on_goal([](Goal& goal) { CHECK(goal.succeed()); });
  network.run_for(1s);
  CHECK(text_of(outcome) == "succeeded");
}

TEST_CASE_METHOD(Scene, "an exception in a function that decides is a refusal") {
  const LogCapture log;
  bool throws = true;
  const auto decide = [&](const auto& /*request*/) {
    return throws ? throw std::runtime_error{"unsure"} : true;
  };
  server->on_goal_request(decide);
  server->on_cancel_request(decide);
  send(outcome);
  network.run_for(1s);
  CHECK(text_of(outcome) == to_string(Error::goal_rejected));
  CHECK(log.has("on_goal_request threw \"unsure\""));
  Outcome next;
  throws = false;
  const GoalId id = begin(next);
  for (const bool is_refused : {true, false}) {
    throws = is_refused;
    CHECK(client->cancel(id));
    network.run_for(1s);
    CHECK(goals.back().is_canceling() != is_refused);
  }
}

TEST_CASE_METHOD(Scene, "goals cannot be changed once their participants have closed") {
  const GoalId id = begin(outcome);
  robot.context.participant().close();
  pilot.context.participant().close();
  network.run_for(2s);
  CHECK(goals.back().succeed().error() == Error::closed);
  CHECK(client->cancel(id).error() == Error::closed);
}

TEST_CASE_METHOD(Scene,
                 "a small client fails a result that does not fit, and can cancel after a server's loss") {
  using Room = Fixed<Capacity{.samples = 1, .sample_bytes = 32, .name_bytes = 32}>;
  ros2::ActionClient<Counting, Room, Simulated> small{pilot.node, "count"};
  CHECK(small.send_goal({1}, 1s, keep_in(outcome)));
  network.run_for(1s);
  CHECK(goals.back().succeed({1, "12345678"}));
  network.run_for(1s);
  CHECK(text_of(outcome) == to_string(Error::sample_too_large));

  Outcome lost;
  CHECK(small.send_goal({1}, 1s, keep_in(lost)));
  network.run_for(1s);
  network.kill(robot.address());
  RosHost restarted{network, "robot"};
  Server successor{restarted.node, "count"};
  successor.on_goal([this](Goal goal) { goals.push_back(std::move(goal)); });
  network.run_for(4s);
  CHECK(text_of(lost) == to_string(Error::server_lost));
  const auto id = small.send_goal({1}, 1s, [](const auto&) {});
  network.run_for(1s);
  CHECK(small.cancel(*id));
  network.run_for(1s);
  CHECK(goals.back().is_canceling());
}

TEST_CASE_METHOD(Scene, "callbacks may destroy the server and the client") {
  const int moment = GENERATE(0, 1, 2, 3, 4);
  const LogCapture log;
  const auto end_server = [&] { server.reset(); };
  if (moment == 0) server->on_goal_request([&](const Counting::Goal&) { return end_server(), true; });
  if (moment == 1) server->on_goal([&](Goal&) { end_server(); });
  if (moment == 2) server->on_cancel_request([&](const GoalId&) { return end_server(), true; });
  if (moment == 3) server->on_cancel([&](const GoalId&) { end_server(); });
  if (moment == 4) client->on_accepted([&](const GoalId&) { client.reset(); });
  send(outcome);
  network.run_for(1s);
  if (client) CHECK(client->cancel_all());
  network.run_for(3s);
  const std::string lost = to_string(Error::server_lost);
  CHECK(text_of(outcome) == std::array<std::string, 5>{lost, lost, "aborted", "aborted", "open"}.at(
                                static_cast<std::size_t>(moment)));
  CHECK(log.has("1 open goals ended with their client") == (moment == 4));
}

TEST_CASE_METHOD(Scene, "a completion token gets the result, or closed when the client ends") {
  Outcome dropped;
  client->async_send_goal({1}, 10s, keep_in(outcome));
  client->async_send_goal({2}, 10s, keep_in(dropped));
  network.run_for(1s);
  REQUIRE(goals.size() == 2);
  CHECK(goals[0].abort());
  network.run_for(1s);
  client.reset();
  network.run_for(1s);
  CHECK(text_of(outcome) == "aborted");
  CHECK(text_of(dropped) == to_string(Error::closed));
}

TEST_CASE_METHOD(Scene, "with fixed storage a full server rejects, and sent results give way") {
  using Room = Fixed<Capacity{.samples = 2, .matches = 2, .reordered = 1, .name_bytes = 32}>;
  ros2::Context<Simulated, FixedConfig<ParticipantCapacity{.participants = 3, .writers = 5, .readers = 3}>>
      board{Simulated{network}, ros2::Distro::jazzy};
  ros2::Node node{board, "board"};
  ros2::ActionServer<Counting, Room, Simulated> small{node, "small"};
  small.on_goal([this](Goal goal) { goals.push_back(std::move(goal)); });
  ros2::ActionClient<Counting, Room, Simulated> small_client{pilot.node, "small"};
  client.emplace(robot.node, "small");
  network.set_faults({.loss = 0.1});

  for (int round = 0; round < 10; ++round) {
    std::array<Outcome, 3> outcomes;
    CHECK(small_client.send_goal({1}, 30s, keep_in(outcomes[0])));
    CHECK(small_client.send_goal({2}, 30s, keep_in(outcomes[1])));
    CHECK(small_client.send_goal({3}, 30s, [](const auto&) {}).error() == Error::history_full);
    REQUIRE(network.run_until([&] { return goals.size() == 2; }, 30s));
    send(outcomes[2]);
    REQUIRE(network.run_until([&] { return outcomes[2].has_value(); }, 30s));
    CHECK(text_of(outcomes[2]) == to_string(Error::goal_rejected));
    CHECK(goals[0].succeed({1, "12345678"}));
    CHECK(small_client.cancel(goals[1].id()));
    REQUIRE(network.run_until([&] { return goals[1].is_canceling(); }, 30s));
    goals.clear();
    REQUIRE(network.run_until([&] { return small_client.open_goals() == 0; }, 30s));
    CHECK((text_of(outcomes[0]) == "succeeded" && text_of(outcomes[1]) == "canceled"));
  }
  CHECK(small.refused_goals() == 10);
}
