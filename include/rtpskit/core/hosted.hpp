#pragma once

/// 1 under an operating system, which has a heap, threads and a standard error. Firmware leaves out all that
/// depends on it.
#if defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
#define RTPSKIT_HOSTED 1
#else
#define RTPSKIT_HOSTED 0
#endif

namespace rtpskit {

inline constexpr bool is_hosted = RTPSKIT_HOSTED != 0;

}  // namespace rtpskit
