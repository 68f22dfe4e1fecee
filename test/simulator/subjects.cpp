#include "subjects.hpp"
#include <rtpskit/features/multicast.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>
#include <tuple>
#include "../unit/owned.hpp"
#include "personality_transport.hpp"
#include "status_poller.hpp"

namespace simulator {
BOOST_DESCRIBE_STRUCT(Sample, (), (key, author, number, filling))

struct WithKey {
  using key = rtpskit::Key<&Sample::key>;
};
struct WithoutKey {};
using Keying = std::conditional_t<has<Capability::keys>, WithKey, WithoutKey>;
}  // namespace simulator

template <>
struct rtpskit::Topic<simulator::Sample> : simulator::Keying {
  static constexpr auto type_name = "simulator::Sample";
};

namespace simulator {
namespace {

using rtpskit::Error;
using Base = rtpskit::ParticipantBase<PersonalityTransport>;

template <Protocol Which>
using ReliabilityOf =
    std::tuple_element_t<static_cast<std::size_t>(Which),
                         std::tuple<rtpskit::Reliable, rtpskit::ReliablePull, rtpskit::StatelessReliable,
                                    rtpskit::StatelessReliablePull, rtpskit::BestEffort,
                                    rtpskit::StatelessBestEffort, rtpskit::HybridBestEffort<hybrid_table>>>;

constexpr rtpskit::Capacity capacity_of(Build build) {
  const Room room = room_of(build);
  return {.instances = room.instances,
          .samples = room.samples,
          .sample_bytes = room.sample_bytes,
          .matches = room.matches,
          .reordered = room.reordered};
}

template <Build Which>
using HistoryOf = rtpskit::BasicRuntimeHistory<
    std::conditional_t<(Which < Build::fixed), rtpskit::Heap, rtpskit::Fixed<capacity_of(Which)>>>;

template <template <class, class, class, class, class...> class Endpoint, Kind Which, class... Features>
using With = Endpoint<Sample, HistoryOf<Which.build>, ReliabilityOf<Which.protocol>, PersonalityTransport,
                      Features...>;

template <template <class, class, class, class, class...> class Endpoint, Kind Which>
using EndpointOf = std::conditional_t<
    Which.build == Build::multicast, With<Endpoint, Which, rtpskit::Multicast>,
    std::conditional_t<Which.build == Build::fixed, With<Endpoint, Which, rtpskit::Fragmentation>,
                       With<Endpoint, Which>>>;

template <Build Which>
HistoryOf<Which> history_of(const EndpointPlan& plan) {
  using enum rtpskit::DurabilityKind;
  return {plan.depth ? rtpskit::HistoryKind::keep_last : rtpskit::HistoryKind::keep_all,
          plan.depth.value_or(1), plan.durable ? transient_local : volatile_};
}

std::string topic_of(const EndpointPlan& plan) { return "topic" + std::to_string(plan.topic); }

template <class Options>
Options common_options(const EndpointPlan& plan) {
  Options options;
  if constexpr (has<Capability::partitions>) {
    if (plan.partitions == 2) options.partitions = {"lab"};
    if (plan.partitions == 3) options.partitions = {"", "lab"};
  }
  options.limits.max_samples = plan.max_samples;
  options.limits.max_instances = plan.max_instances;
  options.limits.max_bytes = plan.max_bytes;
  options.max_sample_bytes = plan.max_sample_bytes;
  return options;
}

/// Without the capability, the options for delays cannot be set at all.
template <class Option>
void set_delay([[maybe_unused]] Option& option, [[maybe_unused]] Duration delay) {
  if constexpr (has<Capability::response_delays>) option = delay;
}

rtpskit::WriterOptions writer_options(const EndpointPlan& plan) {
  auto options = common_options<rtpskit::WriterOptions>(plan);
  if (plan.xcdr2) options.representation = rtpskit::Representation::xcdr2;
  options.timing.heartbeat_period = plan.period;
  set_delay(options.timing.nack_response_delay, plan.response_delay);
  set_delay(options.timing.nack_suppression_duration, plan.suppression);
  options.max_blocking_time = plan.max_blocking_time;
  options.linger = plan.linger;
  options.reader_retention = plan.reader_retention;
  return options;
}

rtpskit::ReaderOptions reader_options(const EndpointPlan& plan) {
  auto options = common_options<rtpskit::ReaderOptions>(plan);
  options.ignore_own_participant = plan.ignores_own_participant;
  options.expects_inline_qos = plan.expects_inline_qos;
  options.max_reorder_bytes = plan.max_reorder_bytes;
  options.timing.request_retry_period = plan.period;
  set_delay(options.timing.heartbeat_response_delay, plan.response_delay);
  set_delay(options.timing.heartbeat_suppression_duration, plan.suppression);
  return options;
}

/// Every callback of an endpoint.
struct Forward {
  Listener* listener;
  StatusPoller* poller;
  std::uint32_t id;

