#pragma once

// Sends datagrams without blocking, and keeps a slow or dead destination from holding up the others.
//
// The system charges a datagram to its socket until it has left the host, and does not say whose datagrams
// fill a socket. So all hosts share one socket until it is full, and each host that finds it full then gets
// its own. What that socket does not take waits in the backlog of the host's `DestinationQueue`. The caller
// is refused only while that holds up no other destination. A full qdisc counts as a full socket.

#include <list>
#include <rtpskit/core/pool.hpp>
#include <rtpskit/transport/udp/clock.hpp>
#include <rtpskit/transport/udp/destination_queue.hpp>
#include <rtpskit/transport/udp/locators.hpp>

namespace rtpskit::detail::udp {

/// The sending half of the UDP transport. It drops and counts what is addressed out of range.
class Sender {
 public:
  /// `socket` is the shared socket, which the sender borrows.
  Sender(const AddressFilter& filter, const Locators& locators, UdpCounters& counters,
         const UdpOptions& options, int socket)
      : filter_{filter},
        locators_{locators},
        counters_{counters},
        shared_socket_{socket},
        batch_{socket, filter, options},
        buffer_size_{options.send_buffer_size},
        max_held_{std::max(static_cast<std::size_t>(buffer_size_) / max_datagram_size, 4 * max_batch)} {
    shared_.reserve(max_batch);
    reopen_multicast();
    follow_qdiscs();
    // Loopback has no queue, and answers every probe of a free port with an ICMP error.
    if (!filter.loopback_only()) report_queue_drops(socket, filter.kind());
  }

  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender() { remove_queues(); }

  void follow_qdiscs() { batch_.follow_qdiscs(); }

  /// Opens the multicast sockets again, after the interfaces have changed. Datagrams that wait for a group
  /// are dropped.
  void reopen_multicast() {
    direct_until_ = long_ago;
    for (DestinationQueue* next = queues_.front(); next != nullptr;) {
      DestinationQueue& queue = *std::exchange(next, queues_.next(*next));
      if (!queue.multicast) continue;
      drop_backlog(queue);
      remove(queue);
    }
    announcers_.clear();
    for (const Interface& interface : filter_.multicast_interfaces())
      announcers_.emplace_back().open_multicast(filter_.kind(), interface, buffer_size_);
    if (const std::optional<Locator>& group = locators_.loopback_group())
      announcers_.emplace_back().open_on_loopback(*group, buffer_size_);
  }

  /// Returns whether a multicast socket could not be opened, as when the process had too many files.
  bool lacks_multicast_socket() const {
    return std::any_of(announcers_.begin(), announcers_.end(),
                       [](const SendSocket& each) { return !each.is_open(); });
  }

  /// Returns true from when `send` refuses part of a batch, until more can be taken.
  bool blocked() const { return blocked_; }

  bool has_backlog() const { return held_ != 0; }

  /// Says that the shared socket has a new handle.
  void set_shared_socket(int socket) { shared_socket_ = socket; }

  /// Returns when to call `retry`. Backlogs are sent on a timer, so that the loop need not wait on the
  /// queues' sockets.
  Instant retry_time() const { return held_ == 0 ? never : retry_time_; }

  /// Sends the backlogs if they are due. Returns true if that has unblocked the sender.
  bool retry() {
    if (held_ == 0) return false;
    now_ = now();
    if (now_ >= retry_time_) send_backlogs();
    return blocked_ && may_take() && std::exchange(blocked_, false);
  }

  /// Returns how many datagrams from the front of `batch` were sent, queued or dropped.
  std::size_t send(std::span<const OutgoingDatagram> batch) {
    if (batch.empty()) return 0;
    if (batch.size() == 1 && send_direct(batch.front())) return 1;
    now_ = now();
    if (now_ >= retry_time()) send_backlogs();
    if (now_ >= sweep_time_) sweep();
    for (std::size_t taken = 0; taken < batch.size(); taken += max_batch) {
      const auto rest = batch.subspan(taken);
      if (held_ != 0 && !may_take(rest)) {
        if (!std::exchange(blocked_, true)) ++counters_.times_send_blocked;
        return taken;
      }
      for (const OutgoingDatagram& datagram : rest.first(std::min(max_batch, rest.size()))) stage(datagram);
      send_staged();
    }
    blocked_ = false;
    return batch.size();
  }

