#pragma once

// A one-shot timer on a participant's own loop, so that it works with every transport and on virtual time.
//
// The timer waits among the `async_*` calls, which are checked after every poll. An endpoint's own timers
// would stand still while the socket is full. Its function then runs as an event of the context's graph
// writer, so it obeys the rules of all other callbacks.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_part.hpp>

namespace rtpskit::ros2::detail {

class LoopTimer final : WriterPart, Waiter {
 public:
  /// `function()` may destroy the timer. It never runs once the context has closed.
  template <class Function>
  LoopTimer(const LocalNode& node, Function function) : graph_writer_{watch_graph_writer(node)} {
    on_expiry_.template assign<false>(function);
    has_send_hooks = false;
    if (is_open()) host().add(*this);
  }
  LoopTimer(const LoopTimer&) = delete;
  LoopTimer& operator=(const LoopTimer&) = delete;
  ~LoopTimer() {
    if (is_open()) host().remove(*this);
  }

  Instant now() const { return is_open() ? host().dispatcher()->now() : Instant{}; }
  Instant deadline() const { return deadline_; }

  /// Replaces the deadline. `never` stops the timer.
  void expire_at(Instant deadline) {
    cancel();
    is_due_ = false;
    deadline_ = deadline;
    if (deadline == never || !is_open()) return;
    host().dispatcher()->waiters().push_back(*this);
    host().dispatcher()->retry_by(deadline);
  }

 private:
  static Dispatcher::Watch watch_graph_writer(const LocalNode& node) {
    if (node.registry == nullptr) return {};
    const WriterHost writer{node.registry->graph_writer()};
    if (writer.dispatcher() == nullptr) return {};
    return {*writer.dispatcher(), &writer.endpoint()};
  }

  bool is_open() const { return graph_writer_.endpoint != nullptr; }
  WriterHost host() const { return WriterHost{static_cast<WriterCore&>(*graph_writer_.endpoint)}; }

  bool retry() override {
    if (is_open() && host().dispatcher()->recent_time() < deadline_) {
      host().dispatcher()->retry_by(deadline_);
      return false;
    }
    cancel();
    is_due_ = true;
    if (is_open()) host().note_events();
    return true;
  }

  void cancel() override { WaitList::remove(*this); }

  bool report_one() override {
    if (!std::exchange(is_due_, false)) return false;
    deadline_ = never;
    on_expiry_();
    return true;
  }

  Dispatcher::Watch graph_writer_;
  Callback<> on_expiry_;
  Instant deadline_ = never;
  bool is_due_ = false;
};

}  // namespace rtpskit::ros2::detail
