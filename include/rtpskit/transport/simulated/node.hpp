#pragma once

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
  /// User data and metatraffic each have that much.
  std::size_t receive_buffer_size = unlimited;
  /// As the UDP transport: waiting user data is read before metatraffic, and a poll that is due for a timer
  /// reads nothing if all was read within the last 10 ms. Otherwise each poll reads, in the order of arrival.
  bool reads_like_udp = false;
};

namespace detail::simulated {

struct Packet {
  Locator source;
  Locator destination;
  std::vector<std::uint8_t> bytes;
};

/// A packet in a node's inbox.
struct Arrival {
  std::shared_ptr<const Packet> packet;
  Instant time;
  bool is_user_data;

  /// About what Linux charges a socket for it.
  std::size_t cost() const { return packet->bytes.size() + 768; }
};

/// The datagrams that wait to be read.
class Inbox {
 public:
  bool empty() const { return arrivals_.empty(); }

  /// False if its socket's buffer has no room.
  bool push(const Arrival& arrival, std::size_t buffer_size) {
    std::size_t& bytes = bytes_of(arrival);
    if (bytes + arrival.cost() > buffer_size) return false;
    bytes += arrival.cost();
    arrivals_.push_back(arrival);
    return true;
  }

  /// What arrives later stays behind all of these, so that user data cannot starve metatraffic.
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
  Inbox inbox;
  /// With `reads_like_udp`: the present poll is for a timer, and until when such a poll reads nothing.
  bool is_timer_poll = false;
  Instant next_full_read = long_ago;
  /// Inside a poll or a completion.
  bool is_in_turn = false;
  /// Its program waits, while the network runs the others.
  bool is_blocked = false;

  /// These own their operations.
  List<Operation, Operation> waiting;
  List<Operation, Operation> settled;

  bool listens() const { return !closed && !killed; }

  bool is_member(const Locator& locator) const {
    return options.multicast && (locator == group || (joined_user_group && locator == user_group));
  }
};

}  // namespace detail::simulated
}  // namespace rtpskit
