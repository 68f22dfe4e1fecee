#pragma once

// Makes a node a managed one: it runs ROS's lifecycle state machine, and offers its services and events.

#include <rtpskit/ros2/distro.hpp>
#include <rtpskit/ros2/lifecycle/state_machine.hpp>
#include <rtpskit/ros2/lifecycle/transition_event.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/standard_types.hpp>
#include <rtpskit/ros2/time/time.hpp>
#include <rtpskit/ros2/untyped_service.hpp>
#include <rtpskit/ros2/untyped_topics.hpp>

namespace rtpskit::ros2 {

namespace detail {

inline void write_state(Output& out, LifecycleState state) {
  out.write(static_cast<std::uint8_t>(state), label_of(state));
}

/// Writes a `TransitionDescription`.
inline void write_transition(Output& out, const LifecycleTransition& transition) {
  out.write(transition.id, transition.label);
  write_state(out, transition.start);
  write_state(out, transition.goal);
}

/// Writes the transitions from that state, or all.
inline void write_transitions(Output& out, std::optional<LifecycleState> start) {
  const auto is_listed = [&](const LifecycleTransition& each) { return !start || each.start == start; };
  out.length(static_cast<std::size_t>(std::ranges::count_if(lifecycle_transitions, is_listed)));
  for (const LifecycleTransition& each : lifecycle_transitions) {
    if (is_listed(each)) write_transition(out, each);
  }
}

/// Writes all states. ROS lists `unknown` too.
inline void write_states(Output& out) {
  using enum LifecycleState;
  constexpr std::array states{unconfigured, inactive,      active,     finalized,    configuring,
                              cleaning_up,  shutting_down, activating, deactivating, error_processing};
  out.length(1 + states.size());
  out.write(std::uint8_t{0}, std::string_view{"unknown"});
  for (const LifecycleState state : states) write_state(out, state);
}

/// The request of `change_state`.
struct WantedTransition {
  explicit WantedTransition(cdr::Reader& in) : id{in.number<std::uint8_t>()}, label{in.string()} {}

  std::uint8_t id;
  std::string_view label;
};

/// The reply of `change_state`.
struct TransitionResponse {
  Result<CallbackReturn> outcome;

  void operator()(Output& out) const { out.write(outcome && *outcome == CallbackReturn::success); }
};

/// Calls a callback of any of the forms that a `Lifecycle` takes.
template <class Function>
CallbackReturn run_lifecycle_callback(Function& function) {
  using Returned = std::invoke_result_t<Function&>;
  if constexpr (std::is_void_v<Returned>) {
    function();
    return CallbackReturn::success;
  } else if constexpr (std::same_as<Returned, bool>) {
    return function() ? CallbackReturn::success : CallbackReturn::failure;
  } else {
    static_assert(std::same_as<Returned, CallbackReturn>,
                  "a lifecycle callback returns a CallbackReturn, a bool, or nothing");
    return function();
  }
}

}  // namespace detail

/// Makes a node a managed one, which `ros2 lifecycle` and launch files can configure and activate. A callback
/// takes no argument. It returns a `CallbackReturn`, whether it has succeeded, or nothing. An exception
/// counts as `CallbackReturn::error`, and is logged. A transition that has no callback succeeds.
///
/// With fixed storage it is six writers and five readers. Of the `Capacity`, `samples` counts the
/// unacknowledged replies of each service, `matches` the clients of each, and `name_bytes` the node's full
/// name. The list of all transitions takes 1,700 bytes, so it needs the capability `fragmentation`.
template <detail::StoragePolicy Storage = Heap, class Transport = Udp>
class Lifecycle final {
 public:
  /// Offers the lifecycle services of `node`, which is unconfigured.
  explicit Lifecycle(NodeBase<Transport>& node)
      : clock_{node},
        has_stamped_events_{node.entry().registry != nullptr &&
                            node.entry().registry->distro() > Distro::kilted},
        events_{node, "~/transition_event", detail::transition_event_interface(has_stamped_events_)},
        change_state_{node, "~/change_state", type<detail::standard::ChangeState>},
        get_state_{node, "~/get_state", type<detail::standard::GetState>},
        get_states_{node, "~/get_available_states", type<detail::standard::GetAvailableStates>},
        get_transitions_{node, "~/get_available_transitions",
                         type<detail::standard::GetAvailableTransitions>},
        get_graph_{node, "~/get_transition_graph", type<detail::standard::GetAvailableTransitions>} {
    using detail::IncomingRequest;
    using detail::Output;
    change_state_.on_request([this](IncomingRequest& request) { change_state(request); });
    get_state_.on_request([this](IncomingRequest& request) {
      request.answer([&](Output& out) { detail::write_state(out, state_); });
    });
    get_states_.on_request(
        [](IncomingRequest& request) { request.answer([](Output& out) { detail::write_states(out); }); });
    get_transitions_.on_request([this](IncomingRequest& request) {
      request.answer([&](Output& out) { detail::write_transitions(out, state_); });
    });
    get_graph_.on_request([](IncomingRequest& request) {
      request.answer([](Output& out) { detail::write_transitions(out, std::nullopt); });
    });
  }
  Lifecycle(const Lifecycle&) = delete;
  Lifecycle& operator=(const Lifecycle&) = delete;
  /// Withdraws the services. It runs no callback.
  ~Lifecycle() { running_.pop_front(); }

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const {
    return detail::first_error(events_.error(), change_state_.error(), get_state_.error(),
                               get_states_.error(), get_transitions_.error(), get_graph_.error());
  }

