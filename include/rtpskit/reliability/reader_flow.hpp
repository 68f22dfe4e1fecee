#pragma once

#include <rtpskit/reliability/flight.hpp>
#include <rtpskit/wire/submessages.hpp>

namespace rtpskit::detail {

/// The stream to one reader: what its answers say of the flight, and how much may leave now.
struct ReaderFlow {
  /// Enough that a GAP or HEARTBEAT_FRAG leaves room for the data behind it.
  static constexpr std::size_t least_allowance = 128;

  /// What leaves at once where a window is spread over time.
  static constexpr std::size_t paced_burst = 16 * 1024;

  /// So many requests for the same first change do not come of loss: the reader has no room for it.
  static constexpr unsigned stuck_after = 64;

  explicit ReaderFlow(const VendorQuirks& quirks) : flight{quirks} {}

  // Answers.

  void note_acknack(const SequenceNumberSet& missing, SequenceNumber acknowledged, SequenceNumber unsent,
                    Instant now) {
    active = std::max(active, now);
    flight.note_answer(now);
    has_holes = !missing.empty();
    if (missing.base() > acknowledged + 1 || has_holes) note_progress(now);
    // The window may cut every round of repairs short, so that none is seen to repeat.
    same_requests = missing.contains(acknowledged + 1) ? std::min(same_requests + 1, stuck_after) : 0;
    if (same_requests == stuck_after)
      paced_until = std::max(paced_until, now + std::chrono::milliseconds{10});
    const bool ends_in_hole = missing.contains(missing.end() - 1);
    // To know of a change is not to have seen all its fragments.
    const StreamPosition seen{missing.end().value - (ends_in_hole && missing.end() - 1 <= split ? 1 : 0), 0};
    const bool answers_in_full = flight.quirks.answers_in_full;
    if (answers_in_full) unplaced.reset();
    const bool hides_more =
        !answers_in_full || ends_in_hole || missing.num_bits() == SequenceNumberSet::width;
    using enum Flight::Extent;
    const Flight::Extent extent = hides_more ? at_least : exact;
    if (has_holes && missing.end() > unsent + 1) {
      // It knows of changes that went to others by multicast.
      unplaced = StreamPosition::end();
    } else if (!flight.land_by_position(seen, missing.num_bits() == 0 ? complete : extent, now) &&
               (answers_in_full || has_holes || !flight.has_advanced_at(now))) {
      unplaced = hides_more ? StreamPosition::end() : StreamPosition{seen.number, UINT32_MAX};
    }
    if (flight.land_by_repairs(acknowledged, missing, now)) unplaced.reset();
    if (has_holes && split.value < seen.number) place(now);
    flight.land_overdue(now);
  }

  /// The set is not empty. Returns the first of its fragments that may not have arrived yet, or not even
  /// left.
  FragmentNumber note_nack_frag(const wire::NackFrag& nack, StreamPosition unsent, Instant now) {
    const FragmentNumberSet& missing = nack.missing;
    // One that has heard of the change by a HEARTBEAT to all asks for all that it lacks.
    const bool asks_for_rest =
        nack.sequence_number.value == unsent.number && missing.end().value > unsent.fragments + 2;
    const bool heeds_marks = flight.quirks.answers_heartbeat_frag && !asks_for_rest;
    note_progress(now);
    FragmentNumber doubted = missing.end() - 1;
    while (doubted > missing.base() && missing.contains(doubted - 1)) doubted = doubted - 1;
    const StreamPosition seen{nack.sequence_number.value,
                              (heeds_marks ? missing.end() - 1 : doubted).value - 1};
    // A mark between fragments draws a request for the next. Any other request shows only holes.
    const bool ends_at_mark = heeds_marks && seen.fragments > 0 && flight.has_mark_at(seen, now);
    if (heeds_marks && !ends_at_mark) doubted = missing.end();

    using enum Flight::Extent;
    if (flight.land_by_position(seen, ends_at_mark ? exact : at_least, now)) unplaced.reset();
    if (ends_at_mark && unplaced) {
      unplaced = seen;
    } else if (missing.first() < doubted &&
               (!flight.quirks.answers_in_full || (unplaced && unplaced->number == seen.number))) {
      unplaced = StreamPosition::end();
    }
    // Otherwise the rest of the answer may yet tell of a position.
    if (heeds_marks && !ends_at_mark) place(now);
    return doubted;
  }

  void note_progress(Instant now) {
    probes = 0;
    progressed = std::max(progressed, now);
  }

