#pragma once

#include <rtpskit/discovery/config.hpp>
#include <rtpskit/discovery/duration_transcoder.hpp>
#include <rtpskit/discovery/locator_selector.hpp>
#include <rtpskit/discovery/matcher.hpp>
#include <rtpskit/discovery/resynchronization.hpp>
#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/endpoint/writer.hpp>

namespace rtpskit::detail {

/// One of the two topics of the Simple Endpoint Discovery Protocol (RTPS 2.3 §8.5.4).
struct SedpTopic {
  EntityId writer;
  EntityId reader;
  std::uint32_t announcer_bit;
  std::uint32_t detector_bit;
  bool describes_writers;
};

inline constexpr SedpTopic publications_topic{
    EntityId::sedp_publications_writer, EntityId::sedp_publications_reader,
    builtin_endpoint::publications_announcer, builtin_endpoint::publications_detector, true};
inline constexpr SedpTopic subscriptions_topic{
    EntityId::sedp_subscriptions_writer, EntityId::sedp_subscriptions_reader,
    builtin_endpoint::subscriptions_announcer, builtin_endpoint::subscriptions_detector, false};

/// The user's callbacks for remote endpoints of either role.
struct EndpointCallbacks {
  Callback<const EndpointData&> discovered;
  Callback<const EndpointData&> unreachable;
};

/// Announces the local endpoints of one role, and gives the remote ones of that role to the matcher.
template <class Transport, class Config>
class Sedp {
  static constexpr ParticipantCapacity room = Config::capacity;
  using Resynchronized = Resynchronization<MatcherFor<Config>>;

  /// The locator that `announce` adds is not charged to the user's capacity.
  static constexpr std::size_t announcement_bytes = std::min(
      room.announcement_bytes + 4 + wire::locator_size, Transport::max_datagram_size - datagram_overhead);
  using WriterStorage = typename Config::template Storage<Capacity{
      .instances = std::max({room.writers, room.readers, std::size_t{1}}),
      .sample_bytes = announcement_bytes,
      .matches = room.participants,
      .name_bytes = 0}>;
  // Announcements are never stored: one out of order is requested again.
  using ReaderStorage = typename Config::template Storage<Capacity{
      .sample_bytes = 0xffff, .matches = room.participants, .reordered = 0, .name_bytes = 0}>;

 public:
  using AnnouncementWriter =
      Writer<EndpointData, KeepLast<1, TransientLocal, WriterStorage>, Reliable, Transport, FixedWindow>;
  using AnnouncementReader =
      Reader<EndpointData, KeepNone<TransientLocal, ReaderStorage>, Reliable, Transport, Resynchronized>;

  Sedp(const SedpTopic& topic, ParticipantBase<Transport>& participant, PeerTable& peers,
       MatcherFor<Config>& matcher, DiscoveryCounters& counters, EndpointCallbacks& callbacks,
       const ParticipantOptions& options)
      : topic_{topic},
        participant_{participant},
        peers_{peers},
        matcher_{matcher},
        counters_{counters},
        callbacks_{callbacks},
        writer_{
            participant,
            "SEDP",
            {.limits = limits_of(topic), .timing = options.sedp_writer_timing, .entity_id = topic.writer}},
        reader_{participant,
                "SEDP",
                {.max_sample_bytes = options.limits.announcement_bytes,
                 .max_reorder_bytes = 8U << 20U,
                 .max_reorder_bytes_per_writer = 2U << 20U,
                 .timing = options.sedp_reader_timing,
                 .entity_id = topic.reader},
                Resynchronized{&matcher, topic.describes_writers}} {
    WriterHost{writer_}.cache().keep_disposed(max_kept_disposals);
    if constexpr (announces_fallbacks) {
      if (topic.describes_writers) durations_->set_source(fallback_.emplace(matcher.known()));
    }
    if constexpr (is_hosted) WriterHost{writer_}.machine().add(*durations_);
    reader_.on_sample(
        [this](const EndpointData& data, const SampleInfo& sample) { on_announcement(data, sample); });
    reader_.on_instance_end([this](const EndpointData& key, const SampleInfo& sample) {
      if (!is_acceptable(key, sample)) return;
      matcher_.remove_remote(key.guid);
      if (WriterStorage::is_fixed) resynchronization().on_end_of(key.guid.entity);
    });
  }

