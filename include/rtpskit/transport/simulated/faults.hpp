#pragma once

// The faults that a simulated network can inject, and what it shows a test of its traffic.

#include <rtpskit/transport/transport.hpp>

namespace rtpskit {

/// What the network does to each datagram, independently for each receiver. Probabilities run from 0 to 1.
struct Faults {
  /// The probability that a datagram is lost.
  double loss = 0;
  /// The time from sending to arrival.
  Duration delay = std::chrono::microseconds{100};
  /// The most that is added to the delay. The amount is uniformly distributed, so it also reorders.
  Duration jitter{};
  /// The probability that a datagram arrives twice.
  double duplication = 0;
  /// The probability that a datagram is held back by up to 1 ms plus four delays, so that later ones overtake
  /// it.
  double reordering = 0;
  /// The probability that a sender's next datagram is lost too, once one was. Losses then come in bursts.
  double burst = 0;
  /// The probability that the sender's socket is full, for the length of one delay. `send` then takes only
  /// part of a batch.
  double refusal = 0;
  /// The probability that a multicast datagram is lost, in addition to `loss`.
  double multicast_loss = 0;
  /// The rate at which each transport's datagrams leave, each with 42 bytes of Ethernet, IP and UDP headers.
  /// 0 means no limit.
  double bits_per_second = 0;
  /// A datagram that would wait longer than this to leave is dropped.
  Duration queue = std::chrono::milliseconds{20};

  /// Returns whether all probabilities are from 0 to 1, and no rate or duration is negative.
  bool is_valid() const {
    const auto is_chance = [](double chance) { return chance >= 0 && chance <= 1; };
    return std::ranges::all_of(std::array{loss, duplication, reordering, burst, refusal, multicast_loss},
                               is_chance) &&
           bits_per_second >= 0 && std::min({queue, delay, jitter}) >= Duration::zero();
  }
};

/// A datagram, as a tap or a filter sees it.
struct SimulatedDatagram {
  Instant time;         ///< When the tap saw it.
  Locator source;       ///< The sender's locator for user data.
  Locator destination;  ///< A unicast locator or a group.
  ByteView bytes;       ///< Borrowed until the callback returns.
  /// For the arrival tap, how long the datagram has waited to be read.
  Duration waited{};
};

/// The traffic that was sent, in which a multicast datagram counts once. Bytes are those of the UDP payload.
struct SimulatedTotals {
  std::uint64_t datagrams = 0;            ///< All datagrams.
  std::uint64_t bytes = 0;                ///< The bytes of all datagrams.
  std::uint64_t multicast_datagrams = 0;  ///< Those of `datagrams` that went to a group.
  std::uint64_t multicast_bytes = 0;      ///< The bytes of those.
};

}  // namespace rtpskit
