#pragma once

#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/dispatch/participant_base.hpp>
#include <rtpskit/endpoint/features.hpp>
#include <rtpskit/endpoint/reader_core.hpp>
#include <rtpskit/endpoint/shape.hpp>
#include <rtpskit/reliability/reliability_policy.hpp>

namespace rtpskit {

template <class Sample>
struct Received {
  Sample sample;
  SampleInfo info;
};

namespace detail {

template <class Shape, std::size_t KeyBytes, bool Keeps = (Shape::samples > 0)>
struct ReaderHistory {
  using Storage = typename Shape::Storage;

  ReaderHistory(const HistoryLimits& limits, ReaderCache::Admit admit)
      : cache{{samples, instances, buckets},
              registrations,
              admit,
              Shape::limits(limits, std::size_t{64} << 20U)} {}
  ReaderCache* get() { return &cache; }

  PoolIn<Storage, StoredSample, Shape::samples, Shape::sample_bytes> samples;
  PoolIn<Storage, ReaderInstance, Shape::instances, KeyBytes> instances;
  PoolIn<Storage, Registration, Shape::instances * Shape::capacity.matches> registrations;
  SlotsIn<Storage, ReaderInstance*, buckets_for(Shape::instances)> buckets;
  ReaderCache cache;
};

template <class Shape, std::size_t KeyBytes>
struct ReaderHistory<Shape, KeyBytes, false> {
  ReaderHistory(const HistoryLimits& /*limits*/, ReaderCache::Admit /*admit*/) {}
  static ReaderCache* get() { return nullptr; }
};

/// A base of `Reader`, so that it exists before the core that refers to it.
template <class Sample, class Shape, class Machine, class... Features>
struct ReaderAssembly {
  using Storage = typename Shape::Storage;
  static constexpr bool stores_keys = Keyed<Sample> && !KeyFitsHash<Sample>;

  ReaderAssembly(const ReaderOptions& options, ReaderCache::Admit admit)
      : history{options.limits, admit},
        protocol{ReaderContext{proxies, held, options.max_reorder_bytes, options.timing, Shape::durable}},
        features{protocol, options} {}

