#pragma once

#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/pool.hpp>
#include <rtpskit/core/slots.hpp>

namespace rtpskit {

/// What an endpoint with fixed storage has room for. A surplus is refused and counted.
struct Capacity {
  /// Keys at one time. A topic with a key must state it.
  std::size_t instances = 0;
  /// Of a keep-all history. Keep-last holds its depth for each instance.
  std::size_t samples = 8;
  /// The longest serialized payload. 0 takes it from the sample type, which must then be bounded.
  std::size_t sample_bytes = 0;
  /// Matched endpoints.
  std::size_t matches = 4;
  /// Samples that a reliable reader keeps while it waits for an earlier one. Others are sent again.
  std::size_t reordered = 2;
  /// The topic and type names together; each partition adds its length and up to 8.
  std::size_t name_bytes = 64;
  /// For each of the features that copy what is announced: `Metadata`, `ContentFilter` and `InlineQos`.
  std::size_t metadata_bytes = 128;
};

/// Storage that grows with need, up to the endpoint's run-time limits.
struct Heap {
  static constexpr bool is_fixed = false;
  /// Traits nothing: the templates below ignore their counts.
  static constexpr Capacity capacity{};

  template <std::size_t BlockSize, std::size_t Count>
  using Pool = detail::HeapPool;
  template <class T, std::size_t Size>
  using Slots = detail::HeapSlots<T>;
};

/// Storage inside the endpoint itself, so that `sizeof` tells its whole cost.
template <Capacity Room = Capacity{}>
struct Fixed {
  static_assert(Room.samples > 0, "Capacity::samples must be at least 1");

  static constexpr bool is_fixed = true;
  static constexpr Capacity capacity = Room;

  template <std::size_t BlockSize, std::size_t Count>
  using Pool = detail::FixedPool<BlockSize, Count>;
  template <class T, std::size_t Size>
  using Slots = detail::FixedSlots<T, Size>;
};

namespace detail {

template <class S>
concept StoragePolicy = requires {
  { S::is_fixed } -> std::convertible_to<bool>;
  { S::capacity } -> std::convertible_to<Capacity>;
  requires std::derived_from<typename S::template Pool<8, 1>, Pool>;
  requires std::derived_from<typename S::template Slots<int, 1>, Slots<int>>;
};

/// Shorthands that spare dependent code its `typename` and `template`.
template <class Storage, class Node, std::size_t Count, std::size_t Trailing = 0>
using PoolIn = typename Storage::template Pool<sizeof(Node) + Trailing, Count>;
template <class Storage, class T, std::size_t Size>
using SlotsIn = typename Storage::template Slots<T, Size>;

}  // namespace detail
}  // namespace rtpskit