  template <class Endpoint>
  void follow_status_of(Endpoint& endpoint) const {
    if constexpr (has<Capability::status_callbacks>) {
      endpoint.on_match(*this);
      endpoint.on_mismatch(*this);
    } else {
      poller->add(id, endpoint);
    }
  }

  void operator()(const rtpskit::MatchEvent& event) const {
    listener->on_match(id, event.remote, event.matched, event.count);
  }
  void operator()(const rtpskit::Mismatch& mismatch) const {
    listener->on_mismatch(id, mismatch.writer.guid, mismatch.reader.guid);
  }
  void operator()(const Sample& sample, const rtpskit::SampleInfo& info) const {
    if constexpr (!has<Capability::status_callbacks>) poller->look_at_matches();
    listener->on_delivery(
        id, {sample, info.writer, info.sequence_number.value, info.source_timestamp, info.valid_data});
  }
};

std::uint64_t number_of(const rtpskit::Result<rtpskit::SequenceNumber>& written) {
  if (written) return (*written).value;
  const Error error = written.error();
  if (error == Error::history_full || error == Error::too_many_instances) return 0;
  throw std::runtime_error{std::string{"a write failed: "} + message(error)};
}

template <Kind Which>
class RealWriter final : public AnyWriter {
 public:
  RealWriter(Base& participant, const EndpointPlan& plan, Forward forward)
      : writer_{participant, topic_of(plan), writer_options(plan), history_of<Which.build>(plan)} {
    forward.follow_status_of(writer_.object);
  }

  Guid guid() const override { return writer_->guid(); }
  std::size_t size() const override { return writer_->size(); }
  std::uint64_t replaced() const override { return writer_->status().replaced; }

  std::uint64_t write([[maybe_unused]] Act act, const Sample& sample) override {
    if constexpr (has<Capability::keys>) {
      if (act == Act::dispose) return number_of(writer_->dispose(sample));
      if (act == Act::unregister) return number_of(writer_->unregister(sample));
    }
    return number_of(writer_->write(sample));
  }

  bool is_acknowledged() const override {
    if constexpr (Which.protocol <= Protocol::reliable_pull) return writer_->is_acknowledged();
    return false;
  }

  Error wait_acknowledged(Duration timeout) override {
    if constexpr (Which.protocol <= Protocol::reliable_pull)
      return writer_->wait_acknowledged(timeout).error();
    throw std::logic_error{"this writer hears no acknowledgements"};
  }

  bool wait_matched(Duration timeout, std::size_t count) override {
    return static_cast<bool>(writer_->wait_matched(timeout, count));
  }

 private:
  Owned<EndpointOf<rtpskit::Writer, Which>> writer_;
};

template <Kind Which>
class RealReader final : public AnyReader {
 public:
  RealReader(Base& participant, const EndpointPlan& plan, Forward forward)
      : forward_{forward},
        reader_{participant, topic_of(plan), reader_options(plan), history_of<Which.build>(plan)} {
    forward.follow_status_of(reader_.object);
    if (!plan.is_slow) use_callbacks();
  }

  Guid guid() const override { return reader_->guid(); }

  bool take() override {
    rtpskit::Select select;
    // The lambda is generic so that, without keys, its body is never compiled.
    const auto choose_notices = [this](auto& chosen) { chosen.notices = forward_.id % 2 == 0; };
    if constexpr (has<Capability::keys>) choose_notices(select);
    const auto received = reader_->take(select);
    if (received) Forward{forward_}(received->sample, received->info);
    return received.has_value();
  }

  void use_callbacks() override {
    reader_->on_sample(forward_);
    if constexpr (has<Capability::keys>) reader_->on_instance_end(forward_);
  }

  Losses losses() const override {
    const auto status = reader_->status();
    return {status.lost, status.replaced, status.malformed, status.too_large, status.no_room};
  }

