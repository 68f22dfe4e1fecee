#pragma once

#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit::detail {

/// Whether new changes are sent unasked, or only announced for readers to request (RTPS 2.3 §8.4.7.1).
enum class Mode : std::uint8_t { push, pull };

/// What the reliable writers share: answering requests with DATA and GAP.
class RepairingWriter : public WriterMachine {
 protected:
  /// So many equal rounds do not come of random loss: the path or the reader cannot take what it asks for.
  static constexpr std::uint8_t stall_limit = 10;

  /// Tells rounds of requests apart, by the first change and the first fragment that they ask for.
  struct Signature {
    std::uint16_t change = 0;
    std::uint16_t fragment = 0;
    friend bool operator==(Signature, Signature) = default;
  };

  /// What one reader has requested and not yet been sent.
  struct Repair {
    SequenceNumberSet requested;
    Instant due = never;
    /// Fragments of the first requested change that have gone.
    std::uint32_t fragments = 0;

    /// Of this round, and of the one before. `stalls` counts equal rounds in a row.
    Signature signature;
    Signature last_signature;
    std::uint8_t stalls = 0;

    /// Then it is asked again only each period, and not right behind each repair.
    bool is_stalled() const { return stalls >= stall_limit; }
  };

  /// A reader, and the first change that it may have.
  struct Audience {
    const Proxy& reader;
    SequenceNumber start;
  };

  RepairingWriter(const WriterContext& context, Mode mode)
      : WriterMachine{context}, timing_{context.timing}, mode_{mode} {}
  ~RepairingWriter() = default;

  const WriterTiming& timing() const { return timing_; }
  Mode mode() const { return mode_; }

  /// Takes the requests below `sent_end`; later changes are yet to be pushed anyway. The newer request
  /// replaces the older as far as it reaches.
  void note_requests(Repair& repair, const Proxy& reader, const SequenceNumberSet& missing,
                     SequenceNumber sent_end, Instant now) const {
    const SequenceNumber end = std::min(missing.end(), sent_end);
    SequenceNumberSet requested{missing.base()};
    for (SequenceNumber number = missing.first(); number < end; number = missing.after(number)) {
      if (!is_underway(reader, number, now)) requested.insert(number);
    }
    if (!requested.empty()) schedule(repair, repair.signature.change, requested.first().value, now);
    requested.merge(repair.requested, missing.end());
    if (requested.first() != repair.requested.first()) repair.fragments = 0;
    repair.requested = requested;
  }

  void note_requests(Repair& repair, const Proxy& reader, const wire::NackFrag& nack,
                     const SendCursor& unsent, Instant landed, Instant now) const {
    const bool has_begun = nack.sequence_number < unsent.next + (unsent.fragments > 0 ? 1 : 0);
    if (partial_sender() == nullptr || !has_begun || is_underway(reader, nack.sequence_number, now) ||
        !partial_sender()->request(reader, nack, landed))
      return;
    schedule(repair, repair.signature.fragment, nack.sequence_number.value * 251 + nack.missing.first().value,
             now);
  }

  /// A repair for another reader does not count, or that one could keep this one waiting for ever.
  bool is_underway(const Proxy& reader, SequenceNumber number, Instant now) const {
    if (timing_.nack_suppression_duration == Duration::zero()) return false;
    const CacheChange* change = cache().find(number);
    return change != nullptr && (change->repaired_for == 0 || change->repaired_for == tag_of(reader)) &&
           now < after(change->sent_at, timing_.nack_suppression_duration);
  }

  CacheChange* find_for(const Proxy& reader, SequenceNumber number) const {
    if (CacheChange* held = cache().find(number)) return held;
    CacheChange* kept = kept_from(reader, number);
    return kept != nullptr && kept->sequence_number == number ? kept : nullptr;
  }

  /// Null where the reader must be told to skip that number.
  CacheChange* change_for(const Audience& to, SequenceNumber number) const {
    CacheChange* change = number >= to.start ? find_for(to.reader, number) : nullptr;
    return change != nullptr && is_relevant(to.reader, *change) ? change : nullptr;
  }

