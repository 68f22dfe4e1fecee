#pragma once

#include <rtpskit/history/writer_cache.hpp>

namespace rtpskit::detail {

/// Changes that a history has replaced while they were on their way in fragments. Were they dropped, a link
/// that is slower than the writer would carry the beginning of every sample, and none whole.
class KeptChanges {
 public:
  KeptChanges(WriterCache& cache, std::size_t most) : cache_{cache}, most_{most} {}
  KeptChanges(const KeptChanges&) = delete;
  KeptChanges& operator=(const KeptChanges&) = delete;
  ~KeptChanges() {
    free_if([](const CacheChange& /*change*/) { return true; });
  }

  bool empty() const { return changes_.count == 0; }
  /// The older ones stay, so that some are finished.
  bool is_full() const { return changes_.count >= most_ || bytes_ >= max_bytes; }

  void add(CacheChange& change) {
    changes_.push(change);
    bytes_ += change.size;
  }

  /// The lowest from `first` to `last`, or null. Linear in those that are kept.
  CacheChange* lowest(SequenceNumber first, SequenceNumber last) const {
    CacheChange* found = nullptr;
    CacheChange* change = changes_.oldest;
    for (std::uint32_t left = changes_.count; left > 0; --left, change = change->next_of_instance) {
      if (change->sequence_number < first || change->sequence_number > last) continue;
      found = change;
      last = change->sequence_number;
    }
    return found;
  }

  template <class Predicate>
  void free_if(Predicate is_useless) {
    CacheChange* next = changes_.oldest;
    for (std::uint32_t left = changes_.count; left > 0; --left) {
      CacheChange& change = *std::exchange(next, next->next_of_instance);
      if (!is_useless(change)) continue;
      changes_.remove(change);
      bytes_ -= change.size;
      cache_.free_kept(change);
    }
  }

 private:
  static constexpr std::size_t max_bytes = std::size_t{16} << 20U;

  WriterCache& cache_;
  std::size_t most_;
  std::size_t bytes_ = 0;
  InstanceQueue<CacheChange> changes_;
};

}  // namespace rtpskit::detail
