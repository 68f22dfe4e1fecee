// Cyclone DDS. Unlike ddsperf it can leave batching off, checks content and times a whole round trip.

#include "../dds_modes.hpp"
#include "entities.hpp"

namespace perf {
namespace {

std::string configuration(const RivalSettings& settings) {
  if (settings.tuning == Tuning::none) return "";
  const bool clean = settings.tuning == Tuning::clean;
  // A slow link's queue holds 50 kB, and a repair there takes its 20 ms.
  const bool slow = settings.tuning == Tuning::slow;
  return fmt::format(R"(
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
                     fmt::arg("window", slow ? "40kB" : "1MiB"), fmt::arg("resume", slow ? "30kB" : "512kB"),
                     fmt::arg("delay", slow ? "10ms" : "1ms"));
}

Qos qos_for(Traffic traffic) {
  Qos qos{dds_create_qos(), dds_delete_qos};
  dds_qset_reliability(qos.get(), DDS_RELIABILITY_RELIABLE, DDS_SECS(1));
  dds_qset_history(qos.get(), traffic == Traffic::round_trip ? DDS_HISTORY_KEEP_LAST : DDS_HISTORY_KEEP_ALL,
                   1);
  return qos;
}

class Cyclone : CycloneParticipant {
 public:
  explicit Cyclone(const RivalSettings& settings)
      : CycloneParticipant{settings.address, configuration(settings)},
        batches_{settings.tuning != Tuning::none && settings.mode == "pub" && !settings.unbatched} {
    dds_write_set_batch(batches_);
  }

  class Writer : public CycloneWriter {
   public:
    Writer(const Cyclone& dds, const char* topic, Traffic traffic, std::size_t baggage_size)
        : CycloneWriter{dds, topic, qos_for(traffic), baggage_size},
          flushes_{dds.batches_ && traffic != Traffic::stream} {}

    bool write(std::uint32_t seq) {
      if (!CycloneWriter::write(seq)) return false;
      if (flushes_) dds_write_flush(handle());
      return true;
    }

   private:
    bool flushes_;
  };

  struct Reader : CycloneReader {
    Reader(const Cyclone& dds, const char* topic, Traffic traffic, OnSample on_sample)
        : CycloneReader{dds, topic, qos_for(traffic), std::move(on_sample)} {}
  };

 private:
  bool batches_;
};

}  // namespace

void run_rival(const RivalSettings& settings) { DdsModes<Cyclone>{settings}.run(); }

}  // namespace perf
