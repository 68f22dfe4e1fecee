#pragma once

// The server of a ROS action: three services and two topics around a table of goals.

#include <rtpskit/ros2/actions/goal_canceler.hpp>
#include <rtpskit/ros2/actions/server_goal.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/untyped_topics.hpp>

namespace rtpskit::ros2 {

/// What a server does with a new goal.
enum class GoalResponse : std::uint8_t {
  reject,              ///< The client is told so, and the goal has no state.
  accept_and_execute,  ///< The goal is `executing`.
  accept_and_defer,    ///< The goal is `accepted`, until `ServerGoal::execute`.
};

/// Takes the goals of one action. `Action` has the members `Goal`, `Result` and `Feedback`, and a `Topic`
/// with its type name. Destroying the server aborts its active goals.
///
/// With fixed storage it is five writers and three readers. Of the `Capacity`, `samples` counts goals and
/// kept results, `matches` clients, and `name_bytes` the action's full name and type name. `sample_bytes` is
/// for the longest goal, result or feedback, and 32 bytes more.
template <class Action, detail::StoragePolicy Storage = Heap, class Transport = Udp, class... Features>
class ActionServer final : detail::GoalCanceler {
  // Results expire on a timer.
  RTPSKIT_REQUIRE(async_calls, Action);
  static constexpr const detail::ActionInterface& types = detail::ActionTypes<Action>::all;
  using Sizes = detail::ActionSizes<Action, Storage>;
  static constexpr bool may_allocate = !Storage::is_fixed;
  static_assert(!BorrowsPayload<typename Action::Goal>,
                "a goal outlives its request, so it cannot point into that: give it strings and sequences");

 public:
  /// What clients ask for.
  using Goal = typename Action::Goal;

  /// Offers the action `name`, which is resolved relative to `node`, and copied.
  ActionServer(NodeBase<Transport>& node, std::string_view name, const ActionServerOptions& options = {})
      : ActionServer{node, detail::ActionName{node.entry(), name}, options} {}

  ActionServer(const ActionServer&) = delete;
  ActionServer& operator=(const ActionServer&) = delete;
  /// Aborts the active goals, and tells their clients.
  ~ActionServer() { close(); }

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const {
    return detail::first_error(get_result_.error(), feedback_.error(), status_.error(), cancel_goal_.error(),
                               send_goal_.error());
  }

  /// Returns how many goals were rejected for lack of room. That is also logged.
  std::uint32_t refused_goals() const { return refused_goals_; }

  /// Sets `function(ServerGoal<Action>)`, which gets each goal that has been accepted. Goals wait until there
  /// is a function.
  template <class Function>
  void on_goal(Function function) {
    on_goal_.template assign<may_allocate>(
        [function = std::move(function)](ServerGoal<Action>& goal) mutable {
          if constexpr (std::is_invocable_v<Function&, ServerGoal<Action>&&>) {
            (void)function(std::move(goal));
          } else {
            (void)function(goal);
          }
        });
    send_goal_.on_request([this](detail::IncomingRequest& request) { take_goal(request); });
    // A request to cancel waits as long as its goal does, and is taken after it.
    cancel_goal_.on_request([this](detail::IncomingRequest& request) { cancel_goal(request); });
  }

  /// Sets `function(const Goal&)`, which returns whether to accept a goal, or a `GoalResponse`. By default
  /// all are accepted and executing. An exception rejects the goal, and is logged.
  template <class Function>
  void on_goal_request(Function function) {
    on_goal_request_.template assign<may_allocate>(
        [function = std::move(function)](const Goal& goal, GoalResponse& response) mutable {
          if constexpr (std::same_as<decltype(function(goal)), GoalResponse>) {
            response = function(goal);
          } else if (!function(goal)) {
            response = GoalResponse::reject;
          }
        });
  }

  /// Sets `function(const GoalId&)`, which returns whether that goal may be cancelled. By default all may. An
  /// exception counts as no, and is logged.
  template <class Function>
  void on_cancel_request(Function function) {
    on_cancel_request_.template assign<may_allocate>(
        [function = std::move(function)](const GoalId& id, bool& accepts) mutable {
          accepts = function(id);
        });
  }

  /// Sets `function(const GoalId&)`, which is called when a goal has become `canceling`.
  template <class Function>
  void on_cancel(Function function) {
    on_cancel_.template assign<may_allocate>(std::move(function));
  }

 private:
  static constexpr std::size_t fixed_goals = Storage::capacity.samples;
  static constexpr std::size_t max_result_size = std::min(Sizes::result_response, default_max_sample_bytes);

