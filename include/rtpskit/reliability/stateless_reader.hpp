#pragma once

// The best-effort StatelessReader of RTPS 2.3 §8.4.11.1, and a hybrid that remembers a few writers. Neither
// keeps anything in a proxy; the router alone needs those.

#include <algorithm>
#include <rtpskit/reliability/reader_machine.hpp>

namespace rtpskit::detail {

/// Delivers whatever arrives, duplicates and late changes included.
class StatelessReader : public ReaderMachine {
 public:
  static constexpr std::size_t block_size = sizeof(Proxy);
  static constexpr bool reorders = false;

  explicit StatelessReader(const ReaderContext& context) : ReaderMachine{context} {}

  Proxy* match(const RemoteEndpoint& remote) final { return add_proxy<Proxy>(remote); }
  void release(Proxy& proxy) final { pool().destroy(&proxy); }
  /// T2.
  bool accept(Proxy& /*from*/, const IncomingChange& /*change*/, Instant /*now*/) override { return true; }
};

/// Drops the duplicates and late changes of the last `Writers` writers that it has heard. A writer that was
/// silent for `max_age`, or that others have displaced from the table, starts anew.
template <std::size_t Writers>
class HybridReader final : public StatelessReader {
 public:
  static_assert(Writers >= 1, "the table needs room for at least one writer");
  /// Far longer than a datagram is delayed, and short enough that a writer which restarts is soon heard
  /// again.
  static constexpr Duration max_age = std::chrono::seconds{10};

  using StatelessReader::StatelessReader;

  bool accept(Proxy& /*from*/, const IncomingChange& change, Instant now) override {
    auto entry = std::ranges::find(table_, change.writer, &Entry::writer);
    const bool is_known = entry != table_.end() && now < after(entry->heard, max_age);
    if (is_known && change.sequence_number <= entry->highest) return false;
    if (entry == table_.end()) entry = std::ranges::min_element(table_, {}, &Entry::heard);
    *entry = {change.writer, change.sequence_number, now};
    return true;
  }

 private:
  struct Entry {
    Guid writer;
    SequenceNumber highest;
    Instant heard = long_ago;
  };

  std::array<Entry, Writers> table_;
};

}  // namespace rtpskit::detail
