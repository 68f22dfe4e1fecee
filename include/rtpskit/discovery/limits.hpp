#pragma once

#include <rtpskit/core/time.hpp>
#include <rtpskit/qos/matching.hpp>

namespace rtpskit {

/// What other participants can make discovery hold and send. What passes a limit is refused and counted.
/// Fixed storage is bounded by its capacities instead, and uses only the last two.
struct DiscoveryLimits {
  std::size_t participants = 4096;
  /// Remote ones, in all and of one participant.
  std::size_t endpoints = 200'000;
  std::size_t endpoints_per_participant = 100'000;
  /// For all the announcements that are remembered.
  std::size_t remembered_bytes = std::size_t{64} << 20U;
  /// In one announcement.
  std::size_t announcement_bytes = std::size_t{1} << 20U;
  std::size_t locators = 256;
  /// Of a topic or type. It cannot be raised.
  std::size_t name_bytes = detail::max_name_size;
  /// A longer lease counts as this long, so that the dead do not stay for ever.
  Duration lease = std::chrono::hours{1};
  /// How many bytes a participant that has not answered is sent for each byte of its announcements.
  /// `unlimited` believes every locator, for networks that translate addresses.
  std::size_t amplification = 8;

  constexpr bool believes_locators() const { return amplification == unlimited; }
};

namespace detail {

/// The last quarter of a limit is kept for endpoints on topics of our own.
constexpr std::size_t share_of(std::size_t limit, bool is_needed) {
  return is_needed ? limit : limit - limit / 4;
}

}  // namespace detail
}  // namespace rtpskit
