#pragma once

#include <sys/mman.h>
#include <rtpskit/transport/transport.hpp>
#include <rtpskit/transport/udp/options.hpp>
#include <rtpskit/transport/udp/socket.hpp>

namespace rtpskit::udp {

/// Datagrams that were read from one socket and are not yet delivered. They stay here when a callback throws.
class Inbox {
 public:
  Inbox() {
    // Mapped, so that only the pages that datagrams have touched are resident.
    void* mapped = ::mmap(nullptr, slots * slot_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc{};
    memory_ = static_cast<std::uint8_t*>(mapped);
#ifdef __linux__
    ::madvise(mapped, slots * slot_size, MADV_NOHUGEPAGE);
    for (std::size_t index = 0; index < slots; ++index) {
      Slot& slot = slots_[index];
      slot.buffer = {memory_ + index * slot_size, slot_size};
      msghdr& header = headers_[index].msg_hdr;
      header.msg_name = slot.source.data();
      header.msg_namelen = sizeof slot.source;
      header.msg_iov = &slot.buffer;
      header.msg_iovlen = 1;
      header.msg_control = slot.control.data();
      header.msg_controllen = slot.control.size();
    }
#endif
  }

  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox() { ::munmap(memory_, slots * slot_size); }

  /// Switches to batched reads with receive offload, as far as the system has them.
  void tune([[maybe_unused]] Socket& socket) {
#ifdef __linux__
    tuned_ = true;
    set_option(socket, SOL_UDP, UDP_GRO, 1);
    set_option(socket, SOL_SOCKET, SO_RXQ_OVFL, 1);
#endif
  }

  bool empty() const { return next_ == count_; }

  /// If the last fill found nothing, the next returns with the first datagram and looks for no second.
  void hurry() { hurries_ = true; }

  /// Only when empty. True if the socket may hold more.
  bool fill(Socket& socket, UdpCounters& counters) {
    const std::size_t most = std::exchange(hurries_, false) && count_ == 0 ? 1 : slots;
    next_ = count_ = offset_ = 0;
#ifdef __linux__
    if (tuned_) {
      read_batch(socket, most, counters);
      return count_ == most;
    }
#endif
    while (count_ < most && read_one(socket, counters)) ++count_;
    return count_ == most;
  }

  /// No more than the last fill took up in the socket's buffer, where each datagram has an overhead.
  std::size_t buffer_freed() const {
    std::size_t bytes = 0;
    for (std::size_t index = 0; index < count_; ++index)
      bytes += std::max<std::size_t>(slots_[index].size, 256);
    return bytes;
  }

  /// Of the datagram that `pop` returns next.
  bool coalesced() const { return slots_[next_].segment < slots_[next_].size; }

  /// Only when not empty. The bytes last until the next fill.
  IncomingDatagram pop() {
    const Slot& slot = slots_[next_];
    const ByteView bytes{memory_ + next_ * slot_size + offset_, std::min(slot.segment, slot.size - offset_)};
    offset_ += bytes.size();
    if (offset_ == slot.size) {
      offset_ = 0;
      ++next_;
    }
    return {slot.source.locator(), bytes};
  }

 private:
  static constexpr std::size_t slots = 16;
  static constexpr std::size_t slot_size = 65536;

  struct Slot {
    SocketAddress source;
    std::size_t size = 0;
    /// Receive offload puts several datagrams of this size in one slot; the last may be shorter.
    std::size_t segment = slot_size;
#ifdef __linux__
    iovec buffer{};
    alignas(cmsghdr) std::array<char, 2 * CMSG_SPACE(sizeof(int))> control{};
#endif
  };

  bool read_one(Socket& socket, UdpCounters& counters) {
    Slot& slot = slots_[count_];
    socklen_t source_size = sizeof slot.source;
    const ssize_t size = ::recvfrom(socket.native_handle(), memory_ + count_ * slot_size, slot_size,
                                    MSG_DONTWAIT, slot.source.data(), &source_size);
    if (size < 0 && errno != EAGAIN) ++counters.receive_failures;
    slot.size = static_cast<std::size_t>(std::max<ssize_t>(size, 0));
    return size >= 0;
  }

#ifdef __linux__
  void read_batch(Socket& socket, std::size_t most, UdpCounters& counters) {
    const int count = ::recvmmsg(socket.native_handle(), headers_.data(), static_cast<unsigned>(most),
                                 MSG_DONTWAIT, nullptr);
    if (count < 0 && errno != EAGAIN) ++counters.receive_failures;
    for (; static_cast<int>(count_) < count; ++count_) {
      Slot& slot = slots_[count_];
      msghdr& header = headers_[count_].msg_hdr;
      slot.size = headers_[count_].msg_len;
      slot.segment = slot_size;
      for (cmsghdr* note = CMSG_FIRSTHDR(&header); note != nullptr; note = CMSG_NXTHDR(&header, note)) {
        std::uint32_t value = 0;
        std::memcpy(&value, CMSG_DATA(note), sizeof value);
        if (note->cmsg_level == SOL_UDP && note->cmsg_type == UDP_GRO && value != 0) slot.segment = value;
        if (note->cmsg_level == SOL_SOCKET && note->cmsg_type == SO_RXQ_OVFL) {
          counters.receive_overflows += value - std::exchange(overflows_, value);
        }
      }
      if ((header.msg_flags & MSG_TRUNC) != 0) {
        ++counters.truncated;
        slot.size = slot.segment < slot.size ? slot.size - slot.size % slot.segment : 0;
      }
      header.msg_controllen = slot.control.size();
    }
  }

  std::array<mmsghdr, slots> headers_{};
  std::uint32_t overflows_ = 0;
  bool tuned_ = false;
#endif

  std::uint8_t* memory_ = nullptr;
  std::array<Slot, slots> slots_;
  std::size_t count_ = 0;
  std::size_t next_ = 0;
  std::size_t offset_ = 0;
  bool hurries_ = false;
};

}  // namespace rtpskit::udp
