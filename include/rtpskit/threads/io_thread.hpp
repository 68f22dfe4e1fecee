#pragma once

// The thread that polls a threaded participant, and the one lock that guards the participant. The thread
// sleeps on the sockets without the lock, and a thread that gives it earlier work wakes it.

#include <condition_variable>
#include <rtpskit/participant.hpp>
#include <rtpskit/threads/fair_mutex.hpp>
#include <rtpskit/transport/udp/loop_waker.hpp>
#include <rtpskit/transport/udp/poll_set.hpp>
#include <thread>

namespace rtpskit::detail {

static_assert(is_hosted, "threads need an operating system: add `hosted` to RTPSKIT_CAPABILITIES");

class IoThread;

/// The transport of a `ThreadedParticipant`. It is `Udp`, except that a call which waits releases the lock.
class ThreadedUdp : public Udp {
 public:
  ThreadedUdp(Udp transport, IoThread& io) : Udp{std::move(transport)}, io_{io} {}

  static constexpr bool has_own_thread = true;

  bool receive_now();
  void wait_for_input(Instant limit);
  static bool has_loop() { return true; }
  static bool is_in_handler();
  static bool shares_thread_with(const GuidPrefix& /*other*/) { return false; }
  /// The participant always stays in the process that made it, since its threads do.
  static bool is_inherited() { return false; }

 private:
  IoThread& io_;
};

/// Polls a participant on a thread of its own, and has the lock under which any thread may use that
/// participant and its plain endpoints. No thread holds the lock while it sleeps or runs a user's callback.
class IoThread final : udp::LoopWaker::Listener {
 public:
  using Condition = std::condition_variable_any;

  /// Holds the lock. Releasing it wakes the I/O thread if the holder has given that thread something to do.
  class Lock {
   public:
    explicit Lock(IoThread& io) : io_{io} { lock(); }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { unlock(); }

    /// Returns the lock that this thread holds, of any participant, or null.
    static Lock*& held() {
      static thread_local Lock* lock = nullptr;
      return lock;
    }

    bool guards(const IoThread& io) const { return &io == &io_; }

    void lock() {
      if (held() != nullptr) fail("a function that locked() runs may use only plain endpoints");
      io_.mutex_.lock();
      held() = this;
    }

    void unlock() {
      const Wake rule = std::exchange(wake, Wake::if_needed);
      const bool must_wake = rule == Wake::forced || (rule == Wake::if_needed && io_.is_oversleeping());
      held() = nullptr;
      io_.mutex_.unlock();
      if (must_wake) io_.waker_->wake();
    }

    /// Waits until notified or until `limit`. It may return early.
    void wait(Condition& condition, Instant limit) {
      limit == never ? condition.wait(*this) : (void)condition.wait_until(*this, limit);
    }

    /// Runs `function`, usually the user's code, with the lock released.
    template <class Function>
    void unlocked(Function function) {
      struct Relock {
        ~Relock() { held.lock(); }
        Lock& held;
      };
      unlock();
      const Relock relock{*this};
      discarded_.clear();
      function();
    }

    /// Destroys `object` once the lock is released, since a user's destructor may call the library.
    void discard(std::shared_ptr<const void> object) { discarded_.push_back(std::move(object)); }
    bool has_discarded() const { return !discarded_.empty(); }

    /// While this is set, the participant does not block, and leaves the work to the I/O thread.
    bool is_in_handler = false;
    /// Whether the next release wakes the I/O thread. What is `deferred` is left to a later one.
    enum class Wake : std::uint8_t { if_needed, deferred, forced } wake = Wake::if_needed;

   private:
    IoThread& io_;
    std::vector<std::shared_ptr<const void>> discarded_;
  };

  IoThread() = default;
  IoThread(const IoThread&) = delete;
  IoThread& operator=(const IoThread&) = delete;
  ~IoThread() = default;

  void start(ParticipantBase<ThreadedUdp>& participant) {
    participant_ = &participant;
    waker_ = udp::LoopWaker::join(participant.transport(), *this);
    try {
      thread_ = std::thread{[this] { run(); }};
    } catch (...) {
      waker_->leave(*this);
      throw;
    }
  }

  /// Ends the thread. Call it once, after the participant has closed.
  void stop(Lock& lock) {
    is_stopping_ = true;
    waker_->wake();
    lock.unlocked([this] { thread_.join(); });
    waker_->leave(*this);
  }

  /// Waits, for a call inside the plain participant, until there is progress or `limit` has come.
  void wait_for_input(Lock& lock, Instant limit) {
    Sleeper sleeper;
    sleeper.number = sleepers_so_far_++;
    sleepers_.push_back(sleeper);
    lock.wait(progress, limit);
    has_woken_.notify_all();
  }

