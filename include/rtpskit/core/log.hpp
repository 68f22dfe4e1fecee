#pragma once

#include <cstdint>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/text.hpp>
#include <string_view>

#if RTPSKIT_HOSTED
#include <atomic>
#include <cstdlib>
#include <functional>
#include <memory>
#include <mutex>
#endif

namespace rtpskit {

/// `info` is for what DDS allows but may surprise, `warning` for lost or refused samples, mismatches and
/// set-up, and `error` for misuse.
enum class LogLevel : std::uint8_t { info, warning, error, off };

inline std::string to_string(LogLevel level) {
  return detail::name_of(level, "info", "warning", "error", "off");
}

#if RTPSKIT_HOSTED

/// Gets one line of printable text, without its line end.
using LogHandler = std::function<void(LogLevel, std::string_view)>;

namespace detail {

/// The default handler. Many endpoints can lose samples at once, and a full pipe would block the caller, so
/// it prints a bounded number of lines in each period.
class StandardErrorLog {
 public:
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
  /// Shared, so that it can be replaced while another thread calls it.
  std::shared_ptr<const LogHandler> handler;
  StandardErrorLog standard_error;
};

/// Never destroyed, since a participant may be a static object too.
inline LogState& log_state() {
  alignas(LogState) static std::array<std::byte, sizeof(LogState)> memory;
  static auto* const state = new (memory.data()) LogState;
  return *state;
}

/// The caller passes names from users or the network through `printable`.
inline void log_line(LogLevel level, std::string_view line) noexcept {
  LogState& state = log_state();
  std::unique_lock lock{state.mutex};
  const std::shared_ptr<const LogHandler> handler = state.handler;
  lock.unlock();
  handler != nullptr ? (*handler)(level, line) : state.standard_error.print(level, line);
}

}  // namespace detail

/// Lines below `level` are not made. The default is `warning`. From any thread.
inline void set_log_level(LogLevel level) { detail::log_state().level = level; }

/// Takes the lines of all participants, in place of standard error; `nullptr` goes back to that. The handler
/// runs inside the library's calls, on their threads, so it must neither throw nor use a participant.
inline void set_log_handler(LogHandler handler) {
  auto shared = handler ? std::make_shared<const LogHandler>(std::move(handler)) : nullptr;
  const std::lock_guard lock{detail::log_state().mutex};
  detail::log_state().handler.swap(shared);
}

#endif

namespace detail {

/// Logs what `make_line()` returns. Firmware compiles none of it.
template <class MakeLine>
void log([[maybe_unused]] LogLevel level, [[maybe_unused]] MakeLine make_line) {
#if RTPSKIT_HOSTED
  if (level >= log_state().level.load(std::memory_order_relaxed)) log_line(level, make_line());
#endif
}

/// Whether a counter's rise deserves a line: its first does, and then each tenfold.
constexpr bool is_worth_logging(std::uint64_t before, std::uint64_t after) {
  std::uint64_t next = 1;
  while (next <= before && next <= UINT64_MAX / 10) next *= 10;
  return before < next && after >= next;
}

/// Logs a count that has just risen by one, if that deserves a line. `make_text()` returns what follows it.
template <class MakeText>
void log_count(LogLevel level, std::uint64_t count, MakeText make_text) {
  if constexpr (is_hosted) {
    if (is_worth_logging(count - 1, count))
      log(level, [&] { return std::to_string(count) + ' ' + make_text(); });
  }
}

/// For misuse that cannot be made safe. On a host it says why.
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
