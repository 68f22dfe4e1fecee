#pragma once

// What a client and a service share. Each is a writer and a reader, on the request and reply topics. A
// request or reply may be written only once the reader that goes with the peer's writer is matched, so the
// peer's endpoints are paired by the ids in their user data.

#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/endpoint/writer.hpp>
#include <rtpskit/ros2/dialects.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_base.hpp>

namespace rtpskit::ros2::detail {

/// Returns the 64-bit FNV-1a hash.
inline std::uint64_t digest_of(ByteView bytes) {
  std::uint64_t digest = 0xcbf29ce484222325U;
  for (const std::uint8_t byte : bytes) digest = (digest ^ byte) * 0x100000001b3U;
  return digest;
}

/// Increments a counter of that endpoint, and logs it. `make_text` is as for `log_count`.
template <class MakeText>
void count_and_log(const Endpoint& endpoint, std::uint32_t& counter, MakeText make_text) {
  ++counter;
  endpoint.log_count(LogLevel::warning, counter - 1, counter, make_text);
}

/// `clientid=...;` or `serviceid=...;`, by which rmw_cyclonedds pairs endpoints, and then the hashes of the
/// type and of the whole service.
class PairUserData {
 public:
  PairUserData(std::string_view key, const Guid& id, std::string_view hash_entry) {
    std::array<std::uint8_t, sizeof(Guid)> guid{};
    wire::FieldWriter{guid}.guid(id);
    Name text;
    append(text, {key});
    for (std::size_t i = 0; i < guid.size(); ++i) {
      constexpr std::string_view digits = "0123456789abcdef";
      append(text, {i == 0 ? "=" : ".", {&digits[guid[i] >> 4U], 1}, {&digits[guid[i] & 15U], 1}});
    }
    append(text, {";", hash_entry});
    (void)text_.assign(text);
  }

  /// Appends the hash of the whole service, unless that is empty. Only a host has room for it.
  void add_service_hash(std::string_view hash) {
    Name text;
    if (!hash.empty() && append(text, {text_, "sertypehash=", hash, ";"})) (void)text_.assign(text);
  }

  ByteView bytes() const { return bytes_of(text_.view()); }

 private:
  /// The room for `sertypehash=RIHS01_...;`.
  static constexpr std::size_t service_hash_entry_bytes = is_hosted ? type_hash_size + 13 : 0;

  /// The longer key, 16 bytes in dotted hexadecimal, and a type hash with its key take 139 characters.
  BoundedString<140 + service_hash_entry_bytes> text_;
};

/// The base of clients and services. It does not depend on their types, and hooks into their writer and
/// reader through `Feature`.
class Exchange {
 public:
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  /// Which writer and reader of a peer belong together, by the id in their user data. Zero if it has none.
  using PairId = std::uint64_t;
  /// Stands for the id of a best-effort reader with `observer_user_data`, which is no client's or server's.
  static constexpr PairId observer = 1;

  /// Returns a watch that becomes null when the reader ends, as it may in a function of the user's.
  Dispatcher::Watch watch() const {
    const ReaderHost& host = reader_host();
    if (host.dispatcher() == nullptr) return {};
    return {*host.dispatcher(), &host.endpoint()};
  }

  /// Returns whether a writer of that participant is matched.
  bool hears(const GuidPrefix& participant) const {
    const auto is_its = [&](const Proxy& writer) { return writer.peer->prefix == participant; };
    return reader_host().machine().proxies().find_if(is_its) != nullptr;
  }

  class Sending;
  class Receiving;

  /// The feature that gives the writer a `Sending` part and the reader a `Receiving` one.
  struct Feature {
    Exchange* exchange = nullptr;
    const PairUserData* user_data = nullptr;

    template <class Traits>
    using InWriter = Sending;
    template <class Traits>
    using InReader = Receiving;
  };

  class Sending : WriterPart, WriterHooks {
   public:
    using PerMatch = PairId;
    using PerChange = Address;

    Sending(WriterHost host, const WriterOptions& /*options*/, const Feature& settings)
        : exchange_{settings.exchange},
          host_{host},
          pairs_{host.machine()},
          addresses_{host.cache()},
          user_data_{*settings.user_data} {
      host.add(*this);
      host.machine().sender().add(static_cast<WriterHooks&>(*this));
      exchange_->sending_ = this;
    }

   private:
    friend Exchange;

    void describe(EndpointData& data) const override { data.user_data = user_data_.bytes(); }

    void on_match(Proxy& reader, const EndpointData& remote, bool /*is_new*/) override {
      const bool is_observer = !reader.reliable && !user_data_value(remote.user_data, "observer").empty();
      const PairId pair = exchange_ != nullptr ? exchange_->pair_of(remote) : 0;
      pairs_.emplace(reader, is_observer ? observer : pair);
    }

