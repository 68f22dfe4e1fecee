#pragma once

// Implements the endpoints' `async_*` calls as Asio operations. A call is an attempt that is repeated until
// it has a result. It accepts any completion token, and honours the handler's executor, allocator and
// cancellation slot.

#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/recycling_allocator.hpp>
#include <boost/asio/system_executor.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/transport/udp/loop.hpp>

namespace rtpskit::detail::udp {

/// Connects a cancellation slot to a waiting operation. Either may be destroyed first, so each unhooks the
/// other.
class CancellationHook {
 public:
  /// `self` is the operation's pointer to this hook.
  CancellationHook(Waiter& waiter, WaitList& list, CancellationHook*& self)
      : waiter_{&waiter}, list_{&list}, self_{&self} {
    self = this;
  }
  CancellationHook(const CancellationHook&) = delete;
  CancellationHook& operator=(const CancellationHook&) = delete;
  ~CancellationHook() { release(); }

  void release() {
    if (std::exchange(waiter_, nullptr) != nullptr) *self_ = nullptr;
  }

  /// A waiting operation has had no effect yet, so it meets the guarantees of every type of cancellation.
  void operator()(asio::cancellation_type type) {
    if (waiter_ == nullptr || type == asio::cancellation_type::none) return;
    waiter_->cancel();
    list_->retry_all();  // The operations behind it may not have been tried yet.
  }

 private:
  Waiter* waiter_;
  WaitList* list_;
  CancellationHook** self_;
};

/// An operation that calls `Attempt` until that returns a result, and then passes the result to `Handler`.
template <class Value, class Attempt, class Handler>
class Retry final : public Operation {
 public:
  static void start(Loop& loop, WaitList& list, Attempt attempt, Handler handler) {
    Allocator allocator{asio::get_associated_allocator(handler, Recycling{})};
    const auto free = [&](Retry* memory) { Traits::deallocate(allocator, memory, 1); };
    std::unique_ptr<Retry, decltype(free)> memory{Traits::allocate(allocator, 1), free};
    std::construct_at(memory.get(), loop, std::move(attempt), std::move(handler));
    Retry& operation = *memory.release();
    try {
      operation.begin(list);
    } catch (...) {
      operation.abandon();
      throw;
    }
    loop.complete_if_ended();
  }

  Retry(Loop& loop, Attempt attempt, Handler handler)
      : loop_{loop}, attempt_{std::move(attempt)}, handler_{std::move(handler)} {
    if (!runs_in_loop()) work_.emplace(asio::get_associated_executor(handler_));
  }

  bool retry() override {
    std::optional<Result<Value>> outcome = attempt_();
    if (!outcome) return false;
    finish(*std::move(outcome));
    return true;
  }

  void cancel() override { finish(Error::cancelled); }

  void complete() override {
    const auto work = std::move(work_);
    const Allocator allocator{asio::get_associated_allocator(handler_, Recycling{})};
    auto call = [handler = std::move(handler_), result = std::move(result_)]() mutable {
      std::move(handler)(std::move(result));
    };
    destroy(allocator);
    if constexpr (!has_no_executor) {
      if (work) return (void)asio::dispatch(work->get_executor(), std::move(call));
    }
    call();
  }

  void abandon() override {
    const Allocator allocator{asio::get_associated_allocator(handler_, Recycling{})};
    // The handler is destroyed last, since it may own this memory, or the endpoint in whose list this
    // operation still is.
    [[maybe_unused]] const Handler last_to_go = std::move(handler_);
    destroy(allocator);
  }

 private:
  using Recycling = asio::recycling_allocator<void>;
  using Traits = typename std::allocator_traits<
      asio::associated_allocator_t<Handler, Recycling>>::template rebind_traits<Retry>;
  using Allocator = typename Traits::allocator_type;

  using Executor = asio::associated_executor_t<Handler>;
  static constexpr bool has_no_executor = std::is_same_v<Executor, asio::system_executor>;

  /// Returns whether the loop calls the handler directly. It does so if the handler has no executor of its
  /// own, since the system executor would terminate the program if it threw. It also does so if the handler
  /// has the loop's executor, as a coroutine mostly has, since `complete` runs there and the loop keeps it
  /// busy.
  bool runs_in_loop() const {
    if constexpr (std::is_same_v<Executor, asio::any_io_executor>)
      return loop_.has_executor() && asio::get_associated_executor(handler_) == loop_.executor();
    return has_no_executor;
  }

  void begin(WaitList& list) {
    if (loop_.closed()) return finish(Error::closed);
    if (list.empty() && retry()) return;
    list.push_back(*this);
    loop_.suspend(*this);
    auto slot = asio::get_associated_cancellation_slot(handler_);
    if (slot.is_connected()) slot.template emplace<CancellationHook>(*this, list, hook_);
  }

  void finish(Result<Value> result) {
    result_ = std::move(result);
    if (hook_ != nullptr) hook_->release();
    loop_.finish(*this);
  }

  void destroy(Allocator allocator) {
    if (hook_ != nullptr) hook_->release();
    std::destroy_at(this);
    Traits::deallocate(allocator, this, 1);
  }

  Loop& loop_;
  Attempt attempt_;
  Handler handler_;
  /// Empty if the handler runs in the loop.
  std::optional<asio::executor_work_guard<Executor>> work_;
  Result<Value> result_{Error::cancelled};
  CancellationHook* hook_ = nullptr;
};

template <class Value>
struct InitiateRetry {
  /// Tokens such as `cancel_after` make their timers on this executor.
  using executor_type = asio::any_io_executor;
  executor_type get_executor() const noexcept { return loop->executor(); }

  template <class Handler, class Attempt>
  void operator()(Handler&& handler, WaitList* list, Attempt&& attempt) const {
    Retry<Value, std::decay_t<Attempt>, std::decay_t<Handler>>::start(
        *loop, *list, std::forward<Attempt>(attempt), std::forward<Handler>(handler));
  }

  std::shared_ptr<Loop> loop;
};

/// Starts a transport's `async_*` calls. It may outlive the transport, and they then complete with
/// `Error::closed`.
class Completions {
 public:
  explicit Completions(std::shared_ptr<Loop> loop) : loop_{std::move(loop)} {}

  template <class Value, class Attempt, class Token>
  auto async_retry(WaitList& list, Attempt attempt, Token&& token) const {
    static_assert(enabled<Capability::async_calls, Value>,
                  "this is an async_ call: add `async_calls` to RTPSKIT_CAPABILITIES");
    return asio::async_initiate<Token, void(Result<Value>)>(InitiateRetry<Value>{loop_}, token, &list,
                                                            std::move(attempt));
  }

 private:
  std::shared_ptr<Loop> loop_;
};

}  // namespace rtpskit::detail::udp