  Error error() const { return writer_.error() != Error::none ? writer_.error() : reader_.error(); }
  std::uint32_t rejected() const { return reader_.status().malformed + reader_.status().too_large; }

  /// An endpoint without locators of its own is announced with its participant's, since embeddedRTPS does not
  /// let it inherit them. If they do not all fit, none is named, since a part could lack the one that works.
  Result<> announce(const Endpoint& endpoint) {
    EndpointData data = endpoint.description();
    Error error = Error::sample_too_large;
    if (data.unicast_locators.empty() && data.multicast_locators.empty()) {
      const TransportLocators inherited = participant_.transport().locators();
      data.unicast_locators = LocatorView{inherited.default_unicast};
      data.multicast_locators = LocatorView{inherited.default_multicast};
      error = writer_.write(data).error();
      data.unicast_locators = data.multicast_locators = {};
    }
    if (error == Error::sample_too_large) error = writer_.write(data).error();
    if (error == Error::too_many_instances || error == Error::history_full) return Error::too_many_endpoints;
    return error == Error::sample_too_large ? Error::announcement_too_large : error;
  }

  /// It replaces the announcement, and so needs no room of its own. On the heap the latest are kept, for a
  /// peer of another vendor that we forget for a while and that would otherwise never hear of them.
  void withdraw(const Endpoint& endpoint) {
    if constexpr (WriterStorage::is_fixed || !is_hosted) {
      (void)writer_.dispose_and_unregister(endpoint.description());
    } else {
      (void)writer_.dispose(endpoint.description());
    }
  }

  bool has_announced() const { return writer_.size() > 0; }

  /// Asks for an answer, and needs no proxy.
  void probe(const RemoteParticipant& peer, const Locator& at) {
    Dispatcher& dispatcher = participant_.dispatcher();
    if ((peer.builtin_endpoints & topic_.detector_bit) != 0) {
      WriterHost{writer_}.machine().send_heartbeat(dispatcher.open_sink(), {at, peer, topic_.reader},
                                                   {writer_.first(), writer_.last()});
    } else if ((peer.builtin_endpoints & topic_.announcer_bit) != 0) {
      dispatcher.open_sink().send(at, peer.prefix, {topic_.reader, topic_.writer}, wire::AckNack{});
    }
  }

  void connect(const RemoteParticipant& peer) {
    Dispatcher& dispatcher = participant_.dispatcher();
    if ((peer.builtin_endpoints & topic_.detector_bit) != 0)
      dispatcher.match(writer_, {&peer, &peer.metatraffic, topic_.reader, true, true}, nullptr);
    if ((peer.builtin_endpoints & topic_.announcer_bit) != 0)
      dispatcher.match(reader_, {&peer, &peer.metatraffic, topic_.writer, true, true}, nullptr);
  }

  /// Whether each has all that the other has announced on this topic.
  bool is_level_with(const RemoteParticipant& peer) {
    Router& router = participant_.dispatcher().router();
    const Proxy* writer = router.find(reader_, {peer.prefix, topic_.writer});
    const Proxy* reader = router.find(writer_, {peer.prefix, topic_.reader});
    return (writer == nullptr || StatefulReader::has_caught_up(*writer)) &&
           (reader == nullptr || WriterHost{writer_}.machine().acknowledged_by(*reader) == writer_.last());
  }

  bool is_established_with(const RemoteParticipant& peer) {
    const Proxy* reader = participant_.dispatcher().router().find(writer_, {peer.prefix, topic_.reader});
    return reader != nullptr && reader->established;
  }

  /// Whether that peer has acknowledged all our announcements since it may have forgotten them.
  bool is_acknowledged_by(const RemoteParticipant& peer) {
    const Proxy* reader = participant_.dispatcher().router().find(writer_, {peer.prefix, topic_.reader});
    return reader == nullptr || static_cast<StatefulWriter&>(WriterHost{writer_}.machine()).is_level(*reader);
  }

  /// Empty if none of that endpoint's locators is in range.
  std::optional<Locator> locator_of(const RemoteParticipant& peer, const EndpointData& endpoint) const {
    return LocatorSelector<Transport, WriterStorage::is_fixed>{participant_.transport(), matcher_.limits()}
        .select(peer, endpoint);
  }

  void rewind() { resynchronization().rewind_all(); }

