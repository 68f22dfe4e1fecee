// rtpskit, through its public API.

#include <boost/asio/io_context.hpp>
#include "endpoints.hpp"

namespace interop {
namespace {

template <template <class...> class Endpoint>
using WithAllFeatures = Endpoint<Numbered, rtpskit::RuntimeReliability, rtpskit::Deadline, rtpskit::Lifespan,
                                 rtpskit::Liveliness, rtpskit::Ownership, rtpskit::DestinationOrder,
                                 rtpskit::ContentFilter, rtpskit::TimeFilter, rtpskit::Metadata>;

/// Each type costs compile time, so these five choices exclude each other.
void check_is_compiled_in(const EndpointOptions& options, bool multicast) {
  const std::array choices{options.string_key, options.machine != Machine::usual,
                           options.features != Features{}, options.scope.has_value(), multicast};
  if (options.no_key || std::ranges::count(choices, true) > 1)
    throw std::invalid_argument{"this combination is not compiled in"};
}

template <template <class...> class Endpoint, class Base, class Group>
std::unique_ptr<Base> make_stateful(const Recipe& recipe, bool multicast) {
  using rtpskit::RuntimeReliability;
  const EndpointOptions& options = recipe.options;
  if (options.string_key) return std::make_unique<Endpoint<Named, RuntimeReliability>>(recipe);
  if (options.features != Features{}) return std::make_unique<WithAllFeatures<Endpoint>>(recipe);
  if (options.scope) return std::make_unique<Endpoint<Numbered, RuntimeReliability, Group>>(recipe);
  if (multicast) return std::make_unique<Endpoint<Numbered, RuntimeReliability, rtpskit::Multicast>>(recipe);
  if (options.best_effort) return std::make_unique<Endpoint<Numbered, rtpskit::BestEffort>>(recipe);
  return std::make_unique<Endpoint<Numbered, rtpskit::Reliable>>(recipe);
}

std::unique_ptr<Writer> make_writer(const Recipe& recipe, bool multicast) {
  const Machine machine = recipe.options.machine;
  if (machine == Machine::usual)
    return make_stateful<OurWriter, Writer, rtpskit::Publisher>(recipe, multicast);
  // The hybrid has this writer too.
  if (recipe.options.best_effort)
    return std::make_unique<OurWriter<Numbered, rtpskit::StatelessBestEffort>>(recipe);
  if (machine == Machine::pull) return std::make_unique<OurWriter<Numbered, rtpskit::ReliablePull>>(recipe);
  if (machine == Machine::stateless)
    return std::make_unique<OurWriter<Numbered, rtpskit::StatelessReliable>>(recipe);
  return std::make_unique<OurWriter<Numbered, rtpskit::StatelessReliablePull>>(recipe);
}

std::unique_ptr<Reader> make_reader(const Recipe& recipe, bool multicast) {
  const Machine machine = recipe.options.machine;
  // All reliable policies have the same reader.
  if (machine == Machine::usual || !recipe.options.best_effort)
    return make_stateful<OurReader, Reader, rtpskit::Subscriber>(recipe, multicast);
  if (machine == Machine::hybrid)
    return std::make_unique<OurReader<Numbered, rtpskit::HybridBestEffort<>>>(recipe);
  return std::make_unique<OurReader<Numbered, rtpskit::StatelessBestEffort>>(recipe);
}

std::string text(rtpskit::ByteView bytes) { return {bytes.begin(), bytes.end()}; }

rtpskit::ParticipantOptions node_options(const ParticipantOptions& options) {
  rtpskit::ParticipantOptions converted{.user_data = bytes_of(options.user_data)};
  if (options.lease.count() != 0) {
    converted.lease = options.lease;
    converted.announcement_period = options.lease / announcements_per_lease;
  }
  return converted;
}

rtpskit::UdpOptions udp_options(const ParticipantOptions& options) {
  rtpskit::UdpOptions udp{.ipv6 = options.ipv6,
                          .multicast = options.peer.empty(),
                          .multicast_group = options.group,
                          .tuned = !options.plain_udp};
  if (!options.peer.empty() && options.peer != "none") udp.peers = {options.peer};
  return udp;
}

class OurParticipant final : public Participant {
 public:
  explicit OurParticipant(const ParticipantOptions& options)
      : multicast_{options.multicast},
        node_{Udp{io_, options.loopback ? rtpskit::Range::localhost : rtpskit::Range::subnet,
                  udp_options(options)},
              node_options(options)} {
    node_.on_participant_discovered(
        [](const rtpskit::ParticipantInfo& info) { report_participant_found(text(info.user_data)); });
    node_.on_endpoint_discovered([](const rtpskit::EndpointData& found) {
      report_endpoint_data(text(found.user_data), text(found.topic_data), text(found.group_data));
    });
    node_.on_participant_lost([](const rtpskit::ParticipantInfo&, rtpskit::LossReason reason) {
      report_participant_lost(rtpskit::to_string(reason));
    });
  }

  Writer& add_writer(const EndpointOptions& options, EndpointEvents& events) override {
    return *writers_.emplace_back(make_writer(recipe(options, events), multicast_));
  }

  Reader& add_reader(const EndpointOptions& options, EndpointEvents& events) override {
    return *readers_.emplace_back(make_reader(recipe(options, events), multicast_));
  }

  // One handler at a time, so that a write follows its match with nothing in between.
  void run(std::chrono::milliseconds limit) override { io_.run_one_for(limit); }

 private:
  Recipe recipe(const EndpointOptions& options, EndpointEvents& events) {
    check_is_compiled_in(options, multicast_);
    return {node_, publishers_, subscribers_, options, events};
  }

  bool multicast_;
  boost::asio::io_context io_;
  Node node_;
  Groups<rtpskit::Publisher> publishers_;
  Groups<rtpskit::Subscriber> subscribers_;
  std::vector<std::unique_ptr<Writer>> writers_;
  std::vector<std::unique_ptr<Reader>> readers_;
};

}  // namespace

std::unique_ptr<Participant> make_participant(const ParticipantOptions& options) {
  return std::make_unique<OurParticipant>(options);
}

}  // namespace interop
