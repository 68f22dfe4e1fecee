#pragma once

// The Simple Endpoint Discovery Protocol (RTPS 2.3 §8.5.4). It has two built-in topics, publications and
// subscriptions. On each, a reliable and transient-local writer announces the local endpoints of that role,
// and a reader gives the remote ones to the directory and the matcher.

#include <rtpskit/discovery/duration_transcoder.hpp>
#include <rtpskit/discovery/locator_selector.hpp>
#include <rtpskit/discovery/matcher.hpp>
#include <rtpskit/discovery/resynchronization.hpp>
#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/endpoint/writer.hpp>

namespace rtpskit::detail {

inline constexpr BuiltinTopic publications_topic{
    EntityId::sedp_publications_writer, EntityId::sedp_publications_reader,
    builtin_endpoint::publications_announcer, builtin_endpoint::publications_detector};
inline constexpr BuiltinTopic subscriptions_topic{
    EntityId::sedp_subscriptions_writer, EntityId::sedp_subscriptions_reader,
    builtin_endpoint::subscriptions_announcer, builtin_endpoint::subscriptions_detector};

/// One of the two topics. Both have this one type, so that firmware holds its code once.
template <class Transport, class Config, class Directory>
class SedpTopic final : public BuiltinProtocol {
  static constexpr ParticipantCapacity room = Config::capacity;

  /// The locator that `announce` adds is not charged to the user's capacity.
  static constexpr std::size_t announcement_bytes = std::min(
      room.announcement_bytes + 4 + wire::locator_size, Transport::max_datagram_size - datagram_overhead);
  static constexpr std::size_t most_endpoints = std::max({room.writers, room.readers, std::size_t{1}});
  using WriterStorage = typename Config::template Storage<Capacity{.instances = most_endpoints,
                                                                   .samples = most_endpoints,
                                                                   .sample_bytes = announcement_bytes,
                                                                   .matches = room.participants,
                                                                   .name_bytes = 0}>;
  /// With fixed storage no announcement is stored: one that is out of order is requested again.
  using ReaderStorage = typename Config::template Storage<Capacity{
      .sample_bytes = 0xffff, .matches = room.participants, .reordered = 0, .name_bytes = 0}>;

  /// Where no announcement is ever replaced or disposed of, a plain queue does the work of the instances.
  using WriterHistory = std::conditional_t<has_writer_instances, KeepLast<1, TransientLocal, WriterStorage>,
                                           KeepAll<TransientLocal, WriterStorage>>;

 public:
  using AnnouncementWriter = Writer<EndpointData, WriterHistory, Reliable, Transport, FixedWindow>;
  using AnnouncementReader =
      Reader<EndpointData, KeepNone<TransientLocal, ReaderStorage>, Reliable, Transport>;

  SedpTopic(const BuiltinTopic& ids, ParticipantBase<Transport>& participant, DiscoveryContext& context,
            Matcher<Directory>& matcher, WriterTiming writer_timing, ReaderTiming reader_timing)
      : transport_{participant.transport()},
        context_{context},
        matcher_{matcher},
        describes_writers_{&ids == &publications_topic},
        writer_{
            participant, {}, {.limits = history_limits(), .timing = writer_timing, .entity_id = ids.writer}},
        reader_{
            participant,
            {},
            {.max_sample_bytes = Directory::remembers ? context.heap_limits->announcement_bytes : unlimited,
             .max_reorder_bytes = max_reorder_bytes,
             .max_reorder_bytes_per_writer = max_reorder_bytes / 4,
             .timing = reader_timing,
             .entity_id = ids.reader}} {
    join(context.protocols, ids, WriterHost{writer_}.endpoint(), reader_);
    if constexpr (keeps_disposals) WriterHost{writer_}.cache().keep_disposed(max_kept_disposals);
    if constexpr (transcodes_announcements<Directory>)
      durations_->set_source(transcoder_.emplace(context, matcher.directory()));
    if constexpr (is_hosted) machine_of(writer_).sender().add(*durations_);
    reader_.on_change([this](const EndpointData& data, const SampleInfo& sample) {
      if (is_acceptable(data, sample))
        sample.valid_data ? on_announcement(worth_keeping(data)) : on_disposal(data);
    });
  }

