#pragma once

// `ActionClient`, which adds the user's types to an `UntypedActionClient`.

#include <rtpskit/ros2/actions/untyped_action_client.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2 {

/// How a server has ended a goal.
template <class Action>
struct GoalResult {
  /// The id that `send_goal` returned.
  GoalId id;
  /// `succeeded`, `canceled` or `aborted`.
  GoalStatus status = GoalStatus::unknown;
  /// What the server has answered.
  typename Action::Result result{};

  /// Returns whether the goal has been reached.
  bool succeeded() const { return status == GoalStatus::succeeded; }
};

/// Sends goals to the server of one action. `Action` is as for `ActionServer`. If the client is destroyed or
/// its participant closed, the functions of its open goals are not called, and those that it has not
/// cancelled go on at their server.
///
/// With fixed storage it is three writers and four readers. Of the `Capacity`, `samples` counts open goals
/// and `matches` servers. `name_bytes` and `sample_bytes` are as for the server.
template <class Action, detail::StoragePolicy Storage = Heap, class Transport = Udp, class... Features>
class ActionClient final {
  static constexpr bool may_allocate = !Storage::is_fixed;

 public:
  /// What the client asks for.
  using Goal = typename Action::Goal;
  /// What the server reports meanwhile.
  using Feedback = typename Action::Feedback;

  /// Makes a client of the action `name`, which is resolved relative to `node`, and copied.
  ActionClient(NodeBase<Transport>& node, std::string_view name)
      : untyped_{node, detail::ActionName{node.entry(), name}, detail::ActionTypes<Action>::all,
                 [this](const GoalId& id, cdr::Reader& in) { take_feedback(id, in); }} {}

  ActionClient(const ActionClient&) = delete;
  ActionClient& operator=(const ActionClient&) = delete;
  /// Forgets the open goals, and logs that.
  ~ActionClient() = default;

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const { return untyped_.error(); }

  /// Returns whether a server's three services and its feedback are matched.
  bool is_available() const { return untyped_.is_available(); }

  /// Returns how many goals have not ended.
  std::size_t open_goals() const { return untyped_.size(); }

  /// Copies the goal, and sends it as soon as a server is available. `timeout` bounds the wait for a server
  /// and for its acceptance; the goal itself may take any time. Unless this returns an error,
  /// `function(const Result<GoalResult<Action>>&)` is called once. Its errors are `goal_rejected`,
  /// `timed_out`, `server_lost`, `unknown_goal`, `sample_too_large` for a result that does not fit, and
  /// `cancelled` for a goal that was never sent. After `timed_out` and `server_lost`, a server that has the
  /// goal is asked to cancel it.
  template <class Function>
  Result<GoalId> send_goal(const Goal& goal, Duration timeout, Function function) {
    return send_fields<may_allocate>(goal, timeout, std::move(function));
  }

  /// The same with a completion token, which gets a `Result<GoalResult<Action>>`. That is `closed` if the
  /// client is destroyed. Cancelling the operation cancels the goal.
  template <class Token>
  auto async_send_goal(const Goal& goal, Duration timeout, Token&& token) {
    static_assert(
        !BorrowsPayload<typename Action::Result>,
        "this result points into its payload, which is gone when the goal completes: use send_goal");
    using Value = GoalResult<Action>;
    const auto start = [this, timeout](detail::Body copy, detail::Completer<Value> done) {
      return send_fields<true>(copy, timeout, std::move(done));
    };
    return detail::async_request<Value>(
        untyped_.goal_client().completions(), untyped_.goal_client().watch(), goal, start,
        [this](const GoalId& id) { (void)cancel(id); }, std::forward<Token>(token));
  }

  /// Asks the server at once to cancel a goal, whose function then tells how it has really ended. It fails
  /// with `unknown_goal` if the goal is not open.
  Result<> cancel(const GoalId& id) { return untyped_.cancel(id); }
  /// Cancels all open goals of this client.
  Result<> cancel_all() { return untyped_.cancel_all(); }

  /// Sets `function(const GoalId&)`, which is called when a server has accepted a goal.
  template <class Function>
  void on_accepted(Function function) {
    untyped_.on_accepted.template assign<may_allocate>(std::move(function));
  }

  /// Sets `function(const GoalId&, const Feedback&)`, which gets the feedback on this client's open goals.
  template <class Function>
  void on_feedback(Function function) {
    on_feedback_.template assign<may_allocate>(std::move(function));
  }

  /// Sets `function(const GoalId&, CancelResponse)`, which gets the answer to `cancel` unless the result has
  /// come first.
  template <class Function>
  void on_cancel_response(Function function) {
    untyped_.on_cancel_response.template assign<may_allocate>(std::move(function));
  }

 private:
  static Result<GoalResult<Action>> decode_result(cdr::Reader& in) {
    const Result<GoalStatus> status = detail::read_final_status(in);
    Result<GoalResult<Action>> outcome{GoalResult<Action>{}};
    detail::read_message(in, outcome->result);
    if (status) outcome->status = *status;
    if (!status) outcome = status.error();
    return outcome;
  }

  template <bool MayAllocate, class Function>
  Result<GoalId> send_fields(detail::Body goal, Duration timeout, Function function) {
    if (error() != Error::none) return error();
    return untyped_.template send<MayAllocate>(
        goal, timeout, [function = std::move(function)](const GoalId& id, detail::Reply& reply) mutable {
          Result<GoalResult<Action>> outcome = detail::outcome_of<&decode_result>(reply);
          if (outcome) outcome->id = id;
          (void)function(std::move(outcome));
        });
  }

  void take_feedback(const GoalId& id, cdr::Reader& in) {
    if (!on_feedback_) return;
    Feedback feedback{};
    detail::read_message(in, feedback);
    if (in.ok()) return on_feedback_(id, feedback);
    detail::count_and_log(untyped_.feedback_reader(), rejected_feedback_, [] {
      return std::string{"messages were rejected, since they are not of this action's type"};
    });
  }

  detail::Callback<const GoalId&, const Feedback&> on_feedback_;
  std::uint32_t rejected_feedback_ = 0;
  detail::UntypedActionClient<detail::ActionSizes<Action, Storage>, Storage, Transport, Features...> untyped_;
};

}  // namespace rtpskit::ros2
