#pragma once

// A ROS context. It is a participant with one more writer, which publishes the list of
// its nodes and their endpoints on `ros_discovery_info` whenever that list changes.

#include <rtpskit/endpoint/writer.hpp>
#include <rtpskit/participant.hpp>
#include <rtpskit/ros2/graph_guard.hpp>
#include <rtpskit/ros2/membership.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_base.hpp>

#if RTPSKIT_HOSTED && defined(__cpp_exceptions)
#include <rtpskit/ros2/variables.hpp>
#endif

namespace rtpskit {

namespace ros2::detail {

/// The participant's configuration with room for the graph writer added, and that writer's storage.
template <class Config, std::size_t NodeBytes>
struct ContextSizes {
  using ParticipantConfig = Config;
  using Storage = Heap;
  static constexpr std::size_t graph_bytes = default_max_sample_bytes;
};

template <ParticipantCapacity Room, std::size_t NodeBytes>
struct ContextSizes<FixedConfig<Room>, NodeBytes> {
  static constexpr ParticipantCapacity room = [] {
    ParticipantCapacity more = Room;
    ++more.writers;
    // Type hashes and service ids alone take up to 150 bytes.
    more.announcement_bytes = std::max<std::size_t>(more.announcement_bytes, 400);
    return more;
  }();
  using ParticipantConfig = FixedConfig<room>;

  static constexpr std::size_t graph_bytes =
      align_up(8 + gid_size(Distro::humble) * (1 + Room.writers + Room.readers) + NodeBytes, 4);
  using Storage = Fixed<Capacity{.sample_bytes = graph_bytes,
                                 .matches = Room.participants + 1,
                                 .name_bytes = graph_topic.size() + graph_type.size()}>;
};

/// A base of `Context`, so that it exists before the registry that needs its GUID.
template <class AnyParticipant>
struct ContextParticipant {
  template <class Transport>
  ContextParticipant(Transport transport, ParticipantOptions options, std::string_view enclave_entry)
      : member{std::move(transport), with_enclave(options, enclave_entry)} {}

  /// ROS ignores the nodes of a participant whose user data names no enclave.
  static const ParticipantOptions& with_enclave(ParticipantOptions& options, std::string_view entry) {
    if (options.user_data.empty()) options.user_data = bytes_of(entry);
    return options;
  }

  AnyParticipant member;
};

}  // namespace ros2::detail

namespace ros2 {

/// A participant that announces its nodes to ROS. With `FixedConfig`, count only your own writers and
/// readers. `NodeBytes` is then the room for all nodes, each of which takes its full name and up to 24 bytes.
template <TransportPolicy Transport, class Config = HeapConfig, std::size_t NodeBytes = 64>
class Context final
    : detail::ContextParticipant<
          Participant<Transport, typename detail::ContextSizes<Config, NodeBytes>::ParticipantConfig>>,
      detail::NodeRegistry {
  using Traits = detail::ContextSizes<Config, NodeBytes>;

 public:
  /// Takes the transport over. `neighbours` is the distribution of the other nodes. The user data in
  /// `options` defaults to `enclave=/;`.
  Context(Transport transport, Distro neighbours, const ParticipantOptions& options = {})
      : Context{std::move(transport), neighbours, options, detail::root_enclave_entry} {}

  /// The same, for nodes that obey a command line. `arguments` are `ros2::Arguments`, and are copied.
  template <detail::CommandLine CommandLine>
  Context(Transport transport, const CommandLine& arguments, Distro neighbours,
          const ParticipantOptions& options = {})
      : Context{std::move(transport), neighbours, options, arguments.for_nodes()->enclave_entry} {
    *arguments_ = arguments.for_nodes();
  }

#if RTPSKIT_HOSTED && defined(__cpp_exceptions)
  /// Takes the distribution from ROS_DISTRO, and throws as `distro_from_environment` does. On the heap an
  /// unset variable means Jazzy. With `FixedConfig` it throws, since that context cannot spare Humble nodes.
  explicit Context(Transport transport, const ParticipantOptions& options = {})
      : Context{std::move(transport), default_distro(), options} {}

  /// The same, for nodes that obey a command line.
  template <detail::CommandLine CommandLine>
  Context(Transport transport, const CommandLine& arguments, const ParticipantOptions& options = {})
      : Context{std::move(transport), arguments, default_distro(), options} {}
#endif

  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() = default;

  /// Returns the distribution that the context was made for.
  Distro distro() const { return NodeRegistry::distro(); }

  /// Returns the `Participant`, for its transport, `poll`, `close` and callbacks, and for plain DDS
  /// endpoints.
  auto& participant() { return this->member; }

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const { return this->member.error() != Error::none ? this->member.error() : graph_.error(); }

 private:
  template <class>
  friend class Node;

  Context(Transport transport, Distro neighbours, const ParticipantOptions& options,
          std::string_view enclave_entry)
      : Context::ContextParticipant{std::move(transport), options, enclave_entry},
        NodeRegistry{this->member.guid().prefix, neighbours, Traits::graph_bytes},
        graph_{open_graph()} {
    if constexpr (rtpskit::detail::is_hosted) *is_on_heap_ = !Traits::Storage::is_fixed;
  }

#if RTPSKIT_HOSTED && defined(__cpp_exceptions)
  static Distro default_distro() {
    return Traits::Storage::is_fixed ? distro_from_environment()
                                     : distro_from_environment(detail::assumed_distro);
  }
#endif

  detail::WriterCore& graph_writer() override { return graph_; }

  /// The registry has checked the size, so this fails only once the participant is closed.
  void publish() override { (void)graph_.write({this}); }

  template <class... Features>
  using GraphWriterWith =
      Writer<detail::OwnGraphMessage, KeepLast<1, TransientLocal, typename Traits::Storage>, Reliable,
             Transport, detail::Membership, Features...>;
  using FixedGraphWriter =
      std::conditional_t<Traits::graph_bytes + detail::datagram_overhead <= Transport::max_datagram_size,
                         GraphWriterWith<>, GraphWriterWith<Fragmentation>>;
  using GraphWriter = std::conditional_t<Traits::Storage::is_fixed, FixedGraphWriter,
                                         GraphWriterWith<Fragmentation, detail::GraphGuard>>;

  GraphWriter open_graph() {
    const WriterOptions options{.type_name = detail::graph_type};
    const detail::Membership membership{
        .user_data = detail::has_type_hashes(distro()) ? detail::graph_user_data : std::string_view{},
        .name = detail::graph_topic};
    if constexpr (Traits::Storage::is_fixed) {
      return {participant(), detail::graph_topic, options, membership};
    } else {
      return {participant(), detail::graph_topic, options, membership, detail::GraphGuard{distro()}};
    }
  }

  GraphWriter graph_;
};

}  // namespace ros2
}  // namespace rtpskit
