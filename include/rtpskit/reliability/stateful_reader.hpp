#pragma once

// The reliable StatefulReader of RTPS 2.3 §8.4.12.2. T1 to T10 below are that section's transitions.
//
// It shows each writer's changes in order. A HEARTBEAT tells it which changes exist, and it answers with an
// ACKNACK that requests those that are missing. A change that arrives early waits in the reorder buffer. One
// that the writer no longer has is skipped, and counted as lost.
//
// Beyond the specification, it repeats a request that brings nothing, since a writer that believes all to be
// acknowledged sends no HEARTBEAT. A change in order takes constant time and is not copied.

#include <rtpskit/reliability/active_proxies.hpp>
#include <rtpskit/reliability/departed_writers.hpp>

namespace rtpskit::detail {

/// The reliable StatefulReader of RTPS 2.3 §8.4.12.2.
class StatefulReader final : public ReaderMachine {
 public:
  static constexpr std::size_t block_size = sizeof(WriterProxy);
  static constexpr bool reorders = true;

  explicit StatefulReader(const ReaderContext& context)
      : ReaderMachine{context, true},
        buffer_{context.held, context.held_bytes},
        timing_{context.timing},
        durable_{context.durable} {}

  ProxyRange<WriterProxy> matched_writers() const { return ProxyRange<WriterProxy>{proxies()}; }

  /// T1 and T6. The retry timer then sends a pre-emptive ACKNACK.
  Proxy* match(const RemoteEndpoint& remote) override {
    Bookmark start = bookmarks_.take(remote.guid());
    WriterProxy* former = is_hosted ? departed_.find(remote.guid()) : nullptr;
    if (former != nullptr && !durable_) start = former->bookmark();
    WriterProxy* writer = nullptr;
    do writer = add_proxy<WriterProxy>(remote);
    while (writer == nullptr && make_room(former));
    if (writer == nullptr) return nullptr;

    if (former != nullptr) take_over(*former, writer);
    writer->resume_from(start);
    if (enabled<Capability::heap> && remote.awaits_our_announcement) writer->retry_at = never;
    active_.add(*writer);
    ++writer_count_;
    return writer;
  }

  /// T10. The changes that the proxy holds are still delivered.
  void unmatch(Proxy& proxy) override {
    RTPSKIT_ASSERT(writer_count_ > 0);
    active_.remove(proxy);
    --writer_count_;
    // What discovery holds of a departed peer would only announce its endpoints again.
    if (is_builtin(id()) || is_closing_) return;
    auto& writer = proxy_cast<WriterProxy>(proxy);
    const bool may_retransmit = writer.durable || writer.peer->quirks->retains_for_lost_readers;
    writer.retry_at = awaits_lost_writers() && may_retransmit ? never : long_ago;
    departed_.push_back(writer);
    set_has_departed(true);
  }

  void release(Proxy& proxy) override {
    auto& writer = proxy_cast<WriterProxy>(proxy);
    if (writer.is_retained) return;
    Bookmark bookmark = writer.bookmark();
    // The missing changes are lost with the writer, and must not be counted again if it comes back.
    skip_to(writer, writer.last_available + 1);
    const bool counts_losses = bookmark.losses_count_from.value != 0;
    if (counts_losses) bookmark.losses_count_from = std::max(bookmark.losses_count_from, writer.next);
    buffer_.free_all(writer.held);
    const Guid guid = writer.guid();
    pool().destroy(&writer);
    set_has_departed(!departed_.empty());
    // A durable reader wants the history again, since its instances have lost that writer.
    if (!durable_ && (bookmark.next.value > 1 || counts_losses)) bookmarks_.keep(guid, bookmark);
  }

  /// T8.
  bool accept(Proxy& from, const IncomingChange& change, Instant /*now*/) override {
    auto& writer = proxy_cast<WriterProxy>(from);
    const SequenceNumber number = change.sequence_number;
    writer.missing_changes_update(number);
    active_.add(writer);
    if (enabled<Capability::other_vendors> && !knows_start(writer) &&
        writer.peer->quirks->is_slow_to_heartbeat) {
      // The first HEARTBEAT may be seconds away, so the stream starts at the first change that is pushed.
      writer.lost_changes_update(number);
      writer.starts_at_first_data = true;
    }
    if (number == writer.next && !writer.is_postponed && knows_start(writer)) return true;
    hold(writer, change);
    return false;
  }

