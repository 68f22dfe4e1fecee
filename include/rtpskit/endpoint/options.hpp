#pragma once

// The run-time options of writers and readers.

#include <optional>
#include <rtpskit/core/bounded.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/history/history_policy.hpp>
#include <rtpskit/reliability/timing.hpp>
#include <string_view>

namespace rtpskit {

namespace xtypes {
struct Type;
}

/// The names of up to 16 partitions. They are copied.
using PartitionNames = BoundedSequence<std::string_view, 16>;

namespace detail {

template <class... Use>
struct NeedsPartitions {
  RTPSKIT_REQUIRE(partitions, Use...);
};

template <class... Use>
struct NeedsTimestamps {
  RTPSKIT_REQUIRE(timestamps, Use...);
};

/// The source timestamp that a write may be given.
using TimestampArgument = std::conditional_t<has_timestamps, std::optional<Timestamp>,
                                             UnavailableOption<std::optional<Timestamp>, NeedsTimestamps>>;

inline const std::optional<Timestamp>& timestamp_in(const std::optional<Timestamp>& given) { return given; }
inline AlwaysEmpty<Timestamp> timestamp_in(
    UnavailableOption<std::optional<Timestamp>, NeedsTimestamps> /*none*/) {
  return {};
}

using PartitionsOption =
    std::conditional_t<enabled<Capability::partitions>, PartitionNames,
                       UnavailableOption<std::span<const std::string_view>, NeedsPartitions>>;

}  // namespace detail

/// The largest payload that an endpoint on the heap accepts, unless its options say otherwise.
inline constexpr std::size_t default_max_sample_bytes = std::size_t{64} << 20U;

/// The endpoint copies what it needs, names included.
struct WriterOptions {
  /// Empty takes it from `Topic<Sample>`.
  std::string_view type_name{};
  /// Its partitions, as `PartitionNames`. None stands for the default partition.
  detail::PartitionsOption partitions{};
  /// Empty takes the sample type's default: XCDR1, unless it has an appendable part.
  std::optional<Representation> representation{};
  /// The bounds of its history.
  HistoryLimits limits{};
  /// The largest payload that it accepts. Fixed storage lowers this to its capacity.
  std::size_t max_sample_bytes = default_max_sample_bytes;
  /// The timers of a reliable writer.
  WriterTiming timing{};
  /// Unknown lets the participant pick one.
  EntityId entity_id = EntityId::unknown;
  // The rest has no effect in firmware.
  /// The longest that a write outside the loop waits for the link, and again for room. Zero never waits.
  Duration max_blocking_time = std::chrono::milliseconds{100};
  /// The longest that the writer waits, when it or its participant ends, until its readers have everything.
  Duration linger = std::chrono::seconds{1};
  /// How long a keep-all history holds samples for a reader whose lease has expired, as far as it has room.
  Duration reader_retention = std::chrono::minutes{5};
  /// DDS's TransportPriority. Where the path to a peer is full, writers with a higher one are served first.
  /// `Udp` also marks the writer's datagrams with it as their DSCP, from 24 on and up to 63.
  [[no_unique_address]] detail::IfEnabled<Capability::hosted, std::int32_t> transport_priority = 0;
  /// The type to announce in place of `Sample`'s own, as for `Raw<>` payloads.
  [[no_unique_address]] detail::IfEnabled<Capability::hosted, const xtypes::Type*> type = nullptr;
};

/// The settings of a reader that are neither policies nor features. It copies what it needs, names included.
struct ReaderOptions {
  /// Empty takes it from `Topic<Sample>`.
  std::string_view type_name{};
  /// Its partitions, as `PartitionNames`. None stands for the default partition.
  detail::PartitionsOption partitions{};
  /// Writers that use another one do not match.
  RepresentationSet representations{Representation::xcdr1, Representation::xcdr2};
  /// Matches no writer of its own participant.
  bool ignore_own_participant = false;
  /// Asks writers for their QoS and the key hash in every DATA. Cyclone DDS ignores such a reader.
  bool expects_inline_qos = false;
  /// A hint that writers must not exceed, or they do not match.
  Duration latency_budget{0};
  /// The bounds of its history.
  HistoryLimits limits{};
  /// The largest payload that it accepts. Fixed storage lowers this to its capacity.
  std::size_t max_sample_bytes = default_max_sample_bytes;
  /// For samples that wait for an earlier one, in all and of one writer. Half-assembled samples get as much
  /// again, and on top of that room for one of the largest size.
  std::size_t max_reorder_bytes = std::size_t{32} << 20U;
  /// The part of `max_reorder_bytes` that one writer may take.
  std::size_t max_reorder_bytes_per_writer = std::size_t{16} << 20U;
  /// The timers of a reliable reader.
  ReaderTiming timing{};
  /// Unknown lets the participant pick one.
  EntityId entity_id = EntityId::unknown;
  /// The type to announce in place of `Sample`'s own, as for `Raw<>` payloads. It has no effect in firmware.
  [[no_unique_address]] detail::IfEnabled<Capability::hosted, const xtypes::Type*> type = nullptr;
};

}  // namespace rtpskit
