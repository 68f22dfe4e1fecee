#pragma once

#include <rtpskit/reliability/reader_machine.hpp>

namespace rtpskit::detail {

/// How far a reliable reader has come with one writer.
struct Progress {
  /// Everything below is settled.
  SequenceNumber next{1};

  /// What the last ACKNACK said.
  SequenceNumber acknowledged;
  /// Nothing below will be sent again.
  SequenceNumber available{1};
  /// The highest that the writer is known to have sent.
  SequenceNumber last;
  /// The last in its first HEARTBEAT. What is missing up to there may be older than the match.
  /// Before that HEARTBEAT, it is `next` at the match.
  SequenceNumber joined{1};
  /// What is skipped below this was withheld by a filter or is older than the match, and so is not lost.
  SequenceNumber excused;
  /// The latest run of numbers that were skipped.
  SequenceNumber skipped_from;
  SequenceNumber skipped_end;
  /// Later numbers that will not be delivered. The writer repeats any that do not fit.
  SequenceNumberSet retired;

  Instant answer_at = never;
  Instant deaf_until = long_ago;
  Instant retry_at = long_ago;
  /// The `mark` when the retry timer was set.
  std::uint32_t retry_mark = 1;
  /// For discovery: while it is known, nothing more is acknowledged.
  EntityId withheld_for = EntityId::unknown;
  CountFilter heartbeats;
  std::uint8_t retries = 0;
  bool has_heartbeat = false;
  /// `excused` is set, so whatever is skipped from there on is lost.
  bool counts_losses = false;
  /// The reader has no room for `next`.
  bool postponed = false;
  /// Something was lost since `take_losses`.
  bool has_losses = false;
  /// Some were skipped before the latest run.
  bool skipped_earlier = false;

  /// Enough of `next` to see that it has moved.
  std::uint32_t mark() const { return static_cast<std::uint32_t>(next.value); }
};

/// RTPS 2.3 §8.4.10.4.
struct WriterProxy : Proxy, Progress {
  using Proxy::Proxy;

  /// In order. Those below `next` wait to be freed, since a callback may be looking at one.
  List<HeldChange> held;
  std::size_t held_bytes = 0;

  /// The first held change that is not below `number`, or null for the end. New ones come last and repairs
  /// early, so it looks only near both ends, and is empty for a place far from either.
  std::optional<HeldChange*> held_from(SequenceNumber number) const {
    constexpr std::size_t reach = 2 * SequenceNumberSet::width;
    HeldChange* early = held.front();
    HeldChange* after_late = nullptr;
    HeldChange* late = held.back();
    for (std::size_t step = 0; step < reach; ++step) {
      if (late == nullptr || late->change.sequence_number < number) return after_late;
      if (early->change.sequence_number >= number) return early;
      after_late = std::exchange(late, held.previous(*late));
      early = held.next(*early);
    }
    return std::nullopt;
  }

  /// `base` is not above `next`.
  SequenceNumberSet missing(SequenceNumber base) const {
    SequenceNumberSet numbers{std::min(base, SequenceNumber::largest())};
    if (postponed) return numbers;
    const HeldChange* here = held_from(next).value_or(nullptr);
    for (SequenceNumber number = next; number <= last && numbers.can_hold(number); ++number) {
      if (here != nullptr && here->change.sequence_number == number) {
        here = held.next(*here);
      } else if (number >= available && !retired.contains(number)) {
        numbers.insert(number);
      }
    }
    // So the writer sees how far the stream has come, past the holes.
    numbers.extend_through(last);
    return numbers;
  }
};

/// Where a volatile reader stood with writers that it has forgotten. One that comes back, after a lease
/// expired, sends again what it has no acknowledgement for, and that must not be shown twice.
class Bookmarks {
 public:
  explicit Bookmarks(Pool& pool) : pool_{pool} {}
  Bookmarks(const Bookmarks&) = delete;
  Bookmarks& operator=(const Bookmarks&) = delete;
  ~Bookmarks() {
    while (drop_oldest()) {
    }
  }

  void keep(const Guid& writer, SequenceNumber next) {
    if (count_ == max_count) drop_oldest();
    auto* bookmark = pool_.create<Bookmark>(0);
    if (bookmark == nullptr) return;
    bookmark->writer = writer;
    bookmark->next = next;
    bookmarks_.push_back(*bookmark);
    ++count_;
  }

  /// 1 if there is none.
  SequenceNumber take(const Guid& writer) {
    Bookmark* found = bookmarks_.find_if([&](const Bookmark& bookmark) { return bookmark.writer == writer; });
    const SequenceNumber next = found != nullptr ? found->next : SequenceNumber{1};
    drop(found);
    return next;
  }

  /// They borrow the blocks of proxies, which come first.
  bool drop_oldest() { return drop(bookmarks_.front()); }

 private:
  struct Bookmark : Link<> {
    Guid writer;
    SequenceNumber next;
  };

  static constexpr std::uint32_t max_count = 256;

  bool drop(Bookmark* bookmark) {
    if (bookmark == nullptr) return false;
    pool_.destroy(bookmark);
    --count_;
    return true;
  }

  Pool& pool_;
  List<Bookmark> bookmarks_;
  std::uint32_t count_ = 0;
};

}  // namespace rtpskit::detail
