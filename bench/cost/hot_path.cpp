// Fixed exchanges, whose instructions instructions.py has callgrind count.

#include <fmt/format.h>
#include <memory>
#include "exchange.hpp"

/// Callgrind finds it by this name, and counts nothing else.
extern "C" [[gnu::noinline]] std::uint32_t counted_exchange(cost::Exchange& exchange, std::uint32_t samples) {
  return exchange.run(samples);
}

namespace {

using namespace std::chrono_literals;

void count(std::string_view name, const cost::Scenario& scenario, std::uint32_t samples) {
  const auto exchange = std::make_unique<cost::Exchange>(scenario);
  exchange->run(samples);
  fmt::print("{}\t{}\n", name, counted_exchange(*exchange, samples));
  exchange->await_acknowledgements();
}

}  // namespace

int main() {
  count("32 B, one at a time", {.burst = 1}, 4000);
  count("32 B stream", {.burst = 500}, 20'000);
  count("1 KiB stream", {.size = 1024, .burst = 100}, 10'000);
  count("64 KiB stream", {.size = 65536, .burst = 2}, 200);
  count("10 topics, written in turn", {.topics = 10}, 4000);
  count("400 topics, written in turn", {.topics = 400}, 8000);
  count("10 topics, each at 5 Hz", {.topics = 10, .burst = 1, .period = 200ms}, 2000);
  count("400 topics, each at 5 Hz", {.topics = 400, .burst = 1, .period = 200ms}, 2000);
  count("400 topics, all but one silent", {.topics = 400, .busy_topics = 1, .burst = 1}, 2000);
  count("100 instances", {.instances = 100, .at_random = true, .depth = 1}, 4000);
  count("100,000 instances", {.instances = 100'000, .at_random = true, .depth = 1}, 200'000);
  count("depth 10", {.depth = 10}, 4000);
  count("depth 10,000", {.depth = 10'000}, 10'000);
}
