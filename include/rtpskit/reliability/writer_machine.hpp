#pragma once

#include <rtpskit/history/writer_cache.hpp>
#include <rtpskit/reliability/machine.hpp>
#include <rtpskit/wire/parameter_list.hpp>

namespace rtpskit {

/// RTPS 2.3 §8.4.7.1. Only reliable writers use them.
struct WriterTiming {
  /// How often a reader that has not acknowledged everything is asked.
  Duration heartbeat_period = std::chrono::milliseconds{100};
  /// How long requests are gathered before they are answered.
  Duration nack_response_delay{0};
  /// How long after sending a change requests for it are ignored.
  Duration nack_suppression_duration{0};
};

/// Where an optional feature joins a writer's machine. Each hook does nothing by default.
class WriterHooks {
 public:
  /// False withholds the change from that reader, which is told to skip it. The answer must not vary.
  virtual bool is_relevant(const RemoteEndpoint& /*reader*/, const CacheChange& /*change*/) { return true; }

  /// Adds to the inline QoS of a DATA: `max_inline_qos_size` bytes at most, among all features.
  virtual void add_inline_qos(const CacheChange& /*change*/, wire::ParameterListWriter& /*list*/) {}

  WriterHooks* next = nullptr;

 protected:
  ~WriterHooks() = default;
};

inline constexpr std::size_t max_inline_qos_size = 128;

/// Where one DATA goes. The prefix and the reader are unknown for a stateless writer.
struct Addressee {
  const Locator& locator;
  const Peer& peer;
  EntityId reader;

  static Addressee of(const RemoteEndpoint& remote) { return {*remote.locator, *remote.peer, remote.entity}; }
};

/// The hook for changes that do not fit one datagram.
class PartialSender {
 public:
  /// Sends fragments from `next` on, and moves it. True when the last has gone.
  virtual bool send(MessageSink& sink, const Addressee& to, EntityId writer, const wire::OutgoingData& data,
                    std::uint32_t& next) = 0;

  /// Remembers a request for fragments.
  virtual void request(const Proxy& reader, const wire::NackFrag& nack) = 0;
  /// The change of that reader's oldest request, or 0.
  virtual SequenceNumber requested_by(const Proxy& reader) = 0;
  /// Serves that request, or drops it if `data` is null. True when it is finished.
  virtual bool serve(MessageSink& sink, const Proxy& reader, EntityId writer,
                     const wire::OutgoingData* data) = 0;
  virtual void forget(const Proxy& reader) = 0;

 protected:
  ~PartialSender() = default;
};

struct WriterContext {
  WriterCache& cache;
  Pool& proxies;
  const WriterTiming& timing;
  /// The key cannot be found in the payload.
  bool always_send_key_hash = false;
};

/// How far a writer has come in sending its changes, in order, to one place.
struct SendCursor {
  SequenceNumber next{1};
  /// Fragments of `next` that have gone.
  std::uint32_t fragments = 0;

  void skip_to(SequenceNumber number) {
    if (number > next) *this = {number};
  }
};

/// What all writer machines share: turning a change into DATA.
class WriterMachine : public Machine {
 public:
  /// No matched reader needs the changes up to this one any more.
  virtual SequenceNumber delivered_through() const = 0;

  /// Sends what has never been sent, whatever holds it back, because the writer is closing.
  virtual void stop_pacing() {}

  void identify(EntityId id) { id_ = id; }
  void add(WriterHooks& hooks) { hooks.next = std::exchange(hooks_, &hooks); }
  void add(PartialSender& sender) { partial_sender_ = &sender; }

  /// The longest payload that it can send in datagrams of that capacity.
  std::size_t max_payload_size(const MessageSink& sink, ChangeKind kind) const {
    if (partial_sender_ != nullptr) return FragmentNumber::largest().value - 3;
    const bool has_inline_qos = hooks_ != nullptr || always_send_key_hash_ || kind != ChangeKind::alive;
    return sink.capacity() - wire::info_ts_size - wire::data_size -
           (has_inline_qos ? max_inline_qos_size : 0);
  }

