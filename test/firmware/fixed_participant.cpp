// A participant with a reliable writer and reader in fixed storage, on a transport whose every call reaches a
// register, so that the compiler can drop nothing. It is linked for Cortex-M4 and inspected, not run.

#include <rtpskit/rtpskit.hpp>

using namespace rtpskit;

struct Reading {
  std::uint32_t sensor;
  BoundedString<15> unit;
  BoundedSequence<float, 8> values;
};
BOOST_DESCRIBE_STRUCT(Reading, (), (sensor, unit, values))

template <>
struct rtpskit::Topic<Reading> {
  static constexpr auto type_name = "board::Reading";
  using key = Key<&Reading::sensor>;
};

namespace {

volatile std::uint32_t device_register;
std::array<std::uint8_t, 1472> frame;

class Board {
 public:
  static constexpr std::size_t max_datagram_size = 548;
  static constexpr std::size_t max_batch = 1;

  static Instant now() { return Instant{std::chrono::milliseconds{device_register}}; }
  static std::optional<Timestamp> wall_time() { return std::nullopt; }
  static std::uint32_t domain() { return 0; }
  static std::array<std::uint8_t, 10> unique_id() { return {static_cast<std::uint8_t>(device_register)}; }
  static std::size_t datagram_size() { return max_datagram_size; }
  static TransportLocators locators() { return {{&own, 1}, {&group, 1}, {&own, 1}, {}, {&group, 1}, own}; }

  static std::optional<Locator> select(std::span<const Locator> announced, Locator /*source*/) {
    return announced.empty() ? std::nullopt : std::optional{announced.front()};
  }

  static std::size_t send(std::span<const OutgoingDatagram> batch) {
    for (const OutgoingDatagram& datagram : batch) {
      for (const std::uint8_t byte : datagram.bytes) device_register = byte;
    }
    return batch.size();
  }

  bool receive() {
    const ByteSpan bytes = std::span{frame}.first(device_register % frame.size());
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(device_register);
    client_->receive({group, bytes});
    return device_register != 0;
  }

  void attach(TransportClient& client) { client_ = &client; }
  void detach() { client_ = nullptr; }
  static void wake_at(Instant deadline) {
    device_register = static_cast<std::uint32_t>(deadline.time_since_epoch().count());
  }

 private:
  static constexpr Locator own = Locator::udp_v4({192, 0, 2, 1}, 7410);
  static constexpr Locator group = Locator::udp_v4({239, 255, 0, 1}, 7400);
  TransportClient* client_ = nullptr;
};

Participant<Board, FixedConfig<>> node{Board{}};
Writer<Reading, KeepLast<4, Fixed<Capacity{.instances = 1}>>, Reliable, Board> readings{node, "readings"};
Reader<Reading, KeepLast<4, Fixed<Capacity{.instances = 1}>>, Reliable, Board> commands{node, "commands"};

}  // namespace

int main() {
  commands.on_sample(
      [](const Reading& command, const SampleInfo& /*info*/) { (void)readings.write(command); });
  node.on_participant_lost(
      [](const ParticipantInfo& /*info*/, LossReason /*reason*/) { (void)readings.dispose({}); });
  while (device_register != 0) node.poll();
}
