#pragma once

// Congestion control for the stream to one reliable reader. RTPS has none, so this builds it from standard
// HEARTBEATs and ACKNACKs, and works with any implementation's reader.
//
// The controller is passive. The writer tells it what was sent and what the reader answered, and asks it how
// much may be sent, when to request an acknowledgement, and whether a NACK shows a real loss. It requests
// four acknowledgements in each window, and sends a probe HEARTBEAT when one is overdue, as QUIC's probe
// timeout does.
//
// The window, the RTT and the pacer are those of the `Path`, which on a host all streams to one peer share.
// Where several have a backlog, each is served until it has requested an acknowledgement.

#include <optional>
#include <rtpskit/congestion/in_flight_tracker.hpp>
#include <rtpskit/wire/submessages.hpp>

namespace rtpskit::detail {

class CongestionController {
 public:
  static constexpr bool is_adaptive = true;
  struct Settings {
    /// A stream without an owner cannot be woken, and so shares no path.
    [[no_unique_address]] IfEnabled<Capability::hosted, FlowOwner*> owner{};
    [[no_unique_address]] IfEnabled<Capability::hosted, std::int32_t> priority{};
  };

  /// Borrows the path that the peer's streams share, until `leave_path`. Without one it uses its own.
  CongestionController(const VendorQuirks& reader, Settings settings, Path* shared = nullptr)
      : tracker_{shared != nullptr && settings.owner != nullptr ? *shared : own_path_} {
    flow_.owner = settings.owner;
    flow_.priority = settings.priority;
    path().add_stream(reader);
  }

  /// The match has ended.
  void leave_path() {
    leave_queue();
    path().remove_stream();
  }

  const InFlightTracker& in_flight() const { return tracker_; }

  // How much to send.

  /// Comes first each time that the writer sends. `datagram_size` is what a lost fragment counts as.
  void begin_sending(const StreamState& stream, std::size_t datagram_size, Instant now) {
    datagram_size_ = datagram_size;
    if (has_new_answer_) finish_answer(now);
    if (stream.unsent <= StreamPosition{stream.acknowledged.value + 1, 0} || waits_for_other_streams())
      progressed_at_ = now;
    is_progressing_ = !stream.is_stalled && now < progressed_at_ + progress_margin + 4 * path().rtt.timeout();
    if (!is_progressing_) last_replaced_ = {};
  }

  /// How many bytes may be sent before the controller is asked again.
  std::size_t allowance(Instant now) const {
    if (!may_use_window(now)) return sparse_allowance(now);
    const std::size_t to_next_request = ack_interval() - std::min(ack_interval(), bytes_since_request());
    const std::size_t room = path().window.size() - path().bytes_in_flight();
    return std::max(std::min({to_next_request, room, Pacer::quantum(path().rtt, path().quirks)}),
                    min_allowance);
  }

  /// A HEARTBEAT that is sent anyway takes a little new data along, about once in each timeout, so that no
  /// window stays shut for good. Returns how many bytes.
  std::size_t take_probe_allowance(Instant now) {
    Instant& last = path().probe_data_at;
    const Instant since = probes_ > 0 ? last : std::max(last, tracker_.last_request_time());
    if (tracker_.awaits_acknack() && now < since + path().rtt.timeout()) return 0;
    // Each of many streams has periodic HEARTBEATs, whose data would add up to more than the path carries.
    if (is_path_shared() && now < std::max(last, path().active_at()) + path().rtt.timeout()) return 0;
    last = now;
    return min_allowance;
  }

  bool may_send(Instant now) const { return may_use_window(now) || sparse_allowance(now) > 0; }

  /// Whether the stream is queued behind others and has nothing in flight.
  bool waits_for_other_streams() const {
    return flow_.linked() && !is_served() && tracker_.bytes_in_flight() == 0;
  }

