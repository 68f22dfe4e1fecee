#pragma once

#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/setup_error.hpp>
#include <vector>

namespace cost {

using namespace rtpskit;
using namespace rtpskit::detail;

/// Two hosts in memory, on virtual time. Unlike the simulated network it costs only a copy of each datagram,
/// so what is measured is the protocol.
struct Pipes {
  static constexpr std::size_t datagram_size = 1472;
  static constexpr std::size_t capacity = 256;

  struct Queue {
    struct Datagram {
      std::size_t size;
      std::array<std::uint8_t, datagram_size> bytes;
    };

    std::vector<Datagram> slots{capacity};
    std::size_t first = 0;
    std::size_t end = 0;
  };

  bool is_empty() const { return to[0].end == 0 && to[1].end == 0; }

  std::array<Queue, 2> to;
  Instant now{std::chrono::seconds{1}};
};

class Pipe {
 public:
  static constexpr std::size_t max_datagram_size = Pipes::datagram_size;
  static constexpr std::size_t max_batch = 64;

  /// `host` is 0 or 1.
  Pipe(Pipes& pipes, std::uint8_t host)
      : pipes_{pipes}, host_{host}, own_{locator_of(host)}, other_{locator_of(host ^ 1U)} {}

  Instant now() const { return pipes_.now; }
  std::optional<Timestamp> wall_time() const { return Timestamp{} + now().time_since_epoch(); }
  static std::uint32_t domain() { return 0; }
  std::array<std::uint8_t, 10> unique_id() const { return {1, host_}; }
  static std::size_t datagram_size() { return max_datagram_size; }

  TransportLocators locators() const {
    return {.metatraffic_unicast = {&own_, 1},
            .metatraffic_multicast = {},
            .default_unicast = {&own_, 1},
            .default_multicast = {},
            .announce_to = {&other_, 1},
            .self = own_};
  }

  static std::optional<Locator> select(std::span<const Locator> /*announced*/, Locator source) {
    return source;
  }

  std::size_t send(std::span<const OutgoingDatagram> batch) {
    Pipes::Queue& queue = pipes_.to[host_ ^ 1U];
    batch = batch.first(std::min(batch.size(), Pipes::capacity - queue.end));
    for (const OutgoingDatagram& datagram : batch) {
      auto& slot = queue.slots[queue.end++];
      slot.size = datagram.bytes.size();
      std::ranges::copy(datagram.bytes, slot.bytes.begin());
    }
    return batch.size();
  }

  bool receive() {
    Pipes::Queue& queue = pipes_.to[host_];
    while (client_ != nullptr && queue.first < queue.end) {
      const auto& slot = queue.slots[queue.first++];
      client_->receive({other_, {slot.bytes.data(), slot.size}});
    }
    queue.first = queue.end = 0;
    return false;
  }

  void attach(TransportClient& client) { client_ = &client; }
  void detach() { client_ = nullptr; }
  static void wake_at(Instant /*deadline*/) {}
  [[noreturn]] static void raise(Error error, std::string_view subject) { throw SetupError{error, subject}; }

 private:
  static Locator locator_of(unsigned host) {
    return Locator::udp_v4({10, 0, 0, static_cast<std::uint8_t>(host + 1)}, 7410);
  }

  Pipes& pipes_;
  std::uint8_t host_;
  Locator own_;
  Locator other_;
  TransportClient* client_ = nullptr;
};

}  // namespace cost
