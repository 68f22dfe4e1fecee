#pragma once

// How a reliable writer answers a NACK: it notes the requested changes, and after the nackResponseDelay sends
// each again, or a GAP for those that the reader cannot have. The stateful writer (RTPS 2.3 §8.4.9.2, T8 to
// T13) and the stateless one (§8.4.8.2, T6 to T11) share this.

#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit::detail {

/// The specification's requested_changes: what one reader has asked for, and not yet been sent again.
struct RequestedChanges {
  /// So many equal NACKs in a row do not come of random loss: the path or the reader cannot take the change.
  static constexpr std::uint8_t stall_limit = 10;

  /// Tells NACKs apart, by a hash of the first change and of the first fragment that they request.
  struct Signature {
    std::uint16_t change = 0;
    [[no_unique_address]] IfEnabled<Capability::fragmentation, std::uint16_t> fragment{};
    friend bool operator==(Signature one, Signature other) {
      return one.change == other.change && one.fragment == other.fragment;
    }
  };

  [[no_unique_address]] SequenceNumberSet numbers;
  [[no_unique_address]] ResponseTimer timer;
  /// The fragments of the first requested change that have been sent.
  [[no_unique_address]] FragmentCount fragments{};
  Signature signature;
  Signature last_signature;
  /// How many times in a row the same changes have been retransmitted.
  std::uint8_t repeats = 0;

  /// A stalled reader gets only the periodic HEARTBEATs, and none right behind each retransmission.
  bool is_stalled() const { return repeats >= stall_limit; }
};

/// A writer's view of one reader for the length of one call.
class Retransmitter {
 public:
  /// The reader may have no change below `start`.
  Retransmitter(const WriterMachine& writer, const WriterTiming& timing, const Proxy& reader,
                SequenceNumber start = {})
      : writer_{writer}, timing_{timing}, reader_{reader}, start_{start} {}

  /// The specification's requested_changes_set. Changes from `unsent` on are left out, since they will be
  /// sent anyway. A newer ACKNACK replaces an older one as far as it reaches.
  void requested_changes_set(RequestedChanges& requested, const SequenceNumberSet& missing,
                             SequenceNumber unsent, Instant now) const {
    const SequenceNumber end = std::min(missing.end(), unsent);
    SequenceNumberSet numbers{missing.base()};
    for (SequenceNumber number = missing.first(); number < end; number = missing.after(number)) {
      if (!is_underway(number, now)) numbers.insert(number);
    }
    if (!numbers.empty()) {
      requested.signature.change = signature_of(numbers.first().value);
      requested.timer.start(now, timing_.nack_response_delay);
    }
    numbers.merge(requested.numbers, missing.end());
    if (enabled<Capability::fragmentation> && numbers.first() != requested.numbers.first())
      requested.fragments = 0;
    requested.numbers = numbers;
  }

  /// The same for a NACK_FRAG. Fragments that were retransmitted after `resolved` may still be in flight.
  void requested_fragments_set(RequestedChanges& requested, const wire::NackFrag& nack,
                               const SendCursor& unsent, Instant resolved, Instant now) const {
    const bool has_begun = nack.sequence_number < unsent.next + (unsent.fragments > 0 ? 1 : 0);
    if (fragmenter() == nullptr || !has_begun || is_underway(nack.sequence_number, now) ||
        !fragmenter()->on_nack_frag(reader_, nack, resolved))
      return;
    // A prime factor keeps the fragments of neighbouring changes apart.
    requested.signature.fragment =
        signature_of(nack.sequence_number.value * 251 + nack.missing.first().value);
    requested.timer.start(now, timing_.nack_response_delay);
  }

  /// Whether the change was sent within the nackSuppressionDuration. A retransmission to another reader does
  /// not count, or that reader could keep this one waiting for ever.
  bool is_underway(SequenceNumber number, Instant now) const {
    const Duration suppression = timing_.nack_suppression_duration;
    if (suppression == Duration::zero()) return false;
    const CacheChange* change = writer_.cache().find(number);
    return change != nullptr && (change->retransmitted_to == 0 || change->retransmitted_to == reader_tag()) &&
           now < after(change->sent_at, suppression);
  }

