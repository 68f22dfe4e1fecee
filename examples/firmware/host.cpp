// The board's partner: it shows readings, commands a faster pace, and then turns the board off.
// It uses the subnet, so `run` starts it in a private network.

#include <iostream>
#include <rtpskit/transport/udp.hpp>
#include "topics.hpp"

using namespace rtpskit;
using namespace std::chrono_literals;

int main() {
  boost::asio::io_context io;
  Participant node{Udp{io, Range::subnet}, {.name = "host"}};
  Reader<Reading, KeepLast<4>, Reliable, Udp> readings{node, "readings"};
  Writer<Command, KeepLast<1>, Reliable, Udp> commands{node, "commands"};

  constexpr std::uint32_t fast_ms = 100;
  int slow = 0;
  int fast = 0;
  bool has_obeyed = false;
  const auto command = [&](std::uint32_t period_ms) {
    if (const auto written = commands.write({period_ms, {1000}}); !written)
      std::cerr << written.error() << '\n';
  };

  readings.on_sample([&](const Reading& reading, const SampleInfo& /*info*/) {
    std::cout << "host: reading " << reading.number << " is " << reading.millivolts[0] << " mV, one in "
              << reading.period_ms << " ms" << std::endl;
    if (reading.period_ms != fast_ms) {
      if (++slow >= 3) command(fast_ms);
    } else if (++fast == 10) {
      has_obeyed = true;
      command(0);
    }
  });
  node.on_participant_lost([&](const ParticipantInfo& /*info*/, LossReason reason) {
    std::cout << "host: the board is gone: " << reason << std::endl;
    if (has_obeyed) io.stop();
  });

  io.run_for(30s);
  if (!has_obeyed) std::cerr << "host: the board did not answer and obey\n";
  return has_obeyed ? 0 : 1;
}
