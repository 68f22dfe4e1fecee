#pragma once

// Tracks which bytes are in flight to one reader, and tells the `Path` what its ACKNACKs show.
//
// Each HEARTBEAT without the Final flag is an `AckRequest` at some position of the stream. The ACKNACK that
// it draws *resolves* it: all that was sent before it has arrived or is lost, and so is no longer in flight.
// But an ACKNACK does not say which HEARTBEAT it answers. The tracker infers that from three kinds of
// evidence, the best first: how far the reader has seen, which retransmissions it has received, and the time.

#include <array>
#include <cstdlib>
#include <rtpskit/congestion/path.hpp>
#include <rtpskit/congestion/stream_state.hpp>
#include <span>

namespace rtpskit::detail {

class InFlightTracker {
 public:
  /// What an ACKNACK says of a position: the reader has all before it, has seen nothing after it, or may have
  /// seen more.
  enum class Extent : std::uint8_t { complete, exact, at_least };

  /// Borrows the path.
  explicit InFlightTracker(Path& path) : path_{&path} {}

  Path& path() const { return *path_; }

  /// Whether the reader's ACKNACKs always come well after those of the peer's other readers, as with a
  /// heartbeatResponseDelay of its own. That delay would be taken for a queue on the path.
  bool answers_later_than_others() const { return lateness_ == decisive_lateness; }

  /// What is in flight stays charged to the former path.
  void move_to(Path& path) {
    path_ = &path;
    for (AckRequest& request : requests_) request.sent_on_path = 0;
    lateness_ = -decisive_lateness;
  }

  /// These three are of this stream alone.
  std::size_t bytes_in_flight() const { return static_cast<std::size_t>(sent_ - resolved_.sent); }
  std::size_t bytes_since_request() const { return static_cast<std::size_t>(sent_ - requested_); }
  bool awaits_acknack() const { return count_ > 0; }
  /// Whether another stream's ACKNACK has shown that the path has passed the newest request.
  bool is_overtaken() const { return path_->bytes_resolved() >= newest().sent_on_path; }
  /// Whether an ACKNACK that arrived at that time has shown the reader further on than before.
  bool has_advanced_at(Instant now) const { return advanced_at_ == now; }

  /// Nothing that was sent up to this time, or before this position, is still in flight.
  Instant resolved_time() const { return resolved_.time; }
  StreamPosition resolved_position() const { return std::max(resolved_.position, seen_); }
  Instant last_request_time() const { return newest().time; }
  StreamPosition last_request_position() const { return newest().position; }

  /// Whether an ACKNACK can still answer a request at that position. A request that is resolved may be
  /// answered a second time, but not long after the next answer was due.
  bool has_request_at(StreamPosition position, Instant now) const {
    if (position == resolved_.position && (count_ == 0 || now - requests_[0].time < 4 * path_->rtt.timeout()))
      return true;
    return std::ranges::any_of(std::span{requests_}.first(count_),
                               [&](const AckRequest& request) { return request.position == position; });
  }

  /// True while a retransmission of `number` is in flight. A NACK for it was sent before that arrived.
  bool is_retransmitting(SequenceNumber number) const {
    return count_ > 0 && retransmissions_[slot_of(number)] > 0;
  }

  void on_sent(std::size_t bytes) { sent_ += bytes; }
  /// What was just sent was new, and so moved the position.
  void on_new_data(Instant now) { new_data_at_ = now; }
  void on_retransmission(SequenceNumber number) {
    has_retransmissions_ = true;
    retransmissions_[slot_of(number)] = static_cast<std::uint8_t>(std::min(count_ + 1, max_requests));
  }

  /// A HEARTBEAT without the Final flag has been sent. Where `max_requests` are open, it replaces the newest.
  /// The path learns nothing from one that `is_private`: it follows no data, so that nothing tells its answer
  /// from those to earlier HEARTBEATs, or it may overtake what other streams have sent.
  void on_ack_request(StreamPosition position, Instant now, bool is_private = false) {
    if (count_ > 0 && bytes_since_request() == 0 && position == newest().position) {
      requests_[count_ - 1].repeated_at = std::min(requests_[count_ - 1].repeated_at, now);
      return;
    }
    count_early_acknacks();
    AckRequest request{position,           sent_,     newest().sent_on_path, newest().sent_on_path_at, now,
                       new_data_at_ < now, is_private};
    if (!is_private) {
      request.sent_on_path = path_->bytes_sent();
      request.sent_on_path_at = path_->sent_at();
      path_->on_ack_request(now);
    }
    if (count_ < max_requests) ++count_;
    requests_[count_ - 1] = request;
    requested_ = sent_;
  }

