#pragma once

// The sending side of the Simple Participant Discovery Protocol (RTPS 2.3 §8.5.3): when, and to which reader
// locators, this participant's announcement is sent.
//
// The announcement is the one change of a stateless writer. In each period it goes again to the transport's
// fixed locators, to the ports of hosts that are probed, and to the peers that multicast does not reach.
//
// A peer that has just been heard gets a directed announcement at once, with a SEDP probe behind it. The
// response to that probe validates its address. Until then, all that it is sent is charged to its
// amplification budget, so a forged announcement cannot turn this participant on a third host.

#include <rtpskit/discovery/directory.hpp>
#include <rtpskit/discovery/prober.hpp>
#include <rtpskit/discovery/short_announcement.hpp>
#include <rtpskit/endpoint/writer.hpp>

namespace rtpskit::detail {

/// `StatelessBestEffort`, for a writer that is given its reader locators and so matches no readers.
struct BestEffortToLocators : StatelessBestEffort {
  using Writer = LocatorWriter;
};

/// `Probes` has `probe(peer, locator)`.
template <class Transport, class Config, class Probes>
class Announcer {
  static constexpr std::size_t announcement_bytes =
      std::min(Config::capacity.announcement_bytes + ParticipantParameters::uncharged_size,
               Transport::max_datagram_size - datagram_overhead);
  using Storage = typename Config::template Storage<Capacity{
      .instances = 1, .sample_bytes = announcement_bytes, .matches = 0, .reordered = 0, .name_bytes = 0}>;

 public:
  using AnnouncementWriter =
      Writer<ParticipantData, KeepLast<1, TransientLocal, Storage>, BestEffortToLocators, Transport>;

  Announcer(ParticipantBase<Transport>& participant, DiscoveryContext& context, Probes& probes)
      : transport_{participant.transport()},
        context_{context},
        probes_{probes},
        writer_{participant, {}, {.entity_id = EntityId::spdp_writer}} {}

  /// Writes the announcement, which the first `run` sends.
  Result<> start(const ParticipantOptions& options) {
    period_ = options.announcement_period.value_or(default_period(options.lease));
    if (period_ <= Duration::zero() || options.lease <= period_) return Error::invalid_timing;
    if (has_char(options.name, '\0') || options.name.size() > ParticipantInfo::max_name_size)
      return Error::invalid_participant_name;
    if constexpr (is_hosted) *lease_ = options.lease;

    auto data = make_default<ParticipantData>();
    data.guid = guid();
    data.version = protocol_version;
    data.domain = transport_.domain();
    data.lease = options.lease;
    data.builtin_endpoints = context_.protocols.endpoint_set();
    data.user_data = options.user_data;
    data.name = options.name;
    // If there is no room for the property that names rtpskit, peers only assume less of us.
    for (data.is_rtpskit = true;; data.is_rtpskit = false) {
      const Result<> written = write(data);
      if (written.error() != Error::announcement_too_large || !data.is_rtpskit) return written;
    }
  }

  Duration period() const { return period_; }

  ParticipantData own_data() const {
    ParticipantData data;
    (void)Codec<ParticipantData>::deserialize(announcement(), data);
    return data;
  }

  /// Does what is due, and returns when to call again.
  Instant run(Instant now) {
    if (next_announcement_ <= now) {
      announce(round_);
      has_announced_ = true;
      // The margin is for the way of the next datagram, and must leave room for the next announcement.
      if constexpr (is_hosted)
        context_.dispatcher.blocking_calls().set_lease_end(after(now, *lease_ - (*lease_ - period_) / 16));
      next_announcement_ = after(now, pause_after(round_++));
    }
    if (next_directed() <= now) repeat_directed(now);
    return std::min(next_announcement_, next_directed());
  }

  /// Announces at once and repeats that soon, the first time to each peer too.
  void restart_rounds() {
    for (RemoteParticipant& peer : peers()) peer.wants_unicast = true;
    next_announcement_ = long_ago;
    round_ = 0;
  }

  /// Sends the peer an announcement without INFO_DST, which asks for its own announcements by unicast.
  void request_unicast(const RemoteParticipant& peer) { resend_to(peer.metatraffic); }

  /// Adds to the amplification budget of a peer that is not validated, and spends that on directed
  /// announcements: one `at_once` if asked, and more until the peer responds. Returns when to `run`.
  Instant start_validation(RemoteParticipant& peer, std::size_t bytes, bool at_once, Instant now) {
    const std::size_t most = (1 + repeats) * std::size_t{directed_size_};
    const std::size_t room = most - std::min<std::size_t>(most, peer.amplification_budget);
    peer.amplification_budget += static_cast<std::uint32_t>(std::min(bytes, room));
    if (at_once) send_directed(peer);
    if (now < directed_since_) directed_since_ = now;
    return next_directed();
  }

