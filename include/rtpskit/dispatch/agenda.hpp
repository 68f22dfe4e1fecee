#pragma once

#include <rtpskit/core/waiter.hpp>
#include <rtpskit/dispatch/endpoint.hpp>
#include <rtpskit/dispatch/outbox.hpp>

namespace rtpskit {

/// The work that waits for a participant's next poll. It asks the transport for that poll in time.
class Agenda : public TransportClient {
 public:
  Agenda(const Agenda&) = delete;
  Agenda& operator=(const Agenda&) = delete;

  bool is_closed() const { return closed_; }

  void has_output(Endpoint& endpoint) {
    schedule_.wake(endpoint);
    request_poll();
  }

  void has_news(Endpoint& endpoint) {
    with_news_.push_back_once(endpoint);
    request_poll();
  }

  void run_matchmaker_at(Instant deadline) {
    matchmaker_deadline_ = std::min(matchmaker_deadline_, deadline);
    request_poll();
  }

  /// For `async_*` calls that are retried after every poll. While one waits, each attempt calls `retry_by`.
  WaitList& waiters() { return new_waiters_; }

  void retry_by(Instant deadline) {
    // A transport makes the first attempt of a call only if the list is empty, so a poll must soon empty it.
    waiter_deadline_ = std::min(waiter_deadline_, polling_ ? deadline : long_ago);
    request_poll();
  }

 protected:
  Agenda(Outbox& outbox, std::span<Schedule::Level> levels) : outbox_{outbox}, schedule_{levels} {}
  ~Agenda() = default;

  virtual void wake_at(Instant deadline) = 0;

  Instant next_deadline() const {
    const bool can_send = !outbox_.is_blocked() && (schedule_.has_ready() || outbox_.has_unsent());
    if (can_send || !with_news_.empty() || !new_waiters_.empty()) return long_ago;
    return std::min({schedule_.earliest(), matchmaker_deadline_, waiter_deadline_});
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

  Outbox& outbox_;
  Schedule schedule_;
  List<Endpoint, HasNews> with_news_;
  WaitList waiters_;
  WaitList new_waiters_;
  bool polling_ = false;
  bool closed_ = false;
  Instant matchmaker_deadline_ = never;
  Instant waiter_deadline_ = never;
  Instant requested_poll_ = never;
};

}  // namespace rtpskit
