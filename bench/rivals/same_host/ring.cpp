// The limit within one host: a ring of samples for each direction, with no discovery, no second reader and no
// care for a crash. It sleeps on a futex, and wakes only a sleeper.

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <system_error>
#include "loan_modes.hpp"

namespace perf {
namespace {

class Ring {
 public:
  Ring(const RivalSettings& settings, std::string_view sends, std::string_view /*receives*/)
      : spins_{settings.spin},
        size_{settings.size},
        stride_{(size_ + 63) / 64 * 64},
        depth_{settings.mode == "ping" || settings.mode == "pong" ? 2 : depth_of(settings)} {
    const std::size_t half = sizeof(Direction) + depth_ * stride_;
    const int file = ::open(settings.memory.c_str(), O_RDWR);
    void* memory = file >= 0 && ::ftruncate(file, static_cast<off_t>(2 * half)) == 0
                       ? ::mmap(nullptr, 2 * half, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) throw std::system_error{errno, std::generic_category(), "--memory"};
    out_ = static_cast<Direction*>(memory);
    in_ = reinterpret_cast<Direction*>(static_cast<std::uint8_t*>(memory) + half);
    if (sends == ping_topic) std::swap(in_, out_);
  }

  static bool matched() { return true; }

  bool send(auto fill) {
    if (sent_ - seen_read_ == depth_ && !await(out_->read, seen_read_)) return false;
    fill(slot(*out_, sent_));
    advance(out_->written, ++sent_);
    return true;
  }

  bool receive(auto use) {
    if (taken_ == seen_written_ && !await(in_->written, seen_written_)) return false;
    use(slot(*in_, taken_));
    advance(in_->read, ++taken_);
    return true;
  }

 private:
  struct Count {
    alignas(128) std::atomic<std::uint64_t> value;
    alignas(128) std::atomic<std::uint32_t> has_sleeper;
  };

  /// Its slots follow it.
  struct Direction {
    Count written;
    Count read;
  };

  std::span<std::uint8_t> slot(Direction& direction, std::uint64_t number) const {
    return {reinterpret_cast<std::uint8_t*>(&direction + 1) + number % depth_ * stride_, size_};
  }

  void advance(Count& count, std::uint64_t value) const {
    if (spins_) return count.value.store(value, std::memory_order_release);
    count.value = value;
    if (count.has_sleeper != 0 && count.has_sleeper.exchange(0) != 0)
      ::syscall(SYS_futex, &count.has_sleeper, FUTEX_WAKE, 1);
  }

  /// Whether the count has moved on from `seen`, which then follows it.
  bool await(Count& count, std::uint64_t& seen) const {
    for (int tries = spins_ ? 100'000 : 0; tries > 0 && count.value == seen;) --tries;
    if (!spins_ && count.value == seen) {
      count.has_sleeper = 1;
      const timespec limit{0, 100'000'000};
      if (count.value == seen) ::syscall(SYS_futex, &count.has_sleeper, FUTEX_WAIT, 1, &limit);
      count.has_sleeper = 0;
    }
    const std::uint64_t before = std::exchange(seen, count.value);
    return seen != before;
  }

  bool spins_;
  std::size_t size_;
  std::size_t stride_;
  std::uint64_t depth_;
  Direction* out_ = nullptr;
  Direction* in_ = nullptr;
  std::uint64_t sent_ = 0;
  std::uint64_t seen_read_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t seen_written_ = 0;
};

}  // namespace

void run_rival(const RivalSettings& settings) { LoanModes<Ring>{settings}.run(); }

}  // namespace perf
