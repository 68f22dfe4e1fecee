#include <map>
#include <random>
#include <rtpskit/dispatch/schedule.hpp>
#include <vector>
#include "catch.hpp"

namespace {

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace std::chrono_literals;

std::vector<Scheduled*> take_all(Schedule& schedule) {
  std::vector<Scheduled*> taken;
  while (schedule.has_ready()) taken.push_back(&schedule.take_next());
  return taken;
}

}  // namespace

TEST_CASE("turns are in the order of waking, and a waking during a turn is not lost") {
  std::array<Schedule::Level, 1> levels;
  Schedule schedule{levels};
  Scheduled first;
  Scheduled second;
  const Instant now{1s};
  for (Scheduled* item : {&first, &second, &first}) schedule.wake(*item);
  REQUIRE(&schedule.take_next() == &first);
  schedule.wake(first);
  schedule.put_back(first, now + 1h, now);
  CHECK(take_all(schedule) == std::vector{&second, &first});
}

TEST_CASE("a schedule wakes exactly those that are due, with any number of levels") {
  std::vector<Schedule::Level> levels(GENERATE(std::size_t{1}, std::size_t{5}, Schedule::all_levels));
  Schedule schedule{levels};
  std::vector<Scheduled> items(50);
  std::map<Scheduled*, Instant> waiting;
  std::mt19937_64 random{1};
  // From nanoseconds to days.
  const auto any_wait = [&] { return Duration{random() >> (16 + random() % 48)}; };

  Instant now{1s};
  std::size_t woken = 0;
  for (int step = 0; step < 20'000; ++step) {
    Scheduled& item = items[static_cast<std::size_t>(random() % items.size())];
    if (random() % 8 == 0) {
      Schedule::remove(item);
      waiting.erase(&item);
    } else {
      // Some deadlines have passed already.
      waiting[&item] = now + any_wait() - 100ns;
      schedule.wake(item);
      schedule.put_back(schedule.take_next(), waiting[&item], now);
    }
    if (step % 4 != 0) continue;

    Instant first_due = never;
    for (const auto& [_, deadline] : waiting) first_due = std::min(first_due, deadline);
    REQUIRE(schedule.earliest() <= first_due);
    now = std::max(now, random() % 2 == 0 && first_due != never ? first_due : now + any_wait() / 1000);
    schedule.wake_due(now);
    REQUIRE(schedule.earliest() > now);
    for (Scheduled* due : take_all(schedule)) {
      REQUIRE(waiting.at(due) <= now);
      waiting.erase(due);
      ++woken;
    }
    REQUIRE(std::ranges::none_of(waiting, [&](const auto& entry) { return entry.second <= now; }));
  }
  CHECK(woken > 5000);
}
