#pragma once

// One timed stream. Its writing and its reading end each get a thread and a participant. The main thread
// sleeps, and looks at the reader's count when the measured time begins and ends. The trial then goes on
// until the reader has every sample that was written.

#include <future>
#include <rtpskit/transport/udp.hpp>
#include <thread>
#include <workload.hpp>
#include "samples.hpp"

namespace ways {

using namespace rtpskit;
using namespace std::chrono_literals;

inline constexpr std::size_t small_size = 64;
inline constexpr std::size_t large_size = 64 * 1024;
inline constexpr auto topic = "stream";

/// What the two ends and the main thread share.
class Trial {
 public:
  Trial(std::size_t sample_size, UdpOptions udp_options) : size{sample_size}, udp{std::move(udp_options)} {}

  /// Returns a sample of the trial's size. The key, the number and the length of the bytes take 12 of that.
  template <class Type = Sample>
  Type make_sample() const {
    return {{}, 0, std::vector<std::uint8_t>(size - perf::fixed_sample_size)};
  }

  /// Returns how many samples a writer puts in one batch, which is about 128 KiB on the wire.
  std::size_t batch_size() const { return 1 + 128 * 1024 / (size + 40); }

  bool is_writing() const { return phase_.load(std::memory_order_relaxed) == Phase::writing; }
  bool is_over() const { return phase_.load(std::memory_order_relaxed) == Phase::over; }

  /// The writing end calls this last, with the number of samples that must arrive.
  void expect(std::uint64_t samples) { expected_ = samples; }

  /// Checks a sample, which must have that number, and counts it. One thread at a time may call it.
  template <class Type>
  void receive(const Type& sample, std::uint64_t number) {
    const bool has_size = sample.bytes.size() == size - perf::fixed_sample_size || number < preamble;
    if (sample.number != static_cast<std::uint32_t>(number) || !has_size ||
        !perf::has_marks(sample.number, sample.bytes))
      wrong_ += 1;
    received_ += 1;
  }

  /// As above, for a stream that is numbered from zero without gaps.
  template <class Type>
  void receive(const Type& sample) {
    receive(sample, received_.get());
  }

  using End = void (*)(Trial&);

  /// Runs both ends, and returns the samples received in a second. Throws if any was missing or wrong.
  double run(End write, End read, perf::Seconds duration) {
    std::array ends{start(read), start(write)};
    double rate = 0;
    bool is_whole = false;
    if (await([this] { return received_.get() > preamble; })) {
      std::this_thread::sleep_for(warm_up);
      const auto begin = perf::Clock::now();
      const std::uint64_t before = received_.get();
      std::this_thread::sleep_for(duration);
      rate =
          static_cast<double>(received_.get() - before) / perf::Seconds{perf::Clock::now() - begin}.count();
      phase_ = Phase::draining;
      is_whole = await([this] { return received_.get() == expected_; });
    }
    phase_ = Phase::over;
    for (std::future<void>& end : ends) end.get();
    if (!is_whole || wrong_.get() > 0) {
      throw std::runtime_error{fmt::format("{} samples arrived, of which {} were wrong, and {}",
                                           received_.get(), wrong_.get(),
                                           is_whole ? "none is missing" : "more were due")};
    }
    return rate;
  }

  const std::size_t size;
  const UdpOptions udp;
  /// So many samples at the start only set the stream up. They may have any size, and are not timed.
  std::uint64_t preamble = 0;

 private:
  enum class Phase : std::uint8_t { writing, draining, over };

  /// Lets congestion windows open and pools grow.
  static constexpr auto warm_up = 60ms;
  static constexpr auto patience = 10s;
  static constexpr std::size_t cache_line = 64;

  std::future<void> start(End end) {
    return std::async(std::launch::async, [this, end] {
      try {
        end(*this);
      } catch (...) {
        has_failed_ = true;
        throw;
      }
    });
  }

  template <class Done>
  bool await(Done done) const {
    const auto limit = perf::Clock::now() + patience;
    while (!done()) {
      if (has_failed_ || perf::Clock::now() > limit) return false;
      std::this_thread::sleep_for(1ms);
    }
    return true;
  }

  std::atomic<Phase> phase_ = Phase::writing;
  std::atomic<bool> has_failed_ = false;
  std::atomic<std::uint64_t> expected_ = std::numeric_limits<std::uint64_t>::max();
  /// The reader's counters have their own cache line, so that counting does not slow the writer.
  alignas(cache_line) perf::Counter received_;
  perf::Counter wrong_;
};

/// The longest that an end sleeps before it looks whether the trial is over.
inline constexpr Duration longest_sleep = 5ms;

template <class Type>
const Type& numbered(Type& sample, std::uint64_t number) {
  sample.number = static_cast<std::uint32_t>(number);
  perf::put_marks(sample.number, sample.bytes);
  return sample;
}

/// Returns false if the write found no room, and throws on any other error.
inline bool was_accepted(const Result<SequenceNumber>& written) {
  if (!written && written.error() != Error::history_full)
    throw std::runtime_error{to_string(written.error())};
  return bool{written};
}

/// Runs a participant in the caller's own loop, until `done()` or the end of the trial.
template <class Node, class Done>
void poll_until(const Trial& trial, Node& node, Done done) {
  while (true) {
    const Instant deadline = node.poll();
    if (done() || trial.is_over()) return;
    node.transport().wait_until(std::min(deadline, Udp::now() + longest_sleep));
  }
}

/// Runs a participant until the end of the trial. Throws unless most of its datagrams took the chosen path.
template <class Node>
void poll_to_end(const Trial& trial, Node& node) {
  poll_until(trial, node, [] { return false; });
  const UdpCounters& all = node.transport().counters();
  const bool is_mostly_shared =
      2 * (all.shared_memory.sent + all.shared_memory.received) > all.sent + all.received;
  if (is_mostly_shared != trial.udp.shared_memory)
    throw std::runtime_error{"most datagrams took the other path"};
}

/// Calls `write(number)` in batches with a poll between them, and returns how many were written.
template <class Node, class Write>
std::uint64_t write_batches(const Trial& trial, Node& node, Write write) {
  std::uint64_t written = 0;
  while (trial.is_writing()) {
    {
      const auto batch = node.batch();
      const std::uint64_t end = written + trial.batch_size();
      while (written < end && was_accepted(write(written))) ++written;
    }
    node.poll();
  }
  return written;
}

}  // namespace ways
