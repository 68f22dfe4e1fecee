#pragma once

// The reliable StatefulWriter of RTPS 2.3 §8.4.9.2. T1 to T16 below are that section's transitions.
//
// It pushes each change to each reader, and follows a burst with a HEARTBEAT, so that a loss shows at once.
// An ACKNACK acknowledges changes and requests others, which are retransmitted before anything new. While a
// reader has unacknowledged changes, it also gets a HEARTBEAT in every period. A best-effort reader is sent
// each change once (§8.4.9.1).
//
// `Window` limits what is in flight to each reader: a `ChangeWindow`, or with the feature `FlowControl` a
// `CongestionController`. The writer tells it what happens and asks it what may be sent.
//
// `produce` is linear in the readers that have work, and a submessage takes constant time.

#include <rtpskit/congestion/change_window.hpp>
#include <rtpskit/reliability/active_proxies.hpp>
#include <rtpskit/reliability/reader_proxy.hpp>

namespace rtpskit::detail {

template <class Window>
class BasicStatefulWriter final : public WriterMachine {
 public:
  struct MatchedReader : ReaderProxy {
    MatchedReader(const RemoteEndpoint& remote, typename Window::Settings settings)
        : ReaderProxy{remote}, window{*remote.peer->quirks, settings, remote.peer->path} {}
    Window window;
  };

  static constexpr std::size_t block_size = sizeof(MatchedReader);
  static constexpr std::size_t blocks_per_match = 1;

  RTPSKIT_SHARED explicit BasicStatefulWriter(const WriterContext& context)
      : WriterMachine{context}, timing_{context.timing}, pull_mode_{!context.push_mode} {}

  /// For the readers that are matched from now on.
  void set_window(typename Window::Settings settings) { window_settings_ = settings; }

  ProxyRange<MatchedReader> matched_readers() const { return ProxyRange<MatchedReader>{proxies()}; }

  /// T1.
  Proxy* match(const RemoteEndpoint& remote) override {
    auto* reader = add_proxy<MatchedReader>(remote, window_settings_);
    if (reader == nullptr) return nullptr;
    if (remote.peer->quirks->shares_stream_between_readers) note_shared_stream(*reader);
    reader->established = !remote.reliable;
    if (enabled<Capability::heap> && remote.awaits_our_announcement)
      reader->heartbeat = PendingHeartbeat::none;
    reader->last_before_match = cache().last();
    reader->unsent.next = start_for(remote);
    reader->acknowledged = reader->unsent.next - 1;
    active_.add(*reader);
    return reader;
  }

  /// T16.
  void unmatch(Proxy& reader) override {
    active_.remove(reader);
    proxy_cast<MatchedReader>(reader).window.leave_path();
    heartbeat_timer_.set_need(proxy_cast<MatchedReader>(reader), HeartbeatNeed::none);
  }

  void release(Proxy& reader) override {
    if (Fragmenter* fragmenter = sender().fragmenter()) fragmenter->forget(reader);
    pool().destroy(&proxy_cast<MatchedReader>(reader));
  }

  void on_control(Proxy& from, const wire::Submessage& submessage, Instant now) override {
    auto& reader = proxy_cast<MatchedReader>(from);
    if (!reader.reliable) return;
    active_.add(reader);
    if (const auto* acknack = submessage.as<wire::AckNack>()) on_acknack(reader, *acknack, now);
    if constexpr (enabled<Capability::fragmentation>) {
      if (const auto* nack = submessage.as<wire::NackFrag>()) on_nack_frag(reader, *nack, now);
    }
  }

  Instant produce(MessageSink& sink, Instant now) override {
    if (heartbeat_timer_.due(timing_.heartbeat_period) <= now) on_heartbeat_period();
    // T14: a new change is work for every reader.
    if constexpr (enabled<Capability::fast_paths>) {
      if (std::exchange(*last_produced_, cache().last()) != cache().last()) active_.add_all();
    }
    const auto send = [&](Proxy& proxy) {
      auto& reader = proxy_cast<MatchedReader>(proxy);
      return may_need_small_fragments(reader) ? send_by_mtu(sink, reader, now) : send_to(sink, reader, now);
    };
    // A congestion controller and multicast give readers work that no submessage announces.
    const Instant deadline = is_congestion_controlled() || has_multicast()
                                 ? visit_all(proxies(), send)
                                 : active_.visit(proxies(), now, send);
    if (deadline == more_to_send) return deadline;
    if (is_congestion_controlled()) free_replaced_changes();
    // T5 and T6.
    heartbeat_timer_.update(now, timing_.heartbeat_period);
    return std::min(deadline, heartbeat_timer_.due(timing_.heartbeat_period));
  }

