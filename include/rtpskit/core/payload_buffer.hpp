#pragma once

// Payloads that are passed by reference. A change usually holds its own copy of its payload. A large one may
// refer to a `PayloadBuffer` instead, which a transport can hand to another process without a copy.

#include <atomic>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/core/optional_members.hpp>

namespace rtpskit::detail {

inline constexpr bool has_payload_buffers = enabled<Capability::shared_memory>;

/// A serialized payload that lasts for as long as a `BufferRef` refers to it. The count is atomic, since a
/// loan may outlive its reader and end on any thread.
class PayloadBuffer {
 public:
  /// The fields behind the encapsulation header start at a multiple of this, the size of a cache line.
  static constexpr std::size_t alignment = 64;
  static constexpr std::size_t header_offset = alignment - 4;

  PayloadBuffer(const PayloadBuffer&) = delete;
  PayloadBuffer& operator=(const PayloadBuffer&) = delete;

  /// What windows and queues charge for a payload that is passed by reference. It takes no time on a link,
  /// but a reader that is behind must not hold up unbounded memory.
  static constexpr std::size_t cost_of(std::size_t size) { return size / 16; }

  /// Only the process that has allocated the buffer may write to them, and only until it is first sent.
  ByteSpan bytes;
  /// False if the receiver holds too much of the sender's memory already, so that a history must take a copy.
  bool may_keep = true;

  friend void intrusive_ptr_add_ref(PayloadBuffer* buffer) {
    buffer->references_.fetch_add(1, std::memory_order_relaxed);
  }
  friend void intrusive_ptr_release(PayloadBuffer* buffer) {
    if (buffer->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) buffer->on_unused();
  }

 protected:
  PayloadBuffer() = default;
  ~PayloadBuffer() = default;

  virtual void on_unused() = 0;

 private:
  std::atomic<std::uint32_t> references_ = 0;
};

using BufferRef = boost::intrusive_ptr<PayloadBuffer>;

/// A buffer that is borrowed, or null.
using BufferPointer = IfEnabled<Capability::shared_memory, PayloadBuffer*>;

/// Stands for a `BufferRef` in a program that has no buffers.
struct NoBufferRef {
  NoBufferRef() = default;
  NoBufferRef(BufferPointer /*ignored*/) {}
  [[gnu::always_inline]] constexpr PayloadBuffer* get() const { return nullptr; }
};

/// The member by which a change refers to its buffer, if it has one.
using OptionalBufferRef = std::conditional_t<has_payload_buffers, BufferRef, NoBufferRef>;

/// The buffer, if a change that outlasts its datagram may refer to it.
RTPSKIT_INLINE inline BufferPointer if_keepable(BufferPointer buffer) {
  return buffer != nullptr && buffer->may_keep ? buffer : BufferPointer{};
}

/// What a transport offers that can pass payloads by reference to some destinations.
class PayloadSharing {
 public:
  /// An endpoint has been matched with one at that locator.
  virtual void connect(const Locator& destination) = 0;
  virtual bool is_connected(const Locator& destination) = 0;

  /// A buffer of that size, or null if there is no room. It holds only zeros and what earlier buffers of the
  /// same `owner` held. An owner of 0 is for callers that fill every byte.
  virtual BufferRef allocate(std::size_t size, std::uint64_t owner) = 0;

  /// The buffer in which a datagram to a connected destination can carry that payload: `own` if that is one
  /// of the transport's, and otherwise a copy. Null if there is no room.
  virtual BufferRef share(const Locator& destination, ByteView payload, PayloadBuffer* own) = 0;

 protected:
  ~PayloadSharing() = default;
};

}  // namespace rtpskit::detail
