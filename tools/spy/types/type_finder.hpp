#pragma once

// Finds an endpoint's type. The type lookup service of XTypes comes first. For a ROS topic, the endpoint's
// node is asked next, and last come the `.idl` files and ROS's interface files, which may be of another
// version than the endpoint's.

#include <rtpskit/xtypes.hpp>
#include "../ros_nodes.hpp"
#include "../ros_service.hpp"
#include "description_client.hpp"
#include "idl_files.hpp"
#include "msg_files.hpp"

namespace rtpskit::spy {

struct TypeFiles {
  IdlFiles idl;
  MsgFiles msg;
};

class TypeFinder {
 public:
  /// The references outlive this.
  TypeFinder(Participant<Udp>& spy, const Graph& graph, const RosNodes& nodes, TypeFiles files)
      : spy_{spy}, graph_{graph}, nodes_{nodes}, files_{std::move(files)} {}

  /// As `TypeLookup::find`. It makes no endpoint, so any hook may call it.
  xtypes::FoundType find(const EndpointData& endpoint) {
    using enum xtypes::Lookup;
    xtypes::FoundType looked_up = xtypes::type_lookup_of(spy_).find(endpoint);
    if (looked_up.state == found || is_of_service(endpoint)) return looked_up;
    if (looked_up.state == pending) {
      // The peer may never answer, and a file's type that has the announced hash is the same.
      const auto type = files_.idl.type_named(endpoint.type_name);
      return type != nullptr && is_announced_by(endpoint, *type) ? xtypes::FoundType{found, type} : looked_up;
    }
    return from_node_or_files(endpoint, looked_up.state);
  }

  /// As `find`, but for a service's endpoint it gives the type of the request or response alone. The type
  /// lookup is not asked for that, since its answer may include the header of a dialect.
  xtypes::FoundType find_message(const EndpointData& endpoint) {
    return is_of_service(endpoint) ? from_node_or_files(endpoint, xtypes::Lookup::not_offered)
                                   : find(endpoint);
  }

  /// A sentence that tells why `find` has no type.
  std::string explain(const GraphEndpoint& endpoint) {
    using enum xtypes::Lookup;
    const xtypes::Lookup state = xtypes::type_lookup_of(spy_).find(endpoint).state;
    std::string causes = state == not_offered ? "it announces no type information"
                         : state == unusable  ? "its type is malformed, too large, or holds itself"
                                              : "its participant has not answered the type lookup";
    if (!is_of_service(endpoint)) causes += "; " + failures_of_node_and_files(endpoint);
    return unknown_type_note(endpoint, causes);
  }

  /// The same for `find_message`.
  std::string explain_message(const GraphEndpoint& endpoint) {
    return is_of_service(endpoint) ? unknown_type_note(endpoint, failures_of_node_and_files(endpoint))
                                   : explain(endpoint);
  }

  /// Starts the calls that `find` has need of. For the top of the loop.
  void poll() {
    if (inquiries_.empty() || Udp::now() < next_poll_) return;
    next_poll_ = Udp::now() + poll_period;
    for (auto& [guid, inquiry] : inquiries_) {
      if (inquiry.type == nullptr && !inquiry.is_calling) ask_next_node(guid, inquiry);
    }
    std::erase_if(inquiries_, [this](const auto& each) {
      return !each.second.is_calling && age_of(each.second) > call_timeout &&
             !graph_.endpoints().contains(each.first);
    });
    std::erase_if(clients_, [](const auto& each) { return each.second.is_idle(); });
  }

 private:
  /// A node's service may be discovered this long after its publisher.
  static constexpr Duration discovery_lag = std::chrono::seconds{1};
  /// A node that does not spin never answers. The files are used after this time, within which samples still
  /// wait.
  static constexpr Duration node_patience = std::chrono::milliseconds{1500};
  static constexpr Duration call_timeout = std::chrono::seconds{5};
  static constexpr Duration poll_period = std::chrono::milliseconds{20};
  static constexpr std::size_t max_types_from_files = 1024;

  struct Outcome {
    std::shared_ptr<const xtypes::Type> type{};
    std::string failure{};
  };

  /// The calls for one endpoint's type.
  struct Inquiry : Outcome {
    std::string message_name;
    DescriptionRequest request;
    Instant start = Udp::now();
    /// The request readers of the services that have been called.
    std::set<Guid> called{};
    bool is_calling = false;
    bool has_nodes_left = true;
  };

  /// The payloads of a service are left out, since they have a header in one of ROS's dialects.
  static bool is_of_service(const EndpointData& endpoint) {
    const auto topic = ros2::ros_topic_of(endpoint.topic_name);
    return has_ros_type(endpoint) && topic && topic->channel != ros2::Channel::topic;
  }

  static bool has_ros_type(const EndpointData& endpoint) {
    return static_cast<bool>(ros2::ros_type_of(endpoint.type_name));
  }

  static bool is_announced_by(const EndpointData& endpoint, const xtypes::Type& type) {
    using namespace xtypes::detail;
    const AnnouncedIds ids = read_type_information(endpoint.type_information);
    const std::vector<TypeObject> objects =
        TypeObjectWriter::objects_of(type, ids.minimal ? Equivalence::minimal : Equivalence::complete);
    return !objects.empty() && objects.front().id == (ids.minimal ? ids.minimal : ids.complete);
  }

  static Duration age_of(const Inquiry& inquiry) { return Udp::now() - inquiry.start; }

  /// Such as `std_srvs/srv/Trigger_Request`.
  static std::string message_name_of(const EndpointData& endpoint) {
    return std::string{ros2::ros_type_of(endpoint.type_name)->view()};
  }

