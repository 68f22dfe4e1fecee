#pragma once

// A `ServerGoal` behind the lock of a threaded participant.

#include <rtpskit/ros2/actions/server_goal.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/threaded/part.hpp>

namespace rtpskit::ros2 {

/// A goal that a `ThreadedActionServer` has accepted. It may be moved to any thread and used from several,
/// and may outlive its server and its context. One that has been moved from may only be assigned or
/// destroyed.
template <class Action>
class ThreadedServerGoal final {
 public:
  /// What the client has asked for.
  using Goal = typename Action::Goal;

  /// @cond INTERNAL
  /// Needs the lock.
  ThreadedServerGoal(std::shared_ptr<detail::Entity> server, ServerGoal<Action>&& goal)
      : server_{std::move(server)}, id_{goal.id()}, plain_{std::make_unique<Plain>(std::move(goal))} {}
  /// @endcond

  /// Takes the goal over.
  ThreadedServerGoal(ThreadedServerGoal&& other) noexcept = default;

  /// Ends the goal that this holds as the destructor does, and takes the other over.
  ThreadedServerGoal& operator=(ThreadedServerGoal&& other) noexcept {
    ThreadedServerGoal former{std::move(other)};
    std::swap(server_, former.server_);
    std::swap(id_, former.id_);
    std::swap(plain_, former.plain_);
    return *this;
  }

  /// Ends the goal with the default result, unless it has ended.
  ~ThreadedServerGoal() {
    if (plain_ == nullptr) return;
    // A child of `fork` may find the lock held for ever, and must not end its parent's goal.
    if (server_->runtime().is_inherited()) {
      [[maybe_unused]] const Plain* const leaked = plain_.release();
      return;
    }
    const detail::BriefCall call{server_};
    plain_.reset();
  }

  /// Returns the goal's message.
  const Goal& operator*() const { return **plain_; }
  /// Gives access to the fields of the goal's message.
  const Goal* operator->() const { return &**plain_; }
  /// Returns the id that the client has given the goal.
  const GoalId& id() const { return id_; }

  /// Returns the state.
  GoalStatus status() const {
    const detail::BriefCall call{server_};
    return plain_->status();
  }

  /// Returns whether the goal has not ended, and its server has not closed.
  bool is_active() const {
    const detail::BriefCall call{server_};
    return plain_->is_active() && !call->is_closed();
  }

  /// Returns whether a request to cancel has been accepted. It is also true once the server or its context
  /// closes, since that waits for a handler, which must therefore stop.
  bool is_canceling() const {
    const detail::BriefCall call{server_};
    return plain_->is_canceling() || call->is_closed();
  }

  /// Sleeps for `timeout`, or until `is_canceling` or the goal's end. Returns whether the goal should stop.
  bool wait_for_cancel(Duration timeout) const {
    detail::Entity::Call call{server_};
    const auto is_over = [this] { return plain_->is_canceling() || !plain_->is_active(); };
    return call.wait_for_event(timeout, is_over).error() != Error::timed_out;
  }

  /// As `ServerGoal::execute`.
  Result<> execute() {
    const detail::BriefCall call{server_};
    return plain_->execute();
  }

  /// As `ServerGoal::publish_feedback`.
  Result<> publish_feedback(const typename Action::Feedback& feedback) {
    const detail::BriefCall call{server_};
    return plain_->publish_feedback(feedback);
  }

  /// As `ServerGoal::succeed`.
  Result<> succeed(const typename Action::Result& result = {}) { return end(&Plain::succeed, result); }
  /// As `ServerGoal::abort`.
  Result<> abort(const typename Action::Result& result = {}) { return end(&Plain::abort, result); }
  /// As `ServerGoal::canceled`.
  Result<> canceled(const typename Action::Result& result = {}) { return end(&Plain::canceled, result); }

 private:
  using Plain = ServerGoal<Action>;

  template <class Member>
  Result<> end(Member member, const typename Action::Result& result) {
    const detail::BriefCall call{server_};
    call->notify();
    return std::invoke(member, *plain_, result);
  }

  std::shared_ptr<detail::Entity> server_;
  GoalId id_;
  /// The server points to the plain goal. It is on the heap, so that a move needs no lock.
  std::unique_ptr<Plain> plain_;
};

}  // namespace rtpskit::ros2
