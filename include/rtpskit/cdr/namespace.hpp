#pragma once

// Makes the helpers of `rtpskit::detail` visible in `rtpskit::cdr`, whose codecs are built on them. A program
// that uses the namespace `rtpskit` does not see them.

#include <rtpskit/core/bytes.hpp>

namespace rtpskit::cdr {
using namespace rtpskit::detail;

namespace detail {
using namespace rtpskit::detail;
}  // namespace detail
}  // namespace rtpskit::cdr