  /// Tries the backlogs once more, and drops the rest. Whatever is sent afterwards fails.
  void close() {
    send_backlogs();
    for (DestinationQueue& queue : queues_) drop_backlog(queue);
    remove_queues();
    announcers_.clear();
    shared_socket_ = -1;
  }

 private:
  /// How long a queue counts as busy, a backlog may stand still, and a datagram may wait while other queues
  /// flow.
  static constexpr Duration stall_limit = std::chrono::seconds{1};
  /// A queue that has been unused for this long is removed, and its socket closed.
  static constexpr Duration idle_limit = std::chrono::seconds{10};
  /// The retry interval adapts between these bounds, which suit a gigabit link and a slow radio.
  static constexpr Duration shortest_retry = std::chrono::microseconds{50};
  static constexpr Duration longest_retry = std::chrono::milliseconds{4};
  /// How long `send_direct` may go without updating a queue's times. It is short beside `stall_limit`.
  static constexpr Duration direct_period = std::chrono::milliseconds{10};
  /// This bounds the number of sockets. Further hosts share one queue.
  static constexpr std::size_t max_queues = 128;

  /// The fast path for a writer that sends one datagram after another to the same locator: while nothing has
  /// changed, it skips the range check and the queues. Returns false if the datagram must take the usual
  /// path.
  bool send_direct(const OutgoingDatagram& datagram) {
    if (datagram.destination != direct_to_ || datagram.bytes.size() > max_datagram_size ||
        coarse_now() >= direct_until_ || !send_one(shared_socket_, datagram)) {
      return false;
    }
    ++counters_.sent;
    return true;
  }

  /// Finds or makes a queue. It is linear in the number of queues, unless this one was used last.
  DestinationQueue& queue_at(bool multicast, Ip address) {
    const auto is_it = [&](const DestinationQueue& queue) {
      return queue.multicast == multicast && queue.address == address;
    };
    if (last_queue_ == nullptr || !is_it(*last_queue_)) last_queue_ = queues_.find_if(is_it);
    if (last_queue_ != nullptr) return *last_queue_;
    if (!multicast && address != Ip{} && queue_count_ >= max_queues) return queue_at(false, {});
    last_queue_ = new DestinationQueue;
    last_queue_->multicast = multicast;
    last_queue_->address = address;
    queues_.push_back(*last_queue_);
    ++queue_count_;
    last_queue_->staged.reserve(max_batch);
    return *last_queue_;
  }

  DestinationQueue& queue_to(const Locator& host) { return queue_at(false, Ip::of(host)); }

  void remove(DestinationQueue& queue) {
    while (HeldDatagram* held = queue.backlog.front()) release(queue, *held);
    last_queue_ = nullptr;
    --queue_count_;
    delete &queue;
  }

  void remove_queues() {
    while (DestinationQueue* queue = queues_.front()) remove(*queue);
  }

  /// Calls `visit` with each queue that leads to `destination`. Returns false if there is none.
  template <class Visit>
  bool use_queues(const Locator& destination, Visit visit) {
    const auto use = [&](DestinationQueue& queue) {
      queue.used = now_;
      // `is_announced_to` is too slow to call for every datagram.
      if (queue.busy < now_ - stall_limit / 16 && !locators_.is_announced_to(destination)) queue.busy = now_;
      visit(queue);
    };
    if (filter_.may_unicast(destination)) {
      use(queue_to(destination));
      return true;
    }
    if (!filter_.may_multicast(destination) || destination == locators_.group() || shared_socket_ < 0)
      return false;
    for (const Interface& interface : filter_.multicast_interfaces()) {
      DestinationQueue& queue = queue_at(true, interface.address);
      if (!queue.socket.is_open()) queue.socket.open_multicast(filter_.kind(), interface, buffer_size_);
      use(queue);
    }
    return true;
  }

  template <class Predicate>
  bool any_queue(Predicate predicate) const {
    return queues_.find_if(predicate) != nullptr;
  }

  bool is_busy(const DestinationQueue& queue) const { return queue.busy > now_ - stall_limit; }
  bool is_stuck(const DestinationQueue& queue) const {
    return !queue.backlog.empty() && queue.moved <= now_ - stall_limit;
  }

