#pragma once

// The ends that use a plain participant on one thread.

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <deque>
#include <rtpskit/features/content_filter.hpp>
#include "trial.hpp"

namespace ways {

namespace asio = boost::asio;

template <class Type, class... Features>
using StreamWriter = Writer<Type, KeepAll<>, Reliable, Udp, Features...>;
template <class Type, class... Features>
using StreamReader = Reader<Type, KeepAll<>, Reliable, Udp, Features...>;

/// Writes a stream, and lets `prepare(sample, number)` set each sample's key. The reader is to get one sample
/// in `one_in`.
template <class Type, class... Features, class Prepare>
void write_stream(Trial& trial, Prepare prepare, std::uint64_t one_in = 1) {
  Participant node{Udp{Range::localhost, trial.udp}};
  StreamWriter<Type, Features...> writer{node, topic};
  poll_until(trial, node, [&] { return writer.matched() > 0; });
  Type sample = trial.make_sample<Type>();
  const std::uint64_t written = write_batches(trial, node, [&](std::uint64_t number) {
    prepare(sample, number);
    return writer.write(numbered(sample, number));
  });
  trial.expect((written + one_in - 1) / one_in);
  poll_to_end(trial, node);
}

inline void write_plainly(Trial& trial) {
  write_stream<Sample>(trial, [](Sample& /*sample*/, std::uint64_t /*number*/) {});
}

inline void write_by_loan(Trial& trial) {
  Participant node{Udp{Range::localhost, trial.udp}};
  StreamWriter<Sample> writer{node, topic};
  poll_until(trial, node, [&] { return writer.matched() > 0; });
  trial.expect(write_batches(trial, node, [&](std::uint64_t number) -> Result<SequenceNumber> {
    auto loan = writer.loan<&Sample::bytes>(trial.size - perf::fixed_sample_size);
    if (!loan) return loan.error();
    loan->sample().number = static_cast<std::uint32_t>(number);
    perf::put_marks(loan->sample().number, loan->elements());
    return writer.publish(*loan);
  }));
  poll_to_end(trial, node);
}

template <class Type = Sample>
void read_by_callback(Trial& trial) {
  Participant node{Udp{Range::localhost, trial.udp}};
  StreamReader<Type> reader{node, topic};
  reader.on_sample([&](const Type& sample, const SampleInfo& /*info*/) { trial.receive(sample); });
  poll_to_end(trial, node);
}

inline void read_by_take(Trial& trial) {
  Participant node{Udp{Range::localhost, trial.udp}};
  StreamReader<Sample> reader{node, topic};
  poll_until(trial, node, [&] {
    while (const auto received = reader.take()) trial.receive(received->sample);
    return false;
  });
}

inline void read_by_loan(Trial& trial) {
  Participant node{Udp{Range::localhost, trial.udp}};
  StreamReader<View> reader{node, topic};
  poll_until(trial, node, [&] {
    while (const auto loan = reader.loan()) trial.receive(loan->sample);
    return false;
  });
}

// Coroutines.

inline void run_to_end(const Trial& trial, asio::io_context& io, asio::awaitable<void> coroutine) {
  asio::co_spawn(io, std::move(coroutine), [](const std::exception_ptr& thrown) {
    if (thrown != nullptr) std::rethrow_exception(thrown);
  });
  while (!trial.is_over()) io.run_for(longest_sleep);
}

inline asio::awaitable<void> write_all(Trial& trial, StreamWriter<Sample>& writer) {
  Sample sample = trial.make_sample();
  std::uint64_t written = 0;
  while (trial.is_writing()) {
    const auto result = co_await writer.async_write(numbered(sample, written), asio::use_awaitable);
    if (was_accepted(result)) ++written;
  }
  trial.expect(written);
}

inline asio::awaitable<void> take_all(Trial& trial, StreamReader<Sample>& reader) {
  while (const auto received = co_await reader.async_take(asio::use_awaitable))
    trial.receive(received->sample);
}

inline void write_in_coroutine(Trial& trial) {
  asio::io_context io;
  Participant node{Udp{io, Range::localhost, trial.udp}};
  StreamWriter<Sample> writer{node, topic};
  while (writer.matched() == 0 && !trial.is_over()) io.run_for(1ms);
  run_to_end(trial, io, write_all(trial, writer));
}

inline void read_in_coroutine(Trial& trial) {
  asio::io_context io;
  Participant node{Udp{io, Range::localhost, trial.udp}};
  StreamReader<Sample> reader{node, topic};
  run_to_end(trial, io, take_all(trial, reader));
}

// Keys.

inline void write_string_keys(Trial& trial) {
  std::array<std::string, 100> names;
  for (std::size_t index = 0; index < names.size(); ++index)
    names[index] = fmt::format("warehouse/robot_{:03}/base_link", index);
  write_stream<StringKeyed>(
      trial, [&](StringKeyed& sample, std::uint64_t number) { sample.key = names[number % names.size()]; });
}

inline constexpr std::uint32_t live_instances = 100'000;

/// The preamble has one short sample of each instance. After it, they are written round-robin or at random.
template <bool AtRandom>
void write_many_instances(Trial& trial) {
  write_stream<NumberKeyed>(trial, [&](NumberKeyed& sample, std::uint64_t number) {
    const bool is_preamble = number < live_instances;
    // This is the finalizer of SplitMix64, cut to its first round.
    const std::uint64_t scattered = number * 0x9e3779b97f4a7c15U;
    const std::uint64_t random = (scattered ^ scattered >> 30U) * 0xbf58476d1ce4e5b9U >> 32U;
    sample.key = static_cast<std::uint32_t>((AtRandom && !is_preamble ? random : number) % live_instances);
    sample.bytes.resize((is_preamble ? small_size : trial.size) - perf::fixed_sample_size);
  });
}

// Filters. The reader's filter passes one sample in `OneIn`, and both ends evaluate it.

template <std::uint32_t OneIn>
void write_filtered(Trial& trial) {
  const auto set_key = [](Sample& sample, std::uint64_t number) {
    sample.key = static_cast<std::uint32_t>(number % OneIn * 100);
  };
  write_stream<Sample, ContentFilter>(trial, set_key, OneIn);
}

template <std::uint32_t OneIn>
void read_filtered(Trial& trial) {
  Participant node{Udp{Range::localhost, trial.udp}};
  StreamReader<Sample, ContentFilter> reader{
      node, topic, {}, ContentFilter{"key BETWEEN %0 AND %1 AND number >= 0", {"0", "10"}}};
  reader.on_sample(
      [&trial, next = std::uint64_t{0}](const Sample& sample, const SampleInfo& /*info*/) mutable {
        trial.receive(sample, std::exchange(next, next + OneIn));
      });
  poll_to_end(trial, node);
}

// Many topics, which are written round-robin.

inline constexpr std::uint32_t live_topics = 1000;

inline void write_many_topics(Trial& trial) {
  Participant node{Udp{Range::localhost, trial.udp}};
  std::deque<StreamWriter<Sample>> writers;
  while (writers.size() < live_topics) writers.emplace_back(node, topic + std::to_string(writers.size()));
  poll_until(trial, node, [&] {
    return std::ranges::all_of(writers, [](const auto& writer) { return writer.matched() > 0; });
  });
  Sample sample = trial.make_sample();
  trial.expect(write_batches(trial, node, [&](std::uint64_t number) {
    return writers[number % live_topics].write(numbered(sample, number));
  }));
  poll_to_end(trial, node);
}

inline void read_many_topics(Trial& trial) {
  Participant node{Udp{Range::localhost, trial.udp}};
  std::deque<StreamReader<Sample>> readers;
  for (std::uint64_t index = 0; index < live_topics; ++index) {
    readers.emplace_back(node, topic + std::to_string(index))
        .on_sample([&trial, next = index](const Sample& sample, const SampleInfo& /*info*/) mutable {
          trial.receive(sample, std::exchange(next, next + live_topics));
        });
  }
  poll_to_end(trial, node);
}

}  // namespace ways
