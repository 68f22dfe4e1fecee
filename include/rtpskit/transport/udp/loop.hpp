#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <mutex>
#include <rtpskit/core/waiter.hpp>
#include <rtpskit/transport/udp/handler_memory.hpp>
#include <rtpskit/transport/udp/sockets.hpp>
#include <rtpskit/transport/udp/tempo.hpp>

namespace rtpskit::udp {

/// An `async_*` call, from its start until its handler is invoked. It frees itself in either function.
class Operation : public Waiter, public Link<Operation> {
 public:
  virtual void complete() = 0;
  virtual void abandon() = 0;

 protected:
  ~Operation() = default;
};

/// Decides when the client is polled and completions run: on an executor, or from the user's own loop.
/// Pending handlers share it, so it may outlive its transport.
class Loop : public std::enable_shared_from_this<Loop> {
 public:
  /// Without an executor, the user drives it.
  static std::shared_ptr<Loop> open(const asio::any_io_executor& executor, Range range,
                                    const UdpOptions& options) {
    auto loop = std::make_shared<Loop>(executor, range, options);
    if (executor != nullptr)
      asio::use_service<Registry>(asio::query(executor, asio::execution::context)).add(loop);
    return loop;
  }

  Loop(const asio::any_io_executor& executor, Range range, const UdpOptions& options)
      : own_context_{executor != nullptr ? nullptr : std::make_unique<asio::io_context>(1)},
        executor_{executor},
        sockets_{executor != nullptr ? executor : own_context_->get_executor(), range, options},
        tempo_{options} {
    if (executor != nullptr) timer_.emplace(executor);
    if (sockets_.follows_interfaces()) next_look_ = now() + look_period;
  }

  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() { abandon_operations(); }

  static Instant now() { return std::chrono::steady_clock::now(); }
  Sockets& sockets() { return sockets_; }
  /// Null where the user drives it.
  const asio::any_io_executor& executor() const { return executor_; }
  bool closed() const { return closed_; }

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
    for (Channel& channel : sockets_.channels()) channel.socket.cancel(ignored);
  }

  void close() {
    closed_ = true;
    detach();
    sockets_.close();
    while (!waiting_.empty()) waiting_.front()->cancel();
    if (!has_executor()) abandon_operations();
  }

  void wake_at(Instant deadline) {
    deadline_ = deadline;
    if (deadline < timer_expiry_ && is_idle()) arm_deadline();
  }

  std::size_t send(std::span<const OutgoingDatagram> batch) {
    const std::size_t taken = sockets_.sender().send(batch);
    if (sockets_.sender().retry_time() < timer_expiry_) arm();
    return taken;
  }

  void join_user_multicast() {
    sockets_.join_user_group();
    arm();
  }

  bool receive() {
    const bool has_skipped = !std::exchange(readiness_known_, false) && guess_readiness();
    try {
      if (next_look_ != never) look_at_interfaces();
      sockets_.receive(client_);
    } catch (...) {
      arm();
      throw;
    }
    if (has_executor()) return has_skipped || sockets_.has_input();
    run_completions();
    return has_skipped || sockets_.has_input() || !settled_.empty();
  }

  Instant next_deadline() const { return sockets_.has_input() || !settled_.empty() ? long_ago : wake_time(); }

  void wait_until(Instant limit) {
    if (!has_executor() && !settled_.empty()) return run_completions();
    const Instant start = now();
    const Instant end = std::min(limit, next_deadline());
    if (end <= start) return;
    const Instant awake = std::min(end, tempo_.awake_until(sockets_.counters(), start));
    Instant time = start;
    int ready = 0;
    for (; ready == 0 && time < end; time = now())
      ready = sockets_.wait(time < awake ? Duration::zero() : end - time);
    if (ready >= 0) tempo_.note_readiness(time);
  }

  /// These two take ownership.
  void suspend(Operation& operation) { waiting_.push_back(operation); }
  void settle(Operation& operation) {
    WaitList::remove(operation);
    settled_.push_back(operation);
    if (has_executor() && !in_turn_) post();
  }

 private:
  static constexpr std::size_t max_completions = 256;
  /// For changed interfaces. One more socket to wait on would slow every round trip.
  static constexpr Duration look_period = std::chrono::milliseconds{250};

  enum class Event : std::uint8_t { readable, timer, posted };

  /// One type for every wait, since each costs compile time.
  struct Handler {
    using allocator_type = HandlerMemory::Allocator<void>;
    allocator_type get_allocator() const { return allocator_type{loop->handler_memory_}; }
    void operator()(const ErrorCode& error = {}) const { loop->handle(event, channel, !error); }

    std::shared_ptr<Loop> loop;
    Event event;
    Channel* channel = nullptr;
  };

  /// Tells loops that their execution context ends. Asio cannot see the handlers of suspended operations, so
  /// without this a coroutine that owns its own participant would never be freed.
  class Registry final : public asio::execution_context::service {
   public:
    static inline asio::execution_context::id id;

