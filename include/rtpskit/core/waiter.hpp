#pragma once

#include <rtpskit/core/list.hpp>
#include <utility>

namespace rtpskit::detail {

/// A suspended `async_*` call. The transport makes and owns it; an endpoint keeps it in a `WaitList`.
/// Neither function runs the user's code: completions go through the transport's loop.
class Waiter : public Link<> {
 public:
  /// Tries the operation again. If that settles it, the waiter leaves its list and true is returned.
  virtual bool retry() = 0;

  /// Settles it with `Error::cancelled`, and leaves the list.
  virtual void cancel() = 0;

 protected:
  Waiter() = default;
  ~Waiter() = default;
};

/// Waiters are served in the order in which they came.
class WaitList : public List<Waiter> {
 public:
  void retry_all() {
    while (!empty() && front()->retry()) {
    }
  }

  /// For waiters that wait for different things.
  void retry_each() {
    for (Waiter* next = front(); next != nullptr;) std::exchange(next, this->next(*next))->retry();
  }

  void cancel_all() {
    while (!empty()) front()->cancel();
  }
};

}  // namespace rtpskit::detail
