#pragma once

// The two ends of an ordinary program, on any implementation.
//
// `Node` is made from the settings, and has `poll()` and `run_for(time)`, which on an implementation with its
// own threads do nothing but let the time pass. It also has:
// - `Writer{node, topic, settings}`, with `matched()`, `baggage()`, `wait_acknowledged(time)` and
// `write(seq)`,
//   which is false if there was no room in time;
// - `Reader{node, topic, settings, on_sample}`.

#include <fmt/ranges.h>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include "settings.hpp"

namespace ordinary {

using namespace std::chrono_literals;
using perf::Clock;
using perf::interrupted;
using perf::to_duration;
using Microseconds = std::chrono::duration<double, std::micro>;

/// Each end gives up after this long, whatever the other does.
inline constexpr Clock::duration longest_run = 120s;

/// For an implementation with its own threads.
struct WithoutLoop {
  static void poll() {}
  static void run_for(Clock::duration time) { std::this_thread::sleep_for(time); }
};

inline std::string topic_name(std::size_t index) { return fmt::format("RtpskitOrdinary{}", index); }

template <class Node>
class Publisher {
 public:
  explicit Publisher(const Settings& settings) : settings_{settings}, node_{settings} {
    for (std::size_t index = 0; index < settings.topics; ++index)
      writers_.emplace_back(node_, topic_name(index).c_str(), settings);
  }

  void run() {
    if (!settings_.skips_match) await_match();
    std::this_thread::sleep_for(to_duration(settings_.computing));
    for (std::uint32_t round = 0; round < settings_.rounds && is_running(); ++round) {
      for (std::uint32_t count = 0; count < settings_.burst; ++count) {
        for (Writer& writer : writers_) write(writer);
      }
      pause();
    }
    if (settings_.last_wait > 0) {
      for (Writer& writer : writers_) writer.wait_acknowledged(to_duration(settings_.last_wait));
    }
    perf::say(fmt::format(R"({{"samples": {}, "refused": {}, "longest_write_us": {:.0f}}})",
                          settings_.samples(), refused_, Microseconds{longest_write_}.count()));
  }

 private:
  using Writer = typename Node::Writer;

  bool is_running() const { return !interrupted && Clock::now() < end_; }

  void await_match() {
    const auto limit = Clock::now() + 20s;
    while (!std::ranges::all_of(writers_, [](Writer& writer) { return writer.matched(); })) {
      if (interrupted || Clock::now() > limit) throw std::runtime_error{"no match in 20 seconds"};
      node_.run_for(10ms);
    }
    // DDS does not promise that the reader has matched too, and would lose what is written before it has.
    node_.run_for(500ms);
  }

  /// A keep-all program tries again when there is no room. A keep-last one goes on to its next sample.
  void write(Writer& writer) {
    const std::uint32_t seq = next_seq_++;
    perf::put_marks(seq, writer.baggage().subspan(perf::control_baggage_size));
    const auto start = Clock::now();
    perf::put_due_time(start, writer.baggage());
    while (!writer.write(seq)) {
      if (settings_.depth > 0 || !is_running()) {
        ++refused_;
        break;
      }
      node_.run_for(10ms);
    }
    longest_write_ = std::max(longest_write_, Clock::now() - start);
  }

  void pause() {
    const Clock::duration period = to_duration(settings_.period);
    if (settings_.pause == Pause::run) return node_.run_for(period);
    if (settings_.pause == Pause::poll) node_.poll();
    std::this_thread::sleep_for(period);
  }

  const Settings& settings_;
  Clock::time_point end_ = Clock::now() + longest_run;
  Node node_;
  std::deque<Writer> writers_;
  std::uint32_t next_seq_ = 0;
  std::uint32_t refused_ = 0;
  Clock::duration longest_write_{};
};

/// The delay of each sample that arrived whole, from the call of `write` to the callback. That takes one
/// monotonic clock for both ends, which network namespaces share. Any thread may use it.
class Arrivals {
 public:
  explicit Arrivals(const Settings& settings) : settings_{settings} {}

  void add(std::uint32_t seq, std::span<const std::uint8_t> baggage) {
    const auto now = Clock::now();
    const std::lock_guard lock{mutex_};
    const bool is_whole = seq < settings_.samples() && baggage.size() == settings_.baggage_size() &&
                          perf::has_marks(seq, baggage.subspan(perf::control_baggage_size));
    if (!is_whole) {
      ++corrupt_;
      return;
    }
    Clock::time_point written;
    std::memcpy(&written, baggage.data(), sizeof written);
    if (!delays_.try_emplace(seq, now - written).second) ++repeated_;
  }

  std::size_t size() const {
    const std::lock_guard lock{mutex_};
    return delays_.size();
  }

  std::string report() const {
    const std::lock_guard lock{mutex_};
    std::vector<double> microseconds;
    microseconds.reserve(delays_.size());
    for (const auto& [seq, delay] : delays_) microseconds.push_back(delay.count());
    return fmt::format(R"({{"corrupt": {}, "repeated": {}, "delays_us": [{:.0f}]}})", corrupt_, repeated_,
                       fmt::join(microseconds, ", "));
  }

 private:
  const Settings& settings_;
  mutable std::mutex mutex_;
  std::map<std::uint32_t, Microseconds> delays_;
  std::uint32_t corrupt_ = 0;
  std::uint32_t repeated_ = 0;
};

/// SIGUSR1 says that the writer has ended. The reader then goes on for as long as samples keep coming.
template <class Node>
void subscribe(const Settings& settings) {
  Arrivals arrivals{settings};
  Node node{settings};
  std::deque<typename Node::Reader> readers;
  for (std::size_t index = 0; index < settings.topics; ++index) {
    readers.emplace_back(node, topic_name(index).c_str(), settings,
                         [&](std::uint32_t seq, std::span<const std::uint8_t> baggage) {
                           arrivals.add(seq, baggage);
                           std::this_thread::sleep_for(to_duration(settings.callback));
                         });
  }
  node.run_for(100ms);
  perf::say("ready");
  for (const auto end = Clock::now() + longest_run; !perf::cued; node.run_for(50ms)) {
    if (interrupted || Clock::now() > end) throw std::runtime_error{"the writer did not end"};
  }
  for (std::size_t seen = arrivals.size(); seen < settings.samples(); seen = arrivals.size()) {
    node.run_for(1s);
    if (arrivals.size() == seen) break;
  }
  perf::say(arrivals.report());
}

template <class Node>
void run_end(const Settings& settings) {
  settings.mode == "pub" ? Publisher<Node>{settings}.run() : subscribe<Node>(settings);
}

}  // namespace ordinary
