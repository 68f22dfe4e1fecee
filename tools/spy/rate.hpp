#pragma once

#include "tap.hpp"

namespace rtpskit::spy {

struct Tally {
  std::uint64_t samples = 0;
  std::uint64_t bytes = 0;
  std::uint64_t lost = 0;

  void operator+=(const Tally& more) {
    samples += more.samples;
    bytes += more.bytes;
    lost += more.lost;
  }

  double loss() const {
    return lost == 0 ? 0
                     : static_cast<double>(lost) / (static_cast<double>(lost) + static_cast<double>(samples));
  }
};

inline double per_second(std::uint64_t count, Duration within) {
  return within > Duration::zero() ? static_cast<double>(count) / seconds_in(within) : 0;
}

inline Json json_of(const Tally& tally, Duration within) {
  return {{"seconds", seconds_in(within)},
          {"samples", tally.samples},
          {"bytes", tally.bytes},
          {"lost", tally.lost},
          {"samples_per_second", per_second(tally.samples, within)},
          {"bytes_per_second", per_second(tally.bytes, within)},
          {"loss", tally.loss()}};
}

inline std::string text_of(const Tally& tally, Duration within) {
  double bandwidth = per_second(tally.bytes, within);
  const char* unit = "B/s";
  for (const char* larger : {"kB/s", "MB/s", "GB/s"}) {
    if (bandwidth < 1000) break;
    bandwidth /= 1000;
    unit = larger;
  }
  return fmt::format("{:.1f} samples/s, {:.1f} {}, {} lost ({:.1f}%)", per_second(tally.samples, within),
                     bandwidth, unit, tally.lost, 100 * tally.loss());
}

/// Counts the changes of one writer. What is missing between the first and the latest is lost.
struct Stream {
  void note_begun(SequenceNumber number) {
    const auto missed = static_cast<std::uint64_t>(next.value != 0 && number > next ? number - next : 0);
    interval.lost += missed;
    total.lost += missed;
    next = std::max(next, number);
  }

  void note_arrived(const IncomingChange& change) {
    note_begun(change.sequence_number);
    for (Tally* tally : {&interval, &total}) {
      // It was given up when a fragment of a later one overtook it.
      if (change.sequence_number < next && tally->lost > 0) --tally->lost;
      if (change.kind == ChangeKind::alive && change.has_sample()) *tally += {1, change.payload.size()};
    }
    next = std::max(next, change.sequence_number + 1);
  }

  Duration joined{};
  std::optional<Duration> left{};
  SequenceNumber next{};
  Tally interval{};
  Tally total{};
};

class RateMeter {
 public:
  explicit RateMeter(Session& session) : session_{session}, tap_{session} {
    tap_.on_change = [this](const IncomingChange& change) { stream_of(change.writer).note_arrived(change); };
    tap_.on_fragment = [this](const Guid& writer, SequenceNumber number) {
      stream_of(writer).note_begun(number);
    };
    tap_.on_writer = [this](const GraphEndpoint& writer, bool is_present) {
      Stream& stream = stream_of(writer.guid);
      stream.left = is_present ? std::nullopt : std::optional{session_.elapsed()};
      // If it comes back, it may have restarted.
      if (!is_present) stream.next = {};
    };
  }

  void run() {
    tap_.run([this] {
      if (!streams_.empty() && session_.elapsed() >= interval_start_ + std::chrono::seconds{1})
        end_interval();
      return true;
    });
    print_totals();
  }

 private:
  /// Time counts from the first writer, since nothing could have come before.
  Stream& stream_of(const Guid& writer) {
    if (const auto known = streams_.find(writer); known != streams_.end()) return known->second;
    if (streams_.empty()) start_ = interval_start_ = session_.elapsed();
    return streams_[writer] = {session_.elapsed()};
  }

  static Json writer_json(const Guid& writer, const Tally& tally, Duration within) {
    Json one{{"guid", to_string(writer)}};
    one.update(json_of(tally, within));
    return one;
  }

  static void print_report(const char* event, const Tally& sum, Duration within, Json writers) {
    Json line{{"event", event}, {"time", seconds_in(std::chrono::system_clock::now().time_since_epoch())}};
    line.update(json_of(sum, within));
    line["writers"] = std::move(writers);
    print_json(line);
  }

  void end_interval() {
    const Duration now = session_.elapsed();
    const Duration from = std::exchange(interval_start_, now);
    Tally sum;
    Json writers = Json::array();
    for (auto& [writer, stream] : streams_) {
      if (stream.left && *stream.left < from) continue;
      sum += stream.interval;
      writers.push_back(writer_json(writer, std::exchange(stream.interval, {}), now - from));
    }
    if (session_.request.json) return print_report("interval", sum, now - from, std::move(writers));
    print_line(fmt::format("{} {}, {}", clock_text(std::chrono::system_clock::now()),
                           text_of(sum, now - from), count_of(writers.size(), "writer")));
  }

  void print_totals() const {
    const Duration now = session_.elapsed();
    const Duration whole = streams_.empty() ? now : now - start_;
    Tally sum;
    Json writers = Json::array();
    for (const auto& [writer, stream] : streams_) {
      const Duration present = stream.left.value_or(now) - stream.joined;
      sum += stream.total;
      writers.push_back(writer_json(writer, stream.total, present));
      if (!session_.request.json)
        print_line(fmt::format("writer {}: {}", to_string(writer), text_of(stream.total, present)));
    }
    if (session_.request.json) return print_report("total", sum, whole, std::move(writers));
    print_line(fmt::format("{} in {:.1f} s: {}", count_of(sum.samples, "sample"), seconds_in(whole),
                           text_of(sum, whole)));
  }

  Session& session_;
  std::map<Guid, Stream> streams_;
  Duration start_{};
  Duration interval_start_{};
  Tap tap_;
};

inline int rate(Session& session) {
  RateMeter{session}.run();
  return 0;
}

}  // namespace rtpskit::spy
