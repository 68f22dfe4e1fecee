#pragma once

#include <rtpskit/core/waiter.hpp>
#include <rtpskit/dispatch/callback_gate.hpp>
#include <rtpskit/dispatch/endpoint.hpp>
#include <rtpskit/dispatch/host_transport.hpp>
#include <rtpskit/dispatch/outbox.hpp>

namespace rtpskit::detail {

/// The work that waits for a participant's next poll. It asks the transport for that poll in time.
class WorkQueue : public TransportClient {
 public:
  using GateState = CallbackGate::State;

  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  bool is_closed() const { return closed_; }
  bool is_closing() const { return closing_; }

  virtual Instant now() = 0;
  /// The time when the present poll, flush or write began.
  Instant recent_time() const { return now_; }

  /// Only on a host.
  HostTransport& host_transport() const { return **host_transport_; }

  void has_output(Endpoint& endpoint) {
    schedule_.wake(endpoint);
    request_poll();
  }

  void has_news(Endpoint& endpoint) {
    with_news_.push_back_once(endpoint);
    request_poll();
  }

  void run_discovery_at(Instant deadline) {
    discovery_deadline_ = std::min(discovery_deadline_, deadline);
    request_poll();
  }

  /// For `async_*` calls that are retried after every poll. While one waits, each attempt calls `retry_by`.
  WaitList& waiters() { return new_waiters_; }

  void retry_by(Instant deadline) {
    // A transport makes the first attempt of a call only if the list is empty, so a poll must soon empty it.
    waiter_deadline_ = std::min(waiter_deadline_, polling_ ? deadline : long_ago);
    request_poll();
  }

  /// Discovery has begun an exchange, whose next step may come within a round trip.
  void note_discovery_progress() {
    if constexpr (is_hosted) *discovery_progress_ = {now_, true};
  }

  // Callbacks.

  GateState gate_state() const {
    if constexpr (is_hosted) return closing_ ? std::max(gate_->state, GateState::shut) : gate_->state;
    return GateState::open;
  }

  /// Whether the callbacks of endpoints may run.
  bool may_call_back() const { return gate_state() == GateState::open; }
  /// Those of discovery are few, and so do not wait for the next poll.
  bool may_report_discovery() const { return gate_state() < GateState::shut; }

  /// Whether discovery may take announcements.
  bool may_discover() const {
    if constexpr (is_hosted) {
      if (gate_state() == GateState::shut)
        return closing_ || gate_->discovery_reports.size() < CallbackGate::max_discovery_reports;
    }
    return may_report_discovery();
  }

  /// The next poll begins with `report`. Only on a host.
  void defer_discovery_report(std::function<void()> report) {
    if (closing_) return;
    gate_->discovery_reports.push_back(std::move(report));
    note_postponed();
  }

  /// Something had to wait for callbacks to be allowed, so the next poll is due at once.
  void note_postponed() {
    if constexpr (is_hosted) *has_postponed_ = true;
  }

  /// For whatever may run a callback as its last act.
  template <class Call>
  void call_guarded(Call call) {
    if constexpr (is_hosted) return gate_->guard(call);
    call();
  }

  /// After a callback may have run.
  void check_time_slice() {
    if constexpr (is_hosted) {
      if (gate_->state >= GateState::shut || host_transport().coarse_now() < gate_->slice_end) return;
      gate_->state = GateState::out_of_time;
      now_ = now();
    }
  }

 protected:
  WorkQueue(Outbox& outbox, std::span<Schedule::Level> levels) : outbox_{outbox}, schedule_{levels} {}
  ~WorkQueue() = default;

  virtual void wake_at(Instant deadline) = 0;

  bool can_send() const { return !outbox_.is_blocked() && (schedule_.has_ready() || outbox_.has_unsent()); }

  Instant next_deadline() const {
    if (can_send() || !with_news_.empty() || !new_waiters_.empty()) return long_ago;
    if constexpr (is_hosted) {
      if (*has_postponed_ && !closing_) return long_ago;
    }
    return std::min({schedule_.earliest(), discovery_deadline_, waiter_deadline_});
  }

  void request_poll() {
    if (polling_ || closed_ || requested_poll_ == long_ago || next_deadline() >= requested_poll_) return;
    requested_poll_ = next_deadline();
    wake_at(requested_poll_);
  }

  void retry_waiters() {
    waiter_deadline_ = never;
    while (Waiter* waiter = new_waiters_.front()) waiters_.push_back(*waiter);
    waiters_.retry_each();
  }

  /// An exception that waits to be thrown keeps the gate from opening.
  void start_time_slice() {
    if constexpr (is_hosted) {
      gate_->state = gate_->exceptions.empty() ? GateState::open : GateState::out_of_time;
      gate_->slice_end = now_ + CallbackGate::time_slice;
    }
  }

  void run_discovery_reports() {
    auto& reports = gate_->discovery_reports;
    while (!reports.empty() && !closing_) {
      call_guarded(reports.front());
      reports.pop_front();
      check_time_slice();
    }
  }

  Outbox& outbox_;
  Schedule schedule_;
  List<Endpoint, HasNews> with_news_;
  WaitList waiters_;
  WaitList new_waiters_;
  bool polling_ = false;
  bool closing_ = false;
  bool closed_ = false;
  Instant now_;
  Instant discovery_deadline_ = never;
  Instant waiter_deadline_ = never;
  Instant requested_poll_ = never;
  [[no_unique_address]] HostOnly<CallbackGate> gate_;
  struct DiscoveryProgress {
    Instant time = long_ago;
    /// No loop has run since, so the exchange may stand where it was.
    bool is_unattended = false;
  };
  [[no_unique_address]] HostOnly<DiscoveryProgress> discovery_progress_;
  [[no_unique_address]] HostOnly<bool> has_postponed_;
  [[no_unique_address]] HostOnly<HostTransport*> host_transport_;
};

}  // namespace rtpskit::detail
