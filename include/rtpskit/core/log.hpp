#pragma once

// The log, which reports what is lost, refused or misused. A line is only built if its level is enabled, and
// goes to the user's handler or to standard error. Without the capability `hosted` nothing is logged.

#include <cstdint>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/text.hpp>
#include <string_view>

#if RTPSKIT_HOSTED
#include <atomic>
#include <cstdlib>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#endif

namespace rtpskit {

/// The severity of a line in the log.
enum class LogLevel : std::uint8_t {
  info,     ///< Something that DDS allows, but that may surprise.
  warning,  ///< Lost or refused samples, mismatches, and problems with the set-up.
  error,    ///< Misuse of the library.
  off,      ///< For `set_log_level`: nothing is logged.
};

/// Returns the name of the level.
inline std::string to_string(LogLevel level) {
  return detail::name_of(level, "info", "warning", "error", "off");
}

#if RTPSKIT_HOSTED

/// A function that receives one line of printable text, without a line ending.
using LogHandler = std::function<void(LogLevel, std::string_view)>;

namespace detail {

/// The default handler. Many endpoints can lose samples at once, and a full pipe would block the caller, so
/// it prints a bounded number of lines in each period.
class StandardErrorLog {
 public:
  /// This rate shows the start of any trouble, and takes minutes to fill a pipe that nobody reads.
  static constexpr unsigned lines_per_period = 20;
  static constexpr std::chrono::seconds period{10};

  void print(LogLevel level, std::string_view line) {
    const std::lock_guard lock{mutex_};
    if (const Instant now = std::chrono::steady_clock::now(); now >= period_end_) {
      period_end_ = now + period;
      lines_ = 0;
    }
    if (++lines_ <= lines_per_period) {
      write(level, line);
    } else if (lines_ == lines_per_period + 1) {
      write(level, "further lines are left out for up to " + std::to_string(period.count()) + " s");
    }
  }

 private:
  static void write(LogLevel level, std::string_view line) {
    (void)std::fprintf(stderr, "rtpskit %s: %.*s\n", to_string(level).c_str(), static_cast<int>(line.size()),
                       line.data());
  }

  std::mutex mutex_;
  Instant period_end_ = long_ago;
  std::uint64_t lines_ = 0;
};

struct LogState {
  std::atomic<LogLevel> level = LogLevel::warning;
  std::mutex mutex;
  /// The handler is shared, so that it can be replaced while another thread calls it.
  std::shared_ptr<const LogHandler> handler;
  StandardErrorLog standard_error;
};

/// Returns the log's state. It is never destroyed, since a static participant may log while the program
/// exits.
inline LogState& log_state() {
  alignas(LogState) static std::array<std::byte, sizeof(LogState)> memory;
  static auto* const state = new (memory.data()) LogState;
  return *state;
}

/// Hands a line to the handler. The caller has passed names from users or the network through `printable`.
inline void log_line(LogLevel level, std::string_view line) noexcept {
  LogState& state = log_state();
  std::unique_lock lock{state.mutex};
  const std::shared_ptr<const LogHandler> handler = state.handler;
  lock.unlock();
  handler != nullptr ? (*handler)(level, line) : state.standard_error.print(level, line);
}

}  // namespace detail

/// Sets the lowest level that is logged. The default is `warning`. Any thread may call it.
template <class Dependent = void>
void set_log_level(LogLevel level) {
  static_assert(detail::enabled<Capability::hosted, Dependent>,
                "there is no log: add `hosted` to RTPSKIT_CAPABILITIES");
  detail::log_state().level = level;
}

/// Sends the lines of all participants to `handler`, or again to standard error if it is `nullptr`. The
/// handler runs inside the library's calls, on their threads, so it must neither throw nor use a participant.
template <class Dependent = void>
void set_log_handler(LogHandler handler) {
  static_assert(detail::enabled<Capability::hosted, Dependent>,
                "there is no log: add `hosted` to RTPSKIT_CAPABILITIES");
  auto shared = handler ? std::make_shared<const LogHandler>(std::move(handler)) : nullptr;
  const std::lock_guard lock{detail::log_state().mutex};
  detail::log_state().handler.swap(shared);
}

#endif

namespace detail {

/// Logs the text that `make_line()` returns. Without `hosted`, `make_line` is never called or linked.
template <class MakeLine>
void log([[maybe_unused]] LogLevel level, [[maybe_unused]] MakeLine make_line) {
#if RTPSKIT_HOSTED
  if constexpr (is_hosted) {
    if (level >= log_state().level.load(std::memory_order_relaxed)) log_line(level, make_line());
  }
#endif
}

/// Returns whether a counter has passed a power of ten. Logging only then keeps a lasting fault from flooding
/// the log.
constexpr bool is_worth_logging(std::uint64_t before, std::uint64_t after) {
  std::uint64_t next = 1;
  while (next <= before && next <= UINT64_MAX / 10) next *= 10;
  return before < next && after >= next;
}

/// Logs a counter that has just risen by one, if it has reached a power of ten. `make_text()` returns the
/// words after the number.
template <class MakeText>
void log_count(LogLevel level, std::uint64_t count, MakeText make_text) {
  if constexpr (is_hosted) {
    if (is_worth_logging(count - 1, count))
      log(level, [&] { return std::to_string(count) + ' ' + make_text(); });
  }
}

/// Calls a user's function where its exception has nobody to go to. Returns false if it has thrown, which is
/// logged after what `describe_caller()` returns. Without `hosted` it catches nothing.
template <class Function, class Describe>
bool call_and_log(Function function, [[maybe_unused]] Describe describe_caller) {
#if RTPSKIT_HOSTED && defined(__cpp_exceptions)
  const auto report = [&](const std::string& what) {
    log(LogLevel::error, [&] { return describe_caller() + " threw " + what; });
    return false;
  };
  try {
    function();
  } catch (const std::exception& thrown) {
    return report('"' + printable(thrown.what()) + '"');
  } catch (...) {
    // The unwinding of a cancelled thread is no C++ exception, and must go on.
    if (std::current_exception() == nullptr) throw;
    return report("an exception of unknown type");
  }
#else
  function();
#endif
  return true;
}

/// Ends the program, for misuse that cannot be made safe. Under an operating system it first logs the cause.
[[noreturn]] inline void fail([[maybe_unused]] const char* cause) {
#if RTPSKIT_HOSTED
  log_line(LogLevel::error, cause);
  std::abort();
#else
  __builtin_trap();
#endif
}

}  // namespace detail
}  // namespace rtpskit
