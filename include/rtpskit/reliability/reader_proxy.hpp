#pragma once

// The ReaderProxy of RTPS 2.3 §8.4.7.5: what a stateful writer knows of one matched reader.
//
// The specification keeps a status for each change and reader. Here two numbers and a set say the same:
//
//     ... acknowledged ]  ( unacknowledged, or in `requested` )  [ unsent.next ...
//
// A reliable reader starts in a handshake, in which it gets only HEARTBEATs until it answers one. So the
// match is known to work before it is reported, and a reader that starts at its first HEARTBEAT misses
// nothing.

#include <rtpskit/congestion/stream_state.hpp>
#include <rtpskit/reliability/retransmission.hpp>

namespace rtpskit::detail {

/// The HEARTBEAT that a reader is to be sent. A final one only reveals losses.
enum class PendingHeartbeat : std::uint8_t { none, final, requires_ack };

/// How a reader needs the periodic HEARTBEAT. A `lazy` need may wait longer where there are many readers.
enum class HeartbeatNeed : std::uint8_t { none, lazy, prompt };

struct ReaderProxy : Proxy {
  /// A reader that has ignored this many periodic HEARTBEATs, and every other, may not have matched us at
  /// all. It is then inactive: the history is no longer kept for it.
  static constexpr std::uint8_t max_ignored_heartbeats = 100;
  /// An inactive reader gets one in so many periodic HEARTBEATs.
  static constexpr std::uint8_t inactive_periods = 16;
  /// RTPS does not promise an answer to an empty HEARTBEAT, so a handshake may end after this many periods.
  static constexpr std::uint8_t handshake_periods = 5;

  using Proxy::Proxy;

  /// The last change before the match. A volatile reader gets only later ones.
  SequenceNumber last_before_match;
  SequenceNumber acknowledged;
  /// The base of the last ACKNACK. A reader that `shares_stream` may request changes from before its match,
  /// which `acknowledged` never goes back to.
  [[no_unique_address]] HostOnly<SequenceNumber> acknack_base{SequenceNumber::largest()};
  SendCursor unsent;
  [[no_unique_address]] HostOnly<TokenBucket> best_effort_bucket;
  /// When a pre-emptive ACKNACK last began a handshake.
  [[no_unique_address]] IfEnabled<Capability::other_vendors, Instant> handshake_began{long_ago};
  [[no_unique_address]] RequestedChanges requested;
  PendingHeartbeat heartbeat = PendingHeartbeat::requires_ack;
  HeartbeatNeed counted_need = HeartbeatNeed::none;
  [[no_unique_address]] CountFilter acknack_counts;
  /// Periodic HEARTBEATs before the reader's first ACKNACK.
  std::uint8_t ignored_heartbeats = 0;
  /// What `Peer::announcements` was when half of `max_ignored_heartbeats` had been ignored.
  std::uint8_t announcements_seen = 0;
  [[no_unique_address]] IfEnabled<Capability::other_vendors, std::uint8_t> periods_in_handshake{};
  /// Pre-emptive ACKNACKs since the last ordinary one.
  std::uint8_t preemptive_acknacks = 0;
  /// The reader has sent no ACKNACK since the match, since it said that it starts anew, or since it may have
  /// forgotten us. No new change is pushed meanwhile.
  bool in_handshake : 1 = true;
  bool has_sent_acknack : 1 = false;
  /// A HEARTBEAT that requires an ACKNACK is unanswered.
  bool awaits_acknack : 1 = false;
  /// `unsent` has moved since the last such HEARTBEAT.
  bool has_unannounced_changes : 1 = false;
  bool has_pushed : 1 = false;
  /// Another reader of the same participant applies the HEARTBEATs and GAPs for this one to itself.
  bool shares_stream : 1 = false;
  /// The last ACKNACK neither acknowledged nor requested some changes that the reader had been told of.
  bool withholds_ack : 1 = false;
  /// The next change will go by multicast, as soon as some reader's window has room for it.
  bool awaits_multicast : 1 = false;

  /// The first change that the reader may have.
  SequenceNumber start() const { return durable ? SequenceNumber{1} : last_before_match + 1; }
  /// The last change that HEARTBEATs name. Unsent ones are left out, or the reader would request them too.
  SequenceNumber announced() const { return std::max(last_before_match, unsent.next - 1); }
  StreamPosition position() const { return {unsent.next.value, unsent.fragments}; }

  /// The specification's isActive.
  bool is_active_reader() const { return has_sent_acknack || ignored_heartbeats < max_ignored_heartbeats; }

  /// Whether the specification's unacked_changes is not empty, or the match itself is unacknowledged.
  bool has_unacked_changes(SequenceNumber last_written) const {
    return reliable && (in_handshake || !is_active_reader() || acknowledged < last_written);
  }

