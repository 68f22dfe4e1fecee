#pragma once

#include <sys/ioctl.h>
#include "obstacles.hpp"
#include "tap.hpp"

namespace rtpskit::spy {

/// Shows a table of all topics every second, the one with the most bandwidth first.
class Top {
 public:
  explicit Top(Session& session) : session_{session}, tap_{session, {}} {
    tap_.on_writer = [this](const std::shared_ptr<TappedWriter>& writer) { writers_.push_back(writer); };
  }

  void run() {
    tap_.run([this] {
      if (session_.elapsed() >= interval_start_ + std::chrono::seconds{1}) end_interval();
      return true;
    });
  }

 private:
  struct Row {
    std::string topic;
    std::size_t writers = 0;
    std::size_t readers = 0;
    std::size_t mismatches = 0;
    /// Empty where the spy reads no writer.
    std::optional<Tally> tally{};
  };

  void end_interval() {
    const Duration now = session_.elapsed();
    const Duration within = now - std::exchange(interval_start_, now);
    std::vector<Row> rows = take_rows();
    std::ranges::stable_sort(rows, std::ranges::greater{}, [&](const Row& row) {
      return row.tally ? row.tally->bytes_per_second(within) : -1;
    });
    session_.request.json ? print_as_json(rows, within) : print_table(rows, within);
  }

  std::vector<Row> take_rows() {
    std::map<std::string, Tally, std::less<>> tallies;
    for (const auto& writer : writers_) {
      const Tally tally = std::exchange(writer->stream.interval, {});
      if (!writer->left || tally.samples > 0) tallies[std::string{writer->endpoint.topic_name}] += tally;
    }
    // The tap holds a writer for as long as it may return.
    std::erase_if(writers_, [](const auto& writer) { return writer.use_count() == 1; });

    const Graph graph = without_spy_readers(session_.graph());
    const auto has_obstacle = [&](const GraphPair& pair) {
      return pair.shares_partition && !obstacles_of(pair, graph).empty();
    };
    std::vector<Row> rows;
    for (const auto& [topic, ends] : graph.topics()) {
      const auto mismatches = std::ranges::count_if(graph.pairs_on(topic), has_obstacle);
      rows.push_back({topic, ends.writers.size(), ends.readers.size(), static_cast<std::size_t>(mismatches)});
      if (const auto tally = tallies.find(topic); tally != tallies.end()) rows.back().tally = tally->second;
    }
    return rows;
  }

  /// The writers of other spies stay, since their samples are counted.
  static Graph without_spy_readers(Graph graph) {
    const Graph others = without_spies(graph);
    std::vector<Guid> readers;
    for (const auto& [guid, endpoint] : graph.endpoints()) {
      if (!endpoint.is_writer() && !others.endpoints().contains(guid)) readers.push_back(guid);
    }
    for (const Guid& reader : readers) graph.erase(reader);
    return graph;
  }

  static void print_as_json(const std::vector<Row>& rows, Duration within) {
    Json topics = Json::array();
    for (const Row& row : rows) {
      topics.push_back({{"topic", row.topic},
                        {"writers", row.writers},
                        {"readers", row.readers},
                        {"mismatches", row.mismatches},
                        {"tally", row.tally ? json_of(*row.tally, within) : Json{}}});
    }
    print_json({{"time", seconds_in(std::chrono::system_clock::now().time_since_epoch())},
                {"topics", std::move(topics)}});
  }

  static void print_table(const std::vector<Row>& rows, Duration within) {
    const auto line_of = [](const auto&... cells) {
      return fmt::format("{:>10} {:>10} {:>6} {:>7} {:>7} {:>10}  {}", cells...);
    };
    std::vector lines{
        fmt::format("{} {}", clock_text(std::chrono::system_clock::now()), count_of(rows.size(), "topic")),
        line_of("SAMPLES/S", "BANDWIDTH", "LOSS", "WRITERS", "READERS", "MISMATCHES", "TOPIC")};
    for (const auto& [topic, writers, readers, mismatches, tally] : rows) {
      lines.push_back(line_of(tally ? fmt::format("{:.1f}", tally->samples_per_second(within)) : "-",
                              tally ? size_text(tally->bytes_per_second(within)) + "/s" : "-",
                              tally ? fmt::format("{:.1f}%", 100 * tally->loss()) : "-", writers, readers,
                              mismatches, topic_label(topic)));
    }
    winsize terminal{};
    if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) != 0 || terminal.ws_row < 2 || terminal.ws_col == 0)
      return print_line(fmt::format("{}\n", fmt::join(lines, "\n")));
    // A line too many or too long would scroll the head of the table away.
    lines.resize(std::min<std::size_t>(lines.size(), terminal.ws_row - 1U));
    for (std::string& line : lines) line.resize(std::min<std::size_t>(line.size(), terminal.ws_col));
    constexpr std::string_view home_and_clear = "\x1b[H\x1b[J";
    print_line(fmt::format("{}{}", home_and_clear, fmt::join(lines, "\n")));
  }

  Session& session_;
  std::vector<std::shared_ptr<TappedWriter>> writers_;
  Duration interval_start_{};
  Tap tap_;
};

inline int top(Session& session) {
  Top{session}.run();
  return 0;
}

}  // namespace rtpskit::spy
