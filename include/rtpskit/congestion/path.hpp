#pragma once

// The congestion state of the path to one peer, which all streams to that peer share: the RTT, the window,
// the pacer, and the bytes in flight.
//
// A path delivers in order, or nearly so. So an ACKNACK to a HEARTBEAT of any stream shows that all bytes
// that were sent before it, on whichever stream, have arrived or are lost. That is why a quiet topic needs no
// acknowledgements of its own, and a reader that has stopped answering holds no part of the window.

#include <optional>
#include <rtpskit/congestion/pacer.hpp>
#include <rtpskit/congestion/path_scheduler.hpp>

namespace rtpskit::detail {

class Path {
 public:
  explicit Path(const VendorQuirks& peer = quirks::none) : quirks{peer}, window{peer.receive_buffer_bytes} {}

  VendorQuirks quirks;
  RttEstimator rtt;
  CongestionWindow window;
  Pacer pacer;
  [[no_unique_address]] HostOnly<PathScheduler> scheduler;
  /// When data was last sent with a probe HEARTBEAT, whatever the window.
  Instant probe_data_at = long_ago;

  /// A stream begins to use the path. What was measured before a time without any stream is forgotten.
  void add_stream(const VendorQuirks& peer) {
    if (streams_++ > 0) return;
    quirks = peer;
    rtt = {};
    window = CongestionWindow{peer.receive_buffer_bytes};
    pacer = {};
    bytes_ = {};
  }
  void remove_stream() { --streams_; }
  bool has_several_streams() const { return streams_ > 1; }

  /// All bytes of all streams, retransmissions included.
  std::uint64_t bytes_sent() const { return bytes_.sent; }
  Instant sent_at() const { return sent_at_; }
  std::uint64_t bytes_resolved() const { return bytes_.resolved; }
  std::size_t bytes_in_flight() const { return static_cast<std::size_t>(bytes_.sent - bytes_.resolved); }
  std::size_t bytes_since_request() const { return static_cast<std::size_t>(bytes_.sent - bytes_.requested); }
  bool is_open() const { return bytes_in_flight() < window.size(); }
  /// Whether an ACKNACK is expected that will free part of the window.
  bool awaits_acknack() const { return bytes_.requested > bytes_.resolved; }
  /// When a stream last requested an acknowledgement, or got one.
  Instant active_at() const { return active_at_; }
  /// Counts the round trips.
  std::uint32_t round() const { return round_; }
  /// Whether the peer delays its ACKNACKs by a timer. A short RTT shows that the user has turned that off.
  bool is_acked_on_timer() const { return quirks.answers_on_timer && rtt.is_long(); }

  /// Whether any stream but that one has a backlog, or bytes in flight.
  bool is_shared_with_others([[maybe_unused]] const Flow& flow) const {
    if constexpr (is_hosted) {
      return (last_sender_ == &flow ? bytes_.before_last_sender : bytes_.sent) > bytes_.resolved ||
             scheduler->has_other_than(flow);
    }
    return false;
  }

  void on_sent(std::size_t bytes, const Flow& sender, Instant now) {
    if (std::exchange(last_sender_, &sender) != &sender) bytes_.before_last_sender = bytes_.sent;
    bytes_.sent += bytes;
    sent_at_ = now;
    pacer.on_sent(bytes, rtt, window, quirks, now);
  }

  /// Call it before `on_sent`, wherever several streams use the path.
  void note_priority(const Flow& sender, std::size_t bytes) {
    if (sender.priority > lowest_priority_ && bytes_.after_lowest_priority > bytes_.resolved) return;
    lowest_priority_ = sender.priority;
    bytes_.after_lowest_priority = bytes_.sent + bytes;
  }

  /// Whether that stream's DSCP may let it pass bytes that are in flight, in a queue of the network.
  bool may_overtake(const Flow& flow) const {
    return is_hosted && flow.priority > 0 && flow.priority > lowest_priority_ &&
           bytes_.after_lowest_priority > bytes_.resolved;
  }

  void on_ack_request(Instant now) {
    bytes_.requested = bytes_.sent;
    active_at_ = now;
  }

  /// The first `through` bytes are no longer in flight. `is_cumulative` if one ACKNACK has answered several
  /// requests. It ends the round trip if they complete it.
  void resolve(std::uint64_t through, bool is_cumulative, Instant now) {
    active_at_ = std::max(active_at_, now);
    if (through < bytes_.resolved) return;
    detect_ack_aggregation(through, is_cumulative, now);
    bytes_.resolved = through;
    if (through <= bytes_.round_end) return;
    // The very first ACKNACK says nothing of what a whole window does to the queue.
    if (bytes_.round_end > 0 || !awaits_acknack()) window.end_round(rtt, now);
    bytes_.round_end = bytes_.sent;
    ++round_;
  }

  /// Notes how long the answer to a request of that stream took. Returns the same of the answer before it,
  /// if that was to another stream.
  std::optional<Duration> exchange_answer_delay(const void* stream, Duration delay) {
    const void* before = std::exchange(last_answered_, stream);
    const Duration earlier = std::exchange(last_answer_delay_, delay);
    return before != nullptr && before != stream ? std::optional{earlier} : std::nullopt;
  }

 private:
  /// ACKNACKs that arrive within this time were sent by one poll of the reader, or read by one of ours.
  static constexpr Duration aggregation_time = std::chrono::microseconds{100};

  /// There is ACK aggregation if five eighths of what was in flight are resolved at one time.
  void detect_ack_aggregation(std::uint64_t through, bool is_cumulative, Instant now) {
    const bool goes_on = now < aggregate_time_ + aggregation_time;
    if (!goes_on) {
      aggregate_time_ = now;
      bytes_.before_aggregate = bytes_.resolved;
    }
    const std::uint64_t bytes = through - bytes_.before_aggregate;
    if ((goes_on || is_cumulative) && bytes >= CongestionWindow::min_aggregate &&
        bytes > (bytes_.sent - bytes_.before_aggregate) / 8 * 5)
      window.on_ack_aggregation();
  }

  /// Places in the sequence of all bytes that have been sent.
  struct Offsets {
    std::uint64_t sent = 0;
    /// Where the newest request for an acknowledgement is.
    std::uint64_t requested = 0;
    std::uint64_t resolved = 0;
    /// The round trip ends when a request after this is resolved.
    std::uint64_t round_end = 0;
    /// What was resolved before the first of the ACKNACKs that came together.
    std::uint64_t before_aggregate = 0;
    /// From here on, only `last_sender_` has sent.
    std::uint64_t before_last_sender = 0;
    /// Where the last bytes end that were sent with `lowest_priority_`.
    std::uint64_t after_lowest_priority = 0;
  };

  Offsets bytes_;
  /// These two are only compared, since their streams may have ended.
  const Flow* last_sender_ = nullptr;
  const void* last_answered_ = nullptr;
  Duration last_answer_delay_{};
  Instant sent_at_ = long_ago;
  Instant active_at_ = long_ago;
  /// When the first of the ACKNACKs that came together arrived.
  Instant aggregate_time_ = long_ago;
  std::int32_t lowest_priority_ = 0;
  std::uint32_t round_ = 0;
  std::uint32_t streams_ = 0;
};

}  // namespace rtpskit::detail
