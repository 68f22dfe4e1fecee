#pragma once

// Prints a node's log as ROS's `rcutils` does, and obeys its variables for the format and the stream. Only a
// host has a console.

#include <cstdio>
#include <cstdlib>
#include <rtpskit/ros2/logging/record.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2::detail {

/// A message may hold text from the network, whose control characters would command the terminal. Line ends,
/// tabs and UTF-8 stay, but for the C1 controls, which are 0xc2 and a byte below 0xa0.
inline std::string without_controls(std::string_view message) {
  std::string text;
  unsigned char previous = 0;
  for (const char c : message) {
    const auto byte = static_cast<unsigned char>(c);
    if (previous == 0xc2 && byte >= 0x80 && byte < 0xa0) {
      text.pop_back();
      text += format("\\xc2\\x%02x", unsigned{byte});
    } else if ((byte < ' ' && c != '\n' && c != '\t') || byte == 0x7f) {
      text += format("\\x%02x", unsigned{byte});
    } else {
      text += c;
    }
    previous = byte;
  }
  return text;
}

/// Returns what a token of the format stands for, or nothing if ROS has no such token.
inline std::optional<std::string> token_text(std::string_view token, const LogRecord& record) {
  const long long nanoseconds = record.time.time_since_epoch().count();
  constexpr long long per_second = 1'000'000'000;
  if (token == "severity") return std::string{name_of(record.severity)};
  if (token == "name") return std::string{record.logger};
  if (token == "message") return without_controls(record.message);
  if (token == "time") return format("%010lld.%09lld", nanoseconds / per_second, nanoseconds % per_second);
  if (token == "time_as_nanoseconds") return format("%019lld", nanoseconds);
  if (token == "function_name") return record.where.function_name();
  if (token == "file_name") return record.where.file_name();
  if (token == "line_number") return std::to_string(record.where.line());
  return std::nullopt;
}

inline std::string console_line(std::string_view pattern, const LogRecord& record) {
  std::string line;
  while (has_char(pattern, '{')) {
    line += pop_part(pattern, '{');
    std::string_view rest = pattern;
    const auto text = has_char(rest, '}') ? token_text(pop_part(rest, '}'), record) : std::nullopt;
    line += text.value_or("{");
    if (text) pattern = rest;
  }
  return line.append(pattern) + '\n';
}

class Console {
 public:
  /// Reads the environment.
  Console() {
    if (const char* chosen = std::getenv("RCUTILS_CONSOLE_OUTPUT_FORMAT"); chosen != nullptr && *chosen != 0)
      pattern_ = chosen;
    const char* uses_stdout = std::getenv("RCUTILS_LOGGING_USE_STDOUT");
    if (uses_stdout != nullptr && std::string_view{uses_stdout} == "1") stream_ = stdout;
  }

  /// One call writes the whole line, so the lines of several threads do not mix.
  void print(const LogRecord& record) const {
    (void)std::fputs(console_line(pattern_, record).c_str(), stream_);
    (void)std::fflush(stream_);
  }

 private:
  std::string pattern_ = "[{severity}] [{time}] [{name}]: {message}";
  std::FILE* stream_ = stderr;
};

}  // namespace rtpskit::ros2::detail
