#pragma once

// Starts the `async_*` calls that wait for a condition. The dispatcher checks it again after every poll, and
// the transport completes the call.

#include <rtpskit/dispatch/dispatcher.hpp>

namespace rtpskit::detail {

/// What an endpoint keeps of its transport to start `async_*` calls, which may come after the transport's
/// end.
template <class Transport>
class Completions {
 public:
  explicit Completions(Transport& transport) : transport_{transport} {}
  Transport* operator->() { return &transport_; }

 private:
  Transport& transport_;
};

template <class Transport>
  requires requires(Transport& transport) { transport.completions(); }
class Completions<Transport> {
 public:
  explicit Completions(Transport& transport) : completions_{transport.completions()} {}
  auto* operator->() { return &completions_; }

 private:
  decltype(std::declval<Transport&>().completions()) completions_;
};

/// Completes with the first value that `check` returns. That is asked after every poll, while `endpoints`
/// last. Without a `dispatcher` it completes with `closed`, and `idle_list` is any list that the transport
/// can look at.
template <class Value, class Transport, class Check, class Token, class... Endpoints>
auto async_wait(Completions<Transport>& completions, Dispatcher* dispatcher, WaitList& idle_list,
                Duration timeout, Check check, Token&& token, Endpoints&... endpoints) {
  static_assert(enabled<Capability::async_calls, Check>,
                "this program has no async_ calls: add `async_calls` to RTPSKIT_CAPABILITIES");
  const auto watch = [dispatcher](Endpoint& endpoint) {
    return dispatcher != nullptr && endpoint.error() == Error::none
               ? Dispatcher::Watch{*dispatcher, &endpoint}
               : Dispatcher::Watch{};
  };
  const Instant deadline =
      dispatcher != nullptr ? after(dispatcher->now(), std::max(timeout, Duration::zero())) : never;
  return completions->template async_retry<Value>(
      dispatcher != nullptr ? dispatcher->waiters() : idle_list,
      [dispatcher, check, deadline,
       watches = std::array{watch(endpoints)...}]() -> std::optional<Result<Value>> {
        if (std::ranges::count(watches, nullptr, &Dispatcher::Watch::endpoint) > 0) return Error::closed;
        if (const auto value = check()) return *value;
        if (dispatcher->now() >= deadline) return Error::timed_out;
        dispatcher->retry_by(deadline);
        return std::nullopt;
      },
      std::forward<Token>(token));
}

}  // namespace rtpskit::detail
