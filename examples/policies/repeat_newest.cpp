// A reliability policy with a writer machine of its own: for a state, such as an emergency stop, that must
// get through a bad link on which the readers stay silent.

#include <iostream>
#include <rtpskit/policies.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;
using namespace rtpskit::policies;
using namespace std::chrono_literals;

/// What the writer keeps for each reader.
struct Stream {
  /// The first change that was written after the match.
  SequenceNumber start;
};

/// Sends each change at once, and the newest again every heartbeat period.
class RepeatingWriter final : public WriterMachineOf<Stream> {
 public:
  /// What has been sent stays in the history until it is replaced.
  static constexpr bool retains_history = true;

  explicit RepeatingWriter(const WriterContext& context)
      : WriterMachineOf{context}, period_{context.timing.heartbeat_period} {}

  void on_match(MatchedReader& reader) override { reader.start = reader.unsent.next; }

  /// Called after each write, and at the time that it last returned.
  Instant produce(MessageSink& sink, Instant now) override {
    const SequenceNumber newest = cache().last();
    const bool repeats = now >= next_repeat_;
    if (repeats) next_repeat_ = after(now, period_);
    for (MatchedReader& reader : matched_readers()) {
      if (repeats && newest >= reader.start && newest < reader.unsent.next) reader.unsent = {newest};
      if (!send_unsent(sink, reader)) return more_to_send;
    }
    return next_repeat_;
  }

  /// The newest is never done with.
  SequenceNumber first_needed(const MatchedReader& reader) const override {
    return std::min(reader.unsent.next, cache().last());
  }

 private:
  Duration period_;
  Instant next_repeat_ = long_ago;
};

/// Any best-effort reader that drops copies will do at the other end.
struct RepeatNewest : Machines<RepeatingWriter, BestEffortReader, ReliabilityKind::best_effort> {};

struct Command {
  std::uint32_t number;
};
BOOST_DESCRIBE_STRUCT(Command, (), (number))

int main() {
  constexpr std::uint32_t commands = 10;

  SimulatedNetwork network;
  Participant station{Simulated{network}};
  Participant robot{Simulated{network}};
  Writer<Command, KeepLast<1>, RepeatNewest, Simulated> writer{
      station, "stop", {.type_name = "Command", .timing = {.heartbeat_period = 10ms}}};
  Reader<Command, KeepAll<>, BestEffort, Simulated> reader{robot, "stop", {.type_name = "Command"}};
  network.run_for(1s);

  // From here on, half of all datagrams are lost, and nothing comes back.
  network.set_faults({.loss = 0.5});
  network.partition_one_way(robot.transport().host(), station.transport().host());
  for (std::uint32_t number = 1; number <= commands; ++number) {
    if (!writer.write({number})) return 1;
    network.run_for(200ms);
  }

  std::uint32_t received = 0;
  while (const auto command = reader.take()) {
    if (command->sample.number != ++received) return 1;
  }
  std::cout << received << " of " << commands << " commands arrived, each once\n";
  return received == commands ? 0 : 1;
}
