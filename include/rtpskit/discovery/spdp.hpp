#pragma once

// The Simple Participant Discovery Protocol (RTPS 2.3 §8.5.3). This file is its receiving side, and holds the
// `Announcer` and the `Watchdog`.
//
// A stateless reader hears the announcements of all participants. An announcement gives a peer its lease and
// its locators. Any other message renews the lease too, and the first that is unicast to us validates the
// peer's address: from then on, unicast goes only to the host from which that came.

#include <rtpskit/discovery/announcer.hpp>
#include <rtpskit/discovery/locator_selector.hpp>
#include <rtpskit/discovery/peer_lifecycle.hpp>
#include <rtpskit/discovery/watchdog.hpp>
#include <rtpskit/endpoint/reader.hpp>

namespace rtpskit::detail {

/// `Probes` is SEDP, whose HEARTBEATs draw responses.
template <class Transport, class Config, class Directory, class Probes>
class Spdp {
  /// Announcements are never stored, so only what fits one datagram limits their size.
  static constexpr std::size_t max_announcement_bytes = 0xffff;
  using Storage = typename Config::template Storage<Capacity{
      .sample_bytes = max_announcement_bytes, .matches = 1, .reordered = 0, .name_bytes = 0}>;

 public:
  using AnnouncementWriter = typename Announcer<Transport, Config, Probes>::AnnouncementWriter;
  using AnnouncementReader = Reader<ParticipantData, KeepNone<Storage>, StatelessBestEffort, Transport>;

  Spdp(ParticipantBase<Transport>& participant, DiscoveryContext& context, Directory& directory,
       Probes& probes)
      : transport_{participant.transport()},
        context_{context},
        directory_{directory},
        probes_{probes},
        multicast_{participant.user_multicast()},
        lifecycle_{context, directory},
        announcer_{participant, context, probes},
        reader_{participant,
                {},
                {.max_sample_bytes = Directory::remembers ? std::min(context.heap_limits->announcement_bytes,
                                                                     max_announcement_bytes)
                                                          : max_announcement_bytes,
                 .max_reorder_bytes = 1U << 20U,
                 .entity_id = EntityId::spdp_reader}} {
    // The reader hears participants that it does not know, so one proxy stands for all their writers.
    dispatcher().match(reader_, {&any_peer, nullptr, EntityId::spdp_writer}, nullptr);
    reader_.on_change([this](const ParticipantData& data, const SampleInfo& sample) {
      if (!is_acceptable(data, sample)) return;
      sample.valid_data ? on_announcement(data, sample) : lifecycle_.on_disposed(data.guid.prefix);
    });
  }

  Result<> start(const ParticipantOptions& options) {
    const Result<> started = announcer_.start(options);
    if constexpr (Directory::remembers)
      watchdog_.start(options.lease, announcer_.period(), dispatcher().now());
    return started;
  }

  PeerLifecycle<Directory>& lifecycle() { return lifecycle_; }
  Announcer<Transport, Config, Probes>& announcer() { return announcer_; }
  ParticipantData own_data() const { return announcer_.own_data(); }
  std::uint32_t rejected() const { return reader_.status().malformed + reader_.status().too_large; }

  /// Returns when to call again. Linear in the peers.
  Instant run(Instant now) {
    const Instant deadline = watchdog_.run(context_.peers, now, *this);
    return std::min(deadline, announcer_.run(now));
  }

  /// Any message renews a lease, which matters where unicast works better than multicast.
  void renew_lease(bool is_response) {
    const Arrival& arrival = dispatcher().arrival();
    RemoteParticipant* peer = context_.peers.find(arrival.state.source_prefix);
    if (peer == nullptr) return;
    const Locator& source = arrival.datagram.source;
    const bool is_at_source = same_bytes(source.address, peer->source.address);
    // A peer that has moved, and cannot be followed, must lose its lease. It is then discovered anew.
    if (!follows_peers && !is_at_source && peer->is_validated() && !context_.limits.believes_locators())
      return;
    peer->last_heard = dispatcher().recent_time();
    if (is_at_source) peer->last_at_source = peer->last_heard;
    if (!is_response || !peer->is_reachable()) return;
    peer->redirections = 0;
    if (!peer->is_validated() || (!is_at_source && may_follow(*peer))) validate(*peer, source);
    // A peer without a SEDP reader will never acknowledge anything, so its response has to do.
    constexpr auto detectors =
        builtin_endpoint::publications_detector | builtin_endpoint::subscriptions_detector;
    if ((peer->builtin_endpoints & detectors) == 0) lifecycle_.on_acknowledged(*peer);
  }

  /// The transport has other locators than before.
  void on_new_locators() {
    for (RemoteParticipant& peer : context_.peers.alive()) {
      if (!is_in_range(peer, peer.source)) peer.last_at_source = long_ago;
    }
    announcer_.announce_new_locators(dispatcher().recent_time());
    dispatcher().run_discovery_at(long_ago);
  }