  /// Sends a DATA or a GAP for each requested change, and returns true when all have gone. The lowest numbers
  /// go first, since a reader may have room for no others.
  bool retransmit(MessageSink& sink, RequestedChanges& requested, Instant now) {
    SequenceNumberSet& numbers = requested.numbers;
    for (SequenceNumber number = numbers.first(); number < numbers.end(); number = numbers.after(number)) {
      if (!retransmit_fragments_below(sink, number, now)) return false;
      if (CacheChange* change = relevant_change(number)) {
        if (!writer_.sender().send_change(sink, Addressee::of(reader_), *change, requested.fragments))
          return false;
        change->note_sent(now);
        if constexpr (enabled<Capability::response_delays>) change->retransmitted_to = reader_tag();
      } else if (!send_gap(sink, number)) {
        return false;
      }
      numbers.erase(number);
      requested.fragments = 0;
    }
    if (!retransmit_fragments_below(sink, SequenceNumber::largest(), now)) return false;
    requested.timer.cancel();
    count_repeats(requested);
    return true;
  }

  /// Tells the reader to skip `number`, unless the GAP that this object sent last has covered it.
  bool send_gap(MessageSink& sink, SequenceNumber number) {
    if (number < gap_end_) return true;
    const wire::Gap gap = gap_from(number);
    gap_end_ = gap.list.end();
    return writer_.sender().send_gap(sink, Addressee::of(reader_), gap);
  }

 private:
  Fragmenter* fragmenter() const { return writer_.sender().fragmenter(); }

  /// It is never 0, which stands for no request.
  static std::uint16_t signature_of(std::uint64_t requested) {
    return static_cast<std::uint16_t>(requested | 0x8000U);
  }

  /// Tells readers apart well enough, since a mistake only delays one retransmission by a round trip.
  std::uint16_t reader_tag() const { return static_cast<std::uint16_t>(hash_of(reader_.guid()) | 1U); }

  static void count_repeats(RequestedChanges& requested) {
    const RequestedChanges::Signature signature = std::exchange(requested.signature, {});
    if (signature == RequestedChanges::Signature{}) return;
    if (std::exchange(requested.last_signature, signature) != signature) {
      requested.repeats = 0;
    } else if (!requested.is_stalled()) {
      ++requested.repeats;
    }
  }

  /// Null where the reader must be told to skip that number.
  CacheChange* relevant_change(SequenceNumber number) const {
    CacheChange* change = number >= start_ ? writer_.find_for(reader_, number) : nullptr;
    return change != nullptr && writer_.sender().is_relevant(reader_, *change) ? change : nullptr;
  }

  /// One GAP for the run of numbers to skip that begins at `first`, and for all others that its set can hold.
  wire::Gap gap_from(SequenceNumber first) const {
    const WriterCache& cache = writer_.cache();
    const CacheChange* next = cache.find_from(std::max(first + 1, start_));
    while (next != nullptr && !writer_.sender().is_relevant(reader_, *next))
      next = cache.find_from(next->sequence_number + 1);
    const CacheChange* replaced = writer_.replaced_from(reader_, first + 1);
    if (replaced != nullptr && (next == nullptr || replaced->sequence_number < next->sequence_number))
      next = replaced;

    wire::Gap gap{first, SequenceNumberSet{next != nullptr ? next->sequence_number : cache.last() + 1}};
    // A small fixed history has few holes, so each can have a GAP of its own.
    if constexpr (!enabled<Capability::heap>) return gap;
    for (SequenceNumber number = gap.list.base(); number <= cache.last() && gap.list.can_hold(number);
         ++number) {
      if (relevant_change(number) == nullptr) gap.list.insert(number);
    }
    return gap;
  }

  bool retransmit_fragments_below(MessageSink& sink, SequenceNumber end, Instant now) const {
    if (fragmenter() == nullptr) return true;
    for (SequenceNumber number;
         (number = fragmenter()->next_requested_change(reader_)).value != 0 && number < end;) {
      const CacheChange* change = relevant_change(number);
      if (change == nullptr && !writer_.sender().send_gap(sink, Addressee::of(reader_), gap_from(number)))
        return false;
      if (!fragmenter()->retransmit(sink, reader_, change, now)) return false;
    }
    return true;
  }

  const WriterMachine& writer_;
  const WriterTiming& timing_;
  const Proxy& reader_;
  SequenceNumber start_;
  SequenceNumber gap_end_;
};

}  // namespace rtpskit::detail
