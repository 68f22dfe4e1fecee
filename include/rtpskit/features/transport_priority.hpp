#pragma once

// Marks a writer's datagrams by its TransportPriority. `FlowControl` orders the writers of a path by it.

#include <rtpskit/endpoint/writer_core.hpp>

namespace rtpskit::detail {

/// Every user's writer has it on a host.
struct TransportPriority {
  /// A DSCP has six bits (RFC 2474).
  static constexpr std::int32_t max_dscp = 63;

  template <class Traits>
  struct InWriter {
    InWriter(WriterHost host, const WriterOptions& options, TransportPriority /*settings*/) {
      host.endpoint().set_dscp(
          static_cast<std::uint8_t>(std::clamp<std::int32_t>(options.transport_priority, 0, max_dscp)));
    }
  };
};

}  // namespace rtpskit::detail