  std::uint32_t rejected() const { return reader_.status().malformed + reader_.status().too_large; }

  // The writer.

  /// An endpoint without locators of its own is announced with its participant's, since embeddedRTPS does not
  /// let it inherit them. If they do not all fit, none is named, since a part could lack the one that works.
  Result<> announce(const Endpoint& endpoint) {
    EndpointData data = endpoint.description();
    Error error = Error::sample_too_large;
    if (enabled<Capability::other_vendors> && inherits_locators(data)) {
      const TransportLocators inherited = transport_.locators();
      data.unicast_locators = LocatorView{inherited.default_unicast};
      data.multicast_locators = LocatorView{inherited.default_multicast};
      error = writer_.write(data).error();
      data.unicast_locators = data.multicast_locators = {};
    }
    if (error == Error::sample_too_large) error = writer_.write(data).error();
    if (error == Error::too_many_instances || error == Error::history_full) return Error::too_many_endpoints;
    return error == Error::sample_too_large ? Error::announcement_too_large : error;
  }

  /// The disposal replaces the announcement, and so needs no room of its own.
  void withdraw(const Endpoint& endpoint) {
    if constexpr (keeps_disposals) {
      (void)writer_.dispose(endpoint.description());
    } else {
      (void)writer_.dispose_and_unregister(endpoint.description());
    }
  }

  bool has_announced() const { return writer_.size() > 0; }

  /// Sends a HEARTBEAT, or else an ACKNACK, that asks the peer for a response. It needs no proxy.
  void probe(const RemoteParticipant& peer, const Locator& at) {
    MessageSink& sink = dispatcher().open_sink();
    if ((peer.builtin_endpoints & topic().reader_bit) != 0) {
      machine_of(writer_).sender().send_heartbeat(sink, {at, peer, topic().reader},
                                                  {writer_.first(), writer_.last()});
    } else if ((peer.builtin_endpoints & topic().writer_bit) != 0) {
      sink.send(at, peer.prefix, {topic().reader, topic().writer}, wire::AckNack{});
    }
  }

  /// Whether each side has all that the other has announced on this topic.
  bool is_synchronized_with(const Peer& peer) {
    const WriterProxy* writer = writer_of(peer.prefix);
    const ReaderProxy* reader = reader_of(peer.prefix);
    return (writer == nullptr || writer->has_caught_up()) &&
           (reader == nullptr || machine_of(writer_).acknowledged_by(*reader) == writer_.last());
  }

  bool is_established_with(const Peer& peer) const {
    const Proxy* reader = reader_of(peer.prefix);
    return reader != nullptr && reader->established;
  }

  /// Whether that peer has acknowledged all our announcements since it may have forgotten them.
  bool is_acknowledged_by(const Peer& peer) {
    const ReaderProxy* reader = reader_of(peer.prefix);
    if (reader == nullptr || !reader->has_unacked_changes(writer_.last())) return true;
    // A peer without room for an announcement withholds its acknowledgement for as long as that lasts.
    return is_hosted && !reader->in_handshake && reader->withholds_ack;
  }

  // The reader.

  /// Call it after each submessage of that peer's writer. False if the writer counts from the start again,
  /// which shows that the peer has rebooted.
  bool after_submessage(const GuidPrefix& peer) {
    WriterProxy* writer = writer_of(peer);
    if (writer == nullptr) return true;
    if (is_hosted && writer->has_caught_up()) writer->has_sent_history = true;
    if (detects_restarts && writer->has_restarted) return false;
    if (resynchronize(reader_machine(), *writer, matcher_.directory(), describes_writers_))
      dispatcher().note_output(reader_);
    return true;
  }

