// expect: add `heap` to RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES peer
#include <rtpskit/core/callback.hpp>

void set(rtpskit::detail::Callback<>& callback) {
  callback.assign<true>([large = std::array<char, 64>{}] { (void)large; });
}
