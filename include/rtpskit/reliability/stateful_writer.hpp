#pragma once

#include <rtpskit/reliability/active_proxies.hpp>
#include <rtpskit/reliability/repairing_writer.hpp>

namespace rtpskit::detail {

/// Sends changes to each reader, and repeats them until they are acknowledged (RTPS 2.3 §8.4.9.2).
/// `produce` is linear in the readers, and a submessage takes constant time.
///
/// A reliable reader gets only HEARTBEATs until it answers one. So the match is known to work before it is
/// reported, and a reader that starts at its first HEARTBEAT, as those of Cyclone DDS do, misses nothing.
/// RTPS does not promise that answer, so a reader that is not known to give it is waited for only briefly.
class StatefulWriter : public RepairingWriter {
  /// The HEARTBEAT that a reader is owed. `inform` is final: it only reveals losses.
  enum class Owed : std::uint8_t { nothing, inform, ask };

  /// As of a reader's last turn. Only one that is `patient` may be asked less often in a crowd.
  enum class Standing : std::uint8_t { level, patient, urgent };

  struct ReaderProxy : Proxy {
    using Proxy::Proxy;

    /// The last change before the match. A volatile reader gets only later ones.
    SequenceNumber joined;
    SequenceNumber acknowledged;
    SendCursor unsent;
    Repair repair;
    [[no_unique_address]] HostOnly<BestEffortPacer> best_effort_pacer;

    /// When a pre-emptive ACKNACK of it last began a handshake.
    Instant prompted_at = long_ago;
    CountFilter acknacks;
    Owed heartbeat = Owed::ask;
    /// It has not answered since it was matched, since it said that it starts anew, or since it may have
    /// forgotten us. Nothing new is pushed to it meanwhile.
    bool silent = true;
    /// It was asked to acknowledge and has not yet.
    bool asked = false;
    /// `unsent` has moved since it was last asked.
    bool advanced = false;
    /// Another reader of its participant takes what is said to this one for itself.
    bool shares_stream = false;
    bool has_pushed = false;
    /// Its last ACKNACK neither acknowledged nor requested some changes that it had been told of.
    [[no_unique_address]] HostOnly<bool> withholds;
    Standing standing = Standing::level;
    bool has_answered = false;
    /// Counted until its first answer.
    std::uint8_t ignored_heartbeats = 0;
    /// Heartbeat periods for which it has been `silent`.
    std::uint8_t silent_periods = 0;
    /// Pre-emptive ACKNACKs since its last answer.
    std::uint8_t preemptive_acknacks = 0;
    /// What `Peer::announcements` was when it had ignored half of the `patience`.
    std::uint8_t announcements_seen = 0;
    /// Changes that were pushed since its last answer, where there is a fixed window.
    std::uint8_t lead = 0;

    SequenceNumber start() const { return durable ? SequenceNumber{1} : joined + 1; }
    /// The last that HEARTBEATs name. What is yet to be pushed is left out, or it would be requested too.
    SequenceNumber announced() const { return std::max(joined, unsent.next - 1); }
  };

 public:
  /// The hook for flow control. Without it, a turn sends all that there is.
  class Pacer {
   public:
    virtual void start(Proxy& reader) = 0;
    /// These two drop the requests that came too early. The second returns when the last repair left that has
    /// had time to arrive.
    virtual void on_answer(ReaderProxy& reader, SequenceNumberSet& missing, Instant now) = 0;
    virtual Instant on_answer(ReaderProxy& reader, wire::NackFrag& nack, Instant now) = 0;
    /// Returns when to call again, or `more_to_send`.
    virtual Instant take_turn(MessageSink& sink, ReaderProxy& reader, Instant now) = 0;
    /// After every reader has had its turn.
    virtual void end_turns() = 0;
    virtual CacheChange* kept_from(const Proxy& reader, SequenceNumber number) const = 0;
    /// For what reaches it by multicast.
    virtual bool has_room(const Proxy& reader, Instant now) const = 0;
    virtual void note_shared(Proxy& reader, const CacheChange* change, Instant now) = 0;
    virtual SequenceNumber last_shared() const = 0;
    virtual bool awaits_answer(const Proxy& reader) const = 0;

