#pragma once

// The ways in which implementations compute a key hash. The table of vendor quirks says which one a peer
// uses.

#include <cstdint>

namespace rtpskit::detail {

/// How an implementation computes a key hash. All serialize the key fields in big-endian order, and take the
/// MD5 if those could exceed 16 bytes. The forms differ only for a key with an 8-byte number that XCDR1 pads,
/// a collection that has a DHEADER, or member ids that are out of order.
enum class KeyHashForm : std::uint8_t {
  /// XCDR1, in the order of the member ids. This form names instances within rtpskit.
  xcdr1,
  /// XCDR2, in the order of the member ids (XTypes 1.3 §7.6.8).
  xcdr2,
  /// XCDR1, in the order of definition.
  fast_dds_2,
  /// As `xcdr2`, but the size of `fast_dds_2` decides whether the MD5 is taken.
  fast_dds_3,
  /// `xcdr1` or `xcdr2`, whichever the writer's samples are in.
  as_samples,
};

}  // namespace rtpskit::detail
