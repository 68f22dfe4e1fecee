// For test/interop/test_firmware.py: writes to "echoes" each sample that it takes from "commands".
// On the serial port, `s` prints its counters and `r` resets it without a farewell.
// Its topics have a key if the program has the capability `keys`.

#include <rtpskit/core/forever.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/lwip.hpp>
#include "board.hpp"

using namespace rtpskit;

#ifdef FRAGMENTS
constexpr std::size_t payload_bytes = 8192;
constexpr LwipCapacity buffers{.send_bytes = 1472};
#else
constexpr std::size_t payload_bytes = 52;
constexpr LwipCapacity buffers{};
#endif

struct Numbered {
  std::uint32_t id;
  std::uint32_t counter;
  BoundedSequence<std::uint8_t, payload_bytes> payload;
};
BOOST_DESCRIBE_STRUCT(Numbered, (), (id, counter, payload))

struct WithKey {
  static constexpr auto type_name = "interop::Numbered";
  using key = Key<&Numbered::id>;
};
struct WithoutKey {
  static constexpr auto type_name = "interop::Keyless";
};

template <>
struct rtpskit::Topic<Numbered> : std::conditional_t<detail::enabled<Capability::keys>, WithKey, WithoutKey> {
};

namespace {

using Network = Lwip<Board, buffers>;
using History = KeepAll<Fixed<Capacity{.instances = 1, .samples = 8, .reordered = 8}>>;

Board board;
Forever<Participant<Network, FixedConfig<ParticipantCapacity{.participants = 8}>>> node{
    Network{board, board.interface()}};
#ifdef FRAGMENTS
Forever<Writer<Numbered, History, Reliable, Network, Fragmentation>> echoes{*node, "echoes"};
Forever<Reader<Numbered, History, Reliable, Network, Fragmentation>> commands{*node, "commands"};
#else
Forever<Writer<Numbered, History, Reliable, Network>> echoes{*node, "echoes"};
Forever<Reader<Numbered, History, Reliable, Network>> commands{*node, "commands"};
#endif

/// False if there is nothing to do before the next poll. Out of line, so that its sample is not on the stack
/// during a poll.
[[gnu::noinline]] bool echo_one() {
  static std::optional<Numbered> unsent;
  if (echoes->matched() == 0) return false;
  if (!unsent) {
    const auto received = commands->take();
    if (!received) return false;
    unsent = received->sample;
  }
  if (!echoes->write(*unsent)) return false;
  unsent.reset();
  return true;
}

/// Prints a line for each match that has begun or ended. The smallest program has no `on_match`.
void print_matches(std::size_t matched, std::size_t& printed, std::string_view other_end) {
  for (; printed < matched; ++printed) Board::print("+", other_end);
  for (; printed > matched; --printed) Board::print("-", other_end);
}

void print_counters() {
  const LwipCounters& link = node->transport().counters();
  Board::print("counters lost=", static_cast<std::uint32_t>(commands->status().lost),
               " refused=", node->discovery_counters().refused_participants,
               " dropped=", link.too_large + link.overrun + link.no_memory + link.send_failed,
               " stack=", Board::stack_used());
}

}  // namespace

int main() {
  if (node->transport().error() != ERR_OK || node->error() != Error::none || echoes->error() != Error::none ||
      commands->error() != Error::none)
    board_panic("set-up failed");
  std::size_t readers = 0;
  std::size_t writers = 0;
  Board::print("up");

  for (;;) {
    const std::optional<char> key = Board::key();
    if (key == 'r') Board::reset();
    if (key == 's') print_counters();
    const Instant deadline = node->transport().poll();
    print_matches(echoes->matched(), readers, "reader");
    print_matches(commands->matched(), writers, "writer");
    if (!echo_one()) Board::sleep_until(deadline);
  }
}
