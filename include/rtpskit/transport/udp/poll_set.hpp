#pragma once

// Lets the I/O thread of a threaded participant wait for its sockets without holding the lock.

#include <poll.h>
#include <rtpskit/transport/udp.hpp>

namespace rtpskit::detail::udp {

/// A copy of the handles and the deadline that a transport waits for, so that one thread can wait while
/// others use the transport.
class PollSet {
 public:
  explicit PollSet(const Udp& transport) : deadline_{transport.next_deadline()} {
    for (const int handle : transport.native_handles()) watched_.at(count_++) = {handle, POLLIN, 0};
  }

  /// Returns false if the transport has since got an earlier deadline, or another handle.
  bool covers(const Udp& transport) const {
    return deadline_ <= transport.next_deadline() && count_ == transport.native_handles().size();
  }

  /// Blocks until a handle is readable, a signal arrives, or the deadline or `limit` has come.
  void wait(Instant limit) const {
    const Instant end = std::min(deadline_, limit);
    const Instant now = Udp::now();
    if (end <= now) return;
    const Duration time = std::min<Duration>(end - now, std::chrono::hours{24});
    const timespec timeout{static_cast<time_t>(time.count() / std::nano::den),
                           static_cast<long>(time.count() % std::nano::den)};
    auto watched = watched_;
    ::ppoll(watched.data(), count_, &timeout, nullptr);
  }

 private:
  Instant deadline_;
  std::array<pollfd, Sockets::max_handles> watched_{};
  std::size_t count_ = 0;
};

}  // namespace rtpskit::detail::udp
