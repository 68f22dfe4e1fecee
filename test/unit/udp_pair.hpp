#pragma once

#include "catch.hpp"
#include "udp_support.hpp"

namespace rtpskit::test {

/// Two transports on one loop. A test runs with and without offload, and with large and stock buffers.
struct UdpPair {
#ifdef NO_UDP_OFFLOAD
  bool tuned = false;
#else
  bool tuned = GENERATE(true, false);
#endif
  UdpOptions options = on_kernel(GENERATE(false, true), {.ports = private_ports(), .tuned = tuned});
  boost::asio::io_context io;
  UdpClient a{Udp{io, Range::localhost, options}};
  UdpClient b{Udp{io, Range::localhost, options}};

  bool receives(const UdpClient& client, std::size_t count) {
    return run_until(io, [&] { return client.received.size() >= count; });
  }
};

}  // namespace rtpskit::test
