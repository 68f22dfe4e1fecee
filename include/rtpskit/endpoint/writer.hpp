#pragma once

#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/dispatch/participant_base.hpp>
#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/endpoint/shape.hpp>
#include <rtpskit/reliability/reliability_policy.hpp>

namespace rtpskit {

namespace detail {

/// A base of `Writer`, so that it exists before the core that refers to it.
template <class Sample, class History, class Reliability, class... Features>
struct WriterAssembly {
  using Sizes = Shape<Sample, History>;
  using Storage = typename Sizes::Storage;
  using Protocol = typename Reliability::Writer;
  using FeatureParts = WriterParts<Sizes, Protocol, Features...>;

  WriterAssembly(const WriterOptions& options, const History& history, const Reliability& reliability)
      : history_policy{history},
        reliability_policy{reliability},
        cache{{changes, instances, buckets},
              index,
              AdmissionRule{history_policy},
              Sizes::limits(options.limits, qos().history == HistoryKind::keep_all,
                            std::size_t{is_durable() ? 64U : 4U} << 20U),
              is_durable() || Protocol::retains_history},
        protocol{WriterContext{cache, proxies, options.timing, KeyTravelsAsHash<Sample>}} {}

  [[gnu::always_inline]] Qos qos() const { return qos_of(history_policy, reliability_policy); }
  bool is_durable() const { return qos().durability != DurabilityKind::volatile_; }