  void announce_departure() {
    ParticipantData key;
    key.guid = guid();
    if (has_announced_ && writer_.dispose_and_unregister(key)) announce(Prober::last_round);
  }

  // A change of this participant's own address.

  /// Announces this participant as at its start, and to each peer too, since a new network may have no
  /// multicast.
  void announce_new_locators(Instant now) {
    bool has_lost_one = false;
    own_data().metatraffic_unicast.for_each([&](const Locator& old) {
      has_lost_one = has_lost_one || !is_among(old, transport_.locators().metatraffic_unicast);
    });
    has_moved_ = has_moved_ || has_lost_one;
    rewrite(nullptr);
    for (RemoteParticipant& peer : peers()) {
      if (has_lost_one) start_redirection(peer);
    }
    directed_since_ = std::min(directed_since_, now);
    restart_rounds();
  }

  /// The peer may go on sending to a locator that we no longer have, so it is sent directed announcements
  /// until it responds.
  void start_redirection(RemoteParticipant& peer) const {
    if (has_moved_ && !peer.quirks->follows_new_locators && peer.is_reachable()) peer.redirections = 1;
  }

 private:
  /// First and directed announcements are repeated soon, so that one loss does not cost a whole period.
  static constexpr std::uint8_t repeats = 3;
  static constexpr Duration repeat_period = std::chrono::milliseconds{150};
  /// A peer that ignores our new address is made to forget us once in each cycle of so many redirections.
  static constexpr int redirection_cycle = 8;
  static constexpr bool may_need_shortening =
      enabled<Capability::other_vendors> &&
      (!Storage::is_fixed || announcement_bytes > ShortAnnouncement::max_size);

  /// A short lease is watched more often, so it needs more announcements for as few false alarms.
  static Duration default_period(Duration lease) {
    return std::min<Duration>(lease / (lease < std::chrono::seconds{2} ? 10 : 5), std::chrono::seconds{30});
  }

  Guid guid() const { return {context_.dispatcher.self().prefix, EntityId::participant}; }
  const List<RemoteParticipant>& peers() const { return context_.peers.alive(); }

  /// Empty once its disposal has been sent.
  ByteView announcement() const {
    const CacheChange* change = writer_.get_change(writer_.last());
    return change != nullptr ? change->payload() : ByteView{};
  }

  Duration pause_after(std::uint32_t round) const {
    if (round < repeats) return std::min(repeat_period, period_);
    // Participants that started together must not go on announcing together.
    return round == repeats
               ? period_ - part_of<128>(period_) * (hash_of(context_.dispatcher.self().prefix) % 64)
               : period_;
  }

  /// Gives the announcement the transport's locators, as many as there is room for.
  Result<> write(ParticipantData& data) {
    const TransportLocators locators = transport_.locators();
    data.metatraffic_multicast = LocatorView{locators.metatraffic_multicast};
    data.default_multicast = LocatorView{locators.default_multicast};
    const auto some = [](std::span<const Locator> all, std::size_t most) {
      return LocatorView{all.first(std::min(most, all.size()))};
    };
    for (std::size_t most = std::max<std::size_t>(locators.metatraffic_unicast.size(), 1); most > 0; --most) {
      data.metatraffic_unicast = some(locators.metatraffic_unicast, most);
      data.default_unicast = some(locators.default_unicast, most);
      // Neither Cyclone DDS nor Fast DDS reassembles the announcement of a participant that it does not know.
      // A fixed writer has no fragments, and so refuses such a one by itself.
      if (!Storage::is_fixed &&
          wire::stamped_data_size + *Codec<ParticipantData>::size(data, Representation::xcdr1) >
              context_.dispatcher.sink().capacity())
        continue;
      const Error error = writer_.write(data).error();
      if (error == Error::sample_too_large) continue;
      // The probe may need a datagram of its own.
      directed_size_ =
          static_cast<std::uint32_t>(datagram_overhead + announcement().size() + wire::header_size +
                                     wire::info_dst_size + 2 * wire::size_of(wire::Heartbeat{}));
      return error;
    }
    return Error::announcement_too_large;
  }

  /// Replaces the announcement. Before that, the peer `to_reset` alone is sent its disposal.
  [[gnu::noinline]] void rewrite(const RemoteParticipant* to_reset) {
    std::array<std::uint8_t, Storage::is_fixed ? announcement_bytes : Transport::max_datagram_size> copy;
    const ByteView old = announcement();
    copy_bytes(old, copy.data());
    ParticipantData data;
    (void)Codec<ParticipantData>::deserialize({copy.data(), old.size()}, data);
    if (to_reset != nullptr && writer_.dispose_and_unregister(data)) resend_to(*to_reset);
    (void)write(data);
  }