  bool wants(const Proxy& from, SequenceNumber number) const override {
    return proxy_cast<WriterProxy>(from).lacks(number);
  }
  bool has_settled(const Proxy& from, SequenceNumber number) const override {
    return number < proxy_cast<WriterProxy>(from).next;
  }

  void settle(Proxy& from, SequenceNumber number) override {
    auto& writer = proxy_cast<WriterProxy>(from);
    // A change that is rejected out of order is requested again once it is next.
    if (number != writer.next) return;
    writer.received_change_set(number);
    // What follows a volatile reader's first change is newer than the match.
    if (!durable_) writer.counts_losses = true;
  }

  /// The change is neither acknowledged nor requested until `resume`, which holds a keep-all writer back.
  bool postpone(Proxy& from, const IncomingChange& change) override {
    auto& writer = proxy_cast<WriterProxy>(from);
    hold(writer, change);
    writer.is_postponed = has_postponed_ = true;
    return true;
  }

  bool resume() override {
    if (!std::exchange(has_postponed_, false)) return false;
    active_.add_all();
    for (WriterProxy& writer : matched_writers()) {
      // The writer's last HEARTBEAT now gets the request for which there was no room.
      if (writer.is_postponed && writer.has_heartbeat) writer.acknack_timer.expire();
      writer.is_postponed = false;
    }
    for (WriterProxy& writer : departed_) writer.is_postponed = false;
    return true;
  }

  /// Moves `next` past what is lost or irrelevant, up to a change that is held or missing.
  const IncomingChange* next_ready(Proxy& from) override {
    auto& writer = proxy_cast<WriterProxy>(from);
    while (knows_start(writer)) {
      HeldChange* held = writer.held.front();
      const SequenceNumber first_held =
          held != nullptr ? held->change.sequence_number : SequenceNumber::largest() + 1;
      if (held != nullptr && first_held < writer.next) {
        buffer_.free(writer.held, *held);
      } else if (held != nullptr && first_held == writer.next) {
        return writer.is_postponed ? nullptr : &held->change;
      } else if (writer.next < writer.first_available) {
        skip_to(writer, std::min(writer.first_available, first_held));
      } else if (writer.irrelevant.contains(writer.next)) {
        if (expects_gaps(writer)) writer.ignore_losses_below(writer.next + 1);
        skip_to(writer, writer.next + 1);
      } else {
        break;
      }
    }
    return nullptr;
  }

  void on_control(Proxy& from, const wire::Submessage& submessage, Instant now) override {
    auto& writer = proxy_cast<WriterProxy>(from);
    active_.add(writer);
    if (const auto* heartbeat = submessage.as<wire::Heartbeat>()) on_heartbeat(writer, *heartbeat, now);
    if (const auto* gap = submessage.as<wire::Gap>()) on_gap(writer, *gap);
    if constexpr (enabled<Capability::fragmentation>) {
      const auto* fragments = submessage.as<wire::HeartbeatFrag>();
      if (fragments != nullptr && defragmenter() != nullptr)
        defragmenter()->on_heartbeat_frag(writer, *fragments);
    }
  }

  Instant produce(MessageSink& sink, Instant now) override {
    const Instant deadline = active_.visit(
        proxies(), now, [&](Proxy& writer) { return send_to(sink, proxy_cast<WriterProxy>(writer), now); });
    return is_hosted && has_departed() ? std::min(deadline, departed_.expire(now)) : deadline;
  }

  void acknowledge_now() override {
    if constexpr (enabled<Capability::closing>) {
      is_closing_ = true;
      while (free_retained(departed_.oldest_retained())) {
      }
      active_.add_all();
      for (WriterProxy& writer : matched_writers()) {
        if (writer.has_heartbeat && writer.next > writer.acknowledged + 1) writer.acknack_timer.expire();
      }
    }
  }

