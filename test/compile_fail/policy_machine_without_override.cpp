// expect: delivered_through
// at most: 12 lines
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;
using namespace rtpskit::detail;

struct MyWriter : WriterMachine {
  static constexpr std::size_t block_size = sizeof(Proxy);
  static constexpr std::size_t blocks_per_match = 1;

  explicit MyWriter(const WriterContext& context);
  Proxy* match(const RemoteEndpoint& remote) override;
  void release(Proxy& proxy) override;
};
struct Mine : Machines<MyWriter, BestEffortReader, ReliabilityKind::best_effort> {};

void use(Participant<Simulated>& node) { Writer<Raw<>, KeepAll<>, Mine, Simulated> writer{node, "topic"}; }
