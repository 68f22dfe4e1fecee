#pragma once

#include <array>
#include <chrono>
#include <cstdio>
#include <mutex>

/// What a member of the swarm does, whichever implementation it uses.
namespace swarm {

inline constexpr std::array topics{"t0", "t1", "t2", "t3"};

/// Prints the time once every endpoint has matched every member, its own included.
class Tally {
 public:
  explicit Tally(int members) : members_{members} {}

  /// From any thread: some endpoint's count has gone from `count - change` to `count`.
  void note(int count, int change) {
    const std::lock_guard lock{mutex_};
    complete_ += static_cast<int>(count >= members_) - static_cast<int>(count - change >= members_);
    if (complete_ != 2 * topics.size() || has_printed_) return;
    has_printed_ = true;
    const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
    (void)std::printf("%.6f\n", now.count());
    (void)std::fflush(stdout);
  }

 private:
  std::mutex mutex_;
  int members_;
  int complete_ = 0;
  bool has_printed_ = false;
};

/// Each other implementation has its own. It never returns.
void run_rival(Tally& tally);

}  // namespace swarm
