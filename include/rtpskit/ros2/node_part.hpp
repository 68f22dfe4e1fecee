#pragma once

// The base of what belongs to a node and is no endpoint: parameters, loggers, clocks and timers. A node keeps
// them all in one list, so a node that has none pays for no more than that list.

#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_registry.hpp>
#include <string>

namespace rtpskit::ros2 {

/// Text that is a copy on a host. Firmware has no heap for that, so there it is a view, best of a literal.
using Text = std::conditional_t<detail::is_hosted, std::string, std::string_view>;

namespace detail {

/// A function of the user's is allocated if it must be and can be.
inline constexpr bool has_heap = enabled<Capability::heap>;

/// A part and its node may be destroyed in either order.
class NodePart : public NodeLink {
 protected:
  /// The parts that serve the whole node go to the front of its list, where `find_part` soon meets them.
  NodePart(LocalNode& owner, PartKind own_kind) {
    node = &owner;
    kind = own_kind;
    owner.parts.insert(kind >= PartKind::parameter_events ? owner.parts.front() : nullptr, *this);
  }
  ~NodePart() = default;

  /// Null once the node or its context has ended.
  NodeRegistry* registry() const { return node != nullptr ? node->registry : nullptr; }

  /// Null once the node has ended, or its participant has closed.
  Dispatcher* dispatcher() const {
    return registry() != nullptr ? WriterHost{registry()->graph_writer()}.dispatcher() : nullptr;
  }

  /// The time of day. A board that does not know it counts from its start.
  Timestamp system_time() const {
    Dispatcher* const loop = dispatcher();
    if (loop != nullptr) return loop->wall_time().value_or(Timestamp{loop->now().time_since_epoch()});
    if constexpr (is_hosted) return std::chrono::system_clock::now();
    return {};
  }
};

/// Returns the first of a node's parts of that class for which `holds` is true, or null.
template <class Part, class Predicate>
Part* find_part(const LocalNode* node, Predicate holds) {
  if (node == nullptr) return nullptr;
  return static_cast<Part*>(node->parts.find_if(
      [&](NodeLink& part) { return part.kind == Part::part_kind && holds(static_cast<Part&>(part)); }));
}

template <class Part>
Part* find_part(const LocalNode* node) {
  return find_part<Part>(node, [](const Part& /*any*/) { return true; });
}

/// `visit` must not make or destroy a part.
template <class Part, class Visit>
void for_each_part(const LocalNode* node, Visit visit) {
  (void)find_part<Part>(node, [&](Part& part) {
    visit(part);
    return false;
  });
}

}  // namespace detail
}  // namespace rtpskit::ros2