    void on_unmatch(Proxy& reader) override {
      if (is_hosted && exchange_ != nullptr) exchange_->on_reader_leaving(reader);
    }

    /// An envelope begins with its address.
    void on_write(CacheChange& change, const void* envelope, Instant /*now*/) override {
      addresses_.emplace(change, *static_cast<const Address*>(envelope));
    }

    /// Relevance is decided for a whole participant, since Cyclone DDS applies a GAP to all of its readers.
    bool is_relevant(const Proxy& reader, const CacheChange& change) override {
      if (pairs_[reader] == observer) return true;
      const Address& address = addresses_[change];
      return dialect_of(reader) == address.dialect &&
             (address.participant == GuidPrefix{} || address.participant == reader.peer->prefix);
    }

    void add_inline_qos(const CacheChange& change, wire::ParameterListWriter& list) override {
      const Address& address = addresses_[change];
      if (address.dialect == Dialect::fast_dds) write_related_identity(address.related, list);
    }

    Instant after_machine(MessageSink& /*sink*/, Instant now) override {
      return exchange_ != nullptr ? exchange_->run_timers(now) : never;
    }
    bool report_one() override { return exchange_->report_one(); }
    void on_close() override { exchange_ = nullptr; }

    /// Null while the writer lingers.
    Exchange* exchange_;
    WriterHost host_;
    Annex<PerMatch> pairs_;
    Annex<PerChange> addresses_;
    /// The writer has its own copy, since it may linger past its client or service.
    PairUserData user_data_;
  };

  class Receiving : ReaderPart {
   public:
    using PerMatch = PairId;

    Receiving(ReaderHost host, const ReaderOptions& options, const Feature& settings)
        : exchange_{*settings.exchange},
          host_{host},
          pairs_{host.machine()},
          user_data_{*settings.user_data},
          max_bytes_{options.max_sample_bytes} {
      host.add(*this);
      // A writer skips what is for other clients or in the other dialect, and calls that have ended.
      host.machine().expect_gaps();
      exchange_.receiving_ = this;
    }

   private:
    friend Exchange;

    void describe(EndpointData& data) const override { data.user_data = user_data_.bytes(); }

    void on_match(Proxy& writer, const EndpointData& remote, bool /*is_new*/) override {
      pairs_.emplace(writer, exchange_.pair_of(remote));
    }

    void on_submessage(Proxy& writer, const wire::Submessage& submessage, Instant /*now*/) override {
      // A call may be waiting for the first HEARTBEAT. See `ClientCore::is_available`.
      if (is_hosted && submessage.as<wire::Heartbeat>() != nullptr && !has_matched_us(writer))
        exchange_.writer_host().note_events();
      const IncomingChange* change = nullptr;
      if (const auto* data = submessage.as<wire::Data>()) change = &data->change;
      const auto* fragment = submessage.as<wire::DataFrag>();
      if (fragment != nullptr) change = &fragment->change;
      if (change == nullptr) return;
      change->note = exchange_.note_for(writer, related_identity_in(submessage.inline_qos));
      if (fragment != nullptr && fragment->range.first.value != 1) return;
      const bool fits = fragment == nullptr ? change->payload.size() <= max_bytes_
                                            : fragment->range.sample_size <= max_bytes_ &&
                                                  host_.machine().defragmenter() != nullptr;
      if (!fits) exchange_.on_too_large(writer, *change);
    }

    Staging stage(Proxy& writer, const IncomingChange& change) override {
      if (change.kind != ChangeKind::alive || !change.has_sample()) return Staging::taken;
      return exchange_.stage(writer, change);
    }

    Exchange& exchange_;
    ReaderHost host_;
    Annex<PerMatch> pairs_;
    PairUserData user_data_;
    std::size_t max_bytes_;
  };

 protected:
  using Staging = ReaderPart::Staging;

  /// `peer_key` names the id in the other side's user data.
  explicit Exchange(std::string_view peer_key) : peer_key_{peer_key} {}
  ~Exchange() = default;

  /// Returns what `stage` needs of a change's related sample identity. It is kept with the change until then.
  virtual std::uint64_t note_for(const Proxy& writer, const SampleIdentity& related) const = 0;
  /// Decides on a request or reply that is next in order. One that is `passed` goes to the reader's callback
  /// at once.
  virtual Staging stage(const Proxy& writer, const IncomingChange& change) = 0;
  /// The reader is about to refuse that change, or the one that begins with that fragment.
  virtual void on_too_large(const Proxy& /*writer*/, const IncomingChange& /*change*/) {}
  /// Is called after the writer has sent. Returns when to be called again.
  virtual Instant run_timers(Instant now) = 0;
  virtual bool report_one() = 0;
  /// Is called just before a reader is unmatched, and only on a host.
  virtual void on_reader_leaving(const Proxy& /*reader*/) {}

