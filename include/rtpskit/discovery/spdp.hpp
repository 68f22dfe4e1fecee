#pragma once

#include <rtpskit/discovery/announcer.hpp>
#include <rtpskit/discovery/locator_selector.hpp>
#include <rtpskit/discovery/watchdog.hpp>
#include <rtpskit/endpoint/reader.hpp>

namespace rtpskit::detail {

/// The whole of SPDP. Its `Listener` admits new participants, and is told of those that become
/// reachable, answer and leave.
template <class Transport, class Config, class Listener>
class Spdp {
  // Announcements are never stored, so only what fits one datagram limits their size.
  using Storage = typename Config::template Storage<Capacity{
      .sample_bytes = 0xffff, .matches = 1, .reordered = 0, .name_bytes = 0}>;

 public:
  using AnnouncementWriter = typename Announcer<Transport, Config, Listener>::AnnouncementWriter;
  using AnnouncementReader = Reader<ParticipantData, KeepNone<Storage>, StatelessBestEffort, Transport>;

  Spdp(ParticipantBase<Transport>& participant, PeerTable& peers, DiscoveryCounters& counters,
       const DiscoveryLimits& limits, Listener& listener)
      : participant_{participant},
        peers_{peers},
        counters_{counters},
        limits_{limits},
        listener_{listener},
        announcer_{participant, peers, listener},
        reader_{participant,
                {},
                {.max_sample_bytes =
                     Storage::is_fixed ? 0xffff : std::min<std::size_t>(limits.announcement_bytes, 0xffff),
                 .max_reorder_bytes = 1U << 20U,
                 .entity_id = EntityId::spdp_reader}} {
    participant.dispatcher().match(reader_, {&any_peer, nullptr, EntityId::spdp_writer}, nullptr);
    reader_.on_sample(
        [this](const ParticipantData& info, const SampleInfo& sample) { on_announcement(info, sample); });
    reader_.on_instance_end(
        [this](const ParticipantData& key, const SampleInfo& sample) { on_farewell(key, sample); });
  }

  Result<> start(const ParticipantOptions& options) {
    const Result<> started = announcer_.start(options);
    if constexpr (!Storage::is_fixed)
      watchdog_.start(options.lease, announcer_.period(), participant_.dispatcher().now());
    return started;
  }

  /// Returns where this participant now reaches itself.
  Locator announce_new_locators() {
    for (RemoteParticipant& peer : peers_.alive()) {
      if (!is_in_range(peer, peer.source)) peer.last_at_locator = long_ago;
    }
    announcer_.announce_new_locators(participant_.dispatcher().recent_time());
    participant_.dispatcher().run_discovery_at(long_ago);
    return participant_.transport().locators().self;
  }

  ParticipantData own_data() const { return announcer_.own_data(); }
  void say_farewell() { announcer_.say_farewell(); }
  std::uint32_t rejected() const { return reader_.status().malformed + reader_.status().too_large; }

  /// Any message renews a lease, which matters where unicast works better than multicast.
  void heard(bool answers) {
    const Dispatcher& dispatcher = participant_.dispatcher();
    const Dispatcher::Arrival& arrival = dispatcher.arrival();
    RemoteParticipant* peer = peers_.find(arrival.state.source_prefix);
    if (peer == nullptr) return;
    const Instant now = peer->last_heard = dispatcher.recent_time();
    const Locator& source = arrival.datagram.source;
    const bool is_at_locator = same_bytes(source.address, peer->source.address);
    if (is_at_locator) peer->last_at_locator = now;
    if (!answers || !peer->is_reachable()) return;
    peer->doubts = 0;
    if (!peer->has_answered || (!is_at_locator && may_follow(*peer))) settle(*peer, source);
    if (peer->has_answered) peer->credit = 0;
    // Without a reader of SEDP it could give no better.
    constexpr auto detectors =
        builtin_endpoint::publications_detector | builtin_endpoint::subscriptions_detector;
    if (!Storage::is_fixed && (peer->builtin_endpoints & detectors) == 0) note_proof(*peer);
  }

  /// It has shown that our unicast reaches it. A mere answer may be its own greeting.
  void note_proof(RemoteParticipant& peer) {
    peer.last_proof = participant_.dispatcher().recent_time();
    peer.unanswered = 0;
    if (!std::exchange(peer.hears_us, true)) listener_.on_changed(peer);
  }

  void announce(Instant now) { announcer_.run(now); }
  void announce_anew() { announcer_.start_anew(); }

  /// Linear in the peers.
  Instant run(Instant now) {
    const Instant deadline = watchdog_.run(peers_, now, *this);
    return std::min(deadline, announcer_.run(now));
  }

