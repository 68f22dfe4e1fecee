#pragma once

// Cyclone DDS encodes each sample from the struct that idlc has written, and drops one from the network that
// does not fit that struct.

#include <dds/ddsi/ddsi_cdrstream.h>
#include <dds/ddsi/ddsi_serdata.h>
#include <map>
#include "../endpoints.hpp"
#include "entities.hpp"
#include "ros.h"

namespace stand_in {

class CycloneEndpoints final : public Endpoints {
 public:
  explicit CycloneEndpoints(const dds_entity_t& participant) : participant_{participant} {}

  void open(const EndpointOptions& options) override {
#define ROW(name) \
  std::pair { #name, &ros_##name##_desc }
    static const std::map<std::string, const dds_topic_descriptor_t*> types{FOR_EACH_STRUCT(ROW)};
#undef ROW
    const dds_topic_descriptor_t* type = types.at(options.idl_struct);
    const dds_entity_t topic =
        topic_for(participant_, options.topic.c_str(), options.type_name.c_str(), *type);
    const Qos qos = qos_with(options.user_data);
    dds_qset_history(qos.get(), DDS_HISTORY_KEEP_LAST, history_depth);
    if (options.durability != "volatile") dds_qset_durability(qos.get(), DDS_DURABILITY_TRANSIENT_LOCAL);
    const auto create = options.is_writer ? dds_create_writer : dds_create_reader;
    endpoints_[options.topic] = {checked(create(participant_, topic, qos.get(), nullptr)), type,
                                 options.is_writer};
  }

  void write(const std::string& topic, Bytes payload, const Bytes& /*related_guid*/,
             std::uint64_t /*related_number*/) override {
    const Endpoint& endpoint = endpoints_.at(topic);
    constexpr std::uint32_t encapsulation_size = 4;
    dds_istream_t fields;
    dds_istream_init(&fields, static_cast<std::uint32_t>(payload.size()) - encapsulation_size,
                     payload.data() + encapsulation_size, CDR_ENC_VERSION_1);
    void* const sample = dds_alloc(endpoint.type->m_size);
    dds_stream_read(&fields, static_cast<char*>(sample), endpoint.type->m_ops);
    const dds_return_t result = dds_write(endpoint.entity, sample);
    dds_sample_free(sample, endpoint.type, DDS_FREE_ALL);
    checked(result);
  }

  void step() override {
    for (auto& [topic, endpoint] : endpoints_) {
      const auto list = endpoint.is_writer ? dds_get_matched_subscriptions : dds_get_matched_publications;
      report_matches(topic, checked(list(endpoint.entity, nullptr, 0)), endpoint.matches);
      if (!endpoint.is_writer) print_samples(topic, endpoint.entity);
    }
  }

 private:
  struct Endpoint {
    dds_entity_t entity = 0;
    const dds_topic_descriptor_t* type = nullptr;
    bool is_writer = false;
    std::int64_t matches = 0;
  };

  static void print_samples(const std::string& topic, dds_entity_t reader) {
    dds_sample_info_t info;
    for (ddsi_serdata* sample = nullptr; dds_takecdr(reader, &sample, 1, &info, DDS_ANY_STATE) == 1;) {
      if (info.valid_data) {
        Bytes payload(ddsi_serdata_size(sample));
        ddsi_serdata_to_ser(sample, 0, payload.size(), payload.data());
        fmt::print("sample {} {}\n", topic, hex(payload));
      }
      ddsi_serdata_unref(sample);
    }
  }

  const dds_entity_t& participant_;
  std::map<std::string, Endpoint> endpoints_;
};

}  // namespace stand_in
