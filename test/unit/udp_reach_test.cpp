#include <rtpskit/discovery/locator_selector.hpp>
#include <rtpskit/transport/udp/locators.hpp>
#include "catch.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;

namespace {

udp::Ip ip(std::uint32_t number) { return {0, number}; }

udp::Interface interface(const char* name, std::uint32_t index, Ipv4Address address, unsigned bits,
                         std::size_t mtu = 1500) {
  const bool loopback = address[0] == 127;
  const udp::Ip own = udp::Ip::of(Locator::udp_v4(address, 0));
  return {name, index, own, udp::Network::of(own, LocatorKind::udp_v4, bits), mtu, loopback, !loopback};
}

udp::AddressFilter reach(Range range, const UdpOptions& options = {}) {
  return {range,
          options,
          {interface("lo", 1, loopback_address, 8, 65536), interface("eth0", 2, {10, 0, 0, 1}, 24),
           interface("eth0", 2, {10, 0, 5, 1}, 24), interface("br0", 3, {172, 17, 0, 1}, 16, 1400)}};
}

Locator at6(const std::string& text, std::uint32_t scope = 0) {
  Locator parsed;
  REQUIRE(::inet_pton(AF_INET6, text.c_str(), parsed.address.data()) == 1);
  return udp::Ip::of(parsed).on(scope).at(LocatorKind::udp_v6, 7411);
}

udp::AddressFilter reach6(const UdpOptions& options = {.ipv6 = true}) {
  const auto with = [](const char* name, std::uint32_t index, const char* address) {
    const udp::Ip own = udp::Ip::of(at6(address, index));
    return udp::Interface{
        name, index,      own,       udp::Network::of(own, LocatorKind::udp_v6, index == 1 ? 128 : 64),
        1500, index == 1, index != 1};
  };
  return {Range::subnet,
          options,
          {with("lo", 1, "::1"), with("eth0", 2, "fe80::1"), with("eth0", 2, "fd00::1"),
           with("wlan0", 3, "fe80::3")}};
}

Locator at(Ipv4Address address) { return Locator::udp_v4(address, 7411); }

std::optional<Locator> pick(const udp::AddressFilter& rule, const std::vector<Locator>& announced,
                            Ipv4Address source) {
  return rule.select(announced, Locator::udp_v4(source, 50000));
}

}  // namespace

TEST_CASE("localhost range is this host alone") {
  const auto rule = reach(Range::localhost);
  CHECK(rule.loopback_only());
  CHECK(rule.announced() == std::vector<udp::Ip>{ip(0x7f000001)});
  CHECK(rule.multicast_interfaces().empty());
  CHECK(rule.mtu() == 1500);
  CHECK(rule.may_unicast(at(loopback_address)));
  CHECK(rule.may_unicast(at({10, 0, 0, 1})));
  CHECK(!rule.may_unicast(at({10, 0, 0, 2})));
  CHECK(!rule.hears(ip(0x0a000002)));
}

TEST_CASE("localhost range seeks programs at each address of this host, and at no other") {
  auto rule = reach(Range::localhost);
  udp::Locators locators{rule, {}, {0, 7410, 7411}};
  rule.set_interfaces({interface("lo", 1, loopback_address, 8), interface("eth0", 2, {10, 0, 0, 7}, 24)});
  locators.update();
  const Locator real = Locator::udp_v4({10, 0, 0, 7}, 7410);
  REQUIRE(locators.probed_hosts().size() == 2);
  CHECK(locators.probed_hosts()[1].first == real);
  CHECK(is_among(real.with_port(7400), locators.list().announce_to) == udp::shares_loopback_multicast);
  CHECK(!rule.may_unicast(at({10, 0, 0, 1})));
}

TEST_CASE("subnet range adds the links, and announces real addresses only") {
  const auto rule = reach(Range::subnet);
  CHECK(rule.announced() == std::vector<udp::Ip>{ip(0x0a000001), ip(0x0a000501), ip(0xac110001)});
  CHECK(rule.multicast_interfaces().size() == 3);
  CHECK(rule.mtu() == 1400);
  CHECK(rule.may_unicast(at({10, 0, 0, 2})));
  CHECK(rule.may_unicast(at({172, 17, 0, 255})));
  CHECK(!rule.may_unicast(at({10, 0, 1, 2})));
  CHECK(rule.hears(ip(0x7f000001)));
  CHECK(!rule.hears(ip(0x0a000102)));
}

TEST_CASE("interfaces that share an address get multicast once") {
  const udp::AddressFilter rule{
      Range::subnet, {}, {interface("tap0", 2, {10, 0, 0, 1}, 24), interface("tap1", 3, {10, 0, 0, 1}, 24)}};
  CHECK(rule.multicast_interfaces().size() == 1);
}

