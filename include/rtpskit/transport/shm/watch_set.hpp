#pragma once

// One descriptor that stands for all those of the shared-memory path, so that a loop has only one more to
// wait on however many peers come and go.

#include <sys/epoll.h>
#include <array>
#include <rtpskit/transport/shm/control.hpp>

namespace rtpskit::detail::shm {

/// An epoll set. It reports edges, so nothing that a peer does, or leaves undone, keeps it readable.
class WatchSet {
 public:
  /// False if the system refuses, as are `add` and `add_waker`.
  bool open() { return bool{set_ = Descriptor{::epoll_create1(EPOLL_CLOEXEC)}}; }
  int handle() const { return set_.get(); }

  bool add(const ControlSocket& socket) const { return watch(socket.handle(), socket.handle()); }

  /// For an eventfd that only has to end a wait. It stays in the set until its owner closes it too.
  bool add_waker(const Descriptor& event) const { return watch(event.get(), -1); }

  /// To close a socket is not enough, since a forked process may hold it too.
  void hang_up(const ControlSocket& socket) const {
    ::epoll_ctl(handle(), EPOLL_CTL_DEL, socket.handle(), nullptr);
    socket.shut_down();
  }

  /// Calls `visit(handle)` for sockets on which something has happened. True if there may be more.
  template <class Visit>
  bool take_events(Visit visit) const {
    std::array<epoll_event, 32> events;  // NOLINT(*-member-init): the call fills them.
    const int count = ::epoll_wait(handle(), events.data(), events.size(), 0);
    for (const epoll_event& event : std::span{events}.first(static_cast<std::size_t>(std::max(count, 0)))) {
      if (const int socket = event.data.fd; socket >= 0) visit(socket);
    }
    return count == static_cast<int>(events.size());
  }

 private:
  bool watch(int watched, int name) const {
    epoll_event event{EPOLLIN | EPOLLET, {.fd = name}};
    return ::epoll_ctl(handle(), EPOLL_CTL_ADD, watched, &event) == 0;
  }

  Descriptor set_;
};

/// The most connections in each direction. A pair of them takes three descriptors, so together they leave
/// four fifths of the process's to others.
inline std::size_t max_connections() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return static_cast<std::size_t>(std::min<rlim_t>(files.rlim_cur / 16, 1024));
}

}  // namespace rtpskit::detail::shm
