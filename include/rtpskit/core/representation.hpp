#pragma once

// The data representations of XTypes.

#include <cstdint>

namespace rtpskit {

/// How a payload is encoded, with the ids of the DATA_REPRESENTATION QoS (XTypes 1.3 §7.6.3.1.1).
enum class Representation : std::uint8_t {
  xcdr1 = 0,  ///< Classic CDR, and version 1 of extended CDR.
  xml = 1,    ///< XML. A peer may announce it, but rtpskit neither writes nor reads it.
  xcdr2 = 2,  ///< Version 2 of extended CDR.
};

}  // namespace rtpskit
