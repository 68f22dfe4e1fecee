#pragma once

// The four built-in endpoints of the type lookup service (XTypes 1.3 §7.6.3.3.4). They are reliable, and
// join the participant's list of built-in protocols.

#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/endpoint/writer.hpp>
#include <rtpskit/type_lookup/type_matching.hpp>

namespace rtpskit {

namespace xtypes::detail {

/// A request or reply, and the participant that it is for.
struct LookupMessage : Raw<> {
  GuidPrefix addressee;
};

}  // namespace xtypes::detail

/// @cond INTERNAL
template <>
struct Codec<xtypes::detail::LookupMessage> : Codec<Raw<>> {
  using Builtin = void;
};
/// @endcond

namespace xtypes::detail {

inline constexpr BuiltinTopic request_topic{EntityId{0x000300c3}, EntityId{0x000300c4}, 1U << 12U, 1U << 13U};
inline constexpr BuiltinTopic reply_topic{EntityId{0x000301c3}, EntityId{0x000301c4}, 1U << 14U, 1U << 15U};

/// The feature that sends each message to its addressee alone. Every Cyclone DDS that got a request would
/// answer it, and to all.
struct ToAddressee {
  template <class Traits>
  class InWriter final : WriterPart, WriterHooks {
   public:
    using PerChange = GuidPrefix;

    InWriter(WriterHost host, const WriterOptions& /*options*/, ToAddressee /*settings*/)
        : addressees_{host.cache()} {
      host.add(*this);
      host.machine().sender().add(static_cast<WriterHooks&>(*this));
    }

   private:
    void on_write(CacheChange& change, const void* sample, Instant /*now*/) override {
      addressees_.emplace(change, static_cast<const LookupMessage*>(sample)->addressee);
    }

    bool is_relevant(const Proxy& reader, const CacheChange& change) override {
      return reader.peer->prefix == addressees_[change];
    }

    Annex<PerChange> addressees_;
  };
};

/// The writer and reader of requests, or of replies.
template <class Transport>
class LookupTopic final : public BuiltinProtocol {
 public:
  using MessageWriter = Writer<LookupMessage, KeepLast<256>, Reliable, Transport, FixedWindow, ToAddressee>;
  /// It requests all that a writer still holds, since Cyclone DDS asks for a type only once.
  using MessageReader = Reader<LookupMessage, KeepNone<TransientLocal>, Reliable, Transport>;

  /// `on_run` is for the timers of the service.
  LookupTopic(ParticipantBase<Transport>& participant, DiscoveryContext& context, const BuiltinTopic& topic,
              const ParticipantOptions& options, std::function<Instant(Instant)> on_run)
      : reader{participant,
               {},
               {.max_sample_bytes = max_message_bytes,
                .max_reorder_bytes = 4 * max_message_bytes,
                .timing = options.sedp_reader_timing,
                .entity_id = topic.reader}},
        writer_{participant,
                {},
                {.limits = {.max_bytes = 8 * max_message_bytes},
                 .timing = options.sedp_writer_timing,
                 .entity_id = topic.writer}},
        context_{context},
        on_run_{std::move(on_run)} {
    join(context.protocols, topic, WriterHost{writer_}.endpoint(), reader);
    start_on_demand();
  }

  Instant run(Instant now) override { return on_run_(now); }

  bool has_reader_at(const GuidPrefix& prefix) const {
    const RemoteParticipant* peer = context_.peers.find(prefix);
    return peer != nullptr && (peer->builtin_endpoints & topic().reader_bit) != 0;
  }

  void send(const GuidPrefix& to, Bytes payload) {
    if (!has_reader_at(to)) return;
    match_on_demand(local_writer(), {to, topic().reader});
    // A message that finds no room is like one that is lost.
    (void)writer_.write({{std::move(payload)}, to});
  }

  /// Takes the sender of each built-in submessage. The first of a peer's writer has found no proxy, and the
  /// pre-emptive ACKNACK of a new one asks for it again.
  void on_contact(const Guid& remote) {
    if (remote.entity == topic().writer) match_on_demand(local_reader(), remote);
    if (remote.entity == topic().reader) match_on_demand(local_writer(), remote);
  }

  MessageReader reader;

 private:
  static constexpr std::size_t max_message_bytes = 2 * TypeAssembler::max_bytes;

  void match_on_demand(Endpoint& local, const Guid& remote) {
    Dispatcher& dispatcher = context_.dispatcher;
    const RemoteParticipant* peer = context_.peers.find(remote.prefix);
    // Only a peer that SEDP is connected to will be disconnected.
    if (peer != nullptr && dispatcher.router().find_any(remote) == nullptr &&
        dispatcher.router().find_any({remote.prefix, EntityId::sedp_publications_writer}) != nullptr)
      dispatcher.match(local, {peer, &peer->metatraffic, remote.entity, true, true}, nullptr);
  }

  /// The depth and the bytes bound what a peer that never acknowledges can make the writer hold.
  MessageWriter writer_;
  DiscoveryContext& context_;
  std::function<Instant(Instant)> on_run_;
};

template <class Transport>
class TypeLookupService final : public TypeMatching {
 public:
  TypeLookupService(ParticipantBase<Transport>& participant, DiscoveryContext& context,
                    const ParticipantOptions& options)
      : TypeMatching{context, {participant.guid().prefix, request_topic.writer}},
        requests_{participant, context, request_topic, options, [this](Instant now) { return run(now); }},
        replies_{participant, context, reply_topic, options, [](Instant /*now*/) { return never; }} {
    context.types = this;
    requests_.reader.on_sample([this](const LookupMessage& request, const SampleInfo& info) {
      on_request(info.writer.prefix, request.bytes);
    });
    replies_.reader.on_sample(
        [this](const LookupMessage& reply, const SampleInfo& /*info*/) { on_reply(reply.bytes); });
  }

  void on_contact(const Guid& remote) {
    requests_.on_contact(remote);
    replies_.on_contact(remote);
  }

 private:
  bool has_service(const GuidPrefix& server) const override { return requests_.has_reader_at(server); }

  void send_request(const GuidPrefix& server, Bytes payload) override {
    requests_.send(server, std::move(payload));
  }

  void send_reply(const GuidPrefix& client, Bytes payload) override {
    replies_.send(client, std::move(payload));
  }

  bool can_look_up(const GuidPrefix& prefix) const override {
    const RemoteParticipant* peer = context().peers.find(prefix);
    return peer != nullptr && (peer->builtin_endpoints & request_topic.writer_bit) != 0;
  }

  void wake() override { context().dispatcher.run_discovery_at(long_ago); }

  LookupTopic<Transport> requests_;
  LookupTopic<Transport> replies_;
};

}  // namespace xtypes::detail
}  // namespace rtpskit
