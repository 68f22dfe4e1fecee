#pragma once

// The two storage policies, `Heap` and `Fixed`. Each names the pools and arrays that an endpoint builds its
// history and proxies from.

#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/pool.hpp>
#include <rtpskit/core/slots.hpp>

namespace rtpskit {

/// The room that an endpoint with fixed storage has. Whatever exceeds it is refused and counted.
struct Capacity {
  /// The number of instances at one time. A topic with a key must set it.
  std::size_t instances = 0;
  /// The number of samples in a keep-all history. A keep-last history holds its depth for each instance
  /// instead.
  std::size_t samples = 8;
  /// The size of the longest serialized payload. 0 takes it from the sample type, which must then be bounded.
  std::size_t sample_bytes = 0;
  /// The number of matched endpoints.
  std::size_t matches = 4;
  /// The number of samples that a reliable reader keeps while it waits for an earlier one. Further ones are
  /// dropped, and retransmitted later.
  std::size_t reordered = 2;
  /// The room for the topic and type names together. Each partition adds its length and up to 8 bytes.
  std::size_t name_bytes = 64;
  /// The room of each feature that copies what is announced: `Metadata`, `ContentFilter` and `InlineQos`.
  std::size_t metadata_bytes = 128;
};

/// Storage that grows as needed, up to the endpoint's run-time limits. It needs the capability `heap`.
struct Heap {
  /// @cond INTERNAL
  static constexpr bool is_fixed = false;
  /// These counts limit nothing, since the templates below ignore them.
  static constexpr Capacity capacity{};

  template <std::size_t BlockSize, std::size_t Count>
  using Pool = detail::HeapPool;
  template <class T, std::size_t Size>
  using Slots = detail::HeapSlots<T>;
  /// @endcond
};

/// Storage inside the endpoint itself, so that `sizeof` tells its whole cost.
template <Capacity Room = Capacity{}>
struct Fixed {
  static_assert(Room.samples > 0, "Capacity::samples must be at least 1");

  /// @cond INTERNAL
  static constexpr bool is_fixed = true;
  static constexpr Capacity capacity = Room;

  template <std::size_t BlockSize, std::size_t Count>
  using Pool = detail::FixedPool<BlockSize, Count>;
  template <class T, std::size_t Size>
  using Slots = detail::FixedSlots<T, Size>;
  /// @endcond
};

namespace detail {

template <class S>
concept StoragePolicy = requires {
  { S::is_fixed } -> std::convertible_to<bool>;
  { S::capacity } -> std::convertible_to<Capacity>;
  requires std::derived_from<typename S::template Pool<8, 1>, Pool>;
  requires std::derived_from<typename S::template Slots<int, 1>, Slots<int>>;
};

/// `PoolIn` and `SlotsIn` spare dependent code the keywords `typename` and `template`.
template <class Storage, class Node, std::size_t Count, std::size_t Trailing = 0>
using PoolIn = typename Storage::template Pool<sizeof(Node) + Trailing, Count>;
template <bool IsUsed, class AnyPool>
using PoolIf = std::conditional_t<IsUsed, AnyPool, NoPool>;
template <class Storage, class T, std::size_t Size>
using SlotsIn = typename Storage::template Slots<T, Size>;

}  // namespace detail
}  // namespace rtpskit