 private:
  using PeerWatchdog = Watchdog<!Storage::is_fixed>;
  friend PeerWatchdog;

  static constexpr Duration probe_period = std::chrono::seconds{4};

  void ask(RemoteParticipant& peer, bool is_routine) {
    if (!is_routine) {
      // It may lack our multicast as we lack its, and have forgotten us.
      peer.heard_by_multicast = false;
      announcer_.announce_to(peer);
    }
    listener_.probe(peer, peer.metatraffic);
  }
  void lose(RemoteParticipant& peer, LossReason reason) { listener_.on_left(peer, reason); }
  bool holds_samples_of(const RemoteParticipant& peer) const {
    return participant_.dispatcher().holds_samples_of(peer);
  }
  bool is_partner(const RemoteParticipant& peer) const { return listener_.has_match_with(peer); }

  LocatorSelector<Transport, Storage::is_fixed> selector() const {
    return {participant_.transport(), limits_};
  }

  bool is_in_range(const RemoteParticipant& peer, const Locator& source) const {
    return selector().route_to(source, peer.metatraffic.port).has_value();
  }

  /// Where addresses are translated, the source says nothing of the way back.
  bool may_follow(const RemoteParticipant& peer) const {
    return !limits_.believes_locators() && peer.may_have_moved(participant_.dispatcher().recent_time());
  }

  /// Whoever answers gets the traffic, so a forger can ask for it only for itself.
  [[gnu::noinline]] void settle(RemoteParticipant& peer, const Locator& source) {
    if (!is_in_range(peer, source)) return;
    peer.source = source;
    vouch_locators(peer);
    peer.last_at_locator = peer.last_heard;
    peer.is_moving = false;
    peer.has_answered ? listener_.on_changed(peer) : accept(peer);
  }

  void accept(RemoteParticipant& peer) {
    listener_.on_answered(peer);
    participant_.dispatcher().run_discovery_at(PeerWatchdog::worry_time(peer));
  }

  /// A participant can be given a fixed GUID.
  static bool has_restarted(const RemoteParticipant& peer, const SampleInfo& sample) {
    if (!peer.quirks->keeps_announcement_timestamp || !sample.source_timestamp) return false;
    return sample.sequence_number == peer.revision
               ? *sample.source_timestamp != peer.revised
               : sample.sequence_number<peer.revision&& * sample.source_timestamp> peer.revised;
  }

  static std::size_t locators_in(const ParticipantData& info) {
    return info.metatraffic_unicast.size() + info.metatraffic_multicast.size() + info.default_unicast.size() +
           info.default_multicast.size();
  }

  bool is_acceptable(const ParticipantData& info, const SampleInfo& sample) {
    if (info.guid.prefix != sample.writer.prefix ||
        (!Storage::is_fixed && locators_in(info) > limits_.locators)) {
      ++counters_.rejected_announcements;
      return false;
    }
    return info.guid != participant_.guid();
  }

  void on_announcement(const ParticipantData& info, const SampleInfo& sample) {
    if (!is_acceptable(info, sample) ||
        peers_.said_farewell(info.guid.prefix, participant_.dispatcher().recent_time()))
      return;
    if (info.has_domain_tag || (info.domain && *info.domain != participant_.transport().domain())) {
      ++counters_.foreign_announcements;
      return;
    }
    RemoteParticipant* peer = peers_.find(info.guid.prefix);
    const bool is_new = peer == nullptr;
    if (is_new) peer = listener_.admit(info.guid.prefix);
    if (peer == nullptr) return;
    // Its next announcement brings it back, after the loss has been reported.
    if (has_restarted(*peer, sample)) return listener_.on_left(*peer, LossReason::restarted);

    Dispatcher& dispatcher = participant_.dispatcher();
    const Dispatcher::Arrival& arrival = dispatcher.arrival();
    peer->last_heard = dispatcher.recent_time();
    ++peer->announcements;
    peer->heard_by_multicast = peer->heard_by_multicast || arrival.datagram.multicast;
    if (!arrival.datagram.multicast && arrival.state.destination_prefix == GuidPrefix{})
      peer->asks_unicast = true;

    // Copies and overtaken announcements only renew the lease, unless they may show a way to reach it.
    const Locator before = peer->metatraffic;
    const bool is_elsewhere =
        arrival.datagram.source.address != (peer->has_answered ? peer->source : before).address;
    if (sample.sequence_number >= peer->revision + (is_elsewhere && !peer->has_answered ? 0 : 1)) {
      peer->revision = sample.sequence_number;
      peer->revised = sample.source_timestamp.value_or(Timestamp{});
      update(*peer, info, arrival);
      listener_.on_changed(*peer);
      dispatcher.run_discovery_at(PeerWatchdog::worry_time(*peer));
    }
    if (!peer->is_reachable()) {
      if (is_new) listener_.on_unreachable(info);
      return;
    }
    if (before.kind == LocatorKind::invalid) announcer_.doubt(*peer);
    seek_answer(*peer, peer->metatraffic != before, is_elsewhere);
    if (before.kind == LocatorKind::invalid) listener_.on_reachable(info);
  }

