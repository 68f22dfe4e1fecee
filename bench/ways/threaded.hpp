#pragma once

// The ends that use more than one thread: thread-safe endpoints beside a loop, and the threaded participant.

#include <rtpskit/threads.hpp>
#include "trial.hpp"

namespace ways {

/// A fixed history with about `MiB` of room for samples of that size.
template <std::size_t Size, std::size_t MiB>
using FixedHistory =
    KeepAll<Fixed<Capacity{.samples = (MiB << 20U) / (Size + 64), .sample_bytes = Size + 4}>>;

/// Real-time calls never wait, so a thread that finds no room or no sample sleeps for this long.
inline constexpr auto retry_period = 50us;

/// Runs the participant's loop on this thread, and `use` on another.
template <class Use>
void beside_loop(const Trial& trial, Participant<Udp>& node, Use use) {
  std::future<void> user = std::async(std::launch::async, use);
  poll_to_end(trial, node);
  user.get();
}

template <std::size_t Size>
void write_thread_safely(Trial& trial) {
  Participant node{Udp{Range::localhost, trial.udp}};
  const auto writer =
      std::make_unique<ThreadSafeWriter<Sample, FixedHistory<Size, 4>, Reliable, Udp, Fragmentation>>(node,
                                                                                                      topic);
  poll_until(trial, node, [&] { return writer->matched() > 0; });
  beside_loop(trial, node, [&] {
    Sample sample = trial.make_sample();
    std::uint64_t written = 0;
    while (trial.is_writing()) {
      if (was_accepted(writer->write(numbered(sample, written)))) {
        ++written;
      } else {
        std::this_thread::sleep_for(retry_period);
      }
    }
    trial.expect(written);
  });
}

template <std::size_t Size>
void read_thread_safely(Trial& trial) {
  using SafeReader = ThreadSafeReader<View, FixedHistory<Size, 16>, Reliable, Udp, Fragmentation>;
  Participant node{Udp{Range::localhost, trial.udp}};
  const auto reader = std::make_unique<SafeReader>(node, topic);
  beside_loop(trial, node, [&] {
    const auto buffer = std::make_unique<typename SafeReader::Buffer>();
    while (!trial.is_over()) {
      while (const auto received = reader->take(*buffer)) trial.receive(received->sample);
      std::this_thread::sleep_for(retry_period);
    }
  });
}

inline void write_thread_safely(Trial& trial) {
  trial.size == small_size ? write_thread_safely<small_size>(trial) : write_thread_safely<large_size>(trial);
}

inline void read_thread_safely(Trial& trial) {
  trial.size == small_size ? read_thread_safely<small_size>(trial) : read_thread_safely<large_size>(trial);
}

inline void sleep_to_end(const Trial& trial) {
  while (!trial.is_over()) std::this_thread::sleep_for(longest_sleep);
}

inline void write_threaded(Trial& trial) {
  ThreadedParticipant node{Range::localhost, trial.udp};
  ThreadedWriter<Sample> writer{node, topic};
  while (!writer.wait_matched(longest_sleep) && !trial.is_over()) {
  }
  Sample sample = trial.make_sample();
  std::uint64_t written = 0;
  {
    const auto batch = node.batch();
    while (trial.is_writing()) {
      if (was_accepted(writer.write(numbered(sample, written)))) ++written;
    }
  }
  trial.expect(written);
  sleep_to_end(trial);
}

inline void read_threaded_by_take(Trial& trial) {
  ThreadedParticipant node{Range::localhost, trial.udp};
  ThreadedReader<Sample> reader{node, topic};
  while (!trial.is_over()) {
    if (const auto received = reader.take(longest_sleep)) trial.receive(received->sample);
  }
}

inline void read_threaded_by_callback(Trial& trial) {
  ThreadedParticipant node{Range::localhost, trial.udp};
  ThreadedReader<Sample> reader{node, topic};
  reader.on_sample([&](const Sample& sample) { trial.receive(sample); });
  sleep_to_end(trial);
}

}  // namespace ways