  /// Whether the change `number` may be sent for the first time, as far as sequence numbers go.
  bool admits(SequenceNumber number, SequenceNumber acknowledged) const {
    return !has_holes_ || number < acknowledged + max_lead;
  }

  void on_sent(std::size_t bytes, Instant now) {
    if (is_hosted && path().has_several_streams()) charge_scheduler(bytes, now);
    tracker_.on_sent(bytes);
    path().on_sent(bytes, flow_, now);
    active_at_ = now;
    awaits_retry_ = false;
  }
  /// Only `ChangeWindow` counts changes.
  static void on_change_sent() {}
  void on_new_data(Instant now) { tracker_.on_new_data(now); }
  void on_retransmission(SequenceNumber number) { tracker_.on_retransmission(number); }

  /// The writer stops with something left to send. Returns when it may go on, unless an ACKNACK must come
  /// first.
  Instant on_window_limited(const StreamState& stream, bool awaits_multicast, Instant now) {
    const bool is_held_by_reader = !reader_has_room() || now < retry_time_;
    // A stream that fills the window by itself is at its reader's limit too, and the window must still adapt.
    if (!is_held_by_reader || !is_path_shared() || !path().is_open()) path().window.on_window_limited();
    if (is_held_by_reader || (awaits_multicast && !reader_takes_new_data(stream))) {
      leave_queue();
      return reader_has_room() && now < retry_time_ ? retry_time_ : never;
    }
    if constexpr (is_hosted) {
      scheduler().enqueue(flow_);
      if (!is_served()) return never;
      if (!path().is_open()) scheduler().await_window();
    }
    if (!path().is_open()) return never;
    return awaits_multicast ? std::max(now, path().pacer.next_send_time()) : path().pacer.next_send_time();
  }

  /// The writer stops with nothing left that it could send.
  void on_all_sent() { leave_queue(); }

  // When to send a HEARTBEAT.

  /// Whether to request an acknowledgement now. `history_needs_one` if the writer will soon lack room.
  bool wants_ack(const StreamState& stream, bool history_needs_one) const {
    if (history_needs_one && !tracker_.awaits_acknack() && !is_queued_with_others()) return true;
    if (tracker_.bytes_since_request() == 0) return is_served() && is_ack_request_due();
    // NACK_FRAGs for a change that was interrupted by a request count only once a request behind it is
    // resolved.
    const bool ends_interrupted_change = tracker_.last_request_position().number <= interrupted_.value &&
                                         stream.unsent.fragments == 0 &&
                                         interrupted_.value < stream.unsent.number;
    return ends_interrupted_change || is_ack_request_due();
  }

  /// A final HEARTBEAT may draw an ACKNACK, which would be taken for the answer to an open request.
  bool delays_final_heartbeat() const {
    return (tracker_.awaits_acknack() && path().rtt.smoothed() > Duration::zero()) || is_queued_with_others();
  }

  /// The next request comes between two fragments of that change.
  void on_interruption(SequenceNumber change) { interrupted_ = change; }

  void on_ack_request(StreamPosition position, Instant now) {
    // Nothing ties an answer to a request that follows no data, or to any of a light stream if a timer sends
    // it.
    const bool is_hard_to_time = tracker_.bytes_since_request() == 0 || path().is_acked_on_timer();
    const bool is_private = overtakes_others() || (is_hard_to_time && !is_served() && is_path_shared());
    // A reader that leaves its probes unanswered must not keep the other streams waiting either.
    if constexpr (is_hosted) {
      if (is_served() && (tracker_.bytes_since_request() > 0 || unanswered_probes_ > 1)) scheduler().rotate();
    }
    tracker_.on_ack_request(position, now, is_private);
    active_at_ = now;
  }

