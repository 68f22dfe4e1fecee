#pragma once

#include <rtpskit/discovery/config.hpp>
#include <rtpskit/discovery/prober.hpp>
#include <rtpskit/discovery/short_announcement.hpp>
#include <rtpskit/endpoint/writer.hpp>

namespace rtpskit::detail {

/// The sending side of the Simple Participant Discovery Protocol (RTPS 2.3 §8.5.3): when, and to whom, this
/// participant announces itself. A greeting is an announcement and the `Listener`'s `probe`, which asks for
/// an answer.
template <class Transport, class Config, class Listener>
class Announcer {
  /// The property that names rtpskit is not charged to the user's capacity.
  static constexpr std::size_t announcement_bytes =
      std::min(Config::capacity.announcement_bytes + ParticipantParameters::property_list_size,
               Transport::max_datagram_size - datagram_overhead);
  using Storage = typename Config::template Storage<Capacity{
      .instances = 1, .sample_bytes = announcement_bytes, .matches = 0, .reordered = 0, .name_bytes = 0}>;
  static constexpr bool may_be_long = !Storage::is_fixed || announcement_bytes > ShortAnnouncement::max_size;

 public:
  using AnnouncementWriter =
      Writer<ParticipantData, KeepLast<1, TransientLocal, Storage>, StatelessBestEffort, Transport>;

  Announcer(ParticipantBase<Transport>& participant, PeerTable& peers, Listener& listener)
      : participant_{participant},
        peers_{peers},
        listener_{listener},
        writer_{participant, {}, {.entity_id = EntityId::spdp_writer}} {}

  Result<> start(const ParticipantOptions& options) {
    period_ = options.announcement_period.value_or(default_period(options.lease));
    if (period_ <= Duration::zero() || options.lease <= period_) return Error::invalid_timing;

    if constexpr (is_hosted) *lease_ = options.lease;

    ParticipantData info;
    info.guid = participant_.guid();
    info.version = protocol_version;
    info.is_rtpskit = true;
    info.domain = participant_.transport().domain();
    info.lease = options.lease;
    info.builtin_endpoints = builtin_endpoints;

    info.user_data = options.user_data;
    if (has_char(options.name, '\0') || options.name.size() > ParticipantInfo::max_name_size)
      return Error::invalid_participant_name;
    info.name = options.name;
    if (const Result<> written = write(info); written.error() != Error::announcement_too_large)
      return written;
    // Without the property, peers only assume less of us.
    info.is_rtpskit = false;
    return write(info);
  }

  Duration period() const { return period_; }

  /// As at the start, and to each peer, since a network that is new may have no multicast.
  void announce_new_locators(Instant now) {
    bool has_lost_one = false;
    own_data().metatraffic_unicast.for_each([&](const Locator& old) {
      has_lost_one = has_lost_one || !is_among(old, participant_.transport().locators().metatraffic_unicast);
    });
    has_moved_ = has_moved_ || has_lost_one;
    rewrite(nullptr);
    for (RemoteParticipant& peer : peers_.alive()) {
      if (has_lost_one) doubt(peer);
    }
    greeted_ = std::min(greeted_, now);
    start_anew();
  }

  /// Announces at once and repeats that soon, the first time to each peer too.
  void start_anew() {
    for (RemoteParticipant& peer : peers_.alive()) peer.asks_unicast = true;
    next_announcement_ = long_ago;
    round_ = 0;
  }

  /// The peer may go on sending to a locator that we no longer have.
  void doubt(RemoteParticipant& peer) const {
    if (has_moved_ && !peer.quirks->follows_new_locators && peer.is_reachable()) peer.doubts = 1;
  }

  /// Unaddressed, which asks for its announcements by unicast.
  void announce_to(const RemoteParticipant& peer) { send(peer.metatraffic); }

  ParticipantData own_data() const {
    ParticipantData data;
    (void)Codec<ParticipantData>::deserialize(writer_.get_change(writer_.last())->payload(), data);
    return data;
  }