 protected:
  using InlineQosBuffer = std::array<std::uint8_t, max_inline_qos_size>;

  explicit WriterMachine(const WriterContext& context)
      : Machine{context.proxies},
        cache_{context.cache},
        always_send_key_hash_{context.always_send_key_hash} {}
  ~WriterMachine() = default;

  WriterCache& cache() const { return cache_; }
  EntityId id() const { return id_; }
  PartialSender* partial_sender() const { return partial_sender_; }

  /// Where a new reader's stream starts.
  SequenceNumber start_for(const RemoteEndpoint& reader) const {
    return reader.durable ? cache_.first() : cache_.last() + 1;
  }

  bool is_relevant(const RemoteEndpoint& reader, const CacheChange& change) const {
    for (WriterHooks* hooks = hooks_; hooks != nullptr; hooks = hooks->next) {
      if (!hooks->is_relevant(reader, change)) return false;
    }
    return true;
  }

  wire::OutgoingData outgoing(const CacheChange& change, VendorId vendor, InlineQosBuffer& buffer) const {
    wire::OutgoingData data{
        change.sequence_number, {}, {}, change.payload(), change.kind != ChangeKind::alive};
    if (change.has_timestamp) data.source_timestamp = change.source_timestamp;
    if (!data.key_only && !always_send_key_hash_ && hooks_ == nullptr) return data;

    wire::ParameterListWriter list{buffer};
    if (has_key(id_) && (data.key_only || always_send_key_hash_)) {
      list.add(wire::ParameterId::key_hash).bytes(change.instance->hash.bytes);
    }
    if (data.key_only) {
      list.add(wire::ParameterId::status_info)
          .bytes(std::array<std::uint8_t, 4>{0, 0, 0, static_cast<std::uint8_t>(change.kind)});
      // Fast DDS 2.9 takes a short key payload for the hash, and Cyclone DDS needs a long one.
      if (vendor == VendorId::fast_dds) data.payload = {};
    }
    for (WriterHooks* hooks = hooks_; hooks != nullptr; hooks = hooks->next)
      hooks->add_inline_qos(change, list);
    if (!list.empty()) data.inline_qos = list.finish().written();
    return data;
  }

  /// True when all of it has gone. Otherwise `fragments` says where to go on.
  bool send_change(MessageSink& sink, const Addressee& to, const CacheChange& change,
                   std::uint32_t& fragments) const {
    InlineQosBuffer buffer;
    const wire::OutgoingData data = outgoing(change, to.peer.vendor, buffer);
    const std::size_t size = wire::size_of(data);
    if (size > sink.capacity()) return partial_sender_->send(sink, to, id_, data, fragments);
    wire::MessageBuilder* message = sink.open(to.locator, to.peer.prefix, size);
    if (message != nullptr) message->add({to.reader, id_}, data);
    return message != nullptr;
  }

  /// Sends everything from the cursor on, once. `reader` is null where nothing is withheld. True when done.
  bool send_best_effort(MessageSink& sink, const Addressee& to, const RemoteEndpoint* reader,
                        SendCursor& cursor) const {
    while (const CacheChange* change = cache_.find_from(cursor.next)) {
      cursor.skip_to(change->sequence_number);
      const bool wanted = reader == nullptr || is_relevant(*reader, *change);
      if (wanted && !send_change(sink, to, *change, cursor.fragments)) return false;
      cursor.skip_to(cursor.next + 1);
    }
    cursor.skip_to(cache_.last() + 1);
    return true;
  }

 private:
  WriterCache& cache_;
  WriterHooks* hooks_ = nullptr;
  PartialSender* partial_sender_ = nullptr;
  EntityId id_ = EntityId::unknown;
  bool always_send_key_hash_;
};

}  // namespace rtpskit
