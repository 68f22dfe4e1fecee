#pragma once

// The goals of an action server, whatever its types: ROS's state machine for each, their results, and the
// clients that wait for those.
//
//   accepted ──> executing ──> succeeded, aborted
//       └────────────┴──> canceling ──> canceled, succeeded, aborted

#include <rtpskit/ros2/actions/goal.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/time/loop_timer.hpp>
#include <rtpskit/ros2/time/time.hpp>
#include <rtpskit/ros2/untyped_service.hpp>

namespace rtpskit::ros2 {

/// The settings of an `ActionServer`.
struct ActionServerOptions {
  /// How many goals it holds, with those whose results it keeps. Fixed storage lowers this to its `samples`.
  std::size_t max_goals = 1024;
  /// How long a result is kept that no client has been sent. One that has been sent is kept for up to 10 s.
  Duration result_timeout = std::chrono::minutes{15};
  /// Cancels a goal once its client's participant is lost, or has no client of this action any more. By
  /// default the goal goes on, as in ROS.
  bool cancels_without_client = false;
};

namespace detail {

class GoalTable;
struct GoalRecord;

/// The part of a `ServerGoal` that the table updates.
struct GoalHandle {
  /// These are null once the goal or its server has ended.
  GoalTable* table = nullptr;
  GoalRecord* record = nullptr;
  GoalId id;
  GoalStatus status = GoalStatus::unknown;
};

/// The serialized reply to `get_result`, which follows this in memory.
struct StoredResult {
  std::size_t size = 0;
};

struct GoalRecord : Link<> {
  /// Where a goal is in the handling of a request to cancel, which runs the user's functions.
  enum class CancelStep : std::uint8_t { none, requested, accepted };

  GoalId id;
  Time stamp;
  GuidPrefix client;
  GoalStatus status = GoalStatus::accepted;
  CancelStep cancel_step = CancelStep::none;
  bool is_result_sent = false;
  GoalHandle* handle = nullptr;
  /// Null for the default result.
  StoredResult* result = nullptr;
  /// When it ended, or when its result was first sent.
  Instant kept_since;
  std::size_t waiting_requests = 0;
};

/// A request for a result that could not be answered at once.
struct WaitingRequest : Link<> {
  RequestId id;
  GoalRecord* goal = nullptr;
};

class GoalTable {
 public:
  /// The storage that a server sizes for its table.
  struct Memory {
    Pool& records;
    Pool& results;
    Pool& requests;
    std::size_t max_result_size;
  };

  /// How many clients may wait for each goal's result, on average.
  static constexpr std::size_t requests_per_goal = 2;

  GoalTable(const GoalTable&) = delete;
  GoalTable& operator=(const GoalTable&) = delete;

  virtual Result<> publish_feedback(Body message) = 0;

  Result<> execute(GoalRecord& goal) {
    if (goal.status != GoalStatus::accepted) return Error::invalid_transition;
    set_status(goal, GoalStatus::executing);
    publish_status();
    return {};
  }

  /// Ends a goal with a result. After an error nothing has changed.
  Result<> finish(GoalRecord& goal, GoalStatus status, Body result) {
    if (result_service().watch().endpoint == nullptr) return Error::closed;
    if (status == GoalStatus::canceled && goal.status != GoalStatus::canceling)
      return Error::invalid_transition;
    const auto fields = [&](Output& out) {
      out.write(static_cast<std::uint8_t>(status));
      result.write(out);
    };
    const Body response{fields};
    const Result<std::size_t> size = response.payload_size();
    if (!size) return size.error();
    if (*size + sizeof(CycloneHeader) > memory_.max_result_size) return Error::sample_too_large;
    goal.result = memory_.results.create<StoredResult>(*size, StoredResult{*size});
    if (goal.result == nullptr) return Error::out_of_memory;
    response.serialize({trailing_bytes(*goal.result), *size});
    end(goal, status);
    return {};
  }

  /// Ends a goal that the user has let go of, with the default result.
  void abandon(GoalRecord& goal) {
    if (const Dispatcher::Watch service = result_service().watch();
        service.endpoint != nullptr && goal.status != GoalStatus::canceling) {
      count_and_log(*service.endpoint, abandoned_goals_, [] {
        return std::string{"goals were aborted, since their ServerGoal was destroyed before it had ended"};
      });
    }
    end(goal, goal.status == GoalStatus::canceling ? GoalStatus::canceled : GoalStatus::aborted);
  }