  /// Asks all peers for all their announcements again.
  void request_replay() {
    for (Proxy& writer : reader_machine().proxies()) reader_machine().replay(writer);
    dispatcher().note_output(reader_);
  }

  /// Empty if none of that endpoint's locators is in range.
  std::optional<Locator> locator_of(const RemoteParticipant& peer, const EndpointData& endpoint) const {
    return LocatorSelector<Transport, !Directory::remembers>{transport_, context_.limits}.select(peer,
                                                                                                 endpoint);
  }

 private:
  /// The latest disposals are kept for a peer of another vendor that we forget for a while, and that would
  /// otherwise never hear of them. This many cover the endpoints of a few nodes that end together.
  static constexpr bool keeps_disposals = is_hosted && Directory::remembers;
  static constexpr std::uint32_t max_kept_disposals = 128;
  /// What the reader holds on the heap behind lost announcements: some ten thousand of them.
  static constexpr std::size_t max_reorder_bytes = std::size_t{8} << 20U;

  Dispatcher& dispatcher() const { return context_.dispatcher; }
  StatefulReader& reader_machine() { return machine_of(reader_); }

  /// The proxies of a peer's two endpoints on this topic. Each is null unless it is matched.
  WriterProxy* writer_of(const GuidPrefix& peer) const { return find<WriterProxy>(peer, topic().writer); }
  ReaderProxy* reader_of(const GuidPrefix& peer) const { return find<ReaderProxy>(peer, topic().reader); }
  template <class Kind>
  Kind* find(const GuidPrefix& peer, EntityId id) const {
    return proxy_cast<Kind>(dispatcher().router().find_any({peer, id}));
  }

  HistoryLimits history_limits() const {
    if (!WriterStorage::is_fixed) return {};
    const std::size_t most = describes_writers_ ? room.writers : room.readers;
    return has_writer_instances ? HistoryLimits{.max_instances = most} : HistoryLimits{.max_samples = most};
  }

  /// Whether any announcement of the other role has left for that peer.
  bool has_announced_counterparts_to(const Peer& peer) const {
    const auto* reader = find<ReaderProxy>(
        peer.prefix, (describes_writers_ ? subscriptions_topic : publications_topic).reader);
    return reader == nullptr || reader->has_pushed;
  }

  bool is_within_limits(const EndpointData& data) const {
    if constexpr (!Directory::remembers) return true;
    const DiscoveryLimits& limits = *context_.heap_limits;
    return std::max(data.topic_name.size(), data.type_name.size()) <= limits.name_bytes &&
           data.unicast_locators.size() + data.multicast_locators.size() <= limits.locators;
  }

  /// A participant may announce only its own endpoints, and only of this topic's role.
  bool is_acceptable(const EndpointData& data, const SampleInfo& sample) {
    const bool is_sound = data.guid.prefix == sample.writer.prefix &&
                          is_writer(data.guid.entity) == describes_writers_ && is_within_limits(data);
    if (!is_sound) ++context_.counters.rejected_announcements;
    return is_sound && !is_builtin(data.guid.entity);
  }

  /// Type information can be larger than the rest of an announcement, so only a participant that uses it
  /// keeps it.
  static decltype(auto) worth_keeping(const EndpointData& data) {
    if constexpr (is_hosted && !HasTypeLookup<Config>) {
      EndpointData lean = data;
      lean.type_information = {};
      return lean;
    } else {
      return data;
    }
  }

  void on_announcement(const EndpointData& data) {
    RemoteParticipant* peer = context_.peers.find(data.guid.prefix);
    if (peer == nullptr) return;
    if (!matcher_.directory().has_room_for(*peer, data, [&] { return matcher_.is_needed(data); }))
      return count_refusal(data, "ParticipantOptions::limits");
    const std::optional<Locator> in_range = locator_of(*peer, data);
    // It is matched all the same: its samples may reach us, and some peers take ours at any of their ports.
    match(*peer, data, in_range ? *in_range : peer->user);
    report_discovery(dispatcher().gate(), context_.callbacks.endpoint_discovered, data);
    if (!in_range) report_unreachable(data);
  }

