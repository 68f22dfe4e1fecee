#pragma once

#include <random>
#include "session.hpp"

namespace perf {

/// Writes a sample, or for a view a loan of its size, whose baggage stays as it is.
template <class AnyWriter>
Result<SequenceNumber> send(AnyWriter& writer, const KeyedSeq& sample) {
  return writer.write(sample);
}

template <class AnyWriter>
Result<SequenceNumber> send(AnyWriter& writer, const KeyedSeqView& sample) {
  auto loan = lend(writer, sample.baggage.size());
  loan.sample().seq = sample.seq;
  loan.sample().keyval = sample.keyval;
  return writer.publish(loan);
}

template <class Reliability, class Sample>
void ping(Session& session) {
  Writer<KeyedSeq, KeepLast<1>, Reliability, MeteredUdp> writer{session.node, ping_topic};
  Reader<Sample, KeepLast<1>, Reliability, MeteredUdp> reader{session.node, pong_topic};
  const KeyedSeq model = session.make_sample();
  // The key tells this process's answers from those to another ping.
  Sample sample{0, std::random_device{}(), model.baggage};
  std::optional<Instant> answered;
  reader.on_sample([&](const Sample& answer, const SampleInfo& /*info*/) {
    if (answer.keyval == sample.keyval && answer.seq == sample.seq && !answered) answered = Udp::now();
  });
  session.await_match(writer, reader);

  Latencies round_trips;
  bool ever_answered = false;
  std::uint64_t unanswered = 0;
  for (std::uint64_t sent = 0; session.is_running(); ++sent) {
    ++sample.seq;
    answered.reset();
    const Instant asked = Udp::now();
    if (const auto result = send(writer, sample); !result)
      throw std::runtime_error{to_string(result.error())};
    // The other end may not have matched yet, and best effort may lose either half.
    const Duration patience = !ever_answered || session.settings.best_effort ? 100ms : 1s;
    session.run_until(asked + patience, [&] { return answered.has_value(); });
    if (answered && session.window.contains(asked)) round_trips.add(*answered - asked);
    if (!answered && ever_answered) ++unanswered;
    ever_answered = ever_answered || answered.has_value();
    if (session.settings.rate != 0) session.run_until(session.due(sent + 1));
  }
  if (!ever_answered) throw std::runtime_error{"no ping was answered"};
  say(fmt::format(R"({{"round_trips": {}, "unanswered": {}, {}, {}}})", round_trips.size(), unanswered,
                  round_trips.report("rtt"), session.report_path()));
}

template <class Reliability, class Sample>
void pong(Session& session) {
  Writer<KeyedSeq, KeepLast<1>, Reliability, MeteredUdp> writer{session.node, pong_topic};
  Reader<Sample, KeepLast<1>, Reliability, MeteredUdp> reader{session.node, ping_topic};
  std::uint64_t answered = 0;
  reader.on_sample([&](const Sample& sample, const SampleInfo& /*info*/) {
    if (send(writer, sample)) ++answered;
  });
  session.await_match(writer, reader);
  session.run_until(session.window.end);
  fmt::print("{{\"answered\": {}}}\n", answered);
}

}  // namespace perf
