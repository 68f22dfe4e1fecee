#pragma once

// What a writer tells a window about its stream to one reader. This layer knows no proxy, history or socket.

#include <compare>
#include <rtpskit/core/sequence_number.hpp>

namespace rtpskit::detail {

/// A place in a writer's stream: after all changes below `number`, and so many fragments of that change.
struct StreamPosition {
  std::uint64_t number = 0;
  std::uint64_t fragments = 0;

  static constexpr StreamPosition end() { return {UINT64_MAX, 0}; }
  friend constexpr auto operator<=>(const StreamPosition&, const StreamPosition&) = default;
};

struct StreamState {
  /// The reader has acknowledged every change up to this one.
  SequenceNumber acknowledged;
  /// Everything before this has been sent once.
  StreamPosition unsent;
  /// The writer expects an ACKNACK, for a change or for the match itself.
  bool has_unacked = false;
  /// The reader has requested changes that have yet to be retransmitted.
  bool has_requests = false;
  /// The reader has made the same request so often that retransmitting faster cannot help.
  bool is_stalled = false;
  /// Changes have been sent since the last HEARTBEAT that required an ACKNACK.
  bool has_unannounced = false;
};

}  // namespace rtpskit::detail