  const WriterHost& writer_host() const { return sending_->host_; }
  const ReaderHost& reader_host() const { return receiving_->host_; }
  const Address& address_of(const CacheChange& change) const { return sending_->addresses_[change]; }
  bool is_observer(const Proxy& reader) const { return sending_->pairs_[reader] == observer; }

  /// A HEARTBEAT shows that the remote writer has matched our reader. Firmware saves that test.
  static bool has_matched_us(const Proxy& writer) {
    return !is_hosted || static_cast<const WriterProxy&>(writer).has_heartbeat;
  }

  /// Whether what is written now reaches the reader that goes with that remote writer: the one with that
  /// entity id, or else with its id in the user data, or else any of its participant.
  bool can_reach_pair_of(const Proxy& writer, EntityId reader = EntityId::unknown) const {
    const PairId pair = receiving_->pairs_[writer];
    return writer_host().machine().proxies().find_if([&](const Proxy& candidate) {
      if (!candidate.established || candidate.peer->prefix != writer.peer->prefix) return false;
      if (reader != EntityId::unknown) return candidate.entity == reader;
      return pair == 0 ? !is_observer(candidate) : sending_->pairs_[candidate] == pair;
    }) != nullptr;
  }

 private:
  PairId pair_of(const EndpointData& remote) const {
    const std::string_view id = user_data_value(remote.user_data, peer_key_);
    return id.empty() ? 0 : digest_of(bytes_of(id));
  }

  std::string_view peer_key_;
  Sending* sending_ = nullptr;
  Receiving* receiving_ = nullptr;
};

/// The inline QoS of a request or reply has its related sample identity twice, and a sentinel.
inline constexpr std::size_t related_identity_bytes = 60;

/// `Wanted`, or without `Fragmentation` no more than the longest request or reply that fits a datagram.
template <std::size_t Wanted, class Transport, class... Features>
inline constexpr std::size_t sendable_bytes =
    OneOf<Fragmentation, Features...>
        ? Wanted
        : std::min(Wanted,
                   (Transport::max_datagram_size - datagram_overhead - related_identity_bytes) / 4 * 4);

/// The writer and the reader of a client or service. The writer is on the channel `Out`, with a `History`
/// that states its `max_bytes`. The sizes are those of the longest payloads.
template <std::size_t SentBytes, std::size_t TakenBytes, Channel Out, class History, class Transport,
          class... Features>
class EndpointPair {
  static_assert(std::is_standard_layout_v<Envelope<SentBytes>>);
  static constexpr std::string_view own_key = Out == Channel::request ? "clientid" : "serviceid";

  Guid id_;

 public:
  /// A reader holds few samples, so its size is rounded up, and the small services share its code.
  using Taken = Envelope<TakenBytes == unlimited ? unlimited : align_up(TakenBytes, 64)>;

  EndpointPair(NodeBase<Transport>& node, std::string_view name, const ServiceInterface& type,
               Exchange& exchange)
      : id_{node.participant().guid().prefix,
            node.participant().dispatcher().new_entity_id(EntityKind::writer_group)},
        writer{open<decltype(writer), WriterOptions, SentBytes>(node, name, type, Out, exchange)},
        reader{open<decltype(reader), ReaderOptions, TakenBytes>(
            node, name, type, Out == Channel::request ? Channel::reply : Channel::request, exchange)} {}

  Error error() const { return first_error(writer.error(), reader.error()); }

  Writer<Envelope<SentBytes>, History, Reliable, Transport, Membership, Exchange::Feature, Features...>
      writer;
  Reader<Taken, KeepNone<typename History::Storage>, Reliable, Transport, Membership, Exchange::Feature,
         Features...>
      reader;

 private:
  template <class AnyEndpoint, class Options, std::size_t Bytes>
  AnyEndpoint open(NodeBase<Transport>& node, std::string_view name, const ServiceInterface& type,
                   Channel channel, Exchange& exchange) const {
    const Interface& body = channel == Channel::request ? type.request : type.response;
    ResolvedName place{node.entry(), name, channel};
    place.membership.types = EndpointTypes{body.known, type.known};
    place.membership.recode = body.recode;
    place.membership.header_words = sizeof(CycloneHeader) / sizeof(std::uint64_t);
    PairUserData user_data{own_key, id_, hash_entry_for(node.entry(), body)};
    if constexpr (is_hosted) user_data.add_service_hash(service_hash_for(node.entry(), type));
    return {node.participant(), place.topic,
            Options{.type_name = body.type_name,
                    .limits = {.max_bytes = History::max_bytes},
                    .max_sample_bytes = std::min(Bytes, default_max_sample_bytes)},
            place.membership, Exchange::Feature{&exchange, &user_data}};
  }
};

}  // namespace rtpskit::ros2::detail