  wire::Heartbeat heartbeat_for(Proxy& proxy) override {
    auto& reader = proxy_cast<MatchedReader>(proxy);
    // T15: changes that were removed before they could be pushed are skipped by this HEARTBEAT's first
    // number.
    const SequenceNumber available = first_for(reader);
    if (reader.established) reader.unsent.skip_to(available);
    const SequenceNumber first = std::clamp(available, start_of(reader), reader.announced() + 1);
    const SequenceNumber last = last_to_announce(reader);
    // A reader that ignores empty HEARTBEATs and is behind must be named a change, even one that is gone.
    const bool needs_change =
        reader.may_ignore_empty_heartbeat() && last.value > 0 &&
        (!reader.is_active_reader() || (!reader.in_handshake && reader.acknowledged < last));
    return {needs_change ? std::min(first, last) : first, last};
  }

  SequenceNumber delivered_through() const override {
    SequenceNumber lowest = cache().last();
    for (const ReaderProxy& reader : matched_readers()) {
      if (reader.is_active_reader())
        lowest = std::min(lowest, reader.reliable ? reader.acknowledged : reader.unsent.next - 1);
    }
    return lowest;
  }

  SequenceNumber acknowledged_by(const Proxy& reader) const override {
    return reader.reliable ? proxy_cast<ReaderProxy>(reader).acknowledged : cache().last();
  }
  SequenceNumber first_unsent(const Proxy& reader) const RTPSKIT_HOST_OVERRIDE {
    return proxy_cast<ReaderProxy>(reader).unsent.next;
  }
  bool awaits(const Proxy& reader) const RTPSKIT_HOST_OVERRIDE {
    return WriterMachine::awaits(reader) && proxy_cast<ReaderProxy>(reader).is_active_reader();
  }

  void request_acknowledgement() override { heartbeat_timer_.expire(); }

  void stop_pacing() override {
    WriterMachine::stop_pacing();
    active_.add_all();
  }

  void confirm_matches([[maybe_unused]] Instant now) RTPSKIT_HOST_OVERRIDE {
    if constexpr (is_hosted) {
      *confirmed_from_ = now;
      active_.add_all();
      for (ReaderProxy& reader : matched_readers()) {
        if (!reader.reliable) continue;
        reader.begin_handshake();
        reader.heartbeat = PendingHeartbeat::requires_ack;
      }
    }
  }

  ChangeForReaderStatus status_of(const Proxy& proxy, SequenceNumber number, Instant now) const {
    using enum ChangeForReaderStatus;
    const auto& reader = proxy_cast<ReaderProxy>(proxy);
    if (number >= reader.unsent.next) return unsent;
    if (reader.requested.numbers.contains(number)) return requested;
    if (!reader.reliable || number <= reader.acknowledged) return acknowledged;
    return Retransmitter{*this, timing_, reader}.is_underway(number, now) ? underway : unacknowledged;
  }

  /// Whether changes are only announced to that reader. A closing writer pushes, since it will not be there
  /// to be asked.
  bool is_pulled_by(const ReaderProxy& reader) const {
    return pull_mode_ && reader.reliable && !is_closing();
  }

  /// A closing writer sends the rest at once.
  bool is_congestion_controlled() const { return Window::is_adaptive && !is_closing(); }

  [[gnu::always_inline]] StreamState state_of(const ReaderProxy& reader) const {
    return {reader.acknowledged,
            reader.position(),
            reader.has_unacked_changes(cache().last()),
            reader.requested.timer.is_pending(),
            reader.requested.is_stalled(),
            reader.has_unannounced_changes};
  }

