#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <rtpskit/transport/udp/context_watch.hpp>
#include <rtpskit/transport/udp/handler_memory.hpp>
#include <rtpskit/transport/udp/operation.hpp>
#include <rtpskit/transport/udp/process.hpp>
#include <rtpskit/transport/udp/sockets.hpp>
#include <rtpskit/transport/udp/tempo.hpp>
#include <rtpskit/transport/udp/wake_source.hpp>

namespace rtpskit::detail::udp {

/// Decides when the client is polled and completions run: on an executor, or from the user's own loop.
/// Pending handlers share it, so it may outlive its transport.
///
/// A turn is one poll of the client and the completions that follow it. Only one thread at a time takes a
/// turn, even where several run the executor.
class Loop final : public std::enable_shared_from_this<Loop>, public ContextWatch::Listener {
 public:
  /// Without an executor, the user drives it.
  static std::shared_ptr<Loop> open(const asio::any_io_executor& executor, Range range,
                                    const UdpOptions& options) {
    auto loop = std::make_shared<Loop>(executor, range, options);
    if (executor != nullptr)
      asio::use_service<ContextWatch>(asio::query(executor, asio::execution::context)).add(loop);
    return loop;
  }

  Loop(const asio::any_io_executor& executor, Range range, const UdpOptions& options)
      : executor_{executor}, sockets_{executor, range, options}, tempo_{options} {
    if (executor != nullptr) {
      timer_.emplace(executor);
      asio::execution_context& context = asio::query(executor, asio::execution::context);
      if (asio::has_service<Scheduler>(context)) scheduler_ = &asio::use_service<Scheduler>(context);
    }
    if (sockets_.follows_interfaces()) next_look_ = now() + look_period;
  }

  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  const ProcessEntry& process_entry() const { return process_entry_; }
  Sockets& sockets() { return sockets_; }
  /// Null where the user drives it.
  const asio::any_io_executor& executor() const { return executor_; }
  bool closed() const { return closed_; }
  bool has_executor() const { return timer_.has_value(); }

  bool is_in_handler() const {
    return in_turn_ || operations_.is_completing() || (scheduler_ != nullptr && scheduler_->can_dispatch());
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
  }

  void close() {
    closed_ = true;
    detach();
    sockets_.close();
    operations_.cancel_waiting();
    if (!has_executor()) operations_.abandon_all();
  }

  void wake_at(Instant deadline) {
    deadline_ = deadline;
    if (deadline < timer_expiry_ && is_idle()) arm_deadline();
  }

  std::size_t send(std::span<const OutgoingDatagram> batch) {
    if (!batch.empty()) process_entry_.note_use();
    const std::size_t taken = sockets_.sender().send(batch);
    if (sockets_.sender().retry_time() < timer_expiry_) arm();
    return taken;
  }

  void join_user_multicast() {
    sockets_.join_user_group();
    arm();
  }

  /// There is at most one source. It must be removed before it or the transport ends.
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
    // What the reactor said may be old, as when the user's code has kept the loop from running. A timer must
    // not judge a peer whose datagrams wait in a socket.
    if (const Instant time = coarse_now(); time >= next_full_read_) {
      next_full_read_ = time + full_read_period;
      sockets_.assume_readable(true);
      has_skipped = false;
    }
    read_sockets();
    if (has_executor()) {
      arm();
    } else {
      run_completions();
    }
    return has_skipped || sockets_.has_input() || (!has_executor() && operations_.any_settled());
  }

  bool receive_now() {
    if (sockets_.sender().retry()) unblocked_ = true;
    sockets_.assume_readable(true);
    read_sockets();
    arm();
    return sockets_.has_input();
  }

  Instant next_deadline() const {
    return sockets_.has_input() || operations_.any_settled() ? long_ago : wake_time();
  }

  void wait_until(Instant limit) {
    if (!has_executor() && operations_.any_settled()) return run_completions();
    if (const auto time = wait(std::min(limit, next_deadline()), true)) tempo_.note_readiness(*time);
  }

  void wait_for_input(Instant limit) {
    if (sockets_.has_input()) return;
    wait(std::min(limit, sockets_.sender().retry_time()), false);
    arm();
  }

  /// These two take ownership.
  void suspend(Operation& operation) { operations_.suspend(operation); }
  void settle(Operation& operation) {
    operations_.settle(operation);
    if (has_executor() && !in_turn_) post();
  }

  /// After the transport's end, an operation that has no executor has no loop left to complete it.
  void complete_if_ended() {
    if (!closed_ || has_executor() || operations_.is_completing()) return;
    while (operations_.any_settled()) run_completions();
  }

 private:
  /// It runs the handlers of an `io_context` or a `thread_pool`. A type-erased executor offers no other way
  /// to ask whether this thread is inside one of them.
  using Scheduler = asio::detail::scheduler;

  /// For changed interfaces. One more socket to wait on would slow every round trip.
  static constexpr Duration look_period = std::chrono::milliseconds{250};
  static constexpr Duration full_read_period = std::chrono::milliseconds{10};

  /// The bits of `events_`. The first two are shifted left by the index of their channel.
  using Events = std::uint32_t;
  static constexpr Events wait_ended = 1;
  static constexpr Events became_readable = wait_ended << Sockets::max_channels;
  static constexpr Events timer_expired = became_readable << Sockets::max_channels;
  static constexpr Events post_arrived = timer_expired << 1U;
  static constexpr Events woken = post_arrived << 1U;
  static constexpr Events turn_requested = woken << 1U;
  static constexpr Events turn_taken = turn_requested << 1U;

