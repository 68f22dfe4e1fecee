#pragma once

// Fast DDS's entities, and their QoS as rmw_fastrtps sets it.

#include <algorithm>
#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include "../endpoints.hpp"

namespace stand_in {

namespace dds = eprosima::fastdds::dds;
namespace rtps = eprosima::fastrtps::rtps;

template <class Value>
Value checked(Value value) {
  if (!value) throw std::runtime_error{"Fast DDS refused"};
  return value;
}

inline Guid bytes_of(const rtps::GUID_t& guid) {
  Guid bytes{};
  std::ranges::copy(guid.entityId.value, std::ranges::copy(guid.guidPrefix.value, bytes.begin()).out);
  return bytes;
}

template <class Qos>
Qos profile(const std::string& user_data) {
  Qos qos;
  qos.user_data().data_vec({user_data.begin(), user_data.end()});
  qos.reliability().kind = dds::RELIABLE_RELIABILITY_QOS;
  qos.durability().kind = dds::VOLATILE_DURABILITY_QOS;
  qos.history().depth = 10;
  qos.endpoint().history_memory_policy = rtps::PREALLOCATED_WITH_REALLOC_MEMORY_MODE;
  qos.data_sharing().off();
  return qos;
}

}  // namespace stand_in