  /// Returns when each thread in `wait_for_input` has checked its condition again. A write that ends a batch
  /// waits for all writers in the batch, so it must see that one has closed before that one is freed.
  void wake_sleepers(Lock& lock) {
    progress.notify_all();
    const std::uint64_t later = sleepers_so_far_;
    while (!sleepers_.empty() && sleepers_.front()->number < later) lock.wait(has_woken_, never);
  }

  /// Tells the I/O thread that a history is no longer long, so that it need not give way.
  void end_pause(Lock& lock) {
    if (!std::exchange(is_pausing_, false)) return;
    backlog_work = 0;
    lock.wake = Lock::Wake::forced;
  }

  /// Notified whenever input has been read or timers have run.
  Condition progress;
  /// The number of `ThreadedBatch`es that exist.
  std::size_t open_batches = 0;
  /// What has been taken from long histories since the I/O thread last paused, counted in small samples.
  std::size_t backlog_work = 0;

 private:
  struct Sleeper : Link<> {
    std::uint64_t number = 0;
  };

  /// This is about the time in which a stream of small samples fills a batch of datagrams by itself.
  static constexpr Duration coalescing_time = std::chrono::microseconds{200};

  /// `give_way` pauses for under a millisecond in all, and only while the taker does that much work in each
  /// pause.
  static constexpr Duration pause_time = std::chrono::microseconds{200};
  static constexpr unsigned max_pauses = 4;
  static constexpr std::size_t work_per_pause = 256;

  void on_wake() override {}

  void run() {
    Lock lock{*this};
    lock.is_in_handler = true;
    bool is_streaming = false;
    while (!is_stopping_) {
      call_and_log([this] { participant_->poll(); }, [] { return std::string{"the I/O thread"}; });
      progress.notify_all();
      give_way(lock);
      is_streaming = sleep(lock, is_streaming && open_batches > 0);
      waker_->run_listeners();
    }
  }

  /// Leaves the lock for a moment to a thread that is quickly working off a long history. A dense stream
  /// would otherwise keep this thread polling until that history is full, and every sample would go through
  /// main memory. A slow taker causes hardly any pause, and a real-time call ends one.
  void give_way(Lock& lock) {
    bool is_woken = false;
    for (unsigned pauses = 0; pauses < max_pauses && backlog_work >= work_per_pause && !is_woken; ++pauses) {
      backlog_work = 0;
      is_pausing_ = true;
      lock.unlocked([&] { is_woken = waker_->wait_for(pause_time); });
      is_pausing_ = false;
    }
  }

  /// Sleeps until there is work, and returns whether a call has made some meanwhile.
  ///
  /// In a batched stream each write makes work, and a thread that is woken for each only takes the lock from
  /// the writer and sends a datagram that is nearly empty. So if `coalesces`, calls do not wake this thread,
  /// and it sleeps no longer than `coalescing_time`.
  bool sleep(Lock& lock, bool coalesces) {
    const udp::PollSet set{participant_->transport()};
    const Instant limit = coalesces ? Udp::now() + coalescing_time : never;
    sleep_ = coalesces ? nullptr : &set;
    lock.unlocked([&] { set.wait(limit); });
    sleep_ = nullptr;
    return !set.covers(participant_->transport());
  }

  /// Returns true, once for each sleep, if the I/O thread would sleep past a deadline or miss a new socket.
  bool is_oversleeping() {
    if (sleep_ == nullptr || sleep_->covers(participant_->transport())) return false;
    sleep_ = nullptr;
    return true;
  }

  FairMutex mutex_;
  ParticipantBase<ThreadedUdp>* participant_ = nullptr;
  std::shared_ptr<udp::LoopWaker> waker_;
  /// What the I/O thread waits for. It is null while calls need not wake the thread.
  const udp::PollSet* sleep_ = nullptr;
  List<Sleeper> sleepers_;
  std::uint64_t sleepers_so_far_ = 0;
  Condition has_woken_;
  std::thread thread_;
  bool is_stopping_ = false;
  bool is_pausing_ = false;
};

inline bool ThreadedUdp::is_in_handler() {
  const IoThread::Lock* lock = IoThread::Lock::held();
  return lock != nullptr && lock->is_in_handler;
}

inline void ThreadedUdp::wait_for_input(Instant limit) {
  // In the middle of a poll, or before the I/O thread has started, no other thread can read the sockets.
  IoThread::Lock* lock = IoThread::Lock::held();
  if (lock == nullptr || lock->is_in_handler) return Udp::wait_for_input(limit);
  io_.wait_for_input(*lock, limit);
}

inline bool ThreadedUdp::receive_now() {
  const std::uint64_t before = counters().received;
  const bool has_more = Udp::receive_now();
  // This call may have read what another thread waits for.
  if (counters().received != before) io_.progress.notify_all();
  return has_more;
}

}  // namespace rtpskit::detail