  /// Greets it as far as that many more bytes go: `at_once` if asked, and again until it answers. Returns
  /// when to `run`.
  Instant greet(RemoteParticipant& peer, std::size_t bytes, bool at_once, Instant now) {
    const std::size_t most = (1 + repeats) * std::size_t{greeting_size_};
    const std::size_t room = most - std::min<std::size_t>(most, peer.credit);
    peer.credit += static_cast<std::uint32_t>(std::min(bytes, room));
    if (at_once) greet(peer);
    greeted_ = std::min(greeted_, now);
    return next_greeting();
  }

  Instant run(Instant now) {
    if (next_announcement_ <= now) {
      announce(round_);
      has_announced_ = true;
      // The margin is for the way of the next datagram, and must leave room for the next announcement.
      if constexpr (is_hosted)
        participant_.dispatcher().set_lease_end(after(now, *lease_ - (*lease_ - period_) / 16));
      next_announcement_ = after(now, pause_after(round_++));
    }
    if (next_greeting() <= now) repeat_greetings(now);
    return std::min(next_announcement_, next_greeting());
  }

  void say_farewell() {
    ParticipantData key;
    key.guid = participant_.guid();
    if (has_announced_ && writer_.dispose_and_unregister(key)) announce(Prober::last_round);
  }

 private:
  static constexpr std::uint32_t builtin_endpoints =
      builtin_endpoint::participant_announcer | builtin_endpoint::participant_detector |
      builtin_endpoint::publications_announcer | builtin_endpoint::publications_detector |
      builtin_endpoint::subscriptions_announcer | builtin_endpoint::subscriptions_detector |
      (Config::capacity.liveliness
           ? builtin_endpoint::participant_message_writer | builtin_endpoint::participant_message_reader
           : 0);

  /// A first announcement and a greeting are repeated soon, so that one loss does not cost a whole period.
  static constexpr std::uint8_t repeats = 3;
  static constexpr Duration repeat_period = std::chrono::milliseconds{150};

  /// A short lease is watched more often, so it needs more announcements for as few false alarms.
  static Duration default_period(Duration lease) {
    return std::min<Duration>(lease / (lease < std::chrono::seconds{2} ? 10 : 5), std::chrono::seconds{30});
  }

  Duration pause_after(std::uint32_t round) const {
    if (round < repeats) return std::min(repeat_period, period_);
    // Those that started together must not go on announcing together.
    return round == repeats ? period_ - period_ / 128 * (hash_of(participant_.guid().prefix) % 64) : period_;
  }

  /// The DATA names the SPDP reader, since embeddedRTPS finds no reader for an unknown writer otherwise.
  void send(const Locator& locator, const Peer& peer = {}) {
    const WriterHost host{writer_};
    const CacheChange* change = writer_.get_change(writer_.last());
    if (host.dispatcher() == nullptr || change == nullptr) return;
    const Addressee to{locator, peer, EntityId::spdp_reader};
    MessageSink& sink = host.dispatcher()->open_sink();
    if (!is_too_long_for(peer)) {
      std::uint32_t fragments = 0;
      host.machine().send_change(sink, to, *change, fragments);
    } else if constexpr (may_be_long) {
      const ShortAnnouncement shortened{own_data(), locator};
      to.send(sink, EntityId::spdp_writer,
              wire::OutgoingData{change->sequence_number, {}, {}, shortened.payload()});
    }
    host.wake();
  }

  bool is_too_long_for(const Peer& peer) const {
    if (!may_be_long || !peer.quirks->needs_short_announcement) return false;
    const CacheChange* change = writer_.get_change(writer_.last());
    return change != nullptr && change->payload().size() > ShortAnnouncement::max_size;
  }

  /// Replaces the announcement. Before that, `forgetter` alone is told farewell.
  void rewrite(const RemoteParticipant* forgetter) {
    std::array<std::uint8_t, Storage::is_fixed ? announcement_bytes : Transport::max_datagram_size> copy;
    const ByteView old = writer_.get_change(writer_.last())->payload();
    copy_bytes(old, copy.data());
    ParticipantData info;
    (void)Codec<ParticipantData>::deserialize({copy.data(), old.size()}, info);
    if (forgetter != nullptr && writer_.dispose_and_unregister(info))
      send(forgetter->metatraffic, *forgetter);
    (void)write(info);
  }

