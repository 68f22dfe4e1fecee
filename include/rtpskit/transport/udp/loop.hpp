#pragma once

// The event loop of the UDP transport. On an executor it waits for the sockets, a timer and a waker through
// Asio, and polls the participant when one of them is ready. Without an executor, the user polls and the loop
// only waits.

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <rtpskit/transport/udp/busy_poll_budget.hpp>
#include <rtpskit/transport/udp/context_watch.hpp>
#include <rtpskit/transport/udp/handler_memory.hpp>
#include <rtpskit/transport/udp/operation.hpp>
#include <rtpskit/transport/udp/process.hpp>
#include <rtpskit/transport/udp/sockets.hpp>
#include <rtpskit/transport/udp/wake_source.hpp>

namespace rtpskit::detail::udp {

/// Decides when the client is polled and when completion handlers run. Its pending Asio handlers share
/// ownership of it, so it may outlive its transport.
///
/// An iteration is one poll of the client and the completion handlers that follow it. Only one thread at a
/// time runs an iteration, even if several run the executor.
class Loop final : public std::enable_shared_from_this<Loop>, public ContextWatch::Listener, WakeSource {
 public:
  /// Makes a loop. If `executor` is null, the user drives it.
  static std::shared_ptr<Loop> open(const asio::any_io_executor& executor, Range range,
                                    const UdpOptions& options) {
    auto loop = std::make_shared<Loop>(executor, range, options);
    if (executor != nullptr)
      asio::use_service<ContextWatch>(asio::query(executor, asio::execution::context)).add(loop);
    return loop;
  }

  Loop(const asio::any_io_executor& executor, Range range, const UdpOptions& options)
      : executor_{executor}, sockets_{process_entry_, executor, range, options}, busy_poll_{options} {
    if (executor != nullptr) {
      timer_.emplace(executor);
      if (const auto handle = sockets_.same_host().handle()) same_host_watch_.open(executor, *handle, *this);
      asio::execution_context& context = asio::query(executor, asio::execution::context);
      if (asio::has_service<Scheduler>(context)) scheduler_ = &asio::use_service<Scheduler>(context);
    }
    if (sockets_.follows_interfaces()) next_interface_check_ = now() + interface_check_period;
  }

  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  const ProcessEntry& process_entry() const { return process_entry_; }
  Sockets& sockets() { return sockets_; }
  /// Returns null if the user drives the loop.
  const asio::any_io_executor& executor() const { return executor_; }
  bool closed() const { return closed_; }
  bool has_executor() const { return timer_.has_value(); }

  bool is_in_handler() const {
    return in_iteration_ || operations_.is_completing() ||
           (scheduler_ != nullptr && scheduler_->can_dispatch());
  }

  void attach(TransportClient& client) {
    client_ = &client;
    arm();
  }

  void detach() {
    client_ = nullptr;
    if (!timer_) return;
    timer_->cancel();
    timer_expiry_ = never;
    ErrorCode ignored;
    for (Channel& channel : sockets_.channels()) channel.socket.watched()->cancel(ignored);
    same_host_watch_.cancel();
  }

  void close() {
    closed_ = true;
    detach();
    const bool is_inherited = process_entry_.is_inherited();
    same_host_watch_.close(is_inherited);
    sockets_.close(is_inherited);
    operations_.cancel_waiting();
    if (!has_executor()) operations_.abandon_all();
  }

  void wake_at(Instant deadline) {
    deadline_ = deadline;
    if (deadline < timer_expiry_ && is_idle()) arm_deadline();
  }

  std::size_t send(std::span<const OutgoingDatagram> batch) {
    if (!batch.empty()) process_entry_.note_use();
    const std::size_t taken = sockets_.send(batch);
    if (sockets_.sender().retry_time() < timer_expiry_) arm();
    return taken;
  }

  void join_user_multicast() {
    sockets_.join_user_group();
    arm();
  }

  /// Adds a handle that wakes the loop. There is at most one, and it must be removed before its source or the
  /// transport ends.
  void set_wake_source(int handle, WakeSource& source) {
    if (has_executor()) wake_watch_.open(executor_, handle, source);
    sockets_.set_extra_handle(handle);
    arm();
  }

