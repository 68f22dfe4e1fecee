#pragma once

#include "../unit/catch.hpp"
#include "../unit/udp_support.hpp"
#include "hosts.hpp"

namespace rtpskit::test {

/// A is 10.77.0.1 and B is 10.77.0.2. B also has 10.99.0.2, which A reaches by a route.
/// A transport opens some sockets on first use, so the process must be on the sender's host by then.
struct TwoHosts {
  TwoHosts() {
    host_a.link(host_b, "net0", "10.77.0");
    host_b.run("ip address add 10.99.0.2/32 dev lo");
    host_a.run("ip route add default via 10.77.0.2");
  }

  Udp open(const Host& host, Range range, UdpOptions options = {}) {
    host.enter();
    options.tuned = tuned;
    return Udp{io, range, on_kernel(is_stock, options)};
  }

  /// A socket that knows no range.
  udp::Socket plain_socket(const Host& host, Locator bound) {
    host.enter();
    return udp::Socket{io, asio_endpoint(bound)};
  }

  bool receives(const UdpClient& client, std::size_t count) {
    return run_until(io, [&] { return client.received.size() >= count; });
  }

  /// Sends 100 full datagrams and a short one, and expects just those.
  void stream(UdpClient& from, UdpClient& to, std::size_t size = 1472) {
    Batch batch;
    for (int count = 0; count <= 100; ++count) batch.add(to.user(), count < 100 ? size : 99);
    to.received.clear();
    REQUIRE(from.transport.send(batch.datagrams()) == 101);
    REQUIRE(receives(to, 101));
    CHECK(to.payloads() == batch.payloads());
    CHECK(from.transport.counters().send_failures == 0);
  }

  bool tuned = GENERATE(true, false);
  /// Large buffers run only on the tuned path, to keep these slow tests short.
  bool is_stock = !tuned || GENERATE(false, true);
  Host host_a;
  Host host_b;
  boost::asio::io_context io;
};

}  // namespace rtpskit::test
