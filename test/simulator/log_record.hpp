#pragma once

#include <fmt/format.h>
#include <rtpskit/core/log.hpp>
#include "cast.hpp"
#include "report.hpp"

namespace simulator {

/// Takes the library's log while it exists, so that what a status counts can be held against it.
class LogRecord {
 public:
  explicit LogRecord(Report& report) : report_{report} {
    if constexpr (has<Capability::hosted>) {
      rtpskit::set_log_level(rtpskit::LogLevel::info);
      rtpskit::set_log_handler([this](rtpskit::LogLevel level, std::string_view line) {
        report_.trace("    log      {}", line);
        report_.require(level != rtpskit::LogLevel::error, "an error was logged: {}", line);
        lines_.emplace(line);
      });
    }
  }
  LogRecord(const LogRecord&) = delete;
  LogRecord& operator=(const LogRecord&) = delete;
  ~LogRecord() {
    if constexpr (has<Capability::hosted>) {
      // Participants that still linger end with the network.
      rtpskit::set_log_level(rtpskit::LogLevel::off);
      rtpskit::set_log_handler(nullptr);
    }
  }

  /// A line names only the topic, so any endpoint of the same kind there may have logged it.
  void require(const Actor& actor, std::uint64_t count, std::string_view cause) {
    // A reader that is closing has no use for what is still on its way.
    if (!has<Capability::hosted> || count == 0 || !actor.is_alive) return;
    const std::string prefix =
        fmt::format("{} of \"topic{}\"", actor.plan.writes ? "writer" : "reader", actor.plan.topic);
    bool is_logged = false;
    for (auto line = lines_.lower_bound(prefix);
         !is_logged && line != lines_.end() && line->starts_with(prefix); ++line)
      is_logged = line->find(cause) != std::string::npos;
    report_.require(is_logged, "{} counts {} samples as {}, but has logged none", actor.name, count, cause);
  }

 private:
  Report& report_;
  std::set<std::string> lines_;
};

}  // namespace simulator
