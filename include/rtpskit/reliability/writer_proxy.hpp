#pragma once

// The WriterProxy of RTPS 2.3 §8.4.10.4: what a reliable reader knows of one matched writer.
//
// The specification keeps a status for each change. Here three numbers, a set and a list say the same:
//
//     delivered or lost )  [ next ...  lost unless held )  [ first_available ... last_available ]  unknown
//
// From `first_available` to `last_available`, a change is received if it is in `held`, irrelevant if it is in
// `irrelevant`, and otherwise missing.

#include <rtpskit/reliability/bookmarks.hpp>
#include <rtpskit/reliability/reorder_buffer.hpp>
#include <rtpskit/reliability/restart_detector.hpp>

namespace rtpskit::detail {

/// The latest run of numbers that were skipped, which only `Reader::status_from` needs.
struct SkippedRun {
  SequenceNumber from;
  SequenceNumber end;
  bool has_earlier_run = false;

  void add(SequenceNumber first, SequenceNumber past_last) {
    if (first != end) {
      has_earlier_run = end.value != 0;
      from = first;
    }
    end = past_last;
  }
};

/// The part of a `WriterProxy` that starts anew when its writer restarts.
struct WriterStream {
  /// The next change to deliver. The specification's available_changes_max is one below it.
  SequenceNumber next{1};
  /// The writer will send nothing below this again.
  SequenceNumber first_available{1};
  /// The highest number that the writer is known to have sent.
  SequenceNumber last_available;
  /// The last number of the first HEARTBEAT: changes up to there may be older than the match. Until that
  /// HEARTBEAT, it is what `next` was at the match.
  SequenceNumber last_at_match{1};
  /// A change that is skipped below this is older than the match or was filtered out, and so is no loss.
  SequenceNumber losses_count_from;
  /// What the last ACKNACK acknowledged.
  SequenceNumber acknowledged;
  /// The newest change that is stored for a callback that is behind, or 0.
  [[no_unique_address]] HostOnly<SequenceNumber> unshown;
  [[no_unique_address]] OnlyWith<Capability::features, SkippedRun> skipped;
  /// The end of the heartbeatSuppressionDuration, which begins at each HEARTBEAT that is answered.
  [[no_unique_address]] IfAnyEnabled<Capability::response_delays | Capability::other_vendors, Instant>
      suppressed_until{long_ago};
  /// When to repeat the last request. Once the match has ended, it is when the reader stops waiting for the
  /// writer to come back, and `long_ago` after that.
  Instant retry_at = long_ago;
  /// Numbers from GAPs that lie beyond a missing change. The writer repeats any that do not fit.
  [[no_unique_address]] SequenceNumberSet irrelevant;

  /// Discovery had no room for this remote endpoint. While it is set, nothing more is acknowledged.
  EntityId withheld_for = EntityId::unknown;
  [[no_unique_address]] OnlyIf<detects_restarts, RestartDetector> restart_detector;

  /// HEARTBEATs in a row that asked for an answer when nothing had changed since the last.
  [[no_unique_address]] IfEnabled<Capability::other_vendors, std::uint8_t> repeated_heartbeats{};
  [[no_unique_address]] CountFilter heartbeat_counts;
  [[no_unique_address]] ResponseTimer acknack_timer;
  std::uint8_t retries = 0;
  bool has_heartbeat : 1 = false;
  /// `losses_count_from` is known.
  bool counts_losses : 1 = false;
  /// The stream goes on from the bookmark of a writer whose lease had expired.
  bool is_resumed : 1 = false;
  /// A change that came before the first HEARTBEAT was taken for the start of the stream.
  bool starts_at_first_data : 1 = false;
  bool has_delivered : 1 = false;
  /// `next` has moved since the retry timer was set.
  bool has_advanced : 1 = false;
  /// The history has no room for `next`.
  bool is_postponed : 1 = false;
  /// A change was lost since discovery last asked.
  bool has_losses : 1 = false;
};

struct WriterProxy : Proxy, WriterStream, Link<struct Departed> {
  using Proxy::Proxy;

