#pragma once

#include <cstddef>
#include <rtpskit/core/guid.hpp>

namespace rtpskit {

/// What flow control has to know of a vendor's readers, and cannot learn from their answers in time.
struct ReaderHabits {
  /// Bytes that its socket holds, with the defaults of that vendor and of Linux. An overflow costs Cyclone
  /// DDS 100 ms, before which it repeats no request. Ours is repaired in a round trip, so it needs no such
  /// care.
  std::uint32_t buffer = 96 * 1024;
  /// It answers each HEARTBEAT at once, and the answer shows how far it has come. Others end their sets at a
  /// hole, leave out changes that they have in part, and give one answer for several HEARTBEATs.
  bool tells_all = false;
  /// The first HEARTBEAT starts a timer, 5 ms by default, and the answer tells how things are at its end.
  bool answers_on_timer = false;
  /// It holds back a request that overlaps its last, so one answer stands for many HEARTBEATs.
  bool delays_requests = false;
  /// Otherwise it requests fragments only of a change that a HEARTBEAT names, and then all that it lacks.
  bool heeds_heartbeat_frag = true;

  static constexpr ReaderHabits of(VendorId vendor) {
    switch (vendor) {
      case VendorId::unknown:
        return {.buffer = UINT32_MAX / 2, .tells_all = true};
      case VendorId::cyclone_dds:
        return {.buffer = 192 * 1024, .delays_requests = true};
      case VendorId::fast_dds:
        return {.answers_on_timer = true, .heeds_heartbeat_frag = false};
      default:
        return {};
    }
  }
};

}  // namespace rtpskit
