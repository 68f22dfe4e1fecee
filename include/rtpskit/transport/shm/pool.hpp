#pragma once

// The shared memory in which a participant's writers keep their large payloads.
//
// The pool is a set of segments, each divided into blocks of one size. All that describes them is private to
// this process, and other processes map them read-only. A block is used again only when the history and every
// receiver have let go of it. If a receiver ends without doing so, its loan may live on, so that block is
// abandoned: it is never written again, and the kernel frees it with the last mapping of its segment.

#include <algorithm>
#include <bit>
#include <deque>
#include <rtpskit/core/payload_buffer.hpp>
#include <rtpskit/transport/shm/memory.hpp>
#include <vector>

namespace rtpskit::detail::shm {

/// Each segment takes a descriptor here, and a mapping in each receiver.
inline constexpr std::size_t max_segments = 128;
/// An offset into a segment has 32 bits.
inline constexpr std::size_t max_segment_size = std::size_t{1} << 31U;

/// Its blocks keep it alive, since a history or a loan may outlive the transport.
class Segment : public std::enable_shared_from_this<Segment> {
 public:
  struct Block final : PayloadBuffer {
    explicit Block(std::uint8_t* first_byte) : start{first_byte} {}

    std::uint8_t* start;
    /// Null while the block is free.
    std::shared_ptr<Segment> segment;
    bool is_abandoned = false;

   private:
    void on_unused() override {
      const std::shared_ptr<Segment> last = std::move(segment);
      if (is_abandoned) {
        ++last->abandoned_;
      } else {
        last->free_.push_back(this);
      }
    }
  };

  Segment(OwnMemory memory, std::uint32_t segment_id, std::size_t size_of_block, std::uint64_t owned_by)
      : id{segment_id}, block_size{size_of_block}, owner{owned_by}, memory_{std::move(memory)} {
    for (std::size_t end = size() / block_size * block_size; end > 0; end -= block_size)
      free_.push_back(&blocks_.emplace_back(memory_.mapping.get() + end - block_size));
  }

  const std::uint32_t id;
  const std::size_t block_size;
  const std::uint64_t owner;
  /// A block has been taken since the pool was last trimmed.
  bool is_recent = true;

  int file() const { return memory_.file.get(); }
  std::size_t size() const { return size_of(memory_.mapping); }
  std::size_t abandoned_size() const { return abandoned_ * block_size; }
  bool has_room() const { return !free_.empty(); }
  bool is_unused() const { return free_.size() + abandoned_ == blocks_.size(); }

  std::size_t offset_of(const std::uint8_t* byte) const {
    return reinterpret_cast<std::uintptr_t>(byte) - reinterpret_cast<std::uintptr_t>(memory_.mapping.get());
  }

  /// Takes the block that was freed last, which is the likeliest to be in the cache.
  BufferRef take(std::size_t payload_size) {
    Block* const block = free_.back();
    free_.pop_back();
    block->segment = shared_from_this();
    block->bytes = {block->start + PayloadBuffer::header_offset, payload_size};
    is_recent = true;
    return block;
  }

 private:
  OwnMemory memory_;
  std::deque<Block> blocks_;
  std::vector<Block*> free_;
  /// How many abandoned blocks this process has let go of.
  std::size_t abandoned_ = 0;
};

class SegmentPool {
 public:
  explicit SegmentPool(std::size_t max_size) : max_size_{max_size} {}

  /// Takes a free block, or returns null. It is linear in the segments. The oldest come first, so that those
  /// of a peak fall idle.
  BufferRef take(std::size_t size, std::uint64_t owner) {
    const std::size_t needed = PayloadBuffer::header_offset + size;
    for (const std::shared_ptr<Segment>& segment : segments_) {
      if (segment->owner == owner && segment->block_size >= needed && segment->block_size / 2 <= needed &&
          segment->has_room())
        return segment->take(size);
    }
    return nullptr;
  }

  /// Adds a segment and takes a block of it. Null if the pool is full or the system refuses.
  BufferRef grow(std::size_t size, std::uint64_t owner) {
    if (size > max_segment_size / 2 || segments_.size() == max_segments) return nullptr;
    const std::size_t block_size = block_size_for(PayloadBuffer::header_offset + size);
    std::size_t total = 0;
    std::size_t of_class = 0;
    for (const std::shared_ptr<Segment>& segment : segments_) {
      total += segment->size();
      if (segment->owner == owner && segment->block_size == block_size)
        of_class += segment->size() - segment->abandoned_size();
    }
    if (block_size > max_size_ - total) return nullptr;
    // Each segment doubles what its size class has, which keeps their number low.
    const std::size_t wanted =
        std::min(std::clamp(of_class, first_growth, largest_growth), max_size_ - total);
    OwnMemory memory =
        create_memory(MemoryKind::segment, std::max<std::size_t>(wanted / block_size, 1) * block_size);
    if (memory.mapping == nullptr) return nullptr;
    return segments_
        .emplace_back(std::make_shared<Segment>(std::move(memory), ++last_id_, block_size, owner))
        ->take(size);
  }

  /// The segment that holds that buffer, or null if it is none of this pool's.
  Segment* segment_of(const PayloadBuffer& buffer) const {
    for (const std::shared_ptr<Segment>& segment : segments_) {
      if (segment->offset_of(buffer.bytes.data()) < segment->size()) return segment.get();
    }
    return nullptr;
  }

  /// Which of the segments without a block in use `trim` frees. Each includes those before it.
  enum class Trim : std::uint8_t { with_abandoned_blocks, idle_since_last_time, all };

  /// Calls `on_freed(id)` for each segment that it frees.
  template <class OnFreed>
  void trim(Trim which, OnFreed on_freed) {
    std::erase_if(segments_, [&](const std::shared_ptr<Segment>& segment) {
      const bool is_idle = which == Trim::idle_since_last_time && !std::exchange(segment->is_recent, false);
      const bool is_included = segment->abandoned_size() > 0 || is_idle || which == Trim::all;
      if (!is_included || !segment->is_unused()) return false;
      on_freed(segment->id);
      return true;
    });
  }

  bool empty() const { return segments_.empty(); }

 private:
  static constexpr std::size_t first_growth = std::size_t{256} << 10U;
  static constexpr std::size_t largest_growth = std::size_t{16} << 20U;

  /// There are eight size classes to each power of two, so a new block wastes at most an eighth.
  static std::size_t block_size_for(std::size_t size) {
    return align_up(size, std::max(std::bit_floor(size) / 8, PayloadBuffer::alignment));
  }

  std::size_t max_size_;
  std::vector<std::shared_ptr<Segment>> segments_;
  std::uint32_t last_id_ = 0;
};

}  // namespace rtpskit::detail::shm
