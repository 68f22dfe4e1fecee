#pragma once

#include <rtpskit/core/vendor_quirks.hpp>
#include "names.hpp"

/// How to look at a ROS service without changing whether its clients find it available.
namespace rtpskit::spy {

/// Empty unless that DDS topic carries a service's requests or replies.
inline std::optional<ros2::RosTopic> service_topic_of(std::string_view topic) {
  const auto ros = ros2::ros_topic_of(topic);
  return ros && ros->channel != ros2::Channel::topic ? ros : std::nullopt;
}

/// `name` is a valid full name.
inline std::string dds_topic_of(std::string_view name, ros2::Channel channel) {
  ros2::Name topic;
  (void)topic.assign(name);
  ros2::to_dds_topic(topic, channel);
  return std::string{topic.view()};
}

inline bool carries_requests(std::string_view topic) {
  const auto service = service_topic_of(topic);
  return service && service->channel == ros2::Channel::request;
}

/// A server reads the requests, and writes all else.
inline bool is_server_side(const GraphEndpoint& endpoint) {
  return endpoint.is_writer() != carries_requests(endpoint.topic_name);
}

/// What the spy's reader of that topic announces. While a client on rmw_cyclonedds has matched no request
/// reader with a `serviceid`, it takes any other for its server's, and would call before the server can hear
/// it. So the spy's has an id, which no reply writer shares.
inline std::string user_data_for(std::string_view topic) {
  return fmt::format("{}{}", ros2::detail::observer_user_data,
                     carries_requests(topic) ? "serviceid=none;" : "");
}

class RosService {
 public:
  /// `name` is a valid full name. The graph outlives this.
  RosService(std::string_view name, const Graph& graph)
      : name_{name},
        requests_{dds_topic_of(name, ros2::Channel::request)},
        replies_{dds_topic_of(name, ros2::Channel::reply)},
        graph_{graph} {}

  const std::string& request_topic() const { return requests_; }
  std::vector<GraphEndpoint> request_writers() const { return writers_on(requests_); }

  /// ROS lists a service for as long as any endpoint is on its topics, so the spy's must go then.
  bool is_gone() const { return writers_on(requests_).empty() && writers_on(replies_).empty(); }

  /// Why a reader of the requests would make the service unavailable, or empty if it would not.
  ///
  /// rmw_fastrtps wants as many request readers as reply writers. A reply writer of the spy's would restore
  /// that, but a client that discovered the pair first would then call nobody. Any node may make a client at
  /// any time, so every ROS participant counts.
  std::string request_obstacle() const {
    const auto lacks_id = [](const GraphEndpoint& writer) {
      return ros2::detail::user_data_value(writer.user_data, "serviceid").empty();
    };
    const bool has_server_without_id = std::ranges::any_of(writers_on(replies_), lacks_id);
    for (const auto& [prefix, participant] : graph_.participants()) {
      if (participant.is_rtpskit || ros2::detail::user_data_value(participant.user_data, "enclave").empty())
        continue;
      if (quirks_of(participant).pairs_service_endpoints_by_id && !has_server_without_id) continue;
      return fmt::format(
          "Requests to {0} are not read, since that would make the service unavailable to the nodes of {1}. "
          "With ROS's service introspection on, {0}/_service_event has them.",
          name_, participant_label(participant));
    }
    return "";
  }

 private:
  std::vector<GraphEndpoint> writers_on(const std::string& topic) const {
    std::vector<GraphEndpoint> writers;
    if (const auto found = graph_.topics().find(topic); found != graph_.topics().end()) {
      for (const Guid& writer : found->second.writers) writers.push_back(graph_.endpoints().at(writer));
    }
    return writers;
  }

  std::string name_;
  std::string requests_;
  std::string replies_;
  const Graph& graph_;
};

}  // namespace rtpskit::spy