  /// Changes below `next` wait here to be freed, since a callback may be looking at one.
  HeldChanges held;
  /// The proxy has been released, but the machine keeps it. `peer` then points to `own_peer`.
  [[no_unique_address]] IfEnabled<Capability::hosted, bool> is_retained{};
  [[no_unique_address]] HostOnly<Peer> own_peer;

  /// The specification's missing_changes_update, for a HEARTBEAT's last number.
  void missing_changes_update(SequenceNumber last) { last_available = std::max(last_available, last); }

  /// The specification's lost_changes_update, for a HEARTBEAT's first number. The changes below it are
  /// skipped, and counted as lost, when `next` reaches them.
  void lost_changes_update(SequenceNumber first) { first_available = std::max(first_available, first); }

  /// Changes below that number are no loss if they are skipped.
  void ignore_losses_below(SequenceNumber number) { losses_count_from = std::max(losses_count_from, number); }

  /// The specification's received_change_set, for the change that was next and has been delivered.
  void received_change_set(SequenceNumber number) {
    RTPSKIT_ASSERT(number == next);
    next = number + 1;
    has_delivered = has_advanced = true;
  }

  /// The specification's irrelevant_change_set, for all numbers of a GAP.
  RTPSKIT_INLINE void irrelevant_change_set(const wire::Gap& gap) {
    if (is_contiguous(gap)) lost_changes_update(gap.list.base());
    SequenceNumberSet numbers{first_obtainable()};
    numbers.merge(irrelevant, numbers.base());
    numbers.merge(gap.list, numbers.base());
    for (SequenceNumber number = std::max(gap.start, numbers.base());
         number < gap.list.base() && numbers.insert(number);)
      ++number;
    irrelevant = numbers;
  }

  /// Whether no missing change lies before that GAP.
  bool is_contiguous(const wire::Gap& gap) const { return gap.start <= first_obtainable(); }

  /// The specification's missing_changes, as the set of an ACKNACK. `base` is not above `next`.
  SequenceNumberSet missing_changes(SequenceNumber base) const {
    SequenceNumberSet numbers{std::min(base, SequenceNumber::largest())};
    if (is_postponed) return numbers;
    const HeldChange* received = held.lower_bound(next).value_or(nullptr);
    for (SequenceNumber number = next; number <= last_available && numbers.can_hold(number); ++number) {
      if (received != nullptr && received->change.sequence_number == number) {
        received = held.next(*received);
      } else if (number >= first_available && !irrelevant.contains(number)) {
        numbers.insert(number);
      }
    }
    // The set's length shows the writer how far the stream has come past the holes.
    numbers.extend_through(last_available);
    return numbers;
  }

  /// The lowest change that is yet to be delivered and that the writer may still send.
  SequenceNumber first_obtainable() const { return std::max(next, first_available); }

  /// Whether that change is neither delivered, irrelevant nor held.
  bool lacks(SequenceNumber number) const {
    return number >= next && !irrelevant.contains(number) && !held.contains(number);
  }
  bool holds_undelivered() const { return held.highest() >= next; }
  /// Whether the reader has all that the writer is known to have.
  bool has_caught_up() const { return has_heartbeat && next > last_available; }
  /// Whether the reader is waiting for this departed writer to come back.
  bool is_awaited() const { return is_hosted && may_return && retry_at != long_ago; }

  /// Only a writer whose lease has expired goes on with its numbers. One that was disposed of and is back
  /// under its old GUID is another writer, whose earlier samples were never meant for this reader.
  Bookmark bookmark() const {
    return {next, may_return && counts_losses ? std::max(next, losses_count_from) : SequenceNumber{}};
  }

  void resume_from(const Bookmark& bookmark) {
    next = last_at_match = bookmark.next;
    losses_count_from = bookmark.losses_count_from;
    counts_losses = is_resumed = bookmark.losses_count_from.value != 0;
  }
};

}  // namespace rtpskit::detail
