#pragma once

// A `ParameterClient` behind the lock of a threaded participant, whose calls block.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/parameters/parameter_client.hpp>
#include <rtpskit/ros2/threaded/blocking_request.hpp>
#include <rtpskit/ros2/threaded/node.hpp>

namespace rtpskit::ros2 {

/// A `ParameterClient` of a `ThreadedNode`, for any number of threads. Each call waits for the other node and
/// for its answer, and fails as the plain one does, or with `closed`. The I/O thread answers for parameters,
/// so a callback may ask a node of its own context.
class ThreadedParameterClient final
    : rtpskit::detail::Handle<detail::PassiveState<ParameterClient<Heap, detail::ThreadedUdp>>> {
 public:
  /// The arguments are those of a `ParameterClient`.
  ThreadedParameterClient(ThreadedNode& node, std::string_view remote) : Handle{node.runtime()} {
    const Call call{*this};
    call->open("parameter client", node.plain(), remote);
  }

  /// Ends the client as the destructor does. Calls that are waiting, and later ones, get `Error::closed`.
  void close() { state_->close(); }

  /// Returns whether the node's services are matched.
  bool is_available() { return bool{wait_for_service(Duration::zero())}; }

  /// Waits until the node's services are matched. Fails with `timed_out` or `closed`.
  Result<> wait_for_service(Duration timeout) {
    Call call{*this};
    return detail::wait_until_available(call, timeout);
  }

  /// Returns the value of a parameter.
  template <class T = ParameterValue>
  Result<T> get(std::string_view name, Duration timeout) {
    return ask<T>([&](Plain& plain, auto done) { return plain.get<T>(name, timeout, done); });
  }

  /// Sets a parameter, and returns the node's answer, which may be a refusal.
  template <class T>
  Result<SetResult> set(std::string_view name, const T& value, Duration timeout) {
    return ask<SetResult>([&](Plain& plain, auto done) { return plain.set(name, value, timeout, done); });
  }

  /// As `set`, for several parameters, of which the node sets all or none.
  Result<SetResult> set_atomically(const std::vector<NamedValue>& values, Duration timeout) {
    return ask<SetResult>(
        [&](Plain& plain, auto done) { return plain.set_atomically(values, timeout, done); });
  }

  /// Returns the names of all parameters.
  Result<std::vector<std::string>> list(Duration timeout) {
    return ask<std::vector<std::string>>([&](Plain& plain, auto done) { return plain.list(timeout, done); });
  }

  /// Returns the descriptor of a parameter.
  Result<ParameterDescription> describe(std::string_view name, Duration timeout) {
    return ask<ParameterDescription>(
        [&](Plain& plain, auto done) { return plain.describe(name, timeout, done); });
  }

 private:
  using Plain = ParameterClient<Heap, detail::ThreadedUdp>;

  template <class Value, class Start>
  Result<Value> ask(Start start) {
    Call call{*this};
    return detail::blocking_request<Value>(call, start);
  }
};

}  // namespace rtpskit::ros2