  /// When to send a probe HEARTBEAT, unless an ACKNACK comes first. Probes back off exponentially.
  Instant probe_time(const StreamState& stream, Duration heartbeat_period) const {
    if (path().rtt.smoothed() == Duration::zero() || probes_ >= max_probes || !stream.has_unacked ||
        stream.is_stalled)
      return never;
    const Duration timeout = path().rtt.timeout();
    if (!tracker_.awaits_acknack()) {
      // The window is full of other streams' bytes, whose readers may never answer.
      if (is_served() && !path().is_open()) return after(path().active_at(), timeout);
      // No later change would reveal the loss of the last one. In a steady stream the next comes before this.
      return tracker_.bytes_since_request() > 0 ? after(active_at_, std::max(timeout, heartbeat_period / 5))
                                                : never;
    }
    // While the answers to other streams' earlier requests come in, this one's is not overdue.
    if (unanswered_probes_ == 0 && !tracker_.is_overtaken() && is_path_shared())
      return after(std::max(active_at_, path().active_at()), timeout);
    if (probes_ == 0) return after(active_at_, timeout);
    // The cap lets the writer see the end of an outage well within a heartbeat period.
    const Duration cap = std::max(heartbeat_period / 3, timeout / 4);
    return after(active_at_, std::min(timeout * (1U << std::min(probes_, 10U)), cap));
  }
  /// Saves a steady stream the cost of `probe_time`, which is later than `now` unless this holds.
  bool may_be_time_to_probe(Duration heartbeat_period, Instant now) const {
    return tracker_.awaits_acknack() || flow_.linked() || active_at_ <= now - heartbeat_period / 5;
  }
  void on_probe() {
    ++probes_;
    ++unanswered_probes_;
  }

  // What the reader answers.

  /// `stream` is as it was before this ACKNACK.
  void on_acknack(const SequenceNumberSet& missing, const StreamState& stream, Instant now) {
    active_at_ = std::max(active_at_, now);
    has_new_answer_ = true;
    tracker_.on_acknack(now);
    has_holes_ = !missing.empty();
    if (missing.base() > stream.acknowledged + 1 || has_holes_) note_progress(now);
    const bool withholds = !has_holes_ && missing.base() == stream.acknowledged + 1 &&
                           missing.base().value < stream.unsent.number;
    withheld_acks_ = withholds ? std::min(withheld_acks_ + 1, max_withheld_acks) : 0;
    slow_down_if_reader_is_full(missing.contains(stream.acknowledged + 1), now);
    begins_recovery_ = missing.num_bits() == max_set_width && missing.contains(missing.end() - 1) &&
                       missing.base() >= recovery_point_;
    if (begins_recovery_) recovery_point_ = {stream.unsent.number};

    // To know of an interrupted change is not to have seen all its fragments.
    const bool ends_in_hole = missing.contains(missing.end() - 1) || may_end_in_partial_change(missing);
    const StreamPosition seen{
        missing.end().value - (ends_in_hole && missing.end() - 1 <= interrupted_ ? 1 : 0), 0};
    const bool answers_in_full = path().quirks.answers_in_full;
    const bool may_have_seen_more = !answers_in_full || ends_in_hole || missing.num_bits() == max_set_width;
    using enum InFlightTracker::Extent;
    const auto extent = missing.num_bits() == 0 ? complete : may_have_seen_more ? at_least : exact;

    if (answers_in_full) ambiguous_.reset();
    if (has_holes_ && missing.end().value > stream.unsent.number + 1) {
      // The reader knows of changes that went to others by multicast, so its position says nothing.
      ambiguous_ = StreamPosition::end();
    } else if (!tracker_.resolve_by_position(seen, extent, now) &&
               (answers_in_full || has_holes_ || !tracker_.has_advanced_at(now))) {
      ambiguous_ = may_have_seen_more ? StreamPosition::end() : StreamPosition{seen.number, UINT32_MAX};
    }
    if (tracker_.resolve_by_retransmissions(stream.acknowledged, missing, now)) ambiguous_.reset();
    // No NACK_FRAG can follow that would tell more.
    if (has_holes_ && interrupted_.value < seen.number) resolve_ambiguous_acknack(now);
    tracker_.resolve_overdue(now);
  }