  /// Sends a GAP for `number` unless the last one, which `told` ends, has covered it.
  bool retire(MessageSink& sink, const Audience& to, SequenceNumber number, SequenceNumber& told) const {
    if (number < told) return true;
    const wire::Gap gap = gap_from(to, number);
    told = gap.list.end();
    return send_annotated(sink, Addressee::of(to.reader), gap);
  }

  /// True when all is served. The lowest numbers go first, since a reader may have room for no others.
  bool serve(MessageSink& sink, const Audience& to, Repair& repair, Instant now) {
    SequenceNumber told;
    SequenceNumberSet& requested = repair.requested;
    for (SequenceNumber number = requested.first(); number < requested.end();
         number = requested.after(number)) {
      if (!serve_fragments(sink, to, number, now)) return false;
      if (CacheChange* change = change_for(to, number)) {
        if (!send_change(sink, Addressee::of(to.reader), *change, repair.fragments)) return false;
        change->sent_at = now;
        change->repaired_for = tag_of(to.reader);
      } else if (!retire(sink, to, number, told)) {
        return false;
      }
      requested.erase(number);
      repair.fragments = 0;
    }
    if (!serve_fragments(sink, to, SequenceNumber::largest(), now)) return false;
    repair.due = never;
    const Signature signature = std::exchange(repair.signature, {});
    if (signature == Signature{}) return true;
    const bool is_same = std::exchange(repair.last_signature, signature) == signature;
    repair.stalls = is_same ? std::min(static_cast<std::uint8_t>(repair.stalls + 1), stall_limit) : 0;
    return true;
  }

 private:
  /// Tells readers apart well enough, since a mistake only delays one repair by a round trip.
  static std::uint16_t tag_of(const Proxy& reader) {
    return static_cast<std::uint16_t>(hash_of(reader.guid()) | 1U);
  }

  void schedule(Repair& repair, std::uint16_t& signature, std::uint64_t asked_for, Instant now) const {
    signature = static_cast<std::uint16_t>(asked_for | 0x8000U);
    repair.due = std::min(repair.due, after(now, timing_.nack_response_delay));
  }

  /// One GAP for the run of numbers to skip that begins at `start`, and all others within its reach.
  wire::Gap gap_from(const Audience& to, SequenceNumber start) const {
    const CacheChange* next = cache().find_from(std::max(start + 1, to.start));
    while (next != nullptr && !is_relevant(to.reader, *next))
      next = cache().find_from(next->sequence_number + 1);
    const CacheChange* kept = kept_from(to.reader, start + 1);
    if (kept != nullptr && (next == nullptr || kept->sequence_number < next->sequence_number)) next = kept;
    wire::Gap gap{start, SequenceNumberSet{next != nullptr ? next->sequence_number : cache().last() + 1}};
    for (SequenceNumber number = gap.list.base(); number <= cache().last() && gap.list.can_hold(number);
         ++number) {
      if (change_for(to, number) == nullptr) gap.list.insert(number);
    }
    return gap;
  }

  /// Of the changes below `end`.
  bool serve_fragments(MessageSink& sink, const Audience& to, SequenceNumber end, Instant now) {
    if (partial_sender() == nullptr) return true;
    for (SequenceNumber number;
         (number = partial_sender()->requested_by(to.reader)).value != 0 && number < end;) {
      const CacheChange* change = change_for(to, number);
      if (SequenceNumber told; change == nullptr && !retire(sink, to, number, told)) return false;
      if (!partial_sender()->serve(*this, sink, to.reader, change, now)) return false;
    }
    return true;
  }

  WriterTiming timing_;
  Mode mode_;
};

/// The pull mode of a reliable machine.
template <class Pushing>
struct Pulled final : Pushing {
  explicit Pulled(const WriterContext& context) : Pushing{context, Mode::pull} {}
};

}  // namespace rtpskit::detail
