#pragma once

// The peers' output: one JSON object a line, with its name in "event" and its monotonic time in "at".

#include <atomic>
#include <nlohmann/json.hpp>
#include "peer.hpp"

namespace interop {

void report(std::string_view event, nlohmann::json fields = nlohmann::json::object());

/// Consecutive samples are reported as one run. This prints the run so far.
void flush_received();

/// Every byte depends on the key, the counter and its offset, so a misplaced fragment shows.
std::vector<std::uint8_t> make_payload(std::string_view key, std::uint32_t counter, std::size_t size);

class EndpointReporter final : public EndpointEvents {
 public:
  explicit EndpointReporter(std::size_t endpoint) : endpoint_{endpoint} {}

  void matches_changed(int current) override;
  void incompatible(std::uint32_t policy) override;
  void received(const Sample& sample) override;
  void disposed(const std::string& key, std::uint64_t instance) override;
  void no_writers(const std::string& key, std::uint64_t instance) override;
  void deadline_missed() override;
  void liveliness_changed(int alive, int not_alive) override;
  void liveliness_lost() override;

  bool matched() const { return matches_ > 0; }

 private:
  std::size_t endpoint_;
  std::atomic<int> matches_ = 0;
};

}  // namespace interop
