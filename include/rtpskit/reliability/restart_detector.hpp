#pragma once

// Watches a counter that rises throughout a writer's life, to tell a writer that has rebooted under the same
// GUID from duplicates that the network has reordered. RTPS has no other sign of a reboot.

#include <cstdint>
#include <rtpskit/core/time.hpp>
#include <utility>

namespace rtpskit::detail {

class RestartDetector {
  /// A queue can delay datagrams for longer, but it keeps their order.
  static constexpr Duration longest_reordering = std::chrono::seconds{2};

 public:
  /// True if the writer counts from the start again: a lower value has come long after the highest, and the
  /// writer is still behind once `confirmation` has passed. Copies that were held up for longer, on the way
  /// or in our socket, are released sooner than that. `is_behind` is any other sign of it than the value.
  bool shows_restart(std::uint32_t value, bool is_behind, Duration confirmation, Instant now) {
    const auto ahead = static_cast<std::int32_t>(value - highest_);
    if ((ahead > 0 && !(is_suspected_ && is_behind)) || ignores_until_ == never) {
      highest_ = value;
      ignores_until_ = now + longest_reordering;
      is_suspected_ = false;
      return false;
    }
    if (now < ignores_until_ || (ahead == 0 && !is_suspected_)) return false;
    ignores_until_ = now + confirmation;
    return std::exchange(is_suspected_, true);
  }

  /// The confirmation for user data. Its stream goes on, so there is time to be sure.
  static constexpr Duration for_streams = std::chrono::seconds{1};
  /// The confirmation for SEDP, whose few HEARTBEATs soon pass the counts from before the reboot.
  static constexpr Duration for_discovery = std::chrono::milliseconds{50};

 private:
  Instant ignores_until_ = never;
  std::uint32_t highest_ = 0;
  bool is_suspected_ = false;
};

}  // namespace rtpskit::detail
