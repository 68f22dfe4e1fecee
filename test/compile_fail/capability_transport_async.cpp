// expect: add `async_calls` to RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES peer | closing
#include <rtpskit/transport/simulated.hpp>

void start(rtpskit::Simulated& transport, rtpskit::detail::WaitList& list) {
  transport.async_retry<void>(
      list, [] { return std::optional<rtpskit::Result<>>{}; }, [](rtpskit::Result<>) {});
}
