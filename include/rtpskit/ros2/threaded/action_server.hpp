#pragma once

// An `ActionServer` behind the lock of a threaded participant. The I/O thread accepts and cancels goals, so
// it does both while a handler keeps the callback thread busy.

#include <rtpskit/ros2/actions/action_server.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/threaded/node.hpp>
#include <rtpskit/ros2/threaded/server_goal.hpp>

namespace rtpskit::ros2 {

namespace detail {

/// Queues the goals of a plain server for the callback thread. The server's `max_goals` bounds the queue.
template <class Action>
class ActionServerState final : public PartState<ActionServer<Action, Heap, ThreadedUdp>> {
 public:
  explicit ActionServerState(std::shared_ptr<Runtime> runtime)
      : ActionServerState::PartState{std::move(runtime)} {}

  void accept_goals() {
    if (this->is_closed()) return;
    this->plain->on_goal([this](ServerGoal<Action> goal) {
      queue_.push_back(std::move(goal));
      this->schedule();
    });
  }

  void note_cancel(const GoalId& id) {
    this->notify();
    if (on_cancel == nullptr) return;
    cancels_.push_back(id);
    this->schedule();
  }

  std::shared_ptr<std::function<void(ThreadedServerGoal<Action>*)>> on_goal;
  std::shared_ptr<std::function<void(const GoalId&)>> on_cancel;

 private:
  /// Goals come first, so that `on_cancel` names no goal that the user has yet to get.
  bool deliver_one(Lock& lock) override { return deliver_goal(lock) || deliver_cancel(lock); }

  bool deliver_goal(Lock& lock) {
    const auto function = on_goal;
    if (queue_.empty() || function == nullptr) return false;
    ThreadedServerGoal<Action> goal{std::static_pointer_cast<Entity>(this->shared_from_this()),
                                    std::move(queue_.front())};
    queue_.pop_front();
    this->runtime().callbacks.invoke(lock, [&] { (*function)(&goal); });
    return true;
  }

  bool deliver_cancel(Lock& lock) {
    if (cancels_.empty()) return false;
    const GoalId id = cancels_.front();
    cancels_.pop_front();
    if (const auto function = on_cancel) this->runtime().callbacks.invoke(lock, [&] { (*function)(id); });
    return true;
  }

  void destroy() override {
    ActionServerState::PartState::destroy();
    queue_.clear();
    on_goal = nullptr;
    on_cancel = nullptr;
  }

  std::deque<ServerGoal<Action>> queue_;
  std::deque<GoalId> cancels_;
};

}  // namespace detail

/// An `ActionServer` of a `ThreadedNode`. Goals wait until there is an `on_goal` function, so set that last.
template <class Action>
class ThreadedActionServer final : rtpskit::detail::Handle<detail::ActionServerState<Action>> {
  using Call = typename ThreadedActionServer::Handle::Call;

 public:
  /// What clients ask for.
  using Goal = typename Action::Goal;

  /// The arguments are those of an `ActionServer`.
  ThreadedActionServer(ThreadedNode& node, std::string_view name, const ActionServerOptions& options = {})
      : ThreadedActionServer::Handle{node.runtime()} {
    const Call call{*this};
    call->open("action \"" + std::string{name} + '"', node.plain(), name, options);
    call->plain->on_cancel([&state = *call](const GoalId& id) { state.note_cancel(id); });
  }

  /// Ends the server as the destructor does: its goals become `is_canceling`, it waits for a handler that
  /// runs on another thread, and it aborts the goals that are still active.
  void close() { this->state_->close(); }

  /// As `ActionServer::refused_goals`. It is zero after `close`.
  std::uint32_t refused_goals() const {
    const detail::BriefCall call{this->state_};
    return call->plain ? call->plain->refused_goals() : 0;
  }

  /// Sets `function(ThreadedServerGoal<Action>)`, which gets each accepted goal on the callback thread. It
  /// may work on the goal there, or move it to a thread of yours so that other callbacks go on.
  template <class Function>
  void on_goal(Function function) {
    Call call{*this};
    call->replace(call.lock(), call->on_goal,
                  [function = std::move(function)](ThreadedServerGoal<Action>* goal) mutable {
                    if constexpr (std::is_invocable_v<Function&, ThreadedServerGoal<Action>&&>) {
                      (void)function(std::move(*goal));
                    } else {
                      (void)function(*goal);
                    }
                  });
    call->accept_goals();
  }

  /// As `ActionServer::on_goal_request`. The function runs under the participant's lock, so it must be brief.
  /// If it throws, the goal is rejected.
  template <class Function>
  void on_goal_request(Function function) {
    const Call call{*this};
    if (call->is_closed()) return;
    call->plain->on_goal_request(detail::shared_decider(std::move(function)));
  }

  /// As `ActionServer::on_cancel_request`. The function runs under the participant's lock, so it must be
  /// brief. If it throws, the goal goes on.
  template <class Function>
  void on_cancel_request(Function function) {
    const Call call{*this};
    if (call->is_closed()) return;
    call->plain->on_cancel_request(detail::shared_decider(std::move(function)));
  }

  /// Sets `function(const GoalId&)`, which is called on the callback thread when a goal has become
  /// `canceling`, or `nullptr`.
  template <class Function>
  void on_cancel(Function function) {
    Call call{*this};
    call->replace(call.lock(), call->on_cancel, std::move(function));
  }
};

}  // namespace rtpskit::ros2
