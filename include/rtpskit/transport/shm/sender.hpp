#pragma once

// The sending half of the shared-memory path: the pool, and a connection to each participant of this host
// with which an endpoint is matched. A destination is known by its UDP locator, so discovery has no part in
// this, and whatever has no connection goes to the same locator by UDP.

#include <map>
#include <rtpskit/core/log.hpp>
#include <rtpskit/transport/shm/counters.hpp>
#include <rtpskit/transport/shm/local_host.hpp>
#include <rtpskit/transport/shm/outbound.hpp>
#include <rtpskit/transport/shm/watch_set.hpp>
#include <rtpskit/transport/transport.hpp>

namespace rtpskit::detail::shm {

class Sender final : public PayloadSharing {
 public:
  Sender(const LocalHost& host, const WatchSet& watched, SharedMemoryCounters& counters,
         std::size_t pool_size)
      : host_{host}, watched_{watched}, counters_{counters}, pool_{pool_size} {}

  bool has_connections() const { return !connections_.empty(); }

  Status status_of(std::uint16_t port) const {
    const auto known = statuses_.find(port);
    return known != statuses_.end() ? known->second : Status::unused;
  }

  void connect(const Locator& destination) override {
    const std::optional<Locator> source = host_.source_towards(destination);
    if (!source) return;
    // The participant at that port may have ended, and the new match be with its successor.
    if (const auto known = connections_.find(destination.port); known != connections_.end()) update(known);
    if (connections_.contains(destination.port)) return;
    if (connections_.size() >= max_connections()) return set_status(destination.port, Status::no_resources);
    const auto added =
        connections_.try_emplace(destination.port, destination, *source, host_.unique_id()).first;
    if (!added->second.is_open() || watched_.add(added->second.socket())) return update(added);
    end(added, Status::no_resources);
  }

  /// Null unless the participant at that locator has mapped our ring.
  Outbound* connection_to(const Locator& destination) {
    if (destination == last_destination_) return last_connection_;
    const auto found = connections_.find(destination.port);
    const bool is_usable = found != connections_.end() && found->second.reaches(destination) &&
                           host_.source_towards(destination);
    last_destination_ = destination;
    return last_connection_ = is_usable ? &found->second : nullptr;
  }

  bool is_connected(const Locator& destination) override { return connection_to(destination) != nullptr; }

  BufferRef allocate(std::size_t size, std::uint64_t owner) override {
    reclaim();
    if (BufferRef block = pool_.take(size, owner)) return block;
    trim(SegmentPool::Trim::with_abandoned_blocks);
    if (BufferRef block = pool_.grow(size, owner)) return block;
    trim(SegmentPool::Trim::all);
    return pool_.grow(size, owner);
  }

  BufferRef share(const Locator& destination, ByteView payload, PayloadBuffer* own) override {
    BufferRef buffer = own;
    const Segment* segment =
        own != nullptr && own->bytes.data() == payload.data() ? pool_.segment_of(*own) : nullptr;
    if (segment == nullptr) buffer = allocate(payload.size(), 0);
    if (segment == nullptr && buffer != nullptr) {
      copy_bytes(payload, buffer->bytes.data());
      segment = pool_.segment_of(*buffer);
    }
    Outbound& connection = *connection_to(destination);
    if (segment != nullptr && connection.offer(*segment)) return buffer;
    // A receiver that has just ended refuses the segment too.
    connection.read_socket();
    if (!connection.is_open()) return nullptr;
    log_count(LogLevel::warning, ++counters_.pool_fallbacks, [&] {
      return "large sample(s) for this host were copied in fragments, the latest of " +
             std::to_string(payload.size()) +
             " bytes, since shared memory is full or was refused (keep fewer, raise "
             "UdpOptions::shared_pool_size, or see ulimit -a)";
    });
    return nullptr;
  }

