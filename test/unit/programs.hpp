#pragma once

// The fixture for programs that sleep, block, burst and exit, on virtual time.

#include <optional>
#include "catch.hpp"
#include "samples.hpp"

/// A writer's program that runs as a process of its own, and a reader's, with a stock kernel's socket
/// buffers.
struct Programs {
  static constexpr std::size_t stock_buffer = 2 * 212'992;

  Programs() {
    set_log_handler([this](LogLevel /*level*/, std::string_view line) { log.emplace_back(line); });
  }
  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs() { set_log_handler(nullptr); }

  Simulated transport(bool own_process) {
    return Simulated{network, {.own_process = own_process, .receive_buffer_size = stock_buffer}};
  }

  template <class... Endpoints>
  void await_match(const Endpoints&... endpoints) {
    REQUIRE(network.run_until([&] { return ((endpoints.matched() > 0) && ...); }, 5s));
    network.run_for(1s);
  }

  /// The writer's program sleeps, and its loop does not run.
  void sleep(Duration duration) { a->transport().sleep_for(duration); }

  bool has_logged(std::string_view text) const {
    return std::ranges::any_of(log,
                               [&](const std::string& line) { return line.find(text) != std::string::npos; });
  }

  std::vector<std::string> log;
  SimulatedNetwork network;
  std::optional<Node> a{std::in_place, transport(true)};
  Node b{transport(false)};
  Ipv4Address writing_host = a->transport().host();
  Ipv4Address reading_host = b.transport().host();
};

template <class AnyWriter>
void write_blobs(AnyWriter& writer, std::size_t count, std::size_t size) {
  const Blob blob = make_blob(size);
  for (std::size_t i = 0; i < count; ++i) REQUIRE(writer.write(blob));
}

/// Runs `work` inside a handler of that writer's loop, after one write of its own.
template <class AnyWriter, class Sample, class Work>
void in_handler(AnyWriter& writer, const Sample& first, Work work) {
  writer.async_write(first, [work](Result<SequenceNumber> /*written*/) mutable { work(); });
}
