#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <rtpskit/core/capabilities.hpp>
#include <rtpskit/core/time.hpp>
#include "../unit/personality.hpp"

/// What participants and endpoints are made from, and what the manual then promises of them.
namespace simulator {

using rtpskit::Capability;
using rtpskit::Duration;
using rtpskit::Instant;

/// The simulator is built with all capabilities, and again with only those of `peer`.
template <Capability Wanted>
inline constexpr bool has = rtpskit::detail::enabled<Wanted>;

enum class Protocol : std::uint8_t {
  reliable,
  reliable_pull,
  stateless_reliable,
  stateless_reliable_pull,
  best_effort,
  stateless_best_effort,
  hybrid,
};

/// `fixed` storage has fragmentation, and those after it are fixed storage without. A `deep` history holds
/// more samples than the smallest program's sets can name, and a `large` one so many bytes that it has flow
/// control.
enum class Build : std::uint8_t { heap, multicast, fixed, tiny, deep, large };

struct Kind {
  Protocol protocol;
  Build build;
};

// Each is one instantiation, so these lists decide how long the simulator takes to compile.
inline constexpr auto writer_kinds = [] {
  if constexpr (has<Capability::hosted>) {
    return std::array{
        Kind{Protocol::reliable, Build::heap},
        Kind{Protocol::reliable, Build::multicast},
        Kind{Protocol::reliable, Build::fixed},
        Kind{Protocol::reliable, Build::tiny},
        Kind{Protocol::reliable_pull, Build::heap},
        Kind{Protocol::stateless_reliable, Build::multicast},
        Kind{Protocol::stateless_reliable, Build::fixed},
        Kind{Protocol::stateless_reliable_pull, Build::heap},
        Kind{Protocol::best_effort, Build::multicast},
        Kind{Protocol::best_effort, Build::fixed},
        Kind{Protocol::stateless_best_effort, Build::multicast},
    };
  } else {
    return std::array{
        Kind{Protocol::reliable, Build::tiny},    Kind{Protocol::reliable, Build::deep},
        Kind{Protocol::reliable, Build::large},   Kind{Protocol::stateless_reliable, Build::deep},
        Kind{Protocol::best_effort, Build::deep}, Kind{Protocol::stateless_best_effort, Build::tiny},
    };
  }
}();
inline constexpr auto reader_kinds = [] {
  if constexpr (has<Capability::hosted>) {
    return std::array{
        Kind{Protocol::reliable, Build::heap},
        Kind{Protocol::reliable, Build::multicast},
        Kind{Protocol::reliable, Build::fixed},
        Kind{Protocol::reliable, Build::tiny},
        Kind{Protocol::best_effort, Build::multicast},
        Kind{Protocol::best_effort, Build::fixed},
        Kind{Protocol::stateless_best_effort, Build::heap},
        Kind{Protocol::hybrid, Build::heap},
    };
  } else {
    return std::array{
        Kind{Protocol::reliable, Build::tiny},
        Kind{Protocol::reliable, Build::deep},
        Kind{Protocol::best_effort, Build::deep},
        Kind{Protocol::hybrid, Build::tiny},
    };
  }
}();

struct Room {
  std::size_t instances;
  std::size_t samples;
  std::size_t sample_bytes;
  std::size_t matches;
  std::size_t reordered = 2;
};

inline constexpr std::size_t no_limit = SIZE_MAX;
inline constexpr std::uint32_t key_count = has<Capability::keys> ? 4 : 1;
inline constexpr std::uint32_t longest_filling_ever = 500'000;
inline constexpr std::size_t fixed_peers = 4;
inline constexpr std::size_t fixed_endpoints = 3;
inline constexpr std::size_t hybrid_table = 8;
inline constexpr std::size_t stock_buffer_size = 212'992;

constexpr Room room_of(Build build) {
  if (build == Build::fixed) return {key_count, 8, 4096, 4};
  if (build == Build::tiny) return {2, 4, 256, 2};
  if (build == Build::deep) return {key_count, 100, 256, 4, 40};
  if (build == Build::large) return {key_count, 50, 1024, 4};
  return {no_limit, no_limit, no_limit, no_limit};
}

struct ParticipantPlan {
  bool is_fixed = false;
  /// Without it, it announces itself to each of the `hosts`.
  bool multicast = true;
  bool wall_clock = true;
  std::uint32_t hosts = 0;
  Duration lease{};
  Duration announcement_period{};
  Duration heartbeat_period{};
  Duration response_delay{};
  Duration retry_period{};
  // These three are those of `SimulatedOptions`.
  bool own_process = false;
  bool reads_like_udp = false;
  std::size_t receive_buffer_size = no_limit;
  /// The implementation that it passes for.
  Personality as = personality::rtpskit;
};

struct EndpointPlan {
  bool writes = false;
  /// Into `writer_kinds` or `reader_kinds`.
  std::size_t kind_index = 0;
  std::uint32_t topic = 0;
  /// One bit for the default partition, and one for another.
  std::uint32_t partitions = 1;
  /// Empty keeps all.
  std::optional<std::uint32_t> depth{};
  bool durable = false;
  std::size_t max_samples = no_limit;
  std::size_t max_instances = no_limit;
  std::size_t max_bytes = no_limit;
  std::size_t max_sample_bytes = std::size_t{1} << 20U;
  /// The heartbeat period or the request retry period, and then the same for NACKs or HEARTBEATs.
  Duration period{};
  Duration response_delay{};
  Duration suppression{};

  // Of a writer.
  bool xcdr2 = false;
  std::uint32_t keys = 1;
  std::uint32_t longest_filling = 0;
  Duration max_blocking_time = std::chrono::milliseconds{100};
  Duration linger = std::chrono::seconds{1};
  Duration reader_retention = std::chrono::minutes{5};

  // Of a reader.
  /// It has no callback, so its samples wait until they are taken.
  bool is_slow = false;
  bool expects_inline_qos = false;
  bool ignores_own_participant = false;
  std::size_t max_reorder_bytes = std::size_t{1} << 24U;

  Kind kind() const { return writes ? writer_kinds.at(kind_index) : reader_kinds.at(kind_index); }
  Room room() const { return room_of(kind().build); }
  bool is_reliable() const { return kind().protocol < Protocol::best_effort; }
  bool hears_acknowledgements() const { return kind().protocol <= Protocol::reliable_pull; }
  bool is_stateless_reliable() const { return is_reliable() && !hears_acknowledgements(); }
  /// What it sends for one reader may then reach that reader's neighbours too.
  bool addresses_locators() const {
    return is_stateless_reliable() || kind().protocol == Protocol::stateless_best_effort ||
           kind().build == Build::multicast;
  }
  bool has_room_for_all_keys() const { return std::min(max_instances, room().instances) >= key_count; }

  /// Without features, a sample of an instance that there is no room for still reaches a callback.
  bool may_reject_instances() const {
    return !has_room_for_all_keys() && (is_slow || kind().build == Build::multicast);
  }

  /// The sample's other fields and the encapsulation take 20 bytes, and the wire pads to four.
  bool fits(std::uint32_t filling) const {
    return (filling + 20 + 3) / 4 * 4 <= std::min(max_sample_bytes, room().sample_bytes);
  }
};

}  // namespace simulator
