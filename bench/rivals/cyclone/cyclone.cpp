// Cyclone DDS. Unlike ddsperf it can leave batching off, checks content and times a whole round trip.

#include <dds/dds.h>
#include <array>
#include <memory>
#include "../dds_modes.hpp"
#include "checked.hpp"
#include "samples.h"

namespace perf {
namespace {

std::string configuration(const RivalSettings& settings) {
  std::string interface = fmt::format(
      R"(<General><Interfaces><NetworkInterface address="{}"/></Interfaces></General>)", settings.address);
  if (settings.tuning == Tuning::none) return interface;
  const bool clean = settings.tuning == Tuning::clean;
  // A slow link's queue holds 50 kB, and a repair there takes its 20 ms.
  const bool slow = settings.tuning == Tuning::slow;
  return interface + fmt::format(R"(
    <General>
      <MaxMessageSize>{message}</MaxMessageSize>
      <MaxRexmitMessageSize>{message}</MaxRexmitMessageSize>
      <FragmentSize>{fragment}</FragmentSize>
    </General>
    <Internal>
      <SocketReceiveBufferSize max="4MiB"/>
      <SocketSendBufferSize max="4MiB"/>
      <Watermarks>
        <WhcHigh>{window}</WhcHigh><WhcHighInit>{window}</WhcHighInit><WhcAdaptive>false</WhcAdaptive>
        <WhcLow>{resume}</WhcLow>
      </Watermarks>
      <HeartbeatInterval min="{delay}" minsched="{delay}" max="100ms">{delay}</HeartbeatInterval>
      <NackDelay>{delay}</NackDelay>
      <AckDelay>{delay}</AckDelay>
      <AutoReschedNackDelay>20ms</AutoReschedNackDelay>
      <PrimaryReorderMaxSamples>8192</PrimaryReorderMaxSamples>
      <DefragReliableMaxSamples>256</DefragReliableMaxSamples>
      <MaxQueuedRexmitBytes>4MiB</MaxQueuedRexmitBytes>
      <MaxQueuedRexmitMessages>4096</MaxQueuedRexmitMessages>
    </Internal>)",
                                 fmt::arg("message", clean ? "65500B" : "1456B"),
                                 fmt::arg("fragment", clean ? "62000B" : "1344B"),
                                 fmt::arg("window", slow ? "40kB" : "1MiB"),
                                 fmt::arg("resume", slow ? "30kB" : "512kB"),
                                 fmt::arg("delay", slow ? "10ms" : "1ms"));
}

using Qos = std::unique_ptr<dds_qos_t, decltype(&dds_delete_qos)>;

Qos qos_for(Traffic traffic) {
  Qos qos{dds_create_qos(), dds_delete_qos};
  dds_qset_reliability(qos.get(), DDS_RELIABILITY_RELIABLE, DDS_SECS(1));
  dds_qset_history(qos.get(), traffic == Traffic::round_trip ? DDS_HISTORY_KEEP_LAST : DDS_HISTORY_KEEP_ALL,
                   1);
  return qos;
}

class Cyclone {
 public:
  explicit Cyclone(const RivalSettings& settings)
      : domain_{checked(dds_create_domain(0, configuration(settings).c_str()))},
        participant_{checked(dds_create_participant(0, nullptr, nullptr))},
        batches_{settings.tuning != Tuning::none && settings.mode == "pub"} {
    dds_write_set_batch(batches_);
  }
  Cyclone(const Cyclone&) = delete;
  Cyclone& operator=(const Cyclone&) = delete;
  ~Cyclone() { dds_delete(domain_); }

  class Writer {
   public:
    Writer(const Cyclone& dds, const char* topic, Traffic traffic, std::size_t baggage_size)
        : writer_{checked(
              dds_create_writer(dds.participant_, dds.topic(topic), qos_for(traffic).get(), nullptr))},
          flushes_{dds.batches_ && traffic != Traffic::stream},
          baggage_(baggage_size, 0xee) {}

    bool matched() const { return dds_get_matched_subscriptions(writer_, nullptr, 0) > 0; }
    std::span<std::uint8_t> baggage() { return baggage_; }

    bool write(std::uint32_t seq) {
      const auto size = static_cast<std::uint32_t>(baggage_.size());
      const KeyedSeq sample{seq, 0, {size, size, baggage_.data(), false}};
      const dds_return_t result = dds_write(writer_, &sample);
      if (result == DDS_RETCODE_TIMEOUT) return false;
      checked(result);
      if (flushes_) dds_write_flush(writer_);
      return true;
    }

   private:
    dds_entity_t writer_;
    bool flushes_;
    std::vector<std::uint8_t> baggage_;
  };

  class Reader {
   public:
    Reader(const Cyclone& dds, const char* topic, Traffic traffic, OnSample on_sample)
        : on_sample_{std::move(on_sample)} {
      const std::unique_ptr<dds_listener_t, decltype(&dds_delete_listener)> listener{
          dds_create_listener(this), dds_delete_listener};
      dds_lset_data_available(
          listener.get(), [](dds_entity_t reader, void* self) { static_cast<Reader*>(self)->take(reader); });
      reader_ = checked(
          dds_create_reader(dds.participant_, dds.topic(topic), qos_for(traffic).get(), listener.get()));
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() {
      dds_delete(reader_);
      for (KeyedSeq& sample : samples_) dds_sample_free(&sample, &KeyedSeq_desc, DDS_FREE_CONTENTS);
    }

    bool matched() const { return dds_get_matched_publications(reader_, nullptr, 0) > 0; }

   private:
    static constexpr std::size_t batch = 16;

    void take(dds_entity_t reader) {
      std::array<void*, batch> targets;
      std::array<dds_sample_info_t, batch> infos;
      std::ranges::transform(samples_, targets.begin(), [](KeyedSeq& sample) { return &sample; });
      for (std::size_t count = batch; count == batch;) {
        count = static_cast<std::size_t>(
            std::max(dds_take(reader, targets.data(), infos.data(), batch, batch), 0));
        for (std::size_t index = 0; index < count; ++index) {
          const KeyedSeq& sample = samples_[index];
          if (infos[index].valid_data)
            on_sample_(sample.seq, {sample.baggage._buffer, sample.baggage._length});
        }
      }
    }

    OnSample on_sample_;
    /// Their buffers are used again.
    std::array<KeyedSeq, batch> samples_{};
    dds_entity_t reader_;
  };

 private:
  dds_entity_t topic(const char* name) const {
    return checked(dds_create_topic(participant_, &KeyedSeq_desc, name, nullptr, nullptr));
  }

  dds_entity_t domain_;
  dds_entity_t participant_;
  bool batches_;
};

}  // namespace

void run_rival(const RivalSettings& settings) { DdsModes<Cyclone>{settings}.run(); }

}  // namespace perf