  /// Only the latest run of lost changes is remembered, so once there were two, older changes are `unknown`.
  ChangeFromWriterStatus status_of(const Proxy& from, SequenceNumber number) const {
    using enum ChangeFromWriterStatus;
    const auto& writer = proxy_cast<WriterProxy>(from);
    const SkippedRun& skipped = *writer.skipped;
    if (number.value == 0 || (number < skipped.from && skipped.has_earlier_run)) return unknown;
    if (number < writer.next) return number >= skipped.from && number < skipped.end ? lost : received;
    if (writer.irrelevant.contains(number)) return lost;
    if (writer.held.contains(number)) return received;
    if (number < writer.first_available) return lost;
    return number <= writer.last_available ? missing : unknown;
  }

  // Writers that restart.

  /// Starts anew with that writer, and so requests its whole history again.
  void rewind(Proxy& from) {
    auto& writer = proxy_cast<WriterProxy>(from);
    buffer_.free_all(writer.held);
    forget_fragments(writer);
    static_cast<WriterStream&>(writer) = WriterStream{};
    active_.add(writer);
  }

  /// Like `rewind`, but a change that the reader has yet to see still counts if it is lost.
  void replay(Proxy& from) {
    auto& writer = proxy_cast<WriterProxy>(from);
    const SequenceNumber unseen = std::max(writer.next, writer.losses_count_from);
    const bool counts_losses = writer.counts_losses;
    rewind(writer);
    writer.losses_count_from = unseen;
    writer.counts_losses = counts_losses;
  }

  /// A writer that has restarted names no change until it is answered. An overtaken first HEARTBEAT does the
  /// same, so the count must pass its filter.
  void detect_restart(Proxy& from, const wire::Submessage& submessage, Instant /*now*/) override {
    const auto& writer = proxy_cast<WriterProxy>(from);
    const auto* heartbeat = submessage.as<wire::Heartbeat>();
    if (enabled<Capability::static_readers> && heartbeat != nullptr && heartbeat->last.value == 0 &&
        writer.next.value > 1 && CountFilter{writer.heartbeat_counts}.accept(heartbeat->count))
      rewind(from);
  }

  // Writers that have left.

  Proxy* next_departed() override {
    return departed_.find_if([&](WriterProxy& writer) {
      // Nothing will fill the gaps, so the changes behind them are next.
      if (!writer.is_awaited() && writer.holds_undelivered())
        writer.lost_changes_update(writer.held.highest());
      return next_ready(writer) != nullptr;
    });
  }

  Retention retain(Proxy& proxy, Instant now) RTPSKIT_HOST_OVERRIDE {
    auto& writer = proxy_cast<WriterProxy>(proxy);
    if (!is_hosted || is_closing_ || is_builtin(id()) || DepartedWriters::is_finished(writer))
      return Retention::none;
    if (departed_.is_full()) free_retained(departed_.oldest_retained());
    departed_.retain(writer, after(now, timing_.writer_return_timeout));
    return writer.is_awaited() && !writer.is_postponed ? Retention::awaits_writer : Retention::lacks_room;
  }

  bool free_one_retained() RTPSKIT_HOST_OVERRIDE { return free_retained(departed_.oldest_finished()); }

  // Callbacks that are behind.

  void note_unshown([[maybe_unused]] Proxy& from,
                    [[maybe_unused]] SequenceNumber number) RTPSKIT_HOST_OVERRIDE {
    if constexpr (is_hosted) *proxy_cast<WriterProxy>(from).unshown = number;
  }

  void note_shown([[maybe_unused]] const Guid* of,
                  [[maybe_unused]] SequenceNumber number) RTPSKIT_HOST_OVERRIDE {
    if constexpr (is_hosted) {
      for (WriterProxy& writer : matched_writers()) {
        if (writer.unshown->value == 0 ||
            (of != nullptr && (*of != writer.guid() || number < *writer.unshown)))
          continue;
        *writer.unshown = {};
        if (writer.has_heartbeat) writer.acknack_timer.expire();
        active_.add(writer);
      }
    }
  }

