#pragma once

#include <fmt/core.h>
#include <csignal>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/udp.hpp>
#include <stdexcept>
#include <vector>

/// The sample of `ddsperf`, whose size is 12 bytes and the baggage.
struct KeyedSeq {
  std::uint32_t seq = 0;
  std::uint32_t keyval = 0;
  std::vector<std::uint8_t> baggage;

  static constexpr std::size_t fixed_size = 12;
};
BOOST_DESCRIBE_STRUCT(KeyedSeq, (), (seq, keyval, baggage))

template <>
struct rtpskit::Topic<KeyedSeq> {
  static constexpr auto type_name = "KeyedSeq";
  using key = Key<&KeyedSeq::keyval>;
};

namespace perf {

using namespace rtpskit;
using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

struct Settings {
  std::size_t size = 32;
  double seconds = 10;
  /// 0 is as fast as possible.
  double rate = 0;
  bool best_effort = false;
};

inline volatile std::sig_atomic_t interrupted = 0;

/// One run of one mode: its participant, its loop and its end.
class Session {
 public:
  Session(Udp transport, const Settings& chosen)
      : node{std::move(transport), {.name = "rtpskit-perf"}}, settings{chosen} {
    node.on_participant_unreachable([](const ParticipantInfo& info) {
      fmt::print(stderr, "participant {} has no address in range\n", to_string(info.guid));
    });
  }

  /// The clock starts when all these have matched.
  template <class... Endpoints>
  void await_match(Endpoints&... endpoints) {
    (endpoints.on_mismatch([](const Mismatch& mismatch) { fmt::print(stderr, "{}\n", to_string(mismatch)); }),
     ...);
    bool matched = false;
    const auto note = [&](const MatchEvent& /*event*/) {
      matched = matched || ((endpoints.matched() > 0) && ...);
    };
    (endpoints.on_match(note), ...);
    run_until(Udp::now() + 10s, [&] { return matched; });
    (endpoints.on_match(nullptr), ...);
    if (!matched) {
      throw std::runtime_error{interrupted != 0
                                   ? "interrupted before any match"
                                   : "no match in 10 seconds: start the other end, with the same "
                                     "--domain and --best-effort and a --range that reaches it"};
    }
    start = Udp::now();
    end = start + std::chrono::duration_cast<Duration>(Seconds{settings.seconds});
  }

  bool is_running() const { return interrupted == 0 && Udp::now() < end; }

  /// Polls at least once.
  template <class Done>
  void run_until(Instant limit, Done done) {
    while (true) {
      const Instant deadline = node.poll();
      if (done() || interrupted != 0 || Udp::now() >= limit) return;
      node.transport().wait_until(std::min(deadline, limit));
    }
  }

  /// When the sample with that index is due.
  Instant due(std::uint64_t index) const {
    if (settings.rate == 0) return start;
    return start + std::chrono::duration_cast<Duration>(
                       Seconds{std::min(static_cast<double>(index) / settings.rate, settings.seconds)});
  }

  KeyedSeq make_sample() const {
    return {0, 0, std::vector<std::uint8_t>(settings.size - KeyedSeq::fixed_size, 0xee)};
  }

  Participant<Udp> node;
  Settings settings;
  Instant start;
  Instant end;
};

}  // namespace perf
