#pragma once

// Joins the shared-memory path to the UDP transport. It takes the datagrams for which there is a connection,
// and gives the loop one more handle and one more source of input.

#include <rtpskit/transport/udp/process.hpp>
#include <rtpskit/transport/udp/sender.hpp>

#ifdef __linux__
#include <rtpskit/transport/shm/receiver.hpp>
#include <rtpskit/transport/shm/sender.hpp>
#endif

namespace rtpskit::detail::udp {

/// Takes the place of `SharedMemoryPath` in a program or on a system without it.
struct NoSharedMemory {
  template <class... Arguments>
  explicit NoSharedMemory(Arguments&... /*arguments*/) {}

  std::optional<int> handle() const { return std::nullopt; }
  std::optional<std::string> warning() const { return std::nullopt; }
  PayloadSharing* payload_sharing() const { return nullptr; }
  std::size_t send(std::span<const OutgoingDatagram> batch, Sender& udp) const { return udp.send(batch); }
  void note_readable() const {}
  bool has_datagrams() const { return false; }
  void await_datagrams() const {}
  bool has_input() const { return false; }
  bool may_sleep() const { return true; }
  void serve(bool /*is_urgent*/) const {}
  bool start_new_rings() const { return false; }
  void drain() const {}
  bool drained() const { return true; }
  void deliver(Instant /*coarse_now*/, const auto& /*receive*/, const auto& /*on_ended*/) const {}
  void close(bool /*hangs_up*/) const {}
};

#ifdef __linux__

class SharedMemoryPath final : shm::LocalHost {
  static_assert(max_datagram_size <= shm::RingMemory::max_datagram_size);

 public:
  SharedMemoryPath(const ProcessEntry& process, const AddressFilter& filter, const Locators& locators,
                   UdpCounters& counters, const UdpOptions& options)
      : process_{process},
        filter_{filter},
        port_{locators.list().self.port},
        counters_{counters},
        sender_{*this, watched_, counters.shared_memory, options.shared_pool_size},
        receiver_{*this, watched_, counters.shared_memory} {
    if (!options.shared_memory || filter.is_off()) return;
    is_open_ = watched_.open() && receiver_.listen(filter.bound().at(filter.kind(), port_));
    if (!is_open_) open_error_ = errno;
  }

  /// It becomes readable when there is input, as long as `may_sleep` has been called since the last.
  std::optional<int> handle() const { return is_open_ ? std::optional{watched_.handle()} : std::nullopt; }

  std::optional<std::string> warning() const {
    if (open_error_ == 0) return std::nullopt;
    return "shared memory is off, since its Unix socket cannot be opened: " +
           std::generic_category().message(open_error_) +
           " (see ulimit -n, and that no sandbox forbids AF_UNIX)";
  }

  PayloadSharing* payload_sharing() { return is_open_ ? &sender_ : nullptr; }

  /// As the transport's `send`. What has no connection goes to `udp`.
  std::size_t send(std::span<const OutgoingDatagram> batch, Sender& udp) {
    std::size_t taken = 0;
    while (taken < batch.size()) {
      const std::span<const OutgoingDatagram> rest = batch.subspan(taken);
      if (const std::size_t run = udp_run(rest); run > 0) {
        const std::size_t sent = udp.send(rest.first(run));
        taken += sent;
        if (sent < run) break;
      } else if (shm::Outbound* connection = sender_.connection_to(rest.front().destination)) {
        const std::uint64_t before = counters_.shared_memory.sent;
        taken += sender_.send(*connection, rest, last_now);
        counters_.sent += counters_.shared_memory.sent - before;
      } else {
        // The connection has ended since the payload was shared, and UDP cannot carry the reference.
        sender_.count_overflow(rest.front().destination, "whose connection has ended");
        ++taken;
      }
    }
    return taken;
  }

  void note_readable() { is_readable_ = is_open_; }
  bool has_datagrams() const { return receiver_.has_input(); }
  bool has_input() const { return is_readable_ || has_datagrams(); }

  /// For a loop that spins: watches the rings for about as long as a poll takes. A datagram is then seen at
  /// once, where it would else wait for the rest of one poll and the start of the next.
  void await_datagrams() const {
    constexpr int checks = 256;
    for (int check = 0; check < checks && !has_datagrams();) ++check;
  }

  /// Call it before a wait on `handle`. False if there is input already.
  bool may_sleep() {
    receiver_.announce_sleep();
    return !has_input();
  }

  /// Sets up and ends connections. Unless that `is_urgent`, datagrams go first, since it takes a system call.
  void serve(bool is_urgent) {
    if (!is_readable_ || (!is_urgent && has_datagrams())) return;
    is_readable_ = watched_.take_events([this](int socket) {
      if (!sender_.on_event(socket))
        receiver_.on_event(socket, [this](std::uint16_t port) { return sender_.status_of(port); });
    });
  }

  // `shm::Receiver` describes these.
  bool start_new_rings() { return receiver_.start_new_rings(); }
  void drain() { receiver_.drain(); }
  bool drained() const { return receiver_.drained(); }

  template <class Receive, class OnEnded>
  void deliver(Instant coarse_now, Receive receive, OnEnded on_ended) {
    if (coarse_now >= next_release_) {
      next_release_ = coarse_now + idle_memory_period;
      sender_.release_idle_memory();
      receiver_.accept_again();
    }
    receiver_.deliver(coarse_now, receive, on_ended);
  }

  void close(bool hangs_up) {
    is_open_ = is_readable_ = false;
    sender_.close(hangs_up);
    receiver_.close(hangs_up);
  }

 private:
  /// Memory that has not been used for one to two such periods goes back to the system.
  static constexpr Duration idle_memory_period = std::chrono::seconds{5};

  std::optional<Locator> source_towards(const Locator& destination) const override {
    if (!filter_.is_this_host(Ip::of(destination)) || !filter_.may_unicast(destination)) return std::nullopt;
    // Within a host, an unbound socket sends from the address that it sends to.
    return filter_.loopback_only() ? filter_.bound().at(filter_.kind(), port_) : destination.with_port(port_);
  }

  const UniqueId& unique_id() const override { return process_.unique_id(); }
  const std::atomic<std::uint64_t>& forks() const override { return ProcessEntry::forks(); }

  /// How many datagrams from the front go by UDP.
  std::size_t udp_run(std::span<const OutgoingDatagram> batch) {
    std::size_t count = 0;
    while (count < batch.size() && batch[count].buffer == nullptr &&
           (!sender_.has_connections() || sender_.connection_to(batch[count].destination) == nullptr))
      ++count;
    return count;
  }

  const ProcessEntry& process_;
  const AddressFilter& filter_;
  std::uint16_t port_;
  UdpCounters& counters_;
  shm::WatchSet watched_;
  shm::Sender sender_;
  shm::Receiver receiver_;
  Instant next_release_ = long_ago;
  int open_error_ = 0;
  bool is_open_ = false;
  bool is_readable_ = false;
};

using SameHost = std::conditional_t<enabled<Capability::shared_memory>, SharedMemoryPath, NoSharedMemory>;

#else

using SameHost = NoSharedMemory;

#endif

}  // namespace rtpskit::detail::udp
