#pragma once

// Congestion control for the stream to one reliable reader. RTPS has none, so this builds it from standard
// HEARTBEATs and ACKNACKs, and works with any implementation's reader.
//
// The controller is passive. The writer tells it what was sent and what the reader answered, and asks it how
// much may be sent, when to request an acknowledgement, and whether a NACK shows a real loss. It requests
// four acknowledgements in each window, and sends a probe HEARTBEAT when one is overdue, as QUIC's probe
// timeout does.

#include <optional>
#include <rtpskit/congestion/pacer.hpp>
#include <rtpskit/wire/submessages.hpp>

namespace rtpskit::detail {

class CongestionController {
 public:
  static constexpr bool is_adaptive = true;
  struct Settings {};

  CongestionController(const VendorQuirks& reader, Settings /*settings*/) : path_{reader} {}

  const InFlightTracker& path() const { return path_; }

  // How much to send.

  /// Comes first each time that the writer sends. `datagram_size` is what a lost fragment counts as.
  void begin_sending(const StreamState& stream, std::size_t datagram_size, Instant now) {
    datagram_size_ = datagram_size;
    resolve_ambiguous_acknack(now);
    if (stream.unsent <= StreamPosition{stream.acknowledged.value + 1, 0}) progressed_at_ = now;
    is_progressing_ = !stream.is_stalled && now < progressed_at_ + progress_margin + 4 * path_.rtt.timeout();
    if (!is_progressing_) last_replaced_ = {};
  }

  /// How many bytes may be sent before the controller is asked again.
  std::size_t allowance(Instant now) const {
    if (!may_send(now)) return 0;
    const std::size_t to_next_request =
        ack_interval() - std::min(ack_interval(), path_.bytes_since_request());
    const std::size_t room = path_.window.size() - path_.bytes_in_flight();
    return std::max(std::min({to_next_request, room, Pacer::quantum(path_)}), min_allowance);
  }

  /// A HEARTBEAT that is sent anyway takes a little new data along, about once in each timeout, so that no
  /// window stays shut for good. Returns how many bytes.
  std::size_t take_probe_allowance(Instant now) {
    const Instant since = probes_ > 0 ? probe_data_at_ : std::max(probe_data_at_, path_.last_request_time());
    if (path_.awaits_acknack() && now < since + path_.rtt.timeout()) return 0;
    probe_data_at_ = now;
    return min_allowance;
  }

  bool may_send(Instant now) const { return is_open() && pacer_.next_send_time() <= now; }

  /// Whether the change `number` may be sent for the first time, as far as sequence numbers go.
  bool admits(SequenceNumber number, SequenceNumber acknowledged) const {
    return !has_holes_ || number < acknowledged + max_lead;
  }

  void on_sent(std::size_t bytes, Instant now) {
    path_.on_sent(bytes);
    active_at_ = now;
    pacer_.on_sent(bytes, path_, now);
  }
  /// Only `ChangeWindow` counts changes.
  static void on_change_sent() {}
  void on_new_data(Instant now) { path_.on_new_data(now); }
  void on_retransmission(SequenceNumber number) { path_.on_retransmission(number); }

  /// The writer stops with something left to send. Returns when it may go on, unless an ACKNACK must come
  /// first.
  Instant on_window_limited(const StreamState& stream, bool awaits_multicast, Instant now) {
    path_.window.on_window_limited();
    if (awaits_multicast) return takes_new_data(stream) ? std::max(now, pacer_.next_send_time()) : never;
    return is_open() ? pacer_.next_send_time() : never;
  }

  // When to send a HEARTBEAT.

  /// Whether to request an acknowledgement now. `history_needs_one` if the writer will soon lack room.
  bool wants_ack(const StreamState& stream, bool history_needs_one) const {
    // NACK_FRAGs for a change that was interrupted by a request count only once a request behind it is
    // resolved.
    const bool ends_interrupted_change =
        stream.unsent.fragments == 0 && interrupted_.value < stream.unsent.number &&
        path_.last_request_position().number <= interrupted_.value && path_.bytes_since_request() > 0;
    return is_ack_request_due() || ends_interrupted_change || (!path_.awaits_acknack() && history_needs_one);
  }

  /// A final HEARTBEAT may draw an ACKNACK, which would be taken for the answer to an open request.
  bool delays_final_heartbeat() const {
    return path_.awaits_acknack() && path_.rtt.smoothed() > Duration::zero();
  }

  /// The next request comes between two fragments of that change.
  void on_interruption(SequenceNumber change) { interrupted_ = change; }

  void on_ack_request(StreamPosition position, Instant now) {
    path_.on_ack_request(position, now);
    active_at_ = now;
  }