   protected:
    ~Pacer() = default;
  };

  static constexpr std::size_t block_size = sizeof(ReaderProxy);
  static constexpr std::size_t blocks_per_match = 1;

  /// A reader that has never answered after this many periods may not have matched us at all. It is then
  /// asked only once in `lapsed_period` periods, and the history is no longer kept for it.
  static constexpr std::uint8_t patience = 100;
  static constexpr std::uint8_t lapsed_period = 16;
  /// How many periods a reader that may ignore an empty HEARTBEAT has, to answer before it is served anyway.
  static constexpr std::uint8_t handshake_periods = 5;

  explicit StatefulWriter(const WriterContext& context, Mode mode = Mode::push)
      : RepairingWriter{context, mode} {}

  using WriterMachine::add;
  void add(Pacer& pacer) { pacer_ = &pacer; }
  /// In place of a pacer: each reader is asked behind all that is pushed, and gets this many for an answer.
  void set_fixed_window(std::uint8_t changes) { window_ = changes; }

  Proxy* match(const RemoteEndpoint& remote) final {
    auto* reader = add_proxy<ReaderProxy>(remote);
    if (reader == nullptr) return nullptr;
    for (Proxy& other : proxies()) {
      if (!remote.peer->quirks->shares_stream_between_readers) break;
      if (&other != reader && other.peer == remote.peer)
        reader->shares_stream = static_cast<ReaderProxy&>(other).shares_stream = true;
    }
    if (pacer_ != nullptr) pacer_->start(*reader);
    reader->established = !remote.reliable;
    if (remote.speaks_first) reader->heartbeat = Owed::nothing;
    reader->joined = cache().last();
    reader->unsent = {start_for(remote)};
    reader->acknowledged = reader->unsent.next - 1;
    active_.wake(*reader);
    return reader;
  }

  void unmatch(Proxy& proxy) final {
    active_.remove(proxy);
    count(static_cast<ReaderProxy&>(proxy), Standing::level);
  }

  void release(Proxy& proxy) final {
    if (partial_sender() != nullptr) partial_sender()->forget(proxy);
    pool().destroy(&static_cast<ReaderProxy&>(proxy));
  }

  void on_control(Proxy& from, const wire::Submessage& submessage, Instant now) final {
    auto& reader = static_cast<ReaderProxy&>(from);
    if (!reader.reliable) return;
    active_.wake(reader);
    if (const auto* acknack = submessage.as<wire::AckNack>()) on_acknack(reader, *acknack, now);
    if (const auto* fragments = submessage.as<wire::NackFrag>()) {
      wire::NackFrag nack = *fragments;
      const Instant landed = pacer_ != nullptr ? pacer_->on_answer(reader, nack, now) : now;
      note_requests(reader.repair, reader, nack, requestable_end(reader), landed, now);
    }
  }

  Instant produce(MessageSink& sink, Instant now) final {
    if (next_round() <= now) start_heartbeat_round();
    const auto turn = [&](Proxy& proxy) { return serve_reader(sink, static_cast<ReaderProxy&>(proxy), now); };
    if (std::exchange(offered_, cache().last()) != cache().last()) active_.wake_all();
    // A pacer and multicast give readers work that no submessage announces.
    const Instant deadline = !enabled<Capability::fast_paths> || pacer_ != nullptr || has_multicast()
                                 ? ActiveProxies::visit_all(proxies(), turn)
                                 : active_.take_turns(proxies(), now, turn);
    if (deadline == more_to_send) return deadline;
    if (pacer_ != nullptr) pacer_->end_turns();
    waits_since_ = patient_ + urgent_ > 0 ? std::min(waits_since_, now) : never;
    return std::min(deadline, next_round());
  }