  /// Comes first for each ACKNACK.
  void on_acknack(Instant now) {
    if (count_ > 0 && now > newest().time && now - newest().time < path_->rtt.min() / 16)
      was_acked_early_ = true;
  }

  /// Resolves the requests up to the position that the reader has seen. False if there is none.
  bool resolve_by_position(StreamPosition seen, Extent extent, Instant now) {
    if (seen > seen_) advanced_at_ = now;
    seen_ = std::max(seen_, seen);
    // Requests that follow retransmissions alone share a position, so only the first of them is sure to be
    // meant.
    std::size_t certain = 0;
    std::size_t passed = 0;
    for (; passed < count_ && requests_[passed].position <= seen; ++passed) {
      if (requests_[passed].position > (passed > 0 ? requests_[passed - 1] : resolved_).position)
        certain = passed + 1;
    }
    const std::size_t resolved = extent == Extent::complete ? passed : certain;
    if (resolved == 0) return false;

    const AckRequest& answered = requests_[std::max(certain, std::size_t{1}) - 1];
    span_of_acknack_ = std::max(answered.time - requests_[0].time, span_of_acknack_ - span_of_acknack_ / 4);
    const bool is_sure = certain > 0 && !answered.follows_pause;
    if (path_->is_acked_on_timer()) {
      // The first HEARTBEAT starts the timer. One that is older than the timer's run was lost, or its answer
      // was.
      std::size_t first = 0;
      while (answered.time - requests_[first].time > path_->rtt.min()) ++first;
      if (is_sure || may_time(requests_[first], now)) sample_rtt(requests_[first], true, now);
    } else if (is_sure || may_time(answered, now)) {
      sample_rtt(answered, count_ == 1 || (passed == certain && extent != Extent::at_least), now);
    }
    resolve(resolved, now, resolved == certain && !answered.follows_pause);
    return true;
  }

  /// A retransmitted change that is no longer missing resolves the request that followed it. If several
  /// retransmissions are all still missing, the ACKNACK is older than they are. False if it shows neither.
  bool resolve_by_retransmissions(SequenceNumber acknowledged, const SequenceNumberSet& missing,
                                  Instant now) {
    // A long path reorders, so many retransmissions are spurious, and the original would pass for one.
    if (!has_retransmissions_ || (path_->rtt.is_long() && !path_->quirks.answers_on_timer)) return false;
    std::size_t resolved = 0;
    std::size_t still_missing = 0;
    const SequenceNumber end = std::min(missing.end(), acknowledged + 1 + max_set_width);
    for (SequenceNumber number = acknowledged + 1; number < end; ++number) {
      const std::size_t requests = std::min<std::size_t>(retransmissions_[slot_of(number)], count_);
      if (missing.contains(number)) {
        still_missing += requests == 1 ? 1U : 0U;
      } else if (requests > resolved && is_old_enough(requests_[requests - 1], now)) {
        resolved = requests;
      }
    }
    if (resolved == 0) return still_missing >= 3 && now - requests_[0].time < 2 * path_->rtt.timeout();
    const AckRequest& answered = requests_[path_->is_acked_on_timer() ? 0 : resolved - 1];
    if (!is_too_soon_for_path(answered, now)) sample_rtt(answered, resolved == count_, now);
    resolve(resolved, now);
    return true;
  }

  /// For an ACKNACK that shows nothing new: resolves the requests that are old enough to have drawn it. It
  /// answers none beyond `furthest`.
  void resolve_by_time(StreamPosition furthest, Instant now) {
    const auto may_be_answered = [&](std::size_t index, Duration age) {
      return index < count_ && requests_[index].position <= furthest && now - requests_[index].time >= age;
    };
    // If a lone request waited for a later ACKNACK, that would be timed, and confirm an RTT that is too long.
    const Duration least_age =
        count_ == 1 ? std::min(path_->rtt.min(), path_->rtt.smoothed() / 2) : path_->rtt.smoothed() / 2;
    if (!may_be_answered(0, least_age) || (!path_->quirks.answers_in_full && resolved_at_ == now)) return;

    const Duration age_of_others =
        path_->is_acked_on_timer()
            ? std::min(path_->rtt.smoothed(), now - requests_[0].time - span_of_acknack_)
        : path_->quirks.delays_requests ? path_->rtt.smoothed()
                                        : path_->rtt.timeout();
    std::size_t resolved = 1;
    while (may_be_answered(resolved, age_of_others)) ++resolved;
    if ((count_ == 1 || path_->is_acked_on_timer()) && may_time(requests_[0], now))
      sample_rtt(requests_[0], true, now);
    resolve(resolved, now);
  }

