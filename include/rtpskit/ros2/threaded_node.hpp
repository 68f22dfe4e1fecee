#pragma once

// A `Context` and a `Node` behind the lock of a threaded participant.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node.hpp>
#include <rtpskit/threads/threaded_participant.hpp>

namespace rtpskit::ros2 {

namespace detail {

/// A base of `ThreadedContext`, so that it exists before the participant's constructor sets it.
struct PlainContext {
  /// The threaded participant owns it.
  Context<ThreadedUdp>* plain = nullptr;
};

class NodeState final : public rtpskit::detail::Holding<Node<ThreadedUdp>> {
 public:
  explicit NodeState(std::shared_ptr<rtpskit::detail::Runtime> runtime) : Holding{std::move(runtime)} {}

 private:
  std::string log_prefix() const override { return "node: "; }
};

}  // namespace detail

/// A `Context` with its own I/O thread. Plain DDS topics can use it as their `ThreadedParticipant`.
class ThreadedContext final : detail::PlainContext, public ThreadedParticipant {
 public:
  /// Opens a UDP transport with that range, and starts the context on it. It throws as `ThreadedParticipant`
  /// does.
  ThreadedContext(Range range, Distro neighbours, const UdpOptions& udp = {},
                  const ParticipantOptions& options = {})
      : ThreadedContext{Udp{range, udp}, neighbours, options} {}

  /// Starts the context on `transport`, which must have no executor, like that of `udp_from_environment()`.
  ThreadedContext(Udp transport, Distro neighbours, const ParticipantOptions& options = {})
      : ThreadedParticipant{
            std::move(transport), [&, &made = plain](detail::ThreadedUdp threaded) {
              const auto context =
                  std::make_shared<Context<detail::ThreadedUdp>>(std::move(threaded), neighbours, options);
              made = context.get();
              return std::shared_ptr<Participant<detail::ThreadedUdp>>{context, &context->participant()};
            }} {}

  /// Starts the context on `transport`, with the distribution of ROS_DISTRO, or Jazzy if that is unset.
  explicit ThreadedContext(Udp transport, const ParticipantOptions& options = {})
      : ThreadedContext{std::move(transport), distro_from_environment(detail::assumed_distro), options} {}

  /// Opens a UDP transport with that range, and takes the distribution in the same way.
  explicit ThreadedContext(Range range, const UdpOptions& udp = {}, const ParticipantOptions& options = {})
      : ThreadedContext{Udp{range, udp}, options} {}

 private:
  friend class ThreadedNode;
};

/// A `Node` of a `ThreadedContext`.
class ThreadedNode final : rtpskit::detail::Handle<detail::NodeState> {
 public:
  /// The arguments are those of a `Node`.
  ThreadedNode(ThreadedContext& context, std::string_view name, std::string_view space = "/")
      : Handle{context.runtime()}, runtime_{context.runtime()} {
    Call { *this } -> open(*context.plain, name, space);
  }

  /// Returns the namespace and the name, such as `/robot/driver`.
  std::string_view full_name() const { return state_->plain->full_name(); }

  /// @cond INTERNAL
  // For endpoints. The plain node needs the participant's lock.
  const std::shared_ptr<rtpskit::detail::Runtime>& runtime() const { return runtime_; }
  Node<detail::ThreadedUdp>& plain() { return *state_->plain; }
  /// @endcond

 private:
  std::shared_ptr<rtpskit::detail::Runtime> runtime_;
};

}  // namespace rtpskit::ros2