  /// Returns whether some destination is in use and has no backlog.
  bool any_flows() const {
    return any_queue([&](const DestinationQueue& queue) { return queue.backlog.empty() && is_busy(queue); });
  }

  /// Returns whether to accept more datagrams. A stuck queue never blocks the caller, which may have
  /// datagrams for other destinations behind the batch that would be refused.
  bool may_take(std::span<const OutgoingDatagram> offered = {}) {
    for (const OutgoingDatagram& datagram : offered)
      use_queues(datagram.destination, [](const DestinationQueue&) {});
    return any_flows() || !any_queue([&](const DestinationQueue& queue) {
             return !queue.backlog.empty() && !is_stuck(queue);
           });
  }

  void stage(const OutgoingDatagram& datagram) {
    if (datagram.bytes.size() > max_datagram_size)
      return count_send_failures(counters_, 1, datagram.destination, EMSGSIZE);
    // The rest of a run takes the same path as its first datagram.
    if (!shared_.empty() && shared_.back().destination == datagram.destination)
      return shared_.push_back(datagram);
    const bool has_queue = use_queues(datagram.destination, [&](DestinationQueue& queue) {
      if (!queue.backlog.empty()) return hold(queue, datagram);
      if (!queue.multicast && !queue.socket.is_open()) {
        direct_to_ = datagram.destination;
        direct_until_ = held_ == 0 ? now_ + direct_period : long_ago;
        return shared_.push_back(datagram);
      }
      // Multicast is sent first, so that no HEARTBEAT or announcement of an end overtakes its samples.
      if (queue.staged.empty()) staging_.insert(queue.multicast ? staging_.front() : nullptr, queue);
      queue.staged.push_back(datagram);
    });
    if (has_queue) return;
    if (datagram.destination == locators_.group() || datagram.destination == locators_.loopback_group()) {
      send_staged();
      send_discovery(datagram);
    } else {
      count_unsent_out_of_range(counters_, datagram.destination);
    }
  }

  void send_staged() {
    while (DestinationQueue* queue = staging_.pop_front()) {
      batch_.send(queue->socket.handle(), queue->staged, counters_);
      for (const OutgoingDatagram& left : queue->staged) hold(*queue, left);
      queue->staged.clear();
    }

    batch_.send(shared_socket_, shared_, counters_);
    for (const OutgoingDatagram& left : shared_) hold(queue_to(left.destination), left);
    shared_.clear();
  }

  void send_discovery(const OutgoingDatagram& datagram) {
    for (const SendSocket& socket : announcers_) {
      if (send_one(socket.handle(), datagram)) {
        ++counters_.sent;
      } else {
        count_send_failures(counters_, 1, datagram.destination, errno);
      }
    }
  }

  /// Copies a datagram to the queue's backlog. If all backlogs together are full, the longest loses its
  /// oldest.
  void hold(DestinationQueue& queue, const OutgoingDatagram& datagram) {
    direct_until_ = long_ago;
    if (queue.backlog.empty()) {
      queue.moved = now_;
      retry_interval_ = shortest_retry;
      retry_time_ = now_ + shortest_retry;
    }
    if (held_ >= max_held_) {
      DestinationQueue* longest = &queue;
      for (DestinationQueue& other : queues_)
        longest = other.backlog_size > longest->backlog_size ? &other : longest;
      drop_oldest(*longest);
    }
    // All copies have one size, so that the allocator can reuse their blocks.
    void* const block = memory_.allocate(sizeof(HeldDatagram) + max_datagram_size);
    if (block == nullptr) throw std::bad_alloc{};
    auto* copy = new (block) HeldDatagram;
    copy->destination = datagram.destination;
    copy->dscp = datagram.dscp;
    copy->since = now_;
    copy->size = datagram.bytes.size();
    copy_bytes(datagram.bytes, trailing_bytes(*copy));
    queue.backlog.push_back(*copy);
    ++queue.backlog_size;
    ++held_;
  }

  void release(DestinationQueue& queue, HeldDatagram& datagram) {
    std::destroy_at(&datagram);
    memory_.release(&datagram);
    --queue.backlog_size;
    --held_;
  }

  void drop_oldest(DestinationQueue& queue) {
    count_congested(counters_, queue.backlog.front()->destination);
    release(queue, *queue.backlog.front());
  }

