#pragma once

// One line of a node's log, and where lines go besides the console.

#include <rtpskit/ros2/logging/severity.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_part.hpp>
#include <source_location>

namespace rtpskit::ros2::detail {

struct LogRecord {
  Timestamp time;
  Severity severity = Severity::info;
  std::string_view logger;
  std::string_view message;
  std::source_location where;
};

/// The part of a `Rosout` that loggers call.
class LogSink : public NodePart {
 public:
  static constexpr PartKind part_kind = PartKind::rosout;

  virtual void publish(const LogRecord& record) = 0;

 protected:
  explicit LogSink(LocalNode& owner) : NodePart{owner, part_kind} {}
  ~LogSink() = default;
};

}  // namespace rtpskit::ros2::detail
