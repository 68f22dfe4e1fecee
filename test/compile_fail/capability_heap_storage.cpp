// expect: add `heap` to RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES peer
#include <rtpskit/core/storage.hpp>

rtpskit::Heap::Slots<int, 1> slots;
