#pragma once

// A `Client` behind the lock of a threaded participant.

#include <rtpskit/ros2/client.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/threaded/blocking_request.hpp>
#include <rtpskit/ros2/threaded/node.hpp>
#include <rtpskit/threads/owned.hpp>

namespace rtpskit::ros2 {

namespace detail {

template <class Type>
class ClientState final : public rtpskit::detail::Holding<Client<Type, Heap, ThreadedUdp>> {
 public:
  explicit ClientState(std::shared_ptr<rtpskit::detail::Runtime> runtime)
      : ClientState::Holding{std::move(runtime)} {}

  std::string name;

 private:
  std::string log_prefix() const override { return "client of \"" + printable(name) + "\": "; }

  void destroy() override {
    if (this->plain) this->release_writer(this->plain->request_writer());
    ClientState::Holding::destroy();
  }
};

}  // namespace detail

/// A `Client` of a `ThreadedNode`. Any number of threads may call at once.
template <class Type>
class ThreadedClient final : rtpskit::detail::Handle<detail::ClientState<Type>> {
  using Call = typename ThreadedClient::Handle::Call;

 public:
  /// The type that the client sends.
  using Request = typename Type::Request;
  /// The type that a server answers with.
  using Response = typename Type::Response;

  /// The arguments are those of a `Client`.
  ThreadedClient(ThreadedNode& node, std::string_view name) : ThreadedClient::Handle{node.runtime()} {
    const Call access{*this};
    access->name = name;
    access->open(node.plain(), name);
  }

  /// Ends the client as the destructor does. Calls that are waiting, and later ones, get `Error::closed`.
  void close() { this->state_->close(); }

  /// Returns whether a server is matched in both directions.
  bool is_available() { return bool{wait_for_service(Duration::zero())}; }

  /// Waits until a server is available. Fails with `timed_out` or `closed`.
  Result<> wait_for_service(Duration timeout) {
    Call access{*this};
    return detail::wait_until_available(access, timeout);
  }

  /// Waits for a server and for its response. Fails with `timed_out`, `closed`, or the reason why the request
  /// could not be sent or the reply not be read. A callback may call too, but no service of its own
  /// participant: that handler needs the same thread.
  Result<Response> call(const Request& request, Duration timeout) {
    static_assert(
        !BorrowsPayload<Response>,
        "this response points into its payload, which is gone when call returns: give call a function");
    Call access{*this};
    return detail::blocking_request<Response>(
        access, [&](auto& plain, auto done) { return plain.call(request, timeout, done); });
  }

  /// As `Client::call`. The function runs on the callback thread, unless the client has been closed by then.
  template <class Function>
  Result<> call(Request request, Duration timeout, Function function) {
    const auto shared = rtpskit::detail::share_function(std::move(function));
    const Call access{*this};
    if (access->is_closed()) return Error::closed;
    access->start_callback_thread();
    return access->plain->call(
        std::move(request), timeout, [shared, &state = *access](const Result<Response>& response) {
          const auto copy = response ? rtpskit::detail::owned_copy(*response) : nullptr;
          state.post([shared, copy, error = response.error()] {
            (*shared)(copy != nullptr ? Result<Response>{*copy} : Result<Response>{error});
          });
        });
  }
};

}  // namespace rtpskit::ros2
