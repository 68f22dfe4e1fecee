#pragma once

#include <functional>
#include <rtpskit/graph/graph.hpp>
#include <rtpskit/ros2/node_watcher.hpp>
#include <rtpskit/text.hpp>
#include <rtpskit/transport/udp.hpp>

namespace rtpskit::spy {

/// The ROS nodes in the domain. It makes its reader only once ROS shows, so other systems never see that.
class RosNodes {
 public:
  void note(const GraphEndpoint& endpoint, ParticipantBase<Udp>& spy) {
    if (watcher_ || !endpoint.is_writer() || endpoint.topic_name != ros2::detail::graph_topic) return;
    auto& watcher = watcher_.emplace(spy);
    watcher.on_node_discovered([this](const ros2::NodeInfo& node) { on_change(node, true); });
    watcher.on_node_lost([this](const ros2::NodeInfo& node) { on_change(node, false); });
  }

  /// Valid until the next poll.
  std::vector<ros2::NodeInfo> of(const GuidPrefix& participant) const {
    std::vector<ros2::NodeInfo> found;
    if (!watcher_) return found;
    watcher_->for_each_node([&](const ros2::NodeInfo& node) {
      if (node.participant == participant) found.push_back(node);
    });
    return found;
  }

  /// To go before a participant's label. Empty unless a node has that endpoint.
  std::string owner_label(const Guid& endpoint) const {
    const auto node = watcher_ ? watcher_->node_of(endpoint) : std::nullopt;
    return node ? "node " + printable(node->full_name) + " in " : "";
  }

  std::function<void(const ros2::NodeInfo&, bool is_present)> on_change = [](const ros2::NodeInfo&, bool) {};

 private:
  std::optional<ros2::NodeWatcher<>> watcher_;
};

}  // namespace rtpskit::spy
