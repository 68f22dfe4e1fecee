#pragma once

#include <rtpskit/reliability/kept_changes.hpp>
#include <rtpskit/reliability/reader_flow.hpp>
#include <rtpskit/reliability/stateful_writer.hpp>

namespace rtpskit::detail {

/// Paces a `StatefulWriter` by each reader's answers: it keeps repairs and new changes within the reader's
/// window, asks four times in a window, and asks again when an answer is overdue.
class FlowController final : public StatefulWriter::Pacer, WriterCache::Keeper {
  using ReaderProxy = StatefulWriter::ReaderProxy;

 public:
  using Flow = ReaderFlow;
  static_assert(std::is_trivially_destructible_v<Flow>);

  /// It keeps up to `most_kept` replaced changes.
  FlowController(StatefulWriter& writer, std::size_t most_kept)
      : writer_{writer}, kept_{writer.cache(), most_kept}, offset_{writer.reserve_annex(sizeof(Flow))} {
    writer.add(*this);
    writer.cache().set_keeper(this);
  }
  FlowController(const FlowController&) = delete;
  FlowController& operator=(const FlowController&) = delete;
  ~FlowController() { writer_.cache().set_keeper(nullptr); }

 private:
  /// A reader can request only 256 numbers from its first hole on, so sending far past that gains nothing.
  static constexpr std::uint64_t max_lead = 2 * SequenceNumberSet::width;
  /// Then only the periodic HEARTBEATs are left.
  static constexpr unsigned max_probes = 100;

  Flow& flow_of(const Proxy& reader) const {
    return *std::launder(reinterpret_cast<Flow*>(reader.annex() + offset_));
  }
  static StreamPosition position_of(const ReaderProxy& reader) {
    return {reader.unsent.next.value, reader.unsent.fragments};
  }

  static SequenceNumber lead_end(const Flow& flow, const ReaderProxy& reader) {
    return flow.has_holes ? reader.acknowledged + max_lead : SequenceNumber::largest();
  }

  void start(Proxy& reader) override { new (reader.annex() + offset_) Flow{*reader.peer->quirks}; }

  bool keep(CacheChange& change) override {
    if (change.size < datagram_size_ || kept_.is_full()) return false;
    const SequenceNumber number = change.sequence_number;
    bool is_wanted = false;
    for (Proxy& proxy : writer_.proxies()) {
      const auto& reader = static_cast<ReaderProxy&>(proxy);
      Flow& flow = flow_of(reader);
      if (!reader.reliable || !flow.gets_on || number <= reader.acknowledged ||
          position_of(reader) <= StreamPosition{number.value, 0})
        continue;
      flow.kept_first = flow.kept_last > reader.acknowledged ? std::min(flow.kept_first, number) : number;
      flow.kept_last = std::max(flow.kept_last, number);
      is_wanted = true;
    }
    if (is_wanted) kept_.add(change);
    return is_wanted;
  }

  void forget(const WriterInstance& instance) override {
    kept_.free_if([&](const CacheChange& change) { return change.instance == &instance; });
  }

  CacheChange* kept_from(const Proxy& reader, SequenceNumber number) const override {
    if (kept_.empty()) return nullptr;
    const auto [first, last] = completable(reader);
    return kept_.lowest(std::max(number, first), last);
  }

  void end_turns() override {
    kept_.free_if([&](const CacheChange& change) {
      return writer_.proxies().find_if([&](const Proxy& reader) {
        const auto [first, last] = completable(reader);
        return change.sequence_number >= first && change.sequence_number <= last;
      }) == nullptr;
    });
  }

  /// The first and last of the replaced changes that it may still complete.
  std::pair<SequenceNumber, SequenceNumber> completable(const Proxy& reader) const {
    const Flow& flow = flow_of(reader);
    return {std::max(flow.kept_first, static_cast<const ReaderProxy&>(reader).acknowledged + 1),
            flow.kept_last};
  }

  /// Whatever the time.
  static bool takes_more(const Flow& flow, const ReaderProxy& reader) {
    return flow.is_open() && reader.unsent.next < lead_end(flow, reader) && reader.repair.due == never;
  }

  bool has_room(const Proxy& reader, Instant now) const override {
    const Flow& flow = flow_of(reader);
    return takes_more(flow, static_cast<const ReaderProxy&>(reader)) && flow.paced_until <= now &&
           flow.flight.bytes_since_mark() < flow.slice();
  }

