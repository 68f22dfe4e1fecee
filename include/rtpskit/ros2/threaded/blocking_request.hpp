#pragma once

// Turns a call that ends in a callback into one that blocks.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/threads/entity.hpp>

namespace rtpskit::ros2::detail {

/// `start(plain, function)` makes the call on the plain client of `call`, and this waits for the
/// `Result<Value>` that the function gets. The plain client keeps the timeout.
template <class Value, class Call, class Start>
Result<Value> blocking_request(Call& call, Start start) {
  if (call->is_closed()) return Error::closed;
  const auto outcome = std::make_shared<std::optional<Result<Value>>>();
  Result<> waited = start(*call->plain, [outcome, &state = *call](const Result<Value>& answer) {
    *outcome = answer;
    state.notify();
  });
  if (waited) waited = call.wait_for_event(infinite, [&] { return outcome->has_value(); });
  if (!waited) return waited.error();
  return *std::move(*outcome);
}

/// Waits until the plain client of `call` has a server. Fails with `timed_out` or `closed`.
template <class Call>
Result<> wait_until_available(Call& call, Duration timeout) {
  return call.wait_for_state(timeout, [&] { return !call->is_closed() && call->plain->is_available(); });
}

}  // namespace rtpskit::ros2::detail
