#pragma once

#include <algorithm>
#include <random>
#include "session.hpp"

namespace perf {

inline constexpr auto ping_topic = "RtpskitPerfPing";
inline constexpr auto pong_topic = "RtpskitPerfPong";

template <class Reliability>
void ping(Session& session) {
  Writer<KeyedSeq, KeepLast<1>, Reliability, Udp> writer{session.node, ping_topic};
  Reader<KeyedSeq, KeepLast<1>, Reliability, Udp> reader{session.node, pong_topic};
  KeyedSeq sample = session.make_sample();
  // Tells this process's answers from those to another ping.
  sample.keyval = std::random_device{}();
  std::optional<Instant> answered;
  reader.on_sample([&](const KeyedSeq& answer, const SampleInfo& /*info*/) {
    if (answer.keyval == sample.keyval && answer.seq == sample.seq && !answered) answered = Udp::now();
  });
  session.await_match(writer, reader);

  std::vector<float> microseconds;
  std::uint64_t unanswered = 0;
  for (std::uint64_t sent = 0; session.is_running(); ++sent) {
    ++sample.seq;
    answered.reset();
    const Instant asked = Udp::now();
    if (const auto result = writer.write(sample); !result)
      throw std::runtime_error{to_string(result.error())};
    // The other end may not have matched yet, and best effort may lose either half.
    const Duration patience = microseconds.empty() || session.settings.best_effort ? 100ms : 1s;
    session.run_until(asked + patience, [&] { return answered.has_value(); });
    if (answered) microseconds.push_back(std::chrono::duration<float, std::micro>{*answered - asked}.count());
    if (!answered && !microseconds.empty()) ++unanswered;
    if (session.settings.rate != 0) session.run_until(session.due(sent + 1), [] { return false; });
  }
  if (microseconds.empty()) throw std::runtime_error{"no ping was answered"};

  std::ranges::sort(microseconds);
  const auto percentile = [&](std::size_t rank) {
    return microseconds[(microseconds.size() * rank + 99) / 100 - 1];
  };
  fmt::print("{{\"round_trips\": {}, \"unanswered\": {}, \"rtt_p50_us\": {:.2f}, \"rtt_p99_us\": {:.2f}}}\n",
             microseconds.size(), unanswered, percentile(50), percentile(99));
}

template <class Reliability>
void pong(Session& session) {
  Writer<KeyedSeq, KeepLast<1>, Reliability, Udp> writer{session.node, pong_topic};
  Reader<KeyedSeq, KeepLast<1>, Reliability, Udp> reader{session.node, ping_topic};
  std::uint64_t answered = 0;
  reader.on_sample([&](const KeyedSeq& sample, const SampleInfo& /*info*/) {
    if (writer.write(sample)) ++answered;
  });
  session.await_match(writer, reader);
  session.run_until(session.end, [] { return false; });
  fmt::print("{{\"answered\": {}}}\n", answered);
}

}  // namespace perf