    explicit Registry(asio::execution_context& owner) : service{owner} {}

    void add(const std::shared_ptr<Loop>& loop) {
      const std::lock_guard lock{mutex_};
      std::erase_if(loops_, [](const std::weak_ptr<Loop>& known) { return known.expired(); });
      loops_.push_back(loop);
    }

   private:
    void shutdown() override {
      for (const std::weak_ptr<Loop>& known : loops_) {
        if (const auto loop = known.lock()) loop->leave_context();
      }
    }

    std::mutex mutex_;
    std::vector<std::weak_ptr<Loop>> loops_;
  };

  /// Goes on as if it had been made without an executor, so that the participant can still say farewell.
  void leave_context() {
    executor_ = {};
    timer_.reset();
    own_context_ = std::make_unique<asio::io_context>(1);
    for (Channel& channel : sockets_.all_channels()) {
      Socket moved{*own_context_};
      if (channel.socket.is_open()) {
        moved.assign(protocol_of(sockets_.reach().kind()), channel.socket.release());
        moved.non_blocking(true);
      }
      channel.socket = std::move(moved);
    }
    abandon_operations();
  }

  void abandon_operations() {
    // Freeing one handler may cancel other operations.
    while (!waiting_.empty() || !settled_.empty())
      (waiting_.empty() ? settled_ : waiting_).front()->abandon();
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

  Instant poll_time() const { return std::min(deadline_, client_ != nullptr ? next_look_ : never); }
  Instant wake_time() const { return std::min(poll_time(), sockets_.sender().retry_time()); }

  bool has_executor() const { return timer_.has_value(); }

  /// Within a turn, requests are only noted: `arm` follows at its end.
  bool is_idle() const { return !in_turn_ && client_ != nullptr && timer_; }

  void arm() {
    if (in_turn_ || !has_executor()) return;
    if (!settled_.empty()) post();
    if (client_ == nullptr) return;
    if (sockets_.has_input()) post();
    // A new wait makes the reactor look at the socket again, so an edge that came meanwhile is not lost.
    for (Channel& channel : sockets_.channels()) {
      if (channel.readable || std::exchange(channel.watched, true)) continue;
      channel.socket.async_wait(Socket::wait_read, Handler{shared_from_this(), Event::readable, &channel});
    }
    if (wake_time() < timer_expiry_) arm_deadline();
  }

  /// The timer is only ever made earlier. If it fires too early, it is set again without a poll.
  void arm_deadline() {
    if (posted_ || !timer_) return;
    const Instant time = wake_time();
    if (time == long_ago || time <= now()) return post();
    timer_->expires_at(timer_expiry_ = time);
    timer_->async_wait(Handler{shared_from_this(), Event::timer});
  }

  void post() {
    if (std::exchange(posted_, true)) return;
    Handler handler{shared_from_this(), Event::posted};
    // The type-erased executor would ignore the handler's allocator.
    if (executor_.target_type() == typeid(asio::io_context::executor_type)) {
      asio::post(*executor_.target<asio::io_context::executor_type>(), std::move(handler));
    } else {
      asio::post(executor_, std::move(handler));
    }
  }

  void handle(Event event, Channel* channel, bool happened) {
    switch (event) {
      case Event::readable:
        channel->watched = false;
        if (happened) channel->readable = true;
        break;
      case Event::timer:
        if (!happened) return;
        timer_expiry_ = never;
        break;
      case Event::posted:
        posted_ = false;
        break;
    }
    // A callback may run the io_context itself; the turn that called it will see to what was noted here.
    if (!in_turn_) take_turn();
  }

  void take_turn() {
    in_turn_ = true;
    try {
      const bool unblocked = sockets_.sender().retry();
      if (client_ != nullptr && (sockets_.has_input() || unblocked || poll_time() <= now())) {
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
    if (!is_idle()) return;
    if (const Instant time = now(); time < tempo_.awake_until(sockets_.counters(), time)) post();
  }

  /// Includes those that the handlers start and settle, so that a loop of awaited writes fills batches.
  void run_completions() {
    if (settled_.empty()) return;
    const auto keep_alive = shared_from_this();
    for (std::size_t count = 0; count < max_completions && !settled_.empty(); ++count) {
      settled_.front()->complete();
    }
  }

  HandlerMemory handler_memory_;
  /// Never run: Asio's sockets need a context to exist.
  std::unique_ptr<asio::io_context> own_context_;
  asio::any_io_executor executor_;
  Sockets sockets_;
  Tempo tempo_;
  std::optional<asio::steady_timer> timer_;
  TransportClient* client_ = nullptr;
  List<Operation, Operation> waiting_;
  List<Operation, Operation> settled_;
  Instant deadline_ = never;
  Instant timer_expiry_ = never;
  Instant next_look_ = never;
  bool posted_ = false;
  bool in_turn_ = false;
  bool readiness_known_ = false;
  bool closed_ = false;
};

}  // namespace rtpskit::udp