  /// Gives it the transport's locators, as many as there is room for.
  Result<> write(ParticipantData& info) {
    const TransportLocators locators = participant_.transport().locators();
    info.metatraffic_multicast = LocatorView{locators.metatraffic_multicast};
    info.default_multicast = LocatorView{locators.default_multicast};
    const auto some = [](std::span<const Locator> all, std::size_t most) {
      return LocatorView{all.first(std::min(most, all.size()))};
    };
    for (std::size_t most = std::max<std::size_t>(locators.metatraffic_unicast.size(), 1); most > 0; --most) {
      info.metatraffic_unicast = some(locators.metatraffic_unicast, most);
      info.default_unicast = some(locators.default_unicast, most);
      // Neither Cyclone DDS nor Fast DDS reassembles the announcement of a participant that it does not know.
      const std::size_t size = *Codec<ParticipantData>::size(info, Representation::xcdr1);
      if (wire::stamped_data_size + size > participant_.dispatcher().sink().capacity()) continue;
      const Error error = writer_.write(info).error();
      if (error == Error::sample_too_large) continue;
      // The probe may need a datagram of its own.
      greeting_size_ = static_cast<std::uint32_t>(datagram_overhead + size + wire::header_size +
                                                  wire::info_dst_size + 2 * wire::size_of(wire::Heartbeat{}));
      return error;
    }
    return Error::announcement_too_large;
  }

  void announce(std::uint32_t round) {
    const bool to_every_peer = round == Prober::last_round;
    const TransportLocators locators = participant_.transport().locators();
    const std::span<const Locator> fixed = locators.announce_to;
    for (const Locator& locator : fixed) send(locator);
    if constexpr (TransportProbing<Transport>) {
      for (const ProbedHost& host : participant_.transport().probed_hosts()) {
        Prober::for_each_port(host, round, peers_, locators.metatraffic_unicast,
                              [this](const Locator& port) { send(port); });
      }
    }
    for (RemoteParticipant& peer : peers_.alive()) {
      const bool asked = std::exchange(peer.asks_unicast, false);
      if (!peer.is_reachable() || is_among(peer.metatraffic, fixed)) continue;
      if (!peer.has_answered) {
        if (to_every_peer && spend(peer)) send(peer.metatraffic, peer);
      } else if (!peer.heard_by_multicast && !is_too_long_for(peer)) {
        // At the start, those that were there before have yet to be heard by multicast.
        if (asked || round > repeats) send(peer.metatraffic);
      } else if (asked || to_every_peer || is_too_long_for(peer)) {
        // Addressed, so that it is not taken for asking in turn. A peer that drops our long announcements
        // needs a short one in each round, to renew our lease.
        send(peer.metatraffic, peer);
      }
    }
  }

  bool spend(RemoteParticipant& peer) const {
    if (peer.credit < greeting_size_) return false;
    peer.credit -= greeting_size_;
    return true;
  }

  void greet(RemoteParticipant& peer) {
    if (peer.has_answered ? peer.doubts == 0 : !spend(peer)) return;
    if (peer.doubts > 0) peer.doubts = peer.doubts % 8 + 1;
    // It does not answer at our new address, so it must forget the old. A stranger has credit for fewer
    // tries.
    if (peer.doubts == (peer.has_answered ? 7 : 4)) return rewrite(&peer);
    send(peer.metatraffic, peer);
    listener_.probe(peer, peer.metatraffic);
  }

  Instant next_greeting() const { return after(greeted_, spread(repeat_period, peers_.size())); }

  void repeat_greetings(Instant now) {
    greeted_ = never;
    for (RemoteParticipant& peer : peers_.alive()) {
      greet(peer);
      if (peer.has_answered ? peer.doubts > 0 : peer.credit >= greeting_size_) greeted_ = now;
    }
  }

  ParticipantBase<Transport>& participant_;
  PeerTable& peers_;
  Listener& listener_;
  std::uint32_t greeting_size_ = 0;
  AnnouncementWriter writer_;
  Duration period_{};
  [[no_unique_address]] HostOnly<Duration> lease_;
  Instant next_announcement_ = long_ago;
  /// When the first of those was greeted that may need it again.
  Instant greeted_ = never;
  /// Since the start, or since the locators changed.
  std::uint32_t round_ = 0;
  bool has_announced_ = false;
  /// It has announced a locator that it no longer has.
  bool has_moved_ = false;
};

}  // namespace rtpskit::detail
