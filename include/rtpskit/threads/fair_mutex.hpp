#pragma once

// The lock of a threaded participant.

#include <atomic>
#include <chrono>
#include <mutex>
#include <rtpskit/threads/spin.hpp>

namespace rtpskit::detail {

/// A mutex that starves no thread. With a plain mutex, a thread that unlocks and locks in a loop always beats
/// one that must first be woken. Strict first-come order would cost a context switch for each call. So a
/// thread goes first only once it has waited for `starvation_limit`.
class FairMutex {
 public:
  void lock() {
    if (starving_.load(std::memory_order_relaxed) > 0) const std::lock_guard queue_behind{turnstile_};
    // Older thread sanitizers do not know the timed lock on the steady clock.
    if (spin_to_lock(mutex_) || mutex_.try_lock_until(std::chrono::system_clock::now() + starvation_limit))
      return;
    ++starving_;
    const std::lock_guard keep_others_out{turnstile_};
    mutex_.lock();
    --starving_;
  }

  void unlock() { mutex_.unlock(); }

 private:
  /// This is long beside a context switch, and short beside the protocol's timers.
  static constexpr std::chrono::microseconds starvation_limit{500};

  std::timed_mutex mutex_;
  std::mutex turnstile_;
  std::atomic<unsigned> starving_{0};
};

}  // namespace rtpskit::detail
