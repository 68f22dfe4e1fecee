#pragma once

#include <rtpskit/core/bytes.hpp>

// Within `ros2`, the name `detail` hides `rtpskit::detail`. This makes it find the members of both.

namespace rtpskit::ros2::detail {
using namespace rtpskit::detail;
}  // namespace rtpskit::ros2::detail
