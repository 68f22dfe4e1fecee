#pragma once

// Decides whether the user's callbacks may run just now, and keeps what has to wait until they may.
//
// On a host a participant also works inside calls such as `write`, where a callback would surprise the
// caller, and slow callbacks must not keep it from its timers. Firmware runs callbacks only in `poll`, so
// its gate is always open.

#include <exception>
#include <functional>
#include <list>
#include <rtpskit/dispatch/work_queue.hpp>
#include <vector>

namespace rtpskit::detail {

/// Each state allows less than the one before it.
enum class GateState : std::uint8_t {
  open,
  /// Samples and events of endpoints wait for the next poll, so that this one gets to its timers.
  out_of_time,
  /// The participant works inside a call of the user's, such as `write`, or is closing.
  closed,
  /// That call comes from a callback, so a reader or discovery may be in the middle of its work.
  nested,
};

class HostCallbackGate {
 public:
  /// How long callbacks may take in a row. It is far below any lease or heartbeat period, and far above the
  /// resolution of a coarse clock.
  static constexpr Duration time_slice = std::chrono::milliseconds{10};

  explicit HostCallbackGate(WorkQueue& work) : work_{work} {}

  GateState state() const { return work_.is_closing() ? std::max(state_, GateState::closed) : state_; }
  /// Returns the state that was set before.
  GateState exchange_state(GateState state) { return std::exchange(state_, state); }

  /// Whether the callbacks of endpoints may run.
  bool may_call_back() const { return state() == GateState::open; }
  /// The callbacks of discovery are few, and so do not wait for the next poll.
  bool may_report_discovery() const { return state() < GateState::closed; }

  /// Whether discovery may take announcements.
  bool may_discover() const {
    if (state() != GateState::closed) return may_report_discovery();
    return work_.is_closing() || discovery_reports_.size() < max_discovery_reports;
  }

  /// Keeps an exception of `call` for the end of the poll, so that it costs no other sample.
  template <class Call>
  void guard(Call call) {
#if RTPSKIT_HOSTED && defined(__cpp_exceptions)
    try {
      call();
    } catch (...) {
      // The unwinding of a cancelled thread is no C++ exception, and must go on.
      if (std::current_exception() == nullptr) throw;
      exceptions_.push_back(std::current_exception());
      if (state_ == GateState::open) state_ = GateState::out_of_time;
    }
#else
    call();
#endif
  }

  /// The oldest exception that a callback has thrown, or null.
  std::exception_ptr take_exception() {
    if (exceptions_.empty()) return nullptr;
    std::exception_ptr oldest = exceptions_.front();
    exceptions_.erase(exceptions_.begin());
    return oldest;
  }

  /// An exception that waits to be thrown keeps the gate from opening.
  void start_time_slice() {
    state_ = exceptions_.empty() ? GateState::open : GateState::out_of_time;
    slice_end_ = work_.now + time_slice;
  }
  Instant slice_end() const { return slice_end_; }

  /// Call it after a callback may have run.
  void check_time_slice() {
    if (state_ >= GateState::closed || work_.transport().host().coarse_now() < slice_end_) return;
    state_ = GateState::out_of_time;
    work_.read_clock();
  }

  /// Takes an endpoint out of the work queue until the next poll.
  void postpone(Endpoint& endpoint) {
    postponed_.push_back(endpoint);
    if (state() == GateState::closed) endpoint.set_events_postponed();
    work_.has_postponed_callbacks = true;
  }

  /// The next poll begins with `report`.
  void postpone(std::function<void()> report) {
    if (work_.is_closing()) return;
    discovery_reports_.push_back(std::move(report));
    work_.has_postponed_callbacks = true;
  }

  /// Discovery has something to tell the user, and must run again in the next poll.
  void postpone_discovery() {
    is_discovery_postponed_ = true;
    work_.has_postponed_callbacks = true;
  }

  /// Opens the gate at the start of a poll. What had to wait comes first.
  void open() {
    if (std::exchange(work_.has_postponed_callbacks, false)) {
      while (Endpoint* endpoint = postponed_.back())
        work_.with_events.insert(work_.with_events.front(), *endpoint);
      if (std::exchange(is_discovery_postponed_, false)) work_.discovery_deadline = long_ago;
    }
    start_time_slice();
    while (!discovery_reports_.empty() && !work_.is_closing()) {
      guard(discovery_reports_.front());
      discovery_reports_.pop_front();
      check_time_slice();
    }
  }

 private:
  /// Beyond this, announcements wait for a poll, so that a program that never polls holds bounded memory.
  static constexpr std::size_t max_discovery_reports = 20'000;

  WorkQueue& work_;
  GateState state_ = GateState::open;
  bool is_discovery_postponed_ = false;
  Instant slice_end_ = never;
  List<Endpoint, HasEvents> postponed_;
  /// What discovery has found while the gate was closed, the oldest first.
  std::list<std::function<void()>> discovery_reports_;
  std::vector<std::exception_ptr> exceptions_;
};

/// The gate as the dispatcher's parts ask it. Without a host it is empty, and each answer is a constant.
class CallbackGate {
 public:
  explicit CallbackGate(WorkQueue& work) : host_{work} {}

  [[gnu::always_inline]] GateState state() const { return is_hosted ? host_->state() : GateState::open; }
  [[gnu::always_inline]] bool may_call_back() const { return !is_hosted || host_->may_call_back(); }
  [[gnu::always_inline]] bool may_discover() const { return !is_hosted || host_->may_discover(); }
  [[gnu::always_inline]] bool may_report_discovery() const {
    return !is_hosted || host_->may_report_discovery();
  }

  /// For whatever may run a callback as its last act.
  template <class Call>
  void guard(Call call) {
    if constexpr (is_hosted) return host_->guard(call);
    call();
  }

  [[gnu::always_inline]] void check_time_slice() {
    if constexpr (is_hosted) host_->check_time_slice();
  }

  HostCallbackGate& host() { return *host_; }

 private:
  [[no_unique_address]] HostOnly<HostCallbackGate> host_;
};

}  // namespace rtpskit::detail
