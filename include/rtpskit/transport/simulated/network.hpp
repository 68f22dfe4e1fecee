#pragma once

// A discrete-event simulation of an IPv4 network. Its events are the arrival of a datagram and the poll of a
// transport, and it runs them in the order of virtual time. One seeded generator decides every fault.

#include <functional>
#include <map>
#include <random>
#include <rtpskit/transport/simulated/faults.hpp>
#include <rtpskit/transport/simulated/node.hpp>
#include <set>
#include <stdexcept>
#include <string>

namespace rtpskit {

/// A network on virtual time, which passes only in `run_for` and `run_until`. The same seed and calls give
/// the same run on every platform. The network must outlive its transports. Hosts are named by their
/// addresses.
class SimulatedNetwork {
 public:
  /// Makes a network with no hosts. `seed` decides the faults.
  explicit SimulatedNetwork(std::uint64_t seed = 1) : random_{seed} {}
  /// A network cannot be copied.
  SimulatedNetwork(const SimulatedNetwork&) = delete;
  /// A network cannot be assigned.
  SimulatedNetwork& operator=(const SimulatedNetwork&) = delete;

  /// Ends the participants that still linger, and destroys pending callbacks without running them.
  ~SimulatedNetwork() {
    // A participant that was destroyed may still be lingering.
    for (Node& node : nodes_) {
      node.options.own_process = false;
      if (node.client != nullptr) node.client->on_loop_end();
    }
    // A callback that never ran may own a transport, whose destruction finishes more operations.
    for (bool found = true; std::exchange(found, false);) {
      for (Node& node : nodes_) {
        for (auto* operations : {&node.waiting, &node.finished}) {
          while (const std::unique_ptr<Operation> dropped{operations->pop_front()}) {
            detail::WaitList::remove(*dropped);
            found = true;
          }
        }
      }
    }
  }

  /// Returns the virtual time.
  Instant now() const { return now_; }

  /// Runs all that is due within `duration`. After an exception from a callback, it may be called again.
  void run_for(Duration duration) {
    run_until([] { return false; }, duration);
  }

  /// Runs until `done()`, which is called first and after each event. Returns false if `timeout` passed
  /// instead.
  template <class Predicate>
  bool run_until(Predicate&& done, Duration timeout) {
    const Instant end = detail::after(now_, timeout);
    while (!done()) {
      if (events_.empty() || events_.begin()->first.first > end) {
        if (end != never) now_ = std::max(now_, end);
        return static_cast<bool>(done());
      }
      run_next_event();
    }
    return true;
  }

  /// Sets the faults for what is sent from now on. Throws `std::invalid_argument` if they are not valid.
  void set_faults(const Faults& faults) {
    if (!faults.is_valid())
      throw std::invalid_argument{
          "a fault's chance must be from 0 to 1, and its duration or rate not negative"};
    faults_ = faults;
  }

  /// Drops what `from` sends to `to` from now on. Datagrams that are already on their way still arrive.
  void partition_one_way(Ipv4Address from, Ipv4Address to) { cut_.emplace(from, to); }
  /// Undoes `partition_one_way`.
  void heal_one_way(Ipv4Address from, Ipv4Address to) { cut_.erase({from, to}); }
  /// Drops what the two hosts send to each other.
  void partition(Ipv4Address one, Ipv4Address other) {
    partition_one_way(one, other);
    partition_one_way(other, one);
  }
  /// Undoes `partition`.
  void heal(Ipv4Address one, Ipv4Address other) {
    heal_one_way(one, other);
    heal_one_way(other, one);
  }
  /// Ends all partitions.
  void heal() { cut_.clear(); }

  /// Acts as a crash: the host's present transports are never polled again, and nothing that they send
  /// leaves.
  void kill(Ipv4Address host) {
    change(host, [](Node& node) {
      node.killed = true;
      node.received = {};
    });
  }

  /// Returns whether a transport is open on the host. That of a destroyed participant stays open while its
  /// writers linger.
  bool is_up(Ipv4Address host) const {
    const auto found = hosts_.find(host);
    return found != hosts_.end() && std::ranges::any_of(found->second.nodes, &Node::listens);
  }

  /// Acts as a stopped process: the host is not polled, and what arrives waits for `resume`.
  void pause(Ipv4Address host) {
    change(host, [](Node& node) { node.paused = true; });
  }
  /// Undoes `pause`.
  void resume(Ipv4Address host) {
    change(host, [](Node& node) { node.paused = false; });
  }

