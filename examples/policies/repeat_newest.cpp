// A reliability policy with a writer machine of its own: for a state, such as an emergency stop, that must
// get through a bad link on which the readers stay silent.

#include <iostream>
#include <rtpskit/policies.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;
using namespace rtpskit::policies;
using namespace std::chrono_literals;

/// Sends each change at once, and the newest again every heartbeat period.
class RepeatingWriter final : public WriterMachine {
  struct ReaderProxy : Proxy {
    using Proxy::Proxy;
    SequenceNumber start;
    SendCursor unsent;
  };

 public:
  static constexpr std::size_t block_size = sizeof(ReaderProxy);
  static constexpr std::size_t blocks_per_match = 1;
  /// What has been sent stays in the history until it is replaced.
  static constexpr bool retains_history = true;

  explicit RepeatingWriter(const WriterContext& context)
      : WriterMachine{context}, period_{context.timing.heartbeat_period} {}

  Proxy* match(const RemoteEndpoint& remote) override {
    auto* reader = add_proxy<ReaderProxy>(remote);
    if (reader != nullptr) reader->start = reader->unsent.next = start_for(remote);
    return reader;
  }

  void release(Proxy& proxy) override { pool().destroy(&static_cast<ReaderProxy&>(proxy)); }

  /// Called after each write, and at the time that it last returned.
  Instant produce(MessageSink& sink, Instant now) override {
    if (now >= next_repeat_) {
      next_repeat_ = after(now, period_);
      rewind_to(cache().last());
    }
    for (Proxy& reader : proxies()) {
      SendCursor& unsent = static_cast<ReaderProxy&>(reader).unsent;
      if (!send_best_effort(sink, Addressee::of(reader), &reader, unsent)) return more_to_send;
    }
    return next_repeat_;
  }

  /// The newest is never done with.
  SequenceNumber delivered_through() const override {
    SequenceNumber needed = std::max(cache().last(), SequenceNumber{1});
    for (const Proxy& reader : proxies())
      needed = std::min(needed, static_cast<const ReaderProxy&>(reader).unsent.next);
    return needed - 1;
  }

 private:
  void rewind_to(SequenceNumber newest) {
    for (Proxy& proxy : proxies()) {
      auto& reader = static_cast<ReaderProxy&>(proxy);
      if (newest >= reader.start && newest < reader.unsent.next) reader.unsent = {newest};
    }
  }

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