  SequenceNumber delivered_through() const final {
    SequenceNumber lowest = cache().last();
    for (const Proxy& proxy : proxies()) {
      const auto& reader = static_cast<const ReaderProxy&>(proxy);
      if (!has_lapsed(reader))
        lowest = std::min(lowest, reader.reliable ? reader.acknowledged : reader.unsent.next - 1);
    }
    return lowest;
  }

  void stop_pacing() final {
    WriterMachine::stop_pacing();
    window_ = 0;
    active_.wake_all();
    pacer_ = nullptr;
  }
  void ask_now() final { waits_since_ = long_ago; }

  SequenceNumber acknowledged_by(const Proxy& proxy) const final {
    return proxy.reliable ? static_cast<const ReaderProxy&>(proxy).acknowledged : cache().last();
  }

  SequenceNumber first_unsent(const Proxy& reader) const final {
    return static_cast<const ReaderProxy&>(reader).unsent.next;
  }

  bool awaits(const Proxy& reader) const final {
    return WriterMachine::awaits(reader) && !has_lapsed(static_cast<const ReaderProxy&>(reader));
  }

  void resume(Proxy& proxy, SequenceNumber acknowledged, SequenceNumber unsent) final {
    if constexpr (is_hosted) {
      auto& reader = static_cast<ReaderProxy&>(proxy);
      reader.joined = reader.acknowledged = acknowledged;
      reader.unsent = {unsent};
    }
  }

  void confirm_matches([[maybe_unused]] Instant now) final {
    if constexpr (is_hosted) {
      *confirmed_from_ = now;
      active_.wake_all();
      for (Proxy& proxy : proxies()) {
        if (proxy.reliable) begin_handshake(static_cast<ReaderProxy&>(proxy));
      }
    }
  }

  /// Whether that reader has answered since it may have forgotten us, and has every change that it wants. A
  /// fixed participant never acknowledges an announcement that it has no room for.
  bool is_level(const Proxy& proxy) const {
    const auto& reader = static_cast<const ReaderProxy&>(proxy);
    if constexpr (is_hosted) {
      if (!reader.silent && *reader.withholds) return true;
    }
    return !is_behind(reader);
  }

  SendCursor* shared_cursor(Proxy& proxy) final {
    auto& reader = static_cast<ReaderProxy&>(proxy);
    return is_listening(reader) && !pulls(reader) ? &reader.unsent : nullptr;
  }

  bool has_room(const Proxy& reader, Instant now) const final {
    return pacer_ == nullptr || !reader.reliable || pacer_->has_room(reader, now);
  }

  bool awaits_answer(const Proxy& reader) const final {
    return pacer_ != nullptr && pacer_->awaits_answer(reader);
  }

  void note_shared(Proxy& reader, const CacheChange* change, Instant now) final {
    if (change != nullptr) static_cast<ReaderProxy&>(reader).advanced = true;
    if (pacer_ != nullptr) pacer_->note_shared(reader, change, now);
  }

  CacheChange* kept_from(const Proxy& reader, SequenceNumber number) const final {
    return pacer_ != nullptr ? pacer_->kept_from(reader, number) : nullptr;
  }

  wire::Heartbeat range_for(Proxy& proxy) final {
    auto& reader = static_cast<ReaderProxy&>(proxy);
    // What was replaced before it could be pushed is retired by this HEARTBEAT.
    const SequenceNumber first = first_for(reader);
    if (reader.established) reader.unsent.skip_to(first);
    // One that is held back may have overheard later changes, and would take us for restarted. A shared
    // stream would start after them.
    SequenceNumber last = reader.announced();
    const VendorQuirks& quirks = *reader.peer->quirks;
    if (has_multicast() &&
        (quirks.overhears_multicast || (reader.multicast && !quirks.shares_stream_between_readers))) {
      if (reader.silent) last = cache().last();
      if (pacer_ != nullptr) last = std::max(last, pacer_->last_shared());
    }
    const SequenceNumber named = std::clamp(first, audience(reader).start, reader.announced() + 1);
    // A reader that is behind or has lapsed may answer only if it is named a change, even one that is gone.
    const bool needs_change = !quirks.answers_empty_heartbeat && last.value > 0 &&
                              (has_lapsed(reader) || (!reader.silent && reader.acknowledged < last));
    return {needs_change ? std::min(named, last) : named, last};
  }

