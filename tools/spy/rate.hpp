#pragma once

#include "tap.hpp"

namespace rtpskit::spy {

inline std::string text_of(const Tally& tally, Duration within) {
  return fmt::format("{:.1f} samples/s, {}/s, {} lost ({:.1f}%){}", tally.samples_per_second(within),
                     size_text(tally.bytes_per_second(within)), tally.lost, 100 * tally.loss(),
                     tally.unseen > 0 ? fmt::format(", {} unseen by the spy", tally.unseen) : "");
}

class RateMeter {
 public:
  explicit RateMeter(Session& session)
      : session_{session},
        tap_{session,
             {.topics = {session.request.topic},
              .reads_services = true,
              .is_reliable = session.request.reliable}} {
    tap_.on_writer = [this](const std::shared_ptr<TappedWriter>& writer) {
      // Time counts from the first writer, since nothing could have come before.
      if (writers_.empty()) start_ = interval_start_ = writer->joined;
      writers_.emplace(writer->endpoint.guid, writer);
    };
  }

  void run() {
    tap_.run([this] {
      if (!writers_.empty() && session_.elapsed() >= interval_start_ + std::chrono::seconds{1})
        end_interval();
      return true;
    });
    print_totals();
  }

 private:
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
    for (const auto& [guid, writer] : writers_) {
      if (writer->left && *writer->left < from) continue;
      sum += writer->stream.interval;
      writers.push_back(writer_json(guid, std::exchange(writer->stream.interval, {}), now - from));
    }
    if (session_.request.json) return print_report("interval", sum, now - from, std::move(writers));
    print_line(fmt::format("{} {}, {}", clock_text(std::chrono::system_clock::now()),
                           text_of(sum, now - from), count_of(writers.size(), "writer")));
  }

  void print_totals() const {
    const Duration now = session_.elapsed();
    const Duration whole = writers_.empty() ? now : now - start_;
    Tally sum;
    Json writers = Json::array();
    for (const auto& [guid, writer] : writers_) {
      const Duration present = writer->left.value_or(now) - writer->joined;
      sum += writer->stream.total;
      writers.push_back(writer_json(guid, writer->stream.total, present));
      if (!session_.request.json)
        print_line(fmt::format("writer {}: {}", to_string(guid), text_of(writer->stream.total, present)));
    }
    if (session_.request.json) return print_report("total", sum, whole, std::move(writers));
    print_line(fmt::format("{} in {:.1f} s: {}", count_of(sum.samples + sum.unseen, "sample"),
                           seconds_in(whole), text_of(sum, whole)));
  }

  Session& session_;
  std::multimap<Guid, std::shared_ptr<TappedWriter>> writers_;
  Duration start_{};
  Duration interval_start_{};
  Tap tap_;
};

inline int rate(Session& session) {
  RateMeter{session}.run();
  return 0;
}

}  // namespace rtpskit::spy
