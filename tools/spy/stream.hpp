#pragma once

#include <rtpskit/wire/submessages.hpp>
#include "describe.hpp"

/// Counting a writer's samples and its losses, from their sequence numbers.
namespace rtpskit::spy {

struct Tally {
  std::uint64_t samples = 0;
  std::uint64_t bytes = 0;
  std::uint64_t lost = 0;
  /// Changes of reliable writers of which the spy saw nothing. Reliable readers have those retransmitted.
  std::uint64_t unseen = 0;
  /// An estimate: each is taken to be as large as the next sample that is seen.
  double unseen_bytes = 0;

  void operator+=(const Tally& more) {
    samples += more.samples;
    bytes += more.bytes;
    lost += more.lost;
    unseen += more.unseen;
    unseen_bytes += more.unseen_bytes;
  }

  double samples_per_second(Duration within) const {
    return per_second(static_cast<double>(samples) + static_cast<double>(unseen), within);
  }

  double bytes_per_second(Duration within) const {
    return per_second(static_cast<double>(bytes) + unseen_bytes, within);
  }

  double loss() const {
    return lost == 0 ? 0
                     : static_cast<double>(lost) / (static_cast<double>(lost) + static_cast<double>(samples));
  }

 private:
  static double per_second(double count, Duration within) {
    return within > Duration::zero() ? count / seconds_in(within) : 0;
  }
};

inline Json json_of(const Tally& tally, Duration within) {
  return {{"seconds", seconds_in(within)},
          {"samples", tally.samples},
          {"bytes", tally.bytes},
          {"lost", tally.lost},
          {"unseen", tally.unseen},
          {"samples_per_second", tally.samples_per_second(within)},
          {"bytes_per_second", tally.bytes_per_second(within)},
          {"loss", tally.loss()}};
}

/// Counts the changes of one writer. What is missing between its first and its latest is lost, unless the
/// writer is reliable and the spy's reader is not. Such a writer retransmits for its other readers, so there
/// any fragment counts as its whole sample, and what is missing is only unseen.
class Stream {
 public:
  /// `requested` is the QoS of the spy's reader.
  Stream(const Qos& offered, const Qos& requested)
      : is_read_reliably_{requested.reliability == ReliabilityKind::reliable},
        repairs_only_others_{offered.reliability == ReliabilityKind::reliable && !is_read_reliably_},
        is_history_read_{requested.durability != DurabilityKind::volatile_} {}

  void note_fragment(const wire::DataFrag& fragment) {
    // A reliable reader gets fragments out of order, and then the whole change in order.
    if (is_read_reliably_) return;
    const SequenceNumber number = fragment.change.sequence_number;
    note_begun(number);
    if (repairs_only_others_ && number == next_) note_complete(fragment.change, fragment.range.sample_size);
  }

  void note_arrived(const IncomingChange& change) {
    note_begun(change.sequence_number);
    if (change.sequence_number < next_) {
      if (repairs_only_others_) return;
      // It was given up when a fragment of a later one overtook it.
      for (Tally* tally : {&interval, &total}) tally->lost -= std::min<std::uint64_t>(tally->lost, 1);
    }
    note_complete(change, change.payload.size());
  }

  void note_heartbeat(const wire::Heartbeat& heartbeat) {
    if (!history_end_) history_end_ = heartbeat.last;
    announced_ = std::max(announced_, heartbeat.last);
  }

  /// The writer has been lost and found again. Its next number tells whether it has restarted.
  void note_return() {
    may_have_restarted_ = true;
    announced_ = {};
  }

  /// The writer has gone for good, so what it has announced and not delivered is lost.
  void note_end() {
    if (is_read_reliably_) note_begun(announced_ + 1);
  }

  /// Whether all has come that the writer had when it was matched.
  bool has_history() const { return history_end_ && (history_end_->value == 0 || next_ > *history_end_); }

  /// The caller resets `interval`.
  Tally interval;
  Tally total;

 private:
  void note_begun(SequenceNumber number) {
    if (std::exchange(may_have_restarted_, false) && number < next_) {
      next_ = {};
      history_end_.reset();
    }
    // A keep-last history has holes where samples were replaced before the spy came.
    const SequenceNumber from =
        is_history_read_ && is_read_reliably_ ? std::max(next_, history_end_.value_or(number) + 1) : next_;
    const auto missed = static_cast<std::uint64_t>(next_.value != 0 && number > from ? number - from : 0);
    add(repairs_only_others_ ? Tally{.unseen = missed} : Tally{.lost = missed});
    if (repairs_only_others_) without_size_ += missed;
    next_ = std::max(next_, number);
  }

  void note_complete(const IncomingChange& change, std::size_t size) {
    if (change.kind == ChangeKind::alive && change.has_sample()) {
      const auto unseen = static_cast<double>(std::exchange(without_size_, 0));
      add({.samples = 1, .bytes = size, .unseen_bytes = unseen * static_cast<double>(size)});
    }
    next_ = std::max(next_, change.sequence_number + 1);
  }

  void add(const Tally& more) {
    interval += more;
    total += more;
  }

  SequenceNumber next_{};
  /// The last number in the writer's first HEARTBEAT, and the highest in any.
  std::optional<SequenceNumber> history_end_;
  SequenceNumber announced_{};
  /// The unseen changes since the last sample.
  std::uint64_t without_size_ = 0;
  bool is_read_reliably_;
  bool repairs_only_others_;
  bool is_history_read_;
  bool may_have_restarted_ = false;
};

}  // namespace rtpskit::spy
