// A member of the swarm on Fast DDS, with its default settings but for shared memory.

#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>
#include <unistd.h>
#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/publisher/DataWriterListener.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReaderListener.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include <fastdds/dds/subscriber/qos/DataReaderQos.hpp>
#include "../../swarm/member.hpp"
#include "checked.hpp"
#include "samplesPubSubTypes.h"

namespace {

namespace dds = eprosima::fastdds::dds;

class Listener final : public dds::DataWriterListener, public dds::DataReaderListener {
 public:
  explicit Listener(swarm::Tally& tally) : tally_{tally} {}

  void on_publication_matched(dds::DataWriter* /*writer*/,
                              const dds::PublicationMatchedStatus& status) override {
    tally_.note(status.current_count, status.current_count_change);
  }
  void on_subscription_matched(dds::DataReader* /*reader*/,
                               const dds::SubscriptionMatchedStatus& status) override {
    tally_.note(status.current_count, status.current_count_change);
  }

 private:
  swarm::Tally& tally_;
};

template <class Qos>
Qos reliable_and_volatile() {
  Qos qos;
  qos.reliability().kind = dds::RELIABLE_RELIABILITY_QOS;
  qos.durability().kind = dds::VOLATILE_DURABILITY_QOS;
  return qos;
}

void join(swarm::Tally& tally) {
  dds::DomainParticipantQos qos;
  qos.transport().user_transports.push_back(
      std::make_shared<eprosima::fastdds::rtps::UDPv4TransportDescriptor>());
  qos.transport().use_builtin_transports = false;
  auto* participant = checked(dds::DomainParticipantFactory::get_instance()->create_participant(0, qos));
  const dds::TypeSupport type{new BeatPubSubType};
  type.register_type(participant);
  auto* publisher = checked(participant->create_publisher({}));
  auto* subscriber = checked(participant->create_subscriber({}));
  Listener listener{tally};
  for (const char* name : swarm::topics) {
    auto* topic = checked(participant->create_topic(name, type.get_type_name(), {}));
    checked(publisher->create_datawriter(topic, reliable_and_volatile<dds::DataWriterQos>(), &listener));
    checked(subscriber->create_datareader(topic, reliable_and_volatile<dds::DataReaderQos>(), &listener));
  }
  for (;;) ::pause();
}

}  // namespace

void swarm::run_rival(Tally& tally) { join(tally); }