 private:
  static constexpr std::uint32_t max_kept_disposals = 128;
  static constexpr bool announces_fallbacks = is_hosted && !WriterStorage::is_fixed;

  auto& resynchronization() { return reader_.template feature<Resynchronized>(); }

  /// Both topics have one type, so that firmware holds its code once.
  static HistoryLimits limits_of(const SedpTopic& topic) {
    if (!WriterStorage::is_fixed) return {};
    return {.max_instances = topic.describes_writers ? room.writers : room.readers};
  }

  /// Whether any announcement of the other role has left for it.
  bool has_told(const RemoteParticipant& peer) const {
    const SedpTopic& other = topic_.describes_writers ? subscriptions_topic : publications_topic;
    const Proxy* reader = participant_.dispatcher().router().find_any({peer.prefix, other.reader});
    return reader == nullptr || StatefulWriter::has_pushed_to(*reader);
  }

  bool is_within_limits(const EndpointData& data) const {
    const DiscoveryLimits& limits = matcher_.limits();
    return WriterStorage::is_fixed ||
           (std::max(data.topic_name.size(), data.type_name.size()) <= limits.name_bytes &&
            data.unicast_locators.size() + data.multicast_locators.size() <= limits.locators);
  }

  bool is_acceptable(const EndpointData& data, const SampleInfo& sample) {
    const bool is_sound = data.guid.prefix == sample.writer.prefix &&
                          is_writer(data.guid.entity) == topic_.describes_writers && is_within_limits(data);
    if (!is_sound) ++counters_.rejected_announcements;
    return is_sound && !is_builtin(data.guid.entity);
  }

  void on_announcement(const EndpointData& data, const SampleInfo& sample) {
    RemoteParticipant* peer = peers_.find(sample.writer.prefix);
    if (peer == nullptr || !is_acceptable(data, sample)) return;
    if constexpr (!WriterStorage::is_fixed) {
      if (!matcher_.has_room_for(*peer, data)) return count_refusal(data, "ParticipantOptions::limits");
    }
    const std::optional<Locator> in_range = locator_of(*peer, data);
    // It is matched all the same: its samples may reach us, and some peers take ours at any of their ports.
    const Locator locator = in_range.value_or(peer->user);
    RemoteEndpoint end = matcher_.remote_end(*peer, data, locator);
    end.speaks_first = !WriterStorage::is_fixed && !has_told(*peer);
    end.is_from_first_contact = is_hosted && !resynchronization().has_had_history();
    if constexpr (WriterStorage::is_fixed) end.locator = matcher_.hold(*peer, locator);
    if (!matcher_.update_remote(*peer, data, end) && WriterStorage::is_fixed) {
      resynchronization().withhold_acknowledgement_for(data.guid.entity);
      if (end.locator == nullptr) count_refusal(data, "ParticipantCapacity::endpoint_locators");
    }
    report_discovery(participant_.dispatcher(), callbacks_.discovered, data);
    if (!in_range) report_unreachable(data);
  }

  void count_refusal(const EndpointData& data, const char* limit) {
    log_count(LogLevel::warning, ++counters_.refused_endpoints, [&] {
      return "remote endpoint(s) left out, the latest of topic \"" + printable(data.topic_name) +
             "\": raise " + limit;
    });
  }

  void report_unreachable(const EndpointData& data) {
    log_count(LogLevel::warning, ++counters_.unreachable_endpoints, [&] {
      return "remote endpoint(s) with no locator in range, which may get nothing from here, the latest of "
             "topic \"" +
             printable(data.topic_name) + "\": widen the range, or see rtpskit-spy why";
    });
    report_discovery(participant_.dispatcher(), callbacks_.unreachable, data);
  }

  const SedpTopic& topic_;
  ParticipantBase<Transport>& participant_;
  PeerTable& peers_;
  MatcherFor<Config>& matcher_;
  DiscoveryCounters& counters_;
  EndpointCallbacks& callbacks_;
  [[no_unique_address]] std::conditional_t<announces_fallbacks, std::optional<FallbackAnnouncer>,
                                           std::tuple<>>
      fallback_;
  [[no_unique_address]] HostOnly<DurationTranscoder<WriterStorage, announcement_bytes>> durations_;
  AnnouncementWriter writer_;
  AnnouncementReader reader_;
};

}  // namespace rtpskit::detail
