#pragma once

// The memory of a writer's loan, and how it becomes a change. None of this depends on the sample's type.

#include <rtpskit/endpoint/writer_core.hpp>

namespace rtpskit::detail {

/// A payload that is being filled: in shared memory where that can save a copy, and otherwise on the heap.
class LoanMemory {
 public:
  LoanMemory() = default;

  /// Takes `size` bytes, of which the one at `aligned_at` begins a cache line. It is empty without memory.
  LoanMemory(const WriterCore& writer, std::size_t size, std::size_t aligned_at) {
    const std::size_t room = size + PayloadBuffer::alignment;
    const Dispatcher& dispatcher = *writer.dispatcher();
    if (size > dispatcher.sink().capacity() && dispatcher.payload_sharing() != nullptr)
      buffer_ =
          dispatcher.payload_sharing()->allocate(room, static_cast<std::uint32_t>(writer.guid().entity));
    if (buffer_ == nullptr) buffer_ = HeapBuffer::create(room);
    if (buffer_ == nullptr) return;
    const auto address = reinterpret_cast<std::uintptr_t>(buffer_->bytes.data()) + aligned_at;
    buffer_->bytes = buffer_->bytes.subspan(align_up(address, PayloadBuffer::alignment) - address, size);
  }

  LoanMemory(LoanMemory&&) noexcept = default;
  LoanMemory& operator=(LoanMemory&&) noexcept = default;
  ~LoanMemory() = default;

  bool empty() const { return buffer_ == nullptr; }
  ByteSpan bytes() const { return buffer_->bytes; }
  /// The rest stays in place, outside the payload.
  void shorten_to(std::size_t size) const { buffer_->bytes = buffer_->bytes.first(size); }

  /// Writes the bytes, which must be a whole payload. `sample` is for the writer's features, and may be null.
  Result<SequenceNumber> publish(WriterCore& writer, const KeyHash& key, const void* sample,
                                 const OptionalTimestamp& timestamp) const {
    const auto change = writer.reserve(ChangeKind::alive, key, bytes().size(), sample, buffer_.get());
    if (!change) return change.error();
    if (!has_payload_buffers) copy_bytes(bytes(), (*change)->payload().data());
    return writer.commit(**change, sample, timestamp);
  }

 private:
  /// Its bytes follow it. They are cleared, so that no other data of the process can be published.
  class HeapBuffer final : public PayloadBuffer {
   public:
    static BufferRef create(std::size_t size) {
      void* const block = ::operator new(sizeof(HeapBuffer) + size, std::nothrow);
      if (block == nullptr) return nullptr;
      auto* const buffer = new (block) HeapBuffer;
      buffer->bytes = {trailing_bytes(*buffer), size};
      std::memset(buffer->bytes.data(), 0, size);
      return buffer;
    }

   private:
    void on_unused() override { ::operator delete(this); }
  };

  BufferRef buffer_;
};

}  // namespace rtpskit::detail