  void note_shared(Proxy& reader, const CacheChange* change, Instant now) override {
    Flow& flow = flow_of(reader);
    flow.awaits_shared = change == nullptr;
    if (change == nullptr) return;
    last_shared_ = change->sequence_number;
    flow.flight.note_pushed(now);
    // What is sent for the sake of faster readers must leave this one's window to its repairs.
    if (!takes_more(flow, static_cast<ReaderProxy&>(reader))) return;
    flow.note_sent(size_of(*change), now);
  }

  bool awaits_answer(const Proxy& reader) const override { return flow_of(reader).flight.awaits_answer(); }
  SequenceNumber last_shared() const override { return last_shared_; }
  static std::size_t size_of(const CacheChange& change) { return wire::stamped_data_size + change.size; }

  void on_answer(ReaderProxy& reader, SequenceNumberSet& missing, Instant now) override {
    Flow& flow = flow_of(reader);
    flow.note_acknack(missing, reader.acknowledged, reader.unsent.next, now);
    // A reader that overhears asks for what was sent to others alone, and that is no loss.
    const SequenceNumber end = std::min(missing.end(), writer_.requestable_end(reader).next);
    for (SequenceNumber number = missing.first(); number < end; number = missing.after(number)) {
      const CacheChange* change = writer_.find_for(reader, number);
      if (change == nullptr) continue;
      if (!flow.has_landed({number.value + 1, 0}) || flow.flight.has_repair_of(number)) {
        missing.erase(number);
      } else if (change->sent_at != long_ago && !reader.repair.requested.contains(number)) {
        flow.flight.window.note_loss(size_of(*change), missing.contains(number - 1), number <= last_shared_);
      }
    }
  }

  Instant on_answer(ReaderProxy& reader, wire::NackFrag& nack, Instant now) override {
    Flow& flow = flow_of(reader);
    FragmentNumberSet& missing = nack.missing;
    const std::uint64_t number = nack.sequence_number.value;
    if (missing.empty()) return long_ago;
    const SendCursor requestable = writer_.requestable_end(reader);
    const FragmentNumber doubted = flow.note_nack_frag(nack, position_of(reader), now);
    for (FragmentNumber fragment = missing.first(); fragment < missing.end();
         fragment = missing.after(fragment)) {
      const StreamPosition end{number, fragment.value};
      const bool is_unsent = end > StreamPosition{requestable.next.value, requestable.fragments};
      if (is_unsent || (fragment >= doubted && !flow.has_landed(end))) {
        missing.erase(fragment);
      } else if (flow.count_loss(end)) {
        flow.flight.window.note_loss(datagram_size_, missing.contains(fragment - 1),
                                     nack.sequence_number <= last_shared_);
      }
    }
    return flow.flight.landed_time();
  }

  bool repair(MessageSink& sink, ReaderProxy& reader, Instant now) {
    const SequenceNumberSet wanted = reader.repair.requested;
    const bool is_done = writer_.repair(sink, reader, now);
    for (SequenceNumber number = wanted.first();
         number < wanted.end() && !reader.repair.requested.contains(number); number = wanted.after(number))
      flow_of(reader).flight.note_repair(number);
    return is_done;
  }

  Instant take_turn(MessageSink& sink, ReaderProxy& reader, Instant now) override {
    Flow& flow = flow_of(reader);
    datagram_size_ = sink.capacity();
    flow.place(now);
    flow.check_progress(position_of(reader) <= StreamPosition{reader.acknowledged.value + 1, 0},
                        reader.repair.is_stalled(), now);
    if (probe_time(flow, reader) <= now) {
      ++flow.probes;
      reader.heartbeat = StatefulWriter::Owed::ask;
    }
    std::size_t at_least = reader.heartbeat == StatefulWriter::Owed::ask ? flow.force(now) : 0;
    const bool awaits_shared = std::exchange(flow.awaits_shared, false);
    for (Step step = Step::more; step != Step::held_back;) {
      if (reader.repair.due > now && awaits_shared) return await_shared(sink, reader, now);
      step = send_slice(sink, reader, std::exchange(at_least, 0), now);
      if (step == Step::turn_over || !send_heartbeat(sink, reader, now)) return more_to_send;
      if (step == Step::all_sent) return std::min(reader.repair.due, probe_time(flow, reader));
    }
    flow.flight.window.note_full();
    return std::min({flow.is_open() ? flow.paced_until : never,
                     reader.repair.due > now ? reader.repair.due : never, probe_time(flow, reader)});
  }

