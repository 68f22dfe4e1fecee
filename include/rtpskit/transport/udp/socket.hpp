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
using SocketAddress = asio::ip::udp::endpoint;
using ErrorCode = boost::system::error_code;

inline SocketAddress to_socket_address(const Locator& locator) {
  return {asio::ip::address_v4{locator.ip_v4()}, locator.port};
}

inline Locator to_locator(const SocketAddress& address) {
  return Locator::udp_v4(to_address(to_ip(address.data())), address.port());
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
