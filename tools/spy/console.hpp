#pragma once

#include <fmt/format.h>
#include <unistd.h>
#include <csignal>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <rtpskit/core/bytes.hpp>
#include <string>
#include <system_error>

/// Standard output, standard error, and the signals that end a run.
namespace rtpskit::spy {

using Json = nlohmann::ordered_json;

inline volatile std::sig_atomic_t is_stopping = 0;

/// Ctrl-C, a hang-up and a closed pipe end the run in order, so that the spy says farewell and leaves no
/// ghost.
inline void stop_on_signals() {
  // Without SA_RESTART, so that a write to a full pipe returns.
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { is_stopping = 1; };
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE}) ::sigaction(signal, &action, nullptr);
  // Under `nohup` it is ignored, and stays so.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) ::sigaction(SIGHUP, &action, nullptr);
}

/// Unbuffered, so that a pipe gets each line at once.
inline void print_line(std::string line) {
  static bool is_abandoned = false;
  line += '\n';
  for (std::string_view rest = line; !rest.empty() && !is_abandoned;) {
    const ssize_t written = ::write(STDOUT_FILENO, rest.data(), rest.size());
    if (written < 0 && errno != EINTR && errno != EPIPE)
      throw std::system_error{errno, std::generic_category(), "cannot write the output"};
    if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
    is_abandoned = !rest.empty() && is_stopping != 0;
  }
}

/// One line of printable ASCII. Bytes that are not UTF-8 become U+FFFD.
inline void print_json(const Json& value) {
  print_line(value.dump(-1, ' ', true, Json::error_handler_t::replace));
}

/// A note that nobody can read is no failure.
inline void print_note(const std::string& text) { (void)std::fprintf(stderr, "%s\n", text.c_str()); }

/// Progress, on standard error. On a terminal it replaces the last, and what is printed next overwrites it.
inline void print_status(const std::string& text) {
  if (::isatty(STDERR_FILENO) == 0) return text.empty() ? void() : print_note(text);
  (void)std::fprintf(stderr, "\x1b[K%s\r", text.c_str());
}

/// Quick enough for a stream of large samples.
inline std::string hex(ByteView bytes) {
  constexpr const char* digits = "0123456789abcdef";
  std::string text(2 * bytes.size(), '0');
  char* next = text.data();
  for (const std::uint8_t byte : bytes) {
    *next++ = digits[byte >> 4U];
    *next++ = digits[byte & 15U];
  }
  return text;
}

/// In the decimal unit that suits it, as `1.5 MB`.
inline std::string size_text(double bytes) {
  const char* unit = "B";
  for (const char* larger : {"kB", "MB", "GB"}) {
    if (bytes < 1000) break;
    bytes /= 1000;
    unit = larger;
  }
  return fmt::format("{:.1f} {}", bytes, unit);
}

inline std::string count_of(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace rtpskit::spy
