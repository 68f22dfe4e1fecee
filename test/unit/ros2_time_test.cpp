#include "ros2_standard_messages.hpp"

namespace {

using Times = std::vector<Duration>;

struct Scene {
  /// Makes the node follow `/clock`.
  void use_sim_time(bool is_on) {
    CHECK(*await_outcome<ros2::SetResult>(
        network, [&](auto done) { REQUIRE(parameters.set("use_sim_time", is_on, 5s, done)); }));
    network.run_for(100ms);
  }

  void tick(Duration time) {
    CHECK(clock_topic.publish(ros2::Time::of(Timestamp{time})));
    network.run_for(1ms);
  }

  SimulatedNetwork network;
  FullHost robot{network, "robot"};
  RosHost world{network, "world"};
  ros2::ParameterClient<Heap, Simulated> parameters{world.node, "/robot"};
  ros2::Publisher<Stamp, ros2::DefaultQos<>, Simulated> clock_topic{world.node, "/clock"};
  ros2::Clock clock{robot.node};
  Times calls;
};

}  // namespace

TEST_CASE("a time before 1970 has positive nanoseconds") {
  const Stamp stamp = ros2::Time::of(Timestamp{-1500ms});
  CHECK((stamp.sec == -2 && stamp.nanosec == 500'000'000));
  CHECK(ros2::timestamp_of(stamp) == Timestamp{-1500ms});
}

TEST_CASE_METHOD(Scene, "a timer keeps its phase, and skips what the loop was too late for") {
  const Instant start = network.now();
  ros2::Timer timer{robot.node, 100ms, [&] { calls.push_back(network.now() - start); }};
  network.run_for(250ms);
  network.pause(robot.address());
  network.run_for(300ms);
  network.resume(robot.address());
  network.step_wall_clock(robot.address(), -1h);
  network.run_for(100ms);
  timer.cancel();
  network.run_for(1s);
  CHECK(timer.is_cancelled());
  timer.reset();
  network.run_for(150ms);
  CHECK(calls == Times{100ms, 200ms, 550ms, 600ms, 1750ms});
  CHECK_THROWS_AS((ros2::Timer{robot.node, 0s, [] {}}), SetupError);
}

TEST_CASE_METHOD(Scene, "a timer runs while the link takes nothing") {
  ros2::Publisher<Text, ros2::DefaultQos<>, Simulated> chatter{robot.node, "chatter"};
  const ros2::Subscription<Text, ros2::DefaultQos<>, Simulated> listener{world.node, "chatter"};
  network.run_for(1s);
  network.refuse_sends(robot.address(), 1s);
  int count = 0;
  const ros2::Timer timer{robot.node, 10ms, [&] {
                            ++count;
                            (void)chatter.publish({std::string(20'000, 'x')});
                          }};
  network.run_for(905ms);
  CHECK(count == 90);
}

TEST_CASE_METHOD(Scene, "a timer may destroy itself or another, and outlive its context") {
  std::optional<ros2::Timer> first;
  std::optional<ros2::Timer> second;
  int count = 0;
  const auto end_both = [&] {
    ++count;
    first.reset();
    second.reset();
  };
  first.emplace(robot.node, 10ms, end_both);
  second.emplace(robot.node, 10ms, end_both);
  network.run_for(1s);
  CHECK(count == 1);

  std::optional<FullHost> brief{std::in_place, network, "brief"};
  first.emplace(brief->node, 10ms, end_both);
  const ros2::Clock orphan{brief->node};
  brief.reset();
  first->reset();
  network.run_for(1s);
  CHECK(count == 1);
  CHECK_FALSE(orphan.is_simulated());
}

TEST_CASE_METHOD(Scene, "with use_sim_time, clocks and timers follow /clock") {
  int steady_calls = 0;
  const ros2::Timer timer{robot.node, 10s, [&] { calls.push_back(clock.now().time_since_epoch()); }};
  const ros2::Timer steady{robot.node, 10s, [&] { ++steady_calls; }, ros2::TimerClock::steady};
  CHECK(clock.now() == robot.context.participant().transport().wall_time());
  use_sim_time(true);
  CHECK((clock.is_simulated() && clock.now() == Timestamp{} && clock_topic.matched() == 1));
  network.run_for(30s);
  for (const Duration time : {9s, 10s, 19s, 45s, 50s}) tick(time);
  CHECK(calls == Times{10s, 45s, 50s});
  CHECK(steady_calls == 3);

  // The simulation is reset.
  calls.clear();
  for (const Duration time : {1s, 10s, 11s}) tick(time);
  CHECK(calls == Times{11s});

  use_sim_time(false);
  CHECK((!clock.is_simulated() && clock_topic.matched() == 0));
  network.run_for(10s);
  CHECK(calls.size() == 2);
}

TEST_CASE_METHOD(Scene, "a timer on simulated time returns to steady time when its node ends") {
  std::optional<ros2::Node<Simulated>> node{std::in_place, world.context, "brief"};
  const ros2::Timer timer{*node, 1s, [&] { calls.emplace_back(); }};
  ros2::ParameterClient<Heap, Simulated> of_brief{robot.node, "/brief"};
  CHECK(of_brief.set("use_sim_time", true, 1s, [](const auto&) {}));
  network.run_for(5s);
  node.reset();
  network.run_for(2500ms);
  CHECK(calls.size() == 2);
}

TEST_CASE_METHOD(Scene, "a board follows /clock") {
  ros2::Context<Simulated, FixedConfig<ParticipantCapacity{.participants = 3, .writers = 0, .readers = 1}>>
      board{Simulated{network}, ros2::Distro::jazzy};
  ros2::Node node{board, "board"};
  const ros2::SimTime<Fixed<>, Simulated> sim_time{node, true};
  const ros2::Clock own{node};
  network.run_for(1s);
  tick(7s);
  CHECK(own.stamp() == ros2::Time{7, 0});
}
