#pragma once

// The work that waits for a participant's next poll: endpoints with output or with events, discovery's
// deadline, and suspended `async_*` calls. Whatever adds work here also asks the transport to poll in time.

#include <rtpskit/core/waiter.hpp>
#include <rtpskit/dispatch/endpoint.hpp>
#include <rtpskit/dispatch/outbox.hpp>

namespace rtpskit::detail {

class WorkQueue {
 public:
  /// A participant is `closing` from the call of `close` until its writers have lingered.
  enum class Phase : std::uint8_t { open, closing, closed };

  WorkQueue(TransportCalls& transport, const Outbox& outbox, std::span<Schedule::Level> levels)
      : schedule{levels}, transport_{transport}, outbox_{outbox} {}
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  /// Also true once it has closed.
  bool is_closing() const { return can_close && phase != Phase::open; }
  bool is_closed() const { return can_close && phase == Phase::closed; }

  TransportCalls& transport() const { return transport_; }
  /// Sets `now`, and returns it.
  Instant read_clock() { return now = transport_.now(); }

  void add_output(Endpoint& endpoint) {
    schedule.wake(endpoint);
    request_poll();
  }

  void add_event([[maybe_unused]] Endpoint& endpoint) {
    if constexpr (has_events) {
      with_events.push_back_once(endpoint);
      request_poll();
    }
  }

  void run_discovery_at(Instant deadline) {
    if (deadline < discovery_deadline) discovery_deadline = deadline;
    request_poll();
  }

  /// For `async_*` calls that are retried after every poll. While one waits, each attempt calls `retry_by`.
  WaitList& waiters() { return async_calls_->added; }

  void retry_by(Instant deadline) {
    // A transport makes the first attempt of a call only if the list is empty, so a poll must soon empty it.
    async_calls_->deadline = std::min(async_calls_->deadline, is_polling ? deadline : long_ago);
    request_poll();
  }

  void retry_waiters() {
    if constexpr (enabled<Capability::async_calls>) {
      async_calls_->deadline = never;
      while (Waiter* waiter = async_calls_->added.front()) async_calls_->retried.push_back(*waiter);
      async_calls_->retried.retry_each();
    }
  }

  void cancel_waiters() {
    if constexpr (enabled<Capability::async_calls>) {
      async_calls_->retried.cancel_all();
      async_calls_->added.cancel_all();
    }
  }

  bool can_send() const { return !outbox_.is_blocked() && (schedule.has_ready() || outbox_.has_unsent()); }

  /// When the next poll is due.
  Instant next_deadline() const {
    if (can_send() || (has_events && !with_events.empty()) || (has_postponed_callbacks && !is_closing()))
      return long_ago;
    Instant deadline = schedule.earliest();
    if (enabled<Capability::discovery> && discovery_deadline < deadline) deadline = discovery_deadline;
    if constexpr (enabled<Capability::async_calls>)
      return async_calls_->added.empty() ? std::min(deadline, async_calls_->deadline) : long_ago;
    return deadline;
  }

  /// Brings the next poll forward if there is work for it. A poll that is running does that at its end.
  void request_poll() {
    if (is_polling || is_closed() || (enabled<Capability::fast_paths> && requested_poll_ == long_ago)) return;
    if (const Instant deadline = next_deadline(); deadline < requested_poll_) poll_at(deadline);
  }

  void poll_at(Instant deadline) { transport_.wake_at(requested_poll_ = deadline); }
  Instant requested_poll() const { return requested_poll_; }

  /// The time when the present poll, flush or write began.
  Instant now;
  Instant discovery_deadline = never;
  /// The endpoints that have something to send, now or at a deadline.
  Schedule schedule;
  /// The endpoints that have something to tell the user.
  List<Endpoint, HasEvents> with_events;
  Phase phase = Phase::open;
  bool is_polling = false;
  /// Something has had to wait until callbacks may run, so the next poll is due at once.
  [[no_unique_address]] IfEnabled<Capability::hosted, bool> has_postponed_callbacks = false;

 private:
  struct AsyncCalls {
    WaitList retried;
    /// These have come since the last poll.
    WaitList added;
    Instant deadline = never;
  };

  TransportCalls& transport_;
  const Outbox& outbox_;
  Instant requested_poll_ = never;
  [[no_unique_address]] OnlyWith<Capability::async_calls, AsyncCalls> async_calls_;
};

}  // namespace rtpskit::detail
