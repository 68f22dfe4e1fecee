#pragma once

// The goals of an action client, whatever its types. A goal is first a call of `send_goal`, and once it is
// accepted a call of `get_result`. It ends with that reply, or with the loss of its server.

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
  /// Until one has accepted it, how many of the servers that it was sent to are left.
  std::size_t servers = 0;
  /// The user has asked to cancel it.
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
    if (parts_.send_goal.watch().endpoint == nullptr) return Error::closed;
    if (goal->is_accepted()) return request_cancel(*goal);
    if (parts_.send_goal.is_unsent(goal->call)) {
      parts_.send_goal.fail_soon(goal->call, Error::cancelled);
    } else if (!std::exchange(goal->wants_cancel, true)) {
      // The program may end before the acceptance comes. But this request may pass the goal, so it is
      // repeated then.
      cancel_unwatched(*goal);
    }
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

  Callback<const GoalId&> on_accepted;
  Callback<const GoalId&, CancelResponse> on_cancel_response;

 protected:
  /// `seed` tells this client's ids from those of all others.
  OpenGoals(const Parts& parts, std::uint64_t seed) : parts_{parts}, seed_{seed} {}
  ~OpenGoals() = default;

  OpenGoal* find(const GoalId& id) const {
    return goals_.find_if([&](const OpenGoal& goal) { return goal.id == id; });
  }

  /// A server's writer of `send_goal` replies has come or gone. A goal that a lost server has accepted can
  /// still get its result while the other writer lasts. One that awaits its acceptance needs one of the
  /// servers that it was sent to.
  void on_goal_writer_match(const MatchEvent& event) {
    servers_ = event.count;
    const GuidPrefix& server = event.remote.prefix;
    for (OpenGoal& goal : goals_) {
      if (parts_.send_goal.is_unsent(goal.call) && !goal.is_accepted()) {
        goal.servers = servers_;
      } else if (!event.matched) {
        const bool is_lost = goal.is_accepted() ? goal.server == server && !parts_.get_result.hears(server)
                                                : goal.servers-- <= 1;
        if (is_lost) goal.failure = Error::server_lost;
      }
    }
    report_failures();
  }

  void on_result_writer_lost(const GuidPrefix& server) {
    for (OpenGoal& goal : goals_) {
      if (goal.server == server) goal.failure = Error::server_lost;
    }
    report_failures();
  }

  /// Forgets the goals without calling their functions, and logs those that were not cancelled. The requests
  /// to cancel are still delivered. The destructor calls it.
  void drop_goals(const Endpoint& writer) {
    parts_.cancel_goal.forget_calls();
    std::uint64_t dropped = 0;
    while (OpenGoal* goal = goals_.front()) {
      if (!goal->wants_cancel) ++dropped;
      release(*goal);
    }
    writer.log_count(LogLevel::warning, 0, dropped, [] {
      return std::string{"open goals ended with their client, and go on at their server"};
    });
  }

 private:
  /// How long the request to cancel a goal that has been given up waits for its server.
  static constexpr Duration orphan_timeout = std::chrono::seconds{30};

  /// How often the request for a result is repeated. A server gives up its reply to a client that has been
  /// suspended for five minutes, which that client cannot notice.
  static constexpr Duration result_period = std::chrono::minutes{4};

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
    goal->servers = servers_;
    goals_.push_back(*goal);
    return goal;
  }

  void take_response(OpenGoal& goal, Reply& reply) {
    if (!reply.fields.ok()) return give_up(goal, reply.fields.finish().error(), reply.was_sent);
    bool is_accepted = false;
    reply.fields.read(is_accepted);
    if (!is_accepted) return finish(goal, Reply::failure(Error::goal_rejected));

    goal.server = reply.server;
    if (!request_result(goal)) return;
    if (goal.wants_cancel) (void)request_cancel(goal);
    on_accepted(GoalId{goal.id});
  }

  /// Returns false if that has failed, and the goal has ended.
  bool request_result(OpenGoal& goal) {
    const auto take_result = [this, &goal](Reply& reply) {
      if (reply.fields.finish().error() == Error::timed_out) return (void)request_result(goal);
      finish(goal, reply);
    };
    const auto call = parts_.get_result.call<false>(goal.id, result_period, take_result, goal.server);
    if (call) goal.call = *call;
    if (!call) give_up(goal, call.error(), true);
    return bool{call};
  }

  /// A new request takes the place of one that has had no answer.
  Result<> request_cancel(OpenGoal& goal) {
    goal.wants_cancel = true;
    parts_.cancel_goal.abandon(std::exchange(goal.cancel_call, 0));
    const auto call = send_cancel(goal, infinite, [this, &goal](Reply& reply) {
      goal.cancel_call = 0;
      const CancelResponse response{reply.fields.number<std::uint8_t>()};
      const bool is_known = reply.fields.ok() && response <= CancelResponse::goal_ended;
      on_cancel_response(GoalId{goal.id}, is_known ? response : CancelResponse::rejected);
    });
    if (call) goal.cancel_call = *call;
    return call.error();
  }

  /// Sends a request whose answer nobody waits for.
  void cancel_unwatched(const OpenGoal& goal) { (void)send_cancel(goal, orphan_timeout, nullptr); }

  /// Fixed storage has one call for each goal, so where it is full, it holds an unwatched one that gives way.
  template <class Function>
  Result<ClientCore::CallId> send_cancel(const OpenGoal& goal, Duration timeout, Function function) {
    ClientCore& client = parts_.cancel_goal;
    const auto start = [&] {
      return client.call<false>(CancelRequest{goal.id}, timeout, function, goal.server);
    };
    auto call = start();
    if (call.error() == Error::history_full) {
      client.abandon_earliest();
      call = start();
    }
    if (call) client.send_now(*call);
    return call;
  }

  /// Ends a goal whose result will not be asked for. A server that may have it is asked to cancel it, so that
  /// it does not run with nobody watching.
  void give_up(OpenGoal& goal, Error error, bool may_be_running) {
    parts_.cancel_goal.abandon(std::exchange(goal.cancel_call, 0));
    if (may_be_running) cancel_unwatched(goal);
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
  /// The matched writers of `send_goal` replies.
  std::size_t servers_ = 0;
};

}  // namespace rtpskit::ros2::detail
