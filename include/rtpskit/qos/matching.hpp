#pragma once

// The description of an endpoint, and the rules by which a writer and a reader match: one topic, a common
// partition, one type, and an offer that meets the request in every policy (DDS 1.4 §2.2.3).

#include <array>
#include <bit>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/vendor_quirks.hpp>
#include <rtpskit/qos/locator_view.hpp>
#include <rtpskit/qos/partitions.hpp>
#include <rtpskit/qos/qos.hpp>
#include <rtpskit/qos/type_conflict.hpp>
#include <rtpskit/qos/type_hash.hpp>
#include <rtpskit/qos/type_information.hpp>
#include <string_view>

namespace rtpskit {

namespace detail {

/// The most user, topic or group data that an endpoint announces. A parameter's length has 16 bits.
inline constexpr std::size_t max_metadata_size = 32 * 1024;

}  // namespace detail

/// A reader's filter in the DDS SQL subset, or none if the expression is empty.
struct ContentFilterProperty {
  /// The text of a WHERE clause.
  std::string_view expression;
  /// The values of `%0`, `%1` and so on.
  StringList parameters;
};

/// A writer or reader as discovery describes it. Names and data are borrowed: copy what you keep.
struct EndpointData {
  /// Its entity kind tells a writer from a reader.
  Guid guid;
  /// The name of its topic.
  std::string_view topic_name;
  /// The name of its sample type.
  std::string_view type_name;
  /// None at all stand for the one name "".
  StringList partitions;
  /// What it offers or requests.
  Qos qos;
  /// Where it listens by unicast. Both lists are empty where the participant's default locators apply.
  LocatorView unicast_locators{};
  /// The groups that it has joined.
  LocatorView multicast_locators{};
  /// Its publisher or subscriber, if it names one.
  EntityId group = EntityId::unknown;
  /// A reader that wants the QoS of the writer with each sample.
  bool expects_inline_qos = false;
  /// A reader's filter, which writers may apply for it.
  ContentFilterProperty content_filter{};
  /// The USER_DATA policy.
  ByteView user_data{};
  /// The TOPIC_DATA policy.
  ByteView topic_data{};
  /// The GROUP_DATA policy.
  ByteView group_data{};
  /// The serialized TypeInformation of XTypes. A participant that has no use for it does not keep it.
  [[no_unique_address]] detail::IfAnyEnabled<detail::type_capabilities, ByteView> type_information{};
  /// Of a reader's TYPE_CONSISTENCY_ENFORCEMENT policy: members may have other names than the writer's.
  [[no_unique_address]] detail::IfEnabled<Capability::hosted, bool> ignores_member_names = false;
};

/// What can keep a writer and a reader of one topic and partition apart.
enum class QosPolicyId : std::uint8_t {
  /// The names of the sample types differ.
  type_name,
  /// One type has a key and the other has none.
  topic_kind,
  /// A reliable reader needs a reliable writer.
  reliability,
  /// The writer must be at least as durable as the reader.
  durability,
  /// The writer's period must be no longer than the reader's.
  deadline,
  /// The writer's budget must be no larger than the reader's.
  latency_budget,
  /// The writer's kind must be as strong as the reader's, and its lease no longer.
  liveliness,
  /// Both must be shared, or both exclusive.
  ownership,
  /// A reader that orders by source timestamp needs a writer that does.
  destination_order,
  /// The publisher must offer the subscriber's scope and kinds of access.
  presentation,
  /// The reader must accept the representation that the writer uses.
  data_representation,
  /// ROS 2's hash of the type's definition. It counts only where both announce one.
  type_hash,
  /// The reader's type must be assignable from the writer's. It counts only where both announce theirs.
  type_consistency,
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
                                         QosPolicyId::type_hash,
                                         QosPolicyId::type_consistency};

/// A set of policies, with one bit for each.
using PolicySet = std::uint32_t;

constexpr PolicySet bit_of(QosPolicyId policy) { return 1U << static_cast<unsigned>(policy); }
constexpr QosPolicyId first_of(PolicySet policies) {
  return static_cast<QosPolicyId>(std::countr_zero(policies));
}

inline bool type_hashes_differ(const EndpointData& writer, const EndpointData& reader) {
  // Only a feature gives a local endpoint user data, and only the graph compares two remote ones.
  if (!enabled<Capability::features> && !enabled<Capability::heap>) return false;
  const std::string_view written = type_hash_in(writer.user_data);
  const std::string_view read = type_hash_in(reader.user_data);
  return !written.empty() && !read.empty() && written != read;
}

inline bool type_ids_differ(const EndpointData& writer, const EndpointData& reader) {
  const ByteView written = minimal_id_in(writer.type_information);
  const ByteView read = minimal_id_in(reader.type_information);
  return !written.empty() && !read.empty() && !std::ranges::equal(written, read);
}

/// The request/offer rules of DDS 1.4 §2.2.3. Returns the policies in which the offer falls short.
inline PolicySet incompatible_policies(const EndpointData& writer, const EndpointData& reader) {
  using enum QosPolicyId;
  const Qos& offered = writer.qos;
  const Qos& requested = reader.qos;
  PolicySet found = 0;
  const auto refuse_if = [&found](QosPolicyId policy, bool is_incompatible) {
    if (is_incompatible) found |= bit_of(policy);
  };
  refuse_if(type_name, !same_text(writer.type_name, reader.type_name));
  refuse_if(topic_kind, has_key(writer.guid.entity) != has_key(reader.guid.entity));
  refuse_if(reliability, offered.reliability < requested.reliability);
  refuse_if(durability, offered.durability < requested.durability);
  refuse_if(deadline, offered.deadline > requested.deadline);
  refuse_if(latency_budget, offered.latency_budget > requested.latency_budget);
  refuse_if(liveliness, offered.liveliness < requested.liveliness ||
                            offered.liveliness_lease > requested.liveliness_lease);
  refuse_if(ownership, offered.ownership != requested.ownership);
  refuse_if(destination_order, offered.destination_order < requested.destination_order);
  refuse_if(presentation, offered.access_scope < requested.access_scope ||
                              (!offered.coherent_access && requested.coherent_access) ||
                              (!offered.ordered_access && requested.ordered_access));
  refuse_if(data_representation, !requested.representations.contains_all(offered.representations));
  refuse_if(type_hash, type_hashes_differ(writer, reader));
  if constexpr (compares_type_ids) refuse_if(type_consistency, type_ids_differ(writer, reader));
  return found;
}

inline bool is_compatible(QosPolicyId policy, const EndpointData& writer, const EndpointData& reader) {
  return (incompatible_policies(writer, reader) & bit_of(policy)) == 0;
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
  return same_text(writer.topic_name, reader.topic_name) &&
         share_a_partition(writer.partitions, reader.partitions);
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
  /// The first policy in which they disagree.
  QosPolicyId policy;
  /// What the writer offers.
  const EndpointData& writer;
  /// What the reader requests.
  const EndpointData& reader;
  /// Null unless their types disagree.
  [[no_unique_address]] detail::IfEnabled<Capability::hosted, const TypeConflict*> type_conflict = nullptr;
};

}  // namespace rtpskit
