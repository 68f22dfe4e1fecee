#pragma once

// Times a list of ways, and prints each rate beside that of the first.

#include <network_flags.hpp>
#include "trial.hpp"

namespace ways {

struct Way {
  std::string_view name;
  std::string_view description;
  Trial::End write;
  Trial::End read;
  /// See `Trial::preamble`.
  std::uint64_t preamble = 0;
  /// How many samples cross for each that the trial counts.
  double samples_per_count = 1;
};

struct Settings {
  std::vector<std::string> names;
  std::vector<std::size_t> sizes{small_size, large_size};
  double seconds = 0.25;
  std::size_t runs = 1;
  UdpOptions udp;
};

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

inline double time_way(const Way& way, std::size_t size, const Settings& settings) {
  Trial trial{size, settings.udp};
  trial.preamble = way.preamble;
  try {
    return way.samples_per_count * trial.run(way.write, way.read, perf::Seconds{settings.seconds});
  } catch (const std::runtime_error& error) {
    throw std::runtime_error{fmt::format("{}, {} B: {}", way.name, size, error.what())};
  }
}

/// The first way is timed again just before each other, since a machine's speed changes from second to
/// second, above all where virtual cores move between caches.
inline void print_table(std::span<const Way> ways, const Settings& settings) {
  std::string head = "| Way |";
  std::string rule = "|---|";
  std::vector<std::string> rows;
  for (const Way& way : ways) rows.push_back(fmt::format("| {} |", way.description));
  for (const std::size_t size : settings.sizes) {
    const bool is_small = size == small_size;
    head += is_small ? " 64 B, M samples/s | Ratio |" : " 64 KiB, GB/s | Ratio |";
    rule += "--:|--:|";
    std::vector<std::vector<double>> rates(ways.size());
    std::vector<std::vector<double>> ratios(ways.size());
    ratios[0] = {1};
    for (std::size_t run = 0; run < settings.runs; ++run) {
      if (ways.size() == 1) rates[0].push_back(time_way(ways[0], size, settings));
      for (std::size_t index = 1; index < ways.size(); ++index) {
        rates[0].push_back(time_way(ways[0], size, settings));
        rates[index].push_back(time_way(ways[index], size, settings));
        ratios[index].push_back(rates[index].back() / rates[0].back());
      }
    }
    const double unit = is_small ? 1e6 : 1e9 / static_cast<double>(size);
    for (std::size_t index = 0; index < ways.size(); ++index)
      rows[index] += fmt::format(" {:.2f} | {:.2f} |", median(rates[index]) / unit, median(ratios[index]));
  }
  fmt::print("{}\n{}\n{}\n", head, rule, fmt::join(rows, "\n"));
}

/// The first of `all` is the yardstick, and always runs.
inline int run_program(std::span<const Way> all, int argc, char** argv) {
  CLI::App app{
      "Times each way of writing and reading a reliable stream on this host, and prints a Markdown table.\n"
      "Each ratio is to the rate of the callback.",
      "rtpskit-ways"};
  Settings settings;
  std::vector<std::string> names;
  for (const Way& way : all) names.emplace_back(way.name);
  app.add_option("ways", settings.names, "What to time beside the callback; else all")
      ->check(CLI::IsMember(names));
  app.add_option("--size", settings.sizes, "The bytes in a sample; else both")
      ->check(CLI::IsMember({small_size, large_size}))
      ->allow_extra_args(false);
  app.add_option("--seconds", settings.seconds, "How long to time each case")->check(CLI::Range(0.01, 60.0));
  app.add_option("--runs", settings.runs, "Print the medians of so many runs")->check(CLI::Range(1, 99));
  app.add_flag("!--no-shared-memory", settings.udp.shared_memory, "Use UDP on loopback");
  app.add_option("--domain", settings.udp.domain, "The DDS domain")->check(CLI::Range(0, 232));

  return tools::run_program(app, argc, argv, [&] {
    std::vector<Way> chosen;
    for (const Way& way : all) {
      if (chosen.empty() || settings.names.empty() || std::ranges::count(settings.names, way.name) > 0)
        chosen.push_back(way);
    }
    print_table(chosen, settings);
    return 0;
  });
}

}  // namespace ways
