#pragma once

#include <pthread.h>
#include <rtpskit/dispatch/participant_base.hpp>
#include <rtpskit/transport/udp/doorbell.hpp>

namespace rtpskit {

// Features that thread-safe endpoints refuse.
struct Deadline;
struct Lifespan;
class Publisher;
class Subscriber;

namespace detail {

/// Its holder runs at the priority of whoever waits, so a real-time thread is not held up by a lesser one.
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

  void lock() { ::pthread_mutex_lock(&mutex_); }
  void unlock() { ::pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t mutex_{};
};

/// Where an endpoint, which only the loop touches, meets other threads. They share a second history, whose
/// lock is never held across a system call or a callback.
class Handover : udp::Doorbell::Listener, Waiter {
 public:
  /// From the loop's thread, once the endpoint is set up.
  void open(Udp& transport, Dispatcher& dispatcher) {
    bell_ = udp::Doorbell::join(transport, *this);
    dispatcher.waiters().push_back(*this);
    dispatcher.retry_by(never);
  }

  std::size_t matched() const { return matched_; }
  Error error() const { return closed_ ? Error::closed : Error::none; }

 protected:
  explicit Handover(const Endpoint& endpoint) : endpoint_{endpoint} {}
  ~Handover() { leave(); }

  void wake_loop() { bell_->ring(); }

  void refuse_calls() {
    const std::lock_guard lock{mutex_};
    closed_ = true;
  }

  mutable InheritingMutex mutex_;

 private:
  /// After every poll. This is how a user's own loop hears the bell.
  bool retry() final {
    matched_.store(endpoint_.matched(), std::memory_order_release);
    bell_->answer();
    return false;
  }

  /// The participant has closed, and will not touch the endpoint again.
  void cancel() final {
    matched_ = 0;
    refuse_calls();
    leave();
  }

  /// It keeps the bell, which another thread may be about to ring.
  void leave() {
    WaitList::remove(*this);
    if (Listener::linked()) bell_->leave(*this);
  }

  const Endpoint& endpoint_;
  std::shared_ptr<udp::Doorbell> bell_;
  std::atomic<std::size_t> matched_{0};
  std::atomic<bool> closed_{false};
};

template <class History, class Transport>
constexpr bool can_be_thread_safe() {
  static_assert(std::derived_from<Transport, Udp>,
                "thread-safe endpoints run on Udp: on lwIP, use the transport's locked()");
  static_assert(History::Storage::is_fixed,
                "a thread-safe endpoint never allocates, so its history must state its room: add "
                "Fixed<Capacity{...}>, or use a ThreadedWriter or ThreadedReader");
  return true;
}

}  // namespace detail
}  // namespace rtpskit
