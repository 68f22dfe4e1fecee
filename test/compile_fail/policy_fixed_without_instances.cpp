// expect: set Capacity::instances
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Pose {
  std::uint32_t robot;
};
BOOST_DESCRIBE_STRUCT(Pose, (), (robot))
template <>
struct rtpskit::Topic<Pose> {
  using key = Key<&Pose::robot>;
};

static_assert(sizeof(Writer<Pose, KeepLast<1, Fixed<>>, Reliable, Simulated>) > 0);
