#pragma once

#include <map>
#include "session.hpp"

namespace perf {

template <class Reliability>
using StreamWriter = Writer<KeyedSeq, KeepAll<>, Reliability, MeteredUdp>;
template <class Reliability, class Sample>
using StreamReader = Reader<Sample, KeepAll<>, Reliability, MeteredUdp>;

inline const char* data_topic(const Settings& settings) {
  return settings.best_effort ? best_effort_topic : reliable_topic;
}

/// Makes the samples of a stream. One that finds the history full waits here for the next try.
class Source {
 public:
  explicit Source(const Session& session) : settings_{session.settings}, sample_{session.make_sample()} {}

  /// False if the history is full.
  template <class AnyWriter>
  bool write(AnyWriter& writer, std::uint64_t index) {
    const auto seq = static_cast<std::uint32_t>(index);
    if (!std::exchange(is_waiting_, true)) {
      if (settings_.loan) loan_ = lend(writer, settings_.baggage_size());
      (loan_ ? loan_->sample() : sample_).seq = seq;
      write_baggage(settings_, seq, loan_ ? loan_->elements() : sample_.baggage);
    }
    const auto result = loan_ ? writer.publish(*loan_) : writer.write(sample_);
    if (!result && result.error() != Error::history_full) throw std::runtime_error{to_string(result.error())};
    is_waiting_ = !result;
    return bool{result};
  }

 private:
  const Settings& settings_;
  KeyedSeq sample_;
  std::optional<WriterLoan<KeyedSeq, &KeyedSeq::baggage>> loan_;
  bool is_waiting_ = false;
};

/// Writes what is due at `now`, and counts it in `written`. False if the history is full.
template <class Reliability>
bool write_burst(Session& session, StreamWriter<Reliability>& writer, Source& source, std::uint64_t& written,
                 Instant now) {
  // Between bursts the loop reads acknowledgements.
  const std::uint64_t end = written + 1 + 128 * 1024 / (session.settings.size + 40);
  const auto write_all = [&] {
    for (; written < end && !interrupted && session.due(written) <= now; ++written) {
      if (!source.write(writer, written)) return false;
    }
    return true;
  };
  if (session.settings.unbatched) return write_all();
  const auto batch = session.node.batch();
  return write_all();
}

template <class Reliability>
void publish(Session& session) {
  WriterOptions options;
  // The default has room for only one of the largest samples, so that the two ends would take turns.
  options.limits.max_bytes = std::max<std::size_t>(4 * session.settings.size, 4 << 20);
  // The two topics share this thread, so a write that waited for a slow link would hold up the other.
  if (session.settings.control) options.max_blocking_time = Duration::zero();
  StreamWriter<Reliability> writer{session.node, data_topic(session.settings), options};
  std::optional<StreamWriter<Reliability>> control;
  if (session.settings.count_repeats) session.node.transport().watch(writer.guid().entity);
  if (session.settings.control) {
    session.await_match(writer, control.emplace(session.node, control_topic, options));
  } else {
    session.await_match(writer);
  }

  Source source{session};
  KeyedSeq control_sample{0, 0, std::vector<std::uint8_t>(control_baggage_size)};
  Instant control_due = control ? session.start : never;
  std::uint64_t written = 0;
  while (session.is_running() && writer.matched() > 0) {
    const Instant now = Udp::now();
    for (; control_due <= now; control_due += control_period) {
      put_due_time(control_due, control_sample.baggage);
      if (!control->write(control_sample)) throw std::runtime_error{"the control topic is stuck"};
    }
    const bool full = !write_burst(session, writer, source, written, now);
    const std::size_t held = writer.size();
    session.run_until(std::min(full ? session.window.end : session.due(written), control_due),
                      [&] { return full && writer.size() < held; });
  }
  const double seconds = Seconds{Udp::now() - session.start}.count();
  if (writer.matched() == 0) fmt::print(stderr, "the last subscriber left after {:.1f} s\n", seconds);
  session.run_until(Udp::now() + 2s, [&] { return writer.is_acknowledged(); });
  const std::string repeats =
      session.settings.count_repeats
          ? fmt::format(R"(, "sent_twice": {:.5f})", session.node.transport().repeated_share())
          : "";
  say(fmt::format(R"({{"samples": {}, "samples_per_s": {:.1f}{}}})", written,
                  static_cast<double>(written) / seconds, repeats));
}

/// The number that each writer should send next.
class Expectations {
 public:
  std::uint32_t exchange(const Guid& writer, std::uint32_t seq) {
    if (current_ == next_.end() || current_->first != writer) current_ = next_.try_emplace(writer, seq).first;
    return std::exchange(current_->second, seq + 1);
  }

 private:
  std::map<Guid, std::uint32_t> next_;
  std::map<Guid, std::uint32_t>::iterator current_ = next_.end();
};

template <class Reliability, class Sample>
void subscribe(Session& session) {
  StreamReader<Reliability, Sample> reader{session.node, data_topic(session.settings)};
  std::optional<StreamReader<Reliability, Sample>> control;
  Tally tally{session.settings};
  Expectations expected;
  ControlDelays delays;
  reader.on_sample([&](const Sample& sample, const SampleInfo& info) {
    tally.add(sample.seq, sample.baggage, expected.exchange(info.writer, sample.seq));
  });
  if (session.settings.control) {
    control.emplace(session.node, control_topic);
    control->on_sample([&](const Sample& sample, const SampleInfo& /*info*/) {
      delays.add(sample.baggage, session.window);
    });
    session.await_match(reader, *control);
  } else {
    session.await_match(reader);
  }

  session.run_until(session.window.start);
  tally.start();
  Instant last_sample = session.window.start;
  std::uint64_t seen = tally.samples();
  session.run_until(session.window.end, [&] {
    if (std::exchange(seen, tally.samples()) != tally.samples()) last_sample = Udp::now();
    return false;
  });
  // A stall counts against the rate; the time after the publisher has left does not.
  const std::string stream = tally.report(reader.matched() > 0 ? Udp::now() : last_sample);
  say(fmt::format("{{{}, {}{}}}", stream, session.report_path(),
                  control ? ", " + delays.report(session.window) : ""));
}

}  // namespace perf
