// Cyclone DDS, through its C API.

#include <dds/dds.h>
#include <fmt/core.h>
#include <deque>
#include <set>
#include <stdexcept>
#include <thread>
#include "peer.hpp"
#include "samples.h"

namespace interop {
namespace {

dds_return_t checked(dds_return_t result) {
  if (result < 0) throw std::runtime_error{dds_strretcode(result)};
  return result;
}

std::string configuration(const ParticipantOptions& options) {
  std::string xml;
  if (options.loopback) {
    xml += R"(<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
                <AllowMulticast>false</AllowMulticast></General>
              <Discovery><ParticipantIndex>auto</ParticipantIndex>
                <Peers><Peer Address="127.0.0.1"/></Peers></Discovery>)";
  }
  if (const auto lease = options.lease.count(); lease != 0) {
    xml += fmt::format(
        "<Discovery><LeaseDuration>{}ms</LeaseDuration><SPDPInterval>{}ms</SPDPInterval></Discovery>", lease,
        lease / announcements_per_lease);
  }
  return xml;
}

auto make_qos(const EndpointOptions& options) {
  std::unique_ptr<dds_qos_t, decltype(&dds_delete_qos)> qos{dds_create_qos(), dds_delete_qos};
  const auto history = options.depth == 0 ? DDS_HISTORY_KEEP_ALL : DDS_HISTORY_KEEP_LAST;
  dds_qset_history(qos.get(), history, options.depth);
  dds_qset_reliability(qos.get(),
                       options.best_effort ? DDS_RELIABILITY_BEST_EFFORT : DDS_RELIABILITY_RELIABLE,
                       DDS_MSECS(100));
  if (options.transient_local) {
    dds_qset_durability(qos.get(), DDS_DURABILITY_TRANSIENT_LOCAL);
    // Cyclone takes what it keeps for late readers from this policy, not from the history.
    dds_qset_durability_service(qos.get(), 0, history, options.depth, DDS_LENGTH_UNLIMITED,
                                DDS_LENGTH_UNLIMITED, DDS_LENGTH_UNLIMITED);
  }
  std::vector<const char*> names;
  names.reserve(options.partitions.size());
  for (const auto& name : options.partitions) names.push_back(name.c_str());
  if (!names.empty()) dds_qset_partition(qos.get(), static_cast<std::uint32_t>(names.size()), names.data());
  return qos;
}

auto make_listener(void* argument) {
  return std::unique_ptr<dds_listener_t, decltype(&dds_delete_listener)>{dds_create_listener(argument),
                                                                         dds_delete_listener};
}

template <class Wire, class Visitor>
void take_each(dds_entity_t reader, Visitor visit) {
  void* loan = nullptr;
  dds_sample_info_t info;
  while (dds_take(reader, &loan, &info, 1, 1) > 0) {
    visit(*static_cast<const Wire*>(loan), info);
    dds_return_loan(reader, &loan, 1);
    loan = nullptr;
  }
}

std::string key_of(const interop_Numbered& wire) { return std::to_string(wire.id); }
std::string key_of(const interop_Named& wire) { return wire.id; }

template <class Wire>
void on_data(dds_entity_t reader, void* argument) {
  auto& events = *static_cast<EndpointEvents*>(argument);
  take_each<Wire>(reader, [&](const Wire& wire, const dds_sample_info_t& info) {
    if (info.valid_data) {
      events.received({key_of(wire), wire.counter, {wire.payload._buffer, wire.payload._length}});
    } else if (info.instance_state == DDS_IST_NOT_ALIVE_DISPOSED) {
      events.disposed(key_of(wire));
    }
  });
}

template <class Status>
void on_matched(dds_entity_t, Status status, void* events) {
  static_cast<EndpointEvents*>(events)->matches_changed(static_cast<int>(status.current_count));
}

template <class Status>
void on_incompatible(dds_entity_t, Status status, void* events) {
  static_cast<EndpointEvents*>(events)->incompatible(status.last_policy_id);
}

class CycloneWriter final : public Writer {
 public:
  CycloneWriter(dds_entity_t writer, bool string_key) : writer_{writer}, string_key_{string_key} {}