 protected:
  GoalTable(const LocalNode& node, const Memory& memory, const ActionServerOptions& options)
      : memory_{memory}, options_{options}, timer_{node, [this] { run_timer(); }} {}
  ~GoalTable() = default;

  virtual ServiceCore& result_service() = 0;
  virtual void publish_statuses(Body message) = 0;
  virtual void write_default_result(Output& out) const = 0;

  const ActionServerOptions& options() const { return options_; }
  const List<GoalRecord>& active_goals() const { return active_; }

  /// Linear in the goals.
  GoalRecord* find(const GoalId& id) const {
    const auto has_id = [&](const GoalRecord& goal) { return goal.id == id; };
    GoalRecord* found = active_.find_if(has_id);
    // The goal that is asked for has most likely just ended.
    for (GoalRecord* goal = ended_.back(); found == nullptr && goal != nullptr;
         goal = ended_.previous(*goal)) {
      if (has_id(*goal)) found = goal;
    }
    return found;
  }

  /// Returns whether another goal fits. The oldest result that no client is likely to want gives way.
  bool make_room() {
    if (size_ < options_.max_goals) return true;
    const Instant now = timer_.now();
    GoalRecord* spare = ended_.find_if([&](const GoalRecord& goal) {
      return goal.waiting_requests == 0 && (goal.is_result_sent || now - goal.kept_since >= request_grace);
    });
    if (spare != nullptr) remove(*spare);
    return spare != nullptr;
  }

  /// Call `make_room` first. Returns null if the heap is exhausted.
  GoalRecord* add(const GoalId& id, Time stamp, const GuidPrefix& client, GoalStatus status) {
    auto* goal = memory_.records.create<GoalRecord>(0);
    if (goal == nullptr) return nullptr;
    goal->id = id;
    goal->stamp = stamp;
    goal->client = client;
    goal->status = status;
    active_.push_back(*goal);
    ++size_;
    return goal;
  }

  static void set_status(GoalRecord& goal, GoalStatus status) {
    goal.status = status;
    if (goal.handle != nullptr) goal.handle->status = status;
  }

  /// Publishes the active goals after the latest that have ended. ROS lists every goal whose result is kept,
  /// which makes each change of state linear in those.
  void publish_status() {
    GoalRecord* first_ended = ended_.back();
    std::size_t count = first_ended != nullptr ? 1 : 0;
    for (; count > 0 && count < max_listed_ended && ended_.previous(*first_ended) != nullptr; ++count)
      first_ended = ended_.previous(*first_ended);
    count += active_.count_if([](const GoalRecord& /*any*/) { return true; });
    publish_statuses([&](Output& out) {
      const auto write = [&](const GoalRecord& goal) {
        out.write(goal.id, goal.stamp, static_cast<std::uint8_t>(goal.status));
      };
      out.length(count);
      for (const GoalRecord* goal = first_ended; goal != nullptr; goal = ended_.next(*goal)) write(*goal);
      for (const GoalRecord& goal : active_) write(goal);
    });
  }

  /// Answers once the goal has ended. A client's new request replaces its earlier one. A request for which
  /// there is no room is told that the goal is unknown.
  void get_result(IncomingRequest& request) {
    GoalId id;
    request.fields.read(id);
    if (!request.is_valid()) return;
    GoalRecord* goal = find(id);
    if (goal != nullptr && has_ended(goal->status))
      return result_service().count_failure(send_result(request.id, *goal));
    const auto is_repeated = [&](const WaitingRequest& earlier) {
      return earlier.goal == goal && earlier.id.address.has_client_of(request.id.address);
    };
    if (WaitingRequest* earlier =
            goal != nullptr && goal->waiting_requests > 0 ? waiting_.find_if(is_repeated) : nullptr)
      remove(*earlier);
    const bool may_wait = goal != nullptr && waiting_count_ / requests_per_goal < options_.max_goals;
    auto* waiting = may_wait ? memory_.requests.create<WaitingRequest>(0) : nullptr;
    if (waiting == nullptr) return (void)request.answer(DefaultResponse{*this, GoalStatus::unknown});
    waiting->id = request.id;
    waiting->goal = goal;
    waiting_.push_back(*waiting);
    ++waiting_count_;
    ++goal->waiting_requests;
  }

  /// Aborts the active goals, and frees everything. The destructor calls it, while the endpoints still exist.
  void close() {
    while (GoalRecord* goal = active_.front()) end(*goal, GoalStatus::aborted);
    while (WaitingRequest* request = waiting_.front()) remove(*request);
    while (GoalRecord* goal = ended_.front()) remove(*goal);
  }