  static bool has_pushed_to(const Proxy& reader) {
    return static_cast<const ReaderProxy&>(reader).has_pushed;
  }

  ChangeForReaderStatus status_of(const Proxy& proxy, SequenceNumber number, Instant now) const {
    using enum ChangeForReaderStatus;
    const auto& reader = static_cast<const ReaderProxy&>(proxy);
    if (number >= reader.unsent.next) return unsent;
    if (reader.repair.requested.contains(number)) return requested;
    if (!reader.reliable || number <= reader.acknowledged) return acknowledged;
    return is_underway(reader, number, now) ? underway : unacknowledged;
  }

 private:
  friend class FlowController;

  static constexpr std::uint8_t max_preemptive_acknacks = 4;
  static constexpr Duration longest_handshake = std::chrono::seconds{2};

  /// Whether it would keep a new change. Cyclone DDS drops all that comes before its first HEARTBEAT.
  static bool is_listening(const ReaderProxy& reader) {
    return reader.reliable ? !reader.silent : !reader.peer->may_have_forgotten_us;
  }

  static bool has_lapsed(const ReaderProxy& reader) {
    return !reader.has_answered && reader.ignored_heartbeats >= patience;
  }

  /// Cyclone DDS applies a HEARTBEAT or GAP to all readers of a participant, whichever it names. So none of
  /// them may be told to skip what another can still have.
  Audience audience(const ReaderProxy& reader) const {
    SequenceNumber start = reader.start();
    if (!reader.shares_stream) return {reader, start};
    for (const Proxy& other : proxies()) {
      if (other.peer == reader.peer) start = std::min(start, static_cast<const ReaderProxy&>(other).start());
    }
    return {reader, start};
  }

  /// A closing writer pushes, since it will not be there to be asked.
  bool pulls(const ReaderProxy& reader) const {
    return mode() == Mode::pull && reader.reliable && !is_closing();
  }

  /// Requests from here on are for what is yet to be pushed or announced anyway.
  SendCursor requestable_end(const ReaderProxy& reader) const {
    return pulls(reader) ? SendCursor{reader.announced() + 1} : reader.unsent;
  }

  bool is_behind(const ReaderProxy& reader) const {
    return reader.reliable && (reader.silent || has_lapsed(reader) || reader.acknowledged < cache().last());
  }

  bool is_current([[maybe_unused]] Instant arrived) const {
    if constexpr (is_hosted) return arrived >= *confirmed_from_;
    return true;
  }

  void on_acknack(ReaderProxy& reader, const wire::AckNack& acknack, Instant now) {
    if (acknack.is_preemptive() && !may_be_answer(reader, acknack, now)) return on_restart(reader, now);
    SequenceNumberSet missing = acknack.missing;
    if (missing.base().value == 0 || missing.base() > cache().last() + 1 ||
        !reader.acknacks.accept(acknack.count))
      return;
    reader.established = reader.has_answered = true;
    reader.preemptive_acknacks = 0;
    reader.asked = false;
    if (is_current(now)) reader.silent = false;
    reader.lead = 0;
    if constexpr (is_hosted) *reader.withholds = missing.empty() && missing.base() <= reader.announced();

    // This can go back: a reader that forgot us must be served again, for as long as that takes.
    // It can pass what was pushed only where the reader may have overheard the rest.
    const SequenceNumber most = has_multicast() ? cache().last() : reader.announced();
    const SequenceNumber acknowledged = std::clamp(missing.base(), reader.start(), most + 1) - 1;
    if (pacer_ != nullptr) pacer_->on_answer(reader, missing, now);
    note_requests(reader.repair, reader, missing, requestable_end(reader).next, now);
    reader.acknowledged = acknowledged;
    reader.unsent.skip_to(acknowledged + 1);
  }

