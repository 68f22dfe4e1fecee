#pragma once

// Topics and QoS, as rmw_cyclonedds makes them.

#include <dds/dds.h>
#include <memory>
#include <stdexcept>
#include <string>

namespace stand_in {

using Qos = std::unique_ptr<dds_qos_t, decltype(&dds_delete_qos)>;

inline dds_entity_t checked(dds_return_t result) {
  if (result < 0) throw std::runtime_error{dds_strretcode(result)};
  return result;
}

inline Qos qos_with(const std::string& user_data) {
  Qos qos{dds_create_qos(), dds_delete_qos};
  dds_qset_reliability(qos.get(), DDS_RELIABILITY_RELIABLE, DDS_INFINITY);
  dds_qset_history(qos.get(), DDS_HISTORY_KEEP_LAST, 10);
  dds_qset_userdata(qos.get(), user_data.data(), user_data.size());
  return qos;
}

/// The rmw gives Cyclone DDS no type information.
inline dds_entity_t topic_for(dds_entity_t participant, const char* name, const char* type_name,
                              const dds_topic_descriptor_t& type) {
  const dds_topic_descriptor_t renamed{
      type.m_size,  type.m_align, type.m_flagset & ~DDS_TOPIC_XTYPES_METADATA,
      type.m_nkeys, type_name,    type.m_keys,
      type.m_nops,  type.m_ops,   "",
      {},           {},           0};
  return checked(dds_create_topic(participant, &renamed, name, nullptr, nullptr));
}

}  // namespace stand_in
