#pragma once

// Fast DDS decodes each sample into the class that fastddsgen has written, and encodes it again from there.

#include <map>
#include "../endpoints.hpp"
#include "entities.hpp"
#include "rosPubSubTypes.h"

namespace stand_in {

class FastEndpoints final : public Endpoints {
 public:
  FastEndpoints(dds::DomainParticipant& participant, dds::Publisher& publisher, dds::Subscriber& subscriber)
      : participant_{participant}, publisher_{publisher}, subscriber_{subscriber} {}

  void open(const EndpointOptions& options) override {
    Endpoint& endpoint = endpoints_[options.topic];
    endpoint.type = registered_type(options);
    endpoint.sample = {endpoint.type->createData(),
                       [type = endpoint.type](void* data) { type->deleteData(data); }};
    dds::Topic* topic = checked(participant_.create_topic(options.topic, options.type_name, {}));
    if (options.is_writer) {
      endpoint.writer = checked(publisher_.create_datawriter(topic, qos_for<dds::DataWriterQos>(options)));
    } else {
      endpoint.reader = checked(subscriber_.create_datareader(topic, qos_for<dds::DataReaderQos>(options)));
      fmt::print("opened {} {}\n", options.topic, hex(bytes_of(endpoint.reader->guid())));
    }
  }

  void write(const std::string& topic, Bytes payload, const Bytes& related_guid,
             std::uint64_t related_number) override {
    const Endpoint& endpoint = endpoints_.at(topic);
    rtps::SerializedPayload_t serialized{static_cast<std::uint32_t>(payload.size())};
    serialized.length = serialized.max_size;
    std::ranges::copy(payload, serialized.data);
    checked(endpoint.type->deserialize(&serialized, endpoint.sample.get()));
    rtps::WriteParams parameters;
    rtps::SampleIdentity& related = parameters.related_sample_identity();
    if (related_guid.size() == sizeof(Guid)) {
      std::copy_n(related_guid.begin(), rtps::GuidPrefix_t::size, related.writer_guid().guidPrefix.value);
      std::copy(related_guid.begin() + rtps::GuidPrefix_t::size, related_guid.end(),
                related.writer_guid().entityId.value);
    }
    if (related_number != 0) related.sequence_number(rtps::SequenceNumber_t{related_number});
    checked(endpoint.writer->write(endpoint.sample.get(), parameters));
  }

  void step() override {
    for (auto& [topic, endpoint] : endpoints_) {
      dds::PublicationMatchedStatus readers;
      dds::SubscriptionMatchedStatus writers;
      if (endpoint.writer != nullptr) endpoint.writer->get_publication_matched_status(readers);
      if (endpoint.reader != nullptr) endpoint.reader->get_subscription_matched_status(writers);
      report_matches(topic, readers.current_count + writers.current_count, endpoint.matches);
      if (endpoint.reader != nullptr) print_samples(topic, endpoint);
    }
  }

 private:
  struct Endpoint {
    dds::TypeSupport type;
    std::shared_ptr<void> sample;
    dds::DataWriter* writer = nullptr;
    dds::DataReader* reader = nullptr;
    std::int64_t matches = 0;
  };

  template <class Type>
  static dds::TopicDataType* make() {
    return new Type;
  }

  dds::TypeSupport registered_type(const EndpointOptions& options) {
#define ROW(name) \
  std::pair { #name, &make<ros::name##PubSubType> }
    static const std::map<std::string, dds::TopicDataType* (*)()> types{FOR_EACH_STRUCT(ROW)};
#undef ROW
    if (dds::TypeSupport known = participant_.find_type(options.type_name); !known.empty()) return known;
    dds::TypeSupport type{types.at(options.idl_struct)()};
    type->setName(options.type_name.c_str());
    // The generated limit allows 100 elements in each nested sequence, and Fast DDS would allocate that for
    // every sample of a history. The memory policy lets a sample grow past this.
    type->m_typeSize = std::min(type->m_typeSize, 1024U);
    type.register_type(&participant_);
    return type;
  }

  template <class Qos>
  static Qos qos_for(const EndpointOptions& options) {
    Qos qos = profile<Qos>(options.user_data);
    qos.history().depth = history_depth;
    if (options.durability != "volatile") qos.durability().kind = dds::TRANSIENT_LOCAL_DURABILITY_QOS;
    return qos;
  }

  static void print_samples(const std::string& topic, const Endpoint& endpoint) {
    void* const sample = endpoint.sample.get();
    for (dds::SampleInfo info; endpoint.reader->take_next_sample(sample, &info)() == 0;) {
      if (!info.valid_data) continue;
      rtps::SerializedPayload_t payload{endpoint.type->getSerializedSizeProvider(sample)()};
      checked(endpoint.type->serialize(sample, &payload));
      const rtps::SampleIdentity& related = info.related_sample_identity;
      fmt::print("sample {} {} {} {} {}\n", topic, hex(Bytes{payload.data, payload.data + payload.length}),
                 info.sample_identity.sequence_number().to64long(), hex(bytes_of(related.writer_guid())),
                 related.sequence_number().to64long());
    }
  }

  dds::DomainParticipant& participant_;
  dds::Publisher& publisher_;
  dds::Subscriber& subscriber_;
  std::map<std::string, Endpoint> endpoints_;
};

}  // namespace stand_in
