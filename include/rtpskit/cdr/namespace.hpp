#pragma once

#include <rtpskit/core/bytes.hpp>

// The codecs are built on the helpers in `rtpskit::detail`. This shows those to `cdr` alone, and not to a
// program that uses the namespace `rtpskit`.

namespace rtpskit::cdr {
using namespace rtpskit::detail;

namespace detail {
using namespace rtpskit::detail;
}  // namespace detail
}  // namespace rtpskit::cdr