  /// Returns the present state.
  LifecycleState state() const { return state_; }
  /// Returns whether the state is `active`, in which alone a managed node should publish and act.
  bool is_active() const { return state_ == LifecycleState::active; }

  /// Sets the callback between `unconfigured` and `inactive`.
  template <class Function>
  void on_configure(Function function) {
    set_callback(LifecycleState::configuring, std::move(function));
  }
  /// Sets the callback between `inactive` and `unconfigured`.
  template <class Function>
  void on_cleanup(Function function) {
    set_callback(LifecycleState::cleaning_up, std::move(function));
  }
  /// Sets the callback between `inactive` and `active`.
  template <class Function>
  void on_activate(Function function) {
    set_callback(LifecycleState::activating, std::move(function));
  }
  /// Sets the callback between `active` and `inactive`.
  template <class Function>
  void on_deactivate(Function function) {
    set_callback(LifecycleState::deactivating, std::move(function));
  }
  /// Sets the callback on the way to `finalized`.
  template <class Function>
  void on_shutdown(Function function) {
    set_callback(LifecycleState::shutting_down, std::move(function));
  }
  /// Sets the callback after an error. Its success leads to `unconfigured`, and all else to `finalized`.
  template <class Function>
  void on_error(Function function) {
    set_callback(LifecycleState::error_processing, std::move(function));
  }

  /// Makes the transition as a peer would, and returns how its callback ended. It fails with
  /// `invalid_transition` if the present state has no such transition. So do the next four.
  Result<CallbackReturn> configure() { return trigger("configure"); }
  /// As `configure`, from `inactive` to `unconfigured`.
  Result<CallbackReturn> cleanup() { return trigger("cleanup"); }
  /// As `configure`, from `inactive` to `active`.
  Result<CallbackReturn> activate() { return trigger("activate"); }
  /// As `configure`, from `active` to `inactive`.
  Result<CallbackReturn> deactivate() { return trigger("deactivate"); }
  /// As `configure`, to `finalized`.
  Result<CallbackReturn> shutdown() { return trigger("shutdown"); }

  /// @cond INTERNAL
  /// Leaves the peers' transitions to `defer(const RequestId&, label, id)`. Its owner later calls `trigger`
  /// and `answer`. A threaded lifecycle needs this, since its callbacks must not run on the I/O thread.
  template <class Function>
  void defer_transitions(Function defer) {
    change_state_.on_request([defer](detail::IncomingRequest& request) {
      const detail::WantedTransition wanted{request.fields};
      if (request.is_valid()) defer(request.id, wanted.label, wanted.id);
    });
  }