  /// Comes last for each ACKNACK. What was sent several timeouts before it cannot still be in flight, whether
  /// or not an ACKNACK could show that.
  void resolve_overdue(Instant now) {
    const Instant long_before = now - std::min(4 * path_->rtt.timeout() + overdue_margin, longest_flight);
    std::size_t overdue = 0;
    while (overdue < count_ && requests_[overdue].time < long_before) ++overdue;
    if (overdue > 0) resolve(overdue, now);
  }

 private:
  /// A window has four requests, and retransmissions add some.
  static constexpr std::size_t max_requests = 8;
  /// A short RTT says little of how long a reader may be kept from running.
  static constexpr Duration overdue_margin = std::chrono::milliseconds{200};
  /// No queue that is worth tracking holds a datagram for longer.
  static constexpr Duration longest_flight = std::chrono::seconds{1};
  /// An ACKNACK is late if it takes this, and twice as long as that of another reader before it.
  static constexpr Duration late_margin = std::chrono::milliseconds{10};
  /// A lost HEARTBEAT makes an answer late too, but not most of a reader's answers.
  static constexpr int decisive_lateness = 8;

  struct AckRequest {
    StreamPosition position;
    /// All bytes that were sent before it, retransmissions included.
    std::uint64_t sent = 0;
    /// The same, of all streams on the path.
    std::uint64_t sent_on_path = 0;
    /// When the last of those was sent.
    Instant sent_on_path_at = long_ago;
    Instant time = long_ago;
    /// It was sent some time after the data before it, so the answer to an earlier HEARTBEAT can show its
    /// position.
    bool follows_pause = false;
    bool is_private = false;
    /// When a second HEARTBEAT was sent at the same position.
    Instant repeated_at = never;
  };

  static std::size_t slot_of(SequenceNumber number) {
    return static_cast<std::size_t>(number.value % max_set_width);
  }

  const AckRequest& newest() const { return count_ > 0 ? requests_[count_ - 1] : resolved_; }

  /// A guess at which request was answered must not undercut the minimum RTT, by which all else is judged.
  bool is_old_enough(const AckRequest& request, Instant now) const {
    return path_->rtt.min() == infinite || now - request.time >= path_->rtt.min();
  }

  bool may_time(const AckRequest& guess, Instant now) const {
    return is_old_enough(guess, now) && !is_too_soon_for_path(guess, now);
  }

  /// ACKNACKs that come sooner than the minimum RTT give no sample, so a minimum from a bad spell could keep
  /// a small window slow for good. It is too long if request after request is answered almost at once.
  void count_early_acknacks() {
    const bool counts = std::exchange(was_acked_early_, false) && path_->quirks.answers_in_full &&
                        path_->rtt.min() != infinite &&
                        path_->window.size() < CongestionWindow::min_aggregate;
    early_acknacks_ = counts ? early_acknacks_ + 1 : 0;
    if (early_acknacks_ < max_requests) return;
    early_acknacks_ = 0;
    path_->rtt.halve();
  }

  void sample_rtt(const AckRequest& request, bool is_exact, Instant now) {
    // The ACKNACK has waited in our socket since before the request was sent.
    if (now < request.time || request.is_private) return;
    Duration sample = now - request.time;
    if (path_->is_acked_on_timer() && resolved_at_ != long_ago) {
      // One datagram can resolve requests in several steps, but gives one sample.
      if (resolved_at_ == now) return;
      // A request that is resolved may have started the timer, though not before the previous ACKNACK.
      sample = std::max(sample, std::min(now - resolved_at_, path_->rtt.smoothed()));
    }
    // As in Karn's algorithm: the ACKNACK may answer the repeat, and the wait for that is no queueing delay.
    if (request.repeated_at != never && now - request.repeated_at >= path_->rtt.min() &&
        !is_ahead_of_others(request) && sample > path_->rtt.smoothed())
      return;
    // The same before any RTT is known. A minimum of seconds would reject every true sample as too early.
    if (request.repeated_at != never && sample > longest_flight) return;
    // A reader's first answer may have waited for discovery, which says nothing of a path that is known.
    path_->rtt.add_sample(sample, is_exact && resolved_at_ != long_ago, now);
  }

