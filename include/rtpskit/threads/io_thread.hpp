#pragma once

#include <condition_variable>
#include <rtpskit/participant.hpp>
#include <rtpskit/threads/fair_mutex.hpp>
#include <rtpskit/transport/udp/doorbell.hpp>
#include <rtpskit/transport/udp/poll_set.hpp>
#include <thread>

namespace rtpskit::detail {

class IoThread;

/// The transport of a `ThreadedParticipant`. It is `Udp`, but a call that waits lets other threads in.
class ThreadedUdp : public Udp {
 public:
  ThreadedUdp(Udp transport, IoThread& io) : Udp{std::move(transport)}, io_{io} {}

  static constexpr bool has_own_thread = true;

  bool receive_now();
  void wait_for_input(Instant limit);
  static bool has_loop() { return true; }
  static bool is_in_handler();
  static bool shares_thread_with(const GuidPrefix& /*other*/) { return false; }
  /// Its threads keep the participant in the process that made it.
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
class IoThread final : udp::Doorbell::Listener {
 public:
  using Condition = std::condition_variable_any;

  /// Holds the lock. Releasing it wakes the I/O thread if the holder has given that something to do.
  class Lock {
   public:
    explicit Lock(IoThread& io) : io_{io} { lock(); }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { unlock(); }

    /// Null unless this thread holds the lock of some participant.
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
      const bool rings = io_.is_oversleeping();
      held() = nullptr;
      io_.mutex_.unlock();
      if (rings) io_.bell_->ring();
    }

    /// Waits until notified or until `limit`. It may return early.
    void wait(Condition& condition, Instant limit) {
      limit == never ? condition.wait(*this) : (void)condition.wait_until(*this, limit);
    }

    /// Runs the user's code.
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

    /// Destroys it once the lock is released, since a user's destructor may call the library.
    void discard(std::shared_ptr<const void> object) { discarded_.push_back(std::move(object)); }
    bool has_discarded() const { return !discarded_.empty(); }

    /// While set, the participant leaves to the I/O thread what it would otherwise wait for.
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
    bell_ = udp::Doorbell::join(participant.transport(), *this);
    try {
      thread_ = std::thread{[this] { run(); }};
    } catch (...) {
      bell_->leave(*this);
      throw;
    }
  }

  /// Once, after the participant has closed.
  void stop(Lock& lock) {
    is_stopping_ = true;
    bell_->ring();
    lock.unlocked([this] { thread_.join(); });
    bell_->leave(*this);
  }

  /// For the plain participant's own waits.
  void wait_for_input(Lock& lock, Instant limit) {
    Sleeper sleeper;
    sleeper.number = sleepers_so_far_++;
    sleepers_.push_back(sleeper);
    lock.wait(progress, limit);
    has_woken_.notify_all();
  }

  /// Returns when each of those waits has looked at its condition again. A write that ends a batch waits for
  /// all the writers in that, so it must see that one has closed before that is freed.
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

  void on_ring() override {}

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
      bell_->answer();
    }
  }

  /// True once for each sleep of the I/O thread that would last too long, or miss a new socket.
  bool is_oversleeping() {
    if (sleep_ == nullptr || sleep_->covers(participant_->transport())) return false;
    sleep_ = nullptr;
    return true;
  }

  FairMutex mutex_;
  ParticipantBase<ThreadedUdp>* participant_ = nullptr;
  std::shared_ptr<udp::Doorbell> bell_;
  /// What the I/O thread waits for. Null while it is awake, or has been rung.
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
  // In the middle of a poll, or before the I/O thread has started, nobody else can read the sockets.
  IoThread::Lock* lock = IoThread::Lock::held();
  if (lock == nullptr || lock->is_in_handler) return Udp::wait_for_input(limit);
  io_.wait_for_input(*lock, limit);
}

inline bool ThreadedUdp::receive_now() {
  const std::uint64_t before = counters().received;
  const bool has_more = Udp::receive_now();
  // It may have read what another thread waits for.
  if (counters().received != before) io_.progress.notify_all();
  return has_more;
}

}  // namespace rtpskit::detail
