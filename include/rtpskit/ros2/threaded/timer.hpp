#pragma once

// A `Timer` behind the lock of a threaded participant, whose function runs on the callback thread.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/threaded/node.hpp>
#include <rtpskit/ros2/time/timer.hpp>

namespace rtpskit::ros2 {

namespace detail {

class TimerState final : public PartState<Timer> {
 public:
  explicit TimerState(std::shared_ptr<Runtime> runtime) : PartState{std::move(runtime)} {}

  std::shared_ptr<std::function<void()>> function;
  /// A flag and no queue, so that calls do not pile up behind a slow callback.
  bool is_due = false;

 private:
  bool deliver_one(Lock& lock) override {
    if (!std::exchange(is_due, false)) return false;
    runtime().callbacks.invoke(lock, std::ref(*function));
    return true;
  }

  void destroy() override {
    PartState::destroy();
    function = nullptr;
  }
};

}  // namespace detail

/// A `Timer` of a `ThreadedNode`. Its function runs on the callback thread, and may block. The periods that
/// end while that thread is busy make one call together.
class ThreadedTimer final : rtpskit::detail::Handle<detail::TimerState> {
 public:
  /// The arguments are those of a `Timer`.
  template <class Function>
  ThreadedTimer(ThreadedNode& node, Duration period, Function function, TimerClock clock = TimerClock::ros)
      : Handle{node.runtime()} {
    Call call{*this};
    call->replace(call.lock(), call->function, std::move(function));
    const auto expire = [&state = *call] {
      state.is_due = true;
      state.schedule();
    };
    call->open("timer", node.plain(), period, expire, clock);
  }

  /// Stops the calls, until `reset`. Unlike the destructor, it does not wait for one that is running.
  void cancel() {
    const detail::BriefCall call{state_};
    call->is_due = false;
    call->plain->cancel();
  }

  /// Returns whether the timer is stopped.
  bool is_cancelled() const {
    const detail::BriefCall call{state_};
    return call->plain->is_cancelled();
  }

  /// Begins a new period now.
  void reset() {
    const detail::BriefCall call{state_};
    call->is_due = false;
    call->plain->reset();
  }
};

}  // namespace rtpskit::ros2
