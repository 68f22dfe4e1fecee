#pragma once

#include <cstdint>

namespace rtpskit {

/// How a payload is encoded, with the ids of the DATA_REPRESENTATION QoS (XTypes 1.3 §7.6.3.1.1).
enum class Representation : std::uint8_t { xcdr1 = 0, xml = 1, xcdr2 = 2 };

}  // namespace rtpskit
