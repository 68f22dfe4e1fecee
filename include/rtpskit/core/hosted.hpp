#pragma once

#include <utility>

/// 1 under an operating system, which has a heap, threads and a standard error. Firmware leaves out all that
/// depends on it.
#if defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
#define RTPSKIT_HOSTED 1
#else
#define RTPSKIT_HOSTED 0
#endif

namespace rtpskit {

inline constexpr bool is_hosted = RTPSKIT_HOSTED != 0;

namespace detail {

/// A member that firmware does not have. Declare it `[[no_unique_address]]`, and use it only under
/// `if constexpr (is_hosted)`: any other use does not link there.
template <class T>
class HostOnly {
 public:
#if RTPSKIT_HOSTED
  HostOnly() = default;
  explicit HostOnly(T value) : value_{std::move(value)} {}

  T& operator*() { return value_; }
  const T& operator*() const { return value_; }
#else
  HostOnly() = default;
  explicit HostOnly(const T& /*value*/) {}

  T& operator*();
  const T& operator*() const;
#endif
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }

#if RTPSKIT_HOSTED
 private:
  T value_{};
#endif
};

}  // namespace detail
}  // namespace rtpskit
