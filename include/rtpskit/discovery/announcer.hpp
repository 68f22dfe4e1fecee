#pragma once

#include <rtpskit/discovery/config.hpp>
#include <rtpskit/discovery/peer_table.hpp>
#include <rtpskit/endpoint/writer.hpp>

namespace rtpskit {

/// The sending side of the Simple Participant Discovery Protocol (RTPS 2.3 §8.5.3): when, and to whom, this
/// participant announces itself. A greeting is an announcement and the `Listener`'s `probe`, which asks for
/// an answer.
template <class Transport, class Config, class Listener>
class Announcer {
  using Storage =
      typename Config::template Storage<Capacity{.instances = 1,
                                                 .sample_bytes = Config::capacity.announcement_bytes,
                                                 .matches = 0,
                                                 .reordered = 0,
                                                 .name_bytes = 0}>;

 public:
  using AnnouncementWriter =
      Writer<ParticipantData, KeepLast<1, TransientLocal, Storage>, StatelessBestEffort, Transport>;

  Announcer(ParticipantBase<Transport>& participant, PeerTable& peers, Listener& listener)
      : participant_{participant},
        peers_{peers},
        listener_{listener},
        writer_{participant, {}, {.entity_id = EntityId::spdp_writer}} {}

  Result<> start(const ParticipantOptions& options) {
    period_ =
        options.announcement_period.value_or(std::min<Duration>(options.lease / 5, std::chrono::seconds{30}));
    if (period_ <= Duration::zero() || options.lease <= period_) return Error::invalid_timing;

    const TransportLocators locators = participant_.transport().locators();
    ParticipantData info;
    info.guid = participant_.guid();
    info.version = protocol_version;
    info.domain = participant_.transport().domain();
    info.lease = options.lease;
    info.builtin_endpoints = builtin_endpoints;

    info.user_data = options.user_data;
    if (has_char(options.name, '\0') || options.name.size() > ParticipantInfo::max_name_size)
      return Error::invalid_participant_name;
    info.name = options.name;
    info.metatraffic_unicast = LocatorView{locators.metatraffic_unicast};
    info.metatraffic_multicast = LocatorView{locators.metatraffic_multicast};
    info.default_unicast = LocatorView{locators.default_unicast};
    info.default_multicast = LocatorView{locators.default_multicast};
    // Neither Cyclone DDS nor Fast DDS reassembles the announcement of a participant that it does not know.
    const auto size = Codec<ParticipantData>::size(info, Representation::xcdr1);
    if (!size || wire::info_ts_size + wire::data_size + *size > participant_.dispatcher().sink().capacity())
      return Error::announcement_too_large;
    // The probe may need a datagram of its own.
    greeting_size_ = static_cast<std::uint32_t>(datagram_overhead + *size + wire::header_size +
                                                wire::info_dst_size + 2 * wire::size_of(wire::Heartbeat{}));
    const auto written = writer_.write(info);
    return written.error() == Error::sample_too_large ? Error::announcement_too_large : written.error();
  }

  ParticipantData own_data() const {
    ParticipantData data;
    (void)Codec<ParticipantData>::deserialize(writer_.get_change(writer_.last())->payload(), data);
    return data;
  }

  /// Greets it as far as that many more bytes go: a new one at once, and any again until it answers. Returns
  /// when to `run`.
  Instant greet(RemoteParticipant& peer, std::size_t bytes, bool is_new, Instant now) {
    const std::size_t room = (1 + repeats) * greeting_size_ - peer.credit;
    peer.credit += static_cast<std::uint32_t>(std::min(bytes, room));
    if (is_new) greet(peer);
    return next_greeting_ = std::min(next_greeting_, after(now, repeat_period));
  }

  Instant run(Instant now) {
    if (next_announcement_ <= now) {
      announce(false);
      const bool is_early = announcements_ < repeats;
      if (is_early) ++announcements_;
      next_announcement_ = after(now, is_early ? std::min(repeat_period, period_) : period_);
    }
    if (next_greeting_ <= now) repeat_greetings(now);
    return std::min(next_announcement_, next_greeting_);
  }

  void say_farewell() {
    ParticipantData key;
    key.guid = participant_.guid();
    if (announcements_ > 0 && writer_.dispose_and_unregister(key)) announce(true);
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

  void announce(bool to_every_peer) {
    const std::span<const Locator> fixed = participant_.transport().locators().announce_to;
    for (const Locator& locator : fixed) writer_.resend_to(locator);
    for (RemoteParticipant& peer : peers_.alive()) {
      const bool asked = std::exchange(peer.asks_unicast, false);
      if (!peer.is_reachable() || is_among(peer.metatraffic, fixed)) continue;
      if (!peer.has_answered) {
        if (to_every_peer && spend(peer)) writer_.resend_to(peer.metatraffic, peer);
      } else if (!peer.heard_by_multicast) {
        writer_.resend_to(peer.metatraffic);
      } else if (asked || to_every_peer) {
        // Addressed, so that it is not taken for asking in turn.
        writer_.resend_to(peer.metatraffic, peer);
      }
    }
  }

  bool spend(RemoteParticipant& peer) const {
    if (peer.credit < greeting_size_) return false;
    peer.credit -= greeting_size_;
    return true;
  }

  void greet(RemoteParticipant& peer) {
    if (!spend(peer)) return;
    writer_.resend_to(peer.metatraffic, peer);
    listener_.probe(peer, peer.metatraffic);
  }

  void repeat_greetings(Instant now) {
    next_greeting_ = never;
    for (RemoteParticipant& peer : peers_.alive()) {
      greet(peer);
      if (peer.credit >= greeting_size_) next_greeting_ = after(now, repeat_period);
    }
  }

  ParticipantBase<Transport>& participant_;
  PeerTable& peers_;
  Listener& listener_;
  std::uint32_t greeting_size_ = 0;
  AnnouncementWriter writer_;
  Duration period_{};
  Instant next_announcement_ = long_ago;
  Instant next_greeting_ = never;
  std::uint8_t announcements_ = 0;
};

}  // namespace rtpskit
