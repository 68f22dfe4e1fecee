// expect: wake_at(deadline)
// at most: 12 lines
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Mine : Simulated {
  void wake_at(Instant deadline) = delete;
};

void use(Mine link) { Participant<Mine> node{std::move(link)}; }
