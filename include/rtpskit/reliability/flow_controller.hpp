#pragma once

#include <rtpskit/reliability/flight.hpp>
#include <rtpskit/reliability/reliable_writer.hpp>

namespace rtpskit {

/// Paces a `ReliableWriter` by each reader's answers: it keeps repairs and new changes within the reader's
/// window, asks four times in a window, and asks again when an answer is overdue.
class FlowController final : public ReliableWriter::Pacer {
  using ReaderProxy = ReliableWriter::ReaderProxy;

 public:
  /// Of one reader.
  struct Flow {
    Flight flight;
    /// Lost fragments before this are counted.
    StreamPosition counted;
    /// The newest change that has a mark between its fragments.
    SequenceNumber split;
    /// Set while the last ACKNACK is tied to no mark, since a NACK_FRAG may yet follow: how far it can reach.
    std::optional<StreamPosition> unplaced;
    /// When it last sent, asked or was answered.
    Instant active = long_ago;
    /// Before this, it has sent more than its rate allows.
    Instant paced_until = long_ago;
    /// A change up to this one is sent whole, whatever the window.
    SequenceNumber rushed;
    /// HEARTBEATs in a row that were sent for want of an answer.
    unsigned probes = 0;

    bool has_holes = false;
    /// For this turn: its next change will come by multicast.
    bool awaits_shared = false;
  };
  static_assert(std::is_trivially_destructible_v<Flow>);

  explicit FlowController(ReliableWriter& writer)
      : writer_{writer}, offset_{writer.reserve_annex(sizeof(Flow))} {
    writer.add(*this);
  }

  /// Whether a window may have stopped a change between two fragments.
  bool has_split_any() const { return has_split_any_; }

  /// That change is about to be replaced, and half of it is of no use. True if a reader has only a part.
  bool rush(SequenceNumber number) {
    bool any = false;
    for (Proxy& proxy : writer_.proxies()) {
      const SendCursor& unsent = static_cast<ReaderProxy&>(proxy).unsent;
      if (unsent.next != number || unsent.fragments == 0) continue;
      flow_of(proxy).rushed = number;
      any = true;
    }
    return any;
  }

 private:
  /// Lets so many bytes through, and the rest of the submessage that passes them.
  class Meter final : public MessageSink {
   public:
    Meter(MessageSink& sink, std::size_t allowance) : MessageSink{sink}, sink_{sink}, allowance_{allowance} {}

    wire::MessageBuilder* open(const Locator& locator, const GuidPrefix& prefix, std::size_t size) override {
      ran_dry = used >= allowance_;
      wire::MessageBuilder* message = ran_dry ? nullptr : sink_.open(locator, prefix, size);
      if (message != nullptr) used += size;
      return message;
    }

    std::size_t used = 0;
    bool ran_dry = false;

   private:
    MessageSink& sink_;
    std::size_t allowance_;
  };

  /// Enough that a GAP or HEARTBEAT_FRAG leaves room for the data behind it.
  static constexpr std::size_t least_allowance = 128;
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
  /// Between two marks. A small window has only two, since each may cost a datagram.
  static std::size_t slice_of(const Flow& flow) {
    const std::size_t window = flow.flight.window.size();
    return std::max(window / 4, std::min<std::size_t>(window / 2, 8 * 1024));
  }

  static SequenceNumber lead_end(const Flow& flow, const ReaderProxy& reader) {
    return flow.has_holes ? reader.acknowledged + max_lead : SequenceNumber::largest();
  }
  static bool is_open(const Flow& flow) { return flow.flight.bytes() < flow.flight.window.size(); }

  void start(Proxy& reader) override { new (reader.annex() + offset_) Flow; }
  /// Whatever the time.
  static bool takes_more(const Flow& flow, const ReaderProxy& reader) {
    return is_open(flow) && reader.unsent.next < lead_end(flow, reader) && reader.repair.due == never;
  }

  bool has_room(const Proxy& reader, Instant now) const override {
    const Flow& flow = flow_of(reader);
    return takes_more(flow, static_cast<const ReaderProxy&>(reader)) && flow.paced_until <= now &&
           flow.flight.bytes_since_mark() < slice_of(flow);
  }

  void note_shared(Proxy& reader, const CacheChange* change, Instant now) override {
    Flow& flow = flow_of(reader);
    flow.awaits_shared = change == nullptr;
    if (change == nullptr) return;
    last_shared_ = change->sequence_number;
    // What is sent for the sake of faster readers must leave this one's window to its repairs.
    if (!takes_more(flow, static_cast<ReaderProxy&>(reader))) return;
    flow.flight.note_sent(size_of(*change));
    pace(flow, size_of(*change), now);
  }

