// Fast DDS. Between two hosts its shared memory is off, so that everything crosses the link.

#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>
#include <fastdds/rtps/transport/shared_mem/SharedMemTransportDescriptor.h>
#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/DataReaderListener.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include "../dds_modes.hpp"
#include "checked.hpp"
#include "samplesPubSubTypes.h"

namespace perf {
namespace {

namespace dds = eprosima::fastdds::dds;
using eprosima::fastrtps::Duration_t;
using eprosima::fastrtps::types::ReturnCode_t;

dds::DomainParticipantQos participant_qos(const RivalSettings& settings) {
  auto udp = std::make_shared<eprosima::fastdds::rtps::UDPv4TransportDescriptor>();
  udp->interfaceWhiteList = {settings.address};
  if (settings.tuning != Tuning::none) udp->sendBufferSize = udp->receiveBufferSize = 4 << 20;
  if (settings.tuning == Tuning::lossy || settings.tuning == Tuning::slow) udp->maxMessageSize = 1472;
  dds::DomainParticipantQos qos;
  if (settings.tuning == Tuning::host) {
    // The segment has room for several of the largest samples, and none is fragmented.
    auto memory = std::make_shared<eprosima::fastdds::rtps::SharedMemTransportDescriptor>();
    memory->segment_size(64 << 20);
    memory->max_message_size(5 << 20);
    memory->port_queue_capacity(4096);
    qos.transport().user_transports.push_back(memory);
  } else {
    qos.transport().user_transports.push_back(udp);
  }
  qos.transport().use_builtin_transports = false;
  return qos;
}

template <class Qos>
Qos qos_for(Traffic traffic) {
  Qos qos;
  qos.reliability().kind = dds::RELIABLE_RELIABILITY_QOS;
  qos.durability().kind = dds::VOLATILE_DURABILITY_QOS;
  qos.history().kind =
      traffic == Traffic::round_trip ? dds::KEEP_LAST_HISTORY_QOS : dds::KEEP_ALL_HISTORY_QOS;
  return qos;
}

void limit_samples(dds::ResourceLimitsQosPolicy& limits, std::size_t count) {
  limits.max_instances = 1;
  limits.max_samples = limits.max_samples_per_instance = static_cast<std::int32_t>(count);
  limits.allocated_samples = std::min(limits.allocated_samples, limits.max_samples);
}

dds::DataWriterQos writer_qos(const RivalSettings& settings, Traffic traffic) {
  auto qos = qos_for<dds::DataWriterQos>(traffic);
  if (settings.tuning == Tuning::none || traffic == Traffic::round_trip) return qos;
  // A slow link's queue holds 50 kB, and a repair there takes its 20 ms.
  const bool slow = settings.tuning == Tuning::slow;
  qos.reliable_writer_qos().times.heartbeatPeriod = Duration_t{0, slow ? 10'000'000U : 1'000'000U};
  qos.reliable_writer_qos().times.nackResponseDelay = Duration_t{0, 0};
  if (traffic == Traffic::control) return qos;
  // The history is its only flow control.
  const std::size_t window = slow ? 40'000 : 2 << 20;
  limit_samples(qos.resource_limits(), std::clamp<std::size_t>(window / settings.size, 1, 2000));
  // Only its sending thread packs several samples into a datagram.
  if (!settings.unbatched && settings.size * 2 < (settings.tuning == Tuning::clean ? 65500 : 1472))
    qos.publish_mode().kind = dds::ASYNCHRONOUS_PUBLISH_MODE;
  return qos;
}

dds::DataReaderQos reader_qos(const RivalSettings& settings, Traffic traffic) {
  auto qos = qos_for<dds::DataReaderQos>(traffic);
  if (settings.tuning == Tuning::none || traffic == Traffic::round_trip) return qos;
  qos.reliable_reader_qos().times.heartbeatResponseDelay = Duration_t{0, 0};
  limit_samples(qos.resource_limits(), 10'000);
  return qos;
}

class FastDds {
 public:
  explicit FastDds(const RivalSettings& settings)
      : settings_{settings},
        participant_{checked(
            dds::DomainParticipantFactory::get_instance()->create_participant(0, participant_qos(settings)))},
        publisher_{checked(participant_->create_publisher({}))},
        subscriber_{checked(participant_->create_subscriber({}))} {
    type_.register_type(participant_);
  }
  FastDds(const FastDds&) = delete;
  FastDds& operator=(const FastDds&) = delete;
  ~FastDds() {
    participant_->delete_contained_entities();
    dds::DomainParticipantFactory::get_instance()->delete_participant(participant_);
  }

  class Writer {
   public:
    Writer(FastDds& owner, const char* topic, Traffic traffic, std::size_t baggage_size)
        : writer_{checked(owner.publisher_->create_datawriter(owner.topic(topic),
                                                              writer_qos(owner.settings_, traffic)))} {
      sample_.baggage().assign(baggage_size, 0xee);
    }

    bool matched() const {
      dds::PublicationMatchedStatus status;
      writer_->get_publication_matched_status(status);
      return status.current_count > 0;
    }

    std::span<std::uint8_t> baggage() { return sample_.baggage(); }

    bool write(std::uint32_t seq) {
      sample_.seq(seq);
      return writer_->write(&sample_);
    }

   private:
    dds::DataWriter* writer_;
    KeyedSeq sample_;
  };

  class Reader final : dds::DataReaderListener {
   public:
    Reader(FastDds& owner, const char* topic, Traffic traffic, OnSample on_sample)
        : on_sample_{std::move(on_sample)},
          subscriber_{owner.subscriber_},
          reader_{checked(subscriber_->create_datareader(owner.topic(topic),
                                                         reader_qos(owner.settings_, traffic), this))} {}
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() override { subscriber_->delete_datareader(reader_); }

    bool matched() const {
      dds::SubscriptionMatchedStatus status;
      reader_->get_subscription_matched_status(status);
      return status.current_count > 0;
    }

   private:
    void on_data_available(dds::DataReader* reader) override {
      dds::SampleInfo info;
      while (reader->take_next_sample(&sample_, &info) == ReturnCode_t::RETCODE_OK) {
        if (info.valid_data) on_sample_(sample_.seq(), sample_.baggage());
      }
    }

    OnSample on_sample_;
    KeyedSeq sample_;
    dds::Subscriber* subscriber_;
    dds::DataReader* reader_;
  };

 private:
  dds::Topic* topic(const char* name) {
    return checked(participant_->create_topic(name, type_.get_type_name(), {}));
  }

  const RivalSettings& settings_;
  dds::TypeSupport type_{new KeyedSeqPubSubType};
  dds::DomainParticipant* participant_;
  dds::Publisher* publisher_;
  dds::Subscriber* subscriber_;
};

}  // namespace

void run_rival(const RivalSettings& settings) { DdsModes<FastDds>{settings}.run(); }

}  // namespace perf
