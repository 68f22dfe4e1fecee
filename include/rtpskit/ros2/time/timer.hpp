#pragma once

// Periodic timers, on ROS time or on steady time.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/time/loop_timer.hpp>
#include <rtpskit/ros2/time/time.hpp>

namespace rtpskit::ros2 {

/// What a `Timer` counts.
enum class TimerClock : std::uint8_t {
  ros,     ///< The time on `/clock` while the node has `use_sim_time`, and otherwise steady time.
  steady,  ///< Steady time, whatever a simulation does.
};

namespace detail {

/// The part of a timer that a `SimTime` tells of changes.
class TimeListener : public NodePart {
 public:
  static constexpr PartKind part_kind = PartKind::timer;

  /// `has_jumped` if the time has gone back, or has another source now.
  virtual void on_time_change(bool has_jumped) = 0;

 protected:
  explicit TimeListener(LocalNode& owner) : NodePart{owner, part_kind} {}
  ~TimeListener() = default;
};

}  // namespace detail

/// Calls a function from the participant's loop, once in each period. It does not drift, and skips the calls
/// that the loop was too late for. Each poll of the participant is linear in its timers.
class Timer final : detail::TimeListener {
 public:
  /// Starts the timer. `function()` may cancel or destroy it. A period that is not positive is the set-up
  /// error `invalid_timing`.
  template <class Transport, class Function>
  [[nodiscard]] Timer(NodeBase<Transport>& owner, Duration period, Function function,
                      TimerClock clock = TimerClock::ros)
      : TimeListener{owner.entry()},
        timer_{owner.entry(), [this] { expire(); }},
        period_{period},
        clock_{clock} {
    RTPSKIT_REQUIRE(async_calls, Function);
    owner.participant().raise(error(), "the period of a timer");
    function_.template assign<detail::has_heap>(std::move(function));
    reset();
  }

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const { return period_ > Duration::zero() ? Error::none : Error::invalid_timing; }

  /// Stops the calls, until `reset`.
  void cancel() {
    due_ = never;
    timer_.expire_at(never);
  }

  /// Returns whether the timer is stopped.
  bool is_cancelled() const { return due_ == never; }

  /// Begins a new period now.
  void reset() {
    if (error() != Error::none) return;
    due_ = detail::after(now(), period_);
    schedule();
  }

 private:
  std::optional<Timestamp> simulated() const {
    return clock_ == TimerClock::ros ? detail::simulated_time(node) : std::nullopt;
  }

  /// Simulated time is given as an `Instant` too, which is only compared with `due_`.
  Instant now() const {
    const std::optional<Timestamp> time = simulated();
    return time ? Instant{time->time_since_epoch()} : timer_.now();
  }

  void schedule() { timer_.expire_at(!simulated() ? due_ : now() >= due_ ? detail::long_ago : never); }

  void on_time_change(bool has_jumped) override {
    if (clock_ == TimerClock::ros && !is_cancelled()) has_jumped ? reset() : schedule();
  }

  void expire() {
    const Instant time = now();
    due_ = detail::after(time, period_ - std::max(time - due_, Duration::zero()) % period_);
    schedule();
    function_();
  }

  detail::LoopTimer timer_;
  detail::Callback<> function_;
  Duration period_;
  Instant due_ = never;
  TimerClock clock_;
};

}  // namespace rtpskit::ros2