  /// How far the path would be clear if that request were resolved and said nothing of other streams.
  std::uint64_t own_extent(const AckRequest& request) const {
    return std::min(request.sent_on_path, path_->bytes_resolved() + (request.sent - resolved_.sent));
  }

  /// Whether an ACKNACK that is only guessed to answer that request may be older, and must not count for the
  /// bytes that other streams sent before it. Many streams make many such guesses, and a single wrong one
  /// would hide a queue for a round trip.
  bool is_too_soon_for_path(const AckRequest& request, Instant now) const {
    return is_hosted && own_extent(request) < request.sent_on_path &&
           (now < stale_until_ || (count_ > 1 && now - request.time < path_->rtt.smoothed()));
  }

  /// Whether other streams have sent more since that request, and none has had an answer for that. The
  /// request is then more likely in a queue than lost.
  bool is_ahead_of_others(const AckRequest& request) const {
    return is_hosted && path_->bytes_resolved() < request.sent_on_path &&
           path_->bytes_sent() - request.sent_on_path > sent_ - request.sent;
  }

  void score_lateness(Duration delay) {
    const std::optional<Duration> other = path_->exchange_answer_delay(this, delay);
    if (!other || std::abs(lateness_) == decisive_lateness) return;
    lateness_ = std::max(lateness_ + (delay > 2 * *other + late_margin ? 1 : -2), -decisive_lateness);
  }

  /// Resolves so many of the oldest requests.
  void resolve(std::size_t requests, Instant now, bool is_certain = false) {
    if (is_hosted && !requests_[0].is_private) score_lateness(now - requests_[0].time);
    const AckRequest& last = requests_[requests - 1];
    const Duration flight = std::max(path_->rtt.smoothed(), now < stale_until_ ? stale_delay_ : Duration{});
    const bool clears_path =
        is_certain || !is_too_soon_for_path(last, now) || last.sent_on_path_at + flight <= now;
    if (is_hosted && (last.repeated_at != never || (requests > 1 && !is_certain))) {
      stale_delay_ = std::clamp(now - requests_[0].time, Duration{}, longest_flight);
      stale_until_ = std::max(stale_until_, now + stale_delay_);
    }
    if (requests > 1 || !last.is_private)
      path_->resolve(clears_path ? last.sent_on_path : own_extent(last), requests > 1, now);
    resolved_ = last;
    resolved_at_ = now;
    count_ -= requests;
    if (has_retransmissions_) {
      for (std::uint8_t& left : retransmissions_)
        left = static_cast<std::uint8_t>(left - std::min(left, static_cast<std::uint8_t>(requests)));
      has_retransmissions_ = retransmissions_ != decltype(retransmissions_){};
    }
    for (std::size_t i = 0; i < count_; ++i) requests_[i] = requests_[i + requests];
  }

  Path* path_;
  /// The open requests, the oldest first.
  std::array<AckRequest, max_requests> requests_;
  std::size_t count_ = 0;
  /// For each number that an ACKNACK can name, how many requests must be resolved before its retransmission
  /// is.
  std::array<std::uint8_t, max_set_width> retransmissions_{};
  bool has_retransmissions_ = false;
  bool was_acked_early_ = false;
  /// Rises with each late ACKNACK and falls with any other, until it is decisive either way.
  int lateness_ = 0;
  unsigned early_acknacks_ = 0;
  /// The newest request that is resolved.
  AckRequest resolved_;
  /// The furthest position that the reader is known to have seen.
  StreamPosition seen_;
  Instant new_data_at_ = long_ago;
  Instant advanced_at_ = long_ago;
  Instant resolved_at_ = long_ago;
  /// Until then, answers may still come to HEARTBEATs whose request is resolved. They take about that long.
  Instant stale_until_ = long_ago;
  Duration stale_delay_{};
  /// How far apart in time the requests have lately been that one ACKNACK answered.
  Duration span_of_acknack_{};
  std::uint64_t sent_ = 0;
  /// What `sent_` was at the newest request.
  std::uint64_t requested_ = 0;
};

}  // namespace rtpskit::detail