  /// Inlined, since a frame of its own would add to the deepest stack of firmware.
  RTPSKIT_INLINE void match(RemoteParticipant& peer, const EndpointData& data, const Locator& locator) {
    WriterProxy* announcer = writer_of(peer.prefix);
    const StoredEndpoint stored = matcher_.directory().store(peer, data, locator);
    RemoteEndpoint end = matcher_.remote_end(peer, data, stored.locator);
    end.awaits_our_announcement = Directory::remembers && !has_announced_counterparts_to(peer);
    end.is_from_first_contact = is_hosted && announcer != nullptr && !announcer->has_sent_history;
    if (matcher_.update_remote(data, end, stored.is_repeat) || Directory::remembers) return;
    // The announcement is not kept, so its writer must keep it until there is room for the match.
    if (announcer != nullptr) announcer->withheld_for = data.guid.entity;
    if (stored.locator == nullptr) count_refusal(data, "ParticipantCapacity::endpoint_locators");
  }

  void on_disposal(const EndpointData& key) {
    matcher_.directory().erase(key.guid, false);
    WriterProxy* announcer = Directory::remembers ? nullptr : writer_of(key.guid.prefix);
    if (announcer == nullptr || announcer->withheld_for != key.guid.entity) return;
    // The endpoint for which the acknowledgement was withheld is gone, but others may have been refused too.
    reader_machine().replay(*announcer);
    dispatcher().note_output(reader_);
  }

  void count_refusal(const EndpointData& data, const char* limit) {
    log_count(LogLevel::warning, ++context_.counters.refused_endpoints, [&] {
      return "remote endpoint(s) left out, the latest of topic \"" + printable(data.topic_name) +
             "\": raise " + limit;
    });
  }

  void report_unreachable(const EndpointData& data) {
    log_count(LogLevel::warning, ++context_.counters.unreachable_endpoints, [&] {
      return "remote endpoint(s) with no locator in range, which may get nothing from here, the latest of "
             "topic \"" +
             printable(data.topic_name) + "\": widen the range, or see rtpskit-spy why";
    });
    report_discovery(dispatcher().gate(), context_.callbacks.endpoint_unreachable, data);
  }

  Transport& transport_;
  DiscoveryContext& context_;
  Matcher<Directory>& matcher_;
  bool describes_writers_;
  [[no_unique_address]] std::conditional_t<transcodes_announcements<Directory>,
                                           std::optional<AnnouncementTranscoder>, std::tuple<>>
      transcoder_;
  [[no_unique_address]] HostOnly<DurationTranscoder<WriterStorage, announcement_bytes>> durations_;
  AnnouncementWriter writer_;
  AnnouncementReader reader_;
};

/// Both topics.
template <class Transport, class Config, class Directory>
struct Sedp {
  using Topic = SedpTopic<Transport, Config, Directory>;
  using AnnouncementWriter = typename Topic::AnnouncementWriter;
  using AnnouncementReader = typename Topic::AnnouncementReader;

  Topic& topic_of(const Endpoint& endpoint) {
    return is_writer(endpoint.guid().entity) ? publications : subscriptions;
  }

  /// Null unless that is the id of a SEDP writer.
  Topic* topic_written_by(EntityId writer) {
    if (writer == publications_topic.writer) return &publications;
    return writer == subscriptions_topic.writer ? &subscriptions : nullptr;
  }

  /// Asks the peer for a response, at that locator.
  void probe(const RemoteParticipant& peer, const Locator& at) {
    publications.probe(peer, at);
    subscriptions.probe(peer, at);
  }

  /// Sends the peer a HEARTBEAT on each topic that has announcements.
  void offer_announcements(const RemoteParticipant& peer) {
    for (Topic* topic : {&publications, &subscriptions}) {
      if (topic->has_announced()) topic->probe(peer, peer.metatraffic);
    }
  }

  Topic publications;
  Topic subscriptions;
};

}  // namespace rtpskit::detail