  void drop_backlog(DestinationQueue& queue) {
    while (!queue.backlog.empty()) drop_oldest(queue);
  }

  void send_backlogs() {
    const std::size_t held_before = held_;
    const bool others_flow = any_flows();
    for (DestinationQueue& queue : queues_) {
      if (queue.backlog.empty()) continue;
      if (is_busy(queue)) queue.busy = now_;
      if (needs_own_socket(queue)) {
        queue.socket.open(filter_.bound().at(filter_.kind(), 0), buffer_size_);
      }
      send_backlog(queue);
    }
    // Halving and doubling brings the interval near the time that the fastest link takes to make room.
    retry_interval_ = std::clamp(held_ < held_before ? retry_interval_ / 2 : retry_interval_ * 2,
                                 shortest_retry, longest_retry);
    retry_time_ = now_ + retry_interval_;

    for (DestinationQueue& queue : queues_) {
      if (!others_flow && !is_stuck(queue)) continue;
      // A stuck queue keeps its datagrams for longer, or it would be emptied at once and then block the
      // caller again.
      const Instant too_old = now_ - (others_flow ? stall_limit : 2 * stall_limit);
      while (!queue.backlog.empty() && queue.backlog.front()->since < too_old) drop_oldest(queue);
    }
  }

  /// A host that is the only one in use stays on the shared socket, since a qdisc may let a new socket
  /// overtake the old one.
  bool needs_own_socket(const DestinationQueue& queue) const {
    if (queue.multicast || queue.socket.is_open()) return false;
    return is_stuck(queue) || any_queue([&](const DestinationQueue& other) {
             return &other != &queue && !other.multicast && other.busy > now_ - idle_limit;
           });
  }

  void send_backlog(DestinationQueue& queue) {
    const int socket = queue.socket.is_open() ? queue.socket.handle() : shared_socket_;
    while (!queue.backlog.empty() && queue.staged.empty()) {
      for (const HeldDatagram& held : queue.backlog) {
        queue.staged.push_back({held.destination, {trailing_bytes(held), held.size}, {}, held.dscp});
        if (queue.staged.size() == max_batch) break;
      }
      const std::size_t offered = queue.staged.size();
      batch_.send(socket, queue.staged, counters_);
      if (queue.staged.size() < offered) queue.moved = now_;
      auto left = queue.staged.begin();
      HeldDatagram* next = queue.backlog.front();
      for (std::size_t count = 0; count < offered; ++count) {
        HeldDatagram& held = *std::exchange(next, queue.backlog.next(*next));
        if (left != queue.staged.end() && left->bytes.data() == trailing_bytes(held)) {
          ++left;
        } else {
          release(queue, held);
        }
      }
    }
    queue.staged.clear();
  }

  /// Removes the queues that are idle.
  void sweep() {
    for (DestinationQueue* next = queues_.front(); next != nullptr;) {
      DestinationQueue& queue = *std::exchange(next, queues_.next(*next));
      if (queue.backlog.empty() && queue.used < now_ - idle_limit) remove(queue);
    }
    sweep_time_ = now_ + idle_limit;
  }

  const AddressFilter& filter_;
  const Locators& locators_;
  UdpCounters& counters_;
  int shared_socket_;
  /// The sockets for the discovery group: one on each interface, or one on loopback.
  std::list<SendSocket> announcers_;
  BatchSender batch_;
  int buffer_size_;
  /// The most datagrams in all backlogs together.
  std::size_t max_held_;
  std::size_t held_ = 0;
  CachingAllocator memory_;
  /// The sender owns these queues.
  List<DestinationQueue> queues_;
  std::size_t queue_count_ = 0;
  DestinationQueue* last_queue_ = nullptr;
  /// The datagrams that are staged for the shared socket, and the queues that have some staged for their own.
  std::vector<OutgoingDatagram> shared_;
  List<DestinationQueue, Staging> staging_;
  /// The destination of `send_direct`: the last that was in range and used the shared socket while no queue
  /// had a backlog.
  Locator direct_to_;
  Instant direct_until_ = long_ago;
  Instant now_;
  Instant retry_time_ = long_ago;
  Instant sweep_time_ = long_ago;
  Duration retry_interval_ = shortest_retry;
  bool blocked_ = false;
};

}  // namespace rtpskit::detail::udp
