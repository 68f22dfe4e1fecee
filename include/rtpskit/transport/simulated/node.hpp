#pragma once

// The options of a simulated transport, and the state that the network keeps for each.

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <rtpskit/core/waiter.hpp>
#include <rtpskit/transport/ipv4.hpp>
#include <rtpskit/transport/port_mapping.hpp>
#include <rtpskit/transport/transport.hpp>
#include <utility>
#include <vector>

namespace rtpskit {

/// The settings of a `Simulated` transport.
struct SimulatedOptions {
  std::uint32_t domain = 0;  ///< The DDS domain id.
  PortMapping ports{};       ///< How the domain id and participant id give the UDP ports.
  /// The host's address. By default it is a new host: 10.0.0.1, 10.0.0.2 and so on. Live transports that
  /// share an address take successive participant ids, and one that replaces a killed or destroyed transport
  /// gets its ports.
  std::optional<Ipv4Address> address{};
  /// Whether the transport sends and receives multicast.
  bool multicast = true;
  /// Hosts that are sent SPDP announcements by unicast.
  std::vector<Ipv4Address> peers{};
  /// How many participant ids are probed on each of the `peers`.
  std::uint32_t probed_ids = 4;
  /// Whether the host has a wall clock for source timestamps.
  bool wall_clock = true;
  /// Acts as a process of its own: its writes and its destruction may wait for other participants, which run
  /// meanwhile.
  bool own_process = false;
  /// How many bytes may wait to be read, as a socket's buffer counts them. Further datagrams are dropped.
  /// User data and metatraffic each have that much.
  std::size_t receive_buffer_size = unlimited;
  /// Reads as the UDP transport does: waiting user data comes before metatraffic, and a poll that a timer
  /// caused reads nothing if everything was read within the last 10 ms. Otherwise each poll reads, in the
  /// order of arrival.
  bool reads_like_udp = false;
};

namespace detail::simulated {

struct Packet {
  Locator source;
  Locator destination;
  std::vector<std::uint8_t> bytes;
};

/// A packet that waits at a node.
struct Arrival {
  std::shared_ptr<const Packet> packet;
  Instant time;
  bool is_user_data;

  /// Returns about what Linux charges a socket's buffer for the packet.
  std::size_t cost() const { return packet->bytes.size() + 768; }
};

/// The datagrams that wait to be read.
class ReceiveQueue {
 public:
  bool empty() const { return arrivals_.empty(); }

  /// Queues a packet. Returns false if its socket's buffer has no room.
  bool push(const Arrival& arrival, std::size_t buffer_size) {
    std::size_t& bytes = bytes_of(arrival);
    if (bytes + arrival.cost() > buffer_size) return false;
    bytes += arrival.cost();
    arrivals_.push_back(arrival);
    return true;
  }

  /// Moves the user data that waits now ahead of the metatraffic. Later arrivals stay behind both, so that
  /// user data cannot starve metatraffic.
  void put_user_data_first() {
    if (sorted_ > 0) return;
    sorted_ = arrivals_.size();
    if (sorted_ > 1)
      std::stable_partition(arrivals_.begin(), arrivals_.end(), std::mem_fn(&Arrival::is_user_data));
  }

  Arrival pop() {
    Arrival arrival = std::move(arrivals_.front());
    arrivals_.pop_front();
    bytes_of(arrival) -= arrival.cost();
    if (sorted_ > 0) --sorted_;
    return arrival;
  }

 private:
  std::size_t& bytes_of(const Arrival& arrival) {
    return arrival.is_user_data ? user_bytes_ : metatraffic_bytes_;
  }

  std::deque<Arrival> arrivals_;
  std::size_t user_bytes_ = 0;
  std::size_t metatraffic_bytes_ = 0;
  std::size_t sorted_ = 0;
};

/// An `async_*` call, from its start until its callback has run.
class Operation : public Waiter, public Link<Operation> {
 public:
  virtual ~Operation() = default;
  virtual void complete() = 0;
};

/// The time of an event, and a serial number that keeps events of one instant in the order in which they were
/// made.
using EventKey = std::pair<Instant, std::uint64_t>;

/// The state of one transport. The network keeps it, so that events may outlive the transport.
struct Node {
  SimulatedOptions options;
  Ipv4Address address{};
  UniqueId unique_id{};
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
  /// True if the address has changed, and the client has not been told yet.
  bool has_moved = false;
  bool was_refused = false;
  bool is_losing = false;
  Instant refusing_until = long_ago;
  Instant link_busy_until = long_ago;
  Instant deadline = never;
  std::optional<EventKey> next_poll;
  ReceiveQueue received;
  /// With `reads_like_udp`: whether a timer caused the present poll, and until when such a poll reads
  /// nothing.
  bool is_timer_poll = false;
  Instant next_full_read = long_ago;
  /// True inside a poll or a completion handler.
  bool is_in_iteration = false;
  /// True while the node's program waits, and the network runs the others.
  bool is_blocked = false;

  /// These lists own their operations.
  List<Operation, Operation> waiting;
  List<Operation, Operation> finished;

  bool listens() const { return !closed && !killed; }

  bool is_member(const Locator& locator) const {
    return options.multicast && (locator == group || (joined_user_group && locator == user_group));
  }
};

}  // namespace detail::simulated
}  // namespace rtpskit
