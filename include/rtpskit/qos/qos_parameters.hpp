#pragma once

// QoS as parameters, in discovery data and inline (RTPS 2.3 §9.6.2.2, §9.6.3). One table maps the fields of
// parameters to the members of `Qos`, for reading and for writing.

#include <cstddef>
#include <rtpskit/core/capabilities.hpp>
#include <rtpskit/qos/qos.hpp>
#include <rtpskit/wire/parameter_list.hpp>

namespace rtpskit::detail::wire {

/// One member of `Qos`, as a field of a parameter.
struct QosField {
  /// A `kind` is an enumeration of one byte, which takes four on the wire.
  enum Type : std::uint8_t { flag = 1, kind = 2, number = 4, duration = 8 };

  constexpr QosField(ParameterId of, Type as, std::size_t at)
      : parameter{static_cast<std::uint8_t>(of)}, type{as}, offset{static_cast<std::uint8_t>(at)} {}

  template <class Kind>
  constexpr QosField(ParameterId of, Kind last, std::size_t at) : QosField{of, kind, at} {
    static_assert(sizeof(Kind) == 1);
    highest = static_cast<std::uint8_t>(last);
  }

  ParameterId id() const { return ParameterId{parameter}; }
  const std::uint8_t* in(const Qos& qos) const {
    return reinterpret_cast<const std::uint8_t*>(&qos) + offset;
  }
  std::uint8_t* in(Qos& qos) const { return reinterpret_cast<std::uint8_t*>(&qos) + offset; }

  bool is_default(const Qos& qos) const {
    static constexpr Qos absent;
    return same_bytes(in(qos), in(absent), type == kind ? 1 : type);
  }

  void write(const Qos& qos, FieldWriter& value) const {
    if (type == duration) return value.duration(Duration{load<Duration::rep>(in(qos), native_order)});
    if (type == flag) return value.u8(*in(qos));
    value.u32(type == kind ? *in(qos) : load<std::uint32_t>(in(qos), native_order));
  }

  /// Leaves the member as it is if the value is invalid.
  void read(FieldReader& value, Qos& qos, FractionUnit unit) const {
    if (type == duration) {
      const Duration length = value.duration(unit);
      if (value.ok()) store(in(qos), length.count(), native_order);
      return;
    }
    const std::uint32_t got = type == flag ? (value.u8() != 0 ? 1 : 0) : value.u32();
    value.require(type == number || got <= highest);
    if (!value.ok()) return;
    if (type == number) return store(in(qos), got, native_order);
    *in(qos) = static_cast<std::uint8_t>(got);
  }