 private:
  Forward forward_;
  Owned<EndpointOf<rtpskit::Reader, Which>> reader_;
};

template <class Any, template <Kind> class Real, const auto& Kinds, std::size_t Index = 0>
std::unique_ptr<Any> make_endpoint(Base& participant, const EndpointPlan& plan, Forward forward) {
  if constexpr (Index + 1 < Kinds.size()) {
    if (plan.kind_index != Index)
      return make_endpoint<Any, Real, Kinds, Index + 1>(participant, plan, forward);
  }
  try {
    return std::unique_ptr<Any>{new Real<Kinds[Index]>{participant, plan, forward}};
  } catch (const rtpskit::SetupError& refusal) {
    if (refusal.error() != Error::too_many_endpoints) throw;
    return nullptr;
  }
}

[[maybe_unused]] Departure departure_of(rtpskit::LossReason reason) {
  if (reason == rtpskit::LossReason::lease_expired) return Departure::lease_expired;
  if (reason == rtpskit::LossReason::stopped_answering) return Departure::stopped_answering;
  if (reason == rtpskit::LossReason::restarted) return Departure::restarted;
  return reason == rtpskit::LossReason::said_farewell ? Departure::said_farewell : Departure::displaced;
}

rtpskit::ParticipantOptions participant_options(const ParticipantPlan& plan) {
  rtpskit::ParticipantOptions options;
  options.lease = plan.lease;
  options.announcement_period = plan.announcement_period;
  options.sedp_writer_timing.heartbeat_period = plan.heartbeat_period;
  set_delay(options.sedp_writer_timing.nack_response_delay, plan.response_delay);
  set_delay(options.sedp_reader_timing.heartbeat_response_delay, plan.response_delay);
  options.sedp_reader_timing.request_retry_period = plan.retry_period;
  return options;
}

template <class Config>
class RealParticipant final : public AnyParticipant {
 public:
  RealParticipant(rtpskit::SimulatedNetwork& network, rtpskit::SimulatedOptions options, std::uint32_t id,
                  const ParticipantPlan& plan, Listener& listener)
      : listener_{listener},
        poller_{listener, id},
        participant_{PersonalityTransport{network, std::move(options), plan.as, after_step()},
                     participant_options(plan)} {
    if constexpr (has<Capability::status_callbacks>) {
      participant_->on_participant_discovered([&listener, id](const rtpskit::ParticipantInfo& peer) {
        listener.on_discovered(id, peer.guid.prefix);
      });
      participant_->on_participant_lost(
          [&listener, id](const rtpskit::ParticipantInfo& peer, rtpskit::LossReason why) {
            listener.on_lost(id, peer.guid.prefix, departure_of(why));
          });
    }
  }

  GuidPrefix prefix() const override { return participant_->guid().prefix; }
  std::optional<Timestamp> wall_time() override { return participant_->transport().wall_time(); }

  void close() override {
    if constexpr (has<Capability::closing>) return participant_->close();
    throw std::logic_error{"this program cannot close a participant"};
  }

  void poll() override {
    participant_->poll();
    if constexpr (!has<Capability::status_callbacks>) poller_.look_at(participant_.object);
  }

  void sleep_for(Duration duration) override { participant_->transport().sleep_for(duration); }

  void in_batch(const std::function<void()>& work) override {
    const auto batch = participant_->batch();
    work();
  }

  std::unique_ptr<AnyWriter> make_writer(std::uint32_t id, const EndpointPlan& plan) override {
    return make_endpoint<AnyWriter, RealWriter, writer_kinds>(participant_.object, plan,
                                                              {&listener_, &poller_, id});
  }
  std::unique_ptr<AnyReader> make_reader(std::uint32_t id, const EndpointPlan& plan) override {
    return make_endpoint<AnyReader, RealReader, reader_kinds>(participant_.object, plan,
                                                              {&listener_, &poller_, id});
  }

 private:
  std::function<void()> after_step() {
    if constexpr (has<Capability::status_callbacks>) return nullptr;
    return [this] { poller_.look_at(participant_.object); };
  }

  Listener& listener_;
  StatusPoller poller_;
  Owned<rtpskit::Participant<PersonalityTransport, Config>> participant_;
};

}  // namespace

std::unique_ptr<AnyParticipant> make_participant(rtpskit::SimulatedNetwork& network, std::uint32_t host,
                                                 std::uint32_t id, const ParticipantPlan& plan,
                                                 Listener& listener) {
  rtpskit::SimulatedOptions options{.address = address_of(host),
                                    .multicast = plan.multicast,
                                    .probed_ids = 1,
                                    .wall_clock = plan.wall_clock,
                                    .own_process = plan.own_process,
                                    .receive_buffer_size = plan.receive_buffer_size,
                                    .reads_like_udp = plan.reads_like_udp};
  for (std::uint32_t peer = 0; !plan.multicast && peer < plan.hosts; ++peer)
    options.peers.push_back(address_of(peer));
  using Fixed = rtpskit::FixedConfig<rtpskit::ParticipantCapacity{
      .participants = fixed_peers, .writers = fixed_endpoints, .readers = fixed_endpoints}>;
  using Heap = std::conditional_t<has<Capability::heap>, rtpskit::HeapConfig, Fixed>;
  if (plan.is_fixed)
    return std::make_unique<RealParticipant<Fixed>>(network, std::move(options), id, plan, listener);
  return std::make_unique<RealParticipant<Heap>>(network, std::move(options), id, plan, listener);
}

}  // namespace simulator
