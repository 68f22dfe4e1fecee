#pragma once

#include <fmt/format.h>
#include <rtpskit/transport/simulated/network.hpp>
#include <string>

namespace simulator {

/// The first broken rule of a run, and its trace. It throws nothing, since destructors send datagrams too.
class Report {
 public:
  Report(const rtpskit::SimulatedNetwork& network, bool traces)
      : network_{network}, start_{network.now()}, traces_{traces} {}

  bool has_failed() const { return !failure_.empty(); }
  const std::string& failure() const { return failure_; }
  bool traces() const { return traces_ && !has_failed(); }

  template <class... Arguments>
  void require(bool holds, fmt::format_string<const Arguments&...> problem, const Arguments&... arguments) {
    if (holds || has_failed()) return;
    failure_ = fmt::format("at {:.6f} s, {}", seconds(), fmt::format(problem, arguments...));
  }

  template <class... Arguments>
  void trace(fmt::format_string<const Arguments&...> event, const Arguments&... arguments) const {
    if (traces()) fmt::print("{:10.6f} {}\n", seconds(), fmt::format(event, arguments...));
  }

 private:
  double seconds() const { return std::chrono::duration<double>{network_.now() - start_}.count(); }

  const rtpskit::SimulatedNetwork& network_;
  rtpskit::Instant start_;
  bool traces_;
  std::string failure_;
};

}  // namespace simulator
