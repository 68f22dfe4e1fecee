#pragma once

#include <deque>
#include <memory>
#include <rtpskit/core/waiter.hpp>
#include <rtpskit/transport/ipv4.hpp>
#include <rtpskit/transport/port_mapping.hpp>
#include <rtpskit/transport/transport.hpp>
#include <utility>
#include <vector>

namespace rtpskit {

struct SimulatedOptions {
  std::uint32_t domain = 0;
  PortMapping ports{};
  /// By default a new host: 10.0.0.1, 10.0.0.2 and so on. Live transports that share an address take
  /// successive participant ids; one that replaces a killed or destroyed transport gets its ports.
  std::optional<Ipv4Address> address{};
  bool multicast = true;
  /// Hosts that are announced to directly, on the ports of the first `probed_ids` participant ids.
  std::vector<Ipv4Address> peers{};
  std::uint32_t probed_ids = 4;
  bool wall_clock = true;
  /// As a process of its own: its writes and its end may wait for others, which then run meanwhile.
  bool own_process = false;
  /// How many bytes may wait to be read, as a socket's buffer counts them. Further datagrams are dropped.
  std::size_t receive_buffer_size = unlimited;
};

namespace simulated {

struct Packet {
  Locator source;
  Locator destination;
  std::vector<std::uint8_t> bytes;
};

/// A packet in a node's inbox.
struct Arrival {
  std::shared_ptr<const Packet> packet;
  Instant time;

  /// About what Linux charges a socket for it.
  std::size_t cost() const { return packet->bytes.size() + 768; }
};

/// An `async_*` call, from its start until its callback has run.
class Operation : public Waiter, public Link<Operation> {
 public:
  virtual ~Operation() = default;
  virtual void complete() = 0;
};

/// When an event is due; the number keeps events of one instant in the order in which they were made.
using EventKey = std::pair<Instant, std::uint64_t>;

/// The state of one transport. The network keeps it, so that events may outlive the transport.
struct Node {
  SimulatedOptions options;
  Ipv4Address address{};
  std::array<std::uint8_t, 10> unique_id{};
  Locator metatraffic;
  Locator user;
  Locator group;
  std::optional<Locator> user_group;
  bool joined_user_group = false;
  std::vector<ProbedHost> probed_hosts;

  TransportClient* client = nullptr;
  bool closed = false;
  bool killed = false;
  bool paused = false;
  /// Its client is yet to be told.
  bool has_moved = false;
  bool was_refused = false;
  bool is_losing = false;
  Instant refusing_until = long_ago;
  Instant link_busy_until = long_ago;
  Instant deadline = never;
  std::optional<EventKey> next_poll;
  std::deque<Arrival> inbox;
  std::size_t inbox_bytes = 0;
  /// Inside a poll or a completion.
  bool is_in_turn = false;
  /// Its program waits, while the network runs the others.
  bool is_blocked = false;

  /// These own their operations.
  List<Operation, Operation> waiting;
  List<Operation, Operation> settled;

  void clear_inbox() {
    inbox.clear();
    inbox_bytes = 0;
  }

  bool listens() const { return !closed && !killed; }

  bool is_member(const Locator& locator) const {
    return options.multicast && (locator == group || (joined_user_group && locator == user_group));
  }
};

}  // namespace simulated
}  // namespace rtpskit