  [[no_unique_address]] History history_policy;
  [[no_unique_address]] Reliability reliability_policy;
  PoolIn<Storage, CacheChange, Sizes::samples + FeatureParts::spare_changes,
         Sizes::change_bytes(FeatureParts::change_bytes)>
      changes;
  PoolIn<Storage, WriterInstance, Sizes::instances> instances;
  BucketsIn<Storage, Sizes::instances> buckets;
  SlotsIn<Storage, WriterCache::Entry, WriterCache::entries_for(Sizes::samples + FeatureParts::markers)>
      index;
  typename Storage::template Pool<align_up(Protocol::block_size, Pool::alignment) + FeatureParts::match_bytes,
                                  Protocol::blocks_per_match * Sizes::capacity.matches>
      proxies;
  SlotsIn<Storage, std::uint8_t, Sizes::capacity.name_bytes> names;
  WriterCache cache;
  Protocol protocol;
};

}  // namespace detail

/// Publishes samples of one topic. It is announced when made and withdrawn when destroyed, and like its
/// participant is used from one thread.
template <class Sample, HistoryPolicy History, ReliabilityPolicy Reliability, TransportPolicy Transport,
          class... Features>
class Writer final : private detail::WriterAssembly<Sample, History, Reliability, Features...>,
                     public WriterCore {
  using Assembly = detail::WriterAssembly<Sample, History, Reliability, Features...>;
  using Sizes = typename Assembly::Sizes;
  static constexpr bool may_allocate = !Sizes::Storage::is_fixed;
  static constexpr bool hears_acknowledgements = !Reliability::Writer::retains_history;

  static_assert(Sizes::sample_bytes + datagram_overhead <= Transport::max_datagram_size ||
                    detail::OneOf<Fragmentation, Features...>,
                "this writer's largest sample does not fit one datagram: add the Fragmentation feature, or "
                "lower Capacity::sample_bytes");
  static constexpr bool has_flow_control = detail::OneOf<FlowControl, Features...>;
  static constexpr bool has_fixed_window = detail::OneOf<FixedWindow, Features...>;
  static_assert(
      !(has_flow_control || has_fixed_window) ||
          std::derived_from<typename Reliability::Writer, ReliableWriter>,
      "FlowControl and FixedWindow need acknowledgements: use Reliable or ReliablePull, or leave them out");
  static_assert(!(has_flow_control && has_fixed_window),
                "FixedWindow takes the place of FlowControl: leave one of them out");
  static_assert(Sizes::samples > 0, "a writer needs a history that keeps samples: use KeepLast or KeepAll");
  static_assert(detail::fixed_qos<History>().durability <= DurabilityKind::transient_local,
                "a writer cannot offer Transient or Persistent, since nothing stores its samples beyond its "
                "life: use TransientLocal");
  static_assert(hears_acknowledgements || detail::fixed_qos<History>().history != HistoryKind::keep_all,
                "a stateless reliable writer never learns that a sample has arrived, so it cannot keep all: "
                "use KeepLast, or Reliable");

 public:
  /// `settings` are values of any of its policies and features, in any order. The others get their defaults.
  template <detail::OneOf<History, Reliability, Features...>... Settings>
  Writer(ParticipantBase<Transport>& participant, std::string_view topic_name,
         const WriterOptions& options = {}, Settings&&... settings)
      : Assembly{options, detail::setting<History>(settings...), detail::setting<Reliability>(settings...)},
        WriterCore{this->cache, this->protocol, Sizes::max_sample_bytes(options.max_sample_bytes)},
        participant_{participant},
        representation_{options.representation.value_or(default_representation<Sample>)},
        features_{HostOn<WriterHost, Transport>{WriterHost{*this}, participant}, options, settings...} {
    const bool can_free = hears_acknowledgements || this->qos().history != HistoryKind::keep_all;
    const std::string_view subject =
        open(participant.dispatcher(), this->names,
             {topic_name, Sizes::type_name(options.type_name), options.partitions, options.entity_id,
              Keyed<Sample> ? EntityKind::writer_with_key : EntityKind::writer_no_key},
             options, can_free ? Error::none : Error::stateless_keep_all);
    participant.raise(error(), subject);
  }

  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  /// Sends what has not been sent, once. To be sure of delivery, wait for acknowledgement first.
  ~Writer() { close(); }

  /// Serializes the sample into the history, and returns its number. It never blocks and runs no callback.
  /// After an error, such as `history_full`, nothing has changed. The timestamp defaults to the wall clock.
  Result<SequenceNumber> write(const Sample& sample, std::optional<Timestamp> source_timestamp = {}) {
    const auto change =
        reserve(ChangeKind::alive, instance_of(sample), Codec<Sample>::size(sample, representation_));
    if (!change) return change.error();
    Codec<Sample>::serialize(sample, representation_, (*change)->payload());
    return commit(**change, &sample, source_timestamp);
  }

  /// Tells readers that the instance with this key no longer exists. Only the key fields matter.
  Result<SequenceNumber> dispose(const Sample& key, std::optional<Timestamp> source_timestamp = {}) {
    return end_instance(key, ChangeKind::disposed, source_timestamp);
  }

  /// Tells readers that this writer is done with the instance, and forgets it once they know.
  Result<SequenceNumber> unregister(const Sample& key, std::optional<Timestamp> source_timestamp = {}) {
    return end_instance(key, ChangeKind::unregistered, source_timestamp);
  }

  Result<SequenceNumber> dispose_and_unregister(const Sample& key,
                                                std::optional<Timestamp> source_timestamp = {}) {
    return end_instance(key, ChangeKind::disposed_and_unregistered, source_timestamp);
  }

  /// Writes as soon as there is room, and completes with `Result<SequenceNumber>`. Waiting writes keep their
  /// order.
  template <class Token>
  auto async_write(Sample sample, Token&& token) {
    return participant_.transport().template async_retry<SequenceNumber>(
        waiting_for_room_, [this, sample = std::move(sample)] { return unless_worth_waiting(write(sample)); },
        std::forward<Token>(token));
  }

  /// Whether every matched reader has that change and all before it, by default every change: reliable
  /// readers have acknowledged it, and it was sent to the others. Linear in the readers.
  bool is_acknowledged(std::optional<SequenceNumber> number = {}) const {
    static_assert(hears_acknowledgements, "a stateless reliable writer hears no acknowledgements");
    return is_delivered(number.value_or(last()));
  }

  /// Completes with `Result<>` once everything is acknowledged, waiting writes included. Otherwise it is
  /// `timed_out`, or `reader_left` if a match has ended meanwhile with something unacknowledged.
  template <class Token>
  auto async_wait_acknowledged(Duration timeout, Token&& token) {
    ask_for_acknowledgement();
    return participant_.template async_wait<void>(
        timeout,
        [this, before = status().left_behind]() -> std::optional<Result<>> {
          if (!waiting_for_room_.empty() || !is_acknowledged()) return std::nullopt;
          return status().left_behind == before ? Error::none : Error::reader_left;
        },
        std::forward<Token>(token), *this);
  }

  template <class Token>
  auto async_wait_acknowledged(Token&& token) {
    return async_wait_acknowledged(infinite, std::forward<Token>(token));
  }

  /// Empty unless that reader is matched.
  std::optional<ChangeForReaderStatus> status_for(const Guid& reader, SequenceNumber number) const {
    static_assert(
        requires(const Proxy& proxy) { this->protocol.status_of(proxy, number, Instant{}); },
        "only a stateful writer knows what each reader has");
    const Proxy* proxy = dispatcher_ != nullptr ? dispatcher_->router().find(*this, reader) : nullptr;
    if (proxy == nullptr) return std::nullopt;
    return this->protocol.status_of(*proxy, number, dispatcher_->now());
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
    return features_.template get<Feature>();
  }

 private:
  Result<SequenceNumber> end_instance(const Sample& key, ChangeKind kind,
                                      std::optional<Timestamp> source_timestamp) {
    static_assert(Keyed<Sample>, "only a topic with a key has instances: give Topic<Sample> a key");
    const auto change = reserve(kind, instance_of(key), Codec<Sample>::key_size(key, representation_));
    if (!change) return change.error();
    Codec<Sample>::serialize_key(key, representation_, (*change)->payload());
    return commit(**change, nullptr, source_timestamp);
  }

  void describe(EndpointData& data) const override {
    this->history_policy.describe(data.qos);
    this->reliability_policy.describe(data.qos);
    data.qos.representations = representation_;
    describe_names_and_features(data);
  }

  ParticipantBase<Transport>& participant_;
  Representation representation_;
  [[no_unique_address]] typename Assembly::FeatureParts features_;
};

}  // namespace rtpskit
