#pragma once

// The thread on which a threaded participant runs the user's callbacks. It is separate from the I/O thread,
// so a callback that blocks does not hold up the protocol.

#include <rtpskit/threads/io_thread.hpp>

namespace rtpskit::detail {

using Lock = IoThread::Lock;

/// Shares a user's function. If the last owner releases it under the lock, it is destroyed only after the
/// lock is released.
template <class Function>
std::shared_ptr<Function> share_function(Function function) {
  return {new Function{std::move(function)}, [](Function* released) {
            std::unique_ptr<Function> owned{released};
            if (Lock* lock = Lock::held()) lock->discard(std::move(owned));
          }};
}

/// Runs the callbacks of one participant, one at a time and without the lock. It serves its sources
/// round-robin. Every member function needs the lock.
class CallbackThread {
 public:
  class Source : public Link<Source>, public std::enable_shared_from_this<Source> {
   public:
    /// Passes at most one callback to `invoke`. Returns false if there was none.
    virtual bool run_one(Lock& lock) = 0;
    /// Is called after each `run_one`, even one that threw.
    virtual void after_run(Lock& lock) = 0;
    /// Returns the source's name, for the start of a line in the log.
    virtual std::string log_prefix() const = 0;

   protected:
    ~Source() = default;
  };

  explicit CallbackThread(IoThread& io) : io_{io} {}

  /// Starts the thread, which a program without callbacks never has. The thread keeps `owner` alive, since a
  /// callback may release it.
  void start(std::shared_ptr<void> owner) {
    if (!is_stopping_ && !thread_.joinable())
      thread_ = std::thread{[this, owner = std::move(owner)] { run(); }};
  }

  void schedule(Source& source) {
    const bool was_idle = ready_.empty() && running_ == nullptr;
    ready_.push_back_once(source);
    if (was_idle) has_work_.notify_one();
  }

  static void unschedule(Source& source) { decltype(ready_)::remove(source); }

  /// Runs a callback without the lock. A source calls this from `run_one`.
  template <class Function>
  void invoke(Lock& lock, Function callback) {
    if (is_timing_) {
      return lock.unlocked([&] {
        const Stopwatch::Running running{busy_};
        callback();
      });
    }
    const Untimed untimed{*this};
    lock.unlocked(callback);
  }

  /// Makes `busy_time` count from now on. Until then callbacks are not timed, since reading the clock twice
  /// costs as much as the rest of delivering a small sample.
  void start_timing() {
    if (!std::exchange(is_timing_, true) && is_in_untimed_callback_) busy_.start();
  }

  bool is_this_thread() const { return id_ == std::this_thread::get_id(); }
  bool is_running(const Source& source) const { return running_ == &source; }

  /// Waits for the callback that is running, unless that is the caller. If `source` is given, it waits only
  /// for one of that source.
  void wait_for_callback(Lock& lock, const Source* source = nullptr) {
    if (running_ == nullptr || is_this_thread() || (source != nullptr && source != running_)) return;
    is_awaited_ = true;
    for (const std::uint64_t runs = runs_; runs == runs_;) lock.wait(has_run_, never);
  }

  /// Keeps any further callback from starting.
  void refuse_work() {
    is_stopping_ = true;
    has_work_.notify_one();
  }

  /// Waits for the thread to end, after `refuse_work`. If called from a callback, the thread ends when that
  /// returns.
  void join(Lock& lock) {
    wait_for_callback(lock);
    if (std::thread thread = std::move(thread_); thread.joinable())
      is_this_thread() ? thread.detach() : lock.unlocked([&] { thread.join(); });
  }

  /// Returns the time spent in callbacks since `start_timing`, including the one that is running.
  Duration busy_time() const { return busy_.elapsed(); }
  std::uint64_t exceptions() const { return exceptions_; }

 private:
  /// Adds up time. One thread at a time starts and stops it, and others may read it.
  class Stopwatch {
   public:
    struct Running {
      explicit Running(Stopwatch& timed) : watch{timed} { watch.start(); }
      Running(const Running&) = delete;
      Running& operator=(const Running&) = delete;
      ~Running() { watch.stop(); }
      Stopwatch& watch;
    };

    void start() { started_ = Udp::now(); }
    void stop() { total_ = total_.load() + (Udp::now() - started_.exchange(never)); }

    Duration elapsed() const {
      // Reading in this order keeps a run that ends meanwhile from being counted twice.
      const Duration total = total_;
      const Instant started = started_;
      return started == never ? total : total + (Udp::now() - started);
    }

   private:
    std::atomic<Duration> total_{};
    std::atomic<Instant> started_{never};
  };

  /// Spans a callback that began before `start_timing`. If that is called meanwhile, the rest is timed.
  struct Untimed {
    explicit Untimed(CallbackThread& owner) : thread{owner} { thread.is_in_untimed_callback_ = true; }
    Untimed(const Untimed&) = delete;
    Untimed& operator=(const Untimed&) = delete;
    ~Untimed() {
      thread.is_in_untimed_callback_ = false;
      if (thread.is_timing_) thread.busy_.stop();
    }
    CallbackThread& thread;
  };

  void run() {
    Lock lock{io_};
    id_ = std::this_thread::get_id();
    while (!is_stopping_) {
      if (Source* source = ready_.pop_front()) {
        const std::shared_ptr<Source> held = source->shared_from_this();
        run_one(lock, *source);
        while (!is_stopping_ && ready_.front() == source) run_one(lock, *ready_.pop_front());
      } else {
        lock.wait(has_work_, never);
      }
    }
    id_ = {};
  }

  void run_one(Lock& lock, Source& source) {
    running_ = &source;
    bool may_have_more = true;
    if (!call_and_log([&] { may_have_more = source.run_one(lock); },
                      [&] { return source.log_prefix() + "a callback"; }))
      ++exceptions_;
    if (may_have_more) ready_.push_back_once(source);
    source.after_run(lock);
    if (lock.has_discarded()) lock.unlocked([] {});
    running_ = nullptr;
    ++runs_;
    if (std::exchange(is_awaited_, false)) has_run_.notify_all();
  }

  IoThread& io_;
  List<Source, Source> ready_;
  const Source* running_ = nullptr;
  std::uint64_t runs_ = 0;
  std::uint64_t exceptions_ = 0;
  Stopwatch busy_;
  IoThread::Condition has_work_;
  IoThread::Condition has_run_;
  std::thread thread_;
  std::thread::id id_;
  bool is_stopping_ = false;
  bool is_timing_ = false;
  bool is_in_untimed_callback_ = false;
  /// True if a thread waits for `has_run_`.
  bool is_awaited_ = false;
};

}  // namespace rtpskit::detail
