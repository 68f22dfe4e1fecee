// Each set-up error is provoked on a real host, and then cured.

#include <deque>
#include "two_hosts.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace rtpskit::test;

namespace {

/// Any kernel grants it.
constexpr int small_buffer = 8192;

/// Empty if it works.
std::string failure(Range range, const UdpOptions& options = {}) {
  try {
    const Udp transport{range, options};
  } catch (const std::exception& error) {
    return error.what();
  }
  return {};
}

/// Empty if there is none.
std::string warning(UdpOptions options) {
  options.receive_buffer_size = small_buffer;
  const Udp transport{Range::subnet, options};
  return transport.warnings().empty() ? "" : transport.warnings()[0];
}

bool says(const std::string& message, const std::string& cause, const std::string& cure) {
  UNSCOPED_INFO(message);
  return message.starts_with(cause) && message.find(cure) != std::string::npos;
}

struct LinkedHost {
  LinkedHost() {
    host.link(neighbour, "net0", "10.77.0");
    host.enter();
  }

  Host neighbour;
  Host host;
};

}  // namespace

TEST_CASE_METHOD(LinkedHost, "a loopback interface that is down is named") {
  const Range range = GENERATE(Range::localhost, Range::subnet);
  host.run("ip link set lo down");
  CHECK(says(failure(range), "the loopback interface is down", "ip link set lo up"));
  host.run("ip link set lo up");
  CHECK(failure(range).empty());
}

TEST_CASE_METHOD(LinkedHost, "an interface that does not exist is an error, and one that is down a warning") {
  CHECK(says(failure(Range::subnet, {.interfaces = {"net1"}}), "there is no interface \"net1\"",
             "name one of: net0"));
  const std::string cause = "no interface in use is up with an IPv4 address";
  CHECK(says(warning({.interfaces = {"lo"}}), cause, "ip address"));
  CHECK(warning({}).empty());
  host.run(GENERATE("ip link set net0 down", "ip address flush dev net0"));
  CHECK(says(warning({}), cause, "ip address"));
  CHECK(says(warning({.interfaces = {"net0"}}), cause, "ip address"));
}

TEST_CASE_METHOD(LinkedHost, "no multicast is a warning, unless none is wanted") {
  host.run("ip link set net0 multicast off");
  CHECK(says(warning({}), "no interface in use has multicast", "ip link set net0 multicast on"));
  CHECK(warning({.multicast = false}).empty());
  host.run("ip link set net0 multicast on");
  CHECK(warning({}).empty());
}

TEST_CASE_METHOD(LinkedHost, "each set-up warning is logged once, at the start or when it arises") {
  const UdpLog log;
  host.run("ip link set net0 multicast off");
  UdpClient client{Udp{Range::subnet}};
  CHECK(log.count(LogLevel::warning, "no interface in use has multicast") == 1);
  host.run("ip link set net0 mtu 1300");
  for (const Instant end = Udp::now() + std::chrono::seconds{5}; client.moves == 0 && Udp::now() < end;) {
    client.transport.wait_until(end);
    client.poll();
  }
  CHECK(log.count(LogLevel::warning, "an MTU of 1300") == 1);
  CHECK(log.count(LogLevel::warning, "no interface in use has multicast") == 1);
}

TEST_CASE_METHOD(LinkedHost, "more interfaces than the kernel lets a socket join are named") {
  host.link(neighbour, "net1", "10.78.0");
  // A private mount, since a container's /proc/sys is often read-only.
  host.run(
      "unshare --mount --pid --fork --mount-proc sh -c 'echo 1 >/proc/sys/net/ipv4/igmp_max_memberships'");
  CHECK(says(failure(Range::subnet), "cannot join the multicast group on net",
             "net.ipv4.igmp_max_memberships"));
  CHECK(failure(Range::subnet, {.interfaces = {"net1"}}).empty());
}

TEST_CASE_METHOD(LinkedHost, "a discovery port that another program holds is named") {
  boost::asio::io_context io;
  const udp::Socket holder{io, asio_endpoint(Locator::udp_v4({0, 0, 0, 0}, 7400))};
  CHECK(says(failure(Range::subnet), "a program holds UDP port 7400", "use another domain"));
  CHECK(failure(Range::subnet, {.domain = 1}).empty());
}

TEST_CASE_METHOD(LinkedHost, "ports run out after 120 participants, and sooner in the last domain") {
  const auto [domain, ids, cure] = GENERATE(table<std::uint32_t, int, std::string>(
      {{0, 120, "raise PortMapping::domain_gain"}, {232, 63, "use a lower domain"}}));
  std::deque<Udp> transports;
  for (int id = 0; id < ids; ++id) transports.emplace_back(Range::localhost, UdpOptions{.domain = domain});
  CHECK(
      says(failure(Range::localhost, {.domain = domain}),
           "the ports of all " + std::to_string(ids) + " participant ids of domain " + std::to_string(domain),
           cure));
  CHECK(failure(Range::localhost,
                domain == 0 ? UdpOptions{.ports = {.domain_gain = 500}} : UdpOptions{.domain = 231})
            .empty());
  transports.pop_front();
  CHECK(failure(Range::localhost, {.domain = domain}).empty());
}

TEST_CASE_METHOD(LinkedHost, "a domain above 232 is refused") {
  const Range range = GENERATE(Range::localhost, Range::subnet);
  const std::uint32_t domain = GENERATE(233U, 0xffffffffU);
  CHECK(says(failure(range, {.domain = domain}),
             "domain " + std::to_string(domain) + " puts the ports past 65535", "0 to 232"));
  CHECK(failure(range, {.domain = 232}).empty());
}

TEST_CASE_METHOD(LinkedHost, "a receive buffer that the kernel capped is a warning") {
  constexpr int asked = std::numeric_limits<int>::max();
  const UdpLog log;
  const Udp capped{Range::localhost, {.receive_buffer_size = asked}};
  const std::size_t granted = capped.receive_buffer_size();
  REQUIRE(capped.warnings().size() == 1);
  CHECK((log.lines.size() == 1 && log.count(LogLevel::info, capped.warnings()[0]) == 1));
  CHECK(says(capped.warnings()[0], "the kernel capped the receive buffer at " + std::to_string(granted),
             "sysctl -w net.core.rmem_max=" + std::to_string(asked)));
  CHECK(Udp{Range::localhost, {.receive_buffer_size = static_cast<int>(granted)}}.warnings().empty());
}
