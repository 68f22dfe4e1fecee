#pragma once

// What the shared-memory path needs to know of the UDP transport that it is part of.

#include <atomic>
#include <optional>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/locator.hpp>

namespace rtpskit::detail::shm {

class LocalHost {
 public:
  /// The source that a datagram of ours would have at that locator. Empty unless that is on this host and in
  /// range.
  virtual std::optional<Locator> source_towards(const Locator& destination) const = 0;

  virtual const UniqueId& unique_id() const = 0;

  /// Counts the forks of this process, and is never destroyed.
  virtual const std::atomic<std::uint64_t>& forks() const = 0;

 protected:
  ~LocalHost() = default;
};

}  // namespace rtpskit::detail::shm
