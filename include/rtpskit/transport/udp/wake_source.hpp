#pragma once

// Lets a descriptor other than the sockets wake a loop that runs on an executor.

#include <boost/asio/posix/stream_descriptor.hpp>
#include <rtpskit/transport/udp/socket.hpp>

namespace rtpskit::detail::udp {

/// The owner of a handle that wakes a loop, such as the eventfd of `LoopWaker`.
class WakeSource {
 public:
  /// Is called on the executor, within an iteration of the loop. It must see that the handle becomes
  /// unreadable, and run none of the user's code.
  virtual void on_readable() = 0;

 protected:
  ~WakeSource() = default;
};

/// Waits through Asio on the handle of a `WakeSource`.
class WakeWatch {
 public:
  WakeWatch() = default;
  WakeWatch(const WakeWatch&) = delete;
  WakeWatch& operator=(const WakeWatch&) = delete;
  ~WakeWatch() = default;

  void open(const asio::any_io_executor& executor, int handle, WakeSource& source) {
    descriptor_.emplace(executor);
    const int duplicate = ::fcntl(handle, F_DUPFD_CLOEXEC, 0);
    if (duplicate < 0) {
      throw std::system_error{errno, std::generic_category(),
                              "cannot watch the handle that wakes the loop (raise the limit with ulimit -n)"};
    }
    descriptor_->assign(duplicate);
    source_ = &source;
  }

  /// Asio removes a descriptor that it closes from the epoll set, which forked processes share. So if
  /// `is_shared`, the descriptor is forgotten instead, and only its handle is closed.
  void close(bool is_shared) {
    if (std::exchange(source_, nullptr) != nullptr && is_shared) {
      ErrorCode ignored;
      descriptor_->cancel(ignored);
      ::close(descriptor_->native_handle());
      std::construct_at(&descriptor_);
    }
    descriptor_.reset();
  }

  void cancel() {
    ErrorCode ignored;
    if (descriptor_) descriptor_->cancel(ignored);
  }

  bool needs_wait() const { return source_ != nullptr && !is_waiting_; }

  template <class Handler>
  void async_wait(Handler handler) {
    is_waiting_ = true;
    descriptor_->async_wait(asio::posix::stream_descriptor::wait_read, std::move(handler));
  }

  void on_wait_ended() {
    is_waiting_ = false;
    if (source_ != nullptr) source_->on_readable();
  }

 private:
  std::optional<asio::posix::stream_descriptor> descriptor_;
  WakeSource* source_ = nullptr;
  bool is_waiting_ = false;
};

}  // namespace rtpskit::detail::udp
