#pragma once

// What the outbox asks and tells of the paths that may drop large datagrams. Discovery implements it.

#include <rtpskit/reliability/proxy.hpp>

namespace rtpskit::detail {

class DatagramSizes {
 public:
  /// A datagram above this is about as large as a small path carries, or larger.
  static constexpr std::size_t large_datagram = small_datagram_size - 32;

  /// Whether that participant must be sent no more than `small_datagram_size`.
  virtual bool is_small(const GuidPrefix& prefix) = 0;
  /// That participant is being sent a large datagram.
  virtual void on_large_datagram(const GuidPrefix& prefix) = 0;

 protected:
  ~DatagramSizes() = default;
};

}  // namespace rtpskit::detail