  bool awaits_answer(const Proxy& reader) const override { return flow_of(reader).flight.awaits_answer(); }
  SequenceNumber last_shared() const override { return last_shared_; }
  static std::size_t size_of(const CacheChange& change) {
    return wire::info_ts_size + wire::data_size + change.size;
  }

  void on_answer(ReaderProxy& reader, SequenceNumberSet& missing, Instant now) override {
    Flow& flow = flow_of(reader);
    flow.active = now;
    flow.has_holes = !missing.empty();

    if (missing.base() > reader.acknowledged + 1 || flow.has_holes) flow.probes = 0;
    const bool ends_in_hole = missing.contains(missing.end() - 1);
    // To know of a change is not to have seen all its fragments.
    const StreamPosition seen{missing.end().value - (ends_in_hole && missing.end() - 1 <= flow.split ? 1 : 0),
                              0};
    flow.unplaced.reset();
    // Other vendors end the set at the last hole, however much they have beyond it.
    const bool hides_more = ends_in_hole || missing.num_bits() == SequenceNumberSet::width;
    using enum Flight::Extent;
    if (flow.has_holes && missing.end() > reader.unsent.next + 1) {
      // It knows of changes that went to others by multicast.
      flow.unplaced = StreamPosition::end();
    } else if (!flow.flight.land_by_position(seen,
                                             missing.num_bits() == 0 ? complete
                                             : hides_more            ? at_least
                                                                     : exact,
                                             now))
      flow.unplaced = hides_more ? StreamPosition::end() : StreamPosition{seen.number, UINT32_MAX};
    if (!flow.has_holes) return;

    if (flow.split.value < seen.number) place(flow, now);

    for (SequenceNumber number = missing.first(); number < missing.end(); number = missing.after(number)) {
      const CacheChange* change = writer_.cache().find(number);
      if (change == nullptr) continue;
      if (!has_landed(flow, {number.value + 1, 0}) || flow.flight.has_repair_of(number)) {
        missing.erase(number);
      } else if (change->sent_at != long_ago && !reader.repair.requested.contains(number)) {
        flow.flight.window.note_loss(size_of(*change), missing.contains(number - 1));
      }
    }
  }

  Instant on_answer(ReaderProxy& reader, wire::NackFrag& nack, Instant now) override {
    Flow& flow = flow_of(reader);
    FragmentNumberSet& missing = nack.missing;
    const std::uint64_t number = nack.sequence_number.value;
    if (missing.empty()) return long_ago;
    flow.probes = 0;
    const StreamPosition seen{number, missing.end().value - 2};
    // A mark between fragments draws a request for the next, which had not left. Any other request shows only
    // holes: other vendors say nothing of what they have past them.
    const bool ends_at_mark = seen.fragments > 0 && flow.flight.has_mark_at(seen, now);
    using enum Flight::Extent;
    if (flow.flight.land_by_position(seen, ends_at_mark ? exact : at_least, now)) flow.unplaced.reset();
    const bool continues_acknack = flow.unplaced && flow.unplaced->number == number;
    if (continues_acknack) flow.unplaced = ends_at_mark ? seen : StreamPosition::end();
    if (!continues_acknack || !ends_at_mark) place(flow, now);

    for (FragmentNumber fragment = missing.first(); fragment < missing.end();
         fragment = missing.after(fragment)) {
      if (ends_at_mark && !has_landed(flow, {number, fragment.value})) {
        missing.erase(fragment);
      } else if (count(flow, {number, fragment.value})) {
        flow.flight.window.note_loss(datagram_size_, missing.contains(fragment - 1));
      }
    }
    return flow.flight.landed_time();
  }

  static void place(Flow& flow, Instant now) {
    if (const auto furthest = std::exchange(flow.unplaced, std::nullopt))
      flow.flight.land_by_time(*furthest, now);
  }

  /// A mark between fragments draws a request for one that had not left.
  static bool has_landed(const Flow& flow, StreamPosition end) {
    return end <= flow.flight.landed_position() || end > StreamPosition{flow.split.value + 1, 0};
  }

  bool repair(MessageSink& sink, ReaderProxy& reader, Instant now) {
    const SequenceNumberSet wanted = reader.repair.requested;
    const bool is_done = writer_.repair(sink, reader, now);
    for (SequenceNumber number = wanted.first();
         number < wanted.end() && !reader.repair.requested.contains(number); number = wanted.after(number))
      flow_of(reader).flight.note_repair(number);
    return is_done;
  }

