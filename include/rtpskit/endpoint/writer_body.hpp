#pragma once

// The storage, machine and features of a `Writer`, which is a handle to them.

#include <memory>
#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/endpoint/endpoint_traits.hpp>
#include <rtpskit/reliability/reliability_policy.hpp>

namespace rtpskit::detail {

/// A base of `WriterBody`, so that it exists before the core that refers to it.
template <class Sample, class History, class Reliability, class... Features>
struct WriterAssembly {
  using Traits = EndpointTraits<Sample, History>;
  using Storage = typename Traits::Storage;
  using AllFeatures = WriterFeatures<Traits, typename Reliability::Writer, Features...>;
  using Protocol = typename AllFeatures::Protocol;
  using FeatureParts = WriterParts<Traits, AllFeatures>;
  static_assert(has_writer_instances || !Traits::is_builtin || !Keyed<Sample> || !Traits::may_replace ||
                    Traits::instances == 1,
                "this built-in topic replaces samples by key: add `keys` to RTPSKIT_CAPABILITIES");
  static_assert(is_push_mode<Reliability> || enabled<Capability::pull_mode>,
                "this policy pulls: add `pull_mode` to RTPSKIT_CAPABILITIES");
  static_assert(fixed_qos<Reliability>().reliability != ReliabilityKind::reliable ||
                    enabled<Capability::receiving>,
                "a reliable writer needs input: add `receiving` to RTPSKIT_CAPABILITIES");

  RTPSKIT_INLINE WriterAssembly(const WriterOptions& options, const History& history,
                                const Reliability& reliability)
      : history_policy{history},
        reliability_policy{reliability},
        cache{{changes, instances, buckets},
              index,
              AdmissionRule{history_policy},
              Traits::limits(options.limits, qos().history == HistoryKind::keep_all,
                             std::size_t{is_durable() ? 64U : 4U} << 20U),
              is_durable() || Protocol::retains_history},
        protocol{WriterContext{cache, proxies, options.timing, KeyTravelsAsHash<Sample>,
                               is_push_mode<Reliability>}} {}

  [[gnu::always_inline]] Qos qos() const { return qos_of(history_policy, reliability_policy); }
  bool is_durable() const { return qos().durability != DurabilityKind::volatile_; }

  [[no_unique_address]] History history_policy;
  [[no_unique_address]] Reliability reliability_policy;
  PoolIn<Storage, CacheChange, Traits::samples + FeatureParts::spare_changes,
         Traits::change_bytes(FeatureParts::change_bytes)>
      changes;
  [[no_unique_address]] PoolIf<has_writer_instances, PoolIn<Storage, WriterInstance, Traits::instances>>
      instances;
  [[no_unique_address]] BucketsIn<Storage, Traits::instances> buckets;
  [[no_unique_address]] std::conditional_t<
      WriterCache::has_index,
      SlotsIn<Storage, WriterCache::Entry, WriterCache::entries_for(Traits::samples + FeatureParts::markers)>,
      UnusedSlots>
      index;
  typename Storage::template Pool<align_up(Protocol::block_size, Pool::alignment) + FeatureParts::match_bytes,
                                  Protocol::blocks_per_match * Traits::capacity.matches>
      proxies;
  [[no_unique_address]] NameStorage<Traits> names;
  WriterCache cache;
  Protocol protocol;
};

template <class Sample, class History, class Reliability, class... Features>
class WriterBody final : public WriterAssembly<Sample, History, Reliability, Features...>, public WriterCore {
  using Assembly = WriterAssembly<Sample, History, Reliability, Features...>;

 public:
  using Traits = typename Assembly::Traits;

  template <class Transport, class... Settings>
  RTPSKIT_INLINE WriterBody(ParticipantBase<Transport>& participant, std::string_view topic_name,
                            const WriterOptions& options, Settings&... settings)
      : Assembly{options, setting<History>(settings...), setting<Reliability>(settings...)},
        WriterCore{this->cache, this->protocol, Traits::max_sample_bytes(options.max_sample_bytes)},
        representation{options.representation.value_or(default_representation<Sample>)},
        features{HostOn<WriterHost, Transport, History, typename Assembly::Protocol>{
                     WriterHost{*this}, participant, this->history_policy, this->protocol},
                 options, settings...},
        transcoder_{WriterHost{*this}, representation, options} {
    const bool keeps_all = this->qos().history == HistoryKind::keep_all;
    if (Keyed<Sample> && !keeps_all) this->cache.keep_disposed(max_disposed);
    this->set_type_source(type_source_of<Sample>(options.type));
    const std::string_view subject =
        open(participant.dispatcher(), this->names.get(),
             {topic_name, Traits::type_name(options.type_name),
              std::span<const std::string_view>(options.partitions), options.entity_id,
              Keyed<Sample> ? EntityKind::writer_with_key : EntityKind::writer_no_key},
             options,
             Assembly::Protocol::retains_history && keeps_all ? Error::stateless_keep_all
             : Traits::is_builtin                             ? Error::none
                                                              : check(this->qos(), options));
    participant.raise(error(), subject);
  }

  WriterBody(const WriterBody&) = delete;
  WriterBody& operator=(const WriterBody&) = delete;
  ~WriterBody() { close(); }

  Representation representation;
  [[no_unique_address]] typename Assembly::FeatureParts features;

 private:
  /// How many disposed instances a durable keep-last history keeps for late readers.
  static constexpr std::size_t max_disposed = 10'000;

  void describe(EndpointData& data) const override {
    // Built-in endpoints are never announced.
    if constexpr (Traits::is_builtin) return;
    this->history_policy.describe(data.qos);
    this->reliability_policy.describe(data.qos);
    data.qos.representations = representation;
    describe_names_and_features(data);
  }

  [[no_unique_address]] TranscoderFor<Traits> transcoder_;
};

/// Holds a body inside the handle.
template <class Body,
          bool CanOutliveHandle = is_hosted && !Body::Traits::Storage::is_fixed && !Body::Traits::is_builtin>
class WriterBodyHolder {
 public:
  template <class... Arguments>
  explicit WriterBodyHolder(Arguments&... arguments) : body_{arguments...} {}
  Body* operator->() const { return &body_; }

 private:
  mutable Body body_;
};

/// Holds a body on the heap, from where its participant may take it over to linger.
template <class Body>
class WriterBodyHolder<Body, true> {
 public:
  template <class... Arguments>
  explicit WriterBodyHolder(Arguments&... arguments) : body_{new Body{arguments...}} {}
  WriterBodyHolder(const WriterBodyHolder&) = delete;
  WriterBodyHolder& operator=(const WriterBodyHolder&) = delete;
  ~WriterBodyHolder() {
    if (!body_->hand_over(&destroy)) destroy(*body_);
  }

  Body* operator->() const { return body_; }

 private:
  static void destroy(Endpoint& body) { delete &static_cast<Body&>(body); }

  Body* body_;
};

}  // namespace rtpskit::detail