  /// Gives a host the unused address `to`, as DHCP may. That names the host from now on, and partitions stay
  /// with `from`.
  void move(Ipv4Address from, Ipv4Address to) {
    if (!hosts_.emplace(to, host_at(from)).second) throw std::invalid_argument{"that address is taken"};
    hosts_.erase(from);
    change(to, [&](Node& node) {
      node.address = to;
      node.metatraffic = Locator::udp_v4(to, node.metatraffic.port);
      node.user = Locator::udp_v4(to, node.user.port);
      node.has_moved = true;
    });
  }

  /// Acts as a full socket buffer: the host's `send` takes nothing for this long.
  void refuse_sends(Ipv4Address host, Duration duration) {
    change(host, [&](Node& node) { node.refusing_until = detail::after(now_, duration); });
  }

  /// Moves the host's wall clock, forwards or backwards. Monotonic time is not affected.
  void step_wall_clock(Ipv4Address host, Duration step) { host_at(host).wall_offset += step; }

  /// Sets a function that sees every datagram once, as it is sent, before the filter, partitions and faults.
  void set_tap(std::function<void(const SimulatedDatagram&)> tap) { tap_ = std::move(tap); }

  /// Sets a function that sees every copy that arrives, and the host that it has reached, just before the
  /// participant does.
  void set_arrival_tap(std::function<void(Ipv4Address, const SimulatedDatagram&)> tap) {
    arrival_tap_ = std::move(tap);
  }

  /// Returns the traffic of all hosts, since the start or `reset_totals`.
  const SimulatedTotals& totals() const { return totals_; }
  /// Sets the totals to zero.
  void reset_totals() { totals_ = {}; }

  /// Sets a function that is told of each host whose `send` finds its socket full.
  void set_refusal_tap(std::function<void(Ipv4Address)> tap) { refusal_tap_ = std::move(tap); }

  /// Sets a function that is called as the tap is, and drops each datagram for which it returns false.
  void set_filter(std::function<bool(const SimulatedDatagram&)> keep) { filter_ = std::move(keep); }

  /// Delivers arbitrary bytes after the delay. They bypass the tap, the filter, partitions and other faults.
  void inject(Locator source, Locator destination, ByteView bytes) {
    const auto packet = make_packet(source, destination, bytes);
    for_each_receiver(destination, [&](Node* node) {
      add_event(detail::after(now_, faults_.delay), {node, packet});
    });
  }

 private:
  friend class Simulated;
  using Node = detail::simulated::Node;
  using Operation = detail::simulated::Operation;
  using Packet = std::shared_ptr<const detail::simulated::Packet>;

  /// The arrival of a packet or, without one, an iteration of the node's loop. A unicast packet finds its
  /// node only when it arrives.
  struct Event {
    Node* node;
    Packet packet;
  };

  struct Host {
    std::vector<Node*> nodes;
    Duration wall_offset{};
  };

  // The delay of a datagram to its own sender. It is not zero, so that an exchange within one participant
  // lets time pass.
  static constexpr Duration self_delay = std::chrono::microseconds{1};

  Node& open(SimulatedOptions options) {
    const Ipv4Address address = options.address ? *options.address : new_address();
    const auto locator = [&](Ipv4Address ip, PortMapping::Port port) {
      if (!port) {
        throw std::invalid_argument{"the port formula has no free port for domain " +
                                    std::to_string(options.domain) + ": use a lower domain"};
      }
      return Locator::udp_v4(ip, *port);
    };
    const auto& [domain, ports] = std::pair{options.domain, options.ports};
    const Locator group = locator(detail::default_multicast_group, ports.metatraffic_multicast(domain));
    Locator metatraffic;
    Locator user;
    for (std::uint32_t id = 0; id == 0 || bound_to(metatraffic) != nullptr || bound_to(user) != nullptr;
         ++id) {
      metatraffic = locator(address, id <= 0xffff ? ports.metatraffic_unicast(domain, id) : std::nullopt);
      user = locator(address, ports.user_unicast(domain, id));
    }

    Node& node = nodes_.emplace_back();
    node.address = address;
    node.metatraffic = metatraffic;
    node.user = user;
    node.group = group;
    if (const auto port = ports.user_multicast(domain); port && options.multicast)
      node.user_group = Locator::udp_v4(detail::default_multicast_group, *port);
    std::copy(address.begin(), address.end(), node.unique_id.begin());
    detail::store(&node.unique_id[4], static_cast<std::uint16_t>(random_()), detail::ByteOrder::big);
    detail::store(&node.unique_id[6], static_cast<std::uint32_t>(nodes_.size()), detail::ByteOrder::big);
    for (const Ipv4Address& peer : options.peers) {
      node.probed_hosts.push_back(ports.probed(Locator::udp_v4(peer, 0), domain, options.probed_ids));
      node.probed_hosts.back().is_own = peer == address;
    }
    node.options = std::move(options);
    hosts_[address].nodes.push_back(&node);
    return node;
  }