  enum class Step : std::uint8_t { more, all_sent, held_back, turn_over };

  /// Repairs, or else new changes, up to the next mark.
  Step send_slice(MessageSink& sink, ReaderProxy& reader, std::size_t at_least, Instant now) {
    Flow& flow = flow_of(reader);
    const bool repairs = reader.repair.due <= now;
    MeteredSink meter{sink, std::max(flow.allowance(now), at_least)};
    const bool is_done =
        repairs ? repair(meter, reader, now) : writer_.push(meter, reader, lead_end(flow, reader), now);
    if (meter.used > 0) {
      flow.note_sent(meter.used, now);
      if (!repairs) flow.flight.note_pushed(now);
    }
    if (is_done) return repairs ? Step::more : Step::all_sent;
    if (!meter.ran_dry) return Step::turn_over;
    return flow.is_open() && flow.paced_until <= now ? Step::more : Step::held_back;
  }

  Instant await_shared(MessageSink& sink, ReaderProxy& reader, Instant now) {
    Flow& flow = flow_of(reader);
    if (!send_heartbeat(sink, reader, now)) return more_to_send;
    flow.flight.window.note_full();
    return std::min({takes_more(flow, reader) ? std::max(now, flow.paced_until) : never, reader.repair.due,
                     probe_time(flow, reader)});
  }

  bool send_heartbeat(MessageSink& sink, ReaderProxy& reader, Instant now) {
    using enum StatefulWriter::Owed;
    Flow& flow = flow_of(reader);
    // Requests for a change that was split count only once a mark behind it has landed.
    const bool ends_split = reader.unsent.fragments == 0 && flow.split < reader.unsent.next &&
                            flow.flight.marked_position().number <= flow.split.value &&
                            flow.flight.bytes_since_mark() > 0;
    if (flow.needs_mark() || ends_split ||
        (!flow.flight.awaits_answer() && writer_.needs_acknowledgement(reader)))
      reader.heartbeat = ask;
    // Its answer would be taken for that of the mark.
    const bool must_wait = reader.heartbeat == inform && flow.flight.awaits_answer() &&
                           flow.flight.window.round_trip() > Duration::zero();
    if (reader.heartbeat == nothing || must_wait) return true;
    const bool asks = reader.heartbeat == ask;
    if (asks && !name_next_fragment(sink, reader)) return false;
    if (!writer_.send_owed_heartbeat(sink, reader)) return false;
    if (asks) {
      flow.flight.mark(position_of(reader), now);
      flow.active = now;
    }
    return true;
  }

  /// Only by requesting a fragment can a reader tell how far it has come within a change.
  bool name_next_fragment(MessageSink& sink, ReaderProxy& reader) {
    const SendCursor& unsent = reader.unsent;
    if (unsent.fragments == 0 || writer_.find_for(reader, unsent.next) == nullptr) return true;
    flow_of(reader).split = unsent.next;

    return !reader.peer->quirks->answers_heartbeat_frag ||
           writer_.partial_sender()->announce(writer_, sink, Addressee::of(reader), unsent.next,
                                              {unsent.fragments + std::uint64_t{1}});
  }

  Instant probe_time(const Flow& flow, const ReaderProxy& reader) const {
    const Duration round_trip = flow.flight.window.round_trip();
    if (round_trip == Duration::zero() || flow.probes >= max_probes || !writer_.is_behind(reader) ||
        reader.repair.is_stalled())
      return never;
    const Duration period = writer_.timing().heartbeat_period;
    const Duration overdue = flow.flight.window.timeout();
    if (!flow.flight.awaits_answer()) {
      // No later sample would show the loss of the last. In a steady stream the next comes first.
      return flow.flight.bytes_since_mark() > 0 ? after(flow.active, std::max(overdue, period / 5)) : never;
    }
    // Often enough that the end of an outage is seen well within a period.
    return after(flow.active, flow.probes == 0 ? overdue
                                               : std::min(overdue * (1U << std::min(flow.probes, 10U)),
                                                          std::max(period / 3, overdue / 4)));
  }

  StatefulWriter& writer_;
  KeptChanges kept_;
  std::size_t offset_;
  std::size_t datagram_size_ = 0;
  SequenceNumber last_shared_;
};

}  // namespace rtpskit::detail
