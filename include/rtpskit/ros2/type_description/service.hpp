#pragma once

// The server of `~/get_type_description`, by which a tool that lacks a node's types can decode its topics. A
// request names a type by the hash that an endpoint has announced.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/type_description/reply.hpp>
#include <rtpskit/ros2/type_description/type_list.hpp>
#include <rtpskit/ros2/untyped_service.hpp>

namespace rtpskit::ros2 {

/// Describes a node's types to whoever asks. On a host it knows those of all of the node's endpoints, later
/// ones included. Firmware keeps no description unasked, so there it knows only its `TypeList`. A node with
/// default parts has one already, from Iron on.
///
/// With fixed storage it is one writer and one reader. Of the `Capacity`, `samples` counts the unacknowledged
/// replies, `matches` the clients, and `name_bytes` the node's full name. `sample_bytes` is for the longest
/// reply, and is 1,024 by default, or without `Fragmentation` no more than fits a datagram. A client is told
/// if a description does not fit.
template <detail::StoragePolicy Storage = Heap, class Transport = Udp, class... Features>
class TypeDescriptionService final {
 public:
  /// Offers the service under the name of `node`. It also knows `Types`, which no endpoint needs to have.
  template <class... Types>
  explicit TypeDescriptionService(NodeBase<Transport>& node, TypeList<Types...> /*types*/ = {})
      : service_{node, "~/get_type_description",
                 detail::service_interface_from<detail::standard::GetTypeDescription>},
        listed_{detail::known_types<Types...>} {
    if constexpr (detail::is_hosted) {
      const EntityId id = service_.writer().guid().entity;
      own_entry_ = node.entry().endpoints.find_if([id](const auto& each) { return each.id == id; });
    }
    service_.on_request([this](detail::IncomingRequest& request) { answer(request); });
  }

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const { return service_.error(); }

 private:
  using Reply = detail::TypeDescriptionReply;

  static constexpr std::size_t default_bytes = detail::sendable_bytes<1024, Transport, Features...>;

  void answer(detail::IncomingRequest& request) {
    // As in ROS, only the hash counts.
    std::string_view type_name;
    std::string_view type_hash;
    bool wants_sources = false;
    request.fields.read(type_name, type_hash, wants_sources);
    if (!request.is_valid()) return;

    const detail::KnownType* type = find(type_hash);
    if (type == nullptr) return (void)request.answer(Reply{"this node knows no type with that hash"});
    if (type->description == nullptr)
      return (void)request.answer(Reply{"this type is written by hand, in a way that ROS cannot describe"});
    // The sources have only names, so the description is worth sending without them.
    const IndividualTypeDescription& root = *type->description;
    if (wants_sources && service_.reply(request.id, Reply{.root = root, .has_sources = true})) return;
    if (!service_.reply(request.id, Reply{.root = root}))
      request.answer(Reply{"the description does not fit this node's storage"});
  }

  /// Returns the type with that hash, or null. Of several, it prefers one that has a description. Linear in
  /// the listed types and the node's endpoints.
  const detail::KnownType* find(std::string_view type_hash) const {
    const detail::KnownType* found = nullptr;
    const auto consider = [&](const detail::KnownType* type) {
      const bool has_hash = type != nullptr && type->type_hash != nullptr && type_hash == type->type_hash;
      if (has_hash && (found == nullptr || found->description == nullptr)) found = type;
    };
    for (const detail::KnownType& type : listed_) consider(&type);
    if constexpr (detail::is_hosted) {
      if (own_entry_ == nullptr || own_entry_->node == nullptr) return found;
      for (const detail::LocalEndpoint& endpoint : own_entry_->node->endpoints) {
        consider(endpoint.types->message);
        consider(endpoint.types->service);
      }
    }
    return found;
  }

  detail::StandardService<Storage, detail::sample_bytes_or<Storage, default_bytes>, Transport, Features...>
      service_;
  std::span<const detail::KnownType> listed_;
  /// The reply writer's entry in the node. It leads to the node for as long as that exists.
  [[no_unique_address]] detail::IfEnabled<Capability::hosted, const detail::LocalEndpoint*> own_entry_ =
      nullptr;
};

}  // namespace rtpskit::ros2
