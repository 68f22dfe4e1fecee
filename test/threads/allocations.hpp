#pragma once

#include <cstddef>

namespace rtpskit::test {

/// How often this thread has called `operator new` or `operator delete`.
std::size_t heap_calls();

}  // namespace rtpskit::test