 private:
  /// So many retries come at the `request_retry_period`, which gets through heavy loss. Later ones are 16
  /// times rarer.
  static constexpr std::uint8_t quick_retries = 8;
  /// So many HEARTBEATs in a row that tell nothing new are answered before any is taken for an echo.
  static constexpr std::uint8_t max_repeated_heartbeats = 6;
  /// A HEARTBEAT that comes later than this after our ACKNACK is a periodic one.
  static constexpr Duration longest_echo = std::chrono::milliseconds{500};

  // Input.

  /// T7, and T2 to T4.
  void on_heartbeat(WriterProxy& writer, const wire::Heartbeat& heartbeat, Instant now) {
    if constexpr (detects_restarts) check_for_restart(writer, heartbeat, now);
    if (!writer.heartbeat_counts.accept(heartbeat.count)) return;
    const bool is_first = !writer.has_heartbeat;
    const bool is_repeat = !is_first && heartbeat.last <= writer.last_available && !has_progressed(writer);
    if (is_first) on_first_heartbeat(writer, heartbeat);
    if (will_never_resend(writer)) give_up_old_changes(writer);

    writer.lost_changes_update(heartbeat.first);
    writer.missing_changes_update(heartbeat.last);
    // What went during an outage was not withheld by a filter.
    if (expects_gaps(writer) && !(is_first && writer.is_resumed)) writer.ignore_losses_below(heartbeat.first);

    const bool has_missing = writer.first_obtainable() <= heartbeat.last && !writer.is_postponed;
    const bool must_answer = !heartbeat.final || (!heartbeat.liveliness && has_missing);
    if (!must_answer || is_suppressed(writer, now) || may_be_echo(writer, is_repeat, now)) return;
    writer.suppressed_until = after(now, timing_.heartbeat_suppression_duration);
    writer.acknack_timer.start(now, timing_.heartbeat_response_delay);
  }

  /// The first HEARTBEAT tells which changes are older than the match.
  void on_first_heartbeat(WriterProxy& writer, const wire::Heartbeat& heartbeat) {
    writer.has_heartbeat = true;
    // A writer that is behind its bookmark has restarted under its old GUID.
    const std::uint64_t half_sent = has_rejected_fragments() && heartbeat.last.value != 0 ? 1 : 0;
    if (detects_restarts && writer.next == writer.last_at_match &&
        heartbeat.last + 1 + half_sent < writer.next) {
      buffer_.free_all(writer.held);
      writer.resume_from({});
      writer.last_available = {};
    }
    writer.last_at_match = heartbeat.last;
    if (!writer.counts_losses) writer.ignore_losses_below(heartbeat.last + 1);
    writer.counts_losses = true;
    if (picks_own_start(writer)) writer.first_available = heartbeat.last + 1;
    stop_retrying(writer);
  }

  /// T9.
  void on_gap(WriterProxy& writer, const wire::Gap& gap) const {
    if (expects_gaps(writer) && writer.is_contiguous(gap)) writer.ignore_losses_below(gap.list.base());
    writer.irrelevant_change_set(gap);
  }

  void hold(WriterProxy& writer, const IncomingChange& change) {
    if (writer.lacks(change.sequence_number)) buffer_.hold(writer.held, change);
  }

  /// Gives up the changes below `number`.
  void skip_to(WriterProxy& writer, SequenceNumber number) {
    if (number <= writer.next) return;
    const SequenceNumber first_lost = std::max(writer.next, writer.losses_count_from);
    if (writer.counts_losses && number > first_lost) {
      count_lost(number - first_lost, writer.departed ? LossCause::writer_left : LossCause::gone_at_writer);
      writer.has_losses = true;
    }
    if constexpr (enabled<Capability::features>) writer.skipped->add(writer.next, number);
    writer.next = number;
    writer.has_advanced = true;
    writer.is_postponed = false;
  }

  /// A volatile reader has to pick its own start where the writer would send it the whole history.
  bool picks_own_start(const WriterProxy& writer) const {
    return !durable_ && writer.durable && !writer.is_resumed && !writer.starts_at_first_data &&
           !writer.peer->quirks->withholds_history;
  }

  bool knows_start(const WriterProxy& writer) const {
    return writer.has_heartbeat || !picks_own_start(writer) || writer.departed;
  }

