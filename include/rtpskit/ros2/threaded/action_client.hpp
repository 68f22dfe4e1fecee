#pragma once

// An `ActionClient` behind the lock of a threaded participant.

#include <map>
#include <rtpskit/ros2/actions/action_client.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/threaded/blocking_request.hpp>
#include <rtpskit/ros2/threaded/event_queue.hpp>
#include <rtpskit/ros2/threaded/node.hpp>
#include <rtpskit/threads/owned.hpp>

namespace rtpskit::ros2 {

namespace detail {

/// Hands the events of a plain client to the callback thread, and to the threads that wait for a goal.
template <class Action>
class ActionClientState final : public PartState<ActionClient<Action, Heap, ThreadedUdp>> {
 public:
  using Feedback = typename Action::Feedback;

  /// A goal for which a thread waits in `send_goal`.
  struct Awaited {
    bool wants_feedback = false;
    EventQueue<std::shared_ptr<const Feedback>> feedback;
    std::optional<Result<GoalResult<Action>>> outcome;
  };

  explicit ActionClientState(std::shared_ptr<Runtime> runtime)
      : ActionClientState::PartState{std::move(runtime)} {}

  void listen() {
    this->plain->on_accepted([this](const GoalId& id) {
      if (on_accepted != nullptr) this->post(std::weak_ptr{on_accepted}, id);
    });
    this->plain->on_cancel_response([this](const GoalId& id, CancelResponse response) {
      if (on_cancel_response != nullptr) this->post(std::weak_ptr{on_cancel_response}, id, response);
    });
    this->plain->on_feedback([this](const GoalId& id, const Feedback& feedback) { take(id, feedback); });
  }

  std::map<GoalId, Awaited> awaited;
  std::shared_ptr<std::function<void(const GoalId&)>> on_accepted;
  std::shared_ptr<std::function<void(const GoalId&, const Feedback&)>> on_feedback;
  std::shared_ptr<std::function<void(const GoalId&, CancelResponse)>> on_cancel_response;

 private:
  void take(const GoalId& id, const Feedback& feedback) {
    if (const auto goal = awaited.find(id); goal != awaited.end() && goal->second.wants_feedback) {
      goal->second.feedback.push(*this, owned_copy(feedback));
      this->notify();
    }
    // Each entry of the queue has one posted event, so that feedback comes before its goal's result.
    if (on_feedback != nullptr && feedback_.push(*this, {id, owned_copy(feedback)}))
      this->post([this] { report_feedback(); });
  }

  void report_feedback() {
    Lock lock{this->runtime().io};
    const auto next = feedback_.pop();
    if (const auto function = on_feedback) lock.unlocked([&] { (*function)(next.first, *next.second); });
  }

  void destroy() override {
    ActionClientState::PartState::destroy();
    on_accepted = nullptr;
    on_feedback = nullptr;
    on_cancel_response = nullptr;
  }

  EventQueue<std::pair<GoalId, std::shared_ptr<const Feedback>>> feedback_;
};

}  // namespace detail

/// An `ActionClient` of a `ThreadedNode`. Any number of threads may send and cancel goals at once.
template <class Action>
class ThreadedActionClient final : rtpskit::detail::Handle<detail::ActionClientState<Action>> {
  using State = detail::ActionClientState<Action>;
  using Call = typename ThreadedActionClient::Handle::Call;

 public:
  /// What the client asks for.
  using Goal = typename Action::Goal;
  /// What the server reports meanwhile.
  using Feedback = typename Action::Feedback;

  /// The arguments are those of an `ActionClient`.
  ThreadedActionClient(ThreadedNode& node, std::string_view name)
      : ThreadedActionClient::Handle{node.runtime()} {
    const Call call{*this};
    call->open("client of action \"" + std::string{name} + '"', node.plain(), name);
    call->listen();
  }

  /// Ends the client as the destructor does. Calls that are waiting, and later ones, get `Error::closed`.
  /// Open goals go on at their server.
  void close() { this->state_->close(); }

  /// As `ActionClient::is_available`.
  bool is_available() { return bool{wait_for_server(Duration::zero())}; }

  /// Waits until a server is available. Fails with `timed_out` or `closed`.
  Result<> wait_for_server(Duration timeout) {
    Call call{*this};
    return detail::wait_until_available(call, timeout);
  }

  /// Returns how many goals have not ended.
  std::size_t open_goals() const {
    const detail::BriefCall call{this->state_};
    return call->is_closed() ? 0 : call->plain->open_goals();
  }

