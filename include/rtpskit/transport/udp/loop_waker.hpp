#pragma once

// Wakes a transport's loop from another thread, through an eventfd that the loop waits on with its sockets.

#include <poll.h>
#include <sys/eventfd.h>
#include <atomic>
#include <map>
#include <rtpskit/transport/udp.hpp>

namespace rtpskit::detail::udp {

/// Lets other threads wake a transport's loop. They may call only `wake`.
///
/// Asio's `post` is not used, since it takes the loop's lock, may allocate, and does not reach a user's own
/// loop.
class LoopWaker final : WakeSource {
 public:
  class Listener : public Link<Listener> {
   public:
    /// Is called on the loop's thread after a `wake`. It must run none of the user's code.
    virtual void on_wake() = 0;

   protected:
    ~Listener() = default;
  };

  /// Returns the transport's waker, which all its listeners share. Each must `leave` before the transport
  /// ends.
  static std::shared_ptr<LoopWaker> join(Udp& transport, Listener& listener) {
    Loop& loop = *transport.loop_;
    const std::lock_guard lock{registry().mutex};
    std::weak_ptr<LoopWaker>& known = registry().wakers[&loop];
    std::shared_ptr<LoopWaker> waker = known.lock();
    if (waker == nullptr) {
      waker = std::make_shared<LoopWaker>(loop);
      loop.set_wake_source(waker->handle_, *waker);
      known = waker;
    }
    waker->listeners_.push_back(listener);
    return waker;
  }

  explicit LoopWaker(Loop& loop) : loop_{loop}, handle_{checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))} {}
  LoopWaker(const LoopWaker&) = delete;
  LoopWaker& operator=(const LoopWaker&) = delete;
  ~LoopWaker() { ::close(handle_); }

  /// Removes a listener. After the last has left, the waker keeps the loop busy no longer, and `wake` has no
  /// effect.
  void leave(Listener& listener) {
    decltype(listeners_)::remove(listener);
    if (!listeners_.empty()) return;
    loop_.remove_wake_source();
    const std::lock_guard lock{registry().mutex};
    registry().wakers.erase(&loop_);
  }

  /// Makes sure that every listener is called after this call has begun. It takes no lock, and makes at most
  /// one system call.
  void wake() {
    // The write is skipped only after another has finished, so no thread depends on one that was preempted
    // here.
    const std::uint64_t round = round_;
    if (woken_in_ == round) return;
    ++pending_wakes_;
    ::eventfd_write(handle_, 1);
    woken_in_ = round;
  }

  /// Sleeps for `time`, which is below a second. Returns true, at once, if `wake` is called or has been.
  bool wait_for(Duration time) const {
    pollfd watched{handle_, POLLIN, 0};
    const timespec timeout{0, static_cast<long>(time.count())};
    return ::ppoll(&watched, 1, &timeout, nullptr) > 0;
  }

  /// Calls the listeners if `wake` has been called. Otherwise it makes no system call.
  void run_listeners() {
    eventfd_t wakes = 0;
    if (pending_wakes_ == 0 || ::eventfd_read(handle_, &wakes) != 0) return;
    pending_wakes_ -= wakes;
    ++round_;
    for (Listener& listener : listeners_) listener.on_wake();
  }

 private:
  /// The waker of each loop. It is not a member of `Loop`, so that programs with one thread do not pay for
  /// it.
  struct Registry {
    std::mutex mutex;
    std::map<const Loop*, std::weak_ptr<LoopWaker>> wakers;
  };

  static Registry& registry() {
    // It is never destroyed, since a participant may be a static object too.
    static auto* const only = new Registry;
    return *only;
  }

  void on_readable() override { run_listeners(); }

  static int checked(int handle) {
    if (handle >= 0) return handle;
    throw std::system_error{errno, std::generic_category(),
                            "cannot open an eventfd to wake the loop (raise the limit with ulimit -n)"};
  }

  Loop& loop_;
  int handle_;
  List<Listener, Listener> listeners_;
  /// Counts the times that the listeners were called.
  std::atomic<std::uint64_t> round_{1};
  std::atomic<std::uint64_t> woken_in_{0};
  std::atomic<std::uint64_t> pending_wakes_{0};
};

}  // namespace rtpskit::detail::udp
