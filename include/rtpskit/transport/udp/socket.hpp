#pragma once

// Owns a receiving UDP socket, with or without Asio, and sets its options.

#include <fcntl.h>
#include <boost/asio/ip/udp.hpp>
#include <optional>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/transport/udp/host.hpp>

#ifdef __linux__
#include <linux/in6.h>
#include <netinet/udp.h>
#endif

namespace rtpskit::detail::udp {

namespace asio = boost::asio;
using Socket = asio::ip::udp::socket;

using ErrorCode = boost::system::error_code;

inline asio::ip::udp protocol_of(LocatorKind kind) {
  return kind == LocatorKind::udp_v4 ? asio::ip::udp::v4() : asio::ip::udp::v6();
}

/// Sets a socket option for which Asio has no name. Returns false if the system refuses, with the reason in
/// `errno`.
template <class Value>
bool set_option(int socket, int level, int name, const Value& value) {
  return ::setsockopt(socket, level, name, &value, sizeof value) == 0;
}

/// Owns a socket. With an executor it is one of Asio's, which can be waited on. Without one it needs no
/// execution context, and so saves the descriptors that a context opens.
class ReceiveSocket {
 public:
  explicit ReceiveSocket(const asio::any_io_executor& executor) {
    if (executor != nullptr) watched_.emplace(executor);
  }
  ReceiveSocket(const ReceiveSocket&) = delete;
  ReceiveSocket& operator=(const ReceiveSocket&) = delete;
  ~ReceiveSocket() { close(); }

  bool is_open() const { return handle_ >= 0; }
  int handle() const { return handle_; }
  /// Returns Asio's socket, or null if there is no executor.
  Socket* watched() { return watched_ ? &*watched_ : nullptr; }

  /// Opens the socket. Returns the system's error code, or zero.
  int open(LocatorKind kind) {
    close();
    if (watched_) {
      ErrorCode error;
      watched_->open(protocol_of(kind), error);
      if (error) return error.value();
    }
    handle_ = watched_ ? watched_->native_handle() : ::socket(family_of(kind), SOCK_DGRAM, 0);
    if (!is_open()) return errno;
    ::fcntl(handle_, F_SETFD, FD_CLOEXEC);  // A child process must not keep our ports.
    ::fcntl(handle_, F_SETFL, O_NONBLOCK);
    return 0;
  }

  void close() {
    ErrorCode ignored;
    if (watched_) watched_->close(ignored);
    if (!watched_ && is_open()) ::close(handle_);
    handle_ = -1;
  }

  /// Takes the socket away from Asio. Asio's `release` removes it from the epoll set, which a forked process
  /// shares. So if `is_shared`, a duplicate is kept instead, and the handle changes.
  void leave_executor(bool is_shared) {
    if (watched_ && is_open()) {
      ErrorCode ignored;
      const int duplicate = is_shared ? ::fcntl(handle_, F_DUPFD_CLOEXEC, 0) : -1;
      handle_ = duplicate >= 0 ? duplicate : watched_->release(ignored);
    }
    watched_.reset();
  }

  std::uint16_t port() const {
    SocketAddress bound;
    socklen_t size = sizeof bound;
    ::getsockname(handle_, bound.data(), &size);
    return static_cast<std::uint16_t>(bound.locator().port);
  }

  /// Returns the size that the system granted. Linux reports twice that, to allow for its own overhead.
  std::size_t receive_buffer_size() const {
    int bytes = 0;
    socklen_t size = sizeof bytes;
    ::getsockopt(handle_, SOL_SOCKET, SO_RCVBUF, &bytes, &size);
#ifdef __linux__
    bytes /= 2;
#endif
    return static_cast<std::size_t>(bytes);
  }

 private:
  std::optional<Socket> watched_;
  int handle_ = -1;
};

/// Avoids temporary IPv6 addresses as the source (RFC 5014), since a peer that lists this host does not know
/// them.
inline void prefer_lasting_source([[maybe_unused]] int socket, [[maybe_unused]] LocatorKind kind) {
#ifdef __linux__
  if (kind == LocatorKind::udp_v6)
    set_option(socket, IPPROTO_IPV6, IPV6_ADDR_PREFERENCES, IPV6_PREFER_SRC_PUBLIC);
#endif
}

}  // namespace rtpskit::detail::udp
