#pragma once

// The variants of CDR that implementations write. The table of vendor quirks says which one a peer uses.

#include <cstdint>

namespace rtpskit {

/// An implementation's reading of XTypes. They differ in a few places, and a payload does not say which it
/// uses.
enum class CdrDialect : std::uint8_t {
  /// XTypes 1.3, but with the XCDR1 members of a mutable struct padded to 4 bytes, as Connext needs.
  standard,
  /// Fast CDR 2. In XCDR2 a collection of enums or bitmasks has no DHEADER, nor has a map with primitive
  /// values. In XCDR1 a member is not padded,
  /// and a long header has the member's must-understand flag in its first word.
  fast_cdr,
  /// Cyclone DDS 11. In XCDR1, alignment after a member header's value counts from where it did before. A
  /// `RosWString` has the form of XTypes.
  cyclone,
};

}  // namespace rtpskit