  void remove_wake_source() {
    wake_watch_.close(process_entry_.is_inherited());
    sockets_.set_extra_handle(std::nullopt);
  }

  bool receive() {
    process_entry_.note_poll();
    unblocked_ = false;
    bool has_skipped = !std::exchange(readiness_known_, false) && guess_readiness();
    // The reactor's report may be stale, as when the user's code has kept the loop from running. So every
    // socket is read from time to time, or a timeout could expire for a peer whose datagrams wait in a
    // socket.
    const Instant time = coarse_now();
    if (time >= next_full_read_) {
      next_full_read_ = time + full_read_period;
      sockets_.assume_readable(true);
      has_skipped = false;
    }
    read_sockets(time);
    if (has_executor()) {
      arm();
    } else {
      run_completions();
    }
    return has_skipped || has_input() || (!has_executor() && operations_.any_finished());
  }

  bool receive_now() {
    if (sockets_.sender().retry()) unblocked_ = true;
    const bool skips_sockets = sockets_.same_host().has_datagrams() && !busy_poll_.are_sockets_due(last_now);
    if (!skips_sockets) sockets_.assume_readable(true);
    read_sockets(coarse_now());
    arm();
    return skips_sockets || has_input();
  }

  /// These two are for a wait of the user's own.
  std::span<const int> handles() {
    is_waited_on_by_user_ = true;
    return sockets_.handles();
  }

  Instant next_deadline() { return sockets_.same_host().may_sleep() ? deadline_of_wait() : long_ago; }

  void wait_until(Instant limit) {
    if (!has_executor() && operations_.any_finished()) return run_completions();
    if (const auto time = wait(std::min(limit, deadline_of_wait()), true)) busy_poll_.note_readiness(*time);
  }

  void wait_for_input(Instant limit) {
    if (sockets_.has_input()) return;
    wait(std::min(limit, sockets_.sender().retry_time()), false);
    arm();
  }

  /// `suspend` and `finish` take ownership of the operation.
  void suspend(Operation& operation) { operations_.suspend(operation); }
  void finish(Operation& operation) {
    operations_.finish(operation);
    if (has_executor() && !in_iteration_) post();
  }

  /// Runs the completion handlers at once if the transport has ended and has no executor, since no loop is
  /// left to do it.
  void complete_if_ended() {
    if (!closed_ || has_executor() || operations_.is_completing()) return;
    while (operations_.any_finished()) run_completions();
  }

 private:
  /// Asio's scheduler, which runs the handlers of an `io_context` or a `thread_pool`. A type-erased executor
  /// offers no other way to ask whether this thread is inside one of them.
  using Scheduler = asio::detail::scheduler;

  /// How often the loop checks for changed interfaces. Waiting on the netlink socket too would slow every
  /// round trip.
  static constexpr Duration interface_check_period = std::chrono::milliseconds{250};
  /// The longest that a socket goes unread while the loop polls. It is short beside any timeout of the
  /// protocol.
  static constexpr Duration full_read_period = std::chrono::milliseconds{10};

  /// The bits of `events_`. The first two are shifted left by the index of their channel.
  using Events = std::uint32_t;
  static constexpr Events wait_ended = 1;
  static constexpr Events became_readable = wait_ended << Sockets::max_channels;
  static constexpr Events timer_expired = became_readable << Sockets::max_channels;
  static constexpr Events post_arrived = timer_expired << 1U;
  static constexpr Events woken = post_arrived << 1U;
  static constexpr Events same_host_readable = woken << 1U;
  static constexpr Events iteration_requested = same_host_readable << 1U;
  static constexpr Events iteration_running = iteration_requested << 1U;

  /// The handler of every wait. There is only one type, since each would add to the compile time.
  struct Handler {
    using allocator_type = HandlerMemory::Allocator<void>;
    allocator_type get_allocator() const { return allocator_type{loop->handler_memory_}; }
    void operator()(const ErrorCode& error = {}) const { loop->handle(error ? on_error : on_success); }

    std::shared_ptr<Loop> loop;
    Events on_success;
    Events on_error = 0;
  };