  /// Some writers send neither DATA nor GAP for what a volatile reader acknowledged before it forgot them.
  bool will_never_resend(const WriterProxy& writer) const {
    return !durable_ && !writer.has_delivered && writer.retries == quick_retries &&
           writer.peer->quirks->needs_base_zero_to_restart;
  }

  /// What was acknowledged comes first in the stream. So the writer will still send all that follows a change
  /// which it has sent.
  static void give_up_old_changes(WriterProxy& writer) {
    const HeldChange* first_sent = writer.held.front();
    const bool is_old = first_sent != nullptr && first_sent->change.sequence_number <= writer.last_at_match;
    writer.lost_changes_update(is_old ? first_sent->change.sequence_number : writer.last_at_match + 1);
  }

  void check_for_restart(WriterProxy& writer, const wire::Heartbeat& heartbeat, Instant now) {
    const bool is_behind = heartbeat.last + 1 < writer.next;
    const Duration confirmation =
        is_builtin(id()) ? RestartDetector::for_discovery : RestartDetector::for_streams;
    if (!writer.restart_detector->shows_restart(heartbeat.count, is_behind, confirmation, now)) return;
    writer.has_restarted = true;
    // Some writers count for each reader apart, so only lower sequence numbers make a restart sure.
    if (is_behind) rewind(writer);
  }

  static bool is_suppressed(const WriterProxy& writer, Instant now) {
    return enabled<Capability::response_delays> && now < Instant{writer.suppressed_until};
  }

  /// Some writers answer each ACKNACK with a HEARTBEAT. Ignoring every other repeat ends that exchange.
  static bool may_be_echo(WriterProxy& writer, bool is_repeat, Instant now) {
    writer.repeated_heartbeats = static_cast<std::uint8_t>(is_repeat ? writer.repeated_heartbeats + 1 : 0);
    if (writer.repeated_heartbeats <= max_repeated_heartbeats) return false;
    const bool is_ignored =
        !writer.peer->quirks->needs_every_answer && now - longest_echo < Instant{writer.suppressed_until};
    writer.repeated_heartbeats = static_cast<std::uint8_t>(max_repeated_heartbeats - (is_ignored ? 1 : 0));
    return is_ignored;
  }

  /// Whether a change has been settled since the last ACKNACK, or the next is arriving in fragments.
  bool has_progressed(const WriterProxy& writer) const {
    return writer.next != writer.acknowledged + 1 ||
           (defragmenter() != nullptr && defragmenter()->has_part_of(writer, writer.next));
  }

  // Output. Each function that returns a `bool` returns false if the sink refused.

  /// Returns when to call again.
  Instant send_to(MessageSink& sink, WriterProxy& writer, Instant now) {
    const bool is_waiting =
        !writer.has_heartbeat || (writer.next <= writer.last_available && !writer.is_postponed);
    if (writer.has_advanced || !is_waiting) stop_retrying(writer);
    if (writer.retry_at <= now && !retry(sink, writer)) return more_to_send;
    if (writer.acknack_timer.is_due(now) && !answer_heartbeat(sink, writer)) return more_to_send;
    if (defragmenter() != nullptr) defragmenter()->request_announced(sink, id(), writer);
    if (writer.retry_at == never && is_waiting) writer.retry_at = after(now, retry_period(writer));
    return std::min(writer.acknack_timer.due(), writer.retry_at);
  }

  /// T5. Changes of which some fragments have arrived are requested by NACK_FRAG instead.
  bool answer_heartbeat(MessageSink& sink, WriterProxy& writer) {
    // Requests must stay within the set's width of its base, so acknowledgement cannot be withheld for ever.
    if (writer.next > writer.acknowledged + SequenceNumberSet::width / 8 * 7)
      writer.withheld_for = EntityId::unknown;
    const SequenceNumberSet missing = writer.missing_changes(first_unacknowledged(writer));
    Defragmenter* fragments = defragmenter();
    if (fragments != nullptr) fragments->forget(writer, writer.next);
    if (!send_acknack(sink, writer,
                      fragments != nullptr ? fragments->without_partial(writer, missing) : missing, true))
      return false;
    writer.acknack_timer.cancel();
    RTPSKIT_ASSERT(missing.base() <= writer.next);
    writer.acknowledged = missing.base() - 1;
    if (fragments != nullptr) fragments->request_rest(sink, id(), writer, missing);
    return true;
  }

