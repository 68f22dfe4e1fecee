#pragma once

// Assertions of the library's own invariants.

#include <rtpskit/core/log.hpp>

#define RTPSKIT_TEXT_OF(tokens) #tokens
#define RTPSKIT_EXPANDED_TEXT_OF(tokens) RTPSKIT_TEXT_OF(tokens)

/// States an invariant of rtpskit's own code, which no input and no use of the API can break. It is checked
/// only where `RTPSKIT_ASSERTIONS` is defined, as it is in the tests. Elsewhere it is compiled, but never
/// evaluated.
#ifdef RTPSKIT_ASSERTIONS
#define RTPSKIT_ASSERT(...) \
  ((__VA_ARGS__)            \
       ? void()             \
       : ::rtpskit::detail::fail(__FILE__ ":" RTPSKIT_EXPANDED_TEXT_OF(__LINE__) ": " #__VA_ARGS__))
#else
#define RTPSKIT_ASSERT(...) void(sizeof(static_cast<bool>(__VA_ARGS__)))
#endif
