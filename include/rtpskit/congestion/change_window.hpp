#pragma once

// The simple alternative to `CongestionController`: a fixed number of changes may be sent for each ACKNACK.
// It takes two bytes for each reader, which suits discovery's many readers and firmware's small histories.

#include <rtpskit/congestion/stream_state.hpp>
#include <rtpskit/core/time.hpp>
#include <rtpskit/core/vendor_quirks.hpp>

namespace rtpskit::detail {

class Path;

class ChangeWindow {
 public:
  static constexpr bool is_adaptive = false;
  struct Settings {
    /// 0 is no limit.
    std::uint8_t changes = 0;
  };

  ChangeWindow() = default;
  ChangeWindow(const VendorQuirks& /*reader*/, Settings settings, Path* /*shared*/ = nullptr)
      : size_{settings.changes} {}

  /// With a limit, each burst ends in a request for an acknowledgement, since only that opens the window.
  bool is_limited() const { return size_ > 0; }
  bool admits(SequenceNumber /*number*/, SequenceNumber /*acknowledged*/) const {
    return !is_limited() || sent_ != size_;
  }

  bool wants_ack(const StreamState& stream, bool history_needs_one) const {
    return history_needs_one || (is_limited() && stream.has_unannounced);
  }

  void on_change_sent() { ++sent_; }
  void on_acknack() { sent_ = 0; }

  // The calls of a `CongestionController` that need a clock or a count of bytes, neither of which this has.
  static void begin_sending(const StreamState& /*stream*/, std::size_t /*datagram_size*/, Instant /*now*/) {}
  static Instant probe_time(const StreamState& /*stream*/, Duration /*heartbeat_period*/) { return never; }
  static constexpr bool may_be_time_to_probe(Duration /*heartbeat_period*/, Instant /*now*/) { return false; }
  static void on_probe() {}
  static void on_all_sent() {}
  static void leave_path() {}
  static bool waits_for_other_streams() { return false; }
  static std::size_t take_probe_allowance(Instant /*now*/) { return 0; }
  static bool delays_final_heartbeat() { return false; }
  static void on_ack_request(StreamPosition /*position*/, Instant /*now*/) {}
  static Instant on_window_limited(const StreamState& /*stream*/, bool /*awaits_multicast*/,
                                   Instant /*now*/) {
    return never;
  }

 private:
  std::uint8_t size_ = 0;
  /// Changes since the last ACKNACK.
  std::uint8_t sent_ = 0;
};

}  // namespace rtpskit::detail
