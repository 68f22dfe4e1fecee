#pragma once

// Reads batches of datagrams from one socket into fixed slots, and hands them out one at a time. On Linux it
// uses `recvmmsg` and generic receive offload (`UDP_GRO`), and collects receive timestamps and the count of
// overflows.

#include <sys/mman.h>
#include <bit>
#include <rtpskit/transport/transport.hpp>
#include <rtpskit/transport/udp/clock.hpp>
#include <rtpskit/transport/udp/drops.hpp>
#include <rtpskit/transport/udp/qdisc.hpp>

#ifdef __linux__
#include <linux/sock_diag.h>
#endif

namespace rtpskit::detail::udp {

/// The datagrams that were read from one socket and are not yet delivered. They stay here if a callback
/// throws.
class ReceiveQueue {
 public:
  /// Keeps `fill` from overwriting the slot of the next datagram, since the client may read again while it
  /// handles that one.
  class Pin {
   public:
    explicit Pin(ReceiveQueue& received) : queue_{received}, before_{received.pinned_} {
      received.pinned_ |= 1U << received.next_;
    }
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() { queue_.pinned_ = before_; }

   private:
    ReceiveQueue& queue_;
    std::uint32_t before_;
  };

  ReceiveQueue() {
    // The memory is mapped, so that only the pages that datagrams have touched are resident.
    void* mapped = ::mmap(nullptr, slots * slot_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc{};
    memory_ = static_cast<std::uint8_t*>(mapped);
#ifdef __linux__
    ::madvise(mapped, slots * slot_size, MADV_NOHUGEPAGE);
#endif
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
  }

  ReceiveQueue(const ReceiveQueue&) = delete;
  ReceiveQueue& operator=(const ReceiveQueue&) = delete;
  ~ReceiveQueue() { ::munmap(memory_, slots * slot_size); }

  /// Asks for timestamps and drop counts and, if `tuned`, for batched reads with receive offload.
  void prepare([[maybe_unused]] int socket, [[maybe_unused]] bool tuned, std::size_t buffer_size) {
    buffer_size_ = buffer_size;
#ifdef __linux__
    tuned_ = tuned;
    if (tuned) set_option(socket, SOL_UDP, UDP_GRO, 1);
    set_option(socket, SOL_SOCKET, SO_RXQ_OVFL, 1);
    set_option(socket, SOL_SOCKET, SO_TIMESTAMPNS, 1);
#endif
  }

  bool empty() const { return next_ == end_; }

  /// Makes the next `fill` read only one datagram if the last found none. That saves latency in a loop that
  /// spins.
  void read_one_next() { reads_one_ = true; }

  /// Reads a batch. The queue must be empty. Returns true if the socket may hold more.
  bool fill(int socket, UdpCounters& counters) {
    const bool reads_one = std::exchange(reads_one_, false) && end_ == first_;
    const std::size_t room = choose_slots();
    const std::size_t most = reads_one ? std::min<std::size_t>(room, 1) : room;
    const std::size_t count = read(socket, most, counters);
    next_ = first_;
    end_ = first_ + count;
    offset_ = 0;
    if (count != 0) clock_.note_batch({}, count < most);
    for (std::size_t index = first_; index < end_; ++index) describe(index, counters);
    read_since_empty_ += buffer_freed();
    if (count < most && std::exchange(read_since_empty_, 0) > buffer_size_ / 8)
      ask_for_overflows(socket, counters);
    return count == most;
  }

  /// Returns a lower bound of the room that the last `fill` freed in the socket's buffer. The kernel charges
  /// at least 256 bytes for a datagram.
  std::size_t buffer_freed() const {
    std::size_t bytes = 0;
    for (std::size_t index = first_; index < end_; ++index)
      bytes += std::max<std::size_t>(slots_[index].size, 256);
    return bytes;
  }

  /// Returns whether the next datagram was coalesced with others by receive offload.
  bool coalesced() const { return slots_[next_].segment < slots_[next_].size; }

  /// Returns the next datagram; the queue must not be empty. Its bytes last until the next `fill`, or for as
  /// long as they are pinned.
  IncomingDatagram pop() {
    const Slot& slot = slots_[next_];
    const ByteView bytes{memory_ + next_ * slot_size + offset_, std::min(slot.segment, slot.size - offset_)};
    offset_ += bytes.size();
    if (offset_ == slot.size) {
      offset_ = 0;
      ++next_;
    }
    return {.source = slot.source.locator(), .bytes = bytes, .arrived = slot.arrived};
  }

 private:
  /// Sixteen reads share one system call. A slot holds the largest UDP datagram, or run of coalesced ones.
  static constexpr std::size_t slots = 16;
  static constexpr std::size_t slot_size = 65536;

  struct Slot {
    SocketAddress source;
    std::size_t size = 0;
    /// Receive offload puts several datagrams of this size in one slot; the last may be shorter.
    std::size_t segment = slot_size;
    Instant arrived = never;
    iovec buffer{};
    alignas(cmsghdr) std::array<char, 2 * CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(timespec))> control{};
  };

#ifdef __linux__
  using Header = mmsghdr;
#else
  struct Header {
    msghdr msg_hdr;
    unsigned msg_len;
  };
#endif