  /// Whether the reader would keep a new change. Some drop all that comes before their first HEARTBEAT.
  bool is_listening() const { return reliable ? !in_handshake : !peer->may_have_forgotten_us; }

  bool may_ignore_empty_heartbeat() const {
    return enabled<Capability::other_vendors> && !peer->quirks->answers_empty_heartbeat;
  }

  /// The specification's acked_changes_set. The number can go back, since a reader that forgot us must be
  /// served again.
  void acked_changes_set(SequenceNumber committed) {
    acknowledged = committed;
    unsent.skip_to(committed + 1);
  }

  /// Starts the stream at `first_unsent`, and lets the reader request what follows `last_acknowledged`.
  void start_stream(SequenceNumber last_acknowledged, SequenceNumber first_unsent) {
    last_before_match = acknowledged = last_acknowledged;
    unsent = {first_unsent};
  }

  void begin_handshake() {
    in_handshake = true;
    periods_in_handshake = std::uint8_t{0};
  }

  /// A pre-emptive ACKNACK: the reader has had no HEARTBEAT, so it is new, or forgot us while we remembered
  /// it. Its count says nothing, since some implementations always send 0 here.
  void on_preemptive_acknack(Instant now) {
    handshake_began = now;
    if (!durable) last_before_match = std::max(last_before_match, acknowledged);
    acknack_counts = {};
    begin_handshake();
    // Further ones wait for the heartbeat period, or the two sides could answer each other for ever.
    if (preemptive_acknacks == max_prompt_handshakes) return;
    ++preemptive_acknacks;
    heartbeat = PendingHeartbeat::requires_ack;
  }

  /// A reader that never sets the Final flag answers an empty HEARTBEAT with what looks like a pre-emptive
  /// ACKNACK. So the first draws a HEARTBEAT, and those that follow soon are taken for answers.
  bool is_preemptive(const wire::AckNack& acknack, Instant now) const {
    const bool may_be_answer = may_ignore_empty_heartbeat() && acknack.missing.base().value == 1 &&
                               now - longest_handshake < Instant{handshake_began};
    return acknack.is_preemptive() && !may_be_answer;
  }

  /// A reader whose match has been reported becomes inactive only if its participant is heard meanwhile.
  /// Otherwise that participant may just be stalled or cut off, which is for its lease to judge. True if it
  /// is inactive.
  bool count_ignored_heartbeat() {
    if (ignored_heartbeats < max_ignored_heartbeats / 2) {
      announcements_seen = peer->announcements;
    } else if (established && announcements_seen == peer->announcements) {
      return false;
    }
    if (++ignored_heartbeats == max_ignored_heartbeats + inactive_periods)
      ignored_heartbeats = max_ignored_heartbeats;
    return !is_active_reader();
  }

 private:
  /// Enough to get through heavy loss.
  static constexpr std::uint8_t max_prompt_handshakes = 4;
  /// Longer than any round trip, and shorter than the period at which a reader repeats a pre-emptive ACKNACK.
  static constexpr Duration longest_handshake = std::chrono::seconds{2};
};

/// The timer for periodic HEARTBEATs. It runs only while some reader has something to acknowledge.
class HeartbeatTimer {
 public:
  Instant due(Duration period) const {
    return after(started_, scaled_period(period, prompt_ > 0 ? 0 : lazy_));
  }

  void set_need(ReaderProxy& reader, HeartbeatNeed need) {
    const HeartbeatNeed before = std::exchange(reader.counted_need, need);
    RTPSKIT_ASSERT(before == HeartbeatNeed::none || count_of(before) > 0);
    if (before != HeartbeatNeed::none) --count_of(before);
    if (need != HeartbeatNeed::none) ++count_of(need);
  }

  /// Starts or stops the timer, once `set_need` has been called for the readers.
  void update(Instant now, Duration period) {
    if (aligns_) now -= now.time_since_epoch() % period;
    aligns_ = false;
    started_ = lazy_ + prompt_ > 0 ? std::min(started_, now) : never;
  }
  /// The next period ends at a multiple of its length. So the HEARTBEATs of many writers that wait for one
  /// full path share datagrams.
  void align() { aligns_ = true; }
  void expire() { started_ = long_ago; }
  void reset() { started_ = never; }

 private:
  std::uint32_t& count_of(HeartbeatNeed need) {
    return need == HeartbeatNeed::prompt || !enabled<Capability::heap> ? prompt_ : lazy_;
  }

  Instant started_ = never;
  std::uint32_t lazy_ = 0;
  std::uint32_t prompt_ = 0;
  [[no_unique_address]] IfEnabled<Capability::hosted, bool> aligns_{};
};

}  // namespace rtpskit::detail
