#pragma once

#include "tap.hpp"

namespace rtpskit::spy {

struct Tally {
  std::uint64_t samples = 0;
  std::uint64_t bytes = 0;
  std::uint64_t lost = 0;
  /// Changes of reliable writers of which the spy saw nothing. Reliable readers have those retransmitted.
  std::uint64_t unseen = 0;

  void operator+=(const Tally& more) {
    samples += more.samples;
    bytes += more.bytes;
    lost += more.lost;
    unseen += more.unseen;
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
          {"unseen", tally.unseen},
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
  return fmt::format("{:.1f} samples/s, {:.1f} {}, {} lost ({:.1f}%){}", per_second(tally.samples, within),
                     bandwidth, unit, tally.lost, 100 * tally.loss(),
                     tally.unseen > 0 ? fmt::format(", {} unseen by the spy", tally.unseen) : "");
}

/// Counts the changes of one writer. From a best-effort writer, what is missing before the latest is lost.
/// A reliable writer retransmits for its reliable readers but not for the spy, so there any fragment counts
/// as its whole sample, and nothing is called lost.
struct Stream {
  void note_fragment(const wire::DataFrag& fragment) {
    const SequenceNumber number = fragment.change.sequence_number;
    note_begun(number);
    if (is_reliable && number == next) note_complete(fragment.change, fragment.range.sample_size);
  }

  void note_arrived(const IncomingChange& change) {
    note_begun(change.sequence_number);
    if (change.sequence_number < next) {
      if (is_reliable) return;
      // It was given up when a fragment of a later one overtook it.
      for (Tally* tally : {&interval, &total}) tally->lost -= std::min<std::uint64_t>(tally->lost, 1);
    }
    note_complete(change, change.payload.size());
  }

  Duration joined{};
  std::optional<Duration> left{};
  SequenceNumber next{};
  Tally interval{};
  Tally total{};
  bool is_reliable = false;

 private:
  void note_begun(SequenceNumber number) {
    const auto missed = static_cast<std::uint64_t>(next.value != 0 && number > next ? number - next : 0);
    add(is_reliable ? Tally{.unseen = missed} : Tally{.lost = missed});
    next = std::max(next, number);
  }

  void note_complete(const IncomingChange& change, std::size_t size) {
    if (change.kind == ChangeKind::alive && change.has_sample()) add({1, size});
    next = std::max(next, change.sequence_number + 1);
  }

  void add(const Tally& more) {
    interval += more;
    total += more;
  }
};

class RateMeter {
 public:
  explicit RateMeter(Session& session) : session_{session}, tap_{session} {
    tap_.on_change = [this](const IncomingChange& change) { stream_of(change.writer).note_arrived(change); };
    tap_.on_fragment = [this](const Guid& writer, const wire::DataFrag& fragment) {
      stream_of(writer).note_fragment(fragment);
    };
    tap_.on_writer = [this](const GraphEndpoint& writer, bool is_present) {
      Stream& stream = stream_of(writer.guid);
      stream.is_reliable = writer.qos.reliability == ReliabilityKind::reliable;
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
