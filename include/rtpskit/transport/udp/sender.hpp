#pragma once

#include <list>
#include <rtpskit/core/pool.hpp>
#include <rtpskit/transport/udp/clock.hpp>
#include <rtpskit/transport/udp/lane.hpp>
#include <rtpskit/transport/udp/locators.hpp>

namespace rtpskit::detail::udp {

/// Sends within the range, and keeps a slow or dead destination from holding up the others. It never blocks.
///
/// The system charges a datagram to its socket until it has left the host, and does not tell whose datagrams
/// fill a socket. So all hosts share one until it is full; then each that finds it so gets its own. What that
/// does not take waits in the lane's backlog. The caller is refused only while that holds up nobody else.
/// A full queue at an interface counts as a full socket.
class Sender {
 public:
  /// The socket is borrowed.
  Sender(const Reach& reach, const Locators& locators, UdpCounters& counters, const UdpOptions& options,
         int socket)
      : reach_{reach},
        locators_{locators},
        counters_{counters},
        shared_socket_{socket},
        batch_{socket, reach, options},
        buffer_size_{options.send_buffer_size},
        max_held_{std::max(static_cast<std::size_t>(buffer_size_) / max_datagram_size, 4 * max_batch)} {
    shared_.reserve(max_batch);
    reopen_multicast();
    follow_qdiscs();
    // Loopback has no queue, and answers every probe of a free port with an ICMP error.
    if (!reach.loopback_only()) report_queue_drops(socket, reach.kind());
  }

  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender() { remove_lanes(); }

  void follow_qdiscs() { batch_.follow_qdiscs(); }

  /// After the interfaces have changed. What waits for a group is dropped.
  void reopen_multicast() {
    direct_until_ = long_ago;
    for (Lane* next = lanes_.front(); next != nullptr;) {
      Lane& lane = *std::exchange(next, lanes_.next(*next));
      if (!lane.multicast) continue;
      drop_backlog(lane);
      remove(lane);
    }
    announcers_.clear();
    for (const Interface& interface : reach_.multicast_interfaces())
      announcers_.emplace_back().open_multicast(reach_.kind(), interface, buffer_size_);
    if (const std::optional<Locator>& group = locators_.loopback_group())
      announcers_.emplace_back().open_on_loopback(*group, buffer_size_);
  }

  /// As when the process had too many files.
  bool lacks_multicast_socket() const {
    return std::any_of(announcers_.begin(), announcers_.end(),
                       [](const SendSocket& each) { return !each.is_open(); });
  }

  /// From a send that was cut short, until more can be taken.
  bool blocked() const { return blocked_; }

  bool has_backlog() const { return held_ != 0; }

  /// The borrowed socket has got another handle.
  void set_shared_socket(int socket) { shared_socket_ = socket; }

  /// When to call `retry`. Backlogs run on a timer, so that a loop need not know the lanes' sockets.
  Instant retry_time() const { return held_ == 0 ? never : retry_time_; }

  /// True if that ends a refusal.
  bool retry() {
    if (held_ == 0) return false;
    now_ = now();
    if (now_ >= retry_time_) send_backlogs();
    return blocked_ && may_take() && std::exchange(blocked_, false);
  }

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

  /// A last try for the backlogs. Whatever is sent afterwards fails.
  void close() {
    send_backlogs();
    for (Lane& lane : lanes_) drop_backlog(lane);
    remove_lanes();
    announcers_.clear();
    shared_socket_ = -1;
  }

 private:
  /// How long a lane counts as busy, a backlog may stand still, and a datagram may wait while others flow.
  static constexpr Duration patience = std::chrono::seconds{1};
  static constexpr Duration idle_limit = std::chrono::seconds{10};
  static constexpr Duration shortest_retry = std::chrono::microseconds{50};
  static constexpr Duration longest_retry = std::chrono::milliseconds{4};
  /// How long `send_direct` may leave a lane's times behind, which is short beside `patience`.
  static constexpr Duration direct_period = std::chrono::milliseconds{10};
  /// Bounds the sockets. Further hosts share one lane.
  static constexpr std::size_t max_lanes = 128;

  /// An unbatched writer sends one datagram after another to the same place. While nothing has changed, each
  /// can skip the range check and the lanes. False if it has to go the usual way.
  bool send_direct(const OutgoingDatagram& datagram) {
    if (datagram.destination != direct_to_ || datagram.bytes.size() > max_datagram_size ||
        coarse_now() >= direct_until_ || !send_one(shared_socket_, datagram)) {
      return false;
    }
    ++counters_.sent;
    return true;
  }

