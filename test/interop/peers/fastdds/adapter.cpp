// Fast DDS, with shared memory off so that everything crosses the wire.

#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>
#include <fastdds/rtps/transport/UDPv6TransportDescriptor.h>
#include <fastrtps/types/TypeObjectFactory.h>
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

Duration_t duration(Milliseconds time) {
  return {static_cast<std::int32_t>(time.count() / 1000),
          static_cast<std::uint32_t>(time.count() % 1000 * 1'000'000)};
}

std::vector<rtps::octet> octets(const std::string& text) { return {text.begin(), text.end()}; }
std::string text(const dds::GenericDataQosPolicy& data) {
  return {data.data_vec().begin(), data.data_vec().end()};
}

dds::DomainParticipantQos participant_qos(const ParticipantOptions& options) {
  dds::DomainParticipantQos qos;
  auto& builtin = qos.wire_protocol().builtin;
  namespace transport = eprosima::fastdds::rtps;
  std::shared_ptr<transport::UDPTransportDescriptor> udp =
      std::make_shared<transport::UDPv4TransportDescriptor>();
  if (options.ipv6) udp = std::make_shared<transport::UDPv6TransportDescriptor>();
  if (options.fixed_guid) std::fill_n(qos.wire_protocol().prefix.value, rtps::GuidPrefix_t::size, 0x42);
  if (!options.peer.empty()) {
    // Naming these turns multicast off.
    rtps::Locator_t peer;
    rtps::IPLocator::setIPv4(peer, options.peer != "none" ? options.peer : "127.0.0.1");
    builtin.initialPeersList.push_back(peer);
    builtin.metatrafficUnicastLocatorList.push_back(rtps::Locator_t{});
  }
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
  if (options.multicast) {
    rtps::Locator_t group{7401};
    rtps::IPLocator::setIPv4(group, "239.255.0.1");
    qos.wire_protocol().default_multicast_locator_list.push_back(group);
    // Naming a locator turns the default ones off, and an empty one stands for them.
    qos.wire_protocol().default_unicast_locator_list.push_back(rtps::Locator_t{});
  }
  if (!options.only_multicast.empty()) {
    rtps::Locator_t group{7401};
    rtps::IPLocator::setIPv4(group, options.group);
    qos.wire_protocol().default_multicast_locator_list.push_back(group);
    if (options.only_multicast == "all") {
      group.port = 7400;
      rtps::IPLocator::setIPv4(group, "239.255.0.1");
      builtin.metatrafficMulticastLocatorList.push_back(group);
    }
  }
  if (!options.published_at.empty()) {
    rtps::Locator_t published{7450};
    rtps::IPLocator::setIPv4(published, options.published_at);
    builtin.metatrafficUnicastLocatorList.clear();
    builtin.metatrafficUnicastLocatorList.push_back(published);
    published.port = 7451;
    qos.wire_protocol().default_unicast_locator_list.push_back(published);
  }
  qos.user_data().data_vec(octets(options.user_data));
  qos.transport().user_transports.push_back(udp);
  qos.transport().use_builtin_transports = false;
  return qos;
}

template <class Qos>
void set_features(Qos& qos, const Features& features) {
  if (features.deadline.count() != 0) qos.deadline().period = duration(features.deadline);
  if (features.lifespan.count() != 0) qos.lifespan().duration = duration(features.lifespan);
  qos.liveliness().kind = static_cast<dds::LivelinessQosPolicyKind>(features.liveliness);
  if (features.lease.count() != 0) {
    qos.liveliness().lease_duration = duration(features.lease);
    qos.liveliness().announcement_period = duration(features.lease / announcements_per_lease);
  }
  if (features.strength) qos.ownership().kind = dds::EXCLUSIVE_OWNERSHIP_QOS;
  if (features.by_source_timestamp)
    qos.destination_order().kind = dds::BY_SOURCE_TIMESTAMP_DESTINATIONORDER_QOS;
  qos.user_data().data_vec(octets(features.user_data));
}

template <class Qos>
Qos endpoint_qos(const EndpointOptions& options) {
  Qos qos;
  qos.reliability().kind =
      options.best_effort ? dds::BEST_EFFORT_RELIABILITY_QOS : dds::RELIABLE_RELIABILITY_QOS;
  qos.durability().kind = static_cast<dds::DurabilityQosPolicyKind>(options.durability);
  qos.history().kind = options.depth == 0 ? dds::KEEP_ALL_HISTORY_QOS : dds::KEEP_LAST_HISTORY_QOS;
  if (options.depth != 0) qos.history().depth = options.depth;
  qos.data_sharing().off();
  set_features(qos, options.features);
  return qos;
}