  /// Whether that change may still arrive, in which case a NACK for it shows no loss.
  bool is_in_flight(SequenceNumber number) const {
    return !is_resolved({number.value + 1, 0}) || tracker_.is_retransmitting(number);
  }

  /// As with the recovery point of NewReno (RFC 6582), a loss that was too long for one ACKNACK is one
  /// event. Its rest shows over many round trips, and shrinks the window only to what the reader can hold.
  void on_change_lost(SequenceNumber number, std::size_t bytes, bool continues_run, bool may_be_multicast) {
    const bool is_of_earlier_loss = !begins_recovery_ && number < recovery_point_;
    if (!is_of_earlier_loss || path().window.size() > path().quirks.receive_buffer_bytes)
      on_loss(bytes, continues_run, may_be_multicast);
  }

  /// Counts the lost fragments, and removes from `nack` those that are unsent or may still arrive. No
  /// fragment after `requestable` can be requested yet.
  void on_nack_frag(wire::NackFrag& nack, const StreamState& stream, StreamPosition requestable,
                    bool may_be_multicast, Instant now) {
    has_new_answer_ = true;
    withheld_acks_ = 0;
    FragmentNumberSet& missing = nack.missing;
    const FragmentNumber first_uncertain = resolve_by_nack_frag(nack, stream.unsent, now);
    for (FragmentNumber fragment = missing.first(); fragment < missing.end();
         fragment = missing.after(fragment)) {
      const StreamPosition end{nack.sequence_number.value, fragment.value};
      if (end > requestable || (fragment >= first_uncertain && !is_resolved(end))) {
        missing.erase(fragment);
      } else if (end > losses_counted_through_) {
        losses_counted_through_ = end;
        on_loss(datagram_size_, missing.contains(fragment - 1), may_be_multicast);
      }
    }
  }

  // Changes that reach the reader by multicast.

  bool has_room_for_multicast(const StreamState& stream, Instant now) const {
    return reader_takes_new_data(stream) && may_send(now) && tracker_.bytes_since_request() < ack_interval();
  }

  /// What is multicast for the sake of faster readers is not charged to a window that is full, or this reader
  /// would never get its retransmissions.
  void on_multicast(std::size_t bytes, const StreamState& stream, Instant now) {
    on_new_data(now);
    if (reader_takes_new_data(stream) && (path().is_open() || may_send(now))) on_sent(bytes, now);
  }

  // Changes that the history replaces while their fragments are being sent.

  /// False unless that change is fragmented, and the reader has begun it and is making progress. A reader
  /// that is gone or stuck should get the newest change when it recovers.
  bool keep_replaced(SequenceNumber number, std::size_t size, const StreamState& stream) {
    if (size < datagram_size_ || !is_progressing_ || number <= stream.acknowledged ||
        stream.unsent <= StreamPosition{number.value, 0})
      return false;
    first_replaced_ = last_replaced_ > stream.acknowledged ? std::min(first_replaced_, number) : number;
    last_replaced_ = std::max(last_replaced_, number);
    return true;
  }

  /// The first and the last of the replaced changes that the reader may still complete.
  std::pair<SequenceNumber, SequenceNumber> replaced_range(SequenceNumber acknowledged) const {
    return {std::max(first_replaced_, acknowledged + 1), last_replaced_};
  }

