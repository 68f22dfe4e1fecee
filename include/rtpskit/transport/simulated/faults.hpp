#pragma once

#include <rtpskit/transport/transport.hpp>

// What a simulated network does to datagrams, and shows of them.

namespace rtpskit {

/// What the network does to each datagram, for each receiver on its own. Chances run from 0 to 1.
struct Faults {
  double loss = 0;
  Duration delay = std::chrono::microseconds{100};
  /// Up to this much is added to the delay, evenly spread, so it reorders too.
  Duration jitter{};
  double duplication = 0;
  /// The chance of being held back by up to 1 ms plus four delays, which lets later datagrams overtake.
  double reordering = 0;
  /// The chance that a sender's next datagram is lost too, once one was. Losses then come in bursts.
  double burst = 0;
  /// The chance that the sender's socket is full just then, for one delay. So `send` takes part of a batch.
  double refusal = 0;
  /// The chance that a multicast datagram is lost, on top of `loss`.
  double multicast_loss = 0;
  /// At which each transport's datagrams leave, with 42 bytes of headers each. 0 is no limit.
  double bits_per_second = 0;
  /// A datagram that would wait longer than this to leave is dropped.
  Duration queue = std::chrono::milliseconds{20};

  bool is_valid() const {
    const auto is_chance = [](double chance) { return chance >= 0 && chance <= 1; };
    return std::ranges::all_of(std::array{loss, duplication, reordering, burst, refusal, multicast_loss},
                               is_chance) &&
           bits_per_second >= 0 && std::min({queue, delay, jitter}) >= Duration::zero();
  }
};

struct SimulatedDatagram {
  Instant time;
  Locator source;
  Locator destination;
  ByteView bytes;  ///< Borrowed until the callback returns.
  /// For the arrival tap: how long it has waited to be read.
  Duration waited{};
};

/// What the tap has seen, so a multicast datagram counts once. Bytes are UDP payload.
struct SimulatedTotals {
  std::uint64_t datagrams = 0;
  std::uint64_t bytes = 0;
  std::uint64_t multicast_datagrams = 0;  ///< Those of `datagrams` that went to a group.
  std::uint64_t multicast_bytes = 0;
};

}  // namespace rtpskit