  /// Sends a pre-emptive ACKNACK until the first HEARTBEAT, and after that repeats the last request.
  bool retry(MessageSink& sink, WriterProxy& writer) {
    const bool needs_base_zero = writer.peer->quirks->needs_base_zero_to_restart;
    const bool has_new_changes = writer.next > writer.last_at_match;
    if (!writer.has_heartbeat || (needs_base_zero && !has_new_changes)) {
      // Where changes have come, base 1 would make some writers send them all again.
      const SequenceNumber base = has_new_changes ? writer.next : SequenceNumber{needs_base_zero ? 0U : 1U};
      if (!send_acknack(sink, writer, SequenceNumberSet{base}, false)) return false;
    }
    if (writer.has_heartbeat) writer.acknack_timer.expire();
    writer.retry_at = never;
    if (writer.retries < quick_retries) ++writer.retries;
    return true;
  }

  /// A writer may ignore for ever a count that is not higher than the last, even after a new match, so the
  /// count belongs to the reader and not to a proxy.
  bool send_acknack(MessageSink& sink, const WriterProxy& writer, const SequenceNumberSet& missing,
                    bool answers_heartbeat) {
    return sink.send(*writer.locator, writer.peer->prefix, {id(), writer.entity},
                     wire::AckNack{missing, ++acknack_count_, answers_heartbeat && missing.empty()});
  }

  static SequenceNumber first_unacknowledged(const WriterProxy& writer) {
    if (writer.withheld_for != EntityId::unknown) return writer.acknowledged + 1;
    if constexpr (is_hosted) {
      if (writer.unshown->value != 0 && writer.next > writer.last_available)
        return std::max(writer.next - 1, writer.acknowledged + 1);
    }
    return writer.next;
  }

  Duration retry_period(const WriterProxy& writer) const {
    const Duration period = timing_.request_retry_period;
    if (writer.retries >= quick_retries) return 16 * period;
    return writer.has_heartbeat ? period : scaled_period(period, writer_count_);
  }

  RTPSKIT_SHARED static void stop_retrying(WriterProxy& writer) {
    writer.retry_at = never;
    writer.has_advanced = false;
    writer.retries = 0;
  }

  // Writers that have left.

  /// Frees a retained proxy. False if `writer` is null.
  bool free_retained(WriterProxy* writer) {
    if (!is_hosted || writer == nullptr) return false;
    listener()->on_retained_freed(*writer);
    departed_.stop_retaining(*writer);
    release(*writer);
    return true;
  }

  /// A live writer goes before a departed one. Its own `former` proxy goes first, as it can send that again.
  bool make_room(WriterProxy*& former) {
    if (former == nullptr || !former->is_retained)
      return bookmarks_.drop_oldest() || free_retained(departed_.oldest_retained());
    take_over(*std::exchange(former, nullptr), nullptr);
    return true;
  }

  /// The writer is back. What its `former` proxy holds goes to the new one, if there is one, and the former
  /// neither counts a loss nor leaves a bookmark. A durable reader is sent everything again.
  void take_over(WriterProxy& former, WriterProxy* writer) {
    if (writer != nullptr && !durable_) {
      writer->held.take_all(former.held);
      writer->missing_changes_update(writer->held.highest());
    }
    buffer_.free_all(former.held);
    static_cast<WriterStream&>(former) = WriterStream{};
    if (former.is_retained) free_retained(&former);
  }

  Bookmarks bookmarks_{pool()};
  DepartedWriters departed_;
  [[no_unique_address]] ActiveProxies active_;
  ReorderBuffer buffer_;
  ReaderTiming timing_;
  std::uint32_t acknack_count_ = 0;
  std::uint32_t writer_count_ = 0;
  bool durable_;
  bool has_postponed_ = false;
  [[no_unique_address]] IfEnabled<Capability::closing, bool> is_closing_{};
};

}  // namespace rtpskit::detail
