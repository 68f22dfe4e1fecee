#pragma once

// A node's logger. It joins the pieces of a line, and hands that to the console and to the node's `Rosout`.

#include <charconv>
#include <rtpskit/ros2/logging/console.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_base.hpp>

#if RTPSKIT_HOSTED
#include <sstream>
#endif

namespace rtpskit::ros2 {

/// The first piece of a line. Any text converts to it, and it notes where in the source that was.
struct LogText {
  /// Takes a literal, a string or a view.
  template <std::convertible_to<std::string_view> AnyText>
  LogText(const AnyText& first, std::source_location caller = std::source_location::current())
      : text{first}, where{caller} {}

  /// The text.
  std::string_view text;
  /// The place of the call.
  std::source_location where;
};

namespace detail {

#if RTPSKIT_HOSTED
/// ROS's own macros take a format, so one is written here by habit.
inline void warn_of_format(std::string_view first) {
  const auto is_in_text = [&](std::string_view mark) { return first.find(mark) != std::string_view::npos; };
  static std::atomic<bool> has_warned = false;
  constexpr std::array<std::string_view, 8> marks{"{}", "%d", "%s", "%f", "%u", "%l", "%z", "%."};
  if (std::ranges::none_of(marks, is_in_text) || has_warned.exchange(true)) return;
  log(LogLevel::warning, [&] {
    return '"' + printable(first) + "\" looks like a format, but a ROS logger only joins its arguments";
  });
}

template <class... Pieces>
std::string joined(std::string_view first, const Pieces&... rest) {
  warn_of_format(first);
  std::ostringstream line;
  line << std::boolalpha << first;
  const auto add = [&]<class Piece>(const Piece& piece) {
    // A stream takes the 8-bit integers for characters.
    if constexpr (std::same_as<Piece, std::uint8_t> || std::same_as<Piece, std::int8_t>) {
      line << +piece;
    } else {
      line << piece;
    }
  };
  (add(rest), ...);
  return std::move(line).str();
}
#else
/// Firmware has no streams, and their conversion of floating point alone is larger than all of rtpskit. A
/// line is cut at the size of a `Name`.
template <class... Pieces>
Name joined(const Pieces&... pieces) {
  Name line;
  const auto add = [&](std::string_view text) {
    append(line, {slice(text, 0, line.max_size() - line.size())});
  };
  const auto add_piece = [&]<class Piece>(const Piece& piece) {
    if constexpr (std::same_as<Piece, bool>) {
      add(piece ? "true" : "false");
    } else if constexpr (std::same_as<Piece, char>) {
      add({&piece, 1});
    } else if constexpr (std::integral<Piece>) {
      std::array<char, 20> digits{};
      add({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), piece).ptr});
    } else {
      static_assert(std::convertible_to<Piece, std::string_view>, "firmware logs text and integers only");
      add(piece);
    }
  };
  (add_piece(pieces), ...);
  return line;
}
#endif

/// Returns `robot.driver.motor` for the child `motor` of the node `/robot/driver`.
inline Name logger_name(std::string_view node, std::string_view child) {
  Name name;
  append(name, {slice(node, 1), child.empty() ? "" : ".", child});
  std::replace(name.data(), name.data() + name.size(), '/', '.');
  return name;
}

/// Gives a logger its calls. Each line that passes `Derived::level()` goes to `Derived::emit`.
template <class Derived>
class LogCalls {
 public:
  /// Logs a line. The pieces are joined only if the severity is logged.
  template <class... Pieces>
  void log(Severity severity, const LogText& first, const Pieces&... rest) const {
    const auto& logger = static_cast<const Derived&>(*this);
    if (severity < logger.level()) return;
    if constexpr (sizeof...(Pieces) == 0) {
      logger.emit(severity, first.text, first.where);
    } else {
      logger.emit(severity, detail::joined(first.text, rest...), first.where);
    }
  }

  /// Logs a line with the severity `debug`.
  template <class... Pieces>
  void debug(const LogText& first, const Pieces&... rest) const {
    log(Severity::debug, first, rest...);
  }
  /// Logs a line with the severity `info`.
  template <class... Pieces>
  void info(const LogText& first, const Pieces&... rest) const {
    log(Severity::info, first, rest...);
  }
  /// Logs a line with the severity `warn`.
  template <class... Pieces>
  void warn(const LogText& first, const Pieces&... rest) const {
    log(Severity::warn, first, rest...);
  }
  /// Logs a line with the severity `error`.
  template <class... Pieces>
  void error(const LogText& first, const Pieces&... rest) const {
    log(Severity::error, first, rest...);
  }
  /// Logs a line with the severity `fatal`. It does not end the program.
  template <class... Pieces>
  void fatal(const LogText& first, const Pieces&... rest) const {
    log(Severity::fatal, first, rest...);
  }
};

}  // namespace detail

/// Writes a node's log: to standard error on a host, in ROS's format, and to `/rosout` if the node has a
/// `Rosout`. A line is given in pieces, the first of which is text: `log.info("speed ", speed, " m/s")`.
class Logger final : detail::NodePart, public detail::LogCalls<Logger> {
 public:
  /// Makes the logger of `owner`, or a child of it. Its level is `info`, unless the command line sets one.
  template <class Transport>
  explicit Logger(NodeBase<Transport>& owner, std::string_view child = {})
      : NodePart{owner.entry(), detail::PartKind::other},
        name_{detail::logger_name(owner.full_name(), child)} {
    const detail::NodeArguments* arguments = registry() != nullptr ? registry()->arguments() : nullptr;
    if (arguments == nullptr) return;
    level_ = arguments->log_level(name_);
    prints_ = arguments->logs_to_console;
  }

  /// Returns the node's full name with dots for slashes, and then the child's name.
  std::string_view name() const { return name_; }
  /// Returns the lowest severity that is logged.
  Severity level() const { return level_; }
  /// Sets the lowest severity that is logged.
  void set_level(Severity level) { level_ = level; }

  /// @cond INTERNAL
  // The steps of `emit`. A threaded logger takes them one by one, so that it prints without the lock.

  /// As in ROS, a line has the system's time even in a simulation.
  detail::LogRecord record_of(Severity severity, std::string_view message,
                              const std::source_location& where) const {
    return {system_time(), severity, name_, message, where};
  }

  void print([[maybe_unused]] const detail::LogRecord& record) const {
    if constexpr (detail::is_hosted) {
      if (prints_) console_->print(record);
    }
  }

  void publish(const detail::LogRecord& record) const {
    if (auto* rosout = detail::find_part<detail::LogSink>(node)) rosout->publish(record);
  }
  /// @endcond

 private:
  friend LogCalls;

  void emit(Severity severity, std::string_view message, const std::source_location& where) const {
    const detail::LogRecord record = record_of(severity, message, where);
    print(record);
    publish(record);
  }

  Name name_;
  Severity level_ = Severity::info;
  bool prints_ = true;
  [[no_unique_address]] detail::HostOnly<detail::Console> console_;
};

}  // namespace rtpskit::ros2
