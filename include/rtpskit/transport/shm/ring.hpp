#pragma once

// A lock-free queue of datagrams from one process to another. Each end keeps its position to itself and
// checks all that it reads, so neither a crash nor garbage at one end can harm the other.
//
// The memory is divided into chunks. A chunk holds records one after the other, and ends in a link to the
// next. The writer takes the chunk that was freed last, so a reader that keeps up touches only two or three
// however large the ring is. The reader polls the first word of the next record, which the writer stores
// last, so a record and the news of it arrive in the same cache line.
//
// A second, small queue runs the other way, and returns the slots of the payloads that were passed by
// reference.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <rtpskit/core/time.hpp>
#include <rtpskit/transport/shm/memory.hpp>
#include <vector>

namespace rtpskit::detail::shm {

/// Where a payload is in the sender's pool. The receiver returns `slot` when it is done with it.
struct Reference {
  std::uint32_t slot = 0;
  std::uint32_t segment = 0;
  std::uint32_t offset = 0;
  /// 0 if the record has no reference.
  std::uint32_t size = 0;
};

/// A slot that comes back.
struct Release {
  std::uint16_t slot = 0;
  /// Not 0 if a process that the receiver has forked may still read the payload.
  std::uint16_t is_abandoned = 0;
};

/// The layout of the memory. Any change to it needs a new `layout_version`.
struct RingMemory {
  using Word = std::atomic<std::uint32_t>;
  static_assert(Word::is_always_lock_free);

  static constexpr std::size_t max_datagram_size = 1472;
  static constexpr std::uint32_t line_size = 64;
  /// Together the chunks hold as much as the largest congestion window.
  static constexpr std::uint32_t chunk_size = 16 * 1024;
  static constexpr std::uint32_t chunk_count = 320;
  static constexpr std::uint32_t slot_count = 16 * 1024;

  /// The first word of a record is 0 until that is complete, and then the datagram's size and these flags.
  static constexpr std::uint32_t has_reference = 1U << 30U;
  /// The rest of the word is the index of the next chunk.
  static constexpr std::uint32_t is_link = 1U << 31U;

  /// The datagram follows this and any `Reference`.
  struct RecordHeader {
    std::uint32_t word;
    std::uint32_t unused;
    /// When it was sent, on the monotonic clock.
    std::int64_t nanoseconds;
  };

  static constexpr std::uint32_t datagram_offset(bool with_reference) {
    return sizeof(RecordHeader) + (with_reference ? sizeof(Reference) : 0);
  }

  static constexpr std::uint32_t record_size(std::size_t datagram_size, bool with_reference) {
    return static_cast<std::uint32_t>(align_up(datagram_offset(with_reference) + datagram_size, line_size));
  }

  std::atomic_ref<std::uint32_t> word_at(std::uint32_t position) {
    return std::atomic_ref{*reinterpret_cast<std::uint32_t*>(&chunks[position])};
  }

  /// The reader sets this before it sleeps. The writer clears it, and wakes the reader.
  alignas(2 * line_size) Word is_asleep;
  /// How many chunks the reader has left, and how many releases it has written.
  alignas(2 * line_size) Word chunks_read;
  alignas(2 * line_size) Word releases_written;
  std::array<Release, slot_count> releases;
  alignas(4096) std::array<std::uint8_t, std::size_t{chunk_size} * chunk_count> chunks;
};

class RingWriter {
 public:
  /// The memory must be all zeros, and `populate_start` must have succeeded.
  explicit RingWriter(RingMemory& memory) : memory_{memory} { free_.reserve(RingMemory::chunk_count); }

  static bool populate_start(RingMemory& memory) {
    return populate(reinterpret_cast<std::uint8_t*>(&memory), offsetof(RingMemory, releases)) &&
           populate(memory.chunks.data(), RingMemory::chunk_size);
  }

  /// False if the ring is full. The datagram is not empty, and has at most `max_datagram_size` bytes.
  bool write(ByteView datagram, const Reference& reference, Instant now) {
    const bool with_reference = reference.size != 0;
    const std::uint32_t size = RingMemory::record_size(datagram.size(), with_reference);
    // The last line of a chunk is kept for its link.
    if (position_ % RingMemory::chunk_size + size >= RingMemory::chunk_size && !begin_chunk()) return false;
    std::uint8_t* const record = &memory_.chunks[position_];
    memory_.word_at(position_ + size).store(0, std::memory_order_relaxed);
    copy_bytes(datagram, record + RingMemory::datagram_offset(with_reference));
    if (with_reference) std::memcpy(record + sizeof(RingMemory::RecordHeader), &reference, sizeof reference);
    store(record + offsetof(RingMemory::RecordHeader, nanoseconds), now.time_since_epoch().count(),
          native_order);
    const auto word =
        static_cast<std::uint32_t>(datagram.size()) | (with_reference ? RingMemory::has_reference : 0);
    memory_.word_at(position_).store(word, std::memory_order_release);
    position_ += size;
    return true;
  }

  /// The reader's core still has the next lines from their last use, and a store would wait until it has
  /// given them up. The first of them is left to it, since it polls that one.
  void prefetch() const {
    constexpr std::uint32_t lines = 7;
    const std::uint32_t chunk_end = (position_ / RingMemory::chunk_size + 1) * RingMemory::chunk_size;
    const std::uint32_t end = std::min(position_ + lines * RingMemory::line_size, chunk_end);
    for (std::uint32_t at = position_ + RingMemory::line_size; at < end; at += RingMemory::line_size) {
#ifdef __x86_64__
      // The builtin would prefetch only for reading, unless the program is compiled for a recent processor.
      asm("prefetchw %0" ::"m"(memory_.chunks[at]));
#else
      __builtin_prefetch(&memory_.chunks[at], 1);
#endif
    }
  }