  void set_last_multicast(SequenceNumber number) { last_multicast_ = number.value; }

 private:
  /// Why a burst of DATA ended.
  enum class BurstEnd : std::uint8_t {
    all_sent,
    /// The retransmissions are done, or the burst's allowance is used and the window has more room.
    more,
    window_full,
    sink_full,
  };

  // Input.

  /// T8 to T10.
  void on_acknack(MatchedReader& reader, const wire::AckNack& acknack, Instant now) {
    if (reader.is_preemptive(acknack, now)) return reader.on_preemptive_acknack(now);
    SequenceNumberSet missing = acknack.missing;
    const bool is_possible = missing.base().value > 0 && missing.base() <= cache().last() + 1;
    if (!is_possible || !reader.acknack_counts.accept(acknack.count)) return;

    reader.established = reader.has_sent_acknack = true;
    reader.awaits_acknack = false;
    reader.preemptive_acknacks = 0;
    if (is_since_confirmation(now)) reader.in_handshake = false;
    if constexpr (is_hosted) {
      reader.withholds_ack = missing.empty() && missing.base() <= reader.announced();
      *reader.acknack_base = missing.base();
    }
    if constexpr (Window::is_adaptive) {
      if (!is_closing()) keep_only_losses(reader, missing, now);
    } else {
      reader.window.on_acknack();
    }

    // A reader can be ahead of what it was sent only if it has overheard multicast.
    const SequenceNumber most = has_multicast() ? cache().last() : reader.announced();
    Retransmitter{*this, timing_, reader}.requested_changes_set(reader.requested, missing,
                                                                first_unrequestable(reader).next, now);
    reader.acked_changes_set(std::clamp(missing.base(), reader.start(), most + 1) - 1);
    RTPSKIT_ASSERT(reader.acknowledged < reader.unsent.next && reader.acknowledged <= cache().last());
    // A reader that has matched us anew, and has every change, asks until it gets a first HEARTBEAT. No
    // periodic one is due. From a reader that never sets the Final flag, this would be an answer instead.
    if (is_hosted && !acknack.final && missing.base() > cache().last() && acknack.missing.empty() &&
        !reader.may_ignore_empty_heartbeat())
      reader.heartbeat = std::max(reader.heartbeat, PendingHeartbeat::final);
  }

  /// Tells the congestion controller of the ACKNACK, and removes the requests for changes that are in flight.
  void keep_only_losses(MatchedReader& reader, SequenceNumberSet& missing, Instant now) {
    reader.window.on_acknack(missing, state_of(reader), now);
    const SequenceNumber end = std::min(missing.end(), first_unrequestable(reader).next);
    for (SequenceNumber number = missing.first(); number < end; number = missing.after(number)) {
      const CacheChange* change = find_for(reader, number);
      if (change == nullptr) continue;
      if (reader.window.is_in_flight(number)) {
        missing.erase(number);
      } else if (change->was_sent && !reader.requested.numbers.contains(number)) {
        reader.window.on_change_lost(number, wire::stamped_data_size + change->size,
                                     missing.contains(number - 1), number.value <= last_multicast_);
      }
    }
  }

  void on_nack_frag(MatchedReader& reader, wire::NackFrag nack, Instant now) {
    const SendCursor end = first_unrequestable(reader);
    Instant resolved = now;
    if constexpr (Window::is_adaptive) {
      if (!is_closing() && !nack.missing.empty()) {
        reader.window.on_nack_frag(nack, state_of(reader), {end.next.value, end.fragments},
                                   nack.sequence_number.value <= last_multicast_, now);
        resolved = reader.window.in_flight().resolved_time();
      }
    }
    Retransmitter{*this, timing_, reader}.requested_fragments_set(reader.requested, nack, end, resolved, now);
  }

