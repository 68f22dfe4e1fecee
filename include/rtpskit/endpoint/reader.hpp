#pragma once

// `Reader`, the DataReader of DDS. It is a thin, typed shell: it owns the storage that its policies ask for,
// and deserializes. `ReaderCore` does the rest, once for all types.

#include <rtpskit/dispatch/participant_base.hpp>
#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/endpoint/endpoint_traits.hpp>
#include <rtpskit/loans/reader_loan.hpp>
#include <rtpskit/reliability/reliability_policy.hpp>

namespace rtpskit {

namespace detail {

template <class Traits, std::size_t AnnexBytes, std::size_t Writers = Traits::capacity.matches,
          bool Keeps = (Traits::samples > 0)>
struct ReaderHistory {
  using Storage = typename Traits::Storage;
  using Sample = typename Traits::Sample;

  static constexpr std::size_t key_bytes =
      Decoder<Sample>::stores_keys ? std::min(max_key_payload_size<Sample>, Traits::sample_bytes + 4) : 0;

  ReaderHistory(AdmissionRule admit, const HistoryLimits& limits)
      : cache{{samples, instances, buckets},
              registrations,
              index.empty() ? nullptr : index.data(),
              admit,
              limits} {}
  ReaderCache* get() { return &cache; }

  PoolIn<Storage, StoredSample, Traits::samples, Traits::change_bytes(AnnexBytes)> samples;
  [[no_unique_address]] PoolIf<ReaderCache::has_instances,
                               PoolIn<Storage, ReaderInstance, Traits::instances, key_bytes>>
      instances;
  [[no_unique_address]] PoolIf<ReaderCache::has_instances,
                               PoolIn<Storage, Registration, Traits::instances * Writers>>
      registrations;
  BucketsIn<Storage, Traits::instances> buckets;
  std::array<InstanceIndex, is_hosted && !Storage::is_fixed ? 1 : 0> index;
  ReaderCache cache;
};

template <class Traits, std::size_t AnnexBytes, std::size_t Writers>
struct ReaderHistory<Traits, AnnexBytes, Writers, false> {
  ReaderHistory(AdmissionRule /*admit*/, const HistoryLimits& /*limits*/) {}
  static ReaderCache* get() { return nullptr; }
};

/// The options that a reader only announces.
struct AnnouncedReaderOptions {
  Duration latency_budget;
  RepresentationSet representations;
  bool expects_inline_qos;
};

/// A base of `Reader`, so that it exists before the core that refers to it.
template <class Sample, class History, class Reliability, class... Features>
struct ReaderAssembly {
  using Traits = EndpointTraits<Sample, History>;
  using Storage = typename Traits::Storage;
  using Protocol = typename Reliability::Reader;
  using FeatureParts = ReaderParts<Traits, Features...>;

  RTPSKIT_INLINE ReaderAssembly(const ReaderOptions& options, const History& history_settings,
                                const Reliability& reliability)
      : history_policy{history_settings},
        reliability_policy{reliability},
        history{AdmissionRule{history_policy},
                Traits::reader_limits(options.limits, qos().history == HistoryKind::keep_all)},
        protocol{ReaderContext{proxies,
                               held,
                               {options.max_reorder_bytes, options.max_reorder_bytes_per_writer},
                               options.timing,
                               qos().durability != DurabilityKind::volatile_,
                               qos().reliability == ReliabilityKind::reliable}} {}

  [[gnu::always_inline]] Qos qos() const { return qos_of(history_policy, reliability_policy); }