  Ipv4Address new_address() {
    Ipv4Address address{};
    do {
      detail::store(address.data(), ++last_address_, detail::ByteOrder::big);
    } while (hosts_.contains(address));
    return address;
  }

  Host& host_at(Ipv4Address address) {
    const auto found = hosts_.find(address);
    if (found == hosts_.end()) throw std::invalid_argument{"no simulated host has that address"};
    return found->second;
  }

  template <class Change>
  void change(Ipv4Address host, Change apply) {
    for (Node* node : host_at(host).nodes) {
      apply(*node);
      schedule(*node);
    }
  }

  Node* bound_to(const Locator& locator) const {
    const auto host = hosts_.find(locator.ip_v4());
    if (host == hosts_.end()) return nullptr;
    for (Node* node : host->second.nodes) {
      if (node->listens() && (node->metatraffic == locator || node->user == locator)) return node;
    }
    return nullptr;
  }

  /// Calls `visit` with each member of a group, or once with null for a unicast destination.
  template <class Visit>
  void for_each_receiver(const Locator& destination, Visit visit) {
    if (!destination.is_multicast()) return visit(nullptr);
    for (Node& node : nodes_) {
      if (node.listens() && node.is_member(destination)) visit(&node);
    }
  }

  static Packet make_packet(Locator source, Locator destination, ByteView bytes) {
    return std::make_shared<const detail::simulated::Packet>(
        detail::simulated::Packet{source, destination, {bytes.begin(), bytes.end()}});
  }

  /// Returns whether the node's socket is full. If so, the node is polled when it may send again.
  bool refuses(Node& node) {
    if (now_ >= node.refusing_until && happens(faults_.refusal))
      node.refusing_until = detail::after(now_, std::max(faults_.delay, self_delay));
    if (now_ >= node.refusing_until) return false;
    node.was_refused = true;
    if (refusal_tap_) refusal_tap_(node.address);
    schedule(node);
    return true;
  }

  void transmit(Node& from, const detail::OutgoingDatagram& datagram) {
    const auto& [destination, bytes] = datagram;
    if (destination.is_multicast() && !from.options.multicast) return;
    const SimulatedDatagram seen{now_, from.user, destination, bytes};
    ++totals_.datagrams;
    totals_.bytes += bytes.size();
    if (destination.is_multicast()) {
      ++totals_.multicast_datagrams;
      totals_.multicast_bytes += bytes.size();
    }
    if (tap_) tap_(seen);
    if (filter_ && !filter_(seen)) return;

    const Packet packet = make_packet(from.user, destination, bytes);
    if (destination == from.user) {
      add_event(now_ + self_delay, {&from, packet});
      return;
    }
    const std::optional<Instant> left = departure(from, bytes.size());
    if (!left) return;
    for_each_receiver(destination, [&](Node* node) {
      if (cut_.contains({from.address, node != nullptr ? node->address : destination.ip_v4()})) return;
      from.is_losing = (from.is_losing && happens(faults_.burst)) || happens(faults_.loss);
      if (from.is_losing || (destination.is_multicast() && happens(faults_.multicast_loss))) return;
      if (happens(faults_.duplication)) add_event(arrival(*left), {node, packet});
      add_event(arrival(*left), {node, packet});
    });
  }

  // The standard fixes the output of the engine but not of its distributions, so those are not used.
  bool happens(double chance) {
    return chance > 0 && static_cast<double>(random_() >> 11U) * 0x1p-53 < chance;
  }

  Duration up_to(Duration most) {
    if (most == Duration{}) return most;
    return Duration{static_cast<Duration::rep>(random_() % (static_cast<std::uint64_t>(most.count()) + 1))};
  }

  /// Returns when a datagram will have left its sender, or nothing if the link's queue is full.
  std::optional<Instant> departure(Node& from, std::size_t bytes) const {
    if (faults_.bits_per_second == 0) return now_;
    const Instant start = std::max(now_, from.link_busy_until);
    if (start - now_ > faults_.queue) return std::nullopt;
    const std::chrono::duration<double> time{8 * static_cast<double>(bytes + 42) / faults_.bits_per_second};
    return from.link_busy_until = start + std::chrono::duration_cast<Duration>(time);
  }

