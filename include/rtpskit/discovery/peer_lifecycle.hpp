#pragma once

// The transitions of `PeerState`, whose diagram is in `peer_state.hpp`. Nothing else changes a peer's state.
// SPDP, SEDP and the watchdog say what they have observed, and this matches and unmatches the peer's
// endpoints, tells the observers and reports to the user.

#include <rtpskit/discovery/deferred_report.hpp>
#include <rtpskit/discovery/directory.hpp>
#include <rtpskit/discovery/observer.hpp>

namespace rtpskit::detail {

template <EndpointDirectory Directory>
class PeerLifecycle {
 public:
  PeerLifecycle(DiscoveryContext& context, Directory& directory) : context_{context}, directory_{directory} {}

  /// Adds a participant as `unreachable`. Null if there is no room.
  RemoteParticipant* admit(const GuidPrefix& prefix) {
    RemoteParticipant* peer = directory_.create_peer(prefix, evictor());
    if (peer == nullptr) return nullptr;
    peer->prefix = prefix;
    if constexpr (is_hosted) peer->path = &*peer->path_state;
    context_.peers.add(*peer);
    dispatcher().note_discovery_progress();
    return peer;
  }

  /// The peer has a metatraffic locator in range.
  static void on_locator_selected(RemoteParticipant& peer) {
    if (peer.state == PeerState::unreachable) enter(peer, PeerState::unvalidated);
  }

  void on_address_validated(RemoteParticipant& peer) {
    if (enabled<Capability::other_vendors> && peer.quirks->ignores_info_dst) remove_predecessor_of(peer);
    // A peer without a vendor id may be a board that cannot reassemble, and so is sent whole what fits.
    if (is_hosted && peer.mtu == PathMtu::large && peer.vendor != VendorId::unknown &&
        !peer.quirks->accepts_smaller_fragments && !peer.quirks->reads_one_buffer)
      peer.mtu = PathMtu::unverified;
    enter(peer, PeerState::connected);
    on_changed(peer);
    context_.protocols.connect(dispatcher(), peer);
  }

  /// The peer has shown that our unicast reaches it. A mere response may be a probe of its own.
  void on_acknowledged([[maybe_unused]] RemoteParticipant& peer) {
    if constexpr (Directory::remembers) {
      peer.last_confirmed = dispatcher().recent_time();
      peer.unanswered_probes = 0;
      if (peer.state != PeerState::connected) return;
      enter(peer, PeerState::confirmed);
      on_changed(peer);
    }
  }

  /// The peer has rebooted under its GUID, and remembers no match. It stays known, since its next
  /// announcement may be far off.
  void on_restarted(RemoteParticipant& peer) {
    directory_.erase_all_of(peer, false);
    peer.announcement_number = {};
    enter(peer, PeerState::restarting);
    has_restarting_peers_ = true;
    dispatcher().run_discovery_at(long_ago);
  }

  void on_left(RemoteParticipant& peer, LossReason reason) {
    if (reason == LossReason::displaced) ++context_.counters.displaced_participants;
    directory_.observers().tell(&DiscoveryObserver::note_gone, Guid{peer.prefix, EntityId::participant},
                                reason);
    directory_.erase_all_of(peer,
                            reason == LossReason::lease_expired || reason == LossReason::stopped_answering);
    enter(peer, PeerState::departed);
    peer.loss_reason = reason;
    context_.peers.move_to_departed(peer);
    dispatcher().run_discovery_at(long_ago);
  }

  /// That participant, whether it is known or not, has disposed of its announcement.
  RTPSKIT_INLINE void on_disposed(const GuidPrefix& prefix, LossReason reason = LossReason::said_farewell) {
    departures_.add(prefix, dispatcher().recent_time());
    if (RemoteParticipant* peer = context_.peers.find(prefix)) on_left(*peer, reason);
  }

  bool has_just_left(const GuidPrefix& prefix) const {
    return departures_.contains(prefix, dispatcher().recent_time());
  }

  /// Something that observers show of the peer may have changed.
  void on_changed(const RemoteParticipant& peer) {
    directory_.observers().tell(&DiscoveryObserver::note_participant, peer);
  }

