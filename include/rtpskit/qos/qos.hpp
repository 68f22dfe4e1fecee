#pragma once

#include <cstdint>
#include <rtpskit/core/representation.hpp>
#include <rtpskit/core/time.hpp>

namespace rtpskit {

// Each kind has its value on the wire. Where an offer may exceed the request, the stronger is the larger.
enum class ReliabilityKind : std::uint8_t { best_effort = 1, reliable = 2 };
enum class DurabilityKind : std::uint8_t { volatile_, transient_local, transient, persistent };
enum class LivelinessKind : std::uint8_t { automatic, manual_by_participant, manual_by_topic };
enum class OwnershipKind : std::uint8_t { shared, exclusive };
enum class DestinationOrderKind : std::uint8_t { by_reception_timestamp, by_source_timestamp };
enum class AccessScope : std::uint8_t { instance, topic, group };
enum class HistoryKind : std::uint8_t { keep_last, keep_all };

/// The representations that a reader accepts, or the one that a writer uses. Ids from 7 on share one bit,
/// which no local endpoint has.
class RepresentationSet {
 public:
  constexpr RepresentationSet() = default;
  constexpr RepresentationSet(Representation only) { insert(only); }

  constexpr RepresentationSet(Representation one, Representation other) {
    insert(one);
    insert(other);
  }

  constexpr void insert(Representation added) { bits_ |= bit(added); }
  constexpr bool contains(Representation wanted) const { return (bits_ & bit(wanted)) != 0; }
  constexpr bool contains_all(RepresentationSet other) const { return (other.bits_ & ~bits_) == 0; }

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
  Duration deadline = infinite;
  Duration latency_budget{0};
  Duration liveliness_lease = infinite;
  std::uint32_t depth = 1;
  HistoryKind history = HistoryKind::keep_last;
  ReliabilityKind reliability = ReliabilityKind::best_effort;
  DurabilityKind durability = DurabilityKind::volatile_;
  LivelinessKind liveliness = LivelinessKind::automatic;
  OwnershipKind ownership = OwnershipKind::shared;
  DestinationOrderKind destination_order = DestinationOrderKind::by_reception_timestamp;
  AccessScope access_scope = AccessScope::instance;
  bool coherent_access = false;
  bool ordered_access = false;
  RepresentationSet representations = Representation::xcdr1;
  /// A writer of XCDR2 lists XCDR1 as its second choice. Only rtpskit acts on that: see `falls_back_for`.
  bool falls_back_to_xcdr1 = false;

  // These take no part in matching.
  Duration lifespan = infinite;
  Duration minimum_separation{0};
  std::int32_t ownership_strength = 0;

  friend bool operator==(const Qos&, const Qos&) = default;
};

}  // namespace rtpskit
