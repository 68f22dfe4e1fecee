// Fast DDS, with shared memory off so that everything crosses the wire.

#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>
#include <fastrtps/utils/IPLocator.h>
#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/domain/DomainParticipantListener.hpp>
#include <fastdds/dds/log/StdoutErrConsumer.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include <map>
#include <stdexcept>
#include <thread>
#include "peer.hpp"
#include "samplesPubSubTypes.h"

namespace interop {
namespace {

namespace dds = eprosima::fastdds::dds;
namespace rtps = eprosima::fastrtps::rtps;
using eprosima::fastrtps::Duration_t;
using eprosima::fastrtps::types::ReturnCode_t;

template <class Entity>
Entity* checked(Entity* entity) {
  if (entity == nullptr) throw std::runtime_error{"Fast DDS refused to create an entity"};
  return entity;
}

bool accepted(const ReturnCode_t& result) {
  if (result == ReturnCode_t::RETCODE_TIMEOUT) return false;
  if (result != ReturnCode_t::RETCODE_OK)
    throw std::runtime_error{"Fast DDS error " + std::to_string(result())};
  return true;
}

Duration_t duration(std::chrono::duration<long double> time) { return {time.count()}; }

dds::DomainParticipantQos participant_qos(const ParticipantOptions& options) {
  dds::DomainParticipantQos qos;
  auto& builtin = qos.wire_protocol().builtin;
  auto udp = std::make_shared<eprosima::fastdds::rtps::UDPv4TransportDescriptor>();
  if (options.small_datagrams) udp->maxMessageSize = 1472;
  if (options.loopback) {
    udp->interfaceWhiteList = {"127.0.0.1"};
    rtps::Locator_t loopback;
    rtps::IPLocator::setIPv4(loopback, "127.0.0.1");
    builtin.initialPeersList.push_back(loopback);
    builtin.metatrafficUnicastLocatorList.push_back(loopback);
  }
  if (options.lease.count() != 0) {
    builtin.discovery_config.leaseDuration = duration(options.lease);
    builtin.discovery_config.leaseDuration_announcementperiod =
        duration(options.lease / announcements_per_lease);
  }
  qos.transport().user_transports.push_back(udp);
  qos.transport().use_builtin_transports = false;
  return qos;
}

template <class Qos>
Qos endpoint_qos(const EndpointOptions& options) {
  Qos qos;
  qos.reliability().kind =
      options.best_effort ? dds::BEST_EFFORT_RELIABILITY_QOS : dds::RELIABLE_RELIABILITY_QOS;
  qos.durability().kind =
      options.transient_local ? dds::TRANSIENT_LOCAL_DURABILITY_QOS : dds::VOLATILE_DURABILITY_QOS;
  qos.history().kind = options.depth == 0 ? dds::KEEP_ALL_HISTORY_QOS : dds::KEEP_LAST_HISTORY_QOS;
  if (options.depth != 0) qos.history().depth = options.depth;
  qos.data_sharing().off();
  return qos;
}

template <class Qos>
Qos group_qos(const EndpointOptions& options) {
  Qos qos;
  for (const auto& name : options.partitions) qos.partition().push_back(name.c_str());
  return qos;
}

std::string key_of(const Numbered& wire) { return std::to_string(wire.id()); }
std::string key_of(const Named& wire) { return wire.id(); }
void set_key(Numbered& wire, const std::string& key) { wire.id(static_cast<std::uint32_t>(std::stoul(key))); }
void set_key(Named& wire, const std::string& key) { wire.id(key); }

template <class Type>
class FastWriter final : public Writer, dds::DataWriterListener {
 public:
  FastWriter(dds::Publisher& publisher, dds::Topic* topic, const EndpointOptions& options,
             EndpointEvents& events)
      : events_{events} {
    auto qos = endpoint_qos<dds::DataWriterQos>(options);
    // With the default of 3 s, a keep-all writer spends nearly all its time waiting for acknowledgements.
    qos.reliable_writer_qos().times.heartbeatPeriod = duration(std::chrono::milliseconds{50});
    writer_ = checked(publisher.create_datawriter(topic, qos, this));
  }

  bool write(const Sample& sample) override {
    set_key(wire_, sample.key);
    wire_.counter(sample.counter);
    wire_.payload().assign(sample.payload.begin(), sample.payload.end());
    return accepted(writer_->write(&wire_, dds::HANDLE_NIL));
  }

  bool dispose(const std::string& key) override {
    set_key(wire_, key);
    return accepted(writer_->dispose(&wire_, dds::HANDLE_NIL));
  }

 private:
  void on_publication_matched(dds::DataWriter*, const dds::PublicationMatchedStatus& status) override {
    events_.matches_changed(status.current_count);
  }

  void on_offered_incompatible_qos(dds::DataWriter*,
                                   const dds::OfferedIncompatibleQosStatus& status) override {
    events_.incompatible(status.last_policy_id);
  }

