#pragma once

#include <rtpskit/core/waiter.hpp>

namespace rtpskit::detail::udp {

/// An `async_*` call, from its start until its handler is invoked. It frees itself in either function.
class Operation : public Waiter, public Link<Operation> {
 public:
  virtual void complete() = 0;
  virtual void abandon() = 0;

 protected:
  ~Operation() = default;
};

/// Owns a transport's operations: those that wait, and those that have a result for their handler.
class Operations {
 public:
  Operations() = default;
  Operations(const Operations&) = delete;
  Operations& operator=(const Operations&) = delete;
  ~Operations() { abandon_all(); }

  bool any_settled() const { return !settled_.empty(); }
  bool is_completing() const { return is_completing_; }

  void suspend(Operation& operation) { waiting_.push_back(operation); }

  void settle(Operation& operation) {
    WaitList::remove(operation);
    settled_.push_back(operation);
  }

  void cancel_waiting() {
    while (!waiting_.empty()) waiting_.front()->cancel();
  }

  /// Destroys the handlers without running them. Freeing one handler may cancel other operations.
  void abandon_all() {
    while (!waiting_.empty() || !settled_.empty())
      (waiting_.empty() ? settled_ : waiting_).front()->abandon();
  }

  /// Runs a bounded number of handlers. That includes the operations which those handlers start and settle,
  /// so that a loop of awaited writes fills batches.
  void complete_settled() {
    const bool was_completing = std::exchange(is_completing_, true);
    try {
      for (std::size_t count = 0; count < max_completions && any_settled(); ++count)
        settled_.front()->complete();
    } catch (...) {
      is_completing_ = was_completing;
      throw;
    }
    is_completing_ = was_completing;
  }

 private:
  static constexpr std::size_t max_completions = 256;

  List<Operation, Operation> waiting_;
  List<Operation, Operation> settled_;
  bool is_completing_ = false;
};

}  // namespace rtpskit::detail::udp