TEST_CASE("no range holds broadcast, multicast or unusable locators") {
  const auto rule = reach(Range::subnet, {.networks = {"0.0.0.0/0", "10.9.0.0/16"}});
  CHECK(rule.may_unicast(at({192, 0, 2, 1})));
  for (const Ipv4Address address : std::vector<Ipv4Address>{{0, 0, 0, 0},
                                                            {10, 0, 0, 255},
                                                            {10, 9, 255, 255},
                                                            {127, 255, 255, 255},
                                                            {224, 0, 0, 1},
                                                            {255, 255, 255, 255}}) {
    CHECK(!rule.may_unicast(at(address)));
    CHECK(!pick(rule, {at(address)}, {10, 0, 0, 2}));
  }
  CHECK(!rule.may_unicast(Locator::udp_v4({10, 0, 0, 2}, 0)));
  CHECK(!rule.may_unicast({LocatorKind::udp_v6, 7411, at({10, 0, 0, 2}).address}));
}

TEST_CASE("peers and routed networks widen the range by no more than themselves") {
  const auto rule =
      reach(Range::localhost, {.peers = {"10.0.0.7", "10.0.0.7", "127.0.0.1"}, .networks = {"10.8.0.0/16"}});
  CHECK(!rule.loopback_only());
  CHECK(rule.multicast_interfaces().empty());
  CHECK(rule.probed_hosts() == std::vector<udp::Ip>{ip(0x7f000001), ip(0x0a000007)});
  CHECK(rule.hears(ip(0x0a000007)));
  CHECK(rule.hears(ip(0x0a080909)));
  CHECK(!rule.hears(ip(0x0a000008)));
  CHECK(reach(Range::localhost, {.peers = {"10.0.0.1"}}).loopback_only());
  CHECK_THROWS_AS(reach(Range::subnet, {.peers = {"10.0.0.255"}}), std::invalid_argument);
  for (const char* bad : {"", "10.0.0.0", "10.0.0/8", "10.0.0.0/", "10.0.0.0/8x", "10.0.0.0/-1"}) {
    CHECK_THROWS_AS(reach(Range::subnet, {.networks = {bad}}), std::invalid_argument);
  }
}

TEST_CASE("named interfaces narrow the subnet range") {
  const auto rule = reach(Range::subnet, {.interfaces = {"eth0"}});
  CHECK(rule.announced() == std::vector<udp::Ip>{ip(0x0a000001), ip(0x0a000501)});
  CHECK(rule.mtu() == 1500);
  CHECK(!rule.hears(ip(0xac110002)));
}

TEST_CASE("select prefers the source, then its network, then anything in range") {
  const auto rule = reach(Range::subnet);
  const Ipv4Address source{10, 0, 0, 2};
  CHECK(pick(rule, {at({172, 17, 0, 2}), at({10, 0, 0, 3}), at(source)}, source) == at(source));
  CHECK(pick(rule, {at({172, 17, 0, 2}), at({10, 0, 0, 3})}, source) == at({10, 0, 0, 3}));
  CHECK(pick(rule, {at({192, 0, 2, 1}), at({172, 17, 0, 2})}, source) == at({172, 17, 0, 2}));
  CHECK(!pick(rule, {at({192, 0, 2, 1})}, source));
  CHECK(!pick(rule, {at({10, 0, 0, 3})}, {192, 0, 2, 1}));
}

TEST_CASE("this host's addresses count only from this host") {
  const auto subnet = reach(Range::subnet);
  CHECK(!pick(subnet, {at(loopback_address), at({172, 17, 0, 1})}, {10, 0, 0, 2}));
  CHECK(pick(subnet, {at(loopback_address)}, {10, 0, 0, 1}) == at(loopback_address));
  const auto localhost = reach(Range::localhost);
  CHECK(pick(localhost, {at({10, 0, 0, 1})}, loopback_address) == at(loopback_address));
  CHECK(pick(localhost, {at({10, 0, 0, 1})}, {10, 0, 0, 1}) == at({10, 0, 0, 1}));
  CHECK(!pick(localhost, {at({10, 0, 0, 2})}, loopback_address));
}

TEST_CASE("a host behind a bridge may name a port of this host, as its last resort") {
  udp::Interface bridge = interface("docker0", 3, {172, 17, 0, 1}, 16);
  bridge.bridge = true;
  const udp::AddressFilter rule{
      Range::subnet,
      {},
      {interface("lo", 1, loopback_address, 8), interface("eth0", 2, {10, 0, 0, 1}, 24), bridge}};
  const Ipv4Address container{172, 17, 0, 2};
  CHECK(pick(rule, {at({10, 0, 0, 1})}, container) == at({10, 0, 0, 1}));
  CHECK(pick(rule, {at({10, 0, 0, 1}), at({172, 17, 0, 3})}, container) == at({172, 17, 0, 3}));
  CHECK(!pick(rule, {at(loopback_address)}, container));
  CHECK(!pick(rule, {at({10, 0, 0, 1}), at({172, 17, 0, 1})}, {10, 0, 0, 2}));
}