  /// T7.
  void on_heartbeat_period() {
    heartbeat_timer_.reset();
    active_.add_all();
    for (MatchedReader& reader : matched_readers()) {
      if (!reader.has_unacked_changes(cache().last())) continue;
      if (reader.window.waits_for_other_streams()) heartbeat_timer_.align();
      if (reader.in_handshake && reader.may_ignore_empty_heartbeat()) count_handshake_period(reader);
      const bool is_inactive = !reader.has_sent_acknack && reader.count_ignored_heartbeat();
      // Only a handshake that ended without an answer can have made such a reader established.
      if (enabled<Capability::other_vendors> && is_inactive) set_established(reader, false);
      if (reader.has_sent_acknack || reader.ignored_heartbeats <= ReaderProxy::max_ignored_heartbeats)
        reader.heartbeat = PendingHeartbeat::requires_ack;
    }
  }

  void count_handshake_period(ReaderProxy& reader) {
    reader.periods_in_handshake = static_cast<std::uint8_t>(reader.periods_in_handshake + 1);
    if (reader.periods_in_handshake != ReaderProxy::handshake_periods) return;
    reader.in_handshake = false;
    set_established(reader, true);
  }

  // Output. Each function that returns a `bool` returns false if the sink refused.

  /// Returns when to call again.
  Instant send_to(MessageSink& sink, MatchedReader& reader, Instant now) {
    if (!reader.reliable) return send_paced(sink, reader, reader.unsent, reader.best_effort_bucket, now);
    ChangeWindow no_limit;
    const Instant deadline =
        is_closing() ? send_loop(sink, reader, no_limit, now) : send_loop(sink, reader, reader.window, now);

    bool is_lazy = !reader.has_sent_acknack;
    if constexpr (!Window::is_adaptive) is_lazy = is_lazy || reader.window.is_limited();
    heartbeat_timer_.set_need(reader, !reader.has_unacked_changes(cache().last()) ? HeartbeatNeed::none
                                      : is_lazy                                   ? HeartbeatNeed::lazy
                                                                                  : HeartbeatNeed::prompt);
    return deadline;
  }

  /// As `send_to`, for a reader that `may_need_small_fragments`.
  [[gnu::noinline]] Instant send_by_mtu(MessageSink& sink, MatchedReader& reader, Instant now) {
    if (!reader.reliable)
      return send_paced_by_mtu(sink, reader, reader.unsent, reader.best_effort_bucket, now);
    SmallDatagramSink small{sink};
    const bool needs_small = needs_small_fragments(sink, reader);
    if (needs_small != reader.has_small_fragments) {
      // Large fragments would never be acknowledged, so a reader that can start a sample anew is made to.
      if ((needs_small && reader.peer->quirks->accepts_smaller_fragments) ||
          !has_unacked_fragments(reader.has_small_fragments ? small : sink, reader)) {
        reader.has_small_fragments = needs_small;
        reader.unsent.fragments = reader.requested.fragments = 0;
        sender().fragmenter()->forget(reader);
      }
    }
    reader.awaits_new_fragment_size = needs_small != reader.has_small_fragments && !is_closing();
    return send_to(reader.has_small_fragments ? small : sink, reader, now);
  }

  /// Whether the reader may have part of a change that was cut for that sink. Linear in what it has yet to
  /// acknowledge.
  bool has_unacked_fragments(const MessageSink& sink, const ReaderProxy& reader) const {
    if (reader.unsent.fragments > 0 || replaced_from(reader, reader.acknowledged + 1) != nullptr) return true;
    SequenceNumber first = reader.acknowledged + 1;
    if constexpr (is_hosted) first = std::min(first, std::max(*reader.acknack_base, start_of(reader)));
    for (const CacheChange* change = cache().find_from(first);
         change != nullptr && change->sequence_number < reader.unsent.next;
         change = cache().find_from(change->sequence_number + 1)) {
      ChangeSender::InlineQosBuffer buffer;
      if (wire::size_of(sender().data_for(*change, Addressee::of(reader), buffer)) > sink.capacity())
        return true;
    }
    return false;
  }

