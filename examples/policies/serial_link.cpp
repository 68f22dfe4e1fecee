// A transport: two boards on a serial line, each with a main loop and a tick counter. Datagrams are framed
// with SLIP (RFC 1055).

#include <deque>
#include <iostream>
#include <rtpskit/policies.hpp>
#include <rtpskit/rtpskit.hpp>
#include <vector>

using namespace rtpskit;
using namespace rtpskit::policies;
using namespace std::chrono_literals;

/// One direction of the line. The queue stands for a UART's buffers.
class Line {
 public:
  /// False, and nothing is written, while the buffer is full.
  bool write(ByteView datagram) {
    if (bytes_.size() >= buffer_size) return false;
    for (const std::uint8_t byte : datagram) {
      if (byte == end || byte == escape) {
        bytes_.insert(bytes_.end(), {escape, byte == end ? escaped_end : escaped_escape});
      } else {
        bytes_.push_back(byte);
      }
    }
    bytes_.push_back(end);
    return true;
  }

  /// The next datagram, once all of it is here.
  std::optional<std::vector<std::uint8_t>> read() {
    while (!bytes_.empty()) {
      std::uint8_t byte = bytes_.front();
      bytes_.pop_front();
      if (byte == end) return std::exchange(frame_, {});
      if (std::exchange(escaping_, byte == escape)) byte = byte == escaped_end ? end : escape;
      if (!escaping_) frame_.push_back(byte);
    }
    return std::nullopt;
  }

 private:
  static constexpr std::size_t buffer_size = 1024;
  static constexpr std::uint8_t end = 0xc0, escape = 0xdb, escaped_end = 0xdc, escaped_escape = 0xdd;

  std::deque<std::uint8_t> bytes_;
  std::vector<std::uint8_t> frame_;
  bool escaping_ = false;
};

class SerialLink {
 public:
  static constexpr std::size_t max_datagram_size = 512;
  static constexpr std::size_t max_batch = 1;

  /// `side` is 1 at one end and 2 at the other.
  SerialLink(std::uint8_t side, Line& in, Line& out, const Instant& clock)
      : side_{side}, in_{&in}, out_{&out}, clock_{&clock} {}

  Instant now() const { return *clock_; }
  static std::optional<Timestamp> wall_time() { return std::nullopt; }

  static std::uint32_t domain() { return 0; }
  /// A real board adds a boot counter or random bytes, since this must differ after each restart.
  std::array<std::uint8_t, 10> unique_id() const { return {side_}; }

  TransportLocators locators() const {
    return {.metatraffic_unicast = {&self_, 1},
            .metatraffic_multicast = {},
            .default_unicast = {&self_, 1},
            .default_multicast = {},
            .announce_to = {&other_, 1},
            .self = self_};
  }

  /// Whatever a peer announces, there is one way to it.
  std::optional<Locator> select(std::span<const Locator> /*announced*/, Locator /*source*/) const {
    return other_;
  }

  static std::size_t datagram_size() { return max_datagram_size; }

  /// The participant offers again what is not taken.
  std::size_t send(std::span<const OutgoingDatagram> batch) {
    std::size_t taken = 0;
    for (const auto& [destination, bytes] : batch) {
      if (!(destination == self_ ? loopback_ : *out_).write(bytes)) break;
      ++taken;
    }
    return taken;
  }

  bool receive() { return receive(*in_, other_) || receive(loopback_, self_); }

  void attach(TransportClient& client) { client_ = &client; }
  void detach() { client_ = nullptr; }
  /// The main loop polls on every tick anyway.
  static void wake_at(Instant /*deadline*/) {}

 private:
  /// Discovery announces locators, so each end makes one up. They never leave the line.
  static Locator address_of(int side) {
    return Locator::udp_v4({192, 0, 2, static_cast<std::uint8_t>(side)}, 7410);
  }

  bool receive(Line& line, const Locator& source) {
    const auto datagram = client_ != nullptr ? line.read() : std::nullopt;
    if (datagram) client_->receive({source, *datagram});
    return datagram.has_value();
  }

  std::uint8_t side_;
  Locator self_ = address_of(side_);
  Locator other_ = address_of(3 - side_);
  Line* in_;
  Line* out_;
  /// For a writer and a reader on the same board.
  Line loopback_;
  const Instant* clock_;
  TransportClient* client_ = nullptr;
};

struct Scan {
  std::vector<std::uint8_t> ranges;
};
BOOST_DESCRIBE_STRUCT(Scan, (), (ranges))

int main() {
  Instant clock;
  Line up;
  Line down;
  Participant sensor{SerialLink{1, down, up, clock}};
  Participant computer{SerialLink{2, up, down, clock}};
  Writer<Scan, KeepLast<1, TransientLocal>, Reliable, SerialLink> writer{
      sensor, "scan", {.type_name = "Scan"}};
  Reader<Scan, KeepLast<1, TransientLocal>, Reliable, SerialLink> reader{
      computer, "scan", {.type_name = "Scan"}};

  // It has every byte value, and is larger than a datagram and than the line's buffer.
  Scan scan;
  for (unsigned i = 0; i < 5000; ++i) scan.ranges.push_back(static_cast<std::uint8_t>(i));
  if (!writer.write(scan)) return 1;

  for (; reader.size() == 0 && clock < Instant{5s}; clock += 1ms) {
    sensor.poll();
    computer.poll();
  }
  const auto received = reader.take();
  if (!received || received->sample.ranges != scan.ranges) return 1;
  std::cout << "a scan of " << scan.ranges.size() << " bytes crossed the line\n";
}
