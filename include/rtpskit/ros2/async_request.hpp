#pragma once

// Turns a call that ends in a callback into one that takes a completion token.

#include <memory>
#include <rtpskit/dispatch/completions.hpp>
#include <rtpskit/ros2/body.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <vector>

namespace rtpskit::ros2::detail {

/// What the callback and the suspended operation share.
template <class Value>
struct PendingOutcome {
  WaitList operation;
  std::optional<Result<Value>> outcome;
};

/// The callback of the call. If its client drops it, the operation completes with `closed`.
template <class Value>
class Completer {
 public:
  explicit Completer(std::shared_ptr<PendingOutcome<Value>> pending) : pending_{std::move(pending)} {}
  Completer(Completer&&) noexcept = default;
  Completer& operator=(Completer&&) = delete;
  ~Completer() { (*this)(Error::closed); }

  void operator()(Result<Value> outcome) {
    if (const auto pending = std::move(pending_)) {
      pending->outcome.emplace(std::move(outcome));
      pending->operation.retry_all();
    }
  }

 private:
  std::shared_ptr<PendingOutcome<Value>> pending_;
};

/// The attempt of the operation. It makes the call only when the operation begins, which a token may defer.
template <class Value, class Start, class Stop>
class RequestAttempt {
  using Started = std::invoke_result_t<Start&, Body, Completer<Value>>;

 public:
  RequestAttempt(Dispatcher::Watch client, Body request, Start start, Stop stop)
      : client_{std::move(client)}, start_{std::move(start)}, stop_{std::move(stop)} {
    // The request may borrow memory that the caller reuses, so it is serialized now.
    const Result<std::size_t> size = request.payload_size();
    if (!size) pending_->outcome.emplace(size.error());
    payload_.resize(size ? *size : 0);
    if (size) request.serialize(payload_);
  }
  RequestAttempt(RequestAttempt&&) noexcept = default;
  RequestAttempt& operator=(RequestAttempt&&) = delete;

  /// An operation that ends before its call has been cancelled through its token, or abandoned.
  ~RequestAttempt() {
    if (pending_ == nullptr || !started_ || pending_->outcome || client_.endpoint == nullptr) return;
    // An operation that its executor abandons is still listed, and the end of the call would retry it in the
    // middle of its destructor.
    if (Waiter* operation = list().front()) WaitList::remove(*operation);
    stop_(*started_);
  }

  WaitList& list() const { return pending_->operation; }

  std::optional<Result<Value>> operator()() {
    if (!started_ && !pending_->outcome) {
      if (client_.endpoint == nullptr) return Error::closed;
      started_ = start_(SerializedFields{std::exchange(payload_, {})}, Completer<Value>{pending_});
      if (!started_) return started_.error();
    }
    return std::move(pending_->outcome);
  }

 private:
  std::shared_ptr<PendingOutcome<Value>> pending_ = std::make_shared<PendingOutcome<Value>>();
  Dispatcher::Watch client_;
  std::vector<std::uint8_t> payload_;
  Start start_;
  Stop stop_;
  Started started_{Error::closed};
};

/// `start(Body, function)` makes the call and returns a `Result` of its id, and `stop(id)` gives it up.
/// Neither is called once the endpoint that `client` watches has ended.
template <class Value, class Transport, class Start, class Stop, class Token>
auto async_request(Completions<Transport>& completions, Dispatcher::Watch client, Body request, Start start,
                   Stop stop, Token&& token) {
  RTPSKIT_REQUIRE(async_calls, Token);
  RequestAttempt<Value, Start, Stop> attempt{std::move(client), request, std::move(start), std::move(stop)};
  WaitList& list = attempt.list();
  return completions->template async_retry<Value>(list, std::move(attempt), std::forward<Token>(token));
}

}  // namespace rtpskit::ros2::detail
