#pragma once

// The client of a ROS action: three service clients and a subscription around its open goals. It needs no
// subscription to the statuses, since the result says how a goal has ended.

#include <rtpskit/ros2/actions/open_goals.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/untyped_topics.hpp>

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

/// Sends goals to the server of one action. `Action` is as for `ActionServer`. Destroying the client ends its
/// goals without calling their functions, and they go on at their server.
///
/// With fixed storage it is three writers and four readers. Of the `Capacity`, `samples` counts open goals
/// and `matches` servers. `name_bytes` and `sample_bytes` are as for the server.
template <class Action, detail::StoragePolicy Storage = Heap, class Transport = Udp, class... Features>
class ActionClient final : detail::OpenGoals {
  using Facts = detail::ActionFacts<Action>;
  using Sizes = detail::ActionSizes<Action, Storage>;
  static constexpr bool may_allocate = !Storage::is_fixed;

 public:
  /// What the client asks for.
  using Goal = typename Action::Goal;
  /// What the server reports meanwhile.
  using Feedback = typename Action::Feedback;

  /// Makes a client of the action `name`, which is resolved relative to `node`, and copied.
  ActionClient(NodeBase<Transport>& node, std::string_view name)
      : ActionClient{node, detail::ActionName{node.entry(), name}} {}

  ActionClient(const ActionClient&) = delete;
  ActionClient& operator=(const ActionClient&) = delete;
  /// Ends the open goals, and logs that.
  ~ActionClient() { drop_goals(send_goal_.writer()); }

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const {
    return detail::first_error(feedback_.error(), get_result_.error(), cancel_goal_.error(),
                               send_goal_.error());
  }

  /// Returns whether a server's three services and its feedback are matched.
  bool is_available() const {
    return send_goal_.is_available() && get_result_.is_available() && cancel_goal_.is_available() &&
           feedback_.matched() > 0;
  }

  /// Returns how many goals have not ended.
  std::size_t open_goals() const { return size(); }

  /// Copies the goal, and sends it as soon as a server is available. `timeout` bounds the wait for a server
  /// and for its acceptance; the goal itself may take any time. Unless this returns an error,
  /// `function(const Result<GoalResult<Action>>&)` is called once. Its errors are `goal_rejected`,
  /// `timed_out`, `server_lost`, `unknown_goal`, and `cancelled` for a goal that was never sent. After
  /// `timed_out` and `server_lost`, a server that has the goal is asked to cancel it.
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
        send_goal_.completions(), send_goal_.watch(), goal, start,
        [this](const GoalId& id) { (void)cancel(id); }, std::forward<Token>(token));
  }

  /// Asks the server to cancel a goal, whose function then tells how it has really ended. It fails with
  /// `unknown_goal` if the goal is not open.
  Result<> cancel(const GoalId& id) { return OpenGoals::cancel(id); }
  /// Cancels all open goals of this client.
  Result<> cancel_all() { return OpenGoals::cancel_all(); }

  /// Sets `function(const GoalId&)`, which is called when a server has accepted a goal.
  template <class Function>
  void on_accepted(Function function) {
    on_accepted_.template assign<may_allocate>(std::move(function));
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
    on_cancel_response_.template assign<may_allocate>(std::move(function));
  }

 private:
  ActionClient(NodeBase<Transport>& node, const detail::ActionName& name)
      : OpenGoals{{pool_, send_goal_, get_result_, cancel_goal_}, seed_for(node.participant())},
        feedback_{node, name.feedback(), detail::interface_from<typename Facts::FeedbackMessage>,
                  [this](cdr::Reader& in, const SampleInfo& /*info*/) { take_feedback(in); }},
        get_result_{node, name.get_result(), detail::service_interface_from<typename Facts::GetResult>},
        cancel_goal_{node, name.cancel_goal(), detail::service_interface_from<detail::standard::CancelGoal>},
        send_goal_{node, name.send_goal(), detail::service_interface_from<typename Facts::SendGoal>} {
    send_goal_.reader().on_match([this](const MatchEvent& event) {
      send_goal_.note_match();
      if (!event.matched) on_goal_writer_lost(event.remote.prefix);
    });
    get_result_.reader().on_match([this](const MatchEvent& event) {
      get_result_.note_match();
      if (!event.matched) on_result_writer_lost(event.remote.prefix);
    });
  }

  /// A board may restart under its old GUID, so the time counts too.
  static std::uint64_t seed_for(ParticipantBase<Transport>& participant) {
    detail::Dispatcher& dispatcher = participant.dispatcher();
    std::array<std::uint8_t, sizeof(Guid) + sizeof(std::int64_t)> bytes{};
    detail::wire::FieldWriter{bytes}.guid(
        {participant.guid().prefix, dispatcher.new_entity_id(EntityKind::writer_group)});
    const Duration time =
        dispatcher.wall_time().value_or(Timestamp{}).time_since_epoch() + dispatcher.now().time_since_epoch();
    detail::store(bytes.data() + sizeof(Guid), static_cast<std::uint64_t>(time.count()),
                  detail::native_order);
    return detail::digest_of(bytes);
  }

  static Result<GoalResult<Action>> decode_result(cdr::Reader& in) {
    Result<GoalResult<Action>> outcome{GoalResult<Action>{}};
    outcome->status = GoalStatus{in.number<std::uint8_t>()};
    if (outcome->status > GoalStatus::aborted) in.fail(Error::invalid_payload);
    detail::read_message(in, outcome->result);
    if (!detail::has_ended(outcome->status)) outcome = Error::unknown_goal;
    return outcome;
  }

  template <bool MayAllocate, class Function>
  Result<GoalId> send_fields(detail::Body goal, Duration timeout, Function function) {
    if (error() != Error::none) return error();
    return send<MayAllocate>(
        goal, timeout, [function = std::move(function)](const GoalId& id, detail::Reply& reply) mutable {
          Result<GoalResult<Action>> outcome = detail::outcome_of<&decode_result>(reply);
          if (outcome) outcome->id = id;
          (void)function(std::move(outcome));
        });
  }

  void take_feedback(cdr::Reader& in) {
    GoalId id;
    in.read(id);
    if (!on_feedback_ || find(id) == nullptr) return;
    Feedback feedback{};
    detail::read_message(in, feedback);
    if (in.ok()) return on_feedback_(id, feedback);
    detail::count_and_log(feedback_.dds(), rejected_feedback_, [] {
      return std::string{"messages were rejected, since they are not of this action's type"};
    });
  }

  template <std::size_t RequestBytes, std::size_t ResponseBytes>
  using Client = detail::UntypedClient<detail::StandardStorage<Storage>, RequestBytes, ResponseBytes,
                                       Transport, Features...>;
  using FeedbackQos =
      Profile<KeepNone<detail::StandardStorage<Storage, Sizes::feedback>>, Reliable, Features...>;
  /// A server lists the goals that it cancels, and this client names one at a time.
  static constexpr std::size_t cancel_response = Sizes::fixed(8 + Sizes::goal_info);

  detail::PoolIn<Storage, detail::OpenGoal, Storage::capacity.samples> pool_;
  detail::Callback<const GoalId&, const Feedback&> on_feedback_;
  std::uint32_t rejected_feedback_ = 0;
  // Peers learn of endpoints in this order, so a server that can answer a goal has seen the rest.
  detail::UntypedSubscription<FeedbackQos, Transport> feedback_;
  Client<Sizes::result_request, Sizes::result_response> get_result_;
  Client<Sizes::cancel_request, cancel_response> cancel_goal_;
  Client<Sizes::goal_request, Sizes::goal_response> send_goal_;
};

}  // namespace rtpskit::ros2
