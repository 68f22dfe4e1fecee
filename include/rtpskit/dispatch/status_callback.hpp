#pragma once

// The callbacks for matches, mismatches and discovery, which exist only with `Capability::status_callbacks`.

#include <rtpskit/core/callback.hpp>
#include <rtpskit/core/capabilities.hpp>
#include <type_traits>

namespace rtpskit::detail {

/// Stands for a callback that the program cannot set. It is always empty, so each call of it is dropped.
template <class... Arguments>
struct AbsentCallback {
  /// With a trivial constructor, clang 16 crashes on an aggregate that begins with such a member.
  constexpr AbsentCallback() {}  // NOLINT(modernize-use-equals-default)

  template <bool MayAllocate, class Function>
  void assign(Function /*function*/) {
    static_assert(std::is_null_pointer_v<Function>,
                  "this program has no status callbacks: add `status_callbacks` to RTPSKIT_CAPABILITIES");
  }

  explicit constexpr operator bool() const { return false; }
  [[gnu::always_inline]] void operator()(Arguments... /*arguments*/) const {}

  /// Lets code that is no template name the callback. Any use of that does not link.
  operator Callback<Arguments...>&();
};

template <class... Arguments>
using StatusCallback = std::conditional_t<enabled<Capability::status_callbacks>, Callback<Arguments...>,
                                          AbsentCallback<Arguments...>>;

}  // namespace rtpskit::detail
