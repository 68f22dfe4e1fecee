#pragma once

// A node as its endpoints see it: a name in a context's graph message.

#include <rtpskit/dispatch/participant_base.hpp>
#include <rtpskit/ros2/membership.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit {

class Udp;

namespace ros2 {

/// The part of a `Node` that its endpoints, parameters, loggers and timers are made from.
template <class Transport = Udp>
class NodeBase {
 public:
  NodeBase(const NodeBase&) = delete;
  NodeBase& operator=(const NodeBase&) = delete;

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const { return error_; }

  /// Returns the namespace and the name, such as `/robot/driver`.
  std::string_view full_name() const { return entry_.full_name; }

  /// Returns the participant, for plain DDS endpoints. The context must still exist.
  ParticipantBase<Transport>& participant() {
    if (detail::is_hosted && error_ == Error::none && entry_.registry == nullptr)
      rtpskit::detail::fail("an endpoint was made on a ROS node whose context has been destroyed");
    return participant_;
  }
  /// @cond INTERNAL
  detail::LocalNode& entry() { return entry_; }

 protected:
  NodeBase(ParticipantBase<Transport>& participant, detail::NodeRegistry& registry, Error context_error,
           std::string_view name, std::string_view space)
      : participant_{participant} {
    if (const detail::NodeArguments* arguments = registry.arguments()) arguments->remap_node(name, space);
    error_ = full_node_name(name, space, entry_.full_name).error();
    if (error_ == Error::none) error_ = context_error;
    if (error_ == Error::none) error_ = registry.add(entry_).error();
    participant_.raise(error_, full_name());
  }
  ~NodeBase() {
    detail::NodeRegistry::remove(entry_);
    while (detail::NodeLink* part = entry_.parts.pop_front()) part->node = nullptr;
  }

  /// Takes the error of one of the node's default parts.
  void note_error(Error error) { error_ = error; }
  /// @endcond

 private:
  ParticipantBase<Transport>& participant_;
  detail::LocalNode entry_;
  Error error_ = Error::none;
};

}  // namespace ros2
}  // namespace rtpskit
