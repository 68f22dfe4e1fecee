#pragma once

// The codec of SEDP's announcements: DiscoveredWriterData and DiscoveredReaderData (RTPS 2.3 §9.6.2.2).
// Defaults are left out, and so is the code for whatever no endpoint of this program can have.

#include <rtpskit/discovery/guid_keyed_codec.hpp>
#include <rtpskit/qos/qos_parameters.hpp>

namespace rtpskit {

namespace detail {

struct EndpointParameters {
  using Id = wire::ParameterId;
  static constexpr Id guid_id = Id::endpoint_guid;

  static void write(const EndpointData& data, wire::ParameterListWriter& list) {
    // Some small implementations ignore an endpoint without the version and the vendor.
    list.add(Id::protocol_version).version(protocol_version);
    list.add(Id::vendor_id).vendor_id(VendorId::unknown);
    list.add(Id::topic_name).string(data.topic_name);
    list.add(Id::type_name).string(data.type_name);
    if (compares_partitions && !data.partitions.empty()) data.partitions.write(list.add(Id::partition));
    if (names_locators) {
      data.unicast_locators.write(list, Id::unicast_locator);
      data.multicast_locators.write(list, Id::multicast_locator);
    }
    if (has_optional_parameters) write_optional(data, list);
    if (const ByteView types = data.type_information; !types.empty())
      list.add(Id::type_information).bytes(types);
    if (data.ignores_member_names) write_enforcement(list.add(Id::type_consistency_enforcement));
    wire::write_qos(data.qos, list, wire::QosPlace::announcement);
  }

  /// Two policies depend on the endpoint's role, and its GUID may come last. So they are settled at the end.
  static void read(KeyedParameters& parameters, EndpointData& data, wire::FractionUnit unit) {
    wire::ParameterListReader& list = parameters.list;
    data.unicast_locators = {list.rest(), Id::unicast_locator};
    data.multicast_locators = {list.rest(), Id::multicast_locator};
    bool has_reliability = false;
    wire::FieldReader representations;
    while (parameters.next()) {
      const Id id = list.id();
      has_reliability = has_reliability || id == Id::reliability;
      if (id == Id::data_representation && wire::FieldReader{list.value()}.u32() > 0)
        representations = list.value();
      if (!read(id, list.value(), data) && !wire::read_qos(id, list.value(), data.qos, false, unit))
        list.skip();
      // A reader that expects inline QoS is sent a key hash at least, whatever the writer's features.
      if (id == Id::expects_inline_qos) data.expects_inline_qos = wire::FieldReader{list.value()}.u8() != 0;
      if (enabled_any<type_capabilities> && id == Id::type_information)
        data.type_information = list.value().rest();
      if (has_optional_parameters) read_optional(id, list.value(), data);
    }
    if (!is_writer(data.guid.entity)) return;
    if (!has_reliability) data.qos.reliability = ReliabilityKind::reliable;
    wire::read_qos(Id::data_representation, representations, data.qos, true);
  }

  static bool is_complete(const EndpointData& data) {
    return (is_writer(data.guid.entity) || is_reader(data.guid.entity)) && !data.topic_name.empty() &&
           !data.type_name.empty();
  }

 private:
  /// Whether any endpoint can be announced with locators. The heap directory writes those of remote ones.
  static constexpr bool names_locators =
      enabled<Capability::other_vendors> || enabled<Capability::multicast> || enabled<Capability::heap>;
  /// Whether anything in the program sets or reads groups, filters, inline QoS or user data.
  static constexpr bool has_optional_parameters = shows_announcements || enabled<Capability::features> ||
                                                  enabled<Capability::filters> || enabled<Capability::groups>;
  static constexpr bool has_filters = shows_announcements || enabled<Capability::filters>;
  static constexpr std::string_view sql_filter_class = "DDSSQL";

  static bool read(Id id, wire::FieldReader& value, EndpointData& data) {
    // clang-format off
    switch (id) {
      case Id::topic_name: data.topic_name = read_name(value); break;
      case Id::type_name: data.type_name = read_name(value); break;
      case Id::partition: data.partitions = StringList{value, max_name_size}; break;
      case Id::group_guid: if (has_optional_parameters) set_group(value.guid().entity, data); break;
      default: return false;
    }
    // clang-format on
    return true;
  }

  /// An endpoint can be matched without these, so they are read from a copy, and are empty if unreadable.
  static void read_optional(Id id, wire::FieldReader value, EndpointData& data) {
    // clang-format off
    switch (id) {
      case Id::group_entity_id: set_group(value.entity_id(), data); break;
      case Id::content_filter_property: if (has_filters) data.content_filter = read_filter(value); break;
      case Id::user_data: data.user_data = value.octets(); break;
      case Id::topic_data: data.topic_data = value.octets(); break;
      case Id::group_data: data.group_data = value.octets(); break;
      case Id::type_consistency_enforcement: if (is_hosted) read_enforcement(value, data); break;
      default: break;
    }
    // clang-format on
  }

  /// XTypes 1.3 §7.6.3.4.1. A kind is followed by flags for the bounds of sequences and of strings, and then
  /// the one for names.
  static void read_enforcement(wire::FieldReader& value, EndpointData& data) {
    (void)value.u32();
    data.ignores_member_names = value.u8() != 0;
  }

  static void write_enforcement(wire::FieldWriter& value) {
    constexpr std::uint16_t allow_type_coercion = 1;
    value.u16(allow_type_coercion);
    value.bytes(std::array<std::uint8_t, 5>{1, 1, 1, 0, 0});
  }

  /// Either of two parameters may name the group, and Connext may send only the entity id.
  static void set_group(EntityId group, EndpointData& data) {
    if (group != EntityId::unknown) data.group = group;
  }

  static void write_optional(const EndpointData& data, wire::ParameterListWriter& list) {
    if (data.group != EntityId::unknown) list.add(Id::group_guid).guid({data.guid.prefix, data.group});
    if (data.expects_inline_qos) list.add(Id::expects_inline_qos).u8(1);
    if (has_filters && !data.content_filter.expression.empty())
      write_filter(data, list.add(Id::content_filter_property));
    if (!data.user_data.empty()) list.add(Id::user_data).octets(data.user_data);
    if (!data.topic_data.empty()) list.add(Id::topic_data).octets(data.topic_data);
    if (!data.group_data.empty()) list.add(Id::group_data).octets(data.group_data);
  }

  static void write_filter(const EndpointData& data, wire::FieldWriter& value) {
    // The filtered topic has no name of its own here.
    value.string(data.topic_name);
    value.string(data.topic_name);
    value.string(sql_filter_class);
    value.string(data.content_filter.expression);
    data.content_filter.parameters.write(value);
  }

  /// A filter that cannot be read is left to its reader.
  static ContentFilterProperty read_filter(wire::FieldReader& value) {
    (void)value.string();
    (void)value.string();
    const bool is_sql = value.string() == sql_filter_class;
    const ContentFilterProperty filter{value.string(), StringList{value, unlimited}};
    return is_sql && value.ok() ? filter : ContentFilterProperty{};
  }
};

/// An endpoint that names any locator inherits none from its participant (RTPS 2.3 §8.5.3.2).
inline bool inherits_locators(const EndpointData& endpoint) {
  return endpoint.unicast_locators.empty() && endpoint.multicast_locators.empty();
}

}  // namespace detail

/// @cond INTERNAL
/// Reads and writes an endpoint's announcement, as SEDP sends it.
template <>
struct Codec<EndpointData> : detail::GuidKeyedCodec<EndpointData, detail::EndpointParameters> {};
/// @endcond

}  // namespace rtpskit