  void answer(const RequestId& request, const Result<CallbackReturn>& outcome) {
    change_state_.count_failure(change_state_.reply(request, detail::TransitionResponse{outcome}));
  }

  /// Makes the transition with that label, or with that id if the label is empty.
  Result<CallbackReturn> trigger(std::string_view label, std::uint8_t id = 0) {
    const detail::LifecycleTransition* first = detail::find_transition(state_, label, id);
    if (first == nullptr || !running_.empty()) return Error::invalid_transition;
    Running running;
    running_.push_back(running);
    enter(*first);
    const CallbackReturn outcome = finish_state(running);
    if (running.linked() && state_ == LifecycleState::error_processing) (void)finish_state(running);
    return outcome;
  }
  /// @endcond

 private:
  template <class Facts>
  static constexpr const detail::ServiceInterface& type = detail::service_interface_from<Facts>;

  /// The longest request is a label, and the longest of the small replies the list of states.
  static constexpr std::size_t request_bytes = Storage::is_fixed ? 64 : unlimited;
  static constexpr std::size_t reply_bytes = Storage::is_fixed ? 256 : unlimited;
  static constexpr std::size_t graph_bytes = Storage::is_fixed ? 1800 : unlimited;
  using ServiceStorage = detail::StandardStorage<Storage>;
  using SmallService = detail::UntypedService<ServiceStorage, request_bytes, reply_bytes, Transport>;
  using GraphService = std::conditional_t<
      Storage::is_fixed,
      detail::UntypedService<ServiceStorage, request_bytes, graph_bytes, Transport, Fragmentation>,
      SmallService>;

  /// A transition that is running. It leaves the list if its callback destroys this object.
  struct Running : detail::Link<> {};

  auto& callback_of(LifecycleState state) {
    return callbacks_[static_cast<std::size_t>(state) -
                      static_cast<std::size_t>(LifecycleState::configuring)];
  }

  template <class Function>
  void set_callback(LifecycleState state, Function function) {
    callback_of(state).template assign<!Storage::is_fixed>(
        [function = std::move(function)](CallbackReturn& outcome) mutable {
          outcome = detail::run_lifecycle_callback(function);
        });
  }

  void change_state(detail::IncomingRequest& request) {
    const detail::WantedTransition wanted{request.fields};
    if (request.is_valid()) request.answer(detail::TransitionResponse{trigger(wanted.label, wanted.id)});
  }

  /// Runs the callback of the present state, and makes the transition for its outcome.
  CallbackReturn finish_state(const Running& running) {
    const CallbackReturn outcome = run_callback(state_);
    if (running.linked())
      enter(*detail::find_transition(state_, detail::outcome_labels[static_cast<std::size_t>(outcome)]));
    return outcome;
  }

  CallbackReturn run_callback(LifecycleState state) {
    CallbackReturn outcome = CallbackReturn::success;
    const auto describe = [&] { return "a managed node that was " + std::string{detail::label_of(state)}; };
    if (!detail::call_and_log([&] { callback_of(state)(outcome); }, describe))
      outcome = CallbackReturn::error;
    return outcome;
  }

  void enter(const detail::LifecycleTransition& transition) {
    state_ = transition.goal;
    const Timestamp now = clock_.now();
    events_.publish_or_log([&](detail::Output& out) {
      has_stamped_events_ ? out.write(Time::of(now))
                          : out.write(std::int64_t{now.time_since_epoch().count()});
      detail::write_transition(out, transition);
    });
  }

  Clock clock_;
  /// After Kilted, an event begins with a `Time` in place of a count of nanoseconds.
  bool has_stamped_events_;
  LifecycleState state_ = LifecycleState::unconfigured;
  detail::List<Running> running_;
  std::array<detail::Callback<CallbackReturn&>, 6> callbacks_;
  detail::UntypedPublisher<DefaultQos<detail::StandardStorage<Storage, 96>>, Transport> events_;
  SmallService change_state_, get_state_, get_states_, get_transitions_;
  GraphService get_graph_;
};

}  // namespace rtpskit::ros2