  typename Storage::template Pool<Machine::block_size, Shape::capacity.matches> proxies;
  PoolIn<Storage, HeldChange, Machine::reorders ? Shape::capacity.reordered : 0, Shape::sample_bytes> held;
  SlotsIn<Storage, std::uint8_t, Shape::capacity.name_bytes> names;
  [[no_unique_address]] ReaderHistory<
      Shape, stores_keys ? std::min(max_key_payload_size<Sample>, Shape::sample_bytes + 4) : 0>
      history;
  Machine protocol;
  [[no_unique_address]] ReaderParts<Shape, Features...> features;
};

/// A sample to decode into. One that owns memory is kept, so that a steady stream allocates nothing.
template <class Sample>
struct Scratch : Lendable<Sample> {};

template <class Sample>
  requires std::is_trivially_destructible_v<Sample>
struct Scratch<Sample> {
  struct Loan {
    explicit Loan(Scratch& /*lender*/) {}
    Sample& operator*() { return sample; }
    Sample sample{};
  };
};

}  // namespace detail

/// Subscribes to one topic. Samples go to the `on_sample` callback if there is one, and otherwise wait in the
/// history. It is announced when made and withdrawn when destroyed, and like its participant is used from one
/// thread.
template <class Sample, HistoryPolicy History, ReliabilityPolicy Reliability, TransportPolicy Transport,
          class... Features>
class Reader final : private detail::ReaderAssembly<Sample, Shape<Sample, History>,
                                                    typename Reliability::Reader, Features...>,
                     public ReaderCore {
  using Sizes = Shape<Sample, History>;
  using Assembly = detail::ReaderAssembly<Sample, Sizes, typename Reliability::Reader, Features...>;
  using SampleCodec = Codec<Sample>;
  static constexpr bool may_allocate = !Sizes::Storage::is_fixed;

 public:
  Reader(ParticipantBase<Transport>& participant, std::string_view topic_name,
         const ReaderOptions& options = {})
      : Assembly{options, &History::admit},
        ReaderCore{this->history.get(), this->protocol, Sizes::max_sample_bytes(options.max_sample_bytes),
                   Sizes::qos.history == HistoryKind::keep_all},
        transport_{participant.transport()},
        latency_budget_{options.latency_budget} {
    open(participant.dispatcher(), this->names,
         {topic_name, Sizes::type_name(options.type_name), options.partitions, options.entity_id,
          Keyed<Sample> ? EntityKind::reader_with_key : EntityKind::reader_no_key},
         options);
    participant.raise(error(), topic_name);
  }

  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { close(); }

  /// `function(const Sample&, const SampleInfo&)` gets every sample, those that already wait included.
  /// `nullptr` goes back to keeping them.
  template <class Function>
  void on_sample(Function function) {
    on_sample_.template assign<may_allocate>(std::move(function));
    set_callbacks(bool{on_sample_}, bool{on_instance_});
  }

  /// `function(const Sample& key, const SampleInfo&)` is told when an instance is disposed or has no writers
  /// left.
  template <class Function>
  void on_instance_end(Function function) {
    on_instance_.template assign<may_allocate>(std::move(function));
    set_callbacks(bool{on_sample_}, bool{on_instance_});
  }

  /// `function(const MatchEvent&)`.
  template <class Function>
  void on_match(Function function) {
    on_match_.template assign<may_allocate>(std::move(function));
  }

  /// `function(const Mismatch&)`, once for each writer that is kept away by its type or QoS.
  template <class Function>
  void on_mismatch(Function function) {
    on_mismatch_.template assign<may_allocate>(std::move(function));
  }

  /// Removes and returns the oldest sample, if there is one.
  std::optional<Received<Sample>> take(Select select = Select::samples) {
    static_assert(Sizes::samples > 0, "KeepNone keeps nothing to take: use on_sample, or another history");
    std::optional<Received<Sample>> received;
    if (StoredSample* stored = next_to_take(select)) {
      received = Received<Sample>{{}, ReaderCache::info_of(*stored)};
      restore(*stored, received->sample);
      remove(*stored);
    }
    return received;
  }

  /// Calls `visit(const Sample&, const SampleInfo&)` for all that wait, oldest first, and leaves them there.
  /// Returns how many. `visit` may take and write, but neither poll, read again nor destroy this reader.
  template <class Visit>
  std::size_t read(Visit visit, Select select = Select::samples) {
    static_assert(Sizes::samples > 0, "KeepNone keeps nothing to read: use on_sample, or another history");
    std::size_t count = 0;
    cache_->read([&](StoredSample& stored) {
      const SampleInfo info = ReaderCache::info_of(stored);
      if (!info.valid_data && select == Select::samples) return;
      Sample sample{};
      restore(stored, sample);
      stored.was_read = true;
      ++count;
      visit(std::as_const(sample), info);
    });
    return count;
  }

  /// Takes the next sample as soon as there is one, and completes with `Result<Received<Sample>>`.
  template <class Token>
  auto async_take(Select select, Token&& token) {
    return transport_.template async_retry<Received<Sample>>(
        waiting_for_samples_,
        [this, select]() -> std::optional<Result<Received<Sample>>> {
          if (auto received = take(select)) return *std::move(received);
          if (error() != Error::none) return error();
          return std::nullopt;
        },
        std::forward<Token>(token));
  }

  template <class Token>
  auto async_take(Token&& token) {
    return async_take(Select::samples, std::forward<Token>(token));
  }

  template <class Feature>
  auto& feature() {
    return static_cast<typename Feature::template InReader<Sizes>&>(this->features);
  }

 private:
  void deliver(Proxy* from, const IncomingChange& change) override {
    typename detail::Scratch<Sample>::Loan loan{scratch_};
    DecodedKey key;
    if (!decode(change, *loan, key)) return reject_malformed(from, change);
    if (const auto info = admit(from, change, key)) call_back(*loan, *info);
  }

  void deliver([[maybe_unused]] StoredSample& stored) override {
    if constexpr (Sizes::samples > 0) {
      const SampleInfo info = ReaderCache::info_of(stored);
      Sample sample{};
      restore(stored, sample);
      remove(stored);
      call_back(sample, info);
    }
  }

  void call_back(const Sample& sample, const SampleInfo& info) {
    (info.valid_data ? on_sample_ : on_instance_)(sample, info);
  }

  /// Vendors hash some keys differently, so the payload names the instance wherever there is one.
  static Result<> decode(const IncomingChange& change, Sample& sample, DecodedKey& key) {
    if (has_sample(change)) {
      if (const Result<> read = SampleCodec::deserialize(change.payload, sample); !read) return read;
    } else {
      sample = Sample{};
    }
    if constexpr (Keyed<Sample>) {
      if constexpr (Assembly::stores_keys) key.serialize = &serialize_key;
      if (change.payload.empty() || KeyTravelsAsHash<Sample>) {
        if (!change.key_hash && !KeyTravelsAsHash<Sample>) return Error::invalid_payload;
        key.hash = change.key_hash.value_or(KeyHash{});
        return restore_key(key.hash, sample);
      }
      if (change.key_only) {
        if (const Result<> read = SampleCodec::deserialize_key(change.payload, sample); !read) return read;
      }
      key.hash = SampleCodec::key_hash(sample);
      key.sample = &sample;
    }
    return {};
  }

  static Result<> restore_key([[maybe_unused]] const KeyHash& hash, [[maybe_unused]] Sample& sample) {
    if constexpr (KeyFitsHash<Sample>) return SampleCodec::key_from_hash(hash, sample);
    return {};
  }

  static std::size_t serialize_key(const void* source, ByteSpan out) {
    const auto& sample = *static_cast<const Sample*>(source);
    if (!out.empty()) SampleCodec::serialize_key(sample, default_representation<Sample>, out);
    const Result<std::size_t> size = SampleCodec::key_size(sample, default_representation<Sample>);
    return size ? *size : 0;
  }

  /// It was decoded once when it arrived, so this cannot fail.
  static void restore(const StoredSample& stored, Sample& sample) {
    const bool is_notice = ReaderCache::is_notice(stored);
    if (!is_notice) (void)SampleCodec::deserialize(stored.payload(), sample);
    if (is_notice || KeyTravelsAsHash<Sample>) (void)restore_key(stored.instance->hash, sample);
    if constexpr (Assembly::stores_keys) {
      if (is_notice) (void)SampleCodec::deserialize_key(stored.instance->key_payload(), sample);
    }
  }

  void describe(EndpointData& data) const override {
    describe_names(data);
    History::describe(data.qos);
    Reliability::describe(data.qos);
    data.qos.latency_budget = latency_budget_;
    data.qos.representations.insert(Representation::xcdr2);
    this->features.describe_all(data);
  }

  Transport& transport_;
  Duration latency_budget_;
  Callback<const Sample&, const SampleInfo&> on_sample_;
  Callback<const Sample&, const SampleInfo&> on_instance_;
  [[no_unique_address]] detail::Scratch<Sample> scratch_;
};

}  // namespace rtpskit
