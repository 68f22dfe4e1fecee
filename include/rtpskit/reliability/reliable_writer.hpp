#pragma once

#include <rtpskit/reliability/send_window.hpp>
#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit {

/// Pushes changes to each reader, and repeats them until they are acknowledged (RTPS 2.3 §8.4.9.2).
/// `produce` is linear in the readers, and a submessage takes constant time.
///
/// A reliable reader gets only HEARTBEATs until it answers one. So the match is known to work before it is
/// reported, and a reader that starts at its first HEARTBEAT, as those of Cyclone DDS do, misses nothing.
class ReliableWriter final : public WriterMachine {
  /// The HEARTBEAT that a reader is owed. `inform` is final: it only reveals losses.
  enum class Owed : std::uint8_t { nothing, inform, ask };

  struct ReaderProxy : Proxy {
    using Proxy::Proxy;

    /// The last change before the match. A volatile reader gets only later ones.
    SequenceNumber joined;
    SequenceNumber acknowledged;
    SendCursor unsent;
    SequenceNumberSet requested;
    Instant repair_at = never;
    /// Fragments of the first requested change that have gone again.
    std::uint32_t repaired_fragments = 0;
    SendWindow window;
    CountFilter acknacks;
    Owed heartbeat = Owed::ask;
    /// It has not answered since it was matched, or since it said that it starts anew.
    bool silent = true;
    /// It was asked to acknowledge and has not yet.
    bool asked = false;
    std::uint8_t ignored_heartbeats = 0;

    SequenceNumber start() const { return durable ? SequenceNumber{1} : joined + 1; }
    /// The last that HEARTBEATs name. What is yet to be pushed is left out, or it would be requested too.
    SequenceNumber announced() const { return std::max(joined, unsent.next - 1); }
  };

 public:
  static constexpr std::size_t block_size = sizeof(ReaderProxy);
  static constexpr std::size_t blocks_per_match = 1;

  /// A reader that has never answered after this many periods may not have matched us at all. It is still
  /// asked, but the history is no longer kept for it.
  static constexpr std::uint8_t patience = 100;

  explicit ReliableWriter(const WriterContext& context) : WriterMachine{context}, timing_{context.timing} {}

  Proxy* match(const RemoteEndpoint& remote) override {
    auto* reader = add_proxy<ReaderProxy>(remote);
    if (reader == nullptr) return nullptr;
    reader->established = !remote.reliable;
    reader->joined = cache().last();
    reader->unsent = {start_for(remote)};
    reader->acknowledged = reader->unsent.next - 1;
    return reader;
  }

  void release(Proxy& proxy) override {
    if (partial_sender() != nullptr) partial_sender()->forget(proxy);
    pool().destroy(&static_cast<ReaderProxy&>(proxy));
  }

  void on_control(Proxy& from, const wire::Submessage& submessage, Instant now) override {
    auto& reader = static_cast<ReaderProxy&>(from);
    if (!reader.reliable) return;
    if (const auto* acknack = submessage.as<wire::AckNack>()) on_acknack(reader, *acknack, now);
    if (const auto* nack = submessage.as<wire::NackFrag>()) on_nack_frag(reader, *nack, now);
  }

  Instant produce(MessageSink& sink, Instant now) override {
    if (next_heartbeat_ <= now) start_heartbeat_round();
    Instant deadline = never;
    bool anyone_behind = false;
    for (Proxy& proxy : proxies()) {
      auto& reader = static_cast<ReaderProxy&>(proxy);
      if (!reader.reliable) {
        if (!send_best_effort(sink, Addressee::of(reader), &reader, reader.unsent)) return more_to_send;
        continue;
      }
      if (!repair(sink, reader, now) || !push(sink, reader, now) || !send_heartbeat(sink, reader))
        return more_to_send;
      deadline = std::min(deadline, reader.repair_at);
      anyone_behind = anyone_behind || is_behind(reader);
    }
    next_heartbeat_ = anyone_behind ? std::min(next_heartbeat_, after(now, timing_.heartbeat_period)) : never;
    return std::min(deadline, next_heartbeat_);
  }

  SequenceNumber delivered_through() const override {
    SequenceNumber lowest = cache().last();
    for (const Proxy& proxy : proxies()) {
      const auto& reader = static_cast<const ReaderProxy&>(proxy);
      if (!has_lapsed(reader))
        lowest = std::min(lowest, reader.reliable ? reader.acknowledged : reader.unsent.next - 1);
    }
    return lowest;
  }

  void stop_pacing() override { paced_ = false; }