 private:
  /// Enough that a GAP or HEARTBEAT_FRAG leaves room for the data behind it.
  static constexpr std::size_t min_allowance = 128;
  /// An ACKNACK can request only 256 numbers from its first hole on, so sending far past that gains nothing.
  static constexpr std::uint64_t max_lead = 2 * max_set_width;
  /// After so many unanswered probes, only the periodic HEARTBEATs are left.
  static constexpr unsigned max_probes = 100;
  /// So many NACKs in a row for the same first change do not come of loss: the reader has no room for it.
  static constexpr unsigned max_repeated_nacks = 64;
  /// More than so many are unlikely to.
  static constexpr unsigned max_nacks_from_loss = 4;
  /// A full reader may instead neither acknowledge nor request what it was sent. One such ACKNACK may just be
  /// old.
  static constexpr unsigned max_withheld_acks = 2;
  /// A full reader is retried at this interval, which costs the link little.
  static constexpr Duration full_reader_delay = std::chrono::milliseconds{10};
  /// A reader counts as stuck after four timeouts and this, which outlasts the NACK delay of Cyclone DDS.
  static constexpr Duration progress_margin = std::chrono::milliseconds{300};

  /// So much may be unacknowledged by one reader, however small the window that it shares.
  static constexpr std::size_t min_reader_limit = 64 * 1024;

  /// What a stream sends in a round trip, which tells a sparse flow from a heavy one.
  class RecentBytes {
   public:
    void add(std::size_t bytes, std::uint32_t round) {
      if (std::exchange(round_, round) != round) earlier_ = std::exchange(latest_, 0);
      latest_ += bytes;
    }
    /// An earlier round counts, since one datagram in each is not little, but it never rules a stream out.
    std::size_t in(std::uint32_t round) const {
      return round == round_ ? std::max(latest_, std::min(earlier_, max_earlier))
                             : std::min(latest_, max_earlier);
    }

   private:
    static constexpr std::size_t max_earlier = 2048;
    std::size_t latest_ = 0;
    std::size_t earlier_ = 0;
    std::uint32_t round_ = 0;
  };

  Path& path() const { return tracker_.path(); }
  PathScheduler& scheduler() const { return *path().scheduler; }
  bool is_path_shared() const { return path().is_shared_with_others(flow_); }

  bool is_served() const {
    if constexpr (is_hosted) return scheduler().serves(flow_);
    return false;
  }

  /// Such a stream requests an acknowledgement each time that it has been served, and needs no other
  /// HEARTBEAT.
  bool is_queued_with_others() const {
    if constexpr (is_hosted) return flow_.linked() && scheduler().has_other_than(flow_);
    return false;
  }

  /// Comes after all submessages of the reader's datagram. They may have opened the window for another
  /// stream, or shown that this one must not share it.
  [[gnu::noinline]] void finish_answer(Instant now) {
    has_new_answer_ = false;
    unanswered_probes_ = 0;
    resolve_ambiguous_acknack(now);
    if constexpr (is_hosted) {
      if (path().is_open()) scheduler().on_window_open(flow_);
      if (!tracker_.answers_later_than_others()) return;
      own_path_.add_stream(path().quirks);
      leave_path();
      tracker_.move_to(own_path_);
    }
  }

  void charge_scheduler([[maybe_unused]] std::size_t bytes, [[maybe_unused]] Instant now) {
    if constexpr (is_hosted) {
      may_use_window(now) ? scheduler().on_sent_in_order(bytes)
                          : scheduler().on_sent_past_queue(flow_, bytes);
      recent_.add(bytes, path().round());
      path().note_priority(flow_, bytes);
    }
  }

  /// A stream that is served has most of the bytes in flight, and so speaks for the path whatever its DSCP.
  bool overtakes_others() const { return path().may_overtake(flow_) && !is_served(); }

  void leave_queue() {
    if constexpr (is_hosted) scheduler().remove(flow_);
  }

  /// Other readers' ACKNACKs open the window, so one that is full or does not answer needs a limit of its
  /// own.
  [[gnu::always_inline]] bool reader_has_room() const {
    const std::size_t in_flight = tracker_.bytes_in_flight();
    if (withheld_acks_ == max_withheld_acks && is_path_shared()) return false;
    if (unanswered_probes_ == 0) return in_flight < min_reader_limit || in_flight < path().window.size();
    return in_flight < path().window.size() &&
           (unanswered_probes_ == 1 || in_flight == 0 || !is_path_shared());
  }

