#pragma once

// A `Clock` behind the lock of a threaded participant.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/threaded/node.hpp>
#include <rtpskit/ros2/time/time.hpp>

namespace rtpskit::ros2 {

/// A `Clock` of a `ThreadedNode`, for any number of threads.
class ThreadedClock final : rtpskit::detail::Handle<detail::PassiveState<Clock>> {
 public:
  /// Makes a clock that follows `node` for as long as that exists.
  explicit ThreadedClock(ThreadedNode& node) : Handle{node.runtime()} {
    const Call call{*this};
    call->open("clock", node.plain());
  }

  /// Returns the ROS time.
  Timestamp now() const {
    const detail::BriefCall call{state_};
    return call->plain->now();
  }

  /// Returns the ROS time in the form for a message's header.
  Time stamp() const { return Time::of(now()); }

  /// Returns whether the time comes from `/clock`.
  bool is_simulated() const {
    const detail::BriefCall call{state_};
    return call->plain->is_simulated();
  }
};

}  // namespace rtpskit::ros2
