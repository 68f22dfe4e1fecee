#pragma once

#include <rtpskit/discovery/guid_keyed_codec.hpp>

namespace rtpskit {
namespace detail {

/// DiscoveredWriterData and DiscoveredReaderData (RTPS 2.3 §9.6.2.2). Defaults are left out.
struct EndpointParameters {
  using Id = wire::ParameterId;
  static constexpr Id guid_id = Id::endpoint_guid;

  static void write(const EndpointData& data, wire::ParameterListWriter& list) {
    // Some small implementations ignore an endpoint without the version, the vendor or the reliability.
    list.add(Id::protocol_version).version(protocol_version);
    list.add(Id::vendor_id).vendor_id(VendorId::unknown);
    list.add(Id::topic_name).string(data.topic_name);
    list.add(Id::type_name).string(data.type_name);
    if (!data.partitions.empty()) data.partitions.write(list.add(Id::partition));
    write_locators(list, Id::unicast_locator, data.unicast_locators);
    write(data.qos, list);
  }

  static Result<> read(ByteView payload, EndpointData& data) {
    data = {};
    Seen seen;
    const Result<> list = wire::read_parameter_payload(
        payload, [&](Id id, wire::FieldReader& value) { return read(id, value, data, seen); });
    if (!list) return list;
    const bool writes = is_writer(data.guid.entity);
    if (writes && !seen.reliability) data.qos.reliability = ReliabilityKind::reliable;
    if (writes) data.qos.representations = seen.first_representation;
    const bool complete =
        (writes || is_reader(data.guid.entity)) && !data.topic_name.empty() && !data.type_name.empty();
    return complete ? Error::none : Error::invalid_payload;
  }

 private:
  /// What depends on the role, which the GUID may tell only afterwards.
  struct Seen {
    bool reliability = false;
    Representation first_representation = Representation::xcdr1;
  };

  template <class Kind>
  static wire::FieldWriter& add_kind(wire::ParameterListWriter& list, Id id, Kind kind) {
    wire::FieldWriter& value = list.add(id);
    value.u32(static_cast<std::uint32_t>(kind));
    return value;
  }

  static void write(const Qos& qos, wire::ParameterListWriter& list) {
    constexpr Qos absent;
    // The maximum blocking time: a write never blocks.
    add_kind(list, Id::reliability, qos.reliability).duration(Duration::zero());
    if (qos.durability != absent.durability) add_kind(list, Id::durability, qos.durability);
    if (qos.history != absent.history || qos.depth != absent.depth)
      add_kind(list, Id::history, qos.history).u32(qos.depth);
    if (qos.deadline != absent.deadline) list.add(Id::deadline).duration(qos.deadline);
    if (qos.latency_budget != absent.latency_budget)
      list.add(Id::latency_budget).duration(qos.latency_budget);
    if (qos.liveliness != absent.liveliness || qos.liveliness_lease != absent.liveliness_lease) {
      add_kind(list, Id::liveliness, qos.liveliness).duration(qos.liveliness_lease);
    }
    if (qos.ownership != absent.ownership) add_kind(list, Id::ownership, qos.ownership);
    if (qos.destination_order != absent.destination_order)
      add_kind(list, Id::destination_order, qos.destination_order);
    if (qos.access_scope != absent.access_scope || qos.coherent_access || qos.ordered_access) {
      add_kind(list, Id::presentation, qos.access_scope)
          .bytes(std::array{static_cast<std::uint8_t>(qos.coherent_access),
                            static_cast<std::uint8_t>(qos.ordered_access)});
    }
    if (qos.representations != absent.representations)
      write(qos.representations, list.add(Id::data_representation));
  }

  static void write(RepresentationSet representations, wire::FieldWriter& value) {
    constexpr std::array known{Representation::xcdr1, Representation::xcdr2};
    value.u32(static_cast<std::uint32_t>(
        std::ranges::count_if(known, [&](auto id) { return representations.contains(id); })));
    for (const Representation id : known) {
      if (representations.contains(id)) value.u16(static_cast<std::uint16_t>(id));
    }
  }

  template <class Kind>
  static Kind read_kind(wire::FieldReader& value, Kind highest, Kind lowest = {}) {
    const std::uint32_t kind = value.u32();
    value.require(kind >= static_cast<std::uint32_t>(lowest) && kind <= static_cast<std::uint32_t>(highest));
    return value.ok() ? static_cast<Kind>(kind) : lowest;
  }

  static bool read(Id id, wire::FieldReader& value, EndpointData& data, Seen& seen) {
    Qos& qos = data.qos;
    // clang-format off
    switch (id) {
      case Id::endpoint_guid: data.guid = value.guid(); break;
      case Id::topic_name: data.topic_name = read_name(value); break;
      case Id::type_name: data.type_name = read_name(value); break;
      case Id::partition: data.partitions = Partitions{value}; break;
      case Id::unicast_locator: read_locator(value, data.unicast_locators); break;
      case Id::durability: qos.durability = read_kind(value, DurabilityKind::persistent); break;
      case Id::deadline: qos.deadline = value.duration(); break;
      case Id::latency_budget: qos.latency_budget = value.duration(); break;
      case Id::ownership: qos.ownership = read_kind(value, OwnershipKind::exclusive); break;
      case Id::data_representation: read_representations(value, qos, seen); break;
      // clang-format on
      case Id::reliability:
        qos.reliability = read_kind(value, ReliabilityKind::reliable, ReliabilityKind::best_effort);
        seen.reliability = true;
        break;
      case Id::history:
        qos.history = read_kind(value, HistoryKind::keep_all);
        qos.depth = value.u32();
        break;
      case Id::liveliness:
        qos.liveliness = read_kind(value, LivelinessKind::manual_by_topic);
        qos.liveliness_lease = value.duration();
        break;
      case Id::destination_order:
        qos.destination_order = read_kind(value, DestinationOrderKind::by_source_timestamp);
        break;
      case Id::presentation:
        qos.access_scope = read_kind(value, AccessScope::group);
        qos.coherent_access = value.u8() != 0;
        qos.ordered_access = value.u8() != 0;
        break;
      default:
        return false;
    }
    return true;
  }

  static void read_representations(wire::FieldReader& value, Qos& qos, Seen& seen) {
    const std::uint32_t count = value.u32();
    if (count > 0) qos.representations = {};
    for (std::uint32_t i = 0; i < count && value.ok(); ++i) {
      const auto id = static_cast<Representation>(std::min<std::uint16_t>(value.u16(), 0xff));
      if (i == 0) seen.first_representation = id;
      qos.representations.insert(id);
    }
  }
};

}  // namespace detail

template <>
struct Codec<EndpointData> : detail::GuidKeyedCodec<EndpointData, detail::EndpointParameters> {};

}  // namespace rtpskit