  EndpointEvents& events_;
  dds::DataWriter* writer_ = nullptr;
  typename Type::type wire_;
};

template <class Type>
class FastReader final : public dds::DataReaderListener {
 public:
  explicit FastReader(EndpointEvents& events) : events_{events} {}

 private:
  void on_data_available(dds::DataReader* reader) override {
    typename Type::type wire;
    dds::SampleInfo info;
    while (reader->take_next_sample(&wire, &info) == ReturnCode_t::RETCODE_OK) {
      if (info.valid_data) {
        dds::InstanceHandle_t hash;
        type_.getKey(&wire, &hash, false);
        keys_[hash] = key_of(wire);
        events_.received({key_of(wire), wire.counter(), wire.payload()});
      } else if (info.instance_state == dds::NOT_ALIVE_DISPOSED_INSTANCE_STATE) {
        events_.disposed(keys_[info.instance_handle]);
      }
    }
  }

  void on_subscription_matched(dds::DataReader*, const dds::SubscriptionMatchedStatus& status) override {
    events_.matches_changed(status.current_count);
  }

  void on_requested_incompatible_qos(dds::DataReader*,
                                     const dds::RequestedIncompatibleQosStatus& status) override {
    events_.incompatible(status.last_policy_id);
  }

  EndpointEvents& events_;
  Type type_;
  // A dispose comes with its hash alone. These hashes are Fast DDS's own, so a sender's wrong one finds no
  // key.
  std::map<dds::InstanceHandle_t, std::string> keys_;
};

class FastParticipant final : public Participant, dds::DomainParticipantListener {
 public:
  explicit FastParticipant(const ParticipantOptions& options) {
    participant_ =
        checked(factory().create_participant(0, participant_qos(options), this, dds::StatusMask::none()));
    numbered_.register_type(participant_);
    named_.register_type(participant_);
  }

  ~FastParticipant() override {
    participant_->delete_contained_entities();
    factory().delete_participant(participant_);
  }

  Writer& add_writer(const EndpointOptions& options, EndpointEvents& events) override {
    auto& publisher = *checked(participant_->create_publisher(group_qos<dds::PublisherQos>(options)));
    if (options.string_key) {
      writers_.push_back(
          std::make_unique<FastWriter<NamedPubSubType>>(publisher, topic(options), options, events));
    } else {
      writers_.push_back(
          std::make_unique<FastWriter<NumberedPubSubType>>(publisher, topic(options), options, events));
    }
    return *writers_.back();
  }

  void add_reader(const EndpointOptions& options, EndpointEvents& events) override {
    if (options.string_key) {
      readers_.push_back(std::make_unique<FastReader<NamedPubSubType>>(events));
    } else {
      readers_.push_back(std::make_unique<FastReader<NumberedPubSubType>>(events));
    }
    auto& subscriber = *checked(participant_->create_subscriber(group_qos<dds::SubscriberQos>(options)));
    checked(subscriber.create_datareader(topic(options), endpoint_qos<dds::DataReaderQos>(options),
                                         readers_.back().get()));
  }

  void run(std::chrono::milliseconds limit) override { std::this_thread::sleep_for(limit); }

 private:
  static dds::DomainParticipantFactory& factory() { return *dds::DomainParticipantFactory::get_instance(); }

  dds::Topic* topic(const EndpointOptions& options) {
    auto*& known = topics_[options.topic];
    if (known == nullptr) {
      const auto& type = options.string_key ? named_ : numbered_;
      known =
          checked(participant_->create_topic(options.topic, type.get_type_name(), dds::TOPIC_QOS_DEFAULT));
    }
    return known;
  }

  void on_participant_discovery(dds::DomainParticipant*, rtps::ParticipantDiscoveryInfo&& info) override {
    using Info = rtps::ParticipantDiscoveryInfo;
    if (info.status == Info::DISCOVERED_PARTICIPANT) report_participant_found();
    if (info.status == Info::REMOVED_PARTICIPANT) report_participant_lost("farewell");
    if (info.status == Info::DROPPED_PARTICIPANT) report_participant_lost("lease");
  }

  dds::TypeSupport numbered_{new NumberedPubSubType};
  dds::TypeSupport named_{new NamedPubSubType};
  dds::DomainParticipant* participant_ = nullptr;
  std::map<std::string, dds::Topic*> topics_;
  std::vector<std::unique_ptr<Writer>> writers_;
  std::vector<std::unique_ptr<dds::DataReaderListener>> readers_;
};

}  // namespace

std::unique_ptr<Participant> make_participant(const ParticipantOptions& options) {
  // The default log goes to standard output, which is for events.
  auto log = std::make_unique<dds::StdoutErrConsumer>();
  log->stderr_threshold(dds::Log::Info);
  dds::Log::ClearConsumers();
  dds::Log::RegisterConsumer(std::move(log));
  return std::make_unique<FastParticipant>(options);
}

}  // namespace interop
