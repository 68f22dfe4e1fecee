#include <rtpskit/transport/port_mapping.hpp>
#include "catch.hpp"

using namespace rtpskit;

TEST_CASE("the default port formula gives the well-known ports") {
  const PortMapping ports;
  CHECK(ports.metatraffic_multicast(0) == 7400);
  CHECK(ports.user_multicast(0) == 7401);
  CHECK(ports.metatraffic_unicast(0, 0) == 7410);
  CHECK(ports.user_unicast(0, 0) == 7411);
  CHECK(ports.metatraffic_unicast(1, 3) == 7666);
}

TEST_CASE("the port formula has no port past 65535, and none that is zero") {
  const PortMapping ports;
  CHECK(ports.user_unicast(232, 62) == 65535);
  CHECK(!ports.metatraffic_unicast(232, 63));
  CHECK(!ports.metatraffic_multicast(233));
  CHECK(!ports.user_unicast(0xffffffff, 0xffffffff));
  CHECK(!PortMapping{.port_base = 0}.metatraffic_multicast(0));
}

TEST_CASE("every term of the port formula can be set") {
  const PortMapping ports{
      .port_base = 20000, .domain_gain = 100, .participant_gain = 4, .d0 = 1, .d1 = 20, .d2 = 2, .d3 = 22};
  CHECK(ports.metatraffic_multicast(2) == 20201);
  CHECK(ports.user_multicast(2) == 20202);
  CHECK(ports.metatraffic_unicast(2, 3) == 20232);
  CHECK(ports.user_unicast(2, 3) == 20234);
}
