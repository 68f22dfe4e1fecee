#pragma once

// Registers the UDP transports of a process. That tells which participants share a thread, and in which
// process a participant lives on after `fork`.

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/random.h>
#include <unistd.h>
#include <atomic>
#include <mutex>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/list.hpp>
#include <system_error>
#include <thread>
#include <utility>

namespace rtpskit::detail::udp {

/// A transport's entry in its process: its identity, the thread that polls it, and whether `fork` has copied
/// it since it was last used.
class ProcessEntry : public Link<> {
 public:
  ProcessEntry() {
    if (::getentropy(unique_id_.data(), unique_id_.size()) != 0)
      throw std::system_error{errno, std::generic_category(), "cannot draw a random GUID prefix"};
    const std::lock_guard lock{process_.mutex};
    process_.entries.push_back(*this);
    note_use();
  }

  ProcessEntry(const ProcessEntry&) = delete;
  ProcessEntry& operator=(const ProcessEntry&) = delete;

  ~ProcessEntry() {
    const std::lock_guard lock{process_.mutex};
    List<ProcessEntry>::remove(*this);
    if (process_.entries.empty()) process_.close_pipe();
  }

  const UniqueId& unique_id() const { return unique_id_; }

  /// Notes that this process has sent or received. After a fork, that makes it the one in which the
  /// participant lives on.
  void note_use() { forks_seen_ = process_.forks.load(std::memory_order_relaxed); }
  void note_poll() { thread_.store(std::this_thread::get_id(), std::memory_order_relaxed); }

  static const std::atomic<std::uint64_t>& forks() { return Process::get().forks; }
  bool is_unused_since_fork() const { return forks_seen_ != process_.forks.load(std::memory_order_relaxed); }

  /// Returns whether the participant may live on in another process. A child must assume so. So must a parent
  /// while its latest child has neither exited nor called `exec`, since that is how a daemon starts.
  bool is_inherited() const {
    if (!is_unused_since_fork()) return false;
    const std::lock_guard lock{process_.mutex};
    return forks_seen_ < process_.forks_at_birth || process_.has_child();
  }

  /// Returns whether the calling thread also polls that participant. It is linear in the transports of this
  /// process.
  bool shares_thread_with(const GuidPrefix& prefix) const {
    const auto is_named = [&](const ProcessEntry& entry) { return has_unique_id(prefix, entry.unique_id_); };
    if (is_named(*this)) return true;
    const std::lock_guard lock{process_.mutex};
    const ProcessEntry* other = process_.entries.find_if(is_named);
    return other != nullptr && other->thread_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }

 private:
  struct Process {
    /// Returns the one instance. It is never destroyed, since a participant may be a static object too.
    static Process& get() {
      static Process* const only = [] {
        ::pthread_atfork([] { get().before_fork(); }, [] { get().in_parent(); }, [] { get().in_child(); });
        return new Process;
      }();
      return *only;
    }

    void before_fork() {
      mutex.lock();
      ++forks;
      close_pipe();
      if (!entries.empty() && ::pipe2(pipe.data(), O_CLOEXEC) != 0) pipe = {-1, -1};
    }

    void in_parent() {
      close_end(pipe[1]);
      mutex.unlock();
    }

    void in_child() {
      close_end(pipe[0]);
      // The write end stays open until this process and its own children are gone.
      pipe[1] = -1;
      forks_at_birth = forks;
      // The parent's other participants are run by the parent, whichever thread made them.
      for (ProcessEntry& entry : entries) entry.thread_ = std::thread::id{};
      mutex.unlock();
    }

    bool has_child() const {
      pollfd hang_up{pipe[0], POLLIN, 0};
      return pipe[0] >= 0 && ::poll(&hang_up, 1, 0) == 0;
    }

    void close_pipe() { close_end(pipe[0]); }

    static void close_end(int& end) {
      if (end >= 0) ::close(std::exchange(end, -1));
    }

    std::mutex mutex;
    List<ProcessEntry> entries;
    std::atomic<std::uint64_t> forks = 0;
    std::uint64_t forks_at_birth = 0;
    /// The latest child holds the write end, so the read end hangs up when it exits or calls `exec`.
    std::array<int, 2> pipe{-1, -1};
  };

  Process& process_ = Process::get();
  UniqueId unique_id_{};
  std::atomic<std::thread::id> thread_ = std::this_thread::get_id();
  std::uint64_t forks_seen_ = 0;
};

}  // namespace rtpskit::detail::udp
