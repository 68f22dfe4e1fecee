#pragma once

// The four modes, on any DDS. Readers do their work in a listener, which spares a switch of threads.

#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include "rival.hpp"

namespace perf {

/// All are reliable.
enum class Traffic : std::uint8_t {
  stream,      ///< Keep-all, and batched when tuned, unless the workload is unbatched.
  control,     ///< Keep-all.
  round_trip,  ///< Keep-last 1.
};

/// `Dds` is made from the settings, and has:
/// - `Writer{dds, topic, traffic, baggage_size}`, with `matched()`, `baggage()` and `write(seq)`, which is
///   false after a timeout;
/// - `Reader{dds, topic, traffic, on_sample}`, with `matched()`.
template <class Dds>
class DdsModes {
 public:
  explicit DdsModes(const RivalSettings& settings) : settings_{settings}, dds_{settings} {}

  void run() {
    if (settings_.mode == "pub") publish();
    if (settings_.mode == "sub") subscribe();
    if (settings_.mode == "ping") ping();
    if (settings_.mode == "pong") pong();
  }

 private:
  using Writer = typename Dds::Writer;
  using Reader = typename Dds::Reader;

  static void pause() { std::this_thread::sleep_for(1ms); }

  static void sleep_until(Clock::time_point time) {
    while (!interrupted && Clock::now() < time)
      std::this_thread::sleep_until(std::min(time, Clock::now() + 100ms));
  }

  template <class Matched>
  void begin(Matched matched) {
    for (const auto limit = Clock::now() + 10s; !matched(); pause()) {
      if (interrupted || Clock::now() > limit) throw std::runtime_error{"no match in 10 seconds"};
    }
    const Window window = begin_run(settings_, pause);
    const std::lock_guard lock{mutex_};
    window_ = window;
  }

  bool is_running() const { return !interrupted && Clock::now() < window_.end; }

  void publish() {
    Writer writer{dds_, reliable_topic, Traffic::stream, settings_.baggage_size()};
    std::optional<Writer> control;
    if (settings_.control) control.emplace(dds_, control_topic, Traffic::control, control_baggage_size);
    begin([&] { return writer.matched() && (!control || control->matched()); });
    // The stream's writes block, so the control topic needs a thread.
    const std::jthread controller{[&] {
      for (auto due = Clock::now(); control && is_running(); due += control_period) {
        sleep_until(due);
        put_due_time(due, control->baggage());
        while (!control->write(0) && is_running()) pause();
      }
    }};
    for (std::uint32_t seq = 0; seq % 256 != 0 ? !interrupted : is_running(); ++seq) {
      put_marks(seq, writer.baggage());
      while (!writer.write(seq)) {
        if (!is_running()) return;
      }
    }
  }

  void subscribe() {
    Tally tally{settings_};
    ControlDelays delays;
    std::optional<std::uint32_t> expected;
    Reader reader{dds_, reliable_topic, Traffic::stream, [&](std::uint32_t seq, auto baggage) {
                    tally.add(seq, baggage, std::exchange(expected, seq + 1).value_or(seq));
                  }};
    std::optional<Reader> control;
    if (settings_.control) {
      control.emplace(dds_, control_topic, Traffic::control, [&](std::uint32_t /*seq*/, auto baggage) {
        const std::lock_guard lock{mutex_};
        delays.add(baggage, window_);
      });
    }
    begin([&] { return reader.matched() && (!control || control->matched()); });
    sleep_until(window_.start);
    tally.start();
    sleep_until(window_.end);
    const std::string stream = tally.report(Clock::now());
    const std::lock_guard lock{mutex_};
    say(fmt::format("{{{}{}}}", stream, control ? ", " + delays.report(window_) : ""));
  }

  void ping() {
    Writer writer{dds_, ping_topic, Traffic::round_trip, settings_.baggage_size()};
    Latencies round_trips;
    Clock::time_point asked;
    const auto ask = [&](std::uint32_t seq) {
      asked = Clock::now();
      if (asked < window_.end) writer.write(seq);
    };
    Reader reader{dds_, pong_topic, Traffic::round_trip, [&](std::uint32_t seq, auto /*baggage*/) {
                    const auto answered = Clock::now();
                    const std::lock_guard lock{mutex_};
                    if (window_.contains(asked)) round_trips.add(answered - asked);
                    ask(seq + 1);
                  }};
    begin([&] { return writer.matched() && reader.matched(); });
    ask(0);
    sleep_until(window_.end);
    const std::lock_guard lock{mutex_};
    say(fmt::format(R"({{"round_trips": {}, {}}})", round_trips.size(), round_trips.report("rtt")));
  }

  void pong() {
    Writer writer{dds_, pong_topic, Traffic::round_trip, settings_.baggage_size()};
    Reader reader{dds_, ping_topic, Traffic::round_trip,
                  [&](std::uint32_t seq, auto /*baggage*/) { writer.write(seq); }};
    begin([&] { return writer.matched() && reader.matched(); });
    sleep_until(window_.end);
  }

  const RivalSettings& settings_;
  Dds dds_;
  /// For what listeners share with the main thread.
  std::mutex mutex_;
  Window window_;
};

}  // namespace perf
