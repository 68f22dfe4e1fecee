#pragma once

// Decides when a peer is gone.
//
// A peer is lost when its lease runs out (RTPS 2.3 §8.5.3.2). Multicast is the first thing that a radio link
// loses, so in the last sixth of the lease the peer is probed by unicast. Multicast can also go on when
// nothing else does. So on the heap, one matched peer at a time that has long acknowledged nothing has its
// reachability checked by probes, and is lost if it answers none.

#include <rtpskit/discovery/peer_table.hpp>

namespace rtpskit::detail {

template <bool ChecksReachability>
class Watchdog {
 public:
  /// Takes this participant's own timing. One reachability check starts for every eight announcements.
  void start(Duration lease, Duration announcement_period, Instant now) {
    checks_.own_lease = lease;
    checks_.period = 8 * std::clamp<Duration>(announcement_period, std::chrono::milliseconds{100},
                                              std::chrono::seconds{4});
    checks_.next = now + checks_.period;
  }

  /// When to `run` for a peer that stays silent.
  static Instant probe_time(const RemoteParticipant& peer) {
    return peer.expiry() - (peer.is_validated() ? lease_probes * part_of<32>(peer.lease) : Duration::zero());
  }

  /// `owner` has `probe(peer, is_routine)`, `lose(peer, reason)`, `has_match_with(peer)` and
  /// `holds_samples_of(peer)`. Returns when to call again. Linear in the peers.
  template <class Owner>
  Instant run(const PeerTable& peers, Instant now, Owner& owner) {
    if constexpr (ChecksReachability) {
      // A check needs no wake-up of its own, since this runs for each announcement.
      if (checks_.next <= now) start_check(peers, now, owner);
    }
    Instant deadline = never;
    peers.for_each_alive(
        [&](RemoteParticipant& peer) { deadline = std::min(deadline, watch(peer, now, owner)); });
    return deadline;
  }

 private:
  /// So many probes, a 32nd of the lease apart, end a lease. They start after four fifths of it, which is
  /// when Cyclone DDS announces itself.
  static constexpr int lease_probes = 5;
  /// So many probes, a 16th of a lease apart, make a reachability check outlast that lease by half.
  static constexpr std::uint8_t check_probes = 24;
  /// Bounds the rate of probes, whatever the lease.
  static constexpr Duration shortest_interval = std::chrono::milliseconds{1};

  struct Checks {
    Duration own_lease{};
    Duration period{};
    Instant next = never;
  };
  struct NoChecks {};

  /// Returns when to look at that peer again.
  template <class Owner>
  Instant watch(RemoteParticipant& peer, Instant now, Owner& owner) const {
    // If we were too late to probe, the silence may be ours: a full socket drops what arrives. So the time
    // for the probes begins now.
    const Instant first_probe = probe_time(peer);
    if (peer.is_validated() && peer.expiry() <= now && peer.next_probe < first_probe)
      peer.last_heard += now - first_probe;
    const Instant expiry = peer.expiry();
    if (expiry <= now) {
      if (owner.holds_samples_of(peer)) return now + std::max(peer.lease / 8, shortest_interval);
      owner.lose(peer, LossReason::lease_expired);
      return never;
    }
    if (now < first_probe) {
      if constexpr (ChecksReachability) {
        if (peer.unanswered_probes > 0) return continue_check(peer, now, owner);
      }
      return first_probe;
    }
    if (peer.next_probe <= now) {
      peer.next_probe = now + std::max(part_of<32>(peer.lease), shortest_interval);
      owner.probe(peer, false);
    }
    return std::min(peer.next_probe, expiry);
  }

  template <class Owner>
  void start_check(const PeerTable& peers, Instant now, Owner& owner) {
    RemoteParticipant* quietest = nullptr;
    Instant since = now - checks_.period / 2;
    for (RemoteParticipant& peer : peers.alive()) {
      const Instant confirmed = peer.last_confirmed;
      if (!peer.is_validated() || peer.unanswered_probes > 0 || confirmed > since ||
          !owner.has_match_with(peer))
        continue;
      quietest = &peer;
      since = confirmed;
    }
    if (quietest == nullptr) return;
    quietest->unanswered_probes = 1;
    // The announcement that is then due may come a little early.
    checks_.next = now + checks_.period - checks_.period / 32;
  }

  template <class Owner>
  Instant continue_check(RemoteParticipant& peer, Instant now, Owner& owner) const {
    if (peer.next_probe <= now) {
      // The check must outlast the leases of both sides.
      const auto interval = std::clamp<Duration>(std::max(checks_.own_lease, peer.lease) / 16,
                                                 std::chrono::milliseconds{100}, std::chrono::seconds{5});
      peer.next_probe = now + interval;
      // A peer that is silent altogether is judged by its lease alone.
      if (now < peer.last_heard + 8 * interval) {
        const std::uint8_t unanswered = peer.unanswered_probes;
        if (unanswered > check_probes) {
          owner.lose(peer, LossReason::stopped_answering);
          return never;
        }
        peer.unanswered_probes = static_cast<std::uint8_t>(unanswered + 1);
        owner.probe(peer, unanswered == 1);
      }
    }
    return std::min(peer.next_probe, probe_time(peer));
  }

  [[no_unique_address]] std::conditional_t<ChecksReachability, Checks, NoChecks> checks_;
};

}  // namespace rtpskit::detail
