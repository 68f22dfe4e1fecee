#pragma once

// The common part of thread-safe writers and readers. Only the loop touches the real endpoint. Other threads
// use a second history, which they share with the loop under a lock, and the loop copies between the two.

#include <pthread.h>
#include <rtpskit/dispatch/participant_base.hpp>
#include <rtpskit/features/history_rules.hpp>
#include <rtpskit/threads/spin.hpp>
#include <rtpskit/transport/udp/loop_waker.hpp>

namespace rtpskit {

// Thread-safe endpoints name these features only to refuse them.
struct Deadline;
struct Lifespan;
class Publisher;
class Subscriber;

namespace detail {

static_assert(is_hosted, "threads need an operating system: add `hosted` to RTPSKIT_CAPABILITIES");

/// A mutex with priority inheritance, so that a real-time thread is not held up by one of lower priority.
class InheritingMutex {
 public:
  InheritingMutex() {
    pthread_mutexattr_t attributes;
    ::pthread_mutexattr_init(&attributes);
    ::pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    const int failure = ::pthread_mutex_init(&mutex_, &attributes);
    ::pthread_mutexattr_destroy(&attributes);
    if (failure != 0) {
      throw std::system_error{failure, std::generic_category(),
                              "cannot make a priority-inheriting mutex (the kernel needs CONFIG_FUTEX_PI)"};
    }
  }
  InheritingMutex(const InheritingMutex&) = delete;
  InheritingMutex& operator=(const InheritingMutex&) = delete;
  ~InheritingMutex() { ::pthread_mutex_destroy(&mutex_); }

  bool try_lock() { return ::pthread_mutex_trylock(&mutex_) == 0; }
  void lock() {
    if (!spin_to_lock(*this)) ::pthread_mutex_lock(&mutex_);
  }
  void unlock() { ::pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t mutex_{};
};

/// Starts to load a node, or null, and the start of its payload. In a shared history another thread has
/// mostly used that memory last, and waiting for its core while the lock is held would slow both threads.
inline void prefetch_node(const void* node) {
  constexpr std::size_t cache_line = 64;
  constexpr std::size_t lines = 4;
  // The arithmetic is on integers, since the lines may lie beyond the node's block.
  const auto address = reinterpret_cast<std::uintptr_t>(node);
  for (std::size_t line = 0; line < lines && node != nullptr; ++line) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer is never dereferenced.
    __builtin_prefetch(reinterpret_cast<const void*>(address + line * cache_line), 1);
  }
}

/// The lock of the shared history, the waking of the loop, and the state that any thread may read. The lock
/// is never held across a system call or a callback.
class SharedHistory : udp::LoopWaker::Listener, Waiter {
 public:
  /// Connects to the loop. Call it on the loop's thread, once the endpoint is set up.
  void open(Udp& transport, Dispatcher& dispatcher) {
    waker_ = udp::LoopWaker::join(transport, *this);
    dispatcher.waiters().push_back(*this);
    dispatcher.retry_by(never);
  }

  std::size_t matched() const { return matched_; }
  Error error() const { return closed_ ? Error::closed : Error::none; }

 protected:
  explicit SharedHistory(const Endpoint& endpoint) : endpoint_{endpoint} {}
  ~SharedHistory() { leave(); }

  void wake_loop() { waker_->wake(); }
  virtual void after_poll() {}

  void refuse_calls() {
    const std::lock_guard lock{mutex_};
    closed_ = true;
  }

  mutable InheritingMutex mutex_;

 private:
  /// Runs after every poll. This is how a user's own loop learns that another thread has woken it.
  bool retry() final {
    matched_.store(endpoint_.matched(), std::memory_order_release);
    waker_->run_listeners();
    after_poll();
    return false;
  }

  /// Is called when the participant has closed, and will not touch the endpoint again.
  void cancel() final {
    matched_ = 0;
    refuse_calls();
    leave();
  }

  /// Disconnects from the loop. It keeps the waker, which another thread may be about to use.
  void leave() {
    WaitList::remove(*this);
    if (Listener::linked()) waker_->leave(*this);
  }

  const Endpoint& endpoint_;
  std::shared_ptr<udp::LoopWaker> waker_;
  std::atomic<std::size_t> matched_{0};
  std::atomic<bool> closed_{false};
};

template <class Sample, class History, class Transport>
constexpr bool can_be_thread_safe() {
  static_assert(std::derived_from<Transport, Udp>,
                "thread-safe endpoints run on Udp: on lwIP, use the transport's locked()");
  static_assert(History::Storage::is_fixed,
                "a thread-safe endpoint never allocates, so its history must state its room: add "
                "Fixed<Capacity{...}>, or use a ThreadedWriter or ThreadedReader");
  static_assert(!HasHistoryRules<History, Sample>,
                "the history that threads share only counts samples, so it cannot apply this policy's "
                "max_age or its admit by sample: use a ThreadedWriter or ThreadedReader");
  return true;
}

}  // namespace detail
}  // namespace rtpskit