  /// Call it after writing. True, once for each sleep, if the reader must be woken.
  bool take_sleeper() {
    // Both ends change the flag with an exchange, so either the reader sees the record or we see the flag.
    return memory_.is_asleep.exchange(0, std::memory_order_acq_rel) != 0;
  }

  /// Calls `visit(Release)` for what has come back. The slots are unchecked.
  template <class Visit>
  void read_releases(Visit visit) {
    const std::uint32_t written = memory_.releases_written.load(std::memory_order_acquire);
    if (written - releases_read_ > RingMemory::slot_count) return;
    while (releases_read_ != written)
      visit(Release{memory_.releases[releases_read_++ % RingMemory::slot_count]});
  }

 private:
  bool begin_chunk() {
    const std::uint32_t read = memory_.chunks_read.load(std::memory_order_acquire);
    // A count that cannot be true frees nothing.
    while (chunks_freed_ != read && read - chunks_freed_ <= chunks_left_ - chunks_freed_)
      free_.push_back(left_[chunks_freed_++ % left_.size()]);
    if (free_.empty()) {
      if (chunks_used_ == RingMemory::chunk_count ||
          !populate(&memory_.chunks[std::size_t{chunks_used_} * RingMemory::chunk_size],
                    RingMemory::chunk_size))
        return false;
      free_.push_back(chunks_used_++);
    }
    const std::uint16_t next = free_.back();
    free_.pop_back();
    left_[chunks_left_++ % left_.size()] = static_cast<std::uint16_t>(position_ / RingMemory::chunk_size);
    memory_.word_at(next * RingMemory::chunk_size).store(0, std::memory_order_relaxed);
    memory_.word_at(position_).store(RingMemory::is_link | next, std::memory_order_release);
    position_ = next * RingMemory::chunk_size;
    return true;
  }

  RingMemory& memory_;
  std::uint32_t position_ = 0;
  /// The chunks that the writer has left and the reader has not, in order. The counts wrap around, so the
  /// size is a power of two.
  std::array<std::uint16_t, std::bit_ceil(RingMemory::chunk_count)> left_{};
  std::uint32_t chunks_left_ = 0;
  std::uint32_t chunks_freed_ = 0;
  std::vector<std::uint16_t> free_;
  std::uint16_t chunks_used_ = 1;
  std::uint32_t releases_read_ = 0;
};

class RingReader {
 public:
  /// A private copy of a record, since the writer could change the original between a check and its use.
  struct Record {
    ByteView datagram() const { return {bytes.data(), size}; }

    Instant sent;
    Reference reference;
    std::size_t size = 0;
    std::array<std::uint8_t, RingMemory::max_datagram_size> bytes;
  };

  enum class Outcome : std::uint8_t { record, empty, malformed };

  explicit RingReader(RingMemory& memory) : memory_{memory} {}

  bool is_empty() const { return memory_.word_at(position_).load(std::memory_order_acquire) == 0; }

  /// Takes the next record. Its reference is unchecked.
  Outcome read(Record& record) {
    std::uint32_t word = memory_.word_at(position_).load(std::memory_order_acquire);
    if ((word & RingMemory::is_link) != 0) {
      const std::uint32_t next = word & ~RingMemory::is_link;
      if (next >= RingMemory::chunk_count) return Outcome::malformed;
      position_ = next * RingMemory::chunk_size;
      memory_.chunks_read.store(++chunks_read_, std::memory_order_release);
      word = memory_.word_at(position_).load(std::memory_order_acquire);
    }
    if (word == 0) return Outcome::empty;

    const bool with_reference = (word & RingMemory::has_reference) != 0;
    record.size = word & ~RingMemory::has_reference;
    if (record.size > RingMemory::max_datagram_size) return Outcome::malformed;
    const std::uint32_t size = RingMemory::record_size(record.size, with_reference);
    if (position_ % RingMemory::chunk_size + size >= RingMemory::chunk_size) return Outcome::malformed;

    const std::uint8_t* const start = &memory_.chunks[position_];
    copy_bytes({start + RingMemory::datagram_offset(with_reference), record.size}, record.bytes.data());
    record.sent = Instant{
        Duration{load<std::int64_t>(start + offsetof(RingMemory::RecordHeader, nanoseconds), native_order)}};
    record.reference = {};
    if (with_reference)
      std::memcpy(&record.reference, start + sizeof(RingMemory::RecordHeader), sizeof(Reference));
    position_ += size;
    return Outcome::record;
  }

  /// Asks to be woken by the next record. The ring must be checked once more after this.
  void announce_sleep() { memory_.is_asleep.exchange(1, std::memory_order_acq_rel); }

  /// Call it before the first `release`. False if there is no memory.
  bool populate_releases() {
    return populate(reinterpret_cast<std::uint8_t*>(memory_.releases.data()), sizeof memory_.releases);
  }

  /// There is always room, since the writer has no more slots than this queue has places.
  void release(Release released) {
    memory_.releases[releases_written_ % RingMemory::slot_count] = released;
    memory_.releases_written.store(++releases_written_, std::memory_order_release);
  }

 private:
  RingMemory& memory_;
  std::uint32_t position_ = 0;
  std::uint32_t chunks_read_ = 0;
  std::uint32_t releases_written_ = 0;
};

}  // namespace rtpskit::detail::shm