  /// When to send a probe HEARTBEAT, unless an ACKNACK comes first. Probes back off exponentially.
  Instant probe_time(const StreamState& stream, Duration heartbeat_period) const {
    if (path_.rtt.smoothed() == Duration::zero() || probes_ >= max_probes || !stream.has_unacked ||
        stream.is_stalled)
      return never;
    const Duration timeout = path_.rtt.timeout();
    if (!path_.awaits_acknack()) {
      // No later change would reveal the loss of the last one. In a steady stream the next comes before this.
      return path_.bytes_since_request() > 0 ? after(active_at_, std::max(timeout, heartbeat_period / 5))
                                             : never;
    }
    if (probes_ == 0) return after(active_at_, timeout);
    // The cap lets the writer see the end of an outage well within a heartbeat period.
    const Duration cap = std::max(heartbeat_period / 3, timeout / 4);
    return after(active_at_, std::min(timeout * (1U << std::min(probes_, 10U)), cap));
  }
  void on_probe() { ++probes_; }

  // What the reader answers.

  /// `stream` is as it was before this ACKNACK.
  void on_acknack(const SequenceNumberSet& missing, const StreamState& stream, Instant now) {
    active_at_ = std::max(active_at_, now);
    path_.on_acknack(now);
    has_holes_ = !missing.empty();
    if (missing.base() > stream.acknowledged + 1 || has_holes_) note_progress(now);
    slow_down_if_reader_is_full(missing.contains(stream.acknowledged + 1), now);

    // To know of an interrupted change is not to have seen all its fragments.
    const bool ends_in_hole = missing.contains(missing.end() - 1);
    const StreamPosition seen{
        missing.end().value - (ends_in_hole && missing.end() - 1 <= interrupted_ ? 1 : 0), 0};
    const bool answers_in_full = path_.quirks.answers_in_full;
    const bool may_have_seen_more = !answers_in_full || ends_in_hole || missing.num_bits() == max_set_width;
    using enum InFlightTracker::Extent;
    const auto extent = missing.num_bits() == 0 ? complete : may_have_seen_more ? at_least : exact;

    if (answers_in_full) ambiguous_.reset();
    if (has_holes_ && missing.end().value > stream.unsent.number + 1) {
      // The reader knows of changes that went to others by multicast, so its position says nothing.
      ambiguous_ = StreamPosition::end();
    } else if (!path_.resolve_by_position(seen, extent, now) &&
               (answers_in_full || has_holes_ || !path_.has_advanced_at(now))) {
      ambiguous_ = may_have_seen_more ? StreamPosition::end() : StreamPosition{seen.number, UINT32_MAX};
    }
    if (path_.resolve_by_retransmissions(stream.acknowledged, missing, now)) ambiguous_.reset();
    // No NACK_FRAG can follow that would tell more.
    if (has_holes_ && interrupted_.value < seen.number) resolve_ambiguous_acknack(now);
    path_.resolve_overdue(now);
  }

  /// Whether that change may still arrive, in which case a NACK for it shows no loss.
  bool is_in_flight(SequenceNumber number) const {
    return !is_resolved({number.value + 1, 0}) || path_.is_retransmitting(number);
  }

  void on_loss(std::size_t bytes, bool continues_run, bool may_be_multicast) {
    path_.window.on_loss(bytes, continues_run, may_be_multicast);
  }

  /// Counts the lost fragments, and removes from `nack` those that are unsent or may still arrive. No
  /// fragment after `requestable` can be requested yet.
  void on_nack_frag(wire::NackFrag& nack, const StreamState& stream, StreamPosition requestable,
                    bool may_be_multicast, Instant now) {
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
    return takes_new_data(stream) && pacer_.next_send_time() <= now &&
           path_.bytes_since_request() < ack_interval();
  }

