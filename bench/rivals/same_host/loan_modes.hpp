#pragma once

// The four modes, on a rival that lends its memory and has no thread of its own.

#include <thread>
#include <utility>
#include "../rival.hpp"

namespace perf {

/// `Link` is made from the settings, the name of what it sends and the name of what it receives. It has:
/// - `matched()`;
/// - `send(fill)`, which calls `fill(bytes)` with room for one sample, and is false if there was none in
/// time;
/// - `receive(use)`, which calls `use(bytes)` for one sample, and is false if none came in about 100 ms.
template <class Link>
class LoanModes {
 public:
  explicit LoanModes(const RivalSettings& settings)
      : settings_{settings},
        measures_{settings.mode == "ping" || settings.mode == "sub"},
        link_{settings, measures_ ? ping_topic : pong_topic, measures_ ? pong_topic : ping_topic} {}

  void run() {
    const auto pause = [] { std::this_thread::sleep_for(1ms); };
    for (const auto limit = Clock::now() + 10s; !link_.matched(); pause()) {
      if (interrupted || Clock::now() > limit) throw std::runtime_error{"no match in 10 seconds"};
    }
    window_ = begin_run(settings_, pause);
    if (settings_.mode == "pub") publish();
    if (settings_.mode == "sub") subscribe();
    if (settings_.mode == "ping") ping();
    if (settings_.mode == "pong") pong();
  }

 private:
  using Bytes = std::span<std::uint8_t>;
  using View = std::span<const std::uint8_t>;

  /// The clock would be a large part of a small sample's cost, so it is read once for so many.
  static constexpr std::uint32_t samples_per_check = 16;

  static bool is_before(Clock::time_point end) { return !interrupted && Clock::now() < end; }

  static std::uint32_t seq_of(View sample) {
    std::uint32_t seq = 0;
    std::memcpy(&seq, sample.data(), sizeof seq);
    return seq;
  }

  bool send(std::uint32_t seq, bool has_baggage) {
    return link_.send([&](Bytes sample) {
      std::memcpy(sample.data(), &seq, sizeof seq);
      if (has_baggage) write_baggage(settings_, seq, sample.subspan(fixed_sample_size));
    });
  }

  void publish() {
    for (std::uint32_t seq = 0; is_before(window_.end);) {
      for (std::uint32_t left = samples_per_check; left > 0 && send(seq, true); --left) ++seq;
    }
  }

  void subscribe() {
    Tally tally{settings_};
    std::uint32_t expected = 0;
    const auto add = [&](View sample) {
      tally.add(seq_of(sample), sample.subspan(fixed_sample_size),
                std::exchange(expected, seq_of(sample) + 1));
    };
    const auto receive_until = [&](Clock::time_point end) {
      while (is_before(end)) {
        for (std::uint32_t left = samples_per_check; left > 0 && link_.receive(add);) --left;
      }
    };
    receive_until(window_.start);
    tally.start();
    receive_until(window_.end);
    say(fmt::format("{{{}}}", tally.report(Clock::now())));
  }

  void ping() {
    Latencies round_trips;
    for (std::uint32_t seq = 0; is_before(window_.end); ++seq) {
      const auto asked = Clock::now();
      if (!send(seq, false)) throw std::runtime_error{"a ping found no room"};
      const auto note = [&](View /*sample*/) {
        if (window_.contains(asked)) round_trips.add(Clock::now() - asked);
      };
      while (!link_.receive(note) && is_before(window_.end)) {
      }
    }
    say(fmt::format(R"({{"round_trips": {}, {}}})", round_trips.size(), round_trips.report("rtt")));
  }

  void pong() {
    const auto answer = [&](View sample) { send(seq_of(sample), false); };
    while (link_.receive(answer) || is_before(window_.end)) {
    }
  }

  const RivalSettings& settings_;
  bool measures_;
  Link link_;
  Window window_;
};

/// How many samples of a stream may be in flight: 16 MiB, or when tuned as few as keep both ends busy.
inline std::uint32_t depth_of(const RivalSettings& settings) {
  const bool is_tuned = settings.tuning != Tuning::none;
  return static_cast<std::uint32_t>(
      std::clamp<std::size_t>((is_tuned ? 4U << 20U : 16U << 20U) / settings.size, is_tuned ? 2 : 4, 256));
}

}  // namespace perf
