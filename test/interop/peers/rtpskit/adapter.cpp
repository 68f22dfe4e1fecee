// rtpskit, through its public API.

#include <boost/asio/io_context.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/udp.hpp>
#include <stdexcept>
#include "peer.hpp"

namespace interop {

struct Numbered {
  std::uint32_t id = 0;
  std::uint32_t counter = 0;
  std::vector<std::uint8_t> payload;
};
BOOST_DESCRIBE_STRUCT(Numbered, (), (id, counter, payload))

struct Named {
  std::string id;
  std::uint32_t counter = 0;
  std::vector<std::uint8_t> payload;
};
BOOST_DESCRIBE_STRUCT(Named, (), (id, counter, payload))

}  // namespace interop

template <>
struct rtpskit::Topic<interop::Numbered> {
  static constexpr auto type_name = "interop::Numbered";
  using key = Key<&interop::Numbered::id>;
};

template <>
struct rtpskit::Topic<interop::Named> {
  static constexpr auto type_name = "interop::Named";
  using key = Key<&interop::Named::id>;
};

namespace interop {
namespace {

using rtpskit::Udp;
using Node = rtpskit::Participant<Udp>;

std::string key_of(const Numbered& wire) { return std::to_string(wire.id); }
std::string key_of(const Named& wire) { return wire.id; }
void set_key(Numbered& wire, const std::string& key) {
  wire.id = static_cast<std::uint32_t>(std::stoul(key));
}
void set_key(Named& wire, const std::string& key) { wire.id = key; }

/// The QosPolicyId of DDS, or its "invalid" for those that no test provokes.
std::uint32_t policy_id(rtpskit::Policy policy) {
  switch (policy) {
    case rtpskit::Policy::durability:
      return 2;
    case rtpskit::Policy::reliability:
      return 11;
    default:
      return 0;
  }
}

bool accepted(const rtpskit::Result<rtpskit::SequenceNumber>& result) {
  if (result || result.error() == rtpskit::Error::history_full) return bool{result};
  throw std::runtime_error{message(result.error())};
}

template <class Options>
Options endpoint_options(const EndpointOptions& options) {
  Options converted;
  for (const auto& name : options.partitions) {
    if (!converted.partitions.push_back(name)) throw std::invalid_argument{"too many partitions"};
  }
  return converted;
}

void report_matching(auto& endpoint, EndpointEvents& events) {
  endpoint.on_match(
      [&events](const rtpskit::MatchEvent& match) { events.matches_changed(static_cast<int>(match.count)); });
  endpoint.on_mismatch(
      [&events](const rtpskit::Mismatch& mismatch) { events.incompatible(policy_id(mismatch.policy)); });
}

template <class Wire, class History, class Reliability>
class OurWriter final : public Writer {
 public:
  OurWriter(Node& node, const EndpointOptions& options, EndpointEvents& events)
      : writer_{node, options.topic, endpoint_options<rtpskit::WriterOptions>(options)} {
    report_matching(writer_, events);
  }

  bool write(const Sample& sample) override {
    set_key(wire_, sample.key);
    wire_.counter = sample.counter;
    wire_.payload.assign(sample.payload.begin(), sample.payload.end());
    return accepted(writer_.write(wire_));
  }

  bool dispose(const std::string& key) override {
    set_key(wire_, key);
    return accepted(writer_.dispose(wire_));
  }

 private:
  rtpskit::Writer<Wire, History, Reliability, Udp> writer_;
  Wire wire_;
};

template <class Wire, class History, class Reliability>
class OurReader {
 public:
  OurReader(Node& node, const EndpointOptions& options, EndpointEvents& events)
      : reader_{node, options.topic, endpoint_options<rtpskit::ReaderOptions>(options)} {
    report_matching(reader_, events);
    reader_.on_sample([&events](const Wire& wire, const rtpskit::SampleInfo&) {
      events.received({key_of(wire), wire.counter, wire.payload});
    });
    reader_.on_instance_end([&events](const Wire& key, const rtpskit::SampleInfo& info) {
      if (info.instance_state == rtpskit::InstanceState::disposed) events.disposed(key_of(key));
    });
  }

 private:
  rtpskit::Reader<Wire, History, Reliability, Udp> reader_;
};

/// Policies are types, so only these combinations exist. Add those that a test needs.
template <template <class, class, class> class Endpoint, class Base>
std::shared_ptr<Base> make_endpoint(Node& node, const EndpointOptions& options, EndpointEvents& events) {
  using rtpskit::BestEffort, rtpskit::KeepAll, rtpskit::KeepLast, rtpskit::Reliable, rtpskit::TransientLocal;
  const auto make = [&]<class Wire, class History, class Reliability>(Wire, History, Reliability) {
    return std::make_shared<Endpoint<Wire, History, Reliability>>(node, options, events);
  };
  const bool is_volatile_keep_all = !options.transient_local && options.depth == 0;
  if (options.string_key) {
    if (is_volatile_keep_all && !options.best_effort) return make(Named{}, KeepAll<>{}, Reliable{});
  } else if (options.best_effort) {
    if (is_volatile_keep_all) return make(Numbered{}, KeepAll<>{}, BestEffort{});
  } else if (options.transient_local) {
    if (options.depth == 0) return make(Numbered{}, KeepAll<TransientLocal>{}, Reliable{});
    if (options.depth == 3) return make(Numbered{}, KeepLast<3, TransientLocal>{}, Reliable{});
  } else if (is_volatile_keep_all) {
    return make(Numbered{}, KeepAll<>{}, Reliable{});
  }
  throw std::invalid_argument{"this combination of QoS is not compiled in: see make_endpoint"};
}

rtpskit::ParticipantOptions node_options(const ParticipantOptions& options) {
  if (options.lease.count() == 0) return {};
  return {.lease = options.lease, .announcement_period = options.lease / announcements_per_lease};
}

class OurParticipant final : public Participant {
 public:
  explicit OurParticipant(const ParticipantOptions& options)
      : node_{Udp{io_,
                  options.loopback ? rtpskit::Range::localhost : rtpskit::Range::subnet,
                  {.tuned = !options.plain_udp}},
              node_options(options)} {
    node_.on_participant_discovered([](const rtpskit::ParticipantInfo&) { report_participant_found(); });
    node_.on_participant_lost([](const rtpskit::ParticipantInfo&, rtpskit::LossReason reason) {
      report_participant_lost(reason == rtpskit::LossReason::lease_expired ? "lease" : "farewell");
    });
  }

  Writer& add_writer(const EndpointOptions& options, EndpointEvents& events) override {
    return *writers_.emplace_back(make_endpoint<OurWriter, Writer>(node_, options, events));
  }

  void add_reader(const EndpointOptions& options, EndpointEvents& events) override {
    readers_.push_back(make_endpoint<OurReader, void>(node_, options, events));
  }

  // One handler at a time, so that a write follows its match with nothing in between.
  void run(std::chrono::milliseconds limit) override { io_.run_one_for(limit); }

 private:
  boost::asio::io_context io_;
  Node node_;
  std::vector<std::shared_ptr<Writer>> writers_;
  std::vector<std::shared_ptr<void>> readers_;
};

}  // namespace

std::unique_ptr<Participant> make_participant(const ParticipantOptions& options) {
  return std::make_unique<OurParticipant>(options);
}

}  // namespace interop
