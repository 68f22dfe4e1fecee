#pragma once

// `Client`, which adds the user's types to an `UntypedClient`.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/untyped_client.hpp>

namespace rtpskit::ros2 {

namespace detail {

template <class Message>
Result<Message> decode_message(cdr::Reader& in) {
  Result<Message> message{Message{}};
  read_message(in, *message);
  return message;
}

}  // namespace detail

/// Calls one service. As in ROS, every server gets the request and the first reply counts; each gets it in
/// its vendor's dialect. `Type` has the members `Request` and `Response`.
///
/// Destroying it ends the open calls, and logs that. Their functions are not called, since what they refer to
/// may be gone already: call `cancel` first to have them called.
///
/// Of a fixed `Capacity`, `samples` counts open calls and `matches` servers.
template <class Type, detail::StoragePolicy Storage = Heap, class Transport = Udp, class... Features>
class Client final {
 public:
  /// The type that the client sends.
  using Request = typename Type::Request;
  /// The type that a server answers with.
  using Response = typename Type::Response;

  /// Makes a client of the service `name`, which is resolved relative to `node`, and copied.
  Client(NodeBase<Transport>& node, std::string_view name)
      : untyped_{node, name, detail::service_interface_of<Type>} {}

  /// Returns why the client could not be set up, with a transport that does not throw.
  Error error() const { return untyped_.error(); }

  /// Returns whether a server is matched in both directions. Linear in the matched writers times the matched
  /// readers.
  bool is_available() const { return untyped_.is_available(); }

  /// Ends the open calls, and gives each function `cancelled` before it returns. A function may call again,
  /// or destroy the client.
  void cancel() { untyped_.cancel(); }

  /// @cond INTERNAL
  /// For the threaded client, which closes the writer first.
  detail::Endpoint& request_writer() { return untyped_.writer(); }
  /// @endcond

  /// Copies the request, and sends it from the loop as soon as a server is available. Unless it returns an
  /// error, `function(const Result<Response>&)` is called once: with the response, with `timed_out`, or with
  /// why the request could not be sent or the reply not be read.
  template <class Function>
  Result<> call(const Request& request, Duration timeout, Function function) {
    return untyped_
        .template call_decoding<&detail::decode_message<Response>>(request, timeout, std::move(function))
        .error();
  }

  /// The same with a completion token, which gets a `Result<Response>`. That is `closed` if the client is
  /// destroyed. Cancelling the operation ends the call.
  template <class Token>
  auto async_call(const Request& request, Duration timeout, Token&& token) {
    static_assert(!BorrowsPayload<Response>,
                  "this response points into its payload, which is gone when the call completes: use call");
    return untyped_.template async_call<Response, &detail::decode_message<Response>>(
        request, timeout, std::forward<Token>(token));
  }

 private:
  detail::UntypedClient<Storage, detail::envelope_bytes<Storage, Request>,
                        detail::envelope_bytes<Storage, Response>, Transport, Features...>
      untyped_;
};

}  // namespace rtpskit::ros2