  Instant arrival(Instant left) {
    const Instant time = detail::after(detail::after(left, faults_.delay), up_to(faults_.jitter));
    if (!happens(faults_.reordering)) return time;
    return detail::after(time, up_to(std::chrono::milliseconds{1} + 4 * faults_.delay));
  }

  detail::simulated::EventKey add_event(Instant time, Event event) {
    return events_.emplace(detail::simulated::EventKey{time, ++event_count_}, std::move(event)).first->first;
  }

  Instant poll_time(const Node& node) const {
    if (node.client == nullptr) return never;
    if (!node.received.empty() || node.has_moved) return now_;
    return std::max(now_, std::min(node.deadline, node.was_refused ? node.refusing_until : never));
  }

  /// Keeps exactly one event for the node's next iteration, if it needs one. It is called after every change
  /// to a node.
  void schedule(Node& node) {
    Instant time = node.finished.empty() ? poll_time(node) : now_;
    if (node.killed || node.paused || node.is_blocked) time = never;
    if (node.next_poll) {
      if (node.next_poll->first == time) return;
      events_.erase(*node.next_poll);
      node.next_poll.reset();
    }
    if (time != never) node.next_poll = add_event(time, {&node, nullptr});
  }

  void run_next_event() {
    const auto entry = events_.extract(events_.begin());
    now_ = std::max(now_, entry.key().first);
    const auto& [addressee, packet] = entry.mapped();
    if (packet == nullptr) return run_iteration(*addressee);
    Node* node = addressee != nullptr ? addressee : bound_to(packet->destination);
    if (node == nullptr || !node->listens()) return;
    const bool is_user_data = packet->destination == node->user || packet->destination == node->user_group;
    if (node->received.push({packet, now_, is_user_data}, node->options.receive_buffer_size)) schedule(*node);
  }

  /// Sets a flag of a node for the lifetime of this object.
  struct Flagged {
    Flagged(SimulatedNetwork& of, Node& flagged, bool Node::*which)
        : network{of}, node{flagged}, flag{which}, before{std::exchange(flagged.*which, true)} {}
    Flagged(const Flagged&) = delete;
    Flagged& operator=(const Flagged&) = delete;
    ~Flagged() {
      node.*flag = before;
      network.schedule(node);
    }

    SimulatedNetwork& network;
    Node& node;
    bool Node::*flag;
    bool before;
  };

  /// Runs every node but this one, until `done()` or `limit`.
  template <class Predicate>
  void block(Node& node, Predicate done, Instant limit) {
    const Flagged blocked{*this, node, &Node::is_blocked};
    schedule(node);
    run_until(done, limit == never ? infinite : std::max(limit, now_) - now_);
  }

  /// Runs one completion handler of the node if it has one, and otherwise polls it.
  void run_iteration(Node& node) {
    node.next_poll.reset();
    const Flagged in_iteration{*this, node, &Node::is_in_iteration};
    if (const std::unique_ptr<Operation> operation{node.finished.pop_front()}) {
      schedule(node);
      return operation->complete();
    }
    // A real reactor checks the sockets between two polls, so no two in a row are caused by a timer alone.
    node.is_timer_poll = node.options.reads_like_udp && !node.is_timer_poll && node.deadline <= now_;
    node.deadline = never;
    if (now_ >= node.refusing_until) node.was_refused = false;
    try {
      node.client->poll();
    } catch (...) {
      node.deadline = now_;  // The poll threw before it set the next deadline.
      throw;
    }
  }

  /// Time starts well after zero, as on a host that has been up for a while.
  Instant now_{std::chrono::hours{1}};
  std::mt19937_64 random_;
  Faults faults_;
  SimulatedTotals totals_;
  std::deque<Node> nodes_;
  std::map<Ipv4Address, Host> hosts_;
  std::uint32_t last_address_ = 10U << 24U;
  std::set<std::pair<Ipv4Address, Ipv4Address>> cut_;
  std::map<detail::simulated::EventKey, Event> events_;
  std::uint64_t event_count_ = 0;
  std::function<void(const SimulatedDatagram&)> tap_;
  std::function<void(Ipv4Address, const SimulatedDatagram&)> arrival_tap_;
  std::function<void(Ipv4Address)> refusal_tap_;
  std::function<bool(const SimulatedDatagram&)> filter_;
};

}  // namespace rtpskit
