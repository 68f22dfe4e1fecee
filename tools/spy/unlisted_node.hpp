#pragma once

#include <rtpskit/ros2/untyped_client.hpp>
#include <rtpskit/transport/udp.hpp>

namespace rtpskit::spy {

/// Keeps a node's endpoints, and tells nobody of them.
class SilentRegistry : public ros2::detail::NodeRegistry {
 protected:
  SilentRegistry(const GuidPrefix& prefix, ros2::Distro distro) : NodeRegistry{prefix, distro, unlimited} {}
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
  /// Humble's endpoints announce no type hash, so they match the servers of every distribution.
  explicit UnlistedNode(ParticipantBase<Udp>& spy, ros2::Distro distro = ros2::Distro::humble)
      : SilentRegistry{spy.guid().prefix, distro}, NodeBase{spy, *this, Error::none, "spy", "/"} {}
};

/// The library's clients of parameters and actions are made of this one too, so the spy compiles it once.
using ServiceClient = ros2::detail::UntypedClient<Heap, unlimited, unlimited, Udp>;

}  // namespace rtpskit::spy
