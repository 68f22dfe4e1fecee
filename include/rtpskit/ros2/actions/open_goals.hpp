#pragma once

// The goals of an action client, whatever its types. A goal is first a call of `send_goal`, and once it is
// accepted a call of `get_result` that has no timeout. It ends with that reply, or with the loss of its
// server.

#include <rtpskit/ros2/actions/goal.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/time/time.hpp>
#include <rtpskit/ros2/untyped_client.hpp>

namespace rtpskit::ros2::detail {

struct OpenGoal : Link<> {
  GoalId id;
  /// The participant that has accepted the goal. Unknown until one has.
  GuidPrefix server{};
  /// The open call: of `send_goal`, and then of `get_result`.
  ClientCore::CallId call = 0;
  /// The open call of `cancel_goal`, or zero.
  ClientCore::CallId cancel_call = 0;
  /// The user has cancelled it while its acceptance was outstanding.
  bool wants_cancel = false;
  /// Why it is about to end, while the user's functions run for several goals.
  Error failure = Error::none;
  Callback<const GoalId&, Reply&> done;

  bool is_accepted() const { return server != GuidPrefix{}; }
};

class OpenGoals {
 public:
  /// The storage and the service clients that an action client owns.
  struct Parts {
    Pool& pool;
    ClientCore& send_goal;
    ClientCore& get_result;
    ClientCore& cancel_goal;
  };

  OpenGoals(const OpenGoals&) = delete;
  OpenGoals& operator=(const OpenGoals&) = delete;

  /// Unless it returns an error, `function(const GoalId&, Reply&)` is called once, with the reply of
  /// `get_result`. `goal` is written after the id, whose size keeps its alignment.
  template <bool MayAllocate, class Function>
  Result<GoalId> send(Body goal, Duration timeout, Function function) {
    const Result<OpenGoal*> opened = open(goal, timeout);
    if (!opened) return opened.error();
    (*opened)->done.template assign<MayAllocate>(std::move(function));
    return (*opened)->id;
  }

  Result<> cancel(const GoalId& id) {
    OpenGoal* goal = find(id);
    if (goal == nullptr) return Error::unknown_goal;
    if (goal->is_accepted()) return request_cancel(*goal);
    goal->wants_cancel = true;
    if (parts_.send_goal.is_unsent(goal->call)) parts_.send_goal.fail_soon(goal->call, Error::cancelled);
    return {};
  }

  /// Returns the first error, and tries all the same for the other goals.
  Result<> cancel_all() {
    Error error = Error::none;
    for (const OpenGoal& goal : goals_) error = first_error(error, cancel(goal.id).error());
    return error;
  }

  std::size_t size() const {
    return goals_.count_if([](const OpenGoal& /*any*/) { return true; });
  }

 protected:
  /// `seed` tells this client's ids from those of all others.
  OpenGoals(const Parts& parts, std::uint64_t seed) : parts_{parts}, seed_{seed} {}
  ~OpenGoals() = default;

  OpenGoal* find(const GoalId& id) const {
    return goals_.find_if([&](const OpenGoal& goal) { return goal.id == id; });
  }

  /// A server's writer of `send_goal` replies has gone. A goal that it has accepted can still get its result
  /// while the other writer lasts. The answer to one that is on its way may never come.
  void on_goal_writer_lost(const GuidPrefix& server) {
    for (OpenGoal& goal : goals_) {
      const bool is_lost = goal.is_accepted() ? goal.server == server && !parts_.get_result.hears(server)
                                              : !parts_.send_goal.is_unsent(goal.call);
      if (is_lost) goal.failure = Error::server_lost;
    }
    report_failures();
  }

  void on_result_writer_lost(const GuidPrefix& server) {
    for (OpenGoal& goal : goals_) {
      if (goal.server == server) goal.failure = Error::server_lost;
    }
    report_failures();
  }

  /// Ends the goals without calling their functions, and logs that. The destructor calls it.
  void drop_goals(const Endpoint& writer) {
    std::uint64_t dropped = 0;
    for (; !goals_.empty(); ++dropped) release(*goals_.front());
    writer.log_count(LogLevel::warning, 0, dropped, [] {
      return std::string{"open goals ended with their client, and go on at their server"};
    });
    parts_.cancel_goal.cancel();
  }