  /// Continues without an executor, so that the participant can still announce its end.
  void leave_context() override {
    executor_ = {};
    scheduler_ = nullptr;
    timer_.reset();
    wake_watch_.close(process_entry_.is_inherited());
    same_host_watch_.close(process_entry_.is_inherited());
    sockets_.leave_executor(process_entry_.is_inherited());
  }

  void on_context_end() override {
    operations_.abandon_all();
    if (client_ != nullptr) client_->on_loop_end();
  }

  void on_readable() override { sockets_.same_host().note_readable(); }

  Instant deadline_of_wait() const {
    return sockets_.has_input() || operations_.any_finished() ? long_ago : wake_time();
  }

  /// A user who has the handles may wait on them after any poll, so senders must then know to wake us.
  bool has_input() {
    return sockets_.has_input() || (is_waited_on_by_user_ && !sockets_.same_host().may_sleep());
  }

  void read_sockets(Instant coarse_time) {
    process_entry_.note_use();
    try {
      if (next_interface_check_ != never) check_interfaces();
      sockets_.receive(client_, coarse_time);
    } catch (...) {
      arm();
      throw;
    }
  }

  /// Waits for input, spinning first if the busy-poll budget allows. Returns when the system last reported
  /// which sockets are readable, if it did.
  std::optional<Instant> wait(Instant end, bool on_extra_handle) {
    Instant time = now();
    if (end <= time) return std::nullopt;
    const Instant awake = std::min(end, busy_poll_.awake_until(sockets_.counters(), time));
    int ready = 0;
    for (; ready == 0 && time < end; time = now())
      ready = sockets_.wait(time < awake ? Duration::zero() : end - time, on_extra_handle);
    return ready >= 0 ? std::optional{time} : std::nullopt;
  }

  /// Chooses the sockets to read when the user polls, since Asio has then reported nothing. Returns true if
  /// some are left out.
  bool guess_readiness() {
    using enum BusyPollBudget::ReadSet;
    // A poll that skips a socket asks for the next at once, which would keep a user's own loop from its wait.
    const bool may_skip_all = sockets_.is_fed_by_shared_memory() && !is_waited_on_by_user_;
    const BusyPollBudget::ReadSet read_set = busy_poll_.read_set(last_now, may_skip_all);
    if (read_set == none && busy_poll_.is_spinning()) sockets_.same_host().await_datagrams();
    if (read_set == user_data || read_set == all) sockets_.assume_readable(read_set == all);
    sockets_.sender().retry();
    return read_set == none || read_set == user_data;
  }

  void check_interfaces() {
    const Instant time = now();
    if (time < next_interface_check_) return;
    next_interface_check_ = time + interface_check_period;
    if (sockets_.follow_interfaces() && client_ != nullptr) client_->on_new_locators();
  }

  Instant poll_time() const {
    return unblocked_ ? long_ago : std::min(deadline_, client_ != nullptr ? next_interface_check_ : never);
  }
  Instant wake_time() const { return std::min(poll_time(), sockets_.sender().retry_time()); }

  /// Returns whether a request must be armed now. Within an iteration it is only noted, since `arm` follows
  /// at the end.
  bool is_idle() const { return !in_iteration_ && client_ != nullptr && timer_; }

  /// Starts the waits that are not pending: for each socket, the waker and the next deadline.
  void arm() {
    if (in_iteration_ || !has_executor()) return;
    if (operations_.any_finished()) post();
    if (wake_watch_.needs_wait()) wake_watch_.async_wait(Handler{shared_from_this(), woken, woken});
    if (client_ == nullptr) return;
    if (!posted_ && (sockets_.has_input() || !sockets_.same_host().may_sleep())) post();
    if (same_host_watch_.needs_wait())
      same_host_watch_.async_wait(Handler{shared_from_this(), same_host_readable, same_host_readable});
    // A new wait makes the reactor look at the socket again, so an edge that came meanwhile is not lost.
    for (std::size_t index = 0; index < sockets_.channels().size(); ++index) {
      Channel& channel = sockets_.channels()[index];
      if (channel.readable || std::exchange(channel.watched, true)) continue;
      channel.socket.watched()->async_wait(
          Socket::wait_read,
          Handler{shared_from_this(), (wait_ended | became_readable) << index, wait_ended << index});
    }
    if (wake_time() < timer_expiry_) arm_deadline();
  }

