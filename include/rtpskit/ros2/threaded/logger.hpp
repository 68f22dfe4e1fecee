#pragma once

// A `Logger` behind the lock of a threaded participant.

#include <atomic>
#include <rtpskit/ros2/logging/logger.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/threaded/node.hpp>

namespace rtpskit::ros2 {

/// A `Logger` of a `ThreadedNode`, for any number of threads. A line is joined and printed without the
/// participant's lock, so a console that blocks holds up only the threads that log.
class ThreadedLogger final : rtpskit::detail::Handle<detail::PassiveState<Logger>>,
                             public detail::LogCalls<ThreadedLogger> {
 public:
  /// The arguments are those of a `Logger`.
  explicit ThreadedLogger(ThreadedNode& node, std::string_view child = {}) : Handle{node.runtime()} {
    const Call call{*this};
    call->open("logger", node.plain(), child);
    level_ = call->plain->level();
  }

  /// As `Logger::name`.
  std::string_view name() const { return state_->plain->name(); }
  /// Returns the lowest severity that is logged.
  Severity level() const { return level_; }
  /// Sets the lowest severity that is logged.
  void set_level(Severity level) { level_ = level; }

 private:
  friend LogCalls;

  void emit(Severity severity, std::string_view message, const std::source_location& where) const {
    const Logger& plain = *state_->plain;
    detail::LogRecord record;
    {
      const detail::BriefCall call{state_};
      record = plain.record_of(severity, message, where);
      plain.publish(record);
    }
    plain.print(record);
  }

  /// A line below the level takes no lock.
  std::atomic<Severity> level_ = Severity::info;
};

}  // namespace rtpskit::ros2
