#pragma once

// Suspended `async_*` calls, and the queues in which they wait. An endpoint retries the calls in a queue
// whenever what they wait for may have happened.

#include <rtpskit/core/list.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <utility>

namespace rtpskit::detail {

/// A suspended `async_*` call. The transport makes and owns it, and an endpoint keeps it in a `WaitList`.
/// Neither function runs the user's code: completion handlers go through the transport's loop.
class Waiter : public Link<> {
 public:
  /// Tries the operation again. If it finishes, the waiter leaves its list and true is returned.
  virtual bool retry() = 0;

  /// Finishes the operation with `Error::cancelled`, and leaves the list.
  virtual void cancel() = 0;

 protected:
  Waiter() = default;
  ~Waiter() = default;
};

/// A first-in, first-out queue of waiters. Without `async_calls` it is always empty, and has no state.
class WaitList {
  static constexpr bool exists = enabled<Capability::async_calls>;

 public:
  [[gnu::always_inline]] bool empty() const { return front() == nullptr; }

  [[gnu::always_inline]] Waiter* front() const {
    if constexpr (exists) return waiters_->front();
    return nullptr;
  }

  void push_back([[maybe_unused]] Waiter& waiter) {
    if constexpr (exists) waiters_->push_back(waiter);
  }

  static void remove(Waiter& waiter) { List<Waiter>::remove(waiter); }

  /// Retries waiters from the front, and stops at the first that must go on waiting.
  void retry_all() const {
    while (!empty() && front()->retry()) {
    }
  }

  /// Retries every waiter, for a list whose waiters wait for different things.
  void retry_each() const {
    if constexpr (exists) {
      for (Waiter* next = front(); next != nullptr;) std::exchange(next, waiters_->next(*next))->retry();
    }
  }

  void cancel_all() const {
    while (!empty()) front()->cancel();
  }

 private:
  [[no_unique_address]] OnlyWith<Capability::async_calls, List<Waiter>> waiters_;
};

}  // namespace rtpskit::detail
