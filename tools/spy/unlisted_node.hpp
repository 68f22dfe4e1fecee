#pragma once

#include <rtpskit/ros2/node_base.hpp>
#include <rtpskit/transport/udp.hpp>

namespace rtpskit::spy {

/// Keeps a node's endpoints, and tells nobody of them. As Humble's, they announce no type hash, so they match
/// the servers of every distribution.
class SilentRegistry : public ros2::detail::NodeRegistry {
 protected:
  explicit SilentRegistry(const GuidPrefix& prefix) : NodeRegistry{prefix, ros2::Distro::humble, unlimited} {}
  ~SilentRegistry() = default;

 private:
  void publish() override {}
  detail::WriterCore& graph_writer() override {
    detail::fail("the spy's node has no clock, timer or logger");
  }
};

/// What the spy makes its ROS clients from. It is in no graph message, since the spy is no node.
class UnlistedNode final : SilentRegistry, public ros2::NodeBase<Udp> {
 public:
  explicit UnlistedNode(ParticipantBase<Udp>& spy)
      : SilentRegistry{spy.guid().prefix}, NodeBase{spy, *this, Error::none, "spy", "/"} {}
};

}  // namespace rtpskit::spy
