#pragma once

// Cyclone DDS's participant, and its endpoints of `KeyedSeq`.

#include <dds/dds.h>
#include <array>
#include <memory>
#include <workload.hpp>
#include "checked.hpp"
#include "samples.h"

namespace perf {

using Qos = std::unique_ptr<dds_qos_t, decltype(&dds_delete_qos)>;

class CycloneParticipant {
 public:
  /// It uses only the interface with that address. `configuration` is any further XML.
  CycloneParticipant(const std::string& address, const std::string& configuration)
      : domain_{checked(dds_create_domain(
            0,
            fmt::format(R"(<General><Interfaces><NetworkInterface address="{}"/></Interfaces></General>{})",
                        address, configuration)
                .c_str()))},
        participant_{checked(dds_create_participant(0, nullptr, nullptr))} {}
  CycloneParticipant(const CycloneParticipant&) = delete;
  CycloneParticipant& operator=(const CycloneParticipant&) = delete;
  /// Its writers linger here.
  ~CycloneParticipant() { dds_delete(domain_); }

  dds_entity_t handle() const { return participant_; }

  dds_entity_t topic(const char* name) const {
    return checked(dds_create_topic(participant_, &KeyedSeq_desc, name, nullptr, nullptr));
  }

 private:
  dds_entity_t domain_;
  dds_entity_t participant_;
};

class CycloneWriter {
 public:
  CycloneWriter(const CycloneParticipant& participant, const char* topic, const Qos& qos,
                std::size_t baggage_size)
      : writer_{checked(
            dds_create_writer(participant.handle(), participant.topic(topic), qos.get(), nullptr))},
        baggage_(baggage_size, 0xee) {}

  dds_entity_t handle() const { return writer_; }
  bool matched() const { return dds_get_matched_subscriptions(writer_, nullptr, 0) > 0; }
  std::span<std::uint8_t> baggage() { return baggage_; }

  /// False after a timeout.
  bool write(std::uint32_t seq) {
    const auto size = static_cast<std::uint32_t>(baggage_.size());
    const KeyedSeq sample{seq, 0, {size, size, baggage_.data(), false}};
    const dds_return_t result = dds_write(writer_, &sample);
    if (result == DDS_RETCODE_TIMEOUT) return false;
    checked(result);
    return true;
  }

 private:
  dds_entity_t writer_;
  std::vector<std::uint8_t> baggage_;
};

class CycloneReader {
 public:
  CycloneReader(const CycloneParticipant& participant, const char* topic, const Qos& qos, OnSample on_sample)
      : on_sample_{std::move(on_sample)} {
    const std::unique_ptr<dds_listener_t, decltype(&dds_delete_listener)> listener{dds_create_listener(this),
                                                                                   dds_delete_listener};
    dds_lset_data_available(listener.get(), [](dds_entity_t reader, void* self) {
      static_cast<CycloneReader*>(self)->take(reader);
    });
    reader_ =
        checked(dds_create_reader(participant.handle(), participant.topic(topic), qos.get(), listener.get()));
  }
  CycloneReader(const CycloneReader&) = delete;
  CycloneReader& operator=(const CycloneReader&) = delete;
  ~CycloneReader() {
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
      count =
          static_cast<std::size_t>(std::max(dds_take(reader, targets.data(), infos.data(), batch, batch), 0));
      for (std::size_t index = 0; index < count; ++index) {
        const KeyedSeq& sample = samples_[index];
        if (infos[index].valid_data) on_sample_(sample.seq, {sample.baggage._buffer, sample.baggage._length});
      }
    }
  }

  OnSample on_sample_;
  /// Their buffers are used again.
  std::array<KeyedSeq, batch> samples_{};
  dds_entity_t reader_;
};

}  // namespace perf
