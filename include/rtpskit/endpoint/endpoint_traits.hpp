#pragma once

// What follows at compile time from an endpoint's sample type and history policy: the sizes of its storage,
// its default limits, and the refusal of combinations that cannot work.

#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/history/history_policy.hpp>
#include <string_view>

namespace rtpskit::detail {

[[gnu::always_inline]] constexpr HistoryLimits bounded(HistoryLimits limits, std::size_t samples,
                                                       std::size_t instances) {
  limits.max_samples = std::min(limits.max_samples, samples);
  limits.max_instances = std::min(limits.max_instances, instances);
  return limits;
}

/// What a policy without settings announces, to refuse at compile time what cannot work.
template <class Policy>
constexpr Qos fixed_qos() {
  Qos qos;
  if constexpr (requires { Policy::describe(qos); }) Policy::describe(qos);
  return qos;
}

/// The sizes and defaults that follow from a sample type and a history policy. Features get it too.
template <class SampleType, class History>
struct EndpointTraits {
  using Sample = SampleType;
  using HistorySettings = History;
  static_assert(Serializable<Sample>,
                "this sample type has no codec: describe it with BOOST_DESCRIBE_STRUCT, or specialize "
                "rtpskit::Codec");

  using Storage = typename History::Storage;
  static constexpr Capacity capacity = Storage::capacity;

  static_assert(!Storage::is_fixed || capacity.sample_bytes != 0 || max_payload_size<Sample> != unlimited,
                "fixed storage needs a bound on this sample type: set Capacity::sample_bytes, or use "
                "BoundedString and BoundedSequence");

  /// Discovery sizes its own endpoints, which have no names and may have no matches.
  static constexpr bool is_builtin = requires { typename Codec<Sample>::Builtin; };
  static_assert(is_builtin || !Keyed<Sample> || enabled<Capability::keys>,
                "this sample type has a key: add `keys` to RTPSKIT_CAPABILITIES");
  static_assert(Storage::is_fixed || enabled<Capability::heap>,
                "this history is on the heap: give it Fixed<...>, or add `heap` to RTPSKIT_CAPABILITIES");
  static_assert(is_builtin || capacity.matches > 0,
                "this endpoint could match nothing: raise Capacity::matches");
  static_assert(is_builtin || capacity.name_bytes >= 2,
                "the topic and type names need room: raise Capacity::name_bytes");
  static_assert(capacity.sample_bytes == 0 || capacity.sample_bytes >= min_payload_size<Sample>,
                "no sample of this type is that small: raise Capacity::sample_bytes, or leave it out");

  static constexpr bool may_replace = fixed_qos<History>().history != HistoryKind::keep_all;
  static constexpr std::size_t samples = History::fixed_samples;
  static constexpr std::size_t instances = samples == 0                         ? 0
                                           : Keyed<Sample> && Storage::is_fixed ? capacity.instances
                                                                                : 1;
  static_assert(samples == 0 || instances > 0,
                "fixed storage for a topic with a key needs to know how many keys: set Capacity::instances");

  /// The longest payload in fixed storage, with the padding that the wire adds. 0 on the heap.
  static constexpr std::size_t sample_bytes =
      !Storage::is_fixed
          ? 0
          : align_up(capacity.sample_bytes != 0 ? capacity.sample_bytes : max_payload_size<Sample>, 4);

  /// What a pool sets aside behind a change.
  static constexpr std::size_t change_bytes(std::size_t annex_bytes) {
    return align_up(sample_bytes, Pool::alignment) + annex_bytes;
  }

  static std::string_view type_name(std::string_view chosen) {
    if constexpr (requires { Topic<Sample>::type_name; }) {
      if (chosen.empty()) return Topic<Sample>::type_name;
    }
    return chosen;
  }

  static constexpr std::size_t max_sample_bytes(std::size_t chosen) {
    // DATA_FRAG has 32 bits for the size, and sums of sizes must fit a 32-bit size_t.
    return std::min(chosen, Storage::is_fixed ? sample_bytes : std::size_t{1} << 30U);
  }

  [[gnu::always_inline]] static constexpr HistoryLimits limits(const HistoryLimits& chosen, bool keeps_all,
                                                               std::size_t default_bytes) {
    constexpr bool is_bounded = Storage::is_fixed && samples > 0;
    HistoryLimits limits =
        bounded(chosen, is_bounded ? samples : unlimited, is_bounded ? instances : unlimited);
    if (is_bounded) return limits;
    // The depth alone bounds a keep-last history only if it has one instance.
    if ((keeps_all || Keyed<Sample>)&&limits.max_samples == unlimited && limits.max_bytes == unlimited)
      limits.max_bytes = keeps_all ? default_bytes : keep_last_bytes;
    if (limits.max_instances == unlimited) limits.max_instances = default_max_instances;
    return limits;
  }

  /// Others decide the size of what a reader is sent, so its bytes are always bounded.
  [[gnu::always_inline]] static constexpr HistoryLimits reader_limits(const HistoryLimits& chosen,
                                                                      bool keeps_all) {
    HistoryLimits all = limits(chosen, keeps_all, std::size_t{64} << 20U);
    if (!Storage::is_fixed && all.max_samples == unlimited && all.max_bytes == unlimited)
      all.max_bytes = keep_last_bytes;
    return all;
  }

 private:
  static constexpr std::size_t keep_last_bytes = std::size_t{1} << 30U;
};

/// The room for an endpoint's names. A built-in endpoint has none.
template <class Traits>
struct NameStorage {
  Slots<std::uint8_t>* get() { return &slots; }
  SlotsIn<typename Traits::Storage, std::uint8_t, Traits::capacity.name_bytes> slots;
};

template <class Traits>
  requires Traits::is_builtin
struct NameStorage<Traits> {
  static Slots<std::uint8_t>* get() { return nullptr; }
};

/// What these policies announce. Inlined, it leaves only the constants that the caller reads.
template <class History, class Reliability>
[[gnu::always_inline]] constexpr Qos qos_of(const History& history, const Reliability& reliability) {
  Qos qos;
  history.describe(qos);
  reliability.describe(qos);
  return qos;
}

}  // namespace rtpskit::detail