dds::DataWriterQos writer_qos(const EndpointOptions& options) {
  auto qos = endpoint_qos<dds::DataWriterQos>(options);
  // With the default of 3 s, a keep-all writer spends nearly all its time waiting for acknowledgements.
  qos.reliable_writer_qos().times.heartbeatPeriod = duration(Milliseconds{50});
  qos.writer_data_lifecycle().autodispose_unregistered_instances = false;
  qos.ownership_strength().value = static_cast<std::uint32_t>(options.features.strength.value_or(0));
  auto& properties = qos.properties().properties();
  if (options.machine == Machine::pull) properties.emplace_back("fastdds.push_mode", "false");
  if (options.durability == Durability::transient) {
    properties.emplace_back("dds.persistence.plugin", "builtin.SQLITE3");
    properties.emplace_back("dds.persistence.sqlite3.filename", options.database);
    properties.emplace_back("dds.persistence.guid", "1.2.3.4.5.6.7.8.9.a.b.c|0.0.1.2");
  }
  return qos;
}

dds::DataReaderQos reader_qos(const EndpointOptions& options) {
  auto qos = endpoint_qos<dds::DataReaderQos>(options);
  qos.time_based_filter().minimum_separation = duration(options.features.separation);
  qos.expects_inline_qos(options.expects_inline_qos);
  return qos;
}

template <class Qos>
Qos group_qos(const EndpointOptions& options) {
  Qos qos;
  for (const auto& name : options.partitions) qos.partition().push_back(name.c_str());
  qos.presentation().access_scope =
      static_cast<dds::PresentationQosPolicyAccessScopeKind>(options.scope.value_or(Scope::instance));
  qos.presentation().coherent_access = options.coherent;
  qos.presentation().ordered_access = options.ordered;
  qos.group_data().data_vec(octets(options.features.group_data));
  return qos;
}

std::string key_of(const auto& wire) { return std::to_string(wire.id()); }
std::string key_of(const Named& wire) { return wire.id(); }
void set_key(auto& wire, const std::string& key) { wire.id(static_cast<std::uint32_t>(std::stoul(key))); }
void set_key(Named& wire, const std::string& key) { wire.id(key); }

template <class Type>
class FastWriter final : public Writer, dds::DataWriterListener {
 public:
  FastWriter(dds::Publisher& publisher, dds::Topic* topic, const EndpointOptions& options,
             EndpointEvents& events)
      : events_{events} {
    writer_ = checked(publisher.create_datawriter(topic, writer_qos(options), this));
  }

  bool write(const Sample& sample) override {
    set_key(wire_, sample.key);
    wire_.counter(sample.counter);
    wire_.payload().assign(sample.payload.begin(), sample.payload.end());
    if (sample.timestamp)
      return accepted(writer_->write_w_timestamp(&wire_, dds::HANDLE_NIL, duration(*sample.timestamp)));
    return accepted(writer_->write(&wire_, dds::HANDLE_NIL));
  }

  bool dispose(const std::string& key) override {
    set_key(wire_, key);
    return accepted(writer_->dispose(&wire_, dds::HANDLE_NIL));
  }

  bool unregister(const std::string& key) override {
    set_key(wire_, key);
    return accepted(writer_->unregister_instance(&wire_, dds::HANDLE_NIL));
  }

  void assert_liveliness() override { accepted(writer_->assert_liveliness()); }

 private:
  void on_offered_deadline_missed(dds::DataWriter*, const dds::OfferedDeadlineMissedStatus&) override {
    events_.deadline_missed();
  }

  void on_liveliness_lost(dds::DataWriter*, const dds::LivelinessLostStatus&) override {
    events_.liveliness_lost();
  }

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
class FastReader final : public Reader, dds::DataReaderListener {
 public:
  FastReader(dds::Subscriber& subscriber, dds::TopicDescription* topic, const EndpointOptions& options,
             EndpointEvents& events)
      : events_{events}, holds_{options.hold} {
    reader_ = checked(subscriber.create_datareader(topic, reader_qos(options), this));
  }

  void take() override { take_all(reader_); }

 private:
  void on_data_available(dds::DataReader* reader) override {
    if (!holds_) take_all(reader);
  }

  void take_all(dds::DataReader* reader) {
    typename Type::type wire;
    dds::SampleInfo info;
    while (reader->take_next_sample(&wire, &info) == ReturnCode_t::RETCODE_OK) {
      const std::uint64_t instance = fold_handle(info.instance_handle.value);
      if (info.valid_data) {
        dds::InstanceHandle_t hash;
        type_.getKey(&wire, &hash, false);
        keys_[hash] = key_of(wire);
        events_.received({key_of(wire), wire.counter(), wire.payload(), instance});
      } else if (info.instance_state == dds::NOT_ALIVE_DISPOSED_INSTANCE_STATE) {
        events_.disposed(keys_[info.instance_handle], instance);
      } else if (info.instance_state == dds::NOT_ALIVE_NO_WRITERS_INSTANCE_STATE) {
        events_.no_writers(keys_[info.instance_handle], instance);
      }
    }
  }

  void on_requested_deadline_missed(dds::DataReader*, const dds::RequestedDeadlineMissedStatus&) override {
    events_.deadline_missed();
  }

  void on_liveliness_changed(dds::DataReader*, const dds::LivelinessChangedStatus& status) override {
    events_.liveliness_changed(status.alive_count, status.not_alive_count);
  }

