#pragma once

// QoS policies and mismatches as text for people.

#include <rtpskit/core/text.hpp>
#include <rtpskit/qos/matching.hpp>

namespace rtpskit {

/// The name of a policy, such as "latency budget".
inline std::string to_string(QosPolicyId policy) {
  return detail::name_of(policy, "type name", "topic kind", "reliability", "durability", "deadline",
                         "latency budget", "liveliness", "ownership", "destination order", "presentation",
                         "data representation", "type hash", "type consistency");
}

/// An endpoint's value of one policy.
inline std::string to_string(QosPolicyId policy, const EndpointData& endpoint) {
  using detail::name_of;
  const Qos& qos = endpoint.qos;
  switch (policy) {
    case QosPolicyId::type_name:
      return printable(endpoint.type_name);
    case QosPolicyId::topic_kind:
      return detail::has_key(endpoint.guid.entity) ? "with key" : "no key";
    case QosPolicyId::reliability:
      return name_of(qos.reliability, "", "best-effort", "reliable");
    case QosPolicyId::durability:
      return name_of(qos.durability, "volatile", "transient-local", "transient", "persistent");
    case QosPolicyId::deadline:
      return detail::duration_text(qos.deadline);
    case QosPolicyId::latency_budget:
      return detail::duration_text(qos.latency_budget);
    case QosPolicyId::liveliness:
      return name_of(qos.liveliness, "automatic", "manual by participant", "manual by topic") +
             " with lease " + detail::duration_text(qos.liveliness_lease);
    case QosPolicyId::ownership:
      return name_of(qos.ownership, "shared", "exclusive");
    case QosPolicyId::destination_order:
      return name_of(qos.destination_order, "by reception timestamp", "by source timestamp");
    case QosPolicyId::presentation:
      return name_of(qos.access_scope, "instance", "topic", "group") +
             (qos.coherent_access ? " coherent" : "") + (qos.ordered_access ? " ordered" : "");
    case QosPolicyId::type_hash: {
      const std::string_view hash = detail::type_hash_in(endpoint.user_data);
      return hash.empty() ? "none" : printable(hash);
    }
    case QosPolicyId::type_consistency: {
      const ByteView id = detail::minimal_id_in(endpoint.type_information);
      return id.empty() ? "none" : "id " + detail::hex(id);
    }
    case QosPolicyId::data_representation:
      break;
  }
  std::string text;
  for (const Representation id : {Representation::xcdr1, Representation::xml, Representation::xcdr2}) {
    if (qos.representations.contains(id))
      text += (text.empty() ? "" : " or ") + name_of(id, "XCDR1", "XML", "XCDR2");
  }
  return text.empty() ? "an unknown one" : text;
}

/// Names every policy in which the two disagree, with both values.
inline std::string to_string(const Mismatch& mismatch) {
  std::string text = "topic " + printable(mismatch.writer.topic_name);
  const char* separator = ": ";
  for (const QosPolicyId policy : detail::all_policies) {
    if (detail::is_compatible(policy, mismatch.writer, mismatch.reader)) continue;
    text += std::exchange(separator, "; ") + to_string(policy) + " is " + to_string(policy, mismatch.writer) +
            " at the writer but " + to_string(policy, mismatch.reader) + " at the reader";
  }
  if (const TypeConflict* types = mismatch.type_conflict) text += separator + to_string(*types);
  return text;
}

}  // namespace rtpskit