  /// The send loop: retransmissions, then new changes, in bursts as large as the window allows, each followed
  /// by the HEARTBEAT that is then due.
  template <class AnyWindow>
  RTPSKIT_INLINE Instant send_loop(MessageSink& sink, ReaderProxy& reader, AnyWindow& window, Instant now) {
    std::size_t probe_bytes = begin_sending(sink, reader, window, now);
    const bool awaits_multicast = AnyWindow::is_adaptive && reader.awaits_multicast;
    if constexpr (AnyWindow::is_adaptive) reader.awaits_multicast = false;

    BurstEnd end = BurstEnd::more;
    while (end == BurstEnd::more) {
      const bool retransmits = reader.requested.timer.is_due(now);
      if (awaits_multicast && !retransmits) {
        if (!send_heartbeat_if_due(sink, reader, window, now)) return more_to_send;
        return wait_for_window(reader, window, true, now);
      }
      end = send_burst(sink, reader, window, retransmits, std::exchange(probe_bytes, 0), now);
      // Where no HEARTBEAT is timed, the one behind the new changes serves the retransmissions too.
      if (!AnyWindow::is_adaptive && end == BurstEnd::more) continue;
      if (end == BurstEnd::all_sent) window.on_all_sent();
      if (end == BurstEnd::sink_full || !send_heartbeat_if_due(sink, reader, window, now))
        return more_to_send;
    }
    return end == BurstEnd::window_full ? wait_for_window(reader, window, false, now)
                                        : std::min(reader.requested.timer.due(), probe_time(reader, window));
  }

  /// Returns how many bytes may go with a probe HEARTBEAT, even if the window is full.
  template <class AnyWindow>
  std::size_t begin_sending(const MessageSink& sink, ReaderProxy& reader, AnyWindow& window, Instant now) {
    window.begin_sending(state_of(reader), sink.capacity(), now);
    if (window.may_be_time_to_probe(timing_.heartbeat_period, now) && probe_time(reader, window) <= now) {
      window.on_probe();
      reader.heartbeat = PendingHeartbeat::requires_ack;
    }
    return reader.heartbeat == PendingHeartbeat::requires_ack ? window.take_probe_allowance(now) : 0;
  }

  template <class AnyWindow>
  BurstEnd send_burst(MessageSink& sink, ReaderProxy& reader, AnyWindow& window, bool retransmits,
                      std::size_t min_bytes, Instant now) {
    const auto send = [&](MessageSink& to) {
      if (retransmits) return retransmit(to, reader, window, now) ? BurstEnd::more : BurstEnd::sink_full;
      return push(to, reader, window, now) ? BurstEnd::all_sent : BurstEnd::sink_full;
    };
    if constexpr (AnyWindow::is_adaptive) {
      if (!retransmits && reader.has_sent_acknack && reader.unsent.next > cache().last())
        return BurstEnd::all_sent;
      MeteredSink meter{sink, std::max(window.allowance(now), min_bytes)};
      const BurstEnd end = send(meter);
      if (meter.used > 0) window.on_sent(meter.used, now);
      if (meter.used > 0 && !retransmits) window.on_new_data(now);
      if (end != BurstEnd::sink_full || !meter.is_exhausted) return end;
      return window.may_send(now) ? BurstEnd::more : BurstEnd::window_full;
    } else {
      return send(sink);
    }
  }

  /// T11 to T13.
  template <class AnyWindow>
  bool retransmit(MessageSink& sink, ReaderProxy& reader, AnyWindow& window, Instant now) {
    [[maybe_unused]] const SequenceNumberSet wanted = reader.requested.numbers;
    const bool is_done =
        Retransmitter{*this, timing_, reader, start_of(reader)}.retransmit(sink, reader.requested, now);
    if (is_done && !reader.requested.is_stalled()) reader.heartbeat = PendingHeartbeat::requires_ack;
    if constexpr (AnyWindow::is_adaptive) {
      for (SequenceNumber number = wanted.first();
           number < wanted.end() && !reader.requested.numbers.contains(number); number = wanted.after(number))
        window.on_retransmission(number);
    }
    return is_done;
  }

