#pragma once

// The Unix sockets through which two participants set up shared memory, and the messages on them.
//
// A participant listens at an abstract address that is named after its UDP port for user data. Such an
// address belongs to one network namespace, as the port does, and ends with its process. The kernel tells
// each end the other's user, passes the descriptors of memory, and reports the end of a process as a hang-up.
//
//   sender                                receiver
//     hello, with the ring and an eventfd ──>    maps the ring
//                                         <──  answer
//     segment, with its memory            ──>    before the first reference into that
//     segment_freed                       ──>    after the last has come back

#include <sys/socket.h>
#include <sys/un.h>
#include <array>
#include <optional>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/transport/shm/local_host.hpp>
#include <rtpskit/transport/shm/memory.hpp>
#include <span>
#include <string>

namespace rtpskit::detail::shm {

/// Counts the changes to the messages and to `RingMemory`. Participants that differ in it use UDP.
inline constexpr std::uint32_t layout_version = 1;

/// How a participant reaches one port of its host. All but `connected` mean UDP.
enum class Status : std::uint8_t {
  /// No endpoint has been matched there.
  unused,
  /// The other end has closed its participant, or its process is gone.
  ended,
  connecting,
  connected,
  /// The other end is another implementation, or has shared memory turned off.
  no_listener,
  other_user,
  other_layout,
  no_resources,
  malformed,
};

constexpr const char* cause_of(Status status) {
  // clang-format off
  switch (status) {
    case Status::unused: return "no connection has been made";
    case Status::ended: return "the other end has ended";
    case Status::connecting: return "the other end has yet to answer";
    case Status::connected: return "it is connected";
    case Status::no_listener: return "the other end has no shared memory, or has turned it off";
    case Status::other_user: return "the two run as different users";
    case Status::other_layout: return "the two are of versions whose shared memory differs";
    case Status::no_resources: return "the system refused memory or descriptors (see ulimit -a)";
    case Status::malformed: return "one end sent something invalid";
  }
  // clang-format on
  return "the cause is unknown";
}

/// Every version keeps this form, so that it can tell another that they differ.
struct Message {
  /// A `query` takes the place of `hello`. Its `answer` tells how the listener reaches the port `value`.
  enum class Kind : std::uint8_t { hello, answer, segment, segment_freed, query };

  Kind kind = Kind::hello;
  Status status = Status::unused;
  std::uint16_t unused = 0;
  /// The id of a segment, or a port. In `hello` the port and the address are those that UDP would come from.
  /// Its `answer` has the address that the receiver has bound.
  std::uint32_t value = 0;
  std::uint32_t version = layout_version;
  WireAddress address{};
  /// In `hello`, that of the sender's transport.
  UniqueId unique_id{};
  std::uint16_t also_unused = 0;
};

class ControlSocket {
 public:
  static constexpr std::size_t max_files = 2;

  struct Received {
    /// Empty if nothing waits, or the connection has ended.
    std::optional<Message> message;
    bool has_ended = false;
    std::array<Descriptor, max_files> files;
  };

  ControlSocket() = default;

  /// These three return a socket that is not open if the system refuses, with the reason in `errno`.
  static ControlSocket listen(const Locator& own) {
    ControlSocket made = open(own, ::bind);
    return made && ::listen(made.handle(), SOMAXCONN) == 0 ? std::move(made) : ControlSocket{};
  }
  static ControlSocket connect(const Locator& destination) { return open(destination, ::connect); }
  ControlSocket accept() const {
    return ControlSocket{::accept4(handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  }

  explicit operator bool() const { return bool{socket_}; }
  int handle() const { return socket_.get(); }

  /// The user of the other end. Empty if this process's user namespace has no id for it, since all such users
  /// show as the same one.
  std::optional<uid_t> peer_user() const {
    constexpr uid_t overflow_uid = 65534;
    ucred peer{};
    socklen_t size = sizeof peer;
    if (::getsockopt(handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid == overflow_uid)
      return std::nullopt;
    return peer.uid;
  }
  bool is_of_own_user() const { return peer_user() == ::geteuid(); }

  /// Never blocks. False if the system refuses.
  bool send(Message message, std::span<const int> files = {}) const {
    iovec body{&message, sizeof message};
    Control control{};
    msghdr header = header_of(body, control);
    header.msg_controllen = files.empty() ? 0 : CMSG_SPACE(files.size_bytes());
    if (cmsghdr* note = CMSG_FIRSTHDR(&header)) {
      note->cmsg_level = SOL_SOCKET;
      note->cmsg_type = SCM_RIGHTS;
      note->cmsg_len = CMSG_LEN(files.size_bytes());
      std::memcpy(CMSG_DATA(note), files.data(), files.size_bytes());
    }
    return ::sendmsg(handle(), &header, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof message;
  }

  /// Never blocks. A message of another size ends the connection. Descriptors that this process has no room
  /// for are missing.
  Received receive() const {
    Message message;
    iovec body{&message, sizeof message};
    Control control{};
    msghdr header = header_of(body, control);
    const ssize_t size = ::recvmsg(handle(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    Received received;
    received.has_ended = size < 0 ? errno != EAGAIN : size != sizeof message;
    if (size == sizeof message) received.message = message;
    if (cmsghdr* note = size >= 0 ? CMSG_FIRSTHDR(&header) : nullptr;
        note != nullptr && note->cmsg_type == SCM_RIGHTS) {
      std::array<int, max_files> handles{-1, -1};
      std::memcpy(handles.data(), CMSG_DATA(note), std::min(sizeof handles, note->cmsg_len - CMSG_LEN(0)));
      received.files = {Descriptor{handles[0]}, Descriptor{handles[1]}};
    }
    return received;
  }

  /// Hangs up, even if a forked process holds the socket too.
  void shut_down() const { ::shutdown(handle(), SHUT_RDWR); }

 private:
  struct alignas(cmsghdr) Control {
    std::array<char, CMSG_SPACE(max_files * sizeof(int))> bytes;
  };

  explicit ControlSocket(int handle) : socket_{handle} {}

  static msghdr header_of(iovec& body, Control& control) {
    msghdr header{};
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control.bytes.data();
    header.msg_controllen = control.bytes.size();
    return header;
  }

  static ControlSocket open(const Locator& at, int (*attach)(int, const sockaddr*, socklen_t)) {
    const std::string name =
        (at.kind == LocatorKind::udp_v4 ? "rtpskit/udp4/" : "rtpskit/udp6/") + std::to_string(at.port);
    // An address that begins with a NUL is abstract.
    sockaddr_un address{AF_UNIX, {}};
    name.copy(&address.sun_path[1], name.size());
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
    ControlSocket made{::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    return made && attach(made.handle(), reinterpret_cast<const sockaddr*>(&address), size) == 0
               ? std::move(made)
               : ControlSocket{};
  }

  Descriptor socket_;
};

}  // namespace rtpskit::detail::shm