  Callback<const GoalId&> on_accepted_;
  Callback<const GoalId&, CancelResponse> on_cancel_response_;

 private:
  /// How long the request to cancel a goal that has been given up waits for its server.
  static constexpr Duration orphan_timeout = std::chrono::seconds{30};

  struct CancelRequest {
    const GoalId& id;

    void operator()(Output& out) const { out.write(id, Time{}); }
  };

  Result<OpenGoal*> open(Body fields, Duration timeout) {
    auto* goal = parts_.pool.create<OpenGoal>(0);
    if (goal == nullptr) return Error::history_full;
    store(goal->id.uuid.data(), seed_, ByteOrder::big);
    store(goal->id.uuid.data() + sizeof seed_, ++last_number_, ByteOrder::big);
    const auto request = [&](Output& out) {
      out.write(goal->id);
      fields.write(out);
    };
    const auto call = parts_.send_goal.call<false>(
        request, timeout, [this, goal](Reply& reply) { take_response(*goal, reply); });
    if (!call) {
      parts_.pool.destroy(goal);
      return call.error();
    }
    goal->call = *call;
    goals_.push_back(*goal);
    return goal;
  }

  void take_response(OpenGoal& goal, Reply& reply) {
    if (!reply.fields.ok()) return give_up(goal, reply.fields.finish().error(), reply.was_sent);
    bool is_accepted = false;
    reply.fields.read(is_accepted);
    if (!is_accepted) return finish(goal, Reply::failure(Error::goal_rejected));

    goal.server = reply.server;
    const auto call = parts_.get_result.call<false>(
        goal.id, infinite, [this, &goal](Reply& result) { finish(goal, result); }, goal.server);
    if (!call) return give_up(goal, call.error(), true);
    goal.call = *call;
    if (goal.wants_cancel) (void)request_cancel(goal);
    on_accepted_(GoalId{goal.id});
  }

  Result<> request_cancel(OpenGoal& goal) {
    if (goal.cancel_call != 0) return {};
    const auto take_answer = [this, &goal](Reply& reply) {
      goal.cancel_call = 0;
      const CancelResponse response{reply.fields.number<std::uint8_t>()};
      const bool is_known = reply.fields.ok() && response <= CancelResponse::goal_ended;
      on_cancel_response_(GoalId{goal.id}, is_known ? response : CancelResponse::rejected);
    };
    const auto call =
        parts_.cancel_goal.call<false>(CancelRequest{goal.id}, infinite, take_answer, goal.server);
    if (call) goal.cancel_call = *call;
    return call.error();
  }

  /// Ends a goal whose result will not be asked for. A server that may have it is asked to cancel it, so that
  /// it does not run with nobody watching.
  void give_up(OpenGoal& goal, Error error, bool may_be_running) {
    if (may_be_running)
      (void)parts_.cancel_goal.call<false>(CancelRequest{goal.id}, orphan_timeout, nullptr, goal.server);
    finish(goal, Reply::failure(error));
  }

  /// A function may send or cancel goals, or destroy the client.
  void report_failures() {
    const Dispatcher::Watch client = parts_.send_goal.watch();
    const auto has_failed = [](const OpenGoal& goal) { return goal.failure != Error::none; };
    while (OpenGoal* goal = client.endpoint != nullptr ? goals_.find_if(has_failed) : nullptr)
      give_up(*goal, goal->failure, true);
  }

  /// The function may send again, or destroy this client, so the goal goes first.
  void finish(OpenGoal& goal, Reply reply) {
    const GoalId id = goal.id;
    Callback<const GoalId&, Reply&> done;
    done.take(goal.done);
    release(goal);
    done(id, reply);
  }

  void release(OpenGoal& goal) {
    (goal.is_accepted() ? parts_.get_result : parts_.send_goal).abandon(goal.call);
    if (goal.cancel_call != 0) parts_.cancel_goal.abandon(goal.cancel_call);
    parts_.pool.destroy(&goal);
  }

  Parts parts_;
  List<OpenGoal> goals_;
  std::uint64_t seed_;
  std::uint64_t last_number_ = 0;
};

}  // namespace rtpskit::ros2::detail
