#pragma once

#include <concepts>
#include <rtpskit/core/storage.hpp>
#include <rtpskit/qos/qos.hpp>
#include <type_traits>

namespace rtpskit {

/// Run-time bounds of a history. Fixed storage lowers them to its capacity.
struct HistoryLimits {
  std::size_t max_samples = unlimited;
  std::size_t max_instances = unlimited;
  /// Payloads and bookkeeping. An empty history takes any one sample. Where nothing else bounds a keep-all
  /// history, this becomes 4 MiB for a volatile writer and 64 MiB otherwise.
  std::size_t max_bytes = unlimited;
};

/// A history, just before a new sample would join it.
struct Occupancy {
  std::size_t samples = 0;
  std::size_t samples_of_instance = 0;
  std::size_t bytes = 0;
  /// The new sample would pass a limit.
  bool full = false;
};

/// After a replacement the policy is asked again, unless there was nothing to replace, which refuses.
enum class Admission : std::uint8_t { accept, replace_oldest_of_instance, replace_oldest, refuse };

/// What is kept, where, and what happens when it is full.
template <class H>
concept HistoryPolicy = StoragePolicy<typename H::Storage> && requires(Qos& qos, const Occupancy& occupancy) {
  // How many samples fixed storage sets aside.
  { H::fixed_samples } -> std::convertible_to<std::size_t>;
  // Sets the history and durability that are announced.
  H::describe(qos);
  { H::admit(occupancy) } -> std::same_as<Admission>;
};

/// A writer forgets what its readers have, and a reader asks for nothing older than itself. The default.
struct Volatile {
  static constexpr DurabilityKind durability = DurabilityKind::volatile_;
};

/// A writer keeps its history for readers that come later, and a reader asks for it.
struct TransientLocal {
  static constexpr DurabilityKind durability = DurabilityKind::transient_local;
};

namespace detail {

template <class Option>
concept DurabilityOption = std::same_as<Option, Volatile> || std::same_as<Option, TransientLocal>;

template <class... Options>
struct StorageAmong : std::type_identity<Heap> {};
template <class First, class... Rest>
struct StorageAmong<First, Rest...>
    : std::conditional_t<StoragePolicy<First>, std::type_identity<First>, StorageAmong<Rest...>> {};

/// A durability and a storage, each optional, in either order.
template <class... Options>
struct HistoryOptions {
  static_assert(((DurabilityOption<Options> || StoragePolicy<Options>)&&...) &&
                    (0 + ... + int{DurabilityOption<Options>}) <= 1 &&
                    (0 + ... + int{StoragePolicy<Options>}) <= 1,
                "a history takes at most one of Volatile and TransientLocal, and one of Heap and Fixed<...>");

  using Storage = typename StorageAmong<Options...>::type;
  static constexpr DurabilityKind durability =
      std::conditional_t<(std::same_as<Options, TransientLocal> || ...), TransientLocal,
                         Volatile>::durability;
};

}  // namespace detail

/// The newest `Depth` samples of each instance. A new one replaces the oldest, delivered or not.
template <std::uint32_t Depth, class... Options>
struct KeepLast {
  static_assert(Depth >= 1, "KeepLast needs a depth of at least 1");

  using Storage = typename detail::HistoryOptions<Options...>::Storage;
  static constexpr std::size_t fixed_samples = Depth * Storage::capacity.instances;

  static constexpr void describe(Qos& qos) {
    qos.history = HistoryKind::keep_last;
    qos.depth = Depth;
    qos.durability = detail::HistoryOptions<Options...>::durability;
  }

  static constexpr Admission admit(const Occupancy& history) {
    if (history.samples_of_instance >= Depth) return Admission::replace_oldest_of_instance;
    return history.full ? Admission::refuse : Admission::accept;
  }
};

/// Every sample, until it is delivered or taken. When it is full it refuses; it never drops.
template <class... Options>
struct KeepAll {
  using Storage = typename detail::HistoryOptions<Options...>::Storage;
  static constexpr std::size_t fixed_samples = Storage::capacity.samples;

  static constexpr void describe(Qos& qos) {
    qos.history = HistoryKind::keep_all;
    qos.durability = detail::HistoryOptions<Options...>::durability;
  }

  static constexpr Admission admit(const Occupancy& history) {
    return history.full ? Admission::refuse : Admission::accept;
  }
};

/// For readers: changes go straight to the callbacks, and neither samples nor instances take any memory.
template <class... Options>
struct KeepNone : KeepAll<Options...> {
  static constexpr std::size_t fixed_samples = 0;
};

}  // namespace rtpskit
