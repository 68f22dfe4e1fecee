#pragma once

// A `Context` and a `Node` behind the lock of a threaded participant.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node.hpp>
#include <rtpskit/ros2/threaded/part.hpp>
#include <rtpskit/threads/threaded_participant.hpp>

namespace rtpskit::ros2 {

namespace detail {

/// A base of `ThreadedContext`, so that it exists before the participant's constructor sets it.
struct PlainContext {
  /// Returns the function with which the threaded participant makes the context from its transport.
  template <class... Arguments>
  static auto maker(Context<ThreadedUdp>*& made, const Arguments&... arguments) {
    return [&](ThreadedUdp transport) {
      const auto context = std::make_shared<Context<ThreadedUdp>>(std::move(transport), arguments...);
      made = context.get();
      return std::shared_ptr<Participant<ThreadedUdp>>{context, &context->participant()};
    };
  }

  /// The threaded participant owns it.
  Context<ThreadedUdp>* plain = nullptr;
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
      : PlainContext{}, ThreadedParticipant{std::move(transport), maker(plain, neighbours, options)} {}

  /// The same, for nodes that obey a command line. `arguments` are `ros2::Arguments`, and are copied.
  template <detail::CommandLine CommandLine>
  ThreadedContext(Udp transport, const CommandLine& arguments, Distro neighbours,
                  const ParticipantOptions& options = {})
      : PlainContext{},
        ThreadedParticipant{std::move(transport), maker(plain, arguments, neighbours, options)} {}

  /// Starts the context on `transport`, with the distribution of ROS_DISTRO, or Jazzy if that is unset.
  explicit ThreadedContext(Udp transport, const ParticipantOptions& options = {})
      : ThreadedContext{std::move(transport), distro_from_environment(detail::assumed_distro), options} {}

  /// Opens a UDP transport with that range, and takes the distribution in the same way.
  explicit ThreadedContext(Range range, const UdpOptions& udp = {}, const ParticipantOptions& options = {})
      : ThreadedContext{Udp{range, udp}, options} {}

  /// Starts the context with a command line, and takes the distribution in the same way.
  template <detail::CommandLine CommandLine>
  ThreadedContext(Udp transport, const CommandLine& arguments, const ParticipantOptions& options = {})
      : ThreadedContext{std::move(transport), arguments, distro_from_environment(detail::assumed_distro),
                        options} {}

 private:
  friend class ThreadedNode;
};

/// A `Node` of a `ThreadedContext`.
class ThreadedNode final : rtpskit::detail::Handle<detail::PassiveState<Node<detail::ThreadedUdp>>> {
 public:
  /// The arguments are those of a `Node`.
  ThreadedNode(ThreadedContext& context, std::string_view name, std::string_view space = "/")
      : Handle{context.runtime()}, runtime_{context.runtime()} {
    Call { *this } -> open("node", *context.plain, name, space);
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
