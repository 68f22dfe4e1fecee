#pragma once

// The Writer Liveliness Protocol (RTPS 2.3 §8.4.13). One message asserts all of a participant's writers of
// one kind. It sends nothing while no local writer has a finite lease.

#include <rtpskit/discovery/builtin_protocol.hpp>
#include <rtpskit/discovery/config.hpp>
#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/endpoint/writer.hpp>

namespace rtpskit {

namespace detail {

/// ParticipantMessageData (RTPS 2.3 §9.6.2.1). Its key has the layout of a GUID, with the kind as the entity.
struct ParticipantMessage {
  static constexpr EntityId automatic{1};
  static constexpr EntityId manual{2};

  Guid guid;
};

}  // namespace detail

/// @cond INTERNAL
/// Only the key is read or written, and byte order leaves that alone. Fast DDS mislabels the encapsulation.
template <>
struct Codec<detail::ParticipantMessage> : detail::GuidKey<detail::ParticipantMessage> {
  static constexpr std::size_t max_size = 24;

  static Result<std::size_t> size(const detail::ParticipantMessage& /*message*/, Representation /*as*/) {
    return max_size;
  }

  static void serialize(const detail::ParticipantMessage& message, Representation /*as*/, ByteSpan out) {
    detail::wire::FieldWriter fields{out};
    fields.bytes(std::array<std::uint8_t, 4>{0, detail::native_order == detail::ByteOrder::little ? 1 : 0});
    fields.guid(message.guid);
    fields.octets({});
  }

  static Result<> deserialize(ByteView payload, detail::ParticipantMessage& message) {
    detail::wire::FieldReader fields{payload, detail::native_order};
    (void)fields.u32();
    message.guid = fields.guid();
    return fields.ok() ? Error::none : Error::truncated_payload;
  }

  static constexpr auto key_size = size;
  static constexpr auto serialize_key = serialize;
  static constexpr auto deserialize_key = deserialize;
};
/// @endcond

namespace detail {

inline constexpr BuiltinTopic participant_message_topic{
    EntityId::participant_message_writer, EntityId::participant_message_reader,
    builtin_endpoint::participant_message_writer, builtin_endpoint::participant_message_reader};

template <class Transport, class Config>
class Wlp final : public LivelinessProtocol, public BuiltinProtocol {
  using Storage = typename Config::template Storage<Capacity{
      .instances = 2, .matches = Config::capacity.participants, .reordered = 0, .name_bytes = 0}>;
  using ReaderStorage = typename Config::template Storage<Capacity{
      .sample_bytes = 0xffff, .matches = Config::capacity.participants, .reordered = 0, .name_bytes = 0}>;

 public:
  using MessageWriter =
      Writer<ParticipantMessage, KeepLast<1, TransientLocal, Storage>, Reliable, Transport, FixedWindow>;
  using MessageReader =
      Reader<ParticipantMessage, KeepNone<TransientLocal, ReaderStorage>, Reliable, Transport>;

  Wlp(ParticipantBase<Transport>& participant, BuiltinProtocols& protocols, const ParticipantOptions& options)
      : dispatcher_{participant.dispatcher()},
        writer_{participant,
                {},
                {.timing = options.sedp_writer_timing, .entity_id = EntityId::participant_message_writer}},
        reader_{participant,
                {},
                {.max_sample_bytes = 0xffff,
                 .max_reorder_bytes = 1U << 20U,
                 .timing = options.sedp_reader_timing,
                 .entity_id = EntityId::participant_message_reader}} {
    join(protocols, participant_message_topic, WriterHost{writer_}.endpoint(), reader_);
    dispatcher_.set_liveliness(*this);
    reader_.on_change([this](const ParticipantMessage& message, const SampleInfo& info) {
      const EntityId kind = message.guid.entity;
      if (!info.valid_data || (kind != ParticipantMessage::automatic && kind != ParticipantMessage::manual))
        return;
      tell_listeners(info.writer.prefix,
                     kind == ParticipantMessage::manual ? LivelinessKind::manual_by_participant
                                                        : LivelinessKind::automatic,
                     dispatcher_.recent_time());
    });
  }

  bool has_reliable_reader(const RemoteParticipant& peer) const override {
    return !peer.has_best_effort_liveliness;
  }

  /// Linear in the local writers that have a lease.
  Instant run(Instant now) override {
    Instant deadline = never;
    if (const Duration lease = shortest_lease(LivelinessKind::automatic); lease != infinite) {
      if (next_automatic(lease) <= now) {
        send(ParticipantMessage::automatic, automatic_sent_, now);
        tell_listeners(dispatcher_.self().prefix, LivelinessKind::automatic, now);
      }
      deadline = next_automatic(lease);
    }
    manual_lease_ = shortest_lease(LivelinessKind::manual_by_participant);
    has_manual_writers_ = manual_lease_ != infinite;
    if (manual_is_due_ && next_manual() <= now) {
      manual_is_due_ = false;
      send(ParticipantMessage::manual, manual_sent_, now);
    }
    return std::min(deadline, manual_is_due_ ? next_manual() : never);
  }

 private:
  /// Bounds the rate, whatever the lease.
  static constexpr Duration shortest_period = std::chrono::milliseconds{1};

  void add(Asserted& writer) override {
    writers_.push_back(writer);
    manual_lease_ = shortest_lease(LivelinessKind::manual_by_participant);
    has_manual_writers_ = manual_lease_ != infinite;
    dispatcher_.run_discovery_at(long_ago);
  }

  void on_manual_assertion(Instant now) override {
    tell_listeners(dispatcher_.self().prefix, LivelinessKind::manual_by_participant, now);
    if (!std::exchange(manual_is_due_, true)) dispatcher_.run_discovery_at(next_manual());
  }

  /// Four to a lease, so that a loss or two do no harm.
  Instant next_automatic(Duration lease) const {
    return after(automatic_sent_, std::max(lease / 4, shortest_period));
  }

  /// Assertions that come faster than this share a message. Delaying one never widens the gap that peers see.
  Instant next_manual() const { return after(manual_sent_, std::max(manual_lease_ / 8, shortest_period)); }

  Duration shortest_lease(LivelinessKind kind) const {
    Duration shortest = infinite;
    for (const Asserted& writer : writers_) {
      if (writer.kind == kind) shortest = std::min(shortest, writer.lease);
    }
    return shortest;
  }

  /// It replaces the one before, and so cannot lack room.
  void send(EntityId kind, Instant& sent, Instant now) {
    (void)writer_.write({{dispatcher_.self().prefix, kind}});
    sent = now;
  }

  Dispatcher& dispatcher_;
  MessageWriter writer_;
  MessageReader reader_;
  List<Asserted> writers_;
  Instant automatic_sent_ = long_ago;
  Instant manual_sent_ = long_ago;
  Duration manual_lease_ = infinite;
  bool manual_is_due_ = false;
};

}  // namespace detail
}  // namespace rtpskit
