#pragma once

#include <rtpskit/rtpskit.hpp>
#include <workload.hpp>
#include "keyed_seq.hpp"
#include "metered_udp.hpp"

namespace perf {

struct Settings : Workload {
  /// 0 is as fast as possible.
  double rate = 0;
  bool best_effort = false;
  bool spin = false;
  bool count_repeats = false;
};

/// One run of one mode: its participant, its loop and its end.
class Session {
 public:
  Session(MeteredUdp transport, Settings chosen)
      : node{std::move(transport), {.name = "rtpskit-perf"}}, settings{std::move(chosen)} {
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
      throw std::runtime_error{interrupted ? "interrupted before any match"
                                           : "no match in 10 seconds: start the other end, with the same "
                                             "--domain and --best-effort and a --range that reaches it"};
    }
    window = begin_run(settings, [&] { run_until(Udp::now() + 1ms); });
    start = Udp::now();
  }

  bool is_running() const { return !interrupted && Udp::now() < window.end; }

  /// Polls at least once.
  template <class Done>
  void run_until(Instant limit, Done done) {
    while (true) {
      const Instant deadline = node.poll();
      if (done() || interrupted || Udp::now() >= limit) return;
      if (!settings.spin) node.transport().wait_until(std::min(deadline, limit));
    }
  }

  void run_until(Instant limit) {
    run_until(limit, [] { return false; });
  }

  /// When the sample with that index is due.
  Instant due(std::uint64_t index) const {
    if (settings.rate == 0) return start;
    return start + to_duration(std::min(static_cast<double>(index) / settings.rate,
                                        settings.warm_up + settings.seconds));
  }

  KeyedSeq make_sample() const { return {0, 0, std::vector<std::uint8_t>(settings.baggage_size(), 0xee)}; }

  /// A member of a JSON object: the share of the datagrams that came through shared memory.
  std::string report_path() {
    const UdpCounters& counters = node.transport().counters();
    return fmt::format(R"("shared_memory": {:.6f})",
                       static_cast<double>(counters.shared_memory.received) /
                           static_cast<double>(std::max<std::uint64_t>(counters.received, 1)));
  }

  Participant<MeteredUdp> node;
  Settings settings;
  /// Of the warm-up.
  Instant start;
  Window window;
};

/// Lends a sample with that much baggage.
template <class AnyWriter>
auto lend(AnyWriter& writer, std::size_t baggage_size) {
  auto loan = writer.template loan<&KeyedSeq::baggage>(baggage_size);
  if (!loan) throw std::runtime_error{to_string(loan.error())};
  return *std::move(loan);
}

}  // namespace perf
