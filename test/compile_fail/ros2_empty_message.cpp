// expect: structure_needs_at_least_one_member
#include <rtpskit/ros2/membership.hpp>

struct Empty {};
BOOST_DESCRIBE_STRUCT(Empty, (), ())
template <>
struct rtpskit::Topic<Empty> {
  static constexpr auto type_name = "std_msgs::msg::dds_::Empty_";
};

auto entry = rtpskit::ros2::detail::interface_of<Empty>();
