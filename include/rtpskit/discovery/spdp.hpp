#pragma once

#include <rtpskit/discovery/announcer.hpp>
#include <rtpskit/endpoint/reader.hpp>

namespace rtpskit {

/// The whole of SPDP. Its `Listener` admits new participants, and is told of those that become
/// reachable, answer and leave.
template <class Transport, class Config, class Listener>
class Spdp {
  // Announcements are never stored, so only what fits one datagram limits their size.
  using Storage = typename Config::template Storage<Capacity{
      .sample_bytes = 0xffff, .matches = 0, .reordered = 0, .name_bytes = 0}>;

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
    reader_.on_sample(
        [this](const ParticipantData& info, const SampleInfo& sample) { on_announcement(info, sample); });
    reader_.on_instance_end(
        [this](const ParticipantData& key, const SampleInfo& sample) { on_farewell(key, sample); });
  }

  Result<> start(const ParticipantOptions& options) { return announcer_.start(options); }
  ParticipantData own_data() const { return announcer_.own_data(); }
  void say_farewell() { announcer_.say_farewell(); }
  std::uint32_t rejected() const { return reader_.status().malformed + reader_.status().too_large; }

  /// Any message renews a lease, which matters where unicast works better than multicast.
  void heard(bool answers) {
    const Dispatcher& dispatcher = participant_.dispatcher();
    const Dispatcher::Arrival& arrival = dispatcher.arrival();
    RemoteParticipant* peer = peers_.find(arrival.state.source_prefix);
    if (peer == nullptr) return;
    peer->last_heard = dispatcher.recent_time();
    if (!answers || !peer->is_reachable()) return;
    const Locator& source = arrival.datagram.source;
    if (!peer->has_answered || (peer->is_moving && source.address != peer->metatraffic.address)) {
      // Whoever answers gets the traffic, so a forger can ask for it only for itself.
      const Locator host = source.with_port(peer->metatraffic.port);
      if (!participant_.transport().select({&host, 1}, host)) return;
      place(*peer, host, peer->user);
      peer->is_moving = false;
      peer->has_answered ? listener_.on_changed(*peer) : listener_.on_answered(*peer);
    }
    peer->credit = 0;
  }

  /// Linear in the peers.
  Instant run(Instant now) {
    Instant deadline = never;
    for (RemoteParticipant* next = peers_.alive().front(); next != nullptr;) {
      RemoteParticipant& peer = *std::exchange(next, peers_.alive().next(*next));
      if (peer.expiry() <= now) {
        listener_.on_left(peer, LossReason::lease_expired);
      } else {
        deadline = std::min(deadline, peer.expiry());
      }
    }
    return std::min(deadline, announcer_.run(now));
  }

 private:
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
    if (!is_acceptable(info, sample) || peers_.said_farewell(info.guid.prefix)) return;
    if (info.has_domain_tag || (info.domain && *info.domain != participant_.transport().domain())) {
      ++counters_.foreign_announcements;
      return;
    }
    RemoteParticipant* peer = peers_.find(info.guid.prefix);
    const bool is_new = peer == nullptr;
    if (is_new) peer = listener_.admit(info.guid.prefix);
    if (peer == nullptr) return;

    Dispatcher& dispatcher = participant_.dispatcher();
    const Dispatcher::Arrival& arrival = dispatcher.arrival();
    peer->last_heard = dispatcher.recent_time();
    peer->heard_by_multicast = peer->heard_by_multicast || arrival.datagram.multicast;
    if (!arrival.datagram.multicast && arrival.state.destination_prefix == GuidPrefix{})
      peer->asks_unicast = true;

    // Copies and overtaken announcements only renew the lease, unless they show a way to reach it.
    const bool was_reachable = peer->is_reachable();
    if (sample.sequence_number >= peer->revision + (was_reachable ? 1 : 0)) {
      peer->revision = sample.sequence_number;
      update(*peer, info, arrival);
      listener_.on_changed(*peer);
      dispatcher.run_matchmaker_at(peer->expiry());
    }
    if (!peer->is_reachable()) {
      if (is_new) listener_.on_unreachable(info);
      return;
    }
    if (!peer->has_answered) {
      const std::size_t credit =
          std::exchange(arrival.uncredited, 0) * std::min<std::size_t>(limits_.amplification, 0xffff);
      dispatcher.run_matchmaker_at(announcer_.greet(*peer, credit, !was_reachable, dispatcher.recent_time()));
      if (limits_.believes_locators()) listener_.on_answered(*peer);
    }
    // The probe is about as small as the smallest announcement.
    if (peer->is_moving && std::exchange(arrival.uncredited, 0) > 0)
      listener_.probe(*peer, arrival.datagram.source.with_port(peer->metatraffic.port));
    if (!was_reachable) listener_.on_reachable(info);
  }

  void update(RemoteParticipant& peer, const ParticipantData& info, const Dispatcher::Arrival& arrival) {
    peer.vendor = info.vendor != VendorId::unknown ? info.vendor : arrival.state.source_vendor;
    peer.version = info.version;
    peer.lease = std::min(info.lease, limits_.lease);
    peer.builtin_endpoints = static_cast<std::uint16_t>(info.builtin_endpoints);
    peer.has_best_effort_liveliness = info.has_best_effort_liveliness;
    peer.listens_to_multicast = info.default_multicast.contains(participant_.user_multicast());
    if constexpr (!Storage::is_fixed) peers_.remember(peer, info, limits_.remembered_bytes);
    const Locator& source = arrival.datagram.source;
    auto metatraffic = info.metatraffic_unicast.select(participant_.transport(), source);
    if (!metatraffic) return;
    if (peer.has_answered) {
      const Locator named = std::exchange(*metatraffic, peer.vouched(*metatraffic, limits_));
      peer.is_moving = named != *metatraffic;
    }
    // Without a default locator each endpoint should name its own.
    place(peer, *metatraffic,
          info.default_unicast.select(participant_.transport(), source).value_or(*metatraffic));
  }

  void place(RemoteParticipant& peer, const Locator& metatraffic, const Locator& user) const {
    peer.metatraffic = metatraffic;
    peer.user = peer.vouched(user, limits_);
  }

  void on_farewell(const ParticipantData& key, const SampleInfo& sample) {
    if (!is_acceptable(key, sample)) return;
    peers_.note_farewell(key.guid.prefix);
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
};

}  // namespace rtpskit
