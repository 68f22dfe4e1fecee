// A history policy: a log that keeps its last few kilobytes, however long the lines are and whoever wrote
// them, for a viewer that connects later.

#include <iostream>
#include <rtpskit/policies.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;
using namespace rtpskit::policies;
using namespace std::chrono_literals;

/// The newest sample, and before it as many as fit `Bytes`. It never refuses: the oldest give way.
template <std::size_t Bytes>
struct KeepTail {
  using Storage = Heap;
  /// Sizes only fixed storage, but 0 would mean that nothing is kept.
  static constexpr std::size_t fixed_samples = 1;

  static constexpr void describe(Qos& qos) {
    qos.history = HistoryKind::keep_all;
    qos.durability = DurabilityKind::transient_local;
  }

  /// Asked before each sample is added, and again after each replacement.
  static constexpr Admission admit(const Occupancy& history) {
    return history.bytes > Bytes || history.full ? Admission::replace_oldest : Admission::accept;
  }
};

struct Line {
  std::uint32_t number;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(Line, (), (number, text))

int main() {
  constexpr std::uint32_t lines = 1000;
  constexpr std::size_t tail_bytes = 4096;
  constexpr std::size_t longest_line = 300;

  SimulatedNetwork network;
  Participant robot{Simulated{network}};
  Writer<Line, KeepTail<tail_bytes>, Reliable, Simulated> log{robot, "log", {.type_name = "Line"}};
  for (std::uint32_t number = 1; number <= lines; ++number) {
    if (!log.write({number, std::string(number * 37 % longest_line, '.')})) return 1;
  }

  Participant laptop{Simulated{network}};
  Reader<Line, KeepAll<TransientLocal>, Reliable, Simulated> viewer{laptop, "log", {.type_name = "Line"}};
  network.run_for(1s);

  const std::size_t count = viewer.size();
  std::size_t next = lines + 1 - count;
  std::size_t bytes = 0;
  while (const auto line = viewer.take()) {
    if (line->sample.number != next++) return 1;
    bytes += line->sample.text.size();
  }
  std::cout << "the viewer got the last " << count << " of " << lines << " lines, " << bytes << " bytes\n";
  // The budget also pays for each sample's bookkeeping.
  return bytes > tail_bytes / 2 && bytes <= tail_bytes + longest_line ? 0 : 1;
}