  void seek_answer(RemoteParticipant& peer, bool has_new_locator, bool is_elsewhere) {
    Dispatcher& dispatcher = participant_.dispatcher();
    const Dispatcher::Arrival& arrival = dispatcher.arrival();
    const std::size_t size = std::exchange(arrival.uncredited, 0);
    if (!peer.has_answered) {
      const std::size_t credit = size * std::min<std::size_t>(limits_.amplification, 0xffff);
      // One that addresses us knows us, and is about to ask.
      const bool at_once = has_new_locator && arrival.state.destination_prefix == GuidPrefix{};
      dispatcher.run_discovery_at(announcer_.greet(peer, credit, at_once, peer.last_heard));
      if (limits_.believes_locators()) accept(peer);
    } else if (size > 0 && is_elsewhere && may_follow(peer)) {
      // The probe is about as small as the smallest announcement.
      listener_.probe(peer, selector().vouched(peer.metatraffic, arrival.datagram.source));
    } else if (size > 0 && !peer.quirks->sends_preemptive_acknack &&
               peer.last_proof + probe_period <= peer.last_heard) {
      // If it has forgotten us, only a HEARTBEAT makes it request our endpoints again.
      if (Storage::is_fixed) peer.last_proof = peer.last_heard;
      listener_.offer_endpoints(peer);
    }
  }

  void update(RemoteParticipant& peer, const ParticipantData& info, const Dispatcher::Arrival& arrival) {
    peer.vendor = info.vendor != VendorId::unknown ? info.vendor : arrival.state.source_vendor;
    peer.version = info.version;
    peer.quirks = &quirks_of(info, peer.vendor);
    peer.lease = std::min(info.lease, limits_.lease);
    peer.builtin_endpoints = static_cast<std::uint16_t>(info.builtin_endpoints);
    peer.has_best_effort_liveliness = info.has_best_effort_liveliness;
    peer.listens_to_multicast = info.default_multicast.contains(participant_.user_multicast());
    if constexpr (!Storage::is_fixed) peers_.remember(peer, info, limits_.remembered_bytes);
    const Locator& source = arrival.datagram.source;
    const auto metatraffic = selector().select(info.metatraffic_unicast, info.metatraffic_multicast, source);
    if (!metatraffic) return;
    const auto user = selector().select(info.default_unicast, info.default_multicast, source);
    peer.metatraffic = *metatraffic;
    // Without a default locator each endpoint should name its own.
    peer.user = user.value_or(*metatraffic);
    peer.has_default_locator = user.has_value();
    if (peer.has_answered) {
      vouch_locators(peer);
      peer.is_moving = peer.metatraffic != *metatraffic;
    } else {
      peer.source = source;
    }
  }

  /// Moves all its unicast locators to the host that has answered.
  void vouch_locators(RemoteParticipant& peer) const {
    const auto vouch = [&](Locator& locator) { locator = selector().vouched(locator, peer.source); };
    vouch(peer.metatraffic);
    vouch(peer.user);
    if constexpr (Storage::is_fixed) {
      for (EndpointLocator& own : peers_.endpoint_locators()) {
        if (own.peer == &peer) vouch(own.locator);
      }
    } else {
      for (KnownEndpoint& known : peer.endpoints) {
        if (known.locator.kind != LocatorKind::invalid) vouch(known.locator);
      }
    }
  }

  void on_farewell(const ParticipantData& key, const SampleInfo& sample) {
    if (!is_acceptable(key, sample)) return;
    peers_.note_farewell(key.guid.prefix, participant_.dispatcher().recent_time());
    if (RemoteParticipant* peer = peers_.find(key.guid.prefix))
      listener_.on_left(*peer, LossReason::said_farewell);
  }

  ParticipantBase<Transport>& participant_;
  PeerTable& peers_;
  DiscoveryCounters& counters_;
  const DiscoveryLimits& limits_;
  Listener& listener_;
  Announcer<Transport, Config, Listener> announcer_;
  AnnouncementReader reader_;
  PeerWatchdog watchdog_;
};

}  // namespace rtpskit::detail