  // What the watchdog calls.

  void probe(RemoteParticipant& peer, bool is_routine) {
    if (!is_routine) {
      // The peer may lack our multicast as we lack its, and have forgotten us.
      peer.heard_by_multicast = false;
      announcer_.request_unicast(peer);
    }
    probes_.probe(peer, peer.metatraffic);
  }
  void lose(RemoteParticipant& peer, LossReason reason) { lifecycle_.on_left(peer, reason); }
  bool holds_samples_of(const RemoteParticipant& peer) const { return dispatcher().holds_samples_of(peer); }
  bool has_match_with(const RemoteParticipant& peer) const { return directory_.has_match_with(peer); }

 private:
  using PeerWatchdog = Watchdog<Directory::remembers>;
  static constexpr bool follows_peers = enabled<Capability::address_changes>;

  /// How often a peer that would not ask is offered our endpoints. It is less than half the default lease.
  static constexpr Duration offer_period = std::chrono::seconds{4};

  Dispatcher& dispatcher() const { return context_.dispatcher; }
  LocatorSelector<Transport, !Directory::remembers> selector() const { return {transport_, context_.limits}; }

  bool is_in_range(const RemoteParticipant& peer, const Locator& source) const {
    return selector().route_to(source, peer.metatraffic.port).has_value();
  }

  /// Where addresses are translated, the source says nothing of the way back.
  bool may_follow(const RemoteParticipant& peer) const {
    return follows_peers && !context_.limits.believes_locators() &&
           peer.may_have_moved(dispatcher().recent_time());
  }

  /// The host that responds gets the traffic, so a forger can ask for it only for itself.
  [[gnu::noinline]] void validate(RemoteParticipant& peer, const Locator& source) {
    if (!is_in_range(peer, source)) return;
    peer.source = source;
    pin_locators(peer);
    peer.last_at_source = peer.last_heard;
    peer.is_moving = false;
    peer.is_validated() ? lifecycle_.on_changed(peer) : connect(peer);
  }

  void connect(RemoteParticipant& peer) {
    lifecycle_.on_address_validated(peer);
    dispatcher().run_discovery_at(PeerWatchdog::probe_time(peer));
  }

  /// Moves all the peer's unicast locators to the host that has responded.
  void pin_locators(RemoteParticipant& peer) const {
    const auto pin = [&](Locator& locator) { locator = selector().pinned(locator, peer.source); };
    pin(peer.metatraffic);
    pin(peer.user);
    directory_.for_each_locator_of(peer, pin);
  }

  /// A participant can be given a fixed GUID. Then only the timestamp shows that another has taken its place.
  static bool is_from_successor(const RemoteParticipant& peer, const SampleInfo& sample) {
    if (!detects_restarts || !peer.quirks->keeps_announcement_timestamp || !sample.source_timestamp)
      return false;
    const Timestamp stamp = *sample.source_timestamp;
    const Timestamp known = peer.announcement_time;
    if (sample.sequence_number == peer.announcement_number) return stamp != known;
    return sample.sequence_number < peer.announcement_number && known < stamp;
  }

  static std::size_t locators_in(const ParticipantData& data) {
    return data.metatraffic_unicast.size() + data.metatraffic_multicast.size() + data.default_unicast.size() +
           data.default_multicast.size();
  }

  /// A participant may announce only itself. Our own announcements come back by multicast.
  bool is_acceptable(const ParticipantData& data, const SampleInfo& sample) {
    if (data.guid.prefix != sample.writer.prefix ||
        (Directory::remembers && locators_in(data) > context_.heap_limits->locators)) {
      ++context_.counters.rejected_announcements;
      return false;
    }
    return data.guid.prefix != dispatcher().self().prefix;
  }

  void on_announcement(const ParticipantData& data, const SampleInfo& sample) {
    if (lifecycle_.has_just_left(data.guid.prefix)) return;
    if (data.has_domain_tag || (data.domain && *data.domain != transport_.domain())) {
      ++context_.counters.foreign_announcements;
      return;
    }
    RemoteParticipant* peer = context_.peers.find(data.guid.prefix);
    const bool is_new = peer == nullptr;
    if (is_new) peer = lifecycle_.admit(data.guid.prefix);
    if (peer == nullptr) return;
    // The successor's next announcement admits it, after the loss has been reported.
    if (is_from_successor(*peer, sample)) return lifecycle_.on_left(*peer, LossReason::restarted);

    const bool was_reachable = peer->is_reachable();
    refresh(*peer, data, sample);
    if (!peer->is_reachable() && is_new) return lifecycle_.report_unreachable(data);
    if (peer->is_reachable() && !was_reachable) lifecycle_.report_discovered(data);
  }

