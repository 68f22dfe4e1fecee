#pragma once

// The history policies: KEEP_LAST and KEEP_ALL of DDS 1.4 §2.2.3.18, each with a durability and a storage. A
// policy holds no samples. The cache asks it about each new one, and it accepts, replaces or refuses.

#include <concepts>
#include <rtpskit/core/storage.hpp>
#include <rtpskit/qos/qos.hpp>
#include <type_traits>

namespace rtpskit {

/// Bounds the instances of a history on the heap, so that ever new keys cannot take all memory.
inline constexpr std::size_t default_max_instances = std::size_t{1} << 20U;

/// Run-time bounds of a history. Fixed storage lowers them to its capacity.
struct HistoryLimits {
  /// The most samples of all instances together.
  std::size_t max_samples = unlimited;
  /// On the heap, `unlimited` becomes `default_max_instances`.
  std::size_t max_instances = unlimited;
  /// The most samples of one instance. It must not be below a keep-last depth.
  std::size_t max_samples_per_instance = unlimited;
  /// Payloads and bookkeeping. An empty history takes any one sample. Where nothing else bounds a keep-all
  /// history, this becomes 4 MiB for a volatile writer and 64 MiB otherwise; for keep-last, 1 GiB.
  std::size_t max_bytes = unlimited;
};

namespace detail {

/// A history, just before a new sample would join it.
struct Occupancy {
  std::size_t samples = 0;
  std::size_t samples_of_instance = 0;
  std::size_t bytes = 0;
  /// Of the new sample's payload.
  std::size_t incoming_bytes = 0;
  /// The new sample would pass a limit.
  bool full = false;
};

/// After a replacement the policy is asked again, unless there was nothing to replace, which refuses.
/// `refuse` means that there is no room yet, and `discard` that the sample is not wanted at all.
enum class Admission : std::uint8_t { accept, replace_oldest_of_instance, replace_oldest, refuse, discard };

}  // namespace detail

/// What is kept, where, and what happens when it is full.
template <class H>
concept HistoryPolicy = detail::StoragePolicy<typename H::Storage> &&
                        requires(const H policy, Qos& qos, const detail::Occupancy& occupancy) {
                          // How many samples fixed storage sets aside.
                          { H::fixed_samples } -> std::convertible_to<std::size_t>;
                          // Sets the history and durability that are announced.
                          policy.describe(qos);
                          { policy.admit(occupancy) } -> std::same_as<detail::Admission>;
                        };

namespace detail {

/// A history policy's `admit`, as a cache calls it. It borrows the policy.
class AdmissionRule {
 public:
  template <class Policy>
  explicit AdmissionRule(const Policy& policy)
      : policy_{&policy}, admit_{[](const void* of, const Occupancy& history) {
          return static_cast<const Policy*>(of)->admit(history);
        }} {}

  Admission operator()(const Occupancy& history) const { return admit_(policy_, history); }

 private:
  const void* policy_;
  Admission (*admit_)(const void*, const Occupancy&);
};

}  // namespace detail

/// A writer forgets what its readers have, and a reader asks for nothing older than itself. The default.
struct Volatile {
  /// The kind that is announced.
  static constexpr DurabilityKind durability = DurabilityKind::volatile_;
};

/// A writer keeps its history for readers that come later, and a reader asks for it.
struct TransientLocal {
  /// The kind that is announced.
  static constexpr DurabilityKind durability = DurabilityKind::transient_local;
};

/// For readers, which then match only writers of another implementation that keep samples beyond their own
/// life.
struct Transient {
  /// The kind that is announced.
  static constexpr DurabilityKind durability = DurabilityKind::transient;
};
/// As `Transient`, but the writer must keep its samples on disk.
struct Persistent {
  /// The kind that is announced.
  static constexpr DurabilityKind durability = DurabilityKind::persistent;
};

namespace detail {

template <class Option>
concept DurabilityOption = std::same_as<decltype(Option::durability), const DurabilityKind>;

template <class Option>
inline constexpr DurabilityKind durability_of = DurabilityKind::volatile_;
template <DurabilityOption Option>
inline constexpr DurabilityKind durability_of<Option> = Option::durability;

template <class... Options>
struct StorageAmong : std::type_identity<Heap> {};
template <class First, class... Rest>
struct StorageAmong<First, Rest...>
    : std::conditional_t<StoragePolicy<First>, std::type_identity<First>, StorageAmong<Rest...>> {};

/// A durability and a storage, each optional, in either order.
template <class... Options>
struct HistoryOptions {
  static constexpr std::size_t durabilities = (0U + ... + (DurabilityOption<Options> ? 1U : 0U));
  static constexpr std::size_t storages = (0U + ... + (StoragePolicy<Options> ? 1U : 0U));
  static_assert(
      durabilities <= 1 && storages <= 1 && durabilities + storages == sizeof...(Options),
      "a history takes at most one durability, such as TransientLocal, and one of Heap and Fixed<...>");

