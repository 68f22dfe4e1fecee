#pragma once

// Marks a writer's datagrams by its TransportPriority. `FlowControl` orders the writers of a path by it.

#include <rtpskit/endpoint/writer_core.hpp>

namespace rtpskit::detail {

/// Every user's writer has it on a host.
struct TransportPriority {
  /// A DSCP has six bits (RFC 2474).
  static constexpr std::int32_t max_dscp = 63;
  /// Networks may serve a lower DSCP after unmarked traffic: 1 is Lower Effort (RFC 8622), and Wi-Fi commonly
  /// puts 8 to 23 in its background queue.
  static constexpr std::int32_t min_dscp = 24;

  template <class Traits>
  struct InWriter {
    InWriter(WriterHost host, const WriterOptions& options, TransportPriority /*settings*/) {
      const std::int32_t priority = options.transport_priority;
      if (priority >= min_dscp)
        host.endpoint().set_dscp(static_cast<std::uint8_t>(std::min(priority, max_dscp)));
    }
  };
};

}  // namespace rtpskit::detail
