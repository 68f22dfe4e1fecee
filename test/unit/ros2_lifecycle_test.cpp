#include "ros2_standard_messages.hpp"

namespace {

using ros2::CallbackReturn;
using State = ros2::LifecycleState;
using namespace lifecycle_msgs;

struct Scene {
  bool change(const Labelled& transition) {
    return call_once<ChangeState>(network, manager.node, "/robot/change_state", transition).success;
  }

  std::vector<Description> transitions(std::string_view service) {
    return call_once<GetTransitions>(network, manager.node, service, {}).available_transitions;
  }

  SimulatedNetwork network;
  RosHost robot{network, "robot"};
  RosHost manager{network, "manager"};
  std::optional<ros2::Lifecycle<Heap, Simulated>> lifecycle{std::in_place, robot.node};
};

}  // namespace

TEST_CASE_METHOD(Scene, "a manager takes a node through its states, by id or by label") {
  ros2::Subscription<TransitionEvent, ros2::DefaultQos<>, Simulated> events{manager.node,
                                                                            "/robot/transition_event"};
  std::string path;
  events.on_message([&](const TransitionEvent& event) {
    path += std::to_string(event.description.transition.id) + ':' + event.description.goal_state.label + ' ';
    CHECK(event.timestamp > 0);
  });
  std::vector<State> seen;
  const auto note = [&] { seen.push_back(lifecycle->state()); };
  lifecycle->on_configure(note);
  lifecycle->on_activate(note);
  lifecycle->on_deactivate(note);
  lifecycle->on_cleanup(note);
  lifecycle->on_shutdown(note);
  network.run_for(1s);

  CHECK_FALSE(change({3}));
  CHECK(change({1}));
  std::string available;
  for (const Description& each : transitions("/robot/get_available_transitions"))
    available += each.transition.label + std::to_string(each.transition.id) + ' ';
  CHECK(available == "cleanup2 activate3 shutdown6 ");
  CHECK(change({0, "activate"}));
  CHECK(lifecycle->is_active());
  CHECK(change({4}));
  CHECK(*lifecycle->cleanup() == CallbackReturn::success);
  CHECK(change({0, "shutdown"}));
  CHECK(lifecycle->configure().error() == Error::invalid_transition);
  network.run_for(1s);
  CHECK(seen == std::vector{State::configuring, State::activating, State::deactivating, State::cleaning_up,
                            State::shutting_down});
  CHECK(path ==
        "1:configuring 10:inactive 3:activating 30:active 4:deactivating 40:inactive 2:cleaningup "
        "20:unconfigured 5:shuttingdown 50:finalized ");
}

TEST_CASE_METHOD(Scene, "a failure goes back, and after an error or exception on_error decides") {
  const LogCapture log;
  bool recovers = true;
  lifecycle->on_error([&] { return recovers; });
  CHECK(change({1}));
  lifecycle->on_activate([&] { return static_cast<bool>(lifecycle->shutdown()); });
  CHECK_FALSE(change({3}));
  CHECK(lifecycle->state() == State::inactive);

  lifecycle->on_activate([] { throw std::runtime_error{"no camera"}; });
  CHECK_FALSE(change({3}));
  CHECK(lifecycle->state() == State::unconfigured);
  CHECK(log.has("a managed node that was activating threw \"no camera\""));

  recovers = false;
  lifecycle->on_configure([] { return CallbackReturn::error; });
  CHECK(*lifecycle->configure() == CallbackReturn::error);
  CHECK(lifecycle->state() == State::finalized);
}

TEST_CASE_METHOD(Scene, "a callback may destroy its lifecycle") {
  lifecycle->on_shutdown([&] { lifecycle.reset(); });
  CHECK(*lifecycle->shutdown() == CallbackReturn::success);
  CHECK_FALSE(lifecycle);
}

TEST_CASE_METHOD(Scene, "a board is managed, and sends the whole graph") {
  ros2::Context<Simulated, FixedConfig<ParticipantCapacity{.participants = 3, .writers = 6, .readers = 5}>>
      board{Simulated{network}, ros2::Distro::jazzy};
  ros2::Node node{board, "board"};
  const ros2::Lifecycle<Fixed<Capacity{.samples = 2, .name_bytes = 8}>, Simulated> managed{node};
  CHECK(call_once<ChangeState>(network, manager.node, "/board/change_state", {1}).success);
  CHECK(managed.state() == State::inactive);
  CHECK(transitions("/board/get_available_transitions").size() == 3);
  CHECK(transitions("/board/get_transition_graph").size() == 25);
}

TEST_CASE("the events announce a type hash only where their layout is that hash's") {
  using enum ros2::Distro;
  const ros2::Distro distro = GENERATE(jazzy, kilted, lyrical);
  SimulatedNetwork network;
  RosHost robot{network, "robot", distro};
  const RosHost other{network, "other", distro};
  std::string seen;
  network.set_tap(
      [&](const SimulatedDatagram& datagram) { seen.append(datagram.bytes.begin(), datagram.bytes.end()); });
  const ros2::Lifecycle<Heap, Simulated> lifecycle{robot.node};
  network.run_for(1s);
  network.set_tap(nullptr);
  REQUIRE(seen.find("rt/robot/transition_event") != std::string::npos);
  const std::string_view entry =
      "typehash=RIHS01_d5f8873a2f0146498f812d7885c7327ce27e463d36811d8792f35ee38c0d6c38;";
  CHECK((seen.find(entry) != std::string::npos) == (distro != lyrical));
}
