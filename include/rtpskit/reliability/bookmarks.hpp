#pragma once

#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/list.hpp>
#include <rtpskit/core/pool.hpp>
#include <rtpskit/core/sequence_number.hpp>

namespace rtpskit::detail {

/// Where a reader stood with one writer.
struct Bookmark {
  /// Everything below is settled.
  SequenceNumber next{1};
  /// What never arrives from this number on is lost. With 0, the count starts anew with the next match.
  SequenceNumber first_owed{};
};

/// The bookmarks of writers that a reader has forgotten. One that comes back, after a lease expired, sends
/// again what it has no acknowledgement for, which must not be shown twice. What it no longer has is lost.
class Bookmarks {
 public:
  explicit Bookmarks(Pool& pool) : pool_{pool} {}
  Bookmarks(const Bookmarks&) = delete;
  Bookmarks& operator=(const Bookmarks&) = delete;
  ~Bookmarks() {
    while (drop_oldest()) {
    }
  }

  /// Replaces any that this writer has.
  void keep(const Guid& writer, const Bookmark& bookmark) {
    if (!drop(find(writer)) && count_ == max_count) drop_oldest();
    auto* entry = pool_.create<Entry>(0);
    if (entry == nullptr) return;
    entry->writer = writer;
    entry->bookmark = bookmark;
    entries_.push_back(*entry);
    ++count_;
  }

  /// The start of the stream if there is none.
  Bookmark take(const Guid& writer) {
    Entry* found = find(writer);
    const Bookmark bookmark = found != nullptr ? found->bookmark : Bookmark{};
    drop(found);
    return bookmark;
  }

  /// They borrow the blocks of proxies, which come first.
  bool drop_oldest() { return drop(entries_.front()); }

 private:
  struct Entry : Link<> {
    Guid writer;
    Bookmark bookmark;
  };

  static constexpr std::uint32_t max_count = 256;

  Entry* find(const Guid& writer) const {
    return entries_.find_if([&](const Entry& entry) { return entry.writer == writer; });
  }

  bool drop(Entry* entry) {
    if (entry == nullptr) return false;
    pool_.destroy(entry);
    --count_;
    return true;
  }

  Pool& pool_;
  List<Entry> entries_;
  std::uint32_t count_ = 0;
};

}  // namespace rtpskit::detail