  ActionServer(NodeBase<Transport>& node, const detail::ActionName& name, ActionServerOptions options)
      : GoalCanceler{node.entry(),
                     {records_, results_, requests_, max_result_size},
                     within_capacity(options)},
        clock_{node},
        get_result_{node, name.get_result(), types.get_result},
        feedback_{node, name.feedback(), types.feedback},
        status_{node, name.status(), detail::interface_from<detail::standard::GoalStatusArray>},
        cancel_goal_{node, name.cancel_goal(), detail::service_interface_from<detail::standard::CancelGoal>},
        send_goal_{node, name.send_goal(), types.send_goal} {
    get_result_.on_request([this](detail::IncomingRequest& request) { get_result(request); });
    if (!options.cancels_without_client) return;
    send_goal_.reader().on_match([this](const MatchEvent& event) {
      if (!event.matched && !send_goal_.hears(event.remote.prefix)) cancel_goals_of(event.remote.prefix);
    });
  }

  static const ActionServerOptions& within_capacity(ActionServerOptions& options) {
    if (Storage::is_fixed) options.max_goals = std::min(options.max_goals, fixed_goals);
    return options;
  }

  void take_goal(detail::IncomingRequest& request) {
    GoalId id;
    Goal goal{};
    request.fields.read(id);
    detail::read_message(request.fields, goal);
    if (!request.is_valid()) return;
    GoalResponse response = has_room_for(id) ? GoalResponse::accept_and_execute : GoalResponse::reject;
    const auto ask_user = [&] { on_goal_request_(goal, response); };
    if (response != GoalResponse::reject &&
        !detail::call_and_log(ask_user, [] { return std::string{"an action's on_goal_request"}; }))
      response = GoalResponse::reject;
    if (!request.has_service()) return;

    const Time stamp = clock_.stamp();
    const GoalStatus status =
        response == GoalResponse::accept_and_defer ? GoalStatus::accepted : GoalStatus::executing;
    detail::GoalRecord* record =
        response != GoalResponse::reject ? add(id, stamp, request.id.client(), status) : nullptr;
    request.answer([&](detail::Output& out) { out.write(record != nullptr, stamp); });
    if (record == nullptr) return;
    publish_status();
    ServerGoal<Action> handle{*this, *record, std::move(goal)};
    on_goal_(handle);
  }

  /// A goal whose id is taken is rejected too.
  bool has_room_for(const GoalId& id) {
    if (find(id) != nullptr) return false;
    if (make_room()) return true;
    detail::count_and_log(send_goal_.writer(), refused_goals_, [] {
      return std::string{"goals were rejected, since the server holds as many as it may"};
    });
    return false;
  }

  Result<> publish_feedback(detail::Body message) override { return feedback_.publish(message); }
  void publish_statuses(detail::Body message) override { status_.publish_or_log(message); }
  detail::ServiceCore& result_service() override { return get_result_; }
  void write_default_result(detail::Output& out) const override { out.message(typename Action::Result{}); }

  template <std::size_t RequestBytes, std::size_t ResponseBytes>
  using Service = detail::UntypedService<detail::StandardStorage<Storage>, RequestBytes, ResponseBytes,
                                         Transport, Features...>;
  /// Fixed storage keeps as many feedback messages as goals, and the heap ROS's ten.
  using FeedbackHistory =
      KeepLast<Storage::is_fixed ? fixed_goals : 10, detail::StandardStorage<Storage, Sizes::feedback>>;

  detail::PoolIn<Storage, detail::GoalRecord, fixed_goals> records_;
  detail::PoolIn<Storage, detail::StoredResult, fixed_goals,
                 Sizes::result_response == unlimited ? 0 : Sizes::result_response>
      results_;
  detail::PoolIn<Storage, detail::WaitingRequest, requests_per_goal * fixed_goals> requests_;
  Clock clock_;
  detail::Callback<const Goal&, GoalResponse&> on_goal_request_;
  detail::Callback<ServerGoal<Action>&> on_goal_;
  std::uint32_t refused_goals_ = 0;
  // Peers learn of endpoints in this order, so one that can send a goal has seen the rest. They end in the
  // reverse, so that the results of aborted goals are delivered before their writer goes.
  Service<Sizes::result_request, Sizes::result_response> get_result_;
  detail::UntypedPublisher<Profile<FeedbackHistory, Reliable, Features...>, Transport> feedback_;
  detail::UntypedPublisher<LatchedQos<detail::StandardStorage<Storage, Sizes::status>, Features...>,
                           Transport>
      status_;
  Service<Sizes::cancel_request, Sizes::cancel_response> cancel_goal_;
  Service<Sizes::goal_request, Sizes::goal_response> send_goal_;
};

}  // namespace rtpskit::ros2
