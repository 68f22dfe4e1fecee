#pragma once

#include <array>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/vendor_quirks.hpp>
#include <rtpskit/qos/locator_view.hpp>
#include <rtpskit/qos/partitions.hpp>
#include <rtpskit/qos/qos.hpp>
#include <rtpskit/qos/type_hash.hpp>
#include <string_view>

namespace rtpskit {

namespace detail {

/// The most user, topic or group data that an endpoint announces. A parameter's length has 16 bits.
inline constexpr std::size_t max_metadata_size = 32 * 1024;

}  // namespace detail

/// A reader's filter in the DDS SQL subset, or none if the expression is empty.
struct ContentFilterProperty {
  std::string_view expression;
  StringList parameters;
};

/// A writer or reader as discovery describes it. Names and data are borrowed: copy what you keep.
struct EndpointData {
  Guid guid;
  std::string_view topic_name;
  std::string_view type_name;
  /// None at all stand for the one name "".
  StringList partitions;
  Qos qos;
  /// Empty where the participant's default locators apply.
  LocatorView unicast_locators{};
  LocatorView multicast_locators{};
  /// Its publisher or subscriber, if it names one.
  EntityId group = EntityId::unknown;
  bool expects_inline_qos = false;
  ContentFilterProperty content_filter{};
  ByteView user_data{};
  ByteView topic_data{};
  ByteView group_data{};
};

/// What can keep a writer and a reader of one topic and partition apart.
enum class QosPolicyId : std::uint8_t {
  type_name,
  topic_kind,
  reliability,
  durability,
  deadline,
  latency_budget,
  liveliness,
  ownership,
  destination_order,
  presentation,
  data_representation,
  /// ROS 2's hash of the type's definition. It counts only where both announce one.
  type_hash,
};

namespace detail {

inline constexpr std::array all_policies{QosPolicyId::type_name,
                                         QosPolicyId::topic_kind,
                                         QosPolicyId::reliability,
                                         QosPolicyId::durability,
                                         QosPolicyId::deadline,
                                         QosPolicyId::latency_budget,
                                         QosPolicyId::liveliness,
                                         QosPolicyId::ownership,
                                         QosPolicyId::destination_order,
                                         QosPolicyId::presentation,
                                         QosPolicyId::data_representation,
                                         QosPolicyId::type_hash};

/// The request/offer rules of DDS 1.4 §2.2.3.
inline bool is_compatible(QosPolicyId policy, const EndpointData& writer, const EndpointData& reader) {
  const Qos& offered = writer.qos;
  const Qos& requested = reader.qos;
  switch (policy) {
    case QosPolicyId::type_name:
      return writer.type_name == reader.type_name;
    case QosPolicyId::topic_kind:
      return has_key(writer.guid.entity) == has_key(reader.guid.entity);
    case QosPolicyId::reliability:
      return offered.reliability >= requested.reliability;
    case QosPolicyId::durability:
      return offered.durability >= requested.durability;
    case QosPolicyId::deadline:
      return offered.deadline <= requested.deadline;
    case QosPolicyId::latency_budget:
      return offered.latency_budget <= requested.latency_budget;
    case QosPolicyId::liveliness:
      return offered.liveliness >= requested.liveliness &&
             offered.liveliness_lease <= requested.liveliness_lease;
    case QosPolicyId::ownership:
      return offered.ownership == requested.ownership;
    case QosPolicyId::destination_order:
      return offered.destination_order >= requested.destination_order;
    case QosPolicyId::presentation:
      return offered.access_scope >= requested.access_scope &&
             (offered.coherent_access || !requested.coherent_access) &&
             (offered.ordered_access || !requested.ordered_access);
    case QosPolicyId::data_representation:
      return requested.representations.contains_all(offered.representations);
    case QosPolicyId::type_hash: {
      const std::string_view written = type_hash_in(writer.user_data);
      const std::string_view read = type_hash_in(reader.user_data);
      return written.empty() || read.empty() || written == read;
    }
  }
  return false;
}

/// Whether a writer of rtpskit sends that reader XCDR1 in place of its XCDR2, so that their representations
/// are compatible after all. Cyclone DDS 0.10 refuses XCDR1 for some types, and a default reader of Fast DDS
/// accepts nothing else, so no one representation reaches both.
inline bool falls_back_for(const EndpointData& writer, const EndpointData& reader,
                           const VendorQuirks& of_reader) {
  return writer.qos.falls_back_to_xcdr1 && of_reader.readers_default_to_xcdr1 &&
         reader.qos.representations.contains(Representation::xcdr1);
}

/// Whether the two are meant for each other at all. If not, that is no mismatch.
inline bool are_related(const EndpointData& writer, const EndpointData& reader) {
  return writer.topic_name == reader.topic_name && share_a_partition(writer.partitions, reader.partitions);
}

/// A participant is told one representation for a writer, so such a reader keeps its neighbours to XCDR2.
inline bool prevents_fallback(const EndpointData& writer, const EndpointData& reader) {
  return !is_writer(reader.guid.entity) && are_related(writer, reader) &&
         !reader.qos.representations.contains(Representation::xcdr1);
}

}  // namespace detail

/// One policy in which a related writer and reader disagree. `to_string` gives it with both values.
/// It borrows from the local endpoints, so it is valid until the callback returns or destroys one of them.
struct Mismatch {
  QosPolicyId policy;
  const EndpointData& writer;
  const EndpointData& reader;
};

}  // namespace rtpskit