  using Storage = typename StorageAmong<Options...>::type;
  static constexpr DurabilityKind durability =
      std::max({DurabilityKind::volatile_, durability_of<Options>...});
};

}  // namespace detail

/// The newest `Depth` samples of each instance. A new one replaces the oldest, delivered or not.
template <std::uint32_t Depth, class... Options>
struct KeepLast {
  static_assert(Depth >= 1, "KeepLast needs a depth of at least 1");

  /// `Heap`, or the `Fixed` among the options.
  using Storage = typename detail::HistoryOptions<Options...>::Storage;
  /// How many samples fixed storage sets aside.
  static constexpr std::size_t fixed_samples = Depth * std::max(Storage::capacity.instances, std::size_t{1});

  /// Sets the history and the durability that are announced.
  static constexpr void describe(Qos& qos) {
    qos.history = HistoryKind::keep_last;
    qos.depth = Depth;
    qos.durability = detail::HistoryOptions<Options...>::durability;
  }

  /// Decides whether a new sample joins, replaces another, or is refused.
  static constexpr detail::Admission admit(const detail::Occupancy& history) {
    if (history.samples_of_instance >= Depth) return detail::Admission::replace_oldest_of_instance;
    return history.full ? detail::Admission::refuse : detail::Admission::accept;
  }
};

/// Every sample, until it is delivered or taken. When it is full it refuses; it never drops.
template <class... Options>
struct KeepAll {
  /// `Heap`, or the `Fixed` among the options.
  using Storage = typename detail::HistoryOptions<Options...>::Storage;
  /// How many samples fixed storage sets aside.
  static constexpr std::size_t fixed_samples = Storage::capacity.samples;

  /// Sets the history and the durability that are announced.
  static constexpr void describe(Qos& qos) {
    qos.history = HistoryKind::keep_all;
    qos.durability = detail::HistoryOptions<Options...>::durability;
  }

  /// Decides whether a new sample joins, replaces another, or is refused.
  static constexpr detail::Admission admit(const detail::Occupancy& history) {
    return history.full ? detail::Admission::refuse : detail::Admission::accept;
  }
};

/// For readers: changes go straight to the callbacks, and neither samples nor instances take any memory.
template <class... Options>
struct KeepNone : KeepAll<Options...> {
  /// How many samples fixed storage sets aside.
  static constexpr std::size_t fixed_samples = 0;
};

/// Keep-last or keep-all, and the durability, as chosen when the endpoint is made.
template <detail::StoragePolicy Where = Heap>
struct BasicRuntimeHistory {
  /// Keep-last or keep-all.
  HistoryKind kind = HistoryKind::keep_last;
  /// The samples of each instance that keep-last keeps.
  std::uint32_t depth = 1;
  /// The durability that is offered or requested.
  DurabilityKind durability = DurabilityKind::volatile_;

  /// `Heap` or `Fixed`.
  using Storage = Where;
  /// How many samples fixed storage sets aside.
  static constexpr std::size_t fixed_samples = Storage::capacity.samples;

  /// Sets the history and the durability that are announced.
  constexpr void describe(Qos& qos) const {
    qos.history = kind;
    if (kind == HistoryKind::keep_last) qos.depth = depth;
    qos.durability = durability;
  }

  /// Decides whether a new sample joins, replaces another, or is refused.
  constexpr detail::Admission admit(const detail::Occupancy& history) const {
    const bool replaces = kind == HistoryKind::keep_last && history.samples_of_instance >= depth;
    return replaces ? detail::Admission::replace_oldest_of_instance : KeepAll<>::admit(history);
  }
};

/// A history on the heap that is chosen at run time.
using RuntimeHistory = BasicRuntimeHistory<>;

}  // namespace rtpskit
