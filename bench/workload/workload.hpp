#pragma once

// The work that every contender does, and its measurement. Nothing here depends on a middleware.

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace perf {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline Clock::duration to_duration(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(Seconds{seconds});
}

/// A sample of `ddsperf` is this and its baggage.
inline constexpr std::size_t fixed_sample_size = 12;

inline constexpr auto reliable_topic = "DDSPerfRDataKS";
inline constexpr auto best_effort_topic = "DDSPerfUDataKS";
inline constexpr auto ping_topic = "RtpskitPerfPing";
inline constexpr auto pong_topic = "RtpskitPerfPong";
inline constexpr auto control_topic = "RtpskitPerfControl";

using OnSample = std::function<void(std::uint32_t seq, std::span<const std::uint8_t> baggage)>;

struct Workload {
  std::string mode;
  std::size_t size = 32;
  double seconds = 10;
  double warm_up = 0;
  bool cue = false;
  bool check = false;
  bool control = false;
  /// Each sample of a stream is sent by its own write, and waits for no other.
  bool unbatched = false;
  /// Samples are filled and read where the middleware keeps them.
  bool loan = false;
  /// Every byte of a stream is written and read.
  bool fill = false;

  std::size_t baggage_size() const { return size - fixed_sample_size; }
};

inline std::atomic<bool> interrupted = false;
inline std::atomic<bool> cued = false;

inline void handle_signals() {
  for (const int signal : {SIGINT, SIGTERM})
    (void)std::signal(signal, [](int /*signal*/) { interrupted = true; });
  (void)std::signal(SIGUSR1, [](int /*signal*/) { cued = true; });
}

inline void say(std::string_view line) {
  fmt::print("{}\n", line);
  (void)std::fflush(stdout);
}

/// The time that is measured.
struct Window {
  bool contains(Clock::time_point time) const { return start <= time && time < end; }

  Clock::time_point start = Clock::time_point::max();
  Clock::time_point end = Clock::time_point::max();
};

/// Call this once matched. `pause()` lets a moment pass.
template <class Pause>
Window begin_run(const Workload& workload, Pause pause) {
  if (workload.cue) {
    say("matched");
    const auto limit = Clock::now() + 30s;
    while (!cued) {
      if (interrupted || Clock::now() > limit) throw std::runtime_error{"no cue came"};
      pause();
    }
  }
  const auto start = Clock::now() + to_duration(workload.warm_up);
  return {start, start + to_duration(workload.seconds)};
}

/// Every fragment of a sample holds a mark that depends on the sample's number and its own place.
inline constexpr std::size_t mark_distance = 1024;

inline std::uint8_t mark(std::uint32_t seq, std::size_t offset) {
  return static_cast<std::uint8_t>(seq + offset / mark_distance);
}

inline void put_marks(std::uint32_t seq, std::span<std::uint8_t> baggage) {
  for (std::size_t at = 0; at < baggage.size(); at += mark_distance) baggage[at] = mark(seq, at);
  if (!baggage.empty()) baggage.back() = mark(seq, baggage.size() - 1);
}

inline bool has_marks(std::uint32_t seq, std::span<const std::uint8_t> baggage) {
  for (std::size_t at = 0; at < baggage.size(); at += mark_distance) {
    if (baggage[at] != mark(seq, at)) return false;
  }
  return baggage.empty() || baggage.back() == mark(seq, baggage.size() - 1);
}

inline void write_baggage(const Workload& workload, std::uint32_t seq, std::span<std::uint8_t> baggage) {
  if (!workload.fill) return put_marks(seq, baggage);
  std::ranges::fill(baggage, mark(seq, 0));
}

inline bool is_intact(const Workload& workload, std::uint32_t seq, std::span<const std::uint8_t> baggage) {
  if (baggage.size() != workload.baggage_size()) return false;
  if (!workload.fill || baggage.empty()) return has_marks(seq, baggage);
  // The C library compares with the widest instructions, however each contender was compiled.
  constexpr std::size_t piece = 4096;
  std::array<std::uint8_t, piece> expected;  // NOLINT(*-member-init): the next line fills what is used.
  std::memset(expected.data(), mark(seq, 0), std::min(piece, baggage.size()));
  for (std::size_t at = 0; at < baggage.size(); at += piece) {
    if (std::memcmp(&baggage[at], expected.data(), std::min(piece, baggage.size() - at)) != 0) return false;
  }
  return true;
}

/// One thread adds to it, at the cost of a plain integer, and any may read it.
class Counter {
 public:
  void operator+=(std::uint64_t more) { value_.store(get() + more, std::memory_order_relaxed); }
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

/// Counts and checks the samples of a stream.
class Tally {
 public:
  explicit Tally(const Workload& workload) : workload_{workload} {}

  /// `expected` is the number that this sample's writer should send next.
  void add(std::uint32_t seq, std::span<const std::uint8_t> baggage, std::uint32_t expected) {
    samples_ += 1;
    bytes_ += fixed_sample_size + baggage.size();
    lost_ += seq - expected;
    if (workload_.check && !is_intact(workload_, seq, baggage)) corrupt_ += 1;
  }

  std::uint64_t samples() const { return samples_.get(); }

  /// Rates count from here.
  void start() {
    started_ = Clock::now();
    samples_before_ = samples();
    bytes_before_ = bytes_.get();
  }

  /// Members of a JSON object.
  std::string report(Clock::time_point end) const {
    const double per_second = end > started_ ? 1 / Seconds{end - started_}.count() : 0;
    return fmt::format(
        R"("samples": {}, "lost": {}, "corrupt": {}, "samples_per_s": {:.1f}, "mb_per_s": {:.6f})", samples(),
        lost_.get(), corrupt_.get(), static_cast<double>(samples() - samples_before_) * per_second,
        static_cast<double>(bytes_.get() - bytes_before_) / 1e6 * per_second);
  }

 private:
  const Workload& workload_;
  Counter samples_;
  Counter bytes_;
  Counter lost_;
  Counter corrupt_;
  Clock::time_point started_;
  std::uint64_t samples_before_ = 0;
  std::uint64_t bytes_before_ = 0;
};

class Latencies {
 public:
  void add(std::chrono::duration<float, std::micro> latency) { microseconds_.push_back(latency.count()); }
  std::size_t size() const { return microseconds_.size(); }

  /// Members of a JSON object.
  std::string report(std::string_view name) {
    if (microseconds_.empty()) throw std::runtime_error{"nothing came that could be timed"};
    std::ranges::sort(microseconds_);
    const auto percentile = [&](std::size_t rank) { return microseconds_[(size() * rank + 99) / 100 - 1]; };
    return fmt::format(R"("{0}_p50_us": {1:.2f}, "{0}_p99_us": {2:.2f})", name, percentile(50),
                       percentile(99));
  }

 private:
  std::vector<float> microseconds_;
};

/// A control sample's baggage is the time at which it was due, so a writer that blocks hides no delay.
/// That takes one monotonic clock for both ends, which network namespaces share.
inline constexpr Clock::duration control_period = 10ms;
inline constexpr std::size_t control_baggage_size = sizeof(Clock::time_point);

inline void put_due_time(Clock::time_point due, std::span<std::uint8_t> baggage) {
  std::memcpy(baggage.data(), &due, control_baggage_size);
}

class ControlDelays {
 public:
  void add(std::span<const std::uint8_t> baggage, const Window& window) {
    if (baggage.size() != control_baggage_size) return;
    std::memcpy(&newest_, baggage.data(), control_baggage_size);
    if (window.contains(newest_)) delays_.add(Clock::now() - newest_);
  }

  /// Those that are still on their way count with their age.
  std::string report(const Window& window) {
    const auto now = Clock::now();
    for (auto due = std::max(newest_ + control_period, window.start); due < std::min(now, window.end);
         due += control_period)
      delays_.add(now - due);
    return delays_.report("control");
  }

 private:
  Latencies delays_;
  Clock::time_point newest_;
};

}  // namespace perf