  /// A reader that never sets Final answers an empty HEARTBEAT with what looks like a pre-emptive ACKNACK. So
  /// the first draws a HEARTBEAT, and those that follow soon are answers.
  static bool may_be_answer(const ReaderProxy& reader, const wire::AckNack& acknack, Instant now) {
    return !reader.peer->quirks->answers_empty_heartbeat && acknack.missing.base().value == 1 &&
           now - longest_handshake < reader.prompted_at;
  }

  /// The reader has no HEARTBEAT from us: it is new, or it forgot us while we remembered it. Its count says
  /// nothing, since Cyclone DDS always sends 0 here.
  static void on_restart(ReaderProxy& reader, Instant now) {
    reader.prompted_at = now;
    if (!reader.durable) reader.joined = std::max(reader.joined, reader.acknowledged);
    reader.acknacks = {};
    // Further ones wait for the next round, or the two could answer each other for ever.
    const bool asks_at_once = reader.preemptive_acknacks < max_preemptive_acknacks;
    if (asks_at_once) ++reader.preemptive_acknacks;
    begin_handshake(reader, asks_at_once);
  }

  static void begin_handshake(ReaderProxy& reader, bool asks_at_once = true) {
    reader.silent = true;
    reader.silent_periods = 0;
    if (asks_at_once) reader.heartbeat = Owed::ask;
  }

  Instant next_round() const {
    return after(waits_since_, spread(timing().heartbeat_period, urgent_ > 0 ? 0 : patient_));
  }

  void start_heartbeat_round() {
    waits_since_ = never;
    active_.wake_all();
    for (Proxy& proxy : proxies()) {
      auto& reader = static_cast<ReaderProxy&>(proxy);
      if (!is_behind(reader)) continue;
      if (reader.silent && !reader.peer->quirks->answers_empty_heartbeat &&
          ++reader.silent_periods == handshake_periods) {
        reader.silent = false;
        set_established(reader, true);
      }
      if (!reader.has_answered) count_ignored_heartbeat(reader);
      if (reader.ignored_heartbeats <= patience || reader.has_answered) reader.heartbeat = Owed::ask;
    }
  }

  /// A reader whose match is reported lapses only if its participant shows life meanwhile. Otherwise that may
  /// only be stalled or cut off, which is for its lease to judge.
  void count_ignored_heartbeat(ReaderProxy& reader) {
    if (reader.ignored_heartbeats < patience / 2) {
      reader.announcements_seen = reader.peer->announcements;
    } else if (reader.established && reader.announcements_seen == reader.peer->announcements) {
      return;
    }
    if (++reader.ignored_heartbeats == patience + lapsed_period) reader.ignored_heartbeats = patience;
    if (has_lapsed(reader)) set_established(reader, false);
  }

  Instant serve_reader(MessageSink& sink, ReaderProxy& reader, Instant now) {
    if (!reader.reliable) return send_paced(sink, reader, reader.unsent, reader.best_effort_pacer, now);
    const Instant deadline =
        pacer_ != nullptr ? pacer_->take_turn(sink, reader, now) : take_turn(sink, reader, now);
    const bool is_patient = !reader.has_answered || window_ > 0;
    count(reader, !is_behind(reader) ? Standing::level : is_patient ? Standing::patient : Standing::urgent);
    return deadline;
  }

  void count(ReaderProxy& reader, Standing standing) {
    const Standing before = std::exchange(reader.standing, standing);
    if (before != Standing::level) --(before == Standing::urgent ? urgent_ : patient_);
    if (standing != Standing::level) ++(standing == Standing::urgent ? urgent_ : patient_);
  }

  Instant take_turn(MessageSink& sink, ReaderProxy& reader, Instant now) {
    if (!repair(sink, reader, now) || !push(sink, reader, SequenceNumber::largest(), now))
      return more_to_send;
    if (needs_acknowledgement(reader) || (window_ > 0 && reader.advanced)) reader.heartbeat = Owed::ask;
    return reader.heartbeat == Owed::nothing || send_owed_heartbeat(sink, reader) ? reader.repair.due
                                                                                  : more_to_send;
  }