  /// Sets the timer, but only ever to an earlier time. If it fires too early, it is set again without a poll.
  void arm_deadline() {
    if (posted_ || !timer_) return;
    const Instant time = wake_time();
    // Forked processes share Asio's timer descriptor, so only a process that goes on to run the loop may set
    // it.
    if (time == long_ago || time <= now() || process_entry_.is_unused_since_fork()) return post();
    timer_->expires_at(timer_expiry_ = time);
    timer_->async_wait(Handler{shared_from_this(), timer_expired});
  }

  void post() {
    if (!std::exchange(posted_, true)) post(post_arrived);
  }

  void post(Events events) {
    Handler handler{shared_from_this(), events};
    // The type-erased executor would ignore the handler's allocator.
    if (executor_.target_type() == typeid(asio::io_context::executor_type)) {
      asio::post(*executor_.target<asio::io_context::executor_type>(), std::move(handler));
    } else {
      asio::post(executor_, std::move(handler));
    }
  }

  /// Runs an iteration for these events. If one is running already, on another thread or in a callback that
  /// runs the context itself, the events are left for the next. No thread waits for another.
  void handle(Events events) {
    if (events == 0 || (events_.fetch_or(events | iteration_running) & iteration_running) != 0) return;
    run_iteration(events_.exchange(iteration_running));
  }

  void note(Events events) {
    for (std::size_t index = 0; index < sockets_.channels().size(); ++index) {
      if ((events & wait_ended << index) != 0) sockets_.channels()[index].watched = false;
      if ((events & became_readable << index) != 0) sockets_.channels()[index].readable = true;
    }
    if ((events & timer_expired) != 0) timer_expiry_ = never;
    if ((events & post_arrived) != 0) posted_ = false;
    if ((events & woken) != 0) wake_watch_.on_wait_ended();
    if ((events & same_host_readable) != 0) same_host_watch_.on_wait_ended();
  }

  void run_iteration(Events events) {
    in_iteration_ = true;
    process_entry_.note_use();
    try {
      note(events);
      const bool unblocked = sockets_.sender().retry();
      if (client_ != nullptr && (sockets_.has_input() || unblocked || poll_time() <= now())) {
        unblocked_ = false;
        deadline_ = never;
        readiness_known_ = true;
        client_->poll();
      }
      readiness_known_ = false;
      run_completions();
    } catch (...) {
      deadline_ = long_ago;  // The poll may have thrown before it set the next deadline.
      end_iteration();
      throw;
    }
    end_iteration();
  }

  void end_iteration() {
    in_iteration_ = readiness_known_ = false;
    // Busy polling: while a handler is posted, Asio checks the sockets without going to sleep.
    if (const Instant time = now(); is_idle() && time < busy_poll_.awake_until(sockets_.counters(), time))
      post();
    arm();
    if (events_.fetch_and(~iteration_running) != iteration_running) post(iteration_requested);
  }

  void run_completions() {
    if (!operations_.any_finished()) return;
    const auto keep_alive = shared_from_this();
    operations_.complete_finished();
  }

  HandlerMemory handler_memory_;
  ProcessEntry process_entry_;
  asio::any_io_executor executor_;
  Scheduler* scheduler_ = nullptr;
  Sockets sockets_;
  BusyPollBudget busy_poll_;
  std::optional<asio::steady_timer> timer_;
  WakeWatch wake_watch_;
  WakeWatch same_host_watch_;
  /// What has happened since the last iteration began. It is all that a handler touches outside an iteration.
  std::atomic<Events> events_ = 0;
  TransportClient* client_ = nullptr;
  Instant deadline_ = never;
  Instant timer_expiry_ = never;
  Instant next_interface_check_ = never;
  Instant next_full_read_ = long_ago;
  /// True if the sender has become unblocked outside a poll, so that the client must be polled.
  bool unblocked_ = false;
  bool posted_ = false;
  bool in_iteration_ = false;
  bool readiness_known_ = false;
  bool is_waited_on_by_user_ = false;
  bool closed_ = false;
  /// This member is last, so that the handlers that it destroys find the others intact.
  Operations operations_;
};

}  // namespace rtpskit::detail::udp
