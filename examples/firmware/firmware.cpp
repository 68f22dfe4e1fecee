// Publishes readings, at the period that the latest command asks for, and sleeps in between.
// It is built with -DRTPSKIT_CAPABILITIES=peer, which leaves out all that it does not use.

#include <rtpskit/core/forever.hpp>
#include <rtpskit/transport/lwip.hpp>
#include "board.hpp"
#include "topics.hpp"

using namespace rtpskit;
using namespace std::literals;

namespace {

using Network = Lwip<Board>;
using History = KeepLast<4, Fixed<Capacity{}>>;

Board board;
Forever<Participant<Network, FixedConfig<ParticipantCapacity{.participants = 4}>>> node{
    Network{board, board.interface()}, {.name = "board", .lease = 2s}};
Forever<Writer<Reading, History, Reliable, Network>> readings{*node, "readings"sv};
Forever<Reader<Command, History, Reliable, Network>> commands{*node, "commands"sv};

Command setting{.period_ms = 500, .offsets = {}};
Instant next_reading{};

void obey(const Command& command, const SampleInfo& /*info*/) {
  Board::print("board: commanded to a period of ", command.period_ms, " ms");
  setting = command;
  next_reading = Board::now();
}

void measure() {
  static Reading reading{};
  ++reading.number;
  reading.period_ms = setting.period_ms;
  // The emulator has no sensor, so this is a sawtooth.
  for (std::size_t channel = 0; channel < reading.millivolts.size(); ++channel)
    reading.millivolts[channel] = static_cast<std::int16_t>(setting.offsets[channel]) +
                                  static_cast<std::int32_t>(reading.number % 10 * 10);
  if (!readings->write(reading)) Board::print("board: a reading was refused");
  next_reading = Board::now() + setting.period_ms * 1ms;
}

}  // namespace

int main() {
  if (node->transport().error() != ERR_OK || node->error() != Error::none ||
      readings->error() != Error::none || commands->error() != Error::none)
    board_panic("the participant or an endpoint could not be set up");
  commands->on_sample([](const Command& command, const SampleInfo& info) { obey(command, info); });
  Board::print("board: up");

  while (setting.period_ms != 0) {
    if (Board::now() >= next_reading) measure();
    const Instant deadline = node->transport().poll();
    Board::sleep_until(std::min(deadline, next_reading));
  }

  Board::print("board: asleep for ",
               static_cast<std::uint32_t>(Board::time_asleep() * 100 / Board::now().time_since_epoch()),
               "% of the time");
  Board::print("board: ", std::uint32_t{sizeof node + sizeof readings + sizeof commands},
               " bytes of RAM in the participant and its endpoints");
  Board::print("board: ", Board::stack_used(), " bytes of stack, with lwIP, the driver and main");
  Board::reset();
}
