#pragma once

// The bounds on discovery. Announcements are not authenticated, so any host in range can send any number.

#include <rtpskit/core/time.hpp>
#include <rtpskit/qos/matching.hpp>

namespace rtpskit {

/// What other participants can make discovery hold and send. What passes a limit is refused and counted.
/// Fixed storage is bounded by its capacities instead, and uses only the last two.
struct DiscoveryLimits {
  /// Remote participants.
  std::size_t participants = 4096;
  /// Remote endpoints in all.
  std::size_t endpoints = 200'000;
  /// The endpoints of one remote participant.
  std::size_t endpoints_per_participant = 100'000;
  /// The size of all the announcements that are remembered.
  std::size_t remembered_bytes = std::size_t{64} << 20U;
  /// The size of one announcement.
  std::size_t announcement_bytes = std::size_t{1} << 20U;
  /// The locators in one announcement.
  std::size_t locators = 256;
  /// The length of the name of a topic or type. It cannot be raised.
  std::size_t name_bytes = detail::max_name_size;
  /// A longer lease counts as this long, so that the dead do not stay for ever.
  Duration lease = std::chrono::hours{1};
  /// How many bytes a participant that has not answered is sent for each byte of its announcements.
  /// `unlimited` believes every locator, for networks that translate addresses.
  std::size_t amplification = 8;
};

namespace detail {

/// The `DiscoveryLimits` that apply to any storage.
struct PeerLimits {
  Duration lease;
  std::size_t amplification;

  /// Whether locators are used as announced, without validating the peer's address first.
  constexpr bool believes_locators() const { return amplification == unlimited; }
};

}  // namespace detail
}  // namespace rtpskit
