#pragma once

#include <workload.hpp>

namespace ordinary {

/// The most that a stock Linux kernel lets a socket ask for, in either direction.
inline constexpr int stock_buffer_size = 212'992;

/// A sample begins with the time at which it was written.
inline constexpr std::size_t least_size = perf::fixed_sample_size + perf::control_baggage_size;

/// What the writing program does about its event loop between two rounds of writes.
enum class Pause : std::uint8_t {
  sleep,  ///< It never runs the loop.
  poll,   ///< It runs what is ready, and then sleeps.
  run,    ///< It runs the loop for the whole time.
};

/// One program, of which this process is the writing or the reading end. Times are in seconds.
struct Settings {
  std::string mode;
  /// Of the one interface that a peer is to use.
  std::string address;
  bool threaded = false;

  std::size_t topics = 1;
  std::size_t size = least_size;
  /// 0 keeps all.
  std::uint32_t depth = 0;
  bool best_effort = false;

  bool skips_match = false;
  double computing = 0;
  std::uint32_t rounds = 1;
  /// Samples of each topic in a round.
  std::uint32_t burst = 1;
  Pause pause = Pause::sleep;
  double period = 0;
  /// How long the writer waits for acknowledgement before it returns from `main`.
  double last_wait = 0;
  /// How long the reader's callback takes.
  double callback = 0;

  std::size_t baggage_size() const { return size - perf::fixed_sample_size; }
  std::size_t samples() const { return topics * rounds * burst; }
};

/// Each implementation has its own.
void run(const Settings& settings);

}  // namespace ordinary
