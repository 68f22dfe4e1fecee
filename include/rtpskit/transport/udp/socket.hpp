#pragma once

#include <boost/asio/ip/udp.hpp>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/transport/udp/host.hpp>

#ifdef __linux__
#include <linux/in6.h>
#include <netinet/udp.h>
#endif

namespace rtpskit::udp {

namespace asio = boost::asio;
using Socket = asio::ip::udp::socket;

using ErrorCode = boost::system::error_code;

inline asio::ip::udp protocol_of(LocatorKind kind) {
  return kind == LocatorKind::udp_v4 ? asio::ip::udp::v4() : asio::ip::udp::v6();
}

/// For the options that Asio has no name for. False if the system refuses, with the reason in `errno`.
template <class Value>
bool set_option(int socket, int level, int name, const Value& value) {
  return ::setsockopt(socket, level, name, &value, sizeof value) == 0;
}

template <class Value>
bool set_option(Socket& socket, int level, int name, const Value& value) {
  return set_option(socket.native_handle(), level, name, value);
}

/// A peer that lists this host does not know its temporary IPv6 addresses (RFC 5014).
inline void prefer_lasting_source([[maybe_unused]] int socket, [[maybe_unused]] LocatorKind kind) {
#ifdef __linux__
  if (kind == LocatorKind::udp_v6)
    set_option(socket, IPPROTO_IPV6, IPV6_ADDR_PREFERENCES, IPV6_PREFER_SRC_PUBLIC);
#endif
}

}  // namespace rtpskit::udp