  /// What a directory calls to make room.
  auto evictor() {
    return [this](RemoteParticipant& peer) { on_left(peer, LossReason::displaced); };
  }

  // These three may run the user's code.

  void report_discovered(const ParticipantData& data) {
    // If its loss is still to be reported, that comes first.
    if (is_hosted && find_departed(data.guid.prefix) != nullptr) return;
    report_discovery(dispatcher().gate(), context_.callbacks.participant_discovered, data);
  }

  void report_unreachable(const ParticipantData& data) {
    log_count(LogLevel::warning, ++context_.counters.unreachable_participants, [&] {
      return "participant(s) heard with no locator in range, the latest " + to_string(data.guid.prefix) +
             " (see: rtpskit-spy ls)";
    });
    report_discovery(dispatcher().gate(), context_.callbacks.participant_unreachable, data);
  }

  /// Finishes the transitions that wait for a peer's old proxies to be freed. A departed peer must outlive
  /// them, and fixed storage has no room for them beside those of a restarted one.
  void finish_transitions() {
    if (detects_restarts && dispatcher().gate().may_discover() &&
        std::exchange(has_restarting_peers_, false)) {
      for (RemoteParticipant& peer : context_.peers.alive()) {
        if (peer.state == PeerState::restarting) on_address_validated(peer);
      }
    }
    while (RemoteParticipant* peer = may_report_loss() ? context_.peers.departed().front() : nullptr)
      report_lost(*peer);
  }

 private:
  /// Few peers leave a small network at once, and a whole swarm may leave a large one.
  static constexpr std::size_t remembered_departures = Directory::remembers ? 32 : 2;

  static void enter(RemoteParticipant& peer, PeerState state) {
    RTPSKIT_ASSERT(is_transition(peer.state, state));
    peer.state = state;
  }

  Dispatcher& dispatcher() const { return context_.dispatcher; }

  /// Whatever is sent to an earlier participant at the same locator would reach this one too. A late datagram
  /// of the earlier one must not displace this one in turn, so it counts as disposed.
  void remove_predecessor_of(const RemoteParticipant& peer) {
    const RemoteParticipant* earlier = context_.peers.alive().find_if([&](const RemoteParticipant& other) {
      return &other != &peer && other.quirks == peer.quirks && other.metatraffic == peer.metatraffic;
    });
    if (earlier != nullptr) on_disposed(earlier->prefix, LossReason::restarted);
  }

  bool may_report_loss() const {
    return !dispatcher().has_departed_proxies() &&
           (dispatcher().gate().may_report_discovery() || !context_.callbacks.participant_lost);
  }

  void report_lost(RemoteParticipant& peer) {
    const GuidPrefix prefix = peer.prefix;
    const bool was_reported = peer.is_reachable();
    dispatcher().gate().guard([&] {
      // The user data lasts through the call, and the peer goes even if that throws.
      const struct Guard {
        ~Guard() { directory.destroy_peer(reported); }
        Directory& directory;
        RemoteParticipant& reported;
      } guard{directory_, peer};
      if (was_reported) context_.callbacks.participant_lost(peer);
    });
    if (is_hosted && was_reported) dispatcher().gate().guard([&] { report_return(prefix); });
    dispatcher().gate().check_time_slice();
  }

  const RemoteParticipant* find_departed(const GuidPrefix& prefix) const {
    return context_.peers.departed().find_if(
        [&](const RemoteParticipant& peer) { return peer.prefix == prefix && peer.is_reachable(); });
  }

  /// For a participant that was found again before its loss was reported.
  void report_return(const GuidPrefix& prefix) {
    const RemoteParticipant* successor = find_departed(prefix);
    if (successor == nullptr) successor = context_.peers.find(prefix);
    if (successor != nullptr && successor->is_reachable() && context_.callbacks.participant_discovered)
      report_discovery(dispatcher().gate(), context_.callbacks.participant_discovered, successor->data());
  }

  DiscoveryContext& context_;
  Directory& directory_;
  bool has_restarting_peers_ = false;
  RecentDepartures<remembered_departures> departures_;
};

}  // namespace rtpskit::detail