  /// What is multicast for the sake of faster readers is not charged to a window that is full, or this reader
  /// would never get its retransmissions.
  void on_multicast(std::size_t bytes, const StreamState& stream, Instant now) {
    on_new_data(now);
    if (takes_new_data(stream)) on_sent(bytes, now);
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
  /// Such a reader is retried at this interval, which costs the link little.
  static constexpr Duration full_reader_delay = std::chrono::milliseconds{10};
  /// A reader counts as stuck after four timeouts and this, which outlasts the NACK delay of Cyclone DDS.
  static constexpr Duration progress_margin = std::chrono::milliseconds{300};

  bool is_open() const { return path_.bytes_in_flight() < path_.window.size(); }

  /// True if the window has room and no retransmission is pending. Ignores pacing.
  bool takes_new_data(const StreamState& stream) const {
    return is_open() && admits({stream.unsent.number}, stream.acknowledged) && !stream.has_requests;
  }

  /// The bytes between two requests. A small window has only two, since each may cost a datagram.
  std::size_t ack_interval() const {
    const std::size_t window = path_.window.size();
    return std::max(window / 4, std::min<std::size_t>(window / 2, 8 * 1024));
  }

  bool is_ack_request_due() const {
    const std::size_t unrequested = path_.bytes_since_request();
    if (unrequested >= ack_interval()) return true;
    // A request for each scrap of window that an ACKNACK frees would lead to the silly window syndrome.
    if (path_.awaits_acknack()) return !is_open() && unrequested > ack_interval() / 2;
    return unrequested > 0 &&
           (!is_open() || (path_.is_acked_on_timer() && unrequested > Pacer::max_burst(path_) / 2));
  }

  void note_progress(Instant now) {
    probes_ = 0;
    progressed_at_ = std::max(progressed_at_, now);
  }

  /// The writer's own count of repeated requests misses this where the window cuts each retransmission short.
  void slow_down_if_reader_is_full(bool repeats_nack, Instant now) {
    repeated_nacks_ = repeats_nack ? std::min(repeated_nacks_ + 1, max_repeated_nacks) : 0;
    if (repeated_nacks_ == max_repeated_nacks) pacer_.delay_until(now + full_reader_delay);
  }

  /// Only a request between fragments draws a NACK for something that was not sent before the request. So a
  /// NACK beyond the last interrupted change always shows a loss.
  bool is_resolved(StreamPosition end) const {
    return end <= path_.resolved_position() || end > StreamPosition{interrupted_.value + 1, 0};
  }

  void resolve_ambiguous_acknack(Instant now) {
    if (const auto furthest = std::exchange(ambiguous_, std::nullopt)) path_.resolve_by_time(*furthest, now);
  }

  /// A reader shows its position within a change only by requesting the fragment that a HEARTBEAT_FRAG named
  /// beyond it. Returns the first of the requested fragments that may be in flight or unsent.
  FragmentNumber resolve_by_nack_frag(const wire::NackFrag& nack, StreamPosition unsent, Instant now) {
    const FragmentNumberSet& missing = nack.missing;
    // A reader that has heard of the change by a multicast HEARTBEAT requests all that it lacks.
    const bool requests_rest =
        nack.sequence_number.value == unsent.number && missing.end().value > unsent.fragments + 2;
    const bool shows_position = path_.quirks.answers_heartbeat_frag && !requests_rest;
    note_progress(now);

    FragmentNumber uncertain = missing.end() - 1;
    while (uncertain > missing.base() && missing.contains(uncertain - 1)) uncertain = uncertain - 1;
    const StreamPosition seen{nack.sequence_number.value,
                              (shows_position ? missing.end() - 1 : uncertain).value - 1};
    const bool ends_at_request = shows_position && seen.fragments > 0 && path_.has_request_at(seen, now);
    const bool shows_only_holes = shows_position && !ends_at_request;
    if (shows_only_holes) uncertain = missing.end();

    using enum InFlightTracker::Extent;
    if (path_.resolve_by_position(seen, ends_at_request ? exact : at_least, now)) ambiguous_.reset();
    if (ends_at_request && ambiguous_) {
      ambiguous_ = seen;
    } else if (missing.first() < uncertain &&
               (!path_.quirks.answers_in_full || (ambiguous_ && ambiguous_->number == seen.number))) {
      ambiguous_ = StreamPosition::end();
    }
    if (shows_only_holes) resolve_ambiguous_acknack(now);
    return uncertain;
  }

  InFlightTracker path_;
  Pacer pacer_;
  StreamPosition losses_counted_through_;
  /// The newest change that has a request between its fragments.
  SequenceNumber interrupted_;
  /// Set while the last ACKNACK is tied to no request, since a NACK_FRAG in the same datagram may tell more.
  /// It is the furthest position that the ACKNACK can answer.
  std::optional<StreamPosition> ambiguous_;
  /// When data, a request or an ACKNACK last passed.
  Instant active_at_ = long_ago;
  Instant probe_data_at_ = long_ago;
  /// When the reader last acknowledged or requested anything, or had nothing to acknowledge.
  Instant progressed_at_ = long_ago;
  SequenceNumber first_replaced_;
  SequenceNumber last_replaced_;
  std::size_t datagram_size_ = 0;
  /// Probe HEARTBEATs since the reader last made progress.
  unsigned probes_ = 0;
  unsigned repeated_nacks_ = 0;
  /// The last ACKNACK requested something.
  bool has_holes_ = false;
  bool is_progressing_ = false;
};

}  // namespace rtpskit::detail
