// Cyclone DDS, through its C API.

#include <dds/dds.h>
#include <fmt/format.h>
#include <array>
#include <cstdlib>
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
  if (options.ipv6) xml += "<General><Transport>udp6</Transport></General>";
  if (!options.peer.empty()) {
    xml +=
        "<General><AllowMulticast>false</AllowMulticast></General>"
        "<Discovery><ParticipantIndex>auto</ParticipantIndex></Discovery>";
    if (options.peer != "none")
      xml += fmt::format(R"(<Discovery><Peers><Peer Address="{}"/></Peers></Discovery>)", options.peer);
  }
  if (const auto lease = options.lease.count(); lease != 0) {
    xml += fmt::format(
        "<Discovery><LeaseDuration>{}ms</LeaseDuration><SPDPInterval>{}ms</SPDPInterval></Discovery>", lease,
        lease / announcements_per_lease);
  }
  // Cyclone itself ignores this where the domain is made from a string.
  if (const char* more = std::getenv("CYCLONEDDS_URI")) xml += more;
  return xml;
}

dds_duration_t duration(Milliseconds time) {
  return time.count() == 0 ? DDS_INFINITY : DDS_MSECS(time.count());
}

auto empty_qos() {
  return std::unique_ptr<dds_qos_t, decltype(&dds_delete_qos)>{dds_create_qos(), dds_delete_qos};
}

auto qos_with(decltype(dds_qset_userdata) set, const std::string& data) {
  auto qos = empty_qos();
  set(qos.get(), data.data(), data.size());
  return qos;
}

std::string data_in(const dds_qos_t* qos, decltype(dds_qget_userdata) get) {
  void* bytes = nullptr;
  std::size_t size = 0;
  if (!get(qos, &bytes, &size) || bytes == nullptr) return {};
  const std::unique_ptr<void, decltype(&dds_free)> owner{bytes, dds_free};
  return {static_cast<const char*>(bytes), size};
}

void set_features(dds_qos_t* qos, const Features& features) {
  if (!features.filter.empty()) throw std::invalid_argument{"Cyclone has no filter expressions"};
  dds_qset_deadline(qos, duration(features.deadline));
  dds_qset_lifespan(qos, duration(features.lifespan));
  dds_qset_liveliness(qos, static_cast<dds_liveliness_kind_t>(features.liveliness), duration(features.lease));
  dds_qset_time_based_filter(qos, DDS_MSECS(features.separation.count()));
  if (features.by_source_timestamp) dds_qset_destination_order(qos, DDS_DESTINATIONORDER_BY_SOURCE_TIMESTAMP);
  if (features.strength) {
    dds_qset_ownership(qos, DDS_OWNERSHIP_EXCLUSIVE);
    dds_qset_ownership_strength(qos, *features.strength);
  }
}

auto group_qos(const EndpointOptions& options) {
  auto qos = qos_with(dds_qset_groupdata, options.features.group_data);
  dds_qset_presentation(
      qos.get(), static_cast<dds_presentation_access_scope_kind_t>(options.scope.value_or(Scope::instance)),
      options.coherent, options.ordered);
  std::vector<const char*> names;
  names.reserve(options.partitions.size());
  for (const auto& name : options.partitions) names.push_back(name.c_str());
  if (!names.empty()) dds_qset_partition(qos.get(), static_cast<std::uint32_t>(names.size()), names.data());
  return qos;
}