  /// Sends a goal, and waits for its result. `timeout` bounds the wait for a server and for its acceptance,
  /// and `result_timeout` the whole call. After either, it cancels the goal and fails with `timed_out`. The
  /// other errors are `closed` and those of `ActionClient::send_goal`.
  ///
  /// `on_feedback(const Feedback&)` runs on the calling thread. If it throws, the goal is cancelled.
  template <class Function = std::nullptr_t>
  Result<GoalResult<Action>> send_goal(const Goal& goal, Duration timeout, Duration result_timeout = infinite,
                                       [[maybe_unused]] Function on_feedback = nullptr) {
    static_assert(!BorrowsPayload<typename Action::Result>,
                  "this result points into its payload, which is gone when send_goal returns: give send_goal "
                  "a function");
    constexpr bool wants_feedback = !std::is_null_pointer_v<Function>;
    Waiting waiting{this->state_, detail::after(Udp::now(), std::max(result_timeout, Duration::zero()))};
    if (const Result<> sent = waiting.send(goal, timeout, wants_feedback); !sent) return sent.error();
    while ([[maybe_unused]] const std::shared_ptr<const Feedback> feedback = waiting.next_feedback()) {
      if constexpr (wants_feedback) on_feedback(*feedback);
    }
    return std::move(waiting.outcome);
  }

  /// As `ActionClient::send_goal`. The function runs on the callback thread, unless the client has been
  /// closed by then.
  template <std::invocable<const Result<GoalResult<Action>>&> Function>
  Result<GoalId> send_goal(const Goal& goal, Duration timeout, Function function) {
    const auto shared = detail::share_function(std::move(function));
    const Call call{*this};
    if (call->is_closed()) return Error::closed;
    call->start_callback_thread();
    return call->plain->send_goal(
        goal, timeout, [shared, &state = *call](Result<GoalResult<Action>> outcome) {
          // The views of the result, if it has any, point into the copy.
          const auto copy = outcome ? detail::owned_copy(outcome->result) : nullptr;
          if (outcome) outcome->result = *copy;
          state.post([shared, copy, outcome = std::move(outcome)] { (*shared)(outcome); });
        });
  }

  /// As `ActionClient::cancel`.
  Result<> cancel(const GoalId& id) {
    const detail::BriefCall call{this->state_};
    return call->is_closed() ? Error::closed : call->plain->cancel(id);
  }

  /// Cancels all open goals, those for which other threads wait included.
  Result<> cancel_all() {
    const detail::BriefCall call{this->state_};
    return call->is_closed() ? Error::closed : call->plain->cancel_all();
  }

  /// As `ActionClient::on_accepted`, on the callback thread.
  template <class Function>
  void on_accepted(Function function) {
    Call call{*this};
    call->replace(call.lock(), call->on_accepted, std::move(function));
  }

  /// As `ActionClient::on_feedback`, on the callback thread. Of the messages that wait for a slow function,
  /// the latest 256 are kept.
  template <class Function>
  void on_feedback(Function function) {
    Call call{*this};
    call->replace(call.lock(), call->on_feedback, std::move(function));
  }

  /// As `ActionClient::on_cancel_response`, on the callback thread.
  template <class Function>
  void on_cancel_response(Function function) {
    Call call{*this};
    call->replace(call.lock(), call->on_cancel_response, std::move(function));
  }

 private:
  /// One blocking `send_goal`. It holds no `Call` between its steps, so that the function for the feedback
  /// may end the client. A goal that is still open when it is destroyed is cancelled.
  class Waiting {
   public:
    Waiting(std::shared_ptr<State> state, Instant limit) : state_{std::move(state)}, limit_{limit} {}
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting() {
      const detail::BriefCall call{state_};
      if (call->awaited.erase(id_) > 0 && !call->is_closed()) (void)call->plain->cancel(id_);
    }

    Result<> send(const Goal& goal, Duration timeout, bool wants_feedback) {
      const Call call{state_};
      if (call->is_closed()) return Error::closed;
      // An error does not name its goal, and the id is known only once the function has been made.
      const auto own_id = std::make_shared<GoalId>();
      const Result<GoalId> id =
          call->plain->send_goal(goal, timeout, [own_id, &state = *call](Result<GoalResult<Action>> result) {
            const auto awaited = state.awaited.find(*own_id);
            if (awaited != state.awaited.end()) awaited->second.outcome = std::move(result);
            state.notify();
          });
      if (!id) return id.error();
      *own_id = id_ = *id;
      call->awaited[id_].wants_feedback = wants_feedback;
      return {};
    }

    /// Waits for feedback. Returns null once `outcome` is final.
    std::shared_ptr<const Feedback> next_feedback() {
      Call call{state_};
      typename State::Awaited& goal = call->awaited.at(id_);
      const Instant now = Udp::now();
      // Feedback that keeps coming must not put the limit off.
      if (now >= limit_ && !goal.outcome) return nullptr;
      const Result<> waited = call.wait_for_event(limit_ == never ? infinite : limit_ - now,
                                                  [&] { return goal.outcome || !goal.feedback.empty(); });
      if (!goal.feedback.empty()) return goal.feedback.pop();
      outcome = std::move(goal.outcome).value_or(waited.error());
      return nullptr;
    }

    Result<GoalResult<Action>> outcome = Error::timed_out;

   private:
    std::shared_ptr<State> state_;
    Instant limit_;
    GoalId id_;
  };
};

}  // namespace rtpskit::ros2