 private:
  static bool has_lapsed(const ReaderProxy& reader) {
    return !reader.established && reader.ignored_heartbeats >= patience;
  }

  bool is_behind(const ReaderProxy& reader) const {
    return reader.reliable && (reader.silent || reader.acknowledged < cache().last());
  }

  void on_acknack(ReaderProxy& reader, const wire::AckNack& acknack, Instant now) {
    if (acknack.is_preemptive()) return on_restart(reader);
    const SequenceNumberSet& missing = acknack.missing;
    if (missing.base().value == 0 || missing.base() > cache().last() + 1 ||
        !reader.acknacks.accept(acknack.count))
      return;
    reader.established = true;
    reader.silent = reader.asked = false;

    // This can go back: a reader that forgot us must be served again, for as long as that takes.
    const SequenceNumber acknowledged =
        std::clamp(missing.base(), reader.start(), reader.announced() + 1) - 1;
    const bool has_requests = note_requests(reader, missing, now);
    reader.window.acknowledged(acknowledged - std::min(acknowledged, reader.acknowledged),
                               reader.unsent.next - 1 - reader.acknowledged, has_requests);
    reader.acknowledged = acknowledged;
    reader.unsent.skip_to(acknowledged + 1);
    if (has_requests) schedule_repair(reader, now);
  }

  /// The reader has no HEARTBEAT from us: it is new, or it forgot us while we remembered it. Its count says
  /// nothing, since Cyclone DDS always sends 0 here.
  static void on_restart(ReaderProxy& reader) {
    if (!reader.durable) reader.joined = std::max(reader.joined, reader.acknowledged);
    reader.acknacks = {};
    reader.silent = true;
    reader.heartbeat = Owed::ask;
  }

  /// The newer request replaces the older as far as it reaches.
  bool note_requests(ReaderProxy& reader, const SequenceNumberSet& missing, Instant now) const {
    SequenceNumberSet requested{missing.base()};
    const SequenceNumber end = std::min(missing.end(), reader.unsent.next);
    for (SequenceNumber number = missing.first(); number < end; number = missing.after(number)) {
      if (!is_underway(number, now)) requested.insert(number);
    }
    const bool any = !requested.empty();
    requested.merge(reader.requested, missing.end());
    if (requested.first() != reader.requested.first()) reader.repaired_fragments = 0;
    reader.requested = requested;
    return any;
  }

  bool is_underway(SequenceNumber number, Instant now) const {
    if (timing_.nack_suppression_duration == Duration::zero()) return false;
    const CacheChange* change = cache().find(number);
    return change != nullptr && now < after(change->sent_at, timing_.nack_suppression_duration);
  }

  void on_nack_frag(ReaderProxy& reader, const wire::NackFrag& nack, Instant now) {
    if (partial_sender() == nullptr || nack.sequence_number >= reader.unsent.next) return;
    if (is_underway(nack.sequence_number, now)) return;
    partial_sender()->request(reader, nack);
    schedule_repair(reader, now);
  }

  void schedule_repair(ReaderProxy& reader, Instant now) const {
    reader.repair_at = std::min(reader.repair_at, after(now, timing_.nack_response_delay));
  }

  void start_heartbeat_round() {
    next_heartbeat_ = never;
    for (Proxy& proxy : proxies()) {
      auto& reader = static_cast<ReaderProxy&>(proxy);
      if (!is_behind(reader)) continue;
      reader.heartbeat = Owed::ask;
      if (reader.ignored_heartbeats < patience) ++reader.ignored_heartbeats;
    }
  }

  /// Null where the reader must be told to skip that number.
  CacheChange* change_for(const ReaderProxy& reader, SequenceNumber number) const {
    CacheChange* change = number >= reader.start() ? cache().find(number) : nullptr;
    return change != nullptr && is_relevant(reader, *change) ? change : nullptr;
  }

  /// One GAP for the run of numbers to skip that begins at `start`, and all others within its reach.
  wire::Gap gap_from(const ReaderProxy& reader, SequenceNumber start) const {
    const CacheChange* next = cache().find_from(std::max(start + 1, reader.start()));
    while (next != nullptr && !is_relevant(reader, *next))
      next = cache().find_from(next->sequence_number + 1);
    wire::Gap gap{start, SequenceNumberSet{next != nullptr ? next->sequence_number : cache().last() + 1}};
    for (SequenceNumber number = gap.list.base(); number <= cache().last() && gap.list.can_hold(number);
         ++number) {
      if (change_for(reader, number) == nullptr) gap.list.insert(number);
    }
    return gap;
  }

