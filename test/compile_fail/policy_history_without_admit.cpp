// expect: admit(occupancy)
// at most: 12 lines
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Mine {
  using Storage = Heap;
  static constexpr std::size_t fixed_samples = 1;
  static void describe(Qos& qos);
};

void use(Participant<Simulated>& node) { Writer<Raw<>, Mine, Reliable, Simulated> writer{node, "topic"}; }
