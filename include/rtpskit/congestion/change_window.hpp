#pragma once

// The simple alternative to `CongestionController`: a fixed number of changes may be sent for each ACKNACK.
// It takes two bytes for each reader, which suits discovery's many readers and firmware's small histories.

#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/core/vendor_quirks.hpp>

namespace rtpskit::detail {

class ChangeWindow {
 public:
  static constexpr bool is_adaptive = false;
  struct Settings {
    /// 0 is no limit.
    std::uint8_t changes = 0;
  };

  ChangeWindow() = default;
  ChangeWindow(const VendorQuirks& /*reader*/, Settings settings) : size_{settings.changes} {}

  /// With a limit, each burst ends in a request for an acknowledgement, since only that opens the window.
  bool is_limited() const { return size_ > 0; }
  bool admits(SequenceNumber /*number*/, SequenceNumber /*acknowledged*/) const {
    return !is_limited() || sent_ != size_;
  }

  void on_change_sent() { ++sent_; }
  void on_acknack() { sent_ = 0; }

 private:
  std::uint8_t size_ = 0;
  /// Changes since the last ACKNACK.
  std::uint8_t sent_ = 0;
};

}  // namespace rtpskit::detail
