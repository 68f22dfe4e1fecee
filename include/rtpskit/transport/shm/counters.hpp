#pragma once

// The counters of the shared-memory path.

#include <cstdint>

namespace rtpskit {

/// What a `Udp` transport has passed through shared memory, and what it could not.
struct SharedMemoryCounters {
  std::uint64_t sent = 0;               ///< Datagrams that were put in shared memory.
  std::uint64_t received = 0;           ///< Datagrams that were taken from it.
  std::uint64_t sent_by_reference = 0;  ///< Those of `sent` that referred to a large sample in the pool.
  /// Datagrams that were dropped, because their receiver had left too much unread, or had gone.
  std::uint64_t overflows = 0;
  /// Large samples that were sent in fragments, because the pool was full or the system refused memory.
  std::uint64_t pool_fallbacks = 0;
  /// Connections with rtpskit participants of this host that were refused or broken off, so that UDP is used.
  std::uint64_t udp_fallbacks = 0;
};

}  // namespace rtpskit
