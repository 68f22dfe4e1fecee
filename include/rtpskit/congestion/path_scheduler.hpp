#pragma once

// Decides which stream sends next on a path whose window is too small for all of them.
//
// It follows FQ-CoDel's scheduler (RFC 8290). Streams with a backlog wait in a queue, and are served round
// robin, those of the highest priority first. A sparse flow, which is a stream that has no backlog and sends
// little, passes them and the window too, so a control topic does not wait for bulk data. It spends a credit
// that the queued streams earn as they send, so sparse flows together take at most half of a busy path.

#include <algorithm>
#include <cstdint>
#include <rtpskit/core/list.hpp>
#include <utility>

namespace rtpskit::detail {

/// The writer of a stream, which is woken when that stream may send.
class FlowOwner {
 public:
  virtual void wake() = 0;

 protected:
  ~FlowOwner() = default;
};

/// One stream, as the scheduler sees it. It is linked while it has a backlog.
struct Flow : Link<> {
  FlowOwner* owner = nullptr;
  std::int32_t priority = 0;
};

class PathScheduler {
 public:
  /// Whether the window is that flow's to use: it is the one that is served, or none has a backlog.
  bool admits(const Flow& flow) const { return served_ == nullptr || served_ == &flow; }
  bool serves(const Flow& flow) const { return served_ == &flow; }
  /// Whether some other flow has a backlog.
  bool has_other_than(const Flow& flow) const {
    return served_ != nullptr && (backlog_.front() != &flow || backlog_.back() != &flow);
  }

  /// That flow has more to send than it may. One that is queued already keeps its place.
  void enqueue(Flow& flow) {
    if (flow.linked()) return;
    backlog_.push_back(flow);
    if (flow.priority != 0) ++prioritized_;
    if (served_ == nullptr) served_ = &flow;
  }

  /// That flow has sent everything, or is held back by something other than the path.
  void remove(Flow& flow) {
    if (!flow.linked()) return;
    flow.unlink();
    if (flow.priority != 0) --prioritized_;
    if (serves(flow)) serve_next(flow);
  }

  /// The flow that is served goes to the back of the queue.
  void rotate() {
    backlog_.push_back(*served_);
    serve_next(*served_);
  }

  /// The flow that is served has found the window full, and sets no timer for it to open.
  void await_window() { awaits_window_ = true; }
  /// `caller` is sending anyway, and needs no waking.
  void on_window_open(const Flow& caller) {
    if (std::exchange(awaits_window_, false)) wake_unless(caller);
  }

  /// How many bytes that flow may send past the queue, if it has lately sent `recent` in a round trip. As the
  /// credit runs out, the flows that send most are refused first.
  std::size_t sparse_allowance(const Flow& flow, std::size_t recent) const {
    const std::size_t share = credit_ / shares_of_credit;
    return !flow.linked() && share > recent ? share - recent : 0;
  }

  void on_sent_in_order(std::size_t bytes) { credit_ = std::min(credit_ + bytes, max_credit); }
  void on_sent_past_queue(const Flow& flow, std::size_t bytes) {
    const bool is_outranked = served_ != nullptr && served_->priority > flow.priority;
    credit_ -= std::min(credit_, is_outranked ? bytes * outranked_cost : bytes);
  }

 private:
  /// A sparse flow may send 4 KiB in a round trip, and eight of them may do so at once.
  static constexpr std::size_t max_credit = 32 * 1024;
  static constexpr std::size_t shares_of_credit = 8;
  /// Sparse flows take at most a ninth of the path from a flow of higher priority.
  static constexpr std::size_t outranked_cost = 8;
  /// Once in so many times, the flow that has waited longest is served whatever its priority, so none
  /// starves.
  static constexpr unsigned aging_period = 16;

  /// Linear in the queue if any flow there has a priority.
  void serve_next(const Flow& caller) {
    served_ = backlog_.front();
    awaits_window_ = false;
    if (prioritized_ > 0 && ++services_ % aging_period != 0) {
      for (Flow& flow : backlog_) {
        if (flow.priority > served_->priority) served_ = &flow;
      }
    }
    wake_unless(caller);
  }

  void wake_unless(const Flow& caller) const {
    if (served_ != nullptr && served_ != &caller) served_->owner->wake();
  }

  /// The flow that has waited longest comes first.
  List<Flow> backlog_;
  /// Null only while `backlog_` is empty.
  Flow* served_ = nullptr;
  std::size_t credit_ = max_credit;
  /// How many flows in the queue have a priority other than the default.
  std::size_t prioritized_ = 0;
  unsigned services_ = 0;
  bool awaits_window_ = false;
};

}  // namespace rtpskit::detail
