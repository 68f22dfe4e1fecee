// The samples of the manual's firmware pages. They are compiled, and never run.

#include <lwip/tcpip.h>
#include <rtpskit/core/forever.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/lwip.hpp>
#include "../../examples/firmware/topics.hpp"

using namespace rtpskit;

// NOLINTBEGIN(readability-convert-member-functions-to-static): a real board has state.
struct Board {
  void lock() { LOCK_TCPIP_CORE(); }
  void unlock() { UNLOCK_TCPIP_CORE(); }
  void wake();
  Instant now();
  std::uint32_t nonce();
  void sleep_until(Instant deadline);
};
// NOLINTEND(readability-convert-member-functions-to-static)

void obey(const Command&);
void wait_for_wake_until(Instant);

using Network = Lwip<Board>;
using History = KeepLast<4, Fixed<Capacity{}>>;

void run(Board& board, netif& interface) {
  static Forever<Participant<Network, FixedConfig<ParticipantCapacity{.participants = 4}>>> node{
      Network{board, interface}};
  static Forever<Writer<Reading, History, Reliable, Network>> readings{*node, "readings"};
  static Forever<Reader<Command, History, Reliable, Network>> commands{*node, "commands"};
  commands->on_sample([](const Command& command, const SampleInfo&) { obey(command); });
  for (;;) board.sleep_until(node->transport().poll());
}

void polling_task(Participant<Network, FixedConfig<>>& node) {
  for (;;) wait_for_wake_until(node.transport().poll());
}

bool other_task(Participant<Network, FixedConfig<>>& node,
                Writer<Reading, History, Reliable, Network>& readings,
                Reader<Command, History, Reliable, Network>& commands, const Reading& reading) {
  const auto written = node.transport().locked([&] { return readings.write(reading); });
  const auto command = node.transport().locked([&] { return commands.take(); });
  return written && command;
}

void never_ending(Board& board, netif& ethernet) {
  Forever<Participant<Network, FixedConfig<>>> node{Network{board, ethernet}};
  Forever<Writer<Reading, History, Reliable, Network>> readings{*node, "readings", {.type_name = "Reading"}};
}

namespace larger {
using Network = Lwip<Board, LwipCapacity{.send_bytes = 1472}>;
static_assert(TransportPolicy<Network>);
}  // namespace larger
