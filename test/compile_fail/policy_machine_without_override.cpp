// expect: produce
// at most: 12 lines
#include <rtpskit/policies.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;
using namespace rtpskit::policies;

struct Nothing {};
struct MyWriter : WriterMachineOf<Nothing> {
  explicit MyWriter(const WriterContext& context);
};
struct Mine : Machines<MyWriter, BestEffortReader, ReliabilityKind::best_effort> {};

void use(Participant<Simulated>& node) { Writer<Raw<>, KeepAll<>, Mine, Simulated> writer{node, "topic"}; }
