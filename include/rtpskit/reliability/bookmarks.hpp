#pragma once

// Where a reader stood with the writers whose match has ended. A writer that comes back after its lease
// expired sends again what it has no acknowledgement for, which must not be shown twice, and what it no
// longer has must be counted as lost. A bookmark takes the block of the proxy that it replaces, until a new
// proxy needs that.

#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/list.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/pool.hpp>
#include <rtpskit/core/sequence_number.hpp>

namespace rtpskit::detail {

/// Where a reader stood with one writer.
struct Bookmark {
  /// Every change below this has been delivered or skipped.
  SequenceNumber next{1};
  /// A change from this number on that never arrives is lost. With 0, the count starts anew with the next
  /// match.
  SequenceNumber losses_count_from{};
};

class Bookmarks {
 public:
  explicit Bookmarks(Pool& pool) : pool_{pool} {}
  Bookmarks(const Bookmarks&) = delete;
  Bookmarks& operator=(const Bookmarks&) = delete;
  ~Bookmarks() {
    while (drop_oldest()) {
    }
  }

  /// Replaces any bookmark that this writer has.
  RTPSKIT_INLINE void keep(const Guid& writer, const Bookmark& bookmark) {
    if (!drop(find(writer)) && enabled<Capability::heap> && count_ == max_count) drop_oldest();
    auto* entry = pool_.create<Entry>(0);
    if (entry == nullptr) return;
    entry->writer = writer;
    entry->bookmark = bookmark;
    entries_.push_back(*entry);
    count_ = count_ + 1;
  }

  /// Removes and returns that writer's bookmark, or returns the start of a stream if there is none.
  Bookmark take(const Guid& writer) {
    Entry* found = find(writer);
    const Bookmark bookmark = found != nullptr ? found->bookmark : Bookmark{};
    drop(found);
    return bookmark;
  }

  /// Frees a block for a proxy. False if there is no bookmark.
  bool drop_oldest() { return drop(entries_.front()); }

 private:
  struct Entry : Link<> {
    Guid writer;
    Bookmark bookmark;
  };

  /// Bookmarks are searched linearly, so their number is bounded. In fixed storage the pool bounds them
  /// sooner.
  static constexpr std::uint32_t max_count = 256;

  Entry* find(const Guid& writer) const {
    return entries_.find_if([&](const Entry& entry) { return entry.writer == writer; });
  }

  bool drop(Entry* entry) {
    if (entry == nullptr) return false;
    pool_.destroy(entry);
    count_ = count_ - 1;
    return true;
  }

  Pool& pool_;
  List<Entry> entries_;
  [[no_unique_address]] IfEnabled<Capability::heap, std::uint32_t> count_{};
};

}  // namespace rtpskit::detail