 private:
  /// ROS's own timeout for results, from Iron on.
  static constexpr Duration sent_result_timeout = std::chrono::seconds{10};
  /// A client that wants a result asks for it on the goal's acceptance, so its request comes within this.
  static constexpr Duration request_grace = std::chrono::seconds{2};
  /// How soon a reply is tried again for which the writer had no room.
  static constexpr Duration retry_period = std::chrono::milliseconds{50};
  /// Results expire in groups, since the search for expired ones is linear in the goals.
  static constexpr Duration expiry_period = std::chrono::seconds{1};
  /// Enough for a subscription that is a few messages behind to see how each goal has ended.
  static constexpr std::size_t max_listed_ended = 16;

  struct DefaultResponse {
    const GoalTable& table;
    GoalStatus status;

    void operator()(Output& out) const {
      out.write(static_cast<std::uint8_t>(status));
      table.write_default_result(out);
    }
  };

  Instant expiry_of(const GoalRecord& goal) const {
    const Duration timeout = std::max(options_.result_timeout, Duration::zero());
    return after(goal.kept_since, goal.is_result_sent ? std::min(timeout, sent_result_timeout) : timeout);
  }

  void run_timer_by(Instant deadline) {
    if (deadline < timer_.deadline()) timer_.expire_at(deadline);
  }

  void end(GoalRecord& goal, GoalStatus status) {
    set_status(goal, status);
    if (GoalHandle* handle = std::exchange(goal.handle, nullptr))
      *handle = {nullptr, nullptr, goal.id, status};
    goal.kept_since = timer_.now();
    ended_.push_back(goal);
    run_timer_by(expiry_of(goal));
    answer_waiting_requests();
    publish_status();
  }

  Result<> send_result(const RequestId& request, GoalRecord& goal) {
    const Result<> sent =
        goal.result != nullptr
            ? result_service().reply(request,
                                     SerializedFields{{trailing_bytes(*goal.result), goal.result->size}})
            : result_service().reply(request, DefaultResponse{*this, goal.status});
    // A client that is out of reach may come back for it.
    if (sent && result_service().hears(request.client()) && !std::exchange(goal.is_result_sent, true)) {
      goal.kept_since = timer_.now();
      run_timer_by(expiry_of(goal));
    }
    return sent;
  }

  void answer_waiting_requests() {
    for (WaitingRequest* next = waiting_.front(); next != nullptr;) {
      WaitingRequest& request = *std::exchange(next, waiting_.next(*next));
      if (!has_ended(request.goal->status)) continue;
      const Result<> sent = send_result(request.id, *request.goal);
      if (sent.error() == Error::history_full) return run_timer_by(timer_.now() + retry_period);
      if (sent.error() != Error::closed) result_service().count_failure(sent);
      remove(request);
    }
  }

  void run_timer() {
    answer_waiting_requests();
    const Instant now = timer_.now();
    bool has_listed_expired = false;
    Instant next_expiry = never;
    std::size_t later_goals = 0;
    for (GoalRecord* next = ended_.back(); next != nullptr; ++later_goals) {
      GoalRecord& goal = *std::exchange(next, ended_.previous(*next));
      if (expiry_of(goal) > now || goal.waiting_requests > 0) {
        next_expiry = std::min(next_expiry, expiry_of(goal));
      } else {
        has_listed_expired = has_listed_expired || later_goals < max_listed_ended;
        remove(goal);
      }
    }
    run_timer_by(std::max(next_expiry, now + expiry_period));
    if (has_listed_expired) publish_status();
  }

  void remove(WaitingRequest& request) {
    --waiting_count_;
    --request.goal->waiting_requests;
    memory_.requests.destroy(&request);
  }

  void remove(GoalRecord& goal) {
    --size_;
    memory_.results.destroy(goal.result);
    memory_.records.destroy(&goal);
  }

  Memory memory_;
  ActionServerOptions options_;
  LoopTimer timer_;
  List<GoalRecord> active_;
  /// In the order of their end.
  List<GoalRecord> ended_;
  List<WaitingRequest> waiting_;
  std::size_t size_ = 0;
  std::size_t waiting_count_ = 0;
  std::uint32_t abandoned_goals_ = 0;
};

}  // namespace detail
}  // namespace rtpskit::ros2