  void on_subscription_matched(dds::DataReader*, const dds::SubscriptionMatchedStatus& status) override {
    events_.matches_changed(status.current_count);
  }

  void on_requested_incompatible_qos(dds::DataReader*,
                                     const dds::RequestedIncompatibleQosStatus& status) override {
    events_.incompatible(status.last_policy_id);
  }

  EndpointEvents& events_;
  bool holds_;
  dds::DataReader* reader_ = nullptr;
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
    for (const dds::TypeSupport& type : {numbered_, named_, keyless_}) {
      // Cyclone DDS 0.10 cannot read it, and would ignore the endpoint.
      type->auto_fill_type_information(false);
      type.register_type(participant_);
    }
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
    } else if (options.no_key) {
      writers_.push_back(
          std::make_unique<FastWriter<KeylessPubSubType>>(publisher, topic(options), options, events));
    } else {
      writers_.push_back(
          std::make_unique<FastWriter<NumberedPubSubType>>(publisher, topic(options), options, events));
    }
    return *writers_.back();
  }

  Reader& add_reader(const EndpointOptions& options, EndpointEvents& events) override {
    auto& subscriber = *checked(participant_->create_subscriber(group_qos<dds::SubscriberQos>(options)));
    if (options.string_key) {
      readers_.push_back(std::make_unique<FastReader<NamedPubSubType>>(subscriber, filtered_topic(options),
                                                                       options, events));
    } else if (options.no_key) {
      readers_.push_back(
          std::make_unique<FastReader<KeylessPubSubType>>(subscriber, topic(options), options, events));
    } else {
      readers_.push_back(std::make_unique<FastReader<NumberedPubSubType>>(subscriber, filtered_topic(options),
                                                                          options, events));
    }
    return *readers_.back();
  }

  void run(std::chrono::milliseconds limit) override { std::this_thread::sleep_for(limit); }

 private:
  static dds::DomainParticipantFactory& factory() { return *dds::DomainParticipantFactory::get_instance(); }

  dds::Topic* topic(const EndpointOptions& options) {
    auto*& known = topics_[options.topic];
    if (known == nullptr) {
      const auto& type = options.no_key ? keyless_ : options.string_key ? named_ : numbered_;
      dds::TopicQos qos;
      qos.topic_data().data_vec(octets(options.features.topic_data));
      known = checked(participant_->create_topic(options.topic, type.get_type_name(), qos));
    }
    return known;
  }

  dds::TopicDescription* filtered_topic(const EndpointOptions& options) {
    const Features& features = options.features;
    if (features.filter.empty()) return topic(options);
    const Numbered registers_the_type_objects;
    return checked(participant_->create_contentfilteredtopic(
        "filtered" + std::to_string(readers_.size()), topic(options), features.filter, features.parameters));
  }

  void report_data(const dds::DomainParticipant* self, const auto& endpoint) const {
    if (endpoint.guid().guidPrefix == self->guid().guidPrefix) return;
    report_endpoint_data(text(endpoint.m_qos.m_userData), text(endpoint.m_qos.m_topicData),
                         text(endpoint.m_qos.m_groupData));
  }

  void on_publisher_discovery(dds::DomainParticipant* self, rtps::WriterDiscoveryInfo&& found) override {
    if (found.status == rtps::WriterDiscoveryInfo::DISCOVERED_WRITER) report_data(self, found.info);
  }

  void on_subscriber_discovery(dds::DomainParticipant* self, rtps::ReaderDiscoveryInfo&& found) override {
    if (found.status == rtps::ReaderDiscoveryInfo::DISCOVERED_READER) report_data(self, found.info);
  }

  void on_participant_discovery(dds::DomainParticipant*, rtps::ParticipantDiscoveryInfo&& info) override {
    using Info = rtps::ParticipantDiscoveryInfo;
    if (info.status == Info::DISCOVERED_PARTICIPANT) report_participant_found(text(info.info.m_userData));
    if (info.status == Info::REMOVED_PARTICIPANT) report_participant_lost("said farewell");
    if (info.status == Info::DROPPED_PARTICIPANT) report_participant_lost("lease expired");
  }

  dds::TypeSupport numbered_{new NumberedPubSubType};
  dds::TypeSupport named_{new NamedPubSubType};
  dds::TypeSupport keyless_{new KeylessPubSubType};
  dds::DomainParticipant* participant_ = nullptr;
  std::map<std::string, dds::Topic*> topics_;
  std::vector<std::unique_ptr<Writer>> writers_;
  std::vector<std::unique_ptr<Reader>> readers_;
};

}  // namespace

std::unique_ptr<Participant> make_participant(const ParticipantOptions& options) {
  // Its first use is not thread-safe, and discovery would race the first endpoint for it.
  eprosima::fastrtps::types::TypeObjectFactory::get_instance();
  // The default log goes to standard output, which is for events.
  auto log = std::make_unique<dds::StdoutErrConsumer>();
  log->stderr_threshold(dds::Log::Info);
  dds::Log::ClearConsumers();
  dds::Log::RegisterConsumer(std::move(log));
  return std::make_unique<FastParticipant>(options);
}

}  // namespace interop
