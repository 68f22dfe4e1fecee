#pragma once

// Answers an action's `cancel_goal` service. A request names one goal, or all up to a time, or both. With
// neither it means all goals.

#include <rtpskit/ros2/actions/goal_table.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2::detail {

/// The user's functions may end any goal, or destroy the server. So the goals are marked, and the search for
/// the next one begins anew after each function.
class GoalCanceler : public GoalTable {
 protected:
  using GoalTable::GoalTable;
  ~GoalCanceler() = default;

  void cancel_goal(IncomingRequest& request) {
    GoalId id;
    Time until;
    request.fields.read(id, until);
    if (!request.is_valid()) return;
    const bool means_all = id == GoalId{} && until == Time{};
    for (GoalRecord& goal : active_goals()) {
      const bool is_meant = means_all || goal.id == id || (until != Time{} && goal.stamp <= until);
      goal.cancel_step = is_meant ? Step::requested : Step::none;
    }

    bool any_rejected = false;
    while (GoalRecord* goal = goal_at(Step::requested)) {
      const GoalId asked = goal->id;
      goal->cancel_step = Step::none;
      bool accepts = true;
      const auto ask_user = [&] { on_cancel_request_(asked, accepts); };
      if (goal->status != GoalStatus::canceling &&
          !call_and_log(ask_user, [] { return std::string{"an action's on_cancel_request"}; }))
        accepts = false;
      if (!request.has_service()) return;
      any_rejected = any_rejected || !accepts;
      if (GoalRecord* still = accepts ? find(asked) : nullptr) still->cancel_step = Step::accepted;
    }

    const std::size_t count = active_goals().count_if(is_accepted);
    const CancelResponse response =
        count > 0 ? CancelResponse::accepted : response_without_goals(id, any_rejected);
    request.answer([&](Output& out) {
      out.write(static_cast<std::uint8_t>(response));
      out.length(count);
      for (const GoalRecord& goal : active_goals()) {
        if (is_accepted(goal)) out.write(goal.id, goal.stamp);
      }
    });
    begin_canceling();
  }

  /// Cancels the goals of a participant, as if it had asked and the user had agreed.
  void cancel_goals_of(const GuidPrefix& client) {
    for (GoalRecord& goal : active_goals())
      goal.cancel_step = goal.client == client ? Step::accepted : Step::none;
    begin_canceling();
  }

  Callback<const GoalId&, bool&> on_cancel_request_;
  Callback<const GoalId&> on_cancel_;

 private:
  using Step = GoalRecord::CancelStep;

  static bool is_accepted(const GoalRecord& goal) { return goal.cancel_step == Step::accepted; }

  GoalRecord* goal_at(Step step) const {
    return active_goals().find_if([&](const GoalRecord& goal) { return goal.cancel_step == step; });
  }

  CancelResponse response_without_goals(const GoalId& id, bool any_rejected) const {
    if (any_rejected) return CancelResponse::rejected;
    if (id == GoalId{}) return CancelResponse::accepted;
    return find(id) != nullptr ? CancelResponse::goal_ended : CancelResponse::unknown_goal;
  }

  /// Moves the marked goals to `canceling`, and tells the user of each that was not there already.
  void begin_canceling() {
    for (GoalRecord& goal : active_goals()) {
      if (goal.status == GoalStatus::canceling) goal.cancel_step = Step::none;
      if (is_accepted(goal)) set_status(goal, GoalStatus::canceling);
    }
    if (goal_at(Step::accepted) != nullptr) publish_status();
    const Dispatcher::Watch server = result_service().watch();
    while (GoalRecord* goal = server.endpoint != nullptr ? goal_at(Step::accepted) : nullptr) {
      goal->cancel_step = Step::none;
      guard_callback(server, [&] { on_cancel_(GoalId{goal->id}); });
    }
  }
};

}  // namespace rtpskit::ros2::detail