  bool repair(MessageSink& sink, ReaderProxy& reader, Instant now) {
    if (now < reader.repair.due) return true;
    if (!serve(sink, audience(reader), reader.repair, now)) return false;
    if (!reader.repair.is_stalled()) reader.heartbeat = Owed::ask;
    return true;
  }

  /// The changes below `end`.
  RTPSKIT_HOT bool push(MessageSink& sink, ReaderProxy& reader, SequenceNumber end, Instant now) {
    SendCursor& unsent = reader.unsent;
    if (has_lapsed(reader) && !reader.durable) {
      reader.joined = reader.acknowledged = cache().last();
      unsent = {cache().last() + 1};
    }
    if ((reader.silent && !is_closing()) || unsent.next > cache().last()) return true;
    if (pulls(reader)) {
      unsent.skip_to(cache().last() + 1);
      reader.heartbeat = std::max(reader.heartbeat, Owed::inform);
    }
    for (SequenceNumber told; unsent.next <= cache().last() && unsent.next < end;) {
      if (window_ > 0 && reader.lead == window_) break;
      if (!push_next(sink, reader, told, now)) return false;
      ++reader.lead;
    }
    return true;
  }

  bool push_next(MessageSink& sink, ReaderProxy& reader, SequenceNumber& told, Instant now) {
    SendCursor& unsent = reader.unsent;
    CacheChange* change = find_for(reader, unsent.next);
    reader.advanced = reader.has_pushed = true;
    if (change != nullptr && (!is_relevant(reader, *change) || skips(reader, *change, unsent))) {
      unsent.withhold();
      return true;
    }
    if (!retire_withheld(sink, Addressee::of(reader), unsent)) return false;
    if (change != nullptr) {
      if (!send_change(sink, Addressee::of(reader), *change, unsent.fragments)) return false;
      change->sent_at = now;
      unsent.skip_to(unsent.next + 1);
    } else {
      if (!retire(sink, audience(reader), unsent.next, told)) return false;
      const CacheChange* next = cache().find_from(unsent.next);
      unsent.skip_to(next != nullptr ? next->sequence_number : cache().last() + 1);
    }
    reader.heartbeat = std::max(reader.heartbeat, Owed::inform);
    return true;
  }

  /// Whether the writer will soon be held up, unless this reader acknowledges.
  bool needs_acknowledgement(const ReaderProxy& reader) const {
    return reader.advanced && !reader.asked && cache().is_pressed();
  }

  bool send_owed_heartbeat(MessageSink& sink, ReaderProxy& reader) {
    if (!retire_withheld(sink, Addressee::of(reader), reader.unsent)) return false;
    wire::Heartbeat heartbeat = range_for(reader);

    if (reader.unsent.fragments > 0 && !reader.peer->quirks->answers_heartbeat_frag)
      heartbeat.last = std::max(heartbeat.last, reader.unsent.next);
    heartbeat.final = reader.heartbeat == Owed::inform;
    if (!send_heartbeat(sink, Addressee::of(reader), heartbeat)) return false;
    reader.heartbeat = Owed::nothing;
    if (!heartbeat.final) {
      reader.asked = true;
      reader.advanced = false;
    }
    return true;
  }

  /// For a round of HEARTBEATs.
  Instant waits_since_ = never;
  ActiveProxies active_;
  /// The last change at the last turn.
  SequenceNumber offered_;
  Pacer* pacer_ = nullptr;
  /// Readers that have something to acknowledge.
  std::uint32_t patient_ = 0;
  std::uint32_t urgent_ = 0;
  std::uint8_t window_ = 0;
  /// An ACKNACK that arrived before this does not show that its reader still knows us.
  [[no_unique_address]] HostOnly<Instant> confirmed_from_{long_ago};
};

}  // namespace rtpskit::detail
