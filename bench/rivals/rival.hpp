#pragma once

#include <workload.hpp>

namespace perf {

/// Settings of another implementation: its defaults, or the best that we know for one kind of link.
enum class Tuning : std::uint8_t { none, clean, lossy, slow, host };

struct RivalSettings : Workload {
  /// Of the one interface to use.
  std::string address;
  std::string peer;
  /// The file that both ends of the bare ring map.
  std::string memory;
  Tuning tuning = Tuning::none;
  bool spin = false;
};

/// Each program has its own. It prints the result as `rtpskit-perf` does.
void run_rival(const RivalSettings& settings);

}  // namespace perf
