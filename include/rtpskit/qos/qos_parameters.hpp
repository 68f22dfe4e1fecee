#pragma once

#include <rtpskit/qos/qos.hpp>
#include <rtpskit/wire/parameter_list.hpp>

/// QoS as parameters, in discovery data and inline (RTPS 2.3 §9.6.2.2, §9.6.3).
namespace rtpskit::wire {

namespace detail {

template <class Kind>
FieldWriter& add_kind(ParameterListWriter& list, ParameterId id, Kind kind) {
  FieldWriter& value = list.add(id);
  value.u32(static_cast<std::uint32_t>(kind));
  return value;
}

template <class Kind>
Kind read_kind(FieldReader& value, Kind highest, Kind lowest = {}) {
  const std::uint32_t kind = value.u32();
  value.require(kind >= static_cast<std::uint32_t>(lowest) && kind <= static_cast<std::uint32_t>(highest));
  return value.ok() ? static_cast<Kind>(kind) : lowest;
}

}  // namespace detail

/// The policies that may also go inline. Defaults are left out, but for the reliability, whose default
/// varies.
inline void write_qos(const Qos& qos, ParameterListWriter& list) {
  using detail::add_kind;
  using Id = ParameterId;
  constexpr Qos absent;
  // The maximum blocking time: a write never blocks.
  add_kind(list, Id::reliability, qos.reliability).duration(Duration::zero());
  if (qos.durability != absent.durability) add_kind(list, Id::durability, qos.durability);
  if (qos.deadline != absent.deadline) list.add(Id::deadline).duration(qos.deadline);
  if (qos.latency_budget != absent.latency_budget) list.add(Id::latency_budget).duration(qos.latency_budget);
  if (qos.lifespan != absent.lifespan) list.add(Id::lifespan).duration(qos.lifespan);
  if (qos.liveliness != absent.liveliness || qos.liveliness_lease != absent.liveliness_lease) {
    add_kind(list, Id::liveliness, qos.liveliness).duration(qos.liveliness_lease);
  }
  if (qos.ownership != absent.ownership) add_kind(list, Id::ownership, qos.ownership);
  if (qos.ownership_strength != 0) add_kind(list, Id::ownership_strength, qos.ownership_strength);
  if (qos.destination_order != absent.destination_order)
    add_kind(list, Id::destination_order, qos.destination_order);
  if (qos.access_scope != absent.access_scope || qos.coherent_access || qos.ordered_access) {
    add_kind(list, Id::presentation, qos.access_scope)
        .bytes(std::array{static_cast<std::uint8_t>(qos.coherent_access),
                          static_cast<std::uint8_t>(qos.ordered_access)});
  }
}

/// The others.
inline void write_announced_qos(const Qos& qos, ParameterListWriter& list) {
  constexpr Qos absent;
  if (qos.history != absent.history || qos.depth != absent.depth)
    detail::add_kind(list, ParameterId::history, qos.history).u32(qos.depth);
  if (qos.minimum_separation != absent.minimum_separation)
    list.add(ParameterId::time_based_filter).duration(qos.minimum_separation);
  if (qos.representations == absent.representations) return;
  const bool first = qos.representations.contains(Representation::xcdr1);
  const bool second = qos.representations.contains(Representation::xcdr2);
  FieldWriter& value = list.add(ParameterId::data_representation);
  value.u32((first ? 1U : 0U) + (second ? 1U : 0U));
  if (first) value.u16(static_cast<std::uint16_t>(Representation::xcdr1));
  if (second) value.u16(static_cast<std::uint16_t>(Representation::xcdr2));
}

/// Gathers QoS from parameters. Some of it depends on the endpoint's role, which may be told only later.
class QosReader {
 public:
  /// False if the id is not that of a QoS.
  bool read(ParameterId id, FieldReader& value) {
    using detail::read_kind;
    using Id = ParameterId;
    switch (id) {
      // clang-format off
      case Id::durability: qos_.durability = read_kind(value, DurabilityKind::persistent); break;
      case Id::deadline: qos_.deadline = value.duration(); break;
      case Id::latency_budget: qos_.latency_budget = value.duration(); break;
      case Id::lifespan: qos_.lifespan = value.duration(); break;
      case Id::time_based_filter: qos_.minimum_separation = value.duration(); break;
      case Id::ownership: qos_.ownership = read_kind(value, OwnershipKind::exclusive); break;
      case Id::ownership_strength: qos_.ownership_strength = static_cast<std::int32_t>(value.u32()); break;
      case Id::data_representation: read_representations(value); break;
      // clang-format on
      case Id::reliability:
        qos_.reliability = read_kind(value, ReliabilityKind::reliable, ReliabilityKind::best_effort);
        has_reliability_ = true;
        break;
      case Id::history:
        qos_.history = read_kind(value, HistoryKind::keep_all);
        qos_.depth = value.u32();
        break;
      case Id::liveliness:
        qos_.liveliness = read_kind(value, LivelinessKind::manual_by_topic);
        qos_.liveliness_lease = value.duration();
        break;
      case Id::destination_order:
        qos_.destination_order = read_kind(value, DestinationOrderKind::by_source_timestamp);
        break;
      case Id::presentation:
        qos_.access_scope = read_kind(value, AccessScope::group);
        qos_.coherent_access = value.u8() != 0;
        qos_.ordered_access = value.u8() != 0;
        break;
      default:
        return false;
    }
    return true;
  }

  const Qos& finish(bool is_writer) {
    if (is_writer && !has_reliability_) qos_.reliability = ReliabilityKind::reliable;
    if (is_writer) qos_.representations = first_representation_;
    return qos_;
  }

 private:
  void read_representations(FieldReader& value) {
    const std::uint32_t count = value.u32();
    if (count > 0) qos_.representations = {};
    for (std::uint32_t i = 0; i < count && value.ok(); ++i) {
      const auto id = static_cast<Representation>(std::min<std::uint16_t>(value.u16(), 0xff));
      if (i == 0) first_representation_ = id;
      qos_.representations.insert(id);
    }
  }

  Qos qos_;
  Representation first_representation_ = Representation::xcdr1;
  bool has_reliability_ = false;
};

}  // namespace rtpskit::wire