  /// One type for every wait, since each costs compile time.
  struct Handler {
    using allocator_type = HandlerMemory::Allocator<void>;
    allocator_type get_allocator() const { return allocator_type{loop->handler_memory_}; }
    void operator()(const ErrorCode& error = {}) const { loop->handle(error ? on_error : on_success); }

    std::shared_ptr<Loop> loop;
    Events on_success;
    Events on_error = 0;
  };

  /// Goes on as if it had been made without an executor, so that the participant can still say farewell.
  void leave_context() override {
    executor_ = {};
    scheduler_ = nullptr;
    timer_.reset();
    wake_watch_.close(process_entry_.is_inherited());
    sockets_.leave_executor(process_entry_.is_inherited());
  }

  void on_context_end() override {
    operations_.abandon_all();
    if (client_ != nullptr) client_->on_loop_end();
  }

  void read_sockets() {
    process_entry_.note_use();
    try {
      if (next_look_ != never) look_at_interfaces();
      sockets_.receive(client_);
    } catch (...) {
      arm();
      throw;
    }
  }

  /// Returns the time at which the system last said which sockets are readable, if it did.
  std::optional<Instant> wait(Instant end, bool on_extra_handle) {
    Instant time = now();
    if (end <= time) return std::nullopt;
    const Instant awake = std::min(end, tempo_.awake_until(sockets_.counters(), time));
    int ready = 0;
    for (; ready == 0 && time < end; time = now())
      ready = sockets_.wait(time < awake ? Duration::zero() : end - time, on_extra_handle);
    return ready >= 0 ? std::optional{time} : std::nullopt;
  }

  /// When the user polls, Asio has not told us which sockets are ready. True if some are left out.
  bool guess_readiness() {
    const Tempo::Look look = tempo_.look(now());
    if (look != Tempo::Look::known) sockets_.assume_readable(look == Tempo::Look::all);
    sockets_.sender().retry();
    return look == Tempo::Look::user_data;
  }

  void look_at_interfaces() {
    const Instant time = now();
    if (time < next_look_) return;
    next_look_ = time + look_period;
    if (sockets_.follow_interfaces() && client_ != nullptr) client_->on_new_locators();
  }

  Instant poll_time() const {
    return unblocked_ ? long_ago : std::min(deadline_, client_ != nullptr ? next_look_ : never);
  }
  Instant wake_time() const { return std::min(poll_time(), sockets_.sender().retry_time()); }

  /// Within a turn, requests are only noted: `arm` follows at its end.
  bool is_idle() const { return !in_turn_ && client_ != nullptr && timer_; }

  void arm() {
    if (in_turn_ || !has_executor()) return;
    if (operations_.any_settled()) post();
    if (wake_watch_.needs_wait()) wake_watch_.async_wait(Handler{shared_from_this(), woken, woken});
    if (client_ == nullptr) return;
    if (sockets_.has_input()) post();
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

  /// The timer is only ever made earlier. If it fires too early, it is set again without a poll.
  void arm_deadline() {
    if (posted_ || !timer_) return;
    const Instant time = wake_time();
    // Forked processes share Asio's timer descriptor, so only one that goes on to take a turn may set it.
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

  /// If a turn is under way, on another thread or in a callback that runs the context itself, the events are
  /// left for the next one. No thread waits for another.
  void handle(Events events) {
    if (events == 0 || (events_.fetch_or(events | turn_taken) & turn_taken) != 0) return;
    take_turn(events_.exchange(turn_taken));
  }

  void note(Events events) {
    for (std::size_t index = 0; index < sockets_.channels().size(); ++index) {
      if ((events & wait_ended << index) != 0) sockets_.channels()[index].watched = false;
      if ((events & became_readable << index) != 0) sockets_.channels()[index].readable = true;
    }
    if ((events & timer_expired) != 0) timer_expiry_ = never;
    if ((events & post_arrived) != 0) posted_ = false;
    if ((events & woken) != 0) wake_watch_.on_wait_ended();
  }

  void take_turn(Events events) {
    in_turn_ = true;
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
      deadline_ = long_ago;  // The poll may not have got to say when the next one is due.
      end_turn();
      throw;
    }
    end_turn();
  }

  void end_turn() {
    in_turn_ = readiness_known_ = false;
    arm();
    // With a handler waiting, Asio looks at the sockets without going to sleep.
    if (const Instant time = now(); is_idle() && time < tempo_.awake_until(sockets_.counters(), time)) post();
    if (events_.fetch_and(~turn_taken) != turn_taken) post(turn_requested);
  }

  void run_completions() {
    if (!operations_.any_settled()) return;
    const auto keep_alive = shared_from_this();
    operations_.complete_settled();
  }

  HandlerMemory handler_memory_;
  ProcessEntry process_entry_;
  asio::any_io_executor executor_;
  Scheduler* scheduler_ = nullptr;
  Sockets sockets_;
  Tempo tempo_;
  std::optional<asio::steady_timer> timer_;
  WakeWatch wake_watch_;
  /// What has happened since the last turn began. It is all that a handler touches outside a turn.
  std::atomic<Events> events_ = 0;
  TransportClient* client_ = nullptr;
  Instant deadline_ = never;
  Instant timer_expiry_ = never;
  Instant next_look_ = never;
  Instant next_full_read_ = long_ago;
  /// A refusal to send has ended outside a poll, so the client is owed one.
  bool unblocked_ = false;
  bool posted_ = false;
  bool in_turn_ = false;
  bool readiness_known_ = false;
  bool closed_ = false;
  /// It is last, so that the handlers that it frees find the rest intact.
  Operations operations_;
};

}  // namespace rtpskit::detail::udp
