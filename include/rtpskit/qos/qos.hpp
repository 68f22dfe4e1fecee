#pragma once

// The QoS policies of DDS 1.4 §2.2.3 that endpoints announce, as plain values. Each kind has its value on the
// wire. Where an offer may exceed the request, the stronger kind is the larger.

#include <cstdint>
#include <rtpskit/core/representation.hpp>
#include <rtpskit/core/time.hpp>

namespace rtpskit {

/// The RELIABILITY policy.
enum class ReliabilityKind : std::uint8_t {
  /// Each sample is sent once.
  best_effort = 1,
  /// Lost samples are retransmitted.
  reliable = 2,
};

/// The DURABILITY policy.
enum class DurabilityKind : std::uint8_t {
  /// A reader gets only what is written after the match.
  volatile_,
  /// A late reader gets the writer's history.
  transient_local,
  /// A service keeps the samples after their writer has ended.
  transient,
  /// A service keeps the samples on disk.
  persistent,
};

/// The LIVELINESS policy: what shows that a writer is alive.
enum class LivelinessKind : std::uint8_t {
  /// Its participant runs.
  automatic,
  /// Any writer of its participant writes or asserts.
  manual_by_participant,
  /// The writer itself writes or asserts.
  manual_by_topic,
};

/// The OWNERSHIP policy.
enum class OwnershipKind : std::uint8_t {
  /// A reader shows the samples of all writers.
  shared,
  /// A reader shows only the strongest live writer of each instance.
  exclusive,
};

/// The DESTINATION_ORDER policy.
enum class DestinationOrderKind : std::uint8_t {
  /// Samples are shown as they arrive.
  by_reception_timestamp,
  /// A sample that is older than the last of its instance is dropped.
  by_source_timestamp,
};

/// The scope of the PRESENTATION policy, within which order and coherence hold.
enum class AccessScope : std::uint8_t {
  /// One instance.
  instance,
  /// All instances of one writer.
  topic,
  /// All writers of one publisher.
  group,
};

/// The HISTORY policy.
enum class HistoryKind : std::uint8_t {
  /// A new sample replaces the oldest of its instance.
  keep_last,
  /// No sample is replaced.
  keep_all,
};

/// The representations that a reader accepts, or the one that a writer uses. Ids from 7 on share one bit,
/// which no local endpoint has.
class RepresentationSet {
 public:
  /// The empty set.
  constexpr RepresentationSet() = default;
  /// A set of one.
  constexpr RepresentationSet(Representation only) { insert(only); }

  /// A set of two.
  constexpr RepresentationSet(Representation one, Representation other) {
    insert(one);
    insert(other);
  }

  /// Adds a representation.
  constexpr void insert(Representation added) { bits_ |= bit(added); }
  /// Whether the set has that representation.
  constexpr bool contains(Representation wanted) const { return (bits_ & bit(wanted)) != 0; }
  /// Whether `other` is a subset.
  constexpr bool contains_all(RepresentationSet other) const { return (other.bits_ & ~bits_) == 0; }

  /// Compares two sets.
  friend constexpr bool operator==(RepresentationSet, RepresentationSet) = default;

 private:
  static constexpr std::uint8_t bit(Representation of) {
    const auto id = static_cast<unsigned>(of);
    return static_cast<std::uint8_t>(1U << (id < 7 ? id : 7));
  }

  std::uint8_t bits_ = 0;
};

/// What a writer offers or a reader requests, with a reader's defaults.
struct Qos {
  /// The longest time between two samples of an instance.
  Duration deadline = infinite;
  /// The delay that is acceptable. It is only a hint.
  Duration latency_budget{0};
  /// How long a writer counts as alive after an assertion.
  Duration liveliness_lease = infinite;
  /// How many samples of each instance `keep_last` holds.
  std::uint32_t depth = 1;
  /// Whether new samples replace old ones.
  HistoryKind history = HistoryKind::keep_last;
  /// Whether lost samples are retransmitted.
  ReliabilityKind reliability = ReliabilityKind::best_effort;
  /// What a late reader gets.
  DurabilityKind durability = DurabilityKind::volatile_;
  /// What shows that a writer is alive.
  LivelinessKind liveliness = LivelinessKind::automatic;
  /// Whether an instance has one writer at a time.
  OwnershipKind ownership = OwnershipKind::shared;
  /// Which timestamp orders the samples of an instance.
  DestinationOrderKind destination_order = DestinationOrderKind::by_reception_timestamp;
  /// How far `coherent_access` and `ordered_access` reach.
  AccessScope access_scope = AccessScope::instance;
  /// A coherent set is shown whole or not at all.
  bool coherent_access = false;
  /// Samples are shown in the order of writing, throughout the scope.
  bool ordered_access = false;
  /// The DATA_REPRESENTATION policy of XTypes.
  RepresentationSet representations = Representation::xcdr1;
  /// A writer of XCDR2 lists XCDR1 as its second choice. Only rtpskit acts on that: see `falls_back_for`.
  bool falls_back_to_xcdr1 = false;

  // The rest take no part in matching.

  /// How long after it was written a sample is still shown.
  Duration lifespan = infinite;
  /// The TIME_BASED_FILTER policy of a reader.
  Duration minimum_separation{0};
  /// The rank of a writer under exclusive ownership.
  std::int32_t ownership_strength = 0;

  /// Compares all policies.
  friend bool operator==(const Qos&, const Qos&) = default;
};

}  // namespace rtpskit
