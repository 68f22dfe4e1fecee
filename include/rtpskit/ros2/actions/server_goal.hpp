#pragma once

// The handle through which an action server's user works on one goal.

#include <rtpskit/ros2/actions/goal_table.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2 {

/// A goal that a server has accepted. Move it to the timer or coroutine that does the work; only a
/// `ThreadedServerGoal` may go to another thread. If it is destroyed before the goal has ended, the goal is
/// aborted, or canceled if that was asked for, so no client waits for ever.
///
/// Once the goal or its server has ended, the calls that change it fail with `unknown_goal`, and once its
/// participant has closed with `closed`.
template <class Action>
class ServerGoal final {
 public:
  /// What the client has asked for.
  using Goal = typename Action::Goal;

  /// @cond INTERNAL
  ServerGoal(detail::GoalTable& table, detail::GoalRecord& record, Goal&& goal)
      : handle_{&table, &record, record.id, record.status}, goal_{std::move(goal)} {
    record.handle = &handle_;
  }
  /// @endcond

  /// Takes the goal over.
  ServerGoal(ServerGoal&& other) noexcept : goal_{std::move(other.goal_)} { take(other); }

  /// Ends the goal that this holds as the destructor does, and takes the other over.
  ServerGoal& operator=(ServerGoal&& other) noexcept {
    if (this == &other) return *this;
    abandon();
    goal_ = std::move(other.goal_);
    take(other);
    return *this;
  }

  /// Ends the goal with the default result, unless it has ended.
  ~ServerGoal() { abandon(); }

  /// Returns the goal's message.
  const Goal& operator*() const { return goal_; }
  /// Gives access to the fields of the goal's message.
  const Goal* operator->() const { return &goal_; }

  /// Returns the id that the client has given the goal.
  const GoalId& id() const { return handle_.id; }
  /// Returns the state.
  GoalStatus status() const { return handle_.status; }
  /// Returns whether the goal has not ended.
  bool is_active() const { return handle_.record != nullptr; }
  /// Returns whether a request to cancel has been accepted, after which the goal should be ended soon.
  bool is_canceling() const { return is_active() && status() == GoalStatus::canceling; }

  /// Begins a goal that was accepted with `GoalResponse::accept_and_defer`. It fails with
  /// `invalid_transition` in any other state.
  Result<> execute() { return is_active() ? handle_.table->execute(*handle_.record) : Error::unknown_goal; }

  /// Publishes progress to the clients.
  Result<> publish_feedback(const typename Action::Feedback& feedback) {
    if (!is_active()) return Error::unknown_goal;
    return handle_.table->publish_feedback([&](detail::Output& out) {
      out.write(handle_.id);
      out.message(feedback);
    });
  }

  /// Ends the goal as reached. If the result is too large or past a bound, that is returned and the goal goes
  /// on. The same holds for the next two.
  Result<> succeed(const typename Action::Result& result = {}) {
    return finish(GoalStatus::succeeded, result);
  }
  /// Ends the goal as given up.
  Result<> abort(const typename Action::Result& result = {}) { return finish(GoalStatus::aborted, result); }
  /// Ends the goal as canceled. It fails with `invalid_transition` unless `is_canceling`.
  Result<> canceled(const typename Action::Result& result = {}) {
    return finish(GoalStatus::canceled, result);
  }

 private:
  Result<> finish(GoalStatus status, detail::Body result) {
    return is_active() ? handle_.table->finish(*handle_.record, status, result) : Error::unknown_goal;
  }

  void abandon() {
    if (is_active()) handle_.table->abandon(*handle_.record);
  }

  void take(ServerGoal& other) {
    handle_ = std::exchange(other.handle_, {});
    if (is_active()) handle_.record->handle = &handle_;
  }

  detail::GoalHandle handle_;
  Goal goal_;
};

}  // namespace rtpskit::ros2
