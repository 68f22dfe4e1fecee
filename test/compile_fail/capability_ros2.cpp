// expect: membership.hpp ... add `features`
// expect: service.hpp ... add `status_callbacks`
// expect: client.hpp ... add `status_callbacks`
#define RTPSKIT_CAPABILITIES peer
#include <rtpskit/ros2.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Count {
  std::uint32_t value;
};
BOOST_DESCRIBE_STRUCT(Count, (), (value))

struct Echo {
  using Request = Count;
  using Response = Count;
};

static_assert(sizeof(ros2::Context<Simulated, FixedConfig<>>) > 0);
static_assert(sizeof(ros2::Service<Echo, Fixed<>, Simulated>) > 0);
static_assert(sizeof(ros2::Client<Echo, Fixed<>, Simulated>) > 0);