  void refresh(RemoteParticipant& peer, const ParticipantData& data, const SampleInfo& sample) {
    const Arrival& arrival = dispatcher().arrival();
    const bool is_directed = arrival.state.destination_prefix != any_peer.prefix;
    // The dispatcher calls `renew_lease` for this datagram too, which decides about a validated peer.
    if (follows_peers || !peer.is_validated()) peer.last_heard = dispatcher().recent_time();
    ++peer.announcements;
    if (arrival.datagram.multicast) peer.heard_by_multicast = true;
    if (!arrival.datagram.multicast && !is_directed) peer.wants_unicast = true;

    // Copies and overtaken announcements only renew the lease, unless they may show a way to reach the peer.
    const Locator before = peer.metatraffic;
    const bool is_elsewhere =
        !same_bytes(arrival.datagram.source.address, (peer.is_validated() ? peer.source : before).address);
    if (sample.sequence_number >= peer.announcement_number + (is_elsewhere && !peer.is_validated() ? 0 : 1)) {
      peer.announcement_number = sample.sequence_number;
      peer.announcement_time = sample.source_timestamp.value_or(Timestamp{});
      update(peer, data, arrival);
    }
    if (!peer.is_reachable()) return;
    if (before.kind == LocatorKind::invalid) announcer_.start_redirection(peer);
    // A peer that addresses us knows us, and is about to send its own probe.
    seek_response(peer, peer.metatraffic != before && !is_directed, is_elsewhere);
  }

  void update(RemoteParticipant& peer, const ParticipantData& data, const Arrival& arrival) {
    peer.vendor = data.vendor != VendorId::unknown ? data.vendor : arrival.state.source_vendor;
    peer.version = data.version;
    peer.quirks = &quirks_of(data, peer.vendor);
    peer.lease = std::min(data.lease, context_.limits.lease);
    peer.builtin_endpoints = data.builtin_endpoints;
    peer.has_best_effort_liveliness = data.has_best_effort_liveliness;
    if constexpr (enabled<Capability::multicast>)
      peer.listens_to_multicast = data.default_multicast.contains(*multicast_);
    directory_.store(peer, data);
    select_locators(peer, data, arrival.datagram.source);
    lifecycle_.on_changed(peer);
    dispatcher().run_discovery_at(PeerWatchdog::probe_time(peer));
  }

  void select_locators(RemoteParticipant& peer, const ParticipantData& data, const Locator& source) {
    const auto metatraffic = selector().select(data.metatraffic_unicast, data.metatraffic_multicast, source);
    if (!metatraffic) return;
    const auto user = selector().select(data.default_unicast, data.default_multicast, source);
    peer.metatraffic = *metatraffic;
    // Without a default locator each endpoint should name its own.
    peer.user = user ? *user : *metatraffic;
    peer.has_default_locator = user.has_value();
    if (peer.is_validated()) {
      pin_locators(peer);
      peer.is_moving = peer.metatraffic != *metatraffic;
    } else {
      peer.source = source;
      lifecycle_.on_locator_selected(peer);
    }
  }

  /// Answers an announcement with whatever should draw a response. Each datagram pays for that only once.
  void seek_response(RemoteParticipant& peer, bool at_once, bool is_elsewhere) {
    const Arrival& arrival = dispatcher().arrival();
    const std::size_t size = std::exchange(arrival.unbudgeted_bytes, 0);
    if (!peer.is_validated()) {
      const std::size_t budget = size * std::min<std::size_t>(context_.limits.amplification, 0xffff);
      dispatcher().run_discovery_at(announcer_.start_validation(peer, budget, at_once, peer.last_heard));
      if (context_.limits.believes_locators()) connect(peer);
    } else if (size > 0 && is_elsewhere && may_follow(peer)) {
      // The probe is about as small as the smallest announcement.
      probes_.probe(peer, selector().pinned(peer.metatraffic, arrival.datagram.source));
    } else if (enabled<Capability::other_vendors> && size > 0 && !peer.quirks->sends_preemptive_acknack &&
               Instant{peer.last_confirmed} + offer_period <= peer.last_heard) {
      // If the peer has forgotten us, only a HEARTBEAT makes it request our endpoints again.
      if (!Directory::remembers) peer.last_confirmed = peer.last_heard;
      probes_.offer_announcements(peer);
    }
  }

  Transport& transport_;
  DiscoveryContext& context_;
  Directory& directory_;
  Probes& probes_;
  /// Where this participant can multicast user data.
  [[no_unique_address]] OnlyWith<Capability::multicast, Locator> multicast_;
  [[no_unique_address]] PeerWatchdog watchdog_;
  PeerLifecycle<Directory> lifecycle_;
  Announcer<Transport, Config, Probes> announcer_;
  AnnouncementReader reader_;
};

}  // namespace rtpskit::detail