  /// Sends datagrams from the front of `batch` for as long as they are for that connection, which the first
  /// is. Returns how many it has sent or dropped.
  std::size_t send(Outbound& connection, std::span<const OutgoingDatagram> batch, Instant now) {
    std::size_t count = 0;
    for (; count < batch.size() && (count == 0 || batch[count].destination == batch[0].destination);
         ++count) {
      const OutgoingDatagram& datagram = batch[count];
      if (datagram.bytes.empty()) continue;
      if (datagram.bytes.size() > RingMemory::max_datagram_size ||
          !connection.write(datagram.bytes, datagram.buffer, now)) {
        count_overflow(datagram.destination, datagram.bytes.size() > RingMemory::max_datagram_size
                                                 ? "since it is larger than the transport's datagrams"
                                                 : "whose participant is stalled or slower than its input");
        continue;
      }
      ++counters_.sent;
      if (datagram.buffer != nullptr) ++counters_.sent_by_reference;
    }
    connection.wake_receiver();
    return count;
  }

  [[gnu::cold]] void count_overflow(const Locator& destination, const char* cause) {
    log_count(LogLevel::warning, ++counters_.overflows, [&] {
      return "datagram(s) dropped in shared memory, the latest for port " + std::to_string(destination.port) +
             ", " + cause + " (a reliable writer retransmits)";
    });
  }

  /// False if the socket is none of the sender's.
  bool on_event(int socket) {
    const auto found = std::ranges::find_if(
        connections_, [&](const auto& entry) { return entry.second.socket().handle() == socket; });
    if (found == connections_.end()) return false;
    update(found);
    return true;
  }

  /// Gives the system back the memory that has not been used since the last call.
  void release_idle_memory() {
    reclaim();
    trim(SegmentPool::Trim::idle_since_last_time);
  }

  /// With `hangs_up`, receivers see the end even if a forked process holds the sockets too.
  void close(bool hangs_up) {
    for (const auto& [port, connection] : connections_) {
      if (hangs_up) connection.socket().shut_down();
    }
    connections_.clear();
    last_connection_ = nullptr;
  }

 private:
  using Connections = std::map<std::uint16_t, Outbound>;

  void update(Connections::iterator entry) {
    Outbound& connection = entry->second;
    connection.read_socket();
    connection.is_open() ? set_status(entry->first, connection.status()) : end(entry, connection.status());
  }

  void end(Connections::iterator entry, Status cause) {
    if (entry->second.socket()) watched_.hang_up(entry->second.socket());
    set_status(entry->first, cause);
    connections_.erase(entry);
    trim(SegmentPool::Trim::with_abandoned_blocks);
  }

  void set_status(std::uint16_t port, Status status) {
    last_destination_ = {};
    last_connection_ = nullptr;
    // Each match tries again, and the same refusal is counted once.
    if (status == Status::connecting && status_of(port) > Status::no_listener) return;
    if (std::exchange(statuses_[port], status) == status || status <= Status::no_listener) return;
    log_count(
        status == Status::other_user ? LogLevel::info : LogLevel::warning, ++counters_.udp_fallbacks, [&] {
          return "participant(s) of this host are sent UDP in place of shared memory, the latest at port " +
                 std::to_string(port) + ", since " + cause_of(status);
        });
  }

  void reclaim() {
    for (auto& [port, connection] : connections_) connection.reclaim();
  }

  void trim(SegmentPool::Trim which) {
    pool_.trim(which, [this](std::uint32_t segment) {
      for (auto& [port, connection] : connections_) connection.note_freed(segment);
    });
  }

  const LocalHost& host_;
  const WatchSet& watched_;
  SharedMemoryCounters& counters_;
  SegmentPool pool_;
  /// Both are by the destination's port.
  Connections connections_;
  std::map<std::uint16_t, Status> statuses_;
  /// The last result of `connection_to`.
  Locator last_destination_;
  Outbound* last_connection_ = nullptr;
};

}  // namespace rtpskit::detail::shm