  /// T2 to T4. In pull mode, changes are only announced.
  template <class AnyWindow>
  RTPSKIT_HOT bool push(MessageSink& sink, ReaderProxy& reader, AnyWindow& window, Instant now) {
    SequenceNumber last = cache().last();
    // An inactive volatile reader follows the writer, so that it starts with new changes if it ever answers.
    if (!reader.is_active_reader() && !reader.durable) reader.start_stream(last, last + 1);
    if (is_hosted && reader.awaits_new_fragment_size)
      last = std::min(last, reader.unsent.next - (reader.unsent.fragments > 0 ? 0 : 1));
    if ((reader.in_handshake && !is_closing()) || reader.unsent.next > last) return true;
    if (is_pulled_by(reader)) {
      reader.unsent.skip_to(last + 1);
      reader.heartbeat = std::max(reader.heartbeat, PendingHeartbeat::final);
    }
    Retransmitter gap_sender{*this, timing_, reader, start_of(reader)};
    while (reader.unsent.next <= last && window.admits(reader.unsent.next, reader.acknowledged)) {
      if (!push_next_change(sink, reader, gap_sender, now)) return false;
      window.on_change_sent();
    }
    return true;
  }

  /// T4: a DATA for the next unsent change, or a GAP if that is irrelevant or gone.
  bool push_next_change(MessageSink& sink, ReaderProxy& reader, Retransmitter& gap_sender, Instant now) {
    SendCursor& unsent = reader.unsent;
    RTPSKIT_ASSERT(unsent.next > reader.acknowledged && unsent.next <= cache().last());
    CacheChange* change = find_for(reader, unsent.next);
    reader.has_unannounced_changes = reader.has_pushed = true;
    if (change != nullptr && (!sender().is_relevant(reader, *change) || skips(reader, *change, unsent))) {
      unsent.skip_irrelevant();
      return true;
    }
    if (!send_pending_gap(sink, Addressee::of(reader), unsent)) return false;
    if (change != nullptr) {
      if (!sender().send_change(sink, Addressee::of(reader), *change, unsent.fragments)) return false;
      change->note_sent(now);
      unsent.skip_to(unsent.next + 1);
    } else {
      if (!gap_sender.send_gap(sink, unsent.next)) return false;
      const CacheChange* next = cache().find_from(unsent.next);
      unsent.skip_to(next != nullptr ? next->sequence_number : cache().last() + 1);
    }
    reader.heartbeat = std::max(reader.heartbeat, PendingHeartbeat::final);
    return true;
  }

  template <class AnyWindow>
  RTPSKIT_HOT bool send_heartbeat_if_due(MessageSink& sink, ReaderProxy& reader, AnyWindow& window,
                                         Instant now) {
    using enum PendingHeartbeat;
    const bool history_needs_ack =
        reader.has_unannounced_changes && !reader.awaits_acknack && cache().needs_acknowledgements();
    if (window.wants_ack(state_of(reader), history_needs_ack)) reader.heartbeat = requires_ack;
    if (reader.heartbeat == none || (reader.heartbeat == final && window.delays_final_heartbeat()))
      return true;
    const bool requests_ack = reader.heartbeat == requires_ack;
    if constexpr (AnyWindow::is_adaptive) {
      if (requests_ack && !send_heartbeat_frag(sink, reader, window)) return false;
    }
    if (!send_pending_heartbeat(sink, reader)) return false;
    if (requests_ack) window.on_ack_request(reader.position(), now);
    return true;
  }

  bool send_pending_heartbeat(MessageSink& sink, ReaderProxy& reader) {
    if (!send_pending_gap(sink, Addressee::of(reader), reader.unsent)) return false;
    wire::Heartbeat heartbeat = heartbeat_for(reader);
    // A reader that ignores HEARTBEAT_FRAG requests fragments only of a change that a HEARTBEAT names.
    if (reader.unsent.fragments > 0 && !reader.peer->quirks->answers_heartbeat_frag)
      heartbeat.last = std::max(heartbeat.last, reader.unsent.next);
    heartbeat.final = reader.heartbeat == PendingHeartbeat::final;
    RTPSKIT_ASSERT(heartbeat.first.value >= 1 && heartbeat.first <= heartbeat.last + 1);
    if (!sender().send_heartbeat(sink, Addressee::of(reader), heartbeat)) return false;
    reader.heartbeat = PendingHeartbeat::none;
    if (!heartbeat.final) {
      reader.awaits_acknack = true;
      reader.has_unannounced_changes = false;
    }
    return true;
  }

