#pragma once

// A ROS node. On a host with the heap it brings what ROS's tools expect of every node.

#include <rtpskit/ros2/context.hpp>
#include <rtpskit/ros2/default_parts.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2 {

/// The type of `bare`.
struct Bare {};
/// Asks for a node without the default parts, which the program then does not compile or link.
inline constexpr Bare bare;

/// What ROS tools list, and what gives relative names their meaning. It is announced when made and withdrawn
/// when destroyed. Make endpoints only while its context exists.
template <class Transport = Udp>
class Node final : public NodeBase<Transport> {
 public:
  /// Adds a node in the namespace `space`, unless the context's `Arguments` remap it. The names are copied.
  /// With `HeapConfig` on a host, it has a `ParameterService`, `SimTime` and `Rosout` of its own, and from
  /// Iron on a `TypeDescriptionService`. The set-up errors are `invalid_node_name`, and with fixed storage
  /// `graph_too_large`.
  template <class Config, std::size_t NodeBytes>
  Node(Context<Transport, Config, NodeBytes>& context, std::string_view name, std::string_view space = "/")
      : Node{context, name, space, bare} {
    if constexpr (detail::has_default_parts && !detail::ContextSizes<Config, NodeBytes>::Storage::is_fixed) {
      if (this->error() != Error::none) return;
      // The announcements of the endpoints share datagrams.
      const WriteBatch batch = this->participant().batch();
      const auto parts = std::make_shared<detail::DefaultParts<Transport>>(*this);
      this->note_error(parts->error());
      *default_parts_ = parts;
    }
  }

  /// The same, for a node that has only what is made from it.
  template <class Config, std::size_t NodeBytes>
  Node(Context<Transport, Config, NodeBytes>& context, std::string_view name, std::string_view space,
       Bare /*tag*/)
      : NodeBase<Transport>{context.participant(), context, context.error(), name, space} {}

  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// Withdraws the node. The endpoints that were made from it go on, but are no longer listed under it.
  ~Node() {
    // This comes before the end of the default parts, each of which would send another graph message.
    if constexpr (detail::has_default_parts) detail::NodeRegistry::remove(this->entry());
  }

 private:
  [[no_unique_address]] detail::OnlyIf<detail::has_default_parts, std::shared_ptr<void>> default_parts_;
};

}  // namespace rtpskit::ros2