  /// Linear in the lanes, unless it is the one used last.
  Lane& lane_at(bool multicast, Ip address) {
    const auto is_it = [&](const Lane& lane) {
      return lane.multicast == multicast && lane.address == address;
    };
    if (last_lane_ == nullptr || !is_it(*last_lane_)) last_lane_ = lanes_.find_if(is_it);
    if (last_lane_ != nullptr) return *last_lane_;
    if (!multicast && address != Ip{} && lane_count_ >= max_lanes) return lane_at(false, {});
    last_lane_ = new Lane;
    last_lane_->multicast = multicast;
    last_lane_->address = address;
    lanes_.push_back(*last_lane_);
    ++lane_count_;
    last_lane_->staged.reserve(max_batch);
    return *last_lane_;
  }

  Lane& lane_to(const Locator& host) { return lane_at(false, Ip::of(host)); }

  void remove(Lane& lane) {
    while (HeldDatagram* held = lane.backlog.front()) release(lane, *held);
    last_lane_ = nullptr;
    --lane_count_;
    delete &lane;
  }

  void remove_lanes() {
    while (Lane* lane = lanes_.front()) remove(*lane);
  }

  /// False if the destination has no lane.
  template <class Visit>
  bool use_lanes(const Locator& destination, Visit visit) {
    const auto use = [&](Lane& lane) {
      lane.used = now_;
      // The search is too slow to make for every datagram.
      if (lane.busy < now_ - patience / 16 && !locators_.is_announced_to(destination)) lane.busy = now_;
      visit(lane);
    };
    if (reach_.may_unicast(destination)) {
      use(lane_to(destination));
      return true;
    }
    if (!reach_.may_multicast(destination) || destination == locators_.group() || shared_socket_ < 0)
      return false;
    for (const Interface& interface : reach_.multicast_interfaces()) {
      Lane& lane = lane_at(true, interface.address);
      if (!lane.socket.is_open()) lane.socket.open_multicast(reach_.kind(), interface, buffer_size_);
      use(lane);
    }
    return true;
  }

  template <class Predicate>
  bool any_lane(Predicate predicate) const {
    return lanes_.find_if(predicate) != nullptr;
  }

  bool is_busy(const Lane& lane) const { return lane.busy > now_ - patience; }
  bool is_stuck(const Lane& lane) const { return !lane.backlog.empty() && lane.moved <= now_ - patience; }

  bool any_flows() const {
    return any_lane([&](const Lane& lane) { return lane.backlog.empty() && is_busy(lane); });
  }

  /// A stuck lane is not waited for, since the caller cannot show us what it has behind a refused batch.
  bool may_take(std::span<const OutgoingDatagram> offered = {}) {
    for (const OutgoingDatagram& datagram : offered) use_lanes(datagram.destination, [](const Lane&) {});
    return any_flows() ||
           !any_lane([&](const Lane& lane) { return !lane.backlog.empty() && !is_stuck(lane); });
  }

  void stage(const OutgoingDatagram& datagram) {
    if (datagram.bytes.size() > max_datagram_size)
      return count_send_failures(counters_, 1, datagram.destination, EMSGSIZE);
    // The rest of a run goes the way of its first datagram.
    if (!shared_.empty() && shared_.back().destination == datagram.destination)
      return shared_.push_back(datagram);
    const bool has_lane = use_lanes(datagram.destination, [&](Lane& lane) {
      if (!lane.backlog.empty()) return hold(lane, datagram);
      if (!lane.multicast && !lane.socket.is_open()) {
        direct_to_ = datagram.destination;
        direct_until_ = held_ == 0 ? now_ + direct_period : long_ago;
        return shared_.push_back(datagram);
      }
      // Multicast leaves first, so that no heartbeat or farewell overtakes its samples.
      if (lane.staged.empty()) staging_.insert(lane.multicast ? staging_.front() : nullptr, lane);
      lane.staged.push_back(datagram);
    });
    if (has_lane) return;
    if (datagram.destination == locators_.group() || datagram.destination == locators_.loopback_group()) {
      send_staged();
      send_discovery(datagram);
    } else {
      count_unsent_out_of_range(counters_, datagram.destination);
    }
  }