  /// Nothing is kept for a reader that is gone or stuck, so that it gets the newest when it is back.
  void check_progress(bool is_idle, bool is_stalled, Instant now) {
    if (is_idle) progressed = now;
    gets_on = !is_stalled && now < progressed + std::chrono::milliseconds{300} + 4 * flight.window.timeout();
    if (!gets_on) kept_last = {};
  }

  /// For when the last answer will tell no more.
  void place(Instant now) {
    if (const auto furthest = std::exchange(unplaced, std::nullopt)) flight.land_by_time(*furthest, now);
  }

  /// A mark between fragments draws a request for one that had not left.
  bool has_landed(StreamPosition end) const {
    return end <= flight.landed_position() || end > StreamPosition{split.value + 1, 0};
  }

  /// False if that fragment's loss is counted already.
  bool count_loss(StreamPosition end) { return std::exchange(counted, std::max(counted, end)) < end; }

  // Sending.

  bool is_open() const { return flight.bytes() < flight.window.size(); }

  /// Between two marks. A small window has only two, since each may cost a datagram.
  std::size_t slice() const {
    const std::size_t window = flight.window.size();
    return std::max(window / 4, std::min<std::size_t>(window / 2, 8 * 1024));
  }

  /// Up to the next mark.
  std::size_t allowance(Instant now) const {
    if (!is_open() || now < paced_until) return 0;
    const std::size_t to_mark = slice() - std::min(slice(), flight.bytes_since_mark());
    // Pacing is checked between steps.
    const std::size_t step =
        flight.window.round_trip() < SendWindow::long_trip ? longest_burst() : paced_burst;
    return std::max(std::min({to_mark, flight.window.size() - flight.bytes(), step}), least_allowance);
  }

  /// A HEARTBEAT that goes anyway takes something new along, so that no window is shut for good. Returns how
  /// much.
  std::size_t force(Instant now) {
    if (flight.awaits_answer() &&
        now < (probes > 0 ? forced : std::max(forced, flight.marked_time())) + flight.window.timeout())
      return 0;
    forced = now;
    return least_allowance;
  }

  bool needs_mark() const {
    const std::size_t unmarked = flight.bytes_since_mark();
    if (unmarked >= slice()) return true;
    // A mark for each scrap of window that an answer frees would draw more such answers.
    if (flight.awaits_answer()) return !is_open() && unmarked > slice() / 2;
    return unmarked > 0 && (!is_open() || (flight.is_answered_on_timer() && unmarked > longest_burst() / 2));
  }

  /// Spreads a window over most of a long round trip, since a link's queue or the reader's socket may hold
  /// less than that. After a pause, some may go at once.
  void note_sent(std::size_t bytes, Instant now) {
    flight.note_sent(bytes);
    active = now;
    const SendWindow& window = flight.window;
    if (window.round_trip() < SendWindow::long_trip) return;
    const auto time_for = [&](std::size_t count) {
      const double share = (flight.is_answered_on_timer() ? 0.95 : 0.7) * static_cast<double>(count) /
                           static_cast<double>(window.size());
      return std::chrono::duration_cast<Duration>(window.round_trip() * std::min(share, 1.0));
    };
    // An end that polls seldom has no other chance to send.
    const std::size_t a_millisecond =
        window.size() / static_cast<std::size_t>(window.round_trip() / std::chrono::milliseconds{1});
    const std::size_t burst = window.is_batched() ? window.size() : std::max(paced_burst, a_millisecond);
    paced_until =
        std::max(paced_until, now - time_for(std::min({window.size() / 3, burst, longest_burst()})));
    paced_until = std::min(paced_until + time_for(bytes), now + window.round_trip() / 2);
  }

  std::size_t longest_burst() const { return flight.quirks.receive_buffer_bytes / 3; }

  Flight flight;
  /// Lost fragments before this are counted.
  StreamPosition counted;
  /// The newest change that has a mark between its fragments.
  SequenceNumber split;
  /// Set while the last answer is tied to no mark, since more of it may yet follow: how far it can reach.
  std::optional<StreamPosition> unplaced;
  /// When it last sent, asked or was answered.
  Instant active = long_ago;
  /// Before this, it has sent more than its rate allows.
  Instant paced_until = long_ago;
  Instant forced = long_ago;
  /// When it last acknowledged or requested anything, or had nothing to.
  Instant progressed = long_ago;
  /// The replaced changes that it has begun are among these.
  SequenceNumber kept_first;
  SequenceNumber kept_last;
  /// HEARTBEATs in a row that were sent for want of an answer.
  unsigned probes = 0;
  unsigned same_requests = 0;
  bool has_holes = false;
  bool gets_on = false;
  /// For this turn: its next change will come by multicast.
  bool awaits_shared = false;
};

}  // namespace rtpskit::detail
