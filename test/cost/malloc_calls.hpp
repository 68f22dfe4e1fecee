#pragma once

#include <cstddef>

namespace rtpskit::test {

/// How often this thread has asked the heap for memory. Asio does not always go through `operator new`.
std::size_t malloc_calls();

}  // namespace rtpskit::test