  static std::string unknown_type_note(const GraphEndpoint& endpoint, const std::string& causes) {
    return fmt::format("The type of {} {} is unknown: {}.", endpoint.is_writer() ? "writer" : "reader",
                       to_string(endpoint.guid), causes);
  }

  xtypes::FoundType from_node_or_files(const EndpointData& endpoint, xtypes::Lookup otherwise) {
    using enum xtypes::Lookup;
    const Inquiry* inquiry = has_ros_type(endpoint) ? inquiry_for(endpoint) : nullptr;
    if (inquiry != nullptr && inquiry->type != nullptr) return {found, inquiry->type};
    const bool is_open = inquiry != nullptr && (inquiry->has_nodes_left || age_of(*inquiry) < discovery_lag);
    if (is_open && age_of(*inquiry) < node_patience) return {pending};
    if (const auto type = files_.idl.type_named(endpoint.type_name)) return {found, type};
    if (has_ros_type(endpoint) && from_msg_files(endpoint).type != nullptr)
      return {found, from_msg_files(endpoint).type};
    return {is_open ? pending : otherwise};
  }

  std::string failures_of_node_and_files(const EndpointData& endpoint) {
    std::vector<std::string> causes;
    if (!has_ros_type(endpoint) || !files_.idl.empty())
      causes.push_back("no .idl file of --types has a struct " + printable(endpoint.type_name));
    if (has_ros_type(endpoint)) {
      if (const Inquiry* inquiry = inquiry_for(endpoint)) causes.push_back(inquiry->failure);
      if (const Outcome& files = from_msg_files(endpoint); files.type == nullptr)
        causes.push_back(files.failure);
    }
    return fmt::format("{}", fmt::join(causes, "; "));
  }

  const Outcome& from_msg_files(const EndpointData& endpoint) {
    if (read_.size() > max_types_from_files) read_.clear();
    const auto [known, is_new] = read_.try_emplace(message_name_of(endpoint));
    try {
      if (is_new) known->second.type = files_.msg.type_named(known->first);
    } catch (const UnusableRosType& problem) {
      known->second.failure = problem.what();
    }
    return known->second;
  }

  /// Null for an endpoint without a type hash, as before Iron, by which alone a node finds a type.
  Inquiry* inquiry_for(const EndpointData& endpoint) {
    const std::string_view hash = type_hash_in(endpoint.user_data);
    if (hash.empty()) return nullptr;
    if (const auto known = inquiries_.find(endpoint.guid); known != inquiries_.end()) return &known->second;
    Inquiry inquiry{{nullptr, "its node has no service get_type_description"},
                    message_name_of(endpoint),
                    {message_name_of(endpoint), std::string{hash}}};
    // rcl knows a service only by the hash of the whole, which endpoints announce from Lyrical on. That
    // description includes the request and the response.
    if (const auto whole = ros2::detail::user_data_value(endpoint.user_data, "sertypehash"); !whole.empty())
      inquiry.request = {ros_type_label(endpoint), std::string{whole}};
    return &inquiries_.emplace(endpoint.guid, inquiry).first->second;
  }

  /// A node knows only its own types. While it is unknown which node of a participant has the endpoint, each
  /// is asked.
  std::optional<GraphEndpoint> next_service(const Guid& endpoint, const Inquiry& inquiry) const {
    const std::vector<ros2::NodeInfo> nodes = nodes_.of(endpoint.prefix);
    const auto owner =
        std::ranges::find_if(nodes, [&](const ros2::NodeInfo& node) { return node.owns(endpoint); });
    for (const GraphEndpoint& reader : graph_.endpoints_of(endpoint.prefix)) {
      if (!reader.is_writer() && reader.type_name == DescriptionClient::request_type &&
          carries_requests(reader.topic_name) && !inquiry.called.contains(reader.guid) &&
          (owner == nodes.end() || owner->owns(reader.guid)))
        return reader;
    }
    return std::nullopt;
  }

  void ask_next_node(const Guid& endpoint, Inquiry& inquiry) {
    const std::optional<GraphEndpoint> reader = next_service(endpoint, inquiry);
    inquiry.is_calling = inquiry.has_nodes_left = reader.has_value();
    if (!reader) return;
    inquiry.called.insert(reader->guid);
    const std::string service{service_topic_of(reader->topic_name)->name};
    inquiry.failure = service + " has not answered";
    const auto done = [&inquiry, service](const Result<DescriptionResponse>& response) {
      inquiry.is_calling = false;
      try {
        if (!response) throw UnusableRosType{to_string(response.error())};
        if (!response->successful) throw UnusableRosType{printable(response->failure_reason.substr(0, 200))};
        inquiry.type = RosTypeBuilder::build(inquiry.message_name, response->type_description);
      } catch (const UnusableRosType& problem) {
        inquiry.failure = fmt::format("{} gave none ({})", service, problem.what());
      }
    };
    try {
      clients_.try_emplace(service, spy_, service).first->second.call(inquiry.request, call_timeout, done);
    } catch (const SetupError& error) {
      done(error.error());
    }
  }

  Participant<Udp>& spy_;
  const Graph& graph_;
  const RosNodes& nodes_;
  TypeFiles files_;
  /// By the name of the type.
  std::map<std::string, Outcome> read_;
  std::map<Guid, Inquiry> inquiries_;
  /// By the name of the service.
  std::map<std::string, DescriptionClient> clients_;
  Instant next_poll_{};
};

}  // namespace rtpskit::spy
