#pragma once

#include <map>
#include "session.hpp"

namespace perf {

inline const char* data_topic(const Settings& settings) {
  return settings.best_effort ? "DDSPerfUDataKS" : "DDSPerfRDataKS";
}

template <class Reliability>
void publish(Session& session) {
  Writer<KeyedSeq, KeepAll<>, Reliability, Udp> writer{session.node, data_topic(session.settings)};
  session.await_match(writer);

  KeyedSeq sample = session.make_sample();
  std::uint64_t written = 0;
  const auto write = [&] {
    // `ddsperf` takes an odd timestamp as a request for an answer.
    const Timestamp now = *Udp::wall_time();
    sample.seq = static_cast<std::uint32_t>(written);
    const auto result = writer.write(sample, now - now.time_since_epoch() % 2);
    if (!result && result.error() != Error::history_full) throw std::runtime_error{to_string(result.error())};
    if (result) ++written;
    return bool{result};
  };

  // Between batches the loop reads acknowledgements.
  const std::size_t batch = 1 + 128 * 1024 / (session.settings.size + 40);
  while (session.is_running() && writer.matched() > 0) {
    const Instant now = Udp::now();
    bool full = false;
    for (std::size_t i = 0; i < batch && !full && session.due(written) <= now; ++i) full = !write();
    const std::size_t held = writer.size();
    session.run_until(full ? session.end : session.due(written),
                      [&] { return full && writer.size() < held; });
  }
  const double seconds = Seconds{Udp::now() - session.start}.count();
  if (writer.matched() == 0) fmt::print(stderr, "the last subscriber left after {:.1f} s\n", seconds);
  session.run_until(Udp::now() + 2s, [&] { return writer.is_acknowledged(); });
  fmt::print("{{\"samples\": {}, \"samples_per_s\": {:.1f}}}\n", written,
             static_cast<double>(written) / seconds);
}

/// Counts samples, and the holes in each writer's `seq`.
class Tally {
 public:
  void add(const KeyedSeq& sample, const Guid& writer) {
    const std::size_t size = KeyedSeq::fixed_size + sample.baggage.size();
    if (samples++ == 0) {
      first_ = Udp::now();
    } else {
      bytes_after_first_ += size;
    }
    if (current_ == expected_.end() || current_->first != writer)
      current_ = expected_.try_emplace(writer, sample.seq).first;
    lost += static_cast<std::uint32_t>(sample.seq - std::exchange(current_->second, sample.seq + 1));
  }

  void print(Instant last) const {
    const double seconds = Seconds{last - first_}.count();
    const double per_second = samples > 1 && seconds > 0 ? 1 / seconds : 0;
    fmt::print("{{\"samples\": {}, \"lost\": {}, \"samples_per_s\": {:.1f}, \"mb_per_s\": {:.6f}}}\n",
               samples, lost, static_cast<double>(samples - 1) * per_second,
               static_cast<double>(bytes_after_first_) / 1e6 * per_second);
  }

  std::uint64_t samples = 0;
  std::uint64_t lost = 0;

 private:
  Instant first_;
  std::uint64_t bytes_after_first_ = 0;
  std::map<Guid, std::uint32_t> expected_;
  std::map<Guid, std::uint32_t>::iterator current_ = expected_.end();
};

template <class Reliability>
void subscribe(Session& session) {
  Reader<KeyedSeq, KeepAll<>, Reliability, Udp> reader{session.node, data_topic(session.settings)};
  Tally tally;
  reader.on_sample([&](const KeyedSeq& sample, const SampleInfo& info) { tally.add(sample, info.writer); });
  session.await_match(reader);

  Instant last_sample = session.start;
  std::uint64_t seen = 0;
  session.run_until(session.end, [&] {
    if (std::exchange(seen, tally.samples) != tally.samples) last_sample = Udp::now();
    return false;
  });
  // A stall counts against the rate; the time after the publisher has left does not.
  tally.print(reader.matched() > 0 ? Udp::now() : last_sample);
}

}  // namespace perf
