#pragma once

// Keeps the changes that a keep-last history replaces while their fragments are being sent, until the readers
// that have begun them are done. If they were dropped, a link that is slower than the writer would carry the
// beginning of every sample, and none whole.

#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit::detail {

/// `Writer` is a stateful writer whose congestion controllers know which changes each reader has begun.
template <class Writer>
class ReplacedChangeStore final : ReplacedChanges {
 public:
  ReplacedChangeStore(Writer& writer, std::size_t max_changes) : writer_{writer}, max_changes_{max_changes} {
    writer.set_replaced_changes(this);
  }
  ReplacedChangeStore(const ReplacedChangeStore&) = delete;
  ReplacedChangeStore& operator=(const ReplacedChangeStore&) = delete;
  ~ReplacedChangeStore() {
    writer_.set_replaced_changes(nullptr);
    free_if([](const CacheChange& /*change*/) { return true; });
  }

 private:
  using MatchedReader = typename Writer::MatchedReader;

  /// Four of the largest congestion windows.
  static constexpr std::size_t max_bytes = std::size_t{16} << 20U;

  /// When the store is full, the older changes stay, so that some are finished.
  bool keep(CacheChange& change) override {
    if (changes_.count >= max_changes_ || bytes_ >= max_bytes) return false;
    bool is_wanted = false;
    for (MatchedReader& reader : writer_.matched_readers()) {
      if (reader.reliable &&
          reader.window.keep_replaced(change.sequence_number, change.size, writer_.state_of(reader)))
        is_wanted = true;
    }
    if (!is_wanted) return false;
    changes_.push(change);
    bytes_ += change.size;
    return true;
  }

  void forget(const WriterInstance& instance) override {
    free_if([&](const CacheChange& change) { return change.instance == &instance; });
  }

  /// Linear in the changes that are kept.
  CacheChange* lowest_from(const Proxy& proxy, SequenceNumber number) const override {
    const auto& reader = proxy_cast<MatchedReader>(proxy);
    auto [first, last] = reader.window.replaced_range(reader.acknowledged);
    CacheChange* found = nullptr;
    CacheChange* change = changes_.oldest;
    for (std::uint32_t left = changes_.count; left > 0; --left, change = change->next_of_instance) {
      if (change->sequence_number < std::max(first, number) || change->sequence_number > last) continue;
      found = change;
      last = change->sequence_number;
    }
    return found;
  }

  void free_finished() override {
    free_if([&](const CacheChange& change) {
      return writer_.proxies().find_if([&](const Proxy& proxy) {
        const auto& reader = proxy_cast<MatchedReader>(proxy);
        const auto [first, last] = reader.window.replaced_range(reader.acknowledged);
        return change.sequence_number >= first && change.sequence_number <= last;
      }) == nullptr;
    });
  }

  template <class Predicate>
  void free_if(Predicate is_useless) {
    CacheChange* next = changes_.oldest;
    for (std::uint32_t left = changes_.count; left > 0; --left) {
      CacheChange& change = *std::exchange(next, next->next_of_instance);
      if (!is_useless(change)) continue;
      changes_.remove(change);
      bytes_ -= change.size;
      writer_.cache().free_kept(change);
    }
  }

  Writer& writer_;
  std::size_t max_changes_;

  std::size_t bytes_ = 0;
  InstanceQueue<CacheChange> changes_;
};

}  // namespace rtpskit::detail
