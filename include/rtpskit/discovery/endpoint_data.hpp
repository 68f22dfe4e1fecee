#pragma once

#include <rtpskit/discovery/guid_keyed_codec.hpp>
#include <rtpskit/qos/qos_parameters.hpp>

namespace rtpskit {

namespace detail {

/// DiscoveredWriterData and DiscoveredReaderData (RTPS 2.3 §9.6.2.2). Defaults are left out.
struct EndpointParameters {
  using Id = wire::ParameterId;
  static constexpr Id guid_id = Id::endpoint_guid;

  static void write(const EndpointData& data, wire::ParameterListWriter& list) {
    // Some small implementations ignore an endpoint without the version and the vendor.
    list.add(Id::protocol_version).version(protocol_version);
    list.add(Id::vendor_id).vendor_id(VendorId::unknown);
    list.add(Id::topic_name).string(data.topic_name);
    list.add(Id::type_name).string(data.type_name);
    if (!data.partitions.empty()) data.partitions.write(list.add(Id::partition));
    data.unicast_locators.write(list, Id::unicast_locator);
    data.multicast_locators.write(list, Id::multicast_locator);
    if (data.group != EntityId::unknown) list.add(Id::group_guid).guid({data.guid.prefix, data.group});
    if (data.expects_inline_qos) list.add(Id::expects_inline_qos).u8(1);
    if (!data.content_filter.expression.empty()) write_filter(data, list.add(Id::content_filter_property));
    if (!data.user_data.empty()) list.add(Id::user_data).octets(data.user_data);
    if (!data.topic_data.empty()) list.add(Id::topic_data).octets(data.topic_data);
    if (!data.group_data.empty()) list.add(Id::group_data).octets(data.group_data);
    wire::write_qos(data.qos, list, wire::QosPlace::announcement);
  }

  static void read(wire::ParameterListReader& list, EndpointData& data, wire::FractionUnit unit) {
    data.unicast_locators = {list.rest(), Id::unicast_locator};
    data.multicast_locators = {list.rest(), Id::multicast_locator};
    const bool writes = is_writer(data.guid.entity);
    if (writes) data.qos.reliability = ReliabilityKind::reliable;
    while (list.next()) {
      if (!read(list.id(), list.value(), data) &&
          !wire::read_qos(list.id(), list.value(), data.qos, writes, unit))
        list.skip();
      read_optional(list.id(), list.value(), data);
    }
  }

  static bool is_complete(const EndpointData& data) {
    return (is_writer(data.guid.entity) || is_reader(data.guid.entity)) && !data.topic_name.empty() &&
           !data.type_name.empty();
  }

 private:
  static constexpr std::string_view sql_filter_class = "DDSSQL";

  static bool read(Id id, wire::FieldReader& value, EndpointData& data) {
    // clang-format off
    switch (id) {
      case Id::topic_name: data.topic_name = read_name(value); break;
      case Id::type_name: data.type_name = read_name(value); break;
      case Id::partition: data.partitions = StringList{value, max_name_size}; break;
      case Id::group_guid: set_group(value.guid().entity, data); break;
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
      case Id::expects_inline_qos: data.expects_inline_qos = value.u8() != 0; break;
      case Id::content_filter_property: data.content_filter = read_filter(value); break;
      case Id::user_data: data.user_data = value.octets(); break;
      case Id::topic_data: data.topic_data = value.octets(); break;
      case Id::group_data: data.group_data = value.octets(); break;
      default: break;
    }
    // clang-format on
  }

  /// Either of two parameters may name the group, and Connext may send only the entity id.
  static void set_group(EntityId group, EndpointData& data) {
    if (group != EntityId::unknown) data.group = group;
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

}  // namespace detail

template <>
struct Codec<EndpointData> : detail::GuidKeyedCodec<EndpointData, detail::EndpointParameters> {};

}  // namespace rtpskit