  [[no_unique_address]] History history_policy;
  [[no_unique_address]] Reliability reliability_policy;
  typename Storage::template Pool<align_up(Protocol::block_size, Pool::alignment) + FeatureParts::match_bytes,
                                  Traits::capacity.matches>
      proxies;
  PoolIn<Storage, HeldChange, Protocol::reorders ? Traits::capacity.reordered : 0, Traits::sample_bytes> held;
  [[no_unique_address]] NameStorage<Traits> names;
  [[no_unique_address]] ReaderHistory<Traits, FeatureParts::change_bytes> history;
  Protocol protocol;
};

}  // namespace detail

/// Subscribes to one topic. Samples go to the `on_sample` callback if there is one, and otherwise wait in the
/// history. It is announced when made and withdrawn when destroyed, and like its participant is used from one
/// thread.
template <class Sample, HistoryPolicy History, ReliabilityPolicy Reliability, TransportPolicy Transport,
          class... Features>
class Reader final : private detail::ReaderAssembly<Sample, History, Reliability, Features...>,
                     public detail::ReaderCore {
  using Assembly = detail::ReaderAssembly<Sample, History, Reliability, Features...>;
  using Traits = typename Assembly::Traits;
  using Decoder = detail::Decoder<Sample>;
  static constexpr bool may_allocate = !Traits::Storage::is_fixed;
  static constexpr bool keeps_samples = Traits::samples > 0;
  using Scratch = detail::Scratch<Sample, may_allocate>;
  using FreshSample = detail::FreshSample<Sample, may_allocate>;

  RTPSKIT_REQUIRE(receiving, Sample);
  static_assert(
      Traits::is_builtin || detail::OneOf<Fragmentation, Features...> ||
          !requires {
            requires Traits::sample_bytes + detail::datagram_overhead > Transport::max_received_size;
          },
      "this reader's largest sample does not fit one datagram: add the Fragmentation feature, or lower "
      "Capacity::sample_bytes");

 public:
  /// The type of its options.
  using Options = ReaderOptions;

  /// `settings` are values of any of its policies and features, in any order. The others get their defaults.
  template <detail::OneOf<History, Reliability, Features...>... Settings>
  Reader(ParticipantBase<Transport>& participant, std::string_view topic_name,
         const ReaderOptions& options = {}, Settings&&... settings)
      : Assembly{options, detail::setting<History>(settings...), detail::setting<Reliability>(settings...)},
        detail::ReaderCore{this->history.get(), this->protocol,
                           Traits::max_sample_bytes(options.max_sample_bytes),
                           this->qos().history == HistoryKind::keep_all},
        completions_{participant.transport()},
        announced_{options.latency_budget, options.representations, options.expects_inline_qos},
        features_{detail::HostOn<detail::ReaderHost, Transport, History, typename Assembly::Protocol>{
                      detail::ReaderHost{*this}, participant, this->history_policy, this->protocol},
                  options, settings...} {
    this->set_type_source(detail::type_source_of<Sample>(options.type));
    const std::string_view subject =
        open(participant.dispatcher(), this->names.get(),
             {topic_name, Traits::type_name(options.type_name),
              std::span<const std::string_view>(options.partitions), options.entity_id,
              detail::Keyed<Sample> ? EntityKind::reader_with_key : EntityKind::reader_no_key},
             options.ignore_own_participant, Traits::is_builtin ? Error::none : check(this->qos(), options));
    participant.raise(error(), subject);
  }

  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  /// Withdraws the reader. The samples in its history are lost.
  ~Reader() { close(); }

  /// `function(const Sample&, const SampleInfo&)` gets every sample, those that already wait included.
  /// `nullptr` goes back to keeping them.
  template <class Function>
  void on_sample(Function function) {
    on_sample_.template assign<may_allocate>(std::move(function));
    set_callbacks(bool{on_sample_}, bool{on_instance_});
  }

  /// @cond INTERNAL
  /// For discovery's readers: one function for samples and for the ends of instances.
  template <class Function>
  void on_change(Function function)
    requires Traits::is_builtin
  {
    on_sample_.template assign<may_allocate>(std::move(function));
    set_callbacks(true, true);
  }
  /// @endcond

  /// `function(const Sample& key, const SampleInfo&)` is told when an instance is disposed or has no writers
  /// left.
  template <class Function>
  void on_instance_end(Function function) {
    static_assert(detail::enabled<Capability::keys, Function>,
                  "this program has no instances: add `keys` to RTPSKIT_CAPABILITIES");
    on_instance_.template assign<may_allocate>(std::move(function));
    set_callbacks(bool{on_sample_}, bool{on_instance_});
  }

  /// `function(const MatchEvent&)`.
  template <class Function>
  void on_match(Function function) {
    RTPSKIT_REQUIRE(status_callbacks, Function);
    on_match_.template assign<may_allocate>(std::move(function));
  }

  /// `function(const Mismatch&)`, once for each writer that is kept away by its type or QoS.
  template <class Function>
  void on_mismatch(Function function) {
    RTPSKIT_REQUIRE(status_callbacks, Function);
    on_mismatch_.template assign<may_allocate>(std::move(function));
  }

  /// Removes and returns the oldest that is selected, if there is one.
  std::optional<Received<Sample>> take(const Select& select = {}) {
    static_assert(keeps_samples, "KeepNone keeps nothing to take: use on_sample, or another history");
    static_assert(!BorrowsPayload<Sample>,
                  "this sample type points into its payload, which taking frees: use loan");
    std::optional<Received<Sample>> received;
    if (detail::StoredSample* stored = next_to_take(select)) {
      received = Received<Sample>{{}, detail::ReaderCache::show(*stored)};
      Decoder::restore(*stored, received->sample);
      remove(*stored);
    }
    return received;
  }

  /// Like `take`, but the payload stays where it is until the loan is destroyed, and the sample may point
  /// into it.
  std::optional<Loan<Sample>> loan(const Select& select = {}) {
    static_assert(keeps_samples, "KeepNone keeps nothing to loan: use on_sample, or another history");
    std::optional<Loan<Sample>> loaned;
    if (detail::StoredSample* stored = next_to_take(select)) {
      if constexpr (detail::IsReadInPlace<Sample>) {
        loaned.emplace(*stored);
      } else {
        loaned = Loan<Sample>{{{}, detail::ReaderCache::show(*stored)}, {}};
        Decoder::restore(*stored, loaned->sample);
      }
      if (loaned->info.valid_data) {
        loaned->payload = {*this, loans_, *stored};
      } else {
        remove(*stored);
      }
    }
    return loaned;
  }

  /// Calls `visit(const Sample&, const SampleInfo&)` for all that are selected, oldest first, and leaves them
  /// there. Returns how many. `visit` may take and write, but neither poll, read again nor destroy this
  /// reader.
  template <class Visit>
  std::size_t read(Visit visit, const Select& select = {}) {
    static_assert(keeps_samples, "KeepNone keeps nothing to read: use on_sample, or another history");
    refill();
    // A write in `visit` must read no input, which could replace the sample that is being shown.
    const std::optional<detail::Dispatcher::NonBlocking> scope =
        dispatcher_ != nullptr ? std::optional<detail::Dispatcher::NonBlocking>{std::in_place, *dispatcher_}
                               : std::nullopt;
    before_access();
    std::size_t count = 0;
    cache_->read([&](detail::StoredSample& stored) {
      if (!detail::ReaderCache::is_selected(stored, select)) return;
      ++count;
      if (const detail::InPlace<Sample> in_place{stored.buffer.get()}) {
        visit(*in_place, detail::ReaderCache::show(stored));
        return;
      }
      FreshSample sample{scratch_};
      Decoder::restore(stored, *sample);
      visit(std::as_const(*sample), detail::ReaderCache::show(stored));
    });
    return count;
  }

  /// Takes the next that is selected as soon as there is one, and completes with `Result<Received<Sample>>`.
  template <class Token>
  auto async_take(const Select& select, Token&& token) {
    RTPSKIT_REQUIRE(async_calls, Token);
    // A transport tries a call at once only if it is first in line, which one that selects otherwise need not
    // be.
    if (dispatcher_ != nullptr && !waiting_for_samples_.empty()) dispatcher_->note_events(*this);
    return (*completions_)
        ->template async_retry<Received<Sample>>(
            waiting_for_samples_,
            [this, select]() -> std::optional<Result<Received<Sample>>> {
              if (auto received = take(select)) return *std::move(received);
              if (error() != Error::none) return error();
              return std::nullopt;
            },
            std::forward<Token>(token));
  }

  /// The same, for any sample.
  template <class Token>
  auto async_take(Token&& token) {
    return async_take({}, std::forward<Token>(token));
  }

  /// Empty unless that writer is matched.
  std::optional<ChangeFromWriterStatus> status_from(const Guid& writer, SequenceNumber number) const {
    RTPSKIT_REQUIRE(features, Sample);
    static_assert(
        requires(const detail::Proxy& proxy) { this->protocol.status_of(proxy, number); },
        "only a reliable reader knows what it lacks");
    const detail::Proxy* proxy = dispatcher_ != nullptr ? dispatcher_->router().find(*this, writer) : nullptr;
    if (proxy == nullptr) return std::nullopt;
    return this->protocol.status_of(*proxy, number);
  }

  /// Returns the part of one of its features, through which that feature's own calls are made.
  template <class Feature>
  auto& feature() {
    return features_.template get<Feature>();
  }

 private:
  friend auto& machine_of(Reader& reader) { return reader.protocol; }

  static constexpr bool notes_digests = detail::is_hosted && may_allocate && !keeps_samples &&
                                        (Decoder::stores_keys || detail::HasKeyHashForms<Sample>);

  void deliver(detail::Proxy& from, const detail::IncomingChange& change) override {
    detail::Decoded decoded;
    if constexpr (detail::IsReadInPlace<Sample>) {
      if (const detail::InPlace<Sample> in_place{change.has_sample() ? change.buffer : nullptr}) {
        Decoder::describe(from, change, *in_place, decoded);
        if (SampleInfo info; admit(from, change, decoded, info)) call_back(*in_place, info);
        return;
      }
    }
    typename Scratch::Loan scratch{scratch_};
    constexpr bool needs_hash = keeps_samples || notes_digests;
    if (const Result<> read = Decoder::template decode<needs_hash>(from, change, *scratch, decoded); !read)
      return reject_malformed(from, change, read.error());
    if constexpr (notes_digests) {
      if (!Decoder::resolve(digests_, from, change, *scratch, decoded)) return skip(from, change);
    }
    if (SampleInfo info; admit(from, change, decoded, info)) call_back(*scratch, info);
  }

  void deliver([[maybe_unused]] detail::StoredSample& stored) override {
    if constexpr (keeps_samples) {
      const SampleInfo info = detail::ReaderCache::show(stored);
      if (const detail::InPlace<Sample> in_place{stored.buffer.get()}) {
        remove(stored);
        return call_back(*in_place, info);
      }
      FreshSample sample{scratch_};
      Decoder::restore(stored, *sample);
      if (BorrowsPayload<Sample> && info.valid_data) {
        keep_until_next_report(stored);
      } else {
        remove(stored);
      }
      call_back(*sample, info);
    }
  }

  void call_back(const Sample& sample, const SampleInfo& info) {
    if (info.valid_data || Traits::is_builtin) return on_sample_(sample, info);
    on_instance_(sample, info);
  }

  void describe([[maybe_unused]] EndpointData& data) const override {
    if constexpr (!Traits::is_builtin) {
      this->history_policy.describe(data.qos);
      this->reliability_policy.describe(data.qos);
      data.qos.latency_budget = announced_->latency_budget;
      data.qos.representations = announced_->representations;
      data.expects_inline_qos = announced_->expects_inline_qos;
      describe_names_and_features(data);
    }
  }

  [[no_unique_address]] detail::OnlyWith<Capability::async_calls, detail::Completions<Transport>>
      completions_;
  [[no_unique_address]] detail::OnlyIf<!Traits::is_builtin, detail::AnnouncedReaderOptions> announced_;
  detail::Callback<const Sample&, const SampleInfo&> on_sample_;
  [[no_unique_address]] std::conditional_t<detail::enabled<Capability::keys> && !Traits::is_builtin,
                                           detail::Callback<const Sample&, const SampleInfo&>,
                                           detail::AbsentCallback<const Sample&, const SampleInfo&>>
      on_instance_;
  [[no_unique_address]] Scratch scratch_;
  [[no_unique_address]] std::conditional_t<notes_digests, detail::DigestTable, std::tuple<>> digests_;
  [[no_unique_address]] std::conditional_t<
      keeps_samples,
      LoanedPayload::Ledger<
          std::same_as<detail::PoolIn<typename Traits::Storage, detail::StoredSample, 1>, detail::HeapPool>>,
      std::tuple<>>
      loans_;
  [[no_unique_address]] typename Assembly::FeatureParts features_;
};

}  // namespace rtpskit
