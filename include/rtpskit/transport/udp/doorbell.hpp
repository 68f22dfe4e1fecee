#pragma once

#include <sys/eventfd.h>
#include <atomic>
#include <map>
#include <rtpskit/transport/udp.hpp>

namespace rtpskit::detail::udp {

/// Lets other threads wake a transport's loop. Only `ring` may be called from them.
///
/// Asio's `post` would do, but it takes the loop's lock, may allocate, and does not reach a user's own loop.
class Doorbell final : WakeSource {
 public:
  class Listener : public Link<Listener> {
   public:
    /// It runs none of the user's code.
    virtual void on_ring() = 0;

   protected:
    ~Listener() = default;
  };

  /// All listeners of a transport share one. Each must `leave` before the transport ends.
  static std::shared_ptr<Doorbell> join(Udp& transport, Listener& listener) {
    Loop& loop = *transport.loop_;
    const std::lock_guard lock{registry().mutex};
    std::weak_ptr<Doorbell>& known = registry().bells[&loop];
    std::shared_ptr<Doorbell> bell = known.lock();
    if (bell == nullptr) {
      bell = std::make_shared<Doorbell>(loop);
      loop.set_wake_source(bell->handle_, *bell);
      known = bell;
    }
    bell->listeners_.push_back(listener);
    return bell;
  }

  explicit Doorbell(Loop& loop) : loop_{loop}, handle_{checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))} {}
  Doorbell(const Doorbell&) = delete;
  Doorbell& operator=(const Doorbell&) = delete;
  ~Doorbell() { ::close(handle_); }

  /// After the last one the loop has no more work from it, and ringing does nothing.
  void leave(Listener& listener) {
    decltype(listeners_)::remove(listener);
    if (!listeners_.empty()) return;
    loop_.remove_wake_source();
    const std::lock_guard lock{registry().mutex};
    registry().bells.erase(&loop_);
  }

  /// Every listener is called after this has begun. It takes no lock, and at most one system call.
  void ring() {
    // Only a ring that is complete counts, so no thread depends on one that was preempted here.
    const std::uint64_t round = round_;
    if (rung_in_ == round) return;
    ++unanswered_;
    ::eventfd_write(handle_, 1);
    rung_in_ = round;
  }

  /// Calls the listeners if it has rung, and otherwise makes no system call.
  void answer() {
    eventfd_t rings = 0;
    if (unanswered_ == 0 || ::eventfd_read(handle_, &rings) != 0) return;
    unanswered_ -= rings;
    ++round_;
    for (Listener& listener : listeners_) listener.on_ring();
  }

 private:
  /// Not a member of the loop, which then is no larger for those who have one thread.
  struct Registry {
    std::mutex mutex;
    std::map<const Loop*, std::weak_ptr<Doorbell>> bells;
  };

  static Registry& registry() {
    // Never destroyed, since a participant may be a static object too.
    static auto* const only = new Registry;
    return *only;
  }

  void on_readable() override { answer(); }

  static int checked(int handle) {
    if (handle >= 0) return handle;
    throw std::system_error{errno, std::generic_category(),
                            "cannot open an eventfd to wake the loop (raise the limit with ulimit -n)"};
  }

  Loop& loop_;
  int handle_;
  List<Listener, Listener> listeners_;
  /// Goes up with each answer.
  std::atomic<std::uint64_t> round_{1};
  std::atomic<std::uint64_t> rung_in_{0};
  std::atomic<std::uint64_t> unanswered_{0};
};

}  // namespace rtpskit::detail::udp
