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

/// Calls `function`, and logs what it throws, since a thread of ours has no caller to pass that to.
template <class Function, class Describe>
bool call_and_log(Function function, Describe describe_caller) {
  std::string what = "an exception of unknown type";
  try {
    function();
    return true;
  } catch (const std::exception& exception) {
    what = '"' + printable(exception.what()) + '"';
  } catch (...) {
  }
  log(LogLevel::error, [&] { return describe_caller() + " threw " + what; });
  return false;
}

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

    void lock() {
      if (held() != nullptr) fail("a function that locked() runs may use only plain endpoints");
      io_.mutex_.lock();
      held() = this;
    }

    void unlock() {
      const bool must_wake = io_.is_oversleeping();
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

  /// Notified whenever input has been read or timers have run.
  Condition progress;

 private:
  struct Sleeper : Link<> {
    std::uint64_t number = 0;
  };

  void on_wake() override {}

  void run() {
    Lock lock{*this};
    lock.is_in_handler = true;
    while (!is_stopping_) {
      call_and_log([this] { participant_->poll(); }, [] { return std::string{"the I/O thread"}; });
      progress.notify_all();
      const udp::PollSet sleep{participant_->transport()};
      sleep_ = &sleep;
      lock.unlocked([&] { sleep.wait(); });
      sleep_ = nullptr;
      waker_->run_listeners();
    }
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
  /// What the I/O thread waits for. It is null while the thread is awake, or has been woken.
  const udp::PollSet* sleep_ = nullptr;
  List<Sleeper> sleepers_;
  std::uint64_t sleepers_so_far_ = 0;
  Condition has_woken_;
  std::thread thread_;
  bool is_stopping_ = false;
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