TEST_CASE("a host that is behind no bridge may name a port of this one only if every locator is believed") {
  const struct {
    std::optional<Locator> select(std::span<const Locator> announced, const Locator& source) const {
      return rule.select(announced, source);
    }
    TransportLocators locators() const { return own.list(); }

    udp::AddressFilter rule = reach(Range::subnet);
    udp::Locators own{rule, {}, {0, 7410, 7411}};
  } transport;
  const Locator source = at({172, 17, 0, 2});
  const Locator published = Locator::udp_v4({10, 0, 0, 1}, 17411);
  const Locator loopback = at(loopback_address);
  detail::PeerLimits limits{DiscoveryLimits{}.lease, DiscoveryLimits{}.amplification};
  const LocatorSelector<decltype(transport), false> selector{transport, limits};
  CHECK(!selector.select(LocatorView{{&published, 1}}, {}, source));
  CHECK(selector.pinned(published, source) == source.with_port(published.port));
  limits.amplification = unlimited;
  CHECK(selector.select(LocatorView{{&published, 1}}, {}, source) == published);
  CHECK(selector.pinned(published, source) == published);
  CHECK(!selector.select(LocatorView{{&loopback, 1}}, {}, source));
}

TEST_CASE("the groups of applications are in subnet range, and those of other protocols are not") {
  const auto subnet = reach(Range::subnet);
  for (const Ipv4Address group : {default_multicast_group, {239, 1, 2, 3}, {225, 0, 0, 1}}) {
    CHECK(subnet.may_multicast(at(group)));
    CHECK(!subnet.may_multicast(Locator::udp_v4(group, 0)));
    CHECK(!reach(Range::subnet, {.multicast = false}).may_multicast(at(group)));
    CHECK(!reach(Range::localhost, {.networks = {"0.0.0.0/0"}}).may_multicast(at(group)));
    CHECK(!reach(Range::off).may_multicast(at(group)));
  }
  for (const Ipv4Address other : std::vector<Ipv4Address>{
           {224, 0, 0, 1}, {224, 0, 0, 251}, {239, 255, 255, 250}, {255, 255, 255, 255}, {10, 0, 0, 2}})
    CHECK(!subnet.may_multicast(at(other)));
  for (const char* group : {"ff02::ffff:efff:1", "ff1e::7"}) CHECK(reach6().may_multicast(at6(group)));
  for (const char* other : {"ff02::1", "ff02::fb", "fd10::2"}) CHECK(!reach6().may_multicast(at6(other)));
  CHECK(!reach6().may_multicast(at(default_multicast_group)));
}

TEST_CASE("IPv6 announces a link-local address only for an interface that has no other") {
  const auto rule = reach6();
  CHECK(rule.announced() == std::vector{udp::Ip::of(at6("fd00::1")), udp::Ip::of(at6("fe80::3"))});
  CHECK(rule.multicast_interfaces().size() == 2);
  CHECK(rule.may_unicast(at6("fd00::2")));
  for (const char* other : {"fd00:1::2", "::", "ff02::1", "::ffff:10.0.0.2", "fe80::2"})
    CHECK(!rule.may_unicast(at6(other)));
  CHECK(!rule.may_unicast(at({10, 0, 0, 2})));
  CHECK(reach6({.ipv6 = true, .networks = {"fd00:1::/32"}}).may_unicast(at6("fd00:1::2")));
  CHECK_THROWS_AS(reach6({.ipv6 = true, .networks = {"10.0.0.0/8"}}), std::invalid_argument);
  CHECK_THROWS_AS(reach6({.ipv6 = true, .peers = {"fe80::2"}}), std::invalid_argument);
}

TEST_CASE("a link-local locator is taken to be on the interface that it came by") {
  const auto rule = reach6();
  const std::vector announced{at6("fe80::9")};
  CHECK(rule.select(announced, at6("fe80::9", 3)) == at6("fe80::9", 3));
  CHECK(rule.select(announced, at6("fd00::9")) == at6("fe80::9", 2));
  CHECK(!reach6({.ipv6 = true, .interfaces = {"eth0"}}).select(announced, at6("fe80::9", 3)));
  CHECK(udp::SocketAddress{at6("fe80::9", 3)}.locator() == at6("fe80::9", 3));
}

TEST_CASE("a peer that cannot be used is left out with the cause, if that is allowed") {
  const auto rule = reach(Range::localhost, {.peers = {"10.0.0.255", "10.0.0.7"}, .skips_bad_peers = true});
  CHECK(rule.hears(ip(0x0a000007)));
  CHECK(rule.skipped() ==
        std::vector<std::string>{"left out peer \"10.0.0.255\" is not the address of one host"});
}

TEST_CASE("a listed address of our own is probed once another host may have it") {
  const UdpOptions options{.peers = {"10.0.0.1", "10.0.0.7"}};
  auto rule = reach(Range::localhost, options);
  udp::Locators locators{rule, options, {0, 7410, 7411}};
  const auto other_hosts = [&] {
    return std::ranges::count(locators.probed_hosts(), false, &ProbedHost::is_own);
  };
  CHECK(other_hosts() == 1);
  rule.set_interfaces({interface("lo", 1, loopback_address, 8), interface("eth0", 2, {10, 0, 0, 7}, 24)});
  locators.update();
  REQUIRE(other_hosts() == 1);
  CHECK(locators.probed_hosts()[1].first == Locator::udp_v4({10, 0, 0, 1}, 7410));
  CHECK(rule.may_unicast(at({10, 0, 0, 1})));
}
