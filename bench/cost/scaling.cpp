// Prints how the time for a sample, from `write` to the reader, grows with what else the participants hold.

#include <fmt/format.h>
#include <ctime>
#include "exchange.hpp"

namespace {

using cost::Scenario;
using namespace std::chrono_literals;

constexpr std::size_t rounds = 9;

/// In processor time, which other programs disturb less.
double nanoseconds_per_sample(cost::Exchange& exchange) {
  const std::clock_t start = std::clock();
  std::uint32_t samples = 0;
  while (std::clock() - start < CLOCKS_PER_SEC / 20) samples += exchange.run(2000);
  return 1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / samples;
}

void compare(std::string_view name, const std::vector<std::uint32_t>& counts,
             Scenario (*scenario)(std::uint32_t)) {
  std::deque<cost::Exchange> exchanges;
  for (const std::uint32_t count : counts) exchanges.emplace_back(scenario(count));
  std::vector<std::array<double, rounds>> times(counts.size());
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t index = 0; index < counts.size(); ++index)
      times[index][round] = nanoseconds_per_sample(exchanges[index]);
  }
  for (std::size_t index = 0; index < counts.size(); ++index) {
    exchanges[index].await_acknowledgements();
    std::ranges::sort(times[index]);
    const double median = times[index][rounds / 2];
    fmt::print("| {} | {} | {:.0f} ({:.0f}-{:.0f}) | {:.2f} |\n", name, counts[index], median,
               times[index].front(), times[index].back(), median / times[0][rounds / 2]);
  }
}

}  // namespace

int main() {
  fmt::print(
      "| What grows | To | ns for a sample: median (spread) | Ratio to the smallest |\n|---|--:|--:|--:|\n");
  compare("topics, written in turn", {10, 100, 1000},
          [](std::uint32_t count) { return Scenario{.topics = count}; });
  compare("topics, each at 5 Hz", {10, 100, 1000},
          [](std::uint32_t count) { return Scenario{.topics = count, .burst = 1, .period = 200ms}; });
  compare("topics, all but one silent", {10, 100, 1000},
          [](std::uint32_t count) { return Scenario{.topics = count, .busy_topics = 1, .burst = 1}; });
  compare("instances, written in turn", {100, 1000, 10'000, 100'000},
          [](std::uint32_t count) { return Scenario{.instances = count, .depth = 1}; });
  compare("instances, written at random", {100, 1000, 10'000, 100'000},
          [](std::uint32_t count) { return Scenario{.instances = count, .at_random = true, .depth = 1}; });
  compare("instances, all but 100 silent", {100, 1000, 10'000, 100'000}, [](std::uint32_t count) {
    return Scenario{.instances = count, .busy_instances = 100, .depth = 1};
  });
  compare("depth", {10, 100, 1000, 10'000}, [](std::uint32_t count) { return Scenario{.depth = count}; });
}