  bool write(const Sample& sample) override { return apply(dds_write, sample); }
  bool dispose(const std::string& key) override { return apply(dds_dispose, {key, 0, {}}); }

 private:
  bool apply(decltype(dds_write) operation, const Sample& sample) const {
    const auto size = static_cast<std::uint32_t>(sample.payload.size());
    const dds_sequence_octet payload{size, size, const_cast<std::uint8_t*>(sample.payload.data()), false};
    dds_return_t result = DDS_RETCODE_OK;
    if (string_key_) {
      const interop_Named wire{const_cast<char*>(sample.key.c_str()), sample.counter, payload};
      result = operation(writer_, &wire);
    } else {
      const interop_Numbered wire{static_cast<std::uint32_t>(std::stoul(sample.key)), sample.counter,
                                  payload};
      result = operation(writer_, &wire);
    }
    return result != DDS_RETCODE_TIMEOUT && checked(result) == DDS_RETCODE_OK;
  }

  dds_entity_t writer_;
  bool string_key_;
};

class CycloneParticipant final : public Participant {
 public:
  explicit CycloneParticipant(const ParticipantOptions& options)
      : domain_{checked(dds_create_domain(0, configuration(options).c_str()))},
        participant_{checked(dds_create_participant(0, nullptr, nullptr))},
        participants_{
            checked(dds_create_reader(participant_, DDS_BUILTIN_TOPIC_DCPSPARTICIPANT, nullptr, nullptr))} {
    checked(dds_get_instance_handle(participant_, &self_));
  }

  ~CycloneParticipant() override { dds_delete(domain_); }

  Writer& add_writer(const EndpointOptions& options, EndpointEvents& events) override {
    const auto listener = make_listener(&events);
    dds_lset_publication_matched(listener.get(), on_matched);
    dds_lset_offered_incompatible_qos(listener.get(), on_incompatible);
    const auto writer =
        dds_create_writer(participant_, topic(options), make_qos(options).get(), listener.get());
    return writers_.emplace_back(checked(writer), options.string_key);
  }

  void add_reader(const EndpointOptions& options, EndpointEvents& events) override {
    const auto listener = make_listener(&events);
    dds_lset_subscription_matched(listener.get(), on_matched);
    dds_lset_requested_incompatible_qos(listener.get(), on_incompatible);
    dds_lset_data_available(listener.get(),
                            options.string_key ? on_data<interop_Named> : on_data<interop_Numbered>);
    checked(dds_create_reader(participant_, topic(options), make_qos(options).get(), listener.get()));
  }

  void run(std::chrono::milliseconds limit) override {
    std::this_thread::sleep_for(limit);
    take_each<dds_builtintopic_participant_t>(participants_, [&](const auto&, const dds_sample_info_t& info) {
      if (info.instance_handle == self_) return;
      if (info.valid_data && known_.insert(info.instance_handle).second) report_participant_found();
      if (info.instance_state != DDS_IST_ALIVE && known_.erase(info.instance_handle) != 0) {
        report_participant_lost("");
      }
    });
  }

 private:
  dds_entity_t topic(const EndpointOptions& options) const {
    const auto* type = options.string_key ? &interop_Named_desc : &interop_Numbered_desc;
    return checked(dds_create_topic(participant_, type, options.topic.c_str(), nullptr, nullptr));
  }

  dds_entity_t domain_;
  dds_entity_t participant_;
  dds_entity_t participants_;
  dds_instance_handle_t self_ = 0;
  std::set<dds_instance_handle_t> known_;
  std::deque<CycloneWriter> writers_;
};

}  // namespace

std::unique_ptr<Participant> make_participant(const ParticipantOptions& options) {
  return std::make_unique<CycloneParticipant>(options);
}

}  // namespace interop