  /// Sends a GAP for `number` unless the last one, which `told` ends, has covered it.
  bool retire(MessageSink& sink, const ReaderProxy& reader, SequenceNumber number,
              SequenceNumber& told) const {
    if (number < told) return true;
    const wire::Gap gap = gap_from(reader, number);
    told = gap.list.end();
    return sink.send(reader, {reader.entity, id()}, gap);
  }

  bool repair(MessageSink& sink, ReaderProxy& reader, Instant now) {
    if (now < reader.repair_at) return true;
    SequenceNumber told;
    SequenceNumberSet& requested = reader.requested;
    for (SequenceNumber number = requested.first(); number < requested.end();
         number = requested.after(number)) {
      if (CacheChange* change = change_for(reader, number)) {
        if (!send_change(sink, Addressee::of(reader), *change, reader.repaired_fragments)) return false;
        change->sent_at = now;
      } else if (!retire(sink, reader, number, told)) {
        return false;
      }
      requested.erase(number);
      reader.repaired_fragments = 0;
    }
    if (partial_sender() != nullptr && !repair_fragments(sink, reader)) return false;
    reader.repair_at = never;
    reader.heartbeat = Owed::ask;
    return true;
  }

  bool repair_fragments(MessageSink& sink, ReaderProxy& reader) {
    for (SequenceNumber number; (number = partial_sender()->requested_by(reader)).value != 0;) {
      const CacheChange* change = change_for(reader, number);
      if (SequenceNumber told; change == nullptr && !retire(sink, reader, number, told)) return false;
      InlineQosBuffer buffer;
      const auto data =
          change != nullptr ? outgoing(*change, reader.peer->vendor, buffer) : wire::OutgoingData{};
      if (!partial_sender()->serve(sink, reader, id(), change != nullptr ? &data : nullptr)) return false;
    }
    return true;
  }

  bool push(MessageSink& sink, ReaderProxy& reader, Instant now) {
    if (has_lapsed(reader) && !reader.durable) {
      reader.joined = reader.acknowledged = cache().last();
      reader.unsent = {cache().last() + 1};
    }
    if (!reader.established && paced_) return true;
    SendCursor& unsent = reader.unsent;
    SequenceNumber told;
    while (unsent.next <= cache().last() && (reader.window.is_open() || !paced_)) {
      if (CacheChange* change = change_for(reader, unsent.next)) {
        if (!send_change(sink, Addressee::of(reader), *change, unsent.fragments)) return false;
        change->sent_at = now;
        reader.window.sent(wire::info_ts_size + wire::data_size + change->size);
        unsent.skip_to(unsent.next + 1);
      } else {
        if (!retire(sink, reader, unsent.next, told)) return false;
        const CacheChange* next = cache().find_from(unsent.next + 1);
        unsent.skip_to(next != nullptr ? next->sequence_number : cache().last() + 1);
      }
      if (reader.heartbeat == Owed::nothing) reader.heartbeat = Owed::inform;
    }
    return true;
  }

  /// Whether the writer will soon be held up, unless this reader acknowledges.
  bool needs_acknowledgement(const ReaderProxy& reader) const {
    if (reader.window.wants_acknowledgement()) return true;
    const bool held_up = !reader.window.is_open() || cache().is_pressed();
    return held_up && !reader.asked && reader.heartbeat == Owed::inform;
  }

  bool send_heartbeat(MessageSink& sink, ReaderProxy& reader) {
    if (needs_acknowledgement(reader)) reader.heartbeat = Owed::ask;
    if (reader.heartbeat == Owed::nothing) return true;
    const bool ask = reader.heartbeat == Owed::ask;
    // What was replaced before it could be pushed is retired by this HEARTBEAT.
    if (reader.established) reader.unsent.skip_to(cache().first());
    const SequenceNumber first = std::clamp(cache().first(), reader.start(), reader.announced() + 1);
    // Fast DDS drops a count that is not higher for ever, so it must outlast the proxy.
    const wire::Heartbeat heartbeat{first, reader.announced(), heartbeat_count_ + 1, !ask};
    if (!sink.send(reader, {reader.entity, id()}, heartbeat)) return false;
    ++heartbeat_count_;
    reader.heartbeat = Owed::nothing;
    if (ask) {
      reader.asked = true;
      reader.window.asked();
    }
    return true;
  }

  WriterTiming timing_;
  Instant next_heartbeat_ = never;
  std::uint32_t heartbeat_count_ = 0;
  bool paced_ = true;
};

}  // namespace rtpskit
