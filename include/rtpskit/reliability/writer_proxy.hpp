#pragma once

#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/reliability/bookmarks.hpp>
#include <rtpskit/reliability/reader_machine.hpp>
#include <rtpskit/reliability/restart_detector.hpp>

namespace rtpskit::detail {

/// How far a reliable reader has come with one writer.
struct Progress {
  /// Everything below is settled.
  SequenceNumber next{1};

  /// What the last ACKNACK said.
  SequenceNumber acknowledged;
  /// The newest change that is stored for a callback that is behind, or 0.
  [[no_unique_address]] HostOnly<SequenceNumber> unshown;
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
  /// Once the match has ended, this is when the reader stops waiting for the writer, and `long_ago` after
  /// that.
  Instant retry_at = long_ago;
  /// The `mark` when the retry timer was set.
  std::uint32_t retry_mark = 1;
  /// For discovery: while it is known, nothing more is acknowledged.
  EntityId withheld_for = EntityId::unknown;
  RestartDetector heartbeat_counts;
  CountFilter heartbeats;
  std::uint8_t retries = 0;
  /// HEARTBEATs in a row that asked for an answer when nothing had changed since the last.
  std::uint8_t repeated_heartbeats = 0;
  bool has_heartbeat = false;
  /// `excused` is set, so whatever is skipped from there on is lost.
  bool counts_losses = false;
  /// It goes on from the bookmark of a writer that was lost by silence.
  bool is_resumed = false;
  /// A change that came before the first HEARTBEAT was taken for the start.
  bool has_own_start = false;
  /// A change has come in its turn.
  bool was_served = false;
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
struct WriterProxy : Proxy, Progress, Link<struct Departed> {
  using Proxy::Proxy;

  /// In order. Those below `next` wait to be freed, since a callback may be looking at one.
  List<HeldChange> held;
  std::size_t held_bytes = 0;

  /// It has been released, but the machine keeps it. Only hosts do that.
  bool is_retained = false;
  /// What `peer` then points to.
  std::array<Peer, is_hosted ? 1 : 0> own_peer{};

  bool holds_unsettled() const { return !held.empty() && held.back()->change.sequence_number >= next; }

  /// Whether the reader is waiting for this departed writer to come back.
  bool is_awaited() const { return is_hosted && may_return && retry_at != long_ago; }

  /// Only a writer that fell silent goes on with its numbers. One that said farewell and is back under its
  /// old name is another writer, whose earlier samples were never meant for this reader.
  Bookmark bookmark() const {
    return {next, may_return && counts_losses ? std::max(next, excused) : SequenceNumber{}};
  }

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

}  // namespace rtpskit::detail