  /// True if the reader has room and no retransmission is pending. Ignores the path.
  bool reader_takes_new_data(const StreamState& stream) const {
    return reader_has_room() && admits({stream.unsent.number}, stream.acknowledged) && !stream.has_requests;
  }

  [[gnu::always_inline]] bool may_use_window(Instant now) const {
    return path().is_open() && path().pacer.next_send_time() <= now && retry_time_ <= now &&
           (!path().has_several_streams() || is_admitted());
  }

  bool is_admitted() const {
    if constexpr (is_hosted) return scheduler().admits(flow_) && reader_has_room();
    return true;
  }

  /// How many bytes may go although the path is busy with other streams.
  [[gnu::noinline]] std::size_t sparse_allowance([[maybe_unused]] Instant now) const {
    if constexpr (is_hosted) {
      if (!is_path_shared() || !reader_has_room() || now < retry_time_) return 0;
      const std::size_t bytes = scheduler().sparse_allowance(flow_, recent_.in(path().round()));
      if (bytes > 0) return std::max(bytes, min_allowance);
    }
    return 0;
  }

  /// One request clears the path for all streams, but shows only its own reader's losses.
  std::size_t bytes_since_request() const {
    return std::max(tracker_.bytes_since_request(), path().bytes_since_request());
  }

  std::size_t ack_interval() const { return path().window.ack_interval(); }

  bool is_ack_request_due() const {
    const std::size_t unrequested = bytes_since_request();
    if (unrequested >= ack_interval())
      return !overtakes_others() || tracker_.bytes_since_request() >= ack_interval();
    const bool is_full = !path().is_open() && (flow_.linked() || !is_path_shared());
    if (!is_full && !path().quirks.answers_on_timer) return false;
    // A request for each scrap of window that an ACKNACK frees would lead to the silly window syndrome.
    if (tracker_.awaits_acknack() || path().awaits_acknack())
      return is_full && unrequested > ack_interval() / 2;
    return unrequested > 0 &&
           (is_full || (path().is_acked_on_timer() && unrequested > Pacer::max_burst(path().quirks) / 2));
  }

  void on_loss(std::size_t bytes, bool continues_run, bool may_be_multicast) {
    // What a full reader drops has crossed the path, and must not shrink the window of other streams.
    if (repeated_nacks_ > max_nacks_from_loss && is_path_shared()) return;
    path().window.on_loss(bytes, continues_run, may_be_multicast);
  }

  void note_progress(Instant now) {
    probes_ = 0;
    progressed_at_ = std::max(progressed_at_, now);
  }

  /// The writer's own count of repeated requests misses this where the window cuts each retransmission short.
  void slow_down_if_reader_is_full(bool repeats_nack, Instant now) {
    repeated_nacks_ = repeats_nack ? std::min(repeated_nacks_ + 1, max_repeated_nacks) : 0;
    // A delay costs the stream its place in the path's queue. So there is one for each retry, or a reader
    // that NACKs more often than the queue turns would never be served.
    if (repeated_nacks_ != max_repeated_nacks || awaits_retry_) return;
    retry_time_ = std::max(retry_time_, now + full_reader_delay);
    awaits_retry_ = true;
  }

  /// A reader that ignores HEARTBEAT_FRAG is told of a change before all its fragments are sent. It requests
  /// the rest by NACK_FRAG, so a clear bit in its ACKNACK does not show that the change has arrived.
  bool may_end_in_partial_change(const SequenceNumberSet& missing) const {
    return is_hosted && !path().quirks.answers_heartbeat_frag && missing.num_bits() > 0 &&
           missing.end() - 1 <= interrupted_;
  }