auto endpoint_qos(const EndpointOptions& options) {
  if (options.machine != Machine::usual || options.expects_inline_qos) {
    throw std::invalid_argument{"Cyclone has one machine, and no inline QoS"};
  }
  auto qos = qos_with(dds_qset_userdata, options.features.user_data);
  const auto history = options.depth == 0 ? DDS_HISTORY_KEEP_ALL : DDS_HISTORY_KEEP_LAST;
  dds_qset_history(qos.get(), history, options.depth);
  dds_qset_reliability(qos.get(),
                       options.best_effort ? DDS_RELIABILITY_BEST_EFFORT : DDS_RELIABILITY_RELIABLE,
                       DDS_MSECS(100));
  if (options.durability != Durability::volatile_) {
    dds_qset_durability(qos.get(), static_cast<dds_durability_kind_t>(options.durability));
    // Cyclone takes what it keeps for late readers from this policy, not from the history.
    dds_qset_durability_service(qos.get(), 0, history, options.depth, DDS_LENGTH_UNLIMITED,
                                DDS_LENGTH_UNLIMITED, DDS_LENGTH_UNLIMITED);
  }
  dds_qset_writer_data_lifecycle(qos.get(), false);
  set_features(qos.get(), options.features);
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
      events.received(
          {key_of(wire), wire.counter, {wire.payload._buffer, wire.payload._length}, info.instance_handle});
    } else if (info.instance_state == DDS_IST_NOT_ALIVE_DISPOSED) {
      events.disposed(key_of(wire), info.instance_handle);
    } else if (info.instance_state == DDS_IST_NOT_ALIVE_NO_WRITERS) {
      events.no_writers(key_of(wire), info.instance_handle);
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

template <class Status>
void on_deadline_missed(dds_entity_t, Status, void* events) {
  static_cast<EndpointEvents*>(events)->deadline_missed();
}

void on_liveliness_lost(dds_entity_t, dds_liveliness_lost_status_t, void* events) {
  static_cast<EndpointEvents*>(events)->liveliness_lost();
}

void on_liveliness_changed(dds_entity_t, dds_liveliness_changed_status_t status, void* events) {
  static_cast<EndpointEvents*>(events)->liveliness_changed(static_cast<int>(status.alive_count),
                                                           static_cast<int>(status.not_alive_count));
}

class CycloneReader final : public Reader {
 public:
  CycloneReader(dds_entity_t reader, dds_on_data_available_fn take_all, EndpointEvents& events)
      : reader_{reader}, take_all_{take_all}, events_{events} {}

  void take() override { take_all_(reader_, &events_); }

 private:
  dds_entity_t reader_;
  dds_on_data_available_fn take_all_;
  EndpointEvents& events_;
};

class CycloneWriter final : public Writer {
 public:
  CycloneWriter(dds_entity_t writer, bool string_key) : writer_{writer}, string_key_{string_key} {}

  bool write(const Sample& sample) override {
    if (!sample.timestamp) return apply(dds_write, sample);
    const dds_time_t time = DDS_MSECS(sample.timestamp->count());
    return apply([time](dds_entity_t writer, const void* wire) { return dds_write_ts(writer, wire, time); },
                 sample);
  }

  bool dispose(const std::string& key) override { return apply(dds_dispose, {key, 0, {}}); }
  bool unregister(const std::string& key) override { return apply(dds_unregister_instance, {key, 0, {}}); }
  void assert_liveliness() override { checked(dds_assert_liveliness(writer_)); }

 private:
  template <class Operation>
  bool apply(Operation operation, const Sample& sample) const {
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
        participant_{checked(
            dds_create_participant(0, qos_with(dds_qset_userdata, options.user_data).get(), nullptr))},
        participants_{builtin_reader(DDS_BUILTIN_TOPIC_DCPSPARTICIPANT)},
        endpoints_{builtin_reader(DDS_BUILTIN_TOPIC_DCPSPUBLICATION),
                   builtin_reader(DDS_BUILTIN_TOPIC_DCPSSUBSCRIPTION)} {
    checked(dds_get_instance_handle(participant_, &self_));
  }

  ~CycloneParticipant() override { dds_delete(domain_); }

  Writer& add_writer(const EndpointOptions& options, EndpointEvents& events) override {
    const auto listener = make_listener(&events);
    dds_lset_publication_matched(listener.get(), on_matched);
    dds_lset_offered_incompatible_qos(listener.get(), on_incompatible);
    dds_lset_offered_deadline_missed(listener.get(), on_deadline_missed);
    dds_lset_liveliness_lost(listener.get(), on_liveliness_lost);
    const auto publisher = checked(dds_create_publisher(participant_, group_qos(options).get(), nullptr));
    const auto writer =
        dds_create_writer(publisher, topic(options), endpoint_qos(options).get(), listener.get());
    return writers_.emplace_back(checked(writer), options.string_key);
  }

  Reader& add_reader(const EndpointOptions& options, EndpointEvents& events) override {
    const auto listener = make_listener(&events);
    dds_lset_subscription_matched(listener.get(), on_matched);
    dds_lset_requested_incompatible_qos(listener.get(), on_incompatible);
    dds_lset_requested_deadline_missed(listener.get(), on_deadline_missed);
    dds_lset_liveliness_changed(listener.get(), on_liveliness_changed);
    const auto take_all = options.string_key ? on_data<interop_Named> : on_data<interop_Numbered>;
    if (!options.hold) dds_lset_data_available(listener.get(), take_all);
    const auto subscriber = checked(dds_create_subscriber(participant_, group_qos(options).get(), nullptr));
    const auto reader =
        dds_create_reader(subscriber, topic(options), endpoint_qos(options).get(), listener.get());
    return readers_.emplace_back(checked(reader), take_all, events);
  }

  void run(std::chrono::milliseconds limit) override {
    std::this_thread::sleep_for(limit);
    take_each<dds_builtintopic_participant_t>(
        participants_, [&](const auto& other, const dds_sample_info_t& info) {
          if (info.instance_handle == self_) return;
          if (info.valid_data && known_.insert(info.instance_handle).second) {
            report_participant_found(data_in(other.qos, dds_qget_userdata));
          }
          if (info.instance_state != DDS_IST_ALIVE && known_.erase(info.instance_handle) != 0) {
            report_participant_lost("");
          }
        });
    for (const dds_entity_t reader : endpoints_) {
      take_each<dds_builtintopic_endpoint_t>(reader, [&](const auto& other, const dds_sample_info_t& info) {
        if (!info.valid_data || other.participant_instance_handle == self_) return;
        report_endpoint_data(data_in(other.qos, dds_qget_userdata), data_in(other.qos, dds_qget_topicdata),
                             data_in(other.qos, dds_qget_groupdata));
      });
    }
  }

 private:
  dds_entity_t builtin_reader(dds_entity_t topic) const {
    return checked(dds_create_reader(participant_, topic, nullptr, nullptr));
  }

  dds_entity_t topic(const EndpointOptions& options) const {
    // Keyless differs from Numbered only in its description, so it is written and taken as that.
    const auto* type = options.no_key       ? &interop_Keyless_desc
                       : options.string_key ? &interop_Named_desc
                                            : &interop_Numbered_desc;
    const auto qos = qos_with(dds_qset_topicdata, options.features.topic_data);
    return checked(dds_create_topic(participant_, type, options.topic.c_str(), qos.get(), nullptr));
  }

  dds_entity_t domain_;
  dds_entity_t participant_;
  dds_entity_t participants_;
  std::array<dds_entity_t, 2> endpoints_;
  dds_instance_handle_t self_ = 0;
  std::set<dds_instance_handle_t> known_;
  std::deque<CycloneWriter> writers_;
  std::deque<CycloneReader> readers_;
};

}  // namespace

std::unique_ptr<Participant> make_participant(const ParticipantOptions& options) {
  return std::make_unique<CycloneParticipant>(options);
}

}  // namespace interop
