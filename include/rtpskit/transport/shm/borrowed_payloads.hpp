#pragma once

// The segments of one sender's pool, and the payloads in them that this process holds. A reference from the
// ring is checked here, once, and becomes a `PayloadBuffer`. A loan may outlive its connection and end on any
// thread, so a payload that ends only joins a list, from which the transport returns it to the sender.

#include <deque>
#include <map>
#include <rtpskit/transport/shm/pool.hpp>
#include <rtpskit/transport/shm/ring.hpp>

namespace rtpskit::detail::shm {

class BorrowedPayloads : public std::enable_shared_from_this<BorrowedPayloads> {
 public:
  /// `forks` counts the forks of this process.
  explicit BorrowedPayloads(const std::atomic<std::uint64_t>& forks) : forks_{forks} {}

  bool has_segment(std::uint32_t id) const { return segments_.contains(id); }

  /// False if the memory is unsafe, passes a limit, or cannot be mapped.
  bool add_segment(std::uint32_t id, const Descriptor& file) {
    if (segments_.size() == max_segments) return false;
    Mapping mapping = map_foreign(MemoryKind::segment, file, max_segment_size);
    return mapping != nullptr && segments_.emplace(id, std::make_shared<Mapping>(std::move(mapping))).second;
  }

  /// The mapping lasts as long as a payload in it does.
  void remove_segment(std::uint32_t id) { segments_.erase(id); }

  /// Null if the reference is invalid.
  BufferRef borrow(const Reference& reference) {
    const auto segment = segments_.find(reference.segment);
    if (segment == segments_.end() || reference.slot >= RingMemory::slot_count ||
        held_ == RingMemory::slot_count ||
        std::uint64_t{reference.offset} + reference.size > size_of(*segment->second))
      return nullptr;
    if (free_.empty()) free_.push_back(&all_.emplace_back());
    Payload& payload = *free_.back();
    free_.pop_back();
    payload.bytes = {segment->second->get() + reference.offset, reference.size};
    payload.may_keep = held_ < max_kept && held_bytes_ + reference.size <= max_kept_bytes;
    payload.owner = shared_from_this();
    payload.segment = segment->second;
    payload.slot = static_cast<std::uint16_t>(reference.slot);
    payload.forks = forks_;
    ++held_;
    held_bytes_ += reference.size;
    return &payload;
  }

  /// Calls `release(Release)` for each payload that has ended. A child of `fork` has a copy of the loans that
  /// were open then, and its end is not seen here, so those payloads are abandoned.
  template <class Return>
  void return_ended(Return release) {
    if (ended_.load(std::memory_order_relaxed) == nullptr) return;
    for (Payload* payload = ended_.exchange(nullptr, std::memory_order_acquire); payload != nullptr;
         payload = payload->next_ended) {
      release(Release{payload->slot, payload->forks != forks_});
      --held_;
      held_bytes_ -= payload->bytes.size();
      free_.push_back(payload);
    }
  }

 private:
  /// Beyond these, histories copy. So a reader that hoards samples leaves the sender room for others.
  static constexpr std::size_t max_kept = RingMemory::slot_count / 2;
  static constexpr std::size_t max_kept_bytes = std::size_t{64} << 20U;

  struct Payload final : PayloadBuffer {
    std::shared_ptr<BorrowedPayloads> owner;
    std::shared_ptr<Mapping> segment;
    Payload* next_ended = nullptr;
    std::uint64_t forks = 0;
    std::uint16_t slot = 0;

   private:
    void on_unused() override {
      const std::shared_ptr<BorrowedPayloads> last = std::move(owner);
      segment.reset();
      next_ended = last->ended_.load(std::memory_order_relaxed);
      while (!last->ended_.compare_exchange_weak(next_ended, this, std::memory_order_release)) {
      }
    }
  };

  const std::atomic<std::uint64_t>& forks_;
  std::map<std::uint32_t, std::shared_ptr<Mapping>> segments_;
  std::deque<Payload> all_;
  std::vector<Payload*> free_;
  std::atomic<Payload*> ended_ = nullptr;
  std::size_t held_ = 0;
  std::size_t held_bytes_ = 0;
};

}  // namespace rtpskit::detail::shm
