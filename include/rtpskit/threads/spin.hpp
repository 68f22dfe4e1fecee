#pragma once

// The first step of taking a contended lock. The holder is mostly done within a microsecond, while sleeping
// and being woken costs both threads several. Two threads that sleep for each sample also form a convoy, in
// which neither gets much done.

namespace rtpskit::detail {

/// Tells the processor that this thread is spinning.
inline void relax_processor() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Tries to take `mutex` for a few microseconds, without a system call. Returns whether it has.
///
/// The attempts are about a microsecond apart. A holder in a stream thus handles a run of samples with the
/// data in its own cache. With eager attempts the threads would alternate, and move that data for each
/// sample.
template <class Mutex>
bool spin_to_lock(Mutex& mutex) {
  constexpr unsigned attempts = 5;
  constexpr unsigned pauses = 64;
  for (unsigned attempt = 1; !mutex.try_lock(); ++attempt) {
    if (attempt == attempts) return false;
    for (unsigned pause = 0; pause < pauses; ++pause) relax_processor();
  }
  return true;
}

}  // namespace rtpskit::detail
