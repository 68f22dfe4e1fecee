#pragma once

#include <exception>
#include <functional>
#include <list>
#include <rtpskit/core/capabilities.hpp>
#include <rtpskit/core/time.hpp>
#include <vector>

namespace rtpskit::detail {

/// Whether the user's callbacks may run just now.
struct CallbackGate {
  enum class State : std::uint8_t {
    open,
    /// Samples and events of endpoints wait for the next poll, so that this one gets to its timers.
    out_of_time,
    /// The participant works inside a call of the user's, such as `write`, or is closing.
    shut,
    /// That call comes from a callback, so a reader or discovery may be in the middle of its work.
    nested,
  };

  /// How long callbacks may take in a row. Far below any lease or heartbeat period, and far above the
  /// resolution of a coarse clock.
  static constexpr Duration time_slice = std::chrono::milliseconds{10};

  /// Beyond this, announcements wait for a poll, so that a program that never polls holds bounded memory.
  static constexpr std::size_t max_discovery_reports = 20'000;

  /// Keeps an exception of `call` for the end of the poll, so that it costs no other sample.
  template <class Call>
  void guard(Call call) {
#if RTPSKIT_HOSTED && defined(__cpp_exceptions)
    try {
      call();
    } catch (...) {
      // The unwinding of a cancelled thread is no C++ exception, and must go on.
      if (std::current_exception() == nullptr) throw;
      exceptions.push_back(std::current_exception());
      if (state == State::open) state = State::out_of_time;
    }
#else
    call();
#endif
  }

  /// The oldest, or null.
  std::exception_ptr take_exception() {
    if (exceptions.empty()) return nullptr;
    std::exception_ptr oldest = exceptions.front();
    exceptions.erase(exceptions.begin());
    return oldest;
  }

  State state = State::open;
  Instant slice_end = never;
  /// What discovery has found while the gate was shut, the oldest first.
  std::list<std::function<void()>> discovery_reports;
  std::vector<std::exception_ptr> exceptions;
};

}  // namespace rtpskit::detail
