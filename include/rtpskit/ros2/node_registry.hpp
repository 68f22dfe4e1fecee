#pragma once

// A context's own nodes and their endpoints, from which its graph message is written. The registry, a node
// and an endpoint may be destroyed in any order.

#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/dispatch/endpoint.hpp>
#include <rtpskit/ros2/arguments/node_arguments.hpp>
#include <rtpskit/ros2/graph_message.hpp>
#include <rtpskit/ros2/names.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::detail {
class WriterCore;
}

namespace rtpskit::ros2::detail {

class NodeRegistry;
struct KnownType;
struct LocalNode;

/// What `get_type_description` can tell of an endpoint. Either may be null.
struct EndpointTypes {
  const KnownType* message = nullptr;
  const KnownType* service = nullptr;
};

struct LocalEndpoint : Link<> {
  /// Null unless this is listed.
  LocalNode* node = nullptr;
  EntityId id = EntityId::unknown;
  [[no_unique_address]] HostOnly<EndpointTypes> types;
};

/// The kinds from `parameter_events` on serve the whole node, which has at most one of each.
enum class PartKind : std::uint8_t { other, parameter, timer, parameter_events, rosout, sim_time };

/// The base of a `NodePart`.
struct NodeLink : Link<> {
  /// Null once the node has ended.
  LocalNode* node = nullptr;
  PartKind kind = PartKind::other;
};

struct LocalNode : Link<> {
  /// Null unless this is listed.
  NodeRegistry* registry = nullptr;
  Name full_name;
  List<LocalEndpoint> endpoints;
  List<NodeLink> parts;
};

class NodeRegistry {
 public:
  NodeRegistry(const NodeRegistry&) = delete;
  NodeRegistry& operator=(const NodeRegistry&) = delete;

  Distro distro() const { return distro_; }

  /// Whether endpoints announce the hash of their whole service. Only tools show it, and with it a fixed
  /// context's announcement would not fit the smallest datagram of IPv4.
  bool announces_service_hashes() const {
    if constexpr (is_hosted) return *is_on_heap_ && has_service_hashes(distro_);
    return false;
  }

  /// Null unless the context was given a command line.
  [[gnu::always_inline]] const NodeArguments* arguments() const {
    if constexpr (is_hosted) return arguments_->get();
    return nullptr;
  }

  /// The context's one writer, through which the parts of its nodes reach the participant's loop.
  virtual WriterCore& graph_writer() = 0;

  Result<> add(LocalNode& node) {
    nodes_.push_back(node);
    if (!has_room_for(0)) {
      node.unlink();
      return Error::graph_too_large;
    }
    node.registry = this;
    publish();
    return {};
  }

  /// Lists an endpoint. The caller has checked with `has_room_for` that its Gid fits.
  static void add(LocalNode& node, LocalEndpoint& endpoint) {
    node.endpoints.push_back(endpoint);
    endpoint.node = &node;
    node.registry->publish();
  }

  static void remove(LocalNode& node) {
    while (LocalEndpoint* endpoint = node.endpoints.pop_front()) endpoint->node = nullptr;
    node.unlink();
    if (node.registry != nullptr) std::exchange(node.registry, nullptr)->publish();
  }

  static void remove(LocalEndpoint& endpoint) {
    const LocalNode* node = std::exchange(endpoint.node, nullptr);
    endpoint.unlink();
    if (node != nullptr && node->registry != nullptr) node->registry->publish();
  }

  bool has_room_for(std::size_t bytes) const { return payload_size() + bytes <= max_bytes_; }

  std::size_t payload_size() const { return write({}); }

  /// Writes the graph message in XCDR1, and returns its size. With an empty buffer it only measures. Every
  /// field takes a multiple of four bytes, so the writer of submessages can do it, which firmware has anyway.
  std::size_t write(ByteSpan payload) const {
    wire::FieldWriter out{payload};
    static constexpr std::array<std::uint8_t, cdr::header_size> header{
        0, native_order == ByteOrder::little ? 1 : 0};
    out.bytes(header);
    write_gid(out, EntityId::participant);
    out.u32(static_cast<std::uint32_t>(nodes_.count_if([](const LocalNode&) { return true; })));
    for (const LocalNode& node : nodes_) {
      out.string(namespace_of(node.full_name));
      out.string(base_name_of(node.full_name));
      for (const bool writers : {false, true}) {
        const auto belongs = [writers](const LocalEndpoint& each) { return is_writer(each.id) == writers; };
        out.u32(static_cast<std::uint32_t>(node.endpoints.count_if(belongs)));
        for (const LocalEndpoint& endpoint : node.endpoints) {
          if (belongs(endpoint)) write_gid(out, endpoint.id);
        }
      }
    }
    return out.size();
  }

 protected:
  NodeRegistry(const GuidPrefix& prefix, Distro distro, std::size_t max_bytes)
      : prefix_{prefix}, max_bytes_{max_bytes}, distro_{distro} {}
  ~NodeRegistry() {
    while (LocalNode* node = nodes_.pop_front()) node->registry = nullptr;
  }

  virtual void publish() = 0;

  [[no_unique_address]] HostOnly<std::shared_ptr<const NodeArguments>> arguments_;
  [[no_unique_address]] HostOnly<bool> is_on_heap_{};

 private:
  void write_gid(wire::FieldWriter& out, EntityId id) const {
    out.guid({prefix_, id});
    for (std::size_t size = sizeof(Guid); size < gid_size(distro_); size += 4) out.u32(0);
  }

  List<LocalNode> nodes_;
  GuidPrefix prefix_;
  std::size_t max_bytes_;
  Distro distro_;
};

/// The sample of the graph topic's writer, which is only ever written.
struct OwnGraphMessage {
  const NodeRegistry* registry = nullptr;
};

}  // namespace rtpskit::ros2::detail

template <>
struct rtpskit::Codec<rtpskit::ros2::detail::OwnGraphMessage> {
  using View = ros2::detail::OwnGraphMessage;

  static Result<std::size_t> size(const View& view, Representation /*as*/) {
    return view.registry->payload_size();
  }

  static void serialize(const View& view, Representation /*as*/, ByteSpan payload) {
    view.registry->write(payload);
  }

  static Result<> deserialize(ByteView /*payload*/, View& /*view*/) { return Error::unsupported_encoding; }
};