  /// Only a request between fragments draws a NACK for something that was not sent before the request. So a
  /// NACK beyond the last interrupted change always shows a loss.
  bool is_resolved(StreamPosition end) const {
    return end <= tracker_.resolved_position() || end > StreamPosition{interrupted_.value + 1, 0};
  }

  void resolve_ambiguous_acknack(Instant now) {
    if (const auto furthest = std::exchange(ambiguous_, std::nullopt))
      tracker_.resolve_by_time(*furthest, now);
  }

  /// A reader shows its position within a change only by requesting the fragment that a HEARTBEAT_FRAG named
  /// beyond it. Returns the first of the requested fragments that may be in flight or unsent.
  FragmentNumber resolve_by_nack_frag(const wire::NackFrag& nack, StreamPosition unsent, Instant now) {
    const FragmentNumberSet& missing = nack.missing;
    // A reader that has heard of the change by a multicast HEARTBEAT requests all that it lacks.
    const bool requests_rest =
        nack.sequence_number.value == unsent.number && missing.end().value > unsent.fragments + 2;
    const bool shows_position = path().quirks.answers_heartbeat_frag && !requests_rest;
    note_progress(now);

    FragmentNumber uncertain = missing.end() - 1;
    while (uncertain > missing.base() && missing.contains(uncertain - 1)) uncertain = uncertain - 1;
    const StreamPosition seen{nack.sequence_number.value,
                              (shows_position ? missing.end() - 1 : uncertain).value - 1};
    const bool ends_at_request = shows_position && seen.fragments > 0 && tracker_.has_request_at(seen, now);
    const bool shows_only_holes = shows_position && !ends_at_request;
    if (shows_only_holes) uncertain = missing.end();

    using enum InFlightTracker::Extent;
    if (tracker_.resolve_by_position(seen, ends_at_request ? exact : at_least, now)) ambiguous_.reset();
    if (ends_at_request && ambiguous_) {
      ambiguous_ = seen;
    } else if (missing.first() < uncertain &&
               (!path().quirks.answers_in_full || (ambiguous_ && ambiguous_->number == seen.number))) {
      ambiguous_ = StreamPosition::end();
    }
    if (shows_only_holes) resolve_ambiguous_acknack(now);
    return uncertain;
  }

  Path own_path_;
  InFlightTracker tracker_;
  Flow flow_;
  RecentBytes recent_;
  StreamPosition losses_counted_through_;
  /// The first change that was unsent when an ACKNACK was too short for its reader's losses.
  SequenceNumber recovery_point_;
  /// The newest change that has a request between its fragments.
  SequenceNumber interrupted_;
  /// Set while the last ACKNACK is tied to no request, since a NACK_FRAG in the same datagram may tell more.
  /// It is the furthest position that the ACKNACK can answer.
  std::optional<StreamPosition> ambiguous_;
  /// When data, a request or an ACKNACK last passed.
  Instant active_at_ = long_ago;
  /// A full reader is sent nothing before this.
  Instant retry_time_ = long_ago;
  /// When the reader last acknowledged or requested anything, or had nothing to acknowledge.
  Instant progressed_at_ = long_ago;
  SequenceNumber first_replaced_;
  SequenceNumber last_replaced_;
  std::size_t datagram_size_ = 0;
  /// Probe HEARTBEATs since the reader last made progress.
  unsigned probes_ = 0;
  /// The same, since it last answered at all.
  unsigned unanswered_probes_ = 0;
  unsigned repeated_nacks_ = 0;
  unsigned withheld_acks_ = 0;
  /// The last ACKNACK requested something.
  bool has_holes_ = false;
  /// The last ACKNACK has set `recovery_point_`.
  bool begins_recovery_ = false;
  bool is_progressing_ = false;
  bool has_new_answer_ = false;
  /// Nothing has been sent since `retry_time_` was set.
  [[no_unique_address]] IfEnabled<Capability::hosted, bool> awaits_retry_{};
};

}  // namespace rtpskit::detail