  std::uint8_t parameter;
  Type type;
  std::uint8_t offset;
  std::uint8_t highest = 1;
};

/// The fields of one parameter follow each other. A table is a third of the size of the code that it
/// replaces.
inline constexpr auto qos_fields = [] {
  using enum ParameterId;
  return std::to_array<QosField>({
      {durability, DurabilityKind::persistent, offsetof(Qos, durability)},
      {deadline, QosField::duration, offsetof(Qos, deadline)},
      {latency_budget, QosField::duration, offsetof(Qos, latency_budget)},
      {lifespan, QosField::duration, offsetof(Qos, lifespan)},
      {liveliness, LivelinessKind::manual_by_topic, offsetof(Qos, liveliness)},
      {liveliness, QosField::duration, offsetof(Qos, liveliness_lease)},
      {ownership, OwnershipKind::exclusive, offsetof(Qos, ownership)},
      {ownership_strength, QosField::number, offsetof(Qos, ownership_strength)},
      {destination_order, DestinationOrderKind::by_source_timestamp, offsetof(Qos, destination_order)},
      {presentation, AccessScope::group, offsetof(Qos, access_scope)},
      {presentation, QosField::flag, offsetof(Qos, coherent_access)},
      {presentation, QosField::flag, offsetof(Qos, ordered_access)},
      // These never go inline.
      {history, HistoryKind::keep_all, offsetof(Qos, history)},
      {history, QosField::number, offsetof(Qos, depth)},
      {time_based_filter, QosField::duration, offsetof(Qos, minimum_separation)},
  });
}();

inline void write_representations(const Qos& qos, FieldWriter& value) {
  const bool first = qos.representations.contains(Representation::xcdr1);
  const bool second = qos.representations.contains(Representation::xcdr2);
  const bool third = is_hosted && qos.falls_back_to_xcdr1;
  value.u32((first ? 1U : 0U) + (second ? 1U : 0U) + (third ? 1U : 0U));
  if (first) value.u16(static_cast<std::uint16_t>(Representation::xcdr1));
  if (second) value.u16(static_cast<std::uint16_t>(Representation::xcdr2));
  if (third) value.u16(static_cast<std::uint16_t>(Representation::xcdr1));
}

enum class QosPlace : std::uint8_t { announcement, inline_qos };

/// Defaults are left out, but for the reliability, whose default varies.
inline void write_qos(const Qos& qos, ParameterListWriter& list, QosPlace place) {
  FieldWriter& value = list.add(ParameterId::reliability);
  value.u32(static_cast<std::uint32_t>(qos.reliability));
  value.duration(Duration::zero());  // The maximum blocking time: a write never blocks.
  const auto* const last = qos_fields.data() + qos_fields.size();
  for (const auto *first = qos_fields.data(), *end = first; first != last; first = end) {
    if (first->id() == ParameterId::history && place == QosPlace::inline_qos) return;
    bool is_default = true;
    for (; end != last && end->id() == first->id(); ++end) is_default = is_default && end->is_default(qos);
    if (is_default) continue;
    for (list.add(first->id()); first != end; ++first) first->write(qos, value);
  }
  if (qos.representations != Representation::xcdr1)
    write_representations(qos, list.add(ParameterId::data_representation));
}

/// Rewrites the durations in an announcement that `write_qos` has made. Each ends its parameter.
inline void convert_fractions_to_nanoseconds(ByteSpan announcement) {
  for (ParameterListReader list{ByteView{announcement}}; list.next();) {
    for (const QosField& field : qos_fields) {
      if (field.id() != list.id() || field.type != QosField::duration) continue;
      const ByteView words = list.value().rest().last(8);
      const Duration length = FieldReader{words, native_order}.duration();
      if (length == infinite) continue;
      store(announcement.data() + (words.data() - announcement.data()) + 4,
            static_cast<std::uint32_t>((length % std::chrono::seconds{1}).count()), native_order);
    }
  }
}

/// False if the id is not that of a QoS. Of the representations that a writer lists, it uses the first.
inline bool read_qos(ParameterId id, FieldReader& value, Qos& qos, bool of_writer = true,
                     FractionUnit unit = FractionUnit::binary) {
  if (id == ParameterId::reliability) {
    const std::uint32_t kind = value.u32();
    value.require(kind == 1 || kind == 2);
    qos.reliability = kind == 1 ? ReliabilityKind::best_effort : ReliabilityKind::reliable;
    return true;
  }
  if (id == ParameterId::data_representation) {
    const std::uint32_t count = value.u32();
    if (count > 0) qos.representations = {};
    for (std::uint32_t i = 0; i < count && value.ok(); ++i) {
      const auto listed = static_cast<Representation>(std::min<std::uint16_t>(value.u16(), 0xff));
      if (i == 0 || !of_writer) qos.representations.insert(listed);
      if (is_hosted && i <= 1 && of_writer)
        qos.falls_back_to_xcdr1 =
            listed == Representation::xcdr1 && qos.representations == Representation::xcdr2;
    }
    return true;
  }
  // Only the endpoint itself needs these two, so they may be unreadable.
  FieldReader copy = value;
  FieldReader& fields = id == ParameterId::history || id == ParameterId::time_based_filter ? copy : value;
  bool is_known = false;
  for (const QosField& field : qos_fields) {
    if (field.id() != id) continue;
    field.read(fields, qos, unit);
    is_known = true;
  }
  return is_known;
}

}  // namespace rtpskit::detail::wire
