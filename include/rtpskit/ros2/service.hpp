#pragma once

// `Service`, which adds the user's types to an `UntypedService`.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/untyped_service.hpp>

namespace rtpskit::ros2 {

namespace detail {

/// Calls a handler of any of the forms that `Service::on_request` takes.
template <class Function, class Request, class Response>
void call_handler(Function& function, const Request& request, [[maybe_unused]] const RequestId& id,
                  [[maybe_unused]] std::optional<Response>& response) {
  if constexpr (!std::is_invocable_v<Function&, const Request&, const RequestId&>) {
    response = function(request);
  } else if constexpr (std::is_invocable_r_v<std::optional<Response>, Function&, const Request&,
                                             const RequestId&>) {
    response = function(request, id);
  } else {
    static_assert(rtpskit::detail::OneOf<decltype(function(request, id)), void, Result<>>,
                  "a handler returns its Response, an optional one, what reply returned, or nothing");
    (void)function(request, id);
  }
}

}  // namespace detail

/// Answers the clients of one service, each in its vendor's dialect. `Type` has the members `Request` and
/// `Response`.
///
/// Of a fixed `Capacity`, `samples` counts unacknowledged replies and `matches` clients.
template <class Type, detail::StoragePolicy Storage = Heap, class Transport = Udp, class... Features>
class Service final {
 public:
  /// The type that clients send.
  using Request = typename Type::Request;
  /// The type that the service answers with.
  using Response = typename Type::Response;

  /// Offers the service `name`, which is resolved relative to `node`, and copied.
  Service(NodeBase<Transport>& node, std::string_view name)
      : untyped_{node, name, detail::service_interface_of<Type>} {}

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const { return untyped_.error(); }

  /// @cond INTERNAL
  /// For the threaded service, which closes the writer first.
  detail::Endpoint& reply_writer() { return untyped_.writer(); }
  /// @endcond

  /// Returns the counts of dropped requests and replies.
  ServiceStatus status() const { return untyped_.status(); }

  /// Sets the handler. `function(const Request&)` returns the `Response`. `function(const Request&, const
  /// RequestId&)` may do so too, or return nothing or an empty `std::optional` and call `reply`, then or
  /// later. Requests wait until there is a function.
  template <class Function>
  void on_request(Function function) {
    untyped_.on_request([function = std::move(function)](detail::IncomingRequest& incoming) mutable {
      Request request{};
      detail::read_message(incoming.fields, request);
      if (!incoming.is_valid()) return;
      std::optional<Response> response;
      detail::call_handler(function, request, incoming.id, response);
      if (response) incoming.answer(*response);
    });
  }

  /// Removes the handler, so that requests wait again.
  void on_request(std::nullptr_t) { untyped_.on_request(nullptr); }

  /// Sends a reply, to that client's participant only. A deferred reply has no room set aside, so it may fail
  /// with `history_full`, and can then be tried again.
  Result<> reply(const RequestId& id, const Response& response) { return untyped_.reply(id, response); }

 private:
  detail::UntypedService<Storage, detail::envelope_bytes<Storage, Request>,
                         detail::envelope_bytes<Storage, Response>, Transport, Features...>
      untyped_;
};

}  // namespace rtpskit::ros2
