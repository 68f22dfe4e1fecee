#pragma once

#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/dispatch/participant_base.hpp>
#include <rtpskit/endpoint/features.hpp>
#include <rtpskit/endpoint/shape.hpp>
#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/reliability/reliability_policy.hpp>

namespace rtpskit {

namespace detail {

/// A base of `Writer`, so that it exists before the core that refers to it.
template <class Shape, class Machine, class... Features>
struct WriterAssembly {
  using Storage = typename Shape::Storage;

  WriterAssembly(const WriterOptions& options, WriterCache::Admit admit, bool always_send_key_hash)
      : history{{changes, instances, buckets},
                index,
                admit,
                Shape::limits(options.limits, std::size_t{Shape::durable ? 64 : 4} << 20U),
                Shape::durable},
        protocol{WriterContext{history, proxies, options.timing, always_send_key_hash}},
        features{protocol, options} {}

  PoolIn<Storage, CacheChange, Shape::samples, Shape::sample_bytes> changes;
  PoolIn<Storage, WriterInstance, Shape::instances> instances;
  SlotsIn<Storage, WriterInstance*, buckets_for(Shape::instances)> buckets;
  SlotsIn<Storage, WriterCache::Entry, WriterCache::entries_for(Shape::samples)> index;
  typename Storage::template Pool<Machine::block_size, Machine::blocks_per_match * Shape::capacity.matches>
      proxies;
  SlotsIn<Storage, std::uint8_t, Shape::capacity.name_bytes> names;
  WriterCache history;
  Machine protocol;
  [[no_unique_address]] WriterParts<Shape, Features...> features;
};

}  // namespace detail

/// Publishes samples of one topic. It is announced when made and withdrawn when destroyed, and like its
/// participant is used from one thread.
template <class Sample, HistoryPolicy History, ReliabilityPolicy Reliability, TransportPolicy Transport,
          class... Features>
class Writer final
    : private detail::WriterAssembly<Shape<Sample, History>, typename Reliability::Writer, Features...>,
      public WriterCore {
  using Sizes = Shape<Sample, History>;
  using Assembly = detail::WriterAssembly<Sizes, typename Reliability::Writer, Features...>;
  static constexpr bool may_allocate = !Sizes::Storage::is_fixed;

  static_assert(Sizes::samples > 0, "a writer needs a history that keeps samples: use KeepLast or KeepAll");

 public:
  Writer(ParticipantBase<Transport>& participant, std::string_view topic_name,
         const WriterOptions& options = {})
      : Assembly{options, &History::admit, KeyTravelsAsHash<Sample>},
        WriterCore{this->history, this->protocol, Sizes::max_sample_bytes(options.max_sample_bytes)},
        transport_{participant.transport()},
        representation_{options.representation.value_or(default_representation<Sample>)} {
    open(participant.dispatcher(), this->names,
         {topic_name, Sizes::type_name(options.type_name), options.partitions, options.entity_id,
          Keyed<Sample> ? EntityKind::writer_with_key : EntityKind::writer_no_key},
         options);
    participant.raise(error(), topic_name);
  }

  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  /// Sends what has not been sent, once. To be sure of delivery, wait for acknowledgement first.
  ~Writer() { close(); }

  /// Serializes the sample into the history, and returns its number. It never blocks and runs no callback.
  /// After an error, such as `history_full`, nothing has changed. The timestamp defaults to the wall clock.
  Result<SequenceNumber> write(const Sample& sample, std::optional<Timestamp> source_timestamp = {}) {
    const auto change =
        reserve(ChangeKind::alive, key_of(sample), Codec<Sample>::size(sample, representation_));
    if (!change) return change.error();
    Codec<Sample>::serialize(sample, representation_, (*change)->payload());
    return commit(**change, source_timestamp);
  }

  /// Tells readers that the instance with this key no longer exists. Only the key fields matter.
  Result<SequenceNumber> dispose(const Sample& key) { return end_instance(key, ChangeKind::disposed); }

  /// Tells readers that this writer is done with the instance, and forgets it once they know.
  Result<SequenceNumber> unregister(const Sample& key) { return end_instance(key, ChangeKind::unregistered); }

  Result<SequenceNumber> dispose_and_unregister(const Sample& key) {
    return end_instance(key, ChangeKind::disposed_and_unregistered);
  }

  /// Writes as soon as there is room, and completes with `Result<SequenceNumber>`. Waiting writes keep their
  /// order.
  template <class Token>
  auto async_write(Sample sample, Token&& token) {
    return transport_.template async_retry<SequenceNumber>(
        waiting_for_room_, [this, sample = std::move(sample)] { return unless_worth_waiting(write(sample)); },
        std::forward<Token>(token));
  }

  /// Completes with `Result<>` once `is_acknowledged()`.
  template <class Token>
  auto async_wait_acknowledged(Token&& token) {
    return transport_.template async_retry<void>(
        waiting_for_readers_, [this] { return once_acknowledged(); }, std::forward<Token>(token));
  }

  /// `function(const MatchEvent&)`. A reliable reader counts once it has answered, so whatever is written
  /// from then on reaches it.
  template <class Function>
  void on_match(Function function) {
    on_match_.template assign<may_allocate>(std::move(function));
  }

  /// `function(const Mismatch&)`, once for each reader that is kept away by its type or QoS.
  template <class Function>
  void on_mismatch(Function function) {
    on_mismatch_.template assign<may_allocate>(std::move(function));
  }

  /// Sends the history again, to any locator and at most once. This is how a participant announces itself.
  void resend_to(const Locator& locator, const Peer& peer = {})
    requires std::same_as<typename Reliability::Writer, StatelessWriter>
  {
    if (dispatcher_ == nullptr) return;
    this->protocol.send_history(dispatcher_->open_sink(), locator, peer);
    dispatcher_->has_output(*this);
  }

  template <class Feature>
  auto& feature() {
    return static_cast<typename Feature::template InWriter<Sizes>&>(this->features);
  }

 private:
  static KeyHash key_of([[maybe_unused]] const Sample& sample) {
    if constexpr (Keyed<Sample>) return Codec<Sample>::key_hash(sample);
    return {};
  }

  Result<SequenceNumber> end_instance(const Sample& key, ChangeKind kind) {
    static_assert(Keyed<Sample>, "only a topic with a key has instances: give Topic<Sample> a key");
    const auto change = reserve(kind, key_of(key), Codec<Sample>::key_size(key, representation_));
    if (!change) return change.error();
    Codec<Sample>::serialize_key(key, representation_, (*change)->payload());
    return commit(**change);
  }

  void describe(EndpointData& data) const override {
    describe_names(data);
    History::describe(data.qos);
    Reliability::describe(data.qos);
    data.qos.representations = representation_;
    this->features.describe_all(data);
  }

  Transport& transport_;
  Representation representation_;
};

}  // namespace rtpskit