  /// Resets one reader locator, and has the writer serve it at once, ahead of any probe. The DATA names the
  /// SPDP reader, since embeddedRTPS finds no reader for an unknown writer otherwise.
  void resend_to(const Locator& locator, const Peer& peer = any_peer) {
    LocatorWriter& machine = machine_of(writer_);
    ReaderLocator destination = machine.reader_locator({locator, peer, EntityId::spdp_reader});
    destination.unsent_changes_reset();
    machine.send_unsent_changes(context_.dispatcher.open_sink(), destination);
    WriterHost{writer_}.wake();
  }

  /// Sends the announcement behind an INFO_DST, in the form that this peer can take.
  void resend_to(const RemoteParticipant& peer) {
    if (!needs_short_form(peer)) return resend_to(peer.metatraffic, peer);
    const ShortAnnouncement shortened{own_data(), peer.metatraffic};
    Addressee{peer.metatraffic, peer, EntityId::spdp_reader}.send(
        context_.dispatcher.open_sink(), EntityId::spdp_writer,
        wire::OutgoingData{writer_.last(), {}, {}, shortened.payload()});
    WriterHost{writer_}.wake();
  }

  bool needs_short_form(const Peer& peer) const {
    return may_need_shortening && peer.quirks->needs_short_announcement &&
           announcement().size() > ShortAnnouncement::max_size;
  }

  /// One periodic announcement, to all reader locators (RTPS 2.3 §8.5.3.1).
  void announce(std::uint32_t round) {
    const TransportLocators locators = transport_.locators();
    for (const Locator& locator : locators.announce_to) resend_to(locator);
    if constexpr (TransportProbing<Transport>) {
      for (const ProbedHost& host : transport_.probed_hosts()) {
        Prober::for_each_port(host, round, context_.peers, locators.metatraffic_unicast,
                              [this](const Locator& port) { resend_to(port); });
      }
    }
    for (RemoteParticipant& peer : peers()) {
      const bool was_asked = std::exchange(peer.wants_unicast, false);
      if (peer.is_reachable() && !is_among(peer.metatraffic, locators.announce_to))
        announce_by_unicast(peer, round, was_asked);
    }
  }

  void announce_by_unicast(RemoteParticipant& peer, std::uint32_t round, bool was_asked) {
    const bool is_departure = enabled<Capability::closing> && round == Prober::last_round;
    // A peer that drops our long announcements needs a short one in each round, to renew our lease.
    const bool needs_own_copy = needs_short_form(peer);
    if (!peer.is_validated()) {
      if (is_departure && spend_budget(peer)) resend_to(peer);
    } else if (!peer.heard_by_multicast && !needs_own_copy) {
      // In the first rounds, the peers that were there before us have yet to be heard by multicast.
      if (was_asked || round > repeats) request_unicast(peer);
    } else if (was_asked || is_departure || needs_own_copy) {
      // With an INFO_DST, the peer does not take this announcement for a request of ours.
      resend_to(peer);
    }
  }

  bool spend_budget(RemoteParticipant& peer) const {
    if (peer.amplification_budget < directed_size_) return false;
    peer.amplification_budget -= directed_size_;
    return true;
  }

  bool needs_directed(const RemoteParticipant& peer) const {
    return peer.is_validated() ? peer.redirections > 0 : peer.amplification_budget >= directed_size_;
  }

  void send_directed(RemoteParticipant& peer) {
    if (peer.is_validated() ? peer.redirections == 0 : !spend_budget(peer)) return;
    if (peer.redirections > 0) {
      peer.redirections = static_cast<std::uint8_t>(peer.redirections % redirection_cycle + 1);
      // The peer does not respond at our new address, so it must forget the old. The budget of a peer that is
      // not validated allows fewer attempts before that.
      if (peer.redirections == (peer.is_validated() ? redirection_cycle - 1 : 1 + repeats))
        return rewrite(&peer);
    }
    resend_to(peer);
    probes_.probe(peer, peer.metatraffic);
  }

  Instant next_directed() const {
    return after(directed_since_, scaled_period(repeat_period, context_.peers.size()));
  }

  void repeat_directed(Instant now) {
    directed_since_ = never;
    for (RemoteParticipant& peer : peers()) {
      send_directed(peer);
      if (needs_directed(peer)) directed_since_ = now;
    }
  }

  Transport& transport_;
  DiscoveryContext& context_;
  Probes& probes_;
  /// What one directed announcement and its probe take on the wire, at most.
  std::uint32_t directed_size_ = 0;
  /// Counts the announcements since the start, or since the locators changed.
  std::uint32_t round_ = 0;
  [[no_unique_address]] IfEnabled<Capability::closing, bool> has_announced_ = false;
  /// This participant has announced a locator that it no longer has.
  [[no_unique_address]] IfEnabled<Capability::address_changes, bool> has_moved_ = false;
  Duration period_{};
  [[no_unique_address]] HostOnly<Duration> lease_;
  Instant next_announcement_ = long_ago;
  /// When the first directed announcement was sent that may have to be repeated.
  Instant directed_since_ = never;
  AnnouncementWriter writer_;
};

}  // namespace rtpskit::detail
