#pragma once

#include <rtpskit/discovery/peer_table.hpp>

namespace rtpskit::detail {

/// Decides when a peer is gone. Multicast is the first thing that a radio link loses, so one whose lease is
/// nearly over is asked by unicast. And multicast can go on when nothing else does, so where it `Audits`, one
/// partner at a time that has long acknowledged nothing is asked too.
template <bool Audits>
class Watchdog {
 public:
  /// From this participant's own timing. In each audit period it starts one more audit.
  void start(Duration lease, Duration announcement_period, Instant now) {
    lease_ = lease;
    audit_period_ = 8 * std::clamp<Duration>(announcement_period, std::chrono::milliseconds{100},
                                             std::chrono::seconds{4});
    next_audit_ = now + audit_period_;
  }

  /// When to `run` for a peer that stays silent.
  static Instant worry_time(const RemoteParticipant& peer) {
    // Cyclone DDS announces itself only when four fifths of a lease are over.
    return peer.expiry() - (peer.has_answered ? questions * (peer.lease / 32) : Duration::zero());
  }

  /// `owner` has `ask(peer, is_routine)`, `lose(peer, reason)`, `is_partner(peer)` and
  /// `holds_samples_of(peer)`. Returns when to call again. Linear in the peers.
  template <class Owner>
  Instant run(const PeerTable& peers, Instant now, Owner& owner) {
    // It needs no wake-up of its own, since this runs for each announcement.
    if (Audits && next_audit_ <= now) audit(peers, now, owner);
    Instant deadline = never;
    for (RemoteParticipant* next = peers.alive().front(); next != nullptr;) {
      RemoteParticipant& peer = *std::exchange(next, peers.alive().next(*next));
      deadline = std::min(deadline, watch(peer, now, owner));
    }
    return deadline;
  }

 private:
  /// In the end of a lease, and in an audit.
  static constexpr int questions = 5;
  static constexpr std::uint8_t audit_questions = 24;

  template <class Owner>
  Instant watch(RemoteParticipant& peer, Instant now, Owner& owner) const {
    // If we were too late to ask, the silence may be ours: a full socket drops what arrives. So the time for
    // the questions begins now.
    if (peer.has_answered && peer.expiry() <= now && peer.next_question < worry_time(peer))
      peer.last_heard += now - worry_time(peer);
    if (peer.expiry() <= now) {
      if (owner.holds_samples_of(peer))
        return now + std::max<Duration>(peer.lease / 8, std::chrono::milliseconds{1});
      owner.lose(peer, LossReason::lease_expired);
      return never;
    }
    const bool is_overdue = worry_time(peer) <= now;
    if (!is_overdue && (!Audits || peer.unanswered == 0)) return worry_time(peer);
    if (peer.next_question <= now) {
      const Duration interval = is_overdue ? std::max<Duration>(peer.lease / 32, std::chrono::milliseconds{1})
                                           : audit_interval(peer);
      peer.next_question = now + interval;
      // One that is silent altogether is judged by its lease alone.
      const bool is_audited = Audits && !is_overdue && now < peer.last_heard + 8 * interval;
      if (is_audited && peer.unanswered++ > audit_questions) {
        owner.lose(peer, LossReason::stopped_answering);
        return never;
      }
      if (is_overdue || is_audited) owner.ask(peer, !is_overdue && peer.unanswered <= 2);
    }
    return std::min(peer.next_question, is_overdue ? peer.expiry() : worry_time(peer));
  }

  /// So that an audit outlasts the leases of both.
  Duration audit_interval(const RemoteParticipant& peer) const {
    return std::clamp<Duration>(std::max(lease_, peer.lease) / 16, std::chrono::milliseconds{100},
                                std::chrono::seconds{5});
  }

  template <class Owner>
  void audit(const PeerTable& peers, Instant now, Owner& owner) {
    RemoteParticipant* quietest = nullptr;
    Instant since = now - audit_period_ / 2;
    for (RemoteParticipant& peer : peers.alive()) {
      if (!peer.has_answered || peer.unanswered > 0 || peer.last_proof > since || !owner.is_partner(peer))
        continue;
      quietest = &peer;
      since = peer.last_proof;
    }
    if (quietest == nullptr) return;
    quietest->unanswered = 1;
    // The announcement that is then due may come a little early.
    next_audit_ = now + audit_period_ - audit_period_ / 32;
  }

  Duration lease_{};
  Duration audit_period_{};
  Instant next_audit_ = never;
};

}  // namespace rtpskit::detail