  static bool count(Flow& flow, StreamPosition end) {
    return std::exchange(flow.counted, std::max(flow.counted, end)) < end;
  }

  Instant take_turn(MessageSink& sink, ReaderProxy& reader, Instant now) override {
    Flow& flow = flow_of(reader);
    datagram_size_ = sink.capacity();
    place(flow, now);
    if (probe_time(flow, reader) <= now) {
      ++flow.probes;
      reader.heartbeat = ReliableWriter::Owed::ask;
    }
    // A HEARTBEAT that goes anyway takes something new along, so that no window is shut for good.
    std::size_t at_least = reader.heartbeat == ReliableWriter::Owed::ask ? least_allowance : 0;
    const bool awaits_shared = std::exchange(flow.awaits_shared, false);
    while (true) {
      const bool repairs = reader.repair.due <= now;
      if (!repairs && awaits_shared) return await_shared(sink, reader, now);
      const bool rushes = !repairs && reader.unsent.next <= flow.rushed;
      Meter meter{
          sink, rushes ? unlimited
                       : std::max(now < flow.paced_until ? 0 : allowance(flow), std::exchange(at_least, 0))};
      const SequenceNumber end = rushes ? flow.rushed + 1 : lead_end(flow, reader);
      const bool is_done = repairs ? repair(meter, reader, now) : writer_.push(meter, reader, end, now);
      flow.flight.note_sent(meter.used);
      if (meter.used > 0) pace(flow, meter.used, now);
      if ((!is_done && !meter.ran_dry) || !send_heartbeat(sink, reader, now)) return more_to_send;
      if (is_done && !repairs && !rushes) return std::min(reader.repair.due, probe_time(flow, reader));
      if (!is_done && (!is_open(flow) || now < flow.paced_until)) break;
    }
    flow.flight.window.note_full();
    return std::min({is_open(flow) ? flow.paced_until : never,
                     reader.repair.due > now ? reader.repair.due : never, probe_time(flow, reader)});
  }

  Instant await_shared(MessageSink& sink, ReaderProxy& reader, Instant now) {
    Flow& flow = flow_of(reader);
    if (!send_heartbeat(sink, reader, now)) return more_to_send;
    flow.flight.window.note_full();
    return std::min({takes_more(flow, reader) ? std::max(now, flow.paced_until) : never, reader.repair.due,
                     probe_time(flow, reader)});
  }

  /// Spreads a window over most of a long round trip, since a link's queue may hold less than that. After a
  /// pause, a third of a window may go at once.
  static void pace(Flow& flow, std::size_t bytes, Instant now) {
    flow.active = now;
    const SendWindow& window = flow.flight.window;
    const Duration round_trip = window.round_trip();
    if (round_trip < std::chrono::milliseconds{2}) return;
    const double share = 0.7 * static_cast<double>(bytes) / static_cast<double>(window.size());
    flow.paced_until = std::max(flow.paced_until, now - round_trip / 4) +
                       std::chrono::duration_cast<Duration>(round_trip * std::min(share, 1.0));
  }

  /// Up to the next mark.
  static std::size_t allowance(const Flow& flow) {
    if (!is_open(flow)) return 0;
    const std::size_t slice = slice_of(flow) - std::min(slice_of(flow), flow.flight.bytes_since_mark());
    return std::max(std::min(slice, flow.flight.window.size() - flow.flight.bytes()), least_allowance);
  }

  bool send_heartbeat(MessageSink& sink, ReaderProxy& reader, Instant now) {
    using enum ReliableWriter::Owed;
    Flow& flow = flow_of(reader);
    const std::size_t unmarked = flow.flight.bytes_since_mark();
    const bool ends_split =
        flow.split < reader.unsent.next && flow.flight.marked_position().number <= flow.split.value;
    if (unmarked >= slice_of(flow) || (unmarked > 0 && (ends_split || !is_open(flow))) ||
        (!flow.flight.awaits_answer() && writer_.needs_acknowledgement(reader))) {
      reader.heartbeat = ask;
    }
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
    if (unsent.fragments == 0 || writer_.cache().find(unsent.next) == nullptr) return true;
    flow_of(reader).split = unsent.next;
    has_split_any_ = true;
    return writer_.partial_sender()->announce(writer_, sink, Addressee::of(reader), unsent.next,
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
    return after(flow.active, flow.probes == 0
                                  ? overdue
                                  : std::min(overdue * (1U << std::min(flow.probes, 10U)), period / 3));
  }

  ReliableWriter& writer_;
  std::size_t offset_;
  std::size_t datagram_size_ = 0;
  SequenceNumber last_shared_;
  bool has_split_any_ = false;
};

}  // namespace rtpskit
