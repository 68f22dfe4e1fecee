// expect: add `other_vendors` to RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES peer
#include <rtpskit/core/vendor_quirks.hpp>

const rtpskit::detail::VendorQuirks& row() { return rtpskit::quirks::embedded_rtps; }