  void send_staged() {
    while (Lane* lane = staging_.pop_front()) {
      batch_.send(lane->socket.handle(), lane->staged, counters_);
      for (const OutgoingDatagram& left : lane->staged) hold(*lane, left);
      lane->staged.clear();
    }

    batch_.send(shared_socket_, shared_, counters_);
    for (const OutgoingDatagram& left : shared_) hold(lane_to(left.destination), left);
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

  void hold(Lane& lane, const OutgoingDatagram& datagram) {
    direct_until_ = long_ago;
    if (lane.backlog.empty()) {
      lane.moved = now_;
      retry_interval_ = shortest_retry;
      retry_time_ = now_ + shortest_retry;
    }
    if (held_ >= max_held_) {
      Lane* longest = &lane;
      for (Lane& other : lanes_) longest = other.backlog_size > longest->backlog_size ? &other : longest;
      drop_oldest(*longest);
    }
    // All of one size, so that the pool reuses them.
    auto* copy = memory_.create<HeldDatagram>(max_datagram_size);
    if (copy == nullptr) throw std::bad_alloc{};
    copy->destination = datagram.destination;
    copy->since = now_;
    copy->size = datagram.bytes.size();
    copy_bytes(datagram.bytes, trailing_bytes(*copy));
    lane.backlog.push_back(*copy);
    ++lane.backlog_size;
    ++held_;
  }

  void release(Lane& lane, HeldDatagram& datagram) {
    memory_.destroy(&datagram);
    --lane.backlog_size;
    --held_;
  }

  void drop_oldest(Lane& lane) {
    count_congested(counters_, lane.backlog.front()->destination);
    release(lane, *lane.backlog.front());
  }

  void drop_backlog(Lane& lane) {
    while (!lane.backlog.empty()) drop_oldest(lane);
  }

  void send_backlogs() {
    const std::size_t held_before = held_;
    const bool others_flow = any_flows();
    for (Lane& lane : lanes_) {
      if (lane.backlog.empty()) continue;
      if (is_busy(lane)) lane.busy = now_;
      if (needs_own_socket(lane)) {
        lane.socket.open(reach_.bound().at(reach_.kind(), 0), buffer_size_);
      }
      send_backlog(lane);
    }
    // This settles near the time that the fastest link takes to make room.
    retry_interval_ = std::clamp(held_ < held_before ? retry_interval_ / 2 : retry_interval_ * 2,
                                 shortest_retry, longest_retry);
    retry_time_ = now_ + retry_interval_;

    for (Lane& lane : lanes_) {
      if (!others_flow && !is_stuck(lane)) continue;
      // A stuck lane is given longer, or it would be emptied at once and then be waited for again.
      const Instant too_old = now_ - (others_flow ? patience : 2 * patience);
      while (!lane.backlog.empty() && lane.backlog.front()->since < too_old) drop_oldest(lane);
    }
  }

  /// A host that is alone stays, since a queueing discipline may let a new socket overtake the old one.
  bool needs_own_socket(const Lane& lane) const {
    if (lane.multicast || lane.socket.is_open()) return false;
    return is_stuck(lane) || any_lane([&](const Lane& other) {
             return &other != &lane && !other.multicast && other.busy > now_ - idle_limit;
           });
  }

  void send_backlog(Lane& lane) {
    const int socket = lane.socket.is_open() ? lane.socket.handle() : shared_socket_;
    while (!lane.backlog.empty() && lane.staged.empty()) {
      for (const HeldDatagram& held : lane.backlog) {
        lane.staged.push_back({held.destination, {trailing_bytes(held), held.size}});
        if (lane.staged.size() == max_batch) break;
      }
      const std::size_t offered = lane.staged.size();
      batch_.send(socket, lane.staged, counters_);
      if (lane.staged.size() < offered) lane.moved = now_;
      auto left = lane.staged.begin();
      HeldDatagram* next = lane.backlog.front();
      for (std::size_t count = 0; count < offered; ++count) {
        HeldDatagram& held = *std::exchange(next, lane.backlog.next(*next));
        if (left != lane.staged.end() && left->bytes.data() == trailing_bytes(held)) {
          ++left;
        } else {
          release(lane, held);
        }
      }
    }
    lane.staged.clear();
  }

  void sweep() {
    for (Lane* next = lanes_.front(); next != nullptr;) {
      Lane& lane = *std::exchange(next, lanes_.next(*next));
      if (lane.backlog.empty() && lane.used < now_ - idle_limit) remove(lane);
    }
    sweep_time_ = now_ + idle_limit;
  }

  const Reach& reach_;
  const Locators& locators_;
  UdpCounters& counters_;
  int shared_socket_;
  /// For the discovery group, one on each interface, or on loopback alone.
  std::list<SendSocket> announcers_;
  BatchSender batch_;
  int buffer_size_;
  /// Of all backlogs together.
  std::size_t max_held_;
  std::size_t held_ = 0;
  HeapPool memory_;
  /// It owns them.
  List<Lane> lanes_;
  std::size_t lane_count_ = 0;
  Lane* last_lane_ = nullptr;
  /// What is staged for the shared socket, and the lanes that have something staged for their own.
  std::vector<OutgoingDatagram> shared_;
  List<Lane, Staging> staging_;
  /// The last destination that was in range and had the shared socket, with no backlog anywhere.
  Locator direct_to_;
  Instant direct_until_ = long_ago;
  Instant now_;
  Instant retry_time_ = long_ago;
  Instant sweep_time_ = long_ago;
  Duration retry_interval_ = shortest_retry;
  bool blocked_ = false;
};

}  // namespace rtpskit::detail::udp
