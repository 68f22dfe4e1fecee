#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <rtpskit/core/bytes.hpp>

namespace rtpskit {

/// Bounds the bytes that one reader has not acknowledged, so that a fast writer does not overflow the queues
/// on the way. It grows while nothing is lost, and halves when something is.
class SendWindow {
 public:
  bool is_open() const { return in_flight_ < size_; }

  /// Asking four times in a window keeps it from closing while an answer travels.
  bool wants_acknowledgement() const { return since_asked_ >= size_ / 4; }
  void asked() { since_asked_ = 0; }

  void sent(std::size_t bytes) {
    const auto counted = static_cast<std::uint32_t>(std::min<std::size_t>(bytes, max_size));
    in_flight_ += std::min(counted, 2 * max_size - in_flight_);
    since_asked_ += std::min(counted, max_size - since_asked_);
  }

  /// `settled` of the `outstanding` changes need no longer be counted. They are taken to be of equal size,
  /// which needs no state for each, and is exact again whenever all are settled.
  void acknowledged(std::uint64_t settled, std::uint64_t outstanding, bool with_loss) {
    const bool was_limiting = in_flight_ >= size_ / 2;
    const auto freed = static_cast<std::uint32_t>(
        settled >= outstanding ? in_flight_
                               : quotient(std::uint64_t{in_flight_} * capped(settled), capped(outstanding)));
    in_flight_ -= freed;
    if (with_loss) {
      size_ = std::max(size_ / 2, min_size);
    } else if (was_limiting) {
      size_ = std::min(size_ + freed / 8, max_size);
    }
  }

 private:
  static constexpr std::uint32_t min_size = 64 * 1024;
  static constexpr std::uint32_t max_size = 1024 * 1024;

  static std::uint32_t capped(std::uint64_t count) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, 0xffffffff));
  }

  std::uint32_t size_ = min_size;
  std::uint32_t in_flight_ = 0;
  std::uint32_t since_asked_ = 0;
};

}  // namespace rtpskit
