#pragma once

#include <boost/asio/ip/udp.hpp>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/transport/udp/host.hpp>

#ifdef __linux__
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

}  // namespace rtpskit::udp
