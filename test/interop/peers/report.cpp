#include "report.hpp"
#include <fmt/format.h>
#include <algorithm>
#include <cstdio>
#include <mutex>
#include <optional>

namespace interop {
namespace {

/// Samples of one key and size whose counters follow each other.
struct Run {
  std::size_t endpoint;
  std::string key;
  std::uint64_t instance;
  std::size_t size;
  bool intact;
  std::uint32_t first;
  std::uint32_t last;

  bool continues_with(const Run& next) const {
    return endpoint == next.endpoint && key == next.key && instance == next.instance && size == next.size &&
           intact == next.intact && last + 1 == next.first;
  }
};

std::mutex output_mutex;
std::optional<Run> open_run;

void print(std::string_view event, nlohmann::json fields) {
  fields["event"] = event;
  fields["at"] = std::chrono::duration<double>{std::chrono::steady_clock::now().time_since_epoch()}.count();
  fmt::print("{}\n", fields.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
  std::fflush(stdout);
}

void close_run() {
  if (!open_run) return;
  const auto& [endpoint, key, instance, size, intact, first, last] = *open_run;
  print("received", {{"endpoint", endpoint},
                     {"key", key},
                     {"instance", instance},
                     {"size", size},
                     {"intact", intact},
                     {"first", first},
                     {"last", last}});
  open_run.reset();
}

}  // namespace

void report(std::string_view event, nlohmann::json fields) {
  const std::scoped_lock lock{output_mutex};
  close_run();
  print(event, std::move(fields));
}

void flush_received() {
  const std::scoped_lock lock{output_mutex};
  close_run();
}

std::vector<std::uint8_t> make_payload(std::string_view key, std::uint32_t counter, std::size_t size) {
  const auto step = [](std::uint32_t state) { return state * 1664525U + 1013904223U; };
  std::uint32_t state = counter;
  for (const char letter : key) state = step(state) ^ static_cast<std::uint8_t>(letter);
  std::vector<std::uint8_t> payload(size);
  for (auto& byte : payload) {
    state = step(state);
    byte = static_cast<std::uint8_t>(state >> 24);
  }
  return payload;
}

void report_participant_found(const std::string& user_data) {
  report("participant_found", {{"user_data", user_data}});
}

void report_endpoint_data(const std::string& user, const std::string& topic, const std::string& group) {
  if (user.empty() && topic.empty() && group.empty()) return;
  report("endpoint_data", {{"user_data", user}, {"topic_data", topic}, {"group_data", group}});
}

void report_participant_lost(std::string_view reason) { report("participant_lost", {{"reason", reason}}); }

void EndpointReporter::matches_changed(int current) {
  const int before = matches_.exchange(current);
  if (current == before) return;
  report(current > before ? "matched" : "unmatched", {{"endpoint", endpoint_}, {"current", current}});
}

void EndpointReporter::incompatible(std::uint32_t policy) {
  report("incompatible", {{"endpoint", endpoint_}, {"policy", policy}});
}

void EndpointReporter::received(const Sample& sample) {
  const std::size_t size = sample.payload.size();
  const bool intact = std::ranges::equal(sample.payload, make_payload(sample.key, sample.counter, size));
  const Run next{endpoint_, sample.key, sample.instance, size, intact, sample.counter, sample.counter};
  const std::scoped_lock lock{output_mutex};
  if (open_run && open_run->continues_with(next)) {
    open_run->last = next.last;
  } else {
    close_run();
    open_run = next;
  }
}

void EndpointReporter::disposed(const std::string& key, std::uint64_t instance) {
  report("disposed", {{"endpoint", endpoint_}, {"key", key}, {"instance", instance}});
}

void EndpointReporter::no_writers(const std::string& key, std::uint64_t instance) {
  report("no_writers", {{"endpoint", endpoint_}, {"key", key}, {"instance", instance}});
}

void EndpointReporter::deadline_missed() { report("deadline_missed", {{"endpoint", endpoint_}}); }

void EndpointReporter::liveliness_changed(int alive, int not_alive) {
  report("liveliness", {{"endpoint", endpoint_}, {"alive", alive}, {"not_alive", not_alive}});
}

void EndpointReporter::liveliness_lost() { report("liveliness_lost", {{"endpoint", endpoint_}}); }

}  // namespace interop
