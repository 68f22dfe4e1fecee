// expect: with fixed storage a callback must be trivially copyable
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

void listen(Reader<Raw<>, KeepLast<1, Fixed<Capacity{.sample_bytes = 8}>>, Reliable, Simulated>& reader) {
  reader.on_match([text = std::string{}](const MatchEvent&) {});
}
