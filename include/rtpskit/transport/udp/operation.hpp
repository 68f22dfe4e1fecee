#pragma once

// Keeps the `async_*` calls of a UDP transport, first while they wait and then until their handlers run.

#include <rtpskit/core/waiter.hpp>
#include <rtpskit/transport/udp/clock.hpp>

namespace rtpskit::detail::udp {

/// An `async_*` call, from its start until its handler is invoked. `complete` invokes the handler and
/// `abandon` does not, and both free the operation.
class Operation : public Waiter, public Link<Operation> {
 public:
  virtual void complete() = 0;
  virtual void abandon() = 0;

 protected:
  ~Operation() = default;
};

/// Owns a transport's operations: those that wait, and those that have finished and whose handlers are yet to
/// run.
class Operations {
 public:
  Operations() = default;
  Operations(const Operations&) = delete;
  Operations& operator=(const Operations&) = delete;
  ~Operations() { abandon_all(); }

  bool any_finished() const { return !finished_.empty(); }
  bool is_completing() const { return is_completing_; }

  void suspend(Operation& operation) { waiting_.push_back(operation); }

  void finish(Operation& operation) {
    WaitList::remove(operation);
    finished_.push_back(operation);
  }

  void cancel_waiting() {
    while (!waiting_.empty()) waiting_.front()->cancel();
  }

  /// Destroys the handlers without running them. Freeing one handler may cancel other operations.
  void abandon_all() {
    while (!waiting_.empty() || !finished_.empty())
      (waiting_.empty() ? finished_ : waiting_).front()->abandon();
  }

  /// Runs handlers for a bounded time. That includes the handlers of operations which these start and which
  /// finish at once, so that a loop of awaited writes fills batches, and one of awaited takes keeps up with
  /// the input.
  void complete_finished() {
    const bool was_completing = std::exchange(is_completing_, true);
    try {
      complete_one_round();
      const Instant end = any_finished() ? now() + time_slice : long_ago;
      while (any_finished() && now() < end) complete_one_round();
    } catch (...) {
      is_completing_ = was_completing;
      throw;
    }
    is_completing_ = was_completing;
  }

 private:
  /// The handlers that run between two readings of the clock.
  static constexpr std::size_t round_size = 64;
  /// This is long beside the unbatched writes that start each burst, and short enough that input and timers
  /// are not starved.
  static constexpr Duration time_slice = std::chrono::milliseconds{1};

  void complete_one_round() {
    for (std::size_t count = 0; count < round_size && any_finished(); ++count) finished_.front()->complete();
  }

  List<Operation, Operation> waiting_;
  List<Operation, Operation> finished_;
  bool is_completing_ = false;
};

}  // namespace rtpskit::detail::udp
