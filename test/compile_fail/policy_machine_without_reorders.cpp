// expect: ::reorders
// at most: 12 lines
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;
using namespace rtpskit::detail;

struct MyReader : ReaderMachine {
  static constexpr std::size_t block_size = sizeof(Proxy);

  explicit MyReader(const ReaderContext& context);
  Proxy* match(const RemoteEndpoint& remote) override;
  void release(Proxy& proxy) override;
  bool accept(Proxy& from, const IncomingChange& change, Instant now) override;
};
struct Mine : Machines<BestEffortWriter, MyReader, ReliabilityKind::best_effort> {};

void use(Participant<Simulated>& node) { Reader<Raw<>, KeepAll<>, Mine, Simulated> reader{node, "topic"}; }