  /// Sets `first_` to the start of the longest run of slots that are not pinned, and returns its length.
  std::size_t choose_slots() {
    first_ = 0;
    if (pinned_ == 0) return slots;
    std::size_t longest = 0;
    for (std::size_t start = 0; start < slots; ++start) {
      const auto length = static_cast<std::size_t>(std::countr_zero((pinned_ | 1U << slots) >> start));
      if (length > longest) first_ = start;
      longest = std::max(longest, length);
    }
    return longest;
  }

  std::size_t read(int socket, std::size_t most, UdpCounters& counters) {
#ifdef __linux__
    if (tuned_) {
      const int count = past_icmp_errors(socket, [&] {
        return ::recvmmsg(socket, &headers_[first_], static_cast<unsigned>(most), MSG_DONTWAIT, nullptr);
      });
      if (count < 0 && errno != EAGAIN) count_receive_failure(counters, errno);
      return static_cast<std::size_t>(std::max(count, 0));
    }
#endif
    for (std::size_t count = 0; count < most; ++count) {
      Header& header = headers_[first_ + count];
      const ssize_t size =
          past_icmp_errors(socket, [&] { return ::recvmsg(socket, &header.msg_hdr, MSG_DONTWAIT); });
      if (size < 0 && errno != EAGAIN) count_receive_failure(counters, errno);
      if (size < 0) return count;
      header.msg_len = static_cast<unsigned>(size);
    }
    return most;
  }

  /// Fills in a slot from the system's control messages, and prepares its header for the next read.
  void describe(std::size_t index, UdpCounters& counters) {
    Slot& slot = slots_[index];
    msghdr& header = headers_[index].msg_hdr;
    slot.size = headers_[index].msg_len;
    slot.segment = slot_size;
    slot.arrived = never;
#ifdef __linux__
    for (cmsghdr* note = CMSG_FIRSTHDR(&header); note != nullptr; note = CMSG_NXTHDR(&header, note)) {
      if (note->cmsg_level == SOL_UDP && note->cmsg_type == UDP_GRO) {
        if (const auto segment = value_of<std::uint32_t>(*note); segment != 0) slot.segment = segment;
      } else if (note->cmsg_level == SOL_SOCKET && note->cmsg_type == SCM_TIMESTAMPNS) {
        slot.arrived = clock_.arrival(duration_of(value_of<timespec>(*note)));
      } else if (note->cmsg_level == SOL_SOCKET && note->cmsg_type == SO_RXQ_OVFL) {
        note_overflows(value_of<std::uint32_t>(*note), counters);
      }
    }
#endif
    if ((header.msg_flags & MSG_TRUNC) != 0) {
      count_truncated(counters, slot.source.locator());
      slot.size = slot.segment < slot.size ? slot.size - slot.size % slot.segment : 0;
    }
    header.msg_controllen = slot.control.size();
  }

  /// Reads the socket's count of overflows. A datagram reports only those before it, which misses the end of
  /// a burst.
  void ask_for_overflows([[maybe_unused]] int socket, [[maybe_unused]] UdpCounters& counters) {
#ifdef __linux__
    std::array<std::uint32_t, SK_MEMINFO_VARS> figures{};
    socklen_t size = sizeof figures;
    if (::getsockopt(socket, SOL_SOCKET, SO_MEMINFO, figures.data(), &size) == 0)
      note_overflows(figures[SK_MEMINFO_DROPS], counters);
#endif
  }

  /// Counts the new overflows. The kernel's total wraps around, and a datagram may carry an older one than
  /// was last read.
  void note_overflows(std::uint32_t total, UdpCounters& counters) {
    if (static_cast<std::int32_t>(total - overflows_) > 0)
      count_overflows(counters, total - std::exchange(overflows_, total), buffer_size_);
  }

  template <class Value>
  static Value value_of(cmsghdr& note) {
    Value value{};
    std::memcpy(&value, CMSG_DATA(&note), sizeof value);
    return value;
  }

  std::uint8_t* memory_ = nullptr;
  std::array<Slot, slots> slots_;
  std::array<Header, slots> headers_{};
  ArrivalClock clock_;
  /// The last `fill` used the slots from `first_` up to, but not including, `end_`.
  std::size_t first_ = 0;
  std::size_t end_ = 0;
  std::size_t next_ = 0;
  std::size_t offset_ = 0;
  std::size_t buffer_size_ = 0;
  std::size_t read_since_empty_ = 0;
  /// One bit for each slot that is pinned.
  std::uint32_t pinned_ = 0;
  std::uint32_t overflows_ = 0;
  bool tuned_ = false;
  bool reads_one_ = false;
};

}  // namespace rtpskit::detail::udp