  /// In the middle of a change, a reader can show its position only by requesting a fragment. So the
  /// HEARTBEAT_FRAG names one more than has been sent.
  bool send_heartbeat_frag(MessageSink& sink, const ReaderProxy& reader, Window& window) {
    const SendCursor& unsent = reader.unsent;
    if (unsent.fragments == 0 || find_for(reader, unsent.next) == nullptr) return true;
    window.on_interruption(unsent.next);
    return !reader.peer->quirks->answers_heartbeat_frag ||
           sender().fragmenter()->send_heartbeat_frag(sink, Addressee::of(reader), unsent.next,
                                                      {unsent.fragments + std::uint64_t{1}});
  }

  template <class AnyWindow>
  Instant wait_for_window(const ReaderProxy& reader, AnyWindow& window, bool awaits_multicast,
                          Instant now) const {
    const Instant response = reader.requested.timer.is_due(now) ? never : reader.requested.timer.due();
    const Instant opens = window.on_window_limited(state_of(reader), awaits_multicast, now);
    return std::min(std::min(response, opens), probe_time(reader, window));
  }

  template <class AnyWindow>
  Instant probe_time(const ReaderProxy& reader, const AnyWindow& window) const {
    return window.probe_time(state_of(reader), timing_.heartbeat_period);
  }

  // What a reader may be told.

  /// Requests from here on are for what is yet to be pushed or announced anyway.
  SendCursor first_unrequestable(const ReaderProxy& reader) const {
    return is_pulled_by(reader) ? SendCursor{reader.announced() + 1} : reader.unsent;
  }

  /// Readers that share a stream apply each other's HEARTBEATs and GAPs, so none may be told to skip what
  /// another can still have.
  SequenceNumber start_of(const ReaderProxy& reader) const {
    SequenceNumber start = reader.start();
    if (!reader.shares_stream) return start;
    for (const ReaderProxy& other : matched_readers()) {
      if (other.peer == reader.peer) start = std::min(start, other.start());
    }
    return start;
  }

  void note_shared_stream(ReaderProxy& reader) {
    for (ReaderProxy& other : matched_readers()) {
      if (&other != &reader && other.peer == reader.peer) reader.shares_stream = other.shares_stream = true;
    }
  }

  /// A reader that is held back may have overheard later changes by multicast, and would take a lower number
  /// for a restart. A shared stream would start after the higher one, so it is not told.
  SequenceNumber last_to_announce(const ReaderProxy& reader) const {
    const VendorQuirks& quirks = *reader.peer->quirks;
    const bool may_be_ahead =
        quirks.overhears_multicast || (reader.multicast && !quirks.shares_stream_between_readers);
    if (!has_multicast() || !may_be_ahead) return reader.announced();
    const SequenceNumber last = reader.in_handshake ? cache().last() : reader.announced();
    return is_congestion_controlled() ? std::max(last, SequenceNumber{last_multicast_}) : last;
  }

  bool is_since_confirmation([[maybe_unused]] Instant arrived) const {
    if constexpr (is_hosted) return arrived >= *confirmed_from_;
    return true;
  }

  WriterTiming timing_;
  HeartbeatTimer heartbeat_timer_;
  [[no_unique_address]] ActiveProxies active_;
  /// The last change that had been written at the last `produce`.
  [[no_unique_address]] OnlyWith<Capability::fast_paths, SequenceNumber> last_produced_;
  [[no_unique_address]] IfEnabled<Capability::multicast, std::uint64_t> last_multicast_{};
  /// An ACKNACK that arrived before this does not show that its reader still knows us.
  [[no_unique_address]] HostOnly<Instant> confirmed_from_{long_ago};
  [[no_unique_address]] typename Window::Settings window_settings_;
  [[no_unique_address]] IfEnabled<Capability::pull_mode, bool> pull_mode_;
};

using StatefulWriter = BasicStatefulWriter<ChangeWindow>;

template <class AnyMachine>
concept IsStatefulWriter = std::derived_from<typename AnyMachine::MatchedReader, ReaderProxy>;

}  // namespace rtpskit::detail
