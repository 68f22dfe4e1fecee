// expect: this reader's largest sample does not fit one datagram
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Narrow : Simulated {
  static constexpr std::size_t max_received_size = 600;
};

static_assert(sizeof(Reader<Raw<>, KeepLast<1, Fixed<Capacity{.sample_bytes = 600}>>, Reliable, Narrow>) > 0);
